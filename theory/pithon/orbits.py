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
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.network import Network
from hypertempo.core.selection import Selection
from hypertempo.theory.pithon.shapes import Link, Node, Shape, twin_classes

SEARCH_WORK = 500_000  # a few seconds
SIMPLEX_LINKS = 45  # with more, a single equation uses up the search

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
    model : LinkProcess
        With a linear form.
    size : Ratio, optional
        What stands for a symbolic number of nodes.
    radius : int, optional
        Look no further than this from a simplex that is named.
    max_work : int, optional
        The search is refused after this much work, in units of about ten microseconds.
    """

    def __init__(
        self, model: LinkProcess, *, size: Any = None, radius: int | None = None, max_work: int | None = None
    ) -> None:
        self._model, self._network, self._radius = model, model.network, radius
        self._work, self._max_work = 0, allowed_size(SEARCH_WORK) if max_work is None else max_work
        self._complete = None
        if self._network.is_complete:  # one class of twins, known without a look at the links
            self._complete = Shape([self._network.n_linked_nodes if size is None else size], [[0]])
        self._shapes: dict[Hashable, Shape] = {}
        self._places: dict[int, tuple[Shape, Node]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._seen: dict[Hashable, int] = {}
        self._equations: dict[int, Equation] = {}
        self.members: list[tuple[Shape, tuple[Link, ...]]] = []

    def select(self, selection: Selection) -> dict[int, Fraction]:
        """The orbits of the selected simplices, each with its share of them."""
        remedy = "Ask for one simplex or a lower order, or use hypertempo.numerics."
        if selection.n_links > (most := allowed_size(SIMPLEX_LINKS, growth=4)):
            raise LimitError(f"This simplex has {selection.n_links:,} links, and the limit is {most}. {remedy}")
        if selection.labels is None:
            self._radius = None
        if selection.labels is None and not self._complete:
            count = selection.count(self._network)
            check_size(count, 10 * self._max_work, f"The number of simplices of {selection}", remedy)
        simplices = self._model.representatives(selection)
        if len(simplices) == 1:
            return {self._clique(simplices[0].tolist()): Fraction(1)}
        # Simplices on the same classes of twins are alike, so one of each kind is enough.
        kinds: dict[Hashable, int] = {}
        kind = np.zeros(self._network.n_nodes, np.int32)
        for node in np.unique(simplices).tolist():
            shape, (group, _) = self.place(node)
            kind[node] = kinds.setdefault((shape, group), len(kinds))
        _, first, counts = np.unique(np.sort(kind[simplices]), axis=0, return_index=True, return_counts=True)
        found: Counter[int] = Counter()
        for row, count in zip(first, counts.tolist(), strict=True):
            found[self._clique(simplices[row].tolist())] += count
        return {orbit: Fraction(count, len(simplices)) for orbit, count in found.items()}

    def place(self, node: int) -> tuple[Shape, Node]:
        """The shape of a node's component, and the node's place in it."""
        if self._complete:
            return self._complete, (0, node)
        if node not in self._places:
            sizes, neighbours, places = twin_classes(neighbourhood(self._network, node, self._radius))
            shape = self._shapes.setdefault((sizes, neighbours), Shape(sizes, neighbours))
            self._places |= {other: (shape, place) for other, place in places.items()}
        return self._places[node]

    def connected(self, node: int, other: int) -> bool:
        """Whether two nodes lie in one component."""
        return bool(self._complete) or other in neighbourhood(self._network, node)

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
