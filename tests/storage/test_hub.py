"""`hf://` sources, against a stand-in for the hub's client that serves a local folder."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from support.builders import (
    SAMPLES,
    assert_same_tensors,
    external_onnx,
    layer,
    llama,
    saved,
    weights,
)

import converter
from converter import SourceError

PLAIN = weights(layer("fc", 3, 2))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """`served/MODEL/REVISION` holds each repository. The fixture lists what was fetched."""
    monkeypatch.chdir(tmp_path)
    fetched = []

    def home(root, model, revision):
        return Path(root, model, (revision or "main").replace("/", "_"))

    def about(self, model, revision=None):
        if not home("served", model, revision).is_dir():
            error = OSError(
                "401 Client Error.\n\nCannot access gated repo.\nAccept its licence first."
            )
            error.response = SimpleNamespace(status_code=401)
            raise error
        return SimpleNamespace(sha=revision or "main")

    def list_files(self, model, revision=None):
        folder = home("served", model, revision)
        return [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]

    def download(model, name, revision=None):
        fetched.append(name)
        cached = home(tmp_path / "cache", model, revision) / name
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(home("served", model, revision) / name, cached)
        return str(cached)

    monkeypatch.setattr(huggingface_hub.HfApi, "repo_info", about)
    monkeypatch.setattr(huggingface_hub.HfApi, "list_repo_files", list_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return fetched


@pytest.mark.parametrize(
    ("url", "folder"),
    [
        ("hf://tiny", "tiny/main"),
        ("hf://tiny/model.safetensors", "tiny/main"),
        ("hf://tiny@v2", "tiny/v2"),
        ("hf://us/tiny@refs/pr/1", "us/tiny/refs_pr_1"),
        ("hf://us/tiny@refs%2Fpr%2F1/model.safetensors", "us/tiny/refs_pr_1"),
        ("hf://us/tiny@refs/pr/1/inner/", "us/tiny/refs_pr_1/inner"),
        ("https://huggingface.co/us/tiny", "us/tiny/main"),
        ("huggingface.co/us/tiny/tree/v2/inner ", "us/tiny/v2/inner"),
        ("https://huggingface.co/us/tiny/blob/main/model.safetensors", "us/tiny/main"),
        ("https://hf.co/us/tiny/blob/v2/model.safetensors?download=true", "us/tiny/v2"),
    ],
)
def test_addresses(hub, url, folder):
    saved(Path("served", folder), PLAIN, "model.safetensors")
    saved(Path("served", folder), weights(layer("other", 1, 1)), "pytorch_model.bin")
    assert_same_tensors(converter.load(url), PLAIN)
    assert not any("pytorch" in name for name in hub)


def test_a_file_brings_what_it_needs(hub):
    home = Path("served/us/m/main")
    home.mkdir(parents=True)
    external_onnx(home / "onnx", 5, "weights.anything")
    assert converter.load("hf://us/m/onnx/m.onnx")["w"].tolist() == [5, 2, 3]
    converter.save(PLAIN, home / "tf/m.ckpt", "tensorflow")
    for name in ("m.ckpt", "m.ckpt.index"):
        assert_same_tensors(converter.load(f"hf://us/m/tf/{name}"), PLAIN)
    meta = home / "original/consolidated.00.pth"
    converter.convert(saved(Path(), llama()), meta, layout="meta", set="heads=4")
    (home / "original/params.json").write_text('{"dim": 16, "n_heads": 4}')
    assert converter.convert("hf://us/m/original/consolidated.00.pth", "out", "hf")
    shutil.copy(meta, home / "original/consolidated.01.pth")
    with pytest.raises(SourceError, match="one rank"):
        converter.convert("hf://us/m/original/consolidated.00.pth", "again", "hf")
    assert "original/consolidated.01.pth" not in hub


def test_a_folder_brings_its_shards_and_later_stages(hub):
    home = Path("served/us/m/main")
    shutil.copytree(SAMPLES / "safetensors-shards/model", home)
    (home / "modules.json").write_text('[{"path": ""}, {"path": "2_Dense"}]')
    saved(home / "2_Dense", PLAIN, "model.safetensors")
    converter.convert("hf://us/m", "out", "hf")
    assert converter.diff(home, "out") and converter.diff(home / "2_Dense", "out/2_Dense")


def test_the_hubs_reason_is_passed_on(hub):
    with pytest.raises(SourceError, match="gated repo. Accept its licence first"):
        converter.load("hf://us/gated")
