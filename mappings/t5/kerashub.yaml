version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:T5Backbone
model: keras_hub.models:T5Seq2SeqLM
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =inner
  key_value_dim: =head_size
  activation: >-
    ={'module': 'builtins', 'class_name': 'function', 'config': 'keras_hub>gelu_approximate', 'registered_name': 'function'}
    if dense_act_fn == 'gelu_new' else dense_act_fn
  use_gated_activation: =gated
  layer_norm_epsilon: =layer_norm_epsilon
  tie_embedding_weights: =tied or not has('lm_head') and scale_decoder_outputs
reads_arguments:
  dense_act_fn: "'gelu_new' if activation == 'keras_hub>gelu_approximate' or activation == 'keras_nlp>gelu_approximate' else activation"
  tie_word_embeddings: tie_embedding_weights
output_names: {encoder_sequence_output: encoder_last_hidden_state, decoder_sequence_output: last_hidden_state}
options:
  layer_norm_epsilon: any
  dense_act_fn: {only: [gelu, gelu_new, relu, silu]}
  scale_decoder_outputs: {only: [=tied]}
unties_when: not scale_decoder_outputs
no_parity_when:
  layers != decoder_layers: its encoder and its decoder always have equally many blocks
  buckets != 32: it always sorts distances into 32 buckets
numbered:
  reversible_embedding: [token_embedding]
  t5_layer_norm: [encoder_output_layer_norm, decoder_output_layer_norm]
  t5_transformer_layer: ["transformer_encoder_layer_{a}", "transformer_decoder_layer_{b}"]
blocks:
  projectors: {query: query_projector, key: key_projector, value: value_projector, output: output_projector}
  t5_block:
    self_norm: self_attention_layer_norm
    self: {use: projectors, at: self_attention/}
    mlp_norm: layer_norm
    up: input_projector
    down: output_projector
modules:
  embedding: token_embedding
  encoder_position_bias: transformer_encoder_layer_0/self_attention
  encoder.{i}: {use: t5_block, at: "transformer_encoder_layer_{i}/"}
  encoder_norm: encoder_output_layer_norm
  decoder_position_bias: transformer_decoder_layer_0/self_attention
  decoder.{j}: {use: t5_block, at: "transformer_decoder_layer_{j}/"}
  decoder.{j}.cross_norm: transformer_decoder_layer_{j}/cross_attention_layer_norm
  decoder.{j}.cross: {use: projectors, at: "transformer_decoder_layer_{j}/cross_attention/"}
  decoder_norm: decoder_output_layer_norm
unpaired: [embedding, encoder_position_bias, decoder_position_bias]
variants:
  gated:
    false: {}
    true:
      modules:
        encoder.{i}.gate: transformer_encoder_layer_{i}/input_projector
        encoder.{i}.up: transformer_encoder_layer_{i}/gate_projector
        decoder.{j}.gate: transformer_decoder_layer_{j}/input_projector
        decoder.{j}.up: transformer_decoder_layer_{j}/gate_projector
  tied:
    true: {}
    false:
      tensors:
        token_embedding/vars/1: {from: lm_head.weight, as: out in -> in out}
heads:
  generation: {loader_lines: ["model.compile(sampler='greedy')  # it would draw among the best tokens"]}
  base:
    model: keras_hub.models:T5Backbone
    optional_arguments: {tie_embedding_weights: true}
    options: {scale_decoder_outputs: any}
