# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
names: {rms_norm: {weight: weight}}
options: {rope_type: null, hidden_act: null}
no_parity_when:
  rope_theta != 10000: its rotary base is always 10,000
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
unpaired: [embedding]  # it scales the result after the layer
