"""A bucket, kept in memory, whose listings fail and whose uploads stall."""

import threading

import pytest
from support.builders import layer, saved, weights

import converter

pytestmark = pytest.mark.integration


@pytest.fixture
def bucket(tmp_path):
    from fsspec.implementations.memory import MemoryFileSystem

    saved(tmp_path / "m", weights(layer("fc", 3, 2)), "model.safetensors", config={"kept": True})
    MemoryFileSystem().put(str(tmp_path / "m"), "/bucket/m", recursive=True)
    yield MemoryFileSystem
    MemoryFileSystem().rm("/bucket", recursive=True)


def failing_with(error):
    def listing(*arguments, **keywords):
        raise error

    return listing


@pytest.mark.parametrize("source", ["m", "m/model.safetensors"])
def test_a_listing_that_fails_is_no_empty_folder(bucket, tmp_path, monkeypatch, source):
    monkeypatch.setattr(bucket, "ls", failing_with(OSError("Slow down")))
    with pytest.raises(converter.SourceError, match="Slow down"):
        converter.convert(f"memory://bucket/{source}", tmp_path / "out", "hf")


def test_where_listing_is_forbidden_each_file_is_asked_for(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "ls", failing_with(PermissionError("Access Denied")))
    converter.convert("memory://bucket/m/model.safetensors", tmp_path / "out", "hf")
    assert "kept" in (tmp_path / "out/config.json").read_text()


@pytest.mark.parametrize("action", ["ls", "put_file"])
def test_a_stall_ends(bucket, tmp_path, monkeypatch, action):
    ended = threading.Event()
    monkeypatch.setenv("WEIGHTFERRY_MAX_STALL", "1")
    monkeypatch.setattr(bucket, action, lambda *arguments, **keywords: ended.wait())
    with pytest.raises(converter.ConverterError, match="nothing came for 1 seconds"):
        converter.convert(tmp_path / "m", "memory://bucket/out.pt")
    ended.set()
