"""Long-run formulas for one simplex, for all simplices of an order, and for other sets of links."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from math import comb

import sympy as sp

from hypertempo.core.families import InfiniteRing
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.parameters import Parameter, exact, parameter
from hypertempo.core.selection import Labels, LinkSet, Selection, Wedges
from hypertempo.theory.pithon import harmonics
from hypertempo.theory.pithon.readable import factored
from hypertempo.theory.pithon.ring import ring_moment, ring_quantity
from hypertempo.theory.pithon.solvers import orbits_of, quantity_of, require_formulas, solver_for, whole_component_rate

QUANTITIES = ("activity", "deactivation_rate", "duration", "formation_rate", "dissolution_rate")


def activity(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, t: Parameter = None
) -> sp.Expr:
    """The share of time that all links of a simplex are active, the PITHON paper's Eq. 3.

    Exact. For a linear model it is the moment m(S) of the simplex's links, solved over the orbits of the network's
    symmetries. With closure, or for a `LinkModel`, it is a sum over the solution of πQ = 0.

    Parameters
    ----------
    model : Pithon or LinkModel
        Floats count as the fractions that they stand for. A value for sigma makes larger networks feasible.
    simplex : sequence of nodes, optional
    order : int, optional
        In place of `simplex`: the mean over all cliques of ``order + 1`` nodes.
    t : number or SymPy expression, optional
        Under a rhythm, the time, such as ``ht.symbols.t``. By default, the mean over time.

    Returns
    -------
    SymPy expression

    Raises
    ------
    LimitError
        If too many unknowns remain after symmetry.

    References
    ----------
    The manual, PITHON: derivations, the moments close.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3))
    >>> theory.activity(model, (0, 1, 2))
    alpha*(alpha*(1 - sigma) + sigma)*(2*alpha*(1 - sigma) + sigma)/(2 - sigma)
    >>> theory.activity(model.at(alpha=0.3, sigma=0.5), order=2)
    13/125
    >>> theory.activity(model.at(alpha=0.5, tau=1, sigma=0.5, rhythm=1 + sp.sin(ht.symbols.t)), order=1, t=ht.symbols.t)
    sin(t)/4 - cos(t)/4 + 1/2
    """
    return _formula("activity", model, simplex, order, t)


def deactivation_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, t: Parameter = None
) -> sp.Expr:
    """The mean rate φ at which an active simplex loses a link, the PITHON paper's Eq. 14.

    Exact: ``dissolution_rate / activity``. Over an order, each simplex counts by the time it is active.

    Parameters
    ----------
    model, simplex, order, t
        As for `activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, durations and event rates.

    Examples
    --------
    >>> theory.deactivation_rate(ht.Pithon(nx.complete_graph(3)), order=2)
    3*(1 - sigma)/tau
    """
    return _formula("deactivation_rate", model, simplex, order, t)


def duration(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """The mean duration 1/φ of an interaction, the PITHON paper's Eq. 4.

    Exact. The interactions of all times, and of all simplices of an order, are pooled.

    Parameters
    ----------
    model, simplex, order
        As for `activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, durations and event rates.

    Examples
    --------
    >>> theory.duration(ht.Pithon(nx.complete_graph(7)), order=6)
    tau/(21*(1 - sigma))
    >>> theory.duration(ht.Pithon.complete(4, alpha=0.3, tau=60, sigma=0.5), order=1)
    66
    """
    return _formula("duration", model, simplex, order)


def mean_gap(model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None) -> sp.Expr:
    """The mean time from the end of a simplex's interaction to the start of its next.

    Exact: ``(1 - activity) / formation_rate``. Gaps are pooled as in `duration`.

    Parameters
    ----------
    model, simplex, order
        As for `activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, durations and event rates.

    Examples
    --------
    >>> theory.mean_gap(ht.Pithon(nx.path_graph(2)), (0, 1))
    tau*(1 - alpha)/alpha
    """
    return _formula("mean_gap", model, simplex, order)


def dissolution_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, t: Parameter = None
) -> sp.Expr:
    """How many interactions of a simplex end per unit of time.

    Exact. Over an order, the mean per simplex.

    Parameters
    ----------
    model, simplex, order, t
        As for `activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, durations and event rates.

    Examples
    --------
    >>> theory.dissolution_rate(ht.Pithon(nx.complete_graph(3)), order=1)
    alpha*(1 - sigma)*(sigma + 2)/(tau*(2 - sigma))
    """
    return _formula("dissolution_rate", model, simplex, order, t)


def formation_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, t: Parameter = None
) -> sp.Expr:
    """How many interactions of a simplex begin per unit of time.

    Exact: `dissolution_rate` plus the derivative of `activity` by time, whose mean is 0.

    Parameters
    ----------
    model, simplex, order, t
        As for `activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, durations and event rates.

    Examples
    --------
    >>> theory.formation_rate(ht.Pithon(nx.complete_graph(3), sigma=0), order=2)
    3*alpha**3/tau
    """
    return _formula("formation_rate", model, simplex, order, t)


def active_links(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, t: Parameter = None
) -> tuple[sp.Expr, ...]:
    """The probability that exactly j of a simplex's links are active, for j from 0 to all of them.

    Exact, by inclusion and exclusion over the moments of its subsets.

    Parameters
    ----------
    model, simplex, order, t
        As for `activity`.

    Returns
    -------
    tuple of SymPy expressions

    Examples
    --------
    >>> theory.active_links(ht.Pithon(nx.complete_graph(3), sigma=0), (0, 1, 2))
    ((1 - alpha)**3, 3*alpha*(1 - alpha)**2, 3*alpha**2*(1 - alpha), alpha**3)
    """
    selection, t = Selection.of(simplex, order), checked_instant(t)
    require_formulas(model)
    if isinstance(model.network, InfiniteRing):
        active = ring_quantity("activity", model, selection)
        return 1 - active, active
    orbits = orbits_of(model)
    layer = orbits.select(selection)
    subsets = dict(layer)  # the mean number of subsets in each orbit
    for removals in range(1, selection.n_links + 1):
        below: Counter[int] = Counter()
        for orbit, count in layer.items():
            for rest in orbits.subsets(orbit):
                below[rest] += count * Fraction(1, removals)
        subsets |= below
        layer = below
    solver = solver_for(orbits, subsets)

    def exactly(j: int) -> sp.Expr:
        signed = {x: n * (-1) ** (i - j) * comb(i, j) for x, n in subsets.items() if (i := orbits.size(x)) >= j}
        return solver.expression(solver.combination(signed), t)

    return tuple(map(exactly, range(selection.n_links + 1)))


def moment(model: LinkProcess, links: Iterable[Labels], *, t: Parameter = None) -> sp.Expr:
    """The probability m(S) that all of some links are active. Exact.

    Parameters
    ----------
    model, t
        As for `activity`.
    links : sequence of pairs of nodes
        They need not touch, or lie in one component.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.moment(ht.Pithon(nx.path_graph(4), alpha=0.5), [(0, 1), (2, 3)])
    (sigma**2 + 2)/(2*(2 - sigma)*(sigma + 2))
    """
    require_formulas(model)
    selection, t = LinkSet.of_links(links), checked_instant(t)
    pairs = selection.members(model.network)[0][selection.pattern].tolist()
    if isinstance(model.network, InfiniteRing):
        return ring_moment(model, list(map(min, pairs)))
    orbits = orbits_of(model)
    parts = [orbits.of_pairs(part) for part in orbits.components.split(pairs)]
    solver = solver_for(orbits, parts)
    return solver.expression(reduce(harmonics.product, (solver.combination({part: 1}) for part in parts)), t)


def wedge_activity(model: LinkProcess, *, t: Parameter = None) -> sp.Expr:
    """The probability that two adjacent links are both active, as a mean over all such pairs. Exact.

    Parameters
    ----------
    model, t
        As for `activity`.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.wedge_activity(ht.Pithon(nx.complete_graph(3)))
    alpha*(2*alpha*(1 - sigma) + sigma)/(2 - sigma)
    """
    require_formulas(model)
    Wedges().count(model.network)
    t = checked_instant(t)
    if isinstance(model.network, InfiniteRing):
        return ring_moment(model, [0, 1])
    orbits = orbits_of(model)
    shares = orbits.wedges()
    solver = solver_for(orbits, shares)
    return solver.expression(solver.combination(shares), t)


def checked_instant(t: Parameter) -> sp.Expr | None:
    """A time, exactly. None stands for the mean over time."""
    return None if t is None else exact(parameter("t", t))


def _formula(name: str, model: LinkProcess, simplex: Labels | None, order: int | None, t: Parameter = None) -> sp.Expr:
    require_formulas(model)
    selection, t = Selection.of(simplex, order), checked_instant(t)
    if isinstance(model.network, InfiniteRing):
        return ring_quantity(name, model, selection)
    if name in ("duration", "deactivation_rate") and (rate := whole_component_rate(model, selection)):
        return factored(1 / rate if name == "duration" else rate)
    orbits = orbits_of(model)
    if name == "activity" and selection.order == 1 and model.linear_form and orbits.least_unknown > 1:
        selection.count(model.network)
        return factored(model.linear_form.exact_form().on)  # that of every link, so they need not be sorted into orbits
    shares = orbits.select(selection)
    solver = solver_for(orbits, shares, flows=name != "activity")
    if t is None or model.rhythm is None:
        return solver.expression(quantity_of(name, solver, shares))
    active = solver.combination(shares)
    if name == "activity":
        return solver.expression(active, t)
    flow = solver.flow(shares)
    if name == "deactivation_rate":
        return solver.expression(flow, t) / solver.expression(active, t)
    return solver.expression(flow + solver.change(active) if name == "formation_rate" else flow, t)
