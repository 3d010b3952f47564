"""Measures that depend on a time: the covariance of two simplices at a lag, and the survival of interactions."""

import numpy as np

from hypertempo.core.checks import is_finite
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.network import Network
from hypertempo.core.records import grid_position, joined_gaps
from hypertempo.core.selection import Labels, Selection
from hypertempo.measure.batches import estimate, ratio, record_edges, undefined, variance_of_sum
from hypertempo.measure.bursts import Bursts, bursts_of_share, effective_bursts
from hypertempo.measure.selection import Record, elapsed, lasting, observed_around, select, spliced
from hypertempo.measure.states import occupancy
from hypertempo.measure.sweep import all_interactions, sweep


def covariance(record: Record, link: Labels, other: Labels, *, lag: float = 0) -> Estimate:
    """The covariance of the state of `link` now with that of `other` a time `lag` later.

    Parameters
    ----------
    record : Contacts or Groups
    link, other : tuples of node labels
        Links, or any simplices.
    lag : float
        For a negative lag, swap the two.

    Returns
    -------
    Estimate
        The average over all times at which both were observed, with no gap between them. `events` counts the
        intervals of the less active of the two.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(2), alpha=0.5, tau=60, sigma=0), t_max=1e7, seed=0)
    >>> print(f"{measure.covariance(run, (0, 1), (0, 1), lag=30):.2f}")  # exp(-1) / 4
    0.09
    """
    record = spliced(lasting(record))
    first, second = Selection.of(link, None), Selection.of(other, None)
    pair = _lagged_pair(record, first, second, _in_steps(record, "lag", lag))
    span = pair.span
    time, visits, lifetimes = occupancy(pair, np.array([[0, 1]], np.int32), np.array([2, 1]), record_edges(pair))
    shares = time.sum(axis=1) / span
    now, later = shares[2] + shares[3], shares[1] + shares[3]
    product = np.outer([-now, 1 - now], [-later, 1 - later]).ravel()
    value = product @ shares
    influence = (product - value) @ time / span
    variance, variance_of_log = variance_of_sum(influence, lifetimes)
    events = np.bincount(pair.link, minlength=2)
    # One more stay with both links alike keeps the error of a rare overlap above zero.
    contact = (pair.end - pair.start).sum() / span / max(len(pair), 1)
    variance += min(contact, 1 / lifetimes) ** 2
    found = estimate(
        value, influence, variance, variance_of_log + 2 / (1 + min(visits[0], visits[3])), events.min(), (-0.25, 0.25)
    )
    bursts = Bursts.of(record, record_edges(record))
    event_bursts = bursts_of_share(time[[2, 1]] + time[3], time.sum(axis=0), events)
    return bursts.checked(bursts.checked(found, first, event_bursts[0]), second, event_bursts[1])


def duration_survival(
    record: Record, simplex: Labels | None = None, *, order: int | None = None, time: float
) -> Estimate:
    """The probability that an interaction lasts longer than `time`.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.
    time : float
        In the record's unit.

    Returns
    -------
    Estimate
        The share of such interactions among those that begin inside the observation and early enough for the
        answer to be seen, which `events` counts. With none, it is NaN. `duration_distribution` gives the whole
        curve, without errors.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e7, seed=0)
    >>> print(f"{measure.duration_survival(run, order=2, time=28):.1f}")  # exp(-28 / 40)
    0.5
    """
    record, selection = spliced(lasting(record)), Selection.of(simplex, order)
    limit = _in_steps(record, "time", time)
    times = record_edges(record)
    edges = elapsed(record, times)
    begun, survived = np.zeros((2, len(edges) - 1))
    active = 0.0
    for found in sweep(select(record, selection), selection.order):
        start, end = elapsed(record, found.start), elapsed(record, found.end)
        low, high = observed_around(record, found.start)
        decided = (found.start > low) & (start + limit < elapsed(record, high))
        begun += np.diff(np.searchsorted(start[decided], edges))
        survived += np.diff(np.searchsorted(start[decided & (end - start > limit)], edges))
        active += (end - start).sum()
    if not begun.any():
        selection.count(record.network)  # an order that the network lacks is an error
        return undefined("no interaction begins early enough")
    lifetimes = edges[-1] * begun.sum() / active if active else np.inf
    share = ratio(survived, begun, int(begun.sum()), one_event=1, lifetimes=lifetimes, ceiling=1).estimate
    return Bursts.of(record, times).checked(share, selection, effective_bursts(begun, np.diff(edges), begun.sum()))


def _in_steps(record: Contacts, name: str, length: float) -> float:
    """A length of time in the unit of `elapsed`."""
    longest = max(high - low for low, high in record.observed)
    if not (is_finite(length) and 0 <= length < longest):
        raise HypertempoError(
            f"{name} must be a number from 0 up to the longest unbroken observation, {longest:g}, not {length!r}."
        )
    return float(length if record.resolution is None else grid_position(length, 0, record.resolution))


def _lagged_pair(record: Contacts, first: Selection, second: Selection, lag: float) -> Contacts:
    """A spliced record whose link 0 is `first` and whose link 1 is `second` after `lag`, with no cut between them."""
    cuts = elapsed(record, np.array(record.observed)[:, 1])
    now, later = (all_interactions(select(record, simplex), simplex.order) for simplex in (first, second))
    link = np.repeat([0, 1], [len(now.start), len(later.start)])
    start = np.maximum(elapsed(record, np.append(now.start, later.start)) - link * lag, 0)
    end = elapsed(record, np.append(now.end, later.end)) - link * lag
    seen = start < end
    step = 1.0 if record.resolution and lag.is_integer() else None
    pair = Contacts.from_intervals(Network.complete(3), link[seen], start[seen], end[seen], (0, cuts[-1]), step)
    return spliced(pair.with_gaps(joined_gaps(np.column_stack((cuts - lag, cuts)), pair.window, step)))
