"""A seeded sample of the survey of settings. `benchmarks/options.py` runs all of it."""

import random

import pytest
from support.option_survey import LLAMA3, cells, outcome

pytestmark = pytest.mark.integration

SCALED = {"rope_parameters": {**LLAMA3, "rope_theta": 50.0}}


@pytest.mark.parametrize("cell", random.Random(13).sample(list(cells()), 16), ids=str)
def test_a_setting_reaches_the_target_or_stops_the_conversion(models, tmp_path, cell):
    verdict, report = outcome(models, tmp_path, *cell)
    assert verdict != "wrong", report


@pytest.mark.parametrize(
    ("model", "layout", "change", "wanted"),
    [
        ("llama+mistral.causal_lm", "paddlenlp", {"sliding_window": 4}, "stopped"),
        ("llama.causal_lm", "paddlenlp", SCALED, "agrees"),
        ("llama.causal_lm", "kerashub", SCALED, "agrees"),
        ("llama.base", "kerashub", {"rope_scaling": {"type": "linear", "factor": 4.0}}, "stopped"),
        ("electra.classification", "paddlenlp", {"hidden_act": "relu"}, "stopped"),
        ("gpt2.base", "oneflow", {"activation_function": "relu"}, "stopped"),
        ("deepseek_v3.causal_lm", "paddleformers", {"rms_norm_eps": 0.05}, "stopped"),
        ("deepseek_v3.causal_lm", "paddleformers", {"hidden_act": "gelu"}, "agrees"),
        ("electra.base", "paddlenlp", {"hidden_act": "relu"}, "agrees"),
        ("electra.masked_lm", "flax", {"hidden_act": "relu"}, "stopped"),
        ("llama+mistral.causal_lm", "flax", {"sliding_window": None}, "agrees"),
    ],
)
def test_the_right_outcome_of_known_settings(models, tmp_path, model, layout, change, wanted):
    verdict, report = outcome(models, tmp_path, model, layout, change)
    assert verdict == wanted, report
