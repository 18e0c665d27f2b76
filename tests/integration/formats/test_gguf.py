"""GGUF, judged by llama.cpp, and by transformers' own reader of it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.frameworks import record, run_script
from support.llama_server import GREEDY, llama_cpp

import converter

pytestmark = pytest.mark.integration

TEXT = "The ferry's 12345 weights cross the river, naïvely and twice."
CASES = ["llama", "llama 3", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe",
         "gemma", "gemma2", "gemma3", "biased llama", "phi3", "long phi3", "gpt2"]  # fmt: skip
# Most of these are mixtures of several block types.
QUANTISED = {
    "llama": "Q4_K_M",
    "qwen2": "Q8_0",
    "qwen3": "Q3_K_M",
    "gemma2": "Q5_1",
    "mistral": "IQ4_XS",
}


def logits_in_llama_cpp(file):
    """The ids of TEXT, and the logits after it."""
    flags = "-t 1 -c 256 -fa off -ctk f32 -ctv f32 --tensor-filter none --no-warmup --save-logits"
    folder = file.with_suffix(".logits")
    command = ["llama-debug", "-m", file, "-p", TEXT, "--logits-output-dir", folder, *flags.split()]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    ids = np.fromfile(folder / f"llamacpp-{file.stem}-tokens.bin", "i4")
    return ids.tolist(), np.fromfile(folder / f"llamacpp-{file.stem}.bin", "f4")


def error_of(logits, wanted):
    return float(abs(np.subtract(logits, wanted)).max() / abs(np.array(wanted)).max())


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A folder with each model and its GGUF, and what transformers makes of TEXT with each."""
    folder = tmp_path_factory.mktemp("gguf")
    expected = run_script("writers", "write_for_llama_cpp.py", folder, TEXT)
    for case in CASES:
        report = converter.convert(folder / case, folder / f"{case}.gguf", level="load")
        assert report.warnings == []
    return folder, expected


@pytest.mark.parametrize("case", CASES)
def test_llama_cpp_gives_the_sources_ids_logits_and_greedy_tokens(sources, case):
    file, wanted = sources[0] / f"{case}.gguf", sources[1][case]
    ids, logits = logits_in_llama_cpp(file)
    assert ids == wanted["ids"]
    # It takes GELU from a table of float16 values.
    error = error_of(logits, wanted["logits"])
    assert error < (3e-3 if "gemma" in case or case == "gpt2" else 1e-4)
    banned = [[token, False] for token in range(len(logits)) if token not in wanted["words"]]
    with llama_cpp(file) as post:
        reply = post("/completion", prompt=ids, n_predict=8, logit_bias=banned, **GREEDY)
    assert reply["tokens"] == wanted["tokens"]
    architecture = converter.inspect(file).architecture
    judge = {"model": "llama-debug", "library": "llama.cpp", "framework": "llama.cpp"}
    record(
        architecture=architecture,
        layout="gguf",
        model=f"{case}.causal_lm",
        error=error,
        judge=judge,
    )


def test_llama_cpp_stops_at_each_end_token(tmp_path):
    converter.convert(
        Path(__file__).parents[2] / "data/faults/gguf-several-eos/model", tmp_path / "m.gguf"
    )
    with llama_cpp(tmp_path / "m.gguf") as post:
        for token, reason in ((2, "eos"), (321, "eos"), (320, "limit")):
            forced = {"logit_bias": [[token, 100]], "n_predict": 3, **GREEDY}
            assert post("/completion", prompt=[1], **forced)["stop_type"] == reason


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("case", ["llama 3", "qwen2_moe", "gemma3"])
def test_llama_cpp_runs_narrower_floats(sources, tmp_path, case, dtype):
    converter.convert(sources[0] / case, tmp_path / "m.gguf", dtype=dtype, level="load")
    assert error_of(logits_in_llama_cpp(tmp_path / "m.gguf")[1], sources[1][case]["logits"]) < 0.1


@pytest.fixture(scope="module")
def read_back(sources):
    folder = sources[0]
    for case in CASES:
        assert (
            converter.convert(folder / f"{case}.gguf", folder / f"{case}.back", "hf").warnings == []
        )
    for case, kind in QUANTISED.items():
        command = ["llama-quantize", folder / f"{case}.gguf", folder / f"{case}.q.gguf", kind, "1"]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
    return run_script("writers", "read_back_gguf.py", folder, TEXT)


@pytest.mark.parametrize("case", CASES)
def test_transformers_runs_the_folder_that_a_file_becomes(sources, read_back, case):
    assert read_back[case]["ids"] == sources[1][case]["ids"]
    assert error_of(read_back[case]["logits"], sources[1][case]["logits"]) < 1e-4


@pytest.mark.parametrize("case", QUANTISED)
def test_quantised_blocks_are_read_as_transformers_reads_them(sources, read_back, tmp_path, case):
    file = sources[0] / f"{case}.q.gguf"
    with pytest.raises(converter.SourceError, match="--dequantize"):
        converter.convert(file, tmp_path / "out.safetensors")
    converter.convert(file, tmp_path / "out.safetensors", dequantize=True)
    difference = converter.diff(tmp_path / "out.safetensors", file.with_suffix(".safetensors"))
    assert not difference["changed"] and not difference["missing"] and difference["equal"] > 25


def test_any_part_of_a_split_file_stands_for_the_model(sources, tmp_path):
    file = sources[0] / "qwen3.gguf"
    command = ["llama-gguf-split", "--split-max-tensors", "15", file, tmp_path / "m"]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    for source in (tmp_path, tmp_path / "m-00002-of-00003.gguf"):
        assert converter.diff(file, source)
    (tmp_path / "m-00003-of-00003.gguf").unlink()
    with pytest.raises(converter.SourceError, match="m-00003-of-00003.gguf' is missing"):
        converter.load(tmp_path)
