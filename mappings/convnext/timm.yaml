version: 1
convention: torch
model: timm.models.convnext:ConvNeXt
arguments: {in_chans: =channels, depths: =depths, dims: =widths, patch_size: =patch, num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
shares_config: false
modules:
  stem: {use: numbered_conv, at: stem.}
  stage.{s}.block.{b}.scale: stages.{s}.blocks.{b}.gamma
  stage.{s}.block.{b}.depthwise: stages.{s}.blocks.{b}.conv_dw
  stage.{s}.block.{b}.mlp_norm: stages.{s}.blocks.{b}.norm
  stage.{s}.block.{b}: {use: numbered_mlp, at: "stages.{s}.blocks.{b}.mlp."}
  merge.{m}.norm: stages.{m+1}.downsample.0
  merge.{m}.conv: stages.{m+1}.downsample.1
  norm: head.norm
  classifier: head.fc
heads:
  classification: {}
