"""The configuration model and HOAD as branching processes: their nodes' numbers of groups need not be Poisson."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log1p

from hypertempo.core.arrays import FloatArray
from hypertempo.core.configuration import Configuration
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import PerNode
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.quadrature import Nodes, axis_of, rule
from hypertempo.numerics.hoad.trees import LEVELS, Tree, moment_gaps
from hypertempo.theory.hoad.arguments import require_finite_means


def any_of(chance: Any, count: Any) -> Any:
    """``1 - (1 - chance)**count``, also for a small or a complex chance."""
    with np.errstate(all="ignore"):
        return np.where(np.abs(chance) < 0.5, -np.expm1(count * log1p(-chance)), 1 - (1 - chance) ** count)


class ConfigurationTree(Tree):
    """One type: a member is drawn in proportion to its degree, and a node's group in proportion to its size."""

    types = 1

    def __init__(self, model: Configuration) -> None:
        self.groups, sizes = _likely(model.degrees), _likely(model.sizes)
        self.other_groups, self.other_members = _others(*self.groups), _others(*sizes)
        self.terms = 2 * len(self.groups[0]) + len(sizes[0])

    def reach(self, x: Any, keep_groups: float) -> Any:
        def mean(chance: Any, counts: FloatArray, weights: FloatArray) -> Any:
            return weights @ any_of(chance, counts[:, None])

        leads_on = keep_groups * mean(x, *self.other_members)
        return np.array([mean(leads_on, *self.groups), mean(leads_on, *self.other_groups)])


def _likely(law: AtomicLaw) -> Nodes:
    """The atoms, without those too rare to show in the second moment."""
    counts, chances = law.atoms
    shows = chances * (1 + counts**2) > 1e-25 * (chances @ counts)
    return counts[shows], chances[shows]


def _others(counts: FloatArray, chances: FloatArray) -> Nodes:
    """The law of the other stubs at the end of a random one."""
    return (counts - 1).clip(min=0), counts * chances / (counts @ chances or 1)


class Count(NamedTuple):
    """A number of groups for each node of a rule.

    `reach` takes the chance that one group leads on. It gives the chance that some do: of all of the node's
    groups, and of the others beside one by which the node was reached.
    """

    mean: FloatArray
    reach: Callable[[Any], tuple[Any, Any]]


def _poisson(mean: FloatArray) -> Count:
    return Count(mean, lambda chance: (-np.expm1(-mean[:, None] * chance),) * 2)


def _binomial(trials: float, each: FloatArray) -> Count:
    def reach(chance: Any) -> tuple[Any, Any]:
        others = any_of(each[:, None] * chance, max(trials - 1, 0))
        return _either(others, min(trials, 1) * each[:, None] * chance), others

    return Count(trials * each, reach)


def _either(one: Any, other: Any) -> Any:
    return one + other * (1 - one)


class FiringTree(Tree):
    """Type 0 is a plain member of a link, and type i the initiator of a link of the i-th order.

    Count 0 is of the links that a node was picked for, and count i of those that it started. Each block holds the
    weights of a rule and its counts, and blocks are independent.
    """

    def __init__(self, orders: list[int], blocks: list[tuple[FloatArray, dict[int, Count]]]) -> None:
        self.orders, self.blocks, self.types = np.array(orders)[:, None], blocks, len(orders) + 1
        self.terms = 2 * sum(len(weights) * len(counts) for weights, counts in blocks)
        self.means = {i: weights @ count.mean for weights, counts in blocks for i, count in counts.items()}

    def reach(self, x: Any, keep_groups: float) -> Any:
        fired = np.array([self.means[i] for i in range(1, self.types)])
        picked = fired @ (self.orders * _either(x[1:], any_of(x[0], self.orders - 1)))
        leads_on = keep_groups * np.vstack((picked, any_of(x[0], self.orders)))
        total = 0
        for weights, counts in self.blocks:
            every, others = {}, {}
            for i, count in counts.items():
                every[i], others[i] = count.reach(leads_on[i])
            rows = np.tile(weights @ reduce(_either, every.values()), (self.types + 1, 1))
            for i, count in counts.items():
                biased = weights * count.mean / (self.means[i] or 1)
                rows[i + 1] = biased @ reduce(_either, (every | {i: others[i]}).values())
            total = _either(total, rows)
        return total


def firing_trees(model: Hoad, t: float) -> Iterator[Tree]:
    """Ever finer processes for a HOAD model at one time."""
    require_finite_means(model)
    if set(model.parameters) != {"laws", "n", "clock"} or model.clock not in ("continuous", "discrete"):
        raise HypertempoError("This needs a HOAD model on the continuous or the discrete clock, with no other option.")
    span = float(model.integration_time(t))
    laws = dict(enumerate(model.laws.values(), start=1))
    arrays = {i: law.values for i, law in laws.items() if isinstance(law, PerNode)}
    joint = arrays if len(arrays) > 1 else {}

    def count(activities: FloatArray) -> Count:
        return _binomial(span, np.minimum(activities, 1)) if model.clock.resolution else _poisson(span * activities)

    for level in LEVELS:
        blocks, gaps = [(np.ones(1), {0: _poisson(np.ones(1))})], [np.zeros(2)]
        for i in laws.keys() - joint.keys():
            nodes, weights = rule(axis_of(laws[i]), level)
            blocks.append((weights, {i: count(nodes)}))
            gaps.append(moment_gaps(nodes[:, None], weights, [[laws[i].moment(1)], [laws[i].moment(2)]]))
        if joint:
            columns, repeats = np.unique(list(joint.values()), axis=1, return_counts=True)
            blocks.append((repeats / repeats.sum(), dict(zip(joint, map(count, columns), strict=True))))
        tree = FiringTree(model.orders, blocks)
        tree.moment_errors = tuple(np.max(gaps, axis=0) + relative_error(model))
        tree.compared = int(len(joint) < len(laws))
        yield tree
