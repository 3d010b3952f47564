"""What to expect of a node whose hidden variable or activity is known, as numbers."""

from typing import Any

from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.numerics.hoad.arguments import node_values, numbers, shaped
from hypertempo.numerics.hoad.degrees import degrees_of, sorted_degrees
from hypertempo.numerics.hoad.mixtures import exponentiated


def expected_degree(
    model: HypergraphModel, value: Any, *, t: float | None = None, order: int | None = None
) -> Estimate:
    """The mean number of m-links of a node whose hidden variable or activity is `value` (one, or an array).

    Exact: `theory.expected_degree`, for any kernel. With per-node values in a static model, it counts a node
    among its own partners, and the error allows for that.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    value : float or array
        The node's own activity or hidden variable. A vector lies along the last axis.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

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
    model : Hoad or HiddenVariables
    value : float or array
        The node's own activity or hidden variable. A vector lies along the last axis.
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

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
    model : Hoad or HiddenVariables
    value : float
        The node's own activity or hidden variable. A vector lies along the last axis.
    k : int or array of int
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.

    Returns
    -------
    Estimate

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
    model : Hoad or HiddenVariables
    value : float or array
        The node's own activity or hidden variable. A vector lies along the last axis.
    z : float
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order, as in `theory.expected_degree`.
    sparse : bool
        Give the Poisson limit for a static model.

    Returns
    -------
    Estimate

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
