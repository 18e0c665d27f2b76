"""Mapping files of links. The expected values are computed here, with numpy."""

import numpy as np
import pytest
from support.builders import assert_same_tensors, converted, weights

import converter
from converter import MappingError

START = "version: 1\nsource: torch\ntarget: paddle\n"
HEADS = "sizes:\n  heads: {value: 2, config: [num_attention_heads]}\n"


@pytest.fixture
def linked(tmp_path):
    def convert(source, *links, sizes="", **options):
        entries = "".join(f"  - {{{link}}}\n" for link in links)
        (tmp_path / "links.yaml").write_text(f"{START}{sizes}links:\n{entries}")
        options["mapping"] = tmp_path / "links.yaml"
        convert.report, arrays = converted(tmp_path, source, **options)
        return arrays

    return convert


def test_a_slot_stands_for_every_block(linked):
    source = weights({f"h.{at}.w": (2, 3) for at in range(3)})
    found = linked(source, 'to: "layer{i+1}.k", from: "h.{i}.w", write: "a b -> b a"')
    assert_same_tensors(found, {f"layer{at + 1}.k": source[f"h.{at}.w"].T for at in range(3)})


def test_a_part_is_taken_from_each_head(linked):
    source = weights({"qkv": (12, 5)})
    links = [f"to: p{n}, from: qkv, part: {n}, shares: [1, 1, 1], groups: heads" for n in (1, 2, 3)]
    by_head = source["qkv"].reshape(2, 3, 2, 5)
    wanted = {f"p{at + 1}": by_head[:, at].reshape(4, 5) for at in range(3)}
    assert_same_tensors(linked(source, *links, sizes=HEADS), wanted)


def test_a_part_that_nothing_takes_is_warned_of(linked):
    linked(weights({"qkv": (12, 5)}), "to: q, from: qkv, part: 1, shares: [1, 2]")
    assert linked.report.warnings == ["Nothing is made of part 2 of 'qkv'."]


def test_parts_are_joined_anew(linked):
    source = weights({"both": (8, 3)})
    link = "to: w, from: both, order: [2, 1], shares: [1, 1], combine: join, new_groups: heads"
    wanted = source["both"].reshape(2, 2, 2, 3)[::-1].swapaxes(0, 1).reshape(8, 3)
    assert_same_tensors(linked(source, link, sizes=HEADS), {"w": wanted})


def test_only_the_first_parts_of_a_join_are_reordered(linked):
    source = weights({"q": (4,), "v": (4,)})
    link = 'to: w, from: [q, "", v], combine: join, reorder: "(2 d) -> (d 2)", reordered_parts: 1'
    wanted = np.concatenate([source["q"][[0, 2, 1, 3]], np.zeros(4, "f4"), source["v"]])
    assert_same_tensors(linked(source, link), {"w": wanted})


def test_a_table_may_start_later_or_earlier(linked):
    source = weights({"a": (5, 2)})
    found = linked(source, "to: later, from: a, skip: 2", "to: earlier, from: a, skip: -2")
    wanted = {"later": source["a"][2:], "earlier": np.pad(source["a"], ((2, 0), (0, 0)))}
    assert_same_tensors(found, wanted)


def test_a_batch_norm_is_folded(linked):
    source = weights({"w": (3, 2), "b": (3,), "gamma": (3,), "beta": (3,), "mean": (3,)})
    source["var"] = np.array([0.5, 1, 2], "f4")
    found = linked(
        source,
        "to: w, from: [w, gamma, var], combine: fold_weight, epsilon: 0.1",
        "to: b, from: [gamma, var, mean, beta, b], combine: fold_bias, epsilon: 0.1",
    )
    x = np.array([0.3, -2], "f4")
    normed = (source["w"] @ x + source["b"] - source["mean"]) / np.sqrt(source["var"] + 0.1)
    wanted = normed * source["gamma"] + source["beta"]
    np.testing.assert_allclose(found["w"] @ x + found["b"], wanted, rtol=1e-5)


def test_a_constant_takes_its_length_from_the_tensor_beside_it(linked):
    found = linked(weights({"w": (3, 2)}), "to: w, from: w", "to: b, beside: w, fill: 1, axis: 0")
    assert found["b"].tolist() == [1, 1, 1]


def test_a_size_holds_for_another_width_only_if_something_says_so(linked):
    source = weights({"w": (12,)})
    link = 'to: w, from: w, write: "(heads a) -> heads a", learnt_on: [8]'
    with pytest.raises(MappingError, match="--set heads=VALUE"):
        linked(source, link, sizes=HEADS)
    assert linked(source, link, sizes=HEADS, set={"heads": 3})["w"].shape == (3, 4)
    assert linked(source, link, sizes=HEADS, config={"num_attention_heads": 4})["w"].shape == (4, 3)


def test_a_dropped_copy_must_be_one(linked):
    source, links = weights({"a": (2, 2), "b": (2, 2)}), ["to: a, from: a"]
    links.append("from: b, drop: a copy, same_as: a")
    with pytest.raises(converter.ConverterError, match="'b'"):
        linked(source, *links)
    assert list(linked({**source, "b": source["a"].copy()}, *links)) == ["a"]


@pytest.mark.parametrize(
    ("links", "message"),
    [
        (["to: a, from: a"], "nothing is made of:\n  b"),
        (["to: a, from: a", "to: b, from: b", "to: c, from: c"], "the source has no 'c'"),
        (["to: a, from: [a, c], combine: add"], "needs 'c'"),
        (["to: a, from: [a, b]"], "how to combine"),
        (["to: a, from: [a, b], combine: fold_bias"], "cannot be made"),
        (
            ["to: a, from: [a, b], combine: join, reorder: a b -> a b, reordered_parts: 3"],
            "cannot be made",
        ),
        (['to: "a{i}", from: a'], "gives no {i}"),
        (["to: a, from: a, part: 4, shares: [1, 1]"], "no such part"),
        (["to: a, from: a, order: [1, 1], shares: [1, 1], combine: join"], "each part"),
        (["to: a, from: a, part: 2"], "shares"),
        (["to: a, from: a, gates: [0, 0]", "to: b, from: b"], "gates"),
        (["to: a, from: a, shares: [1, 1], groups: heads"], "does not list 'heads'"),
        (["to: a, from: a", "to: a, from: b"], "'a'"),
        (["to: a, form: a"], "links"),
    ],
)
def test_a_wrong_file_says_what_is_wrong(linked, tmp_path, links, message):
    with pytest.raises(MappingError) as error:
        linked(weights({"a": (4, 2), "b": (4, 2)}), *links)
    assert message in str(error.value)
    assert not (tmp_path / "out.pdparams").exists()
