version: 1
extends: transformers
convention: paddle
default_for: [paddle]
model: paddleformers.transformers:{class}
config_class: paddleformers.transformers:Phi3Config
options: {rope_type: null, sliding_window: null, partial_rotary_factor: null}
modules:
  lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
