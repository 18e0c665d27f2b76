"""The restricted unpickler. It records what a pickle asks for and does none of it.

Large strings and byte strings are located and skipped, so parsing reads the index only.
"""

import codecs
import struct
from collections.abc import Callable
from typing import Any

from ...common import limits
from ...common.errors import cut_off, damaged
from ...tensors import kernel
from ...tensors.blobs import Blob, Bytes

_LARGE = 256
_STEPS_PER_VALUE = 20
_REMEMBERED = 1 << 18
_MAX_PENDING = 1_000_000  # real picklers empty the stack every thousand items


class Global:
    """A class or a function that a pickle names. It is never imported."""

    __slots__ = ("name",)

    def __init__(self, module: str, name: str) -> None:
        self.name = f"{'builtins' if module == '__builtin__' else module}.{name}"


class Call:
    """A call that the pickle asked for, and whatever it then put into the result."""

    __slots__ = ("arguments", "entries", "items", "name", "state")

    def __init__(self, function: Any, arguments: Any) -> None:
        if type(function) is Persistent and function.key[0] == "module":
            function = function.key[1]  # old torch stores a module's class with its source
        self.name: str = function.name if isinstance(function, (Global, Call)) else "object"
        self.arguments: tuple[Any, ...] = arguments if type(arguments) is tuple else ()
        self.state: Any = None
        self.items: list[Any] | None = None
        self.entries: dict[Any, Any] | None = None


class Persistent:
    """A reference to something stored outside the pickle."""

    __slots__ = ("key",)

    def __init__(self, key: Any) -> None:
        self.key = key


class LongText:
    """A string left in the file. Python 2's strings are bytes, and may be an array's."""

    __slots__ = ("blob", "python2")

    def __init__(self, blob: Blob, python2: bool) -> None:
        self.blob, self.python2 = blob, python2

    def text(self) -> str:
        """The string itself, read now."""
        return _text(self.blob.read(0, min(self.blob.size, limits.HEADER.most)))


class Pickle:
    """One parsed pickle: its `root`, where it ends, and what it refers to."""

    def __init__(self, blob: Blob, start: int = 0) -> None:
        self.blob = blob
        self.globals: set[str] = set()
        self.persistent: list[Any] = []
        self._stream = blob.stream()
        self._stream.seek(start)
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: list[Any] = []  # picklers count its places up from 0
        self._scattered: dict[int, Any] = {}  # any other places
        self._named: dict[bytes, Global] = {}
        self._room = limits.VALUES.most
        try:
            self.root = self._run()
        except (IndexError, KeyError, TypeError, ValueError, AttributeError, struct.error):
            at = self._stream.tell()
            raise damaged(blob.label, f"its pickle makes no sense near byte {at:,}") from None
        self.end = self._stream.tell()
        del self._stream, self._memo, self._scattered

    def _run(self) -> Any:
        stream, stack, marks = self._stream, self._stack, self._marks
        state = (stack, marks, self._memo, self.persistent, self._named, Call, Persistent, _LARGE)
        steps_left, most_marks = _STEPS_PER_VALUE * limits.VALUES.most, 100 * limits.NESTING.most
        is_native = kernel.is_native()
        while steps_left > 0:
            if is_native and not self._scattered:
                size, steps = kernel.unpickle(stream.peek(), state)
                stream.seek(size, 1)
                steps_left -= steps
            opcode = stream.read(1)
            if opcode == b".":
                return stack.pop()
            if not opcode:
                raise cut_off(self.blob.label, "its pickle ends early")
            _STEPS[opcode](self)
            steps_left -= 1
            if len(marks) > most_marks or len(stack) > _MAX_PENDING:
                raise limits.NESTING.error(self.blob.label)
        raise limits.VALUES.error(self.blob.label)

    def _take(self, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise cut_off(self.blob.label, "its pickle ends early")
        return data

    def _count(self, width: int) -> int:
        return int.from_bytes(self._take(width), "little")

    def _line(self) -> bytes:
        line = self._stream.readline(limits.HEADER.most)
        if not line.endswith(b"\n"):
            limits.HEADER.check(self.blob.label, len(line) + 1)
            raise cut_off(self.blob.label, "its pickle ends early")
        return line[:-1]

    def _skip(self, size: int) -> Blob:
        window = self.blob.window(self._stream.tell(), size)
        self._stream.seek(size, 1)
        return window

    def _bytes(self, width: int) -> Any:
        size = self._count(width)
        return self._take(size) if size < _LARGE else self._skip(size)

    def _string(self, width: int, python2: bool = False) -> Any:
        data = self._bytes(width)
        return _text(data) if isinstance(data, bytes) else LongText(data, python2)

    def _long(self, width: int) -> int:
        size = self._count(width)
        if size > 1024:
            raise ValueError
        return int.from_bytes(self._take(size), "little", signed=True)

    def _text_int(self) -> Any:
        line = self._line()
        return line == b"01" if line in (b"00", b"01") else int(line[:2000].rstrip(b"L"))

    def _pop(self, count: int) -> list[Any]:
        return self._pop_from(len(self._stack) - count)

    def _pop_marked(self) -> list[Any]:
        return self._pop_from(self._marks.pop())

    def _pop_from(self, start: int) -> list[Any]:
        if start < 0:
            raise IndexError
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _discard(self) -> None:
        at_mark = self._marks and self._marks[-1] == len(self._stack)
        (self._marks if at_mark else self._stack).pop()

    def _global(self, module: Any, name: Any) -> Global:
        if not isinstance(module, str) or not isinstance(name, str):
            raise TypeError
        found = Global(module[:500], name[:500])
        self.globals.add(found.name)
        return found

    def _named_global(self) -> Global:
        module, name = self._line(), self._line()
        found = self._named[module + b"\n" + name] = self._global(_text(module), _text(name))
        return found

    def _persistent(self, key: Any) -> Persistent:
        self.persistent.append(key)
        return Persistent(key)

    def _spend(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            raise limits.VALUES.error(self.blob.label)

    def _append(self, items: list[Any]) -> None:
        self._spend(len(items))
        target = self._stack[-1]
        if isinstance(target, Call):
            target.items = target.items or []
            target = target.items
        target.extend(items)

    def _set_items(self, items: list[Any]) -> None:
        self._spend(len(items) // 2)
        target = self._stack[-1]
        if isinstance(target, Call):
            target.entries = target.entries or {}
            target = target.entries
        target.update(self._dict(items))

    def _dict(self, items: list[Any]) -> dict[Any, Any]:
        keys = items[::2]
        for key in keys:
            if type(key) is tuple:
                _check_small(key)
        return dict(zip(keys, items[1::2], strict=True))

    def _build(self) -> None:
        state = self._stack.pop()
        self._stack[-1].state = state

    def _old_object(self) -> Call:
        function, *arguments = self._pop_marked()
        return Call(function, tuple(arguments))

    def _remember(self, index: int) -> None:
        if index == len(self._memo) and not self._scattered:
            self._memo.append(self._stack[-1])
        elif 0 <= index < len(self._memo):
            self._memo[index] = self._stack[-1]
        else:
            self._scattered[index] = self._stack[-1]

    def _recall(self, index: int) -> Any:
        return self._memo[index] if 0 <= index < len(self._memo) else self._scattered[index]


_last_parsed: list[tuple[bytes, Any]] = []


def root_of(blob: Blob) -> Any:
    """The checkpoints of one run have the very same index, so the last small one is remembered."""
    if blob.size > _REMEMBERED:
        return Pickle(blob).root
    data = blob.read_all()
    known = next((entry for entry in _last_parsed if entry[0] == data), None)
    known = known or (data, Pickle(Bytes(data, blob.label)).root)
    _last_parsed[:] = [known]
    return known[1]


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _check_small(key: tuple[Any, ...]) -> None:
    """Hashing a deep or self-doubling tuple would crash or hang the interpreter."""
    pending = [key]
    for _ in range(64):
        if not pending:
            return
        pending += [item for item in pending.pop() if type(item) is tuple]
    raise ValueError


def _set(items: list[Any]) -> Call:
    return Call(Global("builtins", "set"), (items,))


def _push(make: Callable[[Pickle], Any]) -> Callable[[Pickle], None]:
    return lambda p: p._stack.append(make(p))


_STEPS: dict[bytes, Callable[[Pickle], Any]] = {
    b"\x80": lambda p: p._take(1),  # PROTO
    b"\x95": lambda p: p._take(8),  # FRAME
    b"(": lambda p: p._marks.append(len(p._stack)),
    b"0": Pickle._discard,
    b"1": Pickle._pop_marked,
    b"2": _push(lambda p: p._stack[-1]),
    # Numbers and constants
    b"N": _push(lambda p: None),
    b"\x88": _push(lambda p: True),
    b"\x89": lambda p: p._stack.append(False),
    b"I": _push(Pickle._text_int),
    b"L": _push(Pickle._text_int),
    b"J": _push(lambda p: struct.unpack("<i", p._take(4))[0]),
    b"K": lambda p: p._stack.append(p._take(1)[0]),
    b"M": _push(lambda p: p._count(2)),
    b"\x8a": _push(lambda p: p._long(1)),
    b"\x8b": _push(lambda p: p._long(4)),
    b"F": _push(lambda p: float(p._line())),
    b"G": _push(lambda p: struct.unpack(">d", p._take(8))[0]),
    # Strings and bytes
    b"S": _push(lambda p: _text(codecs.escape_decode(p._line()[1:-1])[0])),  # type: ignore[arg-type,unused-ignore]
    b"T": _push(lambda p: p._string(4, python2=True)),
    b"U": _push(lambda p: p._string(1, python2=True)),
    b"V": _push(lambda p: p._line().decode("raw-unicode-escape")),
    b"\x8c": _push(lambda p: p._string(1)),
    b"X": _push(lambda p: p._string(4)),
    b"\x8d": _push(lambda p: p._string(8)),
    b"C": _push(lambda p: p._bytes(1)),
    b"B": _push(lambda p: p._bytes(4)),
    b"\x8e": _push(lambda p: p._bytes(8)),
    b"\x96": _push(lambda p: p._bytes(8)),
    # Containers
    b")": _push(lambda p: ()),
    b"\x85": _push(lambda p: tuple(p._pop(1))),
    b"\x86": _push(lambda p: tuple(p._pop(2))),
    b"\x87": _push(lambda p: tuple(p._pop(3))),
    b"t": lambda p: p._stack.append(tuple(p._pop_from(p._marks.pop()))),
    b"]": _push(lambda p: []),
    b"l": _push(Pickle._pop_marked),
    b"a": lambda p: p._append(p._pop(1)),
    b"e": lambda p: p._append(p._pop_marked()),
    b"}": _push(lambda p: {}),
    b"d": _push(lambda p: p._dict(p._pop_marked())),
    b"s": lambda p: p._set_items(p._pop(2)),
    b"u": lambda p: p._set_items(p._pop_marked()),
    b"\x8f": _push(lambda p: _set([])),
    b"\x90": lambda p: p._append(p._pop_marked()),
    b"\x91": _push(lambda p: _set(p._pop_marked())),
    # The memo
    b"p": lambda p: p._remember(int(p._line())),
    b"q": lambda p: p._remember(p._take(1)[0]),
    b"r": lambda p: p._remember(int.from_bytes(p._take(4), "little")),
    b"\x94": lambda p: p._remember(len(p._memo) + len(p._scattered)),
    b"g": _push(lambda p: p._recall(int(p._line()))),
    b"h": lambda p: p._stack.append(p._recall(p._take(1)[0])),
    b"j": _push(lambda p: p._recall(p._count(4))),
    # Names, calls and references: recorded only
    b"c": _push(Pickle._named_global),
    b"\x93": _push(lambda p: p._global(*p._pop(2))),
    b"R": _push(lambda p: Call(*p._pop(2))),
    b"\x81": _push(lambda p: Call(*p._pop(2))),
    b"\x92": _push(lambda p: Call(*p._pop(3)[:2])),
    b"i": _push(lambda p: Call(p._named_global(), tuple(p._pop_marked()))),
    b"o": _push(Pickle._old_object),
    b"b": Pickle._build,
    b"P": _push(lambda p: p._persistent(_text(p._line()))),
    b"Q": _push(lambda p: p._persistent(p._stack.pop())),
}
