"""A choice for one target never reaches another, and the page claims no more than what ran."""

import shutil
import zipfile

import pytest
from playwright.sync_api import expect
from support.builders import SAMPLES, assert_same_tensors, bert, layer, llama, saved, weights
from support.stored_cases import SAVES

import converter

pytestmark = pytest.mark.integration

SQUARE = weights({"t.weight": (3, 3)})
BERT = {"model_type": "bert", "hidden_size": 8, "num_attention_heads": 2}
DROP = """([node, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "fresh.pdparams"));
  node.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def answered_for_paddle(user, tmp_path):
    user.choose(saved(tmp_path, SQUARE), "paddle")
    user.review()
    user.answer("t.weight", "linear")
    user.convert()
    user.sees("#verdict", "Converted")


def test_answers_stay_with_their_format_after_signing_out_and_in(user, tmp_path):
    answered_for_paddle(user, tmp_path)
    address = user.page.url
    user.button("Sign out").click()
    user.sign_in()
    user.page.goto(address)
    user.sees("#answers", "--transpose")
    user.page.get_by_label("Format").select_option("safetensors")
    user.review()
    user.convert()
    assert_same_tensors(user.tensors(), SQUARE)


def test_going_back_after_signing_out_shows_no_result(user, tmp_path):
    answered_for_paddle(user, tmp_path)
    user.button("Sign out").click()
    expect(user.page.get_by_label("needs a token")).to_be_visible()
    user.page.go_back()
    expect(user.page.get_by_label("needs a token")).to_be_visible()
    assert "source.pt" not in user.page.content()


def test_another_token_does_not_see_the_last_result(user, tmp_path):
    answered_for_paddle(user, tmp_path)
    user.page.context.clear_cookies()
    user.token = user.server.unused_tokens.pop()
    user.sign_in()
    expect(user.page.locator("#result")).to_be_hidden()


def test_answers_do_not_outlast_a_template_of_the_same_name(user, tmp_path):
    source = weights(layer("a", 3, 3) | layer("b", 3, 3))
    fresh = weights(layer("x", 3, 3) | layer("y", 3, 3), seed=1)
    user.choose(saved(tmp_path, source))
    user.attach("Template", saved(tmp_path / "one", fresh, "fresh.pdparams"))
    user.review()
    user.answer("a, b", "a → y")
    user.sees("#answers", "a → y")
    user.attach("Template", saved(tmp_path / "two", fresh, "fresh.pdparams"))
    expect(user.page.locator("#answered")).to_be_hidden()


def test_a_layout_does_not_outlast_its_format(user, tmp_path):
    user.choose(saved(tmp_path, bert()), "paddle")
    user.page.get_by_label("Layout").select_option("paddlenlp")
    user.page.get_by_label("Format").select_option("safetensors")
    expect(user.page.get_by_label("Layout")).to_have_value("")


def test_a_folder_comes_with_its_config_and_its_tokenizer(user, tmp_path):
    source = saved(tmp_path / "bert", bert(), "model.safetensors", BERT).parent
    (source / "vocab.txt").write_text("[PAD]\n[UNK]\n")
    user.choose(source, "paddle")
    user.page.get_by_label("Write a folder").check()
    user.review()
    user.convert()
    user.sees("#loads", "It loads in PaddleNLP.")
    user.sees("#loading", "AutoModel.from_pretrained('bert")
    names = zipfile.ZipFile(user.download().path()).namelist()
    assert {"bert/config.json", "bert/vocab.txt", "bert/model_state.pdparams"} <= set(names)
    assert (user.run_the_command(tmp_path) / "vocab.txt").exists()


def test_a_button_accepts_what_would_stop_the_conversion(user, tmp_path):
    config = {
        "model_type": "mistral",
        "hidden_size": 16,
        "num_attention_heads": 4,
        "sliding_window": 8,
    }
    user.choose(saved(tmp_path / "mistral", llama(), "model.safetensors", config).parent, "paddle")
    user.review()
    user.sees(".questions", "cannot express sliding_window")
    user.picture("stopped")
    user.answer("sliding_window", "Write it all the same")
    user.sees("#remarks li:first-child", "Accepted lost-setting")
    user.convert()
    user.sees("#command", "--accept lost-setting")
    user.picture("accepted")


def test_two_runs_in_one_framework_are_not_called_verified(user, tmp_path):
    user.choose(
        saved(tmp_path / "bert", bert(), "model.safetensors", BERT).parent, "torch", verify=True
    )
    user.review()
    user.convert()
    user.sees("#verdict", "both ran in torch")
    assert "Verified" not in user.page.locator("#verdict").inner_text()


def test_a_template_of_several_models_is_asked_about_as_the_template(user, tmp_path):
    template = SAMPLES / "torch-gan/gan.pt"
    generator = dict(converter.load(template, "GAN/generator"))
    user.choose(saved(tmp_path, generator))
    user.attach("Template", template)
    user.review()
    user.answer("The template", "GAN/generator")
    user.convert()
    assert_same_tensors(user.tensors(), generator)


def test_a_file_dropped_on_the_template_is_the_template(user, tmp_path):
    fresh = saved(tmp_path, weights(layer("dense", 3, 3)), "fresh.pdparams")
    user.choose(saved(tmp_path, weights(layer("fc", 3, 3))))
    user.page.locator("#more > summary").click()
    row = user.page.locator("#usual-files > li").filter(has_text="Template")
    user.page.evaluate(DROP, [row.element_handle(), list(fresh.read_bytes())])
    user.sees("#attachments", "Template: fresh.pdparams")
    user.sees("#facts", "source.pt")


def test_the_command_runs_for_an_adapter_that_was_chosen_as_files(user, tmp_path):
    base = shutil.copytree(SAVES / "lora/base", tmp_path / "base")
    files = [shutil.copy(file, tmp_path) for file in (SAVES / "lora/adapter").glob("adapter_*")]
    user.choose(base, "safetensors")
    user.page.locator("#more > summary").click()
    with user.page.expect_file_chooser() as chooser:
        user.page.get_by_role("button", name="Choose files: Adapter").click()
    chooser.value.set_files(files)
    user.sees("#attachments", "Adapter: adapter_model")
    user.review()
    user.convert()
    assert_same_tensors(user.tensors(), converter.load(user.run_the_command(tmp_path)))


def test_the_plan_meets_what_converting_would(user, tmp_path):
    user.choose(saved(tmp_path, {"w": SQUARE["t.weight"][0] * 1e6}), "safetensors")
    user.page.get_by_label("Precision").select_option("float16")
    user.review()
    user.sees("#plan .questions", "too large for float16")


def test_a_dry_run_among_the_flags_is_never_called_converted(user, tmp_path):
    user.choose(saved(tmp_path, SQUARE), "safetensors")
    user.page.locator("#more > summary").click()
    user.page.get_by_label("Flags").fill("--dry-run")
    user.review()
    user.sees("#plan [role=alert]", "Leave --dry-run out")
