version: 1
convention: torch
model: timm.models:efficientnet_b{size}
arguments: {num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
no_parity_when:
  size > 4: torchvision's B5 to B7 have another epsilon in their batch norms
# Its norms apply the activation too.
unpaired: [stem.norm, "first.{a}.depthwise.norm", "stage.{s}.block.{b}.expand.norm",
           "stage.{s}.block.{b}.depthwise.norm", last.norm]
blocks:
  squeeze: {squeeze: se.conv_reduce, excite: se.conv_expand, depthwise.conv: conv_dw}
modules:
  stem.conv: conv_stem
  stem.norm: bn1
  first.{a}: {use: squeeze, at: "blocks.0.{a}."}
  first.{a}.depthwise.norm: blocks.0.{a}.bn1
  first.{a}.project.conv: blocks.0.{a}.conv_pw
  first.{a}.project.norm: blocks.0.{a}.bn2
  stage.{s}.block.{b}.expand.conv: blocks.{s+1}.{b}.conv_pw
  stage.{s}.block.{b}.expand.norm: blocks.{s+1}.{b}.bn1
  stage.{s}.block.{b}: {use: squeeze, at: "blocks.{s+1}.{b}."}
  stage.{s}.block.{b}.depthwise.norm: blocks.{s+1}.{b}.bn2
  stage.{s}.block.{b}.project.conv: blocks.{s+1}.{b}.conv_pwl
  stage.{s}.block.{b}.project.norm: blocks.{s+1}.{b}.bn3
  last.conv: conv_head
  last.norm: bn2
  classifier: classifier
