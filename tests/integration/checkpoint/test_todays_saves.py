"""Quantised, adapted and sharded saves, each written and judged by its own library."""

import shutil

import pytest
from support.builders import stopped
from support.frameworks import assert_forward_parity, record, run_script, written_by
from support.stored_cases import assert_matches, config_of, refused, with_head

import converter

pytestmark = pytest.mark.integration

QUANTISED = [
    "fp8 by tensor", "fp8 by channel", "fp8 by block", "fp8 by uneven block", "mxfp8", "awq",
    "gptq", "gptq in any order", "gptq v2", "gptq by row", "gptq of 3 bits", "gptq of 2 bits",
    "w8a8", "w8a16", "w4a16", "w4a16 with zeros", "w3a16 with zeros", "nvfp4", "mxfp4 packed",
    "nf4", "nf4 nested", "nf4 in words", "nf4 of gpt2", "fp4", "int8", "mxfp4", "torch tensors",
    "torch modules", "sparse",
]  # fmt: skip
ADAPTED = [
    "plain", "bfloat16", "patterns", "some layers", "dora", "conv1d", "conv1d dora", "biases",
    "tied embedding", "copies", "tied copy", "tied copy of the embedding", "more tokens", "kinds",
    "kinds with dora", "onto nf4",
]  # fmt: skip
SHARDED = ["zero 2", "zero 2 bfloat16", "zero 3", "fsdp1", "fsdp2", "fsdp2 hybrid", "fsdp with tp",
           "llama 2", "llama 3"]  # fmt: skip
PADDLE_PARTS = ["llama", "fused llama", "qwen2", "tied qwen2", "gpt", "fused gpt"]

quantised = written_by("writers", "write_quantised.py")
adapted = written_by("writers", "write_adapters.py")
sharded = written_by("writers", "write_ranks.py")
of_paddle = written_by("paddle", "write_paddlenlp_saves.py")


@pytest.mark.parametrize("case", QUANTISED)
def test_dequantising_gives_what_its_library_does(quantised, tmp_path, each_kernel, case):
    converter.convert(
        quantised / case / "model", tmp_path / "out.pt", dequantize=True, mapping="none"
    )
    assert_matches(converter.load(tmp_path / "out.pt"), quantised / case, exactly=case != "int8")


@pytest.mark.parametrize("case", ["gptq in any order", "nf4 of gpt2"])
def test_a_dequantised_model_goes_to_another_framework(quantised, tmp_path, case):
    flags = {"dequantize": True, "dtype": "float32", "level": "forward"}
    report = converter.convert(quantised / case / "model", f"{tmp_path}/out/", "paddle", **flags)
    assert_forward_parity(report.verification)


@pytest.mark.parametrize("case", ADAPTED)
def test_merging_gives_what_merge_and_unload_does(adapted, tmp_path, case):
    folder = adapted / case
    flags = {"merge_lora": folder / "adapter"}
    if case == "tied embedding":
        stopped("tied-update", folder / "base", tmp_path / "out", "hf", **flags)
        flags["accept"] = "tied-update"
    converter.convert(folder / "base", tmp_path / "out", "hf", **flags)
    assert_matches(with_head(converter.load(tmp_path / "out"), folder), folder, exactly=False)
    wrapped = converter.load(
        folder / "wrapped.pt", merge_lora=folder / "adapter/adapter_config.json"
    )
    assert_matches(wrapped, folder, exactly=False)
    if "tied copy" in case:
        assert config_of(tmp_path / "out")["tie_word_embeddings"] is False
    if case == "more tokens":
        assert config_of(tmp_path / "out")["vocab_size"] == 44


def test_a_merged_model_goes_to_another_framework(adapted, tmp_path):
    flags = {"merge_lora": adapted / "dora/adapter", "level": "forward"}
    report = converter.convert(adapted / "dora/base", f"{tmp_path}/out/", "paddle", **flags)
    assert_forward_parity(report.verification)


@pytest.mark.parametrize("case", ["lora", "rslora"])
def test_merging_gives_what_paddlenlp_does(of_paddle, case):
    merged = converter.load(of_paddle / case / "base", merge_lora=of_paddle / case / "adapter")
    assert_matches(merged, of_paddle / case, exactly=False)


@pytest.mark.parametrize("case", SHARDED)
def test_a_runs_folder_is_the_whole_model(sharded, case):
    assert_matches(converter.load(sharded / case / "run"), sharded / case)


def test_zero_1_also_gives_the_frozen_weights_that_zero_to_fp32_leaves_out(sharded):
    found, whole = (dict(converter.load(sharded / f"zero {n}/run")) for n in (1, 2))
    for name in ("frozen.weight", "frozen.bias"):
        assert found.pop(name).tolist() == whole[name].tolist()
    assert_matches(found, sharded / "zero 1")


@pytest.mark.parametrize("case", PADDLE_PARTS)
def test_paddles_parts_are_joined(of_paddle, tmp_path, case):
    assert_matches(converter.load(of_paddle / case / "model"), of_paddle / case)
    converter.convert(of_paddle / case / "model", f"{tmp_path}/out/", "paddle")
    assert config_of(tmp_path / "out").get("tensor_parallel_degree", 1) in (1, -1)


def test_transformers_gives_megatrons_logits(sharded):
    folders = {"llama": sharded / "megatron llama", "gpt2": sharded / "megatron gpt"}
    for folder in folders.values():
        assert converter.convert(folder / "run", folder / "out", "hf").warnings == []
    errors = run_script("torch", "logits_of_folders.py", *folders.values())
    assert len(errors) == 2 and max(errors) < 1e-5
    judge = {"model": "GPTModel", "library": "megatron-core", "framework": "torch"}
    for name, error in zip(folders, errors):
        record(
            architecture=name,
            layout="megatron",
            model=f"{name}.causal_lm",
            error=error,
            judge=judge,
        )


@pytest.mark.parametrize("case", [*SHARDED, "megatron llama"])
def test_a_missing_rank_is_named(sharded, tmp_path, case):
    for number, last in enumerate((-1, 1)):
        run = shutil.copytree(sharded / case / "run", tmp_path / str(number))
        files = sorted(p for p in run.rglob("*.pt*") if "model_states" not in p.name)
        lost = files[last].parent if "megatron" in case else files[last]
        shutil.rmtree(lost) if lost.is_dir() else lost.unlink()
        refused(run, tmp_path, rf"rank \d of \d.* is missing \({lost.name}\)")


@pytest.mark.parametrize("case", [*SHARDED, "megatron llama"])
def test_one_ranks_file_alone_is_not_the_model(sharded, tmp_path, case):
    for file in (sharded / case / "run").rglob("*.pt*"):
        if file.name != "mp_rank_00_model_states.pt":  # that one holds it all, in half precision
            alone = shutil.copy(file, tmp_path / "model.pt")
            refused(alone, tmp_path, "rank", converter.ConverterError)


@pytest.mark.parametrize(
    ("case", "other", "file", "cause"),
    [
        ("zero 2", "zero 2 of another seed", "*rank_1_*optim*", "'table.weight' differs"),
        ("zero 3", "zero 3 a step later", "*rank_2_*optim*", "other steps"),
        ("zero 3", "zero 2", "*rank_2_*optim*", "have other"),
        ("llama 3", "llama 2", "consolidated.01.pth", "'tok_embeddings.weight' is"),
        ("fsdp2", "fsdp2 hybrid", "*rank_3.pt", "'table.weight'"),
    ],
)
def test_ranks_of_two_runs_are_refused(sharded, tmp_path, case, other, file, cause):
    run = shutil.copytree(sharded / case / "run", tmp_path / "run")
    shutil.copy(next((sharded / other).rglob(file)), next(run.rglob(file)))
    refused(run, tmp_path, f"different runs.*{cause}")


def test_flat_parameters_are_refused(sharded, tmp_path):
    refused(sharded / "fsdp1 flat/run", tmp_path, "SHARDED_STATE_DICT")
