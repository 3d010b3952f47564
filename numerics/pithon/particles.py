"""The data of the backward walks. A particle is one sample: a set of walkers, each on a link.

Kernels get `unequal` as None where all links are equal, and `clock` as None without a rhythm or presence. numba then
leaves out the code for them.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.extending import overload

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import OPTIONS, inline
from hypertempo.core.network import Neighbours
from hypertempo.core.rhythms import RhythmTable
from hypertempo.core.walk import adjacent_link, adjacent_pair, link_between, link_degree, pair_degree
from hypertempo.sim.uniforms import uniform

Record = Any  # one entry of an array of LINK, WALKER or PARTICLE
Target = tuple[Any, Any, Any, Any]  # a link, as the first four fields of a walker

# A walker marked ON must turn out active, and one marked OFF inactive. Any higher bit is a probe, which only looks.
ON, OFF, PROBE = 1, 2, 4
STOP = (0, 0, -1, 0)

# A link's `VoterForm`, its activity where r is 1, and a guess at the chance that two distant walkers meet.
LINK_FIELDS = [(name, float) for name in ("rate", "copying", "redraw", "on", "off", "activity", "meeting")]
WALKER_FIELDS = [
    ("u", np.int64),  # the link's nodes, smaller first
    ("v", np.int64),
    ("link", np.int64),  # its number, or 0 where all links are equal
    ("degree", np.int64),  # |∂l|
    ("marks", np.int64),
    ("watch", np.int64),  # while a window watches the link: the marks of the walker that replaces this one
]
PARTICLE_FIELDS = [
    ("weight", float),
    ("guess", float),  # at the factor that the rest of the walk will put on the weight
    ("start", float),  # the model's time at which the walk began
    ("time", float),  # how far it has gone back since
    ("stop_draw", float),  # the uniform number that decides when an ON walker stops
    ("simplex", np.int64),
    ("n_walkers", np.int64),
    ("seen", np.int64),  # the bits of the probes that turned out active
    ("held", np.int64),  # how many links are held OFF until an earlier moment of the window
    ("waiting", np.int64),  # how many links get their walkers only after the lag
    ("merged", np.int64),  # how many of those found a walker there, and so end a stage at once
    ("forced", np.int64),  # the walker that must update first, or -1
    ("moves", np.int64),  # these four count events, to reweight the sample to other parameters
    ("stops", np.int64),
    ("ons", np.int64),
    ("offs", np.int64),
]
LINK, WALKER, PARTICLE = (np.dtype((np.record, fields)) for fields in (LINK_FIELDS, WALKER_FIELDS, PARTICLE_FIELDS))


class Links(NamedTuple):
    """The network, and the LINK `parameters` of each link."""

    parameters: np.ndarray
    neighbours: Neighbours


class Unequal(NamedTuple):
    """`Network.ends` and `walk_tables`. Under attention, the `shares` W_lj of link l begin at ``offsets[l]``."""

    ends: IntArray
    spans: IntArray
    incident: IntArray
    offsets: IntArray = np.empty(0, np.int64)
    shares: FloatArray = np.empty(0)


class Clock(NamedTuple):
    """r stays between `floor` and `peak`. `offsets` and `moments` are `Presence.link_moments`, if any."""

    rhythm: RhythmTable
    floor: float = 1.0
    peak: float = 1.0
    offsets: IntArray = np.empty(0, np.int64)
    moments: FloatArray = np.empty(0)


class Population(NamedTuple):
    """Particle p has the first `n_walkers` of ``walkers[p]``. The second half holds their exits from a stage."""

    particles: np.ndarray
    walkers: np.ndarray
    queue: IntArray  # room for a search through the walkers


def view(value: Any) -> Any:
    """In a kernel: an array, an `Unequal` or a `Clock` as views. Only the kernel's own arguments live long enough.

    numba counts the references to an array at each call, which would triple the time of a walk, but not to a view.
    """
    return value


@overload(view, strict=False, jit_options={**OPTIONS, "forceinline": True, "locals": {"address": types.voidptr}})
def _view(kind: Any) -> Any:
    def of_array(array: np.ndarray) -> np.ndarray:
        address = array.ctypes.data
        return carray(address, array.shape, array.dtype)

    def of_clock(clock: Clock) -> Clock:
        origin, edges, coefficients, ceilings, areas = clock.rhythm
        rhythm = RhythmTable(origin, view(edges), view(coefficients), view(ceilings), view(areas))
        return Clock(rhythm, clock.floor, clock.peak, view(clock.offsets), view(clock.moments))

    def of_unequal(arrays: Unequal) -> Unequal:
        ends, spans, incident, offsets, shares = arrays
        return Unequal(view(ends), view(spans), view(incident), view(offsets), view(shares))

    if kind == types.none:
        return lambda nothing: None
    if isinstance(kind, types.Array):
        return of_array if kind.layout == "C" else None  # a view would misread any other, so it does not compile
    return of_clock if kind.instance_class is Clock else of_unequal


@inline
def random(stream: IntArray) -> float:
    """The next uniform number of a stream, which is a key and a counter."""
    stream[1] += 1
    return uniform(stream[0], stream[1])


@inline
def target_between(neighbours: Neighbours, unequal: Unequal | None, u: Any, v: Any) -> Target:
    """The link between two nodes."""
    link = 0
    if unequal is not None:
        link = link_between(neighbours, unequal.incident, u, v)
    return min(u, v), max(u, v), link, pair_degree(neighbours, u, v)


@inline
def target_numbered(unequal: Unequal, link: Any) -> Target:
    return np.int64(unequal.ends[link, 0]), np.int64(unequal.ends[link, 1]), link, link_degree(unequal.spans, link)


@inline
def copied_link(neighbours: Neighbours, unequal: Unequal | None, walker: Record, draw: float) -> Target:
    """An adjacent link j, drawn with the probability W_lj."""
    rank = int(draw * walker.degree)
    if unequal is None:
        u, v = adjacent_pair(neighbours, walker.u, walker.v, rank)
        return u, v, 0, pair_degree(neighbours, u, v)
    if len(unequal.shares):
        rank, first = 0, unequal.offsets[walker.link]
        left = draw * (1 - 1e-12) - unequal.shares[first]  # the shares sum to 1 only within rounding
        while left >= 0:
            rank += 1
            left -= unequal.shares[first + rank]
    return target_numbered(unequal, np.int64(adjacent_link(unequal.spans, unequal.incident, walker.link, rank)))


@inline
def merging_chance(unequal: Unequal | None, particle: Record, walkers: np.ndarray, i: int) -> float:
    """The probability that walker i, if it moves, lands on another ON walker."""
    walker, beside, attention = walkers[i], 0, 0.0
    for j in range(particle.n_walkers):
        other = walkers[j]
        meets = (j != i) & touches(walker, other) & (other.marks & ON == ON)  # & spares the branches of `and`
        beside += meets
        if unequal is not None and len(unequal.shares) and meets:
            for rank in range(walker.degree):
                if adjacent_link(unequal.spans, unequal.incident, walker.link, rank) == other.link:
                    attention += unequal.shares[unequal.offsets[walker.link] + rank]
    if unequal is not None and len(unequal.shares):
        return attention
    return beside / max(walker.degree, 1)


@inline
def total_rate(parameters: np.ndarray, particle: Record, walkers: np.ndarray, of_copying: bool) -> float:
    """The rate at which any walker updates, or at which any copies."""
    total = np.float64(0)  # dividing by it gives infinity, also without the compiler
    for i in range(particle.n_walkers):
        link = parameters[walkers[i].link]
        total += link.rate * link.copying if of_copying else link.rate
    return total


@inline
def any_walker(parameters: np.ndarray, particle: Record, walkers: np.ndarray, of_copying: bool, draw: float) -> int:
    """A walker, drawn by its share of `total_rate`."""
    if len(parameters) == 1:
        return int(draw * particle.n_walkers)
    left = draw * total_rate(parameters, particle, walkers, of_copying)
    for i in range(particle.n_walkers - 1):
        link = parameters[walkers[i].link]
        left -= link.rate * link.copying if of_copying else link.rate
        if left < 0:
            return i
    return particle.n_walkers - 1


@inline
def touches(walker: Record, other: Record) -> bool:
    return (other.u == walker.u) | (other.u == walker.v) | (other.v == walker.u) | (other.v == walker.v)


@inline
def walker_on(particle: Record, walkers: np.ndarray, u: int, v: int) -> int:
    """The walker on a link, or -1."""
    for i in range(particle.n_walkers):
        if (walkers[i].u == u) & (walkers[i].v == v):
            return i
    return -1


@inline
def place(particle: Record, walkers: np.ndarray, target: Target, marks: int, watch: int) -> bool:
    """Put a walker on a link, merged with one that is there. False if an ON walker meets an ON or OFF one."""
    i = walker_on(particle, walkers, target[0], target[1])
    if i < 0:
        append(particle, walkers, target, marks, watch)
        return True
    there = walkers[i]
    if (marks & ON and there.marks & (ON | OFF)) or (marks & OFF and there.marks & ON):
        return False
    there.marks |= marks
    there.watch |= watch
    if there.marks & ON:
        particle.seen |= there.marks & ~ON
        there.marks, there.watch = ON, 0
    return True


@inline
def append(particle: Record, walkers: np.ndarray, target: Target, marks: int, watch: int) -> None:
    walker = walkers[particle.n_walkers]
    walker.u, walker.v, walker.link, walker.degree = target
    walker.marks, walker.watch = marks, watch
    particle.n_walkers += 1


@inline
def remove(particle: Record, walkers: np.ndarray, i: int) -> None:
    particle.n_walkers -= 1
    walkers[i] = walkers[particle.n_walkers]


@inline
def copy_particle(population: Population, source: int, target: int) -> None:
    population.particles[target] = population.particles[source]
    for i in range(population.particles[source].n_walkers):
        population.walkers[target, i] = population.walkers[source, i]
