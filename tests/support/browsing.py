"""A person at the web page. WEIGHTFERRY_SCREENSHOTS names a folder to keep pictures in."""

import os
import re
import shlex
import signal
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

import converter
from support.builders import children_of, command

expect.set_options(timeout=120_000)


class Visitor:
    """One tab. `api` asks the service behind the page's back."""

    def __init__(self, page, server, token):
        self.page, self.server, self.token = page, server, token

    def api(self, method, path):
        bearer = f"Bearer {self.token}".encode()
        return self.server.request(method, path, headers={"Authorization": bearer})

    def jobs(self, action):
        jobs = self.api("GET", "/jobs").json()["jobs"]
        return [job for job in jobs if job["action"] == action and not job["dry_run"]]

    def another_tab(self, url=None):
        page = self.page.context.new_page()
        page.goto(url or self.server.url)
        return Visitor(page, self.server, self.token)

    def sign_in(self):
        expect(self.page.get_by_label("needs a token")).to_be_focused()
        self.page.keyboard.type(f"{self.token}\n")
        expect(self.page.locator("#source")).to_be_visible()

    def button(self, name, within="body"):
        return self.page.locator(within).get_by_role("button", name=name, exact=True)

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, use_inner_text=True)
        expect(self.page.locator(selector)).to_be_visible()

    def choose(self, source, to=None, verify=False):
        self.page.locator("#folder" if source.is_dir() else "#files").set_input_files(source)
        self.sees("#facts", source.name)
        if to:
            self.page.get_by_label("Format").select_option(to)
        self.page.get_by_label("Verify the result").set_checked(verify)

    def attach(self, title, path):
        if not self.page.locator("#attachments").is_visible():
            self.page.locator("#more > summary").click()
        what = "a folder" if path.is_dir() else "(a file|files)"
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name=re.compile(f"Choose {what}: {title}")).click()
        chooser.value.set_files(path)
        self.sees("#attachments", f"{title}: {path.name}")

    def review(self):
        self.button("Review the plan").click()

    def answer(self, subject, label):
        row = self.page.locator(".questions > li").filter(has_text=subject)
        row.get_by_role(
            "button", name=re.compile("^" + re.escape(label).replace("/", r"\/"))
        ).click()

    def convert(self):
        self.button("Convert").click()

    def download(self):
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name="Download").click()
        return download.value

    def tensors(self):
        return converter.load(self.download().path())

    def run_the_command(self, folder):
        """Gives the path that it wrote."""
        words = shlex.split(self.page.locator("#command").inner_text())
        done = command(*(word for word in words[1:] if word != "--verify"), cwd=folder)
        assert done.returncode == 0, done.stderr
        return folder / words[3]

    def press(self, name):
        """With nothing but the Tab key and Enter."""
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if self.page.evaluate("document.activeElement.textContent").startswith(name):
                return self.page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {name}")

    def picture(self, name):
        if folder := os.environ.get("WEIGHTFERRY_SCREENSHOTS"):
            width = self.page.viewport_size["width"]
            self.page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


@contextmanager
def workers_paused(server):
    """Meanwhile a job that starts stays running."""
    workers = children_of(server.process.pid)
    for pid in workers:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in workers:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
