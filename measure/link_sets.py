"""How much of the time sets of links that need not be simplices are active."""

from collections.abc import Iterable

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.jit import kernel
from hypertempo.core.selection import Labels, LinkSet, Wedges
from hypertempo.measure.batches import record_edges, share_of_time
from hypertempo.measure.bursts import Bursts, bursts_of_share
from hypertempo.measure.selection import Record, lasting, spliced
from hypertempo.measure.states import shares_of_states


def moment(record: Record, links: Iterable[Labels]) -> Estimate:
    """The share of the observation during which all of some links are active.

    Parameters
    ----------
    record : Contacts or Groups
    links : sequence of pairs of node labels

    Returns
    -------
    Estimate

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(4), alpha=0.5, tau=1, sigma=0), t_max=1e5, seed=0)
    >>> print(f"{measure.moment(run, [(0, 1), (2, 3)]):.2f}")
    0.25
    """
    record, selection = lasting(record), LinkSet.of_links(links)
    weights = np.ones(selection.n_links, np.int64)
    return shares_of_states(record, selection, selection.links(record.network), weights).entry(-1)


def wedge_activity(record: Record) -> Estimate:
    """The share of the observation during which both links of a wedge are active.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    Estimate
        The mean over all pairs of adjacent links in the underlying network, whether or not a third link closes them.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.star_graph(4), alpha=0.5, tau=1, sigma=0), t_max=1e5, seed=0)
    >>> print(f"{measure.wedge_activity(run):.2f}")
    0.25
    """
    record, selection = spliced(lasting(record)), Wedges()
    edges = record_edges(record)
    exposure = np.diff(edges) * selection.count(record.network)
    active, formed = wedge_time(record, edges)
    lifetimes = record.span * formed / active.sum() if active.any() else np.inf
    found = share_of_time(active, exposure, formed, lifetimes=lifetimes).estimate
    return Bursts.of(record, edges).checked(found, selection, bursts_of_share(active, exposure, formed))


def wedge_time(record: Contacts, edges: FloatArray) -> tuple[FloatArray, int]:
    """The active time of all wedges in each batch, and how many formed."""
    active, degree, by_end = np.zeros(len(edges) - 1), np.zeros(len(record.nodes), np.int64), np.argsort(record.end)
    formed = _add_wedges(record.network.ends, record.link, record.start, record.end, by_end, edges, degree, active)
    return active, formed


@kernel
def _add_wedges(
    ends: IntArray,
    link: IntArray,
    start: FloatArray,
    end: FloatArray,
    by_end: IntArray,
    edges: FloatArray,
    degree: IntArray,
    active: FloatArray,
) -> int:
    """Integrate the number of active wedges, the sum of C(degree, 2), over each batch. Returns how many formed."""
    wedges, formed, opened, closed, batch, now = 0, 0, 0, 0, 0, edges[0]
    while closed < len(link):
        last = by_end[closed]
        opens = opened < len(link) and (start[opened] < end[last] or opened <= last)
        time = start[opened] if opens else end[last]
        while edges[batch + 1] < time:
            active[batch] += wedges * (edges[batch + 1] - now)
            batch += 1
            now = edges[batch]
        active[batch] += wedges * (time - now)
        now = time
        for side in range(2):
            if opens:
                node = ends[link[opened], side]
                wedges, formed = wedges + degree[node], formed + degree[node]
                degree[node] += 1
            else:
                node = ends[link[last], side]
                degree[node] -= 1
                wedges -= degree[node]
        opened, closed = opened + opens, closed + (not opens)
    return formed
