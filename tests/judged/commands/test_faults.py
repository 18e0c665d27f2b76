"""The cases of tests/data/faults that run models."""

import pytest
from fault_cases import CASES, RUN_MODELS, check_case

pytestmark = pytest.mark.judged


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name in RUN_MODELS], ids=lambda case: case.name
)
def test_fault_gives_what_it_must(case, tmp_path):
    check_case(case, tmp_path)
