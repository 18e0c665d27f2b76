version: 1
about: T5, and the gated T5 1.1 and Flan-T5
model_types: [t5, mt5]
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  encoder_position_bias: {kind: embedding, shape: [buckets, heads]}
  encoder.{i}.self_norm: {kind: rms_norm, shape: [hidden]}
  encoder.{i}.self.query: {kind: linear, shape: [width, hidden], bias: false}
  encoder.{i}.self.key: {kind: linear, shape: [width, hidden], bias: false}
  encoder.{i}.self.value: {kind: linear, shape: [width, hidden], bias: false}
  encoder.{i}.self.output: {kind: linear, shape: [hidden, width], bias: false}
  encoder.{i}.mlp_norm: {kind: rms_norm, shape: [hidden]}
  encoder.{i}.up: {kind: linear, shape: [inner, hidden], bias: false}
  encoder.{i}.gate: {kind: linear, shape: [inner, hidden], bias: false, optional: true}
  encoder.{i}.down: {kind: linear, shape: [hidden, inner], bias: false}
  encoder_norm: {kind: rms_norm, shape: [hidden]}
  decoder_position_bias: {kind: embedding, shape: [buckets, heads]}
  decoder.{j}.self_norm: {kind: rms_norm, shape: [hidden]}
  decoder.{j}.self.query: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.self.key: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.self.value: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.self.output: {kind: linear, shape: [hidden, width], bias: false}
  decoder.{j}.cross_norm: {kind: rms_norm, shape: [hidden]}
  decoder.{j}.cross.query: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.cross.key: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.cross.value: {kind: linear, shape: [width, hidden], bias: false}
  decoder.{j}.cross.output: {kind: linear, shape: [hidden, width], bias: false}
  decoder.{j}.mlp_norm: {kind: rms_norm, shape: [hidden]}
  decoder.{j}.up: {kind: linear, shape: [inner, hidden], bias: false}
  decoder.{j}.gate: {kind: linear, shape: [inner, hidden], bias: false, optional: true}
  decoder.{j}.down: {kind: linear, shape: [hidden, inner], bias: false}
  decoder_norm: {kind: rms_norm, shape: [hidden]}
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
heads:
  generation: {needs: [lm_head]}
  base: {}
ties: {lm_head.weight: embedding.weight}
config: {model_type: t5}
config_keys:
  vocab_size: vocab
  d_model: hidden
  d_ff: inner
  d_kv: head_size
  num_layers: layers
  num_decoder_layers: decoder_layers
  num_heads: heads
  relative_attention_num_buckets: buckets
  feed_forward_proj: activation
  tie_word_embeddings: tied
  decoder_start_token_id: first_token
formulas:
  layers: count('encoder')
  decoder_layers: count('decoder')
  head_size: width // heads
  gated: has('encoder.0.gate')
  activation: "'gated-gelu' if gated else 'relu'"
inputs: {kind: tokens, feeds: [input_ids, attention_mask, decoder_input_ids]}
options:
  layer_norm_epsilon: 1.0e-6
  relative_attention_max_distance: 128
  dense_act_fn: "='gelu_new' if activation == 'gated-gelu' else 'silu' if activation == 'gated-silu' else activation"
  # transformers 5 states this. Other libraries scale exactly where the config ties the output layer.
  model_type: {matters_if: false}
  tie_word_embeddings: {usual: =tied, matters_if: false}
  scale_decoder_outputs:
    usual: =model_type != 'mt5' and tie_word_embeddings
harmless: [n_positions, is_gated_act, is_decoder]
