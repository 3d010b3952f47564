"""Expansions for weak collaboration and for large complete graphs."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import permutations
from typing import Any

import sympy as sp

from hypertempo.core.checks import one_of, whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.link_models import LinkProcess, require_uniform
from hypertempo.core.pithon import Pithon
from hypertempo.core.selection import Labels, Selection
from hypertempo.theory.pithon.linear import Rows, Solution, solve_shifted
from hypertempo.theory.pithon.moments import COPY, ONE, ORBITS_SYMBOLIC, SPARSITY, Moments, polynomial
from hypertempo.theory.pithon.orbits import SEARCH_WORK
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, by_power
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.simplices import QUANTITIES, quantity_of

SIGMA_DEGREE, LARGE_N_DEGREE = 50, 8  # reached in seconds

COPY_INDEX, SPARSITY_INDEX = (x.degrees().index(1) for x in (COPY, SPARSITY))


def sigma_series(
    model: Pithon,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    quantity: str = "activity",
    degree: int = 2,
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
    form = require_uniform(model, "A series in sigma")
    sigma, degree = model.sigma, _degree(degree, SIGMA_DEGREE)
    if not isinstance(sigma, sp.Symbol):
        raise HypertempoError("A series in sigma needs sigma as a symbol.")
    on, copy, rate = (sp.cancel(x).subs(sigma, 0) for x in (form.on, form.copy, form.rate))
    if copy != 0 or on in (0, 1) or rate == 0 or sp.Tuple(on, rate).has(sp.zoo, sp.nan):
        raise HypertempoError("A series in sigma needs alpha, tau and the coupling to stay in range at sigma = 0.")
    moments = _WeakCopying(model, degree)
    ratio = moments.in_parameters(_quantity(moments, quantity, Selection.of(simplex, order)))
    coefficients = ratio.taylor(_variable(moments.field, sigma), degree)
    return sp.Add(*(readable(c, moments.field.symbols) * sigma**power for power, c in enumerate(coefficients)))


def large_n_expansion(
    model: Pithon,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    quantity: str = "activity",
    degree: int = 1,
) -> sp.Expr:
    """A quantity on the complete graph of N nodes, in powers of 1/N up to ``N**-degree``.

    Asymptotic, for N much larger than ``1 / (alpha (1 - sigma))``. Two backward walks meet with a probability
    of order 1/N, so dense networks leave links nearly independent. Orders 1 to 3 are feasible. Parameters may be
    rational functions of N; then the formula for every N is expanded, for orders 1 and 2.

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
    >>> N = ht.symbols.N
    >>> theory.large_n_expansion(ht.Pithon.complete(N, sigma=1 - 1 / N**2), order=2, degree=0)
    alpha*(alpha + 2)*(alpha + 4)/15
    """
    form = require_uniform(model, "An expansion for large N")
    size, degree, selection = model.symbol_values["N"], _degree(degree, LARGE_N_DEGREE), Selection.of(simplex, order)
    if not model.network.unset:
        raise HypertempoError("An expansion for large N needs N as a symbol. Use ht.Pithon.complete(ht.symbols.N).")
    if sp.Tuple(*form).has(*size.free_symbols):
        return _expanded_exact_formula(model, size, quantity, selection, degree)
    moments = _ManyNodes(model, degree)
    ratio = _quantity(moments, quantity, selection)
    ratio = ratio.replace(SPARSITY_INDEX, Ratio(SPARSITY, 1 - 2 * SPARSITY))  # from 1 / (N - 2) to 1 / N
    coefficients = ratio.taylor(SPARSITY_INDEX, degree)
    return sp.Add(*(moments.expression(c) / size**power for power, c in enumerate(coefficients)))


def _expanded_exact_formula(model: Pithon, size: sp.Expr, quantity: str, selection: Selection, degree: int) -> sp.Expr:
    """The Laurent series in 1/N. Parameters that vary with N would mix the orders of a perturbation."""
    if not size.is_Symbol:
        raise HypertempoError(f"Where parameters vary with the size, the size must be one symbol, not {size}.")
    moments = Moments(model)
    variable = _variable(moments.field, size)
    small = moments.field.variables[variable]
    ratio = moments.in_parameters(_quantity(moments, quantity, selection)).replace(variable, 1 / Ratio(small))
    pole = min(by_power(ratio.denominator, variable))  # the quantity grows as N**pole
    coefficients = (ratio * small**pole).taylor(variable, degree + pole)
    terms = (readable(c, moments.field.symbols) * size ** (pole - power) for power, c in enumerate(coefficients))
    return sp.Add(*terms)


def _quantity(moments: Moments, name: str, selection: Selection) -> Ratio:
    return quantity_of(one_of("quantity", name, QUANTITIES), moments, moments.orbits.select(selection))


def _variable(field: Field, symbol: sp.Symbol) -> int:
    """The number of the variable to expand in, which must not hide inside another one."""
    if hiding := [x for x in field.symbols if x != symbol and x.has(symbol)]:
        raise HypertempoError(
            f"This expansion needs parameters that are rational in {symbol}, and {hiding[0]} is not. "
            "Use sympy.series on the exact formula."
        )
    return field.symbols.index(symbol)


def _degree(degree: int, affordable: int) -> int:
    degree = whole_number("degree", degree, minimum=0)
    check_size(degree, allowed_size(affordable, growth=4), "The degree", "Choose a lower one.")
    return degree


class _WeakCopying(Moments):
    """Moments that are right up to a power of the probability of copying."""

    def __init__(self, model: LinkProcess, degree: int) -> None:
        super().__init__(model, radius=degree + 2)
        self.degree = degree
        self._known: dict[tuple[int, int], Polynomial] = {}

    def limit(self) -> tuple[int, str]:
        return allowed_size(SEARCH_WORK), "Choose a lower degree."  # nothing is solved, so only the search sets a limit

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

    def __init__(self, model: LinkProcess, degree: int) -> None:
        super().__init__(model)
        self.degree = degree

    def limit(self) -> tuple[int, str]:
        return allowed_size(ORBITS_SYMBOLIC, growth=4), "Choose a lower order."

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
