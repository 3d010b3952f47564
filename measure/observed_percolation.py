"""The percolation time of one record from many starting points, and of the same groups rearranged in time."""

from dataclasses import replace

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.groups import Groups
from hypertempo.core.seeds import random_stream
from hypertempo.measure.components import percolation_time
from hypertempo.measure.selection import spliced

STARTS = 20


def percolation_times(groups: Groups) -> FloatArray:
    """The time to percolate from each of `STARTS` evenly spaced moments, or from every step if there are fewer.

    The record's beginning follows its end, so that late starts are not cut short.
    """
    groups = spliced(groups)
    offsets = groups.span * np.arange(STARTS) / STARTS
    if groups.resolution is not None:
        steps = round(groups.span / groups.resolution)
        offsets = groups.resolution * np.unique(steps * np.arange(STARTS) // STARTS)
    return np.array([percolation_time(_rotated(groups, offset)) for offset in offsets])


def shuffled_order(groups: Groups, seed: int) -> Groups:
    """The same groups and the same times, matched at random."""
    return replace(groups.take(random_stream(seed).permutation(len(groups))), time=groups.time)


def at_steady_rate(groups: Groups) -> Groups:
    """The same groups in the same order, evenly spaced over the observed time."""
    groups = spliced(groups)
    time = groups.window[0] + groups.span * (np.arange(len(groups)) + 0.5) / len(groups)
    return replace(groups, time=time, resolution=None)


def _rotated(groups: Groups, offset: float) -> Groups:
    """The record that begins `offset` after this one and wraps around."""
    time = groups.time - groups.window[0] - offset
    half_step = (groups.resolution or 0) / 2  # against rounding on a grid
    first = np.searchsorted(time, -half_step)
    time[:first] += groups.span
    rotated = groups.take(np.roll(np.arange(len(groups)), -first))
    return replace(rotated, time=np.roll(time, -first), window=(0.0, groups.span))
