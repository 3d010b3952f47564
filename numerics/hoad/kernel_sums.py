"""Means of the pair kernel over the partner: the expected degrees of a node and of its neighbours."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.panels import Panels, Rule, integrate, refine
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import closed_form_at
from hypertempo.numerics.hoad.curves import Bounded, Curve, Direct, Interpolated, tabulate
from hypertempo.numerics.hoad.pair_kernel import PairKernel, Transform, chunks, finite
from hypertempo.theory.hoad.kernels import over_partner

CROWDED = 64  # unfinished panels, past which a tabulated function is taken as noisy
TABULATED_ATOMS = 2**14
UNRESOLVED = 0.5  # a relative error that is no longer a bound


class KernelSums(PairKernel):
    """Means of w(h, h1) over the partner h1, taken adaptively between the kernel's break points."""

    def partner_panels(
        self,
        values: FloatArray,
        factor: Interpolated | None = None,
        transform: Transform | None = None,
        exact: bool = False,
    ) -> Iterator[tuple[Panels, BoolArray, FloatArray, FloatArray]]:
        """The rounds of `refine` for the mean of ``w(h, h1) * factor(h1)``. The panels hold w alone."""
        shared = factor.edges if factor else self.axis.edges

        def assess(panels: Panels) -> tuple[FloatArray, FloatArray, FloatArray]:
            return (factor.multiply(panels, exact) if factor else panels).integrals()

        for chunk in chunks(len(values), 8 * len(shared)):

            def integrand(row: IntArray, rule: Rule, own: FloatArray = values[chunk]) -> Bounded:
                return self.pairs(own[row], rule.x, transform)

            edges = self.edges([values[chunk]], shared)
            for panels, final, integrals, errors in refine(integrand, self.axis, edges, self.tolerance, assess):
                yield panels._replace(row=panels.row + chunk.start), final, integrals, errors

    def over_partner(
        self,
        values: FloatArray,
        factor: Interpolated | None = None,
        transform: Transform | None = None,
        exact: bool = False,
    ) -> Bounded:
        """The mean of ``w(h, h1) * factor(h1)`` over h1, for each h in `values`."""
        value, error = np.zeros((2, len(values)))
        for panels, final, integrals, errors in self.partner_panels(values, factor, transform, exact):
            value += np.bincount(panels.row, integrals * final, len(values))
            error += np.bincount(panels.row, errors * final, len(values))
        return value, error + self.rule_error(values, value, factor, transform)

    def degrees(self, values: FloatArray) -> Bounded:
        """The expected degree at each of `values`."""
        if self.polynomial:
            return self._evaluated(self.degree_formula, values)
        return self.over_partner(values)

    def finite_degrees(self, values: FloatArray) -> Bounded:
        if self.polynomial:
            finite(self.degree_formula)
        return self.degrees(values)

    def _evaluated(self, formula: sp.Expr, values: FloatArray) -> Bounded:
        found = closed_form_at(formula, self.model, values)
        return found.value.clip(0, 1e100), found.error.clip(0, 1e100)

    def checked(self, value: Any, error: Any) -> tuple[Any, Any]:
        """A result, unless its error is too large to be trusted, or the Gauss rules may have missed everything."""
        size = np.max(np.abs(value))
        if not np.max(error) <= UNRESOLVED * size or (not size and self.is_approximate()):
            raise HypertempoError(
                f"The mean of this kernel cannot be bounded: it is {size:.3g} with an error of {np.max(error):.2g}. "
                "The kernel may be too narrow or too steep for its order, or the mean infinite. "
                "Measure sim.simulate(model), which takes any kernel."
            )
        return value, error

    def mean_of(self, polynomial: sp.Expr, x: sp.Symbol) -> tuple[float, float]:
        """The mean over the law of a rising `polynomial` in the expected degree `x`."""
        function, curve = vectorised(polynomial, x), self.tabulated_degree

        def integrand(row: IntArray, rule: Rule) -> Bounded:
            degrees, errors = curve.at(rule.s)
            values = function(degrees).astype(float)
            return values, function(degrees + np.minimum(errors, self.candidates)) - values

        value, error = self.checked(*integrate(integrand, self.axis, curve.edges[None], 1e-12))
        return value.item(), error.item()

    def neighbour_totals(self, values: FloatArray) -> Bounded:
        """The expected degree at each of `values`, times the neighbours' expected degree."""
        if self.polynomial:
            return self._evaluated(self.total_formula, values)
        return self.over_partner(values, self.tabulated_degree)

    @cached_property
    def degree_formula(self) -> sp.Expr:
        return over_partner(self.model)

    @cached_property
    def total_formula(self) -> sp.Expr:
        return over_partner(self.model, finite(self.degree_formula))

    @cached_property
    def tabulated_degree(self) -> Interpolated:
        return self.tabulate_degree(10 * self.tolerance, self._crowded)

    @property
    def _crowded(self) -> int:
        """Steps make a function of few enough atoms exact, one atom at a time, at little cost."""
        return TABULATED_ATOMS if self.model.order == 1 and 0 < self.atom_count <= TABULATED_ATOMS else CROWDED

    def tabulate_degree(self, tolerance: float, crowded: int = CROWDED) -> Interpolated:
        curve = tabulate(self.finite_degrees, self.axis, np.unique(self.edges([])), tolerance, crowded)
        self.checked(*(np.sum(x * curve.panels.rule.weights) for x in (curve.panels.values, curve.panels.errors)))
        return curve

    @cached_property
    def degree(self) -> Curve:
        """`degrees` as a function on the law."""
        if self.polynomial:
            finite(self.degree_formula)
            return Direct(self.axis, self.degrees)
        return self.tabulated_degree

    @cached_property
    def neighbour_total(self) -> Curve:
        """`neighbour_totals` as a function on the law."""
        if self.polynomial:
            return Direct(self.axis, self.neighbour_totals)
        return tabulate(
            self.neighbour_totals, self.axis, self.tabulated_degree.edges, 10 * self.tolerance, self._crowded
        )
