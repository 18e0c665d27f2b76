"""Writes a checkpoint tree as a pickle, leaving each tensor's bytes for the engine to stream."""

import struct
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from ...common.errors import OutputError
from ...storage.output import OutputFile
from ...tensors.blobs import Blob
from ...tensors.boxes import Shape
from ...tensors.dtypes import DType
from ...tensors.tensor import Tensor
from ...tensors.tree import Placeholder, Record

# What the standard library rebuilds, and torch.load accepts with weights_only=True.
KEPT_DICTS = ("collections.OrderedDict", "collections.Counter")
STANDARD_VALUES = ("builtins.set", "builtins.complex")
_TEXT_START = struct.Struct("<cI")


def text(value: str) -> bytes:
    """A string's opcode and bytes."""
    data = value.encode("utf-8", "surrogatepass")
    return _TEXT_START.pack(b"X", len(data)) + data


class PickleWriter:
    """Protocol 2 into any `write`: the only one that torch's safe loader reads."""

    protocol = 2

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.write = write

    def tensor(self, tensor: Tensor) -> None:
        """Write a tensor as the format's loader rebuilds it."""
        raise NotImplementedError

    def dump(self, tree: Any) -> None:
        """Write a whole pickle."""
        self.write(bytes([0x80, self.protocol]))
        self.value(tree)
        self.write(b".")

    def value(self, value: Any) -> None:
        """Write any node of a checkpoint tree."""
        if isinstance(value, Tensor):
            self.tensor(value)
        elif isinstance(value, str):
            self.write(text(value))
        elif value is None or isinstance(value, bool):
            self.write({None: b"N", True: b"\x88", False: b"\x89"}[value])
        elif isinstance(value, int):
            self._integer(value)
        elif isinstance(value, float):
            self.write(b"G" + struct.pack(">d", value))
        elif isinstance(value, complex):
            self.call("builtins.complex", value.real, value.imag)
        elif isinstance(value, (bytes, Blob)):
            self.bytes(value)
        elif isinstance(value, dict):
            self._dict(value)
        elif isinstance(value, tuple):
            self.items(b"(", value, b"t")
        elif isinstance(value, list):
            self.items(b"](", value, b"e")
        elif isinstance(value, Placeholder) and value.arguments is None:
            self.name(value.name)
        elif isinstance(value, Placeholder):
            self.call(value.name, *value.arguments)
        else:
            raise OutputError(f"A {type(value).__name__} cannot be saved.", "Pass plain values.")

    def bytes(self, data: bytes | Blob) -> None:
        """Write bytes, for which protocol 2 has no opcode."""
        data = data.read_all() if isinstance(data, Blob) else data
        self.call("_codecs.encode", data.decode("latin-1"), "latin1")

    def name(self, name: str) -> None:
        """Write a reference to a class or a function."""
        module, _, attribute = name.rpartition(".")
        self.write(f"c{module}\n{attribute}\n".encode())

    def call(self, name: str, *arguments: Any) -> None:
        """Write a call of the function `name`."""
        self.name(name)
        self.items(b"(", arguments, b"tR")

    def items(self, opening: Any, values: Iterable[Any], closing: Any) -> None:
        """Write values between two runs of opcodes."""
        self.write(opening)
        for value in values:
            self.value(value)
        self.write(closing)

    def _integer(self, value: int) -> None:
        if -(1 << 31) <= value < 1 << 31:
            self.write(b"J" + struct.pack("<i", value))
            return
        data = value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
        short = len(data) < 256
        self.write(struct.pack("<cB" if short else "<cI", b"\x8a" if short else b"\x8b", len(data)))
        self.write(data)

    def _dict(self, value: dict[Any, Any]) -> None:
        origin = value.origin if isinstance(value, Record) else ""
        if origin == "collections.Counter":
            self.call(origin, dict(value))
            return
        if origin == "collections.OrderedDict":
            self.call(origin)
        else:
            self.write(b"}")
        pairs = iter(value.items())
        while batch := list(islice(pairs, 1000)):
            self.write(b"(")
            for key, item in batch:
                if type(key) is not str:
                    self.items(b"", (key, item), b"")
                elif type(item) is str:
                    self.write(text(key) + text(item))
                else:
                    self.write(text(key))
                    self.value(item)
            self.write(b"u")
        if origin == "collections.OrderedDict" and isinstance(value, Record) and value.attributes:
            self.value(value.attributes)
            self.write(b"b")


class InlinePickleWriter(PickleWriter):
    """Protocol 4 into a file, with tensors inside it as numpy arrays of any size."""

    protocol = 4

    def __init__(self, file: OutputFile) -> None:
        super().__init__(file.write)
        self._file = file
        self._memo = _Memo()

    def bytes(self, data: bytes | Blob) -> None:
        if isinstance(data, Blob):
            self.write(b"\x8e" + struct.pack("<Q", data.size))
            self._file.blob(data)
        else:
            self.write(b"\x8e" + struct.pack("<Q", len(data)) + data)

    def tensor(self, tensor: Tensor) -> None:
        start, size = self._memo.array_start(tensor.shape, tensor.dtype), tensor.nbytes
        if size > 1 << 20:  # values pushed and popped, so that it starts on a cache line
            gap = -(self._file.position + len(start) + 9) % 64
            start += b"K\x000" * (gap % 2) + b"N0" * ((gap - 3 * (gap % 2)) % 64 // 2)
        self.write(start + b"\x8e" + size.to_bytes(8, "little"))
        self._file.tensor(tensor)
        self.write(b"tb")


class _Memo:
    """What all arrays repeat is spelled out once and then recalled, as Python's pickler does."""

    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}
        self._starts: dict[tuple[Shape, DType], bytes] = {}

    def array_start(self, shape: Shape, dtype: DType) -> bytes:
        """The opcodes that precede an array's bytes. They must be written, in the order asked."""
        if start := self._starts.get((shape, dtype)):
            return start
        parts = _array_parts(shape, dtype)
        first = self._joined(*parts)
        self._starts[shape, dtype] = self._joined(*parts)
        return first

    def _joined(self, *parts: bytes) -> bytes:
        function, arguments, shape, dtype = map(self._shared, parts)
        return function + arguments + b"R(K\x01" + shape + dtype + b"\x89"

    def _shared(self, opcodes: bytes) -> bytes:
        if opcodes in self._places:
            return b"j" + struct.pack("<I", self._places[opcodes])
        self._places[opcodes] = len(self._places)
        return opcodes + b"r" + struct.pack("<I", self._places[opcodes])


def _array_parts(shape: Shape, dtype: DType) -> list[bytes]:
    """In numpy 1's spelling, which numpy 2 also loads; the reverse does not hold."""
    function, arguments, sizes, kind = parts = [bytearray() for _ in range(4)]
    PickleWriter(function.extend).name("numpy.core.multiarray._reconstruct")
    PickleWriter(arguments.extend).items(b"(", (Placeholder("numpy.ndarray"), (0,)), b"C\x01bt")
    PickleWriter(sizes.extend).value(shape)
    writer = PickleWriter(kind.extend)
    writer.call("numpy.dtype", dtype.code or f"u{dtype.size}", False, True)
    writer.items(b"(", (3, "<" if dtype.size > 1 else "|", None, None, None, -1, -1, 0), b"tb")
    return [bytes(part) for part in parts]
