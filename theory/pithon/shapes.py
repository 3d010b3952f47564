"""The quotient of a connected graph by its twins, so that equivalent sets of links can be recognised.

Each link has a kind, which a symmetry must keep. Twins, nodes with the same neighbours by the same kinds of links,
form one class, which is known by its size alone. A complete graph is one class and a star is two, however large. The
symmetries that remain permute the classes.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple

import igraph

from hypertempo.core.interrupts import call_uninterrupted

SYMMETRY_CLASSES = 1_000  # with more classes, only twins are recognised as alike

Node = tuple[int, int]  # a class, and a place in it
Link = tuple[Node, Node]
Adjacency = Mapping[int, Mapping[int, int]]  # the kind of the link to each neighbour, in rising order

# What a vertex of a certificate's graph stands for.
ROLES = CLASS, NODE, MARKED_NODE, LINK_KIND, BLADE = range(5)


class Kind(NamedTuple):
    """A number of ``model.link_kinds``, and whether the link has no adjacent link."""

    number: int
    lone: bool


class Shape:
    """Classes of twins. ``neighbours[c]`` has the kind of the links to each class, and to c itself if it is a clique.

    A size may be a symbolic `Ratio`. A class with ``blades[c] > 1`` consists of separate cliques of so many nodes,
    like a windmill's. `root` is the number of a node in a component of this shape. `work` counts the effort spent so
    far on recognising sets.
    """

    def __init__(
        self, sizes: Sequence[Any], neighbours: Sequence[Mapping[int, int]], root: int, blades: Sequence[int] = ()
    ) -> None:
        self.sizes, self.neighbours, self.root = sizes, neighbours, root
        self.blades = blades or [1] * len(sizes)
        self.marked: frozenset[Node] = frozenset()
        self.work = 0

    def fixing(self, links: Iterable[Link]) -> Shape:
        """The same graph with only the symmetries that map the simplex of these links to itself."""
        shape = copy.copy(self)
        shape.marked = frozenset(chain.from_iterable(links))
        return shape

    @cached_property
    def degrees(self) -> list[Any]:
        """The degree of the nodes of each class."""
        return [
            sum(self.sizes[d] for d in near) - (c in near) + self.blades[c] - 1
            for c, near in enumerate(self.neighbours)
        ]

    @cached_property
    def _is_lone_link(self) -> bool:
        return all(degree == 1 for degree in self.degrees)

    @property
    def n_links(self) -> int:
        return sum(size * degree for size, degree in zip(self.sizes, self.degrees, strict=True)) // 2

    def link_degree(self, link: Link) -> Any:
        """How many links are adjacent to `link`, |∂l|."""
        return self.degrees[link[0][0]] + self.degrees[link[1][0]] - 2

    def kind(self, link: Link) -> Kind:
        return Kind(self.neighbours[link[0][0]].get(link[1][0], 0), self._is_lone_link)

    def adjacent(self, link: Link, others: Iterable[Link]) -> Iterator[tuple[Link, Any]]:
        """The links adjacent to `link`, each with how many it stands for while `others` stay in place."""
        touched = defaultdict(set)  # the blades of each class; in a class without blades, its nodes
        for group, place in chain(link, self.marked, *others):
            touched[group].add(place // self.blades[group])
        for end in link:
            own, width = end[0], self.blades[end[0]]
            targets = [((own, end[1] // width * width + i), 1) for i in range(width)]
            for group in self.neighbours[own]:
                blades, width = touched.get(group, ()), self.blades[group]
                targets += [((group, blade * width + i), 1) for blade in blades for i in range(width)]
                if spare := self.sizes[group] - width * len(blades):
                    targets.append(((group, width * next(i for i in count() if i not in blades)), spare))
            yield from (((min(end, node), max(end, node)), number) for node, number in targets if node not in link)

    def certificate(self, links: tuple[Link, ...]) -> Hashable:
        """A value that two sorted sets of links share when a symmetry takes one to the other.

        It is the canonical form (by BLISS) of a coloured graph: the links, with their nodes tied to their classes.
        """
        touched = list({*self.marked, *chain.from_iterable(links)})
        orbit, part, symmetries = self._moved_classes
        # Parts that the links do not touch are left out: if the touched ones match, so do the rest.
        parts = {part[group] for group, _ in touched if group in part}
        if not parts and all(self.sizes[group] == 1 for group, _ in touched):
            return links
        vertex = {c: i for i, c in enumerate(chain.from_iterable(parts))}
        colours, edges = _class_graph(self.neighbours, vertex, [orbit[c] for c in vertex])
        self.work += 8 + (len(edges) + len(vertex)) * (12 + min(symmetries, len(vertex))) // 24 + len(links) ** 2 // 200
        number = {node: i for i, node in enumerate(touched, len(colours))}
        edges += [(number[u], number[v]) for u, v in links]
        edges += [(i, vertex[group]) for (group, _), i in number.items() if group in vertex]
        for node in touched:
            fixed_class = 0 if node[0] in vertex else node[0] + 1
            colours.append(len(ROLES) * fixed_class + (MARKED_NODE if node in self.marked else NODE))
        blades: dict[Node, int] = {}
        for (group, place), i in number.items():
            if self.blades[group] > 1:
                edges.append((i, blades.setdefault((group, place // self.blades[group]), len(colours) + len(blades))))
        graph = _canonical(colours + [BLADE] * len(blades), edges)
        return tuple(graph.vs["colour"]), tuple(sorted(graph.get_edgelist()))

    @cached_property
    def _moved_classes(self) -> tuple[dict[int, int], dict[int, frozenset[int]], int]:
        """The orbit and the connected part of each class that some symmetry moves, and how many generators act."""
        if not 1 < (size := len(self.sizes)) <= SYMMETRY_CLASSES:
            return {}, {}, 0
        colours, edges = self.coloured()
        symmetries = automorphisms(colours, edges)
        moves = [(c, d) for symmetry in symmetries for c, d in enumerate(symmetry[:size]) if c != d]
        numbers = igraph.Graph(size, moves).connected_components().membership
        orbit = {c: numbers[c] for c, _ in moves}
        linked = igraph.Graph(size, [(c, d) for c in orbit for d in self.neighbours[c] if d in orbit])
        part = {c: members for members in map(frozenset, linked.connected_components()) for c in members if c in orbit}
        return orbit, part, len(symmetries)

    def coloured(self) -> tuple[list[int], list[tuple[int, int]]]:
        """The colours and edges of a graph with this shape's symmetries. Its first vertices are the classes."""
        keys = [(str(self.sizes[c]), self.blades[c], near.get(c, -1)) for c, near in enumerate(self.neighbours)]
        rank = {key: i for i, key in enumerate(sorted(set(keys)))}
        return _class_graph(self.neighbours, {c: c for c in range(len(keys))}, [rank[key] for key in keys])


def reduced(adjacency: Adjacency) -> tuple[Shape, dict[int, Node]]:
    """A connected graph's shape, whose sizes and neighbours isomorphic graphs share, and each node's place in it."""

    def described(members: list[list[int]]) -> tuple[Shape, dict[int, Node]]:
        place = {node: (c, i) for c, nodes in enumerate(members) for i, node in enumerate(nodes)}
        neighbours = [_in_order({place[v][0]: kind for v, kind in adjacency[u].items()}) for u, *_ in members]
        return Shape(list(map(len, members)), neighbours, members[0][0]), place

    members = _twins(adjacency)
    if 1 < len(members) <= SYMMETRY_CLASSES:
        order = _canonical(*described(members)[0].coloured()).vs["was"]
        members = [members[c] for c in order if c < len(members)]
    return described(members)


def _twins(adjacency: Adjacency) -> list[list[int]]:
    """Unlinked twins have the same neighbours. Linked ones do once each counts as its own neighbour."""
    unlinked = defaultdict(list)
    for node, near in adjacency.items():
        unlinked[frozen(near)].append(node)
    others = [nodes[0] for nodes in unlinked.values() if len(nodes) == 1]
    checksum = {u: u + sum(adjacency[u]) + sum(adjacency[u].values()) for u in others}  # linked twins share it
    linked = defaultdict(list)
    for node in others:
        for kind in {kind for other, kind in adjacency[node].items() if checksum.get(other) == checksum[node]}:
            linked[frozen(_in_order({**adjacency[node], node: kind}))].append(node)
    classes = [nodes for nodes in chain(unlinked.values(), linked.values()) if len(nodes) > 1]
    grouped = set(chain.from_iterable(classes))
    return classes + [[node] for node in others if node not in grouped]


def frozen(near: Mapping[int, int]) -> tuple[int, ...]:
    """Neighbours in rising order and their kinds, as a key."""
    return *near, *near.values()


def _in_order(near: Mapping[int, int]) -> dict[int, int]:
    return {node: near[node] for node in sorted(near)}


def _class_graph(
    neighbours: Sequence[Mapping[int, int]], vertex: Mapping[int, int], ranks: list[int]
) -> tuple[list[int], list[tuple[int, int]]]:
    """The classes in `vertex` as a graph. BLISS colours only vertices, so an edge with a kind gets a middle vertex."""
    colours, edges = [len(ROLES) * rank + CLASS for rank in ranks], []
    for c, i in vertex.items():
        for d, kind in neighbours[c].items():
            if c < d and d in vertex:
                if kind:
                    edges += [(i, len(colours)), (len(colours), vertex[d])]
                    colours.append(len(ROLES) * kind + LINK_KIND)
                else:
                    edges.append((i, vertex[d]))
    return colours, edges


def _canonical(colours: list[int], edges: list[tuple[int, int]]) -> igraph.Graph:
    graph = igraph.Graph(len(colours), edges, vertex_attrs={"colour": colours, "was": range(len(colours))})
    permutation = _symmetry_search(graph.canonical_permutation, colours)
    return call_uninterrupted(graph.permute_vertices, permutation)  # igraph crashes if this is interrupted


def automorphisms(colours: list[int], edges: list[tuple[int, int]]) -> list[list[int]]:
    """Generators of the symmetries of a graph with coloured vertices."""
    return _symmetry_search(igraph.Graph(len(colours), edges).automorphism_group, colours)


def _symmetry_search(method: Callable[..., Any], colours: list[int]) -> Any:
    """Call one of igraph's searches, which report Ctrl-C as a SystemError."""
    try:
        return method(color=colours)
    except SystemError as error:
        raise error.__cause__ or error from None
