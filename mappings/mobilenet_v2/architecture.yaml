version: 1
about: MobileNetV2
modules:
  stem: {kind: conv2d, bias: false}
  stem_norm: batch_norm
  first.depthwise: {kind: depthwise_conv2d, bias: false}
  first.depthwise_norm: batch_norm
  first.project: {kind: conv2d, bias: false}
  first.project_norm: batch_norm
  block.{i}.expand: {kind: conv2d, bias: false}
  block.{i}.expand_norm: batch_norm
  block.{i}.depthwise: {kind: depthwise_conv2d, bias: false}
  block.{i}.depthwise_norm: batch_norm
  block.{i}.project: {kind: conv2d, bias: false}
  block.{i}.project_norm: batch_norm
  last: {kind: conv2d, bias: false}
  last_norm: batch_norm
  classifier: {kind: linear, shape: [labels, features], optional: true}
formulas:
  width: dim('block.15.project.weight', 0) / 320
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
