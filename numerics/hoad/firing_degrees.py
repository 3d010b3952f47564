"""The degrees of one order of a HOAD model: the links that a node starts, plus a Poisson count of the others."""

import numpy as np
import sympy as sp

from hypertempo import theory
from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Constant
from hypertempo.core.limits import check_time
from hypertempo.core.panels import ROUNDING, exactly
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import closed_form, closed_form_at, relative_error
from hypertempo.numerics.hoad.curves import Bounded, Direct
from hypertempo.numerics.hoad.mixtures import SECONDS_PER_TERM, Mixture, log_plus_poisson
from hypertempo.numerics.hoad.quadrature import axis_of, converged
from hypertempo.theory.hoad.correlations import neighbour_parts


class FiringDegrees:
    """What `degrees_of` gives for a model whose nodes fire."""

    method = "quadrature, large network"

    def __init__(self, model: Hoad, t: float | None) -> None:
        self.model, self.t, self.law = model, t, model.law_of()
        self.mean = theory.expected_degree(model, t=t)

    def _at(self, formula: sp.Expr, values: FloatArray) -> Estimate:
        self._check(values)
        return closed_form_at(formula, self.model, values)

    def _check(self, values: FloatArray) -> None:
        Hoad({1: np.append(values, 0)}, clock=self.model.clock)  # refuses what is no activity

    def expected(self, values: FloatArray) -> Estimate:
        return self._at(self.mean, values)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        return self._at(theory.hidden_neighbour_degree(self.model, t=self.t), values)

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        found = self._at(theory.propagator_generating_function(self.model, z=z, t=self.t), values)
        exponent = -np.log(found.value.clip(min=1e-300))  # by which the exponential magnifies an error
        return Estimate(found.value, found.error * (1 + exponent), found.method)

    def moment(self, power: int) -> Estimate:
        return closed_form(theory.degree_moment(self.model, power, t=self.t), self.model)

    def means(self, values: FloatArray) -> FloatArray:
        return vectorised(self.mean, self.model.variable)(values)

    def log_chances(self, k: FloatArray, value: float | None = None) -> Bounded:
        law = self.law
        if value is not None:
            self._check(np.array([value]))
            law = Constant(value)
        started = self.model.firings(self.t)
        trials = float(started.largest)
        # Poisson firings join the other links in one Poisson count, and binomial ones are added to them.
        mixed = self.mean if started.poisson_mean is not None else started.mean
        function = vectorised(mixed, self.model.variable)
        mixture = Mixture(law, Direct(axis_of(law), lambda a: exactly(function(a))), trials, k[-1])
        if started.poisson_mean is not None:
            logs, errors = mixture.log_mean(k)
        else:
            count = min(trials, k[-1]) + 1
            check_time(SECONDS_PER_TERM * count * (1000 + len(k) / 10), "This degree distribution", "Lower k or t.")
            picked = float(sp.expand(self.mean - mixed))
            levels = (log_plus_poisson(k, fired, picked) for fired in mixture.levels(np.arange(count)))
            logs, errors = converged(levels, log_rounding=mixture.log_rounding(k))
        # A mean that is off by a small factor moves log P(k) by at most that times k plus the mean.
        errors = errors + self.law.moment_error * (3 * k + 2 * np.abs(logs) + 1).clip(max=1e300)
        return logs, np.where(np.isfinite(logs), errors, 0)

    def neighbours(self, k: FloatArray) -> Bounded:
        overall, excess = map(float, neighbour_parts(self.model, self.t, None))
        needed = np.union1d(k - 1, k)
        logs, errors = self.log_chances(needed)
        here = np.searchsorted(needed, k)
        ratio = np.exp(logs[here - 1] - logs[here]) / k
        value = 1 + overall + excess * ratio
        with np.errstate(invalid="ignore"):  # where the second moment is infinite
            from_chances = np.abs(excess) * ratio * (errors[here - 1] + errors[here])
            from_moments = relative_error(self.model) * (value + overall**2 * ratio) + ROUNDING * value
        return value, np.where(np.isfinite(value), from_chances + from_moments, 0)
