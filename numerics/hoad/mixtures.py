"""Mixtures of Poisson and binomial laws, in logarithms, so that far tails keep their relative accuracy."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.panels import ROUNDING, Axis
from hypertempo.numerics.hoad.law_rules import log_rule
from hypertempo.numerics.hoad.refinement import LEVELS, TOLERANCE, Bounded, converged

Curve = Callable[[FloatArray], Bounded]  # a function of a law's coordinate

SECONDS_PER_TERM = 2e-8
BLOCK = 128
NEGLIGIBLE = 50  # in logarithms


def _log_sums(k: FloatArray, log_terms: Callable[[FloatArray, IntArray | slice], FloatArray]) -> FloatArray:
    """The logarithm of the sum of all terms, for each of the sorted `k`.

    The ratio of two terms is monotone in k. So one that is negligible beside another at both ends of a
    block of k is negligible throughout, and a block needs only the few terms near its own peak.
    """
    sums = np.empty(len(k))
    for start in range(0, len(k), BLOCK):
        block = k[start : start + BLOCK, None]
        ends = log_terms(block[[0, -1]], slice(None))
        needed = np.flatnonzero((ends > ends[:, [ends[0].argmax()]] - NEGLIGIBLE).any(axis=0))
        terms = log_terms(block, needed)
        peak = terms.max(axis=1, initial=-1e300)
        with np.errstate(divide="ignore"):
            sums[start : start + BLOCK] = peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1))
    return sums


def log_poisson_mixture(k: FloatArray, rates: FloatArray, log_weights: FloatArray) -> FloatArray:
    offsets = log_weights - rates
    return _log_sums(k, lambda k, which: xlogy(k, rates[which]) + offsets[which]) - gammaln(k + 1)


def log_binomial_mixture(k: FloatArray, trials: float, means: FloatArray, log_weights: FloatArray) -> FloatArray:
    """Poisson if `trials` is infinite. Counts that cannot occur are allowed."""
    logs, possible = np.full(len(k), -np.inf), (k >= 0) & (k <= trials)
    if not possible.any():
        return logs
    k = k[possible]
    if trials == math.inf:
        logs[possible] = log_poisson_mixture(k, means, log_weights)
        return logs
    chances = (means / (trials or 1)).clip(0, 1)

    def log_terms(k: FloatArray, which: IntArray | slice) -> FloatArray:
        return xlogy(k, chances[which]) + xlog1py(trials - k, -chances[which]) + log_weights[which]

    # A difference of log-factorials would lose every digit when the trials are the sets of a large hypergraph.
    falling = np.append(0, np.cumsum(np.log1p(-np.arange(k[-1]) / trials)))[k.astype(int)]
    logs[possible] = _log_sums(k, log_terms) + xlogy(k, trials) + falling - gammaln(k + 1)
    return logs


def _log_convolution(one: FloatArray, other: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):
        logs = np.log(np.convolve(np.exp(one), np.exp(other))[: len(one)])
        for k in np.flatnonzero(logs < -600):  # where products underflow
            terms = one[: k + 1] + other[k::-1]
            peak = terms.max(initial=-1e300)
            logs[k] = peak + np.log(np.exp(terms - peak).sum())
    return logs


def plus_count(one: Bounded, other: Bounded) -> Bounded:
    """The law of a sum of two independent counts, from the logarithms of their chances at 0, 1, 2 and on."""
    check_time(SECONDS_PER_TERM * len(one[0]) ** 2 / 10, "This degree distribution", "Lower k or t.")
    return _with_error(_log_convolution(one[0], other[0]), _log_convolution(_upper(one), _upper(other)))


def plus_poisson(k: FloatArray, count: Bounded, rate: float) -> Bounded:
    """`plus_count` at the sorted `k`, for a Poisson count. That is log-concave, so only terms near the peak count."""
    span = np.arange(len(count[0]))
    poisson = np.append(xlogy(span, rate) - rate - gammaln(span + 1), -np.inf)  # the last is for negative counts

    def summed(logs: FloatArray) -> FloatArray:
        return _log_sums(k, lambda k, which: logs[which] + poisson[np.maximum(k.astype(int) - span[which], -1)])

    logs, errors = _with_error(summed(count[0]), summed(_upper(count)))
    return logs, errors + ROUNDING * gammaln(k + 1)


def _upper(count: Bounded) -> FloatArray:
    return count[0] + count[1]


def _with_error(logs: FloatArray, upper: FloatArray) -> Bounded:
    with np.errstate(invalid="ignore"):
        return logs, np.where(np.isfinite(logs), np.abs(upper - logs) + ROUNDING * (1 + np.abs(logs)), 0)


def check_degrees(count: float, largest: float) -> None:
    what, remedy = f"Summing {count:,.0f} degrees up to {largest:,.0f}", "Choose fewer or smaller ones with k=."
    check_time(SECONDS_PER_TERM * count * (500 + math.sqrt(largest)), what, remedy)
    check_memory(100 * count + 40 * largest, what, remedy)


class Mixture:
    """Binomial counts, or Poisson ones if `trials` is infinite, whose `mean` varies over a law.

    Its rules resolve every count up to `largest`. `cuts` are the coordinates at which an integrand may not be smooth.
    """

    def __init__(self, axis: Axis, mean: Curve, trials: float, largest: float, cuts: FloatArray | None = None) -> None:
        self.axis, self.mean, self.trials, self.largest, self.cuts = axis, mean, trials, largest, cuts
        self._nodes: dict[int, tuple[FloatArray, ...]] = {}

    def _stretch(self, s: FloatArray) -> FloatArray:
        """The variance-stabilising transform of the mean, in which every peak has the same width."""
        means = self.mean(s)[0].clip(0, min(self.largest + 15 * math.sqrt(self.largest) + 60, self.trials))
        if self.trials in (0, math.inf):
            return np.sqrt(means)
        return math.sqrt(self.trials) * np.arcsin(np.sqrt(means / self.trials))

    def nodes(self, level: int) -> tuple[FloatArray, ...]:
        """Coordinates, the logarithms of their weights, and their means with errors."""
        if level not in self._nodes:
            s, log_weights = log_rule(self.axis, level, self._stretch, self.cuts)
            self._nodes[level] = s, log_weights, *self.mean(s)
        return self._nodes[level]

    def _sum(self, k: FloatArray, level: int, factors: FloatArray, fixed: int) -> FloatArray:
        _, log_weights, means, _ = self.nodes(level)
        if fixed:
            means = means * max(1 - fixed / self.trials, 0)
        with np.errstate(divide="ignore"):
            return log_binomial_mixture(k, self.trials - fixed, means, log_weights + np.log(factors))

    def log_mean(self, k: FloatArray, factor: Curve = lambda s: (np.ones(1), np.zeros(1)), fixed: int = 0) -> Bounded:
        """The logarithm of the mean of ``factor * P(k)``, for sorted `k`, with `fixed` trials left out.

        Its error is the logarithm of ``1 + relative error``.
        """
        counts = k.clip(min=0)
        per_count = math.log1p(self.trials) if self.trials < math.inf else 0
        rounding = ROUNDING * (1 + gammaln(counts + 1) + counts * per_count) + 10 * self.axis.error
        levels = (self._sum(k, level, factor(self.nodes(level)[0])[0], fixed) for level in LEVELS)
        logs, errors = converged(levels, rtol=0, atol=TOLERANCE + rounding)

        s, _, _, mean_errors = self.nodes(0)
        factors, factor_errors = factor(s)
        inherited = [np.full(len(k), -np.inf)]
        if factor_errors.any():
            inherited.append(self._sum(k, 0, factor_errors, fixed))
        if mean_errors.any():  # the derivative by the mean is P(k - 1) - P(k), with one trial fewer
            inherited += [self._sum(count, 0, factors * mean_errors, fixed + 1) for count in (k - 1, k)]
        finite = np.isfinite(logs)
        errors[finite] += np.logaddexp(0, np.logaddexp.reduce(inherited)[finite] - logs[finite])
        return logs, np.where(finite, errors + rounding, 0)
