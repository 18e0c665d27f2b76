version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [addmm, arange, argmax, gelu]
heads:
  causal_lm:
    class: GPT2LMHeadModel
    loader_lines: ["model.config.use_cache = model.generation_config.use_cache = False  # its cache is broken"]
