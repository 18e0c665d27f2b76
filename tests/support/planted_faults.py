"""Faults to plant in right conversions, each of which a live check and a reference must catch.

`benchmarks/checks.py` prints them as a table, and the integration tests assert them.
"""

import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import weightferry
from support.builders import layer, saved, weights
from support.frameworks import run_script
from support.stored_cases import SAVES, edit_json

DETECTOR = Path(__file__).parents[1] / "integration" / "ports" / "with_outputs.py"
LABELS = {"id2label": {"0": "dog", "1": "cat", "2": "eel"}}


class Case(NamedTuple):
    """With no `says`, the conversion is right. Otherwise the failed check must say that."""

    kind: str
    name: str
    says: str | None
    model: str = ""
    to: str = ""
    plant: Callable[[Path], object] | None = None
    level: str = "forward"

    def __str__(self):
        return f"{self.kind}: {self.name}"


def edited(name, **changes):
    return lambda folder: edit_json(folder / name, **changes)


def removed(name):
    return lambda folder: (folder / name).unlink()


def rewritten(name, change):
    return lambda folder: (folder / name).write_text(change((folder / name).read_text()))


def backwards(text):
    return "\n".join(text.splitlines()[::-1]) + "\n"


def with_an_end_token(text):
    whole, end = json.loads(text), "<|im_end|>"
    parts = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": end, "type_id": 0}}]
    tokens = {end: {"id": end, "ids": [2], "tokens": [end]}}
    adding = {
        "type": "TemplateProcessing",
        "single": parts,
        "pair": parts,
        "special_tokens": tokens,
    }
    return json.dumps(whole | {"post_processor": {"type": "Sequence", "processors": [adding]}})


TOKENIZER, GENERATION = "tokenizer_config.json", "generation_config.json"
PREPROCESSOR = "preprocessor_config.json"
FAVOURED = [[[5], 1000.0]]
# fmt: off
OF_FOLDERS = [
    *(Case("right folder", f"{model} to {to}", None, model, to) for model, to in (
        ("bert", "paddle"), ("bert", "keras"), ("llama", "paddle"), ("llama", "hf"), ("gpt2", "hf"),
        ("gpt2", "paddle"), ("gpt2", "kerashub"), ("vit", "keras"), ("whisper", "hf"),
    )),
    Case("labels", "two are swapped", "the label 0 is", "bert", "paddle", edited("config.json", **LABELS), "weights"),
    Case("labels", "they are gone", "the label 2 is missing", "vit", "keras", edited("config.json", id2label=None), "weights"),
    Case("generation", "another temperature", "temperature is 1.5", "llama", "paddle", edited(GENERATION, temperature=1.5), "weights"),
    Case("generation", "another end token", "eos_token_id is 7", "llama", "paddle", edited(GENERATION, eos_token_id=7), "weights"),
    Case("generation", "its file is gone", "do_sample is false", "llama", "paddle", removed(GENERATION), "weights"),
    Case("generation", "one token is favoured", "greedy tokens are [5, 5", "gpt2", "hf", edited(GENERATION, sequence_bias=FAVOURED, _from_model_config=False)),
    Case("chat template", "another text", "chat template: it is not", "llama", "hf", rewritten("chat_template.jinja", str.upper), "weights"),
    Case("chat template", "it is gone", "chat template: the source has one", "llama", "hf", removed("chat_template.jinja"), "weights"),
    Case("tokenizer", "vocab.txt is reversed", "vocab.txt: its tokens", "bert", "paddle", rewritten("vocab.txt", backwards), "weights"),
    Case("tokenizer", "merges.txt is reversed", "merges.txt: its merges", "gpt2", "paddle", rewritten("merges.txt", backwards), "weights"),
    Case("tokenizer", "lower-casing is off", "BertTokenizer: for 'The ferry", "bert", "paddle", edited(TOKENIZER, do_lower_case=False)),
    Case("tokenizer", "accents are kept", "for 'Café", "bert", "keras", edited(TOKENIZER, strip_accents=False)),
    Case("tokenizer", "it adds an end token", "for 'The ferry", "llama", "paddle", rewritten("tokenizer.json", with_an_end_token)),
    Case("tokenizer", "it gives an input that the model refuses", "token_type_ids", "gpt2", "paddle", edited(TOKENIZER, model_input_names=["input_ids", "token_type_ids"])),
    Case("tokenizer", "a preset's merges are reversed", "GPT2Tokenizer: for", "gpt2", "kerashub", rewritten("assets/tokenizer/merges.txt", backwards)),
    Case("preprocessor", "another mean", "image_mean is", "vit", "keras", edited(PREPROCESSOR, image_mean=[0.5, 0.5, 0.49]), "weights"),
    Case("preprocessor", "it is gone", "preprocessor: the source has one", "vit", "keras", removed(PREPROCESSOR), "weights"),
    Case("preprocessor", "it does not rescale", "something else of the sample picture", "vit", "keras", edited(PREPROCESSOR, do_rescale=False)),
    Case("preprocessor", "another window for sound", "something else of the sample sound", "whisper", "hf", edited(PREPROCESSOR, n_fft=200)),
]
# `model` is how the source returns its results, and `to` the arguments of the port.
OF_OUTPUTS = [
    *(Case("right outputs", f"{ours} against {theirs}", None, ours, f"returns={theirs}") for ours, theirs in (
        ("dict", "reordered"), ("rows", "rows"), ("dataclass", "named"), ("dict", "tuple"),
    )),
    Case("outputs", "one in a list in a dict is wrong", "(output boxes[0])", "dict", "returns=scaled"),
    Case("outputs", "one in a list of dicts is wrong", "(output [1].boxes)", "rows", "returns=wrong_row"),
    Case("outputs", "one in a dataclass is wrong", "(output boxes[0])", "dataclass", "returns=scaled"),
    Case("outputs", "two are under each other's keys", "(output logits)", "dict", "returns=swapped"),
    Case("outputs", "the target omits one", "only the source gives boxes[0]", "dict", "returns=short"),
    Case("outputs", "the target adds one", "only the target gives boxes[1]", "dict", "returns=long"),
    Case("image size", "the port pools one size alone", "only pictures of 96x128 show it", "dict", "pooled=64"),
]
OF_MERGES = [
    Case("right merge", "as weightferry merges it", None, level="weights"),
    Case("merge", "another alpha", "values differ|differs at the values|hash", plant=edited("adapter_config.json", lora_alpha=3), level="weights"),
]
# fmt: on
CASES = [*OF_FOLDERS, *OF_OUTPUTS, *OF_MERGES]


class Planter:
    """Makes each source and its reference once."""

    def __init__(self, folder):
        self.folder, self._sources = folder, cache(self._make_sources)

    def _make_sources(self):
        run_script("torch", "make_whole_folders.py", self.folder / "sources")
        return self.folder / "sources"

    def source(self, model):
        return self._sources() / model

    def reports(self, case):
        """The live check's report, and that of the check by a reference."""
        shutil.rmtree(out := self.folder / "out", ignore_errors=True)
        out.mkdir()
        make = self._of_a_folder if case in OF_FOLDERS else self._of_outputs
        source, output, recording, checking = (self._of_a_merge if case in OF_MERGES else make)(
            case, out
        )
        reference = self.folder / f"{source.name}-{case.model}.wfref"
        if not reference.exists():
            weightferry.record(source, reference, **recording)
        arguments = [*recording.get("model_args", ()), *checking.get("model_args", ())]
        live = weightferry.verify(
            source, output, case.level, **recording | checking | {"model_args": arguments}
        )
        return live, weightferry.verify(reference, output, case.level, **checking)

    def _of_a_folder(self, case, out):
        weightferry.convert(self.source(case.model), f"{out}/", case.to)
        if case.plant:
            case.plant(out)
        return self.source(case.model), out, {}, {}

    def _of_outputs(self, case, out):
        source = detector_weights(out)
        weightferry.convert(source, out / "port.pdparams")
        ours = {
            "source_model": f"{DETECTOR}:in_torch",
            "model_args": [f"source.returns={case.model}"],
        }
        theirs = {"target_model": f"{DETECTOR}:in_paddle", "model_args": [f"target.{case.to}"]}
        return source, out / "port.pdparams", ours, theirs

    def _of_a_merge(self, case, out):
        sample = SAVES / "lora"
        adapter = shutil.copytree(sample / "adapter", out / "adapter")
        if case.plant:
            case.plant(adapter)
        weightferry.convert(sample / "base", out / "merged.pdparams", merge_lora=adapter)
        return sample / "base", out / "merged.pdparams", {"merge_lora": sample / "adapter"}, {}


def detector_weights(folder):
    tensors = weights(layer("body", 8, 3, 3, 3) | layer("classes", 4, 8) | layer("corners", 4, 8))
    return saved(folder, {name: 0.2 * own for name, own in tensors.items()}, "detector.pt")


def is_as_it_must_be(case, report):
    if case.says is None:
        return report.ok and report.level == case.level
    return not report.ok and any(words in str(report) for words in case.says.split("|"))
