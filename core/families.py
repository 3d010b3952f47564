"""Networks that are known by their size, which may be a symbol, and are built only when their links are needed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory
from hypertempo.core.network import BYTES_PER_LINK, Neighbours, Network, checked_order, simplex_labels
from hypertempo.core.parameters import Parameter, require_numbers, substitute, symbol_names


class Family(Network):
    """A connected network that follows from its `sizes`. `name` is its description, with a place for each size."""

    name: str

    def __init__(self, *sizes: Parameter) -> None:
        self.sizes = tuple(checked_size("A size of the network", size) for size in sizes)

    def _pairs(self) -> IntArray:
        """The node numbers of each link, in any order."""
        raise NotImplementedError

    @property
    def size(self) -> Parameter:
        return self.sizes[0]

    @property
    def unset(self) -> set[str]:
        return symbol_names(*self.sizes)

    @property
    def symbol_values(self) -> dict[str, Any]:
        """N is the family's own size, such as a star's leaves."""
        return {} if self.unset else {"N": self.size}

    def at(self, values: Mapping[str, Any]) -> Self:
        return type(self)(*(substitute(size, values) for size in self.sizes)) if self.unset & set(values) else self

    @property
    def nodes(self) -> Sequence[Hashable]:
        require_numbers(self.unset)
        return range(self.n_nodes)

    @cached_property
    def ends(self) -> IntArray:
        check_memory(BYTES_PER_LINK * self.n_links, f"A network of {self.n_links:,} links", "Use a smaller one.")
        pairs = np.sort(self._pairs().astype(np.int32))
        return pairs[np.lexsort(pairs.T[::-1])]

    @property
    def n_linked_nodes(self) -> Parameter:
        return self.n_nodes

    @property
    def n_links(self) -> int:
        require_numbers(self.unset)
        return self.count_simplices(1)

    def first_linked_nodes(self, count: int) -> IntArray:
        return np.arange(count)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Family) and type(other) is type(self):
            return self.sizes == other.sizes
        unlisted = any(isinstance(x, Family) and not isinstance(x.n_nodes, int) for x in (self, other))
        return not unlisted and super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self.n_nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.sizes

    def __str__(self) -> str:
        return self.name.format(*self.sizes)


class Part(NamedTuple):
    """Some `copies` of a clique of `clique` nodes, with no link from one copy to another."""

    copies: Parameter
    clique: Parameter

    @property
    def size(self) -> Parameter:
        return self.copies * self.clique


class Join(Family):
    """Some `parts`, in which each node is linked to all nodes of the other parts. Nodes are numbered part by part."""

    @property
    def parts(self) -> Sequence[Part]:
        raise NotImplementedError

    def place(self, node: int) -> tuple[int, int]:
        """The part of a node number, and its index in that part."""
        for number, part in enumerate(self.parts[:-1]):
            if node < part.size:
                return number, node
            node -= part.size
        return len(self.parts) - 1, node

    def _pairs(self) -> IntArray:
        ends = list(accumulate(part.size for part in self.parts))
        members = [np.arange(end - part.size, end) for part, end in zip(self.parts, ends, strict=True)]
        blocks = [np.column_stack((u.repeat(len(v)), np.tile(v, len(u)))) for u, v in combinations(members, 2)]
        for part, nodes in zip(self.parts, members, strict=True):
            within = np.column_stack(np.triu_indices(part.clique, 1))
            blocks.append(nodes.reshape(part)[:, within].reshape(-1, 2))
        return np.concatenate(blocks)

    @property
    def n_nodes(self) -> Parameter:
        return sum(part.size for part in self.parts)

    @property
    def is_complete(self) -> bool:
        return all(part.copies == 1 for part in self.parts)

    def node_number(self, label: Any) -> int:
        if not _is_index(label, self.n_nodes):
            raise HypertempoError(f"{label!r} is not a node of {self}. Use 0, 1, ... below {self.n_nodes}.")
        return int(label)

    def simplex(self, labels: Iterable[Hashable]) -> IntArray:
        numbers = {label: self.node_number(label) for label in simplex_labels(labels)}
        first: dict[int, tuple[int, Hashable]] = {}
        for label, number in numbers.items():
            part, index = self.place(number)
            copy = 0 if self.parts[part].copies == 1 else index // self.parts[part].clique
            if first.setdefault(part, (copy, label))[0] != copy:
                raise _not_linked(labels, first[part][1], label)
        return np.sort(list(numbers.values()))

    def label_of(self, text: str) -> Hashable:
        return int(text) if text.isdecimal() else text

    def count_simplices(self, order: int) -> Parameter:
        nodes = checked_order(order) + 1
        ways: dict[int, Parameter] = {0: 1}  # to choose a clique of each size from the parts so far
        for part in self.parts:
            most = nodes if symbol_names(part.clique) else min(nodes, part.clique)
            before = dict(ways)
            for taken in range(1, most + 1):
                choices = part.copies * _choose(part.clique, taken)
                for size, count in before.items():
                    ways[size + taken] = ways.get(size + taken, 0) + count * choices
        return ways.get(nodes, 0)

    def count_wedges(self) -> Parameter:
        return sum(part.size * _choose(self.n_nodes - part.size + part.clique - 1, 2) for part in self.parts)


class CompleteGraph(Join):
    name = "the complete graph of {} nodes"

    def __init__(self, size: Parameter) -> None:
        super().__init__(checked_size("The number of nodes", size, minimum=2))

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(1, self.size)]

    @cached_property
    def ends(self) -> IntArray:
        return Network.complete(len(self.nodes)).ends  # already in order

    @property
    def walked_neighbours(self) -> Neighbours:
        return Neighbours(np.empty(0, np.int64), np.empty(0, np.int32), self.size)


class Star(Join):
    name = "the star of {} leaves"

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(1, 1), Part(self.size, 1)]


class Book(Join):
    name = "the book of {} triangles"

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(1, 2), Part(self.size, 1)]


class Windmill(Join):
    name = "the windmill of {} cliques of {} nodes"

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(1, 1), Part(self.size, self.sizes[1] - 1)]


class Multipartite(Join):
    """While a size is a symbol, the nodes are numbered by index first, and then by part."""

    @property
    def symbol_values(self) -> dict[str, Any]:
        """N could be the size of any part."""
        return {}

    @property
    def size(self) -> Parameter:
        return self.n_nodes

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(size, 1) for size in self.sizes]

    @cached_property
    def nodes(self) -> Sequence[Hashable]:
        check_memory(BYTES_PER_LINK * len(super().nodes), f"Listing the nodes of {self}", "Use a smaller one.")
        return [(part, index) for part, size in enumerate(self.sizes) for index in range(size)]

    def place(self, node: int) -> tuple[int, int]:
        if self.unset:
            return node % len(self.sizes), node // len(self.sizes)
        return super().place(node)

    def node_number(self, label: Any) -> int:
        part, index = label if isinstance(label, tuple) and len(label) == 2 else (-1, -1)
        if not (_is_index(part, len(self.sizes)) and _is_index(index, self.sizes[part])):
            raise HypertempoError(f"{label!r} is not a node of {self}. Use pairs (part, index), counted from 0.")
        return int(index * len(self.sizes) + part if self.unset else sum(self.sizes[:part]) + index)

    def label_of(self, text: str) -> Hashable:
        numbers = [number.strip() for number in text.strip("()").split(",")]
        return tuple(map(int, numbers)) if all(map(str.isdecimal, numbers)) else text

    def __str__(self) -> str:
        return f"the complete multipartite graph with parts of {', '.join(map(str, self.sizes))} nodes"


class Ring(Family):
    name = "the ring of {} nodes"

    def _pairs(self) -> IntArray:
        return np.column_stack((np.arange(self.size), np.roll(np.arange(self.size), 1)))

    @property
    def n_nodes(self) -> Parameter:
        return self.size

    def count_simplices(self, order: int) -> Parameter:
        return {1: self.size, 2: int(self.size == 3)}.get(checked_order(order), 0)

    def count_wedges(self) -> Parameter:
        return self.size


class InfiniteRing(Ring):
    name = "the infinite ring"

    @property
    def size(self) -> Parameter:
        return sp.oo

    @property
    def nodes(self) -> Sequence[Hashable]:
        raise infinite_error()

    @property
    def n_links(self) -> int:
        raise infinite_error()

    def node_number(self, label: Any) -> int:
        if not isinstance(label, Integral):
            raise HypertempoError(f"{label!r} is not a node of {self}. Use integers.")
        return int(label)

    def simplex(self, labels: Iterable[Hashable]) -> IntArray:
        members = sorted(map(self.node_number, simplex_labels(labels)))
        if members[-1] - members[0] > 1:
            raise _not_linked(labels, members[0], members[-1])
        return np.array(members)

    def label_of(self, text: str) -> Hashable:
        return int(text) if text.removeprefix("-").isdecimal() else text


def infinite_error() -> HypertempoError:
    return HypertempoError(
        "The infinite ring has only formulas, for the paper's model: a link's activity, rates, duration and mean "
        "gap, and the moment of two links. For anything else use ht.graphs.ring with a number of nodes."
    )


def checked_size(name: str, value: Parameter, minimum: int = 1) -> Parameter:
    return value if symbol_names(value) else whole_number(name, value, minimum=minimum)


def _is_index(label: Any, size: Parameter) -> bool:
    return isinstance(label, Integral) and 0 <= int(label) < (math.inf if symbol_names(size) else size)


def _choose(size: Parameter, count: int) -> Parameter:
    return sp.binomial(size, count) if symbol_names(size) else math.comb(size, count)


def _not_linked(labels: Any, u: Hashable, v: Hashable) -> HypertempoError:
    return HypertempoError(f"{labels!r} is not a simplex, because {u!r} and {v!r} are not linked.")
