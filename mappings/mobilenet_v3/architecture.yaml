# torchvision numbers a block's layers by which of them it has, so the blocks are listed one by one.
version: 1
about: MobileNetV3, small and large
has_relatives: true
blocks:
  first:
    depthwise: {use: normed_depthwise}
    .: {use: squeeze_excite, optional: true}
    project: {use: normed_conv}
  block:
    expand: {use: normed_conv}
    .: {use: first}
modules:
  stem: {use: normed_conv}
  block.0: {use: first}
  block.1: {use: block}
  block.2: {use: block}
  block.3: {use: block}
  block.4: {use: block}
  block.5: {use: block}
  block.6: {use: block}
  block.7: {use: block}
  block.8: {use: block}
  block.9: {use: block}
  block.10: {use: block}
  block.11: {use: block, optional: true}
  block.12: {use: block, optional: true}
  block.13: {use: block, optional: true}
  block.14: {use: block, optional: true}
  last: {use: normed_conv}
  hidden: {kind: linear, shape: [features, pooled]}
  classifier: {kind: linear, shape: [labels, features]}
formulas:
  size: "'large' if has('block.14.project.conv') else 'small'"
  scale: pooled / (960 if size == 'large' else 576)
holds_if: count('block') == (15 if size == 'large' else 11)
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
