# The .weights.h5 of KerasHub's LlamaBackbone, which holds the output matrix too.
version: 1
convention: keras3
default_for: [keras3]
marker: llama_transformer_decoder
model: keras_hub.models:LlamaCausalLM
arguments:
  backbone:
    call: keras_hub.models:LlamaBackbone
    arguments: &backbone
      vocabulary_size: =vocab
      num_layers: =layers
      num_query_heads: =heads
      num_key_value_heads: =kv_heads
      hidden_dim: =hidden
      intermediate_dim: =inner
      rope_max_wavelength: =rope_theta
      rope_frequency_adjustment_factor: =rope_factor if rope_type == 'llama3' else None
      rope_low_freq_factor: =rope_low_factor
      rope_high_freq_factor: =rope_high_factor
      rope_pretraining_sequence_length: =rope_positions
      layer_norm_epsilon: =epsilon
      tie_word_embeddings: =tied or not has('lm_head')
loads_into: backbone
feeds: {input_ids: token_ids, attention_mask: padding_mask}
agreement:
  - give the backbone the source's rope_theta (as rope_max_wavelength), rope scaling, rms_norm_eps and tie_word_embeddings.
options:
  rope_type: {only: [default, llama3]}  # it takes a linear factor, but never applies it
  rope_factor: any
  rope_low_factor: any
  rope_high_factor: any
  rope_positions: any
no_parity_when:
  query_width != hidden: this model's heads always share out its hidden size
modules:
  embedding: layers/reversible_embedding
  block.{i}.attention_norm: layers/llama_transformer_decoder{_i}/_self_attention_layernorm
  block.{i}.query:
    name: layers/llama_transformer_decoder{_i}/_self_attention_layer/_query_dense
    only: [weight]
    as: {weight: (heads d) in -> in heads d}
  block.{i}.key:
    name: layers/llama_transformer_decoder{_i}/_self_attention_layer/_key_dense
    only: [weight]
    as: {weight: (kv_heads d) in -> in kv_heads d}
  block.{i}.value:
    name: layers/llama_transformer_decoder{_i}/_self_attention_layer/_value_dense
    only: [weight]
    as: {weight: (kv_heads d) in -> in kv_heads d}
  block.{i}.attention_output:
    name: layers/llama_transformer_decoder{_i}/_self_attention_layer/_output_dense
    only: [weight]
    as: {weight: out (heads d) -> heads d out}
  block.{i}.mlp_norm: layers/llama_transformer_decoder{_i}/_feedforward_layernorm
  block.{i}.gate: layers/llama_transformer_decoder{_i}/_feedforward_gate_dense
  block.{i}.up: layers/llama_transformer_decoder{_i}/_feedforward_intermediate_dense
  block.{i}.down: layers/llama_transformer_decoder{_i}/_feedforward_output_dense
  norm: layers/llama_layer_norm
variants:
  tied:
    true: {}
    false:
      tensors:
        layers/reversible_embedding/vars/1: {from: lm_head.weight, as: out in -> in out}
heads:
  causal_lm: {}
  base:
    model: keras_hub.models:LlamaBackbone
    arguments: null
    optional_arguments: *backbone
    loads_into: null
