# The names that transformers saves. Version 5 renames them on loading, as `load_names` does.
version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:SwinConfig
writes_config: true
prefixes: ["", swin.]
ignore:
  "*.relative_position_index": the offsets within a window, which the model makes itself
options: {hidden_act: any}
modules:
  patches: embeddings.patch_embeddings.projection
  patch_norm: embeddings.norm
  stage.{s}.block.{b}.attention_norm: encoder.layers.{s}.blocks.{b}.layernorm_before
  stage.{s}.block.{b}.position_bias: encoder.layers.{s}.blocks.{b}.attention.self.relative_position_bias_table
  stage.{s}.block.{b}: {use: bert_projections, at: "encoder.layers.{s}.blocks.{b}.attention.self."}
  stage.{s}.block.{b}.attention_output: encoder.layers.{s}.blocks.{b}.attention.output.dense
  stage.{s}.block.{b}.mlp_norm: encoder.layers.{s}.blocks.{b}.layernorm_after
  stage.{s}.block.{b}.up: encoder.layers.{s}.blocks.{b}.intermediate.dense
  stage.{s}.block.{b}.down: encoder.layers.{s}.blocks.{b}.output.dense
  merge.{m}.norm: encoder.layers.{m}.downsample.norm
  merge.{m}.reduction: encoder.layers.{m}.downsample.reduction
  norm: layernorm
  classifier: classifier
heads:
  base: {class: SwinModel}
  classification: {class: SwinForImageClassification}
load_names:
  attention.self.query: attention.q_proj
  attention.self.key: attention.k_proj
  attention.self.value: attention.v_proj
  attention.self.relative_position_bias_table: attention.relative_position_bias.relative_position_bias_table
  attention.output.dense: attention.o_proj
  intermediate.dense: mlp.fc1
  output.dense: mlp.fc2
