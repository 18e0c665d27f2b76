version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [arange, argmax, clone, embedding, masked_fill, gelu, log]
options: {scale_decoder_outputs: {only: [=tied]}}
unties_when: not scale_decoder_outputs
heads:
  generation:
    class: T5ForConditionalGeneration
    loader_lines: ["model.config.use_cache = model.generation_config.use_cache = False  # its cache is broken"]
