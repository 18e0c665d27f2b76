"""The one rule on what stops a conversion, through the function, the command and a batch."""

import json
import re
import shutil
import warnings
from pathlib import Path

import pytest
from support.builders import bert, codes, command, layer, llama, saved, stopped, weights

import converter
from converter.common.remarks import Code

MISTRAL = {"model_type": "mistral", "hidden_size": 16, "num_attention_heads": 4,
           "sliding_window": 8, "max_position_embeddings": 64}  # fmt: skip
STORED = Path(__file__).parents[1] / "data" / "stored"


@pytest.fixture
def mistral(tmp_path, no_frameworks):
    return saved(tmp_path / "mistral", llama(), "model.safetensors", MISTRAL).parent


def test_the_command_stops_with_the_remedy_first_and_accept_last(mistral, tmp_path):
    done = command("convert", mistral, tmp_path / "out.pdparams", "--json")
    lines, error = done.stderr.splitlines(), json.loads(done.stdout)
    assert done.returncode == 2 and not (tmp_path / "out.pdparams").exists()
    assert "--set max_position_embeddings=8" in lines[1] and lines[-1].endswith(
        "--accept lost-setting"
    )
    assert error["remarks"][0]["subjects"] == ["sliding_window"]
    assert error["questions"][0]["choices"][-1]["options"] == [["accept", "lost-setting"]]


def test_what_was_accepted_comes_first_and_is_no_warning(mistral, tmp_path):
    flags = ["--accept", "lost-setting", "--drop", "lm_head.*", "--seed", "3"]
    done = command("convert", mistral, tmp_path / "a.pdparams", *flags)
    assert done.returncode == 0 and done.stdout.startswith("Accepted lost-setting: llama/paddlenlp")
    assert (
        done.stderr == "warning: --seed has no effect: it is for the forward level of --verify.\n"
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = converter.convert(mistral, tmp_path / "b.pdparams", accept=["Lost_Setting"])
    first = report.remarks[0]
    assert (first["code"], first["severity"], first["accepted"]) == ("lost-setting", "stop", True)
    assert report.warnings == [first["text"]]


def test_accepting_one_code_accepts_no_other(mistral, tmp_path):
    stopped("lost-setting", mistral, tmp_path / "out.pdparams", accept="unknown-setting")
    stopped("lost-setting", mistral, tmp_path / "out.pdparams", force=True)
    stopped("lost-setting", mistral, tmp_path / "out.pdparams", dry_run=True)


@pytest.mark.parametrize("word", ["all", "*", "lost-*", "true", "idle-flag", "lost-settings"])
def test_nothing_accepts_everything(mistral, tmp_path, word):
    with pytest.raises(converter.UsageError, match="no conversion stops with that code"):
        converter.convert(mistral, tmp_path / "out.pdparams", accept=word)


def test_a_needless_acceptance_is_an_idle_flag(mistral, tmp_path):
    assert codes(converter.convert(mistral, tmp_path / "out.pt", accept="lost-setting")) == [
        "idle-flag"
    ]


def test_a_check_of_a_model_that_is_known_to_differ_exits_1(mistral, tmp_path):
    output = tmp_path / "out.pdparams"
    for flags in (["--verify"], ["--level", "weights"]):
        done = command("convert", mistral, output, "--accept", "lost-setting", "--force", *flags)
        assert done.returncode == 1 and "known to differ" in done.stdout
    assert command("verify", mistral, output, "--accept", "lost-setting").returncode == 1


def test_each_function_warns_at_its_callers_line(tmp_path):
    source = saved(tmp_path, weights(layer("fc", 2, 3)))
    with converter.Worker() as worker:
        for call in (
            lambda: converter.convert(source, tmp_path / "a.pdparams", seed=3),
            lambda: converter.verify(source, tmp_path / "a.pdparams", "weights", seed=3),
            lambda: converter.batch(source, tmp_path / "out", "paddle", seed=3),
            lambda: worker.run("convert", source, tmp_path / "b.pdparams", seed=3),
        ):
            with pytest.warns(converter.ConversionWarning, match="--seed has no effect") as found:
                call()
            assert [warning.filename for warning in found] == [__file__]


@pytest.mark.parametrize("layout", ["oneflow", "mindone"])
def test_another_frameworks_model_stops_though_it_has_the_same_names(
    tmp_path, no_frameworks, layout
):
    config = {"model_type": "bert", "num_attention_heads": 2, "position_embedding_type": "rotary"}
    source = saved(tmp_path / "bert", bert(), "pytorch_model.bin", config).parent
    output, to = tmp_path / "out.ckpt", layout.replace("mindone", "mindspore")
    stopped("lost-setting", source, output, to, layout=layout)
    converter.convert(source, output, to, layout=layout, accept="lost-setting")
    assert not converter.verify(source, output, "weights", layout=layout).ok
    assert converter.convert(source, tmp_path / "same.safetensors").warnings == []


def test_a_manifest_accepts_for_one_item(mistral, tmp_path):
    rows = "source,destination,accept\nmistral,a.pdparams,lost-setting\nmistral,b.pdparams,\n"
    (tmp_path / "zoo.csv").write_text(rows)
    accepted, refused = converter.batch(tmp_path / "zoo.csv")["items"]
    assert (accepted["status"], refused["status"]) == ("done", "failed")
    assert accepted["reason"].startswith("Accepted lost-setting")
    assert codes(accepted, "stop") == codes(refused, "stop") == ["lost-setting"]
    assert not (tmp_path / "b.pdparams").exists()


def test_a_saved_plan_carries_what_it_accepted(mistral, tmp_path):
    plan = tmp_path / "plan.json"
    stopped("lost-setting", mistral, tmp_path / "a.pdparams", save_plan=plan, dry_run=True)
    converter.convert(mistral, tmp_path / "a.pdparams", save_plan=plan, accept="lost-setting")
    again = converter.convert(mistral, tmp_path / "b.pdparams", plan=plan)
    assert str(again).startswith("Accepted lost-setting")
    assert not converter.verify(mistral, tmp_path / "b.pdparams", plan=plan)


def test_a_plan_of_an_earlier_release_stops_on_what_that_warned_of(mistral, tmp_path):
    plan = shutil.copy(STORED / "plan-1-warned.json", tmp_path)
    stopped("lost-setting", mistral, tmp_path / "out.pdparams", plan=plan)
    report = converter.convert(mistral, tmp_path / "out.pdparams", plan=plan, accept="lost-setting")
    assert report.warnings == json.loads(Path(plan).read_text())["warnings"]


def test_the_docs_list_every_code_under_its_severity():
    text = (Path(__file__).parents[2] / "docs" / "remarks.md").read_text()
    sections = re.split(r"^## Codes ", text, flags=re.MULTILINE)[1:]
    listed = [set(re.findall(r"^\| `([a-z-]+)` \|", own, re.MULTILINE)) for own in sections]
    severities = ("stop", "warning", "note")
    assert listed == [{code.word for code in Code if code.severity == own} for own in severities]
