# The names in the state_dict() of transformers 5.
version: 1
extends: transformers
load_names: null
modules:
  block.{i}.attention_norm: layers.{i}.layernorm_before
  block.{i}.query: layers.{i}.attention.q_proj
  block.{i}.key: layers.{i}.attention.k_proj
  block.{i}.value: layers.{i}.attention.v_proj
  block.{i}.attention_output: layers.{i}.attention.o_proj
  block.{i}.mlp_norm: layers.{i}.layernorm_after
  block.{i}.up: layers.{i}.mlp.fc1
  block.{i}.down: layers.{i}.mlp.fc2
