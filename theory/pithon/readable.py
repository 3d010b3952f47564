"""From a ratio of polynomials to the SymPy expression that a person would print."""

from collections.abc import Sequence

import sympy as sp
from flint import fmpq

from hypertempo.core.limits import allowed_size, check_size
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, by_power

TERMS = 50_000  # factored in seconds


def readable(ratio: Ratio, symbols: Sequence[sp.Expr]) -> sp.Expr:
    """`ratio`, factored, with every factor positive where probabilities are small and N is large.

    A factor in several variables is collected by the first of them, and its coefficients are factored in turn.
    """
    terms = len(ratio.numerator) + len(ratio.denominator)
    remedy = "Give some parameters a value with model.at, or use hypertempo.numerics."
    check_size(terms, allowed_size(TERMS), "The number of terms in this formula", remedy)
    top, above = _factors(ratio.numerator, symbols)
    bottom, below = _factors(ratio.denominator, symbols)
    return _product(top / bottom, above + [1 / factor for factor in below])


def factored(expression: sp.Expr) -> sp.Expr:
    """`readable` for a SymPy expression."""
    field = Field([expression])
    return readable(field[expression], field.symbols)


def _factors(polynomial: Polynomial, symbols: Sequence[sp.Expr]) -> tuple[fmpq, list[sp.Expr]]:
    number, factors = polynomial.factor()
    found = []
    for factor, power in factors:
        if _sample(factor, symbols) < 0:
            factor, number = -factor, number * (-1) ** power
        found.append(_collected(factor, symbols) ** int(power))
    return number, found


def _collected(factor: Polynomial, symbols: Sequence[sp.Expr]) -> sp.Expr:
    first, *others = (i for i, degree in enumerate(factor.degrees()) if degree > 0)
    base = symbols[first]
    if not others:
        return sp.Add(*(_rational(c) * base ** int(powers[first]) for powers, c in factor.terms()))
    parts = by_power(factor, first)
    if str(base) == "alpha" and not _all_positive(parts, symbols):
        # The two states are symmetric, so a formula about inactive links is natural in 1 - alpha.
        mirror = [1 - x if i == first else x for i, x in enumerate(factor.context().gens())]
        mirrored = by_power(factor.compose(*mirror), first)
        if len(mirrored) <= len(parts) and _all_positive(mirrored, symbols):
            base, parts = 1 - base, mirrored
    factored = {power: _factors(part, symbols) for power, part in parts.items()}
    return sp.Add(*(_product(number, [base**power, *rest]) for power, (number, rest) in factored.items()))


def _all_positive(parts: dict[int, Polynomial], symbols: Sequence[sp.Expr]) -> bool:
    return all(_sample(part, symbols) > 0 for part in parts.values())


def _sample(polynomial: Polynomial, symbols: Sequence[sp.Expr]) -> fmpq:
    return polynomial(*(fmpq(10**6) if x.is_integer else fmpq(1, 1000 + i) for i, x in enumerate(symbols)))


def _product(number: fmpq, factors: list[sp.Expr]) -> sp.Expr:
    rest = sp.Mul(*factors)
    if rest.is_Add and number != 1:  # SymPy would turn 3 (1 - sigma) into 3 - 3 sigma
        return sp.Mul(_rational(number), rest, evaluate=False)
    return _rational(number) * rest


def _rational(number: fmpq) -> sp.Rational:
    return sp.Rational.from_coprime_ints(int(number.p), int(number.q))
