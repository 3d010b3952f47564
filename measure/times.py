"""Measures that depend on a time: the covariance of two links at a lag, and the survival of interactions."""

import numpy as np

from hypertempo.core.checks import is_finite
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.network import Network, no_simplices
from hypertempo.core.records import grid_position
from hypertempo.measure.batches import batch_edges, estimate, ratio, undefined, variance_of_sum
from hypertempo.measure.selection import Labels, Record, elapsed, lasting, select
from hypertempo.measure.states import occupancy
from hypertempo.measure.sweep import sweep


def covariance(record: Record, link: Labels, other: Labels, *, lag: float = 0) -> Estimate:
    """The covariance of the state of `link` now with that of `other` a time `lag` later.

    It is averaged over all times at which both were observed. `events` counts the intervals of the
    less active of the two. For a negative lag, swap the links.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(2), alpha=0.5, tau=60, sigma=0), t_max=1e7, seed=0)
    >>> print(f"{measure.covariance(run, (0, 1), (0, 1), lag=30):.2f}")  # exp(-1) / 4
    0.09
    """
    record = lasting(record)
    shift = _on_clock(record, "lag", lag)
    span = float(elapsed(record, np.array(record.window[1]))) - shift
    (start, end), (later_start, later_end) = (
        np.clip(_timeline(record, labels) - delay, 0, span) for labels, delay in ((link, 0), (other, shift))
    )
    which = np.repeat([0, 1], [len(start), len(later_start)])
    start, end = np.append(start, later_start), np.append(end, later_end)
    seen, step = start < end, 1.0 if record.resolution and shift.is_integer() else None
    pair = Contacts.from_intervals(Network.complete(3), which[seen], start[seen], end[seen], (0, span), step)
    time, visits, contact, turnover = occupancy(pair, np.array([[0, 1]], np.int32), np.array([2, 1]))
    shares = time.sum(axis=1) / span
    now, later = shares[2] + shares[3], shares[1] + shares[3]
    product = np.outer([-now, 1 - now], [-later, 1 - later]).ravel()
    value = product @ shares
    variance, doubt = variance_of_sum((product - value) @ time / span, turnover)
    events = np.bincount(pair.link, minlength=2).min()
    # One more stay with both links alike keeps the error of a rare overlap above zero.
    variance += (min(contact, span / turnover) / span) ** 2
    return estimate(value, variance, doubt + 2 / (1 + min(visits[0], visits[3])), events)


def duration_survival(
    record: Record, simplex: Labels | None = None, *, order: int | None = None, time: float
) -> Estimate:
    """The probability that an interaction lasts longer than `time`.

    It is the share of such interactions among those that begin inside the observation and early enough
    for the answer to be seen, which `events` counts. With none, it is NaN. The other arguments are those
    of `activity`. `duration_distribution` gives the whole curve, without errors.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e7, seed=0)
    >>> print(f"{measure.duration_survival(run, order=2, time=28):.1f}")  # exp(-28 / 40)
    0.5
    """
    record, order = select(lasting(record), simplex, order)
    limit = _on_clock(record, "time", time)
    edges = elapsed(record, batch_edges(record.window, record.resolution))
    begun, survived = np.zeros((2, len(edges) - 1))
    active, count = 0.0, 0
    for found in sweep(record, order):
        start, end = elapsed(record, found.start), elapsed(record, found.end)
        decided = (start > 0) & (start + limit < edges[-1])
        begun += np.diff(np.searchsorted(start[decided], edges))
        survived += np.diff(np.searchsorted(start[decided & (end - start > limit)], edges))
        active, count = active + (end - start).sum(), count + len(start)
    if not (count or record.network.count_simplices(order)):
        raise no_simplices(order)
    if not begun.any():
        return undefined("no interaction begins early enough")
    turnover = edges[-1] * begun.sum() / active if active else np.inf
    return ratio(survived, begun, int(begun.sum()), quantum=1, turnover=turnover, ceiling=1).estimate


def _on_clock(record: Contacts, name: str, length: float) -> float:
    """A length of time in the unit of `elapsed`."""
    if not (is_finite(length) and 0 <= length < record.span):
        raise HypertempoError(
            f"{name} must be a number from 0 up to the length of the record, {record.span:g}, not {length!r}."
        )
    return float(length if record.resolution is None else grid_position(length, 0, record.resolution))


def _timeline(record: Contacts, link: Labels) -> np.ndarray:
    """The starts and the ends of one link, as two rows."""
    part, order = select(record, link, None)
    if order != 1:
        raise HypertempoError(f"A link is two nodes, such as (0, 1), not {link!r}.")
    return elapsed(record, np.array([part.start, part.end]))
