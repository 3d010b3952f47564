"""A rhythm as a change of time: by time T, nodes have fired as they would without it by R(T) = ∫ r(t) dt."""

import math

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev
from sympy.core.function import Application

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import inline, kernel
from hypertempo.core.parameters import exact
from hypertempo.core.rhythms import DEGREE, Rhythm

RELATIVE_ERROR = 1e-11  # of R(T) from a rhythm's table
AT_ONCE = 256  # values that are inverted together
LATEST = 2.0**100  # what R has not reached by then, it is taken never to reach


class TimeChange:
    """R and its inverse in floats, for times from 0 to `end`."""

    def __init__(self, rhythm: Rhythm, end: float) -> None:
        self.origin, self.edges, coefficients, *_ = rhythm.table_until(end)
        self.rates = coefficients * np.diff(self.edges)[:, None] / 2  # in each piece's coordinate, from -1 to 1
        self.integrals = np.array(chebyshev.chebint(self.rates, lbnd=-1, axis=1), np.float64, order="C")
        self.areas = np.append(0, np.cumsum(self.integrals.sum(axis=1)))
        self.at_zero = self._since_origin(0.0)
        self.total = max(self._since_origin(end) - self.at_zero, 0.0)

    def _since_origin(self, t: float) -> float:
        periods, phase = divmod(t - self.origin, self.edges[-1])
        piece = np.searchsorted(self.edges[1:-1], phase, side="right")
        x = 2 * (phase - self.edges[piece]) / (self.edges[piece + 1] - self.edges[piece]) - 1
        within = chebyshev.chebval(x, self.integrals[piece]) if x > -1 else 0
        return float(periods * self.areas[-1] + self.areas[piece] + within)

    def inverse(self, elapsed: FloatArray) -> FloatArray:
        """The times at which R reaches each of `elapsed`."""
        times = elapsed + self.at_zero
        _invert(times, self.edges, self.areas, self.rates, self.integrals)
        return times + self.origin


def elapsed(rhythm: Rhythm | None, t: float) -> float:
    """R(t)."""
    return TimeChange(rhythm, t).total if rhythm and t else t


def time_of(rhythm: Rhythm | None, area: float) -> float:
    """The time from which R exceeds `area`. It is infinite if the rhythm dies out before."""
    if rhythm is None or area == math.inf:
        return area
    end = 2.0**-4
    while (change := TimeChange(rhythm, end)).total <= area * (1 + RELATIVE_ERROR):
        end *= 2
        if end > LATEST:
            return math.inf
    return max(float(change.inverse(np.array([area]))[0]), 0.0)


def elapsed_formula(rhythm: Rhythm | None, span: sp.Expr) -> sp.Expr:
    """R(span): in closed form where that is safe, and otherwise a number or an integral."""
    if rhythm is None or span == 0:
        return span
    number = None
    if span.is_number and not rhythm.unset:  # this also checks that r is nowhere negative
        number = exact(elapsed(rhythm, float(span)))
    if rhythm.formula is not None:
        integral = sp.Integral(rhythm.formula, (symbols.t, 0, symbols.T))
        found = _closed(integral)
        if number is None or not found.has(sp.Integral):
            return found.xreplace({symbols.T: span})
    if number is None:
        raise HypertempoError("A rhythm in steps has no formula in T. Give t a value, or use numerics.")
    return number


def _closed(integral: sp.Integral) -> sp.Expr:
    """SymPy's antiderivative of a function of sines may jump, so only a polynomial in them is tried."""
    rate, t = integral.function, symbols.t
    waves = {wave: sp.Dummy() for wave in rate.atoms(sp.sin, sp.cos) if not wave.args[0].diff(t).has(t)}
    plain = rate.xreplace(waves)
    elementary = all(isinstance(f, sp.exp | sp.log) for f in plain.atoms(Application) if f.has(t))
    if not elementary or (waves and not plain.is_polynomial(*waves.values())):
        return integral
    found = integral.doit(meijerg=False, heurisch=False)
    return integral if found.has(sp.Integral, sp.I, sp.nan) else found


@kernel
def _invert(values: FloatArray, edges: FloatArray, areas: FloatArray, rates: FloatArray, integrals: FloatArray) -> None:
    """Replace areas since the origin by times. Neighbours in one piece are solved together, which vectorises."""
    x, low, high = np.empty(AT_ONCE), np.empty(AT_ONCE), np.empty(AT_ONCE)
    first = 0
    while first < len(values):
        periods, rest = divmod(values[first], areas[-1])
        piece = min(np.searchsorted(areas, rest, side="right"), len(rates)) - 1
        before, area = values[first] - (rest - areas[piece]), areas[piece + 1] - areas[piece]
        last, limit = first + 1, min(first + AT_ONCE, len(values))
        while last < limit and before <= values[last] < before + area:
            last += 1
        run = values[first:last]
        for i in range(len(run)):
            run[i] = min(run[i] - before, area)
            x[i], low[i], high[i] = 2 * run[i] / area - 1, -1.0, 1.0
        for _ in range(100 if rates.shape[1] > 1 else 0):  # a step's inverse is linear
            if _newton_step(rates[piece], integrals[piece], run, x, low, high):
                break
        start, half_width = periods * edges[-1] + edges[piece], (edges[piece + 1] - edges[piece]) / 2
        for i in range(len(run)):
            run[i] = start + (x[i] + 1) * half_width
        first = last


@inline
def _newton_step(
    rates: FloatArray, integrals: FloatArray, wanted: FloatArray, x: FloatArray, low: FloatArray, high: FloatArray
) -> bool:
    """One step of Newton's method for each x, kept inside its bracket. Returns whether all have converged."""
    converged = True
    for i in range(len(wanted)):
        excess, rate = integrals[0] - wanted[i], 0.0
        previous, term = 1.0, x[i]  # Chebyshev polynomials
        for degree in range(DEGREE + 1):
            rate += rates[degree] * previous
            excess += integrals[degree + 1] * term
            previous, term = term, 2 * x[i] * term - previous
        step = excess / rate
        small = abs(step) < 1e-8  # the next would be of the order of its square
        low[i], high[i] = (low[i], x[i]) if excess > 0 else (x[i], high[i])
        inside = (low[i] < x[i] - step) & (x[i] - step < high[i])
        x[i] = x[i] - step if small | inside else (low[i] + high[i]) / 2
        converged &= small
    return converged
