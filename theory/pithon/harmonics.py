"""Trigonometric polynomials in the phase θ of a rhythm.

The last variable of a ring is a label: its power 2n stands for cos nθ, and 2n - 1 for sin nθ. Sums and multiples
then need no code, and whatever is constant in time is an ordinary polynomial. Only products need `multiply`.
"""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.rhythms import Rhythm
from hypertempo.theory.pithon.ratios import Polynomial, Ratio, by_power


def fourier_series(rhythm: Rhythm) -> tuple[sp.Expr, dict[int, sp.Expr]]:
    """The angular frequency of a rhythm, and the coefficient of each label."""
    formula, t, z = sp.sympify(rhythm.formula), symbols.t, sp.Dummy("z")
    frequency, waves = 2 * sp.pi / rhythm.period, [x for x in formula.atoms(sp.sin, sp.cos) if x.has(t)]
    stand_ins = {x: sp.Dummy() for x in waves}
    nested = any(x.args[0].diff(t).has(t) for x in waves)
    if nested or not formula.xreplace(stand_ins).is_polynomial(t, *stand_ins.values()):
        raise HypertempoError(
            f"The rhythm {formula} is not a polynomial in sines and cosines, so it has endless harmonics and no "
            "formula. Use hypertempo.numerics."
        )
    euler = {}  # with z = exp(iθ)
    for x in waves:
        n, phase = sp.cancel(x.args[0].diff(t) / frequency), x.args[0].subs(t, 0) - int(x.func == sp.sin) * sp.pi / 2
        euler[x] = sum((sp.cos(phase) + sign * sp.I * sp.sin(phase)) * z ** (sign * n) for sign in (1, -1)) / 2
    terms: dict[int, sp.Expr] = {}
    for term in sp.Add.make_args(sp.expand(formula.xreplace(euler))):
        coefficient, n = term.as_coeff_exponent(z)
        terms[2 * abs(int(n))] = terms.get(2 * abs(int(n)), 0) + coefficient
        if n:
            terms[2 * abs(int(n)) - 1] = terms.get(2 * abs(int(n)) - 1, 0) + sp.I * sp.sign(n) * coefficient
    return frequency, {label: value for label, value in terms.items() if value != 0}


def by_label(polynomial: Polynomial) -> dict[int, Polynomial]:
    return by_power(polynomial, polynomial.context().nvars() - 1)


def multiply(first: Polynomial, second: Polynomial) -> Polynomial:
    """The product, by 2 cos a cos b = cos(a + b) + cos(a - b)."""
    if first.degrees()[-1] < 1:
        return first * second
    label, total = first.context().gens()[-1], first * 0
    for m, q, b in _waves(second):
        for n, p, a in _waves(first):
            total += a * (_wave(label, n + m, p + q) + _wave(label, n - m, p - q)) / 2 * b
    return total


def product(first: Ratio, second: Ratio) -> Ratio:
    return Ratio(multiply(first.numerator, second.numerator), first.denominator * second.denominator)


def derivative(ratio: Ratio) -> Ratio:
    """The derivative by θ."""
    label = ratio.numerator.context().gens()[-1]
    terms = (n * a * _wave(label, n, quarters - 1) for n, quarters, a in _waves(ratio.numerator))
    return Ratio(sum(terms, label * 0), ratio.denominator)


def mean(ratio: Ratio) -> Ratio:
    """The mean over a period."""
    if ratio.numerator.degrees()[-1] < 1:
        return ratio
    return Ratio(by_label(ratio.numerator).get(0, ratio.numerator * 0), ratio.denominator)


def evaluated(ratio: Ratio, phase: sp.Expr) -> Iterator[tuple[Ratio, sp.Expr]]:
    """Each coefficient, with its sine or cosine at `phase`."""
    for n, quarters, a in _waves(ratio.numerator):
        yield Ratio(a, ratio.denominator), (sp.sin if quarters else sp.cos)(n * phase)


def _waves(polynomial: Polynomial) -> list[tuple[int, int, Polynomial]]:
    """``(n, quarters, a)`` for each term a cos(nθ - quarters π/2)."""
    return [((label + 1) // 2, label % 2, a) for label, a in by_label(polynomial).items()]


def _wave(label: Polynomial, n: int, quarters: int) -> Any:
    """cos(nθ - quarters π/2)."""
    if n < 0:
        n, quarters = -n, -quarters
    if quarters % 2 and not n:
        return 0
    return (-1) ** (quarters % 4 // 2) * label ** (2 * n - quarters % 2)
