# The names in the state_dict() of transformers 5.
version: 1
extends: transformers
converts_on_load: false
modules:
  block.{i}.router: layers.{i}.mlp.gate
  block.{i}.expert.{e}.gate: null
  block.{i}.expert.{e}.up: null
  block.{i}.expert.{e}.down: null
tensors:
  layers.{i}.mlp.experts.gate_up_proj:
    from: ["block.{i}.expert.{e}.gate.weight", "block.{i}.expert.{e}.up.weight"]
    stack: e
  layers.{i}.mlp.experts.down_proj: {from: "block.{i}.expert.{e}.down.weight", stack: e}
