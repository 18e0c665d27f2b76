version: 1
extends: llama
about: Llama with attention_bias or mlp_bias
model_types: [llama]
modules:
  block.{i}.attention_output: {kind: linear, shape: [hidden, query_width], bias: optional}
  block.{i}.gate: &widen {kind: linear, shape: [inner, hidden], bias: optional}
  block.{i}.up: *widen
  block.{i}.down: {kind: linear, shape: [hidden, inner], bias: optional}
holds_if: has('block.0.attention_output.bias') or has('block.0.down.bias')
config_keys: {attention_bias: attention_biases, mlp_bias: mlp_biases}
formulas:
  family: "'llama'"
  attention_biases: has('block.0.attention_output.bias')
  mlp_biases: has('block.0.down.bias')
