"""Laws of a number of events, as formulas."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.kernels import written_out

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
    index: str = "j"  # the name of the first count in a sum

    def generating_function(self, z: sp.Expr) -> sp.Expr:
        return self.first.generating_function(z) * self.second.generating_function(z)

    def factorial_moment(self, power: int) -> sp.Expr:
        first, second = self.first.factorial_moment, self.second.factorial_moment
        return sp.Add(*(sp.binomial(power, i) * first(i) * second(power - i) for i in range(power + 1)))

    def probability(self, count: sp.Expr) -> sp.Expr:
        j = sp.Symbol(self.index, integer=True, nonnegative=True)
        term = self.first.probability(j) * self.second.probability(count - j)
        return FiniteSum(term, (j, 0, sp.Min(count, self.first.largest)))


class FiniteSum(sp.Sum):
    """A sum that is evaluated term by term. SymPy would stop at the first tiny terms, before the large ones."""

    def doit(self, **hints: bool) -> sp.Expr:
        terms = written_out(self, math.inf)
        return super().doit(**hints) if terms == self else terms.doit(**hints)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        ((index, first, last),) = self.limits
        terms = (self.function.subs(index, j) for j in range(first, last + 1))
        return sp.Add(*(term.evalf(mpmath.libmp.prec_to_dps(prec) + 3) for term in terms))


@dataclass(frozen=True)
class Renewals(Counts):
    """The renewals within a `span` of time, for waits of mean 1. All follows from the law of a sum of n waits."""

    span: sp.Expr
    in_equilibrium: bool
    shape: sp.Expr | None  # of gamma waits. A sum of n of them is gamma too, with n times the shape.

    def waits_cdf(self, n: sp.Expr) -> sp.Expr:
        """The probability that n waits take less than the span, or in equilibrium its integral over the span."""
        if (shape := self.shape) is None:
            raise HypertempoError("Of renewal clocks, only gamma waits have this formula. Use hypertempo.numerics.")

        def gamma_cdf(total_shape: sp.Expr) -> sp.Expr:
            return sp.lowergamma(total_shape, shape * self.span, evaluate=False) / sp.gamma(total_shape)

        if self.in_equilibrium:
            return self.span * gamma_cdf(n * shape) - n * gamma_cdf(n * shape + 1)
        return gamma_cdf(n * shape)

    def _mean_of(self, f: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """Summation by parts, as `probability` is a first or a second difference of `waits_cdf`."""
        n = sp.Symbol("i", integer=True, positive=True)
        first, difference = f(sp.S.Zero), f(n) - f(n - 1)
        if self.in_equilibrium:
            first += difference.subs(n, 1) * self.span
            difference = difference.subs(n, n + 1) - difference
        weight = sp.factor(difference, deep=False) if f(n).is_polynomial(n) else difference
        return first if weight == 0 else first + RenewalSum(weight * self.waits_cdf(n), (n, 1, sp.oo))

    def generating_function(self, z: sp.Expr) -> sp.Expr:
        return self._mean_of(lambda n: z**n)

    def biased_generating_function(self, z: sp.Expr) -> sp.Expr:
        return self._mean_of(lambda n: n * z ** sp.Max(n - 1, 0))

    def factorial_moment(self, power: int) -> sp.Expr:
        return self._mean_of(lambda n: sp.ff(n, power))

    def probability(self, count: sp.Expr) -> sp.Expr:
        return self._at_least(count) - self._at_least(count + 1)

    def _at_least(self, count: sp.Expr) -> sp.Expr:
        """Without Piecewise, which an Integral would lift out of a sum over `count`."""
        none, one = sp.KroneckerDelta(count, 0), sp.KroneckerDelta(count, 1)
        cdf = self.waits_cdf(sp.Max(count, 1))
        if self.in_equilibrium:
            cdf = one * self.span + (1 - one) * self.waits_cdf(sp.Max(count - 1, 1)) - cdf
        return none + (1 - none) * cdf


class RenewalSum(sp.Sum):
    """An infinite sum whose terms end up falling faster than geometrically. SymPy would try to extrapolate it."""

    def doit(self, **hints: bool) -> sp.Expr:
        return self

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        index, first, _ = self.limits[0]
        term = sp.lambdify(index, self.function, "mpmath")
        with mpmath.workprec(prec + 40):
            n, total, small_terms = mpmath.mpf(int(first)), mpmath.mpf(0), 0
            while small_terms < 25:  # more than a factorial moment's leading zeros
                total += (last := term(n))
                small_terms = small_terms + 1 if abs(last) <= mpmath.eps * abs(total) else 0
                n += 1
        return sp.Float(total, precision=prec)
