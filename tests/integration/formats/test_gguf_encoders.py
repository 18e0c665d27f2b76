"""Embedding models, rerankers and T5 as GGUF, run in llama.cpp by the printed commands."""

import json
import shlex

import numpy as np
import pytest
from support.frameworks import printed_lines, run_script
from support.llama_server import numbers_from, output_of, whole_output_of

import converter

pytestmark = pytest.mark.integration

TEXT, OTHER = "The Ferry's 12345 weights cross the river, naïvely and twice.", "It carries weights."
ENCODERS = [
    "bert mean",
    "bert cls",
    "bert classifier",
    "roberta mean",
    "xlm-r cls",
    "xlm-r reranker",
]
T5S = ["t5", "flan-t5"]
EXACT = ["-t", "1", "-fa", "off", "-ctk", "f32", "-ctv", "f32"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    return folder, run_script("writers", "write_encoders_for_llama_cpp.py", folder, TEXT, OTHER)


def converted(sources, case, folder, **options):
    report = converter.convert(sources[0] / case, folder / "a model.gguf", level="load", **options)
    assert report.warnings == [] and report.verdict["library"] == "llama.cpp"
    ids = output_of(
        "llama-tokenize", "-m", report.destination, "-p", TEXT, "--ids", "--log-disable"
    )
    (command,) = printed_lines(report)
    return shlex.split(command), json.loads(ids)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("case", ENCODERS)
def test_the_printed_command_gives_the_sources_vector_or_scores(sources, tmp_path, case, dtype):
    command, ids = converted(sources, case, tmp_path, dtype=dtype)
    wanted = sources[1][case]
    assert ids == wanted["ids"]
    command[-1] = f"{TEXT}|{OTHER}" if "reranker" in case else TEXT
    answer = numbers_from(*command, *EXACT, count=len(wanted["answer"]))
    # It takes GELU from a table of float16 values.
    np.testing.assert_allclose(answer, wanted["answer"], atol=1e-2)


@pytest.mark.parametrize("case", T5S)
def test_t5_writes_what_its_source_does(sources, tmp_path, case):
    command, ids = converted(sources, case, tmp_path)
    wanted = sources[1][case]
    assert ids == wanted["ids"][:-1]  # that program adds no end to a text with no start
    command = [*command[: command.index("-n")], "-p", TEXT, *EXACT, "--special"]
    assert letters(*command, "-n", "6", "--temp", "0") == wanted["answer"]["greedy"]
    # Only drawing shows the scale of the logits. These flags draw evenly among the likely tokens.
    evenly = ["-n", "1", "--top-k", "0", "--top-p", "1", "--min-p", "0.2", "--temp", "100"]
    drawn = {letters(*command, *evenly, "--seed", str(seed)) for seed in range(8)}
    assert len(drawn) > 2 and drawn <= set(wanted["answer"]["likely"])


def letters(*command):
    """It prints the decoder's start too."""
    printed = whole_output_of(*command).replace("[end of text]", "")
    return "".join(printed.split()).removeprefix("<pad>")


@pytest.mark.parametrize("case", [*ENCODERS, *T5S])
def test_a_file_converts_back_to_its_source(sources, tmp_path, case):
    converter.convert(sources[0] / case, tmp_path / "m.gguf")
    converter.convert(tmp_path / "m.gguf", tmp_path / "back", "hf", accept="lost-tokenizer")
    changed = converter.diff(sources[0] / case, tmp_path / "back", atol=1e-6)["changed"]
    # RoBERTa's first two positions are those of padding, which llama.cpp does not have.
    assert len(changed) == ("roberta" in case or "xlm" in case)
    before, after = (
        json.loads((f / "config.json").read_text()) for f in (sources[0] / case, tmp_path / "back")
    )
    changed = {key for key, value in after.items() if before.get(key, value) != value}
    assert changed <= {"architectures", "bos_token_id", "eos_token_id"}
