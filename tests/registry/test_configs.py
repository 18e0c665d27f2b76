"""Settings that change the function reach the target, or stop the conversion."""

import json
import shutil
from pathlib import Path

import pytest
from support.builders import bert, llama, saved

import converter
from converter import MappingError, NotInstalledError

LLAMA = {"model_type": "llama", "hidden_size": 16, "num_attention_heads": 4, "hidden_act": "silu",
         "max_position_embeddings": 64, "rms_norm_eps": 1e-5}  # fmt: skip
SCALING = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
           "original_max_position_embeddings": 32}  # fmt: skip


@pytest.fixture
def convert(tmp_path, monkeypatch, no_frameworks):
    monkeypatch.chdir(tmp_path)

    def run(changes, to="paddle", tensors=None, **flags):
        saved(Path("in"), tensors or llama(), "model.safetensors", LLAMA | changes)
        shutil.rmtree("out", ignore_errors=True)
        report = converter.convert("in", "out/", to, **flags)
        return " ".join(report.warnings), json.loads(Path("out/config.json").read_text())

    return run


def edit(changes):
    config = json.loads(Path("out/config.json").read_text()) | changes
    Path("out/config.json").write_text(json.dumps({k: v for k, v in config.items() if v != "gone"}))


def test_rope_scaling_is_written_as_paddlenlp_reads_it(convert):
    warnings, config = convert({"rope_parameters": SCALING | {"rope_theta": 5e5}})
    assert (warnings, config["rope_scaling"], config["rope_theta"]) == ("", SCALING, 5e5)
    assert converter.verify("in", "out")
    warnings, config = convert({"rope_scaling": {"type": "linear", "factor": 2.0}})
    assert (warnings, config["rope_scaling_type"], config["rope_scaling_factor"]) == (
        "",
        "linear",
        2,
    )
    converter.convert("out", "back", "hf")
    assert converter.verify("in", "back")


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"model_type": "mistral", "sliding_window": 8}, "sliding_window = 8"),
        ({"model_type": "mistral", "max_position_embeddings": 32768}, "sliding_window = 4096"),
        ({"model_type": "mistral", "rope_scaling": SCALING}, "rope_type = llama3"),
        ({"rope_scaling": {"type": "yarn", "factor": 2.0}}, "rope_type = yarn"),
        ({"hidden_act": "gelu"}, "hidden_act = gelu"),
    ],
)
def test_what_the_target_cannot_express_stops_it_and_fails_every_check(convert, changes, word):
    with pytest.raises(MappingError, match=f"(?s){word}.*--accept lost-setting$"):
        convert(changes)
    assert not Path("out").exists()
    assert word in convert(changes, accept="lost-setting")[0]
    for level in (None, "weights", "forward"):
        assert not (report := converter.verify("in", "out", level)) and word in str(report)
    with pytest.raises(converter.ParityError, match="known to differ"):
        convert(changes, accept="lost-setting", verify=True)
    assert convert(changes, "hf")[0] == ""


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"is_causal": False}, "is_causal"),
        ({"softcap": 30, "auto_map": {"AutoModel": "own.Model"}}, "softcap"),
        ({"rope_parameters": {"rope_type": "default", "novel": 3}}, "rope_parameters.novel"),
        ({"rope_parameters": {"rope_type": "default", "temperature": 3}}, "s.temperature"),
    ],
)
def test_a_key_that_the_source_may_read_stops_it_and_bars_forward(convert, changes, word):
    with pytest.raises(MappingError, match=f"(?s){word}.*--harmless.*--accept unknown-setting$"):
        convert(changes)
    assert word in convert(changes, accept="unknown-setting")[0]
    with pytest.raises(NotInstalledError, match=word):
        converter.verify("in", "out", "forward")
    assert convert(changes, "hf")[0] == ""


def test_the_remedy_for_a_window_is_a_shorter_longest_input(convert):
    window = {"model_type": "mistral", "sliding_window": 8}
    with pytest.raises(MappingError, match="pass --set max_position_embeddings=8"):
        convert(window)
    warnings, config = convert(window, set="max_position_embeddings=8", level="weights")
    assert (warnings, config["max_position_embeddings"]) == ("", 8)


@pytest.mark.parametrize(
    "changes",
    [
        {"model_type": "mistral", "sliding_window": None},
        {"model_type": "mistral", "sliding_window": 64},
        {"use_cache": False, "attention_dropout": 0.3, "rope_scaling": None, "novel": None},
        {"residual_multiplier": 0.2, "trained_by": "us", "name": "ours", "notes": {"by": "us"}},
        {"auto_map": {"AutoModel": "own.Model"}},
        {"alibi": True},
    ],
)
def test_what_changes_nothing_is_not_warned_of(convert, changes):
    assert convert(changes)[0] == ""


def test_a_key_can_be_declared_harmless(convert):
    assert convert({"is_causal": True}, harmless="is_causal")[0] == ""


def test_a_key_that_transformers_never_reads_stays_harmless_on_the_way_back(convert):
    config = convert({"trained_by": "us", "alibi": True, "transformers_version": "5.0"})[1]
    assert (config["trained_by"], config["alibi"]) == ("us", False)  # PaddleNLP would obey it
    assert converter.convert("out", "back", "hf").warnings == []
    edit({"paddlenlp_version": "3.0"})
    with pytest.raises(MappingError, match="--harmless trained_by"):
        converter.convert("out", "again", "hf")


def test_a_single_file_is_told_the_settings_that_it_cannot_hold(convert):
    convert({"rope_parameters": SCALING})
    assert '"rope_type": "llama3"' in converter.convert("in", "out.pdparams").notes[-1]


def test_an_option_can_be_set(convert):
    assert convert({}, "hf", set="hidden_act=gelu")[1]["hidden_act"] == "gelu"


@pytest.mark.parametrize("to", ["paddle", "hf"])
@pytest.mark.parametrize(
    "changes",
    [
        {"hidden_act": "gelu"},
        {"rms_norm_eps": 1e-3},
        {"rms_norm_eps": "gone"},
        {"num_attention_heads": 2},
        {"num_hidden_layers": 5},
        {"rope_theta": 1.0},
        {"rope_scaling": "gone"},
        {"rope_scaling": SCALING | {"factor": 2.0}},
        {"model_type": "mistral"},
        {"architectures": ["GemmaForCausalLM"]},
        {"tie_word_embeddings": True},
    ],
    ids=str,
)
def test_verify_fails_on_a_changed_config(convert, to, changes):
    convert({"rope_scaling": SCALING, "rope_theta": 5e5}, to)
    assert converter.verify("in", "out")
    edit(changes)
    for output in ("out", next(Path("out").glob("model*"))):
        report = converter.verify("in", output)
        assert not report and next(iter(changes)) in str(report)


def test_the_config_of_an_unknown_model_is_compared_key_by_key(convert):
    convert({"model_type": "novel", "softcap": 30}, "hf")
    edit({"use_cache": False})
    assert converter.verify("in", "out")
    edit({"softcap": 50})
    assert "softcap is 50" in str(report := converter.verify("in", "out")) and not report


def test_an_invalid_config_is_called_invalid(convert):
    sizes = {"hidden_size": 8, "max_position_embeddings": 9}
    convert({"model_type": "bert", "rms_norm_eps": None, **sizes}, tensors=bert())
    Path("out/config.json").write_text("{,}")
    assert "invalid JSON" in str(report := converter.verify("in", "out")) and not report
    with pytest.raises(MappingError, match="config.json: it is invalid JSON") as error:
        converter.convert("out", "back", "hf")
    assert "Put the model's config.json" not in str(error.value)


def test_flaxs_mistral_gets_a_window_since_with_none_it_sees_no_earlier_token(convert):
    changes = {"model_type": "mistral", "sliding_window": None, "max_position_embeddings": 77}
    assert convert(changes, "flax")[1]["sliding_window"] == 77
    assert converter.verify("in", "out")
    edit({"sliding_window": None})
    assert not converter.verify("in", "out")
