"""The format adapter."""

import json

import numpy as np

from converter.formats.checkpoint import Checkpoint
from converter.formats.known_formats import Format
from converter.tensors import dtypes
from converter.tensors.tensor import InMemory

FORMAT = Format("toy", "toy_format", "toy", (".toy",))
DTYPES = (dtypes.DTYPES["float32"],)


def sniff(source):
    return source.head.startswith(b'{"toy"')


def read(source):
    lists = json.loads(source.file.read_all())["toy"]
    return Checkpoint("toy", {n: InMemory(np.array(own, "f4")) for n, own in lists.items()}, "toy")


def write(tensors, output):
    lists = {name: tensor.numpy().tolist() for name, tensor in tensors.items()}
    output.file().write(json.dumps({"toy": lists}).encode())
