"""The configuration model and HOAD as branching processes: their nodes' numbers of groups need not be Poisson."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log1p

from hypertempo.core.arrays import FloatArray
from hypertempo.core.configuration import Configuration
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import AtomicLaw
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.firing_counts import INVERSION_ERROR, Counts
from hypertempo.numerics.hoad.firing_nodes import Block, FiringNodes, steady
from hypertempo.numerics.hoad.quadrature import Nodes
from hypertempo.numerics.hoad.trees import LEVELS, Tree, moment_gaps
from hypertempo.theory.hoad.arguments import require_finite_means

TABLE_LENGTHS = (16, 32, 64, 128, 256, 512, 1024)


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
    """A number r of groups for each node of a rule: its mean, and that of r (r - 1).

    `reach` takes the chance that one group leads on. It gives the chance that some do: of all of the node's
    groups, and of the others beside one by which the node was reached.
    """

    mean: FloatArray
    pairs: FloatArray
    reach: Callable[[Any], tuple[Any, Any]]


def _poisson(mean: FloatArray) -> Count:
    return Count(mean, mean**2, lambda chance: (-np.expm1(-mean[:, None] * chance),) * 2)


def _binomial(trials: float, each: FloatArray) -> Count:
    def reach(chance: Any) -> tuple[Any, Any]:
        others = any_of(each[:, None] * chance, max(trials - 1, 0))
        return _either(others, min(trials, 1) * each[:, None] * chance), others

    return Count(trials * each, trials * (trials - 1) * each**2, reach)


def _tabulated(counts: Counts, mixtures: FloatArray) -> Count:
    """From the probabilities of each row's mixture of nodes, as far as they stand out from rounding."""
    for length in TABLE_LENGTHS:
        table = counts.chances(length, mixtures).clip(min=0)
        if table.sum(axis=1).min() > 1 - INVERSION_ERROR:
            break
    r = np.arange(length, dtype=float)
    mean = table @ r
    biased = table * r / mean.clip(min=1e-300)[:, None]

    def reach(chance: Any) -> tuple[Any, Any]:
        some = any_of(chance, r[:, None])
        return table @ some, biased[:, 1:] @ some[:-1]

    return Count(mean, table @ (r * (r - 1)), reach)


def _either(one: Any, other: Any) -> Any:
    return one + other * (1 - one)


class FiringTree(Tree):
    """A node is reached as a plain member of a link (key 0), or as the initiator of a link of order m (key m).

    Under the same keys, it has counts of the links that it was picked for and that it started. Each block holds the
    weights of a rule and its counts, and blocks are independent.
    """

    def __init__(self, nodes: FiringNodes, t: float) -> None:
        model, firings = nodes.model, nodes.counts(t)
        self.keys, self.types = [0, *nodes.laws], 1 + len(nodes.laws)
        self.blocks = [_counted(model, block, firings, t) for block in nodes.blocks]
        if model.picks_uniformly:
            self.blocks.append((np.ones(1), {0: _poisson(np.ones(1))}))
        self.terms = sum(2 * len(weights) * len(counts) for weights, counts in self.blocks)
        self.means, gaps = {}, []
        for weights, counts in self.blocks:
            for key, count in counts.items():
                self.means[key] = weights @ count.mean
                exact = [[nodes.mean(firings, t, {key: power})] for power in (1, 2)]
                gaps.append(moment_gaps([[self.means[key]], [weights @ count.pairs]], exact))
        self.moment_errors = tuple(np.max(gaps, axis=0) + relative_error(model))
        self.compared = int(not nodes.is_exact)
        if model.clock.waits:
            self.moment_errors = tuple(np.add(self.moment_errors, INVERSION_ERROR))
            self.terms, self.tolerance = self.terms + TABLE_LENGTHS[-1] // 4, 1e4 * INVERSION_ERROR

    def reach(self, x: Any, keep_groups: float) -> Any:
        orders, fired = np.array(self.keys)[1:, None], np.array([self.means[m] for m in self.keys[1:]])
        picked = fired @ (orders * _either(x[1:], any_of(x[0], orders - 1)))
        leads_on = dict(zip(self.keys, keep_groups * np.vstack((picked, any_of(x[0], orders))), strict=True))
        total = 0
        for weights, counts in self.blocks:
            every, others = {}, {}
            for key, count in counts.items():
                every[key], others[key] = count.reach(leads_on[key])
            rows = np.tile(weights @ reduce(_either, every.values()), (1 + self.types, 1))
            for key, count in counts.items():
                biased = weights * count.mean / (self.means[key] or 1)
                rows[1 + self.keys.index(key)] = biased @ reduce(_either, (every | {key: others[key]}).values())
            total = _either(total, rows)
        return total


def _counted(model: Hoad, block: Block, firings: dict[int, Counts], t: float) -> tuple[FloatArray, dict[int, Count]]:
    weights, activities, b = block
    counts = {} if b is None else {0: _poisson(b)}
    if not model.clock.waits:
        for m, a in activities.items():
            counts[m] = _binomial(t, np.minimum(a, 1)) if model.clock.resolution else _poisson(t * a)
    elif len(activities) == 1 and b is None:  # then only the law over all nodes matters
        return np.ones(1), {m: _tabulated(firings[m], weights[None]) for m in activities}
    elif activities:
        check_memory(64 * len(weights) ** 2, "The renewals of so many activities", "Give them as a law.")
        counts |= {m: _tabulated(firings[m], np.eye(len(weights))) for m in activities}
    return weights, counts


def firing_trees(model: Hoad, t: float) -> Iterator[Tree]:
    """Ever finer processes for a HOAD model at one time."""
    require_finite_means(model)
    model.integration_time(t)
    model, t = steady(model, float(t))
    return (FiringTree(FiringNodes(model, level, merged=True), t) for level in LEVELS)
