"""The sample texts, picture and sound, and what a tokenizer or a preprocessor makes of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..common.lazy import Array, np
from ..frameworks.processes import Runner

# The first is also the models' input, and the first two are also tokenized as a pair.
TEXTS = (
    "The ferry left Dover at 10:45, and crossed to the",
    "It's NASA's iPhone-sized e-mail; they don't pay $1,234.50 (or 7%)!",
    "Café déjà vu: Ångström, naïve Straße, mañana.",
    "Паром вышел в море. Το πλοίο έφυγε.",
    "渡轮十点出发。フェリーが出ます。배가 떠납니다.",
    "غادرت العبارة. नौका चली गई। 🚢",
    "two  spaces,\ta tab,\na new line and\n\n    an indent",
)
_SAMPLE_SECONDS = 2


class Tokenized(NamedTuple):
    """What a tokenizer made of some texts. `child/preparing.py` says what `made` holds."""

    tokenizer: str  # its class
    texts: Sequence[str]
    made: Mapping[str, Any]


class Preprocessed(NamedTuple):
    """What a preprocessor made of some pictures or recordings."""

    processor: str  # its class
    input: str  # the name of the model's argument
    rate: int | None  # of the recordings; None for pictures
    given: Mapping[str, Array]  # by a name for reports
    made: Sequence[Array]


class TokenChoice(NamedTuple):
    """The likeliest tokens at one step of a language model, the best first."""

    tokens: Sequence[int]
    behind: Sequence[float]  # how far each lies below the best, as a share of the largest logit


class Continuation(NamedTuple):
    """A language model's greedy answer to a prompt."""

    prompt: Sequence[int]
    choices: Sequence[TokenChoice]


class Samples(NamedTuple):
    """All that the source made of the samples. Each part is there if the source has the means."""

    tokenized: Tokenized | None = None
    preprocessed: Preprocessed | None = None
    continuation: Continuation | None = None


def sample_picture() -> Array:
    """Return RGB bytes that are not square, and whose channels and corners all differ."""
    rows, columns = np.mgrid[0:1:300j, 0:1:400j]
    waves = np.sin(19 * columns * (1 + rows)) * np.cos(11 * rows)
    disc = np.clip(3 - 12 * np.hypot(rows - 0.35, columns - 0.6), 0, 1)
    channels = 0.7 * columns + 0.3 * disc, 0.5 + 0.4 * waves, 0.8 * (1 - rows) * (1 - disc)
    picture: Array = (255 * np.stack(channels, -1)).astype("u1")
    return picture


def sample_sound(rate: int) -> Array:
    """Return a tone that rises, over a little noise."""
    times = np.arange(_SAMPLE_SECONDS * rate) / rate
    noise = np.random.RandomState(0).normal(0, 0.02, len(times))
    sound: Array = (0.3 * np.sin(2 * np.pi * (150 + 700 * times) * times) + noise).astype("f4")
    return sound


def tokenized(
    runner: Runner, lines: list[str], texts: Sequence[str], adds_special: bool = False
) -> Tokenized:
    """Run the tokenizer that these lines open."""
    reply = runner.ask("tokenize", lines=lines, texts=texts, adds_special=adds_special)
    return Tokenized(reply["class"], reply["texts"], reply["made"])


def preprocessed(
    runner: Runner, lines: list[str], given: Mapping[str, Array], rate: int | None, folder: str
) -> Preprocessed:
    """Run the preprocessor that these lines open. Files go through `folder`."""
    samples, result = f"{folder}/samples.npz", f"{folder}/preprocessed.npz"
    np.savez(samples, *given.values())
    reply = runner.ask("preprocess", lines=lines, samples=samples, rate=rate, result=result)
    with np.load(result) as made:
        return Preprocessed(reply["class"], reply["input"], rate, given, list(made.values()))
