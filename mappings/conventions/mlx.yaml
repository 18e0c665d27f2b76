# Apple's MLX. Its matrices lie as torch's do, and its convolutions have their input channels last.
version: 1
title: MLX
imports: [mlx, mlx_lm]
also_loads: [torch]  # a file of only linear layers, embeddings and norms counts as that
channels_last: true
kinds:
  linear: &plain {weight: weight, bias: bias}
  transposed_linear: *plain
  embedding: &bare {weight: weight}
  conv1d: &conv1 {weight: {from: weight, as: a b k -> a k b}, bias: bias}
  conv2d: &conv2 {weight: {from: weight, as: a b h w -> a h w b}, bias: bias}
  conv3d: {weight: {from: weight, as: a b d h w -> a d h w b}, bias: bias}
  conv_transpose1d: {weight: {from: weight, as: a b k -> b k a}, bias: bias}
  conv_transpose2d: {weight: {from: weight, as: a b h w -> b h w a}, bias: bias}
  conv_transpose3d: {weight: {from: weight, as: a b d h w -> b d h w a}, bias: bias}
  depthwise_conv1d: *conv1
  depthwise_conv2d: *conv2
  batch_norm: {weight: weight, bias: bias, running_mean: mean, running_var: variance}
  layer_norm: *plain
  group_norm: *plain
  instance_norm: *plain
  rms_norm: *bare
  prelu: *bare
  attention:
    query_proj.weight: query.weight
    query_proj.bias: query.bias
    key_proj.weight: key.weight
    key_proj.bias: key.bias
    value_proj.weight: value.weight
    value_proj.bias: value.bias
    out_proj.weight: output.weight
    out_proj.bias: output.bias
  # A recurrent layer has one level and one direction. Its one bias is the sum of torch's two.
  lstm:
    Wx: 0.forward.input_weight
    Wh: 0.forward.hidden_weight
    bias: &summed {from: [0.forward.input_bias, 0.forward.hidden_bias], sum: true}
  rnn: {Wxh: 0.forward.input_weight, Whh: 0.forward.hidden_weight, bias: *summed}
  parameter: {"": weight}
caveats:
  group_norm: MLX's GroupNorm groups its channels as torch's does only with pytorch_compatible=True.
