"""Forward parity on published weights. Slow: run with `pytest -m hub`."""

import shutil

import pytest
from support.frameworks import assert_forward_parity, record

import converter

pytestmark = pytest.mark.hub


@pytest.mark.parametrize(
    ("model", "to"),
    [
        ("google-bert/bert-base-uncased", "paddle"),
        ("google-bert/bert-base-uncased", "tensorflow"),
        ("openai-community/gpt2", "oneflow"),
        ("timm/resnet18.a1_in1k", "paddle"),
        ("timm/resnet18.a1_in1k", "oneflow"),
        ("timm/resnet18.a1_in1k", "mindspore"),
        ("albert/albert-base-v2", "paddle"),
        ("FacebookAI/roberta-base", "paddle"),
        ("google-t5/t5-small", "paddle"),
        ("google/vit-base-patch16-224", "keras"),
        ("microsoft/resnet-50", "tensorflow"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "paddle"),
    ],
)
def test_published_weights_compute_the_same(tmp_path, model, to):
    report = converter.convert(f"hf://{model}", f"{tmp_path}/out/", to, level="forward")
    shutil.rmtree(tmp_path)
    assert_forward_parity(report.verification)
    forward = report.verification.levels["forward"]
    layout = report.mapping["target_layout"]
    record(
        published=model,
        layout=layout,
        judge=forward["target"],
        error=forward["max_error"],
        last=forward["layers"][-1],
    )
