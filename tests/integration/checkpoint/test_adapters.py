"""Adapters of PEFT, diffusers and kohya, each held against its own library's merge."""

import random

import numpy as np
import pytest
from support.adapter_survey import CASES, survey
from support.frameworks import written_by

import converter

pytestmark = pytest.mark.integration

# Each of these was once wrong or refused. `benchmarks/adapters.py` runs all the cases.
KNOWN = [
    "LlamaForCausalLM/copied tokens", "LlamaForCausalLM/some tokens", "LlamaForCausalLM/task",
    "BertForMaskedLM/copied table", "BertForMaskedLM/tied tokens", "MambaForCausalLM/copied head",
    "GPTNeoXForCausalLM/adapted tokens", "WhisperForConditionalGeneration/copied head",
    "BartForConditionalGeneration/tokens", "ViTForImageClassification/biases",
    "Gemma3ForConditionalGeneration/tokens", "LlavaForConditionalGeneration/linear",
    "Qwen2_5_VLForConditionalGeneration/linear", "OlmoeForCausalLM/experts",
    "GptOssForCausalLM/experts",
]  # fmt: skip


def test_merging_gives_what_from_pretrained_and_merge_and_unload_do(tmp_path):
    cases = list(dict.fromkeys([*KNOWN, *random.Random(0).sample(CASES, 25)]))
    assert survey(tmp_path, cases) == dict.fromkeys(cases, ("right", ""))


pipeline = written_by("writers", "write_diffusion_loras.py")


@pytest.mark.parametrize(
    ("case", "model"),
    [
        *((case, "unet") for case in ("plain", "recorded", "kohya", "original", "older")),
        *((case, "text_encoder") for case in ("plain", "recorded", "kohya")),
    ],
)
def test_a_pipelines_lora_gives_what_fuse_lora_does(pipeline, tmp_path, case, model):
    base, lora = pipeline / "base" / model, pipeline / case / "lora.safetensors"
    report = converter.convert(base, tmp_path / "out", "hf", merge_lora=lora)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(
        path.name for path in base.iterdir()
    )
    ours, theirs = converter.load(tmp_path / "out"), converter.load(pipeline / case / model)
    assert ours.keys() == theirs.keys() and not converter.diff(base, tmp_path / "out")
    for name, tensor in theirs.items():
        np.testing.assert_allclose(ours[name], tensor, atol=1e-6, err_msg=name)
    assert any("also changes" in text for text in report.warnings) == (case != "older")
