"""The degrees of one order of a HOAD model: the links that a node starts, plus a Poisson count of the others."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sympy.functions.combinatorial.numbers import stirling

from hypertempo import theory
from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import Constant, Discrete, PerNode
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.panels import ROUNDING, exactly
from hypertempo.numerics.hoad.closed_forms import FACTORS, closed_form, relative_error
from hypertempo.numerics.hoad.curves import Bounded, Direct
from hypertempo.numerics.hoad.firing_counts import counts_of, poisson_table
from hypertempo.numerics.hoad.firing_nodes import FiringNodes, refined, settled, steady
from hypertempo.numerics.hoad.firing_size import FiniteSize
from hypertempo.numerics.hoad.mixtures import SECONDS_PER_TERM, Mixture, log_plus_poisson
from hypertempo.numerics.hoad.quadrature import LEVELS, axis_of, converged
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.branching import Branching
from hypertempo.theory.hoad.correlations import neighbour_terms
from hypertempo.theory.hoad.degrees import checked_power

CHUNK = 2**21  # entries of a table of probabilities
UNDERFLOW = 1e-300


class FiringDegrees:
    """What `degrees_of` gives for a model whose nodes fire. A node's value is a, or (a, b) with attractiveness."""

    method = "quadrature, large network"

    def __init__(self, model: Hoad, t: Any) -> None:
        self.order, self.law = model.only_order(), model.node_law()
        require_finite_means(model)
        self.relative_error = relative_error(model) + 4 * ROUNDING
        self.mean_error = 3 * relative_error(model) / FACTORS  # a mean count holds <a>, <b> and the time, once each
        self.model, self.t = steady(model, float(t))
        self.is_idle = self.t == 0 or bool(model.law_of().moment(1).is_zero)
        self.by_formula = self.is_idle or not model.clock.waits
        fired = self.t * float(model.law_of().moment(1))
        if not (self.is_idle or model.clock.in_equilibrium):
            fired, error = refined(self.model, lambda nodes: nodes.mean(nodes.counts(self.t), self.t, {self.order: 1}))
            self.relative_error += float(error / (fired or 1))
            self.mean_error += float(error / (fired or 1))
        self.picked = self.order * float(fired)

    @cached_property
    def terms(self) -> Bounded:
        """`neighbour_terms` and ``<r * (r - 1)>``, with their errors."""

        def listed(process: Branching | None) -> FloatArray:
            return np.array([*neighbour_terms(process), *(process.pairs.values() if process else ())], float)

        if not self.by_formula:
            return refined(self.model, lambda nodes: listed(nodes.process(self.t)))
        values = listed(None if self.is_idle else Branching.of(self.model, self.t))
        return values, self.relative_error * (np.abs(values) + values[0] ** 2 * np.array([0, 1, 0]))

    @cached_property
    def finite(self) -> FiniteSize:
        has_size = self.model.n is not None and self.picked > 0
        return FiniteSize(self.model, self.picked, self.terms[0][2] if has_size else None)

    def _parts(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        a, b = values.T if self.law.names else (values, np.ones(len(values)))
        Hoad({1: np.append(a, 0)}, clock=self.model.clock, attractiveness=np.append(b, 1))  # refuses wrong values
        return a, b

    def _of_counts(self, a: FloatArray, quantity: Any) -> Bounded:
        levels = (quantity(counts_of(self.model.clock, a, self.t, level)) for level in LEVELS)
        return settled(levels) if self.model.clock.waits else exactly(next(levels))

    def means(self, values: FloatArray) -> FloatArray:
        """For the default range of k. A renewal count has a longer tail than a Poisson one."""
        a, b = values.T if self.law.names else (values, 1)
        started = a * self.t
        if waits := self.model.clock.waits:
            longer = float(waits.upper_quantile(np.array(0.05))) if not waits.is_atomic else 1
            started = started + 7 * longer * np.sqrt(started) + 25 * longer
        return started + b * self.picked

    def expected(self, values: FloatArray) -> Estimate:
        a, b = self._parts(values)
        started, error = self._of_counts(a, lambda counts: counts.derivative(1))
        mean = started + b * self.picked
        return Estimate(mean, error + self.relative_error * mean + self.finite.shift(started, b), self.method)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        (member, excess, _), (member_error, excess_error, _) = self.terms
        _, b = self._parts(values)
        mean = self.expected(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            value = np.where(member == np.inf, member, member + b * excess / mean.value)
            error = member_error + b * (excess_error + abs(excess) * mean.error / mean.value) / mean.value
            error = error + self.finite.of_neighbours(mean.value, value)
        return Estimate(value, np.where(np.isfinite(value), error, 0), self.method)

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        a, b = self._parts(values)
        started, error = self._of_counts(a, lambda counts: np.exp(counts.logs(-math.log(z or UNDERFLOW))[0]))
        mean, exponent = self.expected(values), (1 - z) * b * self.picked
        value = started * np.exp(-exponent)
        distance = (1 - z) * mean.error + self.finite.variance * exponent**2
        return Estimate(value, error + value * (np.expm1(distance.clip(max=700)) + self.relative_error), self.method)

    def moment(self, power: int) -> Estimate:
        power, method = checked_power(power), self.method
        if self.by_formula:
            found = closed_form(theory.degree_moment(self.model, power, t=self.t), self.model)
            value, error, method = found.value, found.error, found.method + ", large network"
        else:
            value, error = map(float, refined(self.model, lambda nodes: self._moment(nodes, power)))
        if 0 < value < math.inf:
            error += value * (power * self.relative_error + self.finite.of_moment(power))
        return Estimate(value, error if value < math.inf else 0.0, method)

    def _moment(self, nodes: FiringNodes, power: int) -> float:
        """From the factorial moments of a sum of two counts, q factors of which the firings take i."""
        counts, total = nodes.counts(self.t), 0.0
        for q in range(1, power + 1):
            for i in range(q + 1):
                mean = nodes.mean(counts, self.t, {self.order: i, 0: q - i}) * self.picked ** (q - i)
                total += int(stirling(power, q)) * math.comb(q, i) * mean
        return total if power else 1.0

    def log_chances(self, k: FloatArray, value: Any = None) -> Bounded:
        laws: tuple[Law, Law] = self.model.law_of(), self.model.attractiveness
        if value is not None:
            (a,), (b,) = self._parts(np.array([value]))
            laws = Constant(a), Constant(b)
        if self.finite.is_large:
            return self._log_chances(k, *laws)
        (below, here), (_, errors) = self._with_previous(k, *laws)
        with np.errstate(invalid="ignore", over="ignore"):
            distance = self.finite.of_chances(k, np.exp(below - here), laws[1])
        return here, np.where(np.isfinite(here), errors + distance, 0)

    def _with_previous(self, k: FloatArray, a: Law, b: Law) -> Bounded:
        """`_log_chances` at k - 1 and at k."""
        needed = np.union1d((k - 1).clip(min=0), k)
        logs, errors = self._log_chances(needed, a, b)
        places = np.searchsorted(needed, [k - 1, k])
        return np.where(np.array([k - 1, k]) < 0, -np.inf, logs[places]), errors[places]

    def _log_chances(self, k: FloatArray, a: Law, b: Law, by_attractiveness: bool = False) -> Bounded:
        """log P(k), or with each node weighted by its b."""
        started, is_joint = self.model.firings(self.t), isinstance(a, PerNode) and isinstance(b, PerNode)
        is_poisson, is_equal = started.poisson_mean is not None, b.support[0] == b.support[1]
        picked = self.picked * float(b.moment(1))
        if is_poisson and is_joint:
            means = Discrete(a.values * self.t + b.values * self.picked, b.values if by_attractiveness else None)
            logs, errors = linear_mixture(means, 1, 0, math.inf, k[-1]).log_mean(k)
        elif is_poisson and is_equal:  # the firings join the other links in one Poisson count
            logs, errors = linear_mixture(a, self.t, picked, math.inf, k[-1]).log_mean(k)
        elif is_equal and self.by_formula:
            mixture, count = linear_mixture(a, self.t, 0, self.t, k[-1]), min(self.t, k[-1]) + 1
            check_time(SECONDS_PER_TERM * count * (1000 + len(k) / 10), "This degree distribution", "Lower k or t.")
            levels = (log_plus_poisson(k, fired, picked) for fired in mixture.levels(np.arange(count)))
            logs, errors = converged(levels, log_rounding=mixture.log_rounding(k))
        else:
            sums = (x[k.astype(int)] for x in self._convolutions(int(k[-1]) + 1, a, b, by_attractiveness))
            chances, absolute = settled(sums) if self.model.clock.waits else converged(sums)
            chances = np.maximum(chances, absolute / 100 + UNDERFLOW)  # rounding may leave it below 0
            logs, errors = np.log(chances), np.log1p((absolute + UNDERFLOW) / chances + 1e-12 + ROUNDING * k**1.5)
        # A mean that is off by a small factor moves log P(k) by at most that times k plus the mean.
        inherited = self.mean_error * (k + self.picked + np.abs(logs).clip(max=1e300))
        return logs, np.where(np.isfinite(logs), errors + inherited, 0)

    def _convolutions(self, count: int, a: Law, b: Law, by_attractiveness: bool) -> Iterator[FloatArray]:
        """Ever finer values of P(k) below `count`, from the laws of the two counts."""
        what, remedy, clock = "This degree distribution", "Lower k or t.", self.model.clock
        if isinstance(a, PerNode) and isinstance(b, PerNode):
            kinds, repeats = np.unique([a.values, b.values], axis=1, return_counts=True)
            weights = repeats / repeats.sum() * kinds[1] ** by_attractiveness
            check_time(SECONDS_PER_TERM * len(weights) * count * (10 + count / 50), what, remedy)
            check_memory(64 * count**2, what, remedy)
            for level in LEVELS:
                joint = np.zeros((count, count))
                for part in _chunks(len(weights), count):
                    picks = weights[part] * poisson_table(kinds[1, part] * self.picked, count).T
                    joint += counts_of(clock, kinds[0, part], self.t, level).chances(count, picks)
                totals = np.add.outer(np.arange(count), np.arange(count))
                yield np.bincount(totals.ravel(), joint.ravel())[:count].astype(float)
            return
        check_time(SECONDS_PER_TERM * count * (3e4 + count / 10), what, remedy)
        trials = float(self.model.firings(self.t).largest)
        own, others = linear_mixture(a, self.t, 0, trials, count), linear_mixture(b, self.picked, 0, math.inf, count)
        factor = (lambda s: exactly(others.axis.value(s))) if by_attractiveness else None
        k = np.arange(float(count))
        for level, picks, fired in zip(LEVELS, others.levels(k, factor), own.levels(k), strict=True):
            chances = np.exp(fired)
            if clock.waits:
                s, log_weights, *_ = own.nodes(level)
                kept = log_weights > -37
                check_memory(40 * count * 2000, what, remedy)
                counts = counts_of(clock, own.axis.value(s[kept]), self.t, level)
                chances = counts.chances(count, np.exp(log_weights[kept]))
            yield np.convolve(chances, np.exp(picks))[:count]

    def neighbours(self, k: FloatArray) -> Bounded:
        (member, excess, _), (member_error, excess_error, _) = self.terms
        if member == math.inf:
            return exactly(np.full(len(k), member))
        laws = self.model.law_of(), self.model.attractiveness
        (below, here), (below_error, error) = self._with_previous(k, *laws)
        with np.errstate(invalid="ignore", over="ignore"):  # where the second moment is infinite
            distance = self.finite.of_chances(k, np.exp(below - here), laws[1])
            if not self.model.picks_uniformly:
                below, below_error = self._log_chances(k - 1, *laws, by_attractiveness=True)
            ratio = np.exp(below - here) / k
            value = 1 + member + excess * ratio
            # A probability that is lost in its error leaves the ratio open.
            log_error = np.where(np.maximum(error, below_error) < 0.6, 2 * (below_error + error), np.inf) + distance
            from_chances = np.abs(excess) * ratio * np.expm1(log_error) if excess else 0
            errors = from_chances + member_error + excess_error * ratio + self.finite.of_neighbours(k, value)
        return value, np.where(np.isfinite(value), errors + ROUNDING * value, 0)


def linear_mixture(law: Law, slope: float, shift: float, trials: float, largest: float) -> Mixture:
    """Counts with the mean ``slope * x + shift``, for x under a `law`."""
    return Mixture(law, Direct(axis_of(law), lambda x: exactly(slope * x + shift)), trials, largest)


def _chunks(rows: int, columns: int) -> list[slice]:
    step = CHUNK // max(columns, 500) + 1
    return [slice(first, first + step) for first in range(0, rows, step)]
