# Also timm's names.
version: 1
convention: torch
default_for: [torch]
model: torchvision.models.resnet:ResNet
arguments:
  block: "='@torchvision.models.resnet:Bottleneck' if bottleneck else '@torchvision.models.resnet:BasicBlock'"
  layers: =depths
  num_classes: =labels
  groups: =groups
  width_per_group: =group_width
feeds: {pixel_values: 0}
no_parity_when:
  stride_first and bottleneck: the source strides in each block's first convolution, and this model in its second
omits: {conv2d: [bias]}
options: {}
shares_config: false
modules:
  stem.conv: conv1
  stem.norm: bn1
  stage.{s}.block.{b}.conv.{k}: layer{s+1}.{b}.conv{k+1}
  stage.{s}.block.{b}.norm.{k}: layer{s+1}.{b}.bn{k+1}
  stage.{s}.block.{b}.shortcut.conv: layer{s+1}.{b}.downsample.0
  stage.{s}.block.{b}.shortcut.norm: layer{s+1}.{b}.downsample.1
  classifier: fc
heads:
  classification: {}
  base: {model: null}
