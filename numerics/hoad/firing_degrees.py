"""The degrees of a HOAD model: the links that a node starts, plus a Poisson count of those that it is picked for.

Given a node's variables these counts are independent. So P(k) is a convolution over the independent parts of the
variables, and within a part a mixture.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.special import stirling2

from hypertempo import theory
from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import Constant, Discrete
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.panels import ROUNDING, exactly
from hypertempo.numerics.hoad.closed_forms import FACTORS, closed_form, relative_error
from hypertempo.numerics.hoad.firing_counts import Counts, PoissonCounts, counts_of
from hypertempo.numerics.hoad.firing_nodes import (
    FiringNodes,
    Laws,
    array_block,
    converged_on,
    independent_parts,
    node_variables,
    over_nodes,
    steady,
)
from hypertempo.numerics.hoad.firing_size import FiringSize
from hypertempo.numerics.hoad.law_rules import axis_of, rule, upper_end
from hypertempo.numerics.hoad.mixtures import SECONDS_PER_TERM, Mixture, plus_count, plus_poisson
from hypertempo.numerics.hoad.refinement import LEVELS, Bounded, chunks
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.branching import Branching
from hypertempo.theory.hoad.correlations import neighbour_terms
from hypertempo.theory.hoad.degrees import checked_power

LEAST_CHANCE = 1e-300
REFUSAL = "This degree distribution", "Lower k or t."


class FiringDegrees:
    """The degrees in all of a model's orders together. A node's value is a, or (a, b) with attractiveness."""

    method = "quadrature, large network"

    def __init__(self, model: Hoad, t: Any) -> None:
        require_finite_means(model)
        self.relative_error = relative_error(model) + 4 * ROUNDING
        self.mean_error = 3 * relative_error(model) / FACTORS  # a mean count holds <a>, <b> and the time, once each
        self.model, self.t = steady(model, float(t))
        self.laws = node_variables(self.model)
        self.is_idle = self.t == 0 or len(self.laws) == 1
        self.has_formulas = self.is_idle or not model.clock.waits
        self.clock, orders = self.model.clock, list(self.laws)[1:]
        self.picked = self.t * sum(m * float(self.laws[m].moment(1)) for m in orders)  # the mean count, at b = 1
        if not (self.is_idle or self.clock.in_equilibrium):
            fired, errors = over_nodes(self.model, lambda nodes: list(map(nodes.means(self.t), orders)))
            self.picked = float(fired @ orders)
            error = float(errors @ orders) / (self.picked or 1)
            self.relative_error += error
            self.mean_error += error

    @cached_property
    def law(self) -> Law:
        return self.model.node_law()

    @cached_property
    def size(self) -> FiringSize:
        if self.model.n is None or not self.picked:
            return FiringSize(self.model, None)
        if self.clock.waits:
            return FiringSize(self.model, FiringNodes(self.model, 0).process(self.t))
        return FiringSize(self.model, Branching.of(self.model, self.t))

    def largest_mean(self) -> float:
        """The expected degree that hardly any node exceeds. A renewal count has a longer tail than a Poisson one."""
        ends = {key: upper_end(*rule(axis_of(law), 0)) for key, law in self.laws.items()}
        picked, started = ends.pop(0) * self.picked, self.t * np.array(list(ends.values()))
        if (waits := self.clock.waits) and not waits.is_atomic:
            started += float(waits.upper_quantile(np.array(0.05))) * (7 * np.sqrt(started) + 25)
        return picked + started.sum()

    def _activity_and_attractiveness(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        a, b = values.T if self.law.names else (values, np.ones(len(values)))
        Hoad({1: np.append(a, 0)}, clock=self.clock, attractiveness=np.append(b, 1))  # refuses wrong values
        return a, b

    def _of_firings(self, a: FloatArray, quantity: Callable[[Counts], FloatArray]) -> Bounded:
        levels = (quantity(counts_of(self.clock, a, self.t, level)) for level in LEVELS)
        return converged_on(self.clock, levels) if self.clock.waits else exactly(next(levels))

    def expected(self, values: FloatArray) -> Estimate:
        a, b = self._activity_and_attractiveness(values)
        started, error = self._of_firings(a, lambda counts: counts.moment(1))
        mean = started + b * self.picked
        return Estimate(mean, error + self.relative_error * mean + self.size.shift(started, b), self.method)

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        a, b = self._activity_and_attractiveness(values)
        started, error = self._of_firings(a, lambda counts: np.exp(counts.generating(np.array([[1 - z]]))[0][0]))
        exponent = (1 - z) * b * self.picked
        value = started * np.exp(-exponent)
        distance = (1 - z) * self.expected(values).error + self.size.variance * exponent**2
        return Estimate(value, error + value * (np.expm1(distance.clip(max=700)) + self.relative_error), self.method)

    def moment(self, power: int) -> Estimate:
        power, method = checked_power(power), self.method
        if not self.has_formulas:
            value, error = map(float, over_nodes(self.model, lambda nodes: self._moment(nodes, power), power))
        else:
            found = closed_form(theory.degree_moment(self.model, power, t=self.t), self.model)
            value, error, method = found.value, found.error, found.method + ", large network"
        if value == math.inf:
            return Estimate(value, 0.0, method)
        return Estimate(value, error + value * (power * self.relative_error + self.size.of_moment(power)), method)

    def _moment(self, nodes: FiringNodes, power: int) -> float:
        """From the factorial moments of the degree, which expand like the powers of a sum of its counts."""
        mean, total = nodes.means(self.t), float(power == 0)
        for q in range(1, power + 1):
            for keys in combinations_with_replacement(self.laws, q):
                multinomial = math.factorial(q) / math.prod(map(math.factorial, Counter(keys).values()))
                total += stirling2(power, q) * multinomial * mean(*keys) * self.picked ** keys.count(0)
        return total

    def log_chances(self, k: FloatArray, value: Any = None) -> Bounded:
        """log P(k) for sorted `k`, over all nodes or for one with this `value`."""
        laws = self.laws
        if value is not None:
            (a,), (b,) = self._activity_and_attractiveness(np.array([value]))
            laws = {0: Constant(b), self.model.only_order(): Constant(a)}
        if self.size.is_large:
            return self._log_chances(k, laws)
        (below, here), (_, errors) = self._with_previous(k, laws)
        with np.errstate(invalid="ignore", over="ignore"):
            distance = self.size.of_chances(k, np.exp(below - here), laws[0])
        return here, np.where(np.isfinite(here), errors + distance, 0)

    def _with_previous(self, k: FloatArray, laws: Laws) -> Bounded:
        """`_log_chances` at k - 1 and at k."""
        needed = np.union1d((k - 1).clip(min=0), k)
        logs, errors = self._log_chances(needed, laws)
        places = np.searchsorted(needed, [k - 1, k])
        return np.where(np.array([k - 1, k]) < 0, -np.inf, logs[places]), errors[places]

    def _log_chances(self, k: FloatArray, laws: Laws, b_power: int = 0) -> Bounded:
        """log P(k) for large N, with each node weighted by ``b**b_power``."""
        parts, rate = independent_parts(laws), 0.0
        if isinstance(laws[0], Constant) and len(parts) > 1:  # the same Poisson count for all, which needs no mixture
            parts, rate = parts[1:], self.picked * float(laws[0].value)
        if len(parts) == 1 and self._is_poisson(parts[0]):
            logs, errors = self._poisson_chances(k, parts[0], b_power, rate)
        else:
            span = np.arange(k[-1] + 1)
            logs, errors = reduce(plus_count, (self._part_chances(span, part, b_power) for part in parts))
            if rate:
                logs, errors = plus_poisson(k, (logs, errors), rate)
            else:
                logs, errors = logs[k.astype(int)], errors[k.astype(int)]
        # A mean that is off by a small factor moves log P(k) by at most that times k plus the mean.
        inherited = self.mean_error * (k + self.picked + np.abs(logs).clip(max=1e300))
        return logs, np.where(np.isfinite(logs), errors + inherited, 0)

    def _is_poisson(self, part: Laws) -> bool:
        return list(part) == [0] or self.model.firings(self.t, order=max(part)).poisson_mean is not None

    def _part_chances(self, span: FloatArray, part: Laws, b_power: int) -> Bounded:
        """The law of the links that a node owes to one independent part of its variables."""
        if self._is_poisson(part):
            return self._poisson_chances(span, part, b_power)
        if len(part) > 1:
            levels = self._array_chances(len(span), part, b_power)
        elif self.clock.waits:
            levels = self._renewal_chances(len(span), *part.values())
        else:
            return _linear_mixture(part[max(part)], self.t, 0, self.t, span[-1]).log_mean(span)
        chances, errors = converged_on(self.clock, levels)
        chances = np.maximum(chances, errors / 100 + LEAST_CHANCE)  # rounding may leave it below 0
        return np.log(chances), np.log1p((errors + LEAST_CHANCE) / chances + 1e-12 + ROUNDING * span**1.5)

    def _poisson_chances(self, k: FloatArray, part: Laws, b_power: int, rate: float = 0.0) -> Bounded:
        """Poisson counts add up to one, with the sum of their means and a further `rate`."""
        slopes = {key: self.t if key else self.picked for key in part}
        weighted = b_power and 0 in part
        if len(part) > 1:
            means = np.sum([slopes[key] * law.values for key, law in part.items()], axis=0)
            law = Discrete(means, part[0].values if weighted else None)
            return _linear_mixture(law, 1, rate, math.inf, k[-1]).log_mean(k)
        mixture = _linear_mixture(part[max(part)], slopes[max(part)], rate, math.inf, k[-1])
        return mixture.log_mean(k, lambda s: exactly(mixture.axis.value(s))) if weighted else mixture.log_mean(k)

    def _renewal_chances(self, count: int, law: Law) -> Iterator[FloatArray]:
        """Ever finer values of the first `count` probabilities of the firings, under a law of activities."""
        check_time(SECONDS_PER_TERM * count * 3e4, *REFUSAL)
        check_memory(80_000 * count, *REFUSAL)
        mixture = _linear_mixture(law, self.t, 0, math.inf, count)  # whose rules follow the peaks of the counts
        for level in LEVELS:
            s, log_weights, _, _ = mixture.nodes(level)
            kept = log_weights > -37
            counts = counts_of(self.clock, mixture.axis.value(s[kept]), self.t, level)
            yield counts.chances(count, np.exp(log_weights[kept]))

    def _array_chances(self, count: int, arrays: Laws, b_power: int) -> Iterator[FloatArray]:
        """The same for several per-node arrays, whose counts are convolved node by node."""
        block = array_block(arrays)
        weights = block.weights * block.values.get(0, 1) ** b_power
        check_time(SECONDS_PER_TERM * len(weights) * count * (10 + count / 50) * (len(arrays) - 1), *REFUSAL)
        check_memory(64 * count**2, *REFUSAL)
        totals = np.add.outer(np.arange(count), np.arange(count)).ravel()
        for level in LEVELS:
            joint = np.zeros((count, count))  # of the last count and the sum of the others
            for chunk in chunks(len(weights), 512):
                *others, last = (self._counts(key, x[chunk], level) for key, x in block.values.items())
                tables = (counts.chances(count, np.eye(len(weights[chunk]))) for counts in others)
                joint += last.chances(count, reduce(_convolved_rows, tables).T * weights[chunk])
            yield np.bincount(totals, joint.ravel())[:count].astype(float)

    def _counts(self, key: int, values: FloatArray, level: int) -> Counts:
        return counts_of(self.clock, values, self.t, level) if key else PoissonCounts(values * self.picked)

    @cached_property
    def _neighbour_terms(self) -> Bounded:
        if not self.has_formulas:
            return over_nodes(self.model, lambda nodes: neighbour_terms(nodes.process(self.t)))
        terms = np.array(neighbour_terms(None if self.is_idle else Branching.of(self.model, self.t)), float)
        return terms, self.relative_error * (np.abs(terms) + np.array([0, terms[0] ** 2]))

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        (member, excess), (member_error, excess_error) = self._neighbour_terms
        (_, b), mean = self._activity_and_attractiveness(values), self.expected(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            value = np.where(member == np.inf, member, member + b * excess / mean.value)
            error = member_error + b * (excess_error + abs(excess) * mean.error / mean.value) / mean.value
            error = error + self.size.of_neighbours(mean.value, value)
        return Estimate(value, np.where(np.isfinite(value), error, 0), self.method)

    def neighbours(self, k: FloatArray) -> Bounded:
        """k_nn(k) = 1 + member + excess * <b * g(k - 1)> / (k * P(k)), in the terms of `neighbour_terms`."""
        (member, excess), (member_error, excess_error) = self._neighbour_terms
        if member == math.inf:
            return exactly(np.full(len(k), member))
        (below, here), (below_error, error) = self._with_previous(k, self.laws)
        with np.errstate(invalid="ignore", over="ignore"):  # where the second moment is infinite
            distance = self.size.of_chances(k, np.exp(below - here), self.laws[0])
            if not self.model.picks_uniformly:
                below, below_error = self._log_chances(k - 1, self.laws, b_power=1)
            ratio = np.exp(below - here) / k
            value = 1 + member + excess * ratio
            # A probability that is lost in its error leaves the ratio open.
            log_error = np.where(np.maximum(error, below_error) < 0.6, 2 * (below_error + error), np.inf) + distance
            from_chances = np.abs(excess) * ratio * np.expm1(log_error) if excess else 0
            errors = from_chances + member_error + excess_error * ratio + self.size.of_neighbours(k, value)
        return value, np.where(np.isfinite(value), errors + ROUNDING * value, 0)


def _linear_mixture(law: Law, slope: float, shift: float, trials: float, largest: float) -> Mixture:
    """Counts with the mean ``slope * x + shift``, for x under a `law`."""
    axis = axis_of(law)
    return Mixture(axis, lambda s: exactly(slope * axis.value(s) + shift), trials, largest)


def _convolved_rows(one: FloatArray, other: FloatArray) -> FloatArray:
    return np.array([np.convolve(*rows)[: one.shape[1]] for rows in zip(one, other, strict=True)])
