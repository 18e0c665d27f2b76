version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:ConvNextConfig
writes_config: true
prefixes: ["", convnext.]
options: {hidden_act: any, layer_norm_eps: {default: 1.0e-12}}  # only its last norm obeys that
modules:
  stem.conv: embeddings.patch_embeddings
  stem.norm: embeddings.layernorm
  stage.{s}.block.{b}.scale: encoder.stages.{s}.layers.{b}.layer_scale_parameter
  stage.{s}.block.{b}.depthwise: encoder.stages.{s}.layers.{b}.dwconv
  stage.{s}.block.{b}.mlp_norm: encoder.stages.{s}.layers.{b}.layernorm
  stage.{s}.block.{b}.up: encoder.stages.{s}.layers.{b}.pwconv1
  stage.{s}.block.{b}.down: encoder.stages.{s}.layers.{b}.pwconv2
  merge.{m}.norm: encoder.stages.{m+1}.downsampling_layer.0
  merge.{m}.conv: encoder.stages.{m+1}.downsampling_layer.1
  norm: layernorm
  classifier: classifier
heads:
  base: {class: ConvNextModel}
  classification: {class: ConvNextForImageClassification}
