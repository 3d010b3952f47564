"""What a hypergraph model says about itself: its orders, its laws, its kernel and its law of event counts."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.atomic_laws import as_law
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law, free_symbols, with_values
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


class RandomHypergraph(Model):
    """What HOAD, hidden-variable and configuration models share.

    Attributes
    ----------
    n : int or None
        The number of nodes. None stands for the symbol N.
    """

    def __init__(self, n: Parameter, laws: Mapping[str, Law]) -> None:
        """Take the number of nodes from `n` and from the per-node arrays among the named `laws`."""
        counts = {f"{name} has": len(law.values) for name, law in laws.items() if isinstance(law, PerNode)}
        is_symbolic = isinstance(n, sp.Symbol)
        if is_symbolic and counts and self.dynamics != "firing":
            raise HypertempoError("An array fixes the number of nodes. For any N, give its values as a law.")
        if n is not None and not is_symbolic:
            counts["n is"] = whole_number("n", n)
        if len(set(counts.values())) > 1:
            found = " and ".join(f"{name} {count:,}" for name, count in counts.items())
            raise HypertempoError(f"Each array needs one value per node, but {found}.")
        self.n = None if is_symbolic else max(counts.values(), default=None)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"A model cannot be changed. Build another one, as in model.at({name}=...).")
        super().__setattr__(name, value)

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""

    @property
    def size(self) -> sp.Expr:
        """The number of nodes in a formula: `n`, or the symbol N."""
        return N if self.n is None else sp.Integer(self.n)

    @property
    def symbols(self) -> set[sp.Symbol]:
        """The symbols in the model's parameters."""
        return free_symbols(self.parameters | {"n": None})

    @property
    def unset(self) -> set[str]:
        return symbol_names(*self.symbols)

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        return {} if self.n is None else {"N": self.n}

    @abstractmethod
    def of_order(self, order: Parameter = None) -> Self:
        """The model of one order alone. None keeps them all."""

    def integration_time(self, t: Parameter = None) -> sp.Expr | None:
        """`t`, checked and exact, and by default the symbol T. A static model gives None, and refuses any `t`."""
        if t is not None:
            raise HypertempoError("This model is static. Leave t out.")
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RandomHypergraph) and self.parameters == other.parameters

    def __hash__(self) -> int:
        return hash((self.dynamics, self.n))

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.parameters.items() if value is not None)
        return f"{type(self).__name__}({given})"


class HypergraphModel(RandomHypergraph):
    """Nodes that each have a variable for each order, which sets how often they join hyperlinks of that order.

    Wherever a method takes `order`, it may be left out if the model has only one.

    Attributes
    ----------
    variable : sympy.Symbol
        The symbol for a node's own activity or hidden variable.
    """

    variable: sp.Symbol

    def __init__(self, laws: Mapping[Parameter, Any], n: Parameter, **other_laws: Law) -> None:
        found = {checked_order(order): as_law(law) for order, law in laws.items()}
        self._given_laws = {order: found[order] for order in sorted(found, key=sp.default_sort_key)}
        super().__init__(n, {f"order {order}": law for order, law in self._given_laws.items()} | other_laws)
        _check_orders(self._given_laws, self.n)
        self._laws: dict[Parameter, Law] = with_values(self._given_laws, {"N": self.size})

    @property
    def laws(self) -> dict[Parameter, Law]:
        """The law of the node's variable at each order."""
        return dict(self._laws)

    @property
    def orders(self) -> list[Parameter]:
        return list(self._laws)

    @property
    @abstractmethod
    def is_large_and_sparse(self) -> bool:
        """Whether the model's formulas are those of a large hypergraph whose degrees stay finite."""

    @property
    def marginals(self) -> dict[sp.Symbol, Law]:
        """The law of each of a node's variables. They are independent, except for arrays and `covariances`."""
        return {self.variable: self.law_of()}

    @property
    def covariances(self) -> dict[frozenset[sp.Symbol], sp.Expr]:
        """Those that were given, by the symbols of each pair."""
        return {}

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
    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> HiddenVariables:
        """The hypergraph up to time `t` as a static model. Only a static model keeps several orders together."""

    @abstractmethod
    def draw(self, seed: Seed = None) -> Self:
        """The same model with one value drawn for each node and order. Arrays stay as they are."""

    def _drawn_laws(self, seed: int, *orders: int) -> dict[Parameter, Law]:
        if self.n is None:
            raise HypertempoError("This needs the number of nodes. Give it with model.at(n=...).")
        require_numbers(self.unset)
        return {order: _drawn(self._laws[order], self.n, seed, order) for order in orders or self._laws}


def checked_order(order: Any) -> Parameter:
    """A whole number of at least 1, or a symbolic expression."""
    return order if symbol_names(order) else whole_number("An order (the size of a group less 1)", order)


def _check_orders(laws: Mapping[Parameter, Law], n: int | None) -> None:
    in_orders = symbol_names(*laws)
    if "N" in in_orders:
        raise HypertempoError("An order cannot hold N, the number of nodes. Give it a number or another symbol.")
    for order, law in laws.items():
        if n is not None and not symbol_names(order) and n <= order:
            raise HypertempoError(f"A link of order {order} joins {order + 1} nodes, but there are only {n}.")
        if "m" in law.unset - in_orders:
            raise HypertempoError(
                f"The law {law} holds m, which stands for the order. Write {order} for it, or rename the parameter."
            )


def orders_at(by_order: Mapping[Parameter, Any], values: Mapping[str, Parameter]) -> list[Parameter]:
    """The orders with symbols set by name."""
    orders = [with_values(order, values) for order in by_order]
    if len(set(orders)) < len(orders):
        raise HypertempoError("These values make two of the model's orders equal. Choose different ones.")
    return orders


def subscript(order: Parameter) -> str:
    """An order in a name. It is bracketed where ``a_q + 1`` would read as a sum."""
    return str(order) if sp.sympify(order).is_Atom else f"({order})"


def _drawn(law: Law, n: int, seed: int, order: int) -> PerNode:
    if isinstance(law, PerNode):
        return law
    check_memory(BYTES_PER_VALUE * n * (len(law.names) or 1), f"Drawing values for {n:,} nodes", "Use fewer nodes.")
    values = law.sample(n, random_stream(seed, VALUE_STREAM, order))
    values.flags.writeable = False  # spares PerNode its copy
    return PerNode(values, law.names)
