"""Which simplices a quantity is asked of: one that the user names, or all of an order."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network, Simplex, checked_order, no_simplices, simplex_labels

Labels = Iterable[Hashable]


@dataclass(frozen=True)
class Selection:
    """The simplex on the nodes `labels`, or all simplices of `order` where `labels` is None."""

    order: int
    labels: Simplex | None = None

    @classmethod
    def of(cls, simplex: Labels | None, order: int | None) -> Selection:
        """The selection that a function's `simplex` and `order` arguments make."""
        if (simplex is None) == (order is None):
            raise HypertempoError("Give either a simplex, such as (0, 1, 2), or order=, and not both.")
        if simplex is None:
            return cls(checked_order(order))
        labels = simplex_labels(simplex)
        return cls(len(labels) - 1, labels)

    @classmethod
    def of_link(cls, link: Labels) -> Selection:
        """The selection of one link."""
        selection = cls.of(link, None)
        if selection.order != 1:
            raise HypertempoError(f"This needs a link, and {selection} is not a pair of nodes.")
        return selection

    @property
    def n_links(self) -> int:
        """How many links each simplex has."""
        return math.comb(self.order + 1, 2)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword argument that makes this selection in a public function."""
        return {"order": self.order} if self.labels is None else {"simplex": self.labels}

    def count(self, network: Network) -> int:
        """How many simplices of `network` are selected. None at all is an error."""
        if self.labels is not None:
            network.simplex(self.labels)
            return 1
        if not (count := network.count_simplices(self.order)):
            raise no_simplices(self.order)
        return count

    def members(self, network: Network) -> IntArray:
        """The sorted node numbers of each selected simplex, a row each. None at all is an error."""
        if self.labels is not None:
            return network.simplex(self.labels)[None]
        if not len(simplices := network.simplices(self.order)):
            raise no_simplices(self.order)
        return simplices

    def __str__(self) -> str:
        return f"order {self.order}" if self.labels is None else repr(self.labels)
