"""Stationary formulas for one simplex, or for all simplices of an order."""

from typing import Any

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.selection import Labels, Selection
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.ratios import Ratio

QUANTITIES = ("activity", "deactivation_rate", "duration", "formation_rate", "dissolution_rate")


def activity(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """The share of time that all links of a simplex are active, the PITHON paper's Eq. 3.

    Exact. For `Pithon` it is the moment m(S) of the simplex's links, solved over the orbits of the network's
    symmetries; a link's is alpha on any network. For `LinkModel` it is a sum over the solution of πQ = 0.

    Parameters
    ----------
    model : Pithon or LinkModel
        Floats count as the fractions that they stand for. A value for sigma makes larger networks feasible.
    simplex : sequence of nodes, optional
    order : int, optional
        In place of `simplex`: the mean over all cliques of ``order + 1`` nodes.

    Raises
    ------
    LimitError
        If too many unknowns remain after symmetry.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3))
    >>> theory.activity(model, (0, 1, 2))
    alpha*(alpha*(1 - sigma) + sigma)*(2*alpha*(1 - sigma) + sigma)/(2 - sigma)
    >>> theory.activity(model.at(alpha=0.3, sigma=0.5), order=2)
    13/125
    """
    require_link_model(model)
    if model.is_uniform and Selection.of(simplex, order) == Selection(order=1):
        moments = Moments(model)  # all links have the same activity, so they need not be sorted into orbits
        return moments.expression(Ratio(moments.on))
    return _formula("activity", model, simplex, order)


def deactivation_rate(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """The mean rate φ at which an active simplex loses a link, the PITHON paper's Eq. 14.

    Exact: ``dissolution_rate / activity``. Over an order, each simplex counts by the time it is active.
    The arguments are those of `activity`.

    Examples
    --------
    >>> theory.deactivation_rate(ht.Pithon(nx.complete_graph(3)), order=2)
    3*(1 - sigma)/tau
    """
    return _formula("deactivation_rate", model, simplex, order)


def duration(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """The mean duration 1/φ of an interaction, the PITHON paper's Eq. 4.

    Exact. Over an order, the interactions of all its simplices are pooled. The arguments are those of `activity`.

    Examples
    --------
    >>> theory.duration(ht.Pithon(nx.complete_graph(3)), (0, 1, 2))
    tau/(3*(1 - sigma))
    >>> theory.duration(ht.Pithon.complete(4, alpha=0.3, tau=60, sigma=0.5), order=1)
    66
    """
    return _formula("duration", model, simplex, order)


def dissolution_rate(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """How many interactions of a simplex end per unit of time.

    Exact: ``activity / duration``. Over an order, the mean per simplex. The arguments are those of `activity`.

    Examples
    --------
    >>> theory.dissolution_rate(ht.Pithon(nx.complete_graph(3)), order=1)
    alpha*(1 - sigma)*(sigma + 2)/(tau*(2 - sigma))
    """
    return _formula("dissolution_rate", model, simplex, order)


def formation_rate(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """How many interactions of a simplex begin per unit of time.

    Exact. In the stationary state it equals `dissolution_rate`. An inactive simplex waits
    ``(1 - activity) / formation_rate`` on average. The arguments are those of `activity`.

    Examples
    --------
    >>> theory.formation_rate(ht.Pithon(nx.complete_graph(3), sigma=0), order=2)
    3*alpha**3/tau
    """
    return _formula("formation_rate", model, simplex, order)


def active_links(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> tuple[sp.Expr, ...]:
    """The probability that exactly j of a simplex's links are active, for j from 0 to all of them.

    Exact, by inclusion and exclusion over the moments of its subsets. The arguments are those of `activity`.

    Examples
    --------
    >>> theory.active_links(ht.Pithon(nx.complete_graph(3), sigma=0), (0, 1, 2))
    ((1 - alpha)**3, 3*alpha*(1 - alpha)**2, 3*alpha**2*(1 - alpha), alpha**3)
    """
    route, shares = _route(model, simplex, order)
    return tuple(map(route.expression, route.active_links(shares)))


def quantity_of(name: str, route: Any, shares: Any) -> Ratio:
    """One of `QUANTITIES`, from the averages that `Moments` or `Chains` provide."""
    if name == "activity":
        return route.activity(shares)
    flow = route.flow(shares)
    if name in ("formation_rate", "dissolution_rate"):
        return flow
    if not flow:
        raise HypertempoError(
            "This simplex never switches in the stationary state, so its interactions have no duration. "
            "Give its links a rate above 0 in both directions."
        )
    return route.activity(shares) / flow if name == "duration" else flow / route.activity(shares)


def _formula(name: str, model: LinkProcess, simplex: Labels | None, order: int | None) -> sp.Expr:
    route, shares = _route(model, simplex, order)
    return route.expression(quantity_of(name, route, shares))


def _route(model: LinkProcess, simplex: Labels | None, order: int | None) -> tuple[Any, Any]:
    require_link_model(model)
    selection = Selection.of(simplex, order)
    if not model.is_uniform:
        return Chains.of_simplices(model, selection)
    moments = Moments(model)
    return moments, moments.orbits.select(selection)
