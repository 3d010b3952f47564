"""A connected graph reduced by its symmetries, so that equivalent sets of links can be recognised.

Twins, nodes with the same neighbours, form one class, which is known by its size alone. A complete graph is
one class and a star is two, however large. The symmetries that remain permute the classes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Any

import igraph
import networkx as nx

SYMMETRY_CLASSES = 1_000  # with more classes, only twins are recognised as alike

Node = tuple[int, int]  # a class, and a place in it
Link = tuple[Node, Node]


class Shape:
    """Classes of twins. ``neighbours[c]`` lists the classes linked to c, and c itself if it is a clique.

    A size may be a symbolic `Ratio`. `work` counts the effort spent so far on recognising sets.
    """

    def __init__(self, sizes: Sequence[Any], neighbours: Sequence[Sequence[int]]) -> None:
        self.sizes, self.neighbours = sizes, neighbours
        self.work = 0

    @cached_property
    def degrees(self) -> list[Any]:
        """The degree of the nodes of each class."""
        return [sum(self.sizes[d] - (c == d) for d in near) for c, near in enumerate(self.neighbours)]

    @property
    def n_links(self) -> int:
        return sum(size * degree for size, degree in zip(self.sizes, self.degrees, strict=True)) // 2

    def link_degree(self, link: Link) -> Any:
        """How many links are adjacent to `link`, |∂l|."""
        return self.degrees[link[0][0]] + self.degrees[link[1][0]] - 2

    def adjacent(self, link: Link, others: Iterable[Link]) -> Iterator[tuple[Link, Any]]:
        """The links adjacent to `link`, each with how many it stands for while `others` stay in place."""
        used = defaultdict(list)
        for group, place in sorted({*link, *chain.from_iterable(others)}):
            used[group].append(place)
        for end in link:
            for group in self.neighbours[end[0]]:
                places = used.get(group, ())
                targets = [(place, 1) for place in places if (group, place) not in link]
                if spare := self.sizes[group] - len(places):
                    targets.append((next(place for place in count() if place not in places), spare))
                for place, number in targets:
                    yield (min(end, (group, place)), max(end, (group, place))), number

    def certificate(self, links: tuple[Link, ...], marked: Sequence[Node] = ()) -> Hashable:
        """A value that two sorted sets of links share when a symmetry takes one, and its marks, to the other."""
        touched = list({*marked, *chain.from_iterable(links)})
        orbit, part, symmetries = self._movable
        # Parts that the links do not touch are left out: if the touched ones match, so do the rest.
        parts = {part[group] for group, _ in touched if group in part}
        if not parts and all(self.sizes[group] == 1 for group, _ in touched):
            return links, marked
        vertex = {c: i for i, c in enumerate(chain.from_iterable(parts))}
        frame = [(i, vertex[d]) for c, i in vertex.items() for d in self.neighbours[c] if c < d and d in vertex]
        number = {node: i for i, node in enumerate(touched, len(vertex))}
        edges = [(number[u], number[v]) for u, v in links]
        edges += [(i, vertex[group]) for (group, _), i in number.items() if group in vertex]
        colours = [3 * (0 if node[0] in vertex else node[0] + 1) + 1 + (node in marked) for node in touched]
        self.work += 8 + (len(frame) + len(vertex)) * (12 + min(symmetries, len(vertex))) // 24
        graph = _canonical([3 * orbit[c] for c in vertex] + colours, frame + edges)
        return tuple(graph.vs["colour"]), tuple(sorted(graph.get_edgelist()))

    @cached_property
    def _movable(self) -> tuple[dict[int, int], dict[int, frozenset[int]], int]:
        """The orbit and the connected part of each class that some symmetry moves, and how many generators act."""
        if not 1 < len(self.sizes) <= SYMMETRY_CLASSES:
            return {}, {}, 0
        colours, edges = _coloured(self.sizes, self.neighbours)
        symmetries = symmetry_search(igraph.Graph(len(colours), edges).automorphism_group, colours)
        moves = nx.Graph((c, d) for symmetry in symmetries for c, d in enumerate(symmetry) if c != d)
        orbit = {c: i for i, members in enumerate(nx.connected_components(moves)) for c in members}
        linked = nx.Graph(edges).subgraph(orbit)
        part = {c: members for members in map(frozenset, nx.connected_components(linked)) for c in members}
        return orbit, part, len(symmetries)


def twin_classes(
    adjacency: Mapping[int, frozenset[int]],
) -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...], dict[int, Node]]:
    """The sizes and neighbours of a graph's classes, which isomorphic graphs share, and each node's place."""
    alike = Counter(adjacency.values())
    classes = defaultdict(list)
    for node, near in adjacency.items():
        classes[near if alike[near] > 1 else near | {node}].append(node)
    members = list(classes.values())

    def described() -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...], dict[int, Node]]:
        place = {node: (c, i) for c, nodes in enumerate(members) for i, node in enumerate(nodes)}
        neighbours = tuple(tuple(sorted({place[node][0] for node in adjacency[nodes[0]]})) for nodes in members)
        return tuple(map(len, members)), neighbours, place

    if 1 < len(members) <= SYMMETRY_CLASSES:
        members = [members[c] for c in _canonical(*_coloured(*described()[:2])).vs["was"]]
    return described()


def _coloured(sizes: Sequence[int], neighbours: Sequence[Sequence[int]]) -> tuple[list[int], list[tuple[int, int]]]:
    colours = [2 * sizes[c] + (c in near) for c, near in enumerate(neighbours)]
    return colours, [(c, d) for c, near in enumerate(neighbours) for d in near if c < d]


def _canonical(colours: list[int], edges: list[tuple[int, int]]) -> igraph.Graph:
    graph = igraph.Graph(len(colours), edges, vertex_attrs={"colour": colours, "was": range(len(colours))})
    return graph.permute_vertices(symmetry_search(graph.canonical_permutation, colours))


def symmetry_search(method: Callable[..., Any], colours: list[int]) -> Any:
    """Call one of igraph's searches, which report Ctrl-C as a SystemError."""
    try:
        return method(color=colours)
    except SystemError as error:
        raise error.__cause__ or error from None
