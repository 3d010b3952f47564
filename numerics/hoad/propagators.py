"""What to expect of a node whose hidden variable or activity is known, as numbers."""

from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Constant, PerNode
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.arguments import numbers, numeric_model, shaped
from hypertempo.numerics.hoad.degrees import exponentiated, log_chances, method, sorted_degrees
from hypertempo.numerics.hoad.finite_size import FiniteSize
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.quadrature import ROUNDING
from hypertempo.theory.hoad import correlations, degrees
from hypertempo.theory.hoad.arguments import Model


def _values(model: Model, value: Any) -> FloatArray:
    values = numbers("value", value)
    if isinstance(model, Hoad):
        Hoad({1: np.append(values, 0)}, clock=model.clock)  # refuses what is no activity
    return values


def _evaluated(formula: sp.Expr, model: Model, value: Any) -> Estimate:
    result = vectorised(formula, degrees.variable_and_law(model, None)[0])(_values(model, value)).astype(float)
    return shaped(value, result, np.where(np.isfinite(result), 4 * ROUNDING * np.abs(result), 0), "closed form")


def _widened(found: Estimate, error: FloatArray) -> Estimate:
    error = np.where(np.isfinite(found.value), error, 0)
    return shaped(found.value, found.value, found.error + error, found.method)


def expected_degree(model: Model, value: Any, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean number of m-links of a node whose hidden variable or activity is `value` (one, or an array).

    Exact: `theory.expected_degree`, for any kernel. With per-node values in a static model, it counts a node
    among its own partners, and the error allows for that.

    Examples
    --------
    >>> numerics.expected_degree(ht.Hoad({2: 0.25}), [0, 1], t=10).value
    array([ 5., 15.])
    """
    model = numeric_model(model, t, order)
    if isinstance(model, Hoad) or degrees.is_binomial(model):
        return _evaluated(degrees.expected_degree(model, t=t), model, value)
    sums, values = KernelSums(model), _values(model, value)
    if sums.polynomial:
        found = _evaluated(degrees.expected_degree(model), model, value)
    else:
        found = sums.estimate(lambda level: sums.degrees(values, level), value)
    return _widened(found, FiniteSize(sums, values).dispersion) if isinstance(model.law, PerNode) else found


def hidden_neighbour_degree(model: Model, value: Any, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean degree of the neighbours of a node with a given `value`, without the link they share.

    Exact for large N if the hypergraph stays sparse: `theory.hidden_neighbour_degree`, for any kernel.

    Examples
    --------
    >>> float(numerics.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}), 0, t=2))
    7.0
    """
    model = numeric_model(model, t, order)
    if isinstance(model, Hoad) or degrees.is_binomial(model):
        return _evaluated(correlations.hidden_neighbour_degree(model, t=t), model, value)
    sums, values = KernelSums(model), _values(model, value)

    def at_level(level: int) -> FloatArray:
        means, weighted = sums.degrees_and_neighbours(values, level)
        return weighted / np.where(means > 0, means, np.nan)

    if sums.polynomial:
        found = _evaluated(correlations.hidden_neighbour_degree(model), model, value)
    else:
        found = sums.estimate(at_level, value)
    return _widened(found, FiniteSize(sums, values).hidden_neighbour_error)


def propagator(model: Model, value: float, *, k: Any, t: float | None = None, order: int | None = None) -> Estimate:
    """g(k | h), the probability of degree `k` (one, or an array) for a node with one given `value`.

    Exact for large N if the hypergraph stays sparse: `theory.propagator`, for any kernel.

    Examples
    --------
    >>> numerics.propagator(ht.HiddenVariables.uniform(1, 0.5, n=3), 1, k=[0, 1, 2, 3]).value
    array([0.25, 0.5 , 0.25, 0.  ])
    """
    model = numeric_model(model, t, order)
    if len(values := _values(model, value)) > 1:
        raise HypertempoError("The propagator is that of one node. Give one value.")
    distinct, positions = sorted_degrees(k)
    logs, errors = log_chances(model, t, distinct, Constant(values[0]))
    return exponentiated(Estimate(logs[positions], errors[positions], method(model)), k)


def propagator_generating_function(
    model: Model, value: Any, *, z: float, t: float | None = None, order: int | None = None, sparse: bool = False
) -> Estimate:
    """The mean of ``z**k``, for z from 0 to 1, over the degree k of a node with a given `value`.

    Exact for large N, or Asymptotic with `sparse`: `theory.propagator_generating_function`, for any kernel.

    Examples
    --------
    >>> f"{numerics.propagator_generating_function(ht.HiddenVariables.uniform(1, 0.5, n=3), 1, z=0):.2f}"
    '0.25'
    """
    model = numeric_model(model, t, order)
    if not (is_finite(z) and 0 <= z <= 1):
        raise HypertempoError(f"z must be a number from 0 to 1, not {z!r}.")
    if isinstance(model, Hoad):
        return _evaluated(degrees.propagator_generating_function(model, z=z, t=t), model, value)
    if sparse:
        mean = expected_degree(model, value)
        return exponentiated(Estimate((z - 1) * mean.value, (1 - z) * mean.error, mean.method), value)
    sums, values = KernelSums(model), _values(model, value)

    def logs(level: int) -> tuple[FloatArray, FloatArray]:
        with np.errstate(divide="ignore"):
            table = sums.pairs(values, level, lambda p: np.log1p((z - 1) * np.minimum(p, 1)))
        return table, sums.partners(level)[1]

    found = sums.estimate(lambda level: np.exp(np.dot(*logs(level))), value, by_moments=False)
    if isinstance(model.law, PerNode):
        return found
    table, weights = logs(0)  # a population that is drawn anew varies about the average in the exponent
    with np.errstate(invalid="ignore", over="ignore"):
        variance = model.order**2 / sums.other_nodes * ((table - (table @ weights)[:, None]) ** 2 @ weights)
        return _widened(found, np.fmin(found.value * np.expm1(variance), 1))
