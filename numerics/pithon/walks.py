"""Activities and flows from backward walks: independent populations are added until their spread meets `rtol`."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_seconds, check_size
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.progress import progress
from hypertempo.core.seeds import random_stream
from hypertempo.core.voter_rule import VoterForm, VoterRule
from hypertempo.numerics.pithon.general_moments import link_activities
from hypertempo.numerics.pithon.particles import LINK, PARTICLE, PROBE, WALKER, Clock, Links, Population, Unequal
from hypertempo.numerics.pithon.request import MIN_POPULATIONS, ROUNDING, Answer, Request
from hypertempo.numerics.pithon.stages import Task, run_populations

SECONDS_PER_STEP = 1.2e-7
MAX_WALK_LINKS = 55  # each link of the simplex needs one bit of an integer
MAX_WALK_NODES = 10**15  # a neighbour is drawn from 53 random bits
MAX_WALKERS = 5_000  # a particle with more would use up its steps

FEWEST_PARTICLES, MOST_PARTICLES = 16, 96  # in a population, for each link of the simplex
LONG_WINDOW = 8  # updates of a link
STEPS_PER_TASK = 200_000
COLUMNS_PER_RUN = 256
FRUITLESS_PARTICLES = 10**6

Group = tuple[list[int], Callable[[], "Sampler"]]  # rows of the answer that share one sample


def walk(models: Sequence[LinkProcess], request: Request, *, equal: bool) -> Answer:
    """Answer `request` for `models` whose links are all `equal` and not lone, or else for one model."""
    check_size(request.n_links, MAX_WALK_LINKS, "The number of links for backward walks", "Ask for a lower order.")
    nodes = models[0].network.n_nodes
    check_size(nodes, MAX_WALK_NODES, "The number of nodes for backward walks", "Use a smaller network.")
    rule = require_linear(models[0], "Walking")
    if equal:
        groups = list(_equal_groups(rule, [model.voter_floats for model in models], request))
    else:
        groups = list(_unequal_groups(rule, request))

    n_columns = 1 if request.pooled else len(request.simplices)
    blocks = np.array_split(np.arange(n_columns), math.ceil(n_columns / COLUMNS_PER_RUN))
    numbers = np.empty((4, sum(len(rows) for rows, _ in groups), n_columns))
    steps_left, runs = _allowed_steps(), len(groups) * len(blocks)
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress("Backward walks", runs) as bar:
        for group, (rows, new_sampler) in enumerate(groups):
            sampler = new_sampler()
            for run, columns in enumerate(blocks, group * len(blocks)):
                # Runs differ in cost, so one may take three times its even share of what is left.
                allowed = min(steps_left, 3 * steps_left // (runs - run))
                found, steps = sampler.converge(pool, run, columns, allowed, bar.update)
                numbers[:, np.array(rows)[:, None], columns] = found
                steps_left -= steps
    return Answer(*numbers)


def _allowed_steps() -> int:
    return round(allowed_seconds() / SECONDS_PER_STEP)


def _parameters(form: VoterForm, activity: Any, meeting: Any) -> np.ndarray:
    columns = np.column_stack((form.rate, form.copy, form.redraw, form.on, form.off, activity, meeting))
    return columns.view(LINK).ravel()


def _equal_groups(rule: VoterRule, forms: Sequence[VoterForm], request: Request) -> Iterator[Group]:
    """Nearby points of a curve share one sample, which is reweighted to each. Windows and lags share nothing."""
    groups = defaultdict(list)
    for row, form in enumerate(forms):
        copying = math.log(form.copy / form.redraw) // 0.5 if form.copy else None
        cell = copying, math.log(form.on / form.off) // 1.5
        groups[row if request.delays else cell].append(row)
    for rows in groups.values():
        points = np.array([forms[row] for row in rows])
        centre = VoterForm(*points.mean(axis=0))
        meeting = centre.copy**2 / (1 + centre.redraw * rule.network.n_links)  # as if the walkers were well mixed
        links = Links(_parameters(centre, centre.on, meeting), rule.network.walked_neighbours)
        yield rows, partial(Sampler, rule, request, links, VoterForm(*points.T[:, None]))


def _unequal_groups(rule: VoterRule, request: Request) -> Iterator[Group]:
    """One for each time of the request. The walks begin at the last moment that the answer depends on."""
    network = rule.network
    links = Links(_parameters(rule.floats, link_activities(rule)[0], np.zeros(network.n_links)), network.neighbours)
    unequal = Unequal(network.ends, *network.walk_tables)
    if rule.attention is not None:
        unequal = unequal._replace(offsets=network.line_graph[0], shares=rule.attention.share_floats)
    forms, clock = VoterForm(*(values[:, None] for values in rule.floats)), _clock(rule)
    starts = [None] if request.times is None else request.times + sum(request.delays)
    for row, start in enumerate(starts):
        yield [row], partial(Sampler, rule, request, links, forms, unequal, clock, start)


def _clock(rule: VoterRule) -> Clock | None:
    if rule.rhythm is None and rule.presence is None:
        return None
    table = rule.rhythm_table
    clock = Clock(table._replace(coefficients=np.ascontiguousarray(table.coefficients)))
    if rule.rhythm is not None:
        (_, floor), (_, peak) = rule.rhythm.extremes
        clock = clock._replace(floor=max(floor, 0.0), peak=peak)
    if rule.presence is not None:
        offsets, moments = rule.presence.link_moments()
        clock = clock._replace(offsets=offsets, moments=moments)
    return clock


class Sampler:
    """The walks of one model from one `start`, or from anywhere in a period if that is None.

    A column of the answer is one set of links, or all of them if they are pooled. `forms` holds the parameters that
    the sample is reweighted to, with a row for each of ``links.parameters`` and a column for each point.
    """

    def __init__(
        self,
        rule: VoterRule,
        request: Request,
        links: Links,
        forms: VoterForm,
        unequal: Unequal | None = None,
        clock: Clock | None = None,
        start: float | None = None,
    ) -> None:
        self.rule, self.request, self.forms, self.start = rule, request, forms, start
        self.links, self.unequal, self.clock = links, unequal, clock
        self.task = Task(
            np.ascontiguousarray(request.simplices, np.int32),
            np.ascontiguousarray(request.pattern, np.int64),
            request.resolution or 0.0,
            request.endings,
            request.flow == "beginnings",
            request.span,
            request.n_lagged,
        )
        # Each set's entries of `links.parameters`. Where links are equal, one row stands for all sets.
        self.sets = np.zeros((1, request.n_links), int) if unequal is None else request.links(rule.network)
        self.updates = forms.rate.max() * self.task.width  # of a link in a window
        self.scattered = self._is_scattered()
        self.size = self._population_size()
        self.cumulative = np.cumsum(self._importance()) if request.pooled else None
        self.flow_rates = self._flow_rates()
        self.steps = self.populations = 0
        self.most_steps = _allowed_steps() // 100  # for one population

    def _is_scattered(self) -> bool:
        """Whether the links are apart, in the network or in time, so that their merges are left to chance."""
        ends = self.task.simplices[0][self.task.pattern]
        touching = (ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(2, 3))
        apart = self.task.n_lagged or connected_components(touching)[0] > 1
        return bool(apart and self.forms.copy.any())

    def _population_size(self) -> int:
        """A loose `rtol` needs only small populations, unless the weights may have a long tail."""
        links = max(self.request.n_links, 2)
        if self.unequal is not None or self.scattered or self.updates > LONG_WINDOW:
            return MOST_PARTICLES * links
        needed = math.ceil(self.request.rtol**-2 / MIN_POPULATIONS)
        return min(max(needed, FEWEST_PARTICLES * links), MOST_PARTICLES * links)

    def _importance(self) -> FloatArray:
        """Favour simplices with active or few adjacent links: a handful of them can outweigh all the others."""
        network, simplices, pattern = self.rule.network, self.task.simplices, self.task.pattern
        if len(simplices) == 1 or (network.is_complete and self.unequal is None):
            return np.ones(len(simplices))
        score, share = np.zeros(len(simplices)), 1 / len(pattern)
        for (a, b), numbers in zip(pattern, self.sets.T, strict=True):
            adjacent = np.maximum(network.degree[simplices[:, a]] + network.degree[simplices[:, b]] - 2, 1)
            activity, copying, meeting = (self.links.parameters[x][numbers] for x in ("activity", "copying", "meeting"))
            score += (1 - share) * np.log(activity + copying / adjacent + meeting) + share * np.log(activity)
        importance = np.exp(score - score.max())
        return importance + 0.1 * importance.mean()

    def _flow_rates(self) -> FloatArray:
        """The flow's terms, by set (row) and point: a certain one, one times 1 - r, and one that probes cancel."""
        form, request = self.forms, self.request
        if request.flow is None or request.resolution:
            probed = 0.0 if request.flow is None else 1 / self.task.width
            return np.broadcast_to(np.reshape([0, 0, probed], (3, 1, 1)), (3, len(self.sets), 1))
        rates = form.rate * np.array([form.redraw * form.off, form.redraw * form.on, form.copy])
        if self.task.beginnings:
            rates = np.multiply.outer([0, 0, 1], form.rate)
        return np.sum([rates[:, numbers] for numbers in self.sets.T], axis=0)

    def _are_absent(self, columns: IntArray) -> BoolArray:
        """Whether each set of a column has a link that is held inactive when it is looked at."""
        if self.rule.presence is None or self.start is None:
            return np.zeros(len(columns), bool)
        earlier, later = (self.rule.presence.absences(self.start - lag).absent for lag in (self.task.lag, 0))
        sets = self.sets if self.request.pooled else self.sets[columns]
        first, last = np.split(sets, [self.request.n_links - self.task.n_lagged], axis=1)
        absent: Any = earlier[first].any(axis=1) | later[last].any(axis=1)
        return absent.reshape(len(columns), -1).all(axis=1)

    def _ceilings(self, columns: IntArray) -> FloatArray:
        """The most that the activity could be: that of the rarest link, with r at its peak."""
        sets = self.sets if self.request.pooled or self.unequal is None else self.sets[columns]
        rarest = self.links.parameters["activity"][sets].min(axis=1)
        peak = 1.0 if self.clock is None else self.clock.peak
        return peak * (rarest.mean() if self.request.pooled else rarest)

    def _first_particles(self, rng: np.random.Generator, columns: IntArray) -> np.ndarray:
        """A population for each of `columns`. Pooled simplices are drawn by systematic importance sampling."""
        particles = np.zeros((len(columns), self.size), PARTICLE)
        particles["simplex"], particles["weight"] = columns[:, None], 1 / self.size
        if self.cumulative is not None and len(self.cumulative) > 1:
            total = self.cumulative[-1]
            positions = (np.arange(self.size) + rng.random((len(columns), 1))) * (total / self.size)
            drawn = particles["simplex"] = np.searchsorted(self.cumulative[:-1], positions, side="right")
            importance = self.cumulative[drawn] - np.where(drawn, self.cumulative[drawn - 1], 0)
            particles["weight"] *= total / (importance * len(self.cumulative))
        if self.start is not None:
            particles["start"] = self.start
        elif self.clock is not None:
            particles["start"] = self.clock.rhythm.edges[-1] * rng.random(particles.shape)
        return particles

    def _room(self) -> Population:
        """Each update in a window leaves a walker, which lives until it stops."""
        lifetime = self.forms.rate.max() / np.min(self.forms.rate * self.forms.redraw)
        expected = self.request.n_links * (2 + min(2 * self.updates, lifetime))
        capacity = int(min(expected + 10 * math.sqrt(expected) + 10, MAX_WALKERS))
        particles, walkers = np.zeros(2 * self.size, PARTICLE), np.empty((2 * self.size, capacity), WALKER)
        return Population(particles, walkers, np.empty(self.request.n_links, np.int64))

    def _sample(self, path: tuple[int, ...], columns: IntArray) -> tuple[FloatArray, int]:
        """Each population's activity, its flow, and the flow that probes could cancel, at each point; and the steps."""
        rng, request = random_stream(self.request.seed, *path), self.request
        particles, most_steps = self._first_particles(rng, columns), self.most_steps
        stream = np.array([rng.integers(2**63), 0])
        steps = run_populations(
            stream, self.links, self.unequal, self.clock, self.task, self._room(), particles, most_steps
        )
        if steps < 0:
            raise LimitError(
                f"One population of backward walks takes more than the limit of {most_steps:.0e} steps, with "
                f"1 - sigma = {self.forms.redraw.min():.3g} and {self.updates:.3g} updates of a link in a window. "
                "Choose a smaller sigma, a shorter window or a smaller network."
            )
        active = particles["weight"][..., None]
        if self.forms.rate.size > len(self.links.parameters):
            active = active * self._likelihood_ratios(particles)
        certain, by_rhythm, probed = self.flow_rates[:, 0 if self.unequal is None else particles["simplex"]]
        if self.rule.rhythm is not None:
            certain = certain + by_rhythm * (1 - self.rule.rhythm(particles["start"]))[..., None]
        all_probes = PROBE * (2**request.n_links - 1) if request.resolution else PROBE
        unseen = particles["seen"][..., None] != all_probes
        parts = active, active * (certain + probed * unseen), active * probed
        return np.stack([part.sum(axis=1) for part in parts], axis=1), steps

    def _likelihood_ratios(self, particles: np.ndarray) -> FloatArray:
        """How much more likely each particle's events are at each point than where they were drawn."""
        (centre,), form = self.links.parameters, self.forms
        counts = np.stack([particles[name] for name in ("moves", "stops", "ons", "offs")], axis=-1)
        copying = form.copy / centre.copying if centre.copying else np.ones_like(form.copy)
        ratios = copying, form.redraw / centre.redraw, form.on / centre.on, form.off / centre.off
        return np.exp(counts @ np.log(np.concatenate(ratios)))

    def converge(
        self, pool: Executor, run: int, columns: IntArray, allowed: int, report: Callable[[float], object]
    ) -> tuple[FloatArray, int]:
        """The fields of `Answer` by point and column, and the steps. No decision depends on the number of threads."""
        n_points = self.forms.rate.shape[1]
        numbers = np.zeros((4, n_points, len(columns)))
        numbers[2:] = math.nan  # an absent set has no rate
        unfinished = np.flatnonzero(~self._are_absent(columns))
        samples, wanted = np.empty((0, len(unfinished), 3, n_points)), np.full(len(unfinished), MIN_POPULATIONS)
        steps_before, reported = self.steps, 0.0
        while len(unfinished):
            if not self.populations:  # a pilot gives the cost, and finds out a hopeless request
                self.populations, self.steps = 1, self._sample((run,), columns[unfinished[:1]])[1]
            count, cost = len(samples), self.steps / self.populations + self.size
            spent = self.steps - steps_before
            needed = spent + cost * (wanted - count).sum()
            self._check_steps(needed, allowed)

            # A round at most multiplies the sample by five, and is split into tasks of a like cost.
            per_task = math.ceil(STEPS_PER_TASK / cost)
            first_round = min(4 * per_task, MIN_POPULATIONS)
            more = min(wanted.min() - count, 4 * count + first_round, math.ceil(512 * per_task / len(unfinished)))
            listed = np.tile(columns[unfinished], more)
            tasks = [listed[first : first + per_task] for first in range(0, len(listed), per_task)]
            paths, parts = [(run, count, task) for task in range(len(tasks))], []
            for part, steps in (pool.map if len(tasks) > 1 else map)(self._sample, paths, tasks):
                parts.append(part)
                self.populations, self.steps = self.populations + len(part), self.steps + steps
                done = min((self.steps - steps_before) / needed, 0.99)
                report(max(done - reported, 0))
                reported = max(done, reported)
            samples = np.concatenate((samples, np.concatenate(parts).reshape(more, *samples.shape[1:])))

            numbers[..., unfinished], shortfall = self._summary(samples, columns[unfinished])
            if len(samples) < MIN_POPULATIONS:  # too few to stop on, but enough to refuse a hopeless request early
                wanted = np.maximum(np.ceil(len(samples) * shortfall / 30), MIN_POPULATIONS)
            else:
                short = shortfall > 1
                unfinished, samples = unfinished[short], samples[:, short]
                wanted = np.ceil(len(samples) * np.maximum(1.1 * shortfall[short], 1.2))
            wanted = np.minimum(wanted, 1e15).astype(int)
        report(1 - reported)
        return numbers, self.steps - steps_before

    def _check_steps(self, needed: float, allowed: int) -> None:
        if needed > allowed:
            raise LimitError(
                f"Backward walks need about {needed:.1e} steps for rtol={self.request.rtol:g}, with 1 - sigma = "
                f"{self.forms.redraw.min():.3g}. The limit is {_allowed_steps():.0e} for a whole request, which leaves "
                f"{allowed:.1e}. Choose a larger rtol, sigma further from 1, a shorter window, or fewer points or "
                "simplices."
            )

    def _summary(self, samples: FloatArray, columns: IntArray) -> tuple[FloatArray, FloatArray]:
        """The fields of `Answer` by point and column, and the factor by which each column's sample is too small."""
        request, count = self.request, len(samples)
        samples = samples.transpose(2, 0, 3, 1)  # by kind, population, point and column
        activity = samples[0].mean(axis=0)
        active, flow, probed = samples / activity

        # Standard errors, relative to the activity. Each allows for an outcome too rare to be in the sample.
        unseen = 1 / (count * self.size)
        missed = unseen * self._ceilings(columns) / activity if self.scattered else unseen
        error = np.hypot(active.std(axis=0, ddof=1) / math.sqrt(count), missed)
        rate = flow.mean(axis=0)
        spread = (flow - rate * active).std(axis=0, ddof=1) / math.sqrt(count)  # the delta method for a ratio
        rate_error = np.hypot(spread, 3 * unseen * probed.mean(axis=0)) + ROUNDING * rate
        numbers = np.array([activity, activity * error, rate, rate_error])

        relative = error
        if request.flow is not None:  # with no flow seen, the unseen outcome sets the shortfall
            relative = rate_error / np.maximum(rate, rate_error) + error * request.rtol_of_flow
        # Populations that differ widely have a skewed law, and it takes many of them to trust their spread.
        trusted = MIN_POPULATIONS * (0.5 + 30 * active.var(axis=0))
        trusted *= np.clip(self.updates / LONG_WINDOW, 1, 4)  # in a long window a small sample often lacks the tail
        shortfall = np.fmax((relative / request.rtol) ** 2, trusted / count)

        if (empty := activity == 0).any():
            numbers[:, empty], shortfall[empty] = 0, 8
            if request.times is not None and not request.delays and request.flow is None:
                # Deep in a night, or just after an arrival, 0 is an answer. Its error is the rule of three.
                numbers[1], shortfall[empty] = np.where(empty, 3 * unseen * self._ceilings(columns), numbers[1]), 1
            elif count * self.size >= FRUITLESS_PARTICLES:
                raise LimitError(
                    f"None of {count * self.size:,} backward walks found the links active, so the value is past their "
                    'limit. Use method="moments" or "states" on a smaller network.'
                )
        return numbers, shortfall.max(axis=0)
