"""What a client needs to come back to its work: reuse, keys, names, questions, and the disk."""

import os
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from support.builders import assert_same_tensors, command, layer, pickled, saved, weights
from support.serving import Server, eventually

import converter
from server.app import create_app
from server.settings import ServiceSettings

PLAIN = weights(layer("fc", 3, 2))
STORED = Path(__file__).parents[1] / "data/stored"
TURNED = {"fc.weight": PLAIN["fc.weight"].T, "fc.bias": PLAIN["fc.bias"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running


def finished(server, folder, parts=(), **form):
    """`parts` are the names of parts with the paths of their files, from `folder`."""
    files = [(part, (path, (folder / path).read_bytes())) for part, path in parts]
    files += [(name, (None, value)) for name, own in form.items() for value in own.split(",")]
    response = server.post("/jobs", files=files)
    assert response.status_code == 202, response.text
    return server.ended(response.json()["url"])


def result(server, job, folder):
    (folder / "answer").write_bytes(server.get(job["result"]).content)
    return converter.load(folder / "answer")


@pytest.mark.parametrize(
    ("files", "form", "filename"),
    [
        (["model/model.safetensors", "model/config.json"], {"to": "hf"}, "model.zip"),
        (["run/bert/model.safetensors", "run/bert/config.json"], {"to": "tf"}, "bert.zip"),
        (["converted/model.safetensors", "converted/config.json"], {"to": "hf"}, "converted.zip"),
        (["v1.2/model.safetensors"], {"to": "pt"}, "v1.2.pt"),
        (["model.safetensors", "config.json"], {"to": "safetensors"}, "model.safetensors"),
        (["net.safetensors", "config.json"], {"to": "hf"}, "net.zip"),
        (["net.pt"], {"to": "pt"}, "net.pt"),
        (["-net.pth.tar"], {"to": "npz", "save_plan": "true"}, "net.zip"),
    ],
)
def test_a_download_is_named_for_its_source_and_its_command_runs(
    server, tmp_path, files, form, filename
):
    saved(tmp_path, PLAIN, files[0])
    for name in files[1:]:
        (tmp_path / name).write_text("{}")
    job = finished(server, tmp_path, [("file", name) for name in files], **form)
    assert job["filename"] == filename
    words = shlex.split(job["command"])
    done = command(*words[1:], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(converter.load(tmp_path / words[3])) == 2


def test_each_model_of_a_checkpoint_gets_a_name_of_its_own(server, tmp_path):
    pickled(tmp_path, {"GAN": {"g": PLAIN, "d": PLAIN}}, "gan.pkl")
    source = finished(server, tmp_path, [("file", "gan.pkl")], action="inspect")
    jobs = (
        finished(server, tmp_path, reuse=source["id"], to="npz", select=f"GAN/{k}") for k in "gd"
    )
    assert [job["filename"] for job in jobs] == ["gan-GAN-g.npz", "gan-GAN-d.npz"]


def test_uploads_are_reused_and_renewed_and_a_template_tells_the_format(server, tmp_path):
    saved(tmp_path, PLAIN, "net.pt")
    saved(tmp_path, weights({"fc.weight": (2, 3), "fc.bias": (3,)}, 1), "net.pdparams")
    source = finished(server, tmp_path, [("file", "net.pt")], action="inspect")
    template = finished(server, tmp_path, [("like", "net.pdparams")], action="upload")
    assert server.get(template["report"]).json()["format"] == "paddle"
    job = finished(server, tmp_path, reuse=f"{source['id']},{template['id']}")
    assert_same_tensors(result(server, job, tmp_path), TURNED)
    assert (job["source"], job["name"], template["holds"]) == (source["id"], "net.pt", "like")
    assert job["command"].endswith("net.pt converted/net.pdparams --to paddle --like net.pdparams")
    assert (
        "verify net.pt converted/net.pdparams --like net.pdparams" in server.get(job["report"]).text
    )
    assert server.get(source["url"]).json()["expires"] > source["expires"]
    for wrong in ({"reuse": (None, job["id"])}, {"reuse": (None, source["id"]), "file": b"x"}):
        assert "'reuse' takes" in server.post("/jobs", files=wrong).json()["detail"]


def test_a_mapping_keeps_its_name_in_the_command(server, tmp_path):
    saved(tmp_path, PLAIN)
    shutil.copy(STORED / "rules-1.yaml", tmp_path / "my rules.yml")
    mapping = finished(server, tmp_path, [("mapping", "my rules.yml")], action="upload")
    job = finished(server, tmp_path, [("file", "source.pt")], reuse=mapping["id"], to="paddle")
    assert "dense.weight" in result(server, job, tmp_path)
    assert command(*shlex.split(job["command"])[1:], cwd=tmp_path).returncode == 0
    form = {"reuse": mapping["id"], "to": "npz", "mapping": "none"}
    assert "both" in server.post("/jobs", files={"file": b"x"}, data=form).json()["detail"]


def test_a_request_that_is_sent_again_starts_no_second_job(server, tmp_path):
    def post(key):
        files, headers = (
            {"file": saved(tmp_path, PLAIN, f"{key}.pt").read_bytes()},
            {"Idempotency-Key": key},
        )
        return server.post("/jobs", files=files, data={"action": "inspect"}, headers=headers).json()

    first, other = post("one"), post("two")
    folders = set(os.listdir(server.folder / "data/jobs"))
    (tmp_path / "one.pt").unlink()
    assert post("one")["id"] == first["id"] != other["id"]
    assert set(os.listdir(server.folder / "data/jobs")) <= folders


def test_a_questions_choice_is_a_form(server, tmp_path):
    tensors = weights({"it's.weight": (2, 2)})
    files = {"file": saved(tmp_path, tensors).read_bytes()}
    (asked,) = server.post("/convert", files=files, data={"to": "paddle"}).json()["questions"]
    form = {"to": "paddle", **dict(asked["choices"][0]["options"])}
    (tmp_path / "answer").write_bytes(server.post("/convert", files=files, data=form).content)
    assert_same_tensors(
        converter.load(tmp_path / "answer"), {"it's.weight": tensors["it's.weight"].T}
    )


def test_a_job_and_its_result_are_on_the_disk_before_they_are_announced(tmp_path, monkeypatch):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda own: (fsync(own), synced.add(os.fstat(own).st_ino)))

    def unsynced(folder):
        paths = [folder.parent, folder, *folder.rglob("*")]
        return [path for path in paths if path.stat().st_ino not in synced]

    app = create_app(ServiceSettings(data_dir=str(tmp_path / "data")))
    statements = []
    with TestClient(app) as client:
        app.state.started().store._database.set_trace_callback(statements.append)
        files = {"file": ("run/a.pt", saved(tmp_path, PLAIN).read_bytes())}
        source = client.post("/jobs", files=files, data={"action": "inspect"}).json()
        assert unsynced(tmp_path / "data/jobs" / source["id"]) == []
        job = client.post("/jobs", files={"reuse": (None, source["id"]), "to": (None, "hf")}).json()
        eventually(lambda: client.get(job["url"]).json()["result"])
        assert unsynced(tmp_path / "data/jobs" / job["id"] / "out") == []
    # SQLite syncs by itself, in the mode that was set last.
    modes = [before for before, own in pairwise(statements) if own.startswith("REPLACE")]
    assert len(modes) >= 5 and set(modes) == {"PRAGMA synchronous = FULL"}


def test_the_cookie_serves_the_page_and_no_other_site(tmp_path):
    bearer = {"Authorization": "Bearer пароль-à".encode()}
    form = {"files": {"file": b"x"}, "data": {"action": "upload"}}
    with Server(tmp_path, "--token", "пароль-à") as server:
        assert server.post("/session", headers={"Authorization": "Bearer x"}).status_code == 401
        cookie = server.post("/session", headers=bearer).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert server.post("/jobs", **form).status_code == 401  # as a form on another port sends it
        job = server.post("/jobs", **form, headers={"Weightferry-Page": "1"}).json()
        assert server.get(job["url"]).headers["cache-control"] == "no-store"
        server.post("/sign-out")
        assert [server.get(job["url"], headers=own).status_code for own in ({}, bearer)] == [
            401,
            200,
        ]
