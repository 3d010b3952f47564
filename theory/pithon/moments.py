"""The solver for linear models: the exact solution of the moment equations, size by size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.voter_rule import VoterForm
from hypertempo.theory.pithon import harmonics
from hypertempo.theory.pithon.harmonics import by_label, multiply
from hypertempo.theory.pithon.linear import Rows, Solution, solve
from hypertempo.theory.pithon.orbits import Orbits, Weights
from hypertempo.theory.pithon.ratios import Polynomial, Ratio, common_factor, over_common_denominator
from hypertempo.theory.pithon.voter_variables import VoterVariables

# How many unknowns of one size are solved in seconds: with a symbolic size, with symbolic rates, and with fractions
# of few digits. The time grows as about their fourth power.
ORBITS_EVERY_N, ORBITS_SYMBOLIC, ORBITS_RATIONAL = 40, 200, 1_000
ALL_SIZES = 1.5  # times as many, over all sizes: each one lengthens the denominator of the next


class Row(NamedTuple):
    """``scale * dm(S)/dt + total * m(S)`` is the sum of the moments in `redrawn` and `copied`, times their weights."""

    scale: Polynomial
    total: Polynomial
    redrawn: dict[int, Polynomial]
    copied: dict[int, Polynomial]


class Moments:
    """Long-run averages over the `wanted` orbits, as ratios in `variables`. With `flows`, their rates as well."""

    def __init__(self, orbits: Orbits, wanted: Collection[int], flows: bool = False) -> None:
        self.orbits = orbits
        shape, links = orbits.members[max(wanted, key=orbits.size)]
        limit, remedy = self.limit([orbits.form(shape.kind(link)) for link in links])
        larger: dict[int, Any] = {}
        for orbit in wanted if flows else ():
            for weights in orbits.additions(orbit).values():
                larger |= weights
            if len(larger) > limit:  # these alone are too many, so the search refuses without the rest
                break
        self.search(wanted, larger, limit, remedy)
        self.variables = VoterVariables(orbits)

    def search(self, wanted: Collection[int], larger: Collection[int], limit: int, remedy: str) -> None:
        """Find the orbits that the answer depends on, so that a refusal waits for no arithmetic."""
        self._levels = self.orbits.levels([*larger, *wanted], limit, remedy)

    def limit(self, forms: Collection[VoterForm]) -> tuple[int, str]:
        """The most unknowns of one size among links of these `forms`, and what to do when there are more."""
        network, rhythm = self.orbits.model.network, self.orbits.model.rhythm
        if network.unset:
            return allowed_size(ORBITS_EVERY_N, growth=4), "Give N a value, or use theory.large_n_expansion."
        first = next(iter(forms))
        entries = [x for form in forms for x in (form.copy, sp.factor_terms(form.rate / first.rate))]
        entries += [*self.orbits.values, *([first.rate * rhythm.period / sp.pi] if rhythm else [])]
        orbits, remedy = ORBITS_RATIONAL, "Use hypertempo.numerics."
        if not all(x.is_Rational for x in entries):
            orbits = ORBITS_SYMBOLIC
            remedy = "Give the symbols values, or use theory.sigma_series or hypertempo.numerics."
        longest_weight = network.n_linked_nodes if self.orbits.components.joined else 0
        longest_weight = max([longest_weight, *(x.q for x in entries if x.is_Rational)])
        length = max(1, longest_weight.bit_length() / 8)  # long weights make a long solution
        return allowed_size(orbits / length**0.5 / (2 if rhythm else 1), growth=4), remedy

    def combination(self, weights: Weights) -> Ratio:
        """The sum of the moments of some orbits, each times its weight."""
        return self._sum({orbit: self.variables.weight(weight) for orbit, weight in weights.items()})

    def flow(self, shares: Weights) -> Ratio:
        """How often, per unit of time, an active simplex loses a link."""
        weights: dict[int, Any] = defaultdict(int)
        for orbit, share in shares.items():
            shape, links = self.orbits.members[orbit]
            share = self.variables.weight(share)
            # A link l of S turns off by a redraw, or by copying an inactive j: that has the weight m(S) - m(S + j).
            for update, copy, on in (self.variables.rates[shape.kind(link)] for link in links):
                weights[orbit] = share * (update - copy - on) + weights[orbit]
            for kind, added in self.orbits.additions(orbit).items():
                for larger, weight in added.items():
                    pull = self.variables.weight(weight) * share * self.variables.rates[kind].copy
                    weights[orbit] += pull
                    weights[larger] -= pull
        return self._sum(weights) * self.variables.unit

    def change(self, ratio: Ratio) -> Ratio:
        """The derivative by time."""
        return harmonics.derivative(ratio) * self.variables.frequency * self.variables.unit

    def expression(self, ratio: Ratio, t: sp.Expr | None = None) -> sp.Expr:
        return self.variables.expression(ratio, t)

    def row(self, orbit: int) -> Row:
        """The equation of an orbit, cleared of denominators. Time is in the unit of `variables`."""
        total = 0
        redrawn: dict[int, Polynomial] = defaultdict(int)
        copied: dict[int, Any] = defaultdict(int)
        for kind, (size, removed, steps) in self.orbits.equations(orbit).items():
            rates = self.variables.rates[kind]
            total += size * rates.update
            for rest, count in removed.items():
                redrawn[rest] += count * rates.on
            for other, weight in steps.items():
                copied[other] += self.variables.weight(weight) * rates.copy
        (scale, *pulls), _ = over_common_denominator([self.variables.one, *copied.values()])
        scaled = {rest: x * scale for rest, x in redrawn.items()}
        return Row(scale, total * scale, scaled, dict(zip(copied, pulls, strict=True)))

    def moments(self, orbits: Iterable[int]) -> Solution:
        """The moments of some orbits, over one denominator."""
        found, denominator = self._solution
        return [found[orbit] for orbit in orbits], denominator

    def _sum(self, weights: Mapping[int, Any]) -> Ratio:
        numerators, denominator = self.moments(weights)
        factors, scale = over_common_denominator(list(weights.values()))
        return Ratio(sum(map(multiply, factors, numerators)), denominator * scale)

    @cached_property
    def _solution(self) -> tuple[dict[int, Polynomial], Polynomial]:
        """All moments over one denominator. The equations of one size hold only smaller sets besides."""
        least = self.orbits.least_unknown
        limit, remedy = self.limit(self.variables.forms.values())
        counts = [0, *map(len, self._levels[least:])]
        if max(counts) > limit or sum(counts) > ALL_SIZES * limit:
            raise LimitError(
                f"This needs {sum(counts):,} moments of sets of up to {len(self._levels) - 1} links after symmetry, "
                f"and the limit is {ALL_SIZES * limit:,.0f}, or {limit:,} of one size. {remedy}"
            )
        alpha = next(iter(self.variables.alphas.values()))
        found = {x: alpha**size for size, level in enumerate(self._levels[:least]) for x in level}
        denominator = self.variables.one
        for level in self._levels[least:]:
            column = {orbit: i for i, orbit in enumerate(level)}
            rows, scales, right = [], [], []
            for i, (scale, total, redrawn, copied) in enumerate(map(self.row, level)):
                row = {column[other]: -weight for other, weight in copied.items() if other in column}
                rows.append(row | {i: row.get(i, 0) + total})
                scales.append(scale)
                merged = sum(weight * found[other] for other, weight in copied.items() if other not in column)
                right.append(sum(multiply(weight, found[rest]) for rest, weight in redrawn.items()) + merged)
            numerators, factor = self.solve_harmonics(rows, scales, right)
            numerators, denominator = [*numerators, *(x * factor for x in found.values())], denominator * factor
            common = common_factor([denominator, *numerators])
            found = {orbit: x / common for orbit, x in zip([*level, *found], numerators, strict=True)}
            denominator /= common
        return found, denominator

    def solve_harmonics(self, rows: Rows, scales: list[Polynomial], right: list[Polynomial]) -> Solution:
        """The periodic solution of ``scales * du/dt + rows @ u = right``."""
        if not self.variables.frequency:
            return self.solve_level(rows, right)
        size, zero, label = len(rows), right[0] * 0, right[0].context().gens()[-1]
        sources = list(map(by_label, right))
        total, denominator = self.solve_level(rows, [source.get(0, zero) for source in sources])
        for n in sorted({(power + 1) // 2 for source in sources for power in source} - {0}):
            # With u = c cos nθ + s sin nθ, the unknowns are all c and then all s.
            speeds = [n * self.variables.frequency * scale for scale in scales]
            cosines = [row | {size + i: speeds[i]} for i, row in enumerate(rows)]
            sines = [{size + j: x for j, x in row.items()} | {i: -speeds[i]} for i, row in enumerate(rows)]
            both = [source.get(power, zero) for power in (2 * n, 2 * n - 1) for source in sources]
            found, factor = self.solve_level(cosines + sines, both)
            waves = [(found[i] * label + found[size + i]) * label ** (2 * n - 1) for i in range(size)]
            total = [x * factor + y * denominator for x, y in zip(total, waves, strict=True)]
            denominator *= factor
        return total, denominator

    def solve_level(self, rows: Rows, right: list[Polynomial]) -> Solution:
        return solve(rows, right)
