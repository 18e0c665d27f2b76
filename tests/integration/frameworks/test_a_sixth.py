"""A new framework is a folder, a convention and an adapter. `sixth/` only adds files to a copy."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.builders import assert_same_tensors, command, layer, saved, weights

import weightferry

pytestmark = pytest.mark.integration

SIXTH, CHECKOUT = Path(__file__).parent / "sixth", Path(__file__).parents[3]
TRAINED = weights(layer("first", 4, 4) | layer("second", 2, 4))
MODELS = ("--source-model=models.py:in_torch", "--target-model=models.py:in_toy")


@pytest.fixture
def run(tmp_path):
    for package in ("converter", "mappings"):
        shutil.copytree(CHECKOUT / package, tmp_path / package)
    shutil.copytree(SIXTH, tmp_path, dirs_exist_ok=True)
    saved(tmp_path, TRAINED)
    variables = {**os.environ, "PYTHONPATH": str(tmp_path)}
    return lambda *arguments: command(*arguments, cwd=tmp_path, env=variables)


def test_it_is_listed_written_read_and_verified(run, tmp_path):
    assert "toy" in run("envs", "list").stdout
    checking = ("--level=forward", "--input-shape=3x4", *MODELS)
    done = run("convert", "source.pt", "out.toy", *checking, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["verification"]["levels"]["load"]["judge"] == "toy 0.1"

    assert run("convert", "out.toy", "back.pt").returncode == 0
    assert_same_tensors(weightferry.load(tmp_path / "back.pt"), TRAINED)

    # Its forward check can fail: here the square matrix is left the wrong way round.
    wrong = ("--keep=first.weight", "--rename=first.weight=first.w", "--rename=first.bias=first.b")
    done = run("convert", "source.pt", "wrong.toy", *wrong, "--keep=first.b", *checking, "--json")
    forward = json.loads(done.stdout)["verification"]["levels"]["forward"]
    assert done.returncode == 1 and forward["status"] == "failed"
