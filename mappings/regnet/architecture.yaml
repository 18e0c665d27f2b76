version: 1
about: RegNetX and RegNetY
has_relatives: true
modules:
  stem: {use: normed_conv}
  stage.{s}.block.{b}.shortcut: {use: normed_conv, optional: true}
  stage.{s}.block.{b}.expand: {use: normed_conv}
  stage.{s}.block.{b}.grouped.conv: {kind: conv2d, shape: ["width{s}", "group{s}", 3, 3], bias: false}
  stage.{s}.block.{b}.grouped.norm: batch_norm
  stage.{s}.block.{b}: {use: squeeze_excite, optional: true}
  stage.{s}.block.{b}.project: {use: normed_conv}
  classifier: {kind: linear, shape: [labels, features]}
holds_if: count('stage') == 4
ragged: [b]
formulas:
  depths: counts('stage', 'block')
  widths: each('width', 'stage')
  groups: each('group', 'stage')
  squeeze: 0.25 if has('stage.0.block.0.squeeze') else None
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
