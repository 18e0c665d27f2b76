"""Real Chromium, on a laptop's screen and on a phone's."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.browsing import Visitor
from support.serving import Server

SCREENS = {"laptop": {"width": 1280, "height": 800}, "phone": {"width": 340, "height": 640}}
TOKENS = [f"secret-{number}" for number in range(200)]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """Each test takes a token of its own, and so sees no other's jobs."""
    with Server(tmp_path_factory.mktemp("page"), "--token", ",".join(TOKENS)) as server:
        server.unused_tokens = list(TOKENS)
        yield server


@pytest.fixture(params=SCREENS)
def open_page(request, browser):
    """No script may fail, no request may leave the service, and nothing may be wider than a tab."""
    context = browser.new_context(
        viewport=SCREENS[request.param], permissions=["clipboard-read", "clipboard-write"]
    )
    errors, urls, homes = [], [], []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))

    def visit(server, token):
        homes.append(server.url)
        page = context.new_page()
        page.goto(server.url)
        return Visitor(page, server, token)

    yield visit
    overflows = [
        page.evaluate("document.documentElement.scrollWidth > innerWidth") for page in context.pages
    ]
    context.close()
    assert errors == [] and not any(overflows)
    assert all(url.startswith(tuple(homes)) for url in urls)


@pytest.fixture
def user(open_page, shared_server):
    visitor = open_page(shared_server, shared_server.unused_tokens.pop())
    visitor.sign_in()
    return visitor
