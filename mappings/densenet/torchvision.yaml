# Also timm's names.
version: 1
convention: torch
default_for: [torch]
model: torchvision.models:densenet{depth}
arguments: {num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
respell: {norm.1: norm1, conv.1: conv1, norm.2: norm2, conv.2: conv2}  # as its published files have them
modules:
  stem.conv: features.conv0
  stem.norm: features.norm0
  stage.{s}.block.{b}.step.{k}.norm: features.denseblock{s+1}.denselayer{b+1}.norm{k+1}
  stage.{s}.block.{b}.step.{k}.conv: features.denseblock{s+1}.denselayer{b+1}.conv{k+1}
  transition.{t}.norm: features.transition{t+1}.norm
  transition.{t}.conv: features.transition{t+1}.conv
  norm: features.norm5
  classifier: classifier
