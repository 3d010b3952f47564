"""Laws of a number of events, as formulas."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import sympy as sp

EXACT_TRIALS = 10**4  # with more, a power of a fraction is taken in floats, as it would not fit in memory


class Counts(ABC):
    """The law of a count r."""

    @abstractmethod
    def generating_function(self, z: sp.Expr) -> sp.Expr:
        """The mean of ``z**r``."""

    @abstractmethod
    def factorial_moment(self, power: int) -> sp.Expr:
        """The mean of ``r * (r - 1) * ... * (r - power + 1)``."""

    @abstractmethod
    def probability(self, count: sp.Expr) -> sp.Expr:
        """The probability that r is `count`."""

    @property
    def mean(self) -> sp.Expr:
        return self.factorial_moment(1)

    @property
    def largest(self) -> sp.Expr:
        return sp.oo

    @property
    def poisson_mean(self) -> sp.Expr | None:
        """The mean if the law is Poisson, and otherwise None."""
        return None

    def biased_generating_function(self, z: sp.Expr) -> sp.Expr:
        """The mean of ``r * z**(r - 1)``: the derivative of the generating function."""
        x = sp.Dummy()
        return sp.powsimp(self.generating_function(x).diff(x)).xreplace({x: z})


@dataclass(frozen=True)
class Poisson(Counts):
    rate: sp.Expr

    def generating_function(self, z: sp.Expr) -> sp.Expr:
        return sp.exp(-self.rate * (1 - z))

    def factorial_moment(self, power: int) -> sp.Expr:
        return self.rate**power

    def probability(self, count: sp.Expr) -> sp.Expr:
        return self.rate**count * sp.exp(-self.rate) / sp.factorial(count)

    @property
    def poisson_mean(self) -> sp.Expr:
        return self.rate


@dataclass(frozen=True)
class Binomial(Counts):
    trials: sp.Expr
    chance: sp.Expr

    def generating_function(self, z: sp.Expr) -> sp.Expr:
        return self._none_of(self.chance * (1 - z)) ** self.trials

    def factorial_moment(self, power: int) -> sp.Expr:
        return sp.ff(self.trials, power) * self.chance**power

    def probability(self, count: sp.Expr) -> sp.Expr:
        if (count - self.trials).is_positive or count.is_negative:
            return sp.S.Zero
        failures = self._none_of(self.chance) ** (self.trials - count)
        return sp.binomial(self.trials, count) * self.chance**count * failures

    @property
    def largest(self) -> sp.Expr:
        return self.trials

    def _none_of(self, chance: sp.Expr) -> sp.Expr:
        """``1 - chance``, as the base of a power. It stays a float when numbers are put in for its symbols."""
        if self.trials.is_Integer and self.trials > EXACT_TRIALS and not chance.is_Integer:
            return sp.Float(1, 17 + len(str(self.trials))) - chance
        return 1 - chance


@dataclass(frozen=True)
class Convolution(Counts):
    """The sum of two independent counts, of which the second has no upper bound."""

    first: Counts
    second: Counts

    def generating_function(self, z: sp.Expr) -> sp.Expr:
        return self.first.generating_function(z) * self.second.generating_function(z)

    def factorial_moment(self, power: int) -> sp.Expr:
        first, second = self.first.factorial_moment, self.second.factorial_moment
        return sp.Add(*(sp.binomial(power, i) * first(i) * second(power - i) for i in range(power + 1)))

    def probability(self, count: sp.Expr) -> sp.Expr:
        j = sp.Symbol("j", integer=True, nonnegative=True)
        term = self.first.probability(j) * self.second.probability(count - j)
        return sp.Sum(term, (j, 0, sp.Min(count, self.first.largest)))
