"""The ways in which byte-level tokenizers split a text, by llama.cpp's names for them."""

from typing import Any, NamedTuple

from ...common.records import Json

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED = rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*|"


class Splitter(NamedTuple):
    """With no `pattern`, words are split as GPT-2 does."""

    pattern: str = ""
    splits_digits: bool = False
    prefers_whole_words: bool = False  # a word that is a token is not built from merges
    composes: bool = False  # the text is put into Unicode's form NFC first

    def as_json(self) -> Json:
        """The `pre_tokenizer` of a tokenizer.json."""
        steps: list[Json] = [{"type": "Digits", "individual_digits": True}] * self.splits_digits
        if self.pattern:
            split = {"type": "Split", "behavior": "Isolated", "invert": False}
            steps.append({**split, "pattern": {"Regex": self.pattern}})
        to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
        steps.append({**to_bytes, "use_regex": not self.pattern})
        return {"type": "Sequence", "pretokenizers": steps}


SPLITTERS = {
    "gpt-2": Splitter(),
    "smollm": Splitter(splits_digits=True),
    "llama-bpe": Splitter(_WORDS + r"\p{N}{1,3}" + _REST, prefers_whole_words=True),
    "qwen2": Splitter(_WORDS + r"\p{N}" + _REST, composes=True),
    "tekken": Splitter(_CASED + r"\p{N}" + _REST.replace(r"+[\r\n]*", r"+[\r\n/]*"), False, True),
}
# Other names under which llama.cpp splits in the same way.
ALIASES = {"llama3": "llama-bpe", "llama-v3": "llama-bpe", "deepseek-r1-qwen": "qwen2"}


def name_of(pre_tokenizer: Any) -> str | None:
    """llama.cpp's name for a tokenizer.json's way of splitting, if it is one of these."""
    wanted = _essence(pre_tokenizer)
    return next(
        (name for name, splitter in SPLITTERS.items() if _essence(splitter.as_json()) == wanted),
        None,
    )


def _essence(pre_tokenizer: Json) -> list[Json]:
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    usual = {"use_regex": True, "trim_offsets": False}  # offsets change no token
    return [{**usual, **step, "trim_offsets": False} for step in steps]
