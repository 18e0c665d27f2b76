"""A real `weightferry serve` on loopback, with a client for it."""

import json
import subprocess
import sys
import time

import httpx


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Server(httpx.Client):
    def __init__(self, folder, *flags):
        self.folder = folder
        argv = [
            sys.executable,
            "-m",
            "converter",
            "serve",
            "--port",
            "0",
            "--data-dir",
            folder / "data",
        ]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [*argv, *flags], stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.url = self.process.stdout.readline().rpartition(" ")[2].strip()
        assert self.url.startswith("http://127.0.0.1:"), (folder / "log").read_text()
        super().__init__(base_url=self.url, trust_env=False, timeout=120)

    def __exit__(self, *error):
        super().__exit__(*error)
        with self.process:
            self.process.kill()

    def files(self, pattern="*"):
        try:
            return list((self.folder / "data" / "jobs").rglob(pattern))
        except FileNotFoundError:  # a job's folder went while it was being listed
            return self.files(pattern)

    def log(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def ended(self, url):
        return eventually(lambda: (job := self.get(url).json())["expires"] and job)
