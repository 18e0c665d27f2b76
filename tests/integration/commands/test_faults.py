"""The cases of tests/data/faults that run models."""

import json

import pytest
from support.fault_cases import CASES, RUN_MODELS, check_case
from support.frameworks import run_script

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name in RUN_MODELS], ids=lambda case: case.name
)
def test_fault_gives_what_it_must(case, tmp_path):
    check_case(case, tmp_path)


def test_transformers_loads_the_outputs_as_the_models_that_they_must_be(tmp_path):
    folders = []
    for case in CASES:
        if names := json.loads((case / "expected.json").read_text()).get("loads_like"):
            check_case(case, tmp_path / case.name)
            folders += [tmp_path / case.name / "case" / name for name in names]
    differences = run_script("torch", "compare_folders.py", *folders)
    assert len(differences) >= 5 and not any(differences), differences
