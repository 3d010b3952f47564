"""The giant component and the finite ones of any hypergraph model, as numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from scipy.sparse.csgraph import connected_components

from hypertempo.core.arrays import FloatArray
from hypertempo.core.components import Kept, component_sizes
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.models import require_model
from hypertempo.core.parameters import require_numbers, symbol_names
from hypertempo.numerics.hoad.arguments import numbers, require_time, shaped
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.count_trees import ConfigurationTree, FiringTree
from hypertempo.numerics.hoad.firing_nodes import FiringNodes, steady
from hypertempo.numerics.hoad.kernel_trees import kernel_trees
from hypertempo.numerics.hoad.refinement import CHUNK, LEVELS, UNRESOLVED, Bounded, chunks, unbounded
from hypertempo.numerics.hoad.trees import Solver, Tree
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.branching import has_infinite_moment

METHOD = "fixed point, for a large and locally tree-like hypergraph"
LARGE = 10**16  # the number of nodes that stands for a symbol N, to within rounding
HIGHEST_ORDER = 18  # whose sets of that many nodes a float can count
AT_THRESHOLD = 1e11  # a mean size that only rounding keeps from being infinite
LEAST_OUTSIDE = 1e-13  # the share of the nodes outside the giant component that rounding resolves
LEAST_CHANCE = 1e-50  # of leading on, at which the rule of an unbounded law still holds the hubs that matter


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

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> law = ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])
    >>> numerics.giant_component(ht.Hoad({2: law}), t=[10, 26]).value.round(4)
    array([0.    , 0.2416])
    >>> fitness = ht.HiddenVariables.product(2, ht.laws.Exponential(1), 1 / ht.symbols.N**2)
    >>> f"{numerics.giant_component(fitness):.6f}"
    '0.258729'
    """
    part, solver = _checked(model, t, order), Solver(Kept.in_floats(keep_nodes, keep_groups))

    def solved(trees: Iterator[Tree]) -> Bounded:
        share, error = solver.estimate(solver.giant, trees)
        if part.dynamics == "static":
            _require_one_giant(solver, error.item())
        if error.max() > UNRESOLVED:
            raise unbounded(f"the giant component has an error of {error.max():.2g}")
        return share, error

    return replace(_at_each_time(solved, part, t), bounds=(0, 1))


def _require_one_giant(solver: Solver, error: float) -> None:
    """S counts every giant component, so it is the largest one's share only if there is no other."""
    tree = solver.tree
    count, labels = connected_components(tree.branching_matrix()[0] > 0, directed=False)
    of_each_class = solver.fixed_point(tree, solver.g) * (labels == np.arange(count)[:, None])
    shares = solver.q * tree.leads(of_each_class, solver.g)[:, 0]
    if shares.sum() - shares.max() > error:
        raise HypertempoError(
            "The nodes fall into classes that this kernel joins never, or too narrowly to resolve, and several have "
            "a giant component. Take each class as a model of its own, or measure sim.simulate(model)."
        )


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

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> numerics.mean_component_size(ht.Hoad({1: 0.5}), t=[0.5, 1, 2]).value.round(4)
    array([2.    ,    inf, 1.6846])
    """
    part, solver = _checked(model, t, order), Solver(Kept.in_floats(keep_nodes, keep_groups))

    def solved(trees: Iterator[Tree]) -> Bounded:
        size, error = solver.estimate(solver.mean_size, trees)
        if part.dynamics == "matching" and solver.tree.leads(solver.x, solver.g)[0, 0] > 1 - LEAST_OUTSIDE:
            raise HypertempoError("All but under 1e-13 of the nodes are in the giant component, so this has no value.")
        if part.dynamics == "firing":
            # A process may be supercritical only by hubs beyond the rule, as it is at first if <a**2> is infinite.
            x = solver.x.max(axis=1)
            is_supercritical = (x > 0) | ((size > 1) & has_infinite_moment(part))
            if np.any(is_supercritical & (x < LEAST_CHANCE)):
                raise unbounded("at this time it rests on hubs that are too rare to resolve")
        diverges = error >= size / 2
        if np.any(diverges & (size < AT_THRESHOLD)):
            raise unbounded("the threshold lies within the error of this model")
        return np.where(diverges, np.inf, size), np.where(diverges, 0, error)

    return _at_each_time(solved, part, t)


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

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> numerics.component_size_distribution(ht.Configuration({1: 3, 2: 1}, 2), [1, 2, 3]).value.round(4)
    array([0.  , 0.45, 0.27])
    """
    part, solver = _checked(model, t, order), Solver(Kept.in_floats(keep_nodes, keep_groups))
    if t is not None and np.ndim(t):
        raise HypertempoError("A distribution of sizes belongs to one time. Give t as a single number.")
    ((_, trees),) = _batches(part, np.array([t or 0], float), tabulated=True)
    return shaped(s, *solver.estimate(partial(solver.size_shares, component_sizes(s)), trees), METHOD)


def _checked(model: Any, t: Any, order: int | None) -> Any:
    require_model(model, "firing", "static", "matching")
    if t is None:
        require_time(model, t)
    else:
        times = numbers("t", t)
        require_time(model, float(times.min()))
        require_time(model, float(times[(times % 1).argmax()]))  # the least whole, which a clock of steps refuses
    part = model.of_order(order)
    if part.dynamics == "static" and part.unset == {"N"} and part.is_large_and_sparse:
        scaled = (sp.factor_terms(each.candidates * each.kernel) for each in part.parts)
        if not symbol_names(*scaled) & {"N"} and max(part.orders) <= HIGHEST_ORDER:
            part = part.at(n=LARGE)
    require_numbers(part.unset)
    return part


def _at_each_time(solved: Callable[[Iterator[Tree]], Bounded], model: Any, t: Any) -> Estimate:
    t = 0.0 if t is None else t
    times, positions = np.unique(numbers("t", t), return_inverse=True)
    value, error = np.empty((2, len(times)))
    for batch, trees in _batches(model, times):
        value[batch], error[batch] = solved(trees)
    return shaped(t, value[positions], error[positions], METHOD)


def _batches(model: Any, times: FloatArray, tabulated: bool = False) -> Iterator[tuple[slice, Iterator[Tree]]]:
    """Slices of the sorted `times` that are solved side by side, each with its ever finer trees."""
    if model.dynamics != "firing":
        yield slice(None), kernel_trees(model) if model.dynamics == "static" else iter([ConfigurationTree(model)])
        return
    require_finite_means(model)
    error = relative_error(model)
    model, times = steady(model, times)
    nodes = cache(partial(FiringNodes, model))
    terms = CHUNK if model.clock.waits else sum(block.table.size for block in nodes(0).blocks)
    for batch in reversed(list(chunks(len(times), terms))):  # a later solution is a safe guess for an earlier one
        yield batch, (FiringTree(nodes(level), times[batch], error, tabulated) for level in LEVELS[:4])
