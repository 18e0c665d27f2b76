"""With no flag, a random torch model is asked about, or becomes what its true layer kinds give.

WEIGHTFERRY_RANDOM_MODELS sets how many models are built.
"""

import json
import os
from collections import Counter

import pytest
from support.builders import same
from support.frameworks import run_script

import converter

pytestmark = pytest.mark.integration

COUNT = int(os.environ.get("WEIGHTFERRY_RANDOM_MODELS", 150))
OUTPUTS = [("out.pdparams", "paddle"), ("out", "oneflow"), ("out.ckpt", "mindspore"),
           ("out.ckpt", "tensorflow"), ("out.h5", "keras"), ("out.weights.h5", "keras"),
           ("out.msgpack", "flax"), ("out", "nnx")]  # fmt: skip


@pytest.fixture(scope="module")
def nets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nets")
    run_script("torch", "make_random_nets.py", folder, COUNT)
    return folder


def outcome(source, folder, name, to):
    try:
        report = converter.convert(source, folder / "guessed" / name, to)
    except converter.MappingError as error:
        assert error.questions and not (folder / "guessed").exists()
        return "asked"
    flags = json.loads(source.with_suffix(".json").read_text())
    converter.convert(source, folder / "true" / name, to, **flags)
    found, wanted = (converter.load(folder / own / name) for own in ("guessed", "true"))
    shapes = [{key: value.shape for key, value in side.items()} for side in (found, wanted)]
    if shapes[0] != shapes[1]:  # a guess that cannot load is a warning
        is_warned = any(remark["code"] == "likely-kind" for remark in report.remarks)
        return "cannot load" if is_warned else "wrong"
    return "right" if all(same(found[key], wanted[key]) for key in wanted) else "wrong"


@pytest.mark.parametrize(("name", "to"), OUTPUTS)
def test_a_random_model_is_asked_about_or_converted_rightly(nets, tmp_path, name, to):
    outcomes = [
        outcome(nets / f"{seed}.pt", tmp_path / str(seed), name, to) for seed in range(COUNT)
    ]
    counts = Counter(outcomes)
    print(name, to, dict(counts))
    assert [seed for seed, found in enumerate(outcomes) if found == "wrong"] == []
    assert counts["right"] > COUNT / 20  # asking about everything would pass too
