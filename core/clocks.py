"""When a node fires. A clock gives the law of the number of firings, and every formula follows from that."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import sympy as sp

from hypertempo.core.atomic_laws import as_law
from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.counts import Binomial, Counts, Poisson, Renewals
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law, checked
from hypertempo.core.laws import Exponential, Moments, SciPy
from hypertempo.core.parameters import exact

__all__ = ["Renewal"]


class Clock(ABC):
    """The law of the times at which a node fires.

    Attributes
    ----------
    resolution : float or None
        The length of a time step, in which a node fires at most once. None where time is continuous.
    waits : Law or None
        The law of the time between two firings at activity 1. None for a clock without memory.
    in_equilibrium : bool
        Whether the mean number of firings is the activity times the time.
    """

    resolution: ClassVar[float | None] = None
    waits: Law | None = None
    in_equilibrium = True

    @abstractmethod
    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        """The law of the number of times that a node with this `activity` has fired by time `t`."""


class Continuous(str, Clock):
    """A Poisson process whose rate is the activity. It compares, prints and is stored as its name."""

    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        return Poisson(activity * t)


class Discrete(str, Clock):
    """One trial in each step, which succeeds with the activity as its probability."""

    resolution = 1.0

    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        return Binomial(t, activity)


class Renewal(Clock):
    """Independent waits between a node's firings. A node of activity a waits ``waits / a``.

    Parameters
    ----------
    waits : law or SciPy distribution
        Of mean 1, and never negative. `gamma`, `weibull` and `lomax` build the usual ones.
    start : {"fresh", "equilibrium"}
        Every node begins a whole wait at time 0, or has been firing since long before.

    References
    ----------
    The manual, HOAD: renewal clocks.

    Examples
    --------
    >>> bursty = ht.Hoad({2: 0.01}, clock=ht.clocks.Renewal.gamma(0.25))
    >>> f"{numerics.percolation_time(bursty):.7f}"
    '0.0887806'
    """

    waits: Law

    def __init__(self, waits: Any, start: str = "fresh") -> None:
        self.waits = _checked_waits(as_law(waits))
        self.in_equilibrium = one_of("start", start, ("fresh", "equilibrium")) == "equilibrium"

    @classmethod
    def gamma(cls, shape: float, start: str = "fresh") -> Self:
        """Gamma waits, whose variance is ``1 / shape``. They are bursty below shape 1, and regular above it."""
        shape = positive_number("shape", shape)
        return cls(SciPy("gamma", (shape, 0, 1 / shape)), start)

    @classmethod
    def weibull(cls, shape: float, start: str = "fresh") -> Self:
        """Weibull waits, whose tail is a stretched exponential below shape 1."""
        shape = positive_number("shape", shape)
        return cls(SciPy("weibull_min", (shape, 0, math.exp(-math.lgamma(1 + 1 / shape)))), start)

    @classmethod
    def lomax(cls, shape: float, start: str = "fresh") -> Self:
        """Lomax waits, which exceed w with probability ``(1 + w / (shape - 1))**-shape``. The shape is above 1."""
        shape = positive_number("shape", checked("The shape of waits with a finite mean", shape, above=1))
        return cls(SciPy("lomax", (shape, 0, shape - 1)), start)

    @property
    def start(self) -> str:
        return "equilibrium" if self.in_equilibrium else "fresh"

    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        if self.waits == Exponential(1) or activity * t == 0:
            return Poisson(activity * t)
        given = self.waits.parameters
        is_gamma = given.get("distribution") == "gamma" and given["arguments"][1] == 0
        return Renewals(activity * t, self.in_equilibrium, exact(given["arguments"][0]) if is_gamma else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Renewal) and (self.waits, self.start) == (other.waits, other.start)

    def __hash__(self) -> int:
        return hash((self.waits, self.start))

    def __repr__(self) -> str:
        return f"Renewal({self.waits}, start={self.start!r})"


CLOCKS: dict[str, Clock] = {"continuous": Continuous("continuous"), "discrete": Discrete("discrete")}


def as_clock(clock: Any) -> Clock:
    """The clock that an argument stands for."""
    if isinstance(clock, Clock):
        return clock
    if not isinstance(clock, str):
        raise HypertempoError(f"clock must be 'continuous', 'discrete' or an ht.clocks.Renewal, not {clock!r:.60}.")
    return CLOCKS[one_of("clock", clock, CLOCKS)]


def _checked_waits(waits: Law) -> Law:
    if waits.unset or isinstance(waits, Moments):
        raise HypertempoError(f"Waits need a whole law with numbers for its parameters, not {waits}.")
    if waits.support[0].is_extended_negative:
        raise HypertempoError(f"Waits cannot be negative, but these go down to {waits.support[0].evalf(4)}.")
    mean = float(waits.moment(1))
    if not 0 < mean < math.inf:
        raise HypertempoError(f"Waits need a mean of 1, and no change of scale gives that to a mean of {mean:g}.")
    if abs(mean - 1) > 1e-10 + waits.moment_error:
        raise HypertempoError(
            f"Waits need a mean of 1, as the activity sets the rate, but theirs is {mean:.12g}. Divide them by that."
        )
    return waits
