"""The pair kernel w(h, h1): a kernel averaged over the other members of a hyperlink."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.limits import check_time
from hypertempo.core.panels import Panels, Rule, exactly, integrate, refine, row_sums
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.atom_axis import SUMMED_ATOMS
from hypertempo.numerics.hoad.break_points import break_points, own_breaks, switches
from hypertempo.numerics.hoad.interpolation import Interpolated
from hypertempo.numerics.hoad.kernel_values import SECONDS_PER_EVALUATION, Kernel, Transform
from hypertempo.numerics.hoad.law_rules import (
    Nodes,
    atom_count,
    axis_of,
    block_rule,
    cut_rule,
    gauss_rule,
    is_summable,
    multiset_count,
    multisets,
    rule,
)
from hypertempo.numerics.hoad.refinement import Bounded, chunks

TOLERANCES = {1: 1e-10, 2: 1e-6, 3: 1e-4}  # by order, as the work grows as a power of it
RULE_SIZES = (3, 4, 5, 6, 8, 11, 16, 23, 32, 45)
MULTISETS = 1100  # past which no larger rule is tried


class PairKernel(Kernel):
    """w(h, h1) for a law of one number, and its means over the partner h1, with their errors.

    The partner and a third member are integrated adaptively between the kernel's break points. From order 3 on, the
    members beyond the pair are summed over Gauss rules. `by_moments` is w as a formula, where there is one.
    """

    def __init__(self, model: HiddenVariables, by_moments: sp.Expr | None, tolerance: float = 0.0) -> None:
        super().__init__(model)
        self.order, self.by_moments, self.atoms = model.order, by_moments, atom_count(model.law)
        self.axis = axis = axis_of(model.law, summed=model.kernel.has(sp.KroneckerDelta, sp.Eq, sp.Ne))
        ends = tuple(axis.probes[[0, -1]][[end.is_finite for end in model.law.support]].tolist())
        self._switches = [switches(self.formula, model.variables, i, ends) for i in range(3 if self.order == 2 else 2)]
        self.has_break_points = bool(self._switches[1])
        self.tolerance = max(tolerance, TOLERANCES[min(self.order, 3)])
        if self.order > 1 and self.atoms > SUMMED_ATOMS and self.has_break_points:
            self.tolerance = max(self.tolerance, 10 / self.atoms)  # finer than that, each atom is a step

    def edges(self, given: list[FloatArray], shared: FloatArray | None = None) -> FloatArray:
        """For each row of the first members' values, the panels of the next member."""
        shared = self.axis.edges if shared is None else shared
        breaks = break_points(self._switches[len(given)], self.model.variables, given, self.axis.probes)
        own = self.axis.edges_at(breaks).clip(shared[0], shared[-1])
        return np.sort(np.hstack((np.broadcast_to(shared, (len(own), len(shared))), own)))

    def pairs(self, own: FloatArray, partners: FloatArray, transform: Transform | None = None) -> Bounded:
        """w(h, h1) for each h in `own` and its line of `partners`. `transform` is applied to the kernel first."""
        if self.by_moments is not None and transform is None:
            return exactly(vectorised(self.by_moments, *self.model.variables[:2])(own[:, None], partners))
        if self.order == 2:
            value, error = self._over_third(np.repeat(own, partners.shape[1]), partners.ravel(), transform)
        else:
            (value, error), *coarser = (self.summed(own, partners, rest, transform) for rest in self._rest)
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

    @cached_property
    def _member_rules(self) -> list[Nodes]:
        """The rule for each member beyond the pair and, unless it is exact, two coarser ones for its error."""
        members, fine = self.order - 1, rule(self.axis, 0)
        if not members or is_summable(self.atoms, self.order):
            return [fine]
        blocks = cut_rule(self.axis, 0, own_breaks(self.model, self.model.variable, self.axis.probes))
        least = 10**4 * members**2 * multiset_count(len(blocks) * RULE_SIZES[0], members) * SECONDS_PER_EVALUATION
        check_time(least, f"Averaging a kernel of order {self.order}", "A polynomial has no such limit.")
        nodes, weights = gauss_rule(fine, 6)
        sizes = [size for size in RULE_SIZES if multiset_count(len(blocks) * size, members) <= MULTISETS]
        for size in sizes or RULE_SIZES[:1]:
            rules = [block_rule(blocks, n) for n in (size, size - 1, min(size - 2, 3 * size // 4))]
            best, *others = (self.summed(nodes, nodes[None], multisets(x, members))[0] for x in rules)
            if weights @ np.abs(best - others).sum(axis=0) @ weights < self.tolerance * (weights @ best @ weights):
                break
        return rules

    @cached_property
    def _rest(self) -> list[Nodes]:
        return [multisets(each, self.order - 1) for each in self._member_rules]

    def uses_gauss_rules(self, transform: Transform | None = None) -> bool:
        return self.order > 2 and (self.by_moments is None or transform is not None) and len(self._member_rules) > 1

    def partner_panels(
        self, values: FloatArray, factor: Interpolated | None = None, transform: Transform | None = None
    ) -> Iterator[Panels]:
        """Panels that hold w, a row for each h in `values`, and resolve ``w(h, h1) * factor(h1)``."""
        shared = factor.edges if factor else self.axis.edges

        def assess(panels: Panels) -> tuple[FloatArray, FloatArray, FloatArray]:
            return (factor.multiply(panels) if factor else panels).integrals()

        for chunk in chunks(len(values), 8 * len(shared)):

            def integrand(row: IntArray, rule: Rule, own: FloatArray = values[chunk]) -> Bounded:
                return self.pairs(own[row], rule.x, transform)

            for panels in refine(integrand, self.axis, self.edges([values[chunk]], shared), self.tolerance, assess):
                yield panels._replace(row=panels.row + chunk.start)

    def over_partner(
        self, values: FloatArray, factor: Interpolated | None = None, transform: Transform | None = None
    ) -> Bounded:
        """The mean of ``w(h, h1) * factor(h1)`` over h1, for each h in `values`."""
        return self.means(values, self.partner_panels(values, factor, transform), factor, transform)

    def means(
        self, values: FloatArray, parts: Iterable[Panels], factor: Interpolated | None, transform: Transform | None
    ) -> Bounded:
        """The same, from the `parts` that `partner_panels` gives."""
        means, errors = row_sums((factor.multiply(part) if factor else part for part in parts), len(values), self.axis)
        if self.uses_gauss_rules(transform):
            # By symmetry the rule misses as much of each other member as it would of the partner, for whom it is known.
            nodes, weights = self._member_rules[0]
            table = self.candidates * self.summed(values, nodes[None], self._rest[0], transform)[0]
            if factor:
                weights = weights * factor.at(self.axis.coordinate(nodes))[0]
            errors += 2 * (self.order - 1) * np.abs(table @ weights - means)
        return means, errors
