version: 1
convention: torch
model: transformers:{class}
config_class: transformers:ResNetConfig
writes_config: true
prefixes: ["", resnet.]
no_parity_when:
  groups > 1 or group_width != stem: this model has no grouped or wide blocks
omits: {conv2d: [bias]}
options: {hidden_act: any, downsample_in_first_stage: any}
modules:
  stem.conv: embedder.embedder.convolution
  stem.norm: embedder.embedder.normalization
  stage.{s}.block.{b}.conv.{k}: encoder.stages.{s}.layers.{b}.layer.{k}.convolution
  stage.{s}.block.{b}.norm.{k}: encoder.stages.{s}.layers.{b}.layer.{k}.normalization
  stage.{s}.block.{b}.shortcut.conv: encoder.stages.{s}.layers.{b}.shortcut.convolution
  stage.{s}.block.{b}.shortcut.norm: encoder.stages.{s}.layers.{b}.shortcut.normalization
  classifier: classifier.1
heads:
  base: {class: ResNetModel}
  classification: {class: ResNetForImageClassification}
