"""What to expect of a node whose hidden variable or activity is known, as numbers."""

from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Constant
from hypertempo.numerics.hoad.arguments import numbers, numeric_model, shaped
from hypertempo.numerics.hoad.degrees import exponentiated, log_chances, method, sorted_degrees
from hypertempo.numerics.hoad.kernel_sums import KernelSums, vectorised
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


def expected_degree(model: Model, value: Any, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean number of m-links of a node whose hidden variable or activity is `value` (one, or an array).

    Exact: `theory.expected_degree`, for any kernel.

    Examples
    --------
    >>> numerics.expected_degree(ht.Hoad({2: 0.25}), [0, 1], t=10).value
    array([ 5., 15.])
    """
    model = numeric_model(model, t, order)
    if isinstance(model, Hoad) or (sums := KernelSums(model)).polynomial:
        return _evaluated(degrees.expected_degree(model, t=t), model, value)
    return sums.estimate(lambda level: sums.degrees(_values(model, value), level), value)


def hidden_neighbour_degree(model: Model, value: Any, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean degree of the neighbours of a node with a given `value`, without the link they share.

    Exact for large N if the hypergraph stays sparse: `theory.hidden_neighbour_degree`, for any kernel.

    Examples
    --------
    >>> float(numerics.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}), 0, t=2))
    7.0
    """
    model = numeric_model(model, t, order)
    if isinstance(model, Hoad) or (sums := KernelSums(model)).polynomial:
        return _evaluated(correlations.hidden_neighbour_degree(model, t=t), model, value)

    def at_level(level: int) -> FloatArray:
        means, weighted = sums.degrees_and_neighbours(_values(model, value), level)
        return weighted / np.where(means > 0, means, np.nan)

    return sums.estimate(at_level, value)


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
    sums = KernelSums(model)

    def at_level(level: int) -> FloatArray:
        with np.errstate(divide="ignore"):
            logs = sums.pairs(_values(model, value), level, lambda p: np.log1p((z - 1) * np.minimum(p, 1)))
        return np.exp(logs @ sums.partners(level)[1])

    return sums.estimate(at_level, value, by_moments=False)
