"""Open questions as data, so that a page can ask them with buttons and a program can answer."""

import shlex
from collections.abc import Iterable

from .records import Json
from .text import first_few

# For a flag, or a flag with one value: a button's label, and what it does. {value} is the flag's
# value, and {left} and {right} are the halves of one that has an equals sign.
_MEANINGS = {
    "keep": ("Keep", "Writes the values just as they are stored."),
    "transpose": ("Transpose", "Swaps the rows and the columns."),
    "drop": ("Leave out", "The output lacks these values, so the model may compute otherwise."),
    "kind": ("{right}", "Writes it as the target stores this kind of layer."),
    "axes": ("Axes {right}", "Writes the source's axes in this order."),
    "flatten": ("An image of {right} channels", "Puts its inputs in the target's order of pixels."),
    "flatten=1": ("No image", "Keeps its inputs in their order."),
    "unflatten": (
        "An image of {right} channels",
        "Puts its outputs in the target's order of pixels.",
    ),
    "unflatten=1": ("No image", "Keeps its outputs in their order."),
    "fused": ("By heads", "Takes q, k and v to alternate, with this many heads."),
    "fused=1": ("One after the other", "Takes all of q, then all of k, then all of v."),
    "pair": ("{left} → {right}", "The template's {right} gets the values of the source's {left}."),
    "reinit": ("Use the template's", "Keeps the template's own values, which need training."),
    "resize": ("Cut or pad", "Keeps the rows that both have. Any others are the template's."),
    "select": ("{value}", "Reads this one, and none of the others."),
    "strip-prefix": ("Strip {value}", "Removes that from the start of the source's names."),
    "source-convention": ("{value}", "Takes the tensors to lie as this framework stores them."),
    "layout": ("{value}", "Writes the names that this library's model has."),
    "mapping": ("{value}", "Takes the model to be of this architecture."),
    "mapping=none": ("Only the container", "Changes no name and no value."),
    "mapping=kinds": ("Keep the names", "Converts each layer by its kind, under its own name."),
    "set": ("Set {left}", "Uses this value, as if the model's config gave it."),
    "set=base": ("Without its head", "Converts only the trunk of the model."),
    "dequantize": ("Dequantise", "Turns the codes and their scales into plain weights."),
    "dtype": ("Write {value}", "Casts every floating-point tensor to that."),
    "select-template": ("{value}", "Takes this one of the template's models."),
    "harmless": ("It changes nothing", "Takes your word that the model does not read this key."),
    "accept": ("Write it all the same", "Accepts {value}: the model may be incomplete or wrong."),
    "allow-overflow": ("Let them overflow", "Such values become infinite."),
}
_BLANKS = ("HEADS", "VALUE")  # these stand where only the user knows the value


def question(subject: str, text: str, answers: Iterable[str], means: Iterable[str] = ()) -> Json:
    """`answers` are flags as they would be typed. `means` says what each takes the subject for."""
    choices = [_choice(answer) for answer in answers if answer.startswith("--")]
    for choice, meaning in zip(choices, means):
        if choice["label"].replace("_", " ") != meaning:
            meaning += f": {choice['label'].lower()}"
        choice["label"] = meaning
    return {"subject": subject, "question": text, "choices": choices}


def accepting(asked: Json, code: str) -> Json:
    """Return the question with one more choice, the last: to accept the remark that raised it."""
    return {**asked, "choices": [*asked["choices"], _choice(f"--accept {code}")]}


def _choice(typed: str) -> Json:
    """Each of the flags takes one value, unless it is a lone switch."""
    words = shlex.split(typed)
    options = [[name[2:], value] for name, value in zip(words[::2], [*words[1::2], "true"])]
    labels, effects = zip(*(_meaning(name, value) for name, value in options))
    _, equals, last = options[0][1].rpartition("=")
    return {
        "label": first_few(list(dict.fromkeys(labels)), 2),
        "effect": " ".join(list(dict.fromkeys(effects))[:2]),
        "flags": typed,
        "options": options,
        "blank": last if equals and last in _BLANKS else None,
    }


def _meaning(name: str, value: str) -> tuple[str, str]:
    left, _, right = value.rpartition("=")
    label, effect = _MEANINGS.get(f"{name}={right}") or _MEANINGS[name]
    parts = {"value": value, "left": left, "right": right}
    return label.format_map(parts), effect.format_map(parts)
