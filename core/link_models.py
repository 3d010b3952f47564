"""Models in which each link of a network switches on and off."""

from __future__ import annotations

import copy
import math
from abc import abstractmethod
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.models import Model, require_model
from hypertempo.core.network import Network, Simplex
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_constant,
    require_numbers,
    substitute,
    symbol_names,
)
from hypertempo.core.selection import Selection

if TYPE_CHECKING:
    import networkx as nx

SECONDS_PER_RATE = 1e-6  # one call of a rule


class RateTable(NamedTuple):
    """Link l, in state s with k adjacent links active, flips at ``rates[offsets[l] + k, s]``."""

    offsets: IntArray
    rates: FloatArray


class VoterForm(NamedTuple):
    """PITHON as a noisy voter model on the links.

    A link updates at `rate`. With probability `copy` it takes the state of a uniformly chosen adjacent
    link; with probability `redraw` it turns on with probability `on` and off with probability `off`.
    A link with no adjacent link always redraws, at `lone_rate`. The complements are stored because
    subtracting in floats loses them near 1.
    """

    rate: Any
    copy: Any
    redraw: Any
    on: Any
    off: Any
    lone_rate: Any


class LinkProcess(Model):
    """A network whose links flip. `flip_rate` defines the model, and engines use `linear_form` where there is one."""

    dynamics = "flips"

    def __init__(self, graph: nx.Graph | Network) -> None:
        self._network = Network.from_graph(graph)
        if not self._network.count_simplices(1):
            raise HypertempoError("The graph has no links, so nothing can be active. Add at least one link.")

    def _checked_parameter(self, name: str, value: Any) -> Parameter:
        """`value` as a parameter that is constant in time, with the number of nodes in place of N."""
        value = parameter(name, value)
        require_constant(name, value)
        return value if self.network.unset else substitute(value, {"N": self.network.n_nodes})

    @abstractmethod
    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        """The exact rate at which link number `link` leaves `state` with `active` adjacent links on."""

    @cached_property
    def rate_table(self) -> RateTable:
        """Every flip rate, as floats."""
        require_numbers(self.unset)
        number = {link: i for i, link in enumerate(self.links)}

        def rate(link: Simplex, state: int, active: int, neighbours: int) -> sp.Expr:
            return self.flip_rate(number[link], state, active)

        return LinkModel(self.network, rate).rate_table

    @property
    def linear_form(self) -> VoterForm | None:
        """The rates as a noisy voter model, in exact expressions, or None if the moments do not close."""
        return None

    @cached_property
    def voter_floats(self) -> VoterForm:
        """`linear_form` in floats."""
        require_numbers(self.unset)
        return VoterForm(*map(float, require_linear(self, "This")))

    @property
    def network(self) -> Network:
        return self._network

    @property
    def graph(self) -> nx.Graph:
        return self.network.graph

    @property
    def links(self) -> tuple[Simplex, ...]:
        """The links in sorted order, which is the order of the bits in a state."""
        return self.network.links

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        return {"N": self.network.n_nodes}

    @property
    def simplices_alike(self) -> bool:
        """Whether all simplices of an order behave alike, by symmetry."""
        return self.linear_form is not None and self.network.is_complete

    def representatives(self, selection: Selection) -> IntArray:
        """The rows of node numbers whose mean is that of `selection`. Where all are alike, one stands for them."""
        if not self.simplices_alike:
            return selection.members(self.network)
        selection.count(self.network)  # refuses a simplex or an order that the network lacks
        return self.network.first_linked_nodes(selection.order + 1)[None]


def require_link_model(model: Any) -> None:
    require_model(model, "flips", remedy="For a graph, use ht.Pithon(graph); for a record, hypertempo.measure.")


def require_linear(model: Any, purpose: str) -> VoterForm:
    """The linear form of a model that must have one."""
    require_link_model(model)
    if model.linear_form is None:
        raise HypertempoError(f"{purpose} needs the linear rule of ht.Pithon, and this model has a rule of its own.")
    return model.linear_form


class LinkModel(LinkProcess):
    """Links that flip by a rule of your own.

    Parameters
    ----------
    graph : networkx.Graph
    rate : callable
        ``rate(link, state, active, neighbours)`` is the rate at which `link` (a pair of labels, as in
        `links`) leaves `state` (0 or 1) when `active` of its `neighbours` adjacent links are on.
        It may return a number or a SymPy expression.

    Examples
    --------
    >>> def rate(link, state, active, neighbours):
    ...     return 1 if state else 0.1 + (active / neighbours) ** 2
    >>> ht.LinkModel(nx.complete_graph(4), rate)
    LinkModel(4 nodes, 6 links, rate)
    """

    def __init__(self, graph: nx.Graph | Network, rate: Callable[[Simplex, int, int, int], Parameter]) -> None:
        if not callable(rate):
            raise HypertempoError("rate must be a function rate(link, state, active, neighbours).")
        super().__init__(graph)
        self._name = getattr(rate, "__name__", type(rate).__name__)
        degrees = self.network.link_degree
        self._offsets = np.cumsum(degrees + 1) - degrees - 1
        size = 2 * int(np.sum(degrees + 1))
        job, remedy = f"Tabulating the {size:,} rates of this rule", "Use a sparser network, or Pithon."
        check_time(SECONDS_PER_RATE * size, job, remedy)
        check_memory(12 * size, job, remedy)
        # Tabulated at once: the model then cannot change under us, and it pickles even for a lambda.
        numbers: dict[Parameter, int] = {}

        def number(link: Simplex, state: int, active: int, neighbours: int) -> int:
            try:
                return numbers.setdefault(rate(link, state, active, neighbours), len(numbers))
            except (TypeError, LookupError, ArithmeticError) as error:
                raise HypertempoError(
                    f"rate(link={link!r}, state={state}, active={active}, neighbours={neighbours}) "
                    f"failed with {error!r}. It must return a rate for every such case."
                ) from error

        cases = zip(self.links, degrees.tolist(), strict=True)
        found = (number(link, s, k, n) for link, n in cases for k in range(n + 1) for s in (0, 1))
        self._which = np.fromiter(found, np.int32, size).reshape(-1, 2)
        self._rates = self._checked(list(numbers))

    def _checked(self, rates: list[Parameter]) -> list[Parameter]:
        rates = [self._checked_parameter("A flip rate", rate) for rate in rates]
        for number, rate in enumerate(rates):
            if rate.is_negative if isinstance(rate, sp.Expr) else rate < 0:
                row, state = np.argwhere(self._which == number)[0]
                link = np.searchsorted(self._offsets, row, side="right") - 1
                raise HypertempoError(
                    f"Link {self.links[link]!r} in state {state} with {row - self._offsets[link]} active "
                    f"neighbours has the negative rate {rate}. Rates must be 0 or more."
                )
        return rates

    @property
    def unset(self) -> set[str]:
        return symbol_names(*self._rates)

    def at(self, **values: Parameter) -> Self:
        """The same model with the named symbols replaced."""
        values = check_substitutions(values, self.unset)
        model = copy.copy(self)
        vars(model).pop("rate_table", None)
        model._rates = self._checked([substitute(rate, values) for rate in self._rates])
        return model

    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        return exact_rate(self._rates[self._which[self._offsets[link] + active, state]])

    @cached_property
    def rate_table(self) -> RateTable:
        if type(self).flip_rate is not LinkModel.flip_rate:  # a subclass has changed the rule
            return super().rate_table
        require_numbers(self.unset)
        return RateTable(self._offsets, np.array(self._rates, dtype=float)[self._which])

    def __repr__(self) -> str:
        return f"LinkModel({self.network}, {self._name})"


def exact_rate(rate: Parameter) -> sp.Expr:
    """`exact` for a rate that was computed in floats: what is within rounding of a short fraction is that fraction.

    Examples
    --------
    >>> exact_rate(0.1 + 0.2), exact_rate(1e-9)
    (3/10, 1/1000000000)
    """
    if isinstance(rate, sp.Expr):
        return rate.xreplace({x: exact_rate(float(x)) for x in rate.atoms(sp.Float)})
    short = Fraction(rate).limit_denominator(10**6)
    return sp.Rational(short) if isinstance(rate, float) and math.isclose(short, rate, rel_tol=1e-15) else exact(rate)
