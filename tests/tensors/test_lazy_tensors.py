"""The kernel and the lazy tensors, against numpy."""

import zlib

import google_crc32c
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders import same

from converter.common.errors import SourceError
from converter.tensors import boxes, computed, kernel, tensor, views
from converter.tensors.blobs import Bytes, Checked
from converter.tensors.checksums import CRC32, CRC32C
from converter.tensors.dtypes import DTYPES
from converter.tensors.grids import Grid


def random_array(shape, code, skew=0):
    size = int(np.prod(shape)) * np.dtype(code).itemsize
    return np.frombuffer(np.random.default_rng(size).bytes(size + skew), code, offset=skew).reshape(
        shape
    )


@given(st.data(), st.sampled_from(["u1", "u2", "u4", "u8", "c16"]), st.integers(0, 3))
def test_copy_matches_numpy_at_odd_sizes_and_starts(each_kernel, data, code, skew):
    rank = data.draw(st.integers(0, 4))
    shape = data.draw(
        st.lists(st.integers(1, 300 if rank < 3 else 9), min_size=rank, max_size=rank)
    )
    source = random_array(shape, code, skew).transpose(data.draw(st.permutations(range(rank))))
    target = np.zeros(source.shape, code)
    kernel.copy(target, source)
    assert target.tobytes() == source.tobytes()


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_casts_match_numpy_on_every_half_and_its_neighbours(each_kernel, half):
    dtype, single = DTYPES[np.dtype(half).name], DTYPES["float32"]
    halves = np.arange(1 << 16, dtype="u2").view(half)
    halves = halves[~np.isnan(halves.astype("f4"))]
    wide, _ = kernel.cast(halves.view(dtype.carrier), dtype, single)
    assert same(wide, halves.astype("f4"))
    tie = 1 << (12 if half is np.float16 else 15)
    for step in (0, 1, tie - 1, tie, tie + 1):
        values = (wide[np.isfinite(wide)].view("u4") + step).view("f4")
        with np.errstate(over="ignore"):
            wanted = values.astype(half)
        narrow, overflowed = kernel.cast(values, single, dtype)
        assert narrow.tobytes() == wanted.tobytes()
        assert overflowed == (step >= tie)


def test_every_bfloat16_becomes_numpys_float16_and_only_finite_ones_overflow(each_kernel):
    bits, types = np.arange(1 << 16, dtype="u2"), (DTYPES["bfloat16"], DTYPES["float16"])
    wide = bits.view(ml_dtypes.bfloat16).astype("f4")
    with np.errstate(all="ignore"):
        wanted = wide.astype("f2")
    np.testing.assert_array_equal(kernel.cast(bits, *types)[0], wanted)
    too_large = np.isfinite(wide) & np.isinf(wanted)
    assert not kernel.cast(bits[~too_large], *types)[1]
    for value in bits[too_large][[0, -1]]:
        for place in range(11):  # in each lane, and among the last few
            values = np.zeros(11, "u2")
            values[place] = value
            assert kernel.cast(values, *types)[1]


@given(st.data())
def test_any_chain_of_views_reads_as_numpy_does(monkeypatch, data):
    monkeypatch.setattr(tensor, "STRIPE", 32)
    monkeypatch.setattr(tensor, "_SKIPPABLE_GAP", 8)
    monkeypatch.setattr(views, "STRIPE", 32)
    array = random_array(data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4)), "u2")
    lazy = tensor.Stored(Bytes(array.tobytes(), "test"), DTYPES["uint16"], array.shape)
    for step in data.draw(
        st.lists(st.sampled_from(["permute", "reshape", "narrow", "join"]), max_size=6)
    ):
        axis = data.draw(st.integers(0, array.ndim - 1))
        if step == "permute":
            axes = data.draw(st.permutations(range(array.ndim)))
            array, lazy = array.transpose(axes), views.permute(lazy, axes)
        elif step == "reshape":
            first = data.draw(
                st.sampled_from([n for n in range(1, array.size + 1) if array.size % n == 0])
            )
            array = array.reshape(data.draw(st.sampled_from([(first, -1), (-1, 1, first), (-1,)])))
            lazy = views.reshape(lazy, array.shape)
        elif step == "narrow":
            start = data.draw(st.integers(0, array.shape[axis] - 1))
            array = array.take(range(start, array.shape[axis]), axis)
            lazy = views.narrow(lazy, axis, start, array.shape[axis])
        else:
            array, lazy = (
                np.concatenate([array, array], axis),
                views.concatenate([lazy, lazy], axis),
            )
    parts = boxes.cut(boxes.whole(lazy.shape), data.draw(st.integers(5, 200)))
    assert b"".join(lazy.part(box).tobytes() for box in parts) == array.tobytes()
    assert b"".join(lazy.blocks()) == array.tobytes()


@given(st.binary(), st.binary(max_size=3000))
def test_checksums_of_blocks_join(first, second):
    for crc, reference in ((CRC32, zlib.crc32), (CRC32C, google_crc32c.value)):
        assert crc.join(crc.of(first), crc.of(second), len(second)) == reference(first + second)


@pytest.mark.parametrize("flipped", [0, 70_000, 150_000, 299_999])
def test_a_flipped_bit_is_found_whether_or_not_it_was_read(flipped):
    data = bytearray(np.random.default_rng(0).bytes(300_000))
    checksum = zlib.crc32(data)
    data[flipped] ^= 1
    blob = Checked(Bytes(bytes(data), "file"), CRC32, checksum, "file")
    for start in (200_000, 50_000, 60_000):
        blob.read(start, 40_000)
    with pytest.raises(SourceError, match="checksum"):
        blob.check()


@pytest.mark.parametrize("origins", [[(0,), (0,)], [(0,), (3,)], [(0,)]])
def test_slices_that_overlap_or_leave_a_hole_are_refused(origins):
    with pytest.raises(ValueError, match="cover"):
        views.tile((4,), [(origin, tensor.InMemory(np.ones(2))) for origin in origins])


@given(st.data(), st.permutations(["float32", "float16", "bfloat16"]), st.integers(0, 3))
def test_a_cast_of_any_view_matches_numpy(each_kernel, monkeypatch, data, names, skew):
    monkeypatch.setattr(computed, "STRIPE", 64)
    shape = data.draw(st.lists(st.integers(1, 9), max_size=4))
    axes = data.draw(st.permutations(range(len(shape))))
    array = np.asarray(np.random.default_rng(skew).standard_normal(shape)).astype(
        DTYPES[names[0]].numpy
    )
    lazy = tensor.Stored(
        Bytes(bytes(skew) + array.tobytes(), "test"), DTYPES[names[0]], shape, skew
    )
    for name in names[1:]:
        lazy = computed.Cast(views.permute(lazy, axes), DTYPES[name], "test", False)
        array = array.transpose(axes).astype("f4").astype(DTYPES[name].numpy)
        assert b"".join(lazy.blocks()) == lazy.numpy().tobytes() == array.tobytes()


@pytest.mark.parametrize(("strides", "offset"), [((5, 1), 0), ((4, 1), 1), ((1 << 62, 1), 0)])
def test_a_grid_that_leaves_its_memory_is_refused(strides, offset):
    whole = Grid.packed(memoryview(bytearray(16)), (4, 4), 1)
    with pytest.raises(ValueError):
        kernel.copy(whole, Grid(memoryview(bytes(16)), (4, 4), strides, 1, offset))
