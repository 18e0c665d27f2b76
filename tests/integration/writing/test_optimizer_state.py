"""Five steps in one framework, a conversion, and five more in each."""

import json
from itertools import permutations, product

import numpy as np
import pytest
from support.frameworks import run_script

import converter

pytestmark = pytest.mark.integration

SUFFIXES = {"torch": ".pt", "paddle": ".pdparams", "oneflow": ""}
SETTINGS = {
    "SGD": {"momentum": 0.9, "weight_decay": 0},
    "Adam": {"weight_decay": 0},
    "AdamW": {"weight_decay": 0.1},
}
CASES = [(*route, kind) for route, kind in product(permutations(SUFFIXES, 2), SETTINGS)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("resuming"), {}

    def path(framework, *words):
        return str(folder / ("-".join((framework, *words)) + SUFFIXES[framework]))

    def train(framework, jobs):
        (folder / "jobs.json").write_text(json.dumps(list(jobs.values())))
        results.update(
            zip(jobs, run_script(framework, "train_on.py", framework, folder / "jobs.json"))
        )

    for own in SUFFIXES:
        train(
            own,
            {
                (own, k): {
                    "action": "start",
                    "kind": k,
                    "path": path(own, k),
                    "fresh": path(own, k, "fresh"),
                }
                for k in SETTINGS
            },
        )
    for source, target, kind in CASES:
        # torch and OneFlow name their layers alike, so between them no template is needed.
        like = path(target, kind, "fresh") if "paddle" in (source, target) else None
        given = SETTINGS[kind] if source == "paddle" else {}
        converter.convert(
            path(source, kind),
            path(target, kind, source),
            target,
            like=like,
            with_optimizer=True,
            set=given,
        )
    for own in SUFFIXES:
        jobs = {
            (*case, action): {
                "action": action,
                "kind": case[2],
                "path": path(own, case[2], case[0]),
            }
            for case, action in product(CASES, ("resume", "forget"))
            if case[1] == own
        }
        train(own, jobs)
    return results


def gap(first, second):
    return max(
        np.abs(np.subtract(first[key], second[key])).max()
        for key in ("losses", "weights", "prediction")
    )


@pytest.mark.parametrize(("source", "target", "kind"), CASES)
def test_training_goes_on_as_it_would_have(runs, source, target, kind):
    resumed = runs[source, target, kind, "resume"]
    assert gap(runs[source, kind], resumed) < 1e-5
    assert resumed["epoch"] == 5
    assert gap(runs[source, kind], runs[source, target, kind, "forget"]) > 1e-3
