"""Coverage-guided fuzzing of every parser. Anything but a ConverterError is a finding.

pip install atheris
python tests/fuzz/fuzz_formats.py CORPUS_FOLDER -max_total_time=600 -timeout=10

An input's first byte picks a file of a sample checkpoint, and the rest replaces that file. Zip and
TensorFlow checksums are switched off, or no change would get past them.
"""

import importlib
import json
import pkgutil
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["converter"]):
    import converter
    from converter.formats.containers import table
    from converter.tensors import blobs, checksums

    for module in pkgutil.walk_packages(converter.__path__, "converter."):
        if module.name.split(".")[1] in ("core", "formats", "engine"):
            importlib.import_module(module.name)

blobs.Checked.check = lambda self: None
table.unmask = lambda masked: 0
table.CRC32C = checksums.CRC32C._replace(of=lambda data: 0)

scratch = tempfile.TemporaryDirectory()
samples = Path(
    shutil.copytree(Path(__file__).parents[1] / "data/checkpoints", f"{scratch.name}/samples")
)
TARGETS = [
    (path, case / json.loads((case / "expected.json").read_text())["input"], path.read_bytes())
    for case in sorted(samples.iterdir())
    # HDF5 is parsed by its own library, which gives no coverage.
    if not case.name.startswith(("refuse", "keras"))
    for path in sorted(case.rglob("*"), key=lambda path: (len(path.parts), path))[:6]
    if path.is_file() and path.name != "expected.json"
]


def run(data):
    if not data:
        return
    path, source, original = TARGETS[data[0] % len(TARGETS)]
    path.write_bytes(data[1:])
    try:
        with suppress(converter.ConverterError):
            str(converter.inspect(source))
        with suppress(converter.ConverterError):
            converter.convert(source, f"{scratch.name}/out.pt", select=".", force=True)
    finally:
        path.write_bytes(original)


corpus = Path(sys.argv[1])
corpus.mkdir(exist_ok=True)
for number, (_, _, original) in enumerate(TARGETS):
    (corpus / f"sample-{number}").write_bytes(bytes([number]) + original)
atheris.Setup(sys.argv, run)
atheris.Fuzz()
