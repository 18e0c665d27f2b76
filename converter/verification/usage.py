"""The end of the `forward` level: the printed lines open the folder, and are put to use."""

import copy
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ..common.errors import NotInstalledError
from ..common.lazy import Array, np
from ..common.records import Config, Json
from ..common.text import plural
from ..frameworks import processes
from ..frameworks.processes import Refused
from ..live_models import memory, samples
from ..live_models.findings import Finding
from ..live_models.greedy import continuation, first_other_token, writes_text
from ..live_models.input_batches import first_row
from ..live_models.live_model import Side
from ..live_models.memory import Need
from ..live_models.placement import FreeMemory
from ..live_models.request import ModelRequest
from ..live_models.samples import Continuation, Preprocessed, Tokenized
from ..live_models.trials import Observed, Trial
from ..registry import libraries, loaders, presets
from ..tensors import boxes
from .comparison import Comparison
from .results import Outcome

# Libraries resize with filters that differ by a level or two of a byte.
_OF_PREPROCESSING = 0.02
_LINES = "the printed lines"
# What a tokenizer may give for a text with these ids.
_OF_A_TOKENIZER: Mapping[str, Callable[[Sequence[int]], Sequence[int]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": lambda ids: [1] * len(ids),
    "token_type_ids": lambda ids: [0] * len(ids),
    "position_ids": lambda ids: range(len(ids)),
}
_DATE = re.compile(r"\d{1,2} [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d{1,2}, \d{4}|\d{4}-\d\d-\d\d")


class OpenedFolder(NamedTuple):
    """A folder that passed the `load` level, and the calls that open it."""

    path: str
    loader: Json
    token_ids: Config  # those with which an answer starts and ends

    def lines(self, *parts: str) -> list[str]:
        """Return the printed lines; or, given some of their names, what defines only those."""
        left_out = {"model", "tokenizer", "processor"} - set(parts) if parts else set()
        loader = {**self.loader, **dict.fromkeys(left_out), **({"finish": []} if parts else {})}
        return loaders.lines_of(loader, self.path)


class Usage:
    """Runs a folder's printed lines on the CPU, as a user would, and compares what they give."""

    def __init__(
        self,
        opened: OpenedFolder,
        source: Observed,
        target: Side,
        request: ModelRequest,
        folder: str,
    ) -> None:
        self._opened, self._source, self._target = opened, source, target
        self._request, self._folder = request, folder
        self._runner = processes.runner(target.framework)
        self._done: list[str] = []  # what was compared
        self._remarks: list[str] = []
        self._input_names = ["input_ids"]  # what a user passes on from the tokenizer

    def added_to(self, outcome: Outcome) -> Outcome:
        """Return the outcome of comparing the two models, with that of using the folder."""
        findings = self._findings()
        remarks = [*outcome.details["remarks"], *self._remarks]
        outcome = outcome._replace(
            details={**outcome.details, "remarks": remarks, "in_use": self._done}
        )
        if findings or not self._done:
            return outcome.also(findings, "in use it differs")
        agreement = f"the printed lines agree too: {', '.join(self._done)}"
        return outcome._replace(summary=f"{outcome.summary}; {agreement}")

    def _findings(self) -> list[Finding]:
        made, loader = self._source.samples, self._opened.loader
        findings: list[Finding] = []
        if made.tokenized and not loader["tokenizer"]:
            self._remarks.append("The output has no tokenizer, so only its model was compared.")
        try:
            if made.tokenized and loader["tokenizer"]:
                findings += self._of_tokenizers(made.tokenized)
            if made.preprocessed and loader["processor"]:
                findings += self._of_preprocessors(made.preprocessed)
            if self._target.variant and not self._source.is_own:
                findings += self._of_the_model()
        except Refused as refusal:
            if refusal.lacks_memory:
                self._remarks.append(f"The printed lines ran out of memory ({refusal.cause:.200}).")
            else:
                findings.append(Finding(_LINES, f"they fail in use: {refusal.cause:.600}"))
        except NotInstalledError as error:
            findings.append(Finding(_LINES, error.problem.rstrip(".")))
        return findings

    def _of_tokenizers(self, wanted: Tokenized) -> Iterator[Finding]:
        have = samples.tokenized(self._runner, self._opened.lines("tokenizer"), wanted.texts)
        expected, actual = wanted.made, have.made
        # What the source's tokenizer also gives in vain, its users already leave out.
        idle = set(expected.get("inputs", ())) - set(self._source.trials[0].batch)
        self._input_names = [
            input_name
            for input_name in actual.get("inputs", ["input_ids"])
            if input_name not in idle
        ]
        key = "ids" if "ids" in expected and "ids" in actual else "plain"
        cases = list(zip(wanted.texts, expected[key], actual[key]))
        if key == "ids":
            cases.append(("a pair of texts", expected["pair"], actual["pair"]))
            if "token_type_ids" not in idle and any(expected["pair_types"] or ()):
                cases.append(("a pair's token types", expected["pair_types"], actual["pair_types"]))
        for text, want, have_ids in cases:
            if have_ids != want and (limit := self._limit_on(text)):
                self._remarks += [limit] if limit not in self._remarks else []
            elif have_ids != want:
                what = f"{text!r:.80}" if text in wanted.texts else text
                yield Finding(have.tokenizer, f"for {what} {_other_ids(have_ids or [], want)}")
        # A template may write the day's date, which a reference holds of another day.
        if expected.get("chat") and "chat" in actual and _undated(actual) != _undated(expected):
            shown = f"{actual['chat']!r:.200}, and the source's {expected['chat']!r:.200}"
            yield Finding(have.tokenizer, f"its chat template gives {shown}")
        self._done.append(f"the tokenizer on {plural(len(wanted.texts), 'text')}")

    def _limit_on(self, text: str) -> str | None:
        """Return why the library's tokenizer reads a text otherwise, whatever its files say."""
        library = libraries.described()["libraries"][self._opened.loader["library"]]
        for file, limit in library.section("preset").section("tokenizer_limits").items():
            if os.path.exists(f"{self._opened.path}/{file}") and re.search(limit["texts"], text):
                described = Path(self._opened.path, "tokenizer.json").read_bytes()
                if presets.is_limited(limit, json.loads(described)["config"]):
                    return str(limit["says"])
        return None

    def _of_preprocessors(self, wanted: Preprocessed) -> Iterator[Finding]:
        lines = self._opened.lines("processor")
        have = samples.preprocessed(self._runner, lines, wanted.given, wanted.rate, self._folder)
        for name, want, have_array in zip(wanted.given, wanted.made, have.made):
            if problem := _other_array(have_array, want):
                yield Finding(have.processor, f"it makes something else of {name}: {problem}")
        self._done.append(f"the preprocessor on {', '.join(wanted.given)}")

    def _of_the_model(self) -> Iterator[Finding]:
        if lack := FreeMemory(Need.of(self._target.plan), "float32", memory.available()).lack_for(
            0
        ):
            self._remarks.append(f"The model was not loaded by the printed lines: {lack}.")
            return
        loaded = copy.copy(self._target)
        loaded.spec = {**loaded.spec, "lines": self._opened.lines()}
        trials = self._source.trials
        with closing(loaded):
            loaded.build()
            if writes_text(loaded) and not loaded.generates:
                self._remarks.append(
                    f"The printed lines open {loaded.model}, which has no head. It was not run."
                )
                return
            trial = next((trial for trial in trials if trial.is_a_sample), trials[0])
            comparison = Comparison(self._source, loaded, self._request, self._folder)
            findings = comparison.of_one_trial(trial)
            for found in findings or ():
                yield found._replace(problem=f"loaded by {_LINES}, {found.problem}")
            self._done += ["the model"] if findings is not None else []
            if writes_text(loaded):
                # A bare trunk gives no tokens, so `generate` is then held to plain runs.
                wanted = self._source.samples.continuation or self._by_plain_runs(loaded, trial)
                if wanted:
                    yield from self._of_generation(loaded, wanted, comparison.tie_margin)
            if self._input_names[1:] and trial.batch.keys() <= _OF_A_TOKENIZER.keys():
                inputs = self._as_tokenized(trial.batch["input_ids"][0].tolist())
                loaded.ask("generate", inputs=inputs, count=0, keywords={})

    def _by_plain_runs(self, loaded: Side, trial: Trial) -> Continuation | None:
        return continuation(loaded, first_row(trial.batch), self._opened.token_ids, self._folder)

    def _as_tokenized(self, ids: Sequence[int]) -> dict[str, list[int]]:
        known = [name for name in self._input_names if name in _OF_A_TOKENIZER]
        return {name: list(_OF_A_TOKENIZER[name](ids)) for name in known}

    def _of_generation(
        self, loaded: Side, wanted: Continuation, tolerance: float
    ) -> Iterator[Finding]:
        library = libraries.described()["libraries"][self._opened.loader["library"]]
        best, inputs = (
            [choice.tokens[0] for choice in wanted.choices],
            self._as_tokenized(wanted.prompt),
        )
        count, keywords = len(best), dict(library["greedy"])
        # One more, since a model may force its last token to be the end.
        reply = loaded.ask("generate", inputs=inputs, count=count + 1, keywords=keywords)
        if not (tokens := reply["tokens"][:count]) and not self._opened.loader["tokenizer"]:
            return  # a preset learns from its tokenizer how a decoder starts
        if first_other_token(wanted, tokens, tolerance) is not None:
            yield Finding("generate", f"its greedy tokens are {tokens}, and the source's {best}")
        self._done.append(plural(count, "greedy token"))


def _other_ids(have: Sequence[int], want: Sequence[int]) -> str:
    at = next(at for at, (have_id, other) in enumerate(zip_longest(have, want)) if have_id != other)
    shown_have, shown_want = (list(ids[at : at + 5]) for ids in (have, want))
    return f"it gives {shown_have} from the place {at} on, and the source's gives {shown_want}"


def _other_array(have: Array, want: Array) -> str:
    """Return how a preprocessor's array differs; "" if no more than resizing explains."""
    if have.shape != want.shape:
        return f"it is {boxes.show(have.shape)}, and the source's {boxes.show(want.shape)}"
    size, error = (float(np.sqrt(np.mean(array**2))) for array in (want, have - want))
    # A grey picture is all but zero once it is normalised.
    return (
        "" if error <= _OF_PREPROCESSING * max(size, 1) else f"it is off by {error:.2g} on average"
    )


def _undated(made: Config) -> str:
    return _DATE.sub("", made["chat"] or "")
