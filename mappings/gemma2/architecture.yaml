version: 1
extends: gemma
about: Gemma 2
model_types: [gemma2]
typical: "True"
modules:
  block.{i}.attention_output_norm: &norm {kind: rms_norm, shape: [hidden]}
  block.{i}.mlp_output_norm: *norm
formulas: {family: "'gemma2'"}
options:
  hidden_act: {usual: gelu_pytorch_tanh, keys: [hidden_activation]}
  query_pre_attn_scalar: 256
  attn_logit_softcapping: {usual: 50.0, nullable: true}
  final_logit_softcapping: {usual: 30.0, nullable: true}
  sliding_window: 4096
  window_pattern: {usual: 2, keys: [sliding_window_pattern, _sliding_window_pattern]}
  layer_types: {usual: "=windows(layers, window_pattern)"}
harmless: [hidden_act, sliding_window_size]
