"""The laws that have a density."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.density_axis import LOST, density_axis
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import ContinuousLaw, as_exponent, checked
from hypertempo.core.parameters import Parameter, exact, parameter


class Uniform(ContinuousLaw):
    """Uniform between `low` and `high`.

    Parameters
    ----------
    low, high : number or SymPy expression

    Examples
    --------
    >>> ht.laws.Uniform(0, 0.2).moment(2)
    1/75
    """

    def __init__(self, low: Parameter = 0, high: Parameter = 1) -> None:
        low = parameter("low", low)
        super().__init__(low=low, high=checked("high", high, above=low))

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return exact(self.low), exact(self.high)

    def _moment(self, k: int) -> sp.Expr:
        low, high = self.support
        return sum(low**i * high ** (k - i) for i in range(k + 1)) / (k + 1)

    def scaled(self, factor: Parameter) -> Uniform:
        return Uniform(*(factor * end for end in self.support))

    def density(self, x: sp.Expr) -> sp.Expr:
        return 1 / (exact(self.high) - exact(self.low))

    def log_density(self, x: FloatArray) -> FloatArray:
        return np.full(np.shape(x), -math.log(self.high - self.low))

    def quantile(self, below: FloatArray) -> FloatArray:
        return float(self.low) + float(self.high - self.low) * below


class Exponential(ContinuousLaw):
    """Exponential with the given `mean`.

    Parameters
    ----------
    mean : number or SymPy expression

    Examples
    --------
    >>> ht.laws.Exponential(sp.Symbol("b", positive=True)).moment(3)
    6*b**3
    """

    def __init__(self, mean: Parameter) -> None:
        super().__init__(mean=checked("mean", mean, above=0))

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.oo

    def _moment(self, k: int) -> sp.Expr:
        return sp.factorial(k) * exact(self.mean) ** k

    def scaled(self, factor: Parameter) -> Exponential:
        return Exponential(factor * exact(self.mean))

    def density(self, x: sp.Expr) -> sp.Expr:
        return sp.exp(-x / exact(self.mean)) / exact(self.mean)

    def log_density(self, x: FloatArray) -> FloatArray:
        return -x / float(self.mean) - math.log(self.mean)

    def quantile(self, below: FloatArray) -> FloatArray:
        return -float(self.mean) * np.log1p(-below)

    def upper_quantile(self, above: FloatArray) -> FloatArray:
        return -float(self.mean) * np.log(above)


class LogNormal(ContinuousLaw):
    """The law whose logarithm is normal, with mean `mu` and standard deviation `sigma`.

    Parameters
    ----------
    mu, sigma : number or SymPy expression

    Examples
    --------
    >>> ht.laws.LogNormal(-4, 1).moment(2)
    exp(-6)
    """

    def __init__(self, mu: Parameter, sigma: Parameter) -> None:
        super().__init__(mu=parameter("mu", mu), sigma=checked("sigma", sigma, above=0))

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.oo

    def _moment(self, k: int) -> sp.Expr:
        return sp.exp(k * exact(self.mu) + (k * exact(self.sigma)) ** 2 / 2)

    def scaled(self, factor: Parameter) -> LogNormal:
        return LogNormal(exact(self.mu) + sp.log(exact(factor)), self.sigma)

    def density(self, x: sp.Expr) -> sp.Expr:
        mu, sigma = exact(self.mu), exact(self.sigma)
        return sp.exp(-((sp.log(x) - mu) ** 2) / (2 * sigma**2)) / (x * sigma * sp.sqrt(2 * sp.pi))

    def log_density(self, x: FloatArray) -> FloatArray:
        mu, sigma = float(self.mu), float(self.sigma)
        return -(((np.log(x) - mu) / sigma) ** 2) / 2 - np.log(x * sigma * math.sqrt(2 * math.pi))

    def quantile(self, below: FloatArray) -> FloatArray:
        from scipy.special import ndtri

        return np.exp(float(self.mu) + float(self.sigma) * ndtri(below))

    def upper_quantile(self, above: FloatArray) -> FloatArray:
        from scipy.special import ndtri

        return np.exp(float(self.mu) - float(self.sigma) * ndtri(above))


class PowerLaw(ContinuousLaw):
    """A density proportional to ``x**-exponent`` between `low` and `high`.

    Any exponent will do between finite, positive bounds. ``high=math.inf`` needs an exponent above 1,
    and then the k-th moment is infinite unless the exponent is above k + 1.

    Parameters
    ----------
    exponent, low, high : number or SymPy expression

    Examples
    --------
    >>> ht.laws.PowerLaw(2, 0.01, 1).moment(1)
    log(100)/99
    >>> ht.laws.PowerLaw(2.5, 0.01, float("inf")).moment(2)
    oo
    """

    def __init__(self, exponent: Parameter, low: Parameter, high: Parameter = 1) -> None:
        exponent, low = parameter("exponent", exponent), checked("low", low, least=0)
        high = math.inf if high in (math.inf, sp.oo) else checked("high", high, above=low)
        if high == math.inf and (exact(exponent) - 1).is_positive is False:
            raise HypertempoError(f"A power law with exponent {exponent} cannot be normalised: give a finite high.")
        if exact(low).is_zero and (high == math.inf or not (exact(exponent) - 1).is_negative):
            raise HypertempoError(f"A power law with exponent {exponent} cannot be normalised: give a low above 0.")
        super().__init__(exponent=exponent, low=low, high=high)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return exact(self.low), sp.oo if self.high == math.inf else exact(self.high)

    def _integral(self, k: int) -> sp.Expr:
        """Of ``x**(k - exponent)`` over the support."""
        low, high = self.support
        power = as_exponent(k + 1 - exact(self.exponent), digits=50)  # near 0, the difference below cancels
        if power.is_zero:
            return sp.log(high / low)
        if high == sp.oo:
            return sp.Piecewise((-(low**power) / power, power < 0), (sp.oo, True)) if k else -(low**power) / power
        return sp.Piecewise((sp.log(high / low), sp.Eq(power, 0)), ((high**power - low**power) / power, True))

    def _moment(self, k: int) -> sp.Expr:
        moment = self._integral(k) / self._integral(0)
        if moment.has(sp.Float):
            return moment.evalf()
        return sp.factor_terms(moment) if moment.is_number else moment

    def scaled(self, factor: Parameter) -> PowerLaw:
        return PowerLaw(self.exponent, factor * exact(self.low), factor * self.high)

    def density(self, x: sp.Expr) -> sp.Expr:
        return x ** -as_exponent(self.exponent) / self._integral(0)

    def log_density(self, x: FloatArray) -> FloatArray:
        return -float(self.exponent) * np.log(x) - self._log_integral

    @cached_property
    def _log_integral(self) -> float:
        return float(sp.log(self._integral(0).evalf(30)))

    def quantile(self, below: FloatArray) -> FloatArray:
        return self._invert(below, 1 - below)

    def upper_quantile(self, above: FloatArray) -> FloatArray:
        return self._invert(1 - above, above)

    def _invert(self, below: FloatArray, above: FloatArray) -> FloatArray:
        low, high, power = float(self.low), float(self.high), 1 - float(self.exponent)
        if not power:
            return np.minimum(low * (high / low) ** below, high)
        # Start from the end that holds the mass, so that no power overflows.
        start, far, near, beyond = (low, high, below, above) if power < 0 else (high, low, above, below)
        span = power * math.log(far / start) if far else -math.inf
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.log1p(near * math.expm1(span)) if span > -1 else np.log(beyond + near * math.exp(span))
            return np.clip(start * np.exp(logs / power), low, high)


class SciPy(ContinuousLaw):
    """A continuous SciPy distribution. Models also accept one as it is.

    Parameters
    ----------
    distribution : SciPy distribution or str
        A distribution with its parameters set, or the name of one in `scipy.stats`.
    arguments : sequence of float
        With a name: the shapes, then `loc` and `scale`.

    Examples
    --------
    >>> ht.laws.SciPy("gamma", (2, 0, 0.25)).moment(1)
    0.500000000000000
    """

    def __init__(self, distribution: Any, arguments: Any = ()) -> None:
        from scipy import stats

        if isinstance(distribution, str):
            if not isinstance(family := getattr(stats, distribution, None), stats.rv_continuous):
                raise HypertempoError(f"scipy.stats has no continuous distribution named {distribution!r}.")
            distribution = family
        if isinstance(distribution, stats.rv_continuous):
            try:
                distribution = distribution(*map(float, arguments))
            except (TypeError, ValueError):
                raise HypertempoError(f"Give {distribution.name} its parameters: {distribution.shapes}.") from None
        if not hasattr(distribution, "logpdf") or np.shape(distribution.support()) != (2,):
            raise HypertempoError(f"{distribution!r} is not one continuous SciPy distribution of one variable.")
        if np.isnan(distribution.support()).any():
            raise HypertempoError("The parameters of this SciPy distribution are out of their range.")
        self._frozen = distribution
        self._moments: dict[int, sp.Expr] = {}
        family = getattr(distribution, "dist", None)
        if family is None:  # SciPy's newer kind of distribution has no name to rebuild it from
            super().__init__(distribution=distribution, arguments=())
            return
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0, "scale": 1, **dict(zip(names, distribution.args, strict=False)), **distribution.kwds}
        named = type(family) is type(getattr(stats, family.name, None))
        arguments = tuple(float(given[name]) for name in names)
        super().__init__(distribution=family.name if named else family, arguments=arguments)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        low, high = (exact(float(end)) if math.isfinite(end) else sp.Float(end) for end in self._frozen.support())
        return low, high

    @cached_property
    def moment_error(self) -> float:
        errors = [density_axis(self).moment(k)[1] for k in (1, 2)]
        return 1e-11 + 10 * max((error for error in errors if error < LOST), default=0)

    def _moment(self, k: int) -> sp.Expr:
        # SciPy's own moments come with no error, and are finite for some laws whose moments are not.
        if k not in self._moments:
            value, error = density_axis(self).moment(k)
            if not error <= self.moment_error:
                raise HypertempoError(f"Moment {k} of {self} cannot be integrated reliably. Give it an upper bound.")
            self._moments[k] = sp.Float(float(f"{value:.14g}"))
        return self._moments[k]

    def scaled(self, factor: Parameter) -> SciPy:
        from scipy.stats import Mixture

        if isinstance(self._frozen, Mixture):
            components = [component * float(factor) for component in self._frozen.components]
            return SciPy(Mixture(components, weights=self._frozen.weights))
        if not self.arguments:
            return SciPy(self._frozen * float(factor))
        *shapes, loc, scale = self.arguments
        return SciPy(self.distribution, (*shapes, factor * loc, factor * scale))

    def log_density(self, x: FloatArray) -> FloatArray:
        return self._frozen.logpdf(x)

    # SciPy's two generations of distributions name these differently.
    def quantile(self, below: FloatArray) -> FloatArray:
        return (getattr(self._frozen, "ppf", None) or self._frozen.icdf)(below)

    def upper_quantile(self, above: FloatArray) -> FloatArray:
        return (getattr(self._frozen, "isf", None) or self._frozen.iccdf)(above)

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        return (
            self._frozen.rvs(n, random_state=rng) if hasattr(self._frozen, "rvs") else self._frozen.sample(n, rng=rng)
        )
