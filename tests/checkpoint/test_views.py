"""Weights that are not stored as their layers use them: parametrised, quantised, or retyped."""

import json

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from support.builders import assert_same_tensors, converted, layer, llama, saved, weights

import converter
from converter import MappingError


def spectral(shape, axis, steps=3):
    """The stored parts after some training, and the weight that the layer then uses."""
    weight = weights({"w": shape})["w"]
    matrix = np.moveaxis(weight, axis, 0).reshape(shape[axis], -1)
    u, v = weights({"u": matrix.shape[:1], "v": matrix.shape[1:]}, seed=1).values()
    for _ in range(steps):
        v = matrix.T @ u / np.linalg.norm(matrix.T @ u)
        u = matrix @ v / np.linalg.norm(matrix @ v)
    return (weight, u, v), weight / (u @ matrix @ v)


HOOK = ("c.weight_orig", "c.weight_u", "c.weight_v")
PARAMETRIZED = tuple(f"c.parametrizations.weight.{part}" for part in ("original", "0._u", "0._v"))


@pytest.mark.parametrize("names", [HOOK, PARAMETRIZED])
@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 3), 0), ((4, 4), 0), ((4, 4), 1), ((4, 4, 3, 3), 0), ((4, 4, 3, 3), 1)]
)
def test_spectral_norm_is_folded_over_its_own_axis(tmp_path, names, shape, axis):
    parts, wanted = spectral(shape, axis)
    out = converted(tmp_path, dict(zip(names, parts)), "out.pt")[1]
    assert list(out) == ["c.weight"]
    np.testing.assert_allclose(out["c.weight"], wanted, rtol=1e-5)


def test_an_axis_that_nothing_shows_is_asked_for(tmp_path):
    parts, wanted = spectral((4, 4, 3, 3), 1, steps=0)
    with pytest.raises(MappingError, match="--kind c=conv2d +or +--kind c=conv_transpose2d"):
        converted(tmp_path, dict(zip(HOOK, parts)), "out.pt")
    report, out = converted(tmp_path, dict(zip(HOOK, parts)), "out.pt", kind="c=conv_transpose2d")
    np.testing.assert_allclose(out["c.weight"], wanted, rtol=1e-4)
    assert report.warnings == []


@pytest.mark.parametrize(
    "parts",
    [
        {"parametrizations.weight.original": (4, 4)},
        {"parametrizations.weight.original": (4, 4), "parametrizations.weight.0.base": (4, 4)},
        {"parametrizations.weight.original0": (4, 2), "parametrizations.weight.original1": (2, 4)},
        {"parametrizations.weight.original": (4, 4), "parametrizations.weight.1._u": (4,),
         "parametrizations.weight.1._v": (4,)},
        {"weight_bar": (4, 4), "weight_u": (4,), "weight_v": (4,)},
    ],
)  # fmt: skip
def test_an_unknown_parametrisation_stops_the_conversion(tmp_path, parts):
    tensors = weights({f"fc.{name}": shape for name, shape in parts.items()} | {"fc.bias": (4,)})
    fresh = saved(tmp_path, weights(layer("fc", 4, 4)), "fresh.pdparams")
    for flags in ({}, {"like": fresh}):
        with pytest.raises(MappingError, match="'fc.weight' is computed by a parametrisation"):
            converted(tmp_path, tensors, **flags)
    assert_same_tensors(converted(tmp_path, tensors, "out.pt", no_fold=True)[1], tensors)


@pytest.mark.parametrize(
    ("parts", "flags"),
    [
        ({"weight_orig": (4, 3)}, {}),  # as an equalised learning rate leaves it
        ({"weight_orig": (4, 3), "weight_mask": (4, 3)}, {"no_fold": True}),
        ({"weight_orig": (4, 3), "weight_u": (4,), "weight_v": (3,)}, {"no_fold": True}),
        ({"weight_orig": (4, 3), "weight_u": (4,)}, {"no_fold": True, "drop": "*_u"}),
        ({"weight_v": (4, 3), "weight_g": (4, 1)}, {"no_fold": True}),
    ],
)
def test_a_raw_part_never_fills_a_templates_plain_weight(tmp_path, parts, flags):
    tensors = weights({f"fc.{name}": shape for name, shape in parts.items()} | {"fc.bias": (4,)})
    plain = saved(tmp_path, weights(layer("fc", 4, 3)), "plain.pt")
    with pytest.raises(MappingError, match="not the weights that their layers compute with"):
        converted(tmp_path, tensors, "out.pt", like=plain, **flags)
    alike = saved(tmp_path, {name: tensor * 0 for name, tensor in tensors.items()}, "alike.pt")
    out = converted(tmp_path, tensors, "out.pt", like=alike, no_fold=True)[1]
    assert_same_tensors(out, tensors)


def test_dropping_a_norms_vectors_keeps_its_weight(tmp_path):
    parts, wanted = spectral((5, 3), 0)
    report, out = converted(tmp_path, dict(zip(HOOK, parts)), "out.pt", drop=["*_u", "*_v"])
    np.testing.assert_allclose(out["c.weight"], wanted, rtol=1e-5)
    assert len(report.warnings) == 2


def codes(shape, dtype):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


FP8 = ml_dtypes.float8_e4m3fn
SCHEMES = {
    "fp8": {"weight": codes((4, 4), FP8), "weight_scale": codes((), "f4")},
    "fp8 by block": {"weight": codes((4, 4), FP8), "weight_scale_inv": codes((1, 1), "f4")},
    "gptq": {"qweight": codes((1, 8), "i4"), "qzeros": codes((1, 1), "i4"),
             "scales": codes((1, 8), "f2"), "g_idx": codes((8,), "i4")},
    "awq": {"qweight": codes((8, 1), "i4"), "qzeros": codes((1, 1), "i4"),
            "scales": codes((1, 8), "f2")},
    "nf4": {"weight": codes((8, 1), "u1"), "weight.absmax": codes((1,), "f4"),
            "weight.quant_map": codes((16,), "f4"),
            "weight.quant_state.bitsandbytes__nf4": codes((70,), "u1")},
    "int8": {"weight": codes((4, 4), "i1"), "SCB": codes((4,), "f4")},
    "packed": {"weight_packed": codes((4, 1), "i4"), "weight_scale": codes((4, 1), "f2"),
               "weight_shape": codes((2,), "i8")},
    "w8a8": {"weight": codes((4, 4), "i1"), "weight_scale": codes((4, 1), "f4")},
}  # fmt: skip


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_quantised_layer_is_carried_unchanged_or_refused_by_name(tmp_path, scheme):
    tensors = {f"net.proj.{name}": part for name, part in SCHEMES[scheme].items()}
    tensors |= weights(layer("out", 3, 4))
    assert_same_tensors(converted(tmp_path, tensors, "out.safetensors")[1], tensors)
    last = [name for name in tensors if name.startswith("net.")][-1]
    fresh = saved(tmp_path, weights({"net.proj.weight": (4, 4), **layer("out", 3, 4)}), "fresh.pt")
    for name, flags in (
        ("out.pdparams", {}),
        ("out.pt", {"dtype": "bfloat16"}),
        ("out.pt", {"dtype": "bfloat16", "mapping": "none"}),
        ("out.pt", {"drop": last}),
        ("out.pt", {"like": fresh}),
    ):
        with pytest.raises(MappingError, match=r"are quantised(?s:.*)\n  net\.proj\n") as refusal:
            converted(tmp_path, tensors, name, **flags)
        assert "--drop" not in str(refusal.value)
    assert len(converted(tmp_path, tensors, drop="net.*")[1]) == 2


def test_no_cast_is_advised_where_a_format_cannot_hold_the_codes(tmp_path):
    codes = np.ones((4, 4), ml_dtypes.float8_e4m3fn)
    tensors = {"fc.weight": codes, "fc.weight_scale": np.ones(1, "f4")}
    with pytest.raises(converter.OutputError, match=r"quantised \(FP8") as refusal:
        converted(tmp_path, tensors, "out.npz")
    assert "--dtype" not in str(refusal.value)


def test_a_config_alone_marks_a_model_as_quantised(tmp_path):
    config = {"model_type": "llama", "quantization_config": {"quant_method": "novel"}}
    with pytest.raises(MappingError, match=r"quantization_config \(novel\)"):
        converted(tmp_path, llama(), config=config)
    converted(tmp_path, llama(), "out.safetensors", config=config)


def test_plain_float8_and_paddlenlps_empty_entry_are_not_quantised(tmp_path):
    plain = {"fc.weight": codes((4, 3), FP8), "fc.bias": codes((4,), "f4")}
    config = {"quantization_config": {"weight_quantize_algo": None, "weight_blocksize": 64}}
    out = converted(tmp_path, plain, config=config, dtype="float32")[1]
    assert out["fc.weight"].tolist() == codes((4, 3), FP8).astype("f4").T.tolist()


HALVES = {name: t.astype(ml_dtypes.bfloat16) for name, t in weights(layer("fc", 3, 2)).items()}
AS_PADDLE = {name: np.ascontiguousarray(t.T).view("u2") for name, t in HALVES.items()}


@pytest.mark.parametrize(
    ("tag", "flags"), [("np", {}), ("pd", {}), ("", {"source_convention": "paddle"})]
)
def test_paddles_uint16_is_bfloat16(tmp_path, tag, flags):
    save_file(AS_PADDLE, tmp_path / "m.safetensors", {"format": tag})
    converter.convert(tmp_path / "m.safetensors", tmp_path / "out.pt", level="weights", **flags)
    assert_same_tensors(converter.load(tmp_path / "out.pt"), HALVES)


def test_uint16_weights_of_unknown_origin_are_asked_about(tmp_path):
    np.savez(tmp_path / "m.npz", **AS_PADDLE)
    with pytest.raises(MappingError, match="--source-convention paddle"):
        converter.convert(tmp_path / "m.npz", tmp_path / "out.pt")


def test_paddlenlps_tag_is_written_and_never_taken_for_torchs(tmp_path):
    square = weights({"fc.weight": (3, 3), "fc.bias": (3,)})
    source = saved(tmp_path, square, "m.pdparams")
    converter.convert(source, tmp_path / "ours.safetensors", mapping="none")
    assert safe_open(tmp_path / "ours.safetensors", "np").metadata()["format"] == "np"
    converter.convert(tmp_path / "ours.safetensors", tmp_path / "out.pt")
    assert (
        converter.load(tmp_path / "out.pt")["fc.weight"].tolist() == square["fc.weight"].T.tolist()
    )
    save_file(square, tmp_path / "theirs.safetensors", {"format": "np"})
    with pytest.raises(MappingError, match="--source-convention paddle"):
        converter.convert(tmp_path / "theirs.safetensors", tmp_path / "again.pt")


def test_a_quantised_folder_keeps_its_config(tmp_path):
    tensors = {f"proj.{name}": part for name, part in SCHEMES["gptq"].items()}
    config = {"quantization_config": {"quant_method": "gptq", "bits": 4}}
    saved(tmp_path / "m", tensors, "pytorch_model.bin", config)
    converter.convert(tmp_path / "m", tmp_path / "out", "hf")
    assert json.loads((tmp_path / "out/config.json").read_text()) == config
