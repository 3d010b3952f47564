"""Activities and deactivation rates from backward walks, sampled until they are accurate enough."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_seconds, check_size
from hypertempo.core.network import Neighbours, Network
from hypertempo.core.progress import progress
from hypertempo.core.seeds import random_stream
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.request import Answer, Request
from hypertempo.numerics.pithon.walkers import (
    FIRST,
    MOVES,
    OFFS,
    ONS,
    PROBE,
    SEEN,
    STOPS,
    Rules,
    run_populations,
)

SECONDS_PER_STEP = 1.2e-7
MAX_WALK_ORDER = 10  # each link of the simplex needs one bit of an integer
MAX_WALK_NODES = 10**15  # a neighbour is drawn from 53 random bits

PARTICLES_PER_LINK = 96
MIN_POPULATIONS = 32
STEPS_PER_TASK = 500_000


def walk(network: Network, forms: Sequence[VoterForm], request: Request) -> Answer:
    """Answer `request` at each of `forms`. No simplex may be a lone link."""
    check_size(request.simplices.shape[1] - 1, MAX_WALK_ORDER, "The order for backward walks", "Ask for a lower one.")
    check_size(network.n_nodes, MAX_WALK_NODES, "The number of nodes for backward walks", "Use a smaller network.")
    neighbours = network.walked_neighbours
    targets = [request.simplices] if request.pooled else request.simplices[:, None]
    groups = _nearby_points(forms, request.resolution)
    numbers = np.empty((4, len(forms), len(targets)))
    left, runs = _allowed_steps(), len(targets) * len(groups)
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress("Backward walks", runs) as bar:
        for run, (target, group) in enumerate(np.ndindex(len(targets), len(groups))):
            sampler = _Sampler(
                neighbours, [forms[i] for i in groups[group]], request._replace(simplices=targets[target])
            )
            # Runs differ in cost, so one may take three times its even share of what is left.
            allowed = min(left, 3 * left // (runs - run))
            numbers[:, groups[group], target] = sampler.converge(pool, run, allowed, bar.update)
            left -= sampler.steps
    return Answer(*numbers)


def _allowed_steps() -> int:
    return round(allowed_seconds() / SECONDS_PER_STEP)


def _nearby_points(forms: Sequence[VoterForm], resolution: float | None) -> list[list[int]]:
    """Points close enough to share one sample, which is reweighted to each. Windows share nothing."""
    groups = defaultdict(list)
    for i, form in enumerate(forms):
        copying = math.log(form.copy / form.redraw) // 0.5 if form.copy else None
        groups[i if resolution else (copying, math.log(form.on / form.off) // 1.5)].append(i)
    return list(groups.values())


class _Sampler:
    """Independent populations for one target, at a few nearby points."""

    def __init__(self, neighbours: Neighbours, forms: list[VoterForm], request: Request) -> None:
        self.neighbours, self.request = neighbours, request
        self.simplices = np.ascontiguousarray(request.simplices, np.int32)
        self.points = VoterForm(*np.array(forms).T)
        centre = VoterForm(*np.mean(forms, axis=0))
        width = centre.rate * (request.resolution or 0.0)
        self.rules = Rules(centre.copy, centre.redraw, centre.on, centre.off, width, request.endings)
        factors = np.array(forms)[:, 1:5]  # in the order of MOVES, STOPS, ONS, OFFS
        self.log_ratios = np.log(np.divide(factors, centre[1:5], out=np.ones_like(factors), where=factors > 0)).T
        self.cumulative = np.concatenate(([0], np.cumsum(self._importance())))
        self.size = PARTICLES_PER_LINK * max(request.n_links, 2)
        self.steps = 0
        self.population_steps = _allowed_steps() // 100  # a hopeless request is found out by its first population

    def _importance(self) -> FloatArray:
        """Favour simplices with few adjacent links: a handful of them can outweigh all the others."""
        if len(self.simplices) == 1:
            return np.ones(1)
        degrees = np.diff(self.neighbours.offsets)[self.simplices.T]
        score = np.zeros(len(self.simplices))
        for a, b in zip(*np.triu_indices(len(degrees), 1), strict=True):
            score += np.log(self.rules.on + self.rules.copy / (degrees[a] + degrees[b] - 2))
        importance = np.exp((score - score.max()) * (1 - 1 / self.request.n_links))
        return importance + 0.1 * importance.mean()

    def sample(self, path: tuple[int, ...], populations: int) -> tuple[FloatArray, int]:
        """Each population's activity and its part that ends, at each point; and the steps taken."""
        weights, outcomes = np.empty((populations, self.size)), np.empty((populations, self.size, FIRST), np.int64)
        rng, allowed = random_stream(self.request.seed, *path), self.population_steps
        left = run_populations(
            rng, self.neighbours, self.rules, self.simplices, self.cumulative, weights, outcomes, allowed
        )
        if left < 0:
            raise LimitError(
                f"One population of backward walks takes more than the limit of {allowed:.0e} steps, with "
                f"1 - sigma = {self.rules.redraw:.3g} and {self.rules.width:.3g} updates of a link in a window. "
                "Choose a smaller sigma, a shorter window or a smaller network."
            )
        all_seen = PROBE * (2**self.request.n_links - 1) if self.request.resolution else PROBE
        both = np.stack((weights, weights * (outcomes[..., SEEN] != all_seen)), axis=1)
        if self.log_ratios.any():
            return both @ np.exp(outcomes[..., [MOVES, STOPS, ONS, OFFS]] @ self.log_ratios), allowed - left
        return np.repeat(both.sum(axis=2, keepdims=True), self.log_ratios.shape[1], axis=2), allowed - left

    def converge(self, pool: Executor, run: int, allowed: int, report: Callable[[float], object]) -> FloatArray:
        """Add rounds of populations until `rtol` is met. No decision depends on the number of threads."""
        first, self.steps = self.sample((run, 0), 1)
        parts, count, wanted, reported = [first], 1, MIN_POPULATIONS, 0.0
        while True:
            cost = self.steps / count + self.size
            if wanted * cost > allowed:
                raise LimitError(
                    f"Backward walks need about {wanted * cost:.1e} steps for one value to rtol={self.request.rtol:g}, "
                    f"with 1 - sigma = {self.rules.redraw:.3g}. "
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
        count, points = len(samples), self.points
        activity = samples[:, 0].mean(axis=0)
        if not activity.all():
            return np.zeros((4, len(activity))), 1.0 if points.on.min() ** self.request.n_links < 1e-300 else 8.0
        active, ending = (samples / activity).transpose(1, 0, 2)
        share = ending.mean(axis=0)
        unseen = 1 / (count * self.size)  # the weight of an outcome too rare to be in the sample
        error = np.hypot(active.std(axis=0, ddof=1) / math.sqrt(count), unseen)
        share_error = np.hypot((ending - share * active).std(axis=0, ddof=1) / math.sqrt(count), 3 * unseen)
        if self.request.resolution:
            rate, rate_error = share / self.request.resolution, share_error / self.request.resolution
        else:
            updates = self.request.n_links * points.rate
            rate = updates * (points.redraw * points.off + points.copy * share)
            rate_error = updates * points.copy * share_error
        # Without endings the rate is a placeholder; with none seen, the unseen weight sets the shortfall.
        relative = rate_error / np.maximum(rate, rate_error) if self.request.endings and rate_error.all() else error
        # Populations that differ widely have a skewed law, and it takes many of them to trust their spread.
        trusted = MIN_POPULATIONS * (0.5 + 30 * active.var(axis=0).max())
        shortfall = max((relative.max() / self.request.rtol) ** 2, trusted / count)
        return np.array([activity, activity * error, rate, rate_error]), shortfall
