"""Backward walks by sequential Monte Carlo: the particles are resampled whenever a walker stops or merges.

A particle is a set of walkers on links. One marked ON must turn out active and one marked OFF inactive;
any other is a probe, whose bits go into SEEN if it turns out active. Each link of the simplex gives one ON
walker, and a stage ends when one of these stops or merges into another. That step is never left to chance:
its probability is added up along the path, so a merge counts however rare it is. Time runs backward from
0. docs/numerics.md derives the scheme.
"""

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.walk import pair_degree
from hypertempo.numerics.pithon import particles as pt
from hypertempo.numerics.pithon.borrowing import borrowed
from hypertempo.numerics.pithon.guidance import guessed_yield, last_walker, move
from hypertempo.numerics.pithon.particles import END, FIRST, LINK, MARKS, OFF, ON, PIN, PROBE, WIDTH, Clock, Links, U, V


class Task(NamedTuple):
    """The fields of `Request`, with `width` 0 in continuous time."""

    simplices: IntArray
    pattern: IntArray
    width: float
    endings: bool
    beginnings: bool
    lag: float
    later: int


@kernel
def run_populations(
    rng: np.random.Generator,
    links: Links,
    clock: Clock,
    task: Task,
    cumulative: FloatArray,
    weights: FloatArray,
    outcomes: IntArray,
    room: IntArray,
    steps: int,
) -> int:
    """Fill each row of `weights` and `outcomes` (particle headers) from one independent population.

    Simplices are drawn by `cumulative`, which starts at 0. A row of `weights` sums to an unbiased estimate of
    their mean activity. `room` holds two generations, each with a spare particle. Returns what is left of `steps`,
    which is negative if they ran out.
    """
    size, stages, count = weights.shape[1], len(task.pattern), len(task.simplices)
    rng, links, clock, task, room = borrowed((rng, links, clock, task, room))
    particles, parents, state, scratch = room[0, :size], room[1, :size], room[0, size], room[1, size, :stages]
    times, parent_times, importance, chosen = np.empty(size), np.empty(size), np.empty(size), np.arange(size)
    for repeat in range(len(weights)):
        weight, shift = weights[repeat], rng.random()
        for stage in range(stages):
            for p in range(size):
                if stage:
                    pt.copy(parents[chosen[p]], state)
                else:
                    s = np.searchsorted(cumulative, (p + shift) / size * cumulative[-1], side="right") - 1
                    s = min(s, count - 1)
                    share = (cumulative[s + 1] - cumulative[s]) / cumulative[-1]
                    weight[p] = _start(rng, links, clock, task, s, state) / (share * size * count)
                time = parent_times[chosen[p]] if stage else 0.0
                last = stage == stages - 1
                gain, times[p], steps = _advance(
                    rng, links, clock, task, state, time, particles[p], scratch, last, steps
                )
                if steps < 0:
                    return -1
                weight[p] *= gain
                if last:
                    for field in range(FIRST):
                        outcomes[repeat, p, field] = state[field]
                elif task.later or not gain:  # the guess knows nothing of links that wait
                    importance[p] = 1.0
                else:
                    importance[p] = guessed_yield(links, particles[p], 0, scratch)
                    steps -= (stages - stage) ** 2 // 32
            if stage < stages - 1:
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
def _start(rng: np.random.Generator, links: Links, clock: Clock, task: Task, simplex: int, state: IntArray) -> float:
    """Put a walker on each link. A link is ON at once, or held OFF until a later moment of the window."""
    for field in range(FIRST):
        state[field] = 0
    state[END], state[pt.SIMPLEX] = FIRST, simplex
    state[pt.PHASE] = int(rng.random() * pt.PHASES) if clock.spread else 0
    state[pt.WAITING] = len(task.pattern) - task.later if task.later else 0
    weight = 1.0
    for k in range(state[pt.WAITING], len(task.pattern)):
        target, held = pt.link_of(links, task.simplices, task.pattern, state, k), False
        if task.width:
            hazard = _hazard(links, clock, target[2])
            ways = 1 - links.table[target[2], pt.RATE] * math.expm1(-hazard * task.width) / hazard
            weight, held = weight * ways, rng.random() * ways >= 1
        pt.append(state, target, OFF if held else ON, OFF if held else 0)
        state[pt.HELD] += held
    if task.beginnings:  # one link updates now: was it inactive before?
        i = state[pt.FORCED] = pt.any_walker(rng, links, state, pt.RATE)
        pt.append(state, (state[i + U], state[i + V], state[i + LINK]), PROBE, 0)
    elif task.endings and not task.width and pt.total_of(links, state, pt.PULL):  # would one turn off if it copied now?
        pt.place(state, pt.step(rng, links, state, pt.any_walker(rng, links, state, pt.PULL)), PROBE, 0)
    return weight


@inline
def _advance(
    rng: np.random.Generator,
    links: Links,
    clock: Clock,
    task: Task,
    state: IntArray,
    time: float,
    exit_state: IntArray,
    scratch: IntArray,
    last: bool,
    steps: int,
) -> tuple[float, float, int]:
    """Run one stage. Returns its weight, the time of the exit that it drew, and the steps left.

    The `last` stage has no merge to wait for, so it runs `state` itself to the end.
    """
    weight, total, exit_time, exit_worth = 1.0, 0.0, 0.0, 1.0
    table, unequal = links.table, len(links.ends) > 0
    horizon, timed = task.width * (1 + task.endings), clock.has_rhythm or len(clock.offsets) > 0
    release, next_u, next_v = _next_release(rng, links, clock, task, state, time)
    while steps >= 0 and state[END] + WIDTH * (2 + len(task.pattern)) <= len(state):
        steps -= 1 + state[END] // 80
        if state[pt.AHEAD]:
            state[pt.AHEAD] -= 1
            total += weight
            if rng.random() * total < weight:
                pt.copy(state, exit_state)
                exit_time = time
            break

        # The next moment at which something happens that is not an update.
        boundary = math.inf
        if state[pt.WAITING]:
            boundary = task.lag
        elif state[pt.HELD]:
            boundary = release
        elif task.endings and time < horizon:
            boundary = task.width if time < task.width else horizon
        elif state[END] == FIRST:
            return weight, time, steps
        elif last and state[END] == FIRST + WIDTH and state[FIRST + MARKS] & ON:
            state[pt.ONS] += 1
            weight *= table[state[FIRST + LINK], pt.GUIDE]
            if timed:
                factor, steps = last_walker(rng, links, clock, state, time, steps)
                weight *= factor
            return weight, time, steps
        before, i = time, state[pt.FORCED]
        if not i and (timed or boundary < math.inf):
            time = min(time + rng.standard_exponential() / pt.total_of(links, state, pt.RATE), boundary)
        if len(clock.offsets) and not pt.all_present(clock, state, before, time):
            break
        released = time == boundary
        if released and not state[pt.HELD]:
            _add_walkers(links, task, state, time < horizon)
            continue
        summed, state[pt.FORCED] = unequal and not i and not released, 0
        if released:
            i = pt.walker_on(state, next_u, next_v)
        elif not i:
            i = pt.any_walker(rng, links, state, pt.RATE)
        link, marks, pin = state[i + LINK], state[i + MARKS], state[i + PIN]
        rhythm = pt.rhythm_then(clock, state, time)
        on = table[link, pt.ALPHA] * rhythm

        # Where links are unequal, the exits of all walkers are added up, each by what its survivors may yield.
        first, stop = (FIRST, state[END]) if summed else (i, i + 1)
        for j in range(first, 0 if last else stop, WIDTH):
            if not state[j + MARKS] & ON:
                continue
            own, chance, worth = state[j + LINK], weight, 1.0
            if summed:
                chance *= table[own, pt.RATE] / pt.total_of(links, state, pt.RATE)
            if unequal and not task.later:
                worth, steps = guessed_yield(links, state, j, scratch), steps - 1 - len(scratch) ** 2 // 8
            stops = chance * worth * table[own, pt.REDRAW] * table[own, pt.ALPHA] * rhythm
            leaves = stops + chance * worth * table[own, pt.COPY] * pt.share_beside(links, state, j)
            total += leaves
            draw = rng.random() * total
            if draw < leaves:
                pt.copy(state, exit_state)
                pt.remove(exit_state, j)
                exit_time, exit_worth = time, worth
                exit_state[pt.STOPS if draw < stops else pt.MOVES] += 1
                exit_state[pt.ONS] += draw < stops
        guidance = (1.0 if last else 0.5) if marks & ON and unequal else 0.0
        target, factor = move(rng, links, state, i, guidance)
        moves, weight = target[2] >= 0, weight * factor
        if unequal:
            steps -= 1 + pair_degree(links.neighbours, state[i + U], state[i + V]) // 32
        if marks & ON and not last and not moves:
            break

        if released:
            state[i + MARKS], state[i + PIN] = ON, 0
            state[pt.HELD] -= 1
            release, next_u, next_v = _next_release(rng, links, clock, task, state, time)
        elif pin == OFF or (time < horizon and pin & ~state[pt.SEEN]):
            state[i + MARKS] = pin
        else:
            pt.remove(state, i)

        state[pt.MOVES if moves else pt.STOPS] += 1
        if moves:
            if not pt.place(state, target, marks, 0):
                break
        elif marks & ON:
            weight *= on
            state[pt.ONS] += 1
        elif marks & OFF:
            if released or pin != OFF:
                weight *= max(table[link, pt.NOT_ALPHA] + table[link, pt.ALPHA] * (1 - rhythm), 0.0)
            else:  # staying off while held is in the law of the release time, as far as r's floor goes
                weight *= 1 - table[link, pt.ALPHA] * (rhythm - clock.floor)
        elif rng.random() < on:
            state[pt.SEEN] |= marks
            state[pt.ONS] += 1
        else:
            state[pt.OFFS] += 1
    else:
        return 0.0, 0.0, -1
    return total / exit_worth, exit_time, steps


@inline
def _hazard(links: Links, clock: Clock, link: int) -> float:
    """The least rate at which a link is redrawn active. It is kept above 0, to divide by."""
    table = links.table
    return table[link, pt.RATE] * max(table[link, pt.REDRAW] * table[link, pt.ALPHA] * clock.floor, 1e-100)


@inline
def _next_release(
    rng: np.random.Generator, links: Links, clock: Clock, task: Task, state: IntArray, time: float
) -> tuple[float, int, int]:
    """When the first held link turns ON, and its nodes. Each waits an exponential time, cut off by the window."""
    first, u, v = math.inf, 0, 0
    for i in range(FIRST, state[END] if state[pt.HELD] else 0, WIDTH):
        if state[i + PIN] == OFF:
            hazard = _hazard(links, clock, state[i + LINK])
            release = time - math.log1p(rng.random() * math.expm1(-hazard * (task.width - time))) / hazard
            if release < first:
                first, u, v = release, state[i + U], state[i + V]
    return first, u, v


@inline
def _add_walkers(links: Links, task: Task, state: IntArray, second_window: bool) -> None:
    """Put ON walkers on the links that have waited for the lag, or else watch every link in a second window."""
    for k in range(len(task.pattern) if second_window else state[pt.WAITING]):
        marks, pin = (PROBE << k, PROBE << k) if second_window else (ON, 0)
        state[pt.AHEAD] += not pt.place(state, pt.link_of(links, task.simplices, task.pattern, state, k), marks, pin)
    state[pt.WAITING] = 0
