"""Importance sampling for the backward walks. It changes their variance, and never their mean."""

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline
from hypertempo.core.walk import adjacent_link
from hypertempo.numerics.pithon import particles as pt
from hypertempo.numerics.pithon.particles import OFF, ON, STOP, Links, Record, Target, Unequal

REJOIN = 0.2  # the guessed chance that separated walkers merge, relative to adjacent ones


@inline
def guided_step(
    stream: IntArray, links: Links, unequal: Unequal, walker: Record, guidance: float
) -> tuple[Target, float]:
    """Where an ON walker goes, or STOP, and the likelihood ratio of that draw.

    With probability `guidance` each outcome is favoured by the activity that it leads to (Doob's h-transform).
    Otherwise the walker moves at least half the time, as even an unlikely move may lead to a merge.
    """
    link, target = links.parameters[walker.link], STOP
    moving = max(link.copying, 0.5)
    if link.copying > 0 and pt.random(stream) < guidance:
        target = _toward_activity(links.parameters, unequal, walker, pt.random(stream) * link.activity / link.copying)
    elif link.copying > 0 and pt.random(stream) < moving:
        target = pt.copied_link(links.neighbours, unequal, walker, pt.random(stream))
    if target[2] < 0:  # a stop's ratio is used only under full guidance
        return target, link.activity / link.on
    favour = links.parameters[target[2]].activity / link.activity
    return target, 1 / (guidance * favour + (1 - guidance) * moving / link.copying)


@inline
def _toward_activity(parameters: np.ndarray, unequal: Unequal, walker: Record, left: float) -> Target:
    """The adjacent link j at which the sum of W_lj times its activity passes `left`, or else STOP."""
    share = 1 / walker.degree
    for rank in range(walker.degree):
        other = np.int64(adjacent_link(unequal.spans, unequal.incident, walker.link, rank))
        if len(unequal.shares):
            share = unequal.shares[unequal.offsets[walker.link] + rank]
        left -= share * parameters[other].activity
        if left < 0:
            return pt.target_numbered(unequal, other)
    return STOP


@inline
def guessed_moment(
    parameters: np.ndarray, particle: Record, walkers: np.ndarray, without: int, queue: IntArray
) -> float:
    """A rough guess at the moment of the ON and held links, `without` one, from each one's chance to stop or merge."""
    count, rarest = 0, 1.0
    for i in range(particle.n_walkers):
        if i != without and (walkers[i].marks & ON or walkers[i].watch == OFF):
            queue[count] = i
            count += 1
            rarest = min(rarest, parameters[walkers[i].link].activity)

    # Breadth-first search: each walker may merge with an earlier one, and less easily if it starts a new cluster.
    guess, reached = 1.0, 1
    for k in range(count):
        walker, nearness, gain = walkers[queue[k]], 1.0, 0.0
        link = parameters[walker.link]
        if k == reached:
            nearness, reached = REJOIN, reached + 1
        earliest = max(k - 1, 0) if len(parameters) == 1 else 0  # among equal links one partner is guess enough
        for j in range(earliest, k):
            other = walkers[queue[j]]
            other_link = parameters[other.link]
            merging = _merging_gain(link, walker) + _merging_gain(other_link, other)
            gain = max(gain, merging / (link.rate + other_link.rate))
        guess *= link.activity * (1 + nearness * gain) + link.meeting * (k > 0)
        for j in range(reached, count):
            if pt.touches(walker, walkers[queue[j]]):
                queue[j], queue[reached] = queue[reached], queue[j]
                reached += 1
    return max(min(guess, rarest), 1e-300)


@inline
def _merging_gain(link: Record, walker: Record) -> float:
    """The rate at which a walker copies one given adjacent link, over the activity that a merge would spare it."""
    return link.rate * link.copying / (max(walker.degree, 1) * link.activity)
