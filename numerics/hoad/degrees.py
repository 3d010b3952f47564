"""Degrees and their correlations as numbers: over all nodes, and for a node whose own value is known."""

from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.numerics.hoad.arguments import node_values, numbers, numeric_model, shaped
from hypertempo.numerics.hoad.firing_degrees import FiringDegrees
from hypertempo.numerics.hoad.mixtures import check_degrees
from hypertempo.numerics.hoad.refinement import exponentiated, two_sided
from hypertempo.numerics.hoad.static_degrees import BinomialDegrees, SparseDegrees, static_degrees

Degrees = FiringDegrees | SparseDegrees | BinomialDegrees


def degrees_of(model: HypergraphModel, t: float | None, order: int | None, one_order: bool = False) -> Degrees:
    """The degrees of a model whose parameters are numbers: at one `order`, or by default their total."""
    part = numeric_model(model, t, order, one_order=one_order)
    return FiringDegrees(part, t) if part.dynamics == "firing" else static_degrees(part)


def sorted_degrees(k: Any, degrees: Degrees) -> tuple[FloatArray, Any]:
    """The distinct degrees in `k`, by default all but rare ones, and where each entry of `k` is among them."""
    if k is None:
        mean = degrees.largest_mean()
        largest = np.ceil(mean + 7 * np.sqrt(mean) + 10)
        check_degrees(largest + 1, largest)
        k = np.arange(largest + 1)
    wanted = numbers("k", k)
    if (wanted < 0).any() or (wanted % 1).any():
        raise HypertempoError("Degrees k must be whole numbers from 0 on.")
    check_degrees(len(wanted), wanted.max())
    return np.unique(wanted, return_inverse=True)


def degree_distribution(
    model: HypergraphModel, *, k: Any = None, t: float | None = None, order: int | None = None
) -> Estimate:
    """P(k), the share of nodes in k links: `theory.degree_distribution` as numbers.

    A static model of order 1 under a law, or one whose nodes are all alike, has its exact law on its own n nodes.
    Any other is exact for large N if it stays sparse, and a static model's error then includes how far it is from
    that limit. Each value has its own relative accuracy, however small it is.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    k : int or array of int, optional
        By default 0, 1, 2 and on, until all but 1e-9 of the nodes are counted.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate
        With one value for each k.

    References
    ----------
    The manual, HOAD: degrees; Hidden variables: degrees.

    Examples
    --------
    >>> model = ht.Hoad({2: ht.laws.PowerLaw(2.25, 1e-3, 1)})
    >>> numerics.degree_distribution(model, k=[10, 20], t=1000).value.round(4)
    array([0.1085, 0.0084])
    """
    logs, errors, method = _log_chances(model, k, t, order)
    return shaped(k, *exponentiated(logs, errors), method)


def log_degree_distribution(
    model: HypergraphModel, *, k: Any = None, t: float | None = None, order: int | None = None
) -> Estimate:
    """The natural logarithm of `degree_distribution`, for tails where that underflows.

    Parameters
    ----------
    model, k, t, order
        As for `degree_distribution`.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, HOAD: degrees.

    Examples
    --------
    >>> f"{numerics.log_degree_distribution(ht.Hoad({2: ht.laws.Uniform(0, 0.1)}), k=5000, t=100):.2f}"
    '-22640.30'
    """
    logs, errors, method = _log_chances(model, k, t, order)
    return shaped(k, logs, two_sided(errors), method)


def _log_chances(model: HypergraphModel, k: Any, t: float | None, order: int | None) -> tuple[Any, Any, str]:
    degrees = degrees_of(model, t, order)
    distinct, positions = sorted_degrees(k, degrees)
    logs, errors = degrees.log_chances(distinct)
    return logs[positions], errors[positions], degrees.method


def degree_moment(
    model: HypergraphModel, power: int = 1, *, t: float | None = None, order: int | None = None
) -> Estimate:
    """The mean of ``k**power`` over `degree_distribution`, and as exact as that. It may be infinite.

    Parameters
    ----------
    model, t, order
        As for `degree_distribution`.
    power : int

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> float(numerics.degree_moment(ht.Hoad({2: 0.5}), 2, t=2))
    12.0
    """
    return degrees_of(model, t, order).moment(power)


def neighbour_degree(
    model: HypergraphModel, *, k: Any = None, t: float | None = None, order: int | None = None
) -> Estimate:
    """k_nn(k), the mean degree of the neighbours of a node with degree k: `theory.neighbour_degree` as numbers.

    Exact where `degree_distribution` is. It is NaN at k = 0, where there is no neighbour.

    Parameters
    ----------
    model, k, t, order
        As for `degree_distribution`.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, HOAD: degree correlations.

    Examples
    --------
    >>> f"{numerics.neighbour_degree(ht.Hoad({2: ht.laws.Exponential(0.01)}), k=20, t=500):.3f}"
    '17.485'
    """
    degrees = degrees_of(model, t, order, one_order=True)
    distinct, positions = sorted_degrees(k, degrees)
    value, error = (np.where(distinct > 0, x, np.nan) for x in degrees.neighbours(distinct.clip(min=1)))
    return shaped(k, value[positions], error[positions], degrees.method)


def expected_degree(
    model: HypergraphModel, value: Any, *, t: float | None = None, order: int | None = None
) -> Estimate:
    """The mean number of m-links of a node whose hidden variable or activity is `value` (one, or an array).

    Exact: `theory.expected_degree`, for any kernel. With per-node values in a static model, it counts a node
    among its own partners, and the error allows for that.

    Parameters
    ----------
    model, t, order
        As for `degree_distribution`.
    value : float or array
        The node's own activity or hidden variable. A vector lies along the last axis.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> numerics.expected_degree(ht.Hoad({2: 0.25}), [0, 1], t=10).value
    array([ 5., 15.])
    """
    degrees = degrees_of(model, t, order)
    values, value = node_values(degrees.law, value)
    found = degrees.expected(values)
    return shaped(value, found.value, found.error, found.method)


def hidden_neighbour_degree(
    model: HypergraphModel, value: Any, *, t: float | None = None, order: int | None = None
) -> Estimate:
    """The mean degree of the neighbours of a node with a given `value`, without the link they share.

    Exact where `degree_distribution` is: `theory.hidden_neighbour_degree`, for any kernel.

    Parameters
    ----------
    model, value, t, order
        As for `expected_degree`.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> float(numerics.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}), 0, t=2))
    7.0
    """
    degrees = degrees_of(model, t, order, one_order=True)
    values, value = node_values(degrees.law, value)
    found = degrees.hidden_neighbours(values)
    return shaped(value, found.value, found.error, found.method)


def propagator(
    model: HypergraphModel, value: float, *, k: Any, t: float | None = None, order: int | None = None
) -> Estimate:
    """g(k | h), the probability of degree `k` (one, or an array) for a node with one given `value`.

    Exact where `degree_distribution` is: `theory.propagator`, for any kernel.

    Parameters
    ----------
    model, value, t, order
        As for `expected_degree`, with one value.
    k : int or array of int

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> numerics.propagator(ht.HiddenVariables.uniform(1, 0.5, n=3), 1, k=[0, 1, 2, 3]).value
    array([0.25, 0.5 , 0.25, 0.  ])
    """
    degrees = degrees_of(model, t, order)
    if len(values := node_values(degrees.law, value)[0]) > 1:
        raise HypertempoError("The propagator is that of one node. Give one value.")
    distinct, positions = sorted_degrees(numbers("k", k), degrees)
    chances, errors = exponentiated(*degrees.log_chances(distinct, values[0]))
    return shaped(k, chances[positions], errors[positions], degrees.method)


def propagator_generating_function(
    model: HypergraphModel,
    value: Any,
    *,
    z: float,
    t: float | None = None,
    order: int | None = None,
    sparse: bool = False,
) -> Estimate:
    """The mean of ``z**k``, for z from 0 to 1, over the degree k of a node with a given `value`.

    Exact for large N, and on n nodes where `degree_distribution` is, or Asymptotic with `sparse`:
    `theory.propagator_generating_function`, for any kernel.

    Parameters
    ----------
    model, value, t, order
        As for `expected_degree`.
    z : float
    sparse : bool
        Give the Poisson limit for a static model.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> f"{numerics.propagator_generating_function(ht.HiddenVariables.uniform(1, 0.5, n=3), 1, z=0):.2f}"
    '0.25'
    """
    degrees = degrees_of(model, t, order)
    if not (is_finite(z) and 0 <= z <= 1):
        raise HypertempoError(f"z must be a number from 0 to 1, not {z!r}.")
    values, value = node_values(degrees.law, value)
    found = degrees.generating_function(values, z, sparse)
    return shaped(value, found.value, found.error, found.method)
