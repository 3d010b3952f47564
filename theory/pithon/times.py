"""Formulas that depend on a time: correlations, the distribution of durations, and windows."""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.network import simplex_labels
from hypertempo.core.parameters import Parameter, exact, parameter
from hypertempo.core.pithon import Pithon
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.exponentials import MAX_MODES_RATIONAL, check_modes, exponential_sum, laplace_transform
from hypertempo.theory.pithon.moments import Moments, polynomial, require_pithon
from hypertempo.theory.pithon.ratios import Polynomial, Ratio
from hypertempo.theory.pithon.simplices import Nodes, quantity_of
from hypertempo.theory.pithon.states import States, require_link_model


def covariance(
    model: LinkProcess, link: Iterable[Hashable], other: Iterable[Hashable], *, lag: Parameter = symbols.t
) -> sp.Expr:
    """The covariance of the state of `link` now with that of `other` a time `lag` later.

    Exact. For `Pithon` the mean drift is linear, so this is an entry of ``C exp(λ lag (sigma P - I))ᵀ``, with C
    the covariances at one time and P the walk between adjacent links. It holds for symbolic N too. Links of
    different components give 0. The roots of a cubic or higher appear as a ``RootSum``.

    Examples
    --------
    >>> lone = ht.Pithon(nx.path_graph(2))
    >>> theory.covariance(lone, (0, 1), (0, 1))
    alpha*(1 - alpha)*exp(-t/(tau*(1 - alpha)))
    >>> theory.covariance(ht.Pithon(nx.complete_graph(3)), (0, 1), (1, 2), lag=0)
    alpha*sigma*(1 - alpha)/(2 - sigma)
    """
    require_link_model(model)
    lag, pair = _time("lag", lag), [simplex_labels(link), simplex_labels(other)]
    if wrong := [nodes for nodes in pair if len(nodes) != 2]:
        raise HypertempoError(f"A covariance is between links, but {wrong[0]!r} is not a pair of nodes.")
    return _walk_covariance(model, pair, lag) if isinstance(model, Pithon) else _chain_covariance(model, pair, lag)


def duration_survival(
    model: LinkProcess, simplex: Nodes = None, *, order: int | None = None, time: Parameter = symbols.t
) -> sp.Expr:
    """The probability that an interaction lasts longer than `time`.

    Exact. The duration is phase-type: with T the block of Q on the states where the simplex is active, this is
    ``-π exp(T time) T 1``, over its value at time 0. Its integral is `duration`, and minus its derivative is the
    density. It needs a small network. The roots of a cubic or higher appear as a ``RootSum``.

    Examples
    --------
    >>> theory.duration_survival(ht.Pithon(nx.complete_graph(3)), (0, 1, 2))
    exp(-3*t*(1 - sigma)/tau)
    """
    require_link_model(model)
    time = _time("time", time)
    chains, shares = Chains.of_simplices(model, simplex, order)
    parts = []
    for (states, mask), share in shares.items():
        finer = States(model, states.links, states.active(mask))
        rows, unit = chains.lumped(finer)
        active = [number for number, state in enumerate(finer.representatives) if state & mask == mask]
        block = [{k: rows[i][j] for k, j in enumerate(active) if j in rows[i]} for i in active]
        check_modes(block)
        weights = [chains.probability(states, finer.classes == number) for number in active]
        exits = [Ratio(-sum(row.values()), unit) * share for row in block]
        parts.append((laplace_transform(weights, block, exits), unit))
    flow = chains.activity(shares) / quantity_of("duration", chains, shares)
    terms = (
        exponential_sum(part / flow, 1 / Ratio(unit), flow * 0, time, chains.field.symbols) for part, unit in parts
    )
    return sp.Add(*terms)


def windowed_activity(model: Pithon, *, resolution: Parameter = symbols.dt) -> sp.Expr:
    """The probability that a link is active at some time in a window, the PITHON paper's Eq. 20.

    Exact at sigma = 0 and for a lone link. Approximate otherwise, however small alpha is: links that copy each
    other switch on less often, so it is too high. `hypertempo.numerics` has the value without this approximation.

    Examples
    --------
    >>> theory.windowed_activity(ht.Pithon(nx.complete_graph(3)))
    -(1 - alpha)*exp(-alpha*dt/(tau*(1 - alpha))) + 1
    """
    require_pithon(model, "Eq. 20")
    return 1 - (1 - exact(model.alpha)) * sp.exp(-_time("resolution", resolution) / model.tau0)


def small_alpha_windowed_activity(model: Pithon, *, resolution: Parameter = symbols.dt) -> sp.Expr:
    """The leading term of `windowed_activity` in alpha, which the PITHON paper inverts to estimate alpha.

    Asymptotic, for small alpha, at sigma = 0; approximate otherwise.

    Examples
    --------
    >>> theory.small_alpha_windowed_activity(ht.Pithon(nx.complete_graph(3)))
    alpha*(dt/tau + 1)
    """
    require_pithon(model, "Eq. 20")
    alpha = symbols.alpha
    slope = windowed_activity(Pithon.complete(2)).diff(alpha).subs(alpha, 0)
    return exact(model.alpha) * slope.xreplace({symbols.tau: model.tau1, symbols.dt: _time("resolution", resolution)})


def _time(name: str, value: Parameter) -> sp.Expr:
    if (time := exact(parameter(name, value))).is_negative:
        raise HypertempoError(f"{name} must be 0 or more, not {value}.")
    return time


def _walk_covariance(model: Pithon, pair: list[Any], lag: sp.Expr) -> sp.Expr:
    """Walk back from the later link, telling apart only what the earlier link can tell apart."""
    moments = Moments(model)
    orbits = moments.orbits
    ends = [orbits.nodes(nodes) for nodes in pair]
    if not orbits.connected(ends[0][0], ends[1][0]):
        return sp.S.Zero
    shape = orbits.place(ends[0][0])[0]
    places = [[orbits.place(node)[1] for node in nodes] for nodes in ends]
    fixed, start = ((min(link), max(link)) for link in places)
    walkers = [start]
    rows: list[dict[int, Polynomial]] = []
    numbers = {shape.certificate((walkers[0],), fixed): 0}
    for walker in walkers if lag else ():
        rows.append({})
        for target, count in shape.adjacent(walker, [fixed]):
            j = numbers.setdefault(shape.certificate((target,), fixed), len(walkers))
            walkers += [target] * (j == len(walkers))
            rows[-1][j] = rows[-1].get(j, 0) + polynomial(Fraction(1) * count / shape.link_degree(walker))
            if len(walkers) > MAX_MODES_RATIONAL:
                raise LimitError(
                    f"On this network of {shape.n_links:,} links the covariance is a sum of more than the limit of "
                    f"{MAX_MODES_RATIONAL} exponentials. Use a smaller or more symmetric network."
                )
    pairs = [orbits.of(shape, [fixed, walker]) for walker in walkers]
    numerators, denominator = moments.solve(pairs)
    now = [Ratio(numerators[orbit], denominator) - moments.on**2 for orbit in pairs]
    if not lag:
        return moments.expression(now[0])
    walk = [{j: moments.in_parameters(Ratio(weight)) for j, weight in row.items()} for row in rows]
    form, field = model.linear_form, moments.field
    unit = field[moments.values[2]].denominator  # N - 2 where N is symbolic, and 1 otherwise
    scaled = [{j: (weight * unit).numerator for j, weight in row.items()} for row in walk]
    first = [Ratio(unit * 0 + (i == 0)) for i in range(len(rows))]
    transform = laplace_transform(first, scaled, [moments.in_parameters(x) for x in now])
    rate = field[form.rate if rows[0] else form.lone_rate]
    return exponential_sum(transform, rate * field[form.copy] / unit, rate * -1, lag, field.symbols)


def _chain_covariance(model: LinkProcess, pair: list[Any], lag: sp.Expr) -> sp.Expr:
    link, other = (int(model.network.links_of(model.network.simplex(nodes))[0]) for nodes in pair)
    chains = Chains(model, [link])
    states = chains.components[link]
    if other not in states.bits:
        return sp.S.Zero
    before, after = (np.arange(len(states)) & states.bits[j] > 0 for j in (link, other))
    mean = chains.probability(states, after)
    if not lag:
        return chains.expression(chains.probability(states, before & after) - chains.probability(states, before) * mean)
    finer = States(model, states.links, [other])
    rows, unit = chains.lumped(finer)
    check_modes(rows)
    weights = [chains.probability(states, before & (finer.classes == number)) for number in range(len(rows))]
    transform = laplace_transform(weights, rows, [int(after[state]) - mean for state in finer.representatives])
    return exponential_sum(transform, 1 / Ratio(unit), mean * 0, lag, chains.field.symbols)
