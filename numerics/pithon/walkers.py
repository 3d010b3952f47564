"""Backward walks by sequential Monte Carlo: the particles are resampled whenever a walker stops or merges.

A particle is a set of walkers on links. One marked ON must turn out active and one marked OFF inactive;
any other is a probe, whose bits go into SEEN if it turns out active. Each link of the simplex gives one ON
walker, and a stage ends when one of these stops or merges into another. That step is never left to chance:
its probability is added up along the path, so a merge counts however rare it is. Time runs in units of the
mean time between updates. docs/numerics.md derives the scheme.
"""

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.network import Neighbours
from hypertempo.core.walk import adjacent_pair, pair_degree

# A particle is one row of integers: this header, then four numbers for each walker.
END, HELD, SEEN, SIMPLEX, MOVES, STOPS, ONS, OFFS, FIRST = range(9)
U, V, MARKS, PIN, WIDTH = range(5)  # PIN marks the walker that takes over a watched link when this one leaves
ON, OFF, PROBE = 1, 2, 4
REJOIN = 0.2  # guessed chance that separated walkers merge, relative to adjacent ones; it affects only variance


class Rules(NamedTuple):
    """The voter form, the width of a window (0 in continuous time), and whether endings are counted."""

    copy: float
    redraw: float
    on: float
    off: float
    width: float
    endings: bool


@kernel
def run_populations(
    rng: np.random.Generator,
    neighbours: Neighbours,
    rules: Rules,
    simplices: IntArray,
    cumulative: FloatArray,
    weights: FloatArray,
    outcomes: IntArray,
    steps: int,
) -> int:
    """Fill each row of `weights` and `outcomes` (particle headers) from one independent population.

    Simplices are drawn by `cumulative`, which starts at 0. A row of `weights` sums to an unbiased estimate of
    their mean activity. Returns what is left of `steps`, which is negative if they ran out.
    """
    size, links = weights.shape[1], math.floor(simplices.shape[1] * (simplices.shape[1] - 1) / 2)
    crowd = links * (2 + min(2 * rules.width, 1 / rules.redraw))
    length = FIRST + WIDTH * int(crowd + 10 * math.sqrt(crowd) + 10)
    particles, state = np.empty((size, length), np.int64), np.empty(length, np.int64)
    parents, times, parent_times = particles.copy(), np.empty(size), np.empty(size)
    importance, chosen, scratch = np.empty(size), np.arange(size), np.empty(links, np.int64)
    for repeat in range(len(weights)):
        weight, shift = weights[repeat], rng.random()
        for stage in range(links):
            for p in range(size):
                if stage:
                    _copy(parents[chosen[p]], state)
                else:
                    s = np.searchsorted(cumulative, (p + shift) / size * cumulative[-1], side="right") - 1
                    s = min(s, len(simplices) - 1)
                    share = (cumulative[s + 1] - cumulative[s]) / cumulative[-1]
                    weight[p] = _start(rng, neighbours, rules, simplices, s, state) / (share * size * len(simplices))
                time = parent_times[chosen[p]] if stage else 0.0
                last = stage == links - 1
                gain, times[p], steps = _advance(
                    rng, neighbours, rules, simplices, state, time, particles[p], last, steps
                )
                if steps < 0:
                    return -1
                weight[p] *= gain
                if last:
                    for field in range(FIRST):
                        outcomes[repeat, p, field] = state[field]
                else:
                    importance[p] = _importance(neighbours, rules, particles[p], scratch) if gain else 0.0
                    steps -= (links - stage) ** 2 // 32
            if stage < links - 1:
                if not _resample(rng, weight, importance, chosen):
                    outcomes[repeat] = 0
                    break
                particles, parents, times, parent_times = parents, particles, parent_times, times
    return steps


@inline
def _resample(rng: np.random.Generator, weight: FloatArray, importance: FloatArray, chosen: IntArray) -> bool:
    """Systematic resampling in proportion to ``weight * importance``. False if nothing is left."""
    total, final = 0.0, 0
    for p in range(len(weight)):
        if weight[p] * importance[p] > 0:
            total, final = total + weight[p] * importance[p], p
    spacing, shift = total / len(weight), rng.random()
    parent, reached = 0, weight[0] * importance[0]
    for p in range(len(weight)):
        while reached <= (p + shift) * spacing and parent < final:
            parent += 1
            reached += weight[parent] * importance[parent]
        chosen[p] = parent
    for p in range(len(weight)):
        weight[p] = spacing / importance[chosen[p]] if total else 0.0
    return total > 0


@inline
def _start(
    rng: np.random.Generator, neighbours: Neighbours, rules: Rules, simplices: IntArray, simplex: int, state: IntArray
) -> float:
    """Put a walker on each link. A link is ON at once, or held OFF until a later moment of the window."""
    for field in range(FIRST):
        state[field] = 0
    state[END], state[SIMPLEX] = FIRST, simplex
    hazard = rules.redraw * rules.on
    ways, weight = 1 - math.expm1(-hazard * rules.width) / hazard, 1.0
    for b in range(simplices.shape[1]):
        for a in range(b):
            held = rules.width > 0 and rng.random() * ways >= 1
            _append(state, simplices[simplex, a], simplices[simplex, b], OFF if held else ON, OFF if held else 0)
            state[HELD] += held
            weight *= ways
    if rules.endings and not rules.width:  # would one link turn off, if it copied a neighbour now?
        i = _any_walker(rng, state)
        u, v = _step(rng, neighbours, state[i + U], state[i + V])
        _place(state, u, v, PROBE, 0)
    return weight


@kernel
def _advance(
    rng: np.random.Generator,
    neighbours: Neighbours,
    rules: Rules,
    simplices: IntArray,
    state: IntArray,
    time: float,
    exit_state: IntArray,
    last: bool,
    steps: int,
) -> tuple[float, float, int]:
    """Run one stage. Returns its weight, the time of the exit that it drew, and the steps left.

    The `last` stage has no merge to wait for, so it runs `state` itself to the end.
    """
    weight, total, exit_time = 1.0, 0.0, 0.0
    horizon = 2 * rules.width if rules.endings else rules.width
    release = _next_release(rng, rules, state[HELD], time)
    while steps >= 0 and state[END] + WIDTH * (2 + simplices.shape[1] ** 2 // 2) <= len(state):
        steps -= 1 + state[END] // 64
        released = False
        if time < horizon and (state[HELD] or rules.endings):
            boundary = release if state[HELD] else rules.width if time < rules.width else horizon
            time += rng.standard_exponential() * WIDTH / (state[END] - FIRST)
            if not time < boundary:
                time, released = boundary, state[HELD] > 0
                if not released:
                    if time < horizon:
                        _watch_second_window(state, simplices)
                    continue
        elif state[END] == FIRST:
            return weight, time, steps
        elif last and state[END] == FIRST + WIDTH and state[FIRST + MARKS] & ON:
            state[ONS] += 1
            return weight * rules.on, time, steps
        i = _any_walker(rng, state)
        while released and state[i + PIN] != OFF:
            i = _any_walker(rng, state)
        u, v, marks, pin = state[i + U], state[i + V], state[i + MARKS], state[i + PIN]
        moves = rng.random() < rules.copy

        if marks & ON and not last:
            beside = 0
            for j in range(FIRST, state[END], WIDTH):
                beside += (j != i) & _touches(state, i, j) & (state[j + MARKS] & ON)
            stop = weight * rules.redraw * rules.on
            leave = stop + weight * rules.copy * beside / pair_degree(neighbours, u, v)
            total += leave
            draw = rng.random() * total
            if draw < leave:
                _copy(state, exit_state)
                _remove(exit_state, i)
                exit_time = time
                exit_state[STOPS if draw < stop else MOVES] += 1
                exit_state[ONS] += draw < stop
            if not moves:
                break

        if released:
            state[i + MARKS], state[i + PIN] = ON, 0
            state[HELD] -= 1
            release = _next_release(rng, rules, state[HELD], time)
        elif pin == OFF or (time < horizon and pin & ~state[SEEN]):
            state[i + MARKS] = pin
        else:
            _remove(state, i)

        state[MOVES if moves else STOPS] += 1
        if moves:
            u, v = _step(rng, neighbours, u, v)
            if not _place(state, u, v, marks, 0):
                break
        elif marks & ON:
            weight *= rules.on
            state[ONS] += 1
        elif marks & OFF:
            if released or pin != OFF:  # staying off while held is already in the law of the release time
                weight *= rules.off
        elif rng.random() < rules.on:
            state[SEEN] |= marks
            state[ONS] += 1
        else:
            state[OFFS] += 1
    else:
        return 0.0, 0.0, -1
    return total, exit_time, steps


@inline
def _next_release(rng: np.random.Generator, rules: Rules, held: int, time: float) -> float:
    """When the first held link turns ON: the least of `held` exponential times, cut off by the window."""
    if not held:
        return math.inf
    hazard = rules.redraw * rules.on
    quantile = -math.expm1(-rng.standard_exponential() / held)
    return time - math.log1p(quantile * math.expm1(-hazard * (rules.width - time))) / hazard


@kernel
def _watch_second_window(state: IntArray, simplices: IntArray) -> None:
    label = PROBE
    for b in range(simplices.shape[1]):
        for a in range(b):
            _place(state, simplices[state[SIMPLEX], a], simplices[state[SIMPLEX], b], label, label)
            label *= 2


@inline
def _importance(neighbours: Neighbours, rules: Rules, state: IntArray, queue: IntArray) -> float:
    """A rough guess at what a particle will yield: less on crowded links, and less when split into pieces."""
    count = 0
    for i in range(FIRST, state[END], WIDTH):
        if state[i + MARKS] & ON or state[i + PIN] == OFF:
            queue[count] = i
            count += 1
    importance, joined = 1.0, 1
    for k in range(count):
        merge = rules.copy / pair_degree(neighbours, state[queue[k] + U], state[queue[k] + V])
        if k == joined:
            merge, joined = merge * REJOIN, joined + 1
        if k:
            importance *= (rules.on + merge) / (rules.on + rules.copy)
        for j in range(joined, count):
            if _touches(state, queue[k], queue[j]):
                queue[j], queue[joined] = queue[joined], queue[j]
                joined += 1
    return importance


@inline
def _place(state: IntArray, u: int, v: int, marks: int, pin: int) -> bool:
    """Put a walker on a link, merged with one that is there. False if an ON walker meets an ON or OFF one."""
    for j in range(FIRST, state[END], WIDTH):
        if state[j + U] == u and state[j + V] == v:
            there = state[j + MARKS]
            if (marks & ON and there & (ON | OFF)) or (marks & OFF and there & ON):
                return False
            state[j + MARKS] |= marks
            state[j + PIN] |= pin
            if state[j + MARKS] & ON:
                state[SEEN] |= state[j + MARKS] & ~ON
                state[j + MARKS], state[j + PIN] = ON, 0
            return True
    _append(state, u, v, marks, pin)
    return True


@inline
def _step(rng: np.random.Generator, neighbours: Neighbours, u: int, v: int) -> tuple[int, int]:
    """A uniformly chosen link adjacent to (u, v)."""
    return adjacent_pair(neighbours, u, v, int(rng.random() * pair_degree(neighbours, u, v)))


@inline
def _touches(state: IntArray, i: int, j: int) -> bool:
    u, v = state[i + U], state[i + V]
    return (state[j + U] == u) | (state[j + U] == v) | (state[j + V] == u) | (state[j + V] == v)


@inline
def _any_walker(rng: np.random.Generator, state: IntArray) -> int:
    return FIRST + WIDTH * int(rng.random() * ((state[END] - FIRST) // WIDTH))


@inline
def _append(state: IntArray, u: int, v: int, marks: int, pin: int) -> None:
    i = state[END]
    state[i + U], state[i + V], state[i + MARKS], state[i + PIN], state[END] = u, v, marks, pin, i + WIDTH


@inline
def _remove(state: IntArray, i: int) -> None:
    state[END] -= WIDTH
    for field in range(WIDTH):
        state[i + field] = state[state[END] + field]


@inline
def _copy(source: IntArray, target: IntArray) -> None:
    for field in range(source[END]):
        target[field] = source[field]
