"""A saved plan holds all that the forward check needs, and serves other values than its own."""

from pathlib import Path

import pytest
from support.builders import bert, converted, saved, weights
from support.frameworks import assert_forward_parity

import weightferry

pytestmark = pytest.mark.integration

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_known_model_is_proved_from_its_plan(tmp_path):
    plan, output = tmp_path / "plan.json", tmp_path / "later.pdparams"
    converted(tmp_path, bert(), set={"heads": 2}, save_plan=plan)
    later = weights({name: own.shape for name, own in bert().items()}, seed=5)
    source = saved(tmp_path, {name: 0.4 * own for name, own in later.items()}, "later.pt")
    weightferry.convert(source, output, plan=plan)
    assert_forward_parity(weightferry.verify(source, output, plan=plan))


def test_a_port_is_proved_from_its_plan_without_the_template(tmp_path):
    source, plan = EXAMPLES / "shapes.pt", tmp_path / "plan.json"
    template = saved(tmp_path, weightferry.load(EXAMPLES / "shapes_fresh.pdparams"), "t.pdparams")
    weightferry.convert(source, tmp_path / "out", like=template, save_plan=plan, dry_run=True)
    template.unlink()
    report = weightferry.convert(
        source,
        tmp_path / "out.pdparams",
        plan=plan,
        verify=True,
        source_model=f"{EXAMPLES}/shapes_model.py:in_torch",
        target_model=f"{EXAMPLES}/shapes_model.py:ported",
        input_shape="2x1x16x16",
    )
    assert_forward_parity(report.verification)
