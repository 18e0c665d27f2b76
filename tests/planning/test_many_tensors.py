"""Layers of one shape are planned once, and small tensors share their reads and writes."""

import zipfile

import numpy as np
import pytest
from support.builders import batch_norm, layer, weights

import converter


@pytest.mark.parametrize("suffix", [".safetensors", ".pt", ".npz"])
def test_each_of_many_small_layers_keeps_its_own_values(tmp_path, suffix):
    shapes = {}
    for n in range(1500):  # sizes on both sides of a small read, at every place in a page
        shapes |= layer(f"blocks.{n}.fc", 3 + n % 5, 250 if n % 3 else 2)
    tensors = weights(shapes)
    tensors["blocks.7.fc.weight"] = tensors["blocks.7.fc.weight"].astype("f2")
    converter.save(tensors, tmp_path / f"a{suffix}")
    report = converter.convert(
        tmp_path / f"a{suffix}", tmp_path / "b.pdparams", source_convention="torch"
    )
    assert report.counts["transposed"] == 1500
    written = np.load(tmp_path / "b.pdparams", allow_pickle=True)
    for name, values in tensors.items():
        np.testing.assert_array_equal(written[name], values.T, strict=True)


def test_a_flag_for_one_layer_leaves_its_likes_alone(tmp_path):
    tensors = weights({f"blocks.{n}.weight": (4, 4) for n in range(3)})
    converter.save(tensors, tmp_path / "a.pt")
    kinds = ["blocks.*=linear", "blocks.1=embedding"]
    converter.convert(tmp_path / "a.pt", tmp_path / "b.pdparams", kind=kinds)
    written = np.load(tmp_path / "b.pdparams", allow_pickle=True)
    for name, values in tensors.items():
        np.testing.assert_array_equal(written[name], values if ".1." in name else values.T)


def test_the_defaults_of_like_layers_do_not_share_a_storage(tmp_path):
    converter.save(weights(batch_norm("a", 3) | batch_norm("b", 3)), tmp_path / "a.pt")
    converter.convert(tmp_path / "a.pt", tmp_path / "b.pdparams")
    converter.convert(tmp_path / "b.pdparams", tmp_path / "c.pt")
    records = [name for name in zipfile.ZipFile(tmp_path / "c.pt").namelist() if "/data/" in name]
    assert len(records) == 10  # or loading one counter would set the other


@pytest.mark.parametrize("rows", [2, 100, 20_000])
def test_a_changed_byte_is_found_in_a_tensor_of_any_size(tmp_path, rows):
    tensors = weights(layer("a", 9000, 3) | layer("b", rows, 30))
    converter.save(tensors, path := tmp_path / "a.pt")
    data = bytearray(path.read_bytes())
    data[data.index(tensors["b.weight"].tobytes()) + 9] ^= 1
    path.write_bytes(data)
    for name in ("b.pdparams", "b.safetensors"):
        with pytest.raises(converter.SourceError, match="data/2.*checksum does not match"):
            converter.convert(path, tmp_path / name)
        assert not (tmp_path / name).exists()
