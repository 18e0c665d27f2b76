"""The cases of tests/data/faults that need no framework."""

import pytest
from support.fault_cases import CASES, RUN_MODELS, check_case


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name not in RUN_MODELS], ids=lambda case: case.name
)
def test_fault_gives_what_it_must(case, tmp_path):
    check_case(case, tmp_path, WEIGHTFERRY_ENVS=str(tmp_path / "none"))
