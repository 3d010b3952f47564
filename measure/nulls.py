"""Null models: the same contacts at other times."""

from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import one_of
from hypertempo.core.contacts import Contacts, contact_steps
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.jit import kernel
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.measure.selection import contacts, elapsed, only_instants, stepped

SWAPS_PER_CONTACT = 8
CHUNK_SWAPS = 2_000_000

AnyRecord = TypeVar("AnyRecord", Contacts, Groups)


def shuffled(record: AnyRecord, *, method: Literal["times", "shift"] | None = None, seed: Seed = None) -> AnyRecord:
    """A time-shuffled record of the same kind, on the same network and window. Each link keeps its activity.

    Parameters
    ----------
    record : Contacts or Groups
    method : {"times", "shift"}, optional
        ``"times"`` permutes the timestamps among the contacts, never putting a link twice in one step.
        Every step keeps its number of contacts, so daily rhythms stay, while durations, bursts and groups
        go. For `Groups` it permutes the timestamps among the groups of each order.
        ``"shift"`` rotates each link's timeline through the window by its own random offset. Durations
        and gaps of links stay, but for one cut at the window's edge, and all correlation between links goes.
        The default is ``"times"``, or ``"shift"`` for intervals in continuous time, which have no timestamps.
    seed : int, optional
        The method and seed are added to the record's `notes`.

    Returns
    -------
    Contacts or Groups

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e7, seed=0)
    >>> print(f"{measure.activity(measure.shuffled(run, seed=0), order=2):.2f}")  # alpha cubed
    0.03
    """
    seed = fix_seed(seed)
    rng = random_stream(seed)
    stamped = isinstance(record, Groups) or contacts(record).resolution is not None or only_instants(record)
    chosen = one_of("method", method or ("times" if stamped else "shift"), ("times", "shift"))
    notes = (*record.notes, f"Shuffled in time by method {chosen!r} with seed {seed}.")
    if isinstance(record, Groups):
        if chosen == "shift":
            raise HypertempoError("method='shift' moves the timelines of links. Use it on measure.contacts(record).")
        return replace(_permute_groups(record, rng), origin=None, notes=notes)
    return replace(
        (_swap_times if chosen == "times" else _shift_links)(record, rng), notes=notes, attributes=record.attributes
    )


def _permute_groups(record: Groups, rng: np.random.Generator) -> Groups:
    source = np.empty(len(record), np.int64)
    source[np.argsort(record.sizes, kind="stable")] = np.lexsort((rng.random(len(record)), record.sizes))
    return replace(record.take(source), time=record.time)


def _shift_links(record: Contacts, rng: np.random.Generator) -> Contacts:
    span = elapsed(record, np.array(record.window[1]))
    offset = rng.random(record.network.n_links) * span
    offset = (offset if record.resolution is None else np.floor(offset))[record.link]
    # Of each interval and its copy one span earlier, keep what lies in the window.
    start, end = ((elapsed(record, times) - [[0], [span]]) + offset for times in (record.start, record.end))
    inside = (start < span) & ((end > 0) | (start >= 0))
    low, high = record.window
    start, end = (np.clip(low + x[inside] * (record.resolution or 1), low, high) for x in (start, end))
    link = np.tile(record.link, (2, 1))[inside]
    return Contacts.from_intervals(record.network, link, start, end, record.window, record.resolution)


def _swap_times(record: Contacts, rng: np.random.Generator) -> Contacts:
    if only_instants(record):
        link, start, end = record.link.copy(), record.start, record.end
    else:
        resolution = stepped(record, "Permuting timestamps")[1]
        link, step = contact_steps(record)
        start = record.window[0] + resolution * step
        end = np.minimum(record.window[0] + resolution * (step + 1), record.window[1])
    links = record.network.n_links | 1  # odd, so that one link's times spread over all the cells
    slot = np.cumsum(np.diff(start, prepend=start[:1]) > 0, dtype=np.int64)
    # Where a cell for each (time, link) would take too much room, cells are shared. That only turns down a few swaps.
    cells = 1 << min(int(slot.max(initial=0) + 1) * links, 12 * len(link)).bit_length()
    taken = np.zeros(cells, np.uint8)
    np.add.at(taken, (slot * links + link) % cells, np.uint8(1))
    swaps = SWAPS_PER_CONTACT * len(link)
    with progress("Shuffling", swaps) as bar:
        for first in range(0, swaps, CHUNK_SWAPS):
            partners = rng.integers(len(link), size=min(CHUNK_SWAPS, swaps - first))
            _swap_links(link, slot, links, taken, first, partners)
            bar.update(len(partners))
    return Contacts.from_intervals(record.network, link, start, end, record.window, record.resolution)


@kernel
def _swap_links(link: IntArray, slot: IntArray, links: int, taken: IntArray, first: int, partners: IntArray) -> None:
    """Offer each contact in turn to trade links with its partner. They do if both new cells are free."""
    i, mask = first % len(link), len(taken) - 1
    for j in partners:
        new_i, new_j = (slot[i] * links + link[j]) & mask, (slot[j] * links + link[i]) & mask
        if not (taken[new_i] or taken[new_j]):
            taken[(slot[i] * links + link[i]) & mask] -= 1
            taken[(slot[j] * links + link[j]) & mask] -= 1
            taken[new_i] += 1
            taken[new_j] += 1
            link[i], link[j] = link[j], link[i]
        i = i + 1 if i + 1 < len(link) else 0
