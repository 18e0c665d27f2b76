title: Flax NNX
extends: _like_numpy
imports: [import jax, import jax.numpy as jnp, import orbax.checkpoint as ocp, from flax import nnx]
names: {fw: jnp, F: jax.nn, cast: jnp.astype, top_k: jax.lax.top_k, stop_gradient: jax.lax.stop_gradient,
        window_max: nnx.max_pool, window_mean: nnx.avg_pool, real: float, whole: int, larger: max, smaller: min}
attributes: {random_dropout: AnyDropout(rngs=rngs), use_running_average: "False"}
keeps: [LSTM, GRU, RNN]  # NNX's own cells hold no stack, and lack one of a GRU's biases

syntax:
  dtype: '"jnp." + {"int64":"int32", "float64":"float32"}.get(name, name)'
  module: nnx.Module
  forward: __call__
  passed_to_constructors: rngs
  values: variable[...]
  identity: nnx.identity
  list: nnx.List(items)
  sequence: Sequence(items)
  matrix: nnx.Param(0.02 * jax.random.normal(rngs.params(), shape))
  vector: nnx.Param(jnp.$start(shape))
  buffer: nnx.BatchStat(jnp.$start(shape, dtype))
  constant: nnx.Cache(constant(name, dtype), table=name)
  build: |
    def build(channels_last=False):
        """Return the model with fresh weights."""
        return MODEL(channels_last=channels_last, rngs=nnx.Rngs(0))
  load: |
    def load(channels_last=False):
        """Return the model with the weights beside this file, in evaluation mode."""
        model = nnx.eval_shape(lambda: build(channels_last))
        weights = dict(leaves(ocp.StandardCheckpointer().restore(WEIGHTS.resolve())))
        for number, (path, variable) in enumerate(nnx.to_flat_state(nnx.state(model))):
            if isinstance(variable, nnx.RngKey):
                values = jax.random.key(number)
            elif isinstance(variable, nnx.RngCount):
                values = jnp.zeros(variable.shape, variable.dtype)
            elif isinstance(variable, nnx.Cache):
                values = constant(variable.table, variable.dtype)
            else:
                name = ".".join(map(str, path))
                values = jnp.asarray(weights.pop(f"{name}.value"), variable.dtype)
                if values.shape != variable.shape:
                    raise ValueError(f"{name} is {values.shape}, and not {variable.shape}.")
            part_of(model, path).set_value(values)
        ignored = getattr(model, "ignored_weights", ())
        for name in weights:
            if not any(fnmatch(name, f"{pattern}.value") for pattern in ignored):
                raise ValueError(f"The model has no place for {name}.")
        model.eval()
        return model

defaults: {kernel_dilation: 1, feature_group_count: 1, use_scale: true, nnx.Conv.padding: SAME}

operators:
  size: x.shape[dim]
  size.round: round(a)
  detach: jax.lax.stop_gradient(x)
  reshape: x.reshape(size)
  squeeze: {when: 'is_int(dim) and result.rank < x.rank', code: 'jnp.squeeze(x, dim)'}
  assign: jnp.asarray(x).at[index].set(src)
  index:
    - {when: len(indices) == 1, code: 'x[{indices[0]}]'}
    - when: all(own is None or own.dtype != 'bool' for own in indices)
      code: 'x[{tuple(own or {} for own in indices)}]'
  rsqrt erf: jax.lax.$name(x)
  running_batch_norm: batch_norm(x, running_mean, running_var, weight, bias, not self.use_running_average, momentum, eps)

layers:
  Linear NonDynamicallyQuantizableLinear:
    code: nnx.Linear(in_features, out_features, use_bias=bias, rngs=rngs)
    holds: [kernel.T, bias]
  Embedding:
    - {when: max_norm is None and padding_idx is None, code: 'nnx.Embed(num_embeddings, embedding_dim, rngs=rngs)', holds: [embedding]}
    - {when: max_norm is None, code: 'PaddedEmbed(num_embeddings, embedding_dim, padding_idx, rngs=rngs)', holds: [embedding]}
  Conv1d Conv2d Conv3d:
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros' and rank == len(kernel_size) + 2
    code: nnx.Conv(in_channels, out_channels, {tuple(kernel_size)}, strides={one(stride)}, padding={one(padding)}, kernel_dilation={one(dilation)}, feature_group_count=groups, use_bias=bias, rngs=rngs)
    holds: [kernel.T, bias]
  ConvTranspose1d ConvTranspose2d:
    when: rank == len(kernel_size) + 2 and groups == 1 and one(dilation) == 1
    code: nnx.ConvTranspose(in_channels, out_channels, {tuple(kernel_size)}, {tuple(stride)}, padding={tuple((size - 1 - pad, size - 1 - pad + extra) for size, pad, extra in zip(kernel_size, padding, output_padding))}, use_bias=bias, rngs=rngs)
    holds: [kernel.T, bias]
  BatchNorm1d BatchNorm2d BatchNorm3d:
    when: weight and bias and track_running_stats and momentum is not None
    code: nnx.BatchNorm(num_features, momentum={round(1 - momentum, 12)}, epsilon=eps, use_fast_variance=False, rngs=rngs)
    holds: [scale, bias, mean, var]
  LayerNorm:
    when: len(normalized_shape) == 1
    code: nnx.LayerNorm({one(normalized_shape)}, epsilon=eps, use_bias=bias, use_scale=weight, use_fast_variance=False, rngs=rngs)
    holds: [scale, bias]
  GroupNorm:
    when: weight and bias
    code: nnx.GroupNorm(num_channels, num_groups, epsilon=eps, use_fast_variance=False, rngs=rngs)
    holds: [scale, bias]
  LSTM: &recurrent
    when: bias and proj_size == 0
    code: Recurrent(lstm_step, 4, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout, rngs=rngs)
    call: layer(input, hx)
    holds: ['(weight|bias)_(ih|hh)_l\d+(_reverse)?']
  GRU: {<<: *recurrent, code: 'Recurrent(gru_step, 3, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout, rngs=rngs)'}
  RNN:
    - {<<: *recurrent, when: bias and nonlinearity == 'tanh', code: 'Recurrent(tanh_step, 1, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout, rngs=rngs)'}
    - {<<: *recurrent, when: bias, code: 'Recurrent(relu_step, 1, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout, rngs=rngs)'}
  ReLU: nnx.relu
  ReLU6: jax.nn.relu6
  SiLU: nnx.silu
  Sigmoid: nnx.sigmoid
  Tanh: nnx.tanh
  Mish: jax.nn.mish
  Hardswish: nnx.hard_silu
  Hardsigmoid: nnx.hard_sigmoid
  Dropout: {when: p < 1, code: 'nnx.Dropout(p, rngs=rngs)'}
  DropPath: DropPath(rate, rngs=rngs)

helpers:
  as_tensor: |
    def as_tensor(values, dtype):
        """Return nested lists as an array."""
        return jnp.asarray(values, dtype)
  leaves: |
    def leaves(tree):
        """Yield the arrays of a checkpoint with their dotted names."""
        for path, values in jax.tree.leaves_with_path(tree):
            yield jax.tree_util.keystr(path, simple=True, separator="."), values
  part_of: |
    def part_of(model, path):
        """Return the module or the variable at the end of a path."""
        for name in path:
            model = getattr(model, str(name))
        return model
  overwrite: |
    def overwrite(running, values):
        """Give a variable new values."""
        running.set_value(values)
  Frozen: |
    class Frozen(nnx.Variable):
        """A parameter that is not trained, since `nnx.grad` takes only `nnx.Param`."""
  freeze: |
    def freeze(model, parts):
        """Keep the parameters of these parts out of training."""
        for path, variable in nnx.to_flat_state(nnx.state(model, nnx.Param)):
            name = ".".join(map(str, path))
            if any(f"{name}.".startswith(f"{part}.") for part in parts):
                setattr(part_of(model, path[:-1]), str(path[-1]), Frozen(variable.get_value()))
  Sequence: |
    class Sequence(nnx.List):
        """Passes a value through its layers, which are stored under their numbers."""

        def __call__(self, x):
            for layer in self:
                x = layer(x)
            return x
  padded: |
    def padded(x, sides, value):
        """Pad by two numbers for each axis."""
        return jnp.pad(x, sides, constant_values=value) if any(map(any, sides)) else x
  updated: |
    def updated(x, places, values, adds=False):
        """Return x with values written, or added, at these places of its flat form."""
        chosen = jnp.ravel(x).at[places]
        return (chosen.add(values) if adds else chosen.set(values)).reshape(x.shape)
  convolved: |
    def convolved(x, kernel, bias, stride, padding, dilation, groups=1):
        """A convolution with the source model's padding, which is equal on both sides."""
        pixels = "DHW"[-len(stride) :]
        x = jax.lax.conv_general_dilated(
            jnp.asarray(x),
            jnp.asarray(kernel),
            stride,
            around(padding)[1:-1],
            rhs_dilation=dilation,
            dimension_numbers=(f"N{pixels}C", f"{pixels}IO", f"N{pixels}C"),
            feature_group_count=groups,
        )
        return x if bias is None else x + bias
  PaddedEmbed: |
    class PaddedEmbed(nnx.Embed):
        """An embedding whose row for padding keeps its values."""

        def __init__(self, count, width, padding, *, rngs):
            super().__init__(count, width, rngs=rngs)
            self.padding = padding

        def __call__(self, ids):
            return embedding(ids, self.embedding[...], self.padding)
  AnyDropout: |
    class AnyDropout(nnx.Module):
        """Dropout at the rate of each call. Along `shared` axes it drops all or none."""

        def __init__(self, *, rngs):
            self.deterministic = False
            self.rngs = rngs.dropout.fork()

        def __call__(self, x, rate, shared=()):
            if self.deterministic:
                return x
            shape = [1 if axis in shared else size for axis, size in enumerate(x.shape)]
            return jnp.where(jax.random.bernoulli(self.rngs(), 1 - rate, shape), x / (1 - rate), 0)
  DropPath: |
    class DropPath(AnyDropout):
        """Stochastic depth: in training mode, drops whole samples at this rate."""

        def __init__(self, rate, *, rngs):
            super().__init__(rngs=rngs)
            self.rate = rate

        def __call__(self, x):
            return super().__call__(x, self.rate, range(1, x.ndim))
  lstm_step: |
    def lstm_step(from_input, from_hidden, states):
        """Return an LSTM's next hidden state and cell state."""
        enter, forget, update, leave = jnp.split(from_input + from_hidden, 4, -1)
        cell = nnx.sigmoid(forget) * states[1] + nnx.sigmoid(enter) * jnp.tanh(update)
        return [nnx.sigmoid(leave) * jnp.tanh(cell), cell]
  gru_step: |
    def gru_step(from_input, from_hidden, states):
        """Return a GRU's next state."""
        new, old = jnp.split(from_input, 3, -1), jnp.split(from_hidden, 3, -1)
        reset, keep = nnx.sigmoid(new[0] + old[0]), nnx.sigmoid(new[1] + old[1])
        return [(1 - keep) * jnp.tanh(new[2] + reset * old[2]) + keep * states[0]]
  tanh_step: |
    def tanh_step(from_input, from_hidden, states):
        """Return a plain recurrent layer's next state."""
        return [jnp.tanh(from_input + from_hidden)]
  relu_step: |
    def relu_step(from_input, from_hidden, states):
        """Return a plain recurrent layer's next state."""
        return [nnx.relu(from_input + from_hidden)]
  Recurrent: |
    class Recurrent(nnx.Module):
        """A stack of recurrent layers. It gives the sequence, and then all last states."""

        def __init__(self, step, gates, inputs, units, depth, two_way, batch_first, rate, *, rngs):
            self.step, self.units, self.depth = step, units, depth
            self.ways = ("", "_reverse")[: 1 + two_way]
            self.kinds = 2 if gates == 4 else 1  # of states
            self.order = (1, 0, 2) if batch_first else (0, 1, 2)
            self.between = nnx.Dropout(rate, rngs=rngs)
            for level in range(depth):
                width = units * len(self.ways) if level else inputs
                shapes = {"weight_ih": [width], "weight_hh": [units], "bias_ih": [], "bias_hh": []}
                for way in self.ways:
                    for name, shape in shapes.items():
                        values = jax.random.uniform(rngs.params(), [gates * units, *shape], minval=-1)
                        setattr(self, f"{name}_l{level}{way}", nnx.Param(values / units**0.5))

        def scanned(self, x, states, level, way):
            names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
            w_in, w_hidden, b_in, b_hidden = (getattr(self, f"{name}_l{level}{way}")[...] for name in names)

            def step(states, from_input):
                states = self.step(from_input, states[0] @ w_hidden.T + b_hidden, states)
                return states, states[0]

            return jax.lax.scan(step, states, x @ w_in.T + b_in, reverse=bool(way))

        def __call__(self, x, start=None):
            x, last = jnp.transpose(x, self.order), []
            zeros = jnp.zeros([self.depth * len(self.ways), x.shape[1], self.units], x.dtype)
            start = jax.tree.leaves(start) or [zeros] * self.kinds
            for level in range(self.depth):
                x, outputs = self.between(x) if level else x, []
                for way in self.ways:
                    states, output = self.scanned(x, [own[len(last)] for own in start], level, way)
                    last.append(states)
                    outputs.append(output)
                x = jnp.concatenate(outputs, -1)
            return jnp.transpose(x, self.order), *map(jnp.stack, zip(*last, strict=True))
