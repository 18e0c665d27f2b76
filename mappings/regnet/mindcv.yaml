version: 1
convention: mindspore
model: mindcv.models.regnet:AnyNet
arguments:
  depths: =depths
  widths: =widths
  group_ws: =groups
  se_r: =squeeze if squeeze else 0.0
  num_classes: =labels
  strides: [2, 2, 2, 2]
  bot_muls: [1.0, 1.0, 1.0, 1.0]
  stem_type: simple_stem_in
  stem_w: 32
  block_type: res_bottleneck_block
  head_w: 0
  in_channels: 3
feeds: {pixel_values: 0}
blocks:
  block:
    shortcut.conv: proj
    shortcut.norm: bn
    expand.conv: f.a
    expand.norm: f.a_bn
    grouped.conv: f.b
    grouped.norm: f.b_bn
    squeeze: f.se.conv_reduce
    excite: f.se.conv_expand
    project.conv: f.c
    project.norm: f.c_bn
modules:
  stem.conv: stem.conv
  stem.norm: stem.bn
  stage.{s}.block.{b}: {use: block, at: "stages.{s}.blocks.{b}."}
  classifier: head.fc
