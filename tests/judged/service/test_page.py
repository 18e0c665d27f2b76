"""The web page in real Chromium. WEIGHTFERRY_SCREENSHOTS names a folder to keep pictures in."""

import os
import shlex
import shutil

import pytest
from builders import assert_same_tensors, command, layer, saved, weights
from playwright.sync_api import expect, sync_playwright
from serving import Server

import converter

pytestmark = pytest.mark.judged
expect.set_options(timeout=120_000)

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    context = browser.new_context(
        viewport={"width": 1000, "height": 700}, permissions=["clipboard-read", "clipboard-write"]
    )
    with Server(tmp_path, "--token", "secret") as server:
        page, errors, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        expect(page.get_by_label("needs a token")).to_be_focused()
        page.keyboard.type("secret\n")
        expect(page.locator("#signing")).to_be_hidden()
        yield page
    context.close()
    assert errors == [] and all(url.startswith(server.url) for url in urls)


def picture(page, name):
    if folder := os.environ.get("WEIGHTFERRY_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def press(page, name):
    """With nothing but the Tab key and Enter."""
    for _ in range(25):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(name):
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reaches {name}")


def test_by_keyboard_on_a_narrow_screen_with_a_hostile_name(visit, tmp_path):
    page, tensors = visit, weights(layer(HOSTILE, 3, 2) | layer("<script>", 2, 2))
    source = saved(tmp_path, tensors, "it's <b>.pt")
    page.set_viewport_size({"width": 340, "height": 640})
    with page.expect_file_chooser() as chooser:
        press(page, "Choose files")
    chooser.value.set_files(source)
    expect(page.get_by_label("Format")).to_be_focused()
    page.keyboard.type("npz")
    press(page, "Review the plan")
    expect(page.locator("#rows tr")).to_have_count(4)
    expect(page.locator("#rows")).to_contain_text(f"{HOSTILE}.weight")
    page.keyboard.press("Tab")
    page.keyboard.type("IMG")
    expect(page.locator("#rows tr")).to_have_count(2)
    press(page, "Convert")
    expect(page.locator("#levels")).to_contain_text("weights: passed")
    with page.expect_download() as download:
        press(page, "Download")
    assert_same_tensors(converter.load(download.value.path()), tensors)
    assert page.evaluate(
        "[window.hacked, document.querySelectorAll('main img, main script').length]"
    ) == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    picture(page, "narrow")


def test_a_folder_is_converted_with_a_parity_plot_and_its_command_does_the_same(
    visit, models, tmp_path
):
    page = visit
    shutil.copytree(models / "bert.classification", tmp_path / "tiny-bert")
    page.locator("#folder").set_input_files(tmp_path / "tiny-bert")
    expect(page.locator("#facts")).to_contain_text("bert (transformers)")
    page.get_by_label("Format").select_option("paddle")
    page.get_by_role("button", name="Review the plan").click()
    page.get_by_label("Search").fill("layer.0.attention")
    expect(page.locator("#rows tr").first).to_contain_text("transpose")
    page.get_by_role("button", name="Convert", exact=True).click()
    expect(page.locator("#levels")).to_contain_text("forward: passed")
    assert page.locator("#parity circle.passed").count() > 15
    picture(page, "page")
    page.get_by_role("button", name="Copy command").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert words.pop() == "--verify" and command(*words[1:], cwd=tmp_path).returncode == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert (
        download.value.path().read_bytes()
        == (tmp_path / download.value.suggested_filename).read_bytes()
    )


def test_a_dropped_file_raises_a_question_that_a_flag_answers(visit, tmp_path):
    page, data = visit, saved(tmp_path, weights({"m.weight": (2, 2), "old": (1,)})).read_bytes()
    script = (
        "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], "
        "'m.pt')); return t }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(script, list(data))})
    page.get_by_label("Format").select_option("paddle")
    page.get_by_role("button", name="Review the plan").click()
    expect(page.get_by_role("alert")).to_contain_text("--transpose m.weight")
    picture(page, "question")
    page.get_by_label("Flags").fill("--transpose 'm.*' --drop=old")
    page.keyboard.press("Enter")
    expect(page.locator("#rows")).to_contain_text("dropped: by --drop")


def test_the_api_page_lists_the_routes(visit):
    visit.get_by_role("link", name="API").click()
    visit.get_by_text("POST /convert").click()
    expect(visit.get_by_role("cell", name="to (required)")).to_be_visible()
    picture(visit, "docs")


def test_known_models_can_be_searched(visit):
    visit.get_by_text("Is my model known?").click()
    visit.get_by_label("Find a model").fill("Qwen3-MoE")
    rows = visit.locator("#models tr")
    expect(rows.first).to_contain_text("judged by forward parity")
    expect(rows.filter(has_text="transformers/qwen3_moe")).to_contain_text("known by layer kinds")
    visit.get_by_label("Find a model").fill("iresnet")
    expect(rows.first).to_contain_text("paddle (unjudged)")
    picture(visit, "models")
