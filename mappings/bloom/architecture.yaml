version: 1
about: BLOOM
model_types: [bloom]
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  embedding_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.attention_norm: *norm
  block.{i}.attention: {kind: linear, shape: [3*hidden, hidden]}  # fused head by head in each library
  block.{i}.attention_output: {kind: linear, shape: [hidden, hidden]}
  block.{i}: {use: mlp, sizes: {inner: 4*hidden}}
  norm: *norm
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
heads:
  base: {}
  causal_lm: {needs: [lm_head]}
ties: {lm_head.weight: embedding.weight}
config: {model_type: bloom}
config_keys:
  vocab_size: vocab
  hidden_size: hidden
  n_layer: layers
  n_head: heads
  tie_word_embeddings: tied
formulas: {layers: count('block')}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
options: {layer_norm_epsilon: 1.0e-5, apply_residual_connection_post_layernorm: false}
harmless: [n_embed, n_inner, num_attention_heads, num_hidden_layers, slow_but_exact, attention_softmax_in_fp32,
           masked_softmax_fusion, offset_alibi, skip_bias_add, skip_bias_add_qkv]
