title: OneFlow
extends: _like_torch
imports: [import oneflow as flow, from oneflow import nn, from oneflow.nn import functional as F]
names: {fw: flow, F: F}

syntax:
  dtype: f"flow.{name}"
  module: nn.Module
  list: nn.ModuleList(items)
  sequence: nn.Sequential(*items)
  matrix: nn.Parameter(0.02 * flow.randn(shape))
  vector: nn.Parameter(flow.$start({tuple(shape)}))
  buffer: flow.$start({tuple(shape)}, dtype=dtype)
  register_buffer: self.register_buffer(name, value)
  register_constant: self.register_buffer(name, value, persistent=False)
  build: |
    def build():
        """Return the model with fresh weights."""
        return MODEL()
  load: |
    def load():
        """Return the model with the weights beside this file, in evaluation mode."""
        model, weights = build(), flow.load(str(WEIGHTS))
        with flow.no_grad():
            for name, tensor in model.state_dict().items():
                if name in weights or not name.endswith("num_batches_tracked"):
                    tensor.copy_(weights.pop(name).to(tensor.dtype))
        ignored = getattr(model, "ignored_weights", ())
        for name in weights:
            if not any(fnmatch(name, pattern) for pattern in ignored):
                raise ValueError(f"The model has no place for {name}.")
        return model.eval()

defaults: {bias: true, eps: 1.0e-5, momentum: 0.1, elementwise_affine: true, batch_first: false,
           bidirectional: false, count_include_pad: true, value: 0.0, mode: constant,
           nn.MaxPool2d.stride: null, nn.AvgPool2d.stride: null, F.max_pool2d.stride: null}

operators:
  device: x.device
  cast: x.to(dtype)
  detach: x.detach()
  full:
    - {when: not size, code: 'flow.tensor(fill_value, dtype=dtype, device=device)'}
    - {when: fill_value == 0, code: 'flow.zeros({tuple(size)}, dtype=dtype, device=device)'}
    - {when: dtype.name == 'bool', code: 'flow.ones({tuple(size)}, dtype=dtype, device=device)', ignores: [fill_value]}
    - flow.full({tuple(size)}, fill_value, dtype=dtype, device=device)
  arange:
    - {when: start == 0 and step == 1, code: 'flow.arange(end, dtype=dtype, device=device)'}
    - flow.arange(start, end, step, dtype=dtype, device=device)
  literal: flow.tensor(values, dtype=dtype, device=device)
  reshape: x.reshape({tuple(size)})
  expand: x.expand({tuple(size)})
  permute: x.permute({tuple(dims)})
  transpose: x.transpose(dim0, dim1)
  flatten: {when: x.rank > 0, code: 'x.flatten(start_dim, end_dim)'}
  repeat: x.repeat({tuple(repeats)})
  flip: flow.flip(x, {[axis % x.rank for axis in dims]})
  roll: {when: dims, code: 'flow.roll(x, shifts, {[axis % x.rank for axis in dims]})'}
  unbind: x.unbind(dim)
  chunk: {when: 'is_int(x.shape[dim]) and x.shape[dim] % chunks == 0', code: 'x.chunk(chunks, dim)'}
  split: {when: is_list(split_size), code: 'flow.split(x, split_size, dim)'}
  index_select: {when: index.rank == 1, code: 'flow.index_select(x, {dim % x.rank}, index)'}
  gather: flow.gather(x, {dim % x.rank}, index)
  scatter: flow.scatter(x, {dim % x.rank}, index, src)
  scatter_add: flow.scatter_add(x, {dim % x.rank}, index, src)
  nonzero: flow.nonzero(x).long()

  matmul: {when: other.rank == 1, code: '(x * other).sum(-1)'}
  neg: {when: not x.is_float, code: x * -1}  # these two would give floats
  sign: {when: not x.is_float, code: 'x.clamp(-1, 1)'}
  round: flow.round(x)
  clamp: {when: not is_tensor(min) and not is_tensor(max), code: 'x.clamp(min, max)'}
  sum mean amax amin any all prod:
    - {when: 'is_int(dim) or dim', code: 'flow.$name(x, {axes(dim)}, keepdim=keepdim)'}
  argmax argmin: {when: is_int(dim), code: 'x.$name(dim, keepdim=keepdim).long()'}
  topk: {code: 'topk(x, k, dim, largest=largest)', ignores: [sorted]}
  argsort: flow.argsort(x, dim, descending=descending).long()
  einsum: {when: len(tensors) == 2 and '.' not in equation, code: 'flow.einsum({equation.replace(" ", "")}, {tensors[0]}, {tensors[1]})'}

  gelu:
    - {when: approximate == 'none', code: F.gelu(x)}
    - F.gelu(x, approximate=approximate)
  elu: F.elu(x, alpha)
  hardsigmoid: F.hardsigmoid(x)
  softplus: F.softplus(x, beta, threshold)
  dropout: F.dropout(x, p, self.training)
  feature_dropout: x * F.dropout(flow.ones_like(x[{({}, {}, *[{"end":1}] * (x.rank - 2))}]), p, self.training)
  linear: {when: weight.rank == 2 and x.rank > 1, code: 'F.linear(x, weight, bias)'}
  embedding: F.embedding(indices, weight)
  padded_embedding: F.embedding(indices, weight, padding_idx=padding_idx)
  conv1d conv2d conv3d:
    when: x.rank == weight.rank and padding != 'same' and padding != 'valid'
    code: F.$name(x, weight, bias, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups)
  layer_norm: {when: weight and bias and x.rank > len(normalized_shape), code: 'F.layer_norm(x, {tuple(normalized_shape)}, weight, bias, eps=eps)'}
  running_batch_norm: {when: weight and bias, code: 'batch_norm(x, running_mean, running_var, weight, bias, self.training, momentum, eps)'}
  pad:
    when: x.rank == 4 and len(pad) == 4 and is_fixed(pad) and all(side >= 0 for side in pad) and mode == 'constant'
    code: F.pad(x, pad, value={float(value or 0)})
  max_pool2d:
    when: x.rank == 4 and not ceil_mode
    code: F.max_pool2d(x, {one(kernel_size)}, stride={one(stride or kernel_size)}, padding={one(padding)}, dilation={one(dilation)})

layers:
  Linear NonDynamicallyQuantizableLinear: {code: 'nn.Linear(in_features, out_features, bias=bias)', holds: [weight, bias]}
  Embedding: {when: max_norm is None, code: 'nn.Embedding(num_embeddings, embedding_dim, padding_idx=padding_idx)', holds: [weight]}
  Conv1d Conv2d Conv3d:
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros'
    code: nn.$name(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, bias=bias)
    holds: [weight, bias]
  ConvTranspose1d ConvTranspose2d:
    when: groups == 1
    code: nn.$name(in_channels, out_channels, {one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, output_padding={one(output_padding)}, dilation={one(dilation)}, bias=bias)
    holds: [weight, bias]
  BatchNorm1d BatchNorm2d BatchNorm3d:
    when: weight and bias and track_running_stats and momentum is not None
    code: nn.$name(num_features, eps=eps, momentum=momentum)
    holds: [weight, bias, running_mean, running_var, num_batches_tracked]
  LayerNorm:
    when: weight == bias
    code: nn.LayerNorm({tuple(normalized_shape) if len(normalized_shape) > 1 else normalized_shape[0]}, eps=eps, elementwise_affine=weight)
    holds: [weight, bias]
  GroupNorm: {when: weight and bias, code: 'nn.GroupNorm(num_groups, num_channels, eps=eps)', holds: [weight, bias]}
  PReLU: {code: nn.PReLU(num_parameters), holds: [weight]}
  GRU: &recurrent
    when: proj_size == 0
    code: nn.$name(input_size, hidden_size, num_layers=num_layers, bias=bias, batch_first=batch_first, dropout=dropout, bidirectional=bidirectional)
    call: layer(input, hx)
    holds: ['(weight|bias)_.*']
  LSTM: {<<: *recurrent, call: 'with_states(layer(input, hx))'}
  RNN:
    <<: *recurrent
    code: nn.RNN(input_size, hidden_size, num_layers=num_layers, nonlinearity=nonlinearity, bias=bias, batch_first=batch_first, dropout=dropout, bidirectional=bidirectional)
  GELU: {when: approximate == 'none', code: nn.GELU()}
  SiLU Hardswish Hardsigmoid: nn.$name()
  ELU: nn.ELU(alpha)
  Tanh: nn.Tanh()
  Softmax: {when: dim is not None, code: nn.Softmax(dim)}
  Flatten: nn.Flatten(start_dim, end_dim)
  MaxPool2d:
    when: not ceil_mode and not return_indices
    code: nn.MaxPool2d({one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, dilation={one(dilation)})
  AvgPool2d:
    when: not ceil_mode and not divisor_override
    code: nn.AvgPool2d({one(kernel_size)}, stride={one(stride)}, padding={one(padding)}, count_include_pad=count_include_pad)
  AdaptiveAvgPool2d: {when: 'all(each(output_size, 2))', code: 'nn.AdaptiveAvgPool2d({one(output_size)})'}

helpers:
  freeze: |
    def freeze(model, parts):
        """Keep the parameters of these parts out of training."""
        for name, parameter in model.named_parameters():
            if any(f"{name}.".startswith(f"{part}.") for part in parts):
                parameter.requires_grad = False
  as_tensor: |
    def as_tensor(values, dtype):
        """Return nested lists as a tensor."""
        return flow.tensor(values, dtype=dtype)
  tensor_like: |
    def tensor_like(values, x):
        """Return nested lists as a tensor that can meet x."""
        return flow.tensor(values, dtype=x.dtype, device=x.device)
  filled: |
    def filled(shape, value, x):
        """Return a tensor of one value that can meet x."""
        return flow.full(shape, float(value), device=x.device).to(x.dtype)
  indexes_like: |
    def indexes_like(values, x):
        """Return a list as indexes into x."""
        return flow.tensor(values, dtype=flow.int64, device=x.device)
  permuted: |
    def permuted(x, order):
        """Return x with its axes in this order."""
        return x.permute(order)
  taken: |
    def taken(x, axis, places):
        """Return x at these places of one axis."""
        return flow.index_select(x, axis, places.long().clamp(0, x.shape[axis] - 1))
  rows_added: |
    def rows_added(x, rows, values):
        """Return x with the values added to these rows."""
        return flow.scatter_add(x, 0, rows[:, None].expand(*values.shape), values)
  assigned: |
    def assigned(x, index, values):
        """Return a copy of x after `x[index] = values`."""
        x = x.contiguous().clone()
        x[index] = values
        return x
  masked_fill: |
    def masked_fill(x, mask, value):
        """Return x with the value wherever the mask is true."""
        return flow.where(mask, flow.tensor(value, dtype=x.dtype, device=x.device), x)
  topk: |
    def topk(x, count, axis, largest=True):
        """Return the largest or smallest values along an axis, and their places."""
        places = flow.argsort(x, axis, descending=largest).long().narrow(axis, 0, count)
        return flow.gather(x, axis % x.ndim, places), places
  batch_norm: |
    def batch_norm(x, mean, variance, weight, bias, training, momentum, eps):
        """In training mode, use the batch's statistics, and update the running ones."""
        return F.batch_norm(x, mean, variance, weight, bias, training, momentum, eps)
  DropPath: |
    class DropPath(nn.Module):
        """Stochastic depth: in training mode, drops whole samples at this rate."""

        def __init__(self, rate):
            super().__init__()
            self.rate = rate

        def forward(self, x):
            kept = x.new_ones((x.shape[0], *[1] * (x.ndim - 1)))
            return x * F.dropout(kept, self.rate) if self.training else x
