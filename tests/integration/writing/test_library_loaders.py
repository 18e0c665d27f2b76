"""Libraries' own ways in, which use none of our names for their variables."""

import pytest
from support.frameworks import run_script

import converter

pytestmark = pytest.mark.integration

HEADED = [
    "bert.pretraining",
    "bert.token_tagging",
    "albert.pretraining",
    "electra.masked_lm",
    "electra.classification",
    "gpt2.causal_lm",
    "roberta.masked_lm",
    "distilbert.classification",
    "t5.generation",
    "vit.classification",
]


def test_from_pretrained_finds_every_weight_after_to_hf(models, tmp_path):
    names = [*HEADED, "llama+tied.causal_lm", "llama+qwen2.causal_lm", "resnet+50.classification"]
    for name in names:
        converter.convert(models / name, tmp_path / f"{name}.pdparams")
        settings = {"head": name.partition(".")[2]} | ({} if "resnet" in name else {"heads": 4})
        settings |= {"layers": 4} if "albert" in name else {}
        converter.convert(
            tmp_path / f"{name}.pdparams",
            tmp_path / "hf" / name,
            "hf",
            set=settings,
            accept="invented-config",
        )
    assert run_script("torch", "load_pretrained.py", tmp_path / "hf") == {
        name: [] for name in names
    }


def test_from_pretrained_finds_every_weight_of_tf_model_h5(models, tmp_path):
    for name in HEADED:
        converter.convert(models / name, f"{tmp_path}/{name}/", "keras")
    assert run_script("tensorflow", "load_pretrained.py", tmp_path) == {name: [] for name in HEADED}
    for name in HEADED:  # what transformers itself saves is read
        assert converter.assert_parity(tmp_path / name / "resaved", models / name, "weights")


def test_the_original_layouts_load_through_transformers_own_importers(models, tmp_path):
    names = [
        "bert.pretraining",
        "albert.pretraining",
        "electra.pretraining",
        "electra.masked_lm",
        "gpt2.base",
    ]
    for name in names:
        converter.convert(models / name, tmp_path / name / "model.ckpt", "tf")
    assert run_script("tensorflow", "load_original_layouts.py", models, tmp_path) == {
        name: [] for name in names
    }
