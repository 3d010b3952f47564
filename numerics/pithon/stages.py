"""Backward walks by sequential Monte Carlo: the particles are resampled whenever a walker stops or merges.

Each link of the simplex gives one ON walker, and a stage ends when one of these stops or merges into another. That
exit is never left to chance: its probability is added up along the path and one exit is drawn by weight, so a merge
counts however rare it is. The manual's page on numbers for link models derives the scheme.
"""

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.network import Neighbours
from hypertempo.core.timetables import first_above, rhythm_at
from hypertempo.numerics.pithon import particles as pt
from hypertempo.numerics.pithon.guidance import guessed_moment, guided_step
from hypertempo.numerics.pithon.particles import OFF, ON, PROBE, STOP, Clock, Links, Population, Record, Unequal, view

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples cover the unit interval evenly


class Task(NamedTuple):
    """The fields of `Request`, with `width` 0 in continuous time."""

    simplices: IntArray
    pattern: IntArray
    width: float
    endings: bool
    beginnings: bool
    lag: float
    n_lagged: int


@kernel
def run_populations(
    stream: IntArray,
    links: Links,
    unequal: Unequal | None,
    clock: Clock | None,
    task: Task,
    population: Population,
    samples: np.ndarray,
    most_steps: int,
) -> int:
    """Run each row of `samples`, particles with a simplex, a start and a weight, as one independent population.

    A row's final weights sum to an unbiased estimate of the weighted activity of its simplices. Returns the number of
    steps, or -1 if a population needs more than `most_steps`.
    """
    offsets, nodes, n_nodes = links.neighbours
    links = Links(view(links.parameters), Neighbours(view(offsets), view(nodes), n_nodes))
    task = Task(view(task.simplices), view(task.pattern), *task[2:])
    population = Population(view(population.particles), view(population.walkers), view(population.queue))
    stream, unequal, clock = view(stream), view(unequal), view(clock)
    size, all_steps = samples.shape[1], 0
    for row in range(len(samples)):
        steps_left = most_steps
        for p in range(size):
            population.particles[p] = samples[row, p]
            _start(stream, links, unequal, clock, task, population.particles[p], population.walkers[p])
        for stages_left in range(len(task.pattern) - 1, -1, -1):
            last, shift = stages_left == 0, pt.random(stream)
            for p in range(size):
                population.particles[p].stop_draw = (shift + p * GOLDEN_RATIO) % 1
                steps_left = _run_stage(stream, links, unequal, clock, task, population, p, last, steps_left)
                if steps_left < 0:
                    return -1
            if not last:
                _resample(links.parameters, population, not task.n_lagged, pt.random(stream))
                steps_left -= size * (stages_left**2 // 32)
        for p in range(size):
            samples[row, p] = population.particles[p]
        all_steps += most_steps - steps_left
    return all_steps


@inline
def _resample(parameters: np.ndarray, population: Population, guessing: bool, shift: float) -> None:
    """Systematic resampling of the exits, in proportion to their weights times a guess at the rest of their walks."""
    particles, size = population.particles, len(population.particles) // 2
    total, last = 0.0, size
    for p in range(size, 2 * size):
        parent = particles[p]
        parent.guess = 1.0
        if guessing and parent.weight > 0:
            parent.guess = guessed_moment(parameters, parent, population.walkers[p], -1, population.queue)
        if parent.weight * parent.guess > 0:
            total, last = total + parent.weight * parent.guess, p
    spacing, chosen = total / size, size
    reached = particles[size].weight * particles[size].guess
    for p in range(size):
        while reached <= (p + shift) * spacing and chosen < last:
            chosen += 1
            reached += particles[chosen].weight * particles[chosen].guess
        pt.copy_particle(population, chosen, p)
        particles[p].weight = spacing / particles[p].guess


@inline
def _start(
    stream: IntArray,
    links: Links,
    unequal: Unequal | None,
    clock: Clock | None,
    task: Task,
    particle: Record,
    walkers: np.ndarray,
) -> None:
    """Put a walker on each link. It is ON at the window's end, or held OFF back to the link's last active moment."""
    particle.forced = -1
    particle.waiting = len(task.pattern) - task.n_lagged if task.n_lagged else 0
    for k in range(particle.waiting, len(task.pattern)):
        target = _link_of(links, unequal, task, particle, k)
        marks, watch = ON, 0
        if task.width:
            link = links.parameters[target[2]]
            hazard = _hazard(link, clock)
            # The weight 1 of being ON now, plus that of all last updates within the window.
            ways = 1 - link.rate * math.expm1(-hazard * task.width) / hazard
            particle.weight *= ways
            if pt.random(stream) * ways >= 1:
                marks, watch = OFF, OFF
                particle.held += 1
        pt.append(particle, walkers, target, marks, watch)

    # One link updates now. A beginning needs it inactive before, and an ending needs it to copy an inactive link.
    copies = task.endings and task.width == 0 and pt.total_rate(links.parameters, particle, walkers, task.endings) > 0
    if task.beginnings or copies:
        i = pt.any_walker(links.parameters, particle, walkers, copies, pt.random(stream))
        walker, marks, watch = walkers[i], PROBE, 0
        if copies:
            pt.place(
                particle, walkers, pt.copied_link(links.neighbours, unequal, walker, pt.random(stream)), marks, watch
            )
        else:
            pt.append(particle, walkers, (walker.u, walker.v, walker.link, walker.degree), marks, watch)
            particle.forced = i


@inline
def _run_stage(
    stream: IntArray,
    links: Links,
    unequal: Unequal | None,
    clock: Clock | None,
    task: Task,
    population: Population,
    p: int,
    last: bool,
    steps_left: int,
) -> int:
    """Walk particle p until an ON walker stops or merges, and draw its exit. In the `last` stage, walk it to the end.

    Returns what remains of `steps_left`, or -1.
    """
    parameters, particle, walkers = links.parameters, population.particles[p], population.walkers[p]
    slot = len(population.particles) // 2 + p
    drawn, exits = population.particles[slot], 0.0  # the exit that is drawn so far, and the weight of all
    horizon = task.width * (1 + task.endings)  # an ending needs a second window
    release, held_u, held_v = math.nan, 0, 0
    while particle.weight > 0:
        steps_left -= 1 + particle.n_walkers // 16
        if steps_left < 0 or particle.n_walkers + len(task.pattern) + 2 > len(walkers):
            return -1
        if particle.merged:
            particle.merged -= 1
            exits += particle.weight
            if pt.random(stream) * exits < particle.weight:
                pt.copy_particle(population, p, slot)
                drawn.guess = 1.0
            break

        # The next moment at which something happens that is not an update.
        boundary = math.inf
        if particle.waiting:
            boundary = task.lag
        elif particle.held:
            if math.isnan(release):
                release, held = _next_release(stream, parameters, clock, task.width, particle, walkers)
                held_u, held_v = walkers[held].u, walkers[held].v
            boundary = release
        elif task.endings and particle.time < horizon:
            boundary = task.width if particle.time < task.width else horizon
        elif particle.n_walkers == 0:
            break
        elif particle.n_walkers == 1 and last:
            walker = walkers[0]
            if clock is None:  # a walker alone turns out active with its link's activity
                link = parameters[walker.link]
                _turn_out(
                    particle, walker.marks, link.activity, link.off + (link.on - link.activity), pt.random(stream)
                )
                break
            if unequal is not None and walker.marks & ON:
                return _last_walker(stream, links, unequal, clock, particle, walkers, steps_left)

        # Gillespie's step. Past the last boundary of a steady model only the order of the updates matters.
        i, before = particle.forced, particle.time
        if i < 0 and (clock is not None or boundary < math.inf):
            wait = -math.log(pt.random(stream)) / pt.total_rate(parameters, particle, walkers, False)
            particle.time = min(before + wait, boundary)
        rhythm, floor = 1.0, 1.0
        if clock is not None:
            if not _all_present(clock, particle, walkers, before):
                particle.weight = 0.0
                break
            rhythm, floor = rhythm_at(clock.rhythm, particle.start - particle.time)[0], clock.floor
        released = particle.time == boundary
        if released and not particle.held:
            _add_walkers(links, unequal, task, particle, walkers, particle.time < horizon)
            continue
        by_chance = i < 0 and not released
        if released:
            i = pt.walker_on(particle, walkers, held_u, held_v)
        elif by_chance:
            i = pt.any_walker(parameters, particle, walkers, False, pt.random(stream))
        particle.forced = -1

        if not last and unequal is not None and by_chance:
            exits = _add_all_exits(stream, parameters, unequal, task, population, p, rhythm, exits)
            steps_left -= particle.n_walkers * (1 + len(task.pattern) ** 2 // 8)
        elif not last and walkers[i].marks & ON:
            exits = _add_exit(stream, parameters, unequal, population, p, i, 1.0, 1.0, rhythm, exits)

        if unequal is not None and walkers[i].marks & ON:
            steps_left -= 1 + walkers[i].degree // 32
        if released:
            release = math.nan
        if _update(stream, links, unequal, particle, walkers, i, last, released, horizon, rhythm, floor):
            break
    drawn.weight = exits / drawn.guess if exits else 0.0
    return steps_left


@inline
def _update(
    stream: IntArray,
    links: Links,
    unequal: Unequal | None,
    particle: Record,
    walkers: np.ndarray,
    i: int,
    last: bool,
    released: bool,
    horizon: float,
    rhythm: float,
    floor: float,
) -> bool:
    """Walker i steps to the link that is copied, or stops at a redraw. True if it stops ON and so ends the stage."""
    walker = walkers[i]
    link, marks, watch, target = links.parameters[walker.link], walker.marks, walker.watch, STOP
    if unequal is not None and marks & ON:
        target, ratio = guided_step(stream, links, unequal, walker, 1.0 if last else 0.5)
        particle.weight *= ratio
    elif _copies(stream, particle, link, marks):
        target = pt.copied_link(links.neighbours, unequal, walker, pt.random(stream))
    if target[2] >= 0 and not watch and pt.walker_on(particle, walkers, target[0], target[1]) < 0:
        walker.u, walker.v, walker.link, walker.degree = target
        particle.moves += 1
        return False  # the commonest case, which the general one below also covers

    # A link that a window watches gets a new walker, for its state before this update.
    if released:
        walker.marks, walker.watch = ON, 0
        particle.held -= 1
    elif watch == OFF or (particle.time < horizon and watch & ~particle.seen):
        walker.marks = watch
    else:
        pt.remove(particle, walkers, i)

    if target[2] >= 0:
        particle.moves += 1
        if not pt.place(particle, walkers, target, marks, 0):
            particle.weight = 0.0
        return False
    if marks & ON and not last:  # `_add_exit` has counted this
        return True
    particle.stops += 1
    off = max(link.off + link.on * (1 - rhythm), 0.0)
    if watch == OFF and not released:  # the law of the release time has this factor, as far as r's floor goes
        off = 1 - link.on * (rhythm - floor)
    _turn_out(particle, marks, link.on * rhythm, off, pt.random(stream))
    return False


@inline
def _add_exit(
    stream: IntArray,
    parameters: np.ndarray,
    unequal: Unequal | None,
    population: Population,
    p: int,
    i: int,
    chance: float,
    guess: float,
    rhythm: float,
    exits: float,
) -> float:
    """`exits` plus the weight that walker i, which updates with `chance`, stops active or merges; times `guess`.

    By reservoir sampling, this exit replaces the one that was drawn before.
    """
    particle, walkers = population.particles[p], population.walkers[p]
    link, weight = parameters[walkers[i].link], particle.weight * chance * guess
    stopping = weight * link.redraw * link.on * rhythm
    leaving = stopping + weight * link.copying * pt.merging_chance(unequal, particle, walkers, i)
    draw = pt.random(stream) * (exits + leaving)
    if draw < leaving:
        slot = len(population.particles) // 2 + p
        pt.copy_particle(population, p, slot)
        drawn = population.particles[slot]
        pt.remove(drawn, population.walkers[slot], i)
        drawn.guess = guess
        drawn.moves += draw >= stopping
        drawn.stops += draw < stopping
        drawn.ons += draw < stopping
    return exits + leaving


@inline
def _add_all_exits(
    stream: IntArray,
    parameters: np.ndarray,
    unequal: Unequal,
    task: Task,
    population: Population,
    p: int,
    rhythm: float,
    exits: float,
) -> float:
    """Where links are unequal, every walker's exit counts, by its chance to be next and the moment of the others."""
    particle, walkers = population.particles[p], population.walkers[p]
    all_rates = pt.total_rate(parameters, particle, walkers, False)
    for i in range(particle.n_walkers):
        if walkers[i].marks & ON:
            chance, guess = parameters[walkers[i].link].rate / all_rates, 1.0
            if not task.n_lagged:  # the guess knows nothing of links that wait
                guess = guessed_moment(parameters, particle, walkers, i, population.queue)
            exits = _add_exit(stream, parameters, unequal, population, p, i, chance, guess, rhythm, exits)
    return exits


@inline
def _copies(stream: IntArray, particle: Record, link: Record, marks: int) -> bool:
    """Whether an update is a copy. For ON walkers one uniform number serves a whole stage, rescaled at each step.

    Those numbers are spread evenly over a population, which takes the length of a stage out of the variance.
    """
    if marks & ON:
        particle.stop_draw /= link.copying
        return particle.stop_draw < 1
    return pt.random(stream) < link.copying


@inline
def _turn_out(particle: Record, marks: int, on: float, off: float, uniform: float) -> None:
    """A walker has ended. One that must be ON or OFF weighs that probability, and a probe's state is drawn."""
    if marks & ON:
        particle.weight *= on
        particle.ons += 1
    elif marks & OFF:
        particle.weight *= off
    elif uniform < on:
        particle.seen |= marks
        particle.ons += 1
    else:
        particle.offs += 1


@inline
def _last_walker(
    stream: IntArray,
    links: Links,
    unequal: Unequal,
    clock: Clock,
    particle: Record,
    walkers: np.ndarray,
    steps_left: int,
) -> int:
    """Weigh the one ON walker by its link's activity, and by r where it stops under full guidance; 0 at an absence.

    While a higher r further back could outweigh what has been found, as at night, a stop does not end the walk. It
    only adds to the estimate, and the chance of getting so far is kept as a weight.
    """
    walker, found, survival = walkers[0], 0.0, 1.0
    particle.weight *= links.parameters[walker.link].activity
    while steps_left >= 0:
        steps_left -= 2 + walker.degree // 32
        link, before = links.parameters[walker.link], particle.time
        wait = -math.log(pt.random(stream)) / link.rate
        particle.time += wait
        if not _all_present(clock, particle, walkers, before):
            break
        goes_on = survival * clock.peak > found + 1e-290
        if goes_on:
            survival *= math.exp(-wait * link.rate * link.redraw * link.on / link.activity)
        target, _ = guided_step(stream, links, unequal, walker, 1.0)
        if target[2] >= 0:
            walker.u, walker.v, walker.link, walker.degree = target
            continue
        found += survival * rhythm_at(clock.rhythm, particle.start - particle.time)[0]
        if not goes_on:
            break
    particle.weight *= found
    return steps_left


@inline
def _all_present(clock: Clock, particle: Record, walkers: np.ndarray, before: float) -> bool:
    """Whether the ON walkers' links were present since the backward time `before`. Other walkers turn out inactive."""
    for i in range(particle.n_walkers if len(clock.offsets) else 0):
        first, stop = clock.offsets[walkers[i].link], clock.offsets[walkers[i].link + 1]
        upcoming = first_above(clock.moments, first, stop, particle.start - before)
        if (upcoming - first) % 2 == 0 or clock.moments[upcoming - 1] > particle.start - particle.time:
            if walkers[i].marks & ON:
                return False
            walkers[i].marks = 0
    return True


@inline
def _hazard(link: Record, clock: Clock | None) -> float:
    """The least rate at which a link is redrawn active. It is kept above 0, to divide by."""
    chance = link.redraw * link.on
    if clock is not None:
        chance *= clock.floor
    return link.rate * max(chance, 1e-100)


@inline
def _next_release(
    stream: IntArray,
    parameters: np.ndarray,
    clock: Clock | None,
    width: float,
    particle: Record,
    walkers: np.ndarray,
) -> tuple[float, int]:
    """When the first held link turns ON, and its walker. Each waits an exponential time, cut off by the window."""
    first, held = math.inf, 0
    for i in range(particle.n_walkers):
        if walkers[i].watch == OFF:
            hazard = _hazard(parameters[walkers[i].link], clock)
            wait = -math.log1p(pt.random(stream) * math.expm1(-hazard * (width - particle.time))) / hazard
            if particle.time + wait < first:
                first, held = particle.time + wait, i
    return first, held


@inline
def _add_walkers(
    links: Links, unequal: Unequal | None, task: Task, particle: Record, walkers: np.ndarray, second_window: bool
) -> None:
    """Watch every link with a probe in the second window, or else put ON walkers on the links that have waited."""
    for k in range(len(task.pattern) if second_window else particle.waiting):
        marks, watch = (PROBE << k, PROBE << k) if second_window else (ON, 0)
        if not pt.place(particle, walkers, _link_of(links, unequal, task, particle, k), marks, watch):
            particle.merged += 1
    particle.waiting = 0


@inline
def _link_of(links: Links, unequal: Unequal | None, task: Task, particle: Record, k: int) -> pt.Target:
    """Link k of the particle's set."""
    u = np.int64(task.simplices[particle.simplex, task.pattern[k, 0]])
    v = np.int64(task.simplices[particle.simplex, task.pattern[k, 1]])
    return pt.target_between(links.neighbours, unequal, u, v)
