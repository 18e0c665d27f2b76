# Each entry is `stored name: role`. A list holds several forms of one kind.
version: 1
imports: [torch, torchvision, timm, transformers]
title: torch
guess_rank: 1
optimizer_keys: param_groups
may_lack: ['*num_batches_tracked']
kinds:
  linear: &plain {weight: weight, bias: bias}
  transposed_linear: *plain
  embedding: &bare {weight: weight}
  conv1d: *plain
  conv2d: *plain
  conv3d: *plain
  conv_transpose1d: *plain
  conv_transpose2d: *plain
  conv_transpose3d: *plain
  depthwise_conv1d: *plain
  depthwise_conv2d: *plain
  batch_norm:
    weight: weight
    bias: bias
    running_mean: mean
    running_var: variance
    num_batches_tracked: count
  layer_norm: *plain
  group_norm: *plain
  instance_norm: *plain
  rms_norm: *bare
  prelu: *bare
  attention:
    - in_proj_weight: [query.weight, key.weight, value.weight]
      in_proj_bias: [query.bias, key.bias, value.bias]
      out_proj.weight: output.weight
      out_proj.bias: output.bias
    # Keys or values of another width cannot be packed.
    - q_proj_weight: query.weight
      k_proj_weight: key.weight
      v_proj_weight: value.weight
      in_proj_bias: [query.bias, key.bias, value.bias]
      out_proj.weight: output.weight
      out_proj.bias: output.bias
  lstm: &recurrent
    - "weight_ih_l{n}": "{n}.forward.input_weight"
      "weight_hh_l{n}": "{n}.forward.hidden_weight"
      "bias_ih_l{n}": "{n}.forward.input_bias"
      "bias_hh_l{n}": "{n}.forward.hidden_bias"
    - "weight_ih_l{n}": "{n}.forward.input_weight"
      "weight_hh_l{n}": "{n}.forward.hidden_weight"
      "bias_ih_l{n}": "{n}.forward.input_bias"
      "bias_hh_l{n}": "{n}.forward.hidden_bias"
      "weight_ih_l{n}_reverse": "{n}.backward.input_weight"
      "weight_hh_l{n}_reverse": "{n}.backward.hidden_weight"
      "bias_ih_l{n}_reverse": "{n}.backward.input_bias"
      "bias_hh_l{n}_reverse": "{n}.backward.hidden_bias"
  gru: *recurrent
  rnn: *recurrent
  parameter: {"": weight}
