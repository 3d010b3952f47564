"""The law of the number r of firings, in floats, for an array of activities.

With G the generating function, each class gives ``logs(y)``: log G and ``log(G' / (G * mean))`` at ``z = exp(-y)``;
``derivative(power, y)``: ``z**power`` times that derivative of G, over G, which at y = 0 is a factorial moment; and
``chances(count, weights)``: the weighted sums of the first `count` probabilities.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import erfc, gammaln, xlog1py, xlogy

from hypertempo.core.arrays import FloatArray
from hypertempo.core.clocks import Clock
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import ContinuousLaw
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.quadrature import axis_of, log_rule

INVERSION_ERROR = 1e-11  # what rounding leaves of a probability, or relative to a moment
TERMS = 160
DAMPING = 7.5


class PoissonCounts:
    def __init__(self, activities: FloatArray, t: float) -> None:
        self.activities, self.t = activities, t

    def logs(self, y: float) -> tuple[FloatArray, Any]:
        return self.activities * (self.t * math.expm1(-y)), None

    def derivative(self, power: int, y: float = 0) -> FloatArray:
        return (self.activities * (self.t * math.exp(-y))) ** power

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        return weights @ poisson_table(self.activities * self.t, count)


class BinomialCounts:
    def __init__(self, activities: FloatArray, t: float) -> None:
        self.activities, self.t = np.minimum(activities, 1), t

    def _step(self, y: float) -> FloatArray:
        """log G for one step."""
        reaching = -self.activities * math.expm1(-y)
        with np.errstate(divide="ignore"):
            logs, near = np.log1p(-reaching), reaching > 0.5
            logs[near] = np.logaddexp(np.log1p(-self.activities[near]), np.log(self.activities[near]) - y)
        return logs

    def logs(self, y: float) -> tuple[FloatArray, Any]:
        step = self._step(y)
        return self.t * step, -step

    def derivative(self, power: int, y: float = 0) -> FloatArray:
        return math.perm(int(self.t), power) * (self.activities * np.exp(-y - self._step(y))) ** power

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        r, a = np.arange(count).clip(max=self.t), self.activities[:, None]
        ways = np.append(0, np.cumsum(np.log(self.t - r[:-1], where=r[:-1] < self.t, out=np.full(count - 1, -np.inf))))
        return weights @ np.exp(ways - gammaln(r + 1) + xlogy(r, a) + xlog1py(self.t - r, -a))


class RenewalCounts:
    """By inverting Laplace transforms in the span ``a * t``, which are rational in that of the waits.

    The Bromwich integral is summed as a Fourier series with a smooth filter. One series serves an octave of spans.
    """

    def __init__(self, activities: FloatArray, t: float, clock: Clock, level: int) -> None:
        if not isinstance(clock.waits, ContinuousLaw):
            raise HypertempoError("Numbers need waits with a density, as atoms make the counts jump. Simulate instead.")
        spans, self.size = activities * t, len(activities)
        octaves = np.where(spans > 1e-200, 2.0 ** np.frexp(spans)[1], 0)
        self.series = []
        for end in np.unique(octaves[octaves > 0]).tolist():
            s, wait, survival = _transform(clock.waits, end, level)
            among = np.flatnonzero(octaves == end)
            check_memory(40 * self.size * len(s), "The renewals of so many activities", "Give them as a law.")
            taper = erfc(11 * (np.arange(len(s)) / len(s) - 0.5)) / 2
            taper[0] /= 2
            inverse = np.exp(spans[among, None] * s) * (taper / (2 * end * s))
            self.series.append((among, inverse, survival / s if clock.in_equilibrium else wait, wait, survival))
        self.mean = self._inverted(lambda first, wait, survival: first / survival)

    def _inverted(self, transform: Callable[..., Any]) -> FloatArray:
        """`transform` gives s times a Laplace transform, from those of the first wait, a wait, and 1 less that."""
        values = np.zeros(self.size)
        for among, inverse, *transforms in self.series:
            values[among] = (inverse @ transform(*transforms)).real
        return values.clip(min=0)

    def _unscaled(self, power: int, y: float) -> FloatArray:
        """That derivative of G, or 1 - G for the power 0."""
        reaching = -math.expm1(-y)

        def transform(first: Any, wait: Any, survival: Any) -> Any:
            denominator = survival + reaching * wait
            if power == 0:
                return reaching * first / denominator
            return math.factorial(power) * first * survival / denominator**2 * (wait / denominator) ** (power - 1)

        return self._inverted(transform)

    def logs(self, y: float) -> tuple[FloatArray, Any]:
        logs = np.log1p(-self._unscaled(0, y).clip(max=1 - 1e-15))
        biased = np.divide(self._unscaled(1, y), self.mean, out=np.ones(self.size), where=self.mean > 0)
        return logs, np.log(biased.clip(1e-300, 1)) - logs

    def derivative(self, power: int, y: float = 0) -> FloatArray:
        if power == 0:
            return np.ones(self.size)
        return math.exp(-power * y) * self._unscaled(power, y) / (1 - self._unscaled(0, y)).clip(min=1e-15)

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        at_least = np.zeros((*weights.shape[:-1], count + 1))
        at_least[..., 0] = weights.sum(axis=-1)
        for among, inverse, first, wait, _ in self.series:
            at_least[..., 1:] += ((weights[..., among] @ inverse * first) @ np.vander(wait, count, True)).real
        return -np.diff(at_least)


Counts = PoissonCounts | BinomialCounts | RenewalCounts


def counts_of(clock: Clock, activities: FloatArray, t: float, level: int) -> Counts:
    if clock.waits:
        return RenewalCounts(activities, t, clock, level)
    return BinomialCounts(activities, t) if clock.resolution else PoissonCounts(activities, t)


def poisson_table(means: FloatArray, count: int) -> FloatArray:
    """A row of probabilities for each mean."""
    k = np.arange(count)
    return np.exp(xlogy(k, means[:, None]) - means[:, None] - gammaln(k + 1))


@lru_cache(maxsize=2048)
def _transform(waits: ContinuousLaw, end: float, level: int) -> tuple[Any, Any, Any]:
    """Points s of a series with the period ``4 * end``, the transform of the waits there, and 1 less that."""
    low, median, high = waits.quantile(np.array([0.25, 0.5, 0.75]))
    # Regular waits make the counts oscillate, with period 1, until their spread has added up.
    oscillations = min(end, 5 * (median / (high - low)) ** 2)
    terms = max(TERMS, int(16 * oscillations)) * 2**level
    check_memory(100 * terms**2, "The renewals of waits this regular", "Choose a shorter time, or simulate.")
    s = (DAMPING + level / 4 + 0.5j * np.pi * np.arange(terms)) / end  # the level moves the aliasing error too
    axis, edges = axis_of(waits), np.linspace(0, 1.5 * end, terms // 5)
    least, greatest = map(float, waits.support)
    cuts = axis.coordinate(edges[(edges > least) & (edges < greatest)])
    coordinates, log_weights = log_rule(axis, min(level, 1), cuts=cuts)
    lengths, weights = axis.value(coordinates), np.exp(log_weights)
    short = lengths < edges[-1]  # a longer wait may as well be infinite
    linear = lengths * abs(s[-1]) < 1e-7
    waved = short & ~linear & (weights > 1e-25 * weights[short].sum())
    change = np.expm1(-s[:, None] * lengths[waved]) @ weights[waved]
    change += s * (s / 2 * (weights[linear] @ lengths[linear] ** 2) - weights[linear] @ lengths[linear])
    return s, weights[short].sum() + change, weights[~short].sum() - change
