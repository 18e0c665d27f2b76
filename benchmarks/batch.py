"""500 small checkpoints and 8 large ones, beside `cp -r` and a loop over the hand script.

An argument names another release's `weightferry`, which then runs too.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import WEIGHTFERRY, Measure, once, show, side_by_side, warm

from converter.frameworks import environments

PYTHON = environments.find("torch").python
MAKE = """
import sys, torch
width = int(sys.argv[2])
model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(20)))
torch.save(model.state_dict(), sys.argv[1])
"""
# It pickles as paddle.save does, which spares it the import of Paddle.
LOOP = """
import pathlib, pickle, sys, torch
for path in pathlib.Path(sys.argv[1]).glob("*.pt"):
    arrays = {name: tensor.t().contiguous().numpy() for name, tensor in torch.load(path).items()}
    with open(f"{sys.argv[2]}/{path.stem}.pdparams", "wb") as file:
        pickle.dump(arrays, file, 4)
"""
# The floor: two processes that only read, sum, transpose and write, with the kernel's own loops.
# With one more argument they also parse each zip and its pickle, by the standard library.
BARE = """
import os, pathlib, pickle, sys, zipfile
from converter.tensors import checksums, geometry, kernel
class Reader(pickle.Unpickler):
    def find_class(self, module, name):
        return super().find_class(module, name) if module == "collections" else lambda *own: own
    def persistent_load(self, key):
        return key
width, half = int(sys.argv[3]), int(not os.fork())
matrix = geometry.geometry_of(4, (width, width), (1, width))
stored, turned = (memoryview(bytearray(matrix.nbytes)) for _ in range(2))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir())[half::2]:
    with open(path, "rb") as source, open(f"{sys.argv[2]}/{path.name}", "wb") as out:
        if sys.argv[4:]:
            Reader(zipfile.ZipFile(source).open("0/data.pkl")).load()
        os.posix_fallocate(out.fileno(), 0, 20 * matrix.nbytes)
        for at in range(0, 20 * matrix.nbytes, matrix.nbytes):
            kernel.gather(source.fileno(), at, 0, matrix.nbytes, stored)
            checksums.CRC32.of(stored)
            kernel.pack(turned, stored, matrix)
            kernel.write(out.fileno(), at, turned, 1 << 17)
half or os.wait()
"""

for count, width, rounds in ((500, 250, 6), (8, 2500, 3)):
    with tempfile.TemporaryDirectory() as folder:
        zoo, out = Path(folder, "zoo"), Path(folder, "out")
        zoo.mkdir()
        once([PYTHON, "-c", MAKE, zoo / "0.pt", width])
        for number in range(1, count):
            shutil.copyfile(zoo / "0.pt", zoo / f"{number}.pt")
        os.sync()
        batch = [WEIGHTFERRY, "batch", zoo, "--out", out, "--to"]
        commands = {
            "`cp -r`": ["cp", "-r", zoo, out],
            "to safetensors": [*batch, "safetensors"],
            "to Paddle": [*batch, "paddle"],
            "to Paddle, on one worker": [*batch, "paddle", "--jobs=1"],
            "only finding and checking the items": [*batch, "paddle", "--dry-run"],
            "only the bytes' work": [sys.executable, "-c", BARE, zoo, out, width],
            "the same, and parsing": [sys.executable, "-c", BARE, zoo, out, width, "parse"],
        }
        if sys.argv[1:]:
            commands["to Paddle, by the other"] = [sys.argv[1], *commands["to Paddle"][1:]]
        measures = side_by_side(commands, rounds, partial(warm, zoo, out))
        measures |= side_by_side(
            {"to Paddle: hand script": [PYTHON, "-c", LOOP, zoo, out]}, 1, partial(warm, zoo, out)
        )
        warm(zoo, out)
        once(commands["to Paddle"])
        measures["to Paddle: second run"] = Measure.of(
            [once(commands["to Paddle"]) for _ in range(5)]
        )
        show(f"{count} x {(zoo / '0.pt').stat().st_size / 1e6:.0f} MB", measures)
