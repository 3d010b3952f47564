"""Additive totals of interactions in each batch of time, and the statistics that follow from them."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.network import Network
from hypertempo.core.records import Window
from hypertempo.core.selection import Labels, Selection
from hypertempo.measure.batches import (
    Statistic,
    batch_edges,
    batch_totals,
    ratio,
    record_edges,
    share_of_time,
    undefined,
)
from hypertempo.measure.bursts import Bursts, bursts_of_share, effective_bursts
from hypertempo.measure.selection import Record, lasting, select, spliced
from hypertempo.measure.sweep import Interactions, sweep


class Totals:
    """The totals of one simplex, or of all simplices of an order, over a run that may come in pieces.

    Attributes
    ----------
    edges : array
        The times between the batches, with both ends of the whole window. By default they are evenly spaced.
    active, begun, ended, unfinished : arrays
        For each batch: the active time, and how many interactions began and ended in it. One that is cut off by a
        gap or by an edge of the whole window does not begin or end there. Cut off at its end, it is unfinished.
    """

    def __init__(
        self,
        network: Network,
        window: Window,
        simplex: Labels | None = None,
        *,
        order: int | None = None,
        resolution: float | None = None,
        edges: FloatArray | None = None,
    ) -> None:
        self._network, self._selection, self._step = network, Selection.of(simplex, order), resolution or 0.0
        if simplex is not None:
            self._selection.count(network)  # refuses a simplex that the network lacks, before any run
        self.edges = batch_edges(window, resolution) if edges is None else edges
        self._totals = np.zeros((4, len(self.edges) - 1))
        self.active, self.begun, self.ended, self.unfinished = self._totals
        self._observed: tuple[Window, ...] = (window,)
        self._open: list[IntArray] = []

    @classmethod
    def of(
        cls,
        record: Record,
        simplex: Labels | None = None,
        *,
        order: int | None = None,
        found: Interactions | None = None,
    ) -> Totals:
        """The totals of a whole record, in observed time. `found` spares the search in one that is spliced."""
        record = spliced(lasting(record))
        edges = record_edges(record)
        totals = cls(record.network, record.window, simplex, order=order, resolution=record.resolution, edges=edges)
        totals._observed = record.observed
        if found is None:
            totals.add(record)
        else:
            totals._tally(found, record)
            totals._bursts.add(record)
        return totals

    def add(self, piece: Contacts) -> None:
        """Count the next piece, whose window starts where the last one ended."""
        low, high = piece.window
        carried, arriving, self._open = self._open, [], []
        self.unfinished[:] = 0
        for found in sweep(select(piece, self._selection), self._selection.order):
            self._tally(found, piece)
            if low > self.edges[0]:
                arriving.append(found.members[: np.searchsorted(found.start, low, "right")])
            if high < self.edges[-1]:
                self._open.append(found.members[found.end >= high])
        if carried or arriving:  # on a grid, an interaction can end or begin exactly between two pieces
            rows = np.sort(np.concatenate(carried + arriving), axis=1)
            distinct = len(np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}")))
            self.ended[np.searchsorted(self.edges, low) - 1] += distinct - sum(map(len, arriving))
            self.begun[np.searchsorted(self.edges, low, "right") - 1] += distinct - sum(map(len, carried))
        self._bursts.add(piece)

    @cached_property
    def simplices(self) -> int:
        """How many simplices the totals run over, the never active ones too."""
        return self._selection.count(self._network)

    @property
    def interactions(self) -> int:
        """How many interactions were seen, whole or in part."""
        return int(self.ended.sum() + self.unfinished.sum())

    def activity(self) -> Statistic:
        """The share of time that a simplex is active."""
        exposure = self._exposure()
        # Near an activity of 1 the short gaps set the pace.
        lifetimes = self._lifetimes / max(1 - self.active.sum() / exposure.sum(), 1e-9)
        statistic = share_of_time(self.active, exposure, self.interactions, lifetimes=lifetimes)
        return self._checked(statistic, bursts_of_share(self.active, exposure, self.interactions))

    def duration(self, *, count_unfinished: bool = False) -> Statistic:
        """Active time over the number of interactions that end, or over all of them."""
        ended = self.ended + self.unfinished if count_unfinished else self.ended
        if not (count := int(ended.sum())):
            return self._undefined("no interaction ends inside the observation")
        statistic = ratio(self.active, ended, count, one_event=self.active.sum() / count, lifetimes=self._lifetimes)
        if not count_unfinished:
            statistic = self._with_last_step(statistic)
        return self._checked(statistic, self._bursts_of_durations())

    def deactivation_rate(self) -> Statistic:
        """The interactions that end, over the active time."""
        if not self.active.any():
            return self._undefined("never active")
        count = int(self.ended.sum())
        statistic = ratio(self.ended, self.active, count, one_event=1, lifetimes=self._lifetimes)
        return self._checked(self._with_last_step(statistic), self._bursts_of_durations())

    def mean_gap(self) -> Statistic:
        """Inactive time over the number of interactions that begin."""
        if not (count := int(self.begun.sum())):
            return self._undefined("no interaction begins inside the observation")
        inactive = self._exposure() - self.active
        statistic = ratio(inactive, self.begun, count, one_event=inactive.sum() / count, lifetimes=self._lifetimes)
        totals = np.array([inactive, self.begun])
        return self._checked(statistic, effective_bursts(totals, np.diff(self.edges), count).min())

    def formation_rate(self) -> Statistic:
        """The interactions that begin, for each simplex and unit of time."""
        return self._rate(self.begun, [low + self._step / 2 for low, _ in self._observed])

    def dissolution_rate(self) -> Statistic:
        """The interactions that end, for each simplex and unit of time."""
        return self._rate(self.ended, [high - self._step / 2 for _, high in self._observed])

    @cached_property
    def _bursts(self) -> Bursts:
        """Made with the first piece, as it reads the links, which a network too large to run does not have."""
        return Bursts(self._network, self.edges)

    def _tally(self, found: Interactions, piece: Contacts) -> None:
        self._totals += batch_totals(piece, found.start, found.end, self.edges)[:, 0]

    def _checked(self, statistic: Statistic, event_bursts: FloatArray | float) -> Statistic:
        return statistic._replace(estimate=self._bursts.checked(statistic.estimate, self._selection, event_bursts))

    def _bursts_of_durations(self) -> float:
        totals = np.array([self.active, self.ended])
        return effective_bursts(totals, np.diff(self.edges), self.ended.sum()).min()

    def _exposure(self) -> FloatArray:
        """The time that each batch offers, summed over the simplices."""
        return np.diff(self.edges) * float(self.simplices)

    def _rate(self, counts: FloatArray, blind_steps: list[float]) -> Statistic:
        """Nothing can be seen to begin in the first step of an observed window, or to end in its last."""
        if all(high - low < 1.01 * self._step for low, high in self._observed):
            return self._undefined("a single time step shows no change")
        exposure = self._exposure()
        np.subtract.at(exposure, np.searchsorted(self.edges[1:-1], blind_steps), self._step * self.simplices)
        statistic = ratio(counts, exposure, int(counts.sum()), one_event=1, lifetimes=self._lifetimes)
        return self._checked(statistic, effective_bursts(counts, exposure, counts.sum()))

    @property
    def _lifetimes(self) -> float:
        time = self.active.sum()
        return (self.edges[-1] - self.edges[0]) * max(self.ended.sum(), 1) / time if time else math.inf

    def _with_last_step(self, statistic: Statistic) -> Statistic:
        """The last step before a cut adds active time but can show no end. The error takes in that bias."""
        old = statistic.estimate
        bias = old.value * self._step * self.unfinished.sum() / (self.active.sum() or 1)
        return statistic._replace(estimate=replace(old, error=math.hypot(old.error, bias)))

    def _undefined(self, reason: str) -> Statistic:
        if not self.interactions:
            self._selection.count(self._network)  # an order that the network lacks is an error
        return Statistic(undefined(reason), np.zeros_like(self.active))
