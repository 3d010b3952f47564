"""Formulas that depend on a time: correlations, and the distribution of durations."""

from fractions import Fraction

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.link_models import LinkProcess, require_link_model, require_uniform
from hypertempo.core.parameters import Parameter, exact, parameter
from hypertempo.core.selection import Labels, Selection
from hypertempo.core.voter_rule import VoterForm
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.exponentials import MODES_RATIONAL, check_modes, exponential_sum, laplace_transform
from hypertempo.theory.pithon.moments import Moments, polynomial
from hypertempo.theory.pithon.ratios import Polynomial, Ratio
from hypertempo.theory.pithon.simplices import quantity_of
from hypertempo.theory.pithon.states import States


def covariance(model: LinkProcess, link: Labels, other: Labels, *, lag: Parameter = symbols.t) -> sp.Expr:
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
    lag = checked_time("lag", lag)
    ends = [Selection.of_link(nodes).members(model.network)[0].tolist() for nodes in (link, other)]
    if not model.is_uniform:
        return _chain_covariance(model, ends, lag)
    return _walk_covariance(model, require_uniform(model, "This"), ends, lag)


def duration_survival(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, time: Parameter = symbols.t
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
    time = checked_time("time", time)
    chains, shares = Chains.of_simplices(model, Selection.of(simplex, order))
    parts = []
    for (states, mask), share in shares.items():
        weights, block, unit = chains.block(states, mask, pattern=mask)
        exits = [Ratio(-sum(row.values()), unit) * share for row in block]
        parts.append((laplace_transform(weights, block, exits), unit))
    flow = chains.activity(shares) / quantity_of("duration", chains, shares)
    terms = (
        exponential_sum(part / flow, 1 / Ratio(unit), flow * 0, time, chains.field.symbols) for part, unit in parts
    )
    return sp.Add(*terms)


def checked_time(name: str, value: Parameter) -> sp.Expr:
    """A time that is not negative, exactly."""
    if (time := exact(parameter(name, value))).is_negative:
        raise HypertempoError(f"{name} must be 0 or more, not {value}.")
    return time


def _walk_covariance(model: LinkProcess, form: VoterForm, ends: list[list[int]], lag: sp.Expr) -> sp.Expr:
    """Walk back from the later link, telling apart only what the earlier link can tell apart."""
    moments = Moments(model)
    orbits = moments.orbits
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
        most, remedy = allowed_size(MODES_RATIONAL, growth=4), "Use a smaller or more symmetric network."
        check_size(len(walkers), most, "The number of exponentials in this covariance, so far,", remedy)
    pairs = [orbits.of(shape, [fixed, walker]) for walker in walkers]
    numerators, denominator = moments.solve(pairs)
    now = [Ratio(numerators[orbit], denominator) - moments.on**2 for orbit in pairs]
    if not lag:
        return moments.expression(now[0])
    walk = [{j: moments.in_parameters(Ratio(weight)) for j, weight in row.items()} for row in rows]
    field = moments.field
    unit = field[moments.values[2]].denominator  # N - 2 where N is symbolic, and 1 otherwise
    scaled = [{j: (weight * unit).numerator for j, weight in row.items()} for row in walk]
    first = [Ratio(unit * 0 + (i == 0)) for i in range(len(rows))]
    transform = laplace_transform(first, scaled, [moments.in_parameters(x) for x in now])
    rate = field[form.rate if rows[0] else form.lone_rate]
    return exponential_sum(transform, rate * field[form.copy] / unit, rate * -1, lag, field.symbols)


def _chain_covariance(model: LinkProcess, ends: list[list[int]], lag: sp.Expr) -> sp.Expr:
    link, other = model.network.links_of(np.array(ends))[:, 0].tolist()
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
