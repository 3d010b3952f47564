"""A rhythm r(t): the factor on every activity at time t."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import frozen_array
from hypertempo.core.parameters import Parameter, exact, parameter, require_numbers, substitute, symbol_names
from hypertempo.core.vectorise import vectorised

# A formula is tabulated in pieces, each a polynomial that matches it to within rounding.
FIRST_PIECES, MOST_PIECES = 128, 100_000
DEGREE = 9
TOLERANCE = 1e-13
JUMPS = (sp.Piecewise, sp.Heaviside, sp.Mod, sp.floor, sp.ceiling, sp.frac, sp.sign)


class RhythmTable(NamedTuple):
    """One period from `origin` on, for kernels.

    Between ``origin + edges[i]`` and ``origin + edges[i + 1]``, r is the Chebyshev series ``coefficients[i]`` and
    stays below ``ceilings[i]``. `areas` is the integral of the ceilings up to each edge.
    """

    origin: float
    edges: FloatArray
    coefficients: FloatArray
    ceilings: FloatArray
    areas: FloatArray

    @classmethod
    def of(cls, origin: float, edges: FloatArray, coefficients: FloatArray) -> RhythmTable:
        ceilings = np.abs(coefficients).sum(axis=1)
        areas = np.concatenate(([0], np.cumsum(ceilings * np.diff(edges))))
        return cls(float(origin), np.array(edges, float), np.array(coefficients, float), ceilings, areas)


NO_RHYTHM = RhythmTable.of(0, np.array([0.0, 1.0]), np.ones((1, 1)))


class Rhythm:
    """A step function of time that repeats, such as a timetable.

    Parameters
    ----------
    times : sequence of float
        When each step begins, in rising order, and then when the last one ends. The steps repeat before and after.
        The end may be left out if the steps are equally long, or if `period` is given.
    values : sequence of float
        The factor r during each step, 0 or more.
    period : float, optional

    Examples
    --------
    >>> day = ht.Rhythm([0, 8, 20, 24], [0, 2, 0])
    >>> day([7, 9, 33]), day.mean
    (array([0., 2., 2.]), 1.0)
    """

    def __init__(self, times: ArrayLike, values: ArrayLike, period: float | None = None) -> None:
        self.values = frozen_array("A rhythm's values", values)
        self.times = _edges(frozen_array("A rhythm's times", times), len(self.values), period)
        self._check_range()

    @property
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""
        return set()

    def at(self, values: Mapping[str, Parameter]) -> Rhythm:
        """The same rhythm with symbols set by name."""
        return self

    @property
    def formula(self) -> sp.Expr | None:
        """r as an expression in `symbols.t`, or None for steps."""
        return None

    @property
    def period(self) -> Parameter:
        return float(self.times[-1] - self.times[0])

    @cached_property
    def table(self) -> RhythmTable:
        return RhythmTable.of(self.times[0], self.times - self.times[0], self.values[:, None])

    def table_until(self, end: float) -> RhythmTable:
        """A table that holds from time 0 to `end`."""
        return self.table

    def __call__(self, t: ArrayLike) -> FloatArray:
        """r at the times `t`."""
        origin, edges, coefficients, *_ = self.table
        phase = (np.asarray(t, float) - origin) % edges[-1]
        piece = np.searchsorted(edges[1:-1], phase, side="right")
        x = 2 * (phase - edges[piece]) / np.diff(edges)[piece] - 1
        return np.maximum(chebyshev.chebval(x, np.moveaxis(coefficients[piece], -1, 0), tensor=False), 0)

    @property
    def mean(self) -> float:
        """The mean of r over a period."""
        _, edges, coefficients, *_ = self.table
        piece_means = chebyshev.chebval(1, chebyshev.chebint(coefficients.T, lbnd=-1)) / 2
        return float(piece_means @ np.diff(edges) / edges[-1])

    @cached_property
    def extremes(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """``(time, value)`` of the least r and of the greatest."""
        origin, edges, coefficients, *_ = self.table
        x = np.linspace(-1, 1, 257 if coefficients.shape[1] > 1 else 1)
        values = chebyshev.chebval(x, coefficients.T)
        times = origin + edges[:-1, None] + np.diff(edges)[:, None] * (x + 1) / 2
        low, high = ((float(times.flat[i]), float(values.flat[i])) for i in (values.argmin(), values.argmax()))
        return low, high

    def _check_range(self) -> None:
        (time, least), (_, greatest) = self.extremes
        _require_nonnegative(time, least, greatest)
        if greatest <= 0:
            raise HypertempoError("The rhythm is 0 at all times, so nothing would ever happen.")

    def _identity(self) -> tuple[Any, ...]:
        return self.times.tobytes(), self.values.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rhythm) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Rhythm({len(self.values):,} steps, period {self.period:g})"


class FormulaRhythm(Rhythm):
    """An expression in t, which may hold other symbols. If it does not repeat, its period is infinite."""

    def __init__(self, formula: Parameter) -> None:
        formula = exact(parameter("rhythm", formula))
        self._formula = formula.xreplace({x: symbols.t for x in formula.free_symbols if x.name == "t"})
        if any(jump.has(symbols.t) for jump in self._formula.atoms(*JUMPS)):
            raise HypertempoError(f"The rhythm {formula} may jump. Give steps as ht.Rhythm(times, values).")
        self._period = _period(self._formula)
        if not self.unset and self._period != sp.oo:
            self._check_range()

    @property
    def unset(self) -> set[str]:
        return symbol_names(self.formula) - {"t"}

    def at(self, values: Mapping[str, Parameter]) -> Rhythm:
        return FormulaRhythm(substitute(self.formula, values)) if self.unset & set(values) else self

    @property
    def formula(self) -> sp.Expr:
        return self._formula

    @property
    def period(self) -> Parameter:
        return self._period

    @cached_property
    def table(self) -> RhythmTable:
        require_numbers(self.unset)
        if self.period == sp.oo:
            raise HypertempoError(f"The rhythm {self.formula} does not repeat, so it has no mean and no extremes.")
        return self._tabulated(np.linspace(0, float(self.period), FIRST_PIECES + 1))

    def table_until(self, end: float) -> RhythmTable:
        if self.period != sp.oo:
            return self.table
        require_numbers(self.unset)
        octaves = end * 2.0 ** -np.arange(FIRST_PIECES)  # so that an early peak is seen
        return self._tabulated(np.union1d(np.linspace(0, end, FIRST_PIECES + 1), octaves))

    def _tabulated(self, edges: FloatArray) -> RhythmTable:
        """Halve each piece until the last terms of its series are negligible."""
        function, nodes = vectorised(self.formula, symbols.t), chebyshev.chebpts2(DEGREE + 1)
        while len(edges) <= MOST_PIECES:
            widths = np.diff(edges)
            times = edges[:-1] + widths * (nodes[:, None] + 1) / 2
            values = function(times)
            if (wrong := ~np.isfinite(values) | (np.imag(values) != 0)).any():
                raise HypertempoError(f"The rhythm {self.formula} is not a finite number at t = {times[wrong][0]:.6g}.")
            coefficients = chebyshev.chebfit(nodes, np.real(values), DEGREE).T
            last_terms, sizes = np.abs(coefficients[:, -2:]).sum(axis=1), np.abs(values).max(axis=0)
            if self.period == sp.oo:  # only its integral is used
                _require_nonnegative(times.flat[values.argmin()], values.min(), sizes.max())
                rough = last_terms * widths > TOLERANCE * (sizes @ widths) / 10
            else:
                rough = (last_terms > TOLERANCE * sizes.max()) & (widths > TOLERANCE * edges[-1])
            if not rough.any():
                return RhythmTable.of(0, edges, coefficients)
            edges = np.union1d(edges, edges[:-1][rough] + widths[rough] / 2)
        raise HypertempoError(f"The rhythm {self.formula} varies too fast for a table. Use ht.Rhythm's steps.")

    def _identity(self) -> tuple[Any, ...]:
        return (self.formula,)

    def __repr__(self) -> str:
        return str(self.formula)


def as_rhythm(given: Any, may_grow: bool = False) -> Rhythm | None:
    """The rhythm that an argument stands for. The constant 1 is none."""
    if given is None:
        return None
    rhythm = given if isinstance(given, Rhythm) else FormulaRhythm(given)
    if rhythm.period == sp.oo and not may_grow:
        raise HypertempoError(
            f"The rhythm {rhythm} does not repeat as t grows, so the model has no long-run state. Write it with sines "
            "and cosines of t that have a common period, or give steps as ht.Rhythm(times, values)."
        )
    return None if rhythm.formula == 1 else rhythm


def _require_nonnegative(time: float, least: float, greatest: float) -> None:
    if least < -10 * TOLERANCE * abs(greatest):
        raise HypertempoError(f"The rhythm is {least:.4g} at t = {time:.6g}. It scales an activity: keep it >= 0.")


def _edges(times: FloatArray, n_steps: int, period: float | None) -> FloatArray:
    widths = np.diff(times)
    if len(times) == n_steps and period is not None:
        times = np.append(times, times[0] + positive_number("period", period))
    elif len(times) == n_steps > 1 and np.allclose(widths, widths[0], rtol=1e-9, atol=0):
        times = np.append(times, times[-1] + widths[0])
    if len(times) != n_steps + 1 or not (period is None or math.isclose(period, times[-1] - times[0])):
        raise HypertempoError(
            f"A rhythm of {n_steps:,} values needs {n_steps + 1:,} times: when each step begins, and when the last "
            "one ends. In place of that end you may give period=."
        )
    if (back := np.flatnonzero(np.diff(times) <= 0)).size:
        raise HypertempoError(f"A rhythm's times must rise, but {times[back[0] + 1]:g} follows {times[back[0]]:g}.")
    return times


def _period(formula: sp.Expr) -> sp.Expr:
    """The least common period of the sines and cosines, if t occurs nowhere else. Otherwise it is infinite."""
    t = symbols.t
    waves = [wave for wave in formula.atoms(sp.sin, sp.cos) if not wave.args[0].diff(t).has(t) and wave.has(t)]
    if not formula.xreplace({wave: sp.Dummy() for wave in waves}).has(t):
        frequencies = [sp.posify(wave.args[0].diff(t)) for wave in sorted(waves, key=sp.default_sort_key)]
        frequencies = [abs(positive).xreplace(back) for positive, back in frequencies] or [2 * sp.pi]
        ratios = [sp.cancel(frequency / frequencies[0]) for frequency in frequencies]
        if all(ratio.is_Rational for ratio in ratios):
            return 2 * sp.pi / (frequencies[0] * sp.gcd_list(ratios))
    return sp.oo
