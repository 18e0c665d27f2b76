# What all targets spell alike. `fw` and `F` stand for the two modules that a target's `names` give.
# docs/writing-models.md describes the format.
imports: [import json, import math, from fnmatch import fnmatch, from pathlib import Path]

syntax:
  forward: forward
  values: variable
  shape: list(x.shape)
  constant: constant(name, dtype)

defaults: {stride: 1, padding: 0, output_padding: 0, dilation: 1, groups: 1, ceil_mode: false,
           keepdim: false, padding_idx: null, dropout: 0.0, num_layers: 1, mask: null,
           is_causal: false, scale: null, align_corners: false, antialias: false, step: null,
           largest: true, descending: false, factors: null}

operators:
  # Sizes, which are Python's own numbers
  size.add size.sym_add: a + b
  size.sub: a - b
  size.mul: a * b
  size.floordiv: a // b
  size.truediv size.int_truediv size.float_truediv: a / b
  size.mod: a % b
  size.pow size.float_pow size.pow_by_natural: a ** b
  size.neg: -a

  # Shapes
  subscript: x[index]
  assign: assigned(x, index, src)
  slice: {code: x, ignores: [dim, start, end, step]}  # these four become the two above
  select: {code: x, ignores: [dim, index]}
  slice_scatter: {code: x, ignores: [src, dim, start, end, step]}
  select_scatter: {code: x, ignores: [src, dim, index]}
  list: tensors
  stack: fw.stack(tensors, dim)
  tril triu: fw.$name(x, diagonal)

  # Arithmetic
  add: x + other
  sub: x - other
  mul: x * other
  div: x / other
  neg: -x
  pow: x ** exponent
  square: x * x
  reciprocal: 1 / x
  matmul: x @ other
  eq: x == other
  ne: x != other
  lt: x < other
  le: x <= other
  gt: x > other
  ge: x >= other
  logical_and logical_or logical_xor maximum minimum: fw.$name(x, other)
  abs exp expm1 log log2 log1p sqrt sin cos tan tanh floor ceil sign: fw.$name(x)
  isnan isinf logical_not: fw.$name(x)
  where: fw.where(condition, x, other)
  cumsum cumprod: fw.$name(x, dim)

helpers:
  gap: |
    def gap(reason, *operands):
        """Stands where the source model does something that was not written."""
        raise NotImplementedError(f"GAP: {reason}")
  constant: |
    def constant(name, dtype):
        """Return a table that the source model computes from its settings alone."""
        tables = json.loads(Path(__file__).with_name("constants.json").read_text())
        return as_tensor(tables[name], dtype)
