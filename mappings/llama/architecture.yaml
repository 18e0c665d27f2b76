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
options:
  hidden_act: silu
  rope_type:
    usual: default
    keys: [rope_scaling.rope_type, rope_scaling.type, rope_parameters.rope_type, rope_parameters.type]
  rope_factor:
    keys: [rope_scaling.factor, rope_parameters.factor]
    matters_if: &scaled rope_type != 'default'
  rope_low_factor:
    keys: [rope_scaling.low_freq_factor, rope_parameters.low_freq_factor]
    matters_if: *scaled
  rope_high_factor:
    keys: [rope_scaling.high_freq_factor, rope_parameters.high_freq_factor]
    matters_if: *scaled
  rope_positions:
    keys: [rope_scaling.original_max_position_embeddings, rope_parameters.original_max_position_embeddings]
    matters_if: *scaled
  partial_rotary_factor: {usual: 1.0, keys: [partial_rotary_factor, rope_parameters.partial_rotary_factor]}
  rope_interleaved: false
  alibi: false
  use_long_sequence_strategies: false
  # These two only say whether the window is ever narrower than an input.
  max_position_embeddings: {matters_if: false}
  use_sliding_window: {matters_if: false}
  sliding_window:
    nullable: true
    matters_if: >-
      sliding_window and (family != 'qwen2' or use_sliding_window)
      and (not max_position_embeddings or sliding_window < max_position_embeddings)
harmless: [attention_bias, mlp_bias, is_llama_config, max_window_layers, layer_types, use_mrope,
           rope_scaling_factor]  # the tensors or the options above show what these do
per_block: [layer_types]
partial_when:
  stated('head_size') and query_width != heads * head_size and heads * head_size % query_width == 0:
    its config gives it more heads than it has
