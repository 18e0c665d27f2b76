"""The protobuf wire format, with large fields left in the file.

The protobuf library would load whole tensors, and each framework pins its own version of it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...common import limits
from ...tensors.blobs import Blob, Bytes, Joined

_MASK = (1 << 64) - 1
_CONTINUED = bytes(range(0x80, 0x100))  # a number ends with any other byte


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at an offset, and the offset after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value & _MASK, at
    raise ValueError("a number is too long")


def signed(value: int) -> int:
    """A 64-bit number as the signed one that it stands for."""
    return value - (1 << 64) if value >> 63 else value


def fields(blob: Blob) -> Iterator[tuple[int, Any]]:
    """(number, value) pairs. A value is an int, or a blob for strings and messages."""
    position = base = 0
    buffer = b""
    for _ in range(limits.VALUES.most):
        if position >= blob.size:
            blob.require(position, 0)
            return
        if position + 20 > base + len(buffer):
            # The padding lets a cut-off number end; `require` then names the cause.
            base, wanted = position, min(1024, blob.size - position)
            buffer = blob.read(base, wanted) + bytes(20 if wanted < 1024 else 0)
        key, at = read_varint(buffer, position - base)
        value: Any
        if key & 7 in (1, 5):
            width = 8 if key & 7 == 1 else 4
            value, at = int.from_bytes(buffer[at : at + width], "little"), at + width
        elif key & 7 in (0, 2) and key >> 3:
            value, at = read_varint(buffer, at)
        else:
            raise ValueError("a protobuf field has an unknown type")
        if key & 7 == 2:
            size = value
            value = blob.window(base + at, size)
            if size < 128 and at + size <= len(buffer):
                value = Bytes(buffer[at : at + size], blob.label)
            at += size
        position = base + at
        yield key >> 3, value
    raise limits.VALUES.error(blob.label)


class Message:
    """The fields of one message, by number."""

    def __init__(self, blob: Blob | None) -> None:
        self._fields: dict[int, list[Any]] = {}
        if blob:
            for number, value in fields(blob):
                self._fields.setdefault(number, []).append(value)

    def all(self, number: int) -> list[Any]:
        """Every value of a field."""
        return self._fields.get(number, [])

    def last(self, number: int, default: Any = None) -> Any:
        """A field's last value, which is the one that counts, or None."""
        return self._fields.get(number, [default])[-1]

    def integer(self, number: int, default: int = 0) -> int:
        """A signed number."""
        return signed(self.last(number, default & _MASK))

    def text(self, number: int) -> str:
        """A string."""
        blob = self.last(number)
        return str(blob.read_all().decode("utf-8", "replace")) if blob else ""

    def texts(self, number: int) -> list[str]:
        """Each string of a repeated field."""
        return [blob.read_all().decode("utf-8", "replace") for blob in self.all(number)]

    def fixed(self, number: int, width: int, label: str) -> Blob | None:
        """The bytes of a repeated field of floats, packed or not. None if it has no value."""
        items = self.all(number)
        parts = [Bytes(i.to_bytes(width, "little"), label) if type(i) is int else i for i in items]
        return Joined(parts, label) if parts[1:] else next(iter(parts), None)

    def message(self, number: int) -> Message:
        """A nested message."""
        return Message(self.last(number))

    def messages(self, number: int) -> Iterator[Message]:
        """Each message of a repeated field."""
        return map(Message, self.all(number))

    def integers(self, number: int) -> list[int]:
        """A repeated field, packed or not."""
        values = []
        for item in self.all(number):
            if isinstance(item, int):
                values.append(signed(item))
                continue
            data, at = item.read_all(), 0
            limits.VALUES.check(item.label, len(values) + len(data.translate(None, _CONTINUED)))
            while at < len(data):
                value, at = read_varint(data, at)
                values.append(signed(value))
        return values


def packed_integers(values: list[int], size: int, label: str) -> Blob:
    """Return the lowest `size` bytes of each number. Narrow floats are listed as their bits."""
    mask = (1 << 8 * size) - 1
    return Bytes(b"".join((value & mask).to_bytes(size, "little") for value in values), label)


def varint(value: int) -> bytes:
    """A number in the wire format."""
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*data, value])


def field(number: int, value: int | bytes, more: int = 0) -> bytes:
    """An encoded field. `more` counts bytes of its value that the caller will write next."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value) + more) + value
