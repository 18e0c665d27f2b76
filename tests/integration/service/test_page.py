"""The page's questions, controls and results."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect
from support import written_models
from support.builders import assert_same_tensors, layer, pickled, saved, weights
from support.stored_cases import SAVES, assert_matches, edit_tensors

import converter

pytestmark = pytest.mark.integration

HOSTILE = "<img src=x onerror=window.hacked=1>"
REFERENCES = SAVES.parent / "references"
SQUARES = weights({"blocks.0.m.weight": (2, 2), "blocks.1.m.weight": (2, 2), "t.weight": (3, 3)})


def turned(tensors, *names):
    return tensors | {name: tensors[name].T for name in names}


def test_by_keyboard_alone_with_a_hostile_name(user, tmp_path):
    page, tensors = user.page, weights({f"{HOSTILE}.weight": (3, 3)} | layer("<script>", 2, 3))
    with page.expect_file_chooser() as chooser:
        user.press("Choose files")
    chooser.value.set_files(saved(tmp_path, tensors, "it's <b>.pt"))
    expect(page.get_by_label("Format")).to_be_focused()
    page.keyboard.type("paddle")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")  # no check
    user.press("Review the plan")
    user.sees(".questions", HOSTILE)
    user.press("linear")
    expect(page.locator("#rows tr")).to_have_count(3)
    page.keyboard.press("Tab")
    page.keyboard.type("IMG")
    expect(page.locator("#rows tr")).to_have_count(1)
    user.press("Convert")
    user.sees("#verdict", "not verified")
    with page.expect_download() as download:
        user.press("Download")
    wanted = turned(tensors, f"{HOSTILE}.weight", "<script>.weight")
    assert_same_tensors(converter.load(download.value.path()), wanted)
    assert_same_tensors(converter.load(user.run_the_command(tmp_path)), wanted)
    assert page.evaluate("[window.hacked, document.querySelector('main img, main script')]") == [
        None,
        None,
    ]
    user.press("Sign out")
    expect(page.get_by_label("needs a token")).to_be_focused()


def test_a_folder_is_verified_with_a_plot_that_names_its_worst_layer(user, models, tmp_path):
    page = user.page
    shutil.copytree(models / "bert.classification", tmp_path / "tiny-bert")
    user.choose(tmp_path / "tiny-bert", "paddle", verify=True)
    user.sees("#facts", "bert (transformers)")
    user.review()
    page.get_by_label("Search").fill("layer.0.attention")
    expect(page.locator("#rows tr").first).to_contain_text("transpose")
    user.convert()
    user.sees("#verdict", "computes the same thing")
    user.sees("#loads", "These are weights for a port of your own")
    for selector in ("#verdict", "#download"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    report = user.api("GET", user.jobs("convert")[0]["report"]).json()
    layers = report["verification"]["levels"]["forward"]["layers"]
    expect(page.locator("#parity circle.passed")).to_have_count(len(layers))
    worst = max(layers, key=lambda own: own["error"])
    expect(page.locator("figcaption strong")).to_have_text(worst["layer"])
    user.picture("page")

    page.set_viewport_size({"width": 600, "height": 700})
    width = page.locator("#parity").evaluate("node => node.clientWidth")
    expect(page.locator("#parity svg")).to_have_attribute("viewBox", f"0 0 {width} 170")
    user.button("Copy command").click()
    user.sees("#copy", "Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#command").inner_text()
    download = user.download()
    assert download.suggested_filename == "tiny-bert.pdparams"
    assert download.path().read_bytes() == user.run_the_command(tmp_path).read_bytes()


def test_questions_are_answered_with_no_typing_and_belong_to_one_source(user, tmp_path):
    page, data = user.page, saved(tmp_path, SQUARES).read_bytes()
    script = (
        "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], "
        "'m.pt')); return t }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(script, list(data))})
    page.get_by_label("Format").select_option("paddle")
    page.get_by_label("Verify the result").uncheck()
    user.review()
    expect(page.locator(".questions > li")).to_have_count(2)  # one for each pattern
    user.sees(".questions", "Swaps the rows and the columns.")
    user.picture("questions")
    page.reload()
    user.answer("blocks.0.m.weight (2x2) and 1 like it", "linear: transpose")
    user.answer("t.weight (3x3)", "embedding: keep")
    user.convert()
    assert_same_tensors(user.tensors(), turned(SQUARES, "blocks.0.m.weight", "blocks.1.m.weight"))

    # To transpose is right for Paddle, and would be wrong for torch.
    page.get_by_label("Format").select_option("torch")
    expect(page.locator("#answers li")).to_have_count(0)
    expect(user.button("Convert")).to_be_hidden()
    page.get_by_label("Format").select_option("paddle")
    page.get_by_role("button", name="Undo the answer on t.weight").click()
    user.review()
    expect(page.locator(".questions > li")).to_have_count(1)

    user.attach("Template", saved(tmp_path, SQUARES, "fresh.pdparams"))
    page.get_by_label("Flags").fill("--drop t.weight")
    user.choose(saved(tmp_path, SQUARES, "next.pt"), "paddle")
    expect(page.get_by_label("Flags")).to_have_value("")
    expect(page.locator("#attachments")).not_to_contain_text("fresh.pdparams")
    user.review()
    expect(page.locator(".questions > li")).to_have_count(2)


def test_a_setting_is_typed_into_its_question(user, tmp_path):
    tensors = converter.load(SAVES / "lora/base")
    user.choose(saved(tmp_path, tensors), "gguf")
    user.review()
    user.page.locator(".questions").get_by_label("Value").fill("2")
    user.answer("the shapes do not tell it", "Set")
    user.sees("#answers", ": 2")


def test_a_template_sets_the_format_asks_with_buttons_and_can_be_removed(user, tmp_path):
    page, tensors = user.page, weights(layer("body", 4, 3) | layer("head", 10, 4))
    shapes = {"a.weight": (3, 4), "a.bias": (4,), "b.weight": (4, 2), "b.bias": (2,)}
    fresh = weights(shapes, seed=1)
    user.choose(saved(tmp_path, tensors, "net.pt"))
    user.attach("Template", saved(tmp_path, fresh, "net.pdparams"))
    expect(page.get_by_label("Format")).to_have_value("paddle")
    user.review()
    user.answer("the template's b", "Use the template's")
    user.picture("template")
    user.convert()
    wanted = fresh | {"a.weight": tensors["body.weight"].T, "a.bias": tensors["body.bias"]}
    assert_same_tensors(user.tensors(), wanted)
    user.sees("#levels", "Trained weights are left out: head.weight")
    assert_same_tensors(converter.load(user.run_the_command(tmp_path)), wanted)

    user.button("Remove the template").click()
    user.review()
    user.sees("#rows", "head.weight")
    user.convert()
    expect(page.locator("#command")).not_to_contain_text("--like")
    assert_same_tensors(user.tensors(), turned(tensors, "body.weight", "head.weight"))


def test_dequantising_is_offered_and_the_plan_is_saved_and_followed(user, tmp_path):
    shutil.copytree(SAVES / "awq/model", tmp_path / "model")
    user.choose(tmp_path / "model", "paddle")
    user.review()
    user.answer("it is quantised", "Dequantise")
    expect(user.page.get_by_label("Dequantise, if")).to_be_checked()
    user.sees("#rows", "transpose")
    user.page.get_by_label("Format").select_option("hf")
    user.button("Plan again").click()
    with user.page.expect_download() as plan:
        user.button("Save the plan").click()
    assert plan.value.suggested_filename == "model.plan.json"
    plan.value.save_as(tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text())["command"]["flags"]["dequantize"]

    user.choose(saved(tmp_path, SQUARES))
    user.choose(tmp_path / "model", "hf")
    user.attach("Saved plan", tmp_path / "plan.json")
    user.review()
    user.convert()
    assert_matches(user.tensors(), SAVES / "awq")
    assert_matches(converter.load(user.run_the_command(tmp_path)), SAVES / "awq")


def test_an_adapter_is_merged(user):
    user.choose(SAVES / "lora/base", "hf")
    user.attach("Adapter", SAVES / "lora/adapter")
    user.review()
    user.convert()
    download = user.download()
    assert download.suggested_filename == "base.zip"
    assert "base/config.json" in zipfile.ZipFile(download.path()).namelist()
    assert_matches(converter.load(download.path()), SAVES / "lora", exactly=False)


def test_masks_are_multiplied_in(user, tmp_path):
    tensors, mask = weights(layer("fc", 2, 3)), np.array([[1, 0, 1], [0, 0, 1]], "f4")
    user.choose(saved(tmp_path, tensors), "npz")
    for summary in ("#more > summary", "#rare > summary"):
        user.page.locator(summary).click()
    user.attach("Masks", saved(tmp_path, {"fc.weight": mask}, "masks.pt"))
    user.review()
    user.convert()
    assert user.tensors()["fc.weight"].tolist() == (tensors["fc.weight"] * mask).tolist()


def test_a_reference_verifies_and_a_failed_check_says_why_there_is_no_download(user, tmp_path):
    def check(name, verdict):
        converter.convert(tmp_path / "twin", f"{tmp_path / name}/", "paddle", layout="paddlenlp")
        user.choose(tmp_path / name, "hf")
        user.attach("Reference", REFERENCES / "paddle.wfref")
        expect(user.page.get_by_label("Verify the result")).to_be_checked()
        user.review()
        user.convert()
        user.sees("#verdict", verdict)

    shutil.copytree(REFERENCES / "paddle", tmp_path / "twin")
    check("right", "computes the same thing")
    user.sees("#levels", "recorded")
    name, path = "model.layers.1.self_attn.o_proj.weight", tmp_path / "twin/model.safetensors"
    edit_tensors(path, {name: converter.load(path)[name].T.copy()})
    check("wrong", "The check failed")
    user.sees("#about-download", "There is no download")
    user.sees("#levels", "o_proj")
    expect(user.page.locator("#download")).to_be_hidden()
    expect(user.page.locator("#about-download")).to_be_in_viewport(ratio=1)
    user.picture("failed")


def test_the_models_of_one_source_are_chosen_with_controls_and_named_apart(user, tmp_path):
    parts = {name: weights(layer(name, 3, 2)) for name in ("generator", "critic")}
    (tmp_path / "run").mkdir()
    pickled(tmp_path / "run", parts, "gan.pkl")
    saved(tmp_path / "run", SQUARES, "other.pt")
    user.page.locator("#folder").set_input_files(tmp_path / "run")
    user.answer("which checkpoint to read", "gan.pkl")
    user.page.get_by_label("Format").select_option("npz")
    for name, tensors in parts.items():
        user.page.locator("#select").select_option(f"gan.pkl/{name}")
        user.review()
        user.sees("#rows", f"{name}.weight")
        user.convert()
        user.sees("#download", f"run-gan.pkl-{name}.npz")
        assert_same_tensors(user.tensors(), tensors)
        assert_same_tensors(converter.load(user.run_the_command(tmp_path)), tensors)


def test_a_wrong_file_and_wrong_flags_say_so_beside_them(user, tmp_path):
    (tmp_path / "page.pt").write_text("<html></html>")
    user.page.locator("#files").set_input_files(tmp_path / "page.pt")
    user.sees("#source [role=alert]", "HTML web page")
    user.choose(saved(tmp_path, SQUARES))
    user.page.locator("#more > summary").click()
    for flags, words in {"drop": "is not a flag", "--like x": "under “Template”"}.items():
        user.page.get_by_label("Flags").fill(flags)
        user.page.keyboard.press("Enter")
        user.sees("#plan [role=alert]", words)
    user.page.get_by_label("Flags").fill("--drop='t.*'")
    user.page.keyboard.press("Enter")
    user.sees("#rows", "dropped: by --drop")


def test_known_models_can_be_searched_and_the_routes_are_listed(user):
    page = user.page
    page.get_by_text("Is my model known?").click()
    page.get_by_label("Find a model").fill("Qwen3-MoE")
    rows = page.locator("#models tr")
    expect(rows.first).to_contain_text("tested by forward parity")
    expect(rows.filter(has_text="transformers/qwen3_moe")).to_contain_text("known by layer kinds")
    page.get_by_label("Find a model").fill("iresnet")
    expect(rows.first).to_contain_text("paddle (untested)")
    page.get_by_role("link", name="API").click()
    page.get_by_text("POST /convert").click()
    expect(page.get_by_role("cell", name="file (required)").first).to_be_visible()


def test_the_model_is_written_too(user, tmp_path):
    written_models.saved(["transformers/bert"], tmp_path)
    user.choose(tmp_path / "transformers/bert", "nnx")
    user.page.get_by_label("Write the code of the model too").check()
    user.page.get_by_label("Verify the result").uncheck()
    user.review()
    user.convert()
    expect(user.page.locator("#command")).to_contain_text("--write-model")
    user.sees("body", "It loads in Flax NNX")
