version: 1
convention: torch
model: torchvision.models:vgg{depth}{suffix}
arguments: {num_classes: =labels}
feeds: {pixel_values: 0}
modules:
  conv.{i}: features.{i}
  norm.{i}: features.{i}
  first: classifier.0
  second: classifier.3
  classifier: classifier.6
