"""Turns a parsed pickle into a checkpoint tree, using only the meanings listed here."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from math import prod
from typing import Any, TypeAlias

from ...common import limits
from ...storage.spool import Spool
from ...tensors.blobs import Blob, Bytes, Deferred
from ...tensors.dtypes import BFLOAT16, BY_CODE, DTYPES, DType
from ...tensors.tensor import Stored, Tensor, Unreadable, checked_shape
from ...tensors.tree import BRANCHES, Placeholder, Record, is_branch
from ...tensors.views import permute
from .parser import Call, Global, LongText, Persistent

Meaning: TypeAlias = Callable[["PickleInterpreter", Call], Any]

_ATOMS = {str, int, float, bool, bytes, type(None)}
_are_atoms = _ATOMS.issuperset
_MLX_BFLOAT16 = 12
_ARRAY_CLASS = re.compile(r"array|tensor|matrix", re.IGNORECASE)
_PENDING = (Placeholder("a reference to an enclosing object"), False, None)


class PickleInterpreter:
    """A format adds the `meanings` of its own classes, and says how to load `Persistent`s."""

    def __init__(self, label: str, spool: Spool, meanings: Mapping[str, Meaning]) -> None:
        self.label, self.spool = label, spool
        self.meanings = {**_MEANINGS, **meanings}
        self.persistent: Callable[[Any], Any] = lambda key: Placeholder("an external object")
        self.unknown: Meaning = unknown_object
        self.tensors_met = 0
        self._done: dict[int, tuple[Any, bool, Any]] = {}
        self._depth, self._most_depth = 0, limits.NESTING.most

    def tree(self, root: Any) -> Any:
        """The checkpoint tree for a pickle's root, held to the limits on size and depth."""
        tree = self.value(root)
        _Measure(self.label).of(tree, 0)
        return tree

    def value(self, node: Any) -> Any:
        """What one parsed node means."""
        kind = type(node)
        if kind in _ATOMS or (kind is tuple and len(node) < 9 and _are_atoms(map(type, node))):
            return node
        if kind is Persistent:  # it holds no other node, so it can be neither deep nor a cycle
            result = self.persistent(node.key)
            self.tensors_met += isinstance(result, Tensor)
            return result
        done, key = self._done, id(node)
        if key in done:
            self.tensors_met += done[key][1]
            return done[key][0]
        if self._depth > self._most_depth:
            raise limits.NESTING.error(self.label)
        done[key] = _PENDING
        before = self.tensors_met
        self._depth += 1
        result = self._meaning_of(node.name)(self, node) if kind is Call else self._convert(node)
        self._depth -= 1
        self.tensors_met += isinstance(result, Tensor)
        done[key] = (result, self.tensors_met > before, node)  # the node keeps its id taken
        return result

    def _meaning_of(self, name: str) -> Meaning:
        return self.meanings.get(name) or self.meanings.get(
            name.replace("numpy._core.", "numpy.core."), self.unknown
        )

    def _convert(self, node: Any) -> Any:
        if isinstance(node, dict):
            if _are_atoms(map(type, node)) and _are_atoms(map(type, node.values())):
                return dict(node)
            return dict(self.entries(node.items()))
        if isinstance(node, (list, tuple)):
            return type(node)([self.value(item) for item in node])
        if isinstance(node, Global):
            return Placeholder(node.name)
        return node.text() if isinstance(node, LongText) else node

    def entries(self, pairs: Any) -> list[tuple[Any, Any]]:
        """What a dict's parsed keys and values mean."""
        return [
            (key if type(key) is str else self._key(key), self.value(value)) for key, value in pairs
        ]

    def _key(self, node: Any) -> Any:
        key = self.value(node)
        if type(key) in _ATOMS or (type(key) is tuple and all(type(k) in _ATOMS for k in key)):
            return key
        return Placeholder(getattr(key, "name", "an object"))

    def data(self, node: Any, size: int) -> Blob:
        """An array's bytes, in whichever way this protocol spells them."""
        if type(node) is bytes:
            return Bytes(node, self.label)
        if isinstance(node, Call) and node.name == "_codecs.encode":
            text = node.arguments[0]
            if isinstance(text, LongText):
                return Deferred(size, self.label, lambda: self.latin1(text))
        if isinstance(node, LongText):
            return node.blob if node.python2 else self.latin1(node)
        data = node.encode("utf-8", "surrogateescape") if type(node) is str else self.value(node)
        if not isinstance(data, (bytes, Blob)):
            raise TypeError("an array has no bytes")
        return Bytes(data, self.label) if isinstance(data, bytes) else data

    def latin1(self, text: LongText) -> Blob:
        """Protocol 2 stores bytes as text: one UTF-8 character for each."""
        pieces: Iterator[str] = codecs.iterdecode(text.blob.chunks(), "utf-8", "replace")
        return self.spool.keep((piece.encode("latin-1", "ignore") for piece in pieces), self.label)


class _Measure:
    """Holds a tree to the limits, with shared parts counted at each use, as later walks will."""

    def __init__(self, label: str) -> None:
        self._label, self._most_depth, self._most = label, limits.NESTING.most, limits.VALUES.most
        self._known: dict[int, tuple[int, int]] = {}

    def of(self, node: Any, depth: int) -> tuple[int, int]:
        """A node's size and height."""
        if id(node) not in self._known:
            if depth > self._most_depth:
                raise limits.NESTING.error(self._label)
            values = node.values() if isinstance(node, dict) else node if is_branch(node) else ()
            size, height = len(values), 1
            for value in values:
                if isinstance(value, BRANCHES):
                    inner_size, inner_height = self.of(value, depth + 1)
                    size, height = size + inner_size, max(height, inner_height + 1)
            if size > self._most:
                raise limits.VALUES.error(self._label)
            self._known[id(node)] = size, height
        if depth + self._known[id(node)][1] > self._most_depth:
            raise limits.NESTING.error(self._label)
        return self._known[id(node)]


def attributes(call: Call) -> dict[Any, Any]:
    """An object's raw attributes. With __slots__, its state is a pair of dicts."""
    states = call.state if type(call.state) is tuple else (call.state,)
    merged: dict[Any, Any] = {}
    for state in states:
        if isinstance(state, Call):
            merged.update(state.entries or {})
        if isinstance(state, dict):
            merged.update(state)
    return merged


def unknown_object(reader: PickleInterpreter, call: Call) -> Any:
    """Its plain contents if it is a container or holds tensors; otherwise a placeholder."""
    if call.entries:
        return Record(call.name, reader.entries(call.entries.items()))
    if call.items:
        return reader.value(call.items)
    if call.name == "builtins.getattr":  # a bound method: its owner is not the checkpoint's state
        return Placeholder(f"the method {call.arguments[1]!s:.80}")
    before = reader.tensors_met
    record = Record(call.name, reader.entries(attributes(call).items()))
    if reader.tensors_met == before:
        record.update((str(index), reader.value(a)) for index, a in enumerate(call.arguments))
    if reader.tensors_met == before and not attributes(call):  # a state of its own making
        record = Record(call.name, [("state", reader.value(call.state))])
    if reader.tensors_met > before:
        return record
    if _ARRAY_CLASS.search(call.name.rpartition(".")[2]) and _holds_bytes(
        (call.arguments, call.state)
    ):
        return Unreadable(f"an array of the class {call.name:.80}")
    return Placeholder(call.name)


def _holds_bytes(node: Any, depth: int = 0) -> bool:
    """Return whether raw bytes lie among the first values of a call's arguments or its state."""
    if isinstance(node, (tuple, list, dict)) and depth < 4:
        values = islice(node.values() if isinstance(node, dict) else node, 16)
        return any(_holds_bytes(value, depth + 1) for value in values)
    return isinstance(node, (bytes, Blob)) or getattr(node, "name", "") == "_codecs.encode"


def _dict(reader: PickleInterpreter, call: Call) -> Record:
    record = Record(call.name)
    if call.arguments and isinstance(first := call.arguments[0], (dict, list)):
        record.update(reader.entries(first.items() if isinstance(first, dict) else first))
    record.update(reader.entries((call.entries or {}).items()))
    if call.state is not None:
        record.attributes = reader.tree(call.state)
    return record


def _namespace(reader: PickleInterpreter, call: Call) -> Record:
    return Record(call.name, reader.entries(attributes(call).items()))


def _config_container(reader: PickleInterpreter, call: Call) -> Any:
    content = reader.value(attributes(call).get("_content"))
    return Record(call.name, content) if isinstance(content, dict) else content


def _reconstructor(reader: PickleInterpreter, call: Call) -> Any:
    """Protocols 0 and 1 build every object through copyreg."""
    actual = Call(call.arguments[0], ())
    actual.state, actual.items, actual.entries = call.state, call.items, call.entries
    if isinstance(call.arguments[2], dict):
        actual.entries = call.arguments[2]
    return reader.value(actual)


def plain_value(reader: PickleInterpreter, call: Call) -> Placeholder:
    """A standard value that a pickle writer may write again as it came."""
    if call.items:
        call.arguments = (call.items,)
    return Placeholder(call.name, reader.tree(call.arguments))


def _encode(reader: PickleInterpreter, call: Call) -> bytes | Blob:
    text = call.arguments[0]
    return reader.latin1(text) if isinstance(text, LongText) else bytes(text.encode("latin-1"))


def _bytes(reader: PickleInterpreter, call: Call) -> Any:
    if len(call.arguments) == 2:
        return _encode(reader, call)
    return reader.value(call.arguments[0]) if call.arguments else b""


def _numpy_dtype(node: Any) -> tuple[DType | None, bool]:
    """The dtype, if it is a number's, and whether it is big-endian."""
    code = node.arguments[0]
    if isinstance(code, Global):  # ml_dtypes names its types
        return DTYPES.get(code.name.rpartition(".")[2]), False
    if code == "V2" and node.state[3] is None:  # two bytes that have no fields
        return BFLOAT16, False
    return BY_CODE.get(code), node.state[1] == ">"


def other_array(code: object) -> Placeholder | Unreadable:
    """Return what stands for a numpy array of a type that is no tensor's."""
    if isinstance(code, str) and re.match(r"[<>|]?[USMm]\d", code):
        return Placeholder("a numpy array of text or dates")
    return Unreadable(f"a numpy array of the type {code!s:.60}")


def _jax_array(reader: PickleInterpreter, call: Call) -> Any:
    """Its arguments are how numpy would rebuild it, and then that array's state."""
    return _array(reader, *call.arguments[2][-4:])


def _mlx_array(reader: PickleInterpreter, call: Call) -> Any:
    """Its state is a numpy array. A later release adds the number of its type."""
    tensor, *code = (
        reader.value(call.state) if type(call.state) is tuple else [reader.value(call.state)]
    )
    return tensor.retyped(BFLOAT16) if code == [_MLX_BFLOAT16] else tensor


def _array(reader: PickleInterpreter, shape: Any, type_node: Any, fortran: Any, data: Any) -> Any:
    dtype, big_endian = _numpy_dtype(type_node)
    if dtype is None:
        if isinstance(data, list):
            items = reader.value(data)
            return items[0] if shape == () and items else items
        return other_array(getattr(type_node.arguments[0], "name", type_node.arguments[0]))
    size = dtype.size * prod(checked_shape(shape, reader.label))
    return Stored.filling(reader.data(data, size), dtype, shape, bool(fortran), big_endian)


def _array_from_buffer(reader: PickleInterpreter, call: Call) -> Any:
    data, dtype, shape, order, *axis_order = call.arguments
    tensor = _array(reader, shape, dtype, order == "F", data)
    if order == "K" and isinstance(tensor, Tensor):
        if sorted(axis_order[0]) != list(range(len(shape))):
            raise ValueError("an array has impossible axes")
        return permute(tensor, axis_order[0])
    return tensor


def _numpy_scalar(reader: PickleInterpreter, call: Call) -> Any:
    code = call.arguments[0].arguments[0]
    if isinstance(code, str) and code.startswith("U"):
        return reader.data(call.arguments[1], 4 * int(code[1:])).read_all().decode("utf-32-le")
    tensor = _array(reader, (), call.arguments[0], False, call.arguments[-1])
    return tensor.numpy().item() if isinstance(tensor, Tensor) else Placeholder("a numpy value")


_MEANINGS: dict[str, Meaning] = {
    "builtins.dict": _dict,
    "collections.OrderedDict": _dict,
    "collections.defaultdict": _dict,
    "collections.Counter": _dict,
    "flax.core.frozen_dict.FrozenDict": _dict,
    "haiku._src.data_structures.FlatMap": _dict,
    "haiku._src.data_structures.FlatMapping": _dict,
    "jax._src.array._reconstruct_array": _jax_array,
    "jax._src.device_array.reconstruct_device_array": _jax_array,
    "mlx.core.array": _mlx_array,
    "builtins.tuple": lambda reader, call: tuple(reader.value(call.arguments[0])),
    "builtins.set": plain_value,
    "builtins.complex": plain_value,
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
    "_codecs.encode": _encode,
    "copy_reg._reconstructor": _reconstructor,
    "copyreg._reconstructor": _reconstructor,
    "argparse.Namespace": _namespace,
    "types.SimpleNamespace": _namespace,
    "omegaconf.dictconfig.DictConfig": _config_container,
    "omegaconf.listconfig.ListConfig": _config_container,
    **{
        f"omegaconf.nodes.{kind}Node": lambda reader, call: reader.value(attributes(call)["_val"])
        for kind in ("Any", "String", "Integer", "Float", "Boolean")
    },
    "numpy.core.multiarray._reconstruct": lambda reader, call: (
        _array(reader, *call.state[-4:]) if type(call.state) is tuple else Placeholder(call.name)
    ),
    "numpy.core.numeric._frombuffer": _array_from_buffer,
    "numpy.core.multiarray.scalar": _numpy_scalar,
}
