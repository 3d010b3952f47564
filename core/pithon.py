"""The PITHON model: links that follow their adjacent links."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.graphs import CompleteGraph
from hypertempo.core.link_models import LinkProcess, RateTable, VoterForm
from hypertempo.core.network import Network
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    require_numbers,
    substitute,
    symbol_names,
)

if TYPE_CHECKING:
    import networkx as nx

# Whether 0 is allowed, the bound above, and the remedy.
RANGES = {
    "alpha": (False, 1, "It is the share of time a link is active: choose 0 < alpha < 1."),
    "sigma": (True, 1, "It is the probability of copying: choose 0 <= sigma < 1."),
    **{name: (False, math.inf, f"It is a mean time: choose {name} > 0.") for name in ("tau", "tau0", "tau1")},
    "coupling": (True, math.inf, "It is a rate: choose coupling >= 0."),
}


class Pithon(LinkProcess):
    """The pairwise-induced temporal higher-order network on an underlying graph.

    A link leaves state s at rate ``(1 - sigma) / tau_s + sigma * coupling * f``, where f is the share
    of its adjacent links that are in the other state. A link with no adjacent link leaves at ``1 / tau_s``.

    Parameters
    ----------
    graph : networkx.Graph
        Undirected and simple, with labels of any hashable type.
    alpha, tau, sigma : number or SymPy expression, optional
        Link activity, mean active time of an independent link, and collaborative strength.
        One that is left out is the symbol of that name in `hypertempo.symbols`. The symbol N is the number of nodes.
    tau0, tau1 : number or SymPy expression, optional
        The mean inactive and active times, in place of `alpha` and `tau`.
    coupling : number or SymPy expression, optional
        By default ``1/tau0 + 1/tau1``. It may be written in the symbols alpha, tau and sigma;
        ``(1 - alpha) / tau`` gives the PITHON paper's Eq. 16 as printed.

    Examples
    --------
    >>> ht.Pithon(nx.complete_graph(3)).at(alpha=0.3, tau=60)
    Pithon(3 nodes, 3 links, alpha=0.3, tau=60, sigma=sigma)
    """

    def __init__(
        self,
        graph: nx.Graph | Network,
        *,
        alpha: Parameter = None,
        tau: Parameter = None,
        sigma: Parameter = None,
        tau0: Parameter = None,
        tau1: Parameter = None,
        coupling: Parameter = None,
    ) -> None:
        super().__init__(graph)
        times = {"alpha": alpha, "tau": tau}
        if tau0 is not None or tau1 is not None:
            if alpha is not None or tau is not None:
                raise HypertempoError("Give either alpha and tau, or tau0 and tau1: each pair fixes the other.")
            times = {"tau0": tau0, "tau1": tau1}
        self._given = {}
        for name, value in {**times, "sigma": sigma}.items():
            if value is None:
                self._given[name] = getattr(symbols, name)
            else:
                self._given[name] = _in_range(name, self._checked_parameter(name, value))
        if coupling is not None:
            self._given["coupling"] = self._checked_parameter("coupling", coupling)
            _in_range("coupling", self.coupling)

    @classmethod
    def complete(
        cls,
        size: Parameter,
        *,
        alpha: Parameter = None,
        tau: Parameter = None,
        sigma: Parameter = None,
        tau0: Parameter = None,
        tau1: Parameter = None,
        coupling: Parameter = None,
    ) -> Self:
        """The model on the complete graph of `size` nodes, which may be symbolic or very large."""
        graph = CompleteGraph(size)
        return cls(graph, alpha=alpha, tau=tau, sigma=sigma, tau0=tau0, tau1=tau1, coupling=coupling)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The keyword arguments that build this model again."""
        return dict(self._given)

    @property
    def alpha(self) -> Parameter:
        return self._given["alpha"] if "alpha" in self._given else self.tau1 / (exact(self.tau0) + self.tau1)

    @property
    def tau(self) -> Parameter:
        return self._given["tau" if "tau" in self._given else "tau1"]

    @property
    def sigma(self) -> Parameter:
        return self._given["sigma"]

    @property
    def tau0(self) -> sp.Expr:
        if "tau0" in self._given:
            return exact(self._given["tau0"])
        return self.tau1 * (1 - exact(self.alpha)) / exact(self.alpha)

    @property
    def tau1(self) -> sp.Expr:
        return exact(self.tau)

    @property
    def coupling(self) -> Parameter:
        if "coupling" not in self._given:
            return self._intrinsic_rate
        return substitute(self._given["coupling"], self._own_values)

    @cached_property
    def _intrinsic_rate(self) -> sp.Expr:
        return 1 / (self.tau1 * (1 - exact(self.alpha)))

    @property
    def unset(self) -> set[str]:
        return symbol_names(self.alpha, self.tau, self.sigma, self.coupling) | self.network.unset

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        return super().symbol_values | self._own_values

    @property
    def _own_values(self) -> dict[str, Parameter]:
        return {name: getattr(self, name) for name in ("alpha", "tau", "sigma", "tau0", "tau1")}

    def at(self, **values: Parameter) -> Self:
        """The same model with parameters or symbols set by name. An unknown name is an error."""
        values = check_substitutions(values, {*self._given, *self.unset, "coupling"})
        symbolic = {name: value for name, value in values.items() if name in self.unset}
        given = {name: substitute(value, symbolic) for name, value in self._given.items()}
        if "coupling" in given:  # it keeps following alpha, tau and sigma
            others = {name: value for name, value in symbolic.items() if name not in given}
            given["coupling"] = substitute(self._given["coupling"], others)
        given |= {name: value for name, value in values.items() if name in {*given, "coupling"}}
        return type(self)(self.network.at(values), **given)

    @property
    def _has_own_rule(self) -> bool:
        """Whether a subclass has replaced Eq. 8, from which the shortcuts below are derived."""
        return type(self).flip_rate is not Pithon.flip_rate

    @cached_property
    def linear_form(self) -> VoterForm | None:
        if self._has_own_rule:
            return None
        alpha, sigma, intrinsic = exact(self.alpha), exact(self.sigma), self._intrinsic_rate
        boost = sp.cancel(exact(self.coupling) / intrinsic) if "coupling" in self._given else 1
        total = 1 - sigma + sigma * boost
        return VoterForm(intrinsic * total, sigma * boost / total, (1 - sigma) / total, alpha, 1 - alpha, intrinsic)

    def flip_rate(self, link: int, state: int, active: int) -> sp.Expr:
        neighbours = int(self.network.link_degree[link])
        if not neighbours:
            return 1 / (self.tau1 if state else self.tau0)
        own, pull = self._rate_terms
        return own[state] + pull * sp.Rational(neighbours - active if state else active, neighbours)

    @cached_property
    def rate_table(self) -> RateTable:
        if self._has_own_rule:
            return super().rate_table
        require_numbers(self.unset)
        own, pull = self._rate_terms
        degrees, which = np.unique(self.network.link_degree, return_inverse=True)  # equal degrees share rows
        blocks = [
            np.array(own, float) + float(pull) / n * np.column_stack((np.arange(n + 1), np.arange(n, -1, -1)))
            if n
            else 1 / np.array([[self.tau0, self.tau1]], float)
            for n in degrees
        ]
        return RateTable((np.cumsum(degrees + 1) - degrees - 1)[which], np.concatenate(blocks))

    @cached_property
    def _rate_terms(self) -> tuple[tuple[sp.Expr, sp.Expr], sp.Expr]:
        """Eq. 8 itself, not the voter form, so that each can check the other."""
        sigma = exact(self.sigma)
        return ((1 - sigma) / self.tau0, (1 - sigma) / self.tau1), sigma * exact(self.coupling)

    def _identity(self) -> tuple[Any, ...]:
        return type(self), self.network, *(exact(x) for x in (self.alpha, self.tau, self.sigma, self.coupling))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pithon) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self._given.items())
        return f"{type(self).__name__}({self.network}, {values})"


def _in_range(name: str, value: Parameter) -> Parameter:
    from_zero, bound, remedy = RANGES[name]
    too_low = value < 0 if from_zero else value <= 0
    # With symbols a comparison may stay undecided, and only a certain one refuses.
    if True in (too_low, value >= bound):
        raise HypertempoError(f"{name} = {value} is out of range. {remedy}")
    return value
