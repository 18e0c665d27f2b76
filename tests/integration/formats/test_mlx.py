"""MLX's files, held against MLX itself and mlx-lm."""

import numpy as np
import pytest
from support.frameworks import run_script, written_by

import converter

pytestmark = pytest.mark.integration


saves = written_by("writers", "use_mlx.py", "write")


def test_models_compute_the_same_in_both_directions(saves):
    converter.convert(saves / "torch.pt", saves / "out.safetensors", "mlx")
    converter.convert(saves / "mlx.safetensors", saves / "out.pt", flatten="head.weight=1")
    converter.convert(saves / "llama", f"{saves}/llama-mlx/", "mlx")
    errors = run_script("writers", "use_mlx.py", "run", saves)
    assert len(errors) == 3 and max(errors.values()) < 1e-4, errors
    assert converter.verify(saves / "torch.pt", saves / "out.safetensors", "weights")
    converter.convert(saves / "llama-mlx", saves / "back", "hf")
    assert (saves / "back/config.json").read_text() == (saves / "llama/config.json").read_text()
    assert converter.diff(saves / "back", saves / "llama")


@pytest.mark.parametrize(
    "case", [*(f"affine {bits}" for bits in (2, 3, 4, 5, 6, 8)), "mxfp4", "nvfp4", "mxfp8"]
)
def test_quantised_layers_are_what_mlx_dequantises(saves, tmp_path, case):
    converter.convert(saves / case / "model", tmp_path / "out.pt", dequantize=True)
    ours, theirs = (
        converter.load(tmp_path / "out.pt"),
        converter.load(saves / case / "expected.safetensors"),
    )
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        np.testing.assert_allclose(ours[name], tensor, atol=1e-6, err_msg=name)
