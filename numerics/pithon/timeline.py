"""Linear equations in time, ``dx/dt = (A + r(t) B) x``, which both the moments and the law of the states obey.

They are advanced by uniformisation: the Taylor series of ``exp(fastest * t) x``, whose terms are positive, so that
the smallest entry of x has as many digits as the largest. A relative error then never grows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy.special import comb

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_time
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.rhythms import NO_RHYTHM
from hypertempo.numerics.pithon.request import ROUNDING

FORGETTING_TIMES = 40  # how far back the first attempt starts
SETTLED = 1e-11  # the relative gap between the solutions from two extreme starts
UNDERFLOW = 1e-290
GAUSS_RULES = legendre.leggauss(10), legendre.leggauss(7)  # their difference is taken as the error of the first

Gains = Callable[[FloatArray, FloatArray], FloatArray]


class System(Protocol):
    """The equations of some links. No entry of x decays faster than `fastest`, and one product takes `seconds`."""

    seconds: float

    @property
    def fastest(self) -> float: ...

    def steady(self) -> tuple[FloatArray, float]:
        """The solution without a rhythm or presence, and a bound on its relative error."""

    def extremes(self) -> list[FloatArray]:
        """x where no link is active, and where all are."""

    def deactivated(self, x: FloatArray, absent: BoolArray) -> FloatArray:
        """x once the `absent` links are made inactive."""

    def gains(self, absent: BoolArray) -> Gains:
        """``dx/dt + fastest * x`` as a function of x and of ``x * r / peak``, while those links stay so."""


def varies_in_time(model: LinkProcess) -> bool:
    return model.rhythm is not None or model.presence is not None


def checked_times(model: LinkProcess, t: Any) -> FloatArray | None:
    """The times that `t` gives, in a row. None stands for the mean over time, and for any time of a steady model."""
    if t is None:
        if model.presence is not None:
            raise HypertempoError("Presence does not repeat, so there is no mean over time. Give a time, as in t=0.")
        return None
    times = np.asarray(t)
    if times.dtype.kind not in "iufO" or not times.size or not all(map(_is_time, times.flat)):
        raise HypertempoError(f"t must be a finite number, or an array of them, not {t!r:.60}.")
    return times.astype(float).ravel() if varies_in_time(model) else None


def _is_time(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except TypeError:
        return False


def series_terms(model: LinkProcess, times: FloatArray | None, delays: Sequence[float], fastest: float) -> float:
    """A rough forecast of the products that `Timeline.observe` takes, if each reading looks `delays` ahead."""
    density, readings, length = 2 * fastest, 1, 0.0
    if varies_in_time(model):
        length = 2 * FORGETTING_TIMES / model.forgetting_rate
        readings = 1 if times is None else len(times)
        reach = math.inf if model.presence else float(model.rhythm.period)  # type: ignore[union-attr]
        length += reach if times is None else min(reach, np.ptp(times), length * (readings - 1))
    if model.rhythm is not None:
        density += 16 * len(model.rhythm.table.ceilings) / float(model.rhythm.period)
        if times is None:
            readings = 17 * len(_panels(model, delays, fastest))
    return density * length + readings * (15 + sum(30 + density * gap for gap in np.diff([0, *delays])))


def _panels(model: Any, delays: Sequence[float], fastest: float) -> FloatArray:
    """Edges that cut a period into panels on which a reading is smooth. They crowd toward each jump of r."""
    origin, edges, *_ = model.rhythm.table
    period, cuts = edges[-1], edges[:-1:8]
    if model.rhythm.formula is None:
        steps = 2.0 ** np.arange(max(math.log2(fastest * np.diff(edges).max()), 0)) / fastest
        cuts = np.add.outer(edges[:-1], [0, *steps, *(-steps if delays else [])])
    return origin + np.unique([0, *(np.subtract.outer(cuts, [0, *delays]) % period).flat, period])


class Timeline:
    """A model's rhythm and presence, for some of its `links`.

    `times` are those that were asked for, on a clock that keeps them small and so exact. All methods use that clock.
    """

    def __init__(self, model: LinkProcess, links: IntArray, times: FloatArray | None) -> None:
        self._model, self._links, self._is_mean = model, links, times is None
        self._table = NO_RHYTHM if model.rhythm is None else model.rhythm.table
        self.peak = 1.0 if model.rhythm is None else model.rhythm.extremes[1][1]
        self._terms = 0  # of all series so far, each of which adds its rounding
        self._gains: Any = lru_cache(2)(lambda system, absent: system.gains(np.frombuffer(absent, bool)))
        self.times, self._changes, zero = np.zeros(1), np.empty(0), 0.0
        if times is not None:
            zero = times.min()
            self.times = times - zero if model.presence else (times - zero) % self._table.edges[-1]
        self._origin = (self._table.origin - zero) % self._table.edges[-1]
        if model.presence is not None:
            absences = model.presence.absences(-math.inf)
            own = np.isin(absences.links, links) & (absences.changes != 0)
            self._changes, self._steps = absences.times[own] - zero, absences.changes[own]
            self._changed, self._absent = np.searchsorted(links, absences.links[own]), absences.absent[links]
        # Each piece of r / peak in powers of a variable that runs from -1 to 1.
        degrees = np.arange(self._table.coefficients.shape[1])
        to_powers = np.array([np.pad(chebyshev.cheb2poly(1.0 * (degrees == k)), (0, degrees[-1] - k)) for k in degrees])
        self._powers = self._table.coefficients @ to_powers / self.peak
        self._binomials = comb(degrees, degrees[:, None])

    def absent(self, now: float) -> BoolArray:
        if self._model.presence is None:
            return np.zeros(len(self._links), bool)
        past = np.searchsorted(self._changes, now, side="right")
        return self._absent + np.bincount(self._changed[:past], self._steps[:past], len(self._links)) > 0

    def relative_rhythm(self, now: float) -> float:
        """r as a share of its peak."""
        return max(self._polynomial(now, 0.0)[0], 0.0)

    def observe(
        self, system: System, read: Callable[[FloatArray, float], FloatArray], delays: Sequence[float]
    ) -> tuple[FloatArray, FloatArray]:
        """``read(x, now)`` at each of `times`, or its mean over time, and the errors if it only adds entries of x."""
        if not varies_in_time(self._model):
            x, relative = system.steady()
            values = read(x, 0.0)[None]
            return values, values * (relative + 10 * ROUNDING * self._terms)
        if self._is_mean:  # Gauss quadrature over a period, with a row of the result for each rule
            edges = _panels(self._model, delays, system.fastest)
            half = np.diff(edges)[:, None] / 2
            times = np.concatenate([(edges[:-1, None] + half * (1 + nodes)).ravel() for nodes, _ in GAUSS_RULES])
            weights = np.concatenate([(half * weights).ravel() for _, weights in GAUSS_RULES]) / np.ptp(edges)
            rows = np.repeat([0, 1], [half.size * len(nodes) for nodes, _ in GAUSS_RULES])
        else:
            times, weights, rows = self.times, np.ones(len(self.times)), np.arange(len(self.times))
        sums: dict[int, Any] = dict.fromkeys(range(rows.max() + 1), 0.0)
        relative = 0.0
        for i, x, gap in self._solutions(system, times):
            sums[int(rows[i])] += weights[i] * read(x, times[i])
            relative = max(relative, gap)
        values = np.array(list(sums.values()))
        errors = values * (10 * relative + ROUNDING * self._terms) + UNDERFLOW
        return (values[:1], errors[:1] + np.abs(values[0] - values[1])) if self._is_mean else (values, errors)

    def _solutions(self, system: System, times: FloatArray) -> Iterator[tuple[int, FloatArray, float]]:
        """For each time in rising order: its place, x, and the relative gap that the start may have left in x."""
        form = self._model.voter_rule.floats  # type: ignore[union-attr]
        memory, now = FORGETTING_TIMES / (form.rate * form.redraw)[self._links].min(), -math.inf
        x, gap = np.empty(0), math.inf
        for i in np.argsort(times).tolist():
            if times[i] - now < 2 * memory:
                x = self.evolve(system, x, now, times[i] - now)
            else:
                gap = math.inf
            while not gap < SETTLED:  # start further back until the two extreme starts agree
                x, other = (self.evolve(system, start, times[i] - memory, memory) for start in system.extremes())
                gap = np.max(np.abs(x - other) / (np.abs(x) + UNDERFLOW / SETTLED))
                if not gap < SETTLED:
                    memory *= 2
            now = times[i]
            yield i, self._deactivated(system, x, self.absent(now)), gap

    def evolve(
        self, system: System, x: FloatArray, start: float, length: float, after: Callable[..., Any] = np.asarray
    ) -> FloatArray:
        """x a time `length` after `start`. The linear map `after` follows each jump of the state."""
        cuts, period = self._changes - start, self._table.edges[-1]
        pieces = 0 if self._model.rhythm is None else length / period * len(self._powers)
        terms = self._terms + system.fastest * length + 10 * pieces
        check_time(terms * system.seconds, "Following the equations in time", 'Use method="walks", or a shorter time.')
        if self._model.rhythm is not None:
            periods = period * np.arange(length // period + 2) - (start - self._origin) % period
            cuts = np.append(cuts, np.add.outer(periods, self._table.edges[:-1]))
        # A varying r makes terms of both signs, which must stay small.
        longest = (200 if self._powers.shape[1] == 1 else 20) / system.fastest
        for first, last in pairwise(np.unique([0, *cuts[(cuts > 0) & (cuts < length * (1 - ROUNDING))], length])):
            absent = self.absent(start + (first + last) / 2)
            gains = self._gains(system, absent.tobytes())
            x = after(self._deactivated(system, x, absent))
            steps = math.ceil((last - first) / longest)
            width = (last - first) / steps
            for step in range(steps):
                rhythm = self._polynomial(start + first + step * width, width)
                x = self._series(gains, after, x, rhythm, width, system.fastest * width)
        return after(self._deactivated(system, x, self.absent(start + length)))

    def _deactivated(self, system: System, x: FloatArray, absent: BoolArray) -> FloatArray:
        return system.deactivated(x, absent) if absent.any() else x

    def _polynomial(self, start: float, width: float) -> FloatArray:
        """The coefficients of r / peak at ``start + width * s``, in powers of s."""
        edges, degrees = self._table.edges, np.arange(self._powers.shape[1])
        middle = (start + width / 2 - self._origin) % edges[-1]
        piece = np.searchsorted(edges[1:-1], middle, side="right")
        scale = 2 / (edges[piece + 1] - edges[piece])
        first = scale * (middle - width / 2 - edges[piece]) - 1
        shifted = self._binomials * first ** np.maximum(degrees - degrees[:, None], 0)
        return shifted @ self._powers[piece] * (scale * width) ** degrees

    def _series(
        self, gains: Gains, after: Callable[..., Any], x: FloatArray, rhythm: FloatArray, width: float, jumps: float
    ) -> FloatArray:
        """One step of the Taylor series, in which uniformisation makes `jumps` jumps on average.

        The series of ``r * x`` is the Cauchy product of `rhythm` with the last terms, kept in the ring buffer `recent`.
        """
        size = len(rhythm)
        recent, convolution = np.zeros((size, x.size)), rhythm[np.subtract.outer(range(size), range(size))]
        term, total = x, x.copy()
        for k in count(1):
            recent[(k - 1) % size] = term.ravel()
            driven = (convolution[(k - 1) % size] @ recent).reshape(x.shape)
            term = after(gains(term, driven)) * (width / k)
            total += term
            if k > size + jumps + 7 * math.sqrt(jumps) and not (np.abs(term) > 1e-16 * np.abs(total) + 1e-305).any():
                break
        self._terms += k
        return total * math.exp(-jumps)
