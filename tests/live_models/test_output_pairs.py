"""Finding a model's outputs in any nesting, and pairing them with another model's."""

import dataclasses
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest

from converter import UsageError
from converter.frameworks.child.results import outputs_in
from converter.live_models.output_pairs import OutputRule, name_of

T = np.zeros(1)


def paths(result):
    return list(outputs_in(result, lambda node: False))


def paired(ours, theirs, **rule):
    ours, theirs = paths(ours), paths(theirs)
    found = OutputRule(**rule).pair(ours, theirs)
    return {name_of(ours[a]): name_of(theirs[b]) for a, b in found.pairs}, found.lack


def test_every_number_in_a_result_is_found_once():
    slotted = dataclasses.make_dataclass("Slotted", ["mean"], slots=True)
    result = {"a": [T, None, {3: (T,)}], "b": SimpleNamespace(loss=0.5, name="x"), "c": slotted(T)}
    result["again"] = result
    assert list(map(name_of, paths(result))) == ["a[0]", "a[2].3[0]", "b.loss", "c.mean"]


def test_only_a_librarys_cache_is_left_out():
    model_output = type("ModelOutput", (OrderedDict,), {"to_tuple": None})
    result = {"logits": T, "past_key_values": [T]}
    assert paths(model_output(result)) == [("logits",)]
    assert len(paths(result)) == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "pairs", "lack"),
    [
        ({"a": T, "b": [T]}, {"b": [T], "a": T}, {"a": "a", "b[0]": "b[0]"}, ""),
        ({"a": T, "b": T}, (T, None, T), {"a": "[0]", "b": "[2]"}, ""),
        ({"a": T}, T, {"a": "[0]"}, ""),
        ((T, (T, T)), [T, T, T], {"[0]": "[0]", "[1][0]": "[1]", "[1][1]": "[2]"}, ""),
        ({"a": T, "b": [T]}, {"a": T, "b": []}, {"a": "a"}, "only the source gives b[0]"),
        (T, (T, T), {"[0]": "[0]"}, "only the target gives [1]"),
        ({"a": [T, T]}, {"a": T}, {"a[0]": "a"}, "only the source gives a[1]"),
    ],
)
def test_outputs_pair_by_key_and_place(ours, theirs, pairs, lack):
    assert paired(ours, theirs) == (pairs, lack)


def test_a_stored_plans_pairs_count_the_outputs_at_the_top():
    found = paired(([T], T, T), ([T], T, T), stated=[(0, 1), (1, 0)])
    assert found == ({"[0][0]": "[0][0]", "[1]": "[2]", "[2]": "[1]"}, "")


def test_a_librarys_unnamed_cache_needs_no_partner_but_a_users_list_does():
    ours, theirs = {"logits": T}, (T, [(T, T)])
    assert paired(ours, theirs, of_libraries=(False, True))[1] == ""
    assert "only the target gives [1][0][0]" in paired(ours, theirs)[1]


def test_the_user_names_outputs_or_what_holds_them():
    ours, theirs = {"a": T, "b": [T, T], "c": T}, {"a": T, "d": [T, T]}
    assert paired(ours, theirs, chosen=["b=d"]) == ({"b[0]": "d[0]", "b[1]": "d[1]"}, "")
    assert paired(ours, theirs, chosen=["a", " b.1 = d[0]"]) == ({"a": "a", "b[1]": "d[0]"}, "")
    assert paired(ours, theirs, chosen=["c"]) == ({}, "only the source gives c")
    with pytest.raises(UsageError, match="gives no 'e'"):
        paired(ours, theirs, chosen=["e"])
