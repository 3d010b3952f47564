"""What a hypergraph model says about itself: its orders, its laws, its kernel and its law of event counts."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.atomic_laws import as_law
from hypertempo.core.checks import whole_number
from hypertempo.core.counts import Counts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law, with_values
from hypertempo.core.laws import PerNode
from hypertempo.core.limits import check_memory
from hypertempo.core.models import Model
from hypertempo.core.parameters import Parameter, require_numbers, symbol_names
from hypertempo.core.seeds import Seed, random_stream
from hypertempo.core.symbols import N

if TYPE_CHECKING:
    from hypertempo.core.hidden_variables import HiddenVariables

BYTES_PER_VALUE = 40  # while a law's quantiles are computed
VALUE_STREAM = 2**31  # apart from the streams that a simulation takes from the same seed


class HypergraphModel(Model):
    """Nodes that each have a variable for each order, which sets how often they join hyperlinks of that order.

    Wherever a method takes `order`, it may be left out if the model has only one.
    """

    def __init__(self, laws: Mapping[Parameter, Any], n: int | None) -> None:
        found = {checked_order(order): as_law(law) for order, law in laws.items()}
        if self.dynamics != "static" and any(law.names for law in found.values()):
            raise HypertempoError("An activity is one number. To correlate the orders, give each a per-node array.")
        self._given_laws = {order: found[order] for order in sorted(found, key=sp.default_sort_key)}
        self._n = _node_count(n, self._given_laws)
        _check_size_symbols(self._given_laws)
        self._laws = {order: with_values(law, {"N": self.size}) for order, law in self._given_laws.items()}

    @property
    def laws(self) -> dict[Parameter, Law]:
        """The law of the node's variable at each order."""
        return dict(self._laws)

    @property
    def orders(self) -> list[Parameter]:
        return list(self._laws)

    @property
    def n(self) -> int | None:
        """The number of nodes. None stands for the symbol N."""
        return self._n

    @property
    def size(self) -> sp.Expr:
        """The number of nodes in a formula: `n`, or the symbol N."""
        return N if self.n is None else sp.Integer(self.n)

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        return {} if self.n is None else {"N": self.n}

    @property
    @abstractmethod
    def variable(self) -> sp.Symbol:
        """The symbol for a node's own activity or hidden variable."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""

    @property
    @abstractmethod
    def is_large_and_sparse(self) -> bool:
        """Whether the model's formulas are those of a large hypergraph whose degrees stay finite."""

    @property
    def symbols(self) -> set[sp.Symbol]:
        """The symbols in the model's parameters."""
        return _free_symbols({name: value for name, value in self.parameters.items() if name != "kernel"})

    def only_order(self, order: Parameter = None) -> Parameter:
        """`order` if the model has it, or else the model's single order."""
        if order is None and len(self._laws) == 1:
            return self.orders[0]
        if isinstance(order, bool) or np.ndim(order) or order not in self.orders:
            raise HypertempoError(f"Choose order= among the model's orders, {self.orders}, not {order!r}.")
        return self.orders[self.orders.index(order)]

    def law_of(self, order: Parameter = None) -> Law:
        """The law of the node's variable at one order."""
        return self._laws[self.only_order(order)]

    def node_law(self, order: Parameter = None) -> Law:
        """The law of all that sets a node's degree, which is what a `value` argument states."""
        return self.law_of(order)

    @abstractmethod
    def of_order(self, order: Parameter = None) -> Self:
        """The model of one order alone. None keeps them all."""

    @abstractmethod
    def integration_time(self, t: Parameter = None) -> sp.Expr | None:
        """`t`, checked and exact, and by default the symbol T. A static model gives None, and refuses any `t`."""

    @abstractmethod
    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> HiddenVariables:
        """The hypergraph up to time `t` as a static model. Only a static model keeps several orders together."""

    @abstractmethod
    def firings(self, t: Parameter = None, value: Parameter = None, *, order: Parameter = None) -> Counts:
        """The law of the number of hyperlinks that a node has itself started by time `t`.

        The node's own `value` is by default the symbol `variable`.
        """

    @abstractmethod
    def draw(self, seed: Seed = None) -> Self:
        """The same model with one value drawn for each node and order. Arrays stay as they are."""

    def _drawn_laws(self, seed: int, *orders: int) -> dict[Parameter, Law]:
        if self.n is None:
            raise HypertempoError("This needs the number of nodes. Give it with model.at(n=...).")
        require_numbers(self.unset)
        return {order: _drawn(self._laws[order], self.n, seed, order) for order in orders or self._laws}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HypergraphModel) and self.parameters == other.parameters

    def __hash__(self) -> int:
        return hash((*self._laws.items(), self.n))


def checked_order(order: Any) -> Parameter:
    """A whole number of at least 1, or a symbolic expression."""
    return order if symbol_names(order) else whole_number("An order (the size of a group less 1)", order)


def _free_symbols(value: Any) -> set[sp.Symbol]:
    if isinstance(value, Law):
        return _free_symbols(value.parameters)
    if isinstance(value, Mapping):
        return _free_symbols(tuple(value.items()))
    if isinstance(value, tuple):
        return set().union(*map(_free_symbols, value))
    return value.free_symbols if isinstance(value, sp.Expr) else set()


def _node_count(n: Any, laws: Mapping[Parameter, Law]) -> int | None:
    """The number of nodes that `n` and the per-node arrays agree on."""
    n = None if n is None or isinstance(n, sp.Symbol) else whole_number("n", n)
    lengths = {order: len(law.values) for order, law in laws.items() if isinstance(law, PerNode)}
    if len(counts := {*lengths.values(), n} - {None}) > 1:
        found = [f"order {order} has {length:,}" for order, length in lengths.items()] + [f"n is {n}"] * bool(n)
        raise HypertempoError(f"Each array needs one value per node, but {' and '.join(found)}.")
    n = counts.pop() if counts else None
    for order in laws:
        if n is not None and not symbol_names(order) and n <= order:
            raise HypertempoError(f"A link of order {order} joins {order + 1} nodes, but there are only {n}.")
    return n


def _check_size_symbols(laws: Mapping[Parameter, Law]) -> None:
    in_orders = symbol_names(*laws)
    if "N" in in_orders:
        raise HypertempoError("An order cannot hold N, the number of nodes. Give it a number or another symbol.")
    for order, law in laws.items():
        if "m" in law.unset - in_orders:
            raise HypertempoError(
                f"The law {law} holds m, which stands for the order. Write {order} for it, or rename the parameter."
            )


def _drawn(law: Law, n: int, seed: int, order: int) -> PerNode:
    if isinstance(law, PerNode):
        return law
    check_memory(BYTES_PER_VALUE * n * (len(law.names) or 1), f"Drawing values for {n:,} nodes", "Use fewer nodes.")
    values = law.sample(n, random_stream(seed, VALUE_STREAM, order))
    values.flags.writeable = False  # spares PerNode its copy
    return PerNode(values, law.names)
