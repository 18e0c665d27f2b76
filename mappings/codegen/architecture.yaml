version: 1
about: CodeGen
model_types: [codegen]
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  block.{i}.attention: {kind: linear, shape: [3*hidden, hidden], bias: false}  # fused alike in each library
  block.{i}.attention_output: {kind: linear, shape: [hidden, hidden], bias: false}
  block.{i}: {use: mlp}  # its one norm serves the attention too
  norm: {kind: layer_norm, shape: [hidden]}
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden]}
heads:
  base: {}
  causal_lm: {needs: [lm_head]}
config: {model_type: codegen}
config_keys: {vocab_size: vocab, n_embd: hidden, n_inner: inner, n_layer: layers, n_head: heads}
formulas: {layers: count('block')}
required: [heads]
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
options: {rotary_dim: 64, activation_function: gelu_new, layer_norm_epsilon: 1.0e-5}
harmless: [n_ctx, n_positions, scale_attn_weights, summary_type, summary_use_proj, summary_activation,
           summary_proj_to_labels]
