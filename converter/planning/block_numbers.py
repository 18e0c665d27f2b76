"""Turns the numbers of blocks into slots, so that one entry of a mapping file serves them all."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.names import NUMBER


def with_slots(names: Sequence[str], most: int = 5) -> list[str]:
    """`blocks.3.fc1` and `layer4/dense` as `blocks.{i}.fc1` and `layer{i+1}/dense`."""
    pieces = [NUMBER.split(name) for name in names]
    for letter, spots in zip("ijklm"[:most], zip(*map(_block_numbers, pieces))):
        numbers = [int(own[at]) for own, at in zip(pieces, spots)]
        for own, at, number in zip(pieces, spots, numbers):
            offset = number - min(numbers)
            own[at] = f"{{{letter}+{offset}}}" if offset else f"{{{letter}}}"
    return ["".join(own) for own in pieces]


def _block_numbers(pieces: list[str]) -> list[int]:
    """A block's number ends a level that others follow; a last level may be a list's index."""
    found = []
    for at in range(1, len(pieces), 2):
        before, number, after = pieces[at - 1 : at + 2]
        is_index = not after and before[-1:] in (".", "/", "")
        if number == str(int(number)) and (after[:1] in (".", "/") or is_index):
            found.append(at)
    return found
