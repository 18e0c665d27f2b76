"""Converts a small random model of each type, and judges it by its modules' classes."""

import re
import shutil
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import weightferry
from support.frameworks import CHECKOUT, run_script

TARGETS = {"paddle": "out.pdparams", "tensorflow": "out.ckpt"}


class Outcome(NamedTuple):
    label: str
    to: str
    verdict: str  # right, named, wrong, asked, unbuilt or unsaved; forward parity judges the named
    detail: str = ""


def model_types(folder):
    """Every type of the installed libraries, whether or not the catalogue has it."""
    types = run_script("torch", "save_survey_models.py", folder, PYTHONPATH=CHECKOUT)
    return [f"{library}/{name}" for library, names in types.items() for name in names]


def wrong_tensors(expected, to, written):
    """Each key of `expected` is a target, a tensor of the source, and a pattern of its new name."""
    by_shape = defaultdict(dict)
    for name, array in written.items():
        by_shape[array.shape][name.replace("/", ".")] = array
    for key, want in expected.items():
        target, source, pattern = key.split()
        if target == to:
            is_folded = "parametrizations" in source or source.endswith(("_g", "_v"))
            fits = re.compile(pattern).fullmatch
            named = (own for name, own in by_shape[want.shape].items() if fits(name))
            if not any(np.allclose(own, want, 1e-5 * is_folded, 0) for own in named):
                yield source


def judged(source, expected, to, with_config):
    target = source.parent / f"{source.name}-out" / TARGETS[to]
    if not with_config:
        (source / "config.json").unlink(missing_ok=True)
    try:
        report = weightferry.convert(source, target, to)
    except weightferry.ConverterError as error:
        return "asked", str(error)[:400]
    if report.mapping["architecture"]:
        return "named", report.mapping["description"]
    wrong = list(wrong_tensors(expected, to, weightferry.load(target)))
    return ("wrong", " ".join(wrong[:4])) if wrong else ("right", "")


def survey(folder, labels):
    """Each is also tried without its config, under the target's name with `-bare`."""
    outcomes = []
    for label, state in run_script(
        "torch", "save_survey_models.py", folder, *labels, PYTHONPATH=CHECKOUT
    ).items():
        if state != "saved":
            outcomes += [Outcome(label, to, *state.split(": ", 1)) for to in TARGETS]
            continue
        expected = dict(np.load(folder / f"{label}.npz"))
        for suffix in ("", "-bare"):
            for to in TARGETS:
                outcome = judged(folder / label, expected, to, with_config=not suffix)
                outcomes.append(Outcome(label, to + suffix, *outcome))
                shutil.rmtree(folder / f"{label}-out", ignore_errors=True)
        shutil.rmtree(folder / label)
        (folder / f"{label}.npz").unlink()
    return outcomes
