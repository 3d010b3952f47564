"""Each order in one row, each simplex in one row, and the distributions of durations and gaps."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.jit import kernel
from hypertempo.core.network import checked_order
from hypertempo.measure.listing import node_columns, number_rows
from hypertempo.measure.selection import Orders, Record, contacts, elapsed, lasting, list_orders
from hypertempo.measure.sweep import Interactions, all_interactions
from hypertempo.measure.totals import Totals

COUNTS = ("order", "simplices", "active_simplices", "interactions")
STATISTICS = (
    *("activity", "activity_error", "activity_sd"),
    *("duration", "duration_error", "duration_sd"),
    *("gap", "burstiness"),
)


class Timelines(NamedTuple):
    """The interactions of an order, the number of the simplex of each, and its interaction before (or -1)."""

    found: Interactions
    simplex: IntArray
    previous: IntArray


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
    rows = [_summary_row(record, k, count_unfinished) for k in list_orders(order)]
    schema = dict.fromkeys(COUNTS, pl.Int64) | dict.fromkeys(STATISTICS, pl.Float64)
    return pl.DataFrame(rows, schema=schema).fill_nan(None)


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
    found, simplex, previous = lines = _timelines(record, checked_order(order))
    first = np.flatnonzero(previous < 0)
    members = found.members[first[np.argsort(simplex[first])]]
    counts, activities, durations = _simplex_means(record, lines, count_unfinished)
    gap, burstiness = _gap_moments(_gaps(lines), simplex[previous >= 0], len(first))
    columns = {"activity": activities, "duration": durations, "gap": gap, "burstiness": burstiness}
    statistics = pl.DataFrame({"interactions": counts, **columns}).fill_nan(None)
    return pl.DataFrame(node_columns(record.nodes, members)).hstack(statistics)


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
        estimates, in which an interaction that the end of the observation cuts off counts as at least
        that long. Those under way at the start are left out.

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
        begun, ended = start > record.window[0], end < record.window[1]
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
        As `duration_distribution`, with ``gap`` for ``duration``. The wait after a simplex's last
        interaction counts as a gap of at least that length, so the probabilities may sum to less than 1.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.gap_distribution(run.windowed(20), order=1).columns
    ['order', 'gap', 'count', 'probability', 'survival']
    """
    record, tables = contacts(record), []
    for k in list_orders(order):
        found, _, previous = _timelines(record, k)
        start, end = elapsed(record, found.start), elapsed(record, found.end)
        followed = previous[previous >= 0]
        waiting = elapsed(record, np.array(record.window[1])) - np.delete(end, followed)
        tables.append(_kaplan_meier(record, k, "gap", start[previous >= 0] - end[followed], waiting))
    return pl.concat(tables)


def _summary_row(record: Contacts, order: int, count_unfinished: bool) -> dict[str, Any]:
    lines = _timelines(record, order)
    counts, activities, durations = _simplex_means(record, lines, count_unfinished)
    if not (len(counts) or record.network.count_simplices(order)):
        return dict(zip(COUNTS, (order, 0, 0, 0), strict=True))
    totals = Totals.of(record, order=order, found=lines.found)
    row: dict[str, Any] = dict(zip(COUNTS, (order, totals.simplices, len(counts), len(lines.simplex)), strict=True))
    activity, duration = totals.activity().estimate, totals.duration(count_unfinished=count_unfinished).estimate
    squares = ((activities - activity.value) ** 2).sum() + (totals.simplices - len(counts)) * activity.value**2
    durations, gaps = durations[~np.isnan(durations)], _gaps(lines)
    values = (
        *(activity.value, activity.error, np.sqrt(squares / totals.simplices)),
        *(duration.value, duration.error, durations.std() if len(durations) else np.nan),
        *(moment[0] for moment in _gap_moments(gaps, np.zeros(len(gaps), np.intp), 1)),
    )
    return row | dict(zip(STATISTICS, values, strict=True))


def _timelines(record: Contacts, order: int) -> Timelines:
    found = all_interactions(record, order)
    if order == 1:
        simplex = number_rows(record.link[:, None], record.network.n_links)
    else:
        simplex = number_rows(found.members, record.network.n_nodes)
    return Timelines(found, simplex, _previous(simplex, simplex.max(initial=-1) + 1))


def _simplex_means(
    record: Contacts, lines: Timelines, count_unfinished: bool
) -> tuple[IntArray, FloatArray, FloatArray]:
    """The interactions, activity and duration of each simplex."""
    _, start, end = lines.found
    counts, time = np.bincount(lines.simplex), np.bincount(lines.simplex, end - start)
    ended = counts.copy()
    if not count_unfinished:
        ended[lines.simplex[end >= record.window[1]]] -= 1
    return counts, time / record.span, time / np.where(ended, ended, np.nan)


def _gaps(lines: Timelines) -> FloatArray:
    return (lines.found.start - lines.found.end[lines.previous])[lines.previous >= 0]


def _gap_moments(gaps: FloatArray, owner: IntArray, owners: int) -> tuple[FloatArray, FloatArray]:
    """The mean and the burstiness of each owner's gaps. Burstiness needs two."""
    count = np.bincount(owner, minlength=owners)
    mean = np.bincount(owner, gaps, owners) / np.where(count, count, np.nan)
    sd = np.sqrt(np.bincount(owner, (gaps - mean[owner]) ** 2, owners) / np.where(count > 1, count, np.nan))
    return mean, (sd - mean) / (sd + mean)


def _kaplan_meier(record: Contacts, order: int, name: str, whole: FloatArray, cut: FloatArray) -> pl.DataFrame:
    length, count = np.unique(whole, return_counts=True)
    # One that is cut off at exactly this length could not have been seen to end there.
    at_risk = np.cumsum(count[::-1])[::-1] + len(cut) - np.searchsorted(np.sort(cut), length, "right")
    survival = np.cumprod(np.append(1, (at_risk - count) / at_risk))
    columns = {"count": count, "probability": survival[:-1] * count / at_risk, "survival": survival[1:]}
    return pl.DataFrame({"order": np.full(len(length), order), name: length * (record.resolution or 1), **columns})


@kernel
def _previous(simplex: IntArray, simplices: int) -> IntArray:
    latest, previous = np.full(simplices, -1), np.empty(len(simplex), np.int64)
    for i in range(len(simplex)):
        previous[i], latest[simplex[i]] = latest[simplex[i]], i
    return previous
