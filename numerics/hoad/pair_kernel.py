"""The pair kernel w(h, h1): a kernel averaged over the other members of a hyperlink."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import Moments
from hypertempo.core.limits import check_time
from hypertempo.core.panels import Axis, Rule, exactly, integrate
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.atom_axis import SUMMED_ATOMS
from hypertempo.numerics.hoad.break_points import Switch, break_points, switches
from hypertempo.numerics.hoad.curves import Bounded, Interpolated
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
FACTORED_TERMS = 10
EXCESS = 0.01  # the share of the links that may be owed to probabilities above 1

Transform = Callable[[FloatArray], FloatArray]


class PairKernel:
    """w(h, h1) of a model, with its error.

    A third member is integrated adaptively between the kernel's break points. From order 3 on, the members beyond
    the pair are summed over Gauss rules. A polynomial is averaged by moments.
    """

    def __init__(self, model: HiddenVariables) -> None:
        self.model, self.candidates = model, float(model.candidates)
        self.other_nodes = (model.n or 0) - 1
        self.atom_count = len(model.law.atoms[0]) if isinstance(model.law, AtomicLaw) else 0
        self.polynomial = _has_moment_formula(model)
        self._formula = model.kernel.replace(_is_expanded_polynomial, sp.factor)  # terms that cancel lose digits
        self._evaluations = 0

    @cached_property
    def tolerance(self) -> float:
        tolerance = TOLERANCES[min(self.model.order, 3)]
        if self.model.order > 1 and self.atom_count > SUMMED_ATOMS and self.has_break_points:
            return max(tolerance, 10 / self.atom_count)  # finer than that, each atom is a step
        return tolerance

    def loosened(self, tolerance: float) -> Self:
        """The same sums to fewer digits."""
        loose = copy(self)
        loose.tolerance = max(tolerance, self.tolerance)
        return loose

    @cached_property
    def axis(self) -> Axis:
        return axis_of(self.model.law, summed=self.model.kernel.has(sp.KroneckerDelta, sp.Eq, sp.Ne))

    def probability(self, transform: Transform | None, *members: FloatArray) -> Bounded:
        """The kernel, checked. Where it is not a number it is 0, with an error of 1."""
        self._evaluations += math.prod(np.broadcast_shapes(*(x.shape for x in members[:3])))
        check_time(self._evaluations * SECONDS_PER_EVALUATION, "Averaging this kernel", "Use a smoother kernel.")
        p, errors = vectorised(self._formula, *self.model.variables)(*members), np.zeros(1)
        if np.iscomplexobj(p) or (p < 0).any():
            raise HypertempoError(f"The kernel is a probability, but on this law it takes the value {np.nanmin(p)}.")
        if (unknown := ~np.isfinite(p)).any():  # as where a ratio overflows, far out in a tail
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
        return excess_share(float(total), float(excess), float(unknown))

    @cached_property
    def _switches(self) -> list[list[Switch]]:
        """Those of the node, its partner and, at order 2, the third member."""
        model = self.model
        bounded = [end.is_finite for end in model.law.support]
        ends = tuple(self.axis.probes[[0, -1]][bounded].tolist())
        return [switches(self._formula, model.variables, i, ends) for i in range(3 if model.order == 2 else 2)]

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
            formula = finite(pair_kernel(self.model))
            return exactly(vectorised(formula, *self.model.variables[:2])(own[:, None], partners))
        if self.model.order == 2:
            value, error = self._over_third(np.repeat(own, partners.shape[1]), partners.ravel(), transform)
        else:
            (value, error), *coarser = (self._summed(own, partners, rest, transform) for rest in self._rest)
            error += np.max([np.abs(value - other) for other, _ in coarser], axis=0, initial=0)
        return self.candidates * value.reshape(partners.shape), self.candidates * error.reshape(partners.shape)

    def _over_third(self, own: FloatArray, partner: FloatArray, transform: Transform | None) -> Bounded:
        value, error = np.empty((2, len(own)))
        for chunk in chunks(len(own), 8 * len(self.axis.edges)):
            given = [own[chunk], partner[chunk]]

            def integrand(row: IntArray, rule: Rule, given: list[FloatArray] = given) -> Bounded:
                return self.probability(transform, given[0][row, None], given[1][row, None], rule.x)

            value[chunk], error[chunk] = integrate(integrand, self.axis, self.edges(given), self.tolerance)
        return value, error

    def _summed(self, own: FloatArray, partners: FloatArray, rest: Nodes, transform: Transform | None) -> Bounded:
        others, weights = rest
        value, error = np.zeros((2, *partners.shape))
        for chunk in chunks(len(own), partners.shape[1] * len(weights)):
            p, errors = self.probability(transform, own[chunk, None, None], partners[chunk, :, None], *others)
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
        own = switches(self._formula, self.model.variables, 0, None)
        breaks = np.unique(break_points(own, self.model.variables, [], self.axis.probes))
        nodes, weights = rule(self.axis, 0, self.axis.coordinate(breaks))
        starts = np.setdiff1d(np.searchsorted(nodes, breaks), [0, len(nodes)])
        return list(zip(np.split(nodes, starts), np.split(weights, starts), strict=True))

    @cached_property
    def _rest(self) -> list[Nodes]:
        return [multisets(each, self.model.order - 1) for each in self._member_rules]

    def is_approximate(self, transform: Transform | None = None) -> bool:
        by_moments = self.polynomial and not transform
        return self.model.order > 2 and not by_moments and len(self._member_rules) > 1

    def rule_error(
        self, values: FloatArray, means: FloatArray, factor: Interpolated | None, transform: Transform | None = None
    ) -> FloatArray:
        """The error of the law's weights and of the Gauss rule, given the `means` that `over_partner` finds.

        By symmetry the rule misses as much of each other member as it would of the partner, for whom it is known.
        """
        error = self.axis.error * np.abs(means)
        if not self.is_approximate(transform):
            return error
        nodes, weights = self._member_rules[0]
        table = self._summed(values, np.tile(nodes, (len(values), 1)), self._rest[0], transform)[0]
        if factor:
            weights = weights * factor.at(self.axis.coordinate(nodes))[0]
        return error + 2 * (self.model.order - 1) * np.abs(self.candidates * table @ weights - means)


def excess_share(total: float, excess: float, unknown: float) -> float:
    """From the means of a kernel, of its part above 1, and of the indicator that it is not a number."""
    if unknown > 1e-6:
        raise HypertempoError("The kernel is a probability, but on this law it is not always a finite number.")
    if excess > EXCESS * total:
        raise HypertempoError("The kernel is a probability, but often exceeds 1. Scale it, or use sp.Min(1, ...).")
    return excess / (total or 1)


def _is_expanded_polynomial(part: sp.Basic) -> bool:
    """Such as ``h**2 - 2*h*h1 + h1**2``: a short sum of monomials with both signs."""
    if not (part.is_Add and 2 < len(part.args) <= FACTORED_TERMS and part.is_polynomial()):
        return False
    signs = {term.could_extract_minus_sign() for term in part.args}
    return len(signs) == 2 and part.atoms(sp.Add) == {part} and part.has(sp.Pow)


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


def chunks(rows: int, evaluations_per_row: int) -> Iterator[slice]:
    step = max(1, CHUNK // evaluations_per_row)
    return (slice(start, start + step) for start in range(0, rows, step))
