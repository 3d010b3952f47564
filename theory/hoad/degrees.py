"""The degree of a node in a large, sparse hypergraph: the links that it starts, and a Poisson count of others."""

from collections.abc import Sequence

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hypertempo.core import symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.counts import Convolution, Counts, Poisson
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel, subscript
from hypertempo.core.laws import Exponential, Moments, Uniform
from hypertempo.core.limits import check_size
from hypertempo.core.models import require_model
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.firings import mean_firings, node_mean, own_firings
from hypertempo.theory.hoad.kernels import over_partner, tidy
from hypertempo.theory.hoad.sizes import expanded

HIGHEST_POWER = 20


def _own_and_other_links(model: HypergraphModel, own: sp.Expr, t: Parameter) -> tuple[dict[str, Counts], sp.Expr]:
    """For a node with the value `own`: its firings at each order, by a summation index, and its mean of other links."""
    if model.dynamics == "static":
        return {}, over_partner(model.hidden_variables(), own=own)
    hoad = checked_hoad(model)
    require_finite_means(hoad)
    a, b = own if isinstance(own, sp.Tuple) else (own, hoad.attractiveness_symbol)
    picked = b * sp.Add(*(m * mean_firings(hoad, t, m) for m in hoad.orders))
    if len(hoad.orders) == 1:
        return {"j": hoad.firings(t, a)}, picked
    return {f"j_{subscript(m)}": own_firings(hoad, t, m) for m in hoad.orders}, picked


def mean_degree(model: HypergraphModel, own: sp.Expr, t: Parameter) -> sp.Expr:
    firings, others = _own_and_other_links(model, own, t)
    started = sp.Add(*(counts.mean for counts in firings.values()))
    return others if started == 0 else by_time(started + others)


def by_time(expression: sp.Expr) -> sp.Expr:
    """`expression` with the terms of each power of T together."""
    return sp.collect(expression, symbols.T) if expression.is_Add else expression


def degree_law(model: HypergraphModel, own: sp.Expr, t: Parameter) -> Counts:
    firings, others = _own_and_other_links(model, own, t)
    if all(counts.poisson_mean is not None or counts.mean == 0 for counts in firings.values()):
        return Poisson(mean_degree(model, own, t))
    law = Poisson(others) if others != 0 else firings.popitem()[1]
    for index, counts in reversed(firings.items()):
        law = Convolution(counts, law, index)
    return law


def degree_distribution(model: HypergraphModel, k: sp.Expr, t: Parameter) -> sp.Expr:
    """A Poisson count with a linear mean has a closed form over a uniform or an exponential law."""
    degree = degree_law(model, model.variable, t)
    (x, law), *others = model.marginals.items()
    rate = degree.poisson_mean
    if others or rate is None or not isinstance(law, Uniform | Exponential) or not _rises_linearly(rate, x):
        return node_mean(degree.probability(k), model, closed=False)

    def tail(mean: sp.Expr) -> sp.Expr:  # left as it is, or SymPy writes out k terms
        return sp.uppergamma(k + 1, mean, evaluate=False) / sp.factorial(k) if mean != 0 else sp.S.One

    (low, high), slope = law.support, rate.diff(x)
    if isinstance(law, Uniform):
        return (tail(rate.subs(x, low)) - tail(rate.subs(x, high))) / (slope * (high - low))
    start, scale = rate.subs(x, 0), slope * law.moment(1)
    return sp.exp(start / scale) * scale**k / (1 + scale) ** (k + 1) * tail(start + start / scale)


def _rises_linearly(rate: sp.Expr, x: sp.Symbol) -> bool:
    return bool(rate.is_polynomial(x)) and not ((slope := rate.diff(x)).has(x) or slope == 0 or slope.is_negative)


def large_degree_distribution(model: HypergraphModel, k: sp.Expr, t: Parameter) -> sp.Expr:
    """The HOAD paper's P(k), which takes every degree for its mean."""
    hoad = plain_hoad(model)
    law, span = hoad.law_of(), hoad.elapsed(t)
    if span == 0 or law.is_atomic:
        raise HypertempoError("The asymptotic P(k) needs a law with a density, and a time above 0.")
    activity = k / span - hoad.only_order() * law.moment(1)
    if isinstance(law, Moments):
        return law.density(activity) / span
    low, high = law.support
    inside = (activity > low) & (activity <= high if high.is_finite is not False else True)
    return sp.Piecewise((law.density(activity) / span, inside), (0, True))


def plain_hoad(model: HypergraphModel) -> Hoad:
    """The model, if a large degree tells a node's activity."""
    require_model(model, "firing", remedy="Leave asymptotic out.")
    hoad = checked_hoad(model)
    if not hoad.picks_uniformly:
        raise HypertempoError("With attractiveness a degree does not fix the activity. Leave asymptotic out.")
    require_finite_means(hoad)
    return hoad


def checked_power(power: int) -> int:
    power = whole_number("power", power, minimum=0)
    check_size(power, HIGHEST_POWER, "The power of a degree moment", "The formula would be too long to use.")
    return power


def over_nodes(factorial: Sequence[sp.Expr], model: HypergraphModel, order: Parameter = None) -> sp.Expr:
    """The mean of ``k**n`` over all nodes, from one node's factorial moments up to the n-th."""
    moment = sp.Add(*(stirling(len(factorial) - 1, r) * term for r, term in enumerate(factorial)))
    found = node_mean(moment, model.of_order(order))
    if len(model.orders) > 1 and found.is_polynomial():  # like terms come from each order
        found = expanded(found) or found
    return sp.oo if diverges(found) else tidy(found)  # infinite terms may have either sign, but the moment is positive
