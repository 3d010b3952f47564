"""The configuration model and HOAD as branching processes: their nodes' numbers of groups need not be Poisson."""

from typing import Any

import numpy as np
from scipy.special import log1p

from hypertempo.core.arrays import FloatArray
from hypertempo.core.configuration import Configuration
from hypertempo.core.law import AtomicLaw
from hypertempo.numerics.hoad.firing_counts import INVERSION_ERROR, BinomialCounts
from hypertempo.numerics.hoad.firing_nodes import Block, FiringNodes
from hypertempo.numerics.hoad.law_rules import Nodes
from hypertempo.numerics.hoad.node_counts import CountedNodes, PoissonNodes
from hypertempo.numerics.hoad.trees import Tree, either


def any_of(chance: Any, count: Any) -> Any:
    """``1 - (1 - chance)**count``, also for a small or a complex chance."""
    with np.errstate(all="ignore"):
        return np.where(np.abs(chance) < 0.5, -np.expm1(count * log1p(-chance)), 1 - (1 - chance) ** count)


def _fixed_counts(kind: int, counts: FloatArray, chances: FloatArray) -> CountedNodes:
    """Nodes that have each of the `counts` with its chance: so many trials, which all succeed."""
    return CountedNodes([kind], chances, [BinomialCounts(np.ones(1), counts)])


class ConfigurationTree(Tree):
    """One type: a member is drawn in proportion to its degree, and a node's group in proportion to its size."""

    compared = 0

    def __init__(self, model: Configuration) -> None:
        super().__init__([_fixed_counts(0, *_likely(model.degrees))])
        sizes, chances = _likely(model.sizes)
        self.other_members, self.shares = (sizes - 1).clip(min=0), sizes * chances / (sizes @ chances)
        self.terms += len(sizes)

    def groups(self, x: Any) -> Any:
        return any_of(x, self.other_members) @ self.shares[:, None]


def _likely(law: AtomicLaw) -> Nodes:
    """The atoms, without those too rare to show in the second moment."""
    counts, chances = law.atoms
    shows = chances * (1 + counts**2) > 1e-25 * (chances @ counts)
    return counts[shows], chances[shows]


class FiringTree(Tree):
    """A HOAD model at some `times` on the nodes' clocks, or at a single one if they are renewal clocks.

    Type 0 is a plain member of a link, and kind 0 the links that a node was picked for. The other types are the
    initiators of each order, and their kinds the links that a node started. `tabulated` spares the inversion of a
    transform at each step, and drops counts that are rarer than its error.
    """

    def __init__(self, nodes: FiringNodes, times: FloatArray, error: float, tabulated: bool = False) -> None:
        clock, t = nodes.model.clock, times[:, None]
        self.nodes, self.orders = nodes, np.array(nodes.orders, int)
        self.cases, self.compared, self.moment_errors = len(times), int(not nodes.is_exact), (error, error)
        self.is_poisson = not (clock.waits or clock.resolution)
        if clock.waits:
            self.residual, self.tolerance = INVERSION_ERROR / 10, 100 * INVERSION_ERROR
        super().__init__([self._block(block, t, tabulated) for block in nodes.blocks])
        self.time_factor = t if self.is_poisson else np.ones(t.shape)  # so one Poisson block serves all times
        means = np.empty((self.cases, self.types))
        for block in self.blocks:
            means[:, block.kinds] = block.means
        self.fired = self.time_factor * means[:, 1:]

    def _block(self, block: Block, t: FloatArray, tabulated: bool) -> PoissonNodes | CountedNodes:
        kinds = [[0, *self.nodes.orders].index(key) for key in block.values]
        if self.is_poisson or kinds == [0]:
            return PoissonNodes(kinds, block.weights, block.table)
        counts = list(self.nodes.counts(block, t).values())
        if tabulated and self.nodes.model.clock.waits and len(kinds) == 1:
            for length in (16, 64, 256, 1024):
                chances = counts[0].chances(length, block.weights)
                if chances.sum() > 1 - INVERSION_ERROR:
                    return _fixed_counts(kinds[0], np.arange(float(length)), chances)
        return CountedNodes(kinds, block.weights, counts)

    def groups(self, x: Any) -> Any:
        member, initiators = x[..., :1], x[..., 1:]
        picked = self.orders * self.fired * either(initiators, any_of(member, self.orders - 1))
        started = self.time_factor * any_of(member, self.orders)
        return np.concatenate((picked.sum(axis=-1, keepdims=True), started), axis=-1)
