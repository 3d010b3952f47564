"""SymPy's printers, with the terms of a sum in the order a person would write them."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from hypertempo.core import symbols

OVER_A_RANGE = (sp.Integral, sp.Sum, sp.Product)
TALL = re.compile(r"\\(frac|int|sum|prod|binom)")
TERM_OVER_A_NUMBER = re.compile(r"\\frac\{((?:[^{}+-]|\{[^{}]*\})*)\}\{(\d+)\}(?= [+-]|$)")


class Name(sp.Symbol):
    """Math that is already LaTeX."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 2, 1, "Name"  # printed after plain symbols

    def _latex(self, printer: Any) -> str:
        return self.name


def undistributed(factors: Iterable[sp.Expr]) -> sp.Expr:
    """The product, in which a number stays outside a sum."""
    pairs = [factor.as_coeff_Mul() for factor in factors]
    number, rest = sp.Mul(*(number for number, _ in pairs)), sp.Mul(*(rest for _, rest in pairs))
    return sp.Mul(number, rest, evaluate=False) if rest.is_Add and number not in (0, 1) else number * rest


def whole_powers(formula: sp.Basic) -> list[tuple[sp.Expr, sp.Expr]]:
    """Bases and whole exponents. A fraction counts as two factors."""
    found = []
    for factor in sp.Mul.make_args(formula) if isinstance(formula, sp.Expr) else [formula]:
        if factor.is_Rational:
            found += [(sp.Integer(x), sp.Integer(power)) for x, power in ((factor.p, 1), (factor.q, -1)) if x != 1]
        elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0 and not factor.exp.is_Integer:
            found.append((1 / factor, sp.S.NegativeOne))
        else:
            found.append(factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, sp.S.One))
    return sorted(found, key=lambda factor: isinstance(factor[0], OVER_A_RANGE))  # so that their scope is plain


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

    def _print_MatrixBase(self, expr: sp.MatrixBase) -> str:
        return f"Matrix({self._print(expr.tolist())})"


class _Latex(LatexPrinter):
    def _print_Add(self, expr: sp.Add, order: Any = None) -> str:
        return super()._print_Add(_in_order(expr), order="none")

    def _print_Rational(self, expr: sp.Rational) -> str:
        size = digits(abs(expr.p)) if expr.q == 1 else rf"\frac{{{digits(abs(expr.p))}}}{{{digits(expr.q)}}}"
        return f"-{size}" if expr.p < 0 else size

    def _print_ExpBase(self, expr: sp.exp, exp: Any = None) -> str:
        exponent = self._print(expr.args[0])
        flat = TERM_OVER_A_NUMBER.sub(r"\1/\2", exponent)
        text = rf"\exp\left({exponent}\right)" if TALL.search(flat) else f"e^{{{flat}}}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_Integral(self, expr: sp.Integral) -> str:
        return super()._print_Integral(expr).replace(r"\int\limits", r"\int")

    def _print_ITE(self, expr: sp.ITE) -> str:
        return self._print(expr.to_nnf())

    def parenthesize(self, item: sp.Basic, level: int, is_neg: bool = False, strict: bool = False) -> str:
        if isinstance(item, OVER_A_RANGE) and level >= PRECEDENCE["Pow"]:  # or the power would be that of each term
            return rf"\left({self._print(item)}\right)"
        return super().parenthesize(item, level, is_neg, strict)

    def parenthesize_super(self, s: str) -> str:
        return s if s.endswith(r"\rangle") else super().parenthesize_super(s)

    def _print_RootSum(self, expr: sp.RootSum) -> str:
        return rf"\sum_{{{self._print(expr.expr)} = 0}} \left({self._print(expr.fun.expr)}\right)"


def formula_text(formula: sp.Basic) -> str:
    """`formula` in Python's notation."""
    return _Text().doprint(formula)


@lru_cache(maxsize=1024)  # breaking a formula measures each part several times
def formula_latex(formula: sp.Basic) -> str:
    """`formula` as one line of LaTeX math."""
    return _Latex({"symbol_names": {symbols.dt: r"\Delta t"}, "fold_frac_powers": True}).doprint(formula)


def written_conditions(conditions: Sequence[sp.Basic], write: Callable[[sp.Basic], str], differs: str) -> list[str]:
    """Each condition as `write` prints it. The values that a symbol must avoid are listed after the sign `differs`."""
    avoided: dict[sp.Expr, list[str]] = {}
    others = []
    for condition in conditions:
        if isinstance(condition, sp.Ne):
            avoided.setdefault(condition.lhs, []).append(write(condition.rhs))
        else:
            others.append(write(condition))
    return [f"{write(x)} {differs} {', '.join(values)}" for x, values in avoided.items()] + others
