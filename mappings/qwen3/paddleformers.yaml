version: 1
extends: transformers
convention: paddle
default_for: [paddle]
model: paddleformers.transformers:{class}
config_class: paddleformers.transformers:{Family}Config
options: {rope_type: null, sliding_window: null, use_sliding_window: null}
modules:
  lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
