"""Every choice of a question is flags that settle it."""

import json
import shlex

import pytest
from support.builders import bert, command, layer, pickled, saved, weights
from support.stored_cases import SAVES

import converter


def asked(source, output, options):
    try:
        converter.convert(source, output, force=True, **options)
    except converter.ConverterError as error:
        assert error.questions, str(error)
        return error.questions
    return []


def answered(options, choice):
    options = dict(options)
    for name, value in choice["options"]:
        value = value.replace(choice["blank"], "2") if choice["blank"] else value
        name = name.replace("-", "_")
        is_repeated = isinstance(getattr(converter.Options, name), tuple)
        options[name] = [*options.get(name, ()), value] if is_repeated else value
    return options


def alike(folder, names, suffix):
    shapes = {key: own for name in names for key, own in layer(name, 4, 4).items()}
    return saved(folder, weights(dict(sorted(shapes.items()))), names + suffix)


CASES = {
    "squares": lambda at: (saved(at, weights({"a.weight": (2, 2), "w": (2, 3)})), "o.pdparams", {}),
    "an extra tensor": lambda at: (saved(at, bert() | weights({"w": (2, 2)})), "o.pdparams", {}),
    "several models": lambda at: (
        pickled(at, {name: weights(layer(name, 3, 2)) for name in ("g", "d d")}), "o.npz", {}
    ),
    "quantised": lambda at: (SAVES / "awq/model", "o.pdparams", {}),
    "an overflow": lambda at: (
        saved(at, {"w": weights({"w": (9,)})["w"] * 1e9}), "o.pt", {"dtype": "float16"}
    ),
    "rivals": lambda at: (
        alike(at, "abc", ".pt"), "o.pt", {"like": alike(at, "xyz", ".safetensors")}
    ),
    "classes": lambda at: (
        saved(at, weights(layer("fc", 9, 2))), "o.pt",
        {"like": saved(at, weights(layer("fc", 3, 2)), "fresh.pt")},
    ),
}  # fmt: skip


# How many different outputs the choices lead to.
OUTPUTS = {"squares": 4, "an extra tensor": 3, "rivals": 6}


@pytest.mark.parametrize("case", CASES)
def test_all_choices_lead_to_outputs_and_those_differ(tmp_path, case):
    source, name, options = CASES[case](tmp_path)

    def outputs(options, depth):
        questions = asked(source, tmp_path / name, options)
        if not questions:
            return {(tmp_path / name).read_bytes()}
        choices = questions[0]["choices"]
        assert depth < 4 and len({choice["label"] for choice in choices}) == len(choices) > 0
        return {own for choice in choices for own in outputs(answered(options, choice), depth + 1)}

    assert len(outputs(options, 0)) == OUTPUTS.get(case, 2)


def test_the_command_prints_them_with_json(tmp_path):
    source = saved(tmp_path, weights({"it's.weight": (2, 2)}))
    arguments = ("convert", source, tmp_path / "o.pdparams")
    (question,) = json.loads(command(*arguments, "--json").stdout)["questions"]
    assert [own["label"] for own in question["choices"]] == ["linear: transpose", "embedding: keep"]
    assert command(*arguments, *shlex.split(question["choices"][1]["flags"])).returncode == 0
