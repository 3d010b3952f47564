"""The moment equations, with one unknown for each orbit of sets of links.

With m(S) the probability that all links of S are active, and `VoterForm`'s probabilities,

    size * m(S) = redraw * on * sum(count * m(T) for T, count in removed)
                  + copy * sum(weight * m(T) for T, weight in copied)

This module only builds the equations. They hold no parameter, so any arithmetic can solve them.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.network import Network, check_simplex_or_order, no_simplices, simplex_labels
from hypertempo.core.pithon import Pithon
from hypertempo.theory.pithon.shapes import Link, Node, Shape, twin_classes

MAX_SEARCH_WORK = 500_000
MAX_SIMPLEX_LINKS = 45

Weights = dict[int, Any]  # from orbit to a Fraction, or to a Ratio when N is symbolic


class Equation(NamedTuple):
    """`removed` counts the sets S - l. `copied` holds the sets S - l + j, each with the weight 1/|∂l|."""

    size: int
    removed: dict[int, int]
    copied: Weights


class Orbits:
    """Numbers the orbits of a model's sets of links, as a search meets them.

    Parameters
    ----------
    model : Pithon
    size : Ratio, optional
        What stands for a symbolic number of nodes.
    radius : int, optional
        Look no further than this from a simplex that is named.
    max_work : int
        The search is refused after this much work, in units of about ten microseconds.
    """

    def __init__(
        self, model: Pithon, *, size: Any = None, radius: int | None = None, max_work: int = MAX_SEARCH_WORK
    ) -> None:
        self._model, self._radius, self._max_work, self._work = model, radius, max_work, 0
        if size is None and model.complete_size is not None:
            size = model.complete_size
        self._complete = None if size is None else Shape([size], [[0]])
        self._shapes: dict[Hashable, Shape] = {}
        self._places: dict[int, tuple[Shape, Node]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._seen: dict[Hashable, int] = {}
        self._equations: dict[int, Equation] = {}
        self.members: list[tuple[Shape, tuple[Link, ...]]] = []

    def select(self, simplex: Any, order: int | None) -> dict[int, Fraction]:
        """The orbit of one simplex, or those of a whole order, each with its share of the simplices."""
        check_simplex_or_order(simplex, order)
        if order is None:
            return {self._clique(self.nodes(simplex)): Fraction(1)}
        self._radius, order = None, whole_number("order", order)
        size = self._model.complete_size
        if self._complete and not (isinstance(size, int) and size <= order):
            return {self._clique(range(order + 1)): Fraction(1)}
        if self._complete or not (total := self._model.network.count_simplices(order)):
            raise no_simplices(order)
        network = self._model.network
        if network.is_complete:
            return {self._clique(np.flatnonzero(network.degree)[: order + 1].tolist()): Fraction(1)}
        if total > 10 * self._max_work:
            raise LimitError(
                f"The network has {total:,} simplices of order {order}, and a formula can take in "
                f"{10 * self._max_work:,}. Ask for one simplex, or use hypertempo.numerics."
            )
        simplices = network.simplices(order)
        # Simplices on the same classes of twins are alike, so one of each kind is enough.
        kinds: dict[Hashable, int] = {}
        kind = np.zeros(network.n_nodes, np.int32)
        for node in np.unique(simplices).tolist():
            shape, (group, _) = self.place(node)
            kind[node] = kinds.setdefault((shape, group), len(kinds))
        _, first, counts = np.unique(np.sort(kind[simplices]), axis=0, return_index=True, return_counts=True)
        found: Counter[int] = Counter()
        for row, count in zip(first, counts.tolist(), strict=True):
            found[self._clique(simplices[row].tolist())] += count
        return {orbit: Fraction(count, total) for orbit, count in found.items()}

    def nodes(self, simplex: Any) -> list[int]:
        """The node numbers of a simplex that the user named."""
        if not self._complete:
            return self._model.network.simplex(simplex).tolist()
        size = self._model.complete_size
        labels: Sequence[Any] = simplex_labels(simplex)
        for label in labels:
            if not (isinstance(label, Integral) and 0 <= int(label) < (size if isinstance(size, int) else math.inf)):
                raise HypertempoError(f"{label!r} is not a node of the complete graph. Use 0, 1, ... below {size}.")
        return sorted(map(int, labels))

    def place(self, node: int) -> tuple[Shape, Node]:
        """The shape of a node's component, and the node's place in it."""
        if self._complete:
            return self._complete, (0, node)
        if node not in self._places:
            sizes, neighbours, places = twin_classes(neighbourhood(self._model.network, node, self._radius))
            shape = self._shapes.setdefault((sizes, neighbours), Shape(sizes, neighbours))
            self._places |= {other: (shape, place) for other, place in places.items()}
        return self._places[node]

    def connected(self, node: int, other: int) -> bool:
        """Whether two nodes lie in one component."""
        return bool(self._complete) or other in neighbourhood(self._model.network, node)

    def of_pairs(self, pairs: Sequence[Sequence[int]]) -> int:
        """The orbit of one or more links of one component, given by their node numbers."""
        shape = self.place(pairs[0][0])[0]
        ends = ((self.place(u)[1], self.place(v)[1]) for u, v in pairs)
        return self.of(shape, ((min(link), max(link)) for link in ends))

    def of(self, shape: Shape, links: Iterable[Link]) -> int:
        """The orbit of a set of links."""
        member = shape, tuple(sorted(set(links)))
        self._work += 1
        if member not in self._seen:
            before = shape.work
            self._seen[member] = self._numbers.setdefault((shape, shape.certificate(member[1])), len(self.members))
            if self._seen[member] == len(self.members):
                self.members.append(member)
            self._work += shape.work - before
            if self._work > self._max_work:
                raise LimitError(
                    f"The search stopped at its limit of {self._max_work:,} steps, after {len(self.members):,} "
                    f"different sets of links on {self._where(shape)}. Ask for less, or use hypertempo.numerics."
                )
        return self._seen[member]

    def size(self, orbit: int) -> int:
        """The number of links in each set of the orbit."""
        return len(self.members[orbit][1])

    def equation(self, orbit: int) -> Equation:
        if orbit not in self._equations:
            shape, links = self.members[orbit]
            rests = [links[:i] + links[i + 1 :] for i in range(len(links))]
            removed = Counter(self.of(shape, rest) for rest in rests)
            self._equations[orbit] = Equation(len(links), removed, self._steps(orbit, rests))
        return self._equations[orbit]

    def added(self, orbit: int) -> Weights:
        """The sets S + j, for j outside S and adjacent to a link l of S, each with the weight 1/|∂l|."""
        links = self.members[orbit][1]
        return {other: w for other, w in self._steps(orbit, [links] * len(links)).items() if other != orbit}

    def levels(self, wanted: Iterable[int], limit: int, remedy: str = "") -> list[list[int]]:
        """The orbits that the `wanted` moments depend on, listed by size. At most `limit` of a size are allowed.

        The sizes 0 and 1 need no equation: their moments are 1 and alpha.
        """
        waiting = list(dict.fromkeys(wanted))
        found = set(waiting)
        levels: list[list[int]] = [[] for _ in range(max(map(self.size, waiting)) + 1)]
        counts = Counter(map(self.size, waiting))
        for orbit in waiting:
            size = self.size(orbit)
            levels[size].append(orbit)
            if size < 2:
                continue
            if counts[size] > limit:
                raise LimitError(
                    f"This needs the moments of sets of {size} links on {self._where(self.members[orbit][0], size)}. "
                    f"More than the limit of {limit:,} remain after symmetry. {remedy}".rstrip()
                )
            _, removed, copied = self.equation(orbit)
            new = [other for other in removed | copied if other not in found]
            found.update(new)
            counts.update(map(self.size, new))
            waiting += new
        return levels

    def _clique(self, nodes: Sequence[int]) -> int:
        if (links := math.comb(len(nodes), 2)) > MAX_SIMPLEX_LINKS:
            raise LimitError(f"This simplex has {links:,} links, and the limit is {MAX_SIMPLEX_LINKS}.")
        return self.of_pairs(list(combinations(nodes, 2)))

    def _steps(self, orbit: int, kept: Sequence[tuple[Link, ...]]) -> Weights:
        """Sum over the links of a set: the sets made of what is `kept` and a uniformly chosen adjacent link."""
        shape, links = self.members[orbit]
        weights: Weights = {}
        for link, rest in zip(links, kept, strict=True):
            counts: Counter[int] = Counter()
            for target, number in shape.adjacent(link, links):
                counts[self.of(shape, (*rest, target))] += number
            step = Fraction(1) / shape.link_degree(link) if counts else 0
            for other, number in counts.items():
                weight = step if number == 1 else step * number  # arithmetic on fractions is half of a search
                weights[other] = weights[other] + weight if other in weights else weight
        return weights

    def _where(self, shape: Shape, size: int = 0) -> str:
        if not isinstance(shape.sizes[0], int):
            return "the complete graph of symbolic size"
        return f"a network of {shape.n_links:,} links" + (f" ({math.comb(shape.n_links, size):,} sets)" if size else "")


def neighbourhood(network: Network, node: int, radius: int | None = None) -> dict[int, frozenset[int]]:
    """The adjacency of the nodes within `radius` of `node`, or of its whole component."""
    offsets, incident = network.incidence
    adjacency: dict[int, frozenset[int]] = {}
    frontier, distance = {node}, 0
    while frontier and (radius is None or distance <= radius):
        for u in sorted(frontier):
            adjacency[u] = frozenset(network.ends[incident[offsets[u] : offsets[u + 1]]].ravel().tolist()) - {u}
        frontier, distance = {v for u in frontier for v in adjacency[u] if v not in adjacency}, distance + 1
    return {u: near - frontier for u, near in adjacency.items()} if frontier else adjacency
