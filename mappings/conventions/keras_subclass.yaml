# A subclassed Keras 3 model, as --write-model writes one: a tensor is named by its attributes.
version: 1
title: Keras
framework: tensorflow
table: keras
channels_last: true
kinds:
  linear: {kernel: {from: weight, as: out in -> in out}, bias: bias}
  transposed_linear: {kernel: weight, bias: bias}
  embedding: {embeddings: weight}
  conv1d: &conv1 {kernel: {from: weight, as: a b k -> k b a}, bias: bias}
  conv2d: &conv2 {kernel: {from: weight, as: a b h w -> h w b a}, bias: bias}
  conv3d: &conv3 {kernel: {from: weight, as: a b d h w -> d h w b a}, bias: bias}
  conv_transpose1d: *conv1
  conv_transpose2d: *conv2
  conv_transpose3d: *conv3
  depthwise_conv1d: *conv1  # a convolution with as many groups as channels
  depthwise_conv2d: *conv2
  batch_norm: {gamma: weight, beta: bias, moving_mean: mean, moving_variance: variance}
  layer_norm: &norm {gamma: weight, beta: bias}
  group_norm: *norm
  instance_norm: *norm
  rms_norm: {scale: weight}
  prelu: {alpha: weight}
  # A stack is a list of layers. Their gates and biases are as in keras3.yaml.
  lstm: &summed
    - "{n}.cell.kernel": &inputs {from: "{n}.forward.input_weight", as: g in -> in g}
      "{n}.cell.recurrent_kernel": &states {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{n}.cell.bias": &biases
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{n}.forward_layer.cell.kernel": *inputs
      "{n}.forward_layer.cell.recurrent_kernel": *states
      "{n}.forward_layer.cell.bias": *biases
      "{n}.backward_layer.cell.kernel": {from: "{n}.backward.input_weight", as: g in -> in g}
      "{n}.backward_layer.cell.recurrent_kernel":
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{n}.backward_layer.cell.bias":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
  rnn: *summed
  gru:
    - "{n}.cell.kernel": &gru_inputs
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{n}.cell.recurrent_kernel": &gru_states
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{n}.cell.bias": &gru_biases
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
    - "{n}.forward_layer.cell.kernel": *gru_inputs
      "{n}.forward_layer.cell.recurrent_kernel": *gru_states
      "{n}.forward_layer.cell.bias": *gru_biases
      "{n}.backward_layer.cell.kernel":
        {from: "{n}.backward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{n}.backward_layer.cell.recurrent_kernel":
        {from: "{n}.backward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{n}.backward_layer.cell.bias":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
  parameter: {"": weight}
