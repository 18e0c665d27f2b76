# What the targets share whose tensors have torch's methods, and whose images have their channels first.
extends: _common

syntax:
  identity: nn.Identity()

operators:
  # Sizes
  size: x.shape[dim]
  size.sym_max: max(a, b)
  size.sym_min: min(a, b)
  size.sym_float: float(a)
  size.sym_int size.trunc: int(a)
  size.floor: math.floor(a)
  size.ceil: math.ceil(a)
  size.sym_numel: math.prod(a.shape)
  size.round: round(a)
  size._sym_sqrt size.sym_sqrt: math.sqrt(a)
  item: x.item()

  # Shapes
  unsqueeze: x.unsqueeze(dim)
  squeeze:
    - {when: 'is_int(dim) and result.rank == x.rank', code: x}
    - {when: is_int(dim), code: x.squeeze(dim)}
  cat: fw.concat(tensors, dim)
  index:
    - {when: len(indices) == 1, code: 'x[{indices[0]}]'}
    - when: all(own is None or own.dtype != 'bool' for own in indices)
      code: 'x[{tuple(own or {} for own in indices)}]'

  # Arithmetic
  atan2: fw.atan2(x, other)
  rsqrt asin acos atan erf: fw.$name(x)
  masked_fill: {when: not is_tensor(value), code: 'masked_fill(x, mask, value)'}

  # Layers' functions
  relu relu6 silu sigmoid hardswish mish selu: F.$name(x)
  leaky_relu: F.leaky_relu(x, negative_slope)
  hardtanh: F.hardtanh(x, min_val, max_val)
  running_batch_norm:
    when: weight is None and bias is None
    code: batch_norm(x, running_mean, running_var, fw.ones_like(running_var), fw.zeros_like(running_var), self.training, momentum, eps)
  softmax log_softmax: F.$name(x, dim)
  scaled_dot_product_attention:
    - when: not enable_gqa and not dropout_p
      code: attention(query, key, value, mask=attn_mask, is_causal=is_causal, scale=scale)
    - when: not enable_gqa
      code: attention(query, key, value, mask=attn_mask, is_causal=is_causal, scale=scale, dropout=dropout_p * self.training)
  pad: {when: mode == 'constant', code: 'padded(x, pad, {value or 0})'}
  max_pool2d:
    when: x.rank == 4 and one(dilation) == 1
    code: max_pool(x, {each(kernel_size, 2)}, {each(stride or kernel_size, 2)}, {each(padding, 2)}, ceil_mode=ceil_mode)
  avg_pool2d:
    when: x.rank == 4
    code: avg_pool(x, {each(kernel_size, 2)}, {each(stride or kernel_size, 2)}, {each(padding, 2)}, count_include_pad, ceil_mode=ceil_mode)
  adaptive_avg_pool2d: {when: 'output_size == [1, 1]', code: 'F.adaptive_avg_pool2d(x, 1)'}
  upsample_nearest1d upsample_nearest2d upsample_nearest3d: resize(x, output_size, "nearest", factors=scale_factors)
  _upsample_nearest_exact1d _upsample_nearest_exact2d: resize(x, output_size, "nearest-exact", factors=scale_factors)
  upsample_linear1d upsample_bilinear2d upsample_trilinear3d: resize(x, output_size, "linear", factors=scale_factors, align_corners=align_corners)
  upsample_bicubic2d: resize(x, output_size, "cubic", factors=scale_factors, align_corners=align_corners)
  _upsample_bilinear2d_aa: {when: not align_corners, code: 'resize(x, output_size, "linear", factors=scale_factors, antialias=True)'}
  _upsample_bicubic2d_aa: {when: not align_corners, code: 'resize(x, output_size, "cubic", factors=scale_factors, antialias=True)'}
  grid_sampler:
    when: x.rank == 4 and interpolation_mode < 2
    code: F.grid_sample(x, grid, {["bilinear", "nearest"][interpolation_mode]}, {["zeros", "border", "reflection"][padding_mode]}, align_corners)
  mix_experts:
    - {when: is_stacked, code: 'mix_experts(lambda number, tokens: {samples[0]}, x, chosen, weights)', ignores: [count]}
    - {when: not is_stacked, code: 'mix_experts(lambda number, tokens: self[number](tokens), x, chosen, weights)', ignores: [samples, count]}

layers:
  ReLU ReLU6 Sigmoid Mish: nn.$name()
  LeakyReLU: nn.LeakyReLU(negative_slope)
  Dropout: {when: p < 1, code: nn.Dropout(p=p)}
  DropPath: DropPath(rate)

helpers:
  with_states: |
    def with_states(result):
        """Return an LSTM's output, its hidden state and its cell state."""
        output, (hidden, cell) = result
        return output, hidden, cell
  attention: |
    def attention(query, key, value, mask=None, is_causal=False, scale=None, dropout=0.0):
        """Scaled dot-product attention. A mask of truth values marks the keys to keep."""
        order = [*range(key.ndim - 2), key.ndim - 1, key.ndim - 2]
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        scores = (query * scale) @ permuted(key, order)
        if is_causal:
            mask = fw.tril(fw.ones_like(scores)) > 0
        if mask is not None and "bool" not in str(mask.dtype).lower():
            scores, mask = scores + mask, mask > -math.inf
        if mask is None:
            shares = F.softmax(scores, -1)
        else:  # a row that keeps no key gives zeros
            shares = F.softmax(masked_fill(scores, fw.logical_not(mask), -3.4028234e38), -1)
            shares = masked_fill(shares, fw.logical_not(mask), 0.0)
        return (F.dropout(shares, dropout) if dropout else shares) @ value
  padded: |
    def padded(x, sides, value):
        """Pad or crop the last axes, by two numbers for each, the last axis first."""
        for at, (before, after) in enumerate(zip(sides[::2], sides[1::2])):
            axis, shape = x.ndim - 1 - at, tuple(x.shape)
            kept = slice(max(-before, 0), shape[axis] + min(after, 0))
            parts = [x[(slice(None),) * axis + (kept,)] if min(before, after) < 0 else x]
            for place, size in ((0, before), (2, after)):
                if size > 0:
                    edge = filled((*shape[:axis], size, *shape[axis + 1 :]), value, x)
                    parts.insert(place, edge)
            x = fw.concat(parts, axis) if len(parts) > 1 else parts[0]
        return x
  overhangs: |
    def overhangs(x, kernel, stride, padding, ceil_mode):
        """Return how far the last window passes the padding: at the right, and below."""
        beyond = []
        for size, window, step, pad in zip(tuple(x.shape)[2:], kernel, stride, padding):
            extra = -(size + 2 * pad - window) % step if ceil_mode else 0
            starts_inside = pad + extra < window
            beyond.append(extra if starts_inside else 0)
        return beyond[::-1]
  max_pool: |
    def max_pool(x, kernel, stride, padding, ceil_mode=False):
        """Max pooling, with the source model's windows at the edges."""
        right, below = overhangs(x, kernel, stride, padding, ceil_mode)
        sides = [padding[1], padding[1] + right, padding[0], padding[0] + below]
        x = F.pad(x, sides, value=-3e38) if any(sides) else x
        return F.max_pool2d(x, tuple(kernel), tuple(stride))
  avg_pool: |
    def avg_pool(x, kernel, stride, padding, counts_padding, ceil_mode=False):
        """Average pooling, with the source model's windows and divisors at the edges."""
        right, below = overhangs(x, kernel, stride, padding, ceil_mode)
        sides = [padding[1], padding[1], padding[0], padding[0]]

        def pooled(values, in_padding):
            values = F.pad(values, sides, value=in_padding) if any(sides) else values
            values = F.pad(values, [0, right, 0, below]) if right or below else values
            return F.avg_pool2d(values, tuple(kernel), tuple(stride))

        return pooled(x, 0.0) / pooled(fw.ones_like(x[:1, :1]), float(counts_padding))
  filter_weight: |
    def filter_weight(distance, mode, sharpness):
        """Return the share of a pixel at this distance, in a linear or cubic filter."""
        if mode == "linear":
            return max(0.0, 1 - distance)
        if distance <= 1:
            return ((sharpness + 2) * distance - sharpness - 3) * distance**2 + 1
        return sharpness * (distance - 1) * (distance - 2) ** 2 if distance < 2 else 0.0
  resampling: |
    def resampling(old, new, step, mode, align_corners, antialias):
        """Return the share that each of an axis's old pixels has in each new one."""
        shares = [[0.0] * new for _ in range(old)]
        spread = max(step, 1.0) if antialias else 1.0
        reach = math.ceil(spread * (1 if mode == "linear" else 2))
        for at in range(new):
            centre = (at + 0.5) * step - 0.5
            if align_corners:
                centre = at * (old - 1) / max(new - 1, 1)
            near = range(math.floor(centre) - reach, math.floor(centre) + reach + 1)
            near = [pixel for pixel in near if 0 <= pixel < old or not antialias]
            sharpness = -0.5 if antialias else -0.75
            weights = [filter_weight(abs(n - centre) / spread, mode, sharpness) for n in near]
            for pixel, weight in zip(near, weights):
                shares[min(max(pixel, 0), old - 1)][at] += weight / sum(weights)
        return shares
  resize: |
    def resize(x, sizes, mode, factors=None, align_corners=False, antialias=False):
        """Resample all axes after the channels, to sizes or by factors."""
        for axis in range(2, x.ndim):
            old = x.shape[axis]
            new = int(old * factors[axis - 2]) if factors else sizes[axis - 2]
            step = 1 / factors[axis - 2] if factors else old / new
            if mode.startswith("nearest"):
                centres = [at + 0.5 * (mode != "nearest") for at in range(new)]
                x = taken(x, axis, fw.floor(tensor_like(centres, x) * tensor_like([step], x)))
            else:
                order = [*range(x.ndim)]
                order[axis], order[-1] = order[-1], axis
                shares = resampling(old, new, step, mode, align_corners, antialias)
                x = permuted(permuted(x, order) @ tensor_like(shares, x), order)
        return x
  mix_experts: |
    def mix_experts(expert, x, chosen, weights):
        """Add up what the chosen experts make of each token. Each sees only its own."""
        output = fw.zeros_like(x)
        choices, shares = chosen.flatten().tolist(), weights.reshape([-1, 1])
        for number in sorted(set(choices)):
            places = [at for at, choice in enumerate(choices) if choice == number]
            rows = indexes_like([at // chosen.shape[1] for at in places], x)
            result = expert(number, x[rows]) * shares[indexes_like(places, x)]
            output = rows_added(output, rows, result)
        return output
