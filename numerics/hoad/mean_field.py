"""A HOAD population as finitely many classes of nodes, and the hazard of infection of each."""

import math

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.contagion import Contagion, as_float, checked_contagion
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.limits import check_size, check_time
from hypertempo.core.parameters import require_numbers
from hypertempo.numerics.hoad.firing_nodes import Block, Laws, array_block, independent_parts, node_variables
from hypertempo.numerics.hoad.law_rules import Nodes, axis_of, compressed, rule
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.spreading import group_chance, poisson_hoad

FEW_CLASSES = 100
BINS = (1.5, 4.5)  # for each factor of e, at each level
LARGEST_ORDER = 1000  # its binomial coefficients fit in a float
LARGEST_HUB = 1e14  # times the mean
SECONDS_PER_CLASS = 2e-4


class MeanField:
    """Each class has a weight, an activity of each order and an attractiveness b. A higher `level` has more."""

    def __init__(self, model: Hoad, process: Contagion, level: int) -> None:
        self.level, self.mu = level, as_float(checked_contagion(process).mu)
        laws = node_variables(model)
        values, self.weights = _classes(laws, level)
        orders, self.b, self.activities = list(laws)[1:], values[0], values[1:]
        self.chances = [process.chances(m + 1) for m in orders]
        means = self.activities @ self.weights
        self.picking_rates = means * orders
        self.initiators = self.activities * self.weights / means[:, None]  # theta is this times i
        self.members = self.b * self.weights / (self.b @ self.weights)  # and so is rho

    def own_hazard(self, rho: float) -> FloatArray:
        """Of each class, in the links that it starts."""
        return np.array([group_chance(chances, rho, rho) for chances in self.chances]) @ self.activities

    def picked_hazard(self, rho: float, theta: FloatArray) -> float:
        """In the links that others start, for a node with b = 1."""
        each = zip(self.picking_rates.tolist(), self.chances, theta.tolist(), strict=True)
        return sum(rate * group_chance(chances, first, rho) for rate, chances, first in each)

    def hazard(self, infectious: FloatArray) -> FloatArray:
        rho = float(self.members @ infectious)
        return self.own_hazard(rho) + self.b * self.picked_hazard(rho, self.initiators @ infectious)


def two_levels(model: Hoad, process: Contagion, order: int | None) -> tuple[MeanField, MeanField]:
    """A coarse and a fine population. The difference between their results is the error of the fine one."""
    model = poisson_hoad(model, order)
    require_numbers(model.unset)
    require_finite_means(model)
    check_size(max(model.orders), LARGEST_ORDER, "The order", "Use sim.spread.")
    fine = MeanField(model, process, 1)
    return MeanField(model, process, 0), fine


def compared(coarse: FloatArray, fine: FloatArray, method: str) -> Estimate:
    return Estimate(fine, np.abs(fine - coarse) + 1e-6 * np.abs(fine) + 1e-12, method)  # they may cross


def _classes(laws: Laws, level: int) -> Nodes:
    """A row of values for each law, and the weights of the columns: every combination of the independent parts."""
    blocks = []
    for part in independent_parts(laws):
        if len(part) > 1:
            blocks.append(array_block(part))
        else:
            values, weights = _short_rule(next(iter(part.values())), level)
            blocks.append(Block(list(part), values[None], weights))
    shape = [len(block.weights) for block in blocks]
    count = math.prod(shape)
    check_time(count * SECONDS_PER_CLASS, f"Following {count:,} classes of nodes", "Use fewer orders, or sim.spread.")
    rows: dict[int, FloatArray] = {}
    weights = np.ones(count)
    for block, index in zip(blocks, np.indices(shape).reshape(len(shape), -1), strict=True):
        rows |= {key: x[index] for key, x in block.values.items()}
        weights *= block.weights[index]
    return np.array([rows[key] for key in laws]), weights


def _short_rule(law: Law, level: int) -> Nodes:
    """Two Gauss points for each bin of the logarithm."""
    values, weights = rule(axis_of(law), level)
    if len(values) <= FEW_CLASSES:
        return values, weights
    mean = float(law.moment(1))
    # A hub beyond the cap is infected at once in any case, so only its part of the mean matters.
    cap, lost = LARGEST_HUB * mean, mean - values @ weights
    hubs = values >= cap
    hub_mean = values[hubs] @ weights[hubs] + (lost if lost > 1e-9 * mean else 0)  # a heavy tail outruns the rule
    values, weights = values[~hubs], weights[~hubs]
    squares = np.cumsum(weights * values**2)
    tail = values[np.searchsorted(squares, (1 - 1e-9) * squares[-1])]  # what lies beyond shares one bin
    values, weights = compressed((values, weights), BINS[level] * np.log1p(30 * np.minimum(values, tail) / mean))
    if hubs.any():
        return np.append(values, cap), np.append(weights, hub_mean / cap)
    return values, weights
