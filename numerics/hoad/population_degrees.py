"""The degrees of a static model with vector variables or several orders, in the large, sparse limit."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import closed_form, closed_form_at, relative_error
from hypertempo.numerics.hoad.curves import Bounded
from hypertempo.numerics.hoad.finite_size import Distances
from hypertempo.numerics.hoad.law_rules import atom_count, sobol_rule
from hypertempo.numerics.hoad.mixtures import exponentiated, log_poisson_mixture
from hypertempo.numerics.hoad.pair_kernel import PairKernel, finite
from hypertempo.numerics.hoad.populations import ROUNDING, SIZES, UNRESOLVED, Population, bounded_mean, replicated
from hypertempo.numerics.hoad.static_degrees import (
    MEAN,
    conditional_moment,
    factorial_moments,
    log_factor,
    moment_changes,
)
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.degrees import over_nodes
from hypertempo.theory.hoad.kernels import over_partner

EVALUATIONS = 2**20  # of one replicate of the coarsest rule for given nodes
FORMULA_POINTS = 16  # nodes for each point of a rule, where a formula gives their degrees
FEW_PARTNERS = 64  # enough for the distance from the limit


class PopulationDegrees:
    """What `degrees_of` gives for such a model. A polynomial kernel has its expected degrees from the moments."""

    method = "sum over weighted values, large and sparse network"

    def __init__(self, model: HiddenVariables) -> None:
        self.model, self.law = model, model.law
        self.polynomial = all(PairKernel(part).polynomial for part in model.parts)
        self.candidates = sum(float(part.candidates) for part in model.parts)

    @cached_property
    def _degree(self) -> sp.Expr:
        return over_partner(self.model)

    @cached_property
    def _total(self) -> sp.Expr:
        return over_partner(self.model, finite(self._degree))

    @cached_property
    def _coarse(self) -> Population:
        Population(self.model, SIZES[0], 0).check_kernel()
        return Population(self.model, FEW_PARTNERS if self.polynomial else SIZES[0], 0)

    def _distances(self, population: Population, values: FloatArray) -> Distances:
        if not self.polynomial:
            return population.of(values)
        means, totals = (closed_form_at(x, self.model, values).value for x in (finite(self._degree), self._total))
        return self._coarse.of(values)._replace(means=means.clip(min=0), neighbours=totals / means.clip(min=1e-300))

    def _at(self, values: FloatArray, quantity: Callable[[Population], Sequence[FloatArray]]) -> Estimate:
        """A mean over the partner alone, which can afford many more points."""
        size = 2 ** int(np.clip(np.log2(EVALUATIONS / len(values)), 8, 14))
        resolves = partial(Population.resolves, values=values)
        found = replicated(self.model, quantity, (size, 4 * size, 16 * size), resolves)
        return Estimate(*bounded_mean(*found), self.method)

    def _over_nodes(
        self, quantity: Callable[[Distances, FloatArray], Sequence[FloatArray]], in_logarithms: bool = False
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """`replicated`, for a `quantity` of the nodes and the logarithms of their weights."""

        def of_population(population: Population) -> Sequence[FloatArray]:
            if not self.polynomial or population.is_exact:
                values, weights = population.twin.values, population.twin.weights
            else:
                (values,), (weights,) = sobol_rule(self.law, 1, FORMULA_POINTS * population.size, population.seed)
            return quantity(self._distances(population, values[weights > 0]), np.log(weights[weights > 0]))

        if self.polynomial and atom_count(self.law) <= max(EVALUATIONS, self.model.n or 0):
            values, weights = self.law.atoms
            value, distance = quantity(self._distances(self._coarse, values), np.log(weights))
            return value, ROUNDING * np.nan_to_num(np.abs(value) + in_logarithms, posinf=0), distance
        return replicated(self.model, of_population, in_logarithms=in_logarithms, resolves=self._resolves)

    def _resolves(self, population: Population) -> bool:
        return self.polynomial or population.resolves()

    def means(self, values: FloatArray) -> FloatArray:
        return self._coarse.degrees_and_dispersions(values)[0] if not self.polynomial else self.expected(values).value

    def expected(self, values: FloatArray) -> Estimate:
        def with_distance(population: Population) -> list[FloatArray]:
            means, dispersion = population.degrees_and_dispersions(values)
            return [means, dispersion * population.is_array]

        if not self.polynomial:
            return self._at(values, with_distance)
        found = closed_form_at(self._degree, self.model, values)
        return Estimate(found.value, found.error + with_distance(self._coarse)[1], found.method)

    def generating_function(self, values: FloatArray, z: float, sparse: bool) -> Estimate:
        def with_distance(population: Population) -> list[FloatArray]:
            logs = -population.means_over_partner(values, lambda w, x: [w], log_factor(z))[0]
            return [np.exp(logs), population.generating_error(values, logs, log_factor(z))]

        if not sparse:
            return self._at(values, with_distance)
        mean = self.expected(values)
        return Estimate(*exponentiated((z - 1) * mean.value, (1 - z) * mean.error), mean.method)

    def hidden_neighbours(self, values: FloatArray) -> Estimate:
        def with_distance(population: Population) -> list[FloatArray]:
            nodes = self._distances(population, values)
            return [np.where(nodes.means > 0, nodes.neighbours, np.nan), nodes.hidden_neighbour_error]

        if self.polynomial:
            if diverges(self._total):
                return closed_form_at(sp.oo, self.model, values)
            value, distance = with_distance(self._coarse)
            return Estimate(value, (ROUNDING + relative_error(self.model)) * value + distance, self.method)
        value, error, distance = replicated(self.model, with_distance)
        return Estimate(value, np.where(error <= UNRESOLVED * value, error, np.inf) + distance, self.method)

    def log_chances(self, k: FloatArray, value: FloatArray | None = None) -> Bounded:
        def with_distance(nodes: Distances, log_weights: FloatArray) -> list[FloatArray]:
            return [log_poisson_mixture(k, nodes.means, log_weights), nodes.log_chance_error(k, log_weights)]

        if value is None:
            logs, error, distance = self._over_nodes(with_distance, in_logarithms=True)
            error = np.where(error <= UNRESOLVED, error, np.inf)
        else:
            mean, population = self.expected(np.array([value])), Population(self.model, SIZES[1], 0)
            nodes = self._distances(population, np.array([value]))._replace(means=mean.value)
            logs, distance = with_distance(nodes, np.zeros(1))
            least = (mean.value - mean.error).clip(min=1e-300)
            error = (np.abs(k - mean.value) + mean.error) * mean.error / least + ROUNDING * (1 + np.abs(logs))
        return logs, np.where(np.isfinite(logs), error + distance, 0)

    def moment(self, power: int) -> Estimate:
        function, is_array = vectorised(conditional_moment(power, sp.oo), MEAN), self._coarse.is_array

        def with_distance(nodes: Distances, log_weights: FloatArray) -> list[FloatArray]:
            changes = moment_changes(power, nodes, self.candidates, is_array)
            return [np.exp(log_weights) @ x for x in (function(nodes.means), changes)]

        if not self.polynomial:
            value, error = bounded_mean(*self._over_nodes(with_distance))
            return Estimate(float(value), float(error), self.method)
        found = closed_form(over_nodes(factorial_moments(power, sp.oo, self._degree), self.model, None), self.model)
        if not np.isfinite(found.value):
            return found
        nodes = Population(self.model, SIZES[-1], 0)
        changes = moment_changes(power, self._coarse.of(nodes.values), self.candidates, is_array)
        return Estimate(found.value, found.error + float(nodes.weights @ changes), found.method)

    def neighbours(self, k: FloatArray) -> Bounded:
        def with_distance(nodes: Distances, log_weights: FloatArray) -> list[FloatArray]:
            with np.errstate(divide="ignore", invalid="ignore"):
                weighted = log_poisson_mixture(k - 1, nodes.means, log_weights + np.log(nodes.means * nodes.neighbours))
                ratio = np.exp(weighted - log_poisson_mixture(k, nodes.means, log_weights))
            return [1 + ratio / k, nodes.neighbour_error(k, log_weights)]

        if self.polynomial and diverges(self._total):
            return np.full(len(k), np.inf), np.zeros(len(k))
        value, error, distance = self._over_nodes(with_distance)
        return value, np.where(error <= UNRESOLVED * value, error, np.inf) + distance
