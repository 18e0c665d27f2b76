"""What makes a check quick must not change what it finds, or what a port keeps."""

import numpy as np
import pytest

import converter
from converter.frameworks import processes

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(("is_named", "rank"), [(False, 1), (True, 256)])
def test_only_the_registrys_models_start_with_repeated_rows(tmp_path, is_named, rank):
    spec = {"model": "paddle.nn:Linear", "arguments": {"in_features": 256, "out_features": 300}}
    spec |= {"is_library": is_named, "config": {}, "shared_arguments": {}, "optional_arguments": {}}
    runner = processes.runner("paddle")
    runner.ask("build", side="fresh", spec=spec, device="cpu", dtype="float32")
    path = runner.ask("save", side="fresh", path=str(tmp_path / "fresh"), format="paddle")["path"]
    runner.ask("forget", side="fresh", is_large=False)
    assert np.linalg.matrix_rank(converter.load(path)["weight"]) == rank
