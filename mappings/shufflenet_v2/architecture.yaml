version: 1
about: ShuffleNet V2
has_relatives: true
blocks:
  branch:
    expand: {use: normed_conv}
    depthwise: {use: normed_depthwise}
    project: {use: normed_conv}
modules:
  stem: {use: normed_conv}
  stage.{s}.shortcut.depthwise: {use: normed_depthwise}
  stage.{s}.shortcut.project: {use: normed_conv}
  stage.{s}.first: {use: branch}
  stage.{s}.block.{b}: {use: branch}
  last: {use: normed_conv}
  classifier: {kind: linear, shape: [labels, features]}
holds_if: count('stage') == 3
ragged: [b]
formulas:
  width: 2 * dim('stage.0.first.project.conv.weight', 0)
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
