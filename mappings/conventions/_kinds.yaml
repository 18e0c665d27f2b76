# The layer kinds. Each role's shape is the one torch stores; conventions say how others differ.
# Where two kinds fit the same tensors, the earlier one leads. `hint` holds words that speak for a
# kind, and is heeded only where the kinds differ in names or unit axes, never in values.
version: 1
reference: torch
layers:
  linear:
    roles:
      weight: {shape: [out, in]}
      bias: &bias {shape: [out], optional: true}
  transposed_linear:  # it computes x @ W in every framework, as transformers' Conv1D does
    declared_only: true
    roles:
      weight: {shape: [in, out]}
      bias: *bias
  embedding:
    roles:
      weight: {shape: [count, width]}
  conv1d: {presumed: true, roles: {weight: {shape: [out, in, _]}, bias: *bias}}
  conv2d: {presumed: true, roles: {weight: {shape: [out, in, _, _]}, bias: *bias}}
  conv3d: {presumed: true, roles: {weight: {shape: [out, in, _, _, _]}, bias: *bias}}
  # With groups, the bias of a transposed convolution is longer than the weight's second axis.
  conv_transpose1d: {hint: &up transpose|deconv|upconv, roles: {weight: {shape: [in, _, _]}, bias: *bias}}
  conv_transpose2d: {hint: *up, roles: {weight: {shape: [in, _, _, _]}, bias: *bias}}
  conv_transpose3d: {hint: *up, roles: {weight: {shape: [in, _, _, _, _]}, bias: *bias}}
  depthwise_conv1d: {hint: depthwise|dw, roles: {weight: {shape: [out, 1, _]}, bias: *bias}}
  depthwise_conv2d: {hint: depthwise|dw, roles: {weight: {shape: [out, 1, _, _]}, bias: *bias}}
  batch_norm:
    roles:
      weight: {shape: [out], optional: true}
      bias: *bias
      mean: {shape: [out]}
      variance: {shape: [out]}
      count:
        shape: [...]
        default: 0
        dtype: int64
        reason: a count of training batches, which the target does not keep
  layer_norm:
    presumed: true
    hint: (?<!instance)(?<!instance_)(?<!rms)(?<!rms_)norm|(^|[._/])ln
    roles: &norm
      weight: {shape: [out]}
      bias: *bias
  group_norm: {roles: *norm}
  instance_norm: {hint: instance|(^|\.)in\d*$, roles: *norm}
  rms_norm: {hint: rms, roles: {weight: {shape: [out]}}}
  prelu: {hint: relu|act, roles: {weight: {shape: [out]}}}
  attention:
    roles:
      query.weight: {shape: [width, _]}
      query.bias: &inner {shape: [width], optional: true}
      key.weight: {shape: [width, _]}
      key.bias: *inner
      value.weight: {shape: [width, _]}
      value.bias: *inner
      output.weight: {shape: [out, width]}
      output.bias: *bias
  # A recurrent role is LEVEL.DIRECTION.NAME. Gates: LSTM i f g o; GRU r z n.
  lstm:
    roles:
      input_weight: {shape: [4*hidden, _]}
      hidden_weight: {shape: [4*hidden, hidden]}
      input_bias: {shape: [4*hidden], optional: true}
      hidden_bias: {shape: [4*hidden], optional: true}
  gru:
    roles:
      input_weight: {shape: [3*hidden, _]}
      hidden_weight: {shape: [3*hidden, hidden]}
      input_bias: {shape: [3*hidden], optional: true}
      hidden_bias: {shape: [3*hidden], optional: true}
  rnn:
    roles:
      input_weight: {shape: [hidden, _]}
      hidden_weight: {shape: [hidden, hidden]}
      input_bias: {shape: [hidden], optional: true}
      hidden_bias: {shape: [hidden], optional: true}
  # A tensor that a model holds directly, the same in every framework.
  parameter:
    roles:
      weight: {shape: [...]}
