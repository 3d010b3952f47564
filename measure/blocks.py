"""Blocks of time, and the timeline of each link in each of them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory

DEFAULT_STEPS = 45  # 15 minutes of the usual sensors
DEFAULT_DURATIONS = 15
BYTES_PER_PIECE = 100


def block_length(record: Contacts, block: float | None) -> float:
    """The length of a block in the record's unit of time, which on a grid is the nearest whole number of steps."""
    step = record.resolution
    if block is None:
        mean_duration = float((record.end - record.start).sum()) / max(len(record), 1)
        block = max(DEFAULT_DURATIONS * mean_duration, DEFAULT_STEPS * (step or 0)) or record.span
    block = positive_number("block", block)
    if step is None:
        return block
    if block < step:
        raise HypertempoError(
            f"block={block:g} is shorter than a time step. Give it in the unit of the step, {step:g}."
        )
    return step * round(block / step)


class Timelines(NamedTuple):
    """A timeline for each block and each link that is active in it, sorted by block and then by link.

    Block b runs from ``lows[b]`` to ``highs[b]``, as by `Contacts.position`. Timeline i holds the intervals
    ``offsets[i]:offsets[i + 1]`` of `start` and `end`, which count from the beginning of its block.
    """

    lows: FloatArray
    highs: FloatArray
    block: IntArray
    link: IntArray
    offsets: IntArray
    start: FloatArray
    end: FloatArray
    on_grid: bool

    @classmethod
    def of(cls, record: Contacts, length: float) -> Timelines:
        """For blocks of `length`, in the record's unit of time."""
        pieces = (record.observed_time + (record.end - record.start).sum()) / length
        check_memory(BYTES_PER_PIECE * pieces, f"Cutting the record into blocks of {length:g}", "Use longer ones.")
        lows, highs = block_bounds(record, length)
        row, block = record.overlaps(lows, highs)
        key = block * record.network.n_links + record.link[row]
        by_key = np.argsort(key, kind="stable")
        row, block = row[by_key], block[by_key]
        first = np.flatnonzero(np.diff(key[by_key], prepend=-1))
        start = np.maximum(record.position(record.start[row]), lows[block]) - lows[block]
        end = np.minimum(record.position(record.end[row]), highs[block]) - lows[block]
        offsets, on_grid = np.append(first, len(row)), record.resolution is not None
        return cls(lows, highs, block[first], record.link[row[first]], offsets, start, end, on_grid)

    @property
    def length(self) -> FloatArray:
        """The length of each timeline's block."""
        return (self.highs - self.lows)[self.block]

    def random_rotations(self, rng: np.random.Generator) -> FloatArray:
        """An offset for each timeline, uniform over its block."""
        rotations = rng.random(len(self.block)) * self.length
        return np.floor(rotations) if self.on_grid else rotations


def block_bounds(record: Contacts, length: float) -> tuple[FloatArray, FloatArray]:
    """Where each block begins and ends, as by `Contacts.position`. The last of an observed window may be shorter."""
    width = min(length, 2 * record.span)
    if record.resolution is not None:
        width = round(width / record.resolution)
    lows, highs = [], []
    for low, high in record.position(record.observed):
        edges = np.append(np.arange(low, high, width), high)
        if record.resolution is not None:  # an incomplete last step cannot trade places with a whole one
            edges = np.append(edges, math.floor(high))
        edges = np.unique(np.minimum(edges, high))
        lows.append(edges[:-1])
        highs.append(edges[1:])
    return np.concatenate(lows), np.concatenate(highs)
