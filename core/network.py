"""The underlying network, as arrays."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import IntArray, ranges, unique_inverse
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.labels import sorted_labels
from hypertempo.core.limits import check_memory, check_size

if TYPE_CHECKING:
    import networkx as nx

BYTES_PER_LINK = 200  # of a network with all its tables
MAX_ORDER = 10_000  # the links of a larger simplex would fill the memory

Simplex = tuple[Hashable, ...]


class Neighbours(NamedTuple):
    """Node u's sorted neighbours are ``nodes[offsets[u]:offsets[u + 1]]``. Without lists, all nodes are linked."""

    offsets: IntArray
    nodes: IntArray
    n_nodes: int


class Network:
    """A simple undirected graph whose nodes and links are numbered in sorted order.

    A subclass in `core.graphs` answers from its size, which may be a symbol, and lists `ends` only on demand.

    Parameters
    ----------
    nodes : sequence
        The user's labels, in the order of `sorted_labels`.
    ends : int32 array of shape (L, 2)
        The node numbers of each link, smaller first, with the rows sorted.
    """

    def __init__(self, nodes: Sequence[Hashable], ends: IntArray) -> None:
        self._nodes, self._ends = nodes, ends

    @classmethod
    def from_pairs(cls, nodes: Sequence[Hashable], u: IntArray, v: IntArray) -> tuple[Network, IntArray]:
        """The network of the node numbers ``u[i] != v[i]``, and the link number of each pair."""
        keys, link = unique_inverse(_pair_keys(u, v, len(nodes)), len(nodes) ** 2)
        return cls(nodes, np.column_stack(np.divmod(keys, len(nodes))).astype(np.int32)), link.astype(np.int32)

    @classmethod
    def from_graph(cls, graph: nx.Graph | Network) -> Network:
        """Convert a networkx graph, refusing what the models do not define."""
        if isinstance(graph, Network):
            return graph
        _check_simple(graph)
        nodes = sorted_labels(graph)
        number = {label: i for i, label in enumerate(nodes)}
        adjacency = dict(graph.adjacency())
        rows = [adjacency[label] for label in nodes]
        u = np.repeat(np.arange(len(nodes)), [len(row) for row in rows])
        v = np.fromiter(map(number.__getitem__, chain.from_iterable(rows)), np.int64, len(u))
        return cls.from_pairs(nodes, u[u < v], v[u < v])[0]

    @classmethod
    def complete(cls, size: int) -> Network:
        """The complete graph on the nodes 0 to ``size - 1``, with its links listed."""
        n_links = size * (size - 1) // 2
        check_memory(BYTES_PER_LINK * n_links, f"A network of {n_links:,} links", "Use a smaller one.")
        return cls(range(size), np.column_stack(np.triu_indices(size, 1)).astype(np.int32))

    @property
    def nodes(self) -> Sequence[Hashable]:
        return self._nodes

    @property
    def ends(self) -> IntArray:
        return self._ends

    @property
    def unset(self) -> set[str]:
        """The names of the symbols in the network's size."""
        return set()

    def at(self, values: Mapping[str, Any]) -> Network:
        """The same network with the symbols in its size set by name."""
        return self

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def symbol_values(self) -> dict[str, Any]:
        """What N stands for in a parameter or a formula."""
        return {"N": self.n_nodes}

    @property
    def n_linked_nodes(self) -> int:
        return int(np.count_nonzero(self.degree))

    @property
    def n_links(self) -> int:
        return len(self.ends)

    @cached_property
    def is_complete(self) -> bool:
        """Whether every two nodes that have links are linked."""
        return self.n_links == math.comb(self.n_linked_nodes, 2)

    def first_linked_nodes(self, count: int) -> IntArray:
        """The numbers of the first `count` nodes that have links."""
        return np.flatnonzero(self.degree)[:count]

    @cached_property
    def links(self) -> tuple[Simplex, ...]:
        """The links as pairs of labels."""
        return tuple(self.labelled(self.ends))

    @cached_property
    def graph(self) -> nx.Graph:
        """The same network as a frozen networkx graph."""
        import networkx as nx

        graph = nx.Graph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.links)
        return nx.freeze(graph)

    @cached_property
    def degree(self) -> IntArray:
        return np.bincount(self.ends.ravel(), minlength=self.n_nodes)

    @cached_property
    def link_degree(self) -> IntArray:
        """How many links are adjacent to each link, |∂l|."""
        return self.degree[self.ends[:, 0]] + self.degree[self.ends[:, 1]] - 2

    @cached_property
    def incidence(self) -> tuple[IntArray, IntArray]:
        """``(offsets, incident)``: the links at node u are ``incident[offsets[u]:offsets[u + 1]]``."""
        incident = np.argsort(self.ends.ravel(), kind="stable") // 2
        return np.concatenate(([0], np.cumsum(self.degree))), incident.astype(np.int32)

    @cached_property
    def component(self) -> IntArray:
        """The number of the connected component that holds each node."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        adjacency = coo_array((np.ones(self.n_links, np.int8), self.ends.T), shape=(self.n_nodes, self.n_nodes))
        return connected_components(adjacency, directed=False)[1]

    @cached_property
    def link_component(self) -> IntArray:
        return self.component[self.ends[:, 0]]

    @cached_property
    def walk_tables(self) -> tuple[IntArray, IntArray]:
        """``(spans, incident)`` for `walk.adjacent_link`, laid out so that one step reads two cache lines.

        A row of `spans` holds, for each end of a link in turn, where that node's links begin in `incident` and how
        many other links it has.
        """
        offsets, incident = self.incidence
        per_node = np.column_stack((offsets[:-1], self.degree - 1)).astype(np.int32)
        return per_node.take(self.ends, axis=0).reshape(-1, 4), incident

    @cached_property
    def neighbours(self) -> Neighbours:
        """The adjacency lists, for `walk.adjacent_pair`."""
        offsets, incident = self.incidence
        owner = np.repeat(np.arange(self.n_nodes, dtype=np.int32), self.degree)
        other_end = (self.ends[:, 0] ^ self.ends[:, 1])[incident] ^ owner
        return Neighbours(offsets, other_end, self.n_nodes)

    @property
    def walked_neighbours(self) -> Neighbours:
        """`neighbours` for a walk on equal links, which needs no lists on a complete graph."""
        return self.neighbours

    @cached_property
    def line_graph(self) -> tuple[IntArray, IntArray]:
        """``(offsets, others)``: the links adjacent to l are ``others[offsets[l]:offsets[l + 1]]``, by rank."""
        first, incident = self.incidence
        lengths = self.degree[self.ends].ravel()
        listed = incident[ranges(first[self.ends].ravel(), lengths)]
        own = np.repeat(np.arange(self.n_links, dtype=np.int32), self.link_degree + 2)
        return np.concatenate(([0], np.cumsum(self.link_degree))), listed[listed != own]

    def partners(self, node: int, links: Collection[int]) -> set[int]:
        """The nodes that `node` is linked to by one of `links`."""
        offsets, incident = self.incidence
        own = [link for link in incident[offsets[node] : offsets[node + 1]].tolist() if link in links]
        return set(self.ends[own].ravel().tolist()) - {node}

    def adjacent_links(self, link: int) -> list[int]:
        """The links that share a node with `link`, ∂l."""
        offsets, incident = self.incidence
        return [j for u in self.ends[link] for j in incident[offsets[u] : offsets[u + 1]].tolist() if j != link]

    def find_links(self, u: IntArray, v: IntArray) -> IntArray:
        """The number of the link between the node numbers `u` and `v`, or -1 where there is none."""
        keys = _pair_keys(u, v, self.n_nodes)
        link = np.searchsorted(self._keys, keys)
        return np.where(np.append(self._keys, -1)[link] == keys, link, -1).astype(np.int32)

    def link_numbers(self, pairs: Sequence[Any]) -> IntArray:
        """The number of the link that each pair of labels names, or -1 where there is none."""
        number = self._numbers.get
        ends: list[int] = []
        for pair in pairs:
            u, v = pair if isinstance(pair, tuple | frozenset) and len(pair) == 2 else (pair, pair)
            ends += number(u, -1), number(v, -1)
        u, v = np.array(ends, np.int64).reshape(-1, 2).T
        return np.where((u < 0) | (v < 0), -1, self.find_links(u, v))

    def labelled(self, simplices: IntArray) -> list[Simplex]:
        """Rows of node numbers as tuples of labels."""
        return [tuple(map(self.nodes.__getitem__, row)) for row in simplices.tolist()]

    def simplex(self, labels: Iterable[Hashable]) -> IntArray:
        """The sorted node numbers of a simplex that the user named, which must be a clique."""
        members = np.array(sorted(map(self.node_number, simplex_labels(labels))), dtype=np.int32)
        for pair, link in zip(combinations(members, 2), self.links_of(members), strict=True):
            if link < 0:
                u, v = (self.nodes[i] for i in pair)
                raise HypertempoError(
                    f"{labels!r} is not a simplex, because {u!r} and {v!r} are not linked. "
                    "Choose nodes that are all linked to each other."
                )
        return members

    def label_of(self, text: str) -> Hashable:
        """The label that prints as `text`, or else `text` itself."""
        return next((label for label in self.nodes if str(label) == text), text)

    def links_of(self, simplices: IntArray) -> IntArray:
        """The link numbers of one simplex, or of each row of `simplices`."""
        first, second = np.triu_indices(simplices.shape[-1], 1)
        return self.find_links(simplices[..., first], simplices[..., second])

    def simplices(self, order: int) -> IntArray:
        """All cliques of ``order + 1`` nodes, maximal or not, as sorted rows of node numbers."""
        from hypertempo.core.cliques import list_cliques

        order = checked_order(order)
        if order not in self._simplices:
            self._simplices[order] = list_cliques(self.ends, self.degree, order + 1)
        return self._simplices[order]

    def count_simplices(self, order: int) -> int:
        """How many simplices `simplices` would list, without storing them."""
        from hypertempo.core.cliques import count_cliques

        order = checked_order(order)
        if order in self._simplices:
            return len(self._simplices[order])
        return count_cliques(self.ends, self.degree, order + 1)

    def count_wedges(self) -> int:
        """How many pairs of adjacent links there are."""
        return int(self.link_degree.sum()) // 2

    @cached_property
    def _simplices(self) -> dict[int, IntArray]:
        return {1: self.ends}

    @cached_property
    def _keys(self) -> IntArray:
        return _pair_keys(self.ends[:, 0], self.ends[:, 1], self.n_nodes)

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {label: i for i, label in enumerate(self.nodes)}

    def node_number(self, label: Hashable) -> int:
        """The number of a node that the user named."""
        if label not in self._numbers:
            examples = ", ".join(map(repr, self.nodes[:3]))
            raise HypertempoError(f"{label!r} is not a node of the network. Use labels such as {examples}.")
        return self._numbers[label]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Network)
            and self.n_nodes == other.n_nodes
            and np.array_equal(self.ends, other.ends)
            and tuple(self.nodes) == tuple(other.nodes)
        )

    def __hash__(self) -> int:
        return hash(self.n_nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.nodes, self.ends)  # workers need none of the caches

    def __str__(self) -> str:
        return f"{self.n_nodes:,} nodes, {self.n_links:,} links"

    def __repr__(self) -> str:
        return f"<Network: {self}>"


def simplex_labels(labels: Any) -> Simplex:
    """Check that `labels` names two or more different nodes."""
    members = tuple(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else ()
    if not all(isinstance(x, Hashable) for x in members) or not 2 <= len(set(members)) == len(members):
        raise HypertempoError(
            f"A simplex is two or more different nodes, such as (0, 1, 2), not {labels!r}. "
            "For all simplices of one order, pass order=."
        )
    return members


def checked_order(order: Any) -> int:
    """The order of simplices that a network could hold."""
    order = whole_number("order", order)
    check_size(order, MAX_ORDER, "The order", "A triangle has order 2.")
    return order


def no_simplices(order: int | None) -> HypertempoError:
    """The error for a mean over an order that the network lacks."""
    return HypertempoError(
        f"The network has no simplex of order {order} (a link has order 1, a triangle 2). Ask for a lower order."
    )


def _pair_keys(u: IntArray, v: IntArray, n_nodes: int) -> IntArray:
    return np.minimum(u, v).astype(np.int64) * n_nodes + np.maximum(u, v).astype(np.int64)


def _check_simple(graph: Any) -> None:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise HypertempoError(
            f"Expected a networkx graph, not {type(graph).__name__}. "
            "Use nx.Graph(pairs) for a list of links, or record.graph for a record."
        )
    if graph.is_directed():
        raise HypertempoError("The graph is directed, but links have no direction. Use graph.to_undirected().")
    if loop := next(nx.selfloop_edges(graph), None):
        raise HypertempoError(
            f"Node {loop[0]!r} has a self-loop, but a link joins two nodes. "
            "Use graph.remove_edges_from(list(nx.selfloop_edges(graph)))."
        )
    if graph.is_multigraph() and (twin := next((e for e in graph.edges() if graph.number_of_edges(*e) > 1), None)):
        raise HypertempoError(f"The graph has parallel links between {twin!r}. Merge them with nx.Graph(graph).")
