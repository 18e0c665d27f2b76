# KerasHub's backbone holds the output matrix too.
version: 1
convention: keras3
default_for: [keras3]
backbone: keras_hub.models:{Family}Backbone
model: keras_hub.models:{Family}CausalLM
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_query_heads: =heads
  num_key_value_heads: =kv_heads
  hidden_dim: =hidden
  intermediate_dim: =inner
  rope_max_wavelength: =rope_theta
  layer_norm_epsilon: =epsilon
  tie_word_embeddings: =tied or not has('lm_head')
feeds: {input_ids: token_ids, attention_mask: padding_mask}
agreement:
  - give the backbone the source's rope_theta (as rope_max_wavelength), rope scaling, rms_norm_eps and tie_word_embeddings.
usual_arguments: {rope_position_scaling_factor: 1.0, rope_scaling_factor: 1.0, use_sliding_window_attention: false,
                  sliding_window_size: 32768}
options: {}
modules:
  embedding: layers/reversible_embedding
  block.{i}: {use: kerashub_llama_block, at: "layers/{family}_transformer_decoder{_i}/"}
  norm: layers/{family}_layer_norm
variants:
  tied:
    true: {}
    false:
      tensors:
        layers/reversible_embedding/vars/1: {from: lm_head.weight, as: out in -> in out}
  family:
    llama:
      words: {Family: Llama, family: llama}
      omits: {linear: [bias]}
      optional_arguments:
        rope_frequency_adjustment_factor: =rope_factor if rope_type == 'llama3' else None
        rope_low_freq_factor: =rope_low_factor
        rope_high_freq_factor: =rope_high_factor
        rope_pretraining_sequence_length: =rope_positions
      reads_arguments:
        rope_scaling.factor: rope_frequency_adjustment_factor
        rope_scaling.rope_type: "'llama3' if rope_frequency_adjustment_factor else None"
      options:
        rope_type: {only: [default, llama3]}  # it takes a linear factor, but never applies it
        rope_factor: any
        rope_low_factor: any
        rope_high_factor: any
        rope_positions: any
      no_parity_when: &shared_out
        query_width != hidden: this model's heads always share out its hidden size
    qwen2:
      words: {Family: Qwen, family: qwen}
      no_parity_when: *shared_out
heads:
  causal_lm: {}
  base: {model: "keras_hub.models:{Family}Backbone"}
