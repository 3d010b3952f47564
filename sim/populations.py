"""Many nodes that follow a model's laws, and what is measured on them to check its formulas for large N."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.groups import Groups
from hypertempo.core.jit import kernel
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.laws import PerNode
from hypertempo.core.seeds import random_stream
from hypertempo.measure import hyperdegrees
from hypertempo.sim.repeated_runs import Plan, Statistic

NODES, MOST_NODES = 50_000, 1_000_000  # the second at an effort of 1
BANDS = 50
STEPS = 20


def representatives(laws: Mapping[Any, Law], n: int, seed: int) -> dict[Any, FloatArray]:
    """Values for about `n` nodes: each law's quantiles at equal steps, or whole copies of per-node arrays."""
    arrays = {order: law.values for order, law in laws.items() if isinstance(law, PerNode)}
    ranked = np.argsort(sum(arrays.values()), kind="stable") if arrays else np.zeros(1, int)
    if len(ranked) <= max(n, MOST_NODES):
        n = math.ceil(n / len(ranked)) * len(ranked)
    levels = (np.arange(n) + 0.5) / n
    nodes, rng = ranked[(levels * len(ranked)).astype(int)], random_stream(seed)
    values = {}
    for order, law in laws.items():
        if order in arrays:
            values[order] = arrays[order][nodes]
        elif isinstance(law, ContinuousLaw):
            values[order] = rng.permutation(law.quantile(levels))
        elif isinstance(law, AtomicLaw):
            atoms, weights = law.atoms
            values[order] = rng.permutation(atoms[np.searchsorted(np.cumsum(weights) / weights.sum(), levels)])
        else:
            values[order] = law.sample(n, rng)
    return values


def finite_size_bias(degrees: Any, power: int) -> float:
    """The relative bias to allow in what depends on this moment of the degrees, from the top node's share of it.

    Short cycles through hubs matter by about that share. Where it is large, so is the tail beyond the top node.
    """
    if not np.any(degrees):
        return 0.0
    bias = 4 / float(np.sum((degrees / degrees.max()) ** power))
    return bias if bias < 0.2 else math.inf


def enough_nodes(degrees_of: Callable[[int], Any], plan: Plan, first: int = NODES) -> int:
    """How many nodes keep the bias far below the tolerance, as far as the budget allows."""
    bias = finite_size_bias(degrees_of(first), 2)
    return max(first, int(min(first * bias / (plan.tolerance / 10), MOST_NODES * plan.effort)))


class Band(NamedTuple):
    """Nodes with values from `low` to `high`: their mean value, about their degree, and that of a typical node.

    For vectors it is the nodes of one value, and `value` is None if no value is common.
    """

    low: Any
    high: Any
    value: Any
    degree: float
    typical: float


def narrowest_band(values: np.ndarray, degrees: FloatArray) -> Band:
    """Of the better connected nodes, those so alike that one value stands for all. `degrees` may be rough."""
    if values.ndim > 1:
        vectors, labels = np.unique(values, axis=0, return_inverse=True)
        low, high, _, degree, typical = narrowest_band(labels.ravel(), degrees)
        return Band(vectors[low], vectors[low], tuple(vectors[low].tolist()) if low == high else None, degree, typical)
    bands = np.array_split(np.argsort(values, kind="stable"), BANDS)
    means = np.array([degrees[band].mean() for band in bands])
    typical = np.median(means[means > 0]) if means.any() else 0
    _, _, low, high = min(
        (np.ptp(values[band]), -mean, values[band[0]], values[band[-1]])
        for band, mean in zip(bands, means, strict=True)
        if mean >= typical
    )
    among = (values >= low) & (values <= high)
    return Band(low, high, float(np.clip(values[among].mean(), low, high)), degrees[among].mean(), typical)


class Degrees:
    """The degrees in a simulated record of one order. Each statistic is a total and a count."""

    def __init__(self, record: Groups, band: Band) -> None:
        model: Any = record.origin and record.origin.model
        self._members, self._order, values = record.members, model.only_order(), model.law_of().values
        self.own = hyperdegrees.degrees(record, order=self._order)
        self.in_band = ((values >= band.low) & (values <= band.high)).reshape(len(values), -1).all(axis=1)
        self.of_band = self.own[self.in_band]

    @cached_property
    def _neighbours(self) -> FloatArray:
        """For each node, the total over its links of the other members' mean degree."""
        size = self._order + 1
        in_links = self.own[self._members].reshape(-1, size) @ np.ones(size)
        totals = np.bincount(self._members, np.repeat(in_links, size), len(self.own))
        return (totals - self.own**2) / self._order

    def neighbour_degree(self, among: BoolArray, less: int = 0) -> tuple[float, float]:
        links = self.own[among].sum()
        return self._neighbours[among].sum() - less * links, links


def walk_growth(record: Groups) -> tuple[float, float]:
    """A measured branching ratio: the factor by which non-backtracking walks multiply with each step.

    It needs a giant component. The second number is the same after half of the steps, to judge convergence.
    """
    walks, arrivals = np.ones(len(record.members)), np.zeros(len(record.nodes))
    leaving, growth = np.empty_like(walks), [1.0]
    for _ in range(STEPS if len(walks) else 0):
        # Power iteration, shifted so that a count which alternates settles too.
        shift, before = growth[-1] / 2, walks.sum()
        _step(record.offsets, record.members, walks, leaving, arrivals, shift)
        growth.append(walks.sum() / before - shift)
        if not growth[-1] > 1e-6:
            break
        walks /= before
    return (growth[-1], growth[STEPS // 2]) if len(growth) > STEPS else (math.nan, math.nan)


def branching(of_run: Callable[[Any], Any] = walk_growth, bias: float = 0) -> Statistic:
    """The branching ratio, where `of_run` gives the result of `walk_growth`."""
    return Statistic(of_run, lambda growth, halfway: growth, bias, unconverged)


def unconverged(growth: float, halfway: float) -> float:
    """The relative bias to allow for the steps that `walk_growth` did not take."""
    return 2 * abs(halfway / growth - 1)


@kernel
def _step(
    offsets: IntArray, members: IntArray, walks: FloatArray, leaving: FloatArray, arrivals: FloatArray, shift: float
) -> None:
    """`walks` enter each group by each member. They leave by another, and go on into any other group."""
    for group in range(len(offsets) - 1):
        positions = range(np.uint64(offsets[group]), np.uint64(offsets[group + 1]))  # unsigned: no sign check
        total = 0.0
        for i in positions:
            total += walks[i]
        for i in positions:
            leaving[i] = total - walks[i]
    # Loops of their own let the cache misses overlap.
    arrivals[:] = 0
    for i in range(len(members)):
        arrivals[np.uint32(members[i])] += leaving[i]
    for i in range(len(members)):
        walks[i] = shift * walks[i] + arrivals[np.uint32(members[i])] - leaving[i]  # less those that would turn back
