"""The folders of parallel runs, from samples that DeepSpeed, FSDP and fairscale saved."""

import shutil

import numpy as np
import pytest
from support.builders import assert_same_tensors, pickled, saved, weights
from support.stored_cases import SAVES, assert_matches, config_of, copy_of, edit_tensors, refused

import converter

CASES = ["zero 2", "zero 3", "fsdp2", "llama 3"]
KEYS = "layers.0.attention.wk.weight"


@pytest.mark.parametrize("case", CASES)
def test_a_folder_or_its_archive_is_the_whole_model(tmp_path, case):
    run = SAVES / case / "run"
    assert_matches(converter.load(shutil.make_archive(tmp_path / "run", "zip", run)), SAVES / case)
    converter.convert(run, tmp_path / "out.pt")
    assert_matches(converter.load(tmp_path / "out.pt"), SAVES / case)
    assert converter.verify(run, tmp_path / "out.pt", "weights")


@pytest.mark.parametrize("case", CASES)
def test_a_batch_takes_a_run_for_one_model(tmp_path, case):
    assert converter.batch([SAVES / case / "run"], tmp_path, "safetensors")
    [output] = tmp_path.rglob("*.safetensors")
    assert converter.diff(output, SAVES / case / "expected.safetensors")["changed"] == {}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kept", [1, 3])
def test_the_first_missing_rank_is_named(tmp_path, case, kept):
    run = copy_of(case, tmp_path) / "run"
    files = sorted(path for path in run.rglob("*.pt*") if "model_states" not in path.name)
    for file in files[kept:]:
        file.unlink()
    refused(run, tmp_path, rf"rank {kept} of 4 is missing \({files[kept].name}\)")


def test_metas_parts_become_a_folder_for_transformers(tmp_path):
    assert converter.convert(SAVES / "llama 3/run", tmp_path / "out", "hf").warnings == []
    assert (
        config_of(tmp_path / "out")["num_key_value_heads"],
        config_of(tmp_path / "out")["vocab_size"],
    ) == (4, 40)


def test_keys_that_several_ranks_hold_are_taken_once(tmp_path):
    run = copy_of("llama 3", tmp_path) / "run"
    parts = [converter.load(run / f"consolidated.0{rank}.pth")[KEYS] for rank in (0, 2)]
    for rank in (1, 3):
        edit_tensors(run / f"consolidated.0{rank}.pth", {KEYS: parts[rank // 2]})
    assert converter.load(run)[KEYS].tolist() == np.concatenate(parts).tolist()


def test_ranks_that_contradict_each_other_are_refused(tmp_path):
    run = copy_of("llama 3", tmp_path) / "run"
    edit_tensors(run / "consolidated.02.pth", {"norm.weight": np.ones(32, "f4")})
    refused(
        run,
        tmp_path,
        "different runs.*'norm.weight' differs between consolidated.00.pth and consolidated.02",
    )
    shutil.copy(run / "consolidated.01.pth", run / "consolidated.02.pth")
    refused(run, tmp_path, "different runs.*only some of")


def test_the_marked_save_of_a_run_is_read_with_the_config_above_it(tmp_path):
    run = copy_of("zero 3", tmp_path) / "run"
    shutil.copytree(SAVES / "zero 2/run/global_step1", run / "global_step2")
    (run / "config.json").write_text('{"width": 7}')
    converter.convert(run, tmp_path / "out", "hf")
    assert_matches(converter.load(tmp_path / "out"), SAVES / "zero 3")
    assert config_of(tmp_path / "out") == {"width": 7}


def test_zero_3_without_its_optimizers_holds_no_weights(tmp_path):
    run = copy_of("zero 3", tmp_path) / "run"
    for file in run.rglob("*optim_states.pt"):
        file.unlink()
    refused(run, tmp_path, "optim_states.pt is missing")


def test_data_parallel_copies_are_not_joined(tmp_path):
    for rank in range(2):
        saved(tmp_path / "run", weights({"fc.weight": (2, 2)}, rank), f"model_rank{rank}.pt")
    refused(tmp_path / "run", tmp_path, "several checkpoints")


def test_megatron_lms_nested_parts_are_joined_with_its_heads_interleaved(tmp_path):
    """No library that installs writes these names, so the parts are cut by its source's rules."""
    block = {
        "input_layernorm": (8,),
        "post_attention_layernorm": (8,),
        "self_attention.dense": (8, 8),
        "self_attention.query_key_value": (24, 8),
        "mlp.dense_h_to_4h": (12, 8),
        "mlp.dense_4h_to_h": (8, 12),
    }
    layers = {"final_layernorm": (8,), **{f"layers.0.{name}": own for name, own in block.items()}}
    encoder = weights(
        {
            f"{n}.{leaf}": s if leaf == "weight" else s[:1]
            for n, s in layers.items()
            for leaf in ("weight", "bias")
        }
    )
    words, places = weights({"words": (6, 8), "places": (5, 8)}).values()
    for rank in range(2):
        own = dict(encoder)
        for name, tensor in encoder.items():
            if "query_key" in name or "h_to_4h" in name:
                own[name] = np.split(tensor, 2)[rank]
            elif tensor.ndim == 2:
                own[name] = np.split(tensor, 2, axis=1)[rank]
        embedding = {
            "word_embeddings": {"weight": np.split(words, 2)[rank]},
            "position_embeddings": {"weight": places},
        }
        arguments = {"num_attention_heads": 2, "hidden_size": 8, "tensor_model_parallel_size": 2}
        model = {"language_model": {"embedding": embedding, "encoder": own}}
        (folder := tmp_path / f"run/mp_rank_0{rank}").mkdir(parents=True)
        pickled(
            folder,
            {"args": arguments, "checkpoint_version": 3.0, "model": model},
            "model_optim_rng.pt",
        )
    converter.convert(tmp_path / "run", tmp_path / "out", "hf", source_convention="torch")
    out = converter.load(tmp_path / "out")
    fused = encoder["layers.0.self_attention.query_key_value.weight"].reshape(2, 3, 4, 8)
    assert (
        out["transformer.h.0.attn.c_attn.weight"].tolist()
        == fused.transpose(3, 1, 0, 2).reshape(8, 24).tolist()
    )
    assert_same_tensors({"wte": out["transformer.wte.weight"]}, {"wte": words})
