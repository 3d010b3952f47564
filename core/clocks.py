"""When a node fires. A clock gives the law of the number of firings, and every formula follows from that."""

from abc import ABC, abstractmethod
from typing import ClassVar

import sympy as sp

from hypertempo.core.checks import one_of
from hypertempo.core.counts import Binomial, Counts, Poisson


class Clock(str, ABC):
    """A clock, which compares, prints and is stored as its name.

    Attributes
    ----------
    resolution : float or None
        The length of a time step, in which a node fires at most once. None where time is continuous.
    """

    resolution: ClassVar[float | None] = None

    @abstractmethod
    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        """The law of the number of times that a node with this `activity` has fired by time `t`."""


class Continuous(Clock):
    """A Poisson process whose rate is the activity."""

    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        return Poisson(activity * t)


class Discrete(Clock):
    """One trial in each step, which succeeds with the activity as its probability."""

    resolution = 1.0

    def firings(self, activity: sp.Expr, t: sp.Expr) -> Counts:
        return Binomial(t, activity)


CLOCKS: dict[str, Clock] = {"continuous": Continuous("continuous"), "discrete": Discrete("discrete")}


def as_clock(clock: str) -> Clock:
    """The clock of that name."""
    return CLOCKS[one_of("clock", clock, CLOCKS)]
