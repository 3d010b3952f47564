"""Steering the backward walks toward what counts. It changes their variance, and never their mean."""

import math

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline
from hypertempo.core.walk import pair_degree
from hypertempo.numerics.pithon import particles as pt
from hypertempo.numerics.pithon.particles import END, FIRST, LINK, MARKS, OFF, ON, PIN, WIDTH, Clock, Links, U, V

REJOIN = 0.2  # guessed chance that separated walkers merge, relative to adjacent ones; it affects only variance


@inline
def last_walker(
    rng: np.random.Generator, links: Links, clock: Clock, state: IntArray, time: float, steps: int
) -> tuple[float, int]:
    """An unbiased estimate of r where the one walker stops, or of 0 if it meets an absence; and the steps left.

    While a higher r further back could outweigh what has been found, as at night, a stop does not end the walk. It
    only adds to the estimate, and the chance of getting so far is kept as a weight.
    """
    table, found, weight = links.table, 0.0, 1.0
    while steps >= 0:
        link, wait = state[FIRST + LINK], rng.standard_exponential() / table[state[FIRST + LINK], pt.RATE]
        if len(clock.offsets) and not pt.all_present(clock, state, time, time + wait):
            break
        time, goes_on = time + wait, weight * clock.peak > found + 1e-290
        if goes_on:
            stopping = table[link, pt.REDRAW] * table[link, pt.ALPHA] / table[link, pt.GUIDE]
            weight *= math.exp(-table[link, pt.RATE] * stopping * wait)
        steps -= 2 + pair_degree(links.neighbours, state[FIRST + U], state[FIRST + V]) // 32
        target = move(rng, links, state, FIRST, 1.0)[0]
        if target[2] >= 0:
            state[FIRST + U], state[FIRST + V], state[FIRST + LINK] = target
        else:
            found += weight * pt.rhythm_then(clock, state, time)
            if not goes_on:
                break
    return found, steps


@inline
def move(
    rng: np.random.Generator, links: Links, state: IntArray, i: int, guidance: float
) -> tuple[tuple[int, int, int], float]:
    """Where walker i goes, with the link -1 for a stop, and the weight of that draw.

    With probability `guidance` each outcome is favoured by the activity that it leads to (Doob's h-transform).
    Otherwise a guided walker moves at least half the time, as even an unlikely move may lead to a merge.
    """
    link, table, target = state[i + LINK], links.table, (0, 0, -1)
    copy = table[link, pt.COPY]
    moving = max(copy, 0.5) if guidance and copy else copy
    if guidance and rng.random() < guidance:
        other = pt.scan(links, link, rng.random() * table[link, pt.GUIDE] / copy, True)
        if other >= 0:
            target = int(links.ends[other, 0]), int(links.ends[other, 1]), int(other)
    elif rng.random() < moving:
        target = pt.step(rng, links, state, i)
    if not guidance:
        return target, 1.0
    if target[2] < 0:  # a stop's weight is used only under full guidance
        return target, table[link, pt.GUIDE] / table[link, pt.ALPHA]
    return target, 1 / ((1 - guidance) * moving / copy + guidance * table[target[2], pt.GUIDE] / table[link, pt.GUIDE])


@inline
def guessed_yield(links: Links, state: IntArray, without: int, queue: IntArray) -> float:
    """A rough guess at what a particle would yield `without` one walker, from the chance of each to stop or merge."""
    table, count, rarest = links.table, 0, 1.0
    for i in range(FIRST, state[END], WIDTH):
        if i != without and (state[i + MARKS] & ON or state[i + PIN] == OFF):
            queue[count], rarest = i, min(rarest, table[state[i + LINK], pt.GUIDE])
            count += 1
    importance, joined = 1.0, 1
    for k in range(count):  # in breadth-first order
        i, nearness, gain = queue[k], 1.0, 0.0
        if k == joined:
            nearness, joined = REJOIN, joined + 1
        for j in queue[0 if len(links.ends) else max(k - 1, 0) : k]:
            rates = table[state[i + LINK], pt.RATE] + table[state[j + LINK], pt.RATE]
            gain = max(gain, (_merging(links, state, i) + _merging(links, state, j)) / rates)
        importance *= table[state[i + LINK], pt.GUIDE] * (1 + nearness * gain)
        for j in range(joined, count):
            if pt.touches(state, i, queue[j]):
                queue[j], queue[joined] = queue[joined], queue[j]
                joined += 1
    return max(min(importance, rarest), 1e-300)


@inline
def _merging(links: Links, state: IntArray, i: int) -> float:
    """The rate at which walker i copies one given adjacent link, over the activity that a merge would spare it."""
    degree = max(pair_degree(links.neighbours, state[i + U], state[i + V]), 1)
    return links.table[state[i + LINK], pt.PULL] / (degree * links.table[state[i + LINK], pt.GUIDE])
