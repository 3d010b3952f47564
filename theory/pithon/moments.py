"""The exact solution of the moment equations.

They are solved in the variables of the voter form, and the model's own parameters go in last. So a coupling,
sojourn times or any other expression need no further code.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from fractions import Fraction
from math import comb
from typing import Any

import sympy as sp

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.link_models import LinkProcess, require_uniform
from hypertempo.theory.pithon.linear import Rows, Solution, solve_shifted
from hypertempo.theory.pithon.orbits import Orbits
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, variables
from hypertempo.theory.pithon.readable import readable

# How many unknowns of one size are solved in seconds: with N symbolic, with sigma symbolic, and with sigma a
# fraction of few digits. The time grows as about their fourth power.
ORBITS_EVERY_N, ORBITS_SYMBOLIC, ORBITS_RATIONAL = 30, 200, 1_000
ALL_SIZES = 1.5  # times as many, over all sizes: each one lengthens the denominator of the next

# Every weight on the complete graph is a polynomial in SPARSITY = 1 / (N - 2).
ON, COPY, SPARSITY, RATE, LONE_RATE = variables(5)
ONE = ON**0


class Moments:
    """Stationary averages over the simplices of a linear model, as ratios in the variables above."""

    def __init__(self, model: LinkProcess, radius: int | None = None) -> None:
        form, network = require_uniform(model, "Closing the moments"), model.network
        self.every_n = bool(network.unset)
        self.orbits = Orbits(model, size=1 / Ratio(SPARSITY) + 2 if self.every_n else None, radius=radius)
        self.on, self.copy = _constant_or(form.on, ON), _constant_or(form.copy, COPY)
        sparsity = 1 / (network.n_nodes - 2) if self.every_n else sp.S.Zero
        self.values: list[sp.Expr] = [form.on, form.copy, sparsity, form.rate, form.lone_rate]
        self.field = Field(self.values)
        self._network = network
        self._solved: tuple[dict[int, Polynomial], Polynomial] = {}, ONE

    def activity(self, shares: Mapping[int, Fraction]) -> Ratio:
        return self.combination(shares)

    def flow(self, shares: Mapping[int, Fraction]) -> Ratio:
        """How often, per unit of time, an active simplex loses a link."""
        weights: dict[int, Polynomial] = {}
        limit, remedy = self.limit()
        for done, (orbit, share) in enumerate(shares.items()):
            if len(weights) - done > limit:  # these alone are too many, so refuse without listing the rest
                self.orbits.levels(weights, limit, remedy)
            shape, links = self.orbits.members[orbit]
            if not shape.link_degree(links[0]):
                terms = [(orbit, LONE_RATE * (1 - self.on))]
            else:
                terms = [(orbit, RATE * (1 - self.copy) * (1 - self.on) * len(links))]
                for larger, weight in self.orbits.added(orbit).items() if self.copy else ():
                    pull = RATE * self.copy * polynomial(weight)
                    terms += [(orbit, pull), (larger, -pull)]
            for target, weight in terms:
                weights[target] = weights.get(target, 0) + weight * polynomial(share)
        return self.combination(weights)

    def active_links(self, shares: Mapping[int, Fraction]) -> list[Ratio]:
        """The probability of each number of active links, by inclusion and exclusion."""
        numerators, denominator = self.solve(shares)
        size = self.orbits.size(next(iter(shares)))
        sums, layer = [], {orbit: polynomial(share) for orbit, share in shares.items()}
        for removals in range(1, size + 1):
            sums.append(sum(weight * numerators[orbit] for orbit, weight in layer.items()))
            below: dict[int, Polynomial] = {}
            for orbit, weight in layer.items():
                for rest, count in self.orbits.equation(orbit).removed.items():
                    below[rest] = below.get(rest, 0) + weight * count / removals
            layer = below
        sums = [denominator, *reversed(sums)]
        counts = range(size + 1)
        return [Ratio(sum((-1) ** (i - j) * comb(i, j) * sums[i] for i in counts[j:]), denominator) for j in counts]

    def combination(self, weights: Mapping[int, Any]) -> Ratio:
        """The sum of the moments of some orbits, each times its weight."""
        numerators, denominator = self.solve(weights)
        return Ratio(sum(polynomial(weight) * numerators[orbit] for orbit, weight in weights.items()), denominator)

    def solve(self, wanted: Collection[int]) -> tuple[dict[int, Polynomial], Polynomial]:
        """The `wanted` moments and those they depend on, over one denominator."""
        if self._solved[0].keys() >= set(wanted):
            return self._solved
        limit, remedy = self.limit()
        levels = self.orbits.levels(wanted, limit, remedy)
        if (total := sum(map(len, levels[2:]))) > ALL_SIZES * limit:
            raise LimitError(
                f"This needs {total:,} moments of sets of up to {len(levels) - 1} links after symmetry, "
                f"and the limit is {ALL_SIZES * limit:,.0f}. {remedy}"
            )
        # The constant alpha solves the equations of single links, on any graph.
        found = {orbit: self.on**size for size, level in enumerate(levels[:2]) for orbit in level}
        denominator = ONE
        for size, level in enumerate(levels[2:], 2):
            column = {orbit: i for i, orbit in enumerate(level)}
            rows, right = [], []
            for orbit in level:
                _, removed, copied = self.orbits.equation(orbit)
                redrawn = sum(count * found[rest] for rest, count in removed.items())
                merged = sum(polynomial(w) * found[other] for other, w in copied.items() if other not in column)
                rows.append({column[other]: polynomial(w) / size for other, w in copied.items() if other in column})
                right.append(((1 - self.copy) * self.on * redrawn + self.copy * merged) / size)
            numerators, factor = self.solve_level(rows, right)
            numerators, denominator = [*numerators, *(x * factor for x in found.values())], denominator * factor
            common = denominator
            for numerator in numerators:
                common = common.gcd(numerator)
            found = {orbit: x / common for orbit, x in zip([*level, *found], numerators, strict=True)}
            denominator /= common
        self._solved = found, denominator
        return self._solved

    def solve_level(self, rows: Rows, right: list[Polynomial]) -> Solution:
        return solve_shifted(rows, self.copy, right)

    def limit(self) -> tuple[int, str]:
        """The most unknowns of one size, and what to do when there are more."""
        if self.every_n:
            return allowed_size(ORBITS_EVERY_N, growth=4), "Give N a value, or use theory.large_n_expansion."
        orbits, remedy = ORBITS_SYMBOLIC, "Give sigma a value, or use theory.sigma_series or hypertempo.numerics."
        longest_weight = self._network.n_linked_nodes if self._network.is_complete else 0
        if self.copy.is_constant():
            orbits, remedy = ORBITS_RATIONAL, "Use hypertempo.numerics."
            longest_weight = max(longest_weight, self.values[1].q)
        length = max(1, longest_weight.bit_length() / 8)  # long weights make a long solution
        return allowed_size(orbits / length**0.5, growth=4), remedy

    def in_parameters(self, ratio: Ratio) -> Ratio:
        """`ratio` in the model's own parameters, the variables of `field`."""
        return ratio.compose([self.field[value] for value in self.values])

    def expression(self, ratio: Ratio) -> sp.Expr:
        return readable(self.in_parameters(ratio), self.field.symbols)


def polynomial(weight: Any) -> Polynomial:
    """A weight of the moment equations as a polynomial."""
    return ONE * getattr(weight, "numerator", weight) / getattr(weight, "denominator", 1)


def _constant_or(value: sp.Expr, variable: Polynomial) -> Polynomial:
    """A fraction as itself, which keeps the algebra small, and anything else as `variable`."""
    return ONE * value.p / value.q if value.is_Rational else variable
