"""Each order in one row, each simplex in one row, and the distributions of durations and gaps."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.network import checked_order
from hypertempo.measure.listing import node_columns, number_rows
from hypertempo.measure.selection import (
    Orders,
    Record,
    contacts,
    elapsed,
    lasting,
    list_orders,
    observed_around,
    only_instants,
    spliced,
    stable_order,
)
from hypertempo.measure.sweep import Interactions, all_interactions
from hypertempo.measure.totals import Totals

COUNTS = ("order", "simplices", "active_simplices", "interactions")
STATISTICS = (
    "activity",
    "activity_error",
    "activity_sd",
    "duration",
    "duration_error",
    "duration_sd",
    "gap",
    "burstiness",
)


class Histories(NamedTuple):
    """The interactions of an order, sorted by simplex and then by time.

    The simplices that are ever active are numbered from 0, and have their nodes in `members`. `horizon` is the end of
    an interaction's observed window, and `followed` says whether its simplex interacts again before that.
    """

    members: IntArray
    simplex: IntArray
    start: FloatArray
    end: FloatArray
    horizon: FloatArray
    followed: BoolArray

    @classmethod
    def of(cls, record: Contacts, found: Interactions) -> "Histories":
        simplex = number_rows(found.members, record.network.n_nodes)
        by_simplex = stable_order(simplex)
        horizon = observed_around(record, found.start)[1][by_simplex]
        simplex, start, end = simplex[by_simplex], found.start[by_simplex], found.end[by_simplex]
        followed = np.zeros(len(simplex), bool)
        followed[:-1] = (simplex[1:] == simplex[:-1]) & (horizon[1:] == horizon[:-1])
        first = by_simplex[np.diff(simplex, prepend=-1) > 0]
        return cls(found.members[first], simplex, start, end, horizon, followed)

    def waits(self) -> FloatArray:
        """The time from each interaction that is `followed` to the next."""
        return (self.start[1:] - self.end[:-1])[self.followed[:-1]]

    def means(self, observed_time: float, count_unfinished: bool) -> tuple[FloatArray, FloatArray]:
        """The activity and the duration of each simplex."""
        time = np.bincount(self.simplex, self.end - self.start)
        ended = np.bincount(self.simplex, (self.end < self.horizon) | count_unfinished)
        return time / observed_time, time / np.where(ended, ended, np.nan)


def summary(record: Record, *, order: Orders = (1, 2, 3), count_unfinished: bool = False) -> pl.DataFrame:
    """One row for each order: counts, activity, duration and burstiness (Fig. 6 of the PITHON paper).

    Parameters
    ----------
    record : Contacts or Groups
    order : int or iterable of int
    count_unfinished : bool
        As in `duration`.

    Returns
    -------
    polars.DataFrame
        ``simplices`` in the underlying network, the ``active_simplices`` among them, and their
        ``interactions``. ``activity`` and ``duration`` are those of the functions of these names, each
        with its standard ``_error`` and its standard deviation ``_sd`` across simplices: all of them
        for the activity, those that have a duration for the duration. ``gap`` is the mean time from
        the end of an interaction to the next of the same simplex, and ``burstiness`` is
        (s - m) / (s + m) for the mean m and standard deviation s of those gaps. What is undefined is null.
        An error is infinite where the record holds too few independent bursts to bound it.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(5), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.summary(run).select("order", "simplices").rows()
    [(1, 10), (2, 10), (3, 5)]
    """
    record = lasting(record)
    return summary_frame([summary_row(record, k, count_unfinished) for k in list_orders(order)])


def per_simplex(record: Record, *, order: int, count_unfinished: bool = False) -> pl.DataFrame:
    """One row for each simplex of an order that is ever active.

    Parameters
    ----------
    record : Contacts or Groups
    order : int
    count_unfinished : bool
        As in `duration`.

    Returns
    -------
    polars.DataFrame
        ``node_0`` to ``node_k``, then ``interactions``, ``activity``, ``duration``, ``gap`` and
        ``burstiness`` as in `summary`.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(4), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.per_simplex(run, order=2).select("node_0", "node_1", "node_2").rows()
    [(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)]
    """
    record = lasting(record)
    histories = Histories.of(record, all_interactions(record, checked_order(order)))
    activity, duration = histories.means(record.observed_time, count_unfinished)
    gap, burstiness = _mean_and_burstiness(histories.waits(), histories.simplex[histories.followed], len(activity))
    columns = {"activity": activity, "duration": duration, "gap": gap, "burstiness": burstiness}
    statistics = pl.DataFrame({"interactions": np.bincount(histories.simplex), **columns}).fill_nan(None)
    return pl.DataFrame(node_columns(record.nodes, histories.members)).hstack(statistics)


def duration_distribution(record: Record, *, order: Orders = (1, 2, 3)) -> pl.DataFrame:
    """The distribution of the lengths of interactions.

    Parameters
    ----------
    record : Contacts or Groups
    order : int or iterable of int

    Returns
    -------
    polars.DataFrame
        For each ``order`` and each ``duration`` that occurs: the ``count`` of whole interactions, its
        ``probability``, and ``survival``, the probability of a longer one. Both are Kaplan-Meier
        estimates, in which an interaction that the end of an observed window cuts off counts as at
        least that long. Those under way at its start are left out.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.duration_distribution(run.windowed(20), order=1)["duration"].head(3).to_list()
    [20.0, 40.0, 60.0]
    """
    record, tables = lasting(record), []
    for k in list_orders(order):
        _, start, end = all_interactions(record, k)
        length = elapsed(record, end) - elapsed(record, start)
        low, high = observed_around(record, start)
        begun, ended = start > low, end < high
        tables.append(_kaplan_meier(record, k, "duration", length[begun & ended], length[begun & ~ended]))
    return pl.concat(tables)


def gap_distribution(record: Record, *, order: Orders = (1, 2, 3)) -> pl.DataFrame:
    """The distribution of the times from the end of an interaction to the next of the same simplex.

    Parameters
    ----------
    record : Contacts or Groups
    order : int or iterable of int

    Returns
    -------
    polars.DataFrame
        As `duration_distribution`, with ``gap`` for ``duration``. The wait after a simplex's last interaction
        in an observed window counts as at least that long, so the probabilities may sum to less than 1.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.gap_distribution(run.windowed(20), order=1).columns
    ['order', 'gap', 'count', 'probability', 'survival']
    """
    record, tables = contacts(record), []
    for k in list_orders(order):
        _, _, start, end, horizon, followed = Histories.of(record, all_interactions(record, k))
        waits = elapsed(record, np.where(followed, np.roll(start, -1), horizon)) - elapsed(record, end)
        tables.append(_kaplan_meier(record, k, "gap", waits[followed], waits[~followed]))
    return pl.concat(tables)


def summary_row(record: Contacts, order: int, count_unfinished: bool) -> dict[str, Any]:
    """A row of `summary`, in which the activity and the duration are still estimates. Instants have neither."""
    record = spliced(record)
    found = all_interactions(record, order)
    histories, simplices = Histories.of(record, found), record.network.count_simplices(order)
    waits = histories.waits()
    (gap,), (burstiness,) = _mean_and_burstiness(waits, np.zeros(len(waits), np.intp), 1)
    counts = order, simplices, len(histories.members), len(found.start)
    row = dict(zip(COUNTS, counts, strict=True)) | {"gap": gap, "burstiness": burstiness}
    if not simplices or only_instants(record):
        return row
    totals = Totals.of(record, order=order, found=found)
    totals.simplices = simplices  # counting them can take seconds
    activity, duration = totals.activity().estimate, totals.duration(count_unfinished=count_unfinished).estimate
    activities, durations = histories.means(record.observed_time, count_unfinished)
    never_active = simplices - len(activities)
    squares = ((activities - activity.value) ** 2).sum() + never_active * activity.value**2
    durations = durations[~np.isnan(durations)]
    return row | {
        "activity": activity,
        "activity_sd": np.sqrt(squares / simplices),
        "duration": duration,
        "duration_sd": durations.std() if len(durations) else None,
    }


def summary_frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """The frame of some rows from `summary_row`."""
    flat = [dict(row) for row in rows]
    for row in flat:
        for name, entry in list(row.items()):
            if isinstance(entry, Estimate):
                row[name], row[f"{name}_error"] = entry.value, entry.error
    schema = dict.fromkeys(COUNTS, pl.Int64) | dict.fromkeys(STATISTICS, pl.Float64)
    return pl.DataFrame(flat, schema=schema).fill_nan(None)


def _mean_and_burstiness(waits: FloatArray, owner: IntArray, owners: int) -> tuple[FloatArray, FloatArray]:
    """Of each owner's waiting times. Burstiness needs two."""
    count = np.bincount(owner, minlength=owners)
    mean = np.bincount(owner, waits, owners) / np.where(count, count, np.nan)
    sd = np.sqrt(np.bincount(owner, (waits - mean[owner]) ** 2, owners) / np.where(count > 1, count, np.nan))
    return mean, (sd - mean) / (sd + mean)


def _kaplan_meier(record: Contacts, order: int, name: str, whole: FloatArray, cut: FloatArray) -> pl.DataFrame:
    length, count = np.unique(whole, return_counts=True)
    # One that is cut off at exactly this length could not have been seen to end there.
    at_risk = np.cumsum(count[::-1])[::-1] + len(cut) - np.searchsorted(np.sort(cut), length, "right")
    survival = np.cumprod(np.append(1, (at_risk - count) / at_risk))
    columns = {"count": count, "probability": survival[:-1] * count / at_risk, "survival": survival[1:]}
    return pl.DataFrame({"order": np.full(len(length), order), name: length * (record.resolution or 1), **columns})
