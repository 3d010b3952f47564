"""Additive totals of interactions in each batch of time, and the statistics that follow from them."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.jit import kernel
from hypertempo.core.network import Network, check_simplex_or_order, no_simplices
from hypertempo.core.records import Window
from hypertempo.measure.batches import Statistic, batch_edges, ratio, share_of_time, undefined
from hypertempo.measure.selection import Labels, Record, lasting, select
from hypertempo.measure.sweep import Interactions, sweep


class Totals:
    """The totals of one simplex, or of all simplices of an order, over a run that may come in pieces.

    Attributes
    ----------
    edges : array
        The times between the batches, with both ends of the whole window.
    active, begun, ended : arrays
        For each batch: the active time, and how many interactions began and ended in it. One that is cut
        off by the edge of the whole window does not begin or end there.
    unfinished : int
        The interactions still going on at the end of the last piece.
    """

    def __init__(
        self,
        network: Network,
        window: Window,
        simplex: Labels | None = None,
        *,
        order: int | None = None,
        resolution: float | None = None,
    ) -> None:
        check_simplex_or_order(simplex, order)
        self._network, self._order, self._step = network, order, resolution or 0.0
        self._simplex = None if simplex is None else network.labelled(network.simplex(simplex)[None])[0]
        self.edges = batch_edges(window, resolution)
        self.active, self.begun, self.ended = np.zeros((3, len(self.edges) - 1))
        self.unfinished = 0
        self._open: list[IntArray] = []
        self._link_time, self._link_ends = 0.0, 0

    @classmethod
    def of(cls, record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Totals:
        """The totals of a whole record."""
        record = lasting(record)
        totals = cls(record.network, record.window, simplex, order=order, resolution=record.resolution)
        totals.add(record)
        return totals

    def add(self, piece: Contacts) -> None:
        """Count the next piece, whose window starts where the last one ended."""
        low, high = piece.window
        carried, arriving, self._open, self.unfinished = self._open, [], [], 0
        for found in sweep(*select(piece, self._simplex, self._order)):
            cut = self._tally(found, piece)
            if low > self.edges[0]:
                arriving.append(found.members[: np.searchsorted(found.start, low, "right")])
            if cut and high < self.edges[-1]:
                self._open.append(found.members[found.end >= high])
        if carried or arriving:  # on a grid, an interaction can end or begin exactly between two pieces
            rows = np.sort(np.concatenate(carried + arriving), axis=1)
            distinct = len(np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}")))
            self.ended[np.searchsorted(self.edges, low) - 1] += distinct - sum(map(len, arriving))
            self.begun[np.searchsorted(self.edges, low, "right") - 1] += distinct - sum(map(len, carried))
        self._note_contacts(piece)

    def count(self, found: Interactions, record: Contacts) -> None:
        """Count a whole record whose interactions are already at hand."""
        self._tally(found, record)
        self._note_contacts(record)

    @cached_property
    def simplices(self) -> int:
        """How many simplices the totals run over, the never active ones too."""
        return 1 if self._order is None else self._network.count_simplices(self._order)

    @property
    def interactions(self) -> int:
        """How many interactions were seen, whole or in part."""
        return int(self.ended.sum()) + self.unfinished

    def activity(self) -> Statistic:
        """The share of time that a simplex is active."""
        span, exposure = self.edges[-1] - self.edges[0], self._exposure()
        # Where no interaction was seen, one could have lasted about as long as a contact does.
        contact = min(self._link_time / max(self._link_ends, 1), span) or span
        # Near an activity of 1 the short gaps set the pace.
        turnover = self._turnover / max(1 - self.active.sum() / exposure.sum(), 1e-9)
        return share_of_time(self.active, exposure, self.interactions, unseen=contact, turnover=turnover)

    def duration(self, *, count_unfinished: bool = False) -> Statistic:
        """Active time over the number of interactions that end, or over all of them."""
        ended = self.ended.copy()
        ended[-1] += self.unfinished if count_unfinished else 0
        if not (count := int(ended.sum())):
            return self._undefined("no interaction ends inside the observation")
        statistic = ratio(self.active, ended, count, quantum=self.active.sum() / count, turnover=self._turnover)
        return statistic if count_unfinished else self._with_last_step(statistic)

    def deactivation_rate(self) -> Statistic:
        """The interactions that end, over the active time."""
        if not self.active.any():
            return self._undefined("never active")
        count = int(self.ended.sum())
        return self._with_last_step(ratio(self.ended, self.active, count, quantum=1, turnover=self._turnover))

    def formation_rate(self) -> Statistic:
        """The interactions that begin, for each simplex and unit of time."""
        return self._rate(self.begun, blind=0)

    def dissolution_rate(self) -> Statistic:
        """The interactions that end, for each simplex and unit of time."""
        return self._rate(self.ended, blind=-1)

    def _tally(self, found: Interactions, piece: Contacts) -> int:
        low, high = map(float, piece.window)
        cut = _add_intervals(found.start, found.end, low, high, self.edges, self.active, self.begun, self.ended)
        self.unfinished += cut
        return cut

    def _note_contacts(self, piece: Contacts) -> None:
        if not self.interactions:
            self._link_time += float((piece.end - piece.start).sum())
            self._link_ends += int(np.count_nonzero(piece.end < piece.window[1]))

    def _exposure(self) -> FloatArray:
        """The time that each batch offers, summed over the simplices."""
        if not self.simplices:
            raise no_simplices(self._order)
        return np.diff(self.edges) * float(self.simplices)

    def _rate(self, counts: FloatArray, blind: int) -> Statistic:
        if len(counts) == 1:
            return self._undefined("a single time step shows no change")
        exposure = self._exposure()
        exposure[blind] -= self._step * self.simplices  # nothing begins in the first step or ends in the last
        return ratio(counts, exposure, int(counts.sum()), quantum=1, turnover=self._turnover)

    @property
    def _turnover(self) -> float:
        time = self.active.sum()
        return (self.edges[-1] - self.edges[0]) * max(self.ended.sum(), 1) / time if time else math.inf

    def _with_last_step(self, statistic: Statistic) -> Statistic:
        """The last step of a grid adds active time but can show no end. The error takes in that bias."""
        old = statistic.estimate
        bias = old.value * self._step * self.unfinished / (self.active.sum() or 1)
        return statistic._replace(estimate=replace(old, error=math.hypot(old.error, bias)))

    def _undefined(self, reason: str) -> Statistic:
        if not (self.interactions or self.simplices):
            raise no_simplices(self._order)
        return Statistic(undefined(reason), np.zeros_like(self.active))


@kernel
def _add_intervals(
    start: FloatArray,
    end: FloatArray,
    low: float,
    high: float,
    edges: FloatArray,
    active: FloatArray,
    begun: FloatArray,
    ended: FloatArray,
) -> int:
    """Add intervals, sorted by start and cut at `low` and `high`, to the batches. Returns how many `high` cuts."""
    first, last, cut = 0, len(active) - 1, 0
    for i in range(len(start)):
        while first < last and edges[first + 1] <= start[i]:
            first += 1
        begun[first] += start[i] > low
        batch, since = first, start[i]
        while batch < last and edges[batch + 1] < end[i]:
            active[batch] += edges[batch + 1] - since
            batch += 1
            since = edges[batch]
        active[batch] += end[i] - since
        ended[batch] += end[i] < high
        cut += end[i] >= high
    return cut
