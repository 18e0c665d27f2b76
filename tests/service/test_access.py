"""Other sites' pages, and cookies that were signed out."""

import httpx
import pytest
from support.builders import llama, saved
from support.serving import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("open"), "--allow-host", "weights.test") as running:
        yield running


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost:8000", None, 200),
        ("LOCALHOST.", None, 200),
        ("[::1]:8000", "http://[::1]:8000", 200),
        ("weights.test", "https://weights.test", 200),
        ("127.0.0.1:8000", "https://weights.test", 200),
        ("rebound.test:8000", None, 403),
        ("rebound.test:8000", "http://rebound.test:8000", 403),
        ("localhost.rebound.test", None, 403),
        ("rebound.test@localhost", None, 403),
        ("localhost:8000", "http://other.test", 403),
        ("localhost:8000", "http://localhost:3000", 403),
        ("localhost:8000", "null", 403),
    ],
)
def test_with_no_token_only_its_own_names_and_pages_are_answered(server, host, origin, status):
    headers = {"Host": host, **({"Origin": origin} if origin else {})}
    assert server.get("/jobs", headers=headers).status_code == status
    assert server.post("/jobs", headers=headers).status_code == (403 if status == 403 else 400)


def test_a_form_stops_and_accepts_as_the_command_does(server, tmp_path):
    files = {"file": ("model.pt", saved(tmp_path, llama()).read_bytes())}
    form = {"to": "paddle", "folder": "true", "mapping": "llama", "set": "heads=4"}
    refused = server.post("/convert", files=files, data=form)
    assert refused.status_code == 422
    ((name, code),) = refused.json()["questions"][0]["choices"][-1]["options"]
    accepted = server.post("/convert", files=files, data={**form, name: code})
    assert code == "invented-config" and b"model/config.json" in accepted.content
    assert server.post("/convert", files=files, data={**form, "accept": "all"}).status_code == 400


def test_signing_out_ends_one_cookie_for_good(tmp_path):
    def status(server, cookie):
        headers = {"Host": "any.test", "Cookie": f"weightferry={cookie}"}
        return httpx.get(f"{server.url}/jobs", headers=headers, trust_env=False).status_code

    def post(server, path, **headers):
        return httpx.post(
            server.url + path, headers={"Host": "any.test", **headers}, trust_env=False
        )

    with Server(tmp_path, "--token", "secret") as server:
        first, second = (
            post(server, "/session", Authorization="Bearer secret")
            .headers["set-cookie"]
            .split(";")[0]
            .partition("=")[2]
            for _ in range(2)
        )
        assert status(server, first) == status(server, second) == 200
        assert post(server, "/sign-out", Cookie=f"weightferry={first}").status_code == 204
        assert (status(server, first), status(server, second)) == (401, 200)
    with Server(tmp_path, "--token", "secret") as server:
        assert (status(server, first), status(server, second)) == (401, 200)
    with Server(tmp_path, "--token", "another") as server:
        assert status(server, second) == 401
