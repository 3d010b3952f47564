"""Which sets of links a quantity is asked of: a simplex that the user names, all of an order, wedges, or any links."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hypertempo.core.arrays import IntArray, ranges
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory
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
    def pattern(self) -> IntArray:
        """Which two columns of `members` each link joins, a row each."""
        return np.column_stack(np.triu_indices(self.order + 1, 1))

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

    def links(self, network: Network) -> IntArray:
        """The link numbers of each row of `members`."""
        members, (first, second) = self.members(network), self.pattern.T
        return network.find_links(members[:, first], members[:, second])

    def number_in(self, network: Network) -> int:
        """How many sets of this shape `network` has, which may be none."""
        return network.count_simplices(self.order)

    def __str__(self) -> str:
        return f"order {self.order}" if self.labels is None else repr(self.labels)


@dataclass(frozen=True)
class Wedges(Selection):
    """All pairs of adjacent links. A row of `members` is their common node, then the other two."""

    order: int = 2

    @property
    def n_links(self) -> int:
        return 2

    @property
    def pattern(self) -> IntArray:
        return np.array([[0, 1], [0, 2]])

    def count(self, network: Network) -> int:
        if not (count := network.count_wedges()):
            raise HypertempoError("The network has no wedge, as no two of its links share a node.")
        return count

    def members(self, network: Network) -> IntArray:
        count = self.count(network)
        check_memory(50 * count, f"Listing {count:,} wedges", "Use a sparser network.")
        offsets, partners, _ = network.neighbours
        centre = np.repeat(np.arange(network.n_nodes, dtype=np.int32), network.degree)
        position = np.arange(len(partners))
        later = offsets[centre + 1] - position - 1
        return np.column_stack((centre.repeat(later), partners.repeat(later), partners[ranges(position + 1, later)]))

    def number_in(self, network: Network) -> int:
        return network.count_wedges()

    def __str__(self) -> str:
        return "wedges"


@dataclass(frozen=True)
class LinkSet(Selection):
    """The links that join these `pairs` of places in `labels`."""

    labels: Simplex = ()
    pairs: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of_links(cls, links: Iterable[Labels]) -> LinkSet:
        """From one or more pairs of nodes. A link that is named twice counts once."""
        listed = list(links) if isinstance(links, Iterable) else []
        if not listed or not all(isinstance(link, Iterable) and not isinstance(link, str) for link in listed):
            raise HypertempoError(f"Give one or more links, as in [(0, 1), (2, 3)], not {links!r:.60}.")
        place: dict[Hashable, int] = {}
        pairs = set()
        for link in listed:
            first, second = (place.setdefault(node, len(place)) for node in Selection.of_link(link).labels or ())
            pairs.add((min(first, second), max(first, second)))
        return cls(len(place) - 1, tuple(place), tuple(sorted(pairs)))

    @property
    def n_links(self) -> int:
        return len(self.pairs)

    @property
    def pattern(self) -> IntArray:
        return np.array(self.pairs)

    def count(self, network: Network) -> int:
        for first, second in self.pairs:
            network.simplex((self.labels[first], self.labels[second]))
        return 1

    def members(self, network: Network) -> IntArray:
        self.count(network)
        return np.array([[network.node_number(label) for label in self.labels]])

    def __str__(self) -> str:
        return repr([(self.labels[first], self.labels[second]) for first, second in self.pairs])
