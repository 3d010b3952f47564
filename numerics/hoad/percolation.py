"""Percolation times and branching ratios, as numbers."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.parameters import require_numbers, symbol_names
from hypertempo.core.time_change import RELATIVE_ERROR, time_of
from hypertempo.numerics.hoad.arguments import numeric_hoad, numeric_model
from hypertempo.numerics.hoad.closed_forms import closed_form, relative_error
from hypertempo.numerics.hoad.firing_nodes import FiringNodes, over_nodes, steady
from hypertempo.numerics.hoad.static_degrees import sums_of
from hypertempo.theory.hoad import branching, percolation, thresholds

SECONDS_PER_CUBE = 1e-9  # for the eigenvalues of a matrix, by its number of rows


def percolation_time(model: Hoad, *, order: int | None = None, correlated: bool = True) -> Estimate:
    """T_c, the integration time at which a giant component appears: `theory.percolation_time` as a number.

    Exact for large N, or Approximate with ``correlated=False``. By default all orders percolate together.
    An infinite second moment gives 0, and the result's method says why.

    Parameters
    ----------
    model : Hoad
    order : int, optional
        Count only the links of this order.
    correlated : bool
        False ignores degree correlations.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, HOAD: percolation time.

    Examples
    --------
    >>> law = ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])
    >>> [f"{numerics.percolation_time(ht.Hoad({4: law}, clock=c)):.3f}" for c in ("continuous", "discrete")]
    ['5.391', '5.677']
    """
    model = numeric_hoad(model, order)
    if model.rhythm is None:
        return _steady_time(model, correlated)
    found = _steady_time(model.at(rhythm=None), correlated)
    spread = found.error + 4 * RELATIVE_ERROR * found.value if found.value < math.inf else 0
    time, *ends = (time_of(model.rhythm, max(found.value + x, 0)) for x in (0, -spread, spread))
    error = max(abs(end - time) for end in ends) if time < math.inf else 0.0
    return Estimate(time, error, f"{found.method}, and the integral of the rhythm")


def _steady_time(model: Hoad, correlated: bool) -> Estimate:
    if branching.has_infinite_moment(model):
        return Estimate(0.0, 0.0, percolation.INFINITE_MOMENT)
    if model.clock.waits:
        poisson = _steady_time(model.at(clock="continuous"), correlated)
        if poisson.value == math.inf:
            return poisson
        logarithm, error = over_nodes(model, lambda nodes: _critical_log_time(nodes, poisson.value, correlated))
        time = math.exp(logarithm)
        return Estimate(time, time * (math.expm1(error) + relative_error(model)), "Laplace inversion")
    if correlated or len(model.orders) == 1:
        return closed_form(percolation.percolation_time(model, correlated=correlated), model)
    one, two = (np.array(branching.branching_matrix(model, t=t, correlated=False), float) for t in (1, 2))
    slope = two - one  # the matrix is linear in t
    ratio = _spectral_radius(np.linalg.solve(np.eye(len(one)) + slope - one, slope)).value
    if not ratio:
        return Estimate(math.inf, 0.0, "eigenvalue")
    return Estimate(1 / ratio, (1e-13 + relative_error(model)) / ratio, "eigenvalue")


def _critical_log_time(nodes: FiringNodes, guess: float, correlated: bool) -> float:
    def excess(log_time: float) -> float:
        return _ratio(nodes, math.exp(log_time), correlated) - 1

    low, high = math.log(guess) - 1, math.log(guess)
    while excess(high) < 0:
        low, high = high, high + 1
    while excess(low) > 0:
        low, high = 3 * low - 2 * high, low
    return brentq(excess, low, high, xtol=1e-13)


def _ratio(nodes: FiringNodes, t: float, correlated: bool) -> float:
    process = nodes.process(t)
    return _spectral_radius(np.array(process.matrix(correlated), float)).value if process.fired else 0.0


def first_order_ratio(model: Hoad, *, order: int | None = None) -> Estimate:
    """T(1) / T(m), as `theory.first_order_ratio` defines it. Exact for large N.

    Parameters
    ----------
    model : Hoad
    order : int, optional
        Count only the links of this order.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, HOAD: the first-order projection.

    Examples
    --------
    >>> f"{numerics.first_order_ratio(ht.Hoad({5: ht.laws.PowerLaw(2.25, 1e-3, 1)})):.3f}"
    '0.518'
    """
    model = numeric_hoad(model, order)
    if not (model.rhythm or model.clock.waits):
        return closed_form(percolation.first_order_ratio(model), model)
    flat, own = percolation_time(model.first_order()), percolation_time(model)
    if not 0 < own.value < math.inf or branching.has_infinite_moment(model):
        raise HypertempoError("The model percolates at once or never, so the two times have no ratio.")
    ratio = flat.value / own.value
    return Estimate(ratio, (flat.error + ratio * own.error) / own.value, own.method)


def branching_ratio(
    model: HypergraphModel, *, t: float | None = None, order: int | None = None, correlated: bool = True
) -> Estimate:
    """`theory.branching_ratio` for any kernel and any number of orders. Above 1 there is a giant component.

    Exact for large N if the hypergraph stays sparse, or Approximate with ``correlated=False``.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order.
    correlated : bool
        False ignores degree correlations.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> model = ht.HiddenVariables(1, ht.laws.Uniform(), lambda x, y: sp.Min(x, y) / 100, n=1001)
    >>> f"{numerics.branching_ratio(model):.4f}"  # 40 / pi**2
    '4.0528'
    """
    part = numeric_model(model, t, order, one_order=False)
    if part.dynamics == "static":
        return _static_ratio(part, correlated)
    inherited = relative_error(part)
    part, span = steady(part, t)
    if span == 0 or branching.has_infinite_moment(part) or (correlated and not part.clock.waits):
        found = closed_form(thresholds.branching_ratio(part, t=span), part)
    elif part.clock.waits:
        value, error = map(float, over_nodes(part, lambda nodes: _ratio(nodes, float(span), correlated)))
        found = Estimate(value, error, "Laplace inversion")
    else:
        found = _spectral_radius(np.array(branching.branching_matrix(part, t=span, correlated=False), float))
    return replace(found, error=found.error + inherited * found.value) if found.value < math.inf else found


def _static_ratio(model: HiddenVariables, correlated: bool) -> Estimate:
    sums = sums_of(model)
    sums.checked_excess()
    if sums.polynomial:
        with suppress(HypertempoError):  # where the eigenvalue has no formula
            formula = thresholds.branching_ratio(model, correlated=correlated)
            found = closed_form(formula, model)
            return replace(found, error=found.error + 1e-12 * found.value) if formula.is_Float else found
    value, error = map(float, sums.checked(sums.branching_ratio(correlated)))
    return Estimate(value, error + relative_error(model) * value, sums.method)


def _spectral_radius(matrix: np.ndarray) -> Estimate:
    value = float(np.abs(np.linalg.eigvals(matrix)).max(initial=0))
    return Estimate(value, 1e-13 * float(np.linalg.norm(matrix)), "eigenvalue")


def degree_branching_ratio(degrees: Any, order: int) -> Estimate:
    """``m * (<k**2> - <k>) / <k>``, from the `degrees` that `theory.degree_branching_ratio` takes.

    Exact for large N in an uncorrelated hypergraph.

    Parameters
    ----------
    degrees : mapping, array, Estimate or law
        P(k), or each node's degree.
    order : int

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> float(numerics.degree_branching_ratio([1, 1, 2, 4], order=2))
    3.5
    """
    ratio = thresholds.degree_branching_ratio(degrees, order)
    if ratio.has(sp.Sum) or symbol_names(ratio):
        raise HypertempoError("This needs numbers for the order and for P(k). Give P(k) as {k: probability}.")
    return closed_form(ratio)


def conditional_branching_ratio(conditional: thresholds.Conditional, order: int) -> Estimate:
    """The leading eigenvalue of ``m * (k' - 1) * P(k' | k)``, given as ``{k: {k': probability}}``.

    Exact for large N in a hypergraph that is correlated through degrees alone.

    Parameters
    ----------
    conditional : mapping
    order : int

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> float(numerics.conditional_branching_ratio({1: {3: 1}, 3: {1: 0.75, 3: 0.25}}, order=2))
    1.0
    """
    order = whole_number("order", order)
    degrees, entries = thresholds.conditional_entries(conditional)
    what, remedy = f"The eigenvalue of P(k'|k) with {len(degrees):,} degrees", "Group the degrees."
    check_time(SECONDS_PER_CUBE * len(degrees) ** 3, what, remedy)
    check_memory(32 * len(degrees) ** 2, what, remedy)
    rows, columns, chances = zip(*entries, strict=True)
    require_numbers(symbol_names(*chances))
    matrix = np.zeros((len(degrees), len(degrees)))
    matrix[rows, columns] = np.array(chances, float)
    return _spectral_radius(order * matrix * (np.array(degrees) - 1))
