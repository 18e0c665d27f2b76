# What the targets share whose functions are numpy's, and whose images have their channels last.
# Convolving, pooling, resizing and batch norm get such images: see axis_order.py.
# A size may be a tensor, so what Python cannot do with one goes by real, whole, larger and smaller.
extends: _common
derives: false
keeps: [MultiheadAttention]

defaults: {keepdims: false, use_bias: true, strides: 1, shared: [], rate: 0.0}

operators:
  # Sizes
  size.sym_max: larger(a, b)
  size.sym_min: smaller(a, b)
  size.sym_float: real(a)
  size.sym_int size.trunc: whole(a)
  size.floor: whole(a // 1)
  size.ceil: -whole(-a // 1)
  size.sym_numel: math.prod(fw.shape(a))
  size._sym_sqrt size.sym_sqrt: real(a) ** 0.5
  item: fw.reshape(x, [])

  # The model's own images
  given_image: x if self.channels_last else fw.transpose(x, {to_last(x.rank)})
  returned_image: x if self.channels_last else fw.transpose(x, {to_first(x.rank)})

  # Shapes
  cast: cast(x, dtype)
  full:
    - {when: fill_value == 0, code: 'fw.zeros(size, dtype)'}
    - {when: fill_value == 1, code: 'fw.ones(size, dtype)'}
    - fw.full(size, fill_value, dtype)
  arange:
    - {when: start == 0 and step == 1, code: 'fw.arange(end, dtype=dtype)'}
    - fw.arange(start, end, step, dtype=dtype)
  literal: fw.array(values, dtype)
  unsqueeze: fw.expand_dims(x, dim)
  squeeze: {when: 'is_int(dim) and result.rank == x.rank', code: x}
  expand:
    - {when: 'not any(own == -1 for own in known(size, result))', code: 'fw.broadcast_to(x, {known(size, result)})'}
    - expanded(x, size)
  permute: fw.transpose(x, {[axis % x.rank for axis in dims]})
  transpose: fw.transpose(x, {swapped(x.rank, dim0, dim1)})
  flatten: {when: x.rank > 0, code: 'flattened(x, {start_dim % x.rank}, {end_dim % x.rank})'}
  repeat: fw.tile(x, repeats)
  flip: fw.flip(x, {axes(dims)})
  roll: {when: dims, code: 'fw.roll(x, {axes(shifts)}, {axes(dims)})'}
  cat: fw.concatenate(tensors, dim)
  unbind: fw.unstack(x, axis=dim)
  chunk: {when: 'is_int(x.shape[dim]) and x.shape[dim] % chunks == 0', code: 'fw.split(x, chunks, dim)'}
  split: {when: is_list(split_size) and is_fixed(split_size), code: 'fw.split(x, {cuts(split_size)}, dim)'}
  index_select: {when: index.rank == 1, code: 'fw.take(x, index, dim)'}
  gather: gathered(x, dim, index)
  scatter: scattered(x, dim, index, src)
  scatter_add: scattered(x, dim, index, src, adds=True)
  nonzero: fw.stack(list(fw.nonzero(x)), 1)

  # Arithmetic
  floor_divide: {when: not result.is_float, code: x // other}
  remainder: x % other
  round: fw.round(x)
  atan2: fw.arctan2(x, other)
  asin: fw.arcsin(x)
  acos: fw.arccos(x)
  atan: fw.arctan(x)
  masked_fill: fw.where(mask, fw.array(value, {dtype_of(x)}), x)
  clamp:
    - {when: max is None, code: 'fw.maximum(x, min)'}
    - {when: min is None, code: 'fw.minimum(x, max)'}
    - fw.minimum(fw.maximum(x, min), max)
  sum mean amax amin any all prod:
    - {when: 'is_int(dim) or dim', code: 'fw.$name(x, {axes(dim)}, keepdims=keepdim)'}
  argmax argmin: {when: is_int(dim), code: 'fw.$name(x, dim, keepdims=keepdim)'}
  topk: {code: 'top(x, k, dim, largest=largest)', ignores: [sorted]}
  argsort:
    - {when: descending, code: 'fw.argsort(-x, dim)'}
    - {when: not descending, code: 'fw.argsort(x, dim)'}
  einsum: {when: len(tensors) == 2, code: 'fw.einsum({equation.replace(" ", "")}, {tensors[0]}, {tensors[1]})'}

  # Layers' functions
  relu relu6 silu sigmoid selu: F.$name(x)
  hardswish: F.hard_silu(x)
  hardsigmoid: F.hard_sigmoid(x)
  mish: mish(x)
  leaky_relu: F.leaky_relu(x, negative_slope)
  hardtanh: fw.clip(x, min_val, max_val)
  gelu: F.gelu(x, approximate={approximate == "tanh"})
  elu: F.elu(x, alpha)
  softplus: {when: beta == 1 and threshold >= 20, code: F.softplus(x)}
  softmax log_softmax: F.$name(x, dim)
  dropout: self.random_dropout(x, p)
  feature_dropout: self.random_dropout(x, p, shared={[*range(1, x.rank - 1)]})
  linear:
    - {when: bias is None, code: 'fw.matmul(x, fw.transpose(weight))'}
    - fw.matmul(x, fw.transpose(weight)) + bias
  linear_in_out:
    - {when: bias is None, code: 'fw.matmul(x, weight)'}
    - fw.matmul(x, weight) + bias
  embedding: fw.take(weight, indices, 0)
  padded_embedding: embedding(indices, weight, padding_idx)
  conv1d conv2d conv3d:
    when: x.rank == weight.rank and padding != 'same' and padding != 'valid'
    code: convolved(x, weight, bias, {each(stride, x.rank - 2)}, {each(padding, x.rank - 2)}, {each(dilation, x.rank - 2)}, groups=groups)
  layer_norm: {when: len(normalized_shape) == 1, code: 'layer_norm(x, weight, bias, eps)'}
  scaled_dot_product_attention:
    - when: not enable_gqa and not dropout_p
      code: attention(query, key, value, mask=attn_mask, is_causal=is_causal, scale=scale)
    - when: not enable_gqa
      code: attention(query, key, value, mask=attn_mask, is_causal=is_causal, scale=scale, dropout=self.random_dropout, rate=dropout_p)
  pad:
    - {when: "mode == 'constant' and is_fixed(pad) and all(side >= 0 for side in pad)", code: 'padded(x, {by_axis(pad, x.rank)}, {value or 0})'}
    - {when: mode == 'constant', code: 'padded_or_cropped(x, {by_axis(pad, x.rank)}, {value or 0})'}
  max_pool2d:
    when: x.rank == 4 and one(dilation) == 1
    code: max_pool(x, {each(kernel_size, 2)}, {each(stride or kernel_size, 2)}, {each(padding, 2)}, ceil_mode=ceil_mode)
  avg_pool2d:
    when: x.rank == 4
    code: avg_pool(x, {each(kernel_size, 2)}, {each(stride or kernel_size, 2)}, {each(padding, 2)}, count_include_pad, ceil_mode=ceil_mode)
  adaptive_avg_pool2d:
    - {when: 'x.rank == 4 and output_size == [1, 1]', code: 'fw.mean(x, (1, 2), keepdims=True)'}
    - {when: x.rank == 4, code: 'adaptive_avg_pool(x, output_size)'}
  upsample_nearest1d upsample_nearest2d upsample_nearest3d: resize(x, output_size, "nearest", factors=scale_factors)
  _upsample_nearest_exact1d _upsample_nearest_exact2d: resize(x, output_size, "nearest-exact", factors=scale_factors)
  upsample_linear1d upsample_bilinear2d upsample_trilinear3d: resize(x, output_size, "linear", factors=scale_factors, align_corners=align_corners)
  upsample_bicubic2d: resize(x, output_size, "cubic", factors=scale_factors, align_corners=align_corners)
  _upsample_bilinear2d_aa: {when: not align_corners, code: 'resize(x, output_size, "linear", factors=scale_factors, antialias=True)'}
  _upsample_bicubic2d_aa: {when: not align_corners, code: 'resize(x, output_size, "cubic", factors=scale_factors, antialias=True)'}
  grid_sampler:
    when: x.rank == 4 and interpolation_mode == 0
    code: grid_sample(x, grid, {["zeros", "border", "reflection"][padding_mode]}, align_corners)
  mix_experts:
    - {when: is_stacked, code: 'mix_experts(lambda number, tokens: {samples[0]}, count, x, chosen, weights)'}
    - {when: not is_stacked, code: 'mix_experts(lambda number, tokens: self[number](tokens), len(self), x, chosen, weights)', ignores: [samples, count]}

helpers:
  expanded: |
    def expanded(x, size):
        """Broadcast x to a shape in which -1 keeps an axis as it is."""
        own = (None,) * (len(size) - x.ndim) + tuple(fw.shape(x))
        kept = [isinstance(new, int) and new == -1 for new in size]
        return fw.broadcast_to(x, [old if keep else new for old, new, keep in zip(own, size, kept, strict=True)])
  flattened: |
    def flattened(x, first, last):
        """Join the axes from the first to the last."""
        shape = fw.shape(x)
        joined = math.prod(shape[first : last + 1])
        return fw.reshape(x, [*shape[:first], joined, *shape[last + 1 :]])
  cut_like: |
    def cut_like(x, other, whole_axis=None):
        """Return the start of x that has the other's shape, except along one axis."""
        ends = list(fw.shape(other))
        if whole_axis is not None:
            ends[whole_axis] = None
        return x[tuple(slice(end) for end in ends)]
  gathered: |
    def gathered(x, axis, index):
        """Return the values of x at these places along one axis."""
        return fw.take_along_axis(cut_like(x, index, axis), index, axis)
  places_in: |
    def places_in(x):
        """Return the place that each value has once x is flat."""
        return fw.reshape(fw.arange(math.prod(fw.shape(x)), dtype="int32"), fw.shape(x))
  scattered: |
    def scattered(x, axis, index, values, adds=False):
        """Return x with values written, or added, at these places along one axis."""
        places = gathered(places_in(x), axis, index)
        return updated(x, places, cut_like(values, index), adds)
  top: |
    def top(x, count, axis, largest=True):
        """Return the largest or smallest values along an axis, and their places."""
        rows = fw.swapaxes(x if largest else -x, axis, -1)
        values, places = (fw.swapaxes(own, axis, -1) for own in top_k(rows, count))
        return values if largest else -values, places
  mish: |
    def mish(x):
        """The activation of that name."""
        return x * fw.tanh(F.softplus(x))
  embedding: |
    def embedding(ids, table, padding_idx):
        """Look up rows. The one for padding is not trained."""
        rows = fw.take(table, ids, 0)
        return fw.where((ids == padding_idx)[..., None], stop_gradient(rows), rows)
  layer_norm: |
    def layer_norm(x, weight, bias, eps):
        """Normalise the last axis."""
        x = x - fw.mean(x, -1, keepdims=True)
        x = x / fw.sqrt(fw.mean(x * x, -1, keepdims=True) + eps)
        x = x if weight is None else x * weight
        return x if bias is None else x + bias
  batch_norm: |
    def batch_norm(x, mean, variance, weight, bias, is_training, momentum, eps):
        """In training mode, use the batch's statistics, and update the running ones."""
        if is_training:
            axes = tuple(range(x.ndim - 1))
            of_the_batch = fw.mean(x, axes), fw.var(x, axes)
            for running, new in zip((mean, variance), of_the_batch, strict=True):
                overwrite(running, running + momentum * (stop_gradient(new) - running))
            mean, variance = of_the_batch
        x = (x - mean) / fw.sqrt(variance + eps)
        x = x if weight is None else x * weight
        return x if bias is None else x + bias
  attention: |
    def attention(query, key, value, mask=None, is_causal=False, scale=None, dropout=None, rate=0.0):
        """Scaled dot-product attention. A mask of truth values marks the keys to keep."""
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        order = [*range(key.ndim - 2), key.ndim - 1, key.ndim - 2]
        scores = fw.matmul(query * scale, fw.transpose(key, order))
        if is_causal:
            rows, columns = (fw.arange(size) for size in fw.shape(scores)[-2:])
            mask = rows[:, None] >= columns
        if mask is not None and "bool" not in str(mask.dtype):
            scores, mask = scores + mask, mask > -math.inf
        if mask is None:
            shares = F.softmax(scores, -1)
        else:  # a row that keeps no key gives zeros
            shares = fw.where(mask, F.softmax(fw.where(mask, scores, -3.4028234e38), -1), 0.0)
        return fw.matmul(dropout(shares, rate) if rate else shares, value)
  padded_or_cropped: |
    def padded_or_cropped(x, sides, value):
        """Pad by two numbers for each axis. A negative one crops."""
        for axis, (start, end) in enumerate(sides):
            if not all(isinstance(side, int) and side >= 0 for side in (start, end)):
                kept = slice(larger(-start, 0), fw.shape(x)[axis] + smaller(end, 0))
                x = x[(slice(None),) * axis + (kept,)]
        return padded(x, [[larger(side, 0) for side in own] for own in sides], value)
  overhangs: |
    def overhangs(kernel, stride, padding, ceil_mode):
        """Return the padding for the windows that start inside and pass the usual one."""
        beyond = (min(step, size - pad) - 1 for size, step, pad in zip(kernel, stride, padding, strict=True))
        return [(0, 0), *((0, extra * ceil_mode) for extra in beyond), (0, 0)]
  around: |
    def around(padding):
        """Return the sides for a padding around each picture."""
        return [(0, 0), *((pad, pad) for pad in padding), (0, 0)]
  max_pool: |
    def max_pool(x, kernel, stride, padding, ceil_mode=False):
        """Max pooling, with the source model's windows at the edges."""
        for sides in (around(padding), overhangs(kernel, stride, padding, ceil_mode)):
            x = padded(x, sides, -math.inf)
        return window_max(x, tuple(kernel), tuple(stride))
  avg_pool: |
    def avg_pool(x, kernel, stride, padding, counts_padding, ceil_mode=False):
        """Average pooling, with the source model's windows and divisors at the edges."""

        def pooled(values, in_padding):
            values = padded(values, around(padding), in_padding)
            values = padded(values, overhangs(kernel, stride, padding, ceil_mode), 0.0)
            return window_mean(values, tuple(kernel), tuple(stride))

        if not ceil_mode and (counts_padding or not any(padding)):
            return pooled(x, 0.0)
        return pooled(x, 0.0) / pooled(fw.ones_like(x[:1, :, :, :1]), float(counts_padding))
  mixed_along: |
    def mixed_along(x, axis, shares):
        """Give an axis new pixels. Each row of `shares` weighs the old ones for one."""
        shares = cast(shares / fw.sum(shares, 1, keepdims=True), x.dtype)
        order = [*range(x.ndim)]
        order[axis], order[-1] = order[-1], axis
        return fw.transpose(fw.matmul(fw.transpose(x, order), fw.transpose(shares)), order)
  adaptive_avg_pool: |
    def adaptive_avg_pool(x, sizes):
        """Average over so many cells. Neighbours share the pixel that lies in both."""
        for axis, new in enumerate(sizes, 1):
            old = fw.shape(x)[axis]
            if not (isinstance(old, int) and isinstance(new, int) and old == new):
                cells, pixels = fw.arange(new)[:, None], fw.arange(old)
                inside = ((pixels + 1) * new > cells * old) & (pixels * new < (cells + 1) * old)
                x = mixed_along(x, axis, cast(inside, "float32"))
        return x
  filter_weight: |
    def filter_weight(distance, mode, sharpness):
        """Return the share of a pixel at this distance, in a linear or cubic filter."""
        if mode == "linear":
            return fw.maximum(1 - distance, 0.0)
        near = ((sharpness + 2) * distance - sharpness - 3) * distance * distance + 1
        far = sharpness * (distance - 1) * fw.square(fw.minimum(distance - 2, 0.0))
        return fw.where(distance <= 1, near, far)
  resampled: |
    def resampled(x, axis, centres, mode):
        """Interpolate along an axis. Beyond its ends, the outermost pixels repeat."""
        reach, last, result = 1 + (mode == "cubic"), fw.shape(x)[axis] - 1, 0
        for offset in range(1 - reach, 1 + reach):
            pixels = fw.floor(centres) + offset
            shares = cast(filter_weight(fw.abs(pixels - centres), mode, -0.75), x.dtype)
            values = fw.take(x, fw.clip(cast(pixels, "int32"), 0, last), axis)
            result += values * shares[(...,) + (None,) * (x.ndim - 1 - axis)]
        return result
  resize: |
    def resize(x, sizes, mode, factors=None, align_corners=False, antialias=False):
        """Resample the axes between the batch and the channels, to sizes or by factors."""
        for axis in range(1, x.ndim - 1):
            old = fw.shape(x)[axis]
            new = whole(real(old) * factors[axis - 1]) if factors else sizes[axis - 1]
            step = 1 / factors[axis - 1] if factors else real(old) / real(new)
            if align_corners:
                step = real(old - 1) / real(larger(new - 1, 1))
            half = 0.0 if align_corners or mode == "nearest" else 0.5
            step = cast(step, "float32")
            centres = (fw.arange(new, dtype="float32") + half) * step
            if mode.startswith("nearest"):
                x = fw.take(x, fw.minimum(cast(centres, "int32"), old - 1), axis)
            elif antialias:
                distances = fw.abs(fw.arange(old, dtype="float32") + half - centres[:, None])
                x = mixed_along(x, axis, filter_weight(distances / fw.maximum(step, 1.0), mode, -0.5))
            else:
                x = resampled(x, axis, centres - half, mode)
        return x
  grid_sample: |
    def grid_sample(x, grid, edges, align_corners):
        """Interpolate each picture at the points of its grid, which span -1 to 1."""
        batch, height, width, channels = fw.shape(x)
        neighbours = []
        for place, size in ((grid[..., 1], height), (grid[..., 0], width)):
            if edges == "reflection":
                place = 1 - fw.abs((place + 1) % 4 - 2)
            last = cast(size - 1, place.dtype)
            place = (place * (last + (0 if align_corners else 1)) + last) / 2
            place = place if edges == "zeros" else fw.clip(place, 0.0, last)
            both = fw.stack([fw.floor(place), fw.floor(place) + 1], -1)
            shares = fw.where((both >= 0) & (both <= last), 1 - fw.abs(both - place[..., None]), 0.0)
            neighbours.append((cast(fw.clip(both, 0.0, last), "int32"), shares))
        (rows, by_row), (columns, by_column) = neighbours
        rows += fw.reshape(fw.arange(batch) * height, [-1, 1, 1, 1])
        places = rows[..., None] * width + columns[..., None, :]
        pixels = fw.take(fw.reshape(x, [-1, channels]), places, 0)
        return fw.sum(pixels * (by_row[..., None] * by_column[..., None, :])[..., None], (3, 4))
  mix_experts: |
    def mix_experts(expert, count, x, chosen, weights):
        """Add up what the chosen experts make of each token.

        Each runs on all tokens, since a compiled shape cannot depend on the choices.
        """
        output = fw.zeros_like(x)
        for number in range(count):
            shares = fw.sum(fw.where(chosen == number, weights, 0.0), -1, keepdims=True)
            output += expert(number, x) * shares
        return output
