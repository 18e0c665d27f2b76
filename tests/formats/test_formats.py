"""Containers and pickles. tests/integration tests them against the real frameworks."""

import argparse
import bz2
import gzip
import json
import lzma
import os
import pickle
import shutil
import struct
import tarfile
import zipfile

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from support.builders import SAMPLES, assert_same_tensors, layer, pickled, saved, weights

import converter
from converter.formats import mindspore
from converter.writing.uploading import part_size

PLAIN = weights(layer("fc", 40, 30) | layer("out", 2, 40))


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_read_under_every_pickle_protocol(tmp_path, protocol):
    arrays = PLAIN | {
        "fortran": np.asfortranarray(PLAIN["fc.weight"]),
        "permuted": np.arange(240.0).reshape(4, 6, 10).transpose(1, 0, 2),
        "scalar": np.array(3),
        "empty": np.zeros((0, 2)),
    }
    path = pickled(
        tmp_path,
        {**arrays, "big": np.arange(99, dtype=">i4"), "args": argparse.Namespace(lr=np.float32(1))},
        protocol=protocol,
    )
    assert_same_tensors(converter.load(path, "."), arrays | {"big": np.arange(99, dtype="<i4")})


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_a_pickle_that_names_os_system_runs_nothing(tmp_path, protocol):
    class Hostile:
        def __reduce__(self):
            return os.system, (f"touch {tmp_path}/ran",)

    path = pickled(tmp_path, {"model": PLAIN, "hook": Hostile()}, protocol=protocol)
    assert_same_tensors(converter.load(path), PLAIN)
    assert "system" in converter.repair(path).removed["hook"]
    assert b"system" not in (tmp_path / "tree.pkl.repaired").read_bytes()
    assert not (tmp_path / "ran").exists()


def test_paddle_tensors_split_for_size_are_joined(tmp_path):
    whole = PLAIN["fc.weight"]
    split = {"w": {"OriginShape": whole.shape, "slices": ["w@@.0", "w@@.1"]}}
    tree = {
        "w@@.0": whole.ravel()[:700],
        "w@@.1": whole.ravel()[700:],
        "UnpackBigParamInfor@@": split,
    }
    assert_same_tensors(converter.load(pickled(tmp_path, tree, "big.pdparams", 2)), {"w": whole})


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize(
    "case", ["torch-plain/model.pt", "torch-legacy/model.pth", "paddle-protocol-2/model.pdparams"]
)
def test_compressed_files_read_as_plain_ones(tmp_path, compress, case):
    (tmp_path / "packed").write_bytes(compress((SAMPLES / case).read_bytes()))
    assert_same_tensors(converter.load(tmp_path / "packed"), converter.load(SAMPLES / case))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize(
    "case",
    [
        "oneflow-training/model",
        "oneflow-per-variable/snapshot",
        "tensorflow-sharded/run",
        "torch-shards/model",
        "torch-run-folder/run",
        "torch-distributed/step_100",
    ],
)
@pytest.mark.parametrize("with_top_folder", [True, False])
def test_a_folder_reads_from_inside_an_archive(tmp_path, kind, case, with_top_folder):
    folder = SAMPLES / case
    places = (folder.parent, folder.name) if with_top_folder else (folder,)
    archive = shutil.make_archive(tmp_path / "packed", kind, *places)
    assert_same_tensors(converter.load(archive), converter.load(folder))


@pytest.mark.parametrize(
    "name",
    [
        "",
        "model.ckpt-100",
        "model.ckpt-100.index",
        "model.ckpt-100.data-00001-of-00002",
        "checkpoint",
    ],
)
def test_tensorflow_opens_by_any_of_its_names(name):
    assert sorted(converter.load(SAMPLES / "tensorflow-sharded/run" / name)) == [
        "layer_0/kernel",
        "layer_1/kernel",
    ]


def test_an_older_paddle_export_gives_its_state_dict(tmp_path):
    folder = SAMPLES.with_name("paddle-pdmodel")  # by FLAGS_enable_pir_api=0, less call stacks
    for suffix in ("pdiparams", "pdparams"):
        converter.convert(folder / f"m.{suffix}", tmp_path / f"{suffix}.pt")
    assert_same_tensors(*(converter.load(path) for path in tmp_path.iterdir()))


def test_a_broken_hdf5_attribute_is_named_when_it_is_copied(tmp_path):
    data = (SAMPLES / "keras-2-model-h5/model.h5").read_bytes()
    (tmp_path / "a.h5").write_bytes(data.replace(b"Sequential", b"Se\xffuential"))
    with pytest.raises(converter.SourceError, match="damaged"):
        converter.convert(tmp_path / "a.h5", tmp_path / "b.h5")


def test_a_folder_of_several_saves_asks_unless_they_are_numbered(tmp_path):
    saved(tmp_path / "gan", PLAIN, "generator.pt", to="oneflow")
    saved(tmp_path / "gan", {"w": np.ones(2)}, "critic", to="oneflow")
    with pytest.raises(converter.SourceError, match="critic\n  generator.pt"):
        converter.load(tmp_path / "gan")
    assert_same_tensors(converter.load(tmp_path / "gan", "generator.pt"), PLAIN)
    for epoch in (2, 10, 9):
        saved(tmp_path / "run", {"epoch": np.array(epoch)}, f"epoch_{epoch}", to="oneflow")
    assert converter.load(tmp_path / "run")["epoch"] == 10


def test_parts_of_a_parallel_model_are_not_taken_for_steps(tmp_path):
    for part in ("00", "01"):
        saved(tmp_path, PLAIN, f"consolidated.{part}.pth")
    with pytest.raises(converter.SourceError, match="several"):
        converter.load(tmp_path)


def test_safetensors_and_npz_load_in_their_own_libraries(tmp_path):
    arrays = PLAIN | {
        "flag": np.array([True]),
        "half": np.ones(3, "f2"),
        "step": np.array(5),
        "none": np.ones((0, 3)),
    }
    assert_same_tensors(
        safetensors.numpy.load_file(saved(tmp_path, arrays, "a.safetensors")), arrays
    )
    assert zipfile.ZipFile(saved(tmp_path, arrays, "a.npz")).testzip() is None
    assert_same_tensors(np.load(tmp_path / "a.npz"), arrays)
    np.savez_compressed(tmp_path / "b.npz", **arrays)
    assert_same_tensors(converter.load(tmp_path / "b.npz"), arrays)


def test_a_safetensors_header_whose_length_spells_a_pickle_or_gzip(tmp_path):
    for length in (0x0280, 0x088B1F):
        header = (
            json.dumps({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}})
            .encode()
            .ljust(length)
        )
        (tmp_path / "a").write_bytes(struct.pack("<Q", length) + header + b"\x07")
        assert converter.load(tmp_path / "a")["w"].tolist() == [7]


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "model_state.pdparams"])
def test_shards_come_with_their_index_and_replace_older_ones(tmp_path, name):
    saved(tmp_path, PLAIN, name, max_shard_size=100)
    saved(tmp_path, PLAIN, name, max_shard_size="4.9kB")
    places = json.loads((tmp_path / f"{name}.index.json").read_text())["weight_map"]
    assert sorted(os.listdir(tmp_path)) == [*sorted(set(places.values())), f"{name}.index.json"]
    assert len(set(places.values())) == 2
    for path in (tmp_path, tmp_path / name):
        assert_same_tensors(converter.load(path), PLAIN)


def test_config_and_tokenizer_travel_to_a_folder(tmp_path):
    saved(tmp_path / "in", PLAIN, "pytorch_model.bin", config={"torch_dtype": "float32"})
    (tmp_path / "in/vocab.txt").write_text("a\n")
    converter.convert(tmp_path / "in", tmp_path / "out", "hf", dtype="bf16")
    assert sorted(os.listdir(tmp_path / "out")) == ["config.json", "model.safetensors", "vocab.txt"]
    assert json.loads((tmp_path / "out/config.json").read_text()) == {"torch_dtype": "bfloat16"}


def test_a_large_mindspore_tensor_is_cut_into_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(mindspore, "_PIECE", 100)
    path = saved(tmp_path, PLAIN, "a.ckpt", to="ms")
    assert path.read_bytes().count(b"fc.weight") == 48
    assert_same_tensors(converter.load(path), PLAIN)


@pytest.mark.parametrize(
    "to", ["keras", "tensorflow", "npz", "mindspore", "oneflow", "oneflow-file", "paddle"]
)
def test_any_name_comes_back_as_it_went_in(tmp_path, to):
    tensors = weights(
        dict.fromkeys(["fc.weight", "a/a/kernel", "a/bias", "b/c/d", "c/w", "größe"], (2,))
    )
    assert_same_tensors(converter.load(saved(tmp_path, tensors, "out", to=to)), tensors)


def test_compressed_hdf5_reads_and_links_are_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("w", data=PLAIN["fc.weight"], compression="gzip", chunks=(7, 7))
    assert_same_tensors(converter.load(tmp_path / "a.h5"), {"w": PLAIN["fc.weight"]})
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["w"] = h5py.ExternalLink(str(tmp_path / "a.h5"), "w")
    with pytest.raises(converter.SourceError, match="outside"):
        converter.load(tmp_path / "b.h5")


@pytest.mark.parametrize(
    "path",
    [
        "../secret.safetensors",
        "/etc/hostname",
        "a/../../secret.safetensors",
        "..\\secret.safetensors",
    ],
)
def test_paths_in_indexes_and_archives_stay_in_their_folder(tmp_path, path):
    secret = saved(tmp_path, {"w": np.ones(1)}, "secret.safetensors")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.safetensors.index.json").write_text(
        json.dumps({"weight_map": {"w": path}})
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(path), secret.read_bytes())
    (tmp_path / "flow").mkdir()
    tensor = b"coneflow\nTensor\n)\x81" + pickle.dumps({"path": path}, 2)[2:-1] + b"b."
    (tmp_path / "flow/pickled_data").write_bytes(b"\x80\x02" + tensor)
    for source in ("model", "a.zip", "flow"):
        with pytest.raises(converter.SourceError, match="outside its folder"):
            converter.load(tmp_path / source)


def test_a_link_in_a_tar_is_not_followed(tmp_path):
    link = tarfile.TarInfo("model.pt")
    link.type, link.linkname = tarfile.SYMTYPE, str(SAMPLES / "torch-plain/model.pt")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(converter.SourceError):
        converter.load(tmp_path / "a.tar")


@pytest.mark.parametrize(
    ("to", "dtype"),
    [("npz", ml_dtypes.bfloat16), ("paddle", "u2"), ("oneflow", "i2"), ("mindspore", "c8")],
)
def test_a_dtype_that_the_format_cannot_hold_is_refused(tmp_path, to, dtype):
    with pytest.raises(converter.OutputError, match=rf"w \({np.dtype(dtype).name}\)"):
        saved(tmp_path, {"w": np.ones(2, dtype)}, "out", to=to)
    assert os.listdir(tmp_path) == []


def test_load_is_lazy_and_notices_a_changed_file(tmp_path):
    tensors = converter.load(saved(tmp_path, PLAIN))
    saved(tmp_path, {"other": np.ones(4000)})
    assert "fc.weight" in tensors
    with pytest.raises(converter.SourceError, match="changed"):
        tensors["fc.weight"]


def test_many_files_are_read_from_several_threads(tmp_path):
    """More of them than are kept open, so that one thread closes what the other looks up."""
    tensors = weights({f"t{number}": (150, 150) for number in range(400)})
    converter.save(tensors, tmp_path / "many", "oneflow")
    for _ in range(3):
        converter.convert(tmp_path / "many", tmp_path / "out.pt", transpose="*", force=True)
    assert_same_tensors(converter.load(tmp_path / "out.pt"), {n: t.T for n, t in tensors.items()})


def test_the_pickle_of_an_unpacked_torch_file_stands_for_its_folder():
    pickle_file = next((SAMPLES / "torch-unzipped").rglob("data.pkl"))
    assert_same_tensors(converter.load(pickle_file), converter.load(pickle_file.parent))


@pytest.mark.parametrize("size", [1, 167 * 10**9, 169 * 10**9, 5 * 2**40])
def test_an_upload_stays_within_the_parts_that_s3_takes(size):
    assert 5 << 20 <= part_size(size) <= 5 << 30 and size / part_size(size) <= 10_000
