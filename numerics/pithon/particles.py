"""A particle of the backward walks: a set of walkers on links, and what its kernels read of the model."""

from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.network import Neighbours
from hypertempo.core.rhythms import RhythmTable
from hypertempo.core.timetables import rhythm_at
from hypertempo.core.walk import adjacent_link, adjacent_pair, link_between, link_degree, pair_degree

# A particle is one row of integers: this header, then WIDTH numbers for each walker.
# WAITING counts the links that have no walker yet, and AHEAD the stages that ended when they got one.
END, HELD, SEEN, SIMPLEX, MOVES, STOPS, ONS, OFFS, PHASE, FORCED, WAITING, AHEAD, FIRST = range(13)
U, V, LINK, MARKS, PIN, WIDTH = range(6)  # PIN marks the walker that takes over a watched link when this one leaves
ON, OFF, PROBE = 1, 2, 4
PHASES = 2**52

# The columns of `Links.table`. A link copies at the rate PULL, and its activity is near GUIDE.
RATE, COPY, REDRAW, ALPHA, NOT_ALPHA, PULL, GUIDE = range(7)


class Links(NamedTuple):
    """The network, and a row of `table` for each link. Where all links are equal, each has the number 0.

    Under attention, the `shares` of link l begin at ``offsets[l]``, by rank.
    """

    table: FloatArray
    neighbours: Neighbours
    ends: IntArray = np.empty((0, 2), np.int32)
    spans: IntArray = np.empty((0, 4), np.int32)
    incident: IntArray = np.empty(0, np.int32)
    offsets: IntArray = np.empty(0, np.int64)
    shares: FloatArray = np.empty(0)


class Clock(NamedTuple):
    """The walks begin at `start` plus a random part of `spread`. r stays between `floor` and `peak`.

    Under presence, node u comes and goes at ``moments[offsets[u]:offsets[u + 1]]``.
    """

    rhythm: RhythmTable
    has_rhythm: bool = False
    floor: float = 1.0
    peak: float = 1.0
    start: float = 0.0
    spread: float = 0.0
    offsets: IntArray = np.empty(0, np.int64)
    moments: FloatArray = np.empty(0)


@inline
def rhythm_then(clock: Clock, state: IntArray, time: float) -> float:
    """r at a `time` before the particle began."""
    if not clock.has_rhythm:
        return 1.0
    return rhythm_at(clock.rhythm, clock.start + clock.spread * (state[PHASE] / PHASES) - time)[0]


@kernel
def all_present(clock: Clock, state: IntArray, before: float, time: float) -> bool:
    """Whether every ON walker's nodes were there between two backward times. A probe whose were not finds nothing."""
    for i in range(FIRST, state[END], WIDTH):
        for node in state[i + U : i + V + 1]:
            moments = clock.moments[clock.offsets[node] : clock.offsets[node + 1]]
            passed = np.searchsorted(moments, clock.start - before, side="right")
            if passed % 2 == 0 or moments[passed - 1] > clock.start - time:
                if state[i + MARKS] & ON:
                    return False
                state[i + MARKS] = 0
    return True


@inline
def link_of(links: Links, simplices: IntArray, pattern: IntArray, state: IntArray, k: int) -> tuple[int, int, int]:
    """The nodes and the number of link k of the particle's set."""
    a, b = int(simplices[state[SIMPLEX], pattern[k, 0]]), int(simplices[state[SIMPLEX], pattern[k, 1]])
    link = int(link_between(links.neighbours, links.incident, a, b)) if len(links.ends) else 0
    return min(a, b), max(a, b), link


@inline
def step(rng: np.random.Generator, links: Links, state: IntArray, i: int) -> tuple[int, int, int]:
    """The link that walker i copies."""
    u, v, link = state[i + U], state[i + V], state[i + LINK]
    if len(links.shares):
        other = scan(links, link, rng.random() * (1 - 1e-12), False)
    elif len(links.ends):
        other = adjacent_link(links.spans, links.incident, link, int(rng.random() * link_degree(links.spans, link)))
    else:
        u, v = adjacent_pair(links.neighbours, u, v, int(rng.random() * pair_degree(links.neighbours, u, v)))
        return u, v, 0
    return int(links.ends[other, 0]), int(links.ends[other, 1]), int(other)


@inline
def scan(links: Links, link: int, mass: float, guided: bool) -> int:
    """The adjacent link at which the shares of attention, times GUIDE if `guided`, add up to `mass`. Else -1."""
    degree = link_degree(links.spans, link)
    for rank in range(degree):
        other = adjacent_link(links.spans, links.incident, link, rank)
        share = links.shares[links.offsets[link] + rank] if len(links.shares) else 1 / degree
        mass -= share * (links.table[other, GUIDE] if guided else 1.0)
        if mass < 0:
            return other
    return -1


@inline
def share_beside(links: Links, state: IntArray, i: int) -> float:
    """The probability that walker i, if it moves, meets another ON walker."""
    count, share, link = 0, 0.0, state[i + LINK]
    for j in range(FIRST, state[END], WIDTH):
        meets = (state[j + U] != state[i + U]) | (state[j + V] != state[i + V])
        meets &= touches(state, i, j) & (state[j + MARKS] & ON == ON)
        count += meets
        if len(links.shares) and meets:
            for rank in range(link_degree(links.spans, link)):
                if adjacent_link(links.spans, links.incident, link, rank) == state[j + LINK]:
                    share += links.shares[links.offsets[link] + rank]
    if len(links.shares) or not count:
        return share
    return count / pair_degree(links.neighbours, state[i + U], state[i + V])


@inline
def total_of(links: Links, state: IntArray, column: int) -> float:
    """The sum of a column of the table over the walkers."""
    if not len(links.ends):
        return links.table[0, column] * ((state[END] - FIRST) // WIDTH)
    total = 0.0
    for i in range(FIRST, state[END], WIDTH):
        total += links.table[state[i + LINK], column]
    return total


@inline
def any_walker(rng: np.random.Generator, links: Links, state: IntArray, column: int) -> int:
    """A walker, drawn in proportion to a column of the table."""
    if not len(links.ends):
        return FIRST + WIDTH * int(rng.random() * ((state[END] - FIRST) // WIDTH))
    mass, i = rng.random() * total_of(links, state, column), FIRST
    while i + WIDTH < state[END] and mass >= links.table[state[i + LINK], column]:
        mass -= links.table[state[i + LINK], column]
        i += WIDTH
    return i


@inline
def walker_on(state: IntArray, u: int, v: int) -> int:
    """The walker on a link, or 0."""
    for j in range(FIRST, state[END], WIDTH):
        if state[j + U] == u and state[j + V] == v:
            return j
    return 0


@inline
def place(state: IntArray, target: tuple[int, int, int], marks: int, pin: int) -> bool:
    """Put a walker on a link, merged with one that is there. False if an ON walker meets an ON or OFF one."""
    j = walker_on(state, target[0], target[1])
    if not j:
        append(state, target, marks, pin)
        return True
    there = state[j + MARKS]
    if (marks & ON and there & (ON | OFF)) or (marks & OFF and there & ON):
        return False
    state[j + MARKS] |= marks
    state[j + PIN] |= pin
    if state[j + MARKS] & ON:
        state[SEEN] |= state[j + MARKS] & ~ON
        state[j + MARKS], state[j + PIN] = ON, 0
    return True


@inline
def touches(state: IntArray, i: int, j: int) -> bool:
    u, v = state[i + U], state[i + V]
    return (state[j + U] == u) | (state[j + U] == v) | (state[j + V] == u) | (state[j + V] == v)


@inline
def append(state: IntArray, target: tuple[int, int, int], marks: int, pin: int) -> None:
    i = state[END]
    state[i + U], state[i + V], state[i + LINK] = target
    state[i + MARKS], state[i + PIN], state[END] = marks, pin, i + WIDTH


@inline
def remove(state: IntArray, i: int) -> None:
    state[END] -= WIDTH
    for field in range(WIDTH):
        state[i + field] = state[state[END] + field]


@inline
def copy(source: IntArray, target: IntArray) -> None:
    for field in range(source[END]):
        target[field] = source[field]
