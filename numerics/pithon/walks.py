"""Activities and deactivation rates from backward walks, sampled until they are accurate enough."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_seconds, check_size
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.network import Network
from hypertempo.core.presence import Stays
from hypertempo.core.progress import progress
from hypertempo.core.rhythms import NO_RHYTHM
from hypertempo.core.seeds import random_stream
from hypertempo.core.voter_rule import VoterForm, VoterRule
from hypertempo.numerics.pithon import particles as pt
from hypertempo.numerics.pithon.particles import Clock, Links
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request
from hypertempo.numerics.pithon.unequal import link_activities
from hypertempo.numerics.pithon.walkers import Task, run_populations

SECONDS_PER_STEP = 1.2e-7
MAX_WALK_LINKS = 55  # each link of the simplex needs one bit of an integer
MAX_WALK_NODES = 10**15  # a neighbour is drawn from 53 random bits

PARTICLES_PER_LINK = 96
MIN_POPULATIONS = 32
STEPS_PER_TASK = 500_000
LARGEST_CROWD = 5_000  # walkers; a particle with more would use up its steps
FRUITLESS_PARTICLES = 10**6


def walk(models: Sequence[LinkProcess], request: Request, *, equal: bool) -> Answer:
    """Answer `request` for `models` whose links are all `equal` and not lone, or else for one model."""
    network, rule = models[0].network, require_linear(models[0], "Walking")
    check_size(request.n_links, MAX_WALK_LINKS, "The number of links for backward walks", "Ask for a lower order.")
    check_size(network.n_nodes, MAX_WALK_NODES, "The number of nodes for backward walks", "Use a smaller network.")
    # Each group of rows of the answer shares one sample.
    groups: list[tuple[list[int], Links, Clock, list[VoterForm]]] = []
    if equal:
        forms = [model.voter_floats for model in models]
        for rows in _nearby_points(forms, shared=not request.offsets):
            centre = VoterForm(*np.mean([forms[i] for i in rows], axis=0))
            links = Links(_table(centre, centre.on), network.walked_neighbours)
            groups.append((rows, links, Clock(NO_RHYTHM), [forms[i] for i in rows]))
    else:
        links = _unequal_links(rule)
        groups = [([row], links, clock, []) for row, clock in enumerate(_clocks(rule, request))]

    targets = [request.simplices] if request.pooled else request.simplices[:, None]
    numbers = np.empty((4, sum(len(group[0]) for group in groups), len(targets)))
    left, runs = _allowed_steps(), len(targets) * len(groups)
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress("Backward walks", runs) as bar:
        for run, (target, group) in enumerate(np.ndindex(len(targets), len(groups))):
            rows, *parts = groups[group]
            sampler = _Sampler(models[0], request._replace(simplices=targets[target]), *parts)  # type: ignore[arg-type]
            # Runs differ in cost, so one may take three times its even share of what is left.
            allowed = min(left, 3 * left // (runs - run))
            numbers[:, rows, target] = sampler.converge(pool, run, allowed, bar.update)
            left -= sampler.steps
    return Answer(*numbers)


def _table(form: VoterForm, guide: FloatArray) -> FloatArray:
    return np.column_stack((form.rate, form.copy, form.redraw, form.on, form.off, form.rate * form.copy, guide))


def _unequal_links(rule: VoterRule) -> Links:
    network = rule.network
    links = Links(_table(rule.floats, link_activities(rule)[0]), network.neighbours, network.ends, *network.walk_tables)
    if rule.attention is None:
        return links
    return links._replace(offsets=network.line_graph[0], shares=rule.attention.share_floats)


def _clocks(rule: VoterRule, request: Request) -> list[Clock]:
    """One for each time of the request. The walks begin at the last moment that the answer depends on."""
    clock = Clock(rule.rhythm_table)
    if rule.rhythm is not None:
        (_, floor), (_, peak) = rule.rhythm.extremes
        clock = clock._replace(has_rhythm=True, floor=max(floor, 0.0), peak=peak)
    if rule.presence is not None:
        stays: list[Stays] = [((-math.inf, math.inf),)] * rule.network.n_nodes
        for node, own in rule.presence.stays.items():
            stays[rule.network.node_number(node)] = own
        moments = np.array([stay for own in stays for stay in own], float).ravel()
        clock = clock._replace(offsets=2 * np.cumsum([0, *map(len, stays)]), moments=moments)
    if request.times is None:
        return [clock._replace(spread=float(clock.rhythm.edges[-1]) * clock.has_rhythm)]
    return [clock._replace(start=float(time + sum(request.offsets))) for time in request.times]


def _allowed_steps() -> int:
    return round(allowed_seconds() / SECONDS_PER_STEP)


def _nearby_points(forms: Sequence[VoterForm], *, shared: bool) -> list[list[int]]:
    """Points close enough to share one sample, which is reweighted to each. Windows and lags share nothing."""
    groups = defaultdict(list)
    for i, form in enumerate(forms):
        copying = math.log(form.copy / form.redraw) // 0.5 if form.copy else None
        groups[(copying, math.log(form.on / form.off) // 1.5) if shared else i].append(i)
    return list(groups.values())


class _Sampler:
    """Independent populations for one target. Where links are equal, they serve a few nearby `points`."""

    def __init__(
        self, model: LinkProcess, request: Request, links: Links, clock: Clock, points: list[VoterForm]
    ) -> None:
        self.rhythm, self.request, self.links, self.clock = model.rhythm, request, links, clock
        self.numbers = np.zeros((1, request.n_links), int) if points else request.links(model.network)
        rate, copy, redraw, on, off = links.table.T[: pt.PULL]
        self.redraw, self.updates = redraw.min(), rate.max() * (request.resolution or 0.0)
        crowd = request.n_links * (2 + min(2 * self.updates, rate.max() / np.min(rate * redraw)))
        self.task = Task(
            np.ascontiguousarray(request.simplices, np.int32),
            np.ascontiguousarray(request.pattern, np.int64),
            request.resolution or 0.0,
            request.endings,
            request.flow == "beginnings",
            request.span,
            request.later,
        )
        self.length = pt.FIRST + pt.WIDTH * int(min(crowd + 10 * math.sqrt(crowd) + 10, LARGEST_CROWD))
        # What the flow needs of each simplex (row) and point (column).
        self.log_ratios = np.zeros((4, 1))
        if points:
            factors = np.array(points)[:, 1:5]  # in the order of MOVES, STOPS, ONS, OFFS
            centre = np.concatenate((copy, redraw, on, off))
            self.log_ratios = np.log(np.divide(factors, centre, out=np.ones_like(factors), where=factors > 0)).T
            rate, copy, redraw, on, off = np.array(points).T[:5, None]
        self.rates = [x.reshape(len(x), -1) for x in (rate, copy, redraw, on, off)]
        self.cumulative = np.concatenate(([0], np.cumsum(self._importance(model.network))))
        self.size = PARTICLES_PER_LINK * max(request.n_links, 2)
        self.steps = 0
        self.population_steps = _allowed_steps() // 100  # a hopeless request is found out by its first population
        self.is_absent = self._is_absent(model)

    def _importance(self, network: Network) -> FloatArray:
        """Favour simplices with active or few adjacent links: a handful of them can outweigh all the others."""
        simplices, pattern, table = self.task.simplices, self.task.pattern, self.links.table
        if len(simplices) == 1 or (network.is_complete and len(table) == 1):
            return np.ones(len(simplices))
        score, share = np.zeros(len(simplices)), 1 / len(pattern)
        for (a, b), numbers in zip(pattern, self.numbers.T, strict=True):
            adjacent = np.maximum(network.degree[simplices[:, a]] + network.degree[simplices[:, b]] - 2, 1)
            guide = table[numbers, pt.GUIDE]
            score += (1 - share) * np.log(guide + table[numbers, pt.COPY] / adjacent) + share * np.log(guide)
        importance = np.exp(score - score.max())
        return importance + 0.1 * importance.mean()

    def _is_absent(self, model: LinkProcess) -> bool:
        """Whether each set has a link that is held inactive when it is looked at."""
        if model.presence is None:
            return False
        earlier, later = (model.presence.absences(self.clock.start - lag).absent for lag in (self.task.lag, 0))
        first, last = np.split(self.numbers, [self.request.n_links - self.task.later], axis=1)
        return bool((earlier[first].any(axis=1) | later[last].any(axis=1)).all())

    @cached_property
    def ceiling(self) -> float:
        """The most that the activity could be: that of the rarest link, with r at its peak."""
        return self.clock.peak * self.links.table[self.numbers, pt.GUIDE].min(axis=1).mean()

    @cached_property
    def is_scattered(self) -> bool:
        """Whether the links are apart, in the network or in time, so that their merges are left to chance."""
        ends = self.task.simplices[0][self.task.pattern]
        touching = (ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(2, 3))
        apart = self.task.later or connected_components(touching)[0] > 1
        return bool(apart and self.links.table[:, pt.COPY].any())

    def sample(self, path: tuple[int, ...], populations: int) -> tuple[FloatArray, int]:
        """Each population's activity, its flow, and the flow if no probe were seen, at each point; and the steps."""
        weights, outcomes = np.empty((populations, self.size)), np.empty((populations, self.size, pt.FIRST), np.int64)
        rng, allowed = random_stream(self.request.seed, *path), self.population_steps
        room = np.empty((2, self.size + 1, self.length), np.int64)
        left = run_populations(
            rng, self.links, self.clock, self.task, self.cumulative, weights, outcomes, room, allowed
        )
        if left < 0:
            raise LimitError(
                f"One population of backward walks takes more than the limit of {allowed:.0e} steps, with "
                f"1 - sigma = {self.redraw:.3g} and {self.updates:.3g} updates of a link in a window. "
                "Choose a smaller sigma, a shorter window or a smaller network."
            )
        active = weights[..., None]
        if self.log_ratios.any():
            active = active * np.exp(outcomes[..., [pt.MOVES, pt.STOPS, pt.ONS, pt.OFFS]] @ self.log_ratios)
        all_seen = pt.PROBE * (2**self.request.n_links - 1) if self.request.resolution else pt.PROBE
        certain, if_unseen = self._flow_rates(outcomes)
        unseen = outcomes[..., [pt.SEEN]] != all_seen
        parts = active, active * (certain + if_unseen * unseen), active * if_unseen
        sums = np.stack(np.broadcast_arrays(*(part.sum(axis=1) for part in parts)), axis=1)
        return np.broadcast_to(sums, (populations, 3, self.log_ratios.shape[1])), allowed - left

    def _flow_rates(self, outcomes: IntArray) -> tuple[Any, Any]:
        """The flow that each particle stands for at each point, and what it gains if its probes were not all seen."""
        if self.request.flow is None:
            return 0.0, 0.0
        if self.request.resolution:
            return 0.0, 1 / self.request.resolution
        numbers = self.numbers[outcomes[..., pt.SIMPLEX] if len(self.numbers) > 1 else 0]
        rate, copy, redraw, on, off = (x[numbers] for x in self.rates)
        if self.task.beginnings:
            return 0.0, rate.sum(axis=-2)
        if self.rhythm is not None:
            start = self.clock.start + self.clock.spread * (outcomes[..., pt.PHASE] / pt.PHASES)
            off = off + on * (1 - self.rhythm(start)[..., None, None])
        return (rate * redraw * off).sum(axis=-2), (rate * copy).sum(axis=-2)

    def converge(self, pool: Executor, run: int, allowed: int, report: Callable[[float], object]) -> FloatArray:
        """Add rounds of populations until `rtol` is met. No decision depends on the number of threads."""
        if self.is_absent:
            return np.array([[0], [0], [math.nan], [math.nan]])
        first, self.steps = self.sample((run, 0), 1)
        parts, count, wanted, reported = [first], 1, MIN_POPULATIONS, 0.0
        while True:
            cost = self.steps / count + self.size
            if wanted * cost > allowed:
                raise LimitError(
                    f"Backward walks need about {wanted * cost:.1e} steps for one value to rtol={self.request.rtol:g}, "
                    f"with 1 - sigma = {self.redraw:.3g}. "
                    f"The limit is {_allowed_steps():.0e} for a whole request, "
                    f"which leaves {allowed:.1e}. Choose a larger rtol, sigma further from 1, a shorter window, "
                    "or fewer points or simplices."
                )
            each = math.ceil(STEPS_PER_TASK / cost)
            more = min(wanted - count, 4 * count + min(4 * each - 4, MIN_POPULATIONS), 256 * each)
            sizes = [min(each, more - done) for done in range(0, more, each)]
            paths = [(run, len(parts) + task) for task in range(len(sizes))]
            for part, steps in (pool.map if len(sizes) > 1 else map)(self.sample, paths, sizes):
                parts.append(part)
                count, self.steps = count + len(part), self.steps + steps
                report(max(count / (wanted + 1) - reported, 0))
                reported = max(reported, count / (wanted + 1))
            numbers, shortfall = self._summary(np.concatenate(parts))
            if count < MIN_POPULATIONS:  # too few to stop on, but enough to refuse a hopeless request early
                wanted = max(MIN_POPULATIONS, math.ceil(count * shortfall / 30))
            elif shortfall > 1:
                wanted = math.ceil(count * max(1.1 * shortfall, 1.2))
            else:
                report(1 - reported)
                return numbers

    def _summary(self, samples: FloatArray) -> tuple[FloatArray, float]:
        """The four numbers at each point, and the factor by which the sample is still too small."""
        count, activity = len(samples), samples[:, 0].mean(axis=0)
        if not activity.all():
            if self.request.times is not None and not self.request.offsets and self.request.flow is None:
                # Deep in a night, or just after an arrival, 0 is an answer.
                return np.array([[0], [3 * self.ceiling / (count * self.size)], [0], [0]]), 1.0
            if count * self.size < FRUITLESS_PARTICLES:
                return np.zeros((4, len(activity))), 8.0
            raise LimitError(
                f"None of {count * self.size:,} backward walks found the links active, so the value is past their "
                'limit. Use method="moments" or "states" on a smaller network.'
            )
        active, flow, doubtful = (samples / activity).transpose(1, 0, 2)
        rate = flow.mean(axis=0)
        unseen = 1 / (count * self.size)  # the weight of an outcome too rare to be in the sample
        missed = unseen * self.ceiling / activity if self.is_scattered else unseen
        error = np.hypot(active.std(axis=0, ddof=1) / math.sqrt(count), missed)
        spread = (flow - rate * active).std(axis=0, ddof=1) / math.sqrt(count)
        rate_error = np.hypot(spread, 3 * unseen * doubtful.mean(axis=0)) + ROUNDING * rate
        relative = error
        if self.request.flow is not None:  # with no flow seen, the unseen weight sets the shortfall
            relative = rate_error / np.maximum(rate, rate_error) + error * self.request.product
        # Populations that differ widely have a skewed law, and it takes many of them to trust their spread.
        trusted = MIN_POPULATIONS * (0.5 + 30 * active.var(axis=0).max())
        trusted *= np.clip(self.updates / 8, 1, 4)  # in a long window a small sample often lacks the whole tail
        shortfall = max((relative.max() / self.request.rtol) ** 2, trusted / count)
        return np.array([activity, activity * error, rate, rate_error]), shortfall
