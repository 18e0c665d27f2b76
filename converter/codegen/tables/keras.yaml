# It uses `keras.ops` alone. In a graph of TensorFlow's, a free size is a tensor.
title: Keras 3
extends: _like_numpy
imports: [import importlib, import inspect, import keras, from keras import layers, from keras import ops]
names: {fw: ops, F: ops, cast: ops.cast, top_k: ops.top_k, stop_gradient: ops.stop_gradient}
attributes: {random_dropout: AnyDropout()}

syntax:
  dtype: '''"'' + {"int64": "int32", "float64": "float32"}.get(name, name) + ''"'''
  module: BaseLayer
  model: BaseModel
  decorator: keras.saving.register_keras_serializable("written")
  forward: call
  passed_to_methods: training=False
  arguments: unpacked
  input: keras.InputSpec(shape=shape, dtype=dtype, name=label)
  shape: "[real(size) for size in ops.shape(x)]"
  condition: holds
  unchecked: any(map(is_symbolic, inputs))
  identity: layers.Identity()
  list: LayerList(items)
  sequence: LayerSequence(items)
  matrix: variable(label, shape, "glorot_uniform")
  vector: variable(label, shape, "$start")
  buffer: variable(label, shape, "$start", dtype, trainable=False)
  build: |
    def build(channels_last=False):
        """Return the model with fresh weights."""
        return MODEL(channels_last=channels_last)
  load: |
    def load(channels_last=False):
        """Return the model with the weights beside this file."""
        model = build(channels_last)
        model.load_weights(WEIGHTS)
        return model

defaults: {center: true, scale: null, layers.LayerNormalization.scale: true}

operators:
  size: ops.shape(x)[dim]
  size.add size.sym_add: {when: result.is_fraction, code: real(a) + real(b)}
  size.sub: {when: result.is_fraction, code: real(a) - real(b)}
  size.mul: {when: result.is_fraction, code: real(a) * real(b)}
  size.truediv size.int_truediv size.float_truediv: real(a) / real(b)
  size.pow size.float_pow: {when: result.is_fraction, code: real(a) ** real(b)}
  size.round: whole(ops.round(a) if ops.is_tensor(a) else round(a))
  size_as_tensor: ops.cast(size, dtype)
  detach: ops.stop_gradient(x)
  reshape: ops.reshape(x, {known(size, result)})
  squeeze: {when: 'is_int(dim) and result.rank < x.rank', code: 'ops.take(x, 0, dim)'}  # a graph may not know the size
  flip: {when: len(dims) > 1, code: 'flipped(x, dims)'}
  index:
    - {when: "len(indices) == 1 and indices[0].dtype == 'bool'", code: 'x[{indices[0]}]'}
    - {when: len(indices) == 1, code: 'ops.take(x, {indices[0]}, 0)'}
    - {when: all(own is None or own.dtype != 'bool' for own in indices), code: 'indexed(x, indices)'}
  matmul: {when: x.rank < 2 or other.rank < 2, code: 'ops.matmul(x, other)'}
  rsqrt erf: ops.$name(x)
  running_batch_norm: batch_norm(x, running_mean, running_var, weight, bias, training and self.trainable, momentum, eps)

layers:
  Linear NonDynamicallyQuantizableLinear:
    code: built(layers.Dense(out_features, use_bias=bias), in_features)
    holds: [kernel.T, bias]
  Embedding:
    - {when: max_norm is None and padding_idx is None, code: 'built(layers.Embedding(num_embeddings, embedding_dim))', holds: [embeddings]}
    - {when: max_norm is None, code: 'built(PaddedEmbedding(num_embeddings, embedding_dim, padding_idx))', holds: [embeddings]}
  Conv1d: &convolution
    when: padding != 'same' and padding != 'valid' and padding_mode == 'zeros' and rank == len(kernel_size) + 2 and (one(stride) == 1 or one(dilation) == 1)
    code: Conv1D(in_channels, out_channels, {one(kernel_size)}, strides={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, use_bias=bias)
    holds: [kernel.T, bias]
  Conv2d:
    <<: *convolution
    code: Conv2D(in_channels, out_channels, {one(kernel_size)}, strides={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, use_bias=bias)
  Conv3d:
    <<: *convolution
    code: Conv3D(in_channels, out_channels, {one(kernel_size)}, strides={one(stride)}, padding={one(padding)}, dilation={one(dilation)}, groups=groups, use_bias=bias)
  ConvTranspose2d:
    when: rank == 4 and groups == 1 and one(dilation) == 1 and all(step <= size and extra <= pad for size, step, pad, extra in zip(kernel_size, stride, padding, output_padding))
    code: Conv2DTranspose(in_channels, out_channels, {one(kernel_size)}, {one(stride)}, {[(pad, pad - extra) for pad, extra in zip(padding, output_padding)]}, use_bias=bias)
    holds: [kernel.T, bias]
  BatchNorm1d BatchNorm2d BatchNorm3d:
    when: rank and weight and bias and track_running_stats and momentum is not None
    code: built(layers.BatchNormalization(momentum={round(1 - momentum, 12)}, epsilon=eps), num_features, rank)
    holds: [gamma, beta, moving_mean, moving_variance]
  LayerNorm:
    when: rank and len(normalized_shape) == 1
    code: built(layers.LayerNormalization(epsilon=eps, center=bias, scale=weight), {one(normalized_shape)}, rank)
    holds: [gamma, beta]
  GroupNorm:
    when: rank and weight and bias
    code: built(layers.GroupNormalization(num_groups, epsilon=eps), num_channels, rank)
    holds: [gamma, beta]
  LSTM: &recurrent
    when: bias and proj_size == 0
    code: Recurrent(layers.LSTM, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout)
    call: layer(input, hx)
    holds: ['\d+\..*']
  GRU: {<<: *recurrent, code: 'Recurrent(layers.GRU, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout)'}
  RNN: {<<: *recurrent, code: 'Recurrent(layers.SimpleRNN, input_size, hidden_size, num_layers, bidirectional, batch_first, dropout, activation=nonlinearity)'}
  ReLU: layers.ReLU()
  ReLU6: layers.ReLU(6.0)
  LeakyReLU: {when: negative_slope >= 0, code: layers.LeakyReLU(negative_slope)}
  ELU: layers.ELU(alpha)
  GELU: {when: approximate == 'none', code: 'layers.Activation("gelu")'}
  SiLU: layers.Activation("silu")
  Sigmoid: layers.Activation("sigmoid")
  Tanh: layers.Activation("tanh")
  Mish: layers.Activation("mish")
  Hardswish: layers.Activation("hard_silu")
  Hardsigmoid: layers.Activation("hard_sigmoid")
  Dropout: {when: p < 1, code: layers.Dropout(p)}
  DropPath: DropPath(rate)

helpers:
  real: |
    def real(size):
        """Return a size as a float. In a graph, a free size is a tensor."""
        return ops.cast(size, "float64") if ops.is_tensor(size) else float(size)
  whole: |
    def whole(size):
        """Return a size without its fraction."""
        return ops.cast(size, "int32") if ops.is_tensor(size) else int(size)
  larger: |
    def larger(first, second):
        """Return the larger of two sizes."""
        is_free = ops.is_tensor(first) or ops.is_tensor(second)
        return ops.maximum(first, second) if is_free else max(first, second)
  smaller: |
    def smaller(first, second):
        """Return the smaller of two sizes."""
        return -larger(-first, -second)
  is_symbolic: |
    def is_symbolic(x):
        """Return whether x stands for a `keras.Input`, whose free sizes JAX names."""
        return not all(isinstance(own, int) or ops.is_tensor(own) for own in ops.shape(x))
  holds: |
    def holds(condition):
        """Return a condition on sizes. A graph is made to check it as it runs."""
        if not ops.is_tensor(condition):
            return condition
        text = f"The inputs are outside what was traced: {TRACED}"
        importlib.import_module(keras.config.backend()).debugging.Assert(condition, [text])
        return True
  unpacked: |
    def unpacked(first, *others):
        """Return the model's arguments. `fit` gives them as one, in a dict or a list."""
        arguments, expected = [first, *others], next(iter(INPUTS.values()))
        if all(own is None for own in keras.tree.flatten(others)):
            if isinstance(first, dict) and first.keys() == INPUTS.keys():
                arguments = [first[name] for name in INPUTS]
            elif isinstance(first, (list, tuple)) and (others or not keras.tree.is_nested(expected)):
                arguments = list(first)
        specs, tensors = keras.tree.flatten([*INPUTS.values()]), keras.tree.flatten(arguments)
        if len(specs) != len(tensors) or any(own is None for own in tensors):
            raise ValueError(f"The model takes {', '.join(INPUTS)}, and nothing else.")
        # TensorFlow does not mix the widths of integers.
        tensors = [ops.cast(x, own.dtype) if own.dtype == "int32" else x for x, own in zip(tensors, specs, strict=True)]
        return keras.tree.pack_sequence_as(arguments, tensors)
  as_tensor: |
    def as_tensor(values, dtype):
        """Return nested lists as a tensor."""
        return ops.convert_to_tensor(values, dtype)
  variable: |
    def variable(name, shape, start, dtype="float32", trainable=True):
        """Return a variable, which belongs to the layer that it is assigned to."""
        return keras.Variable(start, shape, dtype, trainable, name=name)
  overwrite: |
    def overwrite(running, values):
        """Give a variable new values."""
        running.assign(values)
  freeze: |
    def freeze(model, parts):
        """Keep the variables of these parts out of training."""
        for path in parts:
            part = model
            for name in path.split("."):
                part = getattr(part, name)
            for own in getattr(part, "trainable_weights", [part]):
                own.trainable = False
  built: |
    def built(layer, width=None, rank=2):
        """Return a layer with its variables, for inputs whose last axis has this width."""
        layer.build((None,) * (rank - 1) + (width,))
        return layer
  BaseLayer: |
    class BaseLayer(keras.Layer):
        """A layer that makes its variables at once, and stores them by their names."""

        def __init__(self):
            super().__init__()
            self.built = True
            self._allow_non_tensor_positional_args = True  # such as sizes

        def __dir__(self):
            """Keras stores a layer under the first of these attributes that holds it."""
            return {*super().__dir__(), *vars(self).get("_modules", ())} - {"layers"}

        def own_variables(self):
            return [own for own in vars(self).values() if isinstance(own, keras.Variable)]

        def save_own_variables(self, store):
            for own in self.own_variables():
                store[own.name] = own

        def load_own_variables(self, store):
            """A file has those that Keras's own layers also have by their positions."""
            positions = {"bias": "1", "beta": "1", "moving_mean": "2", "moving_variance": "3"}
            positions |= dict.fromkeys(("kernel", "embeddings", "gamma"), "0")
            stored = set(store.keys())
            for own in self.own_variables():
                own.assign(store[own.name if own.name in stored else positions[own.name]])
  Served: |
    class Served(BaseLayer, keras.Model):
        """A signature has no nested results, so those get dotted names."""

        def __init__(self, model):
            super().__init__()
            self.model = model

        def call(self, *inputs):
            result = self.model(*inputs)
            leaves = keras.tree.flatten_with_path(result)
            if all(len(path) < 2 and own is not None for path, own in leaves):
                return result
            return {".".join(map(str, path)): own for path, own in leaves if own is not None}
  BaseModel: |
    class BaseModel(BaseLayer, keras.Model):
        """What `load_model` and `export` need to know of the model."""

        def __new__(cls, *arguments, **named):
            """Unlike a model's, a layer's notes the arguments for the config."""
            return keras.Layer.__new__(cls, *arguments, **named)

        @classmethod
        def from_config(cls, config):
            names = inspect.signature(cls.__init__).parameters
            model = cls(**{name: config[name] for name in config if name in names})
            if not config.get("trainable", True):
                model.trainable = False
            return model

        def export(self, filepath, *arguments, input_signature=None, **options):
            """Export the model, by default with all of its free axes."""

            def as_taken(spec):
                shape = spec.shape
                if self.channels_last and spec.name in IMAGES:
                    shape = (shape[0], *shape[2:], shape[1])
                return keras.InputSpec(shape=shape, dtype=spec.dtype, name=spec.name)

            specs = input_signature or keras.tree.map_structure(as_taken, [*INPUTS.values()])
            return Served(self).export(filepath, *arguments, input_signature=specs, **options)
  LayerList: |
    class LayerList(BaseLayer):
        """A list whose layers are stored under their numbers."""

        def __init__(self, items):
            super().__init__()
            self.length = len(items)
            for number, layer in enumerate(items):
                setattr(self, str(number), layer)

        def __len__(self):
            return self.length

        def __getitem__(self, number):
            return getattr(self, str(range(self.length)[number]))
  LayerSequence: |
    class LayerSequence(LayerList):
        """Passes a value through its layers."""

        def call(self, x):
            for layer in self:
                x = layer(x)
            return x
  padded: |
    def padded(x, sides, value):
        """Pad by two numbers for each axis."""
        if all(isinstance(side, int) and not side for own in sides for side in own):
            return x
        # A graph would forget the sizes that it knows.
        shape = [size + start + end for size, (start, end) in zip(ops.shape(x), sides, strict=True)]
        return ops.reshape(ops.pad(x, sides, constant_values=ops.cast(value, x.dtype)), shape)
  flipped: |
    def flipped(x, axes):
        """Reverse several axes."""
        for axis in axes:
            x = ops.flip(x, axis)
        return x
  indexed: |
    def indexed(x, indexes):
        """Return `x[indexes]` as numpy has it, where None stands for a whole axis."""
        shape, places = ops.shape(x), 0
        axes = [axis for axis, own in enumerate(indexes) if own is not None]
        for axis in axes:
            places = places * shape[axis] + indexes[axis] % shape[axis]
        others = [axis for axis in range(x.ndim) if axis not in axes]
        first = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        x = ops.transpose(x, [*others[:first], *axes, *others[first:]])
        return ops.take(flattened(x, first, first + len(axes) - 1), places, first)
  updated: |
    def updated(x, places, values, adds=False):
        """Return x with values written, or added, at these places of its flat form."""
        values = ops.reshape(ops.broadcast_to(values, ops.shape(places)), [-1])
        flat, places = ops.reshape(x, [-1]), ops.reshape(places, [-1, 1])
        if adds:
            return x + ops.reshape(ops.scatter(places, values, ops.shape(flat)), ops.shape(x))
        return ops.reshape(ops.scatter_update(flat, places, values), ops.shape(x))
  assigned: |
    def assigned(x, index, values):
        """Return a copy of x after `x[index] = values`."""
        return updated(x, places_in(x)[index], values)
  window_max: |
    def window_max(x, kernel, stride):
        """Return the largest value of each window that lies wholly inside."""
        return ops.max_pool(x, kernel, stride, data_format="channels_last")
  window_mean: |
    def window_mean(x, kernel, stride):
        """Return the mean of each window that lies wholly inside."""
        return ops.average_pool(x, kernel, stride, data_format="channels_last")
  convolved: |
    def convolved(x, kernel, bias, stride, padding, dilation, groups=1):
        """A convolution with the source model's padding, which is equal on both sides."""
        x = padded(x, around(padding), 0)
        if max(stride) > 1 and max(dilation) > 1:  # TensorFlow takes only one of the two
            x = convolved(x, kernel, bias, [1] * len(stride), [0] * len(stride), dilation, groups)
            return x[(slice(None), *(slice(None, None, step) for step in stride))]
        options = tuple(stride), "valid", "channels_last", tuple(dilation)
        if groups == 1 or keras.config.backend() != "tensorflow":
            x = ops.conv(x, kernel, *options)
        elif kernel.shape[-2] == 1 and x.ndim < 5 and len(set(stride)) == 1:
            x = ops.depthwise_conv(x, ops.reshape(kernel, (*kernel.shape[:-2], groups, -1)), *options)
        else:  # on a CPU, TensorFlow would compile it for each shape, and has no gradient
            pairs = zip(ops.split(x, groups, -1), ops.split(kernel, groups, -1), strict=True)
            x = ops.concatenate([ops.conv(part, own, *options) for part, own in pairs], -1)
        return x if bias is None else x + bias
  EvenPadding: |
    class EvenPadding:
        """Gives a convolution its variables at once, and a padding in pixels."""

        def __init__(self, inputs, filters, size, padding=0, dilation=1, **options):
            super().__init__(filters, size, dilation_rate=dilation, data_format="channels_last", **options)
            self.pixels = (padding,) * self.rank if isinstance(padding, int) else padding
            built(self, inputs, self.rank + 2)

        def call(self, x):
            return convolved(x, self.kernel, self.bias, self.strides, self.pixels, self.dilation_rate, self.groups)

        def compute_output_shape(self, shape):
            sides = zip(shape, around(self.pixels), strict=True)
            return super().compute_output_shape([size and size + sum(own) for size, own in sides])
  Conv1D: |
    class Conv1D(EvenPadding, layers.Conv1D):
        """Keras's convolution, with the source model's padding."""
  Conv2D: |
    class Conv2D(EvenPadding, layers.Conv2D):
        """Keras's convolution, with the source model's padding."""
  Conv3D: |
    class Conv3D(EvenPadding, layers.Conv3D):
        """Keras's convolution, with the source model's padding."""
  Conv2DTranspose: |
    class Conv2DTranspose(layers.Conv2DTranspose):
        """Keras's transposed convolution, which then loses some pixels at each edge."""

        def __init__(self, inputs, filters, size, strides, edges, **options):
            super().__init__(filters, size, strides, data_format="channels_last", **options)
            self.kept = [slice(start, -end or None) for start, end in edges]
            built(self, inputs, 4)

        def call(self, x):
            return super().call(x)[:, self.kept[0], self.kept[1]]
  PaddedEmbedding: |
    class PaddedEmbedding(layers.Embedding):
        """An embedding whose row for padding keeps its values."""

        def __init__(self, count, width, padding):
            super().__init__(count, width)
            self.padding = padding

        def call(self, ids):
            return embedding(ids, self.embeddings, self.padding)
  AnyDropout: |
    class AnyDropout(BaseLayer):
        """Dropout at the rate of each call. Along `shared` axes it drops all or none."""

        def __init__(self):
            super().__init__()
            self.seed = keras.random.SeedGenerator()

        def call(self, x, rate, shared=(), training=False):
            if not training:
                return x
            shape = [1 if axis in shared else None for axis in range(x.ndim)]
            return keras.random.dropout(x, rate, shape if shared else None, self.seed)
  DropPath: |
    class DropPath(AnyDropout):
        """Stochastic depth: in training mode, drops whole samples at this rate."""

        def __init__(self, rate):
            super().__init__()
            self.rate = rate

        def call(self, x, training=False):
            return super().call(x, self.rate, range(1, x.ndim), training)
  Recurrent: |
    class Recurrent(LayerList):
        """A stack of recurrent layers. It gives the sequence, and then all last states."""

        def __init__(self, kind, inputs, units, depth, two_way, batch_first, rate, **options):
            stack, ways = [], 1 + two_way
            for width in (inputs, *[units * ways] * (depth - 1)):
                layer = kind(units, return_sequences=True, return_state=True, **options)
                stack.append(built(layers.Bidirectional(layer) if two_way else layer, width, 3))
            super().__init__(stack)
            self.ways, self.order = ways, [0, 1, 2] if batch_first else [1, 0, 2]
            self.between = layers.Dropout(rate)

        def call(self, x, start=None):
            x, last = ops.transpose(x, self.order), []
            start = None if start is None else keras.tree.flatten(start)
            for number, layer in enumerate(self):
                rows = range(number * self.ways, (number + 1) * self.ways)
                given = start and [state[row] for row in rows for state in start]
                x, *states = layer(self.between(x) if number else x, initial_state=given)
                last += states
            kinds = len(states) // self.ways
            return ops.transpose(x, self.order), *(ops.stack(last[at::kinds]) for at in range(kinds))
