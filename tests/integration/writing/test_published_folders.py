"""Published models give the same tokens or classes, loaded by the printed lines. Needs `-m hub`."""

import shutil

import pytest
from support.frameworks import printed_lines, use_folders

import converter

pytestmark = pytest.mark.hub

FRAMEWORKS = {"paddle": "paddle", "kerashub": "tensorflow", "keras": "tensorflow", "flax": "jax"}
TEXT = "The ferry left Dover at 1045, and crossed to the"


@pytest.mark.parametrize(
    ("model", "to", "job"),
    [
        ("google-bert/bert-base-uncased", "paddle", {"task": "masked"}),
        ("FacebookAI/roberta-base", "paddle", {"task": "ids"}),
        ("FacebookAI/xlm-roberta-base", "paddle", {"task": "ids"}),
        ("sentence-transformers/all-mpnet-base-v2", "paddle", {"task": "ids"}),
        ("openai-community/gpt2", "paddle", {"task": "greedy"}),
        ("openai-community/gpt2", "kerashub", {"task": "greedy"}),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "paddle", {"task": "greedy"}),
        ("google-t5/t5-small", "paddle", {"task": "greedy"}),
        ("facebook/bart-large-cnn", "paddle", {"task": "greedy"}),
        ("google/flan-t5-small", "flax", {"task": "greedy"}),
        ("google/vit-base-patch16-224", "keras", {"task": "image"}),
    ],
)
def test_a_published_model_gives_the_same_there_and_back(tmp_path, model, to, job):
    flags = {"level": "load"}
    reports = [converter.convert(f"hf://{model}", f"{tmp_path}/there/", to, **flags)]
    reports.append(converter.convert(tmp_path / "there", f"{tmp_path}/back/", "hf", **flags))
    assert job["task"] == "ids" or all(report.mapping["head"] != "base" for report in reports)
    there, back = ({**job, "lines": printed_lines(report), "text": TEXT} for report in reports)
    own = {**back, "lines": [line.replace(f"{tmp_path}/back/", model) for line in back["lines"]]}
    wanted, returned = use_folders("torch", tmp_path, [own, back])
    [given] = use_folders(FRAMEWORKS[to], tmp_path, [there])
    shutil.rmtree(tmp_path)
    assert given == wanted == returned
