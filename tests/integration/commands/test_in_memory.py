"""The Python API on state dicts, functions and live models."""

import json
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from support.frameworks import CHECKOUT, run_script
from support.library_pairs import CODE, Bench, Pair

import weightferry
from converter.frameworks import environments

pytestmark = pytest.mark.integration

FRAMEWORKS = {
    "paddle": "paddle", "keras": "tensorflow", "linen": "jax", "mlx": "mlx", "nnx": "jax",
    "tfkeras": "tensorflow",
}  # fmt: skip
KINDS = [
    pytest.param(kind, marks=[pytest.mark.survey] * (at > 3)) for at, kind in enumerate(FRAMEWORKS)
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_live_model_is_ported_into_another(kind, tmp_path):
    [with_torch] = Path(environments.home("torch")).glob("lib/*/site-packages")
    path = json.dumps([CHECKOUT, sysconfig.get_path("purelib"), str(with_torch)])
    models = CODE / "training.py"
    seen = run_script(FRAMEWORKS[kind], "in_a_notebook.py", kind, models, tmp_path, OUR_PATH=path)
    assert len(seen) > 10 and [name for name, is_so in seen.items() if not is_so] == []


def test_functions_serve_where_no_framework_is_imported(tmp_path):
    pair, width = Pair("torch_plain", "torch_plain", "floats 2 8"), 8
    (tmp_path / "m.py").write_text(
        "from torch.nn import Linear\ntorch_plain = lambda: Linear(8, 3)"
    )
    bench = Bench(tmp_path, [pair], "../" * 40 + f"{tmp_path}/m.py:{{library}}_{{model}}")
    weights = dict(weightferry.load(bench.source(pair)))

    def in_paddle():
        import paddle

        return paddle.nn.Sequential(paddle.nn.Linear(width, 3))

    report = weightferry.convert(
        weights,
        tmp_path / "out.pdparams",
        source_model=lambda: __import__("torch").nn.Linear(width, 3),
        target_model=in_paddle,
        inputs=np.ones((5, width)),
        level="backward",
    )
    assert report.source == "<dict>" and not {"torch", "paddle"} & sys.modules.keys()
    assert np.array_equal(weightferry.load(report.destination)["0.weight"], weights["weight"].T)
