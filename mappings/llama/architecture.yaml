version: 1
about: Llama, Mistral and Qwen2, with grouped queries and tied embeddings
model_types: [llama, mistral, qwen2]
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  block.{i}.attention_norm: &norm {kind: rms_norm, shape: [hidden]}
  block.{i}.query: {kind: linear, shape: [query_width, hidden], bias: optional}
  block.{i}.key: &shared {kind: linear, shape: [key_width, hidden], bias: optional}
  block.{i}.value: *shared
  block.{i}.attention_output: {kind: linear, shape: [hidden, query_width], bias: false}
  block.{i}.mlp_norm: *norm
  block.{i}.gate: &widen {kind: linear, shape: [inner, hidden], bias: false}
  block.{i}.up: *widen
  block.{i}.down: {kind: linear, shape: [hidden, inner], bias: false}
  norm: *norm
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
heads:
  base: {}
  causal_lm: {needs: [lm_head]}
ties: {lm_head.weight: embedding.weight}
config_keys:
  model_type: family
  vocab_size: vocab
  hidden_size: hidden
  intermediate_size: inner
  num_hidden_layers: layers
  num_attention_heads: heads
  num_key_value_heads: kv_heads
  head_dim: head_size
  rms_norm_eps: epsilon
  rope_theta: rope_theta
  rope_parameters.rope_theta: rope_theta
  tie_word_embeddings: tied
formulas:
  family: "'qwen2' if has('block.0.query.bias') else 'llama'"
  layers: count('block')
  head_size: query_width // heads
  half_head: head_size // 2
  kv_heads: key_width // head_size
required: [heads]
trial:
  heads: query_width // (64 if key_width % 64 == 0 else key_width)
  epsilon: 1.0e-6
  rope_theta: 10000.0
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
