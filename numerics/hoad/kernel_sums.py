"""Averages of a kernel over the other members of a hyperlink."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import Moments
from hypertempo.core.limits import check_time
from hypertempo.core.panels import Axis, Panels, Rule, exactly, integrate, refine
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.atom_axis import SUMMED_ATOMS
from hypertempo.numerics.hoad.break_points import Switch, break_points, switches
from hypertempo.numerics.hoad.closed_forms import closed_form_at
from hypertempo.numerics.hoad.curves import Bounded, Curve, Direct, Interpolated, tabulate
from hypertempo.numerics.hoad.member_rules import block_rule, gauss_rule, multiset_count, multisets
from hypertempo.numerics.hoad.quadrature import Nodes, axis_of, rule
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.kernels import over_partner, pair_kernel

TOLERANCES = {1: 1e-10, 2: 1e-6, 3: 1e-4}  # by order, as the work grows as a power of it
SECONDS_PER_EVALUATION = 2e-8
CHUNK = 2**17  # evaluations at a time
RULE_SIZES = (3, 4, 5, 6, 8, 11, 16, 23, 32, 45)
MULTISETS = 1100  # past which no larger rule is tried
EXACT_SUM = 5 * 10**7  # evaluations, up to which the atoms themselves are the rule
CROWDED = 64  # unfinished panels, past which a tabulated function is taken as noisy
TABULATED_ATOMS = 2**14
UNRESOLVED = 0.5  # a relative error that is no longer a bound
EXCESS = 0.01  # the share of the links that may be owed to probabilities above 1

Transform = Callable[[FloatArray], FloatArray]


class KernelSums:
    """The pair kernel w(h, h1) of a model, and its means over the partner h1.

    The partner and a third member are integrated adaptively between the kernel's break points. From order 3 on,
    all but the partner are summed over Gauss rules. A polynomial is averaged by moments.
    """

    def __init__(self, model: HiddenVariables, tolerance: float = 0.0) -> None:
        self.model, self.candidates = model, float(model.candidates)
        self.other_nodes = (model.n or 0) - 1
        self.tolerance = max(tolerance, TOLERANCES[min(model.order, 3)])
        self.atom_count = len(model.law.atoms[0]) if isinstance(model.law, AtomicLaw) else 0
        if model.order > 1 and self.atom_count > SUMMED_ATOMS:  # finer than that, each atom is a step
            self.tolerance = max(self.tolerance, 10 / self.atom_count)
        self.polynomial = _has_moment_formula(model)
        self._evaluations = 0

    def loosened(self, tolerance: float) -> "KernelSums":
        """The same sums to fewer digits."""
        loose = copy(self)
        loose.tolerance = tolerance
        return loose

    @cached_property
    def axis(self) -> Axis:
        return axis_of(self.model.law, summed=self.model.kernel.has(sp.KroneckerDelta, sp.Eq, sp.Ne))

    def _kernel(self, transform: Transform | None, *members: FloatArray) -> Bounded:
        self._evaluations += math.prod(np.broadcast_shapes(*(x.shape for x in members[:3])))
        check_time(self._evaluations * SECONDS_PER_EVALUATION, "Averaging this kernel", "Use a smoother kernel.")
        p, errors = vectorised(self.model.kernel, *self.model.variables)(*members), np.zeros(1)
        if np.iscomplexobj(p) or (p < 0).any():
            raise HypertempoError(f"The kernel is a probability, but on this law it takes the value {np.nanmin(p)}.")
        if (unknown := np.isnan(p)).any():  # as where a ratio overflows, far out in a tail
            p, errors = np.where(unknown, 0, p), unknown.astype(float)
        return transform(p) if transform else p, np.broadcast_to(errors, p.shape)

    def checked_excess(self) -> float:
        """The share of the links that are owed to probabilities above 1. A kernel with many is refused."""
        if isinstance(self.model.law, Moments):
            return 0.0
        nodes, weights = gauss_rule(self._fine_rule, 24)
        rest = multisets(gauss_rule(self._fine_rule, 12 if self.model.order < 4 else 2), self.model.order - 1)
        table = np.tile(nodes, (len(nodes), 1))
        total, unknown = (weights @ x @ weights for x in self._summed(nodes, table, rest, None))
        excess = weights @ self._summed(nodes, table, rest, lambda p: (p - 1).clip(min=0))[0] @ weights
        if unknown > 1e-6:
            raise HypertempoError("The kernel is a probability, but on this law it takes the value nan.")
        if excess > EXCESS * total:
            raise HypertempoError("The kernel is a probability, but often exceeds 1. Scale it, or use sp.Min(1, ...).")
        return excess / (total or 1)

    @cached_property
    def _switches(self) -> list[list[Switch]]:
        """Those of the node, its partner and, at order 2, the third member."""
        model = self.model
        bounded = [end.is_finite for end in model.law.support]
        ends = tuple(self.axis.probes[[0, -1]][bounded].tolist())
        return [switches(model.kernel, model.variables, i, ends) for i in range(3 if model.order == 2 else 2)]

    @property
    def has_break_points(self) -> bool:
        return bool(self._switches[1])

    def edges(self, given: list[FloatArray], shared: FloatArray | None = None) -> FloatArray:
        """For each row of the first members' values, the panels of the next member."""
        shared = self.axis.edges if shared is None else shared
        breaks = break_points(self._switches[len(given)], self.model.variables, given, self.axis.probes)
        own = self.axis.edges_at(breaks).clip(shared[0], shared[-1])
        return np.sort(np.hstack((np.broadcast_to(shared, (len(own), len(shared))), own)))

    def pairs(self, own: FloatArray, partners: FloatArray, transform: Transform | None = None) -> Bounded:
        """w(h, h1) for each h in `own` and its line of `partners`. `transform` is applied to the kernel first."""
        if self.polynomial and transform is None:
            formula = _finite(pair_kernel(self.model))
            return exactly(vectorised(formula, *self.model.variables[:2])(own[:, None], partners))
        if self.model.order == 2:
            value, error = self._over_third(np.repeat(own, partners.shape[1]), partners.ravel(), transform)
        else:
            (value, error), *coarser = (self._summed(own, partners, rest, transform) for rest in self._rest)
            error += np.max([np.abs(value - other) for other, _ in coarser], axis=0, initial=0)
        return self.candidates * value.reshape(partners.shape), self.candidates * error.reshape(partners.shape)

    def _over_third(self, own: FloatArray, partner: FloatArray, transform: Transform | None) -> Bounded:
        value, error = np.empty((2, len(own)))
        for chunk in _chunks(len(own), 8 * len(self.axis.edges)):
            given = [own[chunk], partner[chunk]]

            def integrand(row: IntArray, rule: Rule, given: list[FloatArray] = given) -> Bounded:
                return self._kernel(transform, given[0][row, None], given[1][row, None], rule.x)

            value[chunk], error[chunk] = integrate(integrand, self.axis, self.edges(given), self.tolerance)
        return value, error

    def _summed(self, own: FloatArray, partners: FloatArray, rest: Nodes, transform: Transform | None) -> Bounded:
        others, weights = rest
        value, error = np.zeros((2, *partners.shape))
        for chunk in _chunks(len(own), partners.shape[1] * len(weights)):
            p, errors = self._kernel(transform, own[chunk, None, None], partners[chunk, :, None], *others)
            value[chunk] = np.einsum("ijk,k->ij", p, weights)
            if errors.any():
                error[chunk] = errors @ weights
        return value, error

    @cached_property
    def _fine_rule(self) -> Nodes:
        return rule(self.axis, 0)

    @cached_property
    def _member_rules(self) -> list[Nodes]:
        """The rule for each member beyond the pair and, unless it is exact, two coarser ones for its error."""
        members, fine, atoms = self.model.order - 1, self._fine_rule, self.atom_count
        if not members or (atoms and atoms**2 * multiset_count(atoms, members) <= EXACT_SUM):
            return [fine]
        blocks = self._blocks()
        least = 10**4 * members**2 * multiset_count(len(blocks) * RULE_SIZES[0], members) * SECONDS_PER_EVALUATION
        check_time(least, f"Averaging a kernel of order {members + 1}", "A polynomial has no such limit.")
        nodes, weights = gauss_rule(fine, 6)
        table = np.tile(nodes, (len(nodes), 1))
        sizes = [size for size in RULE_SIZES if multiset_count(len(blocks) * size, members) <= MULTISETS]
        for size in sizes or RULE_SIZES[:1]:
            rules = [block_rule(blocks, n) for n in (size, size - 1, min(size - 2, 3 * size // 4))]
            best, *others = (self._summed(nodes, table, multisets(x, members), None)[0] for x in rules)
            if weights @ np.abs(best - others).sum(axis=0) @ weights < self.tolerance * (weights @ best @ weights):
                break
        return rules

    def _blocks(self) -> list[Nodes]:
        """The law, cut at the breaks that depend on one member alone."""
        own = switches(self.model.kernel, self.model.variables, 0, None)
        breaks = np.unique(break_points(own, self.model.variables, [], self.axis.probes))
        nodes, weights = rule(self.axis, 0, self.axis.coordinate(breaks))
        starts = np.setdiff1d(np.searchsorted(nodes, breaks), [0, len(nodes)])
        return list(zip(np.split(nodes, starts), np.split(weights, starts), strict=True))

    @cached_property
    def _rest(self) -> list[Nodes]:
        return [multisets(each, self.model.order - 1) for each in self._member_rules]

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

        for chunk in _chunks(len(values), 8 * len(shared)):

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

    def rule_error(
        self, values: FloatArray, means: FloatArray, factor: Interpolated | None, transform: Transform | None = None
    ) -> FloatArray:
        """The error of the law's weights and of the Gauss rule, given the `means` that `over_partner` finds.

        By symmetry the rule misses as much of each other member as it would of the partner, for whom it is known.
        """
        error = self.axis.error * np.abs(means)
        if not self._is_approximate(transform):
            return error
        nodes, weights = self._member_rules[0]
        table = self._summed(values, np.tile(nodes, (len(values), 1)), self._rest[0], transform)[0]
        if factor:
            weights = weights * factor.at(self.axis.coordinate(nodes))[0]
        return error + 2 * (self.model.order - 1) * np.abs(self.candidates * table @ weights - means)

    def degrees(self, values: FloatArray) -> Bounded:
        """The expected degree at each of `values`."""
        if self.polynomial:
            return self._evaluated(self.degree_formula, values)
        return self.over_partner(values)

    def finite_degrees(self, values: FloatArray) -> Bounded:
        if self.polynomial:
            _finite(self.degree_formula)
        return self.degrees(values)

    def _evaluated(self, formula: sp.Expr, values: FloatArray) -> Bounded:
        found = closed_form_at(formula, self.model, values)
        return found.value.clip(0, 1e100), found.error.clip(0, 1e100)

    def checked(self, value: Any, error: Any) -> tuple[Any, Any]:
        """A result, unless its error is too large to be trusted, or the Gauss rules may have missed everything."""
        size = np.max(np.abs(value))
        if not np.max(error) <= UNRESOLVED * size or (not size and self._is_approximate()):
            raise HypertempoError(
                f"The mean of this kernel cannot be bounded: it is {size:.3g} with an error of {np.max(error):.2g}. "
                "The kernel may be too narrow or too steep for its order, or the mean infinite. "
                "Measure sim.simulate(model), which takes any kernel."
            )
        return value, error

    def _is_approximate(self, transform: Transform | None = None) -> bool:
        by_moments = self.polynomial and not transform
        return self.model.order > 2 and not by_moments and len(self._member_rules) > 1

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
        return over_partner(self.model, _finite(self.degree_formula))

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
            _finite(self.degree_formula)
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


def _has_moment_formula(model: HiddenVariables) -> bool:
    if not model.kernel.is_polynomial(*model.variables):
        return False
    cancels = model.law.support[0].is_extended_negative or any(x < 0 for x in model.kernel.atoms(sp.Number))
    if cancels and model.law.moment_error:  # that would magnify the moments' errors
        return False
    return not pair_kernel(model).has(sp.Integral)  # as one that is too long to average is left


def _finite(formula: sp.Expr) -> sp.Expr:
    if diverges(formula):
        raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
    return formula


def _chunks(rows: int, evaluations_per_row: int) -> Iterator[slice]:
    step = max(1, CHUNK // evaluations_per_row)
    return (slice(start, start + step) for start in range(0, rows, step))
