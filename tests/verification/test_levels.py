"""Verification with no framework: the weights level, the reports, and runners that go wrong."""

import json
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from support.builders import (
    bert,
    bert_masked_lm,
    command,
    converted,
    layer,
    pickled,
    resnet,
    saved,
    weights,
)
from support.faults import FAULTS, swap

import converter
from converter.live_models.layer_comparison import Comparer, Tolerance
from converter.live_models.live_model import Run
from converter.planning.plan import Plan

pytestmark = pytest.mark.usefixtures("no_frameworks")


@pytest.fixture
def pair(tmp_path):
    converted(tmp_path, bert())
    return tmp_path / "source.pt", tmp_path / "out.pdparams"


def test_a_level_that_did_not_run_never_reads_as_a_pass(pair):
    done = command("verify", *pair)
    assert done.returncode == 0
    assert "forward  not run" in done.stdout and "weightferry envs install paddle" in done.stdout
    assert "Only forward, which did not run, can catch a wrong mapping" in done.stdout
    with pytest.warns(UserWarning, match="'weights' only"):
        converter.assert_parity(*pair)


@pytest.mark.parametrize(
    "flags", [("--level", "load"), ("--level", "forward"), ("--device", "cuda")]
)
def test_what_was_asked_for_and_cannot_run_exits_3(pair, flags):
    assert command("verify", *pair, *flags).returncode == 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_and_located(tmp_path, pair, fault):
    plant, tensor, cause = FAULTS[fault]
    tensors = dict(converter.load(pair[1]))
    plant(tensors)
    with pytest.raises(converter.ParityError, match=f"{tensor}: .*{cause}"):
        converter.assert_parity(pair[0], saved(tmp_path, tensors, "faulty.pdparams"))


def test_mean_and_variance_swapped(tmp_path):
    _, tensors = converted(tmp_path, resnet())
    swap(tensors, "bn1._mean", "bn1._variance")
    report = converter.verify(tmp_path / "source.pt", saved(tmp_path, tensors, "faulty.pdparams"))
    assert not report and "swapped with bn1._variance" in str(report)


def test_a_cast_passes_within_its_rounding_only(tmp_path):
    _, tensors = converted(tmp_path, bert(), dtype="bfloat16")
    assert converter.verify(tmp_path / "source.pt", tmp_path / "out.pdparams")
    tensors["pooler.dense.bias"] *= 1.03
    assert not converter.verify(tmp_path / "source.pt", saved(tmp_path, tensors, "out.pdparams"))


def test_another_scripts_output_is_checked_in_its_own_layout(tmp_path):
    _, tensors = converted(tmp_path, bert_masked_lm())
    del tensors["cls.predictions.decoder.weight"], tensors["cls.predictions.decoder.bias"]
    tensors["cls.predictions.decoder_weight"] = tensors["bert.embeddings.word_embeddings.weight"]
    theirs = saved(
        tmp_path, {f"module.{name}": value for name, value in tensors.items()}, "theirs.safetensors"
    )
    report = converter.verify(tmp_path / "source.pt", theirs)
    assert report and "bert/paddlenlp" in report.mapping, str(report)


def test_an_extra_tensor_or_another_model_fails(tmp_path, pair):
    extra = saved(
        tmp_path, dict(converter.load(pair[1])) | weights({"more": (2,)}), "extra.pdparams"
    )
    assert "more: nothing in the source maps to it" in str(converter.verify(pair[0], extra))
    assert not converter.verify(
        pair[0], saved(tmp_path, weights(layer("fc", 2, 2)), "other.pdparams")
    )


def test_a_file_that_names_code_is_not_handed_to_an_unrestricted_loader(tmp_path, pair):
    hostile = pickled(
        tmp_path, {**converter.load(pair[1]), "hook": subprocess.run}, "hostile.pdparams"
    )
    assert (
        "would run what the file names"
        in converter.verify(pair[0], hostile).levels["load"]["summary"]
    )


def test_reports_for_ci_keep_names_as_text(tmp_path):
    name = "<script>a|b\x07"
    source, result = (
        saved(tmp_path, {name: np.ones(2)}),
        saved(tmp_path, {name: np.array([1, np.nan])}, "b.pt"),
    )
    done = command(
        "verify",
        source,
        result,
        "--json",
        "--junit",
        "r.xml",
        "--markdown",
        "r.md",
        "--html",
        "r.html",
        cwd=tmp_path,
    )
    assert done.returncode == 1 and json.loads(done.stdout)["ok"] is False
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("3", "1", "2")
    for report in ("r.md", "r.html"):
        assert (
            "&lt;script&gt;" in (tmp_path / report).read_text()
            and "<script" not in (tmp_path / report).read_text()
        )
    assert command("verify", source, result, "--html", source).returncode == 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("os.abort()", "killed by signal 6"),
        ("sys.exit(4)", "exit code 4"),
        ("time.sleep(99)", "did not answer in 2 s"),
    ],
)
def test_a_runner_that_crashes_or_hangs_shows_its_last_lines(
    tmp_path, pair, monkeypatch, body, words
):
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport os, sys, time\nprint('last words', file=sys.stderr, "
        f"flush=True)\n{body}\n"
    )
    python.chmod(0o755)
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_PADDLE", str(python))
    monkeypatch.setenv("WEIGHTFERRY_RUNNER_TIMEOUT", "2")
    with pytest.raises(converter.RunnerError, match=f"{words}. Its last lines:\n  last words"):
        converter.verify(*pair)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_equal_outputs_that_are_not_finite_never_pass(value):
    run = Run({"output 0": np.array([value])}, [], [(0,)], {}, "cpu")
    comparer = Comparer(Plan("none", "", None), Tolerance(1, 1, False), False)
    assert [layer.diverges for layer in comparer.compare(run, run, None, [(0, 0)])] == [True]


def test_envs_list_says_what_is_missing():
    found = json.loads(command("envs", "list", "--json").stdout)["frameworks"]
    assert [entry["found"] for entry in found.values()] == [False] * 7
    assert command("envs", "install", "caffe").returncode == 2
