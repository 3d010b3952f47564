"""The giant component and the finite ones of any hypergraph model, as numbers."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.components import Kept, component_sizes
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.models import require_model
from hypertempo.core.parameters import require_numbers, symbol_names
from hypertempo.numerics.hoad import components as hoad
from hypertempo.numerics.hoad.arguments import numbers, shaped
from hypertempo.numerics.hoad.count_trees import ConfigurationTree, firing_trees
from hypertempo.numerics.hoad.kernel_trees import kernel_trees
from hypertempo.numerics.hoad.trees import Quantity, Tree, giant, mean_size, settled, size_shares

METHOD = "fixed point, for a large and locally tree-like hypergraph"
LARGE = 10**16  # the number of nodes that stands for a symbol N, to within rounding
HIGHEST_ORDER = 18  # whose sets of that many nodes a float can count
AT_THRESHOLD = 1e11  # a mean size that only rounding keeps from being infinite


def giant_component(
    model: Any, *, t: Any = None, order: int | None = None, keep_nodes: float = 1, keep_groups: float = 1
) -> Estimate:
    """S, the share of all nodes that are in the giant component.

    Exact for a large, locally tree-like hypergraph: the solution of `theory.giant_component_equations`, and 0 up to
    the threshold. A dense kernel is refused, and so is one whose error cannot be bounded.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t : float or array
        The integration time of a HOAD model. The others are static and take none.
    order : int, optional
        Count only the links of this order. By default all orders count.
    keep_nodes, keep_groups : float
        The chance that each node, and each group, escapes removal. A group that loses nodes still joins its others.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> law = ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])
    >>> numerics.giant_component(ht.Hoad({2: law}), t=[10, 26]).value.round(4)
    array([0.    , 0.2416])
    >>> fitness = ht.HiddenVariables.product(2, ht.laws.Exponential(1), 1 / ht.symbols.N**2)
    >>> f"{numerics.giant_component(fitness):.6f}"
    '0.258729'
    """
    part, kept = _checked(model, t, order), Kept.in_floats(keep_nodes, keep_groups)
    if part.dynamics == "firing" and kept == (1, 1):
        return replace(hoad.giant_component(part, t=t), method=METHOD, bounds=(0, 1))
    return replace(_at_each_time(giant, part, t, kept), bounds=(0, 1))


def mean_component_size(
    model: Any, *, t: Any = None, order: int | None = None, keep_nodes: float = 1, keep_groups: float = 1
) -> Estimate:
    """The mean size of the component of a random kept node outside the giant one.

    Exact for a large, locally tree-like hypergraph. It is `theory.mean_component_size` below the threshold, and
    infinite at it.

    Parameters
    ----------
    model, t, order, keep_nodes, keep_groups
        As for `giant_component`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> numerics.mean_component_size(ht.Hoad({1: 0.5}), t=[0.5, 1, 2]).value.round(4)
    array([2.    ,    inf, 1.6846])
    """
    part, kept = _checked(model, t, order), Kept.in_floats(keep_nodes, keep_groups)
    if part.dynamics == "firing" and kept == (1, 1):
        return replace(hoad.mean_component_size(part, t=t), method=METHOD)
    found = _at_each_time(mean_size, part, t, kept)
    diverges = found.error >= found.value / 2  # the threshold lies within the error
    if np.any(diverges & (found.value < AT_THRESHOLD)):
        raise HypertempoError("The threshold is within the error of this model, so the mean size cannot be bounded.")
    return shaped(_one_or_all(t), np.where(diverges, np.inf, found.value), np.where(diverges, 0, found.error), METHOD)


def component_size_distribution(
    model: Any,
    s: Any,
    *,
    t: float | None = None,
    order: int | None = None,
    keep_nodes: float = 1,
    keep_groups: float = 1,
) -> Estimate:
    """The share of all nodes that are in a finite component of `s` nodes. With S, the shares add up to `keep_nodes`.

    Exact for a large, locally tree-like hypergraph. Its error is absolute, and at least about 1e-11.

    Parameters
    ----------
    model, order, keep_nodes, keep_groups
        As for `giant_component`.
    s : int or array
    t : float
        One integration time of a HOAD model.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> numerics.component_size_distribution(ht.Configuration({1: 3, 2: 1}, 2), [1, 2, 3]).value.round(4)
    array([0.  , 0.45, 0.27])
    """
    part, kept = _checked(model, t, order), Kept.in_floats(keep_nodes, keep_groups)
    if t is not None and np.ndim(t):
        raise HypertempoError("A distribution of sizes belongs to one time. Give t as a single number.")
    return shaped(s, *settled(partial(size_shares, component_sizes(s)), _trees(part, t), kept), METHOD)


def _checked(model: Any, t: Any, order: int | None) -> Any:
    require_model(model, "firing", "static", "matching")
    if symbol_names(model.integration_time(None if t is None else numbers("t", t).min())):
        raise HypertempoError("A HOAD model needs an integration time. Give a number, as in t=100.")
    part = model.of_order(order)
    if part.dynamics == "static" and part.unset == {"N"} and part.is_large_and_sparse:
        scaled = (sp.factor_terms(each.candidates * each.kernel) for each in part.parts)
        if not symbol_names(*scaled) & {"N"} and max(part.orders) <= HIGHEST_ORDER:
            part = part.at(n=LARGE)
    require_numbers(part.unset)
    return part


def _one_or_all(t: Any) -> Any:
    return 0.0 if t is None else t


def _at_each_time(quantity: Quantity, model: Any, t: Any, kept: Kept) -> Estimate:
    times = [None] if t is None else numbers("t", t).tolist()
    value, error = np.transpose([settled(quantity, _trees(model, time), kept) for time in times])
    return shaped(_one_or_all(t), value, error, METHOD)


def _trees(model: Any, t: Any) -> Iterable[Tree]:
    if model.dynamics == "firing":
        return firing_trees(model, t)
    return kernel_trees(model) if model.dynamics == "static" else [ConfigurationTree(model)]
