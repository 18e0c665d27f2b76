"""Fused layers, which hold several layers in one tensor, as `qkv` does."""

from math import gcd
from typing import NamedTuple

from ..planning.links.link import Link
from ..tensors.boxes import Shape


class Fusion(NamedTuple):
    """How a fused tensor holds its parts. Unless one is taken, or all are, it is the target's."""

    rows: Shape = ()
    groups: int = 1
    part: int | None = None  # the one to take
    order: Shape = ()  # in which to take all of them, and join them anew
    new_groups: int = 1

    @property
    def is_joined(self) -> bool:
        """Whether the target's tensor is put together of parts."""
        return bool(self.rows) and self.part is None

    @property
    def changes_nothing(self) -> bool:
        """Whether it joins the parts just as they were."""
        is_in_order = bool(self.order) and list(self.order) == sorted(self.order)
        return is_in_order and self.groups == self.new_groups

    @property
    def shares(self) -> Shape:
        """The parts' rows in their lowest terms, which hold for a model of any width."""
        return tuple(rows // (gcd(*self.rows) or 1) for rows in self.rows)

    def applied(self, link: Link) -> Link:
        """Return the link with this split or join added."""
        if self.groups > 1:
            link = link._replace(sizes=(*link.sizes, ("groups", self.groups)))
        if self.new_groups > 1:
            link = link._replace(sizes=(*link.sizes, ("new_groups", self.new_groups)))
        if self.is_joined:
            link = link._replace(combine="join")
        if self.part is None and not self.order:
            return link
        return link._replace(part=self.part or 0, order=self.order, shares=self.shares)


WHOLE = Fusion()
