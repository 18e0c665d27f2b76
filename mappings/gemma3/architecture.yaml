version: 1
extends: gemma2
about: Gemma 3, for text alone
model_types: [gemma3_text]
modules:
  block.{i}.query_norm: &norm {kind: rms_norm, shape: [head_size]}
  block.{i}.key_norm: *norm
config_keys: {rope_theta: null, rope_parameters.rope_theta: null}
formulas: {family: "'gemma3_text'", heads: query_width // head_size}
trial: {rope_theta: null}
options:
  attn_logit_softcapping: {nullable: true}
  final_logit_softcapping: {nullable: true}
  window_pattern: {usual: 6, keys: [sliding_window_pattern, _sliding_window_pattern]}
  global_theta: {usual: 1000000.0, keys: [rope_theta, rope_parameters.full_attention.rope_theta]}
  local_theta: {usual: 10000.0, keys: [rope_local_base_freq, rope_parameters.sliding_attention.rope_theta]}
  local_rope_type: {usual: default, keys: [rope_parameters.sliding_attention.rope_type]}
  rope_type: {usual: default, keys: [rope_scaling.rope_type, rope_parameters.full_attention.rope_type]}
  rope_factor:
    keys: [rope_scaling.factor, rope_parameters.full_attention.factor]
    matters_if: rope_type != 'default'
