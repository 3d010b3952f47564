"""The degrees of a static model: binomial where that is exact, and otherwise in the large, sparse limit."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.laws import Constant, Moments, PerNode
from hypertempo.core.panels import ROUNDING
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import closed_form, closed_form_at
from hypertempo.numerics.hoad.curves import Bounded, Direct
from hypertempo.numerics.hoad.finite_size import Distances, QuadratureSize
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.mixtures import Mixture, exponentiated
from hypertempo.numerics.hoad.pair_kernel import Transform
from hypertempo.numerics.hoad.quadrature import axis_of, bounded
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.degrees import checked_power, over_nodes
from hypertempo.theory.hoad.kernels import tidy

TRIANGLE_TOLERANCE = 3e-3  # a double integral, and mostly a small correction
MEAN = sp.Symbol("mean")


class StaticDegrees(ABC):
    """A node's degree is binomial in `trials`, or Poisson if those are infinite."""

    method: str
    trials: sp.Expr

    def __init__(self, sums: KernelSums) -> None:
        self.model, self.law, self.sums = sums.model, sums.model.law, sums

    @abstractmethod
    def hidden_neighbours(self, values: FloatArray) -> Estimate: ...

    @abstractmethod
    def neighbours(self, k: FloatArray) -> Bounded: ...

    @abstractmethod
    def _generating_function(self, values: FloatArray, z: float) -> Estimate: ...

    def expected(self, values: FloatArray) -> Estimate:
        if self.sums.polynomial:
            return closed_form_at(self.sums.degree_formula, self.model, values)
        return Estimate(*self.sums.checked(*self.sums.degrees(values)), "quadrature")

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        if not sparse:
            return self._generating_function(values, z)
        mean = self.expected(values)
        return Estimate(*exponentiated((z - 1) * mean.value, (1 - z) * mean.error), mean.method)

    def means(self, x: FloatArray) -> FloatArray:
        return self.sums.degree.at(self.sums.axis.coordinate(x))[0].clip(max=float(self.trials))

    def _mixture(self, largest: float, value: float | None = None) -> Mixture:
        if value is None:
            return Mixture(self.law, self.sums.degree, float(self.trials), largest)
        mean, error = self.sums.checked(*self.sums.finite_degrees(np.array([value])))
        law = Constant(value)
        curve = Direct(axis_of(law), lambda x: (np.full(x.shape, mean), np.full(x.shape, error)))
        return Mixture(law, curve, float(self.trials), largest)

    def log_chances(self, k: FloatArray, value: float | None = None) -> Bounded:
        return self._mixture(k[-1], value).log_mean(k)

    def moment(self, power: int) -> Estimate:
        if not self.sums.polynomial:
            return Estimate(*self.sums.mean_of(conditional_moment(power, self.trials), MEAN), "quadrature")
        moments = factorial_moments(power, self.trials, self.sums.degree_formula)
        return closed_form(over_nodes(moments, self.model, None), self.model)

    def _neighbour_mean(self, values: FloatArray) -> Estimate:
        """The expected degree of the other end of a link."""
        if self.sums.polynomial:
            ratio = self.sums.total_formula / self.sums.degree_formula
            if diverges(self.sums.total_formula):
                return closed_form_at(sp.oo, self.model, values)
            return closed_form_at(tidy(ratio), self.model, values)
        means, mean_errors = self.sums.checked(*self.sums.degrees(values))
        totals, total_errors = self.sums.checked(*self.sums.neighbour_totals(values))
        means = np.where(means > mean_errors, means, np.nan)
        return Estimate(
            totals / means, (total_errors + totals / means * mean_errors) / (means - mean_errors), "quadrature"
        )


class BinomialDegrees(StaticDegrees):
    """Exact on the model's own n nodes, where a node's sets are joined independently and with equal probability.

    That holds at order 1 under a law, and at any order if all nodes are alike.
    """

    method = "binomial law"

    def __init__(self, sums: KernelSums) -> None:
        super().__init__(sums)
        model = sums.model
        self.trials, self.sets = model.candidates, float(model.candidates)
        self.shared = self.sets * model.order / self.sums.other_nodes  # the sets that hold two given nodes
        self.alike = model.law.support[0] == model.law.support[1]
        if not self.alike:
            self.method = "quadrature of the binomial law"

    def _generating_function(self, values: FloatArray, z: float) -> Estimate:
        mean = self.expected(values)
        chances = (np.array([mean.value, mean.value - mean.error, mean.value + mean.error]) / self.sets).clip(0, 1)
        with np.errstate(divide="ignore"):
            value, most, least = np.exp(self.sets * np.log1p((z - 1) * chances))
        return Estimate(value, np.maximum(most - value, value - least) + ROUNDING * value, mean.method)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        own, theirs = self.expected(values), self._neighbour_mean(values)
        with_node, without_node = (self.shared - 1) / self.sets, 1 - self.shared / self.sets
        value = without_node * theirs.value + (with_node * own.value if with_node else 0)
        return Estimate(value, without_node * theirs.error + with_node * own.error, theirs.method)

    def neighbours(self, k: FloatArray) -> Bounded:
        possible = k <= self.sets
        if self.alike or self.sets == 1:
            # The other k - 1 links fall evenly on the node's sets, and some of those hold the neighbour.
            mean = self.moment(1)
            value = 1 + (1 - self.shared / self.sets) * mean.value + (k - 1) * (self.shared - 1) / max(self.sets - 1, 1)
            error = mean.error + 4 * ROUNDING * value
            possible &= mean.value > 0
        else:
            value, error = self._pair_neighbours(k)
        return np.where(possible, value, np.nan), np.where(possible, error, np.nan)

    def _pair_neighbours(self, k: FloatArray) -> Bounded:
        """A neighbour's other link leads to one of the node's k - 1 other neighbours, or to one of the rest."""
        sets, mixture = self.sets, self._mixture(k[-1])
        x, y, z = sp.symbols("h h1 h2", **self.model.variable.assumptions0)
        sides = (self.model.kernel.xreplace(dict(zip((x, y), ends, strict=True))) for ends in ((x, y), (x, z), (y, z)))
        closed = KernelSums(HiddenVariables(2, self.law, sp.Mul(*sides), self.model.n)).loosened(TRIANGLE_TOLERANCE)

        def triangles(s: FloatArray) -> Bounded:
            counts, errors = closed.degree.at(s)
            return 2 * counts, 2 * errors

        def open_paths(s: FloatArray) -> Bounded:
            (paths, path_errors), (counts, errors) = self.sums.neighbour_total.at(s), triangles(s)
            return (paths * (1 - 1 / sets) - counts).clip(min=0), path_errors + errors

        mixture.add_cuts(closed.degree.cuts, self.sums.neighbour_total.cuts)
        chances = mixture.log_mean(k)
        inside = _ratio(mixture.log_mean(k - 2, triangles, fixed=2), chances)
        outside = _ratio(mixture.log_mean(k - 1, open_paths, fixed=2), chances)
        return 1 + (inside[0] + outside[0]) / k, (inside[1] + outside[1]) / k + ROUNDING


class SparseDegrees(StaticDegrees):
    """The large, sparse limit. Its errors include the distance of the model from that limit."""

    method = "quadrature, large and sparse network"
    trials = sp.oo

    @cached_property
    def _size(self) -> QuadratureSize:
        return QuadratureSize(self.sums)

    def _widened(self, found: Estimate, error: FloatArray) -> Estimate:
        return Estimate(found.value, found.error + np.where(np.isfinite(found.value), error, 0), found.method)

    def expected(self, values: FloatArray) -> Estimate:
        found = super().expected(values)
        if not isinstance(self.law, PerNode):
            return found
        return self._widened(found, self._size.of(values).dispersion)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        found = self._neighbour_mean(values)
        if isinstance(self.law, Moments):  # which do not fix the distance from the limit
            return found
        return self._widened(found, self._size.of(values).hidden_neighbour_error)

    def _generating_function(self, values: FloatArray, z: float) -> Estimate:
        logs, errors = self.sums.checked(*self.sums.over_partner(values, transform=log_factor(z)))
        found = Estimate(*exponentiated(logs, errors), "quadrature")
        return self._widened(found, self._size.generating_error(values, logs, log_factor(z)))

    def log_chances(self, k: FloatArray, value: float | None = None) -> Bounded:
        mixture = self._mixture(k[-1], value)
        logs, errors = mixture.log_mean(k)
        nodes, log_weights = self._size.of_mixture(mixture, value)
        return logs, np.where(np.isfinite(logs), errors + nodes.log_chance_error(k, log_weights), 0)

    def moment(self, power: int) -> Estimate:
        found = super().moment(power)
        if isinstance(self.law, Moments) or not np.isfinite(found.value):
            return found
        nodes, log_weights = self._size.of_mixture(self._mixture(0))
        changes = moment_changes(power, nodes, self.sums.candidates, self._size.is_array)
        return Estimate(found.value, found.error + np.exp(log_weights) @ changes, found.method)

    def neighbours(self, k: FloatArray) -> Bounded:
        mixture = self._mixture(k[-1])
        if self.sums.polynomial and diverges(self.sums.total_formula):
            return np.full(len(k), np.inf), np.zeros(len(k))
        totals = self.sums.neighbour_total
        mixture.add_cuts(totals.cuts)
        ratio, error = _ratio(mixture.log_mean(k - 1, totals.at), mixture.log_mean(k))
        nodes, log_weights = self._size.of_mixture(mixture)
        return 1 + ratio / k, error / k + np.where(np.isfinite(ratio), nodes.neighbour_error(k, log_weights), 0)


def factorial_moments(power: int, trials: sp.Expr, mean: sp.Expr) -> list[sp.Expr]:
    """Of the degree of a node that expects `mean` links, from the power 0 on."""
    factors = [(1 - i / trials) * mean for i in range(checked_power(power))]
    return [sp.Mul(*factors[:n]) for n in range(len(factors) + 1)]


def conditional_moment(power: int, trials: sp.Expr) -> sp.Expr:
    """The mean of ``k**power`` for a node that expects `MEAN` links."""
    moments = factorial_moments(power, trials, MEAN)
    return sp.Add(*(stirling(len(moments) - 1, n) * moment for n, moment in enumerate(moments)))


def moment_changes(power: int, nodes: Distances, largest: float, is_array: bool) -> FloatArray:
    """How far each node's mean of ``k**power`` may be from that of the limit."""
    moment = conditional_moment(power, sp.oo)
    change = MEAN * moment.diff(MEAN, 2) / 2 + int(is_array) * moment.diff(MEAN)
    return np.maximum(nodes.variance_gap, nodes.dispersion) * vectorised(change, MEAN)(nodes.means.clip(max=largest))


def log_factor(z: float) -> Transform:
    """From the probability of one set, the logarithm of its factor in the generating function."""

    def transform(p: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log1p((z - 1) * np.minimum(p, 1)).clip(min=math.log(5e-324))

    return transform


def _ratio(above: Bounded, below: Bounded) -> Bounded:
    """From two logarithms with their errors."""
    with np.errstate(invalid="ignore", over="ignore"):
        ratio = np.exp(above[0] - below[0])
        return ratio, ratio * np.expm1(above[1] + bounded(below[1]))


def static_degrees(model: HiddenVariables) -> StaticDegrees:
    if not model.kernel.has(model.variable):
        model = HiddenVariables.uniform(model.order, model.kernel, model.n)
    sums, (low, high) = KernelSums(model), model.law.support
    is_probability = sums.checked_excess() < 1e-12  # one that passes 1 holds only in the limit
    if is_probability and (low == high or (model.order == 1 and not isinstance(model.law, PerNode))):
        return BinomialDegrees(sums)
    return SparseDegrees(sums)
