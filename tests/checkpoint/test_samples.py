"""Files that the real frameworks wrote, each with what it must give."""

import json
import re
from pathlib import Path

import pytest

import converter

CASES = sorted((Path(__file__).parents[1] / "data" / "checkpoints").iterdir())
READABLE = [case for case in CASES if not case.name.startswith("refuse")]


def expected(case):
    return json.loads((case / "expected.json").read_text())


def described(tensors):
    return {name: (t["dtype"], t["shape"], t["sha256"]) for name, t in tensors.items()}


@pytest.mark.parametrize("case", READABLE, ids=lambda case: case.name)
def test_sample_gives_its_tensors(case):
    want = expected(case)
    found = converter.inspect(case / want["input"], want.get("select"), hash=True)
    assert found.format == want.get("format", found.format)
    if want.get("names") == "free":
        assert sorted(described(found.tensors).values()) == sorted(
            described(want["tensors"]).values()
        )
    else:
        assert described(found.tensors) == described(want["tensors"])


@pytest.mark.parametrize("case", sorted(set(CASES) - set(READABLE)), ids=lambda case: case.name)
def test_bad_sample_is_named_for_what_it_is(case, tmp_path):
    want = expected(case)
    with pytest.raises(converter.SourceError, match=re.compile(want["error"], re.IGNORECASE)):
        converter.convert(case / want["input"], tmp_path / "out.safetensors")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("case", READABLE, ids=lambda case: case.name)
def test_sample_keeps_its_bits_in_another_container(case, tmp_path):
    want = expected(case)
    converter.convert(
        case / want["input"], tmp_path / "out.pt", mapping="none", select=want.get("select")
    )
    found = converter.inspect(tmp_path / "out.pt", hash=True)
    assert sorted(described(found.tensors).values()) == sorted(described(want["tensors"]).values())
