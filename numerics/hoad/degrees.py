"""The degree distribution, its moments and its correlations, as numbers."""

from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.numerics.hoad.arguments import numbers, numeric_hoad, numeric_model, shaped
from hypertempo.numerics.hoad.firing_degrees import FiringDegrees
from hypertempo.numerics.hoad.law_rules import law_rule
from hypertempo.numerics.hoad.mixtures import check_degrees, exponentiated
from hypertempo.numerics.hoad.population_degrees import PopulationDegrees
from hypertempo.numerics.hoad.populations import needs_population
from hypertempo.numerics.hoad.quadrature import bounded
from hypertempo.numerics.hoad.static_degrees import StaticDegrees, static_degrees
from hypertempo.numerics.hoad.total_degrees import total_log_chances, total_moment

RARE = 1e-9  # the share of nodes that the default range of k may leave out

Degrees = FiringDegrees | StaticDegrees | PopulationDegrees


def degrees_of(model: HypergraphModel, t: float | None, order: int | None, one_order: bool = False) -> Degrees:
    """The degrees of a model whose parameters are numbers: at one `order`, or by default their total."""
    part = numeric_model(model, t, order, one_order=one_order)
    if part.dynamics == "firing":
        return FiringDegrees(part, t)
    return PopulationDegrees(part) if needs_population(part) else static_degrees(part)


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
    model : Hoad or HiddenVariables
    k : int or array of int, optional
        By default as in `degree_distribution`.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> f"{numerics.log_degree_distribution(ht.Hoad({2: ht.laws.Uniform(0, 0.1)}), k=5000, t=100):.2f}"
    '-22640.30'
    """
    logs, errors, method = _log_chances(model, k, t, order)
    return shaped(k, logs, bounded(errors), method)


def _has_several_activities(model: HypergraphModel, t: float | None, order: int | None) -> bool:
    part = numeric_model(model, t, order, one_order=False)
    return part.dynamics == "firing" and len(part.orders) > 1


def _log_chances(model: HypergraphModel, k: Any, t: float | None, order: int | None) -> tuple[Any, Any, str]:
    is_total = _has_several_activities(model, t, order)
    parts: list[Any] = [degrees_of(model, t, m) for m in (model.orders if is_total else [order])]
    distinct, positions = sorted_degrees(k, *parts)
    logs, errors = total_log_chances(parts, distinct) if is_total else parts[0].log_chances(distinct)
    return logs[positions], errors[positions], parts[0].method


def sorted_degrees(k: Any, *parts: Degrees) -> tuple[FloatArray, Any]:
    """The distinct degrees in `k`, or all but rare sums of the `parts`, and where each entry of `k` is among them."""
    wanted = np.arange(sum(_all_degrees(part)[-1] for part in parts) + 1) if k is None else numbers("k", k)
    if (wanted < 0).any() or (wanted % 1).any():
        raise HypertempoError("Degrees k must be whole numbers from 0 on.")
    check_degrees(len(wanted), wanted.max())
    return np.unique(wanted, return_inverse=True)


def _all_degrees(degrees: Degrees) -> FloatArray:
    nodes, weights = law_rule(degrees.law, 3 if degrees.law.names else 0)
    means = degrees.means(nodes)
    falling = np.argsort(-means)
    top = means[falling][np.cumsum(weights[falling]) > RARE / 10][0]
    largest = np.ceil(top + 7 * np.sqrt(top) + 10)
    check_degrees(largest + 1, largest)
    return np.arange(largest + 1)


def degree_moment(
    model: HypergraphModel, power: int = 1, *, t: float | None = None, order: int | None = None
) -> Estimate:
    """The mean of ``k**power`` over `degree_distribution`, and as exact as that. It may be infinite.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    power : int
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> float(numerics.degree_moment(ht.Hoad({2: 0.5}), 2, t=2))
    12.0
    """
    if _has_several_activities(model, t, order):
        return total_moment(numeric_hoad(model, None), power, t)
    return degrees_of(model, t, order).moment(power)


def neighbour_degree(
    model: HypergraphModel, *, k: Any = None, t: float | None = None, order: int | None = None
) -> Estimate:
    """k_nn(k), the mean degree of the neighbours of a node with degree k: `theory.neighbour_degree` as numbers.

    Exact where `degree_distribution` is. It is NaN at k = 0, where there is no neighbour.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    k : int or array of int, optional
        By default as in `degree_distribution`.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> f"{numerics.neighbour_degree(ht.Hoad({2: ht.laws.Exponential(0.01)}), k=20, t=500):.3f}"
    '17.485'
    """
    degrees = degrees_of(model, t, order, one_order=True)
    distinct, positions = sorted_degrees(k, degrees)
    value, error = (np.where(distinct > 0, x, np.nan) for x in degrees.neighbours(distinct.clip(min=1)))
    return shaped(k, value[positions], error[positions], degrees.method)
