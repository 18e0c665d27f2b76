"""Each convention against each framework's real layers, in both directions."""

import runpy
from pathlib import Path

import pytest
from support.frameworks import SCRIPTS, assert_forward_parity, written_by

import converter

pytestmark = pytest.mark.integration

MODELS = Path(__file__).parents[1] / "models"
CASES = runpy.run_path(MODELS / "layer_cases.py")["CASES"]
TARGETS = {
    "paddle": ("paddle", "out.pdparams"),
    "oneflow": ("oneflow", "out"),
    "mindspore": ("mindspore", "out.ckpt"),
    "tensorflow": ("keras", "out.ckpt"),
    "keras": ("keras", "out.weights.h5"),
    "flax": ("linen", "out.msgpack"),
    "nnx": ("nnx", "out"),
}
# Layers that the framework lacks, or cannot run on a CPU.
ABSENT = {
    "oneflow": {"attention", "attention_unpacked", "rms_norm"},
    "mindspore": {"rms_norm"},
    "paddle": {"rms_norm"},
    "flax": {"prelu", *(case for case in CASES if CASES[case][0] in ("lstm", "gru", "rnn"))},
    "nnx": {"prelu", "gru", *(case for case in CASES if "both" in case)},
}


layers = written_by("torch", "make_torch_layers.py", PYTHONPATH=str(SCRIPTS.parent / "models"))


@pytest.mark.parametrize(
    ("to", "case"),
    [(to, case) for to in TARGETS for case in CASES if case not in ABSENT.get(to, ())],
)
def test_a_layer_computes_the_same(layers, tmp_path, to, case):
    kind, shape = CASES[case][:2]
    library, name = TARGETS[to]
    ours, theirs = (f"{MODELS}/{own}_layers.py:{case}" for own in ("torch", library))
    options = {"kind": f"*={kind}", "set": {"heads": 2, "multiplier": 2}, "level": "forward"}
    onward = converter.convert(
        layers / f"{case}.pt", tmp_path / name, to,
        source_model=ours, target_model=theirs, input_shape="x".join(map(str, shape)), **options,
    )  # fmt: skip
    assert_forward_parity(onward.verification)
    if library == "keras" and case.endswith("both_ways"):
        # Read back, each level of the stack is a layer of its own.
        converter.convert(tmp_path / name, tmp_path / "back.pt")
        before, after = converter.load(layers / f"{case}.pt"), converter.load(tmp_path / "back.pt")
        assert (
            after["layer_1.weight_hh_l0_reverse"].tolist()
            == before["layer.weight_hh_l1_reverse"].tolist()
        )
        return
    if library in ("keras", "linen", "nnx") and (len(shape) > 3 or "conv" in kind):
        shape = (shape[0], *shape[2:], shape[1])
    back = converter.convert(
        tmp_path / name, tmp_path / "back.pt",
        source_model=theirs, target_model=ours, input_shape="x".join(map(str, shape)), **options,
    )  # fmt: skip
    assert_forward_parity(back.verification)
