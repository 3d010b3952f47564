"""What a model in which links switch on and off says about itself."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray, ranges
from hypertempo.core.errors import HypertempoError
from hypertempo.core.models import Model, require_model
from hypertempo.core.network import Network, Simplex
from hypertempo.core.parameters import Parameter, require_constant, require_numbers, substitute
from hypertempo.core.selection import Selection
from hypertempo.core.voter_rule import VoterForm, VoterRule

if TYPE_CHECKING:
    import networkx as nx

    from hypertempo.core.presence import Presence
    from hypertempo.core.rhythms import Rhythm


class RateTable(NamedTuple):
    """Every flip rate, as floats. Link l leaves state s at the sum of four terms, and an empty array adds none.

    1. ``rates[offsets[l] + k, s]``, with k the number of active adjacent links. With `strides`, k is
       ``strides[l] @ (other active links at the first end, at the second, active wedges that l would close)``.
    2. ``pulls[i]`` for each adjacent link in the other state, with i its place in `Network.line_graph`.
    3. For s = 0, ``closure[l] / (k_w - 1)`` for each node w of active degree k_w that is actively linked to both ends.
    4. ``driven[l] * r(t)`` for s = 0, and minus that for s = 1.
    """

    offsets: IntArray
    rates: FloatArray
    strides: IntArray = np.empty((0, 3), np.int64)
    pulls: FloatArray = np.empty(0)
    closure: FloatArray = np.empty(0)
    driven: FloatArray = np.empty(0)

    @classmethod
    def of_rule(cls, rule: VoterRule) -> RateTable:
        form, degrees = rule.floats, rule.network.link_degree
        redrawing, copying = form.rate * form.redraw, form.rate * form.copy
        extras: dict[str, Any] = {"closure": rule.closure_floats} if rule.has_closure else {}
        own = np.column_stack((redrawing * form.on, redrawing * form.off))
        if rule.rhythm is not None:
            extras["driven"], own = redrawing * form.on, np.column_stack((np.zeros_like(redrawing), redrawing))
        if rule.attention is not None:
            extras["pulls"] = np.repeat(copying, degrees) * rule.attention.share_floats
            copying = np.zeros_like(copying)
        # Links of one kind and degree share their rows.
        key = degrees if rule.kinds is None else rule.kinds * (degrees.max() + 1) + degrees
        _, first, block = np.unique(key, return_index=True, return_inverse=True)
        lengths = degrees[first] + 1
        link, active = np.repeat(first, lengths), ranges(np.zeros_like(first), lengths)
        differing = np.column_stack((active, degrees[link] - active)) / np.maximum(degrees[link], 1)[:, None]
        return cls((np.cumsum(lengths) - lengths)[block], own[link] + copying[link, None] * differing, **extras)

    @property
    def by_count(self) -> bool:
        """Whether a rate depends only on the link's state and its number of active adjacent links."""
        return not any(map(len, (self.strides, self.pulls, self.closure, self.driven)))


class LinkProcess(Model):
    """A network whose links flip. `rate_in` defines the model, and engines use `voter_rule` where there is one."""

    dynamics = "flips"

    def __init__(self, graph: nx.Graph | Network) -> None:
        self._network = Network.from_graph(graph)
        if not self._network.count_simplices(1):
            raise HypertempoError("The graph has no links, so nothing can be active. Add at least one link.")

    def _checked_parameter(self, name: str, value: Parameter) -> Parameter:
        """`value`, which must be constant in time, with the network's size in place of N."""
        require_constant(name, value)
        return substitute(value, self.network.symbol_values)

    @abstractmethod
    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        """The exact rate at which link number `link` leaves `state` with `active` adjacent links on."""

    def rate_in(self, link: int, active: Collection[int]) -> sp.Expr:
        """The exact rate at which link number `link` flips while just the links `active` are on."""
        count = sum(other in active for other in self.network.adjacent_links(link))
        return self.flip_rate(link, int(link in active), count)

    @cached_property
    def _tabulated(self) -> LinkProcess:
        """`flip_rate` as a table, for a subclass that gives nothing else."""
        from hypertempo.core.link_rules import LinkModel

        number = {link: i for i, link in enumerate(self.links)}
        return LinkModel(self.network, lambda link, state, active, _: self.flip_rate(number[link], state, active))

    @property
    def rate_table(self) -> RateTable:
        return self._tabulated.rate_table

    @property
    def link_kinds(self) -> IntArray | None:
        """A number for each link, such that a symmetry of the network that keeps them keeps the rates. None: all 0."""
        return self._tabulated.link_kinds

    @property
    def voter_rule(self) -> VoterRule | None:
        """The rates as a noisy voter model, perhaps with closure. None for any other rule."""
        return None

    @property
    def linear_form(self) -> VoterRule | None:
        """`voter_rule` where it is linear, so that the moments close, and otherwise None."""
        rule = self.voter_rule
        return None if rule is None or rule.has_closure else rule

    @property
    def is_uniform(self) -> bool:
        """Whether this is the paper's model: linear, steady, and the same on every link."""
        return self.voter_rule is not None and self.voter_rule.is_uniform

    @cached_property
    def voter_floats(self) -> VoterForm:
        """The one voter form of a uniform model, in floats."""
        require_numbers(self.unset)
        return VoterForm(*map(float, require_uniform(self, "This")))

    @property
    def rhythm(self) -> Rhythm | None:
        return None if self.voter_rule is None else self.voter_rule.rhythm

    @property
    def presence(self) -> Presence | None:
        return None if self.voter_rule is None else self.voter_rule.presence

    @property
    def forgetting_rate(self) -> float:
        """The least rate at which a link redraws its state, whatever the other links do."""
        if self.voter_rule is not None:
            form = self.voter_rule.floats
            return float(np.min(form.rate * form.redraw))
        table = self.rate_table
        return float(np.minimum.reduceat(table.rates, table.offsets).sum(axis=1).min())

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
        return self.network.symbol_values

    @property
    def simplices_alike(self) -> bool:
        """Whether all simplices of an order behave alike, by symmetry."""
        return self.network.is_complete and self.link_kinds is None

    def representatives(self, selection: Selection) -> IntArray:
        """The rows of node numbers whose mean is that of `selection`. Where all are alike, one stands for them."""
        if not self.simplices_alike:
            return selection.members(self.network)
        selection.count(self.network)  # refuses a simplex or an order that the network lacks
        return self.network.first_linked_nodes(selection.order + 1)[None]


def require_link_model(model: Any) -> None:
    require_model(model, "flips", remedy="For a graph, use ht.Pithon(graph); for a record, hypertempo.measure.")


def require_linear(model: Any, purpose: str) -> VoterRule:
    """The linear form of a model that must have one."""
    require_link_model(model)
    if model.linear_form is None:
        raise HypertempoError(f"{purpose} needs the linear rule of ht.Pithon, without closure or a rule of your own.")
    return model.linear_form


def require_uniform(model: Any, purpose: str) -> VoterForm:
    """The exact voter form of a model that must be the paper's."""
    rule = require_linear(model, purpose)
    if not rule.is_uniform:
        raise HypertempoError(f"{purpose} needs equal links, with no attention, rhythm or presence.")
    return rule.exact_form()
