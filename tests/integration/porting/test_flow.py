"""Ports by data flow. Each output is loaded by its own framework, and its model is run."""

import random

import pytest
from support import flow_cases, library_pairs
from support.library_pairs import Bench

import weightferry

pytestmark = pytest.mark.integration

# `benchmarks/ports.py survey` takes all the libraries' pairs. Large images take longest.
QUICK = [
    pair
    for pair in library_pairs.PAIRS
    if pair.inputs != "image 224" and pair not in library_pairs.MISSED
]
CHANCE = random.Random(0)
SAMPLE = [
    *CHANCE.sample([pair for pair in QUICK if not pair.differs], 5),
    *CHANCE.sample(library_pairs.scrambled([pair for pair in QUICK if not pair.differs]), 3),
    *(pair for pair in QUICK if "squeezenet" in pair.source),
    library_pairs.both("ConvBert", "tf", "transformers", "tokens"),  # four siblings, out of order
]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("own"), flow_cases.PAIRS, flow_cases.MODELS)
    return bench, bench.outcomes(flow_cases.PAIRS)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("libraries"), SAMPLE).outcomes(SAMPLE)


@pytest.mark.parametrize("pair", flow_cases.SAME, ids=str)
def test_models_that_compute_the_same_are_ported_with_no_hint(own, pair):
    outcome = own[1][pair]
    assert outcome.verdict == "right", outcome.message
    assert "data flow" in outcome.message and "Proved: " in outcome.message


@pytest.mark.parametrize("pair", flow_cases.DIFFERENT, ids=str)
def test_models_that_differ_are_told_where_and_nothing_is_written(own, pair):
    bench, outcomes = own
    assert outcomes[pair].verdict == "diagnosed", outcomes[pair].message
    assert not bench.output(pair).exists()


def test_a_difference_comes_with_the_pairs_so_far(own):
    [message] = [o.message for pair, o in own[1].items() if pair.target.endswith("activation")]
    assert "Paired so far (9 layers)" in message and "blocks.0.up -> blocks.0.up" in message


def test_a_branch_for_training_only_is_proved_in_training_mode(own):
    [outcome] = [o for pair, o in own[1].items() if pair.target == "paddle_auxiliary"]
    assert outcome.verdict == "right" and not outcome.unproved


def test_a_branch_that_is_run_and_discarded_is_not_proved(own):
    [outcome] = [o for pair, o in own[1].items() if pair.target == "torch_with_idle_pooler"]
    assert set(outcome.unproved) == {f"pooler.{at}.{n}" for at in "01" for n in ("weight", "bias")}
    assert "they get zeros or ones" in outcome.message


def test_further_batches_reach_every_expert(own):
    [outcome] = [o for pair, o in own[1].items() if pair.source == "torch_experts"]
    assert not outcome.unproved


def test_an_expert_that_no_token_chooses_is_not_proved_but_keeps_its_values(own):
    bench, outcomes = own
    into_layers, into_stacks = (pair for pair in flow_cases.SAME if pair.source.endswith("idle"))
    assert set(outcomes[into_stacks].unproved) == {"2.up_gate", "2.down", "4.up_gate", "4.down"}
    assert "4.experts.11.b.weight" in outcomes[into_layers].unproved
    source, output = map(weightferry.load, (bench.source(into_layers), bench.output(into_layers)))
    assert (output["4.experts.11.b.weight"] == source["4.up_gate"][11, :, 8:].T).all()


@pytest.mark.parametrize("pair", SAMPLE, ids=str)
def test_other_peoples_models(libraries, pair):
    outcome = libraries[pair]
    assert outcome.verdict == ("diagnosed" if pair.differs else "right"), outcome.message
