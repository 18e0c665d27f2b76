# The names that transformers saves. Version 5 renames them on loading, as `load_names` does.
version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:ViTConfig
writes_config: true
prefixes: ["", vit.]
options: {hidden_act: any, pooler_act: any}
modules:
  class_token: embeddings.cls_token
  positions: embeddings.position_embeddings
  patches: embeddings.patch_embeddings.projection
  block.{i}.attention_norm: encoder.layer.{i}.layernorm_before
  block.{i}.query: encoder.layer.{i}.attention.attention.query
  block.{i}.key: encoder.layer.{i}.attention.attention.key
  block.{i}.value: encoder.layer.{i}.attention.attention.value
  block.{i}.attention_output: encoder.layer.{i}.attention.output.dense
  block.{i}.mlp_norm: encoder.layer.{i}.layernorm_after
  block.{i}.up: encoder.layer.{i}.intermediate.dense
  block.{i}.down: encoder.layer.{i}.output.dense
  norm: layernorm
  pooler: pooler.dense
  classifier: classifier
heads:
  base: {class: ViTModel}
  classification: {class: ViTForImageClassification}
load_names:
  encoder.layer: layers
  attention.attention.query: attention.q_proj
  attention.attention.key: attention.k_proj
  attention.attention.value: attention.v_proj
  attention.output.dense: attention.o_proj
  intermediate.dense: mlp.fc1
  output.dense: mlp.fc2
