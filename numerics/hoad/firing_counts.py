"""The law of the number r of firings, in floats, for an array of activities.

With G the generating function, each class gives

- ``moment(power)``, the factorial moment;
- ``generating(chance)``, which is log G, ``G'(1) - G'`` and ``G''`` at ``z = 1 - chance``. The first two keep their
  digits for a small chance. A column of chances, real or complex, gives a row for each;
- ``chances(count, weights)``, the weighted sums of the first `count` probabilities.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import erfc, gammaln, log1p, xlogy

from hypertempo.core.arrays import FloatArray
from hypertempo.core.clocks import Clock
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import ContinuousLaw
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.law_rules import axis_of, log_rule

INVERSION_ERROR = 1e-11  # what rounding leaves of a probability, or relative to a moment
TERMS = 160
DAMPING = 7.5


class PoissonCounts:
    def __init__(self, means: FloatArray) -> None:
        self.means, self.terms = means, len(means)

    def moment(self, power: int) -> FloatArray:
        return self.means**power

    def generating(self, chance: Any) -> tuple[Any, Any, Any]:
        logs = -self.means * chance
        return logs, -self.means * np.expm1(logs), self.means**2 * np.exp(logs)

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        r, means = np.arange(count), self.means[:, None]
        return weights @ np.exp(xlogy(r, means) - means - gammaln(r + 1))


class BinomialCounts:
    def __init__(self, activities: FloatArray, trials: Any) -> None:
        self.activities, self.trials = np.minimum(activities, 1), trials
        self.terms = 2 * np.broadcast(activities, trials).size

    def moment(self, power: int) -> FloatArray:
        return math.prod(self.trials - i for i in range(power)) * self.activities**power

    def generating(self, chance: Any) -> tuple[Any, Any, Any]:
        with np.errstate(divide="ignore"):
            one_trial = np.maximum(log1p(-self.activities * chance), -800)  # so that no trials times it is 0
        first = -self.moment(1) * np.expm1(np.maximum(self.trials - 1, 0) * one_trial)
        second = self.moment(2) * np.exp(np.maximum(self.trials - 2, 0) * one_trial)
        return self.trials * one_trial, first, second

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        from scipy.stats import binom

        return weights @ binom.pmf(np.arange(count), self.trials, self.activities[:, None])


class RenewalCounts:
    """By inverting Laplace transforms in the span ``a * t``, which are rational in that of the waits.

    The Bromwich integral is summed as a Fourier series with a smooth filter. One series serves an octave of spans.
    It holds the inverse transform as a matrix, and the transforms of the first wait, of a wait, and 1 less that.
    """

    def __init__(self, activities: FloatArray, t: Any, clock: Clock, level: int) -> None:
        if not isinstance(clock.waits, ContinuousLaw):
            raise HypertempoError("Numbers need waits with a density, as atoms make the counts jump. Simulate instead.")
        spans, self.size, self.terms = np.ravel(activities * t), len(activities), 20 * (len(activities) + TERMS)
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

    def moment(self, power: int) -> FloatArray:
        values = np.zeros(self.size)
        for among, inverse, first, wait, survival in self.series:
            values[among] = (inverse @ (first / survival * (wait / survival) ** (power - 1))).real
        return math.factorial(power) * values.clip(min=0)

    def generating(self, chance: Any) -> tuple[Any, Any, Any]:
        half = self._half_series(chance)
        if np.iscomplexobj(chance):
            some, first, second = (half + self._half_series(chance.conj()).conj()) / 2
        else:
            some, first, second = half.real.clip(min=0)
            some = some.clip(max=1 - 1e-15)
        return log1p(-some), first, second

    def _half_series(self, chance: Any) -> Any:
        """1 - G, G'(1) - G' and G'', from the terms with Im s >= 0. The others are conjugates, for a real chance."""
        values = np.zeros((3, len(chance), self.size), complex)
        for among, inverse, first, wait, survival in self.series:
            renewal = 1 / (survival + chance * wait)  # 1 / (1 - z * wait), the sum over the number of waits
            some = first * chance * renewal
            decrease = some * wait * (renewal + 1 / survival)
            values[..., among] = np.array([some, decrease, 2 * first * survival * wait * renewal**3]) @ inverse.T
        return values

    def chances(self, count: int, weights: FloatArray) -> FloatArray:
        at_least = np.zeros((*weights.shape[:-1], count + 1))
        at_least[..., 0] = weights.sum(axis=-1)
        for among, inverse, first, wait, _ in self.series:
            at_least[..., 1:] += ((weights[..., among] @ inverse * first) @ np.vander(wait, count, True)).real
        return -np.diff(at_least)


Counts = PoissonCounts | BinomialCounts | RenewalCounts


def counts_of(clock: Clock, activities: FloatArray, t: Any, level: int) -> Counts:
    if clock.waits:
        return RenewalCounts(activities, t, clock, level)
    if clock.resolution:
        return BinomialCounts(activities, t)
    return PoissonCounts(activities * t)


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
