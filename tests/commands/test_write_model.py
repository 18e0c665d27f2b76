"""What --write-model does with no framework. `integration/codegen` has the rest."""

from pathlib import Path

import pytest

import weightferry

SHAPES = Path(__file__).parents[2] / "examples/shapes.pt"


@pytest.mark.parametrize(
    ("dst", "flags", "message"),
    [
        ("out/", {"to": "flax"}, "one of mindspore, oneflow, paddle"),
        ("out.pdparams", {}, "needs a folder"),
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


@pytest.mark.parametrize(
    ("to", "suggests"), [("paddle", True), ("oneflow", True), ("mindspore", True), ("hf", False)]
)
def test_weights_with_no_loader_suggest_it(tmp_path, to, suggests):
    report = weightferry.convert(SHAPES, f"{tmp_path}/out/", to=to)
    assert ("--write-model" in report["verdict"]["text"]) == suggests
