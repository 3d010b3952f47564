"""Entries of a matrix exponential as sums of exponentials, through the Laplace transform."""

from collections.abc import Sequence
from typing import Any

import flint
import mpmath
import sympy as sp

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.theory.pithon.linear import Rows, solve_shifted
from hypertempo.theory.pithon.ratios import Polynomial, Ratio, by_power, one_symbol_per_name, over_common_denominator
from hypertempo.theory.pithon.readable import readable

# How many states' decay is written out in seconds, with and without symbols in their rates.
MODES_SYMBOLIC, MODES_RATIONAL = 16, 100
FINEST_PRECISION = 10_000  # bits; a sum that has not settled by then is 0


class RootSum(sp.RootSum):
    """A real sum over the roots of a polynomial. SymPy's own evaluation loses its digits as the degree grows."""

    def __new__(cls, polynomial: sp.Expr, term: sp.Lambda, variable: sp.Symbol) -> sp.Expr:
        # At time 0 the term is rational, and SymPy would spend minutes on summing it symbolically.
        return super().__new__(cls, polynomial, term, variable, auto=False)

    def _eval_evalf(self, prec: int) -> sp.Expr:
        if self.free_symbols:
            return self
        term = sp.lambdify(self.fun.variables, self.fun.expr, "mpmath")

        def total(bits: int) -> Any:
            with flint.ctx.workprec(bits), mpmath.workprec(bits):
                roots = (mpmath.mpc(x.real.mid(), x.imag.mid()) for x in complex_roots(self.poly.all_coeffs()))
                return mpmath.fsum(map(term, roots)).real

        bits = 4 * prec
        rough, fine = total(bits // 2), total(bits)
        while abs(fine - rough) > abs(fine) / 2**prec and bits < FINEST_PRECISION:
            bits *= 2
            rough, fine = fine, total(bits)
        return sp.Float(fine, precision=prec)


def complex_roots(coefficients: Sequence[sp.Expr]) -> list[flint.acb]:
    """A real polynomial's roots, at FLINT's working precision. The leading coefficient comes first."""
    fractions = (sp.Rational(c if c.is_Rational else c.evalf(flint.ctx.dps)) for c in reversed(coefficients))
    found = flint.fmpq_poly([flint.fmpq(c.p, c.q) for c in fractions]).complex_roots()
    return [root for root, count in found for _ in range(count)]


def check_modes(rows: Rows) -> None:
    symbolic = not all(entry.is_constant() for row in rows for entry in row.values())
    if len(rows) > (limit := allowed_size(MODES_SYMBOLIC if symbolic else MODES_RATIONAL, growth=4)):
        remedy = "Give the parameters values, or use" if symbolic else "Use"
        raise LimitError(
            f"This is a sum of up to {len(rows):,} exponentials, and the limit is {limit}. {remedy} a smaller network."
        )


def laplace_transform(weights: Sequence[Ratio], rows: Rows, vector: Sequence[Ratio]) -> Ratio:
    """``weights @ inv(z - rows) @ vector``, where z is the last variable."""
    (left, below), (right, under) = over_common_denominator(weights), over_common_denominator(vector)
    *others, z = below.context().gens()
    numerators, denominator = solve_shifted(rows, z, right)
    series = Ratio(sum(w * x for w, x in zip(left, numerators, strict=True)), denominator * below * under)
    return series.replace(len(others), 1 / Ratio(z)) / z


def exponential_sum(transform: Ratio, t: sp.Expr, symbols: Sequence[sp.Expr], scale: Ratio, shift: Any = 0) -> sp.Expr:
    """``exp(shift * t) * f(scale * t)``, where `transform` is the Laplace transform of f.

    Each factor of the denominator gives its residues: in radicals up to degree 2, and as a `RootSum` beyond.
    """
    last, z = len(symbols) - 1, symbols[-1]
    variable = transform.numerator.context().gens()[last]
    terms = []
    for factor, multiplicity in transform.denominator.factor()[1]:
        if (degree := factor.degrees()[last]) < 1:
            continue
        exponent = scale * variable + shift
        residues = _residues(transform * factor**multiplicity, factor.derivative(last), multiplicity, scale)
        if degree == 1:
            root = Ratio(variable) - Ratio(factor, by_power(factor, last)[1])
            exponent, *residues = (x.replace(last, root) for x in (exponent, *residues))
        amplitude = sp.Add(*(readable(residue, symbols) * t**power for power, residue in enumerate(residues)))
        term = amplitude * sp.exp(readable(exponent, symbols) * t)
        if degree == 2:
            a, b, c = (by_power(factor, last).get(power, factor * 0) for power in (2, 1, 0))
            centre, spread = readable(Ratio(-b, 2 * a), symbols), readable(Ratio(b**2 - 4 * a * c, 4 * a**2), symbols)
            first, second = (term.xreplace({z: centre + sign * sp.sqrt(spread)}) for sign in (1, -1))
            term = 2 * first.as_real_imag()[0] if spread.is_negative else first + second  # a damped oscillation
        elif degree > 2:
            term = RootSum(readable(Ratio(factor), symbols).as_numer_denom()[0], sp.Lambda(z, term), z)
        terms.append(term)
    return one_symbol_per_name(sp.Add(*terms))


def _residues(rest: Ratio, slope: Polynomial, multiplicity: int, scale: Ratio) -> list[Ratio]:
    """The coefficients of the powers of t in the residue at a root, by repeated integration by parts."""
    last = len(slope.degrees()) - 1
    found = [rest / slope]
    for step in range(1, multiplicity):
        derived = [x.derivative(last) for x in found] + [rest * 0]
        found = [(x + y * scale) / (slope * step) for x, y in zip(derived, [rest * 0, *found], strict=True)]
    return found
