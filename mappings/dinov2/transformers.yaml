# The names that transformers saves. Version 5 renames them on loading, as `load_names` does.
version: 1
extends: vit/transformers
config_class: transformers:Dinov2Config
prefixes: ["", dinov2.]
always: [mask_token]
options: {pooler_act: null}
unpaired: ["block.{i}.attention_scale", "block.{i}.mlp_scale"]  # these are no layers
modules:
  mask_token: embeddings.mask_token
  block.{i}.attention_norm: encoder.layer.{i}.norm1
  block.{i}.attention_scale: encoder.layer.{i}.layer_scale1.lambda1
  block.{i}.mlp_norm: encoder.layer.{i}.norm2
  block.{i}: {use: numbered_mlp, at: "encoder.layer.{i}.mlp."}
  block.{i}.mlp_scale: encoder.layer.{i}.layer_scale2.lambda1
  pooler: null
heads:
  base: {class: Dinov2Model}
  classification: {class: Dinov2ForImageClassification}
load_names: {encoder.layer: null}
