version: 1
extends: transformers
convention: paddle
default_for: [paddle]
model: paddleformers.transformers:{class}
config_class: paddleformers.transformers:Ernie4_5Config
options: {rope_type: null}
modules:
  lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
