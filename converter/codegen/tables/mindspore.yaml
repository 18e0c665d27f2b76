# It uses `ops` and `nn`, since much of `mint` has kernels only for Ascend.
title: MindSpore
extends: _like_torch
imports: [import mindspore as ms, from mindspore import nn, from mindspore import ops]
names: {fw: ops, F: ops}

syntax:
  dtype: f"ms.{name}" + "_" * (name == "bool")
  module: nn.Cell
  forward: construct
  list: nn.CellList(items)
  sequence: nn.SequentialCell(items)
  matrix: ms.Parameter(0.02 * ops.randn({tuple(shape)}))
  vector: ms.Parameter(ops.$start({tuple(shape)}, dtype))
  buffer: ms.Parameter(ops.$start({tuple(shape)}, dtype), requires_grad=False)
  build: |
    def build():
        """Return the model with fresh weights."""
        model = MODEL()
        model.update_parameters_name()
        return model
  load: |
    def load():
        """Return the model with the weights beside this file, in evaluation mode."""
        model, weights = build(), ms.load_checkpoint(str(WEIGHTS))
        for name, parameter in model.parameters_and_names():
            parameter.set_data(weights.pop(name).astype(parameter.dtype))
        ignored = getattr(model, "ignored_weights", ())
        for name in weights:
            if not any(fnmatch(name, pattern) for pattern in ignored):
                raise ValueError(f"The model has no place for {name}.")
        return model.set_train(False)

defaults: {group: 1, has_bias: false, nn.Dense.has_bias: true, nn.LSTM.has_bias: true, nn.GRU.has_bias: true,
           nn.RNN.has_bias: true, eps: 1.0e-5, momentum: 0.9, batch_first: false, bidirectional: false,
           keepdims: false, keep_dims: false, value: 0.0}

operators:
  cast: x.astype(dtype)
  detach: ops.stop_gradient(x)
  full:
    - {when: fill_value == 0, code: 'ops.zeros({tuple(size)}, dtype)'}
    - {when: fill_value == 1, code: 'ops.ones({tuple(size)}, dtype)'}
    - ops.full({tuple(size)}, fill_value, dtype=dtype)
  arange:
    - {when: start == 0 and step == 1, code: 'ops.arange(end, dtype=dtype)'}
    - ops.arange(start, end, step, dtype=dtype)
  literal: ms.Tensor(values, dtype)
  reshape: x.reshape({tuple(size)})
  expand: x.broadcast_to({tuple(size)})
  permute: x.permute({tuple(dims)})
  transpose: x.swapaxes(dim0, dim1)
  flatten: {when: x.rank > 0, code: 'x.flatten(start_dim=start_dim, end_dim=end_dim)'}
  repeat: ops.tile(x, {tuple(repeats)})
  flip: ops.flip(x, dims)
  unbind: ops.unbind(x, dim)
  chunk: {when: 'is_int(x.shape[dim]) and x.shape[dim] % chunks == 0', code: 'ops.chunk(x, chunks, dim)'}
  split: {when: is_list(split_size), code: 'ops.split(x, split_size, dim)'}
  index_select: {when: index.rank == 1, code: 'ops.gather(x, index, dim)'}
  gather: ops.gather_elements(x, dim, index)
  scatter: ops.tensor_scatter_elements(x, index, src, dim)
  scatter_add: ops.tensor_scatter_elements(x, index, src, dim, "add")
  nonzero: ops.nonzero(x)

  matmul: ops.matmul(x, other)
  floor_divide: x // other
  remainder: x % other
  # In float32 it is off in the last digits, which moves a position into another bucket.
  log: {when: x.dtype == 'float32', code: ops.log(x.astype(ms.float64)).astype(ms.float32)}
  round: ops.round(x)
  clamp: {when: not is_tensor(min) and not is_tensor(max), code: 'ops.clamp(x, min, max)'}
  sum: {when: 'is_int(dim) or dim', code: 'ops.sum(x, {axes(dim)}, keepdim=keepdim)'}
  mean any all prod: {when: 'is_int(dim) or dim', code: 'ops.$name(x, {axes(dim)}, keep_dims=keepdim)'}
  amax amin: {when: 'is_int(dim) or dim', code: 'ops.$name(x, {axes(dim)}, keepdims=keepdim)'}
  argmax argmin: {when: is_int(dim), code: 'ops.$name(x, dim, keepdim).astype(ms.int64)'}
  topk: {code: 'topk(x, k, dim, largest=largest)', ignores: [sorted]}
  argsort: ops.argsort(x, dim, descending=descending).astype(ms.int64)

  gelu:
    - {when: approximate == 'none', code: ops.gelu(x)}
    - ops.gelu(x, approximate)
  elu: {when: alpha == 1, code: ops.elu(x)}
  tanh: tanh(x)
  hardsigmoid: ops.hardsigmoid(x)
  dropout: ops.dropout(x, p, self.training)
  feature_dropout: x * ops.dropout(ops.ones_like(x[{({}, {}, *[{"end":1}] * (x.rank - 2))}]), p, self.training)
  linear: {when: weight.rank == 2 and x.rank > 1, code: 'ops.dense(x, weight, bias)'}
  embedding: ops.gather(weight, indices, 0)
  padded_embedding: embedding(indices, weight, padding_idx)
  conv2d:
    when: x.rank == 4 and padding != 'same' and padding != 'valid'
    code: ops.conv2d(x, weight, bias, stride={one(stride)}, pad_mode="pad", padding={one(padding)}, dilation={one(dilation)}, groups=groups)
  conv3d:
    when: x.rank == 5 and padding != 'same' and padding != 'valid' and groups == 1
    code: ops.conv3d(x, weight, bias, stride={one(stride)}, pad_mode="pad", padding={one(padding)}, dilation={one(dilation)})
  layer_norm: {when: weight and bias and len(normalized_shape) == 1, code: 'ops.LayerNorm(-1, -1, eps)(x, weight, bias)[0]'}
  running_batch_norm: {when: weight and bias, code: 'batch_norm(x, running_mean, running_var, weight, bias, self.training, momentum, eps)'}
  pad:
    when: x.rank == 4 and len(pad) == 4 and is_fixed(pad) and all(side >= 0 for side in pad) and mode == 'constant'
    code: ops.pad(x, pad, value={float(value or 0)})

layers:
  Linear NonDynamicallyQuantizableLinear: {code: 'nn.Dense(in_features, out_features, has_bias=bias)', holds: [weight, bias]}
  Embedding:
    - {when: max_norm is None and padding_idx is None, code: 'nn.Embedding(num_embeddings, embedding_dim)', holds: [embedding_table]}
    - {when: max_norm is None, code: 'PaddedEmbedding(num_embeddings, embedding_dim, padding_idx)', holds: [embedding_table]}
  Conv1d: &convolution
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros'
    code: nn.Conv1d(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, pad_mode="pad", padding={one(padding)}, dilation={one(dilation)}, group=groups, has_bias=bias)
    holds: [weight, bias]
  Conv2d:
    <<: *convolution
    code: nn.Conv2d(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, pad_mode="pad", padding={sides(padding, 2)}, dilation={one(dilation)}, group=groups, has_bias=bias)
  Conv3d:
    <<: *convolution
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros' and groups == 1
    code: nn.Conv3d(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, pad_mode="pad", padding={sides(padding, 3)}, dilation={one(dilation)}, has_bias=bias)
  ConvTranspose2d:
    when: groups == 1 and one(output_padding) == 0
    code: nn.Conv2dTranspose(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, pad_mode="pad", padding={sides(padding, 2)}, dilation={one(dilation)}, has_bias=bias)
    holds: [weight, bias]
  BatchNorm1d BatchNorm2d:
    when: weight and bias and track_running_stats and momentum is not None
    code: nn.$name(num_features, eps=eps, momentum={round(1 - momentum, 12)})
    holds: [gamma, beta, moving_mean, moving_variance]
  LayerNorm: {when: weight and bias and len(normalized_shape) == 1, code: 'nn.LayerNorm(normalized_shape, epsilon=eps)', holds: [gamma, beta]}
  GroupNorm: {when: weight and bias, code: 'nn.GroupNorm(num_groups, num_channels, eps=eps)', holds: [gamma, beta]}
  PReLU: {code: nn.PReLU(num_parameters), holds: [w]}
  GRU: &recurrent
    when: proj_size == 0
    code: nn.$name(input_size, hidden_size, num_layers=num_layers, has_bias=bias, batch_first=batch_first, dropout=dropout, bidirectional=bidirectional)
    call: layer(input, hx)
    holds: ['(weight|bias)_.*']
  LSTM: {<<: *recurrent, call: 'with_states(layer(input, hx))'}
  RNN:
    <<: *recurrent
    code: nn.RNN(input_size, hidden_size, num_layers=num_layers, nonlinearity=nonlinearity, has_bias=bias, batch_first=batch_first, dropout=dropout, bidirectional=bidirectional)
  GELU: nn.GELU(approximate={approximate == "tanh"})
  SiLU: nn.SiLU()
  Hardswish: nn.HSwish()
  Hardsigmoid: nn.HSigmoid()
  Softmax: {when: dim is not None, code: nn.Softmax(dim)}
  Flatten: nn.Flatten(start_dim, end_dim)
  MaxPool2d:
    when: one(dilation) == 1 and one(padding) == 0 and not ceil_mode and not return_indices
    code: nn.MaxPool2d({one(kernel_size)}, {one(stride)})
  AvgPool2d:
    when: one(padding) == 0 and not ceil_mode and not divisor_override
    code: nn.AvgPool2d({one(kernel_size)}, {one(stride)})
  AdaptiveAvgPool2d: {when: 'all(each(output_size, 2))', code: 'nn.AdaptiveAvgPool2d({one(output_size)})'}

helpers:
  freeze: |
    def freeze(model, parts):
        """Keep the parameters of these parts out of training."""
        for name, parameter in model.parameters_and_names():
            if any(f"{name}.".startswith(f"{part}.") for part in parts):
                parameter.requires_grad = False
  as_tensor: |
    def as_tensor(values, dtype):
        """Return nested lists as a tensor."""
        return ms.Tensor(values, dtype)
  tensor_like: |
    def tensor_like(values, x):
        """Return nested lists as a tensor that can meet x."""
        return ms.Tensor(values, x.dtype)
  filled: |
    def filled(shape, value, x):
        """Return a tensor of one value that can meet x."""
        return ms.Tensor(value).astype(x.dtype).broadcast_to(shape)
  indexes_like: |
    def indexes_like(values, x):
        """Return a list as indexes into x."""
        return ms.Tensor(values, ms.int64)
  permuted: |
    def permuted(x, order):
        """Return x with its axes in this order."""
        return x.permute(tuple(order))
  taken: |
    def taken(x, axis, places):
        """Return x at these places of one axis."""
        return ops.gather(x, ops.clamp(places, 0, x.shape[axis] - 1).astype(ms.int64), axis)
  rows_added: |
    def rows_added(x, rows, values):
        """Return x with the values added to these rows."""
        return ops.tensor_scatter_add(x, rows[:, None], values)
  assigned: |
    def assigned(x, index, values):
        """Return a copy of x after `x[index] = values`."""
        x = x.copy()
        x[index] = values
        return x
  masked_fill: |
    def masked_fill(x, mask, value):
        """Return x with the value wherever the mask is true."""
        return ops.where(mask, ms.Tensor(value, x.dtype), x)
  tanh: |
    def tanh(x):
        """MindSpore's own is exact to only four digits on a CPU."""
        return 2 * ops.sigmoid(2 * x) - 1
  topk: |
    def topk(x, count, axis, largest=True):
        """Return the largest or smallest values along an axis, and their places."""
        scores = x.astype(ms.float32).swapaxes(axis, -1)
        places = ops.topk(scores if largest else -scores, count)[1].astype(ms.int64)
        places = places.swapaxes(axis, -1)
        return ops.gather_elements(x, axis, places), places
  embedding: |
    def embedding(ids, table, padding_idx):
        """Look up rows. The padding's row is not trained."""
        rows = ops.gather(table, ids, 0)
        return ops.where((ids == padding_idx).unsqueeze(-1), ops.stop_gradient(rows), rows)
  PaddedEmbedding: |
    class PaddedEmbedding(nn.Embedding):
        """An embedding whose row for padding keeps its values."""

        def __init__(self, count, width, padding):
            super().__init__(count, width)
            self.padding = padding

        def construct(self, ids):
            return embedding(ids, self.embedding_table, self.padding)
  batch_norm: |
    def batch_norm(x, mean, variance, weight, bias, training, momentum, eps):
        """In training mode, use the batch's statistics, and update the running ones."""
        images = x.reshape((*x.shape[:2], -1, 1))
        normalise = ops.BatchNorm(training, eps, momentum)
        return normalise(images, weight, bias, mean, variance)[0].reshape(x.shape)
  DropPath: |
    class DropPath(nn.Cell):
        """Stochastic depth: in training mode, drops whole samples at this rate."""

        def __init__(self, rate):
            super().__init__()
            self.rate = rate

        def construct(self, x):
            kept = ops.ones((x.shape[0], *[1] * (x.ndim - 1)), x.dtype)
            return x * ops.dropout(kept, self.rate) if self.training else x
