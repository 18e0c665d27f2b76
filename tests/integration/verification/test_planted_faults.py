"""What users run is checked: every output, the whole folder, and the printed lines."""

import wave

import numpy as np
import pytest
from support.frameworks import assert_forward_parity, printed_lines, use_folders
from support.planted_faults import CASES, DETECTOR, Planter, detector_weights, is_as_it_must_be
from support.stored_cases import edit_json

import weightferry
from converter.registry import loaders

pytestmark = pytest.mark.integration

MODELS = {"source_model": f"{DETECTOR}:in_torch", "target_model": f"{DETECTOR}:in_paddle"}
TEXT = "The other side, crossed at 10."


@pytest.fixture(scope="module")
def planter(tmp_path_factory):
    return Planter(tmp_path_factory.mktemp("planted"))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_fault_is_caught_and_a_right_output_passes_live_and_by_reference(planter, case):
    for report in planter.reports(case):
        assert is_as_it_must_be(case, report), str(report)


@pytest.fixture
def port(tmp_path):
    weightferry.convert(source := detector_weights(tmp_path), tmp_path / "port.pdparams")
    return source, tmp_path / "port.pdparams"


@pytest.mark.parametrize(
    ("returns", "outputs"), [("short", "logits"), ("renamed", ["logits", "boxes=corners"])]
)
def test_the_user_chooses_which_outputs_to_compare(port, tmp_path, returns, outputs):
    flags = {**MODELS, "model_args": {"target.returns": returns}}
    assert "--outputs logits" in str(weightferry.verify(*port, **flags))
    with pytest.raises(weightferry.MappingError, match=r"only the source gives boxes\[0\]"):
        weightferry.convert(port[0], tmp_path / "again.pdparams", **flags)
    assert_forward_parity(weightferry.verify(*port, **flags, outputs=outputs))
    weightferry.convert(port[0], tmp_path / "again.pdparams", **flags, outputs=outputs)
    assert not weightferry.verify(*port, **flags, outputs="boxes")


def test_models_that_return_no_values_never_pass(port):
    report = weightferry.verify(*port, **MODELS, model_args={"returns": "nothing"})
    assert not report and "none was compared" in str(report)


def test_a_port_pairs_two_heads_of_one_shape_by_their_keys(port, tmp_path):
    flags = {**MODELS, "model_args": {"target.returns": "reordered"}}
    weightferry.convert(port[0], tmp_path / "again.pdparams", **flags)
    assert weightferry.diff(port[1], tmp_path / "again.pdparams")


def test_the_printed_lines_run_in_a_clean_process(planter, models, tmp_path):
    def job(source, to, task):
        report = weightferry.convert(source, f"{tmp_path}/{source.name}-{to}/", to)
        return {"lines": printed_lines(report), "task": task, "text": TEXT}

    (newer := tmp_path / "qwen3").mkdir()  # PaddleFormers has it, and not PaddleNLP
    for file in [
        *planter.source("gpt2").glob("tokenizer*"),
        *(models / "qwen3.causal_lm").iterdir(),
    ]:
        (newer / file.name).write_bytes(file.read_bytes())
    jobs = [(planter.source("bert"), "scores"), (planter.source("llama"), "greedy")]
    wanted = use_folders("torch", tmp_path, [job(source, "hf", task) for source, task in jobs])
    given = use_folders("paddle", tmp_path, [job(source, "paddle", task) for source, task in jobs])
    assert np.allclose(given[0], wanted[0], atol=1e-5) and given[1] == wanted[1]
    assert use_folders("paddle", tmp_path, [job(newer, "paddle", "ids")])[0]


@pytest.mark.parametrize(
    ("model", "left_out", "says"),
    [
        ("bert", {"finish": []}, "loaded by the printed lines"),
        ("llama", {"arguments": {}}, "fail in use"),
    ],
)
def test_lines_that_leave_dropout_on_or_crash_fail(
    planter, tmp_path, monkeypatch, model, left_out, says
):
    weightferry.convert(planter.source(model), f"{tmp_path}/out/", "paddle")
    lines_of = loaders.lines_of
    monkeypatch.setattr(loaders, "lines_of", lambda own, path: lines_of(own | left_out, path))
    report = weightferry.verify(planter.source(model), tmp_path / "out", "forward")
    assert not report and says in str(report), str(report)


def write_picture(path):
    path.write_bytes(b"P6 50 40 255\n" + np.random.default_rng(0).bytes(6000))
    return path


def write_sound(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).bytes(16000))
    return path


def samples_in(report):
    assert_forward_parity(report)
    return [own for own in report.levels["forward"]["batches"] if own["purpose"] == "given"]


@pytest.mark.parametrize(
    ("model", "flag"), [("bert", "text"), ("vit", "image"), ("whisper", "audio")]
)
def test_the_users_own_samples_are_fed_and_recorded(planter, tmp_path, model, flag):
    samples = {"text": [TEXT, "'\"; exit()"], "image": [write_picture(tmp_path / "a.ppm")]}
    flags = {flag: samples.get(flag) or [write_sound(tmp_path / "a.wav")]}
    source, out = planter.source(model), f"{tmp_path}/out/"
    live = weightferry.convert(source, out, "hf", verify=True, **flags).verification
    weightferry.record(source, tmp_path / "ref.wfref", **flags)
    assert len(samples_in(live)) == len(flags[flag])
    assert samples_in(weightferry.verify(tmp_path / "ref.wfref", out)) == samples_in(live)


def test_a_sample_that_cannot_be_used_is_an_error(planter, port, tmp_path):
    (tmp_path / "a.png").write_text("no picture")
    weightferry.convert(planter.source("bert"), out := f"{tmp_path}/out/", "hf")
    picture = write_picture(tmp_path / "a.ppm")
    assert len(samples_in(weightferry.verify(*port, **MODELS, image=picture))) == 1
    for pair, flags, says in (
        (port, {**MODELS, "text": TEXT}, "has no tokenizer"),
        (port, {**MODELS, "image": tmp_path / "a.png"}, "cannot be read"),
        (port, {**MODELS, "audio": picture}, "no feature extractor"),
        ((planter.source("bert"), out), {"image": picture}, "takes no image"),
    ):
        with pytest.raises(weightferry.UsageError, match=says):
            weightferry.verify(*pair, **flags)


def test_pictures_have_the_preprocessors_size_and_one_more(models, tmp_path):
    weightferry.convert(models / "dinov2.base", source := f"{tmp_path}/source/", "hf")
    (tmp_path / "source/preprocessor_config.json").write_text("{}")
    sizes = {"size": {"shortest_edge": 48}, "crop_size": {"height": 40, "width": 40}}
    edit_json(tmp_path / "source/preprocessor_config.json", **sizes)
    report = weightferry.convert(source, tmp_path / "out.pt", level="forward").verification
    batches = report.levels["forward"]["batches"]
    assert [shape[2:] for own in batches for shape in own["shapes"].values()] == [
        [40, 40],
        [40, 40],
        [60, 80],
    ]


def test_torch_against_torch_is_no_proof_of_an_output_for_oneflow(models, tmp_path):
    source = models / "llama.causal_lm"
    report = weightferry.convert(source, tmp_path / "out", "oneflow", verify=True).verification
    assert report.level == "load" and "no proof of an output for oneflow" in str(report)
    assert "compute the same" not in str(report)
    with pytest.raises(weightferry.NotInstalledError, match="--target-model"):
        weightferry.verify(source, tmp_path / "out", "forward")
