"""The degree of a node in a large, sparse hypergraph: the links that it starts, and a Poisson count of others."""

from collections.abc import Sequence

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hypertempo.core import symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.counts import Convolution, Counts, Poisson
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import Exponential, Moments, Uniform
from hypertempo.core.limits import check_size
from hypertempo.core.parameters import Parameter, exact
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.averages import average, density, diverges, mixture
from hypertempo.theory.hoad.firings import mean_firings, node_mean, own_attractiveness
from hypertempo.theory.hoad.kernels import over_partner, tidy

HIGHEST_POWER = 20


def started_links(model: HypergraphModel, own: sp.Expr, t: Parameter, order: Parameter) -> Counts:
    return model.firings(t, own[0] if isinstance(own, sp.Tuple) else own, order=order)


def received_links(model: HypergraphModel, own: sp.Expr, t: Parameter, order: Parameter) -> sp.Expr:
    """The mean number of links that a node with the value `own` is in, and did not start."""
    if model.dynamics == "static":
        return over_partner(model.hidden_variables(t, order=order), own=own)
    firing = checked_hoad(model, model.only_order(order))
    require_finite_means(firing)
    return own_attractiveness(firing, own) * exact(firing.only_order()) * mean_firings(firing, t, order)


def mean_degree(model: HypergraphModel, own: sp.Expr, t: Parameter, order: Parameter) -> sp.Expr:
    started, received = started_links(model, own, t, order).mean, received_links(model, own, t, order)
    return received if started == 0 else by_time(started + received)


def by_time(expression: sp.Expr) -> sp.Expr:
    """`expression` with the terms of each power of T together."""
    return sp.collect(expression, symbols.T) if expression.is_Add else expression


def degree_law(model: HypergraphModel, own: sp.Expr, t: Parameter, order: Parameter) -> Counts:
    started = started_links(model, own, t, order)
    if started.poisson_mean is not None or started.mean == 0:
        return Poisson(mean_degree(model, own, t, order))
    received = received_links(model, own, t, order)
    return started if received == 0 else Convolution(started, Poisson(received))


def degree_distribution(model: HypergraphModel, k: sp.Expr, t: Parameter, order: Parameter) -> sp.Expr:
    x, law = model.variable, model.law_of(order)
    degree = degree_law(model, x, t, order)
    rate = degree.poisson_mean
    if model.dynamics == "firing" and (rate is None or rate.has(symbols.b)):
        return node_mean(degree.probability(k), checked_hoad(model), order, closed=False)
    if rate is None or not rate.is_polynomial(x) or not isinstance(law, Uniform | Exponential):
        return mixture(degree.probability(k), law, x)
    slope = rate.diff(x)
    if slope.has(x) or slope == 0 or slope.is_negative:
        return mixture(degree.probability(k), law, x)

    def tail(mean: sp.Expr) -> sp.Expr:  # left as it is, or SymPy writes out k terms
        return sp.uppergamma(k + 1, mean, evaluate=False) / sp.factorial(k) if mean != 0 else sp.S.One

    low, high = law.support
    if isinstance(law, Uniform):
        return (tail(rate.subs(x, low)) - tail(rate.subs(x, high))) / (slope * (high - low))
    start, scale = rate.subs(x, 0), slope * law.moment(1)
    return sp.exp(start / scale) * scale**k / (1 + scale) ** (k + 1) * tail(start + start / scale)


def large_degree_distribution(model: HypergraphModel, k: sp.Expr, t: Parameter, order: Parameter) -> sp.Expr:
    """The HOAD paper's P(k), which takes every degree for its mean."""
    law, span = model.law_of(order), model.integration_time(t)
    if span is None or span == 0 or isinstance(law, AtomicLaw):
        raise HypertempoError("The asymptotic P(k) needs a HOAD model whose law has a density, and a time above 0.")
    firing = checked_hoad(model, model.only_order(order))
    if not firing.picks_uniformly:
        raise HypertempoError("With attractiveness a degree does not fix the activity. Leave asymptotic out.")
    require_finite_means(firing)
    span = firing.elapsed(t)
    activity = k / span - model.only_order(order) * law.moment(1)
    if isinstance(law, Moments):
        return density(law, activity) / span
    low, high = law.support
    inside = (activity > low) & (activity <= high if high.is_finite is not False else True)
    return sp.Piecewise((density(law, activity) / span, inside), (0, True))


def checked_power(power: int) -> int:
    power = whole_number("power", power, minimum=0)
    check_size(power, HIGHEST_POWER, "The power of a degree moment", "The formula would be too long to use.")
    return power


def factorial_moments(degree: Counts, power: int) -> list[sp.Expr]:
    return [degree.factorial_moment(r) for r in range(checked_power(power) + 1)]


def over_nodes(factorial: Sequence[sp.Expr], model: HypergraphModel, order: Parameter) -> sp.Expr:
    """The mean of ``k**n`` over all nodes, from one node's factorial moments up to the n-th."""
    moment = sp.Add(*(stirling(len(factorial) - 1, r) * term for r, term in enumerate(factorial)))
    if model.dynamics == "firing":
        found = node_mean(moment, checked_hoad(model), order)
    else:
        found = average(moment, model.law_of(order), model.variable)
    return sp.oo if diverges(found) else tidy(found)  # infinite terms may have either sign, but the moment is positive
