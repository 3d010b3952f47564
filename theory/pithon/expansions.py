"""Expansions for weak collaboration and for large complete graphs."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import permutations
from typing import Any

import sympy as sp

from hypertempo.core.checks import one_of, whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.parameters import exact, symbol_names
from hypertempo.core.pithon import Pithon
from hypertempo.theory.pithon.linear import Rows, Solution, solve_shifted
from hypertempo.theory.pithon.moments import (
    COPY,
    MAX_ORBITS_SYMBOLIC,
    ONE,
    SPARSITY,
    Moments,
    polynomial,
    require_pithon,
)
from hypertempo.theory.pithon.orbits import MAX_SEARCH_WORK
from hypertempo.theory.pithon.ratios import Polynomial, Ratio, by_power
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.simplices import QUANTITIES, Nodes, quantity_of

MAX_SIGMA_DEGREE = 50
MAX_LARGE_N_DEGREE = 8

COPY_INDEX, SPARSITY_INDEX = (x.degrees().index(1) for x in (COPY, SPARSITY))


def sigma_series(
    model: Pithon, simplex: Nodes = None, *, order: int | None = None, quantity: str = "activity", degree: int = 2
) -> sp.Expr:
    """A quantity's Taylor polynomial in sigma, up to ``sigma**degree``, on a network of any size.

    Asymptotic, for small sigma. Each power of sigma is one step of a backward walk, so only the links within
    `degree` steps of the simplex are read, and the cost grows as the number of those walks.

    Parameters
    ----------
    model : Pithon
        With sigma left as a symbol.
    simplex, order
        As for `activity`.
    quantity : {"activity", "deactivation_rate", "duration", "formation_rate", "dissolution_rate"}
    degree : int

    Examples
    --------
    >>> theory.sigma_series(ht.Pithon(nx.karate_club_graph()), (0, 1, 2), degree=1)
    alpha**3 + 1351*alpha**2*sigma*(1 - alpha)/9384
    """
    require_pithon(model, "A series in sigma")
    sigma, degree = model.sigma, _degree(degree, MAX_SIGMA_DEGREE)
    if not isinstance(sigma, sp.Symbol) or model.linear_form.copy.subs(sigma, 0) != 0:
        raise HypertempoError("A series in sigma needs sigma as a symbol, and a coupling that is finite at sigma = 0.")
    moments = _WeakCopying(model, degree)
    ratio = quantity_of(one_of("quantity", quantity, QUANTITIES), moments, moments.orbits.select(simplex, order))
    coefficients = moments.in_parameters(ratio).taylor(moments.field.symbols.index(sigma), degree)
    return sp.Add(*(readable(c, moments.field.symbols) * sigma**power for power, c in enumerate(coefficients)))


def large_n_expansion(
    model: Pithon, simplex: Nodes = None, *, order: int | None = None, quantity: str = "activity", degree: int = 1
) -> sp.Expr:
    """A quantity on the complete graph of N nodes, in powers of 1/N up to ``N**-degree``.

    Asymptotic, for N much larger than ``1 / (alpha (1 - sigma))``. Two backward walks meet with a probability
    of order 1/N, so dense networks leave links nearly independent. Orders 1 to 3 are feasible.

    Parameters
    ----------
    model : Pithon
        From ``Pithon.complete(ht.symbols.N)``.
    simplex, order, quantity, degree
        As for `sigma_series`.

    Examples
    --------
    >>> theory.large_n_expansion(ht.Pithon.complete(ht.symbols.N), order=2)
    alpha**3 + 3*alpha**2*sigma*(1 - alpha)/(N*(2 - sigma))
    """
    require_pithon(model, "An expansion for large N")
    if not symbol_names(model.complete_size):
        raise HypertempoError("An expansion for large N needs N as a symbol. Use ht.Pithon.complete(ht.symbols.N).")
    moments = _ManyNodes(model, _degree(degree, MAX_LARGE_N_DEGREE))
    ratio = quantity_of(one_of("quantity", quantity, QUANTITIES), moments, moments.orbits.select(simplex, order))
    # From 1 / (N - 2) to 1 / N.
    ratio = ratio.replace(SPARSITY_INDEX, Ratio(SPARSITY, 1 - 2 * SPARSITY))
    coefficients = ratio.taylor(SPARSITY_INDEX, moments.degree)
    return sp.Add(
        *(moments.expression(c) / exact(model.complete_size) ** power for power, c in enumerate(coefficients))
    )


def _degree(degree: int, limit: int) -> int:
    if (degree := whole_number("degree", degree, minimum=0)) > limit:
        raise LimitError(f"degree = {degree:,} is past the limit of {limit}.")
    return degree


class _WeakCopying(Moments):
    """Moments that are right up to a power of the probability of copying."""

    def __init__(self, model: Pithon, degree: int) -> None:
        super().__init__(model, radius=degree + 2)
        self.degree = degree
        self._known: dict[tuple[int, int], Polynomial] = {}

    def limit(self) -> tuple[int, str]:
        return MAX_SEARCH_WORK, "Choose a lower degree."  # nothing is solved, so only the search sets a limit

    def combination(self, weights: Mapping[int, Any]) -> Ratio:
        parts = [(orbit, *part) for orbit, w in weights.items() for part in by_power(polynomial(w), COPY_INDEX).items()]
        reached: set[int] = set()
        for step in range(self.degree - 1):  # the search goes first, so that a refusal waits for no arithmetic
            reached |= {orbit for orbit, first, _ in parts if first == step}
            reached = {
                x for orbit in reached if self.orbits.size(orbit) > 1 for x in self.orbits.equation(orbit).copied
            }
        total = ONE * 0
        for orbit, first, part in parts:
            for power in range(first, self.degree + 1):
                total += part * COPY**power * self._coefficient(orbit, power - first)
        return Ratio(total)

    def _coefficient(self, orbit: int, power: int) -> Polynomial:
        shape, links = self.orbits.members[orbit]
        size = len(links)
        if not power or size < 2:
            return self.on**size * (power == 0)
        if (orbit, power) not in self._known:
            if power == 1:  # two walkers merge at once: this spares listing the last and widest step
                meeting = (Fraction(1) / shape.link_degree(a) for a, b in permutations(links, 2) if set(a) & set(b))
                value = self.on ** (size - 1) * (1 - self.on) * polynomial(sum(meeting)) / 2
            else:
                _, removed, copied = self.orbits.equation(orbit)
                redrawn = sum(
                    count * (self._coefficient(rest, power) - self._coefficient(rest, power - 1))
                    for rest, count in removed.items()
                )
                moved = sum(polynomial(w) * self._coefficient(other, power - 1) for other, w in copied.items())
                value = (self.on * redrawn + moved) / size
            self._known[orbit, power] = value
        return self._known[orbit, power]


class _ManyNodes(Moments):
    """Moments that are right up to a power of 1 / (N - 2), by perturbation around N = ∞."""

    def __init__(self, model: Pithon, degree: int) -> None:
        super().__init__(model)
        self.degree = degree

    def limit(self) -> tuple[int, str]:
        return MAX_ORBITS_SYMBOLIC, "Choose a lower order."

    def solve_level(self, rows: Rows, right: list[Polynomial]) -> Solution:
        zero = ONE * 0
        infinite = [{j: entry.subs({SPARSITY_INDEX: 0}) for j, entry in row.items()} for row in rows]
        sources = [by_power(x, SPARSITY_INDEX) for x in right]
        total, last, denominator = [zero] * len(rows), [zero] * len(rows), ONE
        for power in range(self.degree + 1):
            pushed = [sum(entry.derivative(SPARSITY_INDEX) * last[j] for j, entry in row.items()) for row in rows]
            step = [x.get(power, zero) * denominator + self.copy * y for x, y in zip(sources, pushed, strict=True)]
            last, factor = solve_shifted(infinite, self.copy, step)
            total = [x * factor + y * SPARSITY**power for x, y in zip(total, last, strict=True)]
            denominator *= factor
        return total, denominator
