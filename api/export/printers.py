"""SymPy's printers, with the terms of a sum in the order a person would write them."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from hypertempo.core import symbols


def ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """Falling powers of N, rising powers of sigma, and a positive term first. Powers of alpha fall as sigma's rise."""
    direction = -1 if total.has(symbols.sigma) else 1

    def powers(term: sp.Expr) -> tuple[float, ...]:
        pairs = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
        found = {base.name: float(power) for base, power in pairs if base.is_Symbol and power.is_Number}
        return -found.get("N", 0), found.get("sigma", 0), direction * found.get("alpha", 0)

    terms = sorted(total.args, key=powers)
    if len(set(map(powers, terms))) < len(terms):
        terms = sorted(total.as_ordered_terms(), key=powers)
    first = next((i for i, term in enumerate(terms) if not term.could_extract_minus_sign()), 0)
    return [terms.pop(first), *terms]


def digits(number: int) -> str:
    """An integer of any length, which ``str`` refuses past 4,300 digits."""
    return str(Decimal(number))


def _in_order(total: sp.Expr) -> sp.Expr:
    return sp.Add(*ordered_terms(total), evaluate=False)


class _Text(StrPrinter):
    def _print_Add(self, expr: sp.Add, order: Any = None) -> str:
        return super()._print_Add(_in_order(expr), order="none")

    def _print_Rational(self, expr: sp.Rational) -> str:
        return digits(expr.p) if expr.q == 1 else f"{digits(expr.p)}/{digits(expr.q)}"

    _print_Integer = _print_Rational


class _Latex(LatexPrinter):
    def _print_Add(self, expr: sp.Add, order: Any = None) -> str:
        return super()._print_Add(_in_order(expr), order="none")

    def _print_Rational(self, expr: sp.Rational) -> str:
        size = digits(abs(expr.p)) if expr.q == 1 else rf"\frac{{{digits(abs(expr.p))}}}{{{digits(expr.q)}}}"
        return "-" * (expr.p < 0) + size

    def _print_RootSum(self, expr: sp.RootSum) -> str:
        return rf"\sum_{{{self._print(expr.expr)} = 0}} \left({self._print(expr.fun.expr)}\right)"


def formula_text(formula: sp.Basic) -> str:
    """`formula` in Python's notation."""
    return _Text().doprint(formula)


@lru_cache(maxsize=1024)  # breaking a formula measures each part several times
def formula_latex(formula: sp.Basic) -> str:
    """`formula` as one line of LaTeX math."""
    return _Latex({"symbol_names": {symbols.dt: r"\Delta t"}}).doprint(formula)
