"""Null models: the same contacts at other times."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import one_of
from hypertempo.core.contacts import Contacts, contact_steps
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.jit import kernel
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.measure.blocks import Timelines, block_length
from hypertempo.measure.selection import AnyRecord, Record, contacts, only_instants, stable_order, stepped

ROUNDS = 3
SWAPS_PER_CONTACT = 3  # in each round
CONTACTS_IN_CACHE = 50_000
FEWEST_LINKS = 100  # in a set that trades times
CHUNK_SWAPS = 2_000_000


def shuffled(
    record: AnyRecord,
    *,
    method: Literal["times", "shift", "blocks"] | None = None,
    block: float | None = None,
    seed: Seed = None,
) -> AnyRecord:
    """A time-shuffled record of the same kind, network, window and gaps. Each link keeps its activity.

    Parameters
    ----------
    record : Contacts or Groups
    method : {"times", "shift", "blocks"}, optional
        ``"times"`` permutes the timestamps among the contacts, never putting a link twice in one step.
        Every step keeps its number of contacts, so daily rhythms stay, while durations, bursts and groups
        go. For `Groups` it permutes the timestamps among the groups of each order.
        ``"blocks"`` rotates each link's timeline by its own random offset inside each block of time. Every
        link keeps its activity in every block, and its durations but for the cuts. It is the null of `excess`.
        ``"shift"`` does so with each observed window as one block.
        The default is ``"blocks"`` if `block` is given, and else ``"times"``, or ``"shift"`` for intervals
        in continuous time, which have no timestamps.
    block : float, optional
        The length of a block, with the default of `excess`.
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
    chosen = one_of("method", method or _default_method(record, block), ("times", "shift", "blocks"))
    if block is not None and chosen != "blocks":
        raise HypertempoError(f"block belongs to method='blocks', not to {chosen!r}.")
    description = repr(chosen)
    if isinstance(record, Groups):
        if chosen != "times":
            raise HypertempoError(f"method={chosen!r} moves the timelines of links. Use measure.contacts(record).")
        null = _permute_groups(record, rng)
    elif chosen == "times":
        null = _permute_contacts(contacts(record), rng)
    elif chosen == "shift":
        null = _rotate(record, Timelines.of(contacts(record), math.inf), rng)
    else:
        length = block_length(contacts(record), block)
        description += f" of length {length:g}"
        null = _rotate(record, Timelines.of(record, length), rng)
    notes = (*record.notes, f"Shuffled in time by method {description} with seed {seed}.")
    return replace(null, origin=None, notes=notes, attributes=record.attributes, gaps=record.gaps)


def _default_method(record: Record, block: float | None) -> str:
    if block is not None:
        return "blocks"
    if isinstance(record, Groups) or contacts(record).resolution is not None or only_instants(record):
        return "times"
    return "shift"


def _permute_groups(record: Groups, rng: np.random.Generator) -> Groups:
    source = np.empty(len(record), np.int64)
    source[np.argsort(record.sizes, kind="stable")] = np.lexsort((rng.random(len(record)), record.sizes))
    return replace(record.take(source), time=record.time)


def _rotate(record: Contacts, lines: Timelines, rng: np.random.Generator) -> Contacts:
    intervals = np.diff(lines.offsets)
    block, link = np.repeat(lines.block, intervals), np.repeat(lines.link, intervals)
    rotation = np.repeat(lines.random_rotations(rng), intervals)
    low, high = lines.lows[block], lines.highs[block]
    length = high - low
    # Of each rotated interval and its copy one block earlier, keep what lies in the block.
    start, end = (np.array([times, times - length]) + rotation for times in (lines.start, lines.end))
    inside = (start < length) & ((end > 0) | (start >= 0))
    latest = np.nextafter(high, low)  # rounding must not push an instant into the gap that follows
    start, end = (np.where(x < length, np.clip(low + x, low, latest), high)[inside] for x in (start, end))
    link = np.array([link, link])[inside]
    return Contacts.from_intervals(
        record.network, link, record.time_at(start), record.time_at(end), record.window, record.resolution
    )


def _permute_contacts(record: Contacts, rng: np.random.Generator) -> Contacts:
    """A Markov chain of swaps. In each round the links are dealt into sets whose contacts fit in the cache."""
    if only_instants(record):
        link, start, end = record.link.copy(), record.start, record.end
    else:
        stepped(record, "Permuting timestamps")
        link, step = contact_steps(record)
        start, end = record.time_at(step), record.time_at(step + 1)
    moment, n_links = np.cumsum(np.diff(start, prepend=start[:1]) > 0, dtype=np.int64), record.network.n_links
    n_sets = 1 + min(len(link) // CONTACTS_IN_CACHE, n_links // FEWEST_LINKS)
    with progress("Shuffling", ROUNDS * len(link)) as bar:
        for _ in range(ROUNDS):
            in_set = rng.integers(n_sets, size=n_links, dtype=np.int32)[link]
            for part in np.split(stable_order(in_set), np.cumsum(np.bincount(in_set))):
                link[part] = _swapped(link[part], moment[part], n_links, rng)
                bar.update(len(part))
    return Contacts.from_intervals(record.network, link, start, end, record.window, record.resolution)


def _swapped(link: IntArray, moment: IntArray, n_links: int, rng: np.random.Generator) -> IntArray:
    """The links of some contacts after random swaps that never put a link twice in one moment."""
    row = moment * (n_links | 1)  # odd, so that one link's moments spread over all the cells
    # Where a cell for each (moment, link) would take too much room, cells are shared. That only refuses a few swaps.
    cells = 1 << min(int(row.max(initial=0)) + n_links, 12 * len(link)).bit_length()
    taken = np.zeros(cells, np.uint8)
    np.add.at(taken, (row + link) & (cells - 1), np.uint8(1))
    for _ in range(SWAPS_PER_CONTACT):
        for first in range(0, len(link), CHUNK_SWAPS):
            _swap_links(link, row, taken, first, rng.integers(len(link), size=min(CHUNK_SWAPS, len(link) - first)))
    return link


@kernel
def _swap_links(link: IntArray, row: IntArray, taken: IntArray, first: int, partners: IntArray) -> None:
    """Offer each contact from `first` on to trade links with its partner. They do if both new cells are free."""
    mask = len(taken) - 1
    for i in range(first, first + len(partners)):
        j = partners[i - first]
        new_i, new_j = (row[i] + link[j]) & mask, (row[j] + link[i]) & mask
        if not (taken[new_i] or taken[new_j]):
            taken[(row[i] + link[i]) & mask] -= 1
            taken[(row[j] + link[j]) & mask] -= 1
            taken[new_i] += 1
            taken[new_j] += 1
            link[i], link[j] = link[j], link[i]
