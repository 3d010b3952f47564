"""Networks that are known by their size, which may be a symbol, and are built only when their links are needed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Neighbours, Network, checked_order, simplex_labels
from hypertempo.core.parameters import Parameter, require_numbers, substitute, symbol_names


class CompleteGraph(Network):
    """The complete graph on the nodes 0 to ``size - 1``."""

    def __init__(self, size: Parameter) -> None:
        self.size = size if symbol_names(size) else whole_number("The number of nodes", size, minimum=2)

    @property
    def unset(self) -> set[str]:
        return symbol_names(self.size)

    def at(self, values: Mapping[str, Any]) -> CompleteGraph:
        return CompleteGraph(substitute(self.size, values)) if self.unset & set(values) else self

    @property
    def nodes(self) -> range:
        require_numbers(self.unset)
        return range(self.size)

    @cached_property
    def ends(self) -> IntArray:
        require_numbers(self.unset)
        return Network.complete(self.size).ends

    @property
    def n_nodes(self) -> Parameter:
        return self.size

    @property
    def n_linked_nodes(self) -> Parameter:
        return self.size

    @property
    def n_links(self) -> int:
        require_numbers(self.unset)
        return math.comb(self.size, 2)

    @property
    def is_complete(self) -> bool:
        return True

    @property
    def walked_neighbours(self) -> Neighbours:
        return Neighbours(np.empty(0, np.int64), np.empty(0, np.int32), self.size)

    def first_linked_nodes(self, count: int) -> IntArray:
        return np.arange(count)

    def node_number(self, label: Any) -> int:
        if not (isinstance(label, Integral) and 0 <= int(label) < (math.inf if self.unset else self.size)):
            raise HypertempoError(f"{label!r} is not a node of the complete graph. Use 0, 1, ... below {self.size}.")
        return int(label)

    def simplex(self, labels: Iterable[Hashable]) -> IntArray:
        return np.sort([self.node_number(label) for label in simplex_labels(labels)])

    def label_of(self, text: str) -> Hashable:
        return int(text) if text.isdecimal() else text

    def count_simplices(self, order: int) -> Parameter:
        choose = sp.binomial if self.unset else math.comb
        return choose(self.size, checked_order(order) + 1)

    def count_wedges(self) -> Parameter:
        return 3 * self.count_simplices(2)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, CompleteGraph):
            return bool(self.size == other.size)
        return not self.unset and super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompleteGraph, (self.size,)

    def __str__(self) -> str:
        return f"the complete graph of {self.size} nodes"
