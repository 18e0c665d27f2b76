"""Runs a script under a real framework. A missing framework is an error, never a skip."""

import json
import os
import random
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest

from converter.frameworks import environments

CHECKOUT = str(Path(__file__).parents[2])
SCRIPTS = Path(__file__).parents[1] / "integration" / "scripts"

# torch, with the libraries that quantise, adapt and shard. `.ci/writers` builds it.
WRITERS = environments.Interpreter(str(Path(__file__).parents[2] / ".venv-writers/bin/python"), "")

# For each convention, a name and a format that its libraries load.
OUTPUTS = {
    "torch": ("out.pt", "torch"),
    "oneflow": ("out", "oneflow"),
    "paddle": ("out.pdparams", "paddle"),
    "tensorflow": ("out.ckpt", "tensorflow"),
    "keras": ("out.h5", "keras"),
    "keras3": ("out.weights.h5", "keras"),
    "mindspore": ("out.ckpt", "mindspore"),
    "flax_params": ("out.msgpack", "flax"),
}


def run_script(framework, script, *arguments, **variables):
    """Returns what the script printed after `RESULT`, as JSON."""
    interpreter = environments.find(framework) if framework != "writers" else WRITERS
    done = subprocess.run(
        [interpreter.python, "-B", SCRIPTS / script, *map(str, arguments)],
        env={**interpreter.variables(), **variables},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return (
        json.loads(done.stdout.rpartition("RESULT")[2].splitlines()[0])
        if "RESULT" in done.stdout
        else None
    )


def written_by(framework, script, *arguments, **variables):
    """A module's fixture: the folder that a script fills. It is the script's last argument."""

    @pytest.fixture(scope="module")
    def saves(tmp_path_factory):
        folder = tmp_path_factory.mktemp("saves")
        run_script(framework, script, *arguments, folder, **variables)
        return folder

    return saves


def assert_forward_parity(report):
    assert report.ok and report.level == "forward", str(report)
    assert [level["status"] for level in report.levels.values()] == ["passed"] * 3, str(report)


def record(**result):
    """One line for tests/integration/parity_table.py, where WEIGHTFERRY_PARITY_LOG names a file."""
    if log := os.environ.get("WEIGHTFERRY_PARITY_LOG"):
        with open(log, "a") as file:
            print(json.dumps(result), file=file)


def printed_lines(report):
    """The lines that a conversion's summary gives for loading its output."""
    after = str(report).partition("Load it with:\n")[2].splitlines()
    return [line[2:] for line in takewhile(lambda line: line.startswith("  "), after)]


def use_folders(framework, folder, jobs):
    """What each model gives, once its framework has run a job's `lines`."""
    (listing := folder / f"{framework}.json").write_text(json.dumps(jobs))
    return run_script(framework, "use_folders.py", framework, listing)


# The layouts that cannot express their architecture's usual model, and the model that they get.
SUITED = {
    "bart/kerashub": "bart+even",
    "whisper/kerashub": "whisper+even",
    "t5/kerashub": "t5+even",
    "resnet/mindone-folder": "resnet+transformers",
    "deberta_v2/kerashub": "deberta_v2+v3",
}


def cell_of(architecture, layout, head, most=2):
    """CI runs a seeded sample of each layout's heads, and fewer where a library is slow."""
    heads = random.Random(str(layout)).sample(list(layout.heads), len(layout.heads))
    is_sampled = head in heads[: 1 if layout.name in ("flax", "mindone-folder") else most]
    marks = () if is_sampled else pytest.mark.survey
    return pytest.param(f"{SUITED.get(str(layout), architecture)}.{head}", layout.name, marks=marks)
