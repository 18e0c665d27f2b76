"""Inputs on which a release was wrong or lost a file, each with what it must do instead."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import assert_same_tensors

import converter

CASES = sorted((Path(__file__).parents[1] / "data" / "faults").iterdir())


def shell(script, folder):
    define = f'weightferry() {{ "{sys.executable}" -m converter "$@"; }}; '
    variables = {**os.environ, "WEIGHTFERRY_ENVS": str(folder / "none")}
    argv = ["bash", "-c", define + script]
    return subprocess.run(
        argv, cwd=folder, env=variables, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_fault_gives_what_it_must(case, tmp_path):
    want, folder = json.loads((case / "expected.json").read_text()), tmp_path / "case"
    shutil.copytree(case, folder)
    assert shell(want.get("setup", ""), folder).returncode == 0
    before = {name: (folder / name).read_bytes() for name in want.get("untouched", ())}
    done = shell(want["run"], folder)
    said = done.stdout + done.stderr
    assert "Traceback" not in said and done.returncode in want.get("exit", range(3)), said
    assert re.search(want.get("says", ""), said), said
    assert not re.search(want.get("never_says", "(?!)"), said), said
    assert {name: (folder / name).read_bytes() for name in before} == before
    if "equal" in want:
        assert_same_tensors(*(converter.load(folder / name) for name in want["equal"]))
