"""--dequantize, on samples that the real libraries packed and unpacked."""

import json

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders import assert_same_tensors, command, llama, saved, stopped
from support.stored_cases import (
    SAVES,
    assert_matches,
    config_of,
    copy_of,
    edit_json,
    edit_tensors,
    refused,
)

import converter
from converter.checkpoint.viewing import Views, viewed
from converter.checkpoint.weights import open_weights
from converter.tensors import kernel
from converter.tensors.coded import values_of_bytes
from converter.tensors.dtypes import DTYPES

LLAMAS = ["gptq in any order", "awq", "nf4", "fp8 by block", "w4a16 with zeros"]
CASES = [*LLAMAS, "mxfp4", "sparse", "torch modules"]
LAYER = "model.layers.0.mlp.down_proj"
FP8 = ml_dtypes.float8_e4m3fn


@pytest.mark.parametrize("case", CASES)
def test_the_weights_are_their_librarys(case, each_kernel):
    assert_matches(converter.load(SAVES / case / "model", dequantize=True), SAVES / case)


@pytest.mark.parametrize("case", CASES)
@given(data=st.data())
def test_any_box_of_a_weight_can_be_read(case, data):
    tensors = viewed(open_weights(str(SAVES / case / "model")), Views(True)).selection.tensors
    name = data.draw(st.sampled_from(sorted(tensors)))
    starts = [data.draw(st.integers(0, size - 1)) for size in tensors[name].shape]
    box = tuple(
        (at, data.draw(st.integers(at + 1, size))) for at, size in zip(starts, tensors[name].shape)
    )
    wanted = converter.load(SAVES / case / "expected.safetensors")[name][
        tuple(slice(*s) for s in box)
    ]
    assert tensors[name].part(box).view(wanted.dtype).tolist() == wanted.tolist()


@pytest.mark.parametrize("case", LLAMAS)
def test_a_folder_is_mapped_verified_and_loses_its_quantization_config(tmp_path, case):
    source, out = SAVES / case / "model", tmp_path / "out"
    assert (
        converter.convert(source, f"{out}/", "paddle", dequantize=True).mapping["method"]
        == "registry"
    )
    wanted = converter.load(SAVES / case / "expected.safetensors")[f"{LAYER}.weight"]
    assert converter.load(out)["llama.layers.0.mlp.down_proj.weight"].tolist() == wanted.T.tolist()
    assert "quantization_config" not in config_of(out)
    assert converter.verify(source, out, "weights", dequantize=True)
    with pytest.raises(converter.MappingError, match="--dequantize"):
        converter.verify(source, out, "weights")


@pytest.mark.parametrize("case", ["sparse", "torch modules"])
def test_without_the_flag_the_error_names_it(tmp_path, case):
    refused(SAVES / case / "model", tmp_path, "--dequantize")


def test_an_older_saves_own_config_file_is_read_and_left_behind(tmp_path):
    model = copy_of("gptq in any order", tmp_path) / "model"
    settings = config_of(model)["quantization_config"]
    edit_json(model / "config.json", quantization_config=None)
    (model / "quantize_config.json").write_text(json.dumps(settings))
    assert converter.convert(model, tmp_path / "out", "hf", dequantize=True).warnings == []
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "config.json",
        "model.safetensors",
    ]


def test_a_wider_dtype_is_not_rounded_on_the_way(tmp_path):
    tensors = {
        "fc.weight": np.array([[3, 1]], FP8),
        "fc.weight_scale": np.array(1 / 3 + 1e-5, "f4"),
    }
    source = saved(
        tmp_path, {**tensors, "fc.bias": np.ones(1, "f2"), "fc.input_scale": np.ones((), "f4")}
    )
    report = converter.convert(source, tmp_path / "out.pt", dequantize=True, dtype="float32")
    assert converter.load(tmp_path / "out.pt")["fc.weight"][0, 1] == tensors["fc.weight_scale"]
    assert "activations" in report.dropped["fc.input_scale"]
    assert converter.load(source, dequantize=True)["fc.weight"].dtype == "f2"


def test_a_weight_that_overflows_stops_the_conversion(tmp_path, each_kernel):
    source = saved(
        tmp_path, {"fc.weight": np.array([[448, 1]], FP8), "fc.weight_scale": np.array(1e3, "f4")}
    )
    refused(
        source,
        tmp_path,
        "'fc.weight' has values too large",
        converter.OutputError,
        dequantize=True,
        dtype="fp16",
    )


def test_each_expert_of_a_stack_has_its_own_scales(tmp_path):
    codes, scales = np.ones((2, 4, 4), FP8), np.arange(8, dtype="f4").reshape(2, 2, 2)
    source = saved(tmp_path, {"experts.up_proj": codes, "experts.up_proj_scale_inv": scales})
    plain = converter.load(source, dequantize=True)["experts.up_proj"]
    assert plain.tolist() == scales.repeat(2, 1).repeat(2, 2).tolist()


def test_blocks_that_only_a_config_could_tell_are_asked_for(tmp_path):
    tensors = {
        "fc.weight": np.ones((192, 128), FP8),
        "fc.weight_scale_inv": np.array([[1], [2]], "f4"),
    }
    refused(saved(tmp_path, tensors), tmp_path, "96x128 or 128x128", dequantize=True)
    config = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
    plain = converter.load(saved(tmp_path, tensors, config=config), dequantize=True)
    assert plain["fc.weight"][:, 0].tolist() == [1] * 128 + [2] * 64


@pytest.mark.parametrize(
    ("case", "leaf", "value", "cause"),
    [
        (
            "fp8 by block",
            "weight_scale_inv",
            np.ones((2, 3), "f4"),
            "2x3, which does not fit a weight of 64x96",
        ),
        ("fp8 by block", "weight_scale_inv", None, "scales are missing"),
        ("fp8 by block", "pre_quant_scale", np.ones(96, "f4"), "may change a weight"),
        ("awq", "scales", np.ones((2, 64), "f2"), "2x64, but its layer needs 3x64"),
        ("awq", "qzeros", None, "is missing"),
        ("gptq in any order", "g_idx", np.full(96, 3, "i4"), "a group outside the 3"),
        ("gptq in any order", "qzeros", np.ones((3, 4), "i4"), "3x4, but its layer needs 3x8"),
        ("nf4", "weight.absmax", np.ones(95, "f4"), "95, but its layer needs 96"),
        ("nf4", "weight.quant_state.bitsandbytes__nf4", np.ones(9, "u1"), "invalid JSON"),
        ("w4a16 with zeros", "weight_zero_point", None, "is missing"),
        ("w4a16 with zeros", "weight_scale", np.ones((64, 4), "f4"), "in blocks of 1x32"),
    ],
)
def test_a_part_that_does_not_fit_is_named(tmp_path, case, leaf, value, cause):
    model = copy_of(case, tmp_path) / "model"
    edit_tensors(model / "model.safetensors", {f"{LAYER}.{leaf}": value})
    refused(model, tmp_path, f"'{LAYER}.*{cause}", dequantize=True)


@pytest.mark.parametrize(
    ("case", "change", "cause"),
    [
        ("awq", {"version": "gemv"}, "gemv"),
        ("awq", {"quant_method": "novel"}, "the method 'novel'"),
        ("gptq in any order", {"checkpoint_format": "marlin"}, "marlin"),
        ("gptq in any order", {"rotation": "hadamard"}, "rotation"),
        ("w4a16 with zeros", {"transform_config": {"config_groups": {}}}, "transform_config"),
        ("fp8 by block", {"weight_block_size": [0, "x"]}, "wrong type.*weight_block_size"),
    ],
)
def test_a_way_of_storing_that_is_not_read_is_named(tmp_path, case, change, cause):
    model = copy_of(case, tmp_path) / "model"
    edit_json(
        model / "config.json", quantization_config=config_of(model)["quantization_config"] | change
    )
    refused(model, tmp_path, cause, dequantize=True)


def test_gptq_with_no_config_stops_or_is_refused(tmp_path):
    model = copy_of("gptq in any order", tmp_path) / "model"
    (model / "config.json").unlink()
    assert "gptq_v2" in stopped("guessed-quantisation", model, tmp_path / "a.pt", dequantize=True)
    guessed = converter.convert(
        model, tmp_path / "a.pt", dequantize=True, accept="guessed-quantisation"
    )
    assert "gptq_v2" in guessed.warnings[0]
    zeros = [name for name in converter.load(model) if name.endswith("qzeros")]
    shapes = {name: converter.load(model)[name].shape for name in zeros}
    symmetric = {name: np.full(shape, 0x77777777, "i4") for name, shape in shapes.items()}
    edit_tensors(model / "model.safetensors", symmetric)
    assert converter.convert(model, tmp_path / "b.pt", dequantize=True).warnings == []
    edit_tensors(
        model / "model.safetensors",
        {f"{LAYER}.qzeros": np.full((3, 8), 0x88888888, "u4").view("i4")},
    )
    refused(model, tmp_path, "looks like the format gptq_v2", dequantize=True)


def test_a_plain_model_stays_as_it_is(tmp_path):
    assert_same_tensors(converter.load(saved(tmp_path, llama()), dequantize=True), llama())


def test_diff_inspect_a_plan_and_a_batch_take_the_flag(tmp_path):
    model, expected = SAVES / "awq/model", SAVES / "awq/expected.safetensors"
    assert [
        command("diff", model, expected, *flags).returncode for flags in ([], ["--dequantize"])
    ] == [1, 0]
    assert converter.inspect(model, dequantize=True).architecture == "llama"
    plan = tmp_path / "plan.json"
    converter.convert(
        model, tmp_path / "a.pdparams", dequantize=True, dtype="float32", save_plan=plan
    )
    converter.convert(model, tmp_path / "b.pdparams", plan=plan)
    assert converter.diff(tmp_path / "a.pdparams", tmp_path / "b.pdparams")
    assert converter.batch([model], tmp_path / "all", "safetensors", dequantize=True)
    assert converter.diff(next((tmp_path / "all").rglob("*.safetensors")), expected)


def test_the_kernel_refuses_a_group_that_has_no_scale():
    ones = np.ones((1, 2), "f4")
    coded = kernel.Coded(
        np.zeros((1, 2), "u1"), 8, False, np.ones(256, "f4"), ones, None, np.array([0, 2], "i4"), 1
    )
    with pytest.raises((ValueError, IndexError)):
        kernel.decode(ones.copy(), converter.tensors.dtypes.FLOAT32, coded)


@pytest.mark.parametrize("groups", [None, np.zeros(40, "i4")])
def test_a_level_overflows_only_if_some_code_has_it(each_kernel, groups):
    out, table = np.empty((1, 40), DTYPES["float16"].carrier), np.arange(16, dtype="f4")
    for code, overflows in ((6, False), (7, True)):
        codes, scales = np.zeros((1, 20), "u1"), np.full((1, 1), 10_000, "f4")
        codes[0, 9] = code
        coded = kernel.Coded(codes, 4, False, table, scales, None, groups, 40)
        assert kernel.decode(out, DTYPES["float16"], coded) is overflows
        assert out.view("f2")[0, 18] == (np.inf if overflows else 60_000)


def test_the_table_of_fp8_is_that_of_ml_dtypes():
    dtype = DTYPES["float8_e4m3fn"]
    wanted = np.arange(256, dtype="u1").view(dtype.numpy).astype("f4")
    assert values_of_bytes(dtype).tobytes() == wanted.tobytes()
