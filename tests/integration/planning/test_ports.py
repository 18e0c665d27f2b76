"""`--like` on models written for the real frameworks, judged by forward parity."""

import re
import shlex

import numpy as np
import pytest
from support import port_bench
from support.frameworks import run_script

import converter
from converter.cli.main import main

pytestmark = pytest.mark.integration

ASKED = [("towers", "torch", "paddle"), ("nested_encoder", "torch", "tensorflow")]
# Keras's default names only count the layers, so most ports to and from it rest on their order.
BY_ORDER = [
    ("separable", "torch", "paddle"),
    *(
        (model, "torch", "tensorflow")
        for model in (
            "mlp",
            "cnn",
            "unet",
            "tagger",
            "gru_tagger",
            "encoder",
            "separable",
            "autoencoder",
        )
    ),
    *((model, "tensorflow", "torch") for model in ("cnn", "tagger", "encoder")),
    ("gru_tagger", "tensorflow", "paddle"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    port_bench.save_own(folder := tmp_path_factory.mktemp("ports"))
    return folder


@pytest.mark.parametrize("case", port_bench.OWN, ids="-".join)
def test_a_port_is_right_or_asked_about(folder, case):
    outcome, reason = port_bench.port_own(folder, *case)
    assert outcome == ("asked" if case in ASKED else "by order" if case in BY_ORDER else "right"), (
        reason
    )


@pytest.mark.parametrize("case", ASKED, ids="-".join)
def test_running_both_models_settles_the_questions(folder, case):
    outcome, reason = port_bench.port_own(folder, *case, with_models=True)
    assert outcome == "right", reason


def test_models_that_cannot_agree_write_nothing(folder, tmp_path):
    models = port_bench.models_of("towers", "torch", "paddle")
    (tmp_path / "other.py").write_text(
        (port_bench.CODE / "in_paddle.py")
        .read_text()
        .replace("self.user(x).tanh()", "self.user(x).sin()")
    )
    models["target_model"] = f"{tmp_path}/other.py:towers"
    source, template = (
        port_bench.path(folder, "towers", "torch", "trained"),
        port_bench.path(folder, "towers", "paddle", "fresh"),
    )
    with pytest.raises(converter.MappingError, match="first differ at top"):
        converter.convert(source, tmp_path / "out.pdparams", like=template, **models)
    assert not (tmp_path / "out.pdparams").exists()


def test_tensorflows_own_loaders_take_the_structure(folder, tmp_path):
    run_script("tensorflow", "restore_structures.py", "save", tmp_path)
    source = port_bench.path(folder, "cnn", "torch", "trained")
    for name in ("keras3.ckpt", "keras2.ckpt", "keras2.h5"):
        answers = {"flatten": "fc1=4"} if name.endswith("ckpt") else {}
        answers["accept"] = "paired-by-order"
        converter.convert(source, tmp_path / f"ported-{name}", like=tmp_path / name, **answers)
    reference = tmp_path / "reference.weights.h5"
    fresh = port_bench.path(folder, "cnn", "tensorflow", "fresh")
    converter.convert(source, reference, like=fresh, accept="paired-by-order")
    assert run_script("tensorflow", "restore_structures.py", "load", tmp_path) < 1e-6


def test_a_registrys_template_is_filled_by_the_registry(models, tmp_path):
    source = models / "gpt2.base"
    converter.convert(source, tmp_path / "usual.pdparams")
    zeros = {
        f"gpt.{n.removeprefix('gpt.')}": t * 0
        for n, t in converter.load(tmp_path / "usual.pdparams").items()
    }
    converter.save(zeros, tmp_path / "fresh.pdparams")
    report = converter.convert(source, tmp_path / "out.pdparams", like=tmp_path / "fresh.pdparams")
    assert report.mapping["method"] == "registry" and list(report.tensors) == list(zeros)
    assert converter.verify(source, tmp_path / "out.pdparams", "forward")


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "framework", "suffix"),
    [
        ("bart", "BartForConditionalGeneration", "paddlenlp_bart", "paddle", "pdparams"),
        (
            "convnext",
            "ConvNextForImageClassification",
            "keras_convnext",
            "tensorflow",
            "weights.h5",
        ),
    ],
)
def test_the_first_answers_printed_port_a_librarys_model(
    models, tmp_path, capsys, name, ours, theirs, framework, suffix
):
    fresh, out = tmp_path / f"fresh.{suffix}", tmp_path / f"out.{suffix}"
    run_script(framework, "library_ports.py", theirs, fresh)
    words = ["convert", str(models / name), str(out), "--like", str(fresh)]
    for _ in ("open questions", "pairs that rest on order alone"):
        main([*words, "--dry-run"])
        answers = re.findall(r"^ +(--.*?)(?:  or  |$)", capsys.readouterr().err, re.MULTILINE)
        words += shlex.split(" ".join(answers))
    assert main(words) == 0
    run_script("torch", "library_ports.py", ours, models / name, tmp_path / "wanted.npy")
    run_script(framework, "library_ports.py", theirs, out, tmp_path / "given.npy")
    wanted, given = np.load(tmp_path / "wanted.npy"), np.load(tmp_path / "given.npy")
    np.testing.assert_allclose(given, wanted, atol=1e-4 * np.abs(wanted).max())
