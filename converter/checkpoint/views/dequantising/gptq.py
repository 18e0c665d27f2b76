"""GPTQ and AWQ. Both store `qweight`, `qzeros` and `scales`, and pack them along different axes."""

from collections.abc import Iterator

from ....common.lazy import Array, np
from ....common.remarks import Code, Remark
from ....tensors import views
from ....tensors.boxes import Box
from ....tensors.coded import UINT8, Codes, Dequantised, Scales, Unpacked, as_bytes
from ....tensors.computed import Combined
from ....tensors.dtypes import Rounding
from ....tensors.tensor import InMemory, Tensor
from .blocks import with_groups
from .stored import Plain, StoredModel

METHODS = ("gptq", "awq")
_FORMATS = {"gptq": ("gptq", "gptq_v2"), "awq": ("gemm",)}  # the first is the default
_ONE_IN_EACH_FIELD = {2: 0x55555555, 4: 0x11111111, 8: 0x01010101}


def weights(model: StoredModel) -> Iterator[Plain]:
    """Where no config names the method, the shapes tell."""
    divisors = [
        f"{start}scales"
        for start in model.starts_of("scales")
        if f"{start}qweight" not in model.tensors
    ]
    for start in model.starts_of("qweight"):
        words = model.need(f"{start}qweight", "int32", 2)
        scales = model.need(f"{start}scales", rank=2)
        method = model.method or ("gptq" if words.shape[1] == scales.shape[1] else "awq")
        if method not in METHODS:
            raise model.unread(f"the qweight of the method '{method:.40}'")
        format = _format(model, method)
        parts = [start + leaf for leaf in ("qweight", "qzeros", "scales", "g_idx")]
        if method == "gptq":
            tensor = _gptq(model, start, format)
        elif divisor := _activation_scales(model, start, divisors):
            tensor = _over_columns(model, start, divisor)
            parts.append(divisor)
        else:
            tensor = _awq(model, start, model.rounding(f"{start}weight"))
        yield Plain(f"{start}weight", tensor, model.present(parts))


def _format(model: StoredModel, method: str) -> str:
    settings = model.settings
    said = (settings.checkpoint_format, settings.format, settings.version)
    format = str(next(filter(None, said), _FORMATS[method][0])).lower()
    if settings.is_marlin_format:
        format = "marlin"
    if option := next(filter(model.stated.get, ("rotation", "adapter")), None):
        raise model.unread(f"a model whose quantization_config has '{option}'")
    if format not in _FORMATS[method] or settings.backend == "llm-awq":
        raise model.unread(f"{method.upper()} that is packed for one kernel ({format:.40})")
    return format


def _scales(model: StoredModel, start: str, rows: int, columns: int) -> Scales:
    """They are stored by group. A group's size is the config's, or an even share."""
    name = f"{start}scales"
    stored = model.need(name)
    if not stored.dtype.is_float:
        raise model.fault(name, f"is {stored.dtype}, but scales are floats")
    groups = stored.shape[0]
    model.require_shape(name, (groups, rows))
    scales = Scales(views.permute(stored, (1, 0)), (1, columns))
    if f"{start}g_idx" in model.tensors:
        return with_groups(model, scales, f"{start}g_idx", columns)
    width = model.settings.group_size or model.settings.q_group_size
    if width is None or model.settings.dynamic:
        width = max(1, columns // groups)
    width = columns if width < 0 else width
    model.require_shape(name, (-(-columns // width), rows))
    return scales._replace(block=(1, width))


def _gptq(model: StoredModel, start: str, format: str) -> Tensor:
    words, packed = model.tensors[f"{start}qweight"], model.need(f"{start}qzeros", "int32", 2)
    rows = words.shape[1]
    bits = model.settings.bits
    if bits is None or model.settings.dynamic:  # layers may differ
        bits = packed.shape[1] * 32 // rows
    if bits not in (2, 3, 4, 8):
        raise model.unread(f"'{start}qweight', whose codes have {bits} bits")
    columns = words.shape[0] * 32 // bits
    scales = _scales(model, start, rows, columns)
    model.require_shape(f"{start}qzeros", (scales.values.shape[1], -(-rows * bits // 32)))
    if not model.stated:
        _assume_first_format(model, f"{start}qzeros", bits)
    zeros = _zeros(packed, bits, rows, is_one_less=format == "gptq")
    codes = Codes.of_fields(views.permute(words, (1, 0)), bits, columns)
    scales = scales._replace(zeros=views.permute(zeros, (1, 0)))
    return Dequantised((rows, columns), codes, scales, model.rounding(f"{start}weight"))


def _zeros(packed: Tensor, bits: int, count: int, is_one_less: bool) -> Tensor:
    """The first format stores each zero point less one."""
    if is_one_less and bits != 3:  # a zero point of 0 has borrowed from its neighbour in the word
        packed = Combined(lambda words: words + np.int32(_ONE_IN_EACH_FIELD[bits]), packed)
    zeros = Unpacked(as_bytes(packed), bits, count)
    return Combined(lambda fields: (fields + 1) & 7, zeros) if is_one_less and bits == 3 else zeros


def _assume_first_format(model: StoredModel, name: str, bits: int) -> None:
    """Take a file with no config for the format `gptq`, unless its zero points say otherwise.

    A symmetric layer shows its format: each zero point is the middle code, or in `gptq` one less.
    """
    packed, middle = model.tensors[name], 1 << bits - 1
    fields = Unpacked(as_bytes(packed), bits, packed.shape[1] * 32 // bits)
    zeros = fields.part(((0, 1), (0, fields.shape[1])))
    if (zeros == middle).all():
        raise model.fault(name, "looks like the format gptq_v2, but no config.json says so")
    if not (zeros == middle - 1).all() and not model.remarks:
        text = "No config says whether this is gptq or gptq_v2, whose zero points differ by one."
        remedy = "Put the model's config.json beside it. Without that, it is taken for gptq."
        model.remarks.append(Remark(Code.GUESSED_QUANTISATION, text, [name], remedy))


def _activation_scales(model: StoredModel, start: str, divisors: list[str]) -> str | None:
    """Return the scales by which AutoAWQ divides the activation that this layer reads, if any.

    They belong to a sibling of the layer, and no other sibling has as many inputs.
    """
    parent, inputs = (
        start[: start.rfind(".", 0, -1) + 1],
        model.tensors[f"{start}qweight"].shape[:1],
    )
    for name in divisors:
        if (
            name.startswith(parent)
            and name.count(".", len(parent)) == 1
            and model.tensors[name].shape == inputs
        ):
            siblings = (
                layer_start
                for layer_start in model.starts_of("qweight")
                if layer_start.startswith(parent)
            )
            if (
                sum(model.tensors[f"{sibling}qweight"].shape[:1] == inputs for sibling in siblings)
                > 1
            ):
                raise model.unread(f"'{name}', which may scale the input of several layers")
            return name
    return None


def _over_columns(model: StoredModel, start: str, divisor: str) -> Tensor:
    """A plain model does not divide the activation, so the weight's columns are divided."""
    weight = _awq(model, start, model.unrounded(f"{start}weight"))
    scales = views.reshape(model.need(divisor, "float"), (1, weight.shape[1]))
    divided = Combined(np.divide, weight, views.Broadcast(scales, weight.shape))
    return model.rounded(divided, f"{start}weight")


def _awq(model: StoredModel, start: str, rounding: Rounding) -> Tensor:
    words = model.tensors[f"{start}qweight"]
    if (bits := model.settings.bits or model.settings.w_bit or 4) != 4:
        raise model.unread(f"'{start}qweight', whose codes have {bits} bits")
    rows, columns = 8 * words.shape[1], words.shape[0]
    scales = _scales(model, start, rows, columns)
    model.require_shape(f"{start}qzeros", (scales.values.shape[1], words.shape[1]))
    scales = scales._replace(zeros=_AwqFields(model.need(f"{start}qzeros", "int32")))
    codes = Codes(_AwqFields(words), InMemory(np.arange(16, dtype="f4")))
    return Dequantised((rows, columns), codes, scales, rounding)


class _AwqFields(Tensor):
    """A row for each output. A word holds those of eight, in the order 0, 2, 4, 6, 1, 3, 5, 7."""

    _BYTE_AND_SHIFT = ((0, 0), (2, 0), (0, 4), (2, 4), (1, 0), (3, 0), (1, 4), (3, 4))

    def __init__(self, words: Tensor) -> None:
        self.inputs, self.dtype = (views.permute(as_bytes(words), (1, 0)),), UINT8
        self.shape = (8 * words.shape[1], words.shape[0])

    def read(self, box: Box, out: Array) -> None:
        (top, bottom), columns = box
        first = top // 8
        data = self.inputs[0].part(((4 * first, 4 * -(-bottom // 8)), columns))
        for row in range(top, min(top + 8, bottom)):
            byte, shift = self._BYTE_AND_SHIFT[row % 8]
            fields = out[row - top :: 8]
            stored = data[4 * (row // 8 - first) + byte :: 4][: len(fields)]
            if shift:
                np.right_shift(stored, shift, out=fields)
            else:
                np.bitwise_and(stored, 15, out=fields)
