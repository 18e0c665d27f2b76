"""Our own reader and writer of HDF5, with the HDF5 library as the judge of both."""

import h5py
import ml_dtypes
import numpy as np
import pytest

import converter

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
ATTRIBUTES = {
    "text": "größe",
    "empty": "",
    "long": "x" * 200_000,
    "ascii": b"bytes",
    "texts": ["a", "", "bc"],
    "padded": np.array([b"a", b"bcd"]),
    "one": np.bytes_(b"fixed"),
    "none": [],
    "flag": True,
    "numbers": np.arange(6, dtype="i2").reshape(2, 3),
    "rate": 0.5,
}
ODD_ATTRIBUTES = {
    "nothing": h5py.Empty("f4"),
    "record": np.array([(1, 2.5)], [("a", "i4"), ("b", "f8")]),
    "big_endian": np.arange(3, dtype=">i4"),
    "größe": 1,
}


def varied():
    random = np.random.default_rng(0)
    tensors = {f"{n}/vars/0": random.integers(0, 99, (2, 3)).astype(t) for n, t in enumerate(TYPES)}
    tensors["scalar/vars/0"] = np.array(7.5, "f4")
    tensors["empty/vars/0"] = np.zeros((0, 3), "f4")
    tensors["large/vars/0"] = random.standard_normal((600, 500)).astype("f4")
    return tensors


def saved_by_h5py(path, tensors, attributes=(), **settings):
    with h5py.File(path, "w", **settings) as file:
        for name, values in tensors.items():
            file[name] = values
        file.attrs.update(attributes)
        file.require_group("vars").attrs.update(attributes)
    return path


def as_h5py_sees(path):
    """By each object's path: its values if it has any, and its attributes with their types."""
    found = {}

    def note(name, item):
        attributes = {
            key: (item.attrs.get_id(key).dtype, repr(np.asarray(value).tolist()))
            for key, value in item.attrs.items()
        }
        values = item[()] if isinstance(item, h5py.Dataset) else np.zeros(0)
        found[name] = (values.dtype, values.shape, values.tobytes(), attributes)

    with h5py.File(path) as file:
        note("", file)
        file.visititems(note)
    return found


@pytest.mark.parametrize(
    ("attributes", "settings"),
    [
        (ATTRIBUTES, {}),
        (ATTRIBUTES, {"libver": "latest"}),
        (ATTRIBUTES, {"track_order": True}),
        (ODD_ATTRIBUTES, {}),
    ],
)
def test_a_copy_holds_all_that_the_library_wrote(tmp_path, attributes, settings):
    source = saved_by_h5py(tmp_path / "a.weights.h5", varied(), attributes, **settings)
    converter.convert(source, tmp_path / "b.weights.h5")
    assert as_h5py_sees(tmp_path / "b.weights.h5") == as_h5py_sees(source)


@pytest.mark.parametrize("count", [1, 8, 9, 256, 257, 9000])
def test_the_library_finds_each_name_in_a_group_of_any_size_and_can_change_it(tmp_path, count):
    tensors = {f"größe/vars/{n}": np.array([n], "i4") for n in range(count)}
    converter.save(tensors, path := tmp_path / "a.weights.h5")
    with h5py.File(path, "r+") as file:
        assert all(file[name][0] == values[0] for name, values in tensors.items())
        for name in list(tensors)[::3]:
            del file[name], tensors[name]
        for n in range(300):
            tensors[f"größe/vars/{n}0000"] = file[f"größe/vars/{n}0000"] = np.array([-n], "i4")
        file.attrs["added"] = "text"
    loaded = converter.load(path)
    assert {name: own[0] for name, own in loaded.items()} == {n: t[0] for n, t in tensors.items()}


def test_bfloat16_is_marked_as_keras_marks_it(tmp_path):
    values = np.arange(6).astype(ml_dtypes.bfloat16)
    converter.save({"a/vars/0": values}, tmp_path / "a.weights.h5")
    with h5py.File(tmp_path / "a.weights.h5") as file:
        assert file["a/vars/0"].attrs["dtype"] == "bfloat16"
        assert file["a/vars/0"][()].tobytes() == values.tobytes()


def test_a_tensor_cannot_have_a_groups_name(tmp_path):
    tensors = {"a": np.ones(1), "a/vars/0": np.ones(1)}
    with pytest.raises(converter.OutputError, match="cannot hold the name 'a'"):
        converter.save(tensors, tmp_path / "a.weights.h5")
