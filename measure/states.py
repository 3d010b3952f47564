"""The share of time that a set of links spends in each joint state."""

from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.selection import Labels, Selection
from hypertempo.measure.batches import BATCHES, record_edges, share_of_time
from hypertempo.measure.bursts import Bursts, bursts_of_share
from hypertempo.measure.selection import Record, lasting, spliced, stable_order

BYTES_PER_STATE = 8 * 8 * BATCHES  # the totals, and the copies that their errors need
SECONDS_PER_STEP = 2e-9
CHUNK_STEPS = 200_000_000


class Occupancy(NamedTuple):
    """The time in each state (row) and batch (column), each state's visits, and the record's length in contacts."""

    time: FloatArray
    visits: IntArray
    lifetimes: float


def stationary(record: Record) -> Estimate:
    """The share of time in each of the 2^L joint states of all links.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    Estimate
        `value`, `error`, `dof` and `events` (the visits) are arrays. A state's number is its bit string in the order
        of ``record.network.links``, as in `numerics.stationary`. A state with few visits has an infinite error.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e7, seed=0)
    >>> print(f"{measure.stationary(run).value[0b111]:.2f}")
    0.10
    """
    record = lasting(record)
    size = record.network.n_links
    remedy = "Use measure.active_links for the links of a simplex."
    check_memory(BYTES_PER_STATE * 2.0 ** min(size, 64), f"The 2^{size} states of {size:,} links", remedy)
    links, bits = np.arange(size, dtype=np.int32)[None], 1 << np.arange(size)[::-1]
    return shares_of_states(record, Selection(order=1), links, bits)


def active_links(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """The share of time during which exactly j of a simplex's links are active, for j from 0 to all of them.

    Parameters
    ----------
    record, simplex, order
        As in `activity`, which is the last entry.

    Returns
    -------
    Estimate
        The fields are arrays, as in `stationary`.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.5, tau=60, sigma=0), t_max=1e7, seed=0)
    >>> (8 * measure.active_links(run, (0, 1, 2)).value).round()
    array([1., 3., 3., 1.])
    """
    record, selection = lasting(record), Selection.of(simplex, order)
    count = selection.count(record.network)
    check_memory(40 * count * selection.n_links, f"Following {count:,} simplices", "Ask for one simplex.")
    links = selection.links(record.network)
    return shares_of_states(record, selection, links, np.ones(selection.n_links, np.int64))


def shares_of_states(record: Contacts, selection: Selection, links: IntArray, weights: IntArray) -> Estimate:
    """The share of time in each state of `occupancy`."""
    record = spliced(record)
    edges = record_edges(record)
    time, visits, lifetimes = occupancy(record, links, weights, edges)
    exposure = time.sum(axis=0)
    shares = share_of_time(time, exposure, visits, lifetimes=lifetimes).estimate
    return Bursts.of(record, edges).checked(shares, selection, bursts_of_share(time, exposure, visits))


def occupancy(record: Contacts, links: IntArray, weights: IntArray, edges: FloatArray) -> Occupancy:
    """Summed over the rows of `links`, whose state is the sum of the `weights` of the active ones."""
    intervals = np.bincount(record.link, minlength=record.network.n_links)
    work = np.cumsum(2 * links.shape[1] * intervals[links].sum(axis=1) + BATCHES)
    remedy = "Ask for one simplex, or for a part with record.between(start, end)."
    check_time(work[-1] * SECONDS_PER_STEP, f"Following the links of {len(links):,} simplices", remedy)
    time, visits = np.zeros((weights.sum() + 1, len(edges) - 1)), np.zeros(weights.sum() + 1, np.int64)
    followed = np.flatnonzero(np.isin(record.link, links))
    by_link = followed[stable_order(record.link[followed])]
    flips = np.column_stack((record.start[by_link], record.end[by_link])).ravel()
    offsets = 2 * np.append(0, np.cumsum(np.bincount(record.link[followed], minlength=record.network.n_links)))
    for rows in np.split(links, np.flatnonzero(np.diff(work // CHUNK_STEPS)) + 1):
        _add_states(rows, weights, offsets, flips, edges, time, visits)
    active = (record.end - record.start).sum()
    ended = max(np.count_nonzero(record.end < record.window[1]), 1)
    contact = active / ended or record.span
    idle = max(1 - active / (record.span * record.network.n_links), 1e-9)
    return Occupancy(time, visits, record.span / (contact * idle))


@kernel
def _add_states(
    rows: IntArray,
    weights: IntArray,
    offsets: IntArray,
    flips: FloatArray,
    edges: FloatArray,
    time: FloatArray,
    visits: IntArray,
) -> None:
    """Merge the flips of each row's links. Link l turns on and off at ``flips[offsets[l]:offsets[l + 1]]``."""
    for links in rows:
        upcoming, stop = offsets[links], offsets[links + 1]
        state, batch, now = 0, 0, edges[0]
        while True:
            soonest, until = -1, edges[-1]
            for m in range(len(links)):
                if upcoming[m] < stop[m] and flips[upcoming[m]] < until:
                    soonest, until = m, flips[upcoming[m]]
            visits[state] += until > now
            while edges[batch + 1] < until:
                time[state, batch] += edges[batch + 1] - now
                batch += 1
                now = edges[batch]
            time[state, batch] += until - now
            if soonest < 0:
                break
            now = until
            state += -weights[soonest] if upcoming[soonest] % 2 else weights[soonest]
            upcoming[soonest] += 1
