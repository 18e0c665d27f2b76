"""--like on classes of layers that are too large for one piece, by making the pieces small."""

import random

import numpy as np
import pytest
from support.builders import layer, saved, weights

import converter
from converter.porting.by_names import evidence, pieces

BLOCKS = range(40)
ATTENTION = {"attn.q_proj": "att.query", "attn.k_proj": "att.key", "attn.v_proj": "att.value"}
EXPERTS = [(at, expert) for at in range(6) for expert in range(9)]
# Each source's layer, and the template's that it is.
MODELS = {
    "numbers alone": {f"net.{at}": f"blocks.{at}.fc" for at in range(200)},
    "words": {f"h.{at}.{a}": f"layers.{at}.{b}" for at in BLOCKS for a, b in ATTENTION.items()},
    "experts": {
        f"layers.{at}.experts.{expert}.{part}_proj": f"blocks.{at}.moe.{expert}.{part}"
        for at, expert in EXPERTS
        for part in ("gate", "up", "down")
    },
    "two towers": {
        f"{tower}.{at}.fc": f"{tower}.layers.{at}.dense"
        for tower in ("encoder", "decoder")
        for at in BLOCKS
    },
    "the same names": {f"h.{at}.{part}": f"h.{at}.{part}" for at in BLOCKS for part in "xyz"},
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 32)


def ported(folder, sources, targets, **flags):
    """Give the report of a port between layers of one shape."""
    source, template = (
        saved(folder, weights({k: v for n in names for k, v in layer(n, 4, 4).items()}), file)
        for names, file in ((sources, "a.pt"), (targets, "fresh.pdparams"))
    )
    return converter.convert(source, folder / "out.pdparams", like=template, dry_run=True, **flags)


def pairs_in(report):
    steps = report.tensors.items()
    return {s["sources"][0][:-5]: n[:-5] for n, s in steps if n.endswith(".bias") and s["sources"]}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_each_layer_finds_its_partner_and_no_matrix_outgrows_a_piece(
    tmp_path, monkeypatch, model, seed
):
    wanted, sizes, between = MODELS[model], [], evidence.Likeness.between

    def noting(self, rows, columns):
        sizes.append(len(rows) * len(columns))
        return between(self, rows, columns)

    monkeypatch.setattr(evidence.Likeness, "between", noting)
    targets = sorted(wanted.values())
    if seed:
        random.Random(seed).shuffle(targets)
    assert pairs_in(ported(tmp_path, wanted, targets)) == wanted
    assert max(sizes) <= 40**2 and sum(sizes) < 120 * len(wanted)


def test_order_alone_is_reported_for_every_layer_that_it_pairs(tmp_path):
    sources = [f"{tower}.{at}" for tower in ("foo", "bar") for at in range(100)]
    targets = [f"{tower}.{at}" for tower in ("x", "y") for at in range(100)]
    report = ported(tmp_path, sources, targets, accept="paired-by-order")
    assert report.mapping["by_order"] == dict(zip(sources, targets))


def test_a_list_that_is_numbered_backwards_is_asked_about(tmp_path):
    sources, targets = [f"ups.{at}" for at in range(100)], [f"dec.{100 - at}" for at in range(100)]
    with pytest.raises(converter.MappingError, match="each could become"):
        ported(tmp_path, sources, targets)


def test_a_layer_that_is_to_be_reinitialised_takes_no_others_place(tmp_path):
    wanted = MODELS["numbers alone"]
    targets = [f"adapter.{at}" for at in range(50)] + list(wanted.values())
    assert pairs_in(ported(tmp_path, wanted, targets, reinit="adapter.*")) == wanted


def test_a_layer_with_no_place_is_the_one_that_is_named(tmp_path):
    wanted = MODELS["words"]
    with pytest.raises(converter.MappingError, match=r"open:\n  pooler \(4x4\): the template has"):
        ported(tmp_path, ["pooler", *wanted], wanted.values())


def test_partners_that_a_cut_keeps_apart_are_asked_about(tmp_path, monkeypatch):
    def across_the_evidence(whole, likeness):
        yield from (pieces.Piece([row], [column]) for row, column in zip(*map(sorted, whole)))

    monkeypatch.setattr(pieces, "to_assign", across_the_evidence)
    names = [f"fc{at}" for at in range(200)]
    with pytest.raises(converter.MappingError, match="each could become"):
        ported(tmp_path, names, np.roll(names, 100).tolist())
