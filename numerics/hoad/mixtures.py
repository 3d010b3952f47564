"""Mixtures of Poisson and binomial laws, in logarithms, so that far tails keep their relative accuracy."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.law import Law
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.panels import ROUNDING
from hypertempo.numerics.hoad.curves import Bounded, Curve
from hypertempo.numerics.hoad.quadrature import LEVELS, axis_of, converged, log_rule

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


def log_plus_poisson(k: FloatArray, log_chances: FloatArray, rate: float) -> FloatArray:
    """The law of a count with the given chances from 0 on, plus an independent Poisson count."""
    if not rate:
        return np.append(log_chances, -np.inf)[np.minimum(k.astype(int), len(log_chances))]
    counts, span = np.arange(len(log_chances)), np.arange(k[-1] + 1)
    poisson = np.append(xlogy(span, rate) - rate - gammaln(span + 1), -np.inf)  # the last is for negative counts
    return _log_sums(k, lambda k, which: log_chances[which] + poisson[np.maximum(k.astype(int) - counts[which], -1)])


def exponentiated(logs: FloatArray, errors: FloatArray) -> Bounded:
    """Probabilities from their logarithms."""
    with np.errstate(divide="ignore"):
        return np.exp(logs), np.exp(np.minimum(logs + errors + np.log(-np.expm1(-errors)), 0))


def check_degrees(count: float, largest: float) -> None:
    what, remedy = f"Summing {count:,.0f} degrees up to {largest:,.0f}", "Choose fewer or smaller ones with k=."
    check_time(SECONDS_PER_TERM * count * (500 + math.sqrt(largest)), what, remedy)
    check_memory(100 * count + 40 * largest, what, remedy)


class Mixture:
    """Binomial or Poisson counts whose mean is a `curve` on a law, resolved up to the count `largest`."""

    def __init__(self, law: Law, curve: Curve, trials: float, largest: float) -> None:
        self.axis, self.curve, self.trials, self.largest = axis_of(law), curve, trials, largest
        self.cuts = curve.cuts
        self._nodes: dict[int, tuple[FloatArray, ...]] = {}

    def add_cuts(self, *cuts: FloatArray) -> None:
        """Where a factor of `log_mean` is not smooth."""
        self.cuts = np.unique(np.concatenate((self.cuts, *cuts)))

    def _stretch(self, s: FloatArray) -> FloatArray:
        """A coordinate in which every peak up to `largest` has the same width."""
        means = self.curve.at(s)[0].clip(0, min(self.largest + 15 * math.sqrt(self.largest) + 60, self.trials))
        if self.trials in (0, math.inf):
            return np.sqrt(means)
        return math.sqrt(self.trials) * np.arcsin(np.sqrt(means / self.trials))

    def nodes(self, level: int) -> tuple[FloatArray, ...]:
        """Coordinates, the logarithms of their weights, and their means with errors."""
        if level not in self._nodes:
            s, log_weights = log_rule(self.axis, level, self._stretch, self.cuts)
            self._nodes[level] = s, log_weights, *self.curve.at(s)
        return self._nodes[level]

    def _sum(self, k: FloatArray, means: FloatArray, log_weights: FloatArray, fixed: int) -> FloatArray:
        remaining = max(1 - fixed / self.trials, 0) if fixed else 1
        return log_binomial_mixture(k, self.trials - fixed, means * remaining, log_weights)

    def levels(
        self, k: FloatArray, factor: Callable[[FloatArray], Bounded] | None = None, fixed: int = 0
    ) -> Iterator[FloatArray]:
        """Ever finer values of `log_mean`."""
        for level in LEVELS:
            s, log_weights, means, _ = self.nodes(level)
            yield self._sum(k, means, log_weights + _log(factor(s)[0] if factor else 1), fixed)

    def log_rounding(self, k: FloatArray) -> FloatArray:
        k = k.clip(min=0)
        per_count = math.log1p(self.trials) if self.trials < math.inf else 0
        return ROUNDING * (1 + gammaln(k + 1) + k * per_count) + 10 * self.axis.error

    def log_mean(self, k: FloatArray, factor: Callable[[FloatArray], Bounded] | None = None, fixed: int = 0) -> Bounded:
        """The logarithm of the mean of ``factor * P(k)``, for sorted `k`, with `fixed` trials left out.

        Its error is the logarithm of ``1 + relative error``.
        """
        logs, errors = converged(self.levels(k, factor, fixed), self.log_rounding(k))
        s, log_weights, means, mean_errors = self.nodes(0)
        factors, factor_errors = factor(s) if factor else (1, np.zeros(1))
        parts = [np.full(len(k), -np.inf)]
        if factor_errors.any():
            parts.append(self._sum(k, means, log_weights + _log(factor_errors), fixed))
        if mean_errors.any():  # the derivative by the mean is P(k - 1) - P(k), with one trial fewer
            log_errors = log_weights + _log(factors) + _log(mean_errors)
            parts += [self._sum(count, means, log_errors, fixed + 1) for count in (k - 1, k)]
        finite = np.isfinite(logs)
        errors[finite] += np.logaddexp(0, np.logaddexp.reduce(parts)[finite] - logs[finite])
        return logs, np.where(finite, errors, 0)


def _log(x: FloatArray | float) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.log(x)
