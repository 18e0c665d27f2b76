"""Our HDF5 writer and the C path of the pickle parser, each beside the plain way.

Each is worth its code only while it is at least 1.5 times as fast on the case that it exists for.
"""

from __future__ import annotations

import sys
import tempfile
import timeit
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import emptied, show, side_by_side

import weightferry
from converter.formats.pickles.parser import Pickle
from converter.tensors import kernel
from converter.tensors.blobs import Bytes

OURS = "import sys, weightferry as w; w.save(w.load(sys.argv[1]), sys.argv[2])"
WITH_H5PY = """
import sys, h5py, weightferry, converter.commands.arrays
with h5py.File(sys.argv[2], "w") as file:
    for name, array in weightferry.load(sys.argv[1]).items():
        file[name] = array
"""
MODELS = {"20 small tensors": (20, 256), "20,000 small tensors": (20_000, 256)}


def writers(folder: Path) -> None:
    for title, (count, size) in MODELS.items():
        source, out = folder / f"{count}.safetensors", folder / "out"
        weightferry.save({f"l{n}/vars/0": np.full(size, n, "f4") for n in range(count)}, source)
        commands = {
            name: [sys.executable, "-c", script, source, out / "model.weights.h5"]
            for name, script in (("our writer", OURS), ("h5py", WITH_H5PY))
        }
        show(title, side_by_side(commands, 7, partial(emptied, out)))


def parsers(folder: Path) -> None:

    source = folder / "experts.pt"
    weightferry.save({f"experts.{n}.weight": np.ones(4, "f4") for n in range(100_000)}, source)
    with zipfile.ZipFile(source) as archive:
        index = archive.read(next(name for name in archive.namelist() if name.endswith(".pkl")))
    print("\n| the pickle of 100,000 tensors | best |\n|---|---|")
    for name in ("fastest", "numpy"):
        kernel.select(name)
        seconds = min(timeit.repeat(lambda: Pickle(Bytes(index, "index")), number=1, repeat=5))
        print(f"| {'with the C path' if name == 'fastest' else 'in Python'} | {seconds:.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        writers(Path(scratch))
        parsers(Path(scratch))
