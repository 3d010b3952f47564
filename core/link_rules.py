"""Links that flip by a rule of the user's own."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.link_models import LinkProcess, RateTable
from hypertempo.core.link_values import link_name
from hypertempo.core.network import Network
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact_rate,
    parameter,
    require_numbers,
    substitute,
    symbol_names,
)

if TYPE_CHECKING:
    import networkx as nx

SECONDS_PER_RATE = 1e-6  # one call of a rule


class LinkModel(LinkProcess):
    """Links that flip by a rule of your own.

    Parameters
    ----------
    graph : networkx.Graph
    rate : callable
        ``rate(link, state, active, neighbours)`` is the rate at which `link` (a pair of labels, as in
        `links`) leaves `state` (0 or 1) when `active` of its `neighbours` adjacent links are on.
        It may return a number or a SymPy expression. It sees more if it has further arguments, without
        defaults, by these names: `wedges`, the number of nodes that are actively linked to both ends, and
        `degrees`, the number of active links at each end, this one included.

    Examples
    --------
    >>> def rate(link, state, active, neighbours):
    ...     return 1 if state else 0.1 + (active / neighbours) ** 2
    >>> ht.LinkModel(nx.complete_graph(4), rate)
    LinkModel(4 nodes, 6 links, rate)
    >>> def closing(link, state, active, neighbours, wedges):
    ...     return 1 if state else 0.1 + wedges
    >>> theory.activity(ht.LinkModel(nx.complete_graph(3), closing), order=2)
    11/1341
    """

    def __init__(self, graph: nx.Graph | Network, rate: Callable[..., Parameter]) -> None:
        if not callable(rate):
            raise HypertempoError("rate must be a function rate(link, state, active, neighbours).")
        super().__init__(graph)
        self._name = getattr(rate, "__name__", type(rate).__name__)
        extras = _extra_arguments(rate)
        # A link's table has one axis for its active adjacent links, or else one for each end and one for the wedges.
        self._shapes = self._wedge_shapes() if extras else self.network.link_degree[:, None] + 1
        lengths = self._shapes.prod(axis=1)
        self._offsets = np.cumsum(lengths) - lengths
        size = 2 * int(lengths.sum())
        job, remedy = f"Tabulating the {size:,} rates of this rule", "Use a sparser network, or Pithon."
        check_time(SECONDS_PER_RATE * size, job, remedy)
        check_memory(12 * size, job, remedy)

        # Tabulated at once: the model then cannot change under us, and it pickles even for a lambda.
        numbers: dict[Parameter, int] = {}

        def number(*case: Any, **seen: Any) -> int:
            try:
                return numbers.setdefault(rate(*case, **seen), len(numbers))
            except (TypeError, LookupError, ArithmeticError) as error:
                named = dict(zip(("link", "state", "active", "neighbours"), case, strict=True)) | seen
                call = ", ".join(f"{name}={value!r}" for name, value in named.items())
                raise HypertempoError(
                    f"rate({call}) failed with {error!r}. It must return a rate for every such case."
                ) from error

        found = self._by_wedges(number, extras) if extras else self._by_count(number)
        self._which = np.fromiter(found, np.int32, size).reshape(-1, 2)
        self._rates = self._checked(list(numbers))

    def _by_count(self, number: Callable[..., int]) -> Iterator[int]:
        for link, neighbours in zip(self.links, self.network.link_degree.tolist(), strict=True):
            for active in range(neighbours + 1):
                yield number(link, 0, active, neighbours)
                yield number(link, 1, active, neighbours)

    def _wedge_shapes(self) -> IntArray:
        network = self.network
        triangles = np.bincount(network.links_of(network.simplices(2)).ravel(), minlength=network.n_links)
        return np.column_stack((network.degree[network.ends], triangles + 1))

    def _by_wedges(self, number: Callable[..., int], extras: list[str]) -> Iterator[int]:
        for link, (u_degree, v_degree, axis) in zip(self.links, self._shapes.tolist(), strict=True):
            neighbours, triangles = u_degree + v_degree - 2, axis - 1
            for at_u, at_v, wedges, state in product(range(u_degree), range(v_degree), range(axis), (0, 1)):
                # The rule is asked only about what can happen. An impossible case repeats a possible one.
                fewest = at_u + at_v + triangles - neighbours
                wedges = min(max(wedges, fewest), at_u, at_v)
                seen = {"wedges": wedges, "degrees": (at_u + state, at_v + state)}
                yield number(link, state, at_u + at_v, neighbours, **{name: seen[name] for name in extras})

    def _checked(self, rates: list[Parameter]) -> list[Parameter]:
        rates = [self._checked_parameter("A flip rate", parameter("A flip rate", rate)) for rate in rates]
        for number, rate in enumerate(rates):
            if rate.is_negative if isinstance(rate, sp.Expr) else rate < 0:
                row, state = np.argwhere(self._which == number)[0]
                link = int(np.searchsorted(self._offsets, row, side="right")) - 1
                active = sum(np.unravel_index(row - self._offsets[link], self._shapes[link])[:2])
                raise HypertempoError(
                    f"Link {link_name(self.network, link)} in state {state} with {active} active "
                    f"neighbours has the negative rate {rate}. Rates must be 0 or more."
                )
        return rates

    @property
    def _sees_wedges(self) -> bool:
        return self._shapes.shape[1] > 1

    @property
    def _has_own_rule(self) -> bool:
        """Whether a subclass has replaced the table."""
        return type(self).flip_rate is not LinkModel.flip_rate

    @property
    def unset(self) -> set[str]:
        return symbol_names(*self._rates)

    def at(self, **values: Parameter) -> Self:
        """The same model with the named symbols replaced."""
        values = check_substitutions(values, self.unset)
        model = copy.copy(self)
        for cached in ("rate_table", "link_kinds", "_tabulated"):
            vars(model).pop(cached, None)
        model._rates = self._checked([substitute(rate, values) for rate in self._rates])
        return model

    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        if self._sees_wedges:
            raise HypertempoError("This rule needs more than a count of active links. Use model.rate_in(link, active).")
        return exact_rate(self._rates[self._table(link)[active, state]])

    def rate_in(self, link: int, active: Collection[int]) -> sp.Expr:
        if not self._sees_wedges:
            return super().rate_in(link, active)
        u, v = self.network.ends[link].tolist()
        at_u, at_v = self.network.partners(u, active) - {v}, self.network.partners(v, active) - {u}
        return exact_rate(self._rates[self._table(link)[len(at_u), len(at_v), len(at_u & at_v), int(link in active)]])

    def _table(self, link: int) -> IntArray:
        """The numbers of one link's rates. The last axis is its state."""
        shape, first = self._shapes[link], self._offsets[link]
        return self._which[first : first + shape.prod()].reshape(*shape, 2)

    @cached_property
    def rate_table(self) -> RateTable:
        if self._has_own_rule:
            return super().rate_table
        require_numbers(self.unset)
        table = RateTable(self._offsets, np.array(self._rates, dtype=float)[self._which])
        if not self._sees_wedges:
            return table
        _, at_v, wedges = self._shapes.T
        return table._replace(strides=np.column_stack((at_v * wedges, wedges, np.ones_like(wedges))))

    @cached_property
    def link_kinds(self) -> IntArray | None:
        if self._has_own_rule:
            return super().link_kinds
        numbers: dict[Any, int] = {}
        kinds = np.empty(self.network.n_links, int)
        for link in range(len(kinds)):
            table = self._table(link)
            if self._sees_wedges:
                # A symmetry may swap two ends of equal degree, and the rule must not tell them apart.
                swapped = table.swapaxes(0, 1)
                if table.shape == swapped.shape and not np.array_equal(table, swapped):
                    return np.arange(len(kinds))
                table = swapped if table.shape[0] > table.shape[1] else table
            kinds[link] = numbers.setdefault((table.shape, table.tobytes()), len(numbers))
        return kinds if len(numbers) > 1 else None

    def __repr__(self) -> str:
        return f"LinkModel({self.network}, {self._name})"


def _extra_arguments(rate: Callable[..., Any]) -> list[str]:
    """Which of `wedges` and `degrees` the rule asks for."""
    try:
        arguments = inspect.signature(rate).parameters
    except ValueError:  # a built-in function
        return []
    required = [name for name, argument in arguments.items() if argument.default is argument.empty]
    return [name for name in required[4:] if name in ("wedges", "degrees")]
