"""The degrees of a static model: in the large, sparse limit, or binomial where that is exact."""

import math

import numpy as np
import sympy as sp
from numpy.polynomial import Polynomial
from scipy.special import stirling2

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.laws import Constant, Moments, PerNode
from hypertempo.core.panels import ROUNDING
from hypertempo.numerics.hoad.adaptive_sums import AdaptiveSums
from hypertempo.numerics.hoad.closed_forms import closed_form
from hypertempo.numerics.hoad.finite_size import Distances
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.law_rules import axis_of, upper_end
from hypertempo.numerics.hoad.mixtures import Mixture, log_poisson_mixture
from hypertempo.numerics.hoad.refinement import Bounded, exponentiated, ratio_of
from hypertempo.numerics.hoad.sampled_sums import SampledSums
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.degrees import checked_power, over_nodes

TRIANGLE_TOLERANCE = 3e-3  # a double integral, and mostly a small correction


def sums_of(model: HiddenVariables) -> KernelSums:
    """Adaptive quadrature takes one number at one order, and sampling takes the rest."""
    return SampledSums(model) if model.law.names or len(model.orders) > 1 else AdaptiveSums(model)


def static_degrees(model: HiddenVariables) -> "SparseDegrees | BinomialDegrees":
    if len(model.orders) == 1 and not model.law.names and not model.kernel.has(model.variable):
        model = HiddenVariables.uniform(model.order, model.kernel, model.n)
    sums, (low, high) = sums_of(model), model.law.support
    is_probability = sums.checked_excess() < 1e-12  # one that passes 1 holds only in the limit
    is_binomial = low == high or (model.orders == [1] and not isinstance(model.law, PerNode))
    if is_probability and is_binomial and isinstance(sums, AdaptiveSums):
        return BinomialDegrees(sums)
    return SparseDegrees(sums)


class StaticDegrees:
    """A node's degree is binomial in `trials`, or Poisson if those are infinite."""

    def __init__(self, sums: KernelSums, trials: sp.Expr) -> None:
        self.model, self.law, self.sums, self.trials = sums.model, sums.model.law, sums, trials

    def largest_mean(self) -> float:
        """The expected degree that hardly any node exceeds."""
        _, log_weights, means = self.sums.nodes(0)
        return min(upper_end(means, np.exp(log_weights)), float(self.trials))

    def expected(self, values: FloatArray) -> Estimate:
        return self.sums.expected_degree(values)

    def poisson_generating_function(self, values: FloatArray, z: float) -> Estimate:
        mean = self.expected(values)
        return Estimate(*exponentiated((z - 1) * mean.value, (1 - z) * mean.error), mean.method)

    def _factorial_moments(self, power: int, mean: sp.Expr) -> list[sp.Expr]:
        """Of the degree of a node that expects `mean` links, from the power 0 on."""
        factors = [(1 - i / self.trials) * mean for i in range(checked_power(power))]
        return [sp.Mul(*factors[:n]) for n in range(len(factors) + 1)]

    def _conditional_moment(self, power: int) -> Polynomial:
        """The mean of ``k**power`` for one node, in its expected degree."""
        moments = self._factorial_moments(power, sp.S.One)
        return Polynomial([stirling2(len(moments) - 1, n) * float(moment) for n, moment in enumerate(moments)])

    def moment(self, power: int) -> Estimate:
        if self.sums.polynomial:
            moments = self._factorial_moments(power, self.sums.degree_formula)
            return closed_form(over_nodes(moments, self.model, None), self.model)
        (value,), (error,) = self.sums.checked(self.sums.mean_of(self._conditional_moment(power)))
        return Estimate(float(value), float(error), self.sums.method)


class SparseDegrees(StaticDegrees):
    """The large, sparse limit. Its errors include the distance of the model from that limit."""

    def __init__(self, sums: KernelSums) -> None:
        super().__init__(sums, sp.oo)
        self.method = f"{sums.method}, large and sparse network"
        self.has_distance = not isinstance(self.law, Moments)  # which do not fix it

    def _distances(self, largest: float) -> tuple[Distances, FloatArray]:
        """Of nodes across the law, with the logarithms of their weights."""
        values, log_weights, means = self.sums.nodes(largest)
        return self.sums.size.of_many(values)._replace(means=means), log_weights

    def expected(self, values: FloatArray) -> Estimate:
        found = super().expected(values)
        if isinstance(self.law, PerNode):
            return _widened(found, self.sums.size.degrees_and_dispersions(values)[1])
        return found

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        found = self.sums.partner_degree(values)
        return _widened(found, self.sums.size.of(values).hidden_neighbour_error) if self.has_distance else found

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        def log_factor(p: FloatArray) -> FloatArray:
            """Of one set in the generating function."""
            with np.errstate(divide="ignore"):
                return np.log1p((z - 1) * np.minimum(p, 1)).clip(min=math.log(5e-324))

        if sparse or z == 1:  # where both are 1, and a kernel of zeros would look unresolved
            return self.poisson_generating_function(values, z)
        logs, errors = self.sums.checked(self.sums.over_partner(values, log_factor))
        found = Estimate(*exponentiated(logs, errors), self.sums.method)
        return _widened(found, self.sums.size.generating_error(values, logs, log_factor))

    def log_chances(self, k: FloatArray, value: FloatArray | None = None) -> Bounded:
        if value is None:
            logs, errors = self.sums.log_chances(k)
            nodes, log_weights = self._distances(k[-1])
        else:
            mean = super().expected(np.array([value]))
            nodes, log_weights = self.sums.size.of(np.array([value]))._replace(means=mean.value), np.zeros(1)
            logs = log_poisson_mixture(k, mean.value, log_weights)
            slope = (np.abs(k - mean.value) + mean.error) / (mean.value - mean.error).clip(min=1e-300)
            errors = slope * mean.error + ROUNDING * (1 + np.abs(logs) + k * np.log1p(k))
        return logs, np.where(np.isfinite(logs), errors + nodes.log_chance_error(k, log_weights), 0)

    def moment(self, power: int) -> Estimate:
        found = super().moment(power)
        if not (self.has_distance and np.isfinite(found.value)):
            return found
        nodes, log_weights = self._distances(0)
        moment, most = self._conditional_moment(power), sum(float(part.candidates) for part in self.model.parts)
        # A wider variance acts through the second derivative, and a shifted mean through the first.
        change = Polynomial([0, 0.5]) * moment.deriv(2) + int(self.sums.size.is_array) * moment.deriv()
        changes = np.maximum(nodes.variance_gap, nodes.dispersion) * change(nodes.means.clip(max=most))
        return Estimate(found.value, found.error + float(np.exp(log_weights) @ changes), found.method)

    def neighbours(self, k: FloatArray) -> Bounded:
        if self.sums.polynomial and diverges(self.sums.total_formula):
            return np.full(len(k), np.inf), np.zeros(len(k))
        value, error = self.sums.neighbour_degrees(k)
        nodes, log_weights = self._distances(k[-1])
        return 1 + value, error + np.where(np.isfinite(value), nodes.neighbour_error(k, log_weights), 0)


def _widened(found: Estimate, distance: FloatArray) -> Estimate:
    return Estimate(found.value, found.error + np.where(np.isfinite(found.value), distance, 0), found.method)


class BinomialDegrees(StaticDegrees):
    """Exact on the model's own n nodes, where a node's sets are joined independently and with equal probability.

    That holds at order 1 under a law, and at any order if all nodes are alike.
    """

    sums: AdaptiveSums

    def __init__(self, sums: AdaptiveSums) -> None:
        model = sums.model
        super().__init__(sums, model.candidates)
        self.sets = float(model.candidates)
        self.shared = self.sets * model.order / (float(model.size) - 1)  # the sets that hold two given nodes
        self.alike = model.law.support[0] == model.law.support[1]
        self.method = "binomial law" if self.alike else "quadrature of the binomial law"

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        if sparse:
            return self.poisson_generating_function(values, z)
        mean = self.expected(values)
        chances = (np.array([mean.value, mean.value - mean.error, mean.value + mean.error]) / self.sets).clip(0, 1)
        with np.errstate(divide="ignore"):
            value, most, least = np.exp(self.sets * np.log1p((z - 1) * chances))
        return Estimate(value, np.maximum(most - value, value - least) + ROUNDING * value, mean.method)

    def log_chances(self, k: FloatArray, value: float | None = None) -> Bounded:
        if value is None:
            return self.sums.log_chances(k, self.sets)
        mean = self.sums.checked(self.sums.over_partner(np.array([value])))
        return Mixture(axis_of(Constant(value)), lambda _: mean, self.sets, k[-1]).log_mean(k)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        own, theirs = self.expected(values), self.sums.partner_degree(values)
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
        sums, sets = self.sums, self.sets
        x, y, z = sp.symbols("h h1 h2", **self.model.variable.assumptions0)
        sides = (self.model.kernel.xreplace(dict(zip((x, y), ends, strict=True))) for ends in ((x, y), (x, z), (y, z)))
        closed = AdaptiveSums(HiddenVariables(2, self.law, sp.Mul(*sides), self.model.n), TRIANGLE_TOLERANCE)

        def triangles(s: FloatArray) -> Bounded:
            counts, errors = closed.degree_at(s)
            return 2 * counts, 2 * errors

        def open_paths(s: FloatArray) -> Bounded:
            (paths, path_errors), (counts, errors) = sums.total_at(s), triangles(s)
            return (paths * (1 - 1 / sets) - counts).clip(min=0), path_errors + errors

        cuts = np.union1d(closed.cuts(), sums.cuts(of_total=True))
        mixture = Mixture(sums.pair.axis, sums.degree_at, sets, k[-1], cuts)
        chances = mixture.log_mean(k)
        inside = ratio_of(mixture.log_mean(k - 2, triangles, fixed=2), chances)
        outside = ratio_of(mixture.log_mean(k - 1, open_paths, fixed=2), chances)
        return 1 + (inside[0] + outside[0]) / k, (inside[1] + outside[1]) / k + ROUNDING
