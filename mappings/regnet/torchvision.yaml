version: 1
convention: torch
model: torchvision.models.regnet:RegNet
arguments:
  num_classes: =labels
  block_params:
    call: torchvision.models.regnet:BlockParams
    positional: [=depths, =widths, =groups, [1.0, 1.0, 1.0, 1.0], [2, 2, 2, 2], =squeeze]
feeds: {pixel_values: 0}
blocks:
  block:
    shortcut: {use: numbered_conv, at: proj.}
    expand: {use: numbered_conv, at: f.a.}
    grouped: {use: numbered_conv, at: f.b.}
    .: {use: numbered_squeeze, at: f.se.}
    project: {use: numbered_conv, at: f.c.}
modules:
  stem: {use: numbered_conv, at: stem.}
  stage.{s}.block.{b}: {use: block, at: "trunk_output.block{s+1}.block{s+1}-{b}."}
  classifier: fc
