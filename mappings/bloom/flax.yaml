# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
