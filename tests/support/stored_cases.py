"""Checks of quantised, adapted and sharded saves against what their own libraries make of them.

The plain tests run them on tests/data/saves, and the integration tests on fresh saves.
"""

import json
import shutil
from pathlib import Path

import pytest

import converter

SAVES = Path(__file__).parents[1] / "data" / "saves"
FLAX_SAVES = ["msgpack", "msgpack of params", "msgpack of a train state", "msgpack in chunks",
              "orbax", "orbax in files", "orbax with zarr3", "orbax over devices", "orbax run",
              "nnx", "nnx in training"]  # fmt: skip
# Relative to a tensor's largest value. These libraries round a scale or a sum once more than we do.
_ONE_STEP = {"float32": 2e-6, "float16": 1e-3, "bfloat16": 8e-3}


def assert_matches(found, case, exactly=True):
    """Against the case's `expected` file."""
    expected = converter.load(next(case.glob("expected.*")))
    assert sorted(found) == sorted(expected)
    for name, wanted in expected.items():
        own = found[name]
        assert (name, own.dtype, own.shape) == (name, wanted.dtype, wanted.shape)
        allowed = 0 if exactly else _ONE_STEP[own.dtype.name] * float(abs(wanted).max())
        assert abs(own.astype("f8") - wanted.astype("f8")).max() <= allowed, name


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def with_head(tensors, case):
    """A file leaves out an output layer that is tied, and a state dict lists it."""
    if "lm_head.weight" not in converter.load(next(case.glob("expected.*"))):
        return tensors
    embedding = next(name for name in tensors if "wte" in name or "embed" in name)
    return {"lm_head.weight": tensors[embedding], **tensors}


def copy_of(case, folder):
    """A sample, for a test that changes it."""
    return Path(shutil.copytree(SAVES / case, folder / "sample"))


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def edit_tensors(path, changes):
    """None removes a tensor."""
    tensors = {**converter.load(path), **changes}
    converter.save({n: own for n, own in tensors.items() if own is not None}, path, force=True)


def refused(source, folder, match, error=converter.SourceError, **flags):
    """A conversion must fail so, and write nothing."""
    with pytest.raises(error, match=match):
        converter.convert(source, folder / "out", "hf", **flags)
    assert not (folder / "out").exists()
