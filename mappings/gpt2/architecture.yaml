version: 1
about: GPT-2 and DistilGPT2
model_types: [gpt2, gpt]
modules:
  embeddings.word: {kind: embedding, shape: [vocab, hidden]}
  embeddings.position: {kind: embedding, shape: [positions, hidden]}
  block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  block.{i}.key: *square
  block.{i}.value: *square
  block.{i}.attention_output: *square
  block.{i}.mlp_norm: *norm
  block.{i}.up: {kind: linear, shape: [inner, hidden]}
  block.{i}.down: {kind: linear, shape: [hidden, inner]}
  norm: *norm
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
  score: {kind: linear, shape: [labels, hidden], bias: false}
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  causal_lm: {needs: [lm_head]}
  classification: {needs: [score]}
  token_tagging: {needs: [classifier]}
  question_answering: {needs: [span]}
ties: {lm_head.weight: embeddings.word.weight}
config: {model_type: gpt2}
config_keys:
  vocab_size: vocab
  n_embd: hidden
  n_inner: inner
  n_layer: layers
  n_head: heads
  n_positions: positions
  num_labels: labels
  tie_word_embeddings: tied
formulas: {layers: count('block')}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
trial_config: {pad_token_id: 0}
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
options:
  activation_function: gelu_new
  layer_norm_epsilon: 1.0e-5
  scale_attn_weights: true
  scale_attn_by_inverse_layer_idx: false
  normalize_before: true
harmless: [n_ctx, n_special, predict_special_tokens, reorder_and_upcast_attn, scale_qk_coeff, summary_type,
           summary_use_proj, summary_activation, summary_proj_to_labels, type_vocab_size,
           hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, max_position_embeddings]
