"""Outbreaks on a record."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number, whole_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.contagion import Contagion, as_float, checked_contagion, checked_share
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.law import frozen_array
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.network import Network
from hypertempo.core.progress import progress
from hypertempo.core.records import as_time, describe_window
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.measure.streams import GroupStream, Record, as_groups, pieces
from hypertempo.sim.outbreaks import Outbreaks
from hypertempo.sim.transmission import NODE, Outbreak, along_contacts, seed_outbreak, through_groups, timelines_of
from hypertempo.sim.uniforms import new_key

OUTBREAK_STREAM = 2**31 + 1  # apart from the streams that made the record from the same seed
POINTS = 101
GENERATIONS = 20  # the nominal length of an outbreak, in infectious periods
GRID_ROUNDING = 1e-6  # of a step


class Transmission(NamedTuple):
    """How a record transmits. ``advance(run, latest, origin, low, high)`` passes over a part of the record."""

    advance: Callable[[Outbreak, float, float, float, float], float]
    seconds: float  # the nominal cost of a whole pass
    note: str


def spread(
    record: Record,
    process: Contagion,
    *,
    infected: Any = None,
    runs: int = 1000,
    start: Any = None,
    t_max: float | None = None,
    loop: bool = False,
    t: Any = None,
    seed: Seed = None,
) -> Outbreaks:
    """Run a contagion on a record, exactly and in continuous time.

    Groups with the same time are simultaneous: a node that is infected in one infects nobody in another.
    In a gap of the record nothing is transmitted, and recovery goes on.

    Parameters
    ----------
    record : Contacts, Groups or a stream
        Along contacts `beta` is a rate. In groups, and in contacts that are all instants, it is a probability.
    process : Contagion
        With a number for every parameter.
    infected : list of nodes, or float
        Who is infectious at the start, or a share of the nodes that each run draws anew. By default one random node.
    runs : int
        The number of independent outbreaks.
    start : number, ISO date or "random"
        By default the beginning of the record. A random start is uniform, among those that leave room for `t_max`.
    t_max : float, optional
        How long a run lasts. By default until the record ends, or on a loop until nobody is infectious.
    loop : bool
        Repeat the record's window.
    t : array, optional
        Rising times since the start, at which to take the prevalence. By default 101 even ones,
        over the median length of a run.
    seed : int, optional
        The same seed gives the same outbreaks.

    Returns
    -------
    Outbreaks
        With `final_size`, `large_outbreak(share)` and `prevalence`.

    References
    ----------
    The manual, Spreading.

    Examples
    --------
    >>> record = sim.simulate(ht.Hoad({2: 0.1}, n=1000), 300, seed=0)
    >>> f"{sim.spread(record, ht.Contagion(0.5, 0.1), infected=0.01, runs=100, seed=0).final_size:.1f}"
    '0.9'
    """
    mu, runs, seed = as_float(checked_contagion(process).mu), whole_number("runs", runs), fix_seed(seed)
    if isinstance(record, Contacts) and not _only_instants(record):
        transmission = _contacts(record, process)
    else:
        transmission = _groups(as_groups(record), process)
    if loop and t_max is None and not process.ends:
        raise HypertempoError("On a loop an SI or SIS run has no end. Give its length with t_max (--time).")
    n, (low, high) = len(record.nodes), record.window
    given, count = _first_nodes(record, infected)
    check_memory(48 * runs * (POINTS if t is None else np.size(t)), f"{runs:,} runs", "Use fewer runs or times.")
    rng = random_stream(seed, OUTBREAK_STREAM)
    starts, lengths = _periods(record, start, t_max, loop, rng.random(runs))
    usual = float(np.median(lengths)) if np.isfinite(lengths[0]) else max(high - low, GENERATIONS / mu)
    passes = usual / (high - low)
    seconds = passes * transmission.seconds + (1 + passes) * (2e-5 + 3e-9 * n)
    check_time(runs * seconds, f"{runs:,} runs", "Use fewer runs, or a shorter t_max.")
    times = _times(t, usual, lengths.max() + _rounding(record))

    nodes, reached = np.empty(n, NODE), np.zeros(n, np.int64)
    before = np.maximum(times - _rounding(record), 0)
    sizes, changes = np.empty(runs), np.zeros((runs, len(times) + 1), np.int64)
    with progress("spreading", runs) as bar:
        for i, (origin, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
            run = Outbreak(nodes, before, changes[i], mu, process.immunises)
            first = rng.choice(n, count, replace=False) if given is None else given
            latest = seed_outbreak(run, new_key(rng), first)
            while low - origin < min(length, latest):
                nodes["infection"] = np.inf
                stop = high if length >= high - origin else origin + length
                latest = transmission.advance(run, latest, origin, max(low, origin), stop)
                if not loop:
                    break
                origin -= high - low
            ever = nodes["recovery"] > -np.inf
            sizes[i] = np.count_nonzero(ever) / n
            reached += ever
            bar.update()
    infectious = changes[:, :-1].cumsum(axis=1) / n
    infectious[before > lengths[:, None]] = np.nan
    return Outbreaks(process, n, count / n, sizes, reached, times, infectious, seed, (transmission.note,))


def _only_instants(record: Contacts) -> bool:
    return record.resolution is None and len(record) > 0 and np.array_equal(record.start, record.end)


def _contacts(record: Contacts, process: Contagion) -> Transmission:
    if process.rule is not None:
        raise HypertempoError("A rule acts in groups, and this record has contacts. Pass measure.groups(record).")
    network, lines, beta = record.network, timelines_of(record), as_float(process.beta)

    def advance(run: Outbreak, latest: float, origin: float, low: float, high: float) -> float:
        return along_contacts(run, latest, origin, low - origin, high - origin, lines, beta)

    attempts = float(network.n_links)
    if not process.immunises:  # each reinfection looks at all of a node's links
        reinfections = min(beta, as_float(process.mu)) * (record.end - record.start).sum()
        attempts += reinfections * (1 + network.n_links / network.n_nodes)
    return Transmission(advance, 2e-8 * attempts, "beta is a rate, for each unit of time in contact.")


def _groups(record: Groups | GroupStream, process: Contagion) -> Transmission:
    hazard = 0.0 if process.rule else float(_hazards(as_float(process.probability)))

    @cache
    def rule_table(*sizes: int) -> tuple[IntArray, FloatArray]:
        rows = np.zeros(max(sizes, default=0) + 1, np.int64)
        rows[list(sizes)] = np.cumsum(sizes) - sizes
        return rows, _hazards([chance for size in sizes for chance in process.chances(size)])

    def advance(run: Outbreak, latest: float, origin: float, low: float, high: float) -> float:
        low -= _rounding(record)
        high = math.inf if high == record.window[1] else high - _rounding(record)  # a window may close on a group
        for piece in pieces(record):
            first, last = piece.time.searchsorted((low, high))
            table = rule_table(*(order + 1 for order in piece.orders)) if process.rule else rule_table()
            groups = piece.time[first:last], piece.offsets[first:], piece.members
            latest = through_groups(run, latest, origin, *groups, hazard, *table)
            if piece.window[1] > min(high, origin + latest):
                break
        return latest

    sample = next(pieces(record))
    members = len(sample.members) * (record.window[1] - record.window[0]) / sample.span
    return Transmission(advance, 3e-9 * members, "Infection has a probability in each group.")


def _hazards(chances: Any) -> FloatArray:
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.asarray(chances, float))


def _rounding(record: Record) -> float:
    return GRID_ROUNDING * (record.resolution or 0)


def _first_nodes(record: Record, infected: Any) -> tuple[IntArray | None, int]:
    """The numbers of the given nodes, or None where each run draws its own, and how many they are."""
    if isinstance(infected, str | Integral):
        raise HypertempoError(f"Give infected as a list of nodes, such as [{infected!r}], or a share such as 0.01.")
    if isinstance(infected, Iterable):
        labels = Network(record.nodes, np.empty((0, 2), np.int32))
        given = np.unique(np.array([labels.node_number(label) for label in infected], np.int64))
        count = len(given)
    else:
        given, count = None, min(1, len(record.nodes))
        if infected is not None:
            count = round(checked_share(infected) * len(record.nodes))
    if not count:
        raise HypertempoError(f"infected={infected!r} is none of the {len(record.nodes):,} nodes. Give at least one.")
    return given, count


def _periods(record: Record, start: Any, t_max: Any, loop: bool, uniforms: FloatArray) -> tuple[FloatArray, FloatArray]:
    """When each run starts, and how long it may last."""
    (low, high), window = record.window, describe_window(record.window, record.resolution)
    is_random = isinstance(start, str) and start == "random"
    earliest = low if start is None or is_random else float(as_time(start))
    if not low <= earliest < high:
        raise HypertempoError(f"The start {start} is outside the record, which covers {window}.")
    length = math.inf if t_max is None else positive_number("t_max", t_max)
    needed = 0 if loop or t_max is None else length
    room = high - earliest - needed
    if room < -4 * math.ulp(max(abs(low), abs(high))):
        raise HypertempoError(f"A run of length {t_max:g} would outlast the record ({window}). Shorten it, or loop.")
    delays = uniforms * max(room, 0) * is_random
    if is_random and (step := record.resolution):
        choices = math.floor((high - low - max(needed, step)) / step + GRID_ROUNDING) + 1
        delays = step * np.floor(uniforms * choices)
    starts = earliest + delays
    return starts, high - starts if t_max is None and not loop else np.full(len(starts), length)


def _times(t: Any, usual: float, longest: float) -> FloatArray:
    if t is None:
        return np.linspace(0, usual, POINTS)
    times = frozen_array("t", np.ravel(t))
    if times[0] < 0 or (np.diff(times) <= 0).any() or times[-1] > longest:
        raise HypertempoError(f"t must be rising times since the start of a run, from 0 to at most {longest:g}.")
    return times
