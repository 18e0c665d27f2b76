version: 1
convention: torch
model: torchvision.models:MobileNetV2
arguments: {num_classes: =labels, width_mult: =width}
feeds: {pixel_values: 0}
modules:
  stem: features.0.0
  stem_norm: features.0.1
  first.depthwise: features.1.conv.0.0
  first.depthwise_norm: features.1.conv.0.1
  first.project: features.1.conv.1
  first.project_norm: features.1.conv.2
  block.{i}.expand: features.{i+2}.conv.0.0
  block.{i}.expand_norm: features.{i+2}.conv.0.1
  block.{i}.depthwise: features.{i+2}.conv.1.0
  block.{i}.depthwise_norm: features.{i+2}.conv.1.1
  block.{i}.project: features.{i+2}.conv.2
  block.{i}.project_norm: features.{i+2}.conv.3
  last: features.18.0
  last_norm: features.18.1
  classifier: classifier.1
