version: 1
convention: torch
model: torchvision.models:convnext_{size}
arguments: {num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
shares_config: false
modules:
  stem: {use: numbered_conv, at: features.0.}
  stage.{s}.block.{b}.scale: {name: "features.{s*2+1}.{b}.layer_scale", as: {weight: c -> c 1 1}}
  stage.{s}.block.{b}.depthwise: features.{s*2+1}.{b}.block.0
  stage.{s}.block.{b}.mlp_norm: features.{s*2+1}.{b}.block.2
  stage.{s}.block.{b}.up: features.{s*2+1}.{b}.block.3
  stage.{s}.block.{b}.down: features.{s*2+1}.{b}.block.5
  merge.{m}.norm: features.{m*2+2}.0
  merge.{m}.conv: features.{m*2+2}.1
  norm: classifier.0
  classifier: classifier.2
heads:
  classification: {}
