"""For a CUDA machine with torch and transformers in the current Python."""

import sys

import pytest
from builders import bert, converted, saved
from faults import swap
from judges import assert_forward_parity

import converter

pytestmark = pytest.mark.gpu


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_TORCH", sys.executable)
    converted(tmp_path, bert(), "out.safetensors")
    return tmp_path / "source.pt", tmp_path / "out.safetensors"


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_both_models_run_on_the_gpu_and_agree_exactly(pair, device):
    report = converter.verify(*pair, device=device)
    assert_forward_parity(report)
    forward = report.levels["forward"]
    assert [forward[side]["device"][:4] for side in ("source", "target")] == ["cuda", "cuda"]
    assert (
        forward["max_error"] == 0
    )  # the same code on both sides, so only nondeterminism could differ


def test_a_fault_is_located_on_the_gpu(tmp_path, pair):
    tensors, attention = bert(), "encoder.layer.1.attention.self"
    swap(tensors, f"{attention}.query", f"{attention}.key")
    report = converter.verify(
        pair[0], saved(tmp_path, tensors, "faulty.safetensors"), device="cuda"
    )
    assert report.levels["forward"]["first_divergence"]["layer"] == f"{attention}.query"
