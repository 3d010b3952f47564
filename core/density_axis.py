"""A law with a density, in a coordinate in which its tails and singular ends are smooth.

The coordinate s is 0 at the median. Away from it the value grows as sinh(s), which makes a power-law tail an
exponential. Toward an end at which the density vanishes or diverges, the distance falls as exp(-|s|) instead.
"""

import math
import warnings
from functools import lru_cache

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import ContinuousLaw
from hypertempo.core.panels import (
    NODES,
    ROUNDING,
    WEIGHTS,
    Axis,
    Panels,
    Rule,
    exactly,
    integrate,
    joined,
    refine,
    subdivided,
)

FIRST_EDGES = np.array([0, 2, 6, 16, 40, 80.0])
FARTHEST = math.asinh(1e60)  # where an unbounded law is cut; the fifth power of that is still a float
CUT_MARGIN = 100  # covers what is cut from an integrand that falls at least as exp(-s / 100)
UNDERFLOW = -690
LOST = 1e-5  # of the probability; a law that misses more is refused
NARROW = 0.05  # a panel this short holds a step, a kink or a peak of the density
HISTOGRAM_BINS = 5000


class Side:
    """The part of a law between its median and one `end`, as a function of u = |s|."""

    def __init__(self, law: ContinuousLaw, median: float, scale: float, end: float) -> None:
        self.law, self.median, self.scale, self.end = law, median, scale, end
        self.direction, self.span = math.copysign(1, end - median), abs(end - median)
        self.reach = min(math.asinh(self.span / scale), FARTHEST)
        self.slope = min(scale / self.span, 1)
        self.is_cut = self.reach == FARTHEST
        self.is_logarithmic = self.is_singular = False
        if not self.is_cut:
            self._fit_end()

    def _fit_end(self) -> None:
        """log(density) = a + b log(d) + c d at a distance d from the end, for where floats cannot resolve d."""
        self.nearest = min(1e-6 * abs(self.end) or 1e-100 * self.span, 1e-3 * self.span)
        points = self.end - self.direction * self.nearest * np.array([1, 4, 16])
        distances = np.abs(self.end - points) / self.nearest
        self.fit = np.linalg.lstsq(self._terms(np.log(distances)), _log_density(self.law, points))[0]
        exponent = self.fit[1]
        self.is_logarithmic = not abs(exponent) < 1e-4
        self.is_singular = -1 < exponent < -1e-4
        if self.is_logarithmic:
            self.reach += max(500, 50 / (1 + exponent)) if self.is_singular else 500

    @staticmethod
    def _terms(logs: FloatArray) -> FloatArray:
        return np.column_stack((np.ones(len(logs)), logs, np.exp(logs)))

    def _log_shrinkage(self, u: FloatArray) -> FloatArray:
        """The logarithm of ``span / distance to the end``, which is ``1 + slope * expm1(u)``."""
        return np.log1p(self.slope * np.expm1(np.minimum(u, 600))) + np.maximum(u - 600, 0)

    def value(self, u: FloatArray) -> FloatArray:
        if self.is_logarithmic:  # measured from whichever is nearer, to keep its digits
            logs, step = self._log_shrinkage(u), self.direction * self.span
            x = np.where(logs < 1, self.median - step * np.expm1(-logs), self.end - step * np.exp(-logs))
        else:
            x = self.median + self.direction * self.scale * np.sinh(u)
        last = np.nextafter(self.end, self.median) if self.end else -self.direction * 1e-300
        return np.minimum(x, last) if self.direction > 0 else np.maximum(x, last)

    def coordinate(self, x: FloatArray) -> FloatArray:
        offset = np.abs(x - self.median)
        if self.is_logarithmic:
            u = np.log1p(offset / np.abs((self.direction * (self.end - x)).clip(min=0)) / self.slope)
        else:
            u = np.arcsinh(offset / self.scale)
        return np.minimum(u, self.reach)

    def log_weight(self, u: FloatArray) -> FloatArray:
        """The logarithm of the density of u."""
        logs = _log_density(self.law, self.value(u))
        if not self.is_logarithmic:
            return logs + np.log(self.scale * np.cosh(u))
        shrinkage = self._log_shrinkage(u)
        if self.is_singular:
            log_distances = math.log(self.span / self.nearest) - shrinkage
            logs[log_distances < 0] = self._terms(log_distances[log_distances < 0]) @ self.fit
        return logs + math.log(self.span * self.slope) + u - 2 * shrinkage


def _median_and_scale(law: ContinuousLaw) -> tuple[float, float]:
    """Roughly, as they only set the coordinate."""
    low, high = map(float, law.support)
    lower, median, upper = _quantiles(law, np.array([0.25, 0.5, 0.75]))
    scale = upper - lower
    for end, inward in ((low, 1), (high, -1)):
        if abs(median - end) < 1e-9 * abs(end) < (high - low) / 1e5:  # the law piles up within rounding of the end
            median = end + inward * 1e-5 * abs(end)
            scale = np.inf
    scale = min(scale, 2 * (median - low), 2 * (high - median))
    if not scale > 1e-13 * abs(median):
        raise HypertempoError(f"{law} is too narrow to be integrated in floats. Use a constant.")
    return median, scale


def _quantiles(law: ContinuousLaw, below: FloatArray) -> FloatArray:
    """Inexact ones will do, as they only place panels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return law.quantile(below)
    except (RuntimeError, ValueError):  # SciPy cannot invert a density whose scale is far from 1
        low, high = map(float, law.support)
        distances = np.geomspace(1e-60, 1e60, 1000)
        x = np.unique([centre + sign * distances for centre in (low, 0, high) for sign in (-1, 1)])
        x = x[(x > low) & (x < high)]
        masses = np.cumsum(np.exp(_log_density(law, x)) * np.gradient(x))
        return np.interp(below * masses[-1], masses, x)


def _log_density(law: ContinuousLaw, x: FloatArray) -> FloatArray:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # formulas overflow far out
        logs = law.log_density(x)
    return np.where(np.isfinite(logs), logs, -np.inf)


class DensityAxis(Axis):
    """The panels of a continuous law, found from its density and checked by their total probability.

    Attributes
    ----------
    all_edges : array
        `edges`, continued through tails whose probability underflows.
    """

    def __init__(self, law: ContinuousLaw) -> None:
        self.law, self.error = law, 0.0
        median, scale = _median_and_scale(law)
        low, high = map(float, law.support)
        self.sides = {-1: Side(law, median, scale, low), 1: Side(law, median, scale, high)}
        self.resolution = 2 * ROUNDING * (1 + abs(median) / scale)
        ends = [sign * np.append(FIRST_EDGES, np.inf).clip(max=side.reach) for sign, side in self.sides.items()]
        seeds = np.unique(ends)
        fine, error = self._resolved(seeds, 1e-13)
        if abs(fine.rule.weights.sum() - 1) > 1e-9:  # a narrow part of a mixture, perhaps
            tails = np.logspace(-9, -2, 15)
            quantiles = _quantiles(law, np.concatenate((tails, np.arange(1, 64) / 64, 1 - tails)))
            more = np.union1d(seeds, self.coordinate(quantiles[np.isfinite(quantiles)]))
            if (retried := self._resolved(more, 1e-13))[1] < error / 10:
                seeds, (fine, error) = more, retried
        if not error < LOST:
            mass = fine.rule.weights.sum()
            raise HypertempoError(f"The density of {law} cannot be integrated: it gives {mass:.7g} in place of 1.")
        # Halving toward a step leaves dozens of panels, of which only the shortest are needed.
        widths = np.pad(fine.high - fine.low, 1, constant_values=np.inf)
        shortest = widths[1:-1] <= np.minimum(1.5 * np.minimum(widths[:-2], widths[2:]), NARROW)
        panels, coarse_error = self._resolved(np.union1d(seeds, [fine.low[shortest], fine.high[shortest]]), 1e-8)
        if coarse_error > error + 1e-6:
            panels = fine
        self.error, self.all_edges = error, np.append(panels.low, panels.high[-1])
        held = np.flatnonzero(panels.rule.weights.any(axis=1))
        self.edges = self.all_edges[held[0] : held[-1] + 2]
        self.probes = self.value(subdivided(self.edges, 4))

    def _resolved(self, seeds: FloatArray, tolerance: float) -> tuple[Panels, float]:
        def one(row: IntArray, rule: Rule) -> tuple[FloatArray, FloatArray]:
            return exactly(np.ones(rule.s.shape))

        panels = joined(refine(one, self, seeds[None], tolerance, crowded=HISTOGRAM_BINS))
        masses, errors, _ = panels.integrals()
        return panels, abs(masses.sum() - 1) + errors.sum()

    def _by_side(self, method: str, signs: FloatArray, arguments: FloatArray) -> FloatArray:
        found = np.empty(np.shape(arguments))
        for side, chosen in ((self.sides[-1], signs < 0), (self.sides[1], signs >= 0)):
            if chosen.any():
                found[chosen] = getattr(side, method)(arguments[chosen])
        return found

    def value(self, s: FloatArray) -> FloatArray:
        return self._by_side("value", s, np.abs(s))

    def log_weight(self, s: FloatArray) -> FloatArray:
        """The logarithm of the density of the coordinate."""
        return self._by_side("log_weight", s, np.abs(s))

    def coordinate(self, x: FloatArray) -> FloatArray:
        offsets = x - self.sides[1].median
        with np.errstate(divide="ignore", over="ignore"):
            return np.sign(offsets) * self._by_side("coordinate", offsets, x)

    def middle(self, low: FloatArray, high: FloatArray) -> FloatArray:
        return (low + high) / 2

    def rule(self, low: FloatArray, high: FloatArray) -> Rule:
        length, ends = high - low, np.column_stack((low, high))
        margins = self.resolution * (1 + np.abs(ends))
        s = low[:, None] + length[:, None] * (1 + NODES) / 2
        # The end nodes lie just inside, on this panel's side of a step.
        s[:, [0, -1]] = ends + np.minimum(margins, length[:, None] / 1000) * [1, -1]
        logs = self.log_weight(s)
        density = np.exp(logs) * (logs > UNDERFLOW)
        margins[np.abs(ends) == FARTHEST] = CUT_MARGIN
        return Rule(s, self.value(s), density, density * length[:, None] * WEIGHTS, length, margins)

    def moment(self, k: int) -> tuple[float, float]:
        """The mean of ``x**k``, which may be infinite, and its error relative to the mean of ``abs(x)**k``."""
        rule = self.rule(self.edges[:-1], self.edges[1:])
        held = rule.s[rule.density > 0]
        ends, beyond, error = self.edges[[0, -1]], [], 0.0
        for i, sign in ((0, -1), (-1, 1)):
            if self.sides[sign].is_cut and abs(held[i]) > FIRST_EDGES[2]:
                ends[i] = held[i]
                remainder, remainder_error = self._beyond(held[i], k)
                beyond.append(sign**k * remainder)
                error += remainder_error
        if np.isinf(beyond).any():
            return math.inf, 0.0

        def power(row: IntArray, rule: Rule) -> tuple[FloatArray, FloatArray]:
            with np.errstate(over="ignore"):
                powers = np.where(row[:, None] == 0, rule.x, np.abs(rule.x)) ** k
            return exactly(powers.clip(-1e300, 1e300))

        edges = np.tile(self.edges.clip(*ends), (2, 1))
        (signed, size), errors = integrate(power, self, edges, 1e-14, crowded=HISTOGRAM_BINS)
        error += errors[0]
        value = signed + sum(beyond)
        return float(value) if abs(value) > error else 0.0, float(error / (size + np.abs(beyond).sum()))

    def _beyond(self, last: float, k: int) -> tuple[float, float]:
        """What a tail adds to a moment past the coordinate `last`, continued as a power law, and its error."""
        s = last * np.array([0.8, 0.9, 1])
        logs = self.log_weight(s) + k * np.log(np.abs(self.value(s)))
        with np.errstate(invalid="ignore"):
            nearer, decay = -np.diff(logs) / abs(last / 10)
        if not abs(nearer - decay) < 1e-2:
            return 0.0, CUT_MARGIN * math.exp(min(logs[-1], 600))
        if decay < 1e-6:
            return math.inf, 0.0
        remainder = math.exp(logs[-1]) / decay
        return remainder, remainder * min(1, (10 * abs(nearer - decay) + 10 * ROUNDING) / decay)


@lru_cache(maxsize=64)
def density_axis(law: ContinuousLaw) -> DensityAxis:
    return DensityAxis(law)
