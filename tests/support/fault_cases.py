"""Inputs on which a release was wrong or lost a file, each with what it must do instead."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import converter
from support.builders import assert_same_tensors

CASES = sorted((Path(__file__).parents[1] / "data" / "faults").iterdir())
RUN_MODELS = (
    "onnx-folder", "scalar-scale", "dinov2-real-size", "forgotten-relu", "nested-output",
    "resize-unrun-table", "training-heads", "concat-order", "dict-input", "hidden-import-error",
    "named-paddle-parameters", "parameters-read-early", "training-settings", "weight-norm",
)  # fmt: skip


def shell(script, folder, variables):
    define = f'weightferry() {{ "{sys.executable}" -m converter "$@"; }}; '
    argv = ["bash", "-c", define + script]
    return subprocess.run(
        argv, cwd=folder, env=variables, capture_output=True, text=True, timeout=300
    )


def check_case(case, tmp_path, **variables):
    """Runs a case in a copy of its folder, with our `python` first on the PATH."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    variables = {**os.environ, "PATH": path, **variables}
    want, folder = json.loads((case / "expected.json").read_text()), tmp_path / "case"
    shutil.copytree(case, folder)
    assert shell(want.get("setup", ""), folder, variables).returncode == 0
    before = {name: (folder / name).read_bytes() for name in want.get("untouched", ())}
    done = shell(want["run"], folder, variables)
    said = done.stdout + done.stderr
    assert "Traceback" not in said and done.returncode in want.get("exit", range(3)), said
    assert re.search(want.get("says", ""), said), said
    assert not re.search(want.get("never_says", "(?!)"), said), said
    assert {name: (folder / name).read_bytes() for name in before} == before
    if "equal" in want:
        assert_same_tensors(*(converter.load(folder / name) for name in want["equal"]))
