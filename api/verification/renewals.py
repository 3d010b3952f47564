"""The percolation time on a renewal clock, measured where the branching ratio passes 1.

That ratio is not linear in time, so it cannot be taken far above the threshold and scaled back. Walks of a few steps
need no giant component, and their counts add up over runs without bias.
"""

from bisect import bisect
from collections.abc import Callable
from typing import Any

import numpy as np

from hypertempo import sim
from hypertempo.core.arrays import FloatArray
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad
from hypertempo.core.time_change import time_of
from hypertempo.sim.repeated_runs import Statistic

STEPS = 8
SHIFT = 0.5  # of the power iteration, which damps a second eigenvalue between -1 and 0
SPREAD = np.array([0.8, 1, 1.25])  # the times of measurement, in rough percolation times


def rough_threshold(steady: Hoad, horizon: float, seed: int) -> float:
    """The time at which walks begin to multiply in one run, which is sought from `horizon` on."""

    def multiply(groups: int) -> bool:
        *_, before, last = _walk_counts(run, groups)
        return bool(last > (1 + SHIFT) * before)

    run = sim.simulate(steady, horizon, seed=seed)
    while not multiply(len(run)):
        horizon *= 2
        run = sim.simulate(steady, horizon, seed=seed)
    return float(run.time[bisect(range(1, len(run)), False, key=multiply)])


def threshold_runs(large: Hoad, rough: float, hub_bias: float) -> tuple[Callable[[int], Groups], Statistic]:
    """A simulation, and its T_c on the nodes' clocks. `hub_bias` is what to allow in a branching ratio."""
    times = [time_of(large.rhythm, span) for span in rough * SPREAD]

    def counts(run: Groups) -> FloatArray:
        return np.concatenate([_walk_counts(run, groups) for groups in np.searchsorted(run.time, times)])

    def threshold(*means: Any) -> Any:
        return rough * np.exp(_root(means[2::3], means[1::3])[0])

    def bias(*means: float) -> float:
        """For the interpolation, for the steps not taken, and for the hubs."""
        root, slope, curvature = _root(means[2::3], means[1::3])
        earlier, *_ = _root(means[1::3], means[0::3])
        return abs(curvature) + 2 * abs(root - earlier) + hub_bias * abs(slope)

    return lambda seed: sim.simulate(large, times[-1], seed=seed), Statistic(counts, threshold, hub_bias, bias)


def _walk_counts(run: Groups, groups: int) -> FloatArray:
    """The last three totals of the shifted power iteration of non-backtracking walks, on the first `groups`."""
    members = run.members[: run.offsets[groups]]
    group = np.repeat(np.arange(groups), np.diff(run.offsets[: groups + 1]))
    walks, totals = np.ones(len(members)), []
    for _ in range(STEPS):
        leaving = np.bincount(group, walks)[group] - walks
        walks = np.bincount(members, leaving)[members] - leaving + SHIFT * walks
        totals.append(walks.sum())
    return np.array(totals[-3:])


def _root(after: Any, before: Any) -> tuple[Any, Any, Any]:
    """Newton's interpolation of log time in log ratio, at the ratio 1: its value, slope and quadratic term."""
    low, middle, high = np.log(np.divide(after, before) - SHIFT)
    step = np.log(SPREAD[2])
    left, right = step / (middle - low), step / (high - middle)
    is_later = middle < 0
    slope, neighbour = np.where(is_later, right, left), np.where(is_later, high, low)
    curvature = (right - left) / (high - low) * middle * neighbour
    return curvature - slope * middle, slope, curvature
