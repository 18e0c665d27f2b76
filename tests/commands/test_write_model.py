"""What --write-model does with no framework. `integration/codegen` has the rest."""

from pathlib import Path

import pytest

import weightferry
from converter.codegen.targets import targets
from converter.formats.file_names import WRITTEN_MODELS_MARK

SHAPES = Path(__file__).parents[2] / "examples/shapes.pt"


@pytest.mark.parametrize(
    ("dst", "flags", "message"),
    [
        ("out/", {"to": "flax"}, "one of keras, mindspore, nnx, oneflow, paddle"),
        ("out.pdparams", {}, "needs a folder"),
        ("out.weights.h5", {}, "needs a folder"),
        ("out/", {"to": "kerashub"}, "writes no model for kerashub"),
        ("out/", {"to": "paddle", "max_shard_size": "1MB"}, "not go with --max-shard-size"),
        ("out/", {"to": "paddle", "select": "."}, "not go with --select"),
    ],
)
def test_what_does_not_go_with_it_is_refused(tmp_path, dst, flags, message):
    with pytest.raises(weightferry.UsageError, match=message):
        weightferry.convert(SHAPES, f"{tmp_path}/{dst}", write_model=True, **flags)
    assert not list(tmp_path.iterdir())


def test_a_missing_framework_is_named(tmp_path, no_frameworks):
    with pytest.raises(weightferry.NotInstalledError, match="envs install"):
        weightferry.convert(SHAPES, tmp_path / "out", to="paddle", write_model=True)


@pytest.mark.parametrize(("to", "suggests"), [*((to, True) for to in targets()), ("hf", False)])
def test_weights_with_no_loader_suggest_it(tmp_path, to, suggests):
    report = weightferry.convert(SHAPES, f"{tmp_path}/out/", to=to, flatten="9.weight=16")
    assert ("--write-model" in report["verdict"]["text"]) == suggests


@pytest.mark.parametrize(("to", "weights"), [("keras", "model.weights.h5"), ("nnx", "_METADATA")])
def test_later_weights_go_where_a_written_model_loads_them(tmp_path, to, weights):
    source, out = tmp_path / "source", tmp_path / "out"
    for folder in (source, out):
        folder.mkdir()
    weightferry.convert(SHAPES, source / "model.safetensors")
    (source / "tokenizer.json").write_text("{}")
    (out / "model.py").write_text(code := f'"""{WRITTEN_MODELS_MARK}"""')
    for _ in range(2):
        flags = {"mapping": "kinds", "flatten": "9.weight=16", "force": True}
        weightferry.convert(source, out, to=to, **flags)
    names = {path.name for path in out.iterdir()}
    assert {weights, "tokenizer.json"} <= names and "tf_model.h5" not in names
    assert (out / "model.py").read_text() == code
    assert weightferry.verify(source, out, "weights", mapping="kinds", flatten="9.weight=16").ok
