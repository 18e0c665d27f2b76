"""A written mapping file has one entry for all alike blocks."""

from converter.planning.links.writing import mapping_text


def test_only_numbers_that_count_blocks_become_slots():
    links = [
        {"to": f"encoder_{block + 1}/dense/vars/0", "from": f"layer.{block}.lin2.weight"}
        for block in range(3)
    ]
    text = mapping_text("learn", {}, "links", links, [link["from"] for link in links])
    assert text.endswith("{to: 'encoder_{i+1}/dense/vars/0', from: 'layer.{i}.lin2.weight'}\n")
