import io
import json
import os
import signal
import socket
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from support.builders import (
    SAMPLES,
    assert_same_tensors,
    bert,
    children_of,
    command,
    layer,
    saved,
    weights,
)
from support.serving import Server, eventually
from support.stored_cases import SAVES, assert_matches

import converter
from server.app import app

PLAIN = weights(layer("fc", 3, 3))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def data(tmp_path):
    return saved(tmp_path, PLAIN).read_bytes()


@pytest.fixture
def post(server, data):
    def send(files=(("model.pt", data),), route="/convert", parts=(), **form):
        return server.post(route, files=[*(("file", file) for file in files), *parts], data=form)

    yield send
    for job in server.get("/jobs").json()["jobs"]:
        server.delete(job["url"])
    eventually(lambda: not server.files())


@pytest.fixture
def stalling(tmp_path, monkeypatch):
    """Verification waits for its runner, and that does not start until the file `go` exists."""
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nuntil [ -e {tmp_path}/go ]; do sleep 0.05; done\nexec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_NUMPY", str(python))
    return {
        "files": {"file": ("m.pt", saved(tmp_path, PLAIN).read_bytes())},
        "data": {"to": "npz", "verify": "true"},
    }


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


def test_a_form_dequantises_and_merges(tmp_path, post):
    def files(folder):
        return [(path.name, path.read_bytes()) for path in (SAVES / folder).iterdir()]

    response = post(files("awq/model"), to="pt", dequantize="true", mapping="none")
    assert_matches(received(tmp_path, response), SAVES / "awq")
    adapter = [("merge_lora", file) for file in files("lora/adapter")]
    response = post(files("lora/base"), parts=adapter, to="safetensors")
    assert_matches(received(tmp_path, response), SAVES / "lora", exactly=False)
    assert post(files("awq/model"), "/inspect", dequantize="true").json()["architecture"] == "llama"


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
        ({"to": "pt", "model_args": "a=1"}, 400, "does not take 'model_args'"),
        ({"to": "pt", "files": []}, 400, "'file' is missing"),
        ({"to": "pt", "files": [("../../x.pt", b"<html>")]}, 422, "x.pt: it is an HTML web page"),
    ],
)
def test_bad_requests_get_the_commands_words(tmp_path, post, form, status, words):
    response = post(**form)
    assert response.status_code == status
    assert words in response.json()["detail"] and str(tmp_path) not in response.text


def test_the_app_works_with_no_set_up(tmp_path, data, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with TestClient(app) as client:
        response = client.post("/convert", files={"file": data}, data={"to": "npz"})
    assert_same_tensors(received(tmp_path, response), PLAIN)


def test_the_report_is_linked_and_names_no_path_of_the_server(server, post):
    report = server.get(post(to="paddle").links["describedby"]["url"])
    assert report.json()["counts"]["transposed"] == 1
    assert (report.json()["source"], report.json()["destination"]) == ("model.pt", "model.pdparams")
    assert str(server.folder) not in report.text


def test_a_tar_is_taken_and_given(tmp_path, post):
    packed = post(to="oneflow", archive="tar").content
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert "model/pickled_data" in archive.getnames()
    assert_same_tensors(received(tmp_path, post([("m.tar", packed)], to="npz")), PLAIN)


def test_a_template_and_a_mapping_are_uploaded(tmp_path, post):
    template = saved(tmp_path, weights(layer("dense", 3, 3), 1), "fresh.pdparams").read_bytes()
    result = received(tmp_path, post(to="paddle", parts=[("like", ("fresh.pdparams", template))]))
    assert_same_tensors(
        result, {"dense.weight": PLAIN["fc.weight"].T, "dense.bias": PLAIN["fc.bias"]}
    )
    rules = b"version: 1\nrules: [{match: fc.*, rename: model.*}]"
    assert "model.bias" in received(
        tmp_path, post(to="npz", parts=[("mapping", ("m.yaml", rules))])
    )


@pytest.mark.parametrize("code", ["model: os:abort", "heads: {base: {setup: 'os:abort'}}"])
def test_an_uploaded_mapping_may_name_no_code(post, code):
    layout = f"version: 1\narchitecture: bert\nextends: transformers\n{code}\n"
    response = post(to="pt", level="forward", parts=[("mapping", ("m.yaml", layout.encode()))])
    assert response.status_code == 422 and "names code" in response.json()["detail"]


def test_a_config_may_name_no_code(tmp_path, post):
    model = saved(tmp_path, bert()).read_bytes()
    config = json.dumps({"model_type": "bert", "hidden_act": {"call": "os:abort"}}).encode()
    response = post(
        [("pytorch_model.bin", model), ("config.json", config)],
        to="safetensors",
        level="forward",
        set="heads=2",
    )
    assert response.status_code == 400 and "names code" in response.json()["detail"]


def test_inspect_verify_and_the_lists(server, post, data):
    assert len(post(route="/inspect", hash="true").json()["tensors"]["fc.bias"]["sha256"]) == 64
    for dst, is_right in (
        (post(to="paddle").content, True),
        (post(to="paddle", mapping="none").content, False),
    ):
        assert (
            post(
                route="/verify", level="weights", parts=[("converted", ("m.pdparams", dst))]
            ).json()["ok"]
            is is_right
        )
    assert "paddle" in [format["name"] for format in server.get("/formats").json()["formats"]]
    assert "bert" in server.get("/mappings").json()["architectures"]


def test_a_job_is_fetched_in_ranges_and_deleted(server, post):
    accepted = post(route="/jobs", to="paddle", drop="a b")
    assert accepted.status_code == 202
    job = server.ended(accepted.headers["location"])
    assert job["command"] == "weightferry convert model.pt model.pdparams --to paddle --drop 'a b'"
    whole, part = (
        server.get(job["result"]),
        server.get(job["result"], headers={"Range": "bytes=10-"}),
    )
    assert (
        part.status_code == 206
        and part.content == whole.content[10:] == post(to="paddle").content[10:]
    )
    beyond = server.get(job["result"], headers={"Range": "bytes=9999999-"})
    assert (beyond.status_code, beyond.json()["status"]) == (416, 416)
    assert (
        server.delete(job["url"]).status_code == 204 and server.get(job["url"]).status_code == 404
    )


def test_a_client_that_hangs_up_leaves_nothing(server):
    head = b"POST /convert HTTP/1.1\r\nHost: localhost\r\n"
    head += b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9000000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
        connection.sendall(
            head
            + b'--b\r\nContent-Disposition: form-data; name="file"; filename="m"\r\n\r\n'
            + bytes(4_000_000)
        )
        eventually(server.files)
    eventually(
        lambda: not server.files() and "weightferry_active_jobs 0.0" in server.get("/metrics").text
    )


def test_health_metrics_and_logs(server):
    assert (
        server.get("/healthz", headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"
    )
    assert server.get("/readyz").json() == {"status": "ready"}
    eventually(lambda: any(line.get("request_id") == "mine" for line in server.log()))
    assert (
        'weightferry_requests_total{method="GET",route="/healthz",status="200"}'
        in server.get("/metrics").text
    )


def test_accepted_jobs_survive_a_kill_and_a_stop(tmp_path, stalling):
    with Server(tmp_path, "--workers", "1") as first:
        urls = [first.post("/jobs", **stalling).json()["url"] for _ in range(3)]
        eventually(lambda: first.get(urls[0]).json()["state"] == "running")
        first.process.send_signal(signal.SIGKILL)
    with Server(tmp_path, "--stop-seconds", "0.2") as second:
        assert second.get(f"{urls[0]}/result").status_code == 409
        second.process.terminate()
        assert second.process.wait(30) == 0
    (tmp_path / "go").touch()
    with Server(tmp_path) as third:
        for url in urls:
            assert_same_tensors(received(tmp_path, third.get(third.ended(url)["result"])), PLAIN)
    with closing(sqlite3.connect(tmp_path / "data" / "jobs.sqlite3")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_full_queue_a_cancel_a_dead_worker_and_the_time_limit(tmp_path, stalling):
    with Server(tmp_path, "--workers", "1", "--max-queue", "2", "--max-seconds", "3") as server:
        running, queued = (server.post("/jobs", **stalling).json()["url"] for _ in range(2))
        refused = server.post("/convert", **stalling)
        assert refused.status_code == 429 and int(refused.headers["retry-after"]) > 0
        for url in (queued, running):
            assert (
                server.delete(url).status_code == 204
                and server.get(url).json()["state"] == "cancelled"
            )
        assert not server.files()
        url = server.post("/jobs", **stalling).json()["url"]
        eventually(lambda: server.files("*.npz"))
        os.kill(children_of(server.process.pid)[0], signal.SIGKILL)
        assert "killed by signal 9" in server.ended(url)["error"]["detail"]
        assert "more than 3 s" in server.post("/convert", **stalling).json()["detail"]
        assert (
            server.post("/convert", files=stalling["files"], data={"to": "npz"}).status_code == 200
        )


def test_limits_on_size_disk_and_memory_and_expiry(tmp_path, data, monkeypatch):
    monkeypatch.setenv("WEIGHTFERRY_MAX_VALUES", "100000000")  # so that memory runs out first
    flags = (
        "--max-upload",
        "30MB",
        "--max-disk",
        "45MB",
        "--max-memory",
        "150MB",
        "--keep-seconds",
        "0.5",
    )
    with Server(tmp_path, *flags) as server:

        def status(content, route="/convert"):
            return server.post(route, files={"file": content}, data={"to": "npz"})

        assert [status(bytes(size * 10**6)).status_code for size in (31, 25, 1)] == [413, 507, 422]
        header = (
            b"{" + b",".join(b'"%d":[[],[],[],[],[],[],[],[]]' % n for n in range(400_000)) + b"}"
        )
        assert (
            "out of memory" in status(len(header).to_bytes(8, "little") + header).json()["detail"]
        )
        url = status(data, "/jobs").json()["url"]
        eventually(lambda: server.get(url).status_code == 404 and not server.files())


def test_tokens_keep_their_jobs_apart(tmp_path, data, monkeypatch):
    monkeypatch.setenv("WEIGHTFERRY_TOKENS", "first-secret, second-secret")
    first, second = ({"Authorization": f"Bearer {word}-secret"} for word in ("first", "second"))
    with Server(tmp_path) as server:
        for headers in ({}, {"Authorization": "Bearer other"}):
            refused = server.post("/jobs", files={"file": data}, headers=headers)
            assert (
                refused.status_code == 401
                and refused.headers["content-type"] == "application/problem+json"
            )
        job = server.post(
            "/jobs", files={"file": data}, data={"action": "inspect"}, headers=first
        ).json()
        for method, end in (("GET", ""), ("GET", "/report"), ("GET", "/result"), ("DELETE", "")):
            assert server.request(method, job["url"] + end, headers=second).status_code == 404
        reusing = {"reuse": (None, job["id"]), "to": (None, "npz")}
        assert [
            server.post("/jobs", files=reusing, headers=own).status_code for own in (second, first)
        ] == [404, 202]
        assert server.get("/jobs", headers=second).json() == {"jobs": []}
        assert server.get("/healthz").status_code == 200 and "secret" not in str(server.log())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "--allow-anonymous"),
        (["--max-upload", "lots"], "must be a size"),
        (["--port", "70000"], "65535"),
    ],
)
def test_wrong_settings_stop_it_before_it_listens(flags, words):
    done = command("serve", *flags)
    assert done.returncode == 2 and words in done.stderr


def test_a_name_in_any_script_comes_back(tmp_path, post):
    response = post([("权重.pt", saved(tmp_path, bert()).read_bytes())], to="paddle")
    disposition = dict(response.headers.raw)[b"content-disposition"].decode()
    assert disposition == (
        "attachment; filename=\"权重.pdparams\"; filename*=utf-8''%E6%9D%83%E9%87%8D.pdparams"
    )


def test_a_plan_comes_back_and_is_followed(tmp_path, post):
    plan = post(to="paddle", rename="fc=head", save_plan="true", dry_run="true")
    assert plan.json()["kind"] == "weightferry plan"
    response = post(to="paddle", parts=[("plan", ("plan.json", plan.content))])
    wanted = {"head.weight": PLAIN["fc.weight"].T, "head.bias": PLAIN["fc.bias"]}
    assert_same_tensors(received(tmp_path, response), wanted)
    both = zipfile.ZipFile(io.BytesIO(post(to="paddle", save_plan="true").content))
    assert sorted(both.namelist()) == ["model.pdparams", "plan.json"]


def test_a_plan_cannot_name_a_file_of_the_servers(tmp_path, post):
    plan = post(to="paddle", save_plan="true", dry_run="true").json()
    plan["command"].update(files={"mask": str(tmp_path / "source.pt")}, needs=["mask"])
    response = post(to="paddle", parts=[("plan", ("plan.json", json.dumps(plan)))])
    assert response.status_code == 400 and "-F mask=@FILE" in response.text
