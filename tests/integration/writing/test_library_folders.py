"""Folders open with their library's own Auto classes, by the lines that the summary prints."""

import json
import shutil

import pytest
from support.frameworks import (
    assert_forward_parity,
    cell_of,
    printed_lines,
    run_script,
    use_folders,
)

import converter
from converter.registry.index import Registry
from converter.registry.libraries import library_of

pytestmark = pytest.mark.integration

REGISTRY = Registry()
TO = {
    "torch": "hf",
    "paddle": "paddle",
    "keras3": "kerashub",
    "keras": "keras",
    "mindone": "mindone",
    "flax_params": "flax",
}
TEXT = "Two ferries carry 1234 weights, don't they?"


def cells():
    for architecture in REGISTRY.names():
        for layout in REGISTRY.layouts(architecture):
            for head in layout.heads:
                is_made = (architecture, head) != ("resnet", "base")
                if (
                    is_made
                    and layout.name != "transformers5"
                    and library_of(layout.variant(head, {}))
                ):
                    yield cell_of(architecture, layout, head)


@pytest.mark.parametrize(("model", "layout"), list(cells()))
def test_the_library_opens_the_folder_with_every_key(models, tmp_path, model, layout):
    architecture, head = model.partition(".")[0].partition("+")[0], model.partition(".")[2]
    to = TO[REGISTRY.layout(architecture, layout).convention.name]
    # Paddle's `generate` has gone wrong where plain runs agreed.
    level = "forward" if to == "paddle" and head in ("causal_lm", "generation") else "load"
    if to == "mindone" and model != "gpt2.classification":  # which has no padding token
        level = "forward"
    options = {"layout": layout, "set": {"head": head}, "level": level}
    report = converter.convert(models / model, f"{tmp_path}/out/", to, **options)
    assert report.verification.levels["load"]["opened_with"] == report.loader


def test_tokenizers_give_the_sources_ids_there_and_back(models, tmp_path):
    ids = run_script("torch", "make_tokenizers.py", models, tmp_path, TEXT)
    routes = [("paddle", "paddle", name) for name in ids]
    routes += [("tensorflow", "kerashub", name) for name in ("gpt2.causal_lm", "qwen3.causal_lm")]
    jobs = {}
    for framework, to, name in routes:
        there = converter.convert(tmp_path / name, f"{tmp_path}/{to}/{name}/", to, level="load")
        back = converter.convert(
            there.destination, tmp_path / "back" / to / name, "hf", level="load"
        )
        for own, report in ((framework, there), ("torch", back)):
            job = {"lines": printed_lines(report), "task": "ids", "text": TEXT, "name": name}
            jobs.setdefault(own, []).append(job)
    for framework, own in jobs.items():
        assert use_folders(framework, tmp_path, own) == [ids[job["name"]] for job in own]


@pytest.mark.parametrize(
    ("model", "to", "file", "change", "said"),
    [
        ("gpt2.causal_lm", "paddle", "config.json", {"architectures": ["BertModel"]}, "config"),
        ("bert.base", "hf", "tokenizer_config.json", None, "cannot open the folder"),
        ("bert.base", "paddle", "tokenizer_config.json", {"tokenizer_class": "No"}, "cannot open"),
        ("qwen3.causal_lm", "kerashub", "config.json", {"class_name": "LlamaBackbone"}, "config"),
    ],
)
def test_a_folder_that_would_not_open_fails_the_load_level(
    models, tmp_path, model, to, file, change, said
):
    out = tmp_path / "out"
    converter.convert(models / model, f"{out}/", to)
    (out / "vocab.txt").write_text("[UNK]\n")
    own = json.loads((out / file).read_text()) if (out / file).exists() else {}
    (out / file).write_text(json.dumps(own | change) if change else "{")
    load = converter.verify(models / model, out, "load").levels["load"]
    assert load["status"] == "failed" and said in load["summary"]


@pytest.mark.parametrize("to", ["hf", "paddle"])
def test_a_key_that_the_library_does_not_use_fails_the_load_level(models, tmp_path, to):
    converter.convert(
        models / "bert.base", f"{tmp_path}/out/", to, add_prefix="my.", accept="mixed-folder"
    )
    load = converter.verify(models / "bert.base", tmp_path / "out", "load", add_prefix="my.")
    assert not load.ok
    problems = {own["problem"].partition(" ")[2] for own in load.levels["load"]["findings"]}
    assert problems == {"finds no value for it", "does not use it"}


@pytest.mark.parametrize("framework", ["paddle", "tensorflow"])
def test_what_the_libraries_save_themselves_opens_in_transformers(tmp_path, framework):
    for name in run_script(framework, "save_own_folders.py", framework, tmp_path):
        report = converter.convert(tmp_path / name, tmp_path / "hf" / name, "hf", level="forward")
        assert report.warnings == [], name
        assert_forward_parity(report.verification)
        assert report.verification.levels["load"]["opened_with"] == report.loader
        assert bool(report.loader["tokenizer"]) == (name == "Ernie")


def test_a_sentencepiece_tokenizer_gives_the_same_ids_in_a_preset(models, tmp_path):
    text, jobs = f"{TEXT} Café ﬁsh", []
    ids = run_script("tensorflow", "make_sentencepiece.py", tmp_path, text)
    kinds = {"llama": "llama", "mixtral": "llama", "gemma2": "gemma", "gemma3": "gemma"}
    for family, kind in {**kinds, "albert": "albert"}.items():
        name = "albert.masked_lm" if kind == "albert" else f"{family}.causal_lm"
        shutil.copytree(models / name, tmp_path / name)
        file = "spiece.model" if kind == "albert" else "tokenizer.model"
        shutil.copy(tmp_path / f"{kind}.model", tmp_path / name / file)
        report = converter.convert(tmp_path / name, tmp_path / "out" / name, "kerashub")
        jobs.append({"lines": printed_lines(report), "task": "ids", "text": text, "kind": kind})
    assert use_folders("tensorflow", tmp_path, jobs) == [ids[job["kind"]] for job in jobs]
