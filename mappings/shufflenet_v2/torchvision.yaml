version: 1
convention: torch
model: torchvision.models:ShuffleNetV2
arguments:
  stages_repeats: [4, 8, 4]
  stages_out_channels: [24, =width, =2 * width, =4 * width, =features]
  num_classes: =labels
feeds: {pixel_values: 0}
blocks:
  branch:
    expand: {use: numbered_conv}
    depthwise.conv: "3"
    depthwise.norm: "4"
    project.conv: "5"
    project.norm: "6"
modules:
  stem: {use: numbered_conv, at: conv1.}
  stage.{s}.shortcut.depthwise: {use: numbered_conv, at: "stage{s+2}.0.branch1."}
  stage.{s}.shortcut.project.conv: stage{s+2}.0.branch1.2
  stage.{s}.shortcut.project.norm: stage{s+2}.0.branch1.3
  stage.{s}.first: {use: branch, at: "stage{s+2}.0.branch2."}
  stage.{s}.block.{b}: {use: branch, at: "stage{s+2}.{b+1}.branch2."}
  last: {use: numbered_conv, at: conv5.}
  classifier: fc
