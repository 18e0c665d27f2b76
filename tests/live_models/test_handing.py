"""A runner gets a model's weights as float32, and reads from their own files those that it can."""

import ml_dtypes
import numpy as np
import pytest
from support.builders import saved, weights

import converter
from converter.checkpoint.weights import open_weights
from converter.frameworks.child.arrays import StoredArrays
from converter.live_models import handing
from converter.tensors import views

RANDOM = weights(dict.fromkeys(("wide", "half", "brain", "double"), (300, 40)))
TENSORS = {
    "wide": RANDOM["wide"],
    "count": np.arange(3),
    "half": RANDOM["half"].astype("f2"),
    "brain": RANDOM["brain"].astype(ml_dtypes.bfloat16),
    "double": RANDOM["double"].astype("f8")[:2],
    "empty": np.zeros((0, 2), "f4"),
}


@pytest.mark.parametrize("name", ["a.safetensors", "a.pt"])
def test_only_what_is_computed_is_copied(tmp_path, name):
    tensors = dict(open_weights(str(saved(tmp_path, TENSORS, name))).selection.tensors)
    tensors["turned"] = views.permute(views.narrow(tensors["half"], 0, 5, 2), (1, 0))
    wanted = TENSORS | {"turned": TENSORS["half"][5:7].T}
    with handing.listed(tensors, str(path := tmp_path / "handed.safetensors")):
        assert path.stat().st_size < 3000
        arrays = StoredArrays(str(path))
        assert list(arrays) == list(wanted)
        for key, values in wanted.items():
            expected = values if key == "count" else values.astype("f4")
            np.testing.assert_array_equal(arrays[key], expected, strict=True)
    assert not path.exists()


def test_a_file_that_changes_or_is_corrupt_is_still_noticed(tmp_path):
    source, path = saved(tmp_path, TENSORS, "a.pt"), str(tmp_path / "handed.safetensors")
    data = bytearray(source.read_bytes())
    data[data.index(TENSORS["wide"].tobytes()) + 9] ^= 1
    for problem in ("changed while", "checksum does not match"):
        tensors = {"wide": open_weights(str(source)).selection.tensors["wide"]}
        with pytest.raises(converter.SourceError, match=problem), handing.listed(tensors, path):
            if problem == "changed while":
                source.write_bytes(data + b"\0")
