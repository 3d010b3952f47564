"""The PITHON model: links that follow their adjacent links."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.arrays import IntArray
from hypertempo.core.attention import Attention
from hypertempo.core.errors import HypertempoError
from hypertempo.core.graphs import CompleteGraph
from hypertempo.core.link_models import LinkProcess, RateTable
from hypertempo.core.link_values import LinkValues, each, is_per_link, link_name, link_values, symbols_in, value_of
from hypertempo.core.network import Network
from hypertempo.core.parameters import Parameter, check_substitutions, exact, substitute
from hypertempo.core.presence import Presence
from hypertempo.core.rhythms import as_rhythm
from hypertempo.core.voter_rule import VoterRule

if TYPE_CHECKING:
    import networkx as nx

# Whether 0 is allowed, the bound above, and the remedy.
RANGES = {
    "alpha": (False, 1, "It is the share of time a link is active: choose 0 < alpha < 1."),
    "sigma": (True, 1, "It is the probability of copying: choose 0 <= sigma < 1."),
    **{name: (False, math.inf, f"It is a mean time: choose {name} > 0.") for name in ("tau", "tau0", "tau1")},
    **{name: (True, math.inf, f"It is a rate: choose {name} >= 0.") for name in ("coupling", "closure")},
}


class Pithon(LinkProcess):
    """The pairwise-induced temporal higher-order network on an underlying graph.

    A link leaves state s at rate ``(1 - sigma) / tau_s + sigma * coupling * f``, where f is the share
    of its adjacent links that are in the other state. A link with no adjacent link leaves at ``1 / tau_s``.

    Parameters
    ----------
    graph : networkx.Graph
        Undirected and simple, with labels of any hashable type.
    alpha, tau, sigma : optional
        Link activity, mean active time of an independent link, and collaborative strength. Each is a number or
        SymPy expression, a mapping from links to those, or a sequence in the order of `links`. One that is left
        out is the symbol of that name in `hypertempo.symbols`. The symbol N is the number of nodes, or the
        size of one of `ht.graphs`.
    tau0, tau1 : optional
        The mean inactive and active times, in place of `alpha` and `tau`.
    coupling : optional
        By default ``1/tau0 + 1/tau1``. It may be written in the symbols alpha, tau and sigma;
        ``(1 - alpha) / tau`` gives the PITHON paper's Eq. 16 as printed.
    attention : function or matrix, optional
        ``attention(link, other)`` is the weight of the adjacent link `other` in f. Only its ratios matter.
        A matrix, dense or sparse, has a row and a column for each of `links`. By default all weigh the same.
    rhythm : SymPy expression in t, or Rhythm, optional
        A periodic factor r(t): a link that redraws its state is active with probability ``alpha * r(t)``.
    presence : mapping, optional
        From nodes or links to lists of ``(start, end)``. Outside those the link, or every link of the node, is
        held inactive. One that is not named is always present.
    closure : optional
        The rate kappa, for all links or for each. An inactive link gains the rate ``kappa / (k - 1)`` from each
        node that is actively linked to both its ends and has k active links.

    Examples
    --------
    >>> ht.Pithon(nx.complete_graph(3)).at(alpha=0.3, tau=60)
    Pithon(3 nodes, 3 links, alpha=0.3, tau=60, sigma=sigma)
    >>> ht.Pithon(nx.path_graph(3), alpha={(0, 1): 0.1, (1, 2): 0.3}, tau=1, rhythm=1 + sp.sin(ht.symbols.t) / 2)
    Pithon(3 nodes, 2 links, alpha=<per link>, tau=1, sigma=sigma, rhythm=sin(t)/2 + 1)
    """

    def __init__(
        self,
        graph: nx.Graph | Network,
        *,
        alpha: LinkValues = None,
        tau: LinkValues = None,
        sigma: LinkValues = None,
        tau0: LinkValues = None,
        tau1: LinkValues = None,
        coupling: LinkValues = None,
        attention: Any = None,
        rhythm: Any = None,
        presence: Any = None,
        closure: LinkValues = 0,
    ) -> None:
        super().__init__(graph)
        times = {"alpha": alpha, "tau": tau}
        if tau0 is not None or tau1 is not None:
            if alpha is not None or tau is not None:
                raise HypertempoError("Give either alpha and tau, or tau0 and tau1: each pair fixes the other.")
            times = {"tau0": tau0, "tau1": tau1}
        given = {}
        for name, value in {**times, "sigma": sigma}.items():
            given[name] = getattr(symbols, name) if value is None else self._checked_values(name, value)
        if coupling is not None:
            given["coupling"] = self._checked_values("coupling", coupling)
        size, rhythm = self.network.symbol_values, as_rhythm(rhythm)
        if attention is not None:
            attention = Attention.of(attention, self.network).at(size)
            if attention.is_even:
                attention = None
        if rhythm is not None:
            rhythm = rhythm.at(size)
        if presence is not None:
            presence = Presence.of(presence, self.network) or None
        closure = self._checked_values("closure", 0 if closure is None else closure)
        self._rule = VoterRule(
            self.network, given, attention=attention, rhythm=rhythm, presence=presence, closure=closure
        )
        if coupling is not None:
            self._check_range("coupling", self.coupling)
        self._check_rhythm()
        if self._has_own_rule and (self._rule.attention or self._rule.rhythm or self._rule.presence or closure):
            raise HypertempoError("A subclass with its own flip_rate takes no attention, rhythm, presence or closure.")

    @classmethod
    def complete(cls, size: Parameter, **parameters: Any) -> Self:
        """The model on the complete graph of `size` nodes, which may be symbolic or very large."""
        return cls(CompleteGraph(size), **parameters)

    def _checked_values(self, name: str, given: Any) -> LinkValues:
        values = link_values(name, given, self.network)
        if symbols_in(values):
            values = link_values(name, each(partial(self._checked_parameter, name), values), self.network)
        self._check_range(name, values)
        return values

    def _check_range(self, name: str, values: LinkValues) -> None:
        from_zero, bound, remedy = RANGES[name]

        def outside(value: Parameter) -> bool:
            # With symbols a comparison may stay undecided, and only a certain one refuses.
            return True in (value < 0 if from_zero else value <= 0, value >= bound)

        suspects: Any = [0]
        if is_per_link(values):
            suspects = range(len(values)) if values.dtype == object else [values.argmin(), values.argmax()]
        for link in suspects:
            if outside(value := value_of(values, link)):
                raise HypertempoError(f"{name} = {value}{self._where(values, link)} is out of range. {remedy}")

    def _check_rhythm(self) -> None:
        rhythm = self._rule.rhythm
        if rhythm is None or rhythm.unset:
            return
        known, (time, peak) = self.alpha, rhythm.extremes[1]
        if symbols_in(known):
            known = each(lambda x: 0 if symbols_in(x) else x, known)
        link = int(np.argmax(np.asarray(known, float)))
        if (chance := float(value_of(known, link)) * peak) > 1 + 1e-12:
            where = self._where(self.alpha, link)
            raise HypertempoError(
                f"alpha * rhythm is a probability, but it is {chance:.4g}{where} at t = {time:.6g}. "
                "Lower alpha or the rhythm's peak."
            )

    def _where(self, values: LinkValues, link: int) -> str:
        return f" on the link {link_name(self.network, link)}" if is_per_link(values) else ""

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""
        rule = self._rule
        extras = {"attention": rule.attention, "rhythm": rule.rhythm, "presence": rule.presence}
        if is_per_link(rule.closure) or rule.closure != 0:
            extras["closure"] = rule.closure
        return {**rule.parameters, **{name: value for name, value in extras.items() if value is not None}}

    def _values(self, name: str) -> LinkValues:
        """A parameter as it was given, or else as it follows from the others."""
        given = self._rule.parameters
        if name in given and name != "coupling":
            return given[name]
        if not any(map(is_per_link, given.values())):
            return self._rule.exact_parameters()[name]
        return link_values(name, [self._rule.exact_parameters(i)[name] for i in range(len(self.links))], self.network)

    @property
    def alpha(self) -> LinkValues:
        return self._values("alpha")

    @property
    def tau(self) -> LinkValues:
        return self._values("tau")

    @property
    def sigma(self) -> LinkValues:
        return self._values("sigma")

    @property
    def tau0(self) -> LinkValues:
        return each(exact, self._values("tau0"))

    @property
    def tau1(self) -> LinkValues:
        return each(exact, self._values("tau1"))

    @property
    def coupling(self) -> LinkValues:
        return self._values("coupling")

    @property
    def closure(self) -> LinkValues:
        return self._rule.closure

    @property
    def unset(self) -> set[str]:
        return set(self._rule.unset)

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        """Those that all links share."""
        given = {**self._rule.parameters, "kappa": self.closure}
        own = {name: value for name, value in given.items() if not is_per_link(value) and name != "coupling"}
        if not any(is_per_link(given.get(name)) for name in ("alpha", "tau", "tau0", "tau1")):
            own |= {name: getattr(self, name) for name in ("alpha", "tau", "tau0", "tau1")}
        return super().symbol_values | own

    def at(self, **values: Any) -> Self:
        """The same model with arguments or symbols set by name. An unknown name is an error."""
        arguments = {*self._rule.parameters, "coupling", "attention", "rhythm", "presence", "closure"}
        replaced = {name: value for name, value in values.items() if name in arguments}
        # A scalar for an argument also sets the symbol of that name. Anything else only replaces the argument.
        scalars = {name: x for name, x in values.items() if name not in replaced or _is_scalar(name, x)}
        symbolic = check_substitutions(scalars, self.unset | arguments)
        symbolic = {name: value for name, value in symbolic.items() if name in self.unset}
        given = {}
        for name, old in self.parameters.items():
            # The coupling keeps following alpha, tau and sigma.
            known = {key: x for key, x in symbolic.items() if name != "coupling" or key not in self._rule.parameters}
            if name in ("attention", "rhythm"):
                given[name] = old.at(known)
            else:
                given[name] = each(partial(substitute, values=known), old) if symbols_in(old) & set(known) else old
        return type(self)(self.network.at(symbolic), **given | replaced)

    @property
    def _has_own_rule(self) -> bool:
        """Whether a subclass has replaced Eq. 8, from which the voter rule is derived."""
        return type(self).flip_rate is not Pithon.flip_rate

    @property
    def voter_rule(self) -> VoterRule | None:
        return None if self._has_own_rule else self._rule

    @property
    def link_kinds(self) -> IntArray | None:
        return super().link_kinds if self._has_own_rule else self._rule.kinds

    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        if self._rule.attention or self._rule.rhythm or self._rule.has_closure:
            raise HypertempoError("This rule needs more than a count of active links. Use model.rate_in(link, active).")
        share = sp.Rational(active, int(self.network.link_degree[link]) or 1)
        return self._equation_8(link, state, share, sp.S.One)

    def rate_in(self, link: int, active: Collection[int]) -> sp.Expr:
        rule, network, state = self._rule, self.network, int(link in active)
        if not (rule.attention or rule.rhythm or rule.presence or rule.has_closure):
            return super().rate_in(link, active)
        if rule.presence or (rule.rhythm and rule.rhythm.formula is None):
            raise HypertempoError("Presence and a rhythm in steps have no formula. Use hypertempo.numerics.")
        others = network.adjacent_links(link)
        shares = rule.attention.shares(link) if rule.attention else {j: sp.Rational(1, len(others)) for j in others}
        share = sp.Add(*(weight for other, weight in shares.items() if other in active))
        rate = self._equation_8(link, state, share, rule.rhythm.formula if rule.rhythm else sp.S.One)
        if not state:
            u, v = network.ends[link].tolist()
            for node in network.partners(u, active) & network.partners(v, active):
                rate += exact(value_of(rule.closure, link)) / (len(network.partners(node, active)) - 1)
        return rate

    def _equation_8(self, link: int, state: int, active_share: sp.Expr, rhythm: sp.Expr) -> sp.Expr:
        """The paper's rate itself, not the voter form, so that each can check the other."""
        kind = 0 if self._rule.kinds is None else int(self._rule.kinds[link])
        if kind not in self._exact_parameters:
            self._exact_parameters[kind] = self._rule.exact_parameters(link)
        own = self._exact_parameters[kind]
        sigma = own["sigma"] if self.network.link_degree[link] else 0
        if state:
            intrinsic, differing = 1 / own["tau1"] + (1 - rhythm) / own["tau0"], 1 - active_share
        else:
            intrinsic, differing = rhythm / own["tau0"], active_share
        return (1 - sigma) * intrinsic + sigma * own["coupling"] * differing

    @cached_property
    def _exact_parameters(self) -> dict[int, dict[str, sp.Expr]]:
        """Those of each kind of link that has been asked for."""
        return {}

    @cached_property
    def rate_table(self) -> RateTable:
        if self._has_own_rule:
            return super().rate_table
        return RateTable.of_rule(self._rule)

    def _identity(self) -> tuple[Any, ...]:
        rule = self._rule
        values = (each(exact, x) for x in (self.alpha, self.tau, self.sigma, self.coupling, self.closure))
        numbers = (tuple(x) if is_per_link(x) else x for x in values)
        return type(self), self.network, rule.attention, rule.rhythm, rule.presence, *numbers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pithon) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={'<per link>' if is_per_link(x) else x}" for name, x in self.parameters.items())
        return f"{type(self).__name__}({self.network}, {values})"


def _is_scalar(name: str, value: Any) -> bool:
    return name in RANGES and value is not None and (isinstance(value, str) or not np.iterable(value))
