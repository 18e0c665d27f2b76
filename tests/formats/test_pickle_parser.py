"""The kernel takes a pickle's usual opcodes. It must give what the parser alone gives."""

import pickle
import random
from collections import OrderedDict

import numpy as np
import pytest
from support.builders import SAMPLES

from converter import ConverterError
from converter.formats.pickles.parser import Call, Global, LongText, Persistent, Pickle
from converter.tensors import kernel
from converter.tensors.blobs import Blob, Bytes

pytestmark = pytest.mark.skipif(not kernel.is_native(), reason="there is no C kernel")


def spelled(node, depth=0):
    """A parsed node as plain values."""
    if depth > 12:
        return "deep"
    if isinstance(node, Call):
        node = ["call", node.name, node.arguments, node.state, node.items, node.entries]
    elif isinstance(node, (Global, Persistent, LongText)):
        node = [type(node).__name__, *(getattr(node, slot) for slot in node.__slots__)]
    elif isinstance(node, dict):
        node = ["dict", *node.items()]
    if isinstance(node, (list, tuple)):
        return type(node).__name__, [spelled(own, depth + 1) for own in node]
    return node.read_all() if isinstance(node, Blob) else repr(node)


def outcome(data, which):
    kernel.select(which)
    try:
        parsed = Pickle(Bytes(data, "a"))
        return spelled([parsed.root, parsed.persistent]), parsed.globals, parsed.end
    except ConverterError as error:
        return str(error)
    finally:
        kernel.select("")


def examples():
    shared = ("größe", -(1 << 31), 65535, 255, None, True, False, b"x" * 255, "y" * 256, ())
    arrays = OrderedDict((f"{n}.weight", np.full((2, n), n, "f4")) for n in range(3))
    return [pickle.dumps([shared, arrays, shared], protocol) for protocol in range(6)]


@pytest.mark.parametrize("protocol", range(2, 6))
def test_plain_values_are_those_that_python_pickled(protocol):
    texts = [f"name {n}" for n in range(70_000)]  # past every width of the memo, and every buffer
    values = [texts, [(n, -n, text, {}, [()]) for n, text in enumerate(texts)]]
    assert Pickle(Bytes(pickle.dumps(values, protocol), "a")).root == values


def test_real_files_parse_alike():
    found = [path.read_bytes() for path in SAMPLES.rglob("*") if path.is_file()]
    pickles = [data for data in found if data[:1] == b"\x80"]
    assert len(pickles) > 10
    for data in pickles + examples():
        assert outcome(data, "") == outcome(data, "numpy")


def test_damaged_pickles_parse_or_fail_alike():
    chance, sound, errors = random.Random(0), examples()[2:], 0
    opcodes = b"N\x88KMJ\x8cXCB\x8e(t)\x85\x86\x87]}\x94qrhjcR\x81bQ012\0\xff"
    for _ in range(4000):
        data = bytearray(chance.choice(sound))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(2)] = [chance.choice(opcodes)]
        result = outcome(bytes(data), "")
        assert result == outcome(bytes(data), "numpy"), bytes(data)
        errors += isinstance(result, str)
    assert 500 < errors < 3900
