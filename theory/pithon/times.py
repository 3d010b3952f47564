"""Formulas that depend on a time: correlations, and the distribution of durations."""

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import allowed_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.parameters import Parameter, exact, parameter
from hypertempo.core.selection import Labels, Selection
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.exponentials import MODES_RATIONAL, check_modes, exponential_sum, laplace_transform
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.orbits import Orbits
from hypertempo.theory.pithon.ratios import (
    Polynomial,
    Ratio,
    common_factor,
    one_symbol_per_name,
    over_common_denominator,
)
from hypertempo.theory.pithon.readable import factored
from hypertempo.theory.pithon.shapes import Link, Shape
from hypertempo.theory.pithon.solvers import orbits_of, quantity_of, require_steady, solver_for, whole_component_rate
from hypertempo.theory.pithon.states import States


def covariance(model: LinkProcess, link: Labels, other: Labels, *, lag: Parameter = symbols.t) -> sp.Expr:
    """The covariance of `link` being active now with `other` being active a time `lag` later.

    Exact. In a linear model the moment equations carry the covariances at one time forward, also for symbolic sizes.
    Otherwise Q does. The roots of a cubic or higher appear as a ``RootSum``.

    Parameters
    ----------
    model : Pithon or LinkModel
        Without a rhythm.
    link, other : sequence of nodes
        Links or larger simplices. Those of different components give 0.
    lag : number or SymPy expression

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, time correlations.

    Examples
    --------
    >>> lone = ht.Pithon(nx.path_graph(2))
    >>> theory.covariance(lone, (0, 1), (0, 1))
    alpha*(1 - alpha)*exp(-t/(tau*(1 - alpha)))
    >>> theory.covariance(ht.Pithon(nx.complete_graph(3)), (0, 1), (1, 2), lag=0)
    alpha*sigma*(1 - alpha)/(2 - sigma)
    """
    require_steady(model, "The covariance")
    lag, orbits = checked_time("lag", lag), orbits_of(model)
    selections = [Selection.of(nodes, None) for nodes in (link, other)]
    (first,), (second,) = map(orbits.select, selections)
    pairs = [selection.members(model.network)[0][selection.pattern].tolist() for selection in selections]
    if len(orbits.components.split(pairs[0] + pairs[1])) > 1:
        return sp.S.Zero
    (shape, earlier), (_, later) = map(orbits.components.placed, pairs)
    if lag:
        carry = _chain_covariance if model.linear_form is None else _moment_covariance
        return carry(orbits, shape, earlier, later, lag)
    both = orbits.of(shape, earlier + later)
    solver = solver_for(orbits, [both, first, second])
    joint, now, then = (solver.combination({orbit: 1}) for orbit in (both, first, second))
    return solver.expression(joint - now * then)


def duration_survival(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, time: Parameter = symbols.t
) -> sp.Expr:
    """The probability that an interaction lasts longer than `time`.

    Exact. The duration is phase-type: with T the block of Q on the states where the simplex is active, this is
    ``-π exp(T time) T 1``, over its value at time 0. Its integral is `duration`, and minus its derivative is the
    density. It needs a small network. The roots of a cubic or higher appear as a ``RootSum``.

    Parameters
    ----------
    model, simplex, order
        As for `activity`, without a rhythm.
    time : number or SymPy expression

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, the distribution of durations.

    Examples
    --------
    >>> theory.duration_survival(ht.Pithon(nx.complete_graph(3)), (0, 1, 2))
    exp(-3*t*(1 - sigma)/tau)
    """
    require_steady(model, "The distribution of durations")
    time, selection = checked_time("time", time), Selection.of(simplex, order)
    if rate := whole_component_rate(model, selection):
        return one_symbol_per_name(sp.exp(-factored(rate) * time))
    orbits = orbits_of(model)
    shares = orbits.select(selection)
    chains, terms = Chains(orbits, shares), []
    blocks = [(chains.simplex_block(orbit, active=True), share) for orbit, share in shares.items()]
    flow = chains.combination(shares) / quantity_of("duration", chains, shares)
    for (weights, block, unit), share in blocks:
        exits = [Ratio(-sum(row.values()), unit) * share for row in block]
        transform = laplace_transform(weights, block, exits) / flow
        terms.append(exponential_sum(transform, time, chains.field.symbols, scale=1 / Ratio(unit)))
    return sp.Add(*terms)


def checked_time(name: str, value: Parameter) -> sp.Expr:
    """A time that is not negative, exactly."""
    if (time := exact(parameter(name, value))).is_negative:
        raise HypertempoError(f"{name} must be 0 or more, not {value}.")
    return time


def _moment_covariance(orbits: Orbits, shape: Shape, earlier: list[Link], later: list[Link], lag: sp.Expr) -> sp.Expr:
    """By the regression theorem, the covariances of the earlier simplex with all sets obey the moment equations.

    Sets are alike only under the symmetries that keep that simplex in place.
    """
    start = orbits.of(shape.fixing(earlier), later)
    most, remedy = allowed_size(MODES_RATIONAL, growth=4), "Use a smaller or more symmetric network."
    sets = [orbit for level in orbits.levels([start], most, remedy, least=1)[1:] for orbit in level]
    fixed = orbits.of(shape, earlier)
    alone = [orbits.of(shape, orbits.members[orbit][1]) for orbit in sets]
    joint = [orbits.of(shape, (*earlier, *orbits.members[orbit][1])) for orbit in sets]
    moments = Moments(orbits, [*joint, *alone, fixed])
    variables, column = moments.variables, {orbit: i for i, orbit in enumerate(sets)}

    # Taking a shift and a scale out of the drift leaves the plain walk for a link of the paper's model.
    equations = list(map(moments.row, sets))
    totals = [Ratio(row.total, row.scale) for row in equations]
    shift = totals[0] * (0 if any(total - totals[0] for total in totals) else -1)
    drift = {(i, i): total * -1 - shift for i, total in enumerate(totals)}
    for i, row in enumerate(equations):
        for orbit, weight in (*row.redrawn.items(), *row.copied.items()):
            if orbit in column:  # the empty set has no covariance
                drift[i, column[orbit]] = Ratio(weight, row.scale) + drift.get((i, column[orbit]), 0)
    entries, denominator = over_common_denominator(list(map(variables.in_parameters, drift.values())))
    common = common_factor(entries) or denominator
    rows: list[dict[int, Polynomial]] = [{} for _ in sets]
    for (i, j), entry in zip(drift, entries, strict=True):
        rows[i][j] = entry / common
    check_modes(rows)

    before = moments.combination({fixed: 1})
    now = [
        moments.combination({x: 1}) - before * moments.combination({y: 1}) for x, y in zip(joint, alone, strict=True)
    ]
    first = [Ratio(common * 0 + int(orbit == start)) for orbit in sets]
    transform = laplace_transform(first, rows, list(map(variables.in_parameters, now)))
    unit, shift = variables.in_parameters(Ratio(variables.unit)), variables.in_parameters(shift)
    return exponential_sum(transform, lag, variables.field.symbols, unit * Ratio(common, denominator), unit * shift)


def _chain_covariance(orbits: Orbits, shape: Shape, earlier: list[Link], later: list[Link], lag: sp.Expr) -> sp.Expr:
    """``(π * earlier) exp(Q lag) (later - its mean)``, with the simplices as indicators of states."""
    orbit = orbits.of(shape, later)
    chains, finer = Chains(orbits, [orbit]), States(orbits, shape.fixing(later))
    law, rows, unit = chains.block(shape, finer, list(finer.active))
    before, after = (finer.containing(orbits.of(finer.shape, links)).values() for links in (earlier, later))
    mean = chains.combination({orbit: 1})
    weights = [probability * share for probability, share in zip(law, before, strict=True)]
    transform = laplace_transform(weights, rows, [int(share) - mean for share in after])
    return exponential_sum(transform, lag, chains.field.symbols, scale=1 / Ratio(unit))
