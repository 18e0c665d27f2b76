"""A folder of many files is listed only now and then, and that hides nothing that matters."""

import os

import pytest
from support.builders import layer, saved, weights

import converter
from converter.commands.convert import convert
from converter.options import Options
from converter.storage import listings
from converter.writing.ownership import Rights

PLAIN = weights(layer("fc", 3, 2) | layer("out", 2, 3))


@pytest.fixture
def crowded(tmp_path, monkeypatch):
    monkeypatch.setattr(listings, "_KEPT_FOR", 600)
    for at in range(300):
        (tmp_path / f"other-{at}.txt").touch()
    return saved(tmp_path, PLAIN)


def test_conversions_in_a_crowded_folder_share_a_listing(crowded, tmp_path, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    for at in range(5):  # as a batch does, it leaves dead runs' folders for later
        convert(str(crowded), f"{tmp_path}/{at}.safetensors", Options(), rights=Rights())
    assert listed and str(tmp_path) not in listed  # saving the source has listed it


def test_shards_that_came_after_the_listing_are_guarded_and_replaced(crowded, tmp_path):
    out = tmp_path / "a.safetensors"
    converter.convert(crowded, out, max_shard_size="20")
    with pytest.raises(converter.OutputError, match="already exists"):
        converter.convert(crowded, out)
    converter.convert(crowded, out, max_shard_size="40", force=True)
    converter.convert(crowded, out, force=True)
    assert [path.name for path in tmp_path.glob("a*")] == ["a.safetensors"]
