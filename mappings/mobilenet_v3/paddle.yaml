# paddle.vision
version: 1
convention: paddle
model: paddle.vision.models:mobilenet_v3_{size}
arguments: {num_classes: =labels, scale: =scale}
feeds: {pixel_values: 0}
blocks:
  first:
    depthwise: {use: numbered_conv, at: bottleneck_conv.}
    .: {use: numbered_squeeze, at: mid_se.}
    project: {use: numbered_conv, at: linear_conv.}
  block:
    expand: {use: numbered_conv, at: expand_conv.}
    .: {use: first}
modules:
  stem: {use: numbered_conv, at: conv.}
  block.0: {use: first, at: blocks.0.}
  block.1: {use: block, at: blocks.1.}
  block.2: {use: block, at: blocks.2.}
  block.3: {use: block, at: blocks.3.}
  block.4: {use: block, at: blocks.4.}
  block.5: {use: block, at: blocks.5.}
  block.6: {use: block, at: blocks.6.}
  block.7: {use: block, at: blocks.7.}
  block.8: {use: block, at: blocks.8.}
  block.9: {use: block, at: blocks.9.}
  block.10: {use: block, at: blocks.10.}
  block.11: {use: block, at: blocks.11.}
  block.12: {use: block, at: blocks.12.}
  block.13: {use: block, at: blocks.13.}
  block.14: {use: block, at: blocks.14.}
  last: {use: numbered_conv, at: lastconv.}
  hidden: classifier.0
  classifier: classifier.3
