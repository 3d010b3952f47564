"""The degree distribution, its moments and its correlations, as numbers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import gammaln

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import Moments
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.arguments import numbers, numeric_model, shaped
from hypertempo.numerics.hoad.finite_size import FiniteSize
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.mixtures import log_binomial_mixture, log_plus_poisson, log_poisson_mixture
from hypertempo.numerics.hoad.quadrature import (
    LEVELS,
    ROUNDING,
    Stretch,
    closed_form,
    coarse_rule,
    converged,
    log_rule,
    rule,
)
from hypertempo.theory.hoad import degrees as formulas
from hypertempo.theory.hoad.arguments import Model
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.correlations import hidden_neighbour_degree, neighbour_parts
from hypertempo.theory.hoad.correlations import neighbour_degree as neighbour_formula

MAX_DEGREE = 10**7
MAX_DEGREES = 300_000  # in one call
RARE = 1e-9  # the share of nodes that the default range of k may leave out


def degree_distribution(model: Model, *, k: Any = None, t: float | None = None, order: int | None = None) -> Estimate:
    """P(k), the share of nodes with k m-links: `theory.degree_distribution` as numbers.

    Exact for large N if the hypergraph stays sparse. Each value has its own relative accuracy, however small it is.
    For a static model, the error includes how far its own N and density are from that limit.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    k : int or array of int, optional
        By default 0, 1, 2 and on, until all but 1e-9 of the nodes are counted.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Needed where a HOAD model has several.

    Examples
    --------
    >>> model = ht.Hoad({2: ht.laws.PowerLaw(2.25, 1e-3, 1)})
    >>> numerics.degree_distribution(model, k=[10, 20], t=1000).value.round(4)
    array([0.1085, 0.0084])
    """
    return exponentiated(log_degree_distribution(model, k=k, t=t, order=order), k)


def exponentiated(logs: Estimate, like: Any) -> Estimate:
    """Probabilities from their logarithms."""
    with np.errstate(divide="ignore"):
        error = np.exp(np.minimum(logs.value + logs.error + np.log(-np.expm1(-logs.error)), 0))
    return shaped(like, np.exp(logs.value), error, logs.method)


def log_degree_distribution(
    model: Model, *, k: Any = None, t: float | None = None, order: int | None = None
) -> Estimate:
    """The natural logarithm of `degree_distribution`, for tails where that underflows.

    Examples
    --------
    >>> f"{numerics.log_degree_distribution(ht.Hoad({2: ht.laws.Uniform(0, 0.1)}), k=5000, t=100):.2f}"
    '-22640.30'
    """
    model = numeric_model(model, t, order)
    degrees, positions = sorted_degrees(_all_degrees(model, t) if k is None else k)
    value, error = log_chances(model, t, degrees, formulas.variable_and_law(model, None)[1])
    return shaped(k, value[positions], error[positions], method(model))


def method(model: Model) -> str:
    if formulas.is_binomial(model):
        return "binomial law"
    return f"quadrature, large{'' if isinstance(model, Hoad) else ' and sparse'} network"


def sorted_degrees(k: Any) -> tuple[FloatArray, Any]:
    """The distinct degrees in `k`, and where each entry of `k` is among them."""
    degrees = numbers("k", k)
    if (degrees < 0).any() or (degrees % 1).any():
        raise HypertempoError("Degrees k must be whole numbers from 0 on.")
    _check_size(len(degrees), degrees.max())
    return np.unique(degrees, return_inverse=True)


def _check_size(count: float, largest: float) -> None:
    if count > MAX_DEGREES or largest > MAX_DEGREE:
        raise LimitError(
            f"This needs {count:,.0f} degrees, up to {largest:,.0f}. The limits are {MAX_DEGREES:,} degrees and "
            f"k = {MAX_DEGREE:,}. Choose fewer or smaller ones with k=."
        )


def _all_degrees(model: Model, t: float | None) -> FloatArray:
    x, law = formulas.variable_and_law(model, None)
    nodes, weights = rule(law, 0)
    if isinstance(model, Hoad):
        means = vectorised(formulas.expected_degree(model, t=t), x)(nodes)
    else:
        means = KernelSums(model).degrees(nodes, 0)
    falling = np.argsort(-means)
    top = means[falling][np.cumsum(weights[falling]) > RARE / 10][0]
    largest = np.ceil(top + 7 * np.sqrt(top) + 10)
    _check_size(largest + 1, largest)
    return np.arange(largest + 1)


def _poisson_stretch(mean: Stretch, largest: float) -> Stretch:
    """A coordinate in which every Poisson peak up to `largest` has the same width."""
    return lambda x: np.sqrt(mean(x).clip(0, largest + 15 * np.sqrt(largest) + 60))


def log_chances(model: Model, t: float | None, k: FloatArray, law: Law) -> tuple[FloatArray, FloatArray]:
    """log P(k) for sorted `k` and its error, among nodes whose own value follows `law`."""
    sums = KernelSums(model) if isinstance(model, HiddenVariables) else None
    levels = _closed_form_levels(model, t, k, law)
    if sums and not sums.polynomial:
        levels = (log_poisson_mixture(k, means, logs) for means, _, logs in _node_rules(sums, law, k[-1], False))
    value, error = converged(levels, log_rounding=ROUNDING * (1 + gammaln(k + 1)))
    if sums and not formulas.is_binomial(model):
        size, logs = _finite_size(sums, law, k[-1])
        error += size.log_chance_error(k, logs)
    return value, np.where(np.isfinite(value), error, 0)


def _closed_form_levels(model: Model, t: float | None, k: FloatArray, law: Law) -> Iterator[FloatArray]:
    x = formulas.variable_and_law(model, None)[0]
    parts = formulas.binomial_part(model, t, None)
    if diverges(parts[2]):
        raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
    trials, chance, rate = float(parts[0]), vectorised(parts[1], x), vectorised(parts[2], x)
    if not trials:
        for level in LEVELS:
            nodes, logs = log_rule(law, level, _poisson_stretch(rate, k[-1]))
            yield log_poisson_mixture(k, rate(nodes), logs)
        return
    most = min(trials, k[-1])
    _check_size(most + 1, k[-1])
    mean = _poisson_stretch(lambda a: trials * chance(a).clip(0, 1), k[-1])
    for level in LEVELS:
        nodes, logs = log_rule(
            law, level, lambda a: np.sqrt(trials) * np.arcsin((mean(a) / np.sqrt(trials)).clip(0, 1))
        )
        possible = chance(nodes) <= 1  # an unbounded law has a negligible share above
        fired = log_binomial_mixture(most, trials, chance(nodes)[possible], logs[possible])
        yield log_plus_poisson(k, fired, float(parts[2]))


def _degree_stretch(sums: KernelSums, law: Law, largest: float) -> Stretch:
    probes = rule(law, 0)[0]
    probed = sums.degrees(probes, 0)
    return _poisson_stretch(lambda x: np.interp(x, probes, probed), largest)


def _finite_size(sums: KernelSums, law: Law, largest: float) -> tuple[FiniteSize, FloatArray]:
    """Nodes that resolve the degrees up to `largest`, and their log weights."""
    nodes, weights = coarse_rule(law, 0, sums.size(0), _degree_stretch(sums, law, largest))
    return FiniteSize(sums, nodes), np.log(weights)


def _node_rules(sums: KernelSums, law: Law, largest: float, neighbours: bool) -> Iterator[tuple[Any, ...]]:
    """At each level, the nodes' expected degrees, those times their neighbours' degrees, and log weights."""
    stretch = _degree_stretch(sums, law, largest)
    for level in sums.levels():
        nodes, weights = coarse_rule(law, level, sums.size(level), stretch)
        means = sums.degrees_and_neighbours(nodes, level) if neighbours else (sums.degrees(nodes, level), None)
        yield *means, np.log(weights)


def degree_moment(model: Model, power: int = 1, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean of ``k**power`` over `degree_distribution`. Exact for large N; it may be infinite.

    Examples
    --------
    >>> float(numerics.degree_moment(ht.Hoad({2: 0.5}), 2, t=2))
    12.0
    """
    model = numeric_model(model, t, order)
    if isinstance(model, Hoad) or formulas.is_binomial(model):
        return closed_form(formulas.degree_moment(model, power, t=t))
    sums, mean = KernelSums(model), sp.Symbol("mean")
    moment = formulas.conditional_moment(power, sp.S.Zero, sp.S.Zero, mean)

    def at_level(level: int) -> float:
        weights, kernel = sums.operator(level)
        return float(weights @ vectorised(moment, mean)(kernel @ weights))

    found = closed_form(formulas.degree_moment(model, power)) if sums.polynomial else sums.estimate(at_level)
    if isinstance(model.law, Moments) or not np.isfinite(found.value):
        return found
    nodes, weights = sums.partners(0)
    size = FiniteSize(sums, nodes)
    change = vectorised(mean * moment.diff(mean, 2) / 2 + int(size.is_array) * moment.diff(mean), mean)
    return replace(found, error=found.error + float(weights @ (size.variance_gap * change(size.means))))


def neighbour_degree(model: Model, *, k: Any = None, t: float | None = None, order: int | None = None) -> Estimate:
    """k_nn(k), the mean degree of the neighbours of a node with degree k: `theory.neighbour_degree` as numbers.

    Exact for large N if the hypergraph stays sparse. It is NaN at k = 0, where there is no neighbour.
    The arguments are those of `degree_distribution`.

    Examples
    --------
    >>> f"{numerics.neighbour_degree(ht.Hoad({2: ht.laws.Exponential(0.01)}), k=20, t=500):.3f}"
    '17.485'
    """
    model = numeric_model(model, t, order)
    degrees, positions = sorted_degrees(_all_degrees(model, t) if k is None else k)
    linked = degrees.clip(min=1)
    if isinstance(model, Hoad):
        overall, excess = map(float, neighbour_parts(model, t, None))
        needed = np.union1d(linked - 1, linked)
        logs, errors = log_chances(model, t, needed, model.laws[model.only_order()])
        here = np.searchsorted(needed, linked)
        term = excess * np.exp(logs[here - 1] - logs[here]) / linked
        value = 1 + overall + term
        error = np.where(np.isfinite(term), np.abs(term) * (errors[here - 1] + errors[here]) + ROUNDING * value, 0)
    elif formulas.is_binomial(model):
        value = vectorised(neighbour_formula(model), symbols.k)(linked)
        value, error = (np.where(linked <= float(model.candidates), x, np.nan) for x in (value, 4 * ROUNDING * value))
    else:
        value, error = converged(_static_neighbour_levels(sums := KernelSums(model), linked))
        size, logs = _finite_size(sums, model.law, linked[-1])
        error += np.where(np.isfinite(value), size.neighbour_error(linked, logs), 0)
    value, error = (np.where(degrees > 0, x, np.nan)[positions] for x in (value, error))
    return shaped(k, value, error, method(model))


def _static_neighbour_levels(sums: KernelSums, k: FloatArray) -> Iterator[FloatArray]:
    model = sums.model
    infinite = sums.polynomial and diverges(hidden_neighbour_degree(model))
    for means, weighted, logs in _node_rules(sums, model.law, k[-1], True):
        with np.errstate(divide="ignore", invalid="ignore"):
            above = log_poisson_mixture(k - 1, means, logs + np.log(weighted))
            value = 1 + np.exp(above - log_poisson_mixture(k, means, logs)) / k
        yield np.full(len(k), np.inf) if infinite else value
