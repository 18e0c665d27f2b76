"""A bare `verify` after a conversion that had flags."""

import shlex

import pytest
from builders import SAMPLES, command, layer, llama, saved, weights

import weightferry

MODEL = weights(layer("net.fc", 3, 3) | layer("net.aux.0", 2, 3) | layer("net.aux.1", 4, 2))


def advice(source, output):
    done = command("verify", source, output, "--level", "weights")
    assert done.returncode in (1, 2) and "--plan" in done.stdout + done.stderr
    return done.stdout + done.stderr


def advised_flags(source, output):
    return advice(source, output).partition("`verify` lacks: ")[2].splitlines()[0]


@pytest.mark.parametrize(
    "flags",
    [
        "--rename fc=head",
        "--drop 'net.aux.*'",
        "--strip-prefix net.",
        "--add-prefix m.",
        "--keep net.fc.weight",
        "--mapping none",
        "--drop 'net.aux.0.*' --rename fc=head",
    ],
)
def test_it_names_the_flags_and_they_make_it_pass(tmp_path, flags):
    source, output = saved(tmp_path, MODEL), tmp_path / "out.pdparams"
    assert command("convert", source, output, *shlex.split(flags)).returncode == 0
    assert advised_flags(source, output) == flags
    checking = ("--level", "weights", *shlex.split(flags))
    assert command("verify", source, output, *checking).returncode == 0


def test_it_names_the_part_that_was_selected(tmp_path):
    source, output = SAMPLES / "torch-gan/gan.pt", tmp_path / "out.safetensors"
    weightferry.convert(source, output, select="GAN/generator")
    assert advised_flags(source, output) == "--select GAN/generator"


def test_it_names_the_answer_to_a_question(tmp_path):
    source = saved(tmp_path, weights({"table.weight": (5, 5)} | layer("fc", 3, 5)))
    weightferry.convert(source, tmp_path / "out.pdparams", keep="table.weight")
    assert advised_flags(source, tmp_path / "out.pdparams") == "--keep table.weight"


def test_it_names_a_setting_that_the_layout_needs(tmp_path):
    source, output = saved(tmp_path, llama()), tmp_path / "out.pth"
    weightferry.convert(source, output, layout="meta", set={"heads": 4})
    assert advised_flags(source, output) == "--layout meta --set heads=VALUE"


def test_no_flag_is_blamed_for_a_wrong_value(tmp_path):
    large = weights(layer("fc", 40, 40))
    source = saved(tmp_path, large)
    large["fc.weight"][-1, -1] += 1
    told = advice(source, saved(tmp_path, large, "out.safetensors"))
    assert "FAILED" in told and "looks as if" not in told


def test_unexpected_tensors_are_counted_apart_from_the_planned_ones(tmp_path):
    source, output = saved(tmp_path, MODEL), tmp_path / "out.safetensors"
    weightferry.convert(source, output, add_prefix="outer.")
    assert "6 tensors wrong, of 6, and 6 unexpected" in advice(source, output)
