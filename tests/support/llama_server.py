"""llama.cpp's programs, and its server on loopback, as the judges of GGUF files."""

import subprocess
import time
from contextlib import contextmanager

import httpx

from support.builders import free_port

GREEDY = {"temperature": 0, "return_tokens": True}


def output_of(*command):
    done = subprocess.run(command, capture_output=True, timeout=300, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout


def whole_output_of(*command, read=str):
    """They print from a thread, and lose text as they exit. What two runs print alike is whole."""
    seen = []
    for _ in range(60):
        text = output_of(*command).decode()
        if text.strip() and text.endswith("\n"):
            if read(text) in seen:
                return read(text)
            seen.append(read(text))
    raise AssertionError(f"{command[0]} never printed the same twice: {seen}")


def numbers_from(*command, count):
    """What follows a classifier's scores in llama-embedding's array is stray memory."""

    def read(text):
        return text.strip("[]\n").split(",")[:count]

    return list(map(float, whole_output_of(*command, "--embd-output-format", "array", read=read)))


@contextmanager
def llama_cpp(file):
    """Gives a function that posts to its server."""
    port = free_port()
    flags = "--host 127.0.0.1 -t 1 -c 128 -np 1 -fa off -ctk f32 -ctv f32 --no-warmup --offline"
    command = ["llama-server", "-m", file, "--port", str(port), *flags.split()]
    with (
        open(f"{file}.log", "w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
    ):
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False
            ) as client:
                while not _is_ready(client):
                    assert server.poll() is None, (log.seek(0), log.read()[-2000:])
                    time.sleep(0.05)
                yield lambda route, **body: client.post(route, json=body).raise_for_status().json()
        finally:
            server.kill()


def _is_ready(client):
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
