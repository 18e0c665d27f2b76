version: 1
about: VGG 11 to 19, with or without batch norm
sparse: true  # a layer's number is its place among activations and pools
modules:
  conv.{i}: {kind: conv2d, shape: [_, _, 3, 3]}
  norm.{i}: {kind: batch_norm, optional: true}
  first: {kind: linear, shape: [hidden, _]}
  second: {kind: linear, shape: [hidden, hidden]}
  classifier: {kind: linear, shape: [labels, hidden]}
holds_if: count('conv') >= 8
formulas:
  depth: count('conv') + 3
  normed: count('norm') > 0
  suffix: "'_bn' if normed else ''"
inputs: {kind: image, feeds: [pixel_values], shape: [3, 224, 224], batch: 1}
