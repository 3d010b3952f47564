"""The means of a static model with vector variables or several orders, by randomised quasi-Monte Carlo."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from hypertempo.core.arrays import FloatArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.kernel_values import Transform
from hypertempo.numerics.hoad.law_rules import Nodes, atom_count
from hypertempo.numerics.hoad.mixtures import log_poisson_mixture
from hypertempo.numerics.hoad.populations import REPLICATES, SIZES, Population
from hypertempo.numerics.hoad.refinement import UNRESOLVED, Bounded, unbounded
from hypertempo.numerics.hoad.sobol_rules import sobol_rule

STANDARD_ERRORS = 4
TOLERANCE = 1e-2  # a finer rule is tried while the median relative error is above it
SUM_ERROR = 1e-11  # relative, of an exact sum
EVALUATIONS = 2**20  # of one replicate of the coarsest rule for given nodes
FORMULA_POINTS = 16  # nodes for each point of a rule, where a formula gives their degrees
FEW_PARTNERS = 64  # enough for the distance of a polynomial kernel from the limit


def replicated(
    model: HiddenVariables,
    quantity: Callable[[Population], Any],
    sizes: Sequence[int] = SIZES,
    resolves: Callable[[Population], bool] = Population.resolves,
    in_logarithms: bool = False,
) -> Bounded:
    """The mean of `quantity` over independent replicates, from the first size that `resolves` the kernel on.

    The bias of a rule falls at least as one over its size, so the change from the last size covers it.
    """
    if (first := Population(model)).is_exact:
        return _summed_exactly(quantity(first), in_logarithms)
    fine_enough = (i for i in range(1, len(sizes)) if resolves(Population(model, sizes[i])))
    if (start := next(fine_enough, None)) is None:
        raise unbounded(f"the kernel is too narrow, or too often 0, for a rule of {sizes[-1]:,} points")
    previous = np.inf
    for size in sizes[start - 1 :]:
        found = np.array([quantity(Population(model, size, seed)) for seed in range(REPLICATES)])
        with np.errstate(invalid="ignore", divide="ignore"):
            value = found.mean(axis=0)
            scatter = STANDARD_ERRORS * found.std(axis=0, ddof=1) / np.sqrt(REPLICATES)
            error = scatter + np.abs(value - previous) + SUM_ERROR * np.abs(value)
            if np.median(error / (1 if in_logarithms else np.abs(value))) <= TOLERANCE:
                break
        previous = value
    return value, np.where(np.isnan(error), np.inf, error)


def _summed_exactly(value: Any, in_logarithms: bool) -> Bounded:
    return np.asarray(value), SUM_ERROR * np.nan_to_num(np.abs(value) + in_logarithms, posinf=0)


class SampledSums(KernelSums):
    """A result is found on each of several populations, and its error from their scatter."""

    method = "sum over weighted values"

    def checked_excess(self) -> float:
        return Population(self.model).checked_excess()

    def over_partner(self, values: FloatArray, transform: Transform | None = None) -> Bounded:
        size = 2 ** int(np.clip(np.log2(EVALUATIONS / len(values)), 8, 14))  # few nodes can afford many partners
        sizes = size, 4 * size, 16 * size
        return replicated(self.model, lambda x: x.degrees(values, transform), sizes, lambda x: x.resolves(values))

    def neighbour_totals(self, values: FloatArray) -> Bounded:
        return replicated(self.model, lambda partners: self._totals(partners, values))

    def _degrees(self, partners: Population, values: FloatArray) -> FloatArray:
        return self.evaluated(self.degree_formula, values)[0] if self.polynomial else partners.degrees(values)

    def _totals(self, partners: Population, values: FloatArray) -> FloatArray:
        if self.polynomial:
            return self.evaluated(self.total_formula, values)[0]
        theirs = partners.twin.degrees(partners.values)
        return partners.means_over_partner(values, lambda w, _: [w * theirs])[0]

    def rough_degrees(self, values: FloatArray) -> FloatArray:
        return self._degrees(Population(self.model, SIZES[-1]), values)

    @cached_property
    def _lists_atoms(self) -> bool:
        return self.polynomial and atom_count(self.model.law) <= max(EVALUATIONS, self.model.n or 0)

    def _nodes(self, partners: Population) -> Nodes:
        """Values of the law, apart from those of the `partners`, and their weights."""
        if self._lists_atoms:
            return self.model.law.atoms
        if self.polynomial:
            (values,), (weights,) = sobol_rule(self.model.law, 1, FORMULA_POINTS * partners.size, partners.seed)
        else:
            values, weights = partners.twin.values, partners.twin.weights
        return values[weights > 0], weights[weights > 0]

    def _over_nodes(self, quantity: Callable[..., Any], in_logarithms: bool = False) -> Bounded:
        """For a `quantity` of the partners, and of the values and weights of the nodes."""
        if self._lists_atoms:
            return _summed_exactly(quantity(self.size, *self.model.law.atoms), in_logarithms)
        resolves = (lambda _: True) if self.polynomial else Population.resolves
        return replicated(self.model, lambda x: quantity(x, *self._nodes(x)), SIZES, resolves, in_logarithms)

    def mean_of(self, *polynomials: Polynomial) -> Bounded:
        def means(partners: Population, values: FloatArray, weights: FloatArray) -> list[Any]:
            degrees = self._degrees(partners, values)
            return [weights @ polynomial(degrees) for polynomial in polynomials]

        return self._over_nodes(means)

    def log_chances(self, k: FloatArray) -> Bounded:
        def logs(partners: Population, values: FloatArray, weights: FloatArray) -> FloatArray:
            return log_poisson_mixture(k, self._degrees(partners, values), np.log(weights))

        value, error = self._over_nodes(logs, in_logarithms=True)
        return value, np.where(error <= UNRESOLVED, error, np.inf)

    def neighbour_degrees(self, k: FloatArray) -> Bounded:
        def ratio(partners: Population, values: FloatArray, weights: FloatArray) -> FloatArray:
            degrees = self._degrees(partners, values)
            with np.errstate(divide="ignore", invalid="ignore"):
                weighted = log_poisson_mixture(k - 1, degrees, np.log(weights * self._totals(partners, values)))
                return np.exp(weighted - log_poisson_mixture(k, degrees, np.log(weights))) / k

        value, error = self._over_nodes(ratio)
        return value, np.where(error <= UNRESOLVED * (1 + value), error, np.inf)

    def branching_ratio(self, correlated: bool) -> Bounded:
        return replicated(self.model, Population.eigenvalue if correlated else Population.uncorrelated_eigenvalue)

    @cached_property
    def size(self) -> Population:
        return Population(self.model, FEW_PARTNERS if self.polynomial else SIZES[1])

    def nodes(self, largest: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        values, weights = self._nodes(Population(self.model, SIZES[-1]))
        return values, np.log(weights), self._degrees(self.size, values)
