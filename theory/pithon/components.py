"""The shape of each component of a model's network, found when one of its nodes is first asked for."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations, repeat
from typing import Any

import sympy as sp

from hypertempo.core.families import Join, Part
from hypertempo.core.link_models import LinkProcess
from hypertempo.theory.pithon.ratios import Field, Ratio
from hypertempo.theory.pithon.shapes import Adjacency, Link, Node, Shape, frozen, reduced


class Components:
    """Isomorphic components share one `Shape`. With a `radius`, a component ends that far from the node asked for.

    Attributes
    ----------
    joined : Shape or None
        That of a complete graph or another `Join` with equal links, which is known without a look at the links.
    values : list of SymPy expressions
        What the variables in its sizes stand for: the reciprocals of their symbols.
    """

    def __init__(self, model: LinkProcess, radius: int | None = None) -> None:
        self.network, self.kinds, self.radius = model.network, model.link_kinds, radius
        self.joined: Shape | None = None
        self.values: list[sp.Expr] = []
        if self.kinds is None and self.network.is_complete:
            self.joined = self._join([Part(1, self.network.n_linked_nodes)])
        elif self.kinds is None and isinstance(self.network, Join):
            self.joined = self._join(self.network.parts)
        self._shapes: dict[Hashable, Shape] = {}
        self._places: dict[int, tuple[Shape, Node]] = {}

    def place(self, node: int) -> tuple[Shape, Node]:
        """The shape of a node's component, and the node's place in it."""
        if self.joined and len(self.joined.sizes) == 1:
            return self.joined, (0, node)
        if self.joined and isinstance(self.network, Join):
            return self.joined, self.network.place(node)
        if node not in self._places:
            shape, places = reduced(self._neighbourhood(node))
            key = tuple(shape.sizes), tuple(map(frozen, shape.neighbours))
            shape = self._shapes.setdefault(key, shape)
            self._places |= {other: (shape, place) for other, place in places.items()}
        return self._places[node]

    def placed(self, pairs: Sequence[Sequence[int]]) -> tuple[Shape, list[Link]]:
        """One or more links of one component, given by their node numbers, in its shape."""
        shape = self.place(pairs[0][0])[0]
        ends = ((self.place(u)[1], self.place(v)[1]) for u, v in pairs)
        return shape, [(min(link), max(link)) for link in ends]

    def split(self, pairs: Iterable[Sequence[int]]) -> list[list[Sequence[int]]]:
        """Links, given by their node numbers, grouped by component."""
        groups: dict[int, list[Sequence[int]]] = {}
        for pair in pairs:
            groups.setdefault(0 if self.joined else self.network.component[pair[0]], []).append(pair)
        return list(groups.values())

    def _join(self, parts: Sequence[Part]) -> Shape:
        sizes = [part.size for part in parts]
        if self.network.unset:
            field = Field(map(sp.sympify, sizes))
            self.values = [1 / symbol for symbol in field.symbols[:-1]]
            reciprocals = [1 / Ratio(variable) for variable in field.variables]
            sizes = [size if isinstance(size, int) else field[size].compose(reciprocals) for size in sizes]
        linked = [[d for d in range(len(parts)) if d != c or part.copies == 1] for c, part in enumerate(parts)]
        blades = [1 if part.copies == 1 else part.clique for part in parts]
        root = int(self.network.first_linked_nodes(1)[0])
        return Shape(sizes, [dict.fromkeys(near, 0) for near in linked], root, blades)

    def _neighbourhood(self, node: int) -> Adjacency:
        """The nodes within the radius of `node`, or those of its whole component."""
        (offsets, incident), partners = self.network.incidence, self.network.neighbours.nodes
        adjacency: dict[int, dict[int, int]] = {}
        frontier, distance = {node}, 0
        while frontier and (self.radius is None or distance <= self.radius):
            for u in sorted(frontier):
                row = slice(offsets[u], offsets[u + 1])
                kinds = repeat(0) if self.kinds is None else self.kinds[incident[row]].tolist()
                adjacency[u] = dict(zip(partners[row].tolist(), kinds, strict=False))
            frontier, distance = {v for u in frontier for v in adjacency[u] if v not in adjacency}, distance + 1
        if not frontier:
            return adjacency
        return {u: {v: kind for v, kind in near.items() if v in adjacency} for u, near in adjacency.items()}


def joined_simplices(shape: Shape, order: int) -> list[tuple[list[Link], Any]]:
    """A simplex for each way to take its nodes from the classes of a join, and their number times (order + 1)!."""
    counts: dict[tuple[int, ...], Any] = {(): 1}
    for _ in range(order + 1):
        larger: Counter[tuple[int, ...]] = Counter()
        for classes, count in counts.items():
            for c, size in enumerate(shape.sizes):
                taken = classes.count(c)
                clique = size if c in shape.neighbours[c] or not taken else shape.blades[c]
                if choices := clique - taken:
                    larger[tuple(sorted((*classes, c)))] += count * choices
        counts = larger
    nodes = {classes: [(c, i - classes.index(c)) for i, c in enumerate(classes)] for classes in counts}
    return [(list(combinations(nodes[classes], 2)), count) for classes, count in counts.items()]
