version: 1
extends: llama
about: Qwen3
model_types: [qwen3]
modules:
  block.{i}.query_norm: &norm {kind: rms_norm, shape: [head_size]}
  block.{i}.key_norm: *norm
formulas: {family: "'qwen3'", heads: query_width // head_size}
options:
  sliding_window:
    nullable: true
    matters_if: >-
      sliding_window and use_sliding_window
      and (not max_position_embeddings or sliding_window < max_position_embeddings)
