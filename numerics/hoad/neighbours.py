"""The number of distinct neighbours, as a number."""

from contextlib import suppress

import numpy as np
import sympy as sp

from hypertempo import theory
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.panels import ROUNDING
from hypertempo.numerics.hoad.arguments import numeric_model
from hypertempo.numerics.hoad.degrees import degree_moment
from hypertempo.numerics.hoad.law_rules import atom_count
from hypertempo.numerics.hoad.populations import SIZES, Population
from hypertempo.numerics.hoad.refinement import UNRESOLVED
from hypertempo.numerics.hoad.sampled_sums import replicated
from hypertempo.theory.hoad.finite import has_equal_sets

FEW_ATOMS = 16  # over whose pairs the exact formula is summed


def distinct_neighbours(model: HypergraphModel, *, t: float | None = None, order: int | None = None) -> Estimate:
    """The mean number of different nodes with which a node shares a link: `theory.distinct_neighbours` as a number.

    Exact for a static model of order 1, and where the formula is a sum over a few values. Otherwise it is the limit
    of a large, sparse hypergraph. Its error then covers the pairs that the model's n nodes would share between
    links, and a model with many such pairs is refused.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    t : float
        The integration time of a HOAD model.
    order : int, optional
        Count only the links of this order.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> float(numerics.distinct_neighbours(ht.Hoad({1: 0.5, 2: 0.25}), t=2))
    5.0
    """
    part = numeric_model(model, t, order, one_order=False)
    means = {m: degree_moment(part, t=t, order=m) for m in part.orders}
    value, error = (sum(m * getattr(mean, name) for m, mean in means.items()) for name in ("value", "error"))
    if part.n is None or not value or (part.dynamics == "static" and part.orders == [1]):
        return Estimate(value, error, means[part.orders[0]].method)
    if part.dynamics == "firing":
        # Over pairs of nodes, the mean square of their links is at most twice the square of <k(k - 1)> / <k>.
        ratios = [m * (degree_moment(part, 2, t=t, order=m).value / k.value - 1) for m, k in means.items() if k.value]
        repeats = 2 * sum(ratios) ** 2 / (part.n - 1)
    else:
        if atom_count(part.law) <= FEW_ATOMS or all(map(has_equal_sets, part.parts)):
            with suppress(HypertempoError):
                if not (formula := theory.distinct_neighbours(part)).has(sp.Integral):
                    return Estimate(float(formula), ROUNDING * (part.n + float(formula)), "closed form")
        repeats = _repeats(part)
    if not repeats <= UNRESOLVED * value:
        raise HypertempoError(
            f"On {part.n:,} nodes, too many links of this model share a pair for the limit of a large, sparse "
            "hypergraph to hold. Use measure.distinct_neighbours on a simulation."
        )
    return Estimate(value, error + repeats, "large and sparse network")


def _repeats(model: HiddenVariables) -> float:
    """A node's ordered pairs of links that hold the same neighbour. Half of that bounds what the limit overcounts."""

    def mean_square(population: Population) -> float:
        links = population.pairs(population.twin.values, factors={m: m for m in model.orders})
        return float(population.twin.weights @ np.square(links) @ population.weights) / population.other_nodes

    value, error = replicated(model, mean_square, SIZES[:2])
    return float(value + error)
