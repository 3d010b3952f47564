"""Ratios of FLINT polynomials: the exact arithmetic behind every formula."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from hypertempo.core import symbols as standard

Polynomial = Any  # flint.fmpq_mpoly


def variables(count: int) -> tuple[Polynomial, ...]:
    """The generators of the ring of polynomials in `count` variables."""
    return fmpq_mpoly_ctx.get(("x", count)).gens()


def constant(polynomial: Polynomial) -> fmpq:
    """The value of a polynomial that holds no variable."""
    return polynomial.leading_coefficient() if polynomial else fmpq()


def by_power(polynomial: Polynomial, variable: int) -> dict[int, Polynomial]:
    """The coefficient of each power of the variable with that number."""
    parts: dict[int, dict[tuple[int, ...], fmpq]] = {}
    for powers, coefficient in polynomial.terms():
        parts.setdefault(int(powers[variable]), {})[*powers[:variable], 0, *powers[variable + 1 :]] = coefficient
    return {power: polynomial.context().from_dict(part) for power, part in parts.items()}


class Ratio:
    """A rational function in lowest terms. It mixes with integers, fractions and polynomials."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: Polynomial, denominator: Any = 1) -> None:
        denominator = numerator * 0 + denominator
        common = numerator.gcd(denominator) * denominator.leading_coefficient()
        self.numerator, self.denominator = numerator / common, denominator / common

    def __add__(self, other: Any) -> Ratio:
        top, bottom = _parts(other)
        if self.denominator == bottom:
            return Ratio(self.numerator + top, bottom)
        return Ratio(self.numerator * bottom + self.denominator * top, self.denominator * bottom)

    def __mul__(self, other: Any) -> Ratio:
        top, bottom = _parts(other)
        return Ratio(self.numerator * top, self.denominator * bottom)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Ratio:
        return self + other * -1

    def __rsub__(self, other: Any) -> Ratio:
        return self * -1 + other

    def __truediv__(self, other: Any) -> Ratio:
        top, bottom = _parts(other)
        return Ratio(self.numerator * bottom, self.denominator * top)

    def __rtruediv__(self, other: Any) -> Ratio:
        return Ratio(self.denominator, self.numerator) * other

    def __bool__(self) -> bool:
        return bool(self.numerator)

    def __repr__(self) -> str:
        return f"({self.numerator})/({self.denominator})"

    def derivative(self, variable: int) -> Ratio:
        top, bottom = self.numerator, self.denominator
        return Ratio(top.derivative(variable) * bottom - top * bottom.derivative(variable), bottom**2)

    def replace(self, variable: int, value: Ratio) -> Ratio:
        """Put a value in place of one variable."""
        same = map(Ratio, self.numerator.context().gens())
        return self.compose([value if i == variable else x for i, x in enumerate(same)])

    def compose(self, values: Sequence[Ratio]) -> Ratio:
        """Put one value in place of each variable."""
        degrees = list(map(max, self.numerator.degrees(), self.denominator.degrees()))
        doubled = variables(2 * len(values))[0].context()
        parts = [value.numerator for value in values] + [value.denominator for value in values]

        def cleared(polynomial: Polynomial) -> Polynomial:
            """Homogenised: x^p becomes numerator^p denominator^(degree - p)."""
            terms = {(*p, *(d - e for d, e in zip(degrees, p, strict=True))): c for p, c in polynomial.terms()}
            return doubled.from_dict(terms).compose(*parts, ctx=parts[0].context())

        return Ratio(cleared(self.numerator), cleared(self.denominator))

    def taylor(self, variable: int, degree: int) -> list[Ratio]:
        """The coefficients of the powers 0 to `degree` of one variable, around 0."""
        top, bottom = by_power(self.numerator, variable), by_power(self.denominator, variable)
        found: list[Ratio] = []
        for power in range(degree + 1):
            known = sum(found[power - i] * bottom[i] for i in range(1, power + 1) if i in bottom)
            found.append((Ratio(top.get(power, self.numerator * 0)) - known) / bottom[0])
        return found


def _parts(value: Any) -> tuple[Any, Any]:
    return getattr(value, "numerator", value), getattr(value, "denominator", 1)


def over_common_denominator(values: Sequence[Any]) -> tuple[list[Polynomial], Polynomial]:
    """The numerators of some ratios or polynomials over their least common denominator, and that denominator."""
    common = _parts(values[0])[0] ** 0
    if not any(isinstance(x, Ratio) for x in values):
        return list(values), common
    for ratio in (x for x in values if isinstance(x, Ratio)):
        common = common * (ratio.denominator / ratio.denominator.gcd(common))
    return [top * (common / bottom) for top, bottom in map(_parts, values)], common


def common_factor(polynomials: Iterable[Polynomial]) -> Polynomial:
    """The greatest common divisor of one or more polynomials."""
    return reduce(lambda first, second: first.gcd(second), polynomials)


def one_symbol_per_name(expression: sp.Basic) -> Any:
    """Models know symbols by name alone, so those of one name become one: that of `ht.symbols`, if it is there."""
    named = sorted((x for x in expression.free_symbols if not x.is_Dummy), key=sp.srepr)
    chosen = {x.name: x for x in named} | {x.name: x for x in named if x == vars(standard).get(x.name)}
    return expression.xreplace({x: chosen[x.name] for x in named if x != chosen[x.name]})


class Field:
    """The rational functions that hold some SymPy expressions.

    Whatever is not rational, such as ``sqrt(2)`` or ``exp(x)``, counts as one more variable.
    `symbols` lists the variables, and ``field[expression]`` is the ratio for one of the expressions.
    """

    def __init__(self, expressions: Iterable[sp.Expr]) -> None:
        distinct = list(dict.fromkeys(expressions))
        merged = one_symbol_per_name(sp.Tuple(*distinct))
        parts = [part for expression in merged for part in sp.fraction(sp.together(expression))]
        # The spare variable keeps the ring from being empty, and is the last in `symbols`.
        spare = sp.Dummy("z")
        ring, found = sp.sring([*parts, spare], domain=sp.QQ)
        order = sorted(range(ring.ngens), key=lambda i: (ring.symbols[i] == spare, _rank(ring.symbols[i])))
        self.symbols: list[sp.Expr] = [ring.symbols[i] for i in order]
        self.variables = variables(len(order))
        context = self.variables[0].context()
        polynomials = [
            context.from_dict({tuple(p[i] for i in order): fmpq(c.numerator, c.denominator) for p, c in part.items()})
            for part in found
        ]
        self._ratios = {x: Ratio(*polynomials[2 * i : 2 * i + 2]) for i, x in enumerate(distinct)}

    def __getitem__(self, expression: sp.Expr) -> Ratio:
        return self._ratios[expression]


def _rank(symbol: sp.Expr) -> tuple[int, str]:
    """Formulas are collected by the first variable: polynomials in alpha whose coefficients hold sigma."""
    ranks = {"alpha": 0, "N": 1, "sigma": 3}
    return next((rank for name, rank in ranks.items() if str(symbol).startswith(name)), 2), str(symbol)
