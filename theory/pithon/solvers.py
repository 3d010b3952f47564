"""Which models have formulas, from which equations, and how each quantity follows from the averages of their solver."""

from collections.abc import Collection
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.families import Family, InfiniteRing, infinite_error
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.selection import Selection
from hypertempo.theory.pithon import harmonics
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.orbits import Orbits, Weights
from hypertempo.theory.pithon.ratios import Ratio

Solver = Moments | Chains


def require_formulas(model: LinkProcess) -> None:
    require_link_model(model)
    if model.presence or (model.rhythm and model.rhythm.formula is None):
        raise HypertempoError("Presence and a rhythm in steps have no formula. Use hypertempo.numerics.")
    if model.rhythm and model.linear_form is None:
        raise HypertempoError("A rhythm together with closure has no formula. Use hypertempo.numerics.")


def require_steady(model: LinkProcess, what: str) -> None:
    require_formulas(model)
    if model.rhythm:
        raise HypertempoError(f"{what} has no formula under a rhythm. Use hypertempo.numerics.")


def orbits_of(model: LinkProcess, radius: int | None = None) -> Orbits:
    require_formulas(model)
    if isinstance(model.network, InfiniteRing):
        raise infinite_error()
    return Orbits(model, radius=radius, prune=True)


def solver_for(orbits: Orbits, wanted: Collection[int], flows: bool = False) -> Solver:
    """The moment equations where they close, and otherwise Q."""
    if orbits.model.linear_form is None:
        return Chains(orbits, wanted)
    return Moments(orbits, wanted, flows)


def quantity_of(name: str, solver: Solver, shares: Weights) -> Ratio:
    """A quantity over all time. Rates per interaction, and their reciprocals, are ratios of means."""
    if name == "activity":
        return harmonics.mean(solver.combination(shares))
    flow = harmonics.mean(solver.flow(shares))
    if name in ("formation_rate", "dissolution_rate"):
        return flow
    return per_interaction(name, harmonics.mean(solver.combination(shares)), flow)


def per_interaction(name: str, activity: Any, flow: Any) -> Any:
    """The duration, the mean gap or the deactivation rate."""
    if not flow:
        raise HypertempoError(
            "This simplex never switches in the stationary state, so its interactions have no duration. "
            "Give its links a rate above 0 in both directions."
        )
    if name == "deactivation_rate":
        return flow / activity
    return (activity if name == "duration" else 1 - activity) / flow


def whole_component_rate(model: LinkProcess, selection: Selection) -> sp.Expr | None:
    """The deactivation rate of simplices that are whole components, if they share one. Otherwise None.

    Such a simplex is active in one state only, in which copying changes nothing. So the rate needs no moment.
    """
    rule, network, kinds = model.voter_rule, model.network, model.link_kinds
    if rule is None or rule.rhythm:
        return None
    count, nodes = selection.count(network), selection.order + 1
    if isinstance(network, Family):
        if network.n_nodes != nodes:
            return None
    elif count * nodes > network.n_nodes or (network.degree[selection.members(network)] >= nodes).any():
        return None

    def ending(link: int) -> sp.Expr:
        form = rule.exact_form(link)
        return form.off * (form.lone_rate if nodes == 2 else form.rate * form.redraw)

    if kinds is None:
        return selection.n_links * ending(0)
    links = network.links_of(selection.members(network))
    if (np.sort(kinds[links]) != np.sort(kinds[links[0]])).any():
        return None
    _, first, counts = np.unique(kinds[links[0]], return_index=True, return_counts=True)
    return sp.Add(*(n * ending(link) for link, n in zip(links[0, first].tolist(), counts.tolist(), strict=True)))
