version: 1
convention: torch
default_for: [torch]
model: torchvision.models:efficientnet_b{size}
arguments: {num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
modules:
  stem: {use: numbered_conv, at: features.0.}
  first.{a}.depthwise: {use: numbered_conv, at: "features.1.{a}.block.0."}
  first.{a}: {use: numbered_squeeze, at: "features.1.{a}.block.1."}
  first.{a}.project: {use: numbered_conv, at: "features.1.{a}.block.2."}
  stage.{s}.block.{b}.expand: {use: numbered_conv, at: "features.{s+2}.{b}.block.0."}
  stage.{s}.block.{b}.depthwise: {use: numbered_conv, at: "features.{s+2}.{b}.block.1."}
  stage.{s}.block.{b}: {use: numbered_squeeze, at: "features.{s+2}.{b}.block.2."}
  stage.{s}.block.{b}.project: {use: numbered_conv, at: "features.{s+2}.{b}.block.3."}
  last: {use: numbered_conv, at: features.8.}
  classifier: classifier.1
