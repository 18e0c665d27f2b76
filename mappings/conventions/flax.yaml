# Flax's Linen. A name leaves off its collection, `params` or `batch_stats`.
version: 1
title: Flax
imports: ["flax:linen", flax, jax, jaxlib]
framework: jax
channels_last: true
class_prefix: Flax
kinds:
  linear: {kernel: {from: weight, as: out in -> in out}, bias: bias}
  transposed_linear: {kernel: weight, bias: bias}
  embedding: {embedding: weight}
  conv1d: &conv1 {kernel: {from: weight, as: a b k -> k b a}, bias: bias}
  conv2d: &conv2 {kernel: {from: weight, as: a b h w -> h w b a}, bias: bias}
  conv3d: &conv3 {kernel: {from: weight, as: a b d h w -> d h w b a}, bias: bias}
  # Its ConvTranspose mirrors the kernel, unless it is built with transpose_kernel=True.
  conv_transpose1d:
    - {kernel: {from: weight, reversed: [2], as: a b k -> k a b}, bias: bias}
    - *conv1
  conv_transpose2d:
    - {kernel: {from: weight, reversed: [2, 3], as: a b h w -> h w a b}, bias: bias}
    - *conv2
  conv_transpose3d:
    - {kernel: {from: weight, reversed: [2, 3, 4], as: a b d h w -> d h w a b}, bias: bias}
    - *conv3
  depthwise_conv1d: *conv1
  depthwise_conv2d: *conv2
  batch_norm: {scale: weight, bias: bias, mean: mean, var: variance}
  layer_norm: &norm {scale: weight, bias: bias}
  group_norm: *norm
  instance_norm: *norm
  rms_norm: {scale: weight}
  prelu:  # Flax's own has one slope
    - negative_slope: {from: weight, as: "1 ->"}
    - negative_slope: weight
  attention:
    query.kernel: {from: query.weight, as: (heads d) in -> in heads d}
    query.bias: {from: query.bias, as: (heads d) -> heads d}
    key.kernel: {from: key.weight, as: (heads d) in -> in heads d}
    key.bias: {from: key.bias, as: (heads d) -> heads d}
    value.kernel: {from: value.weight, as: (heads d) in -> in heads d}
    value.bias: {from: value.bias, as: (heads d) -> heads d}
    out.kernel: {from: output.weight, as: out (heads d) -> heads d out}
    out.bias: output.bias
  parameter: {"": weight}
caveats:
  conv_transpose: >-
    Flax's ConvTranspose is taken to be built as by default, with transpose_kernel=False, unless its
    shapes say otherwise. Check it with `verify --level forward`.
