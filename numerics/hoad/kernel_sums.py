"""The means that a static model's degrees and threshold rest on, whichever quadrature takes them.

With w(h, h1) the pair kernel, a node expects ``k(h) = <w(h, h1)>`` links, and their other members have the expected
degree ``<w(h, h1) * k(h1)> / k(h)``. For a polynomial kernel both are formulas in the law's moments.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import Polynomial

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components
from hypertempo.numerics.hoad.closed_forms import closed_form_at
from hypertempo.numerics.hoad.finite_size import FiniteSize
from hypertempo.numerics.hoad.kernel_values import Transform
from hypertempo.numerics.hoad.refinement import Bounded, require_resolved
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.kernels import over_partner, pair_kernel, tidy


class KernelSums(ABC):
    """Means over a node's partner and over all nodes, in all of a model's orders together, with their errors."""

    method: str

    def __init__(self, model: HiddenVariables) -> None:
        self.model, self.polynomial = model, all(map(_has_moment_formula, model.parts))

    @abstractmethod
    def over_partner(self, values: FloatArray, transform: Transform | None = None) -> Bounded:
        """``<w(h, h1)>`` for each h in `values`. `transform` is applied to the kernel first."""

    @abstractmethod
    def neighbour_totals(self, values: FloatArray) -> Bounded:
        """``<w(h, h1) * k(h1)>`` for each h in `values`."""

    @abstractmethod
    def rough_degrees(self, values: FloatArray) -> FloatArray:
        """k(h) for many values, with no error."""

    @abstractmethod
    def nodes(self, largest: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Values across the law, for degrees up to `largest`: with the logarithms of their weights, and their k(h)."""

    @abstractmethod
    def mean_of(self, *polynomials: Polynomial) -> Bounded:
        """The means over all nodes of rising polynomials in k(h)."""

    @abstractmethod
    def log_chances(self, k: FloatArray) -> Bounded:
        """log P(k) for sorted `k`, where a node's degree is Poisson."""

    @abstractmethod
    def neighbour_degrees(self, k: FloatArray) -> Bounded:
        """The mean expected degree of the neighbours, for the nodes of each degree in the sorted `k`."""

    @abstractmethod
    def branching_ratio(self, correlated: bool) -> Bounded: ...

    @abstractmethod
    def checked_excess(self) -> float:
        """The share of the links that are owed to probabilities above 1. A kernel with many is refused."""

    @property
    @abstractmethod
    def size(self) -> FiniteSize: ...

    def checked(self, found: tuple[Any, Any]) -> tuple[Any, Any]:
        """A result, unless its error is too large to be trusted."""
        require_resolved(*found)
        return found

    @cached_property
    def degree_formula(self) -> sp.Expr:
        return over_partner(self.model)

    @cached_property
    def total_formula(self) -> sp.Expr:
        return over_partner(self.model, finite(self.degree_formula))

    def evaluated(self, formula: sp.Expr, values: FloatArray) -> Bounded:
        found = closed_form_at(finite(formula), self.model, values)
        return found.value.clip(0, 1e100), found.error.clip(0, 1e100)

    def expected_degree(self, values: FloatArray) -> Estimate:
        if self.polynomial:
            return closed_form_at(self.degree_formula, self.model, values)
        return Estimate(*self.checked(self.over_partner(values)), self.method)

    def partner_degree(self, values: FloatArray) -> Estimate:
        """The expected degree of the other end of a link."""
        if self.polynomial:
            ratio = sp.oo if diverges(self.total_formula) else tidy(self.total_formula / self.degree_formula)
            return closed_form_at(ratio, self.model, values)
        means, mean_errors = self.checked(self.over_partner(values))
        totals, total_errors = self.checked(self.neighbour_totals(values))
        means = np.where(means > mean_errors, means, np.nan)
        ratio = totals / means
        return Estimate(ratio, (total_errors + ratio * mean_errors) / (means - mean_errors), self.method)


def _has_moment_formula(model: HiddenVariables) -> bool:
    kernel, members = model.kernel, components(*model.variables)
    if model.law.names and not kernel.has(sp.Lt, sp.Le, sp.Gt, sp.Ge):  # a polynomial for each choice of types
        kernel = kernel.replace(sp.Piecewise, lambda *cases: sp.Add(*(case.expr * sp.Dummy() for case in cases)))
        kernel = kernel.replace(sp.KroneckerDelta, lambda *_: sp.Dummy())
    if not kernel.is_polynomial(*members):
        return False
    if kernel != model.kernel and over_partner(model).has(sp.Integral):
        return False
    cancels = any(x.is_extended_negative for x in (*components(model.law.support[0]), *model.kernel.atoms(sp.Number)))
    if cancels and model.law.moment_error:  # that would magnify the moments' errors
        return False
    return not pair_kernel(model).has(sp.Integral)  # as one that is too long to average is left


def finite(formula: sp.Expr) -> sp.Expr:
    if diverges(formula):
        raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
    return formula
