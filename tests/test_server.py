import io
import subprocess
import sys
import tempfile

import httpx
import pytest
from builders import SAMPLES, assert_same_tensors, layer, saved, weights
from fastapi.testclient import TestClient

import converter
from server.app import app

PLAIN = weights(layer("fc", 3, 3))


@pytest.fixture
def post(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    data = saved(tmp_path, PLAIN).read_bytes()
    yield lambda files=(("model.pt", data),), **form: TestClient(app).post(
        "/convert",
        files=[("file", (name, io.BytesIO(content))) for name, content in files],
        data=form,
    )
    assert list((tmp_path / "temporary").iterdir()) == []


def received(tmp_path, response):
    assert response.status_code == 200, response.text
    (tmp_path / "answer").write_bytes(response.content)
    return converter.load(tmp_path / "answer")


def test_a_file_comes_back_converted_with_the_commands_options(tmp_path, post):
    response = post(
        to="paddle", **{"add-prefix": "m.", "drop": ["*.bias", "x"]}, transpose="fc.weight"
    )
    assert response.headers["content-disposition"] == 'attachment; filename="model.pdparams"'
    assert_same_tensors(received(tmp_path, response), {"m.fc.weight": PLAIN["fc.weight"].T})


def test_folders_travel_as_zips_and_as_several_parts(tmp_path, post):
    parts = [
        (path.name, path.read_bytes()) for path in (SAMPLES / "tensorflow-folder/run").iterdir()
    ]
    response = post(parts, to="oneflow")
    assert response.headers["content-disposition"].endswith('"model.zip"')
    assert sorted(received(tmp_path, response)) == ["dense.bias", "dense.weight"]


@pytest.mark.parametrize(
    ("form", "status", "words"),
    [
        ({}, 400, "'to' is missing"),
        ({"to": "padle"}, 400, "Did you mean 'paddle'"),
        ({"to": "pt", "mapping": "tests"}, 400, "not a mapping"),
        ({"to": "pt", "mask": "/etc/hostname"}, 400, "does not take 'mask'"),
        ({"to": "onnx", "source_model": "a.py:f"}, 400, "does not take"),
        ({"to": "pt", "files": []}, 400, "'file' is missing"),
        ({"to": "pt", "files": [("../../x.pt", b"<html>")]}, 422, "x.pt: it is an HTML web page"),
    ],
)
def test_bad_requests_get_the_commands_words(tmp_path, post, form, status, words):
    response = post(**form)
    assert response.status_code == status
    assert words in response.json()["detail"] and str(tmp_path) not in response.text


def test_serve_answers_on_loopback(tmp_path):
    argv = [sys.executable, "-m", "converter", "serve", "--port", "0"]
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            files = {"file": saved(tmp_path, PLAIN).read_bytes()}
            response = httpx.post(
                f"{url}/convert", files=files, data={"to": "npz"}, trust_env=False, timeout=60
            )
            assert_same_tensors(received(tmp_path, response), PLAIN)
        finally:
            server.terminate()
