"""Flax's msgpack and Orbax's folders, from samples that those libraries saved."""

import shutil
import sys

import msgpack
import numpy as np
import pytest
from support.builders import (
    assert_same_tensors,
    batch_norm,
    bert,
    converted,
    layer,
    saved,
    tree_of,
    weights,
)
from support.stored_cases import SAVES, assert_matches, copy_of, refused

import converter
from converter.formats.flax import msgpack as our_msgpack

CASES = ["msgpack", "msgpack of a train state", "orbax", "nnx"]


def unpacked(path):
    """By the msgpack library alone, as Flax does it."""

    def array(code, data):
        shape, dtype, values = msgpack.unpackb(data)
        return np.frombuffer(values, dtype).reshape(shape)

    return msgpack.unpackb(path.read_bytes(), ext_hook=array)


@pytest.mark.parametrize("case", CASES)
def test_a_save_or_its_archive_gives_its_models_variables(tmp_path, case):
    archive = shutil.make_archive(tmp_path / "save", "zip", SAVES / case, "model")
    for source in (SAVES / case / "model", archive):
        assert_matches(converter.load(source), SAVES / case)


def test_an_optimizers_state_is_listed_as_left_out(tmp_path):
    report = converter.convert(SAVES / "msgpack of a train state/model", tmp_path / "out.msgpack")
    assert sorted(report.dropped) == ["opt_state", "step"]


def test_linens_variables_are_sorted_into_collections(tmp_path):
    source = weights({**layer("fc", 3, 3), **batch_norm("norm", 3)})
    converted(tmp_path, source, "out.msgpack")
    variables = unpacked(tmp_path / "out.msgpack")
    assert variables["params"]["fc"]["kernel"].tolist() == source["fc.weight"].T.tolist()
    assert variables["batch_stats"]["norm"]["var"].tolist() == source["norm.running_var"].tolist()
    assert sorted(variables["params"]["norm"]) == ["bias", "scale"]


def test_transformers_models_are_saved_with_no_collection(tmp_path):
    converted(tmp_path, bert(), "out.msgpack", mapping="bert")
    assert sorted(unpacked(tmp_path / "out.msgpack")) == ["embeddings", "encoder", "pooler"]


def test_a_transposed_convolution_is_mirrored_and_a_doubtful_one_is_asked_about(tmp_path):
    source = weights(
        {**layer("conv", 2, 2, 3, 3), "deconv.weight": (2, 4, 3, 3), "deconv.bias": (4,)}
    )
    report, out = converted(tmp_path, source, "out.msgpack", kind="conv=conv2d")
    assert out["conv.kernel"].tolist() == source["conv.weight"].transpose(2, 3, 1, 0).tolist()
    assert (
        out["deconv.kernel"].tolist()
        == source["deconv.weight"].transpose(2, 3, 0, 1)[::-1, ::-1].tolist()
    )
    assert "transpose_kernel" in report.warnings[0]
    with pytest.raises(converter.MappingError, match="conv2d or conv transpose2d"):
        converted(tmp_path, source, "out.msgpack")


def test_a_large_array_is_written_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(our_msgpack, "_CHUNK", 40)
    source = weights({"table": (5, 5)})
    converter.save(source, tmp_path / "out.msgpack")
    chunks = unpacked(tmp_path / "out.msgpack")["table"]["chunks"]
    assert [own.size for own in chunks.values()] == [10, 10, 5]
    assert_same_tensors(converter.load(tmp_path / "out.msgpack"), source)


def test_every_cut_off_msgpack_is_refused(tmp_path):
    data = (SAVES / "msgpack/model").read_bytes()
    for size in range(1, len(data)):
        (tmp_path / "cut.msgpack").write_bytes(data[:size])
        with pytest.raises(converter.SourceError):
            converter.load(tmp_path / "cut.msgpack")


@pytest.mark.parametrize("to", ["orbax", "nnx"])
def test_a_lost_chunk_is_not_read_as_zeros(tmp_path, to):
    converter.convert(SAVES / "orbax/model", tmp_path / "written", to)
    assert_matches(converter.load(tmp_path / "written"), SAVES / "orbax")
    next((tmp_path / "written").glob("*kernel*/0.0")).unlink()
    refused(tmp_path / "written", tmp_path, "kernel.*' cannot be read", mapping="none")


def test_replacing_a_save_keeps_a_users_file_beside_it(tmp_path):
    out = copy_of("orbax", tmp_path) / "model"
    (out / "notes.txt").write_text("mine")
    converter.convert(saved(tmp_path, weights(layer("fc", 3, 2))), out, "orbax", force=True)
    assert sorted(converter.load(out)) == ["fc.bias", "fc.kernel"]
    assert (out / "notes.txt").exists() and not any("ocdbt" in name for name in tree_of(out))


def test_orbax_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorstore", None)
    with pytest.raises(converter.NotInstalledError, match="'orbax' extra"):
        converter.load(SAVES / "orbax/model")
