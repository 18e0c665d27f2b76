"""Files in the less usual forms in which their libraries write them."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.builders import assert_same_tensors, layer, llama, pickled, saved, stopped, weights
from support.stored_cases import edit_json

import converter
from converter.formats.containers.protobuf import field

DATA = Path(__file__).parents[1] / "data"
FAULTS = DATA / "faults"


@pytest.mark.parametrize("folder", sorted((DATA / "orbax").iterdir()), ids=lambda own: own.name)
def test_saves_of_older_releases_of_orbax_are_whole(folder):
    assert {name: own.tolist() for name, own in converter.load(folder).items()} == {
        "Dense_0.kernel": [[0, 1, 2], [3, 4, 5]],
        "Dense_0.bias": [7, 8, 9],
        "Dense_1.kernel": [[-4, -3, -2], [-1, 0, 1], [2, 3, 4]],
        "Dense_1.bias": [-9, -8, -7],
    }


def test_an_orbax_save_without_its_msgpack_file_is_incomplete(tmp_path):
    folder = shutil.copytree(FAULTS / "orbax-aggregate/saved", tmp_path / "saved")
    assert converter.diff(folder / "checkpoint", folder)
    (folder / "checkpoint").unlink()
    with pytest.raises(converter.SourceError, match="bias' is missing"):
        converter.load(folder)


def test_a_flax_tree_in_an_npz_or_a_pickle_needs_no_flag(tmp_path):
    converter.convert(FAULTS / "flax-npz/model.msgpack", tmp_path / "answer.pt")
    arrays, nested = dict(np.load(FAULTS / "flax-npz/model.npz")), {}
    for name, array in arrays.items():
        *levels, leaf = name.split("/")
        branch = nested
        for level in levels:
            branch = branch.setdefault(level, {})
        branch[leaf] = array
    np.savez(tmp_path / "flat.npz", **{f"params/{name}": own for name, own in arrays.items()})
    np.savez(tmp_path / "nested.npz", params=nested)
    pickled(tmp_path, {"params": nested}, "tree.pkl")
    for name in ("flat.npz", "nested.npz", "tree.pkl"):
        converter.convert(tmp_path / name, tmp_path / "out.pt", force=True)
        assert converter.diff(tmp_path / "out.pt", tmp_path / "answer.pt"), name
    converter.convert(tmp_path / "flat.npz", tmp_path / "out.msgpack")
    assert converter.diff(tmp_path / "out.msgpack", FAULTS / "flax-npz/model.msgpack")


def test_a_dict_of_layers_in_an_npy_is_one_model():
    assert len(converter.load(FAULTS / "npy-dict/net.npy")) == 4


class Boxed:
    def __init__(self, state):
        self.state = state

    def __getstate__(self):
        return self.state


class DeviceArray(Boxed):
    pass


def test_numbers_are_never_dropped_as_no_tensor(tmp_path):
    def loaded(value):
        return dict(converter.load(pickled(tmp_path, {"fc.bias": np.ones(2), "fc.weight": value})))

    assert loaded([[0.5, 2.0]])["fc.weight"].tolist() == [[0.5, 2.0]]
    assert loaded(Boxed((np.arange(2), 1)))["fc.weight.state.0"].tolist() == [0, 1]
    for value in (DeviceArray(bytes(8)), np.zeros(2, [("re", "f4")]), np.zeros(2, np.longdouble)):
        with pytest.raises(converter.SourceError, match="array .*does not read"):
            loaded(value)


def test_equinox_arrays_are_numbered_with_or_without_a_line_of_settings(tmp_path):
    case = FAULTS / "npy-several-arrays"
    (tmp_path / "m.eqx").write_bytes(b'{"width": 6}\n' + (case / "model.eqx").read_bytes())
    for path in (case / "model.eqx", tmp_path / "m.eqx"):
        assert converter.diff(path, case / "want.safetensors")


@pytest.mark.parametrize("size", [512, 4096])
def test_an_hdf5_file_may_start_with_a_block_of_the_users(tmp_path, size):
    with h5py.File(tmp_path / "m.h5", "w", userblock_size=size) as file:
        file["w"] = np.arange(6.0)
    assert converter.load(tmp_path / "m.h5")["w"].tolist() == list(range(6))


def test_a_variable_that_keras_would_miss_stops_the_conversion(tmp_path):
    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        file["layers/dense/vars/1"] = np.ones(2, "f4")
    stopped("missing-tensors", tmp_path / "m.weights.h5", tmp_path / "out.pt")


def test_another_programs_protobuf_is_not_called_damaged(tmp_path):
    (tmp_path / "net.caffemodel").write_bytes(b"\x0a\x05\x0a\x03net\xa2\x06\x03\x0a\x01a\xff")
    with pytest.raises(converter.SourceError, match="not a checkpoint in any format"):
        converter.load(tmp_path / "net.caffemodel")


def test_moving_averages_are_a_model_of_their_own(tmp_path):
    case = FAULTS / "tf1-ema"
    report = converter.convert(case / "run", tmp_path / "out.pt", select="ExponentialMovingAverage")
    assert converter.diff(tmp_path / "out.pt", case / "want.safetensors") and not report.warnings


def test_a_cells_forget_bias_can_be_stated(tmp_path):
    case = FAULTS / "tf1-lstm"
    for name, settings in (("usual.pt", []), ("none.pt", ["forget_bias=0"])):
        report = converter.convert(
            case / "run", tmp_path / name, like=case / "fresh.pt", set=settings
        )
        assert bool(report.warnings) != bool(settings)
    assert converter.diff(tmp_path / "usual.pt", case / "want.safetensors", atol=1e-6)
    usual, none = (converter.load(tmp_path / n)["rnn.bias_ih_l0"] for n in ("usual.pt", "none.pt"))
    np.testing.assert_allclose(usual - none, np.repeat([0, 1, 0, 0], 5), atol=1e-6)


def test_a_cell_that_torch_lacks_gets_no_advice_to_throw_it_away(tmp_path):
    shapes = {
        "gru/gru_cell/kernel": (3, 12),
        "gru/gru_cell/recurrent_kernel": (4, 12),
        "gru/gru_cell/bias": (12,),
    }
    fresh = {
        "rnn.weight_ih_l0": (12, 3),
        "rnn.weight_hh_l0": (12, 4),
        "rnn.bias_ih_l0": (12,),
        "rnn.bias_hh_l0": (12,),
    }
    source, like = (
        saved(tmp_path, weights(shapes), "m.h5"),
        saved(tmp_path, weights(fresh), "fresh.pt"),
    )
    with pytest.raises(converter.MappingError, match="another kind of cell") as raised:
        converter.convert(source, tmp_path / "out.pt", like=like)
    assert "--drop" not in str(raised.value) and "--reinit" not in str(raised.value)


@pytest.mark.parametrize(
    ("case", "source"), [("keras-separable", "model.h5"), ("onnx-rnn", "model.onnx")]
)
def test_an_inferred_mapping_and_a_saved_plan_repeat_such_a_port(tmp_path, case, source):
    source, like = FAULTS / case / source, FAULTS / case / "fresh.pt"
    (tmp_path / "pairs.yaml").write_text(converter.infer_mapping(source, like).mapping)
    converter.convert(
        source, tmp_path / "a.pt", mapping=tmp_path / "pairs.yaml", save_plan=tmp_path / "plan.json"
    )
    converter.convert(source, tmp_path / "b.pt", plan=tmp_path / "plan.json")
    for name in ("a.pt", "b.pt"):
        assert converter.diff(tmp_path / name, FAULTS / case / "want.safetensors")


def test_a_graph_of_tf2onnx_gives_the_weights_with_which_torch_computes_as_keras(tmp_path):
    case = DATA / "tf2onnx"
    report = converter.convert(case / "model.onnx", tmp_path / "out.pt", like=case / "fresh.pt")
    assert "Discarded" not in str(report) and not report.warnings
    assert converter.diff(tmp_path / "out.pt", case / "want.safetensors")


def test_gguf_keeps_every_end_token_and_named_template(tmp_path):
    folder = shutil.copytree(FAULTS / "gguf-tokenizer/chat", tmp_path / "chat")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/rag.jinja").write_text("{{ documents }}")
    converter.convert(folder, tmp_path / "m.gguf")
    converter.convert(tmp_path / "m.gguf", back := tmp_path / "back", "hf")
    assert json.loads((back / "config.json").read_text())["eos_token_id"] == [259, 260]
    templates = json.loads((back / "tokenizer_config.json").read_text())["chat_template"]
    assert {own["name"] for own in templates} == {"default", "tool_use", "rag"}
    converter.convert(folder, tmp_path / "copy", "hf")
    assert (tmp_path / "copy/additional_chat_templates/rag.jinja").read_text() == "{{ documents }}"
    edit_json(folder / "config.json", eos_token_id=[259, 260, 70, 71, 72])
    stopped("lost-tokenizer", folder, tmp_path / "more.gguf")


@pytest.mark.parametrize("normaliser", [field(2, b"rules") + field(4, 0), field(4, 1)])
def test_a_sentencepiece_model_that_normalises_stops_a_gguf(tmp_path, normaliser):
    folder = shutil.copytree(FAULTS / "gguf-several-eos/model", tmp_path / "model")
    with (folder / "tokenizer.model").open("ab") as file:  # a later field takes the earlier's place
        file.write(field(3, normaliser))
    stopped("lost-tokenizer", folder, tmp_path / "out.gguf")


def test_a_llama_with_three_biases_gets_zeros_for_the_fourth(tmp_path):
    converter.convert(FAULTS / "gguf-llama-biases/qkv.gguf", tmp_path / "out", "hf")
    tensors = converter.load(tmp_path / "out")
    assert tensors["model.layers.0.self_attn.o_proj.bias"].tolist() == [0] * 16
    assert tensors["model.layers.0.self_attn.v_proj.bias"].any()


def test_the_zero_biases_of_autogptq_are_left_out(tmp_path):
    folder = shutil.copytree(DATA / "saves/gptq in any order/model", tmp_path / "model")
    plain, stored = dict(converter.load(folder, dequantize=True)), dict(converter.load(folder))
    for name in [name for name in stored if name.endswith(".scales")]:
        stored[name.replace("scales", "bias")] = np.zeros_like(stored[name][0])
    converter.save(stored, folder / "model.safetensors", force=True)
    assert_same_tensors(converter.load(folder, dequantize=True), plain)
    assert converter.convert(folder, tmp_path / "out.gguf", dequantize=True)


def test_metas_own_scaling_never_reaches_a_config(tmp_path):
    converter.convert(FAULTS / "meta-llama31/in", tmp_path / "out", "hf", accept="lost-setting")
    assert "Meta" not in (tmp_path / "out/config.json").read_text()


def test_a_diffusers_folder_is_sharded_and_replaced_under_its_own_names(tmp_path):
    source, out = FAULTS / "diffusers-folder/model", tmp_path / "out"
    converter.convert(source, out, "hf", max_shard_size="10kB")
    assert (out / "diffusion_pytorch_model.safetensors.index.json").exists()
    converter.convert(source, out, "hf", force=True)
    assert sorted(own.name for own in out.iterdir()) == [
        "config.json",
        "diffusion_pytorch_model.safetensors",
    ]


def test_mlx_shards_and_stacked_experts(tmp_path):
    tensors = weights(
        {**layer("fc", 2, 2), "conv.weight": (2, 3, 3, 4), "switch_mlp.up.weight": (2, 4, 3)}
    )
    converter.convert(saved(tmp_path, llama()), f"{tmp_path}/llama/", "mlx")
    assert converter.inspect(tmp_path / "llama")["metadata"]["format"] == "mlx"
    flags = {"mapping": "none", "source_convention": "mlx", "max_shard_size": "30"}
    converter.convert(saved(tmp_path, tensors, "m.npz"), f"{tmp_path}/mlx/", "mlx", **flags)
    converter.convert(tmp_path / "mlx", tmp_path / "out.pt", flatten="*=1")
    moved = {**tensors, "conv.weight": tensors["conv.weight"].transpose(0, 3, 1, 2)}
    assert_same_tensors(converter.load(tmp_path / "out.pt"), moved)
