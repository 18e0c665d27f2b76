"""A bare `verify` after a conversion that had flags."""

import shlex

import pytest
from support.builders import command, layer, llama, saved, weights

import weightferry

MODEL = weights(layer("net.fc", 3, 3) | layer("net.aux.0", 2, 3) | layer("net.aux.1", 4, 2))


def advice(source, output):
    done = command("verify", source, output, "--level", "weights")
    assert done.returncode in (1, 2) and "--plan" in done.stdout + done.stderr
    return done.stdout + done.stderr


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
def test_it_asks_for_the_same_flags_and_they_make_it_pass(tmp_path, flags):
    source, output = saved(tmp_path, MODEL), tmp_path / "out.pdparams"
    assert command("convert", source, output, *shlex.split(flags)).returncode == 0
    assert "pass the same flags, or --plan" in advice(source, output)
    checking = ("--level", "weights", *shlex.split(flags))
    assert command("verify", source, output, *checking).returncode == 0


def test_it_names_a_setting_that_the_layout_needs(tmp_path):
    source, output = saved(tmp_path, llama()), tmp_path / "out.pth"
    weightferry.convert(source, output, layout="meta", set={"heads": 4})
    assert "--set heads=VALUE" in advice(source, output)


def test_unexpected_tensors_are_counted_apart_from_the_planned_ones(tmp_path):
    source, output = saved(tmp_path, MODEL), tmp_path / "out.safetensors"
    weightferry.convert(source, output, add_prefix="outer.")
    assert "6 tensors wrong, of 6, and 6 unexpected" in advice(source, output)
