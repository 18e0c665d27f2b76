version: 1
about: OPT
model_types: [opt]
has_relatives: true  # such as the 350M model, whose embedding is narrower
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  position: {kind: embedding, shape: [position_rows, hidden]}
  block.{i}: {use: [attention, mlp]}
  norm: {kind: layer_norm, shape: [hidden]}
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
heads:
  base: {}
  causal_lm: {needs: [lm_head]}
ties: {lm_head.weight: embedding.weight}
config: {model_type: opt}
config_keys:
  vocab_size: vocab
  hidden_size: hidden
  word_embed_proj_dim: hidden
  ffn_dim: inner
  num_hidden_layers: layers
  num_attention_heads: heads
  max_position_embeddings: positions
  tie_word_embeddings: tied
formulas: {layers: count('block'), positions: position_rows - 2}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
options: {activation_function: relu, do_layer_norm_before: true}
harmless: [init_std, enable_bias, layer_norm_elementwise_affine, _remove_final_layer_norm, type_vocab_size]
