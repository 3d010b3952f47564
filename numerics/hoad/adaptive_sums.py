"""The means of a static model of one order under a law of one number, by adaptive quadrature."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.laws import Moments
from hypertempo.core.panels import Rule, integrate
from hypertempo.numerics.hoad.finite_size import Distances, FiniteSize, Terms
from hypertempo.numerics.hoad.interpolation import Interpolated, tabulate
from hypertempo.numerics.hoad.kernel_sums import KernelSums, finite
from hypertempo.numerics.hoad.kernel_values import Transform
from hypertempo.numerics.hoad.law_rules import gauss_rule, multisets, rule
from hypertempo.numerics.hoad.mixtures import Mixture
from hypertempo.numerics.hoad.pair_kernel import PairKernel
from hypertempo.numerics.hoad.pair_operator import leading_eigenvalue
from hypertempo.numerics.hoad.refinement import Bounded, ratio_of, require_resolved, unbounded
from hypertempo.theory.hoad.kernels import pair_kernel

NOISY_PANELS = 64  # unfinished panels, past which a tabulated function is taken as noisy
TABULATED_ATOMS = 2**14
LARGEST_ERROR = 0.5  # relative; more than sampling is allowed, as this rule sees a mean diverge
SIZE_TOLERANCE = 1e-2  # an error needs few digits
PROBED_CUTS = 64


class AdaptiveSums(KernelSums):
    """k(h) and the neighbours' total are formulas, or are tabulated on the law's coordinate s, to `tolerance`."""

    method = "quadrature"

    def __init__(self, model: HiddenVariables, tolerance: float = 0.0) -> None:
        super().__init__(model)
        self.tolerance = tolerance

    def _pair_kernel(self, tolerance: float) -> PairKernel:
        return PairKernel(self.model, pair_kernel(self.model) if self.polynomial else None, tolerance)

    @cached_property
    def pair(self) -> PairKernel:
        return self._pair_kernel(self.tolerance)

    def checked_excess(self) -> float:
        if isinstance(self.model.law, Moments):
            return 0.0
        fine, order = rule(self.pair.axis, 0), self.model.order
        nodes = gauss_rule(fine, 24)
        return self.pair.excess(nodes, nodes, multisets(gauss_rule(fine, 12 if order < 4 else 2), order - 1))

    def checked(self, found: tuple[Any, Any]) -> tuple[Any, Any]:
        if not np.any(found[0]) and self.pair.uses_gauss_rules():
            raise unbounded("the kernel is 0 at every node of the rule")
        require_resolved(*found, LARGEST_ERROR)
        return found

    def over_partner(self, values: FloatArray, transform: Transform | None = None) -> Bounded:
        if self.polynomial and transform is None:
            return self.evaluated(self.degree_formula, values)
        return self.pair.over_partner(values, transform=transform)

    def neighbour_totals(self, values: FloatArray) -> Bounded:
        if self.polynomial:
            return self.evaluated(self.total_formula, values)
        return self.pair.over_partner(values, self._degree)

    @property
    def _crowded(self) -> int:
        """Steps make a function of few enough atoms exact, one atom at a time, at little cost."""
        return TABULATED_ATOMS if self.model.order == 1 and self.pair.atoms <= TABULATED_ATOMS else NOISY_PANELS

    def _tabulated_degree(self, tolerance: float, crowded: int) -> Interpolated:
        curve = tabulate(self.over_partner, self.pair.axis, np.unique(self.pair.edges([])), tolerance, crowded)
        weights = curve.panels.rule.weights
        self.checked((np.sum(curve.panels.values * weights), np.sum(curve.panels.errors * weights)))
        return curve

    @cached_property
    def _degree(self) -> Interpolated:
        return self._tabulated_degree(10 * self.pair.tolerance, self._crowded)

    @cached_property
    def _total(self) -> Interpolated:
        pair = self.pair
        return tabulate(self.neighbour_totals, pair.axis, self._degree.edges, 10 * pair.tolerance, self._crowded)

    def degree_at(self, s: FloatArray) -> Bounded:
        return self.over_partner(self.pair.axis.value(s)) if self.polynomial else self._degree.at(s)

    def total_at(self, s: FloatArray) -> Bounded:
        return self.neighbour_totals(self.pair.axis.value(s)) if self.polynomial else self._total.at(s)

    def cuts(self, of_total: bool = False) -> FloatArray:
        """Where `degree_at`, or `total_at` too, may not be smooth."""
        if self.polynomial:
            return np.empty(0)
        return np.union1d(self._degree.cuts, self._total.cuts) if of_total else self._degree.cuts

    def rough_degrees(self, values: FloatArray) -> FloatArray:
        return self.degree_at(self.pair.axis.coordinate(values))[0]

    def mean_of(self, *polynomials: Polynomial) -> Bounded:
        def integrand(row: IntArray, rule: Rule) -> Bounded:
            degrees, errors = self._degree.at(rule.s)
            most = degrees + np.minimum(errors, self.pair.candidates)
            with np.errstate(over="ignore", invalid="ignore"):
                values, upper = (np.choose(row[:, None], [f(x) for f in polynomials]) for x in (degrees, most))
                return values, upper - values

        return integrate(integrand, self.pair.axis, np.tile(self._degree.edges, (len(polynomials), 1)), 1e-12)

    def log_chances(self, k: FloatArray, trials: float = math.inf) -> Bounded:
        return Mixture(self.pair.axis, self.degree_at, trials, k[-1], self.cuts()).log_mean(k)

    def neighbour_degrees(self, k: FloatArray) -> Bounded:
        mixture = Mixture(self.pair.axis, self.degree_at, math.inf, k[-1], self.cuts(of_total=True))
        ratio, error = ratio_of(mixture.log_mean(k - 1, self.total_at), mixture.log_mean(k))
        return ratio / k, error / k

    def branching_ratio(self, correlated: bool) -> Bounded:
        if correlated:
            tolerance = max(1e-8, 10 * self.pair.tolerance)
            value, error = leading_eigenvalue(
                self.pair, self._tabulated_degree(100 * tolerance, NOISY_PANELS), tolerance
            )
        else:
            (first, second), (first_error, second_error) = self.mean_of(Polynomial.basis(1), Polynomial.basis(2))
            value = second / (first or 1)
            error = (second_error + value * first_error) / (first - first_error or 1)
        return self.model.order * value, self.model.order * error

    @cached_property
    def size(self) -> "AdaptiveSize":
        if self.polynomial:
            finite(self.degree_formula)
        cuts = self.cuts()
        probes = np.union1d(self.pair.axis.probes, self.pair.axis.value(cuts[:: 1 + len(cuts) // PROBED_CUTS]))
        return AdaptiveSize(self._pair_kernel(SIZE_TOLERANCE), probes)

    def nodes(self, largest: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        s, log_weights, means, _ = Mixture(self.pair.axis, self.degree_at, math.inf, largest, self.cuts()).nodes(0)
        return self.pair.axis.value(s), log_weights, means


class AdaptiveSize(FiniteSize):
    """By loose quadrature. What it needs of the partners is interpolated between `probes`."""

    def __init__(self, pair: PairKernel, probes: FloatArray) -> None:
        super().__init__(pair.model)
        self.pair, self.probes = pair, probes

    def means_over_partner(self, values: FloatArray, terms: Terms, transform: Transform | None = None) -> FloatArray:
        totals = []
        for panels in self.pair.partner_panels(values, transform=transform):
            found = terms(np.minimum(panels.values, self.pair.candidates), panels.rule.x)
            totals.append([np.bincount(panels.row, (x * panels.rule.weights).sum(axis=1), len(values)) for x in found])
        return np.abs(np.sum(totals, axis=0))

    def of_many(self, values: FloatArray) -> Distances:
        return Distances(*(np.interp(values, self.probes, quantity) for quantity in self.of(self.probes)))

    def _with_itself(self, values: FloatArray) -> FloatArray:
        return np.minimum(self.pair.pairs(values, values[:, None])[0][:, 0], self.pair.candidates)

    @cached_property
    def _probed(self) -> list[FloatArray]:
        return self.degrees_and_dispersions(self.probes)

    def _of_partners(self, partners: FloatArray) -> list[FloatArray]:
        return [np.interp(partners, self.probes, quantity) for quantity in self._probed]
