"""schemathesis sends what the OpenAPI document allows, and what it forbids."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.serving import Server

pytestmark = pytest.mark.integration


def test_no_request_is_a_server_error_and_every_answer_is_documented(tmp_path):
    with Server(tmp_path, "--token", "secret", "--max-queue", "5000") as server:
        argv = [
            Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json",
            "--header", "Authorization: Bearer secret", "--max-examples", "40",
            "--seed", "1",  # with some, schemathesis 4.32 crashes as it draws a form with a file
            # Random bytes fit the schema of a file, but are rightly refused as a checkpoint.
            "--exclude-checks", "positive_data_acceptance",
            "--phases", "coverage,fuzzing",  # its stateful phase crashes on forms that hold files
        ]  # fmt: skip
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
        log = server.log()
    assert sum(line["message"] == "request" for line in log) > 300
    assert [line for line in log if line["level"] == "error"] == []
