"""The search by data flow, on numpy models. The expected weights are computed here."""

import numpy as np
import pytest
from pretend import ports
from support.builders import assert_same_tensors, layer, saved

import converter

WIDTH, HEADS = ports.WIDTH, ports.HEADS


def source_weights(depth=2):
    shapes = layer("head", 3, WIDTH)
    for at in range(depth):
        for name in ("k", "out", "q", "v"):
            shapes |= layer(f"blocks.{at}.{name}", WIDTH, WIDTH)
    random = np.random.default_rng(1)
    return {name: random.normal(0, 0.4, shape).astype("f4") for name, shape in shapes.items()}


def expected(source, layers, groups=1):
    """`layers` gives the source's layers that each of the target's is made of."""
    wanted = {name: value.T for name, value in source.items() if name.startswith("head")}
    for block in {name.rsplit(".", 2)[0] for name in source if name.startswith("blocks")}:
        for target, parts in layers.items():
            for leaf in ("weight", "bias"):
                found = [source[f"{block}.{part}.{leaf}"] for part in parts]
                by_group = [part.reshape(groups, -1, *part.shape[1:]) for part in found]
                joined = np.concatenate(by_group, 1).reshape(-1, *found[0].shape[1:])
                wanted[f"{block}.{target}.{leaf}"] = joined.T
    return dict(sorted(wanted.items()))


def loaded(path):
    return dict(sorted(converter.load(path).items()))


def models(target):
    return {
        "source_model": f"{ports.__file__}:source",
        "target_model": f"{ports.__file__}:{target}",
        "input_shape": f"2x5x{WIDTH}",
    }


FUSED = {"all": ["q", "k", "v"], "mix": ["out"]}


@pytest.fixture(autouse=True)
def numpy_frameworks(machine):
    machine.has(torch="cpu", paddle="cpu")


@pytest.mark.parametrize(
    ("target", "layers", "groups"),
    [
        ("renamed", {"c": ["q"], "d": ["k"], "b": ["v"], "a": ["out"]}, 1),
        ("fused", FUSED, 1),
        ("fused_by_head", FUSED, HEADS),
    ],
)
def test_running_both_models_finds_each_layers_source(tmp_path, target, layers, groups):
    source, output = source_weights(), tmp_path / "out.pdparams"
    report = converter.convert(saved(tmp_path, source), output, **models(target))
    assert report.mapping["method"] == "flow" and report.mapping["unproved"] == {}
    assert_same_tensors(loaded(output), expected(source, layers, groups))


def test_a_learnt_file_converts_a_deeper_model_with_no_framework(tmp_path):
    source = saved(tmp_path, source_weights())
    learnt = converter.learn_mapping(source, to="paddle", **models("fused_by_head"))
    (tmp_path / "links.yaml").write_text(learnt.mapping)
    deeper, output = source_weights(depth=11), tmp_path / "out.pdparams"
    converter.convert(saved(tmp_path, deeper, "deep.pt"), output, mapping=tmp_path / "links.yaml")
    assert_same_tensors(loaded(output), expected(deeper, FUSED, HEADS))


def test_models_that_differ_are_told_where_and_nothing_is_written(tmp_path):
    source, output = saved(tmp_path, source_weights()), tmp_path / "out.pdparams"
    with pytest.raises(
        converter.MappingError, match="first differ at head: what enters it differs"
    ):
        converter.convert(source, output, **models("with_a_relu"))
    assert not output.exists()


def test_a_pair_that_the_runs_contradict_is_refused(tmp_path):
    source, pair = saved(tmp_path, source_weights()), "blocks.0.q=blocks.0.d"
    with pytest.raises(converter.UsageError, match="shows that 'blocks.0.d.weight' is 'blocks.0.k"):
        converter.convert(source, tmp_path / "out.pdparams", pair=pair, **models("renamed"))
