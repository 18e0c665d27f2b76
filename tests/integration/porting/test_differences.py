"""One run lists every place at which two models differ, with its lines and a tested cause."""

import json
import re

import numpy as np
import pytest
from support.builders import command
from support.library_pairs import CODE, Bench, Pair

import weightferry

pytestmark = pytest.mark.integration

WRONG = Pair("torch_right", "paddle_wrong", "image 16")
ATTENTION = Pair("torch_attention", "torch_unscaled", "tokens")
LINES = (CODE / "wrong.py").read_text().splitlines()


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong")
    return Bench(folder, [WRONG, ATTENTION], "wrong.py:{library}_{model}")


def differences(bench, pair, **flags):
    with pytest.raises(weightferry.MappingError) as failure:
        bench.convert(pair, **flags)
    assert not bench.output(pair).exists()
    return failure.value.differences


def assert_causes(found, wanted):
    causes = [(place["source"]["layer"], place["cause"]) for place in found]
    assert [layer for layer, _ in causes] == [layer for layer, _ in wanted], causes
    assert all(re.search(want, cause) for (_, cause), (_, want) in zip(causes, wanted)), causes


def line_at(place):
    return LINES[int(place.rpartition(":")[2]) - 1]


def test_every_place_is_listed_with_its_cause(bench):
    assert_causes(
        differences(bench, WRONG),
        [
            ("norm", "another epsilon, 1e-05 against 0.1"),
            ("a", "source applies `relu`, and the target `leaky_relu` of slope 0.2"),
            ("b", "source applies a max pooling .* the target an average pooling"),
            ("c", "align_corners off, and the target .* align_corners on"),
            ("d", "another padding, 0 against 1"),
            ("", "only the target applies `softmax`"),
        ],
    )


def test_a_place_has_both_sides_lines_shapes_and_tensors(bench, tmp_path):
    norm, place, *_ = differences(bench, WRONG, save_tensors=tmp_path / "tensors.npz")
    assert "BatchNorm2D(4, epsilon=0.1)" in line_at(norm["target"]["made_at"])
    for side in ("source", "target"):
        assert "x + self.a(x)" in line_at(place[side]["place"])
        assert (place[side]["after"], tuple(place[side]["shape"])) == ("norm", (2, 4, 64, 64))
        assert f"# the {side}'s activation" in place[side]["operations"][0]["code"]
    saved = np.load(tmp_path / "tensors.npz")
    ours, theirs = saved["1 source"], saved["1 target"]
    assert ours.min() == 0 > theirs.min() and np.allclose(ours, theirs.clip(0), atol=1e-5)
    assert place["error"] == pytest.approx(-theirs.min() / ours.max(), rel=1e-3)


@pytest.mark.parametrize(
    ("target", "name"),
    [("keras", "o.weights.h5"), ("linen", "o.msgpack"), ("mindspore", "o"), ("mlx", "o.npz")],
)
def test_a_skip_connection_carries_no_difference_on(bench, tmp_path, target, name):
    models = [bench.reference(model) for model in ("torch_right", f"{target}_wrong")]
    with pytest.raises(weightferry.MappingError) as failure:
        weightferry.convert(
            bench.source(WRONG),
            tmp_path / name,
            target if name == "o" else None,
            source_model=models[0],
            target_model=models[1],
        )
    wanted = [("a", "`relu`, and the target `silu`"), ("head", "a scale of 0.5")]
    assert_causes(failure.value.differences, wanted)


def test_attention_is_told_by_its_scale_in_each_block(bench):
    scale = r"scaled by 0.3536 .* the target attention with 2 heads, scores scaled by 1 "
    skip = "the target a sum with a scale of 0.5 on the last layer"
    names = ["1.out", "2.norm", "2.out", "3.norm", "3.out", "4"]
    assert_causes(differences(bench, ATTENTION), list(zip(names, [scale, skip] * 3)))


def test_the_commands_give_the_places_as_json_and_as_a_page(bench, tmp_path):
    source, page = bench.source(ATTENTION), tmp_path / "page.html"
    flags = bench.flags(ATTENTION)
    more = ["--source-model", flags["source_model"], "--target-model", flags["target_model"]]
    more += ["--json", "--html", page]
    converted = command("convert", source, tmp_path / "out.pt", *more)
    assert converted.returncode == 2 and len(json.loads(converted.stdout)["differences"]) == 6
    assert "scaled_dot_product_attention" in page.read_text()
    page.unlink()
    verified = command("verify", source, source, *more)
    forward = json.loads(verified.stdout)["levels"]["forward"]
    assert verified.returncode == 1 and len(forward["differences"]) == 6
    assert "Where the models differ" in page.read_text()
