title: Paddle
extends: _like_torch
imports: [import paddle, from paddle import nn, from paddle.nn import functional as F]
names: {fw: paddle, F: F}

syntax:
  dtype: f'"{name}"'
  module: nn.Layer
  list: nn.LayerList(items)
  sequence: nn.Sequential(*items)
  matrix: paddle.create_parameter(shape, dtype)
  vector: vector(shape, value)
  buffer: paddle.$start(shape, dtype)
  register_buffer: self.register_buffer(name, value)
  build: |
    def build():
        """Return the model with fresh weights."""
        return MODEL()
  load: |
    def load():
        """Return the model with the weights beside this file, in evaluation mode."""
        model, weights = build(), paddle.load(str(WEIGHTS))
        for name, tensor in model.state_dict().items():
            tensor.set_value(weights.pop(name).astype(tensor.dtype))
        ignored = getattr(model, "ignored_weights", ())
        for name in weights:
            if not any(fnmatch(name, pattern) for pattern in ignored):
                raise ValueError(f"The model has no place for {name}.")
        model.eval()
        return model

defaults: {bias_attr: null, weight_attr: null, epsilon: 1.0e-5, momentum: 0.9, padding_mode: zeros,
           approximate: false, direction: forward, time_major: false, exclusive: true, value: 0.0,
           mode: constant, bias: null, output_size: null, nn.MaxPool2D.stride: null,
           nn.AvgPool2D.stride: null, F.max_pool2d.stride: null, F.avg_pool2d.stride: null}

operators:
  cast: x.astype(dtype)
  detach: x.detach()
  full:
    - {when: fill_value == 0, code: 'paddle.zeros(size, dtype)'}
    - {when: fill_value == 1, code: 'paddle.ones(size, dtype)'}
    - paddle.full(size, fill_value, dtype)
  arange:
    - {when: start == 0 and step == 1, code: 'paddle.arange(end, dtype=dtype)'}
    - paddle.arange(start, end, step, dtype)
  literal: paddle.to_tensor(values, dtype)
  reshape: x.reshape(size)
  expand: x.expand(size)
  permute: x.transpose({[axis % x.rank for axis in dims]})
  transpose: x.transpose({swapped(x.rank, dim0, dim1)})
  flatten: {when: x.rank > 0, code: 'x.flatten(start_dim, end_dim)'}
  repeat: x.tile(repeats)
  flip: x.flip(dims)
  roll: {when: dims, code: 'x.roll(shifts, dims)'}
  unbind: x.unbind(dim)
  chunk: {when: 'is_int(x.shape[dim]) and x.shape[dim] % chunks == 0', code: 'x.chunk(chunks, dim)'}
  split: {when: is_list(split_size), code: 'paddle.split(x, split_size, dim)'}
  index_select: {when: index.rank == 1, code: 'paddle.index_select(x, index, dim)'}
  index:  # Paddle checks the indexes of a transposed tensor against the wrong axis
    when: len(indices) > 1 and all(own is None or own.dtype != 'bool' for own in indices)
    code: 'x.contiguous()[{tuple(own or {} for own in indices)}]'
  gather: paddle.take_along_axis(x, index, dim, broadcast=False)
  scatter: {code: 'paddle.put_along_axis(x, index, src, dim, broadcast=False)'}
  scatter_add: paddle.put_along_axis(x, index, src, dim, "add", broadcast=False)
  nonzero: paddle.nonzero(x)

  floor_divide: {when: not result.is_float, code: x // other}
  remainder: x % other
  round: paddle.round(x)
  clamp: {when: not is_tensor(min) and not is_tensor(max), code: 'x.clip(min, max)'}
  sum mean amax amin any all prod:
    - {when: 'is_int(dim) or dim', code: 'paddle.$name(x, {axes(dim)}, keepdim=keepdim)'}
  argmax argmin: {when: is_int(dim), code: 'x.$name(dim, keepdim=keepdim)'}
  topk: {code: 'paddle.topk(x, k, dim, largest=largest)', ignores: [sorted]}
  argsort: paddle.argsort(x, dim, descending=descending, stable=True)
  einsum: {when: len(tensors) == 2 and '.' not in equation, code: 'paddle.einsum({equation.replace(" ", "")}, {tensors[0]}, {tensors[1]})'}

  gelu: F.gelu(x, approximate={approximate == "tanh"})
  elu: F.elu(x, alpha)
  hardsigmoid: F.hardsigmoid(x)
  softplus: F.softplus(x, beta, threshold)
  dropout: F.dropout(x, p, training=self.training)
  feature_dropout: F.dropout(x, p, axis=[0, 1], training=self.training)
  linear:
    - {when: bias is None, code: 'paddle.matmul(x, weight, transpose_y={weight.rank == 2})'}
    - 'paddle.matmul(x, weight, transpose_y={weight.rank == 2}) + bias'
  linear_in_out: F.linear(x, weight, bias)
  embedding: F.embedding(indices, weight)
  padded_embedding: embedding(indices, weight, padding_idx)
  conv1d conv2d conv3d:
    when: x.rank == weight.rank and padding != 'same' and padding != 'valid'
    code: F.$name(x, weight, bias, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups)
  layer_norm: {when: len(normalized_shape) == 1 and is_fixed(normalized_shape) and eps <= 1e-3, code: 'F.layer_norm(x, normalized_shape, weight, bias, epsilon=eps)'}
  running_batch_norm: {when: weight and bias, code: 'batch_norm(x, running_mean, running_var, weight, bias, self.training, momentum, eps)'}
  pad:
    when: x.rank == 4 and len(pad) == 4 and is_fixed(pad) and all(side >= 0 for side in pad)
    code: F.pad(x, pad, mode=mode, value={float(value or 0)})
  max_pool2d:
    when: x.rank == 4 and one(dilation) == 1 and not ceil_mode
    code: F.max_pool2d(x, {one(kernel_size)}, stride={one(stride or kernel_size)}, padding={one(padding)})
  avg_pool2d:
    when: x.rank == 4 and not ceil_mode
    code: F.avg_pool2d(x, {one(kernel_size)}, stride={one(stride or kernel_size)}, padding={one(padding)}, exclusive={not count_include_pad})
  upsample_bilinear2d:
    when: output_size and align_corners is not None and scale_factors is None
    code: F.interpolate(x, output_size, mode="bilinear", align_corners=align_corners)

layers:
  Linear NonDynamicallyQuantizableLinear:
    code: nn.Linear(in_features, out_features, bias_attr={None if bias else False})
    holds: [weight.T, bias]
  Embedding:
    - {when: max_norm is None and padding_idx is None, code: 'nn.Embedding(num_embeddings, embedding_dim)', holds: [weight]}
    - {when: max_norm is None, code: 'PaddedEmbedding(num_embeddings, embedding_dim, padding_idx)', holds: [weight]}
  Conv1d: &convolution
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros'
    code: nn.Conv1D(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, bias_attr={None if bias else False})
    holds: [weight, bias]
  Conv2d:
    <<: *convolution
    code: nn.Conv2D(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, bias_attr={None if bias else False})
  Conv3d:
    <<: *convolution
    code: nn.Conv3D(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, bias_attr={None if bias else False})
  ConvTranspose1d:
    when: one(output_padding) == 0
    code: nn.Conv1DTranspose(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, bias_attr={None if bias else False})
    holds: [weight, bias]
  ConvTranspose2d:
    when: all(extra < step for extra, step in zip(output_padding, stride))
    code: nn.Conv2DTranspose(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, output_padding={one(output_padding)}, dilation={one(dilation)}, groups=groups, bias_attr={None if bias else False})
    holds: [weight, bias]
  BatchNorm1d: &batch_norm
    when: weight and bias and track_running_stats and momentum is not None
    code: nn.BatchNorm1D(num_features, momentum={round(1 - momentum, 12)}, epsilon=eps)
    holds: [weight, bias, _mean, _variance]
  BatchNorm2d: {<<: *batch_norm, code: 'nn.BatchNorm2D(num_features, momentum={round(1 - momentum, 12)}, epsilon=eps)'}
  BatchNorm3d: {<<: *batch_norm, code: 'nn.BatchNorm3D(num_features, momentum={round(1 - momentum, 12)}, epsilon=eps)'}
  LayerNorm:
    when: len(normalized_shape) == 1 and eps <= 1e-3  # Paddle refuses a larger one
    code: nn.LayerNorm({one(normalized_shape)}, epsilon=eps, weight_attr={None if weight else False}, bias_attr={None if bias else False})
    holds: [weight, bias]
  GroupNorm: {when: weight and bias, code: 'nn.GroupNorm(num_groups, num_channels, epsilon=eps)', holds: [weight, bias]}
  PReLU: {code: nn.PReLU(num_parameters), holds: [_weight]}
  GRU: &recurrent
    when: bias and proj_size == 0
    code: nn.$name(input_size, hidden_size, num_layers=num_layers, direction={"bidirect" if bidirectional else "forward"}, time_major={not batch_first}, dropout=dropout)
    call: layer(input, hx)
    holds: ['(weight|bias)_.*', '\d+\.cell.*']
  LSTM: {<<: *recurrent, call: 'with_states(layer(input, hx))'}
  RNN:
    <<: *recurrent
    code: nn.SimpleRNN(input_size, hidden_size, num_layers=num_layers, direction={"bidirect" if bidirectional else "forward"}, time_major={not batch_first}, dropout=dropout, activation=nonlinearity)
  GELU: nn.GELU(approximate={approximate == "tanh"})
  SiLU: nn.Silu()
  Hardswish Hardsigmoid: nn.$name()
  ELU: nn.ELU(alpha)
  Tanh: nn.Tanh()
  Softmax: {when: dim is not None, code: nn.Softmax(dim)}
  Flatten: nn.Flatten(start_dim, end_dim)
  Dropout2d: nn.Dropout2D(p)
  MaxPool2d:
    when: one(dilation) == 1 and not ceil_mode and not return_indices
    code: nn.MaxPool2D({one(kernel_size)}, stride={one(stride)}, padding={one(padding)})
  AvgPool2d:
    when: not ceil_mode and not divisor_override
    code: nn.AvgPool2D({one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, exclusive={not count_include_pad})
  AdaptiveAvgPool2d: {when: 'all(each(output_size, 2))', code: 'nn.AdaptiveAvgPool2D({one(output_size)})'}

helpers:
  freeze: |
    def freeze(model, parts):
        """Keep the parameters of these parts out of training."""
        for name, parameter in model.named_parameters():
            if any(f"{name}.".startswith(f"{part}.") for part in parts):
                parameter.trainable = False
  as_tensor: |
    def as_tensor(values, dtype):
        """Return nested lists as a tensor."""
        return paddle.to_tensor(values, dtype)
  tensor_like: |
    def tensor_like(values, x):
        """Return nested lists as a tensor that can meet x."""
        return paddle.to_tensor(values, x.dtype, x.place)
  filled: |
    def filled(shape, value, x):
        """Return a tensor of one value that can meet x."""
        return paddle.full(shape, value, x.dtype)
  indexes_like: |
    def indexes_like(values, x):
        """Return a list as indexes into x."""
        return paddle.to_tensor(values, "int64", x.place)
  permuted: |
    def permuted(x, order):
        """Return x with its axes in this order."""
        return x.transpose(order)
  taken: |
    def taken(x, axis, places):
        """Return x at these places of one axis."""
        return paddle.index_select(x, places.astype("int64").clip(0, x.shape[axis] - 1), axis)
  rows_added: |
    def rows_added(x, rows, values):
        """Return x with the values added to these rows."""
        return paddle.index_add(x, rows, 0, values)
  assigned: |
    def assigned(x, index, values):
        """Return a copy of x after `x[index] = values`."""
        x = x.contiguous().clone()
        x[index] = values
        return x
  masked_fill: |
    def masked_fill(x, mask, value):
        """Return x with the value wherever the mask is true."""
        return paddle.where(mask, paddle.full([], value, x.dtype), x)
  vector: |
    def vector(shape, value):
        """Return a parameter that starts with one value."""
        start = nn.initializer.Constant(value)
        return paddle.create_parameter(shape, "float32", default_initializer=start)
  embedding: |
    def embedding(ids, table, padding_idx):
        """Look up rows. The padding's is not trained; Paddle's own would also zero it."""
        rows = F.embedding(ids, table)
        if rows.stop_gradient:
            return rows
        return paddle.where((ids == padding_idx).unsqueeze(-1), rows.detach(), rows)
  PaddedEmbedding: |
    class PaddedEmbedding(nn.Embedding):
        """An embedding whose row for padding keeps its values."""

        def __init__(self, count, width, padding):
            super().__init__(count, width)
            self.padding = padding

        def forward(self, ids):
            return embedding(ids, self.weight, self.padding)
  batch_norm: |
    def batch_norm(x, mean, variance, weight, bias, training, momentum, eps):
        """In training mode, use the batch's statistics, and update the running ones."""
        layout = ["NC", "NCL", "NCHW", "NCDHW"][x.ndim - 2]
        return F.batch_norm(x, mean, variance, weight, bias, training, 1 - momentum, eps, layout)
  DropPath: |
    class DropPath(nn.Layer):
        """Stochastic depth: in training mode, drops whole samples at this rate."""

        def __init__(self, rate):
            super().__init__()
            self.rate = rate

        def forward(self, x):
            return F.dropout(x, self.rate, axis=0, training=self.training)
