"""A diffusers pipeline is converted model by model, whole or not at all."""

import json

import pytest
from support.builders import layer, saved, tree_of, weights

import converter

FILE = "diffusion_pytorch_model.safetensors"


@pytest.fixture
def pipeline(tmp_path):
    folder = tmp_path / "pipeline"
    index = {"_class_name": "DDPMPipeline", "safety_checker": [None, None]}
    for name, own in {"unet": "UNet2DModel", "vae": "AutoencoderKL", "scheduler": "S"}.items():
        (folder / name).mkdir(parents=True)
        index[name] = ["diffusers", own]
        if name != "scheduler":
            saved(folder / name, weights(layer("fc", 2, 3), len(name)), FILE, {"_class_name": own})
    (folder / "scheduler/scheduler_config.json").write_text('{"beta_end": 0.02}')
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder


def test_each_model_is_cast_and_the_other_files_are_kept(pipeline, tmp_path):
    report = converter.convert(pipeline, f"{tmp_path}/out/", dtype="float16")
    assert report.verdict["library"] == "diffusers" and report.counts["cast"] == 4
    for file in ("model_index.json", "scheduler/scheduler_config.json"):
        assert (tmp_path / "out" / file).read_bytes() == (pipeline / file).read_bytes()
    for name in ("unet", "vae"):
        wanted = converter.load(pipeline / name)["fc.weight"].astype("f2")
        assert (
            converter.load(tmp_path / "out" / name / FILE)["fc.weight"].tobytes()
            == wanted.tobytes()
        )


def test_verify_names_the_model_that_differs(pipeline, tmp_path):
    converter.convert(pipeline, tmp_path / "out", "hf")
    assert converter.verify(pipeline, tmp_path / "out", "weights")
    saved(tmp_path / "out/vae", weights(layer("fc", 2, 3), 9), FILE)
    report = converter.verify(pipeline, tmp_path / "out", "weights")
    assert not report and "vae/fc.weight" in str(report) and "unet/" not in str(report)


@pytest.mark.parametrize(
    ("removed", "says"),
    [(f"vae/{FILE}", "'vae' has no weights"), ("scheduler/*", "'scheduler', which has no folder")],
)
def test_a_pipeline_with_a_part_missing_is_refused(pipeline, tmp_path, removed, says):
    for path in list(pipeline.glob(removed)):
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    with pytest.raises(converter.SourceError, match=says):
        converter.convert(pipeline, tmp_path / "out", "hf")
    assert not (tmp_path / "out").exists()


def test_one_file_takes_one_selected_model(pipeline, tmp_path):
    with pytest.raises(converter.UsageError, match="--select unet"):
        converter.convert(pipeline, tmp_path / "out.safetensors")
    converter.convert(pipeline, tmp_path / "out.safetensors", select="vae")
    assert converter.diff(pipeline / "vae", tmp_path / "out.safetensors")


def test_neither_the_source_nor_a_users_file_is_ever_replaced(pipeline, tmp_path):
    converter.convert(pipeline, tmp_path / "out", "hf")
    (tmp_path / "out/unet/notes.txt").write_text("mine")
    before = tree_of(tmp_path)
    for output in (pipeline, pipeline / "unet", tmp_path / "out"):
        with pytest.raises(converter.OutputError):
            converter.convert(pipeline, output, "hf", dtype="float16", force=True)
        assert tree_of(tmp_path) == before


def test_another_frameworks_weights_are_not_offered_to_diffusers(pipeline, tmp_path):
    report = converter.convert(pipeline, f"{tmp_path}/there/", "paddle")
    assert report.verdict["kind"] == "weights"
    assert "_class_name" not in json.loads((tmp_path / "there/model_index.json").read_text())
    assert converter.convert(tmp_path / "there", tmp_path / "back", "hf").verdict["kind"] == "loads"
    assert converter.verify(pipeline, tmp_path / "back", "weights")
