version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, argmax, clone, embedding, masked_fill]
options:  # as transformers 4 spells them
  rope_type: {key: rope_scaling.rope_type, only: [default, linear, llama3]}
  rope_factor: {key: rope_scaling.factor}
  rope_low_factor: {key: rope_scaling.low_freq_factor}
  rope_high_factor: {key: rope_scaling.high_freq_factor}
  rope_positions: {key: rope_scaling.original_max_position_embeddings}
adjustments:
  "True": ["model.config.use_cache = False  # its cache is broken"]
heads:
  causal_lm:
    class: Qwen3ForCausalLM
    loader_lines: [model.generation_config.use_cache = False]
