"""Each output that is said to load gives its source's answer, by its lines, in a clean process."""

import numpy as np
import pytest
from support.answers import Model, answers, compared
from support.frameworks import written_by

import converter

pytestmark = pytest.mark.integration

SURVEY = pytest.mark.survey
TEXT, PAIR = ["The other side, crossed at 10."], ["The ferry left.", "It crossed to Dover!"]
QUESTIONS = {
    "bert": ("classify", PAIR),
    "distilbert": ("classify", TEXT),
    "roberta": ("classify", TEXT),
    "llama": ("continue", TEXT),
    "t5": ("translate", TEXT),
    "resnet": ("classify", "picture.png"),
    "dinov2": ("features", "picture.png"),
    "detr": ("classify", "picture.png"),
    "wav2vec2": ("classify", "sound.wav"),
}
folders = written_by("torch", "make_task_folders.py")


def model_of(folders, name):
    task, sample = QUESTIONS[name]
    return Model(name, task, sample if isinstance(sample, list) else str(folders / sample))


@pytest.fixture(scope="module")
def wanted(folders):
    asked = []
    for name in QUESTIONS:
        verdict = converter.convert(folders / name, folders / "hf" / name, "hf").verdict
        lines = [line.replace("/hf/", "/") for line in verdict["lines"]]
        asked.append((model_of(folders, name), {**verdict, "lines": lines}, name))
    return dict(zip(QUESTIONS, answers("torch", asked, folders)))


@pytest.mark.parametrize(
    ("to", "library", "names"),
    [
        ("kerashub", "KerasHub", "bert distilbert roberta resnet dinov2"),
        ("keras", "transformers for TensorFlow", "resnet wav2vec2"),
        ("mindspore", "mindone", "bert llama dinov2"),
        ("onnx", "ONNX Runtime", "t5 detr"),
        pytest.param("onnx", "ONNX Runtime", "resnet dinov2 wav2vec2 llama", marks=SURVEY),
    ],
)
def test_the_output_gives_the_sources_answer(folders, wanted, tmp_path, to, library, names):
    asked = []
    for name in names.split():
        report = converter.convert(folders / name, f"{tmp_path}/{name}/", to)
        verdict, is_a_decoder = report.verdict, to == "onnx" and name in ("t5", "llama")
        assert ("with optimum" in str(report)) == is_a_decoder
        assert (verdict["kind"], verdict["library"]) == ("loads", library), name
        asked.append((model_of(folders, name), verdict, f"{name}-{to}"))
    for (model, _, _), have in zip(asked, answers(to, asked, folders)):
        cell = compared(model, to, have, wanted[model.name])
        assert cell.outcome == "right", (model.name, cell)


@pytest.mark.parametrize(("output", "to"), [("model.keras", None), ("saved", "savedmodel")])
def test_a_model_saved_whole_gives_the_sources_answer(folders, wanted, tmp_path, output, to):
    model = model_of(folders, "resnet")
    report = converter.convert(folders / "resnet", tmp_path / output, to, level="forward")
    [have] = answers("keras", [(model, report.verdict, output)], folders)
    assert compared(model, to, have, wanted["resnet"]).outcome == "right"
    if to:  # this one's variables have the preset's names
        assert converter.verify(folders / "resnet", tmp_path / output, "weights")
    else:
        with pytest.raises(converter.UsageError, match="convert --verify"):
            converter.verify(folders / "resnet", tmp_path / output, "weights")


@pytest.mark.parametrize(
    ("to", "output", "library", "other"),
    [
        ("paddle", "out.pdparams", "paddle.vision", "mobilenet_v2.base"),
        pytest.param("oneflow", "out", "flowvision", "mobilenet_v2.base", marks=SURVEY),
        ("mindspore", "out.ckpt", "mindcv", "regnet.base"),
    ],
)
def test_a_library_with_no_folders_builds_and_fills_the_model(
    models, tmp_path, to, output, library, other
):
    pictures = np.random.default_rng(0).standard_normal((1, 3, 64, 64), "f4")
    asked = {"torch": [], to: []}
    for name in ("resnet.classification", "resnet+50.classification", other):
        np.savez(tmp_path / f"{name}.npz", pixel_values=pictures)
        there = converter.convert(models / name, tmp_path / name / output, to)
        back = converter.convert(
            there.destination, tmp_path / name / "back.pt", layout="torchvision"
        )
        assert (there.verdict["library"], back.verdict["library"]) == (library, "torchvision"), name
        model = Model(name, "classify", "")
        asked["torch"].append((model, back.verdict, name))
        asked[to].append((model, there.verdict, f"{name}-{to}"))
    given = [answers(framework, own, tmp_path) for framework, own in asked.items()]
    for (model, _, _), want, have in zip(asked[to], *given):
        assert (cell := compared(model, to, have, want)).outcome == "right", (model.name, cell)


def test_a_model_of_timms_gets_a_graph_with_free_axes(folders, tmp_path):
    report = converter.convert(folders / "timm", f"{tmp_path}/timm/", "onnx", level="forward")
    assert "batch, 3, height, width" in str(report) and report.verification.level == "forward"
