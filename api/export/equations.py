"""Equations broken to the width of a column, with long and repeated factors named."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import sympy as sp

from hypertempo.export.printers import formula_latex, ordered_terms
from hypertempo.export.widths import width

SHORTEST_NAMED = 60  # points: a shorter factor reads better in place
INDENT = 26  # points: the sign "=", or the indent of a continued line
LINES_PER_BLOCK = 200  # TeX holds a whole block in memory
NEW_LINE = "\n"


class _Name(sp.Symbol):
    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, "Name"  # printed after the factors that are written out


class Equation(NamedTuple):
    """Left-hand sides that are all equal to `formula`."""

    sides: Sequence[str]
    formula: sp.Basic


def display(equations: Sequence[Equation], column: float) -> str:
    """The equations, aligned, and then the definition of each factor that had to be named."""
    layout = _Layout(equations, column)
    lines = [line for equation in equations for line in layout.lines(equation)]
    if len(lines) == 1 and not layout.definitions:
        return f"\\begin{{equation*}}\n{lines[0].replace('&', '', 1).strip()}\n\\end{{equation*}}"
    first = len(lines)
    for formula, name in layout.definitions:  # the list grows while it is read
        lines += layout.lines(Equation([formula_latex(name)], formula))
    if len(lines) > first:
        lines[first] = "\\intertext{where}\n" + lines[first]
    blocks = (" \\\\\n".join(lines[i : i + LINES_PER_BLOCK]) for i in range(0, len(lines), LINES_PER_BLOCK))
    text = "\n".join(f"\\begin{{align*}}\n{block}\n\\end{{align*}}" for block in blocks)
    return text if len(lines) < 8 else f"\\begingroup\\allowdisplaybreaks\n{text}\n\\endgroup"


class _Layout:
    def __init__(self, equations: Sequence[Equation], column: float) -> None:
        widest = max(width(side) for equation in equations for side in [*equation.sides[:1], "D_{00}"])
        self.room = max(column - widest - INDENT, 2 * SHORTEST_NAMED)
        self.definitions: list[tuple[sp.Expr, sp.Symbol]] = []
        self._names: dict[sp.Basic, sp.Symbol] = {}
        self._taken = {formula_latex(x) for _, formula in equations for x in formula.free_symbols}
        self._taken |= {side for equation in equations for side in equation.sides}
        shared = Counter(_denominator(formula) for _, formula in equations if not self._fits(formula))
        for denominator, number in shared.items():
            if number > 2 and _is_long(denominator):
                self._name(denominator, sp.S.NegativeOne)
        equations = [Equation(sides, self._with_names(formula)) for sides, formula in equations]
        uses = Counter(base for _, formula in equations for base, _ in _factors(formula) if base.is_Add)
        for _, formula in equations:
            for base, power in () if self._fits(formula) else _factors(formula):
                if uses[base] > 1 and _is_long(base):
                    self._name(base, power)

    def lines(self, equation: Equation) -> list[str]:
        first, *others = equation.sides or [""]
        pieces = self._pieces(self._with_names(equation.formula))
        pieces = [f"= {side}" for side in others] + ["= " * bool(first) + pieces[0], *pieces[1:]]
        lines, used = [f"{first} &"], 0.0
        for piece in pieces:
            if piece == NEW_LINE:
                used = math.inf
                continue
            if used and used + width(piece) > self.room + width("="):
                join = "" if piece[0] == "=" else r"\quad" + r" \times" * _is_factor(piece)
                lines.append("&" + join)
                used = width(join)
            lines[-1] += " " * bool(used) + piece
            used += width(piece)
        return lines

    def _fits(self, formula: sp.Basic) -> bool:
        return width(formula_latex(formula)) <= self.room - width("+(")

    def _name(self, part: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Symbol:
        if part not in self._names:
            letter = "D" if power.is_negative else "P"
            name = next(name for i in count(1) if (name := f"{letter}_{{{i}}}") not in self._taken)
            self._taken.add(name)
            self._names[part] = _Name(name)
            self.definitions.append((part, self._names[part]))
        return self._names[part]

    def _with_names(self, formula: sp.Basic) -> sp.Basic:
        factors = _factors(formula)
        if (denominator := _denominator(formula)) in self._names:
            factors = [(base, power) for base, power in factors if base.is_Number or power > 0]
            factors.append((denominator, sp.S.NegativeOne))
        if not any(base in self._names and base != formula for base, _ in factors):
            return formula
        return sp.Mul(*(self._names.get(base, base) ** power for base, power in factors))

    def _pieces(self, formula: sp.Basic) -> list[str]:
        """`formula` in pieces that each fit on a line."""
        if self._fits(formula) or (formula.is_Atom and r"\begin" in formula_latex(formula)):
            return [formula_latex(formula)]
        if formula.is_Add:
            return self._terms(formula)
        if formula.is_Integer or (formula.is_Atom and not formula.is_Rational):  # long runs of digits
            return re.sub(r"\d{10}(?=\d)", "\\g<0>\n", formula_latex(formula)).splitlines()
        if isinstance(formula, sp.RootSum):
            below = formula_latex(self._name(formula.expr, sp.S.NegativeOne))
            head, *tail = self._bracketed(formula.fun.expr)
            return [rf"\sum_{{{formula_latex(formula.fun.variables[0])}:\,{below} = 0}} {head}", *tail]
        factors = _factors(formula)
        if any(power.is_negative for _, power in factors):
            return self._fraction(factors)
        if len(factors) > 1:
            return self._product(factors)
        parts = [part for part in sp.preorder_traversal(formula) if isinstance(part, sp.Expr) and part.args][1:]
        parts = [part for part in parts if part.free_symbols <= formula.free_symbols]  # bound variables stay
        if not parts:
            return [formula_latex(formula)]
        longest = max(parts, key=lambda part: width(formula_latex(part)))
        return self._pieces(formula.xreplace({longest: self._name(longest)}))

    def _terms(self, total: sp.Expr) -> list[str]:
        pieces: list[str] = []
        for term in ordered_terms(total):
            minus = term.could_extract_minus_sign()
            head, *tail = self._bracketed(self._with_names(-term if minus else term))
            new_line = [NEW_LINE] * bool(pieces and tail)  # a term that is itself broken starts a line
            pieces += [*new_line, ("- " if minus else "+ " * bool(pieces)) + head, *tail]
        return pieces

    def _bracketed(self, formula: sp.Basic) -> list[str]:
        if not formula.is_Add:
            return self._pieces(formula)
        pieces = self._terms(formula) if _is_long(formula) else [formula_latex(formula)]
        pieces[0] = r"\bigl(" + pieces[0]
        pieces[-1] += r"\bigr)"
        return pieces

    def _product(self, factors: list[tuple[sp.Expr, sp.Expr]]) -> list[str]:
        """The short factors together, then the others in brackets that may stay open over lines."""
        short = {base: power for base, power in factors if not _is_long(base)}
        if len(short) == len(factors) or not self._fits(_times(short, [])):
            short = {base: power for base, power in short.items() if base.is_Number}
        lead = _times(short, [])
        pieces = [] if lead == 1 else ["-" if lead == -1 else " ".join(self._bracketed(lead))]
        for base, power in factors:
            if base not in short:
                head, *tail = self._bracketed(base**power)
                head = r"\cdot " * (pieces not in ([], ["-"]) and head[0].isdigit()) + head
                if len(pieces) == 1 and width(pieces[0] + head) <= self.room - width("+("):
                    head = f"{pieces.pop()} {head}"
                pieces += [head, *tail]
        return pieces

    def _fraction(self, factors: list[tuple[sp.Expr, sp.Expr]]) -> list[str]:
        """A fraction cannot be broken, so its factors are named until it fits, the longest first."""
        sides = []
        for sign in (1, -1):
            side = {base: sign * power for base, power in factors if bool(power.is_negative) == (sign < 0)}
            named: list[tuple[sp.Symbol, sp.Expr]] = []
            for base in sorted(side, key=lambda base: -width(formula_latex(base))):
                if self._fits(_times(side, named)) or not _is_long(base):
                    break
                named.append((self._name(base, sp.Integer(sign)), side.pop(base)))
            product = _times(side, named)
            sides.append(product if self._fits(product) else self._name(product, sp.Integer(sign)))
        return [rf"\frac{{{formula_latex(sides[0])}}}{{{formula_latex(sides[1])}}}"]


def _factors(formula: sp.Basic) -> list[tuple[sp.Expr, sp.Expr]]:
    """Bases and whole exponents. A fraction counts as two factors."""
    found = []
    for factor in sp.Mul.make_args(formula) if isinstance(formula, sp.Expr) else [formula]:
        if factor.is_Rational:
            found += [(sp.Integer(x), sp.Integer(power)) for x, power in ((factor.p, 1), (factor.q, -1)) if x != 1]
        else:
            found.append(factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, sp.S.One))
    return found


def _denominator(formula: sp.Basic) -> sp.Expr:
    return sp.Mul(*(base**-power for base, power in _factors(formula) if power < 0 and not base.is_Number))


def _is_long(formula: sp.Basic) -> bool:
    return width(formula_latex(formula)) > SHORTEST_NAMED


def _times(side: dict[sp.Expr, sp.Expr], named: list[tuple[sp.Symbol, sp.Expr]]) -> sp.Expr:
    number, rest = sp.S.One, sp.S.One
    for base, power in [*side.items(), *named]:
        number, rest = (number * base**power, rest) if base.is_Number else (number, rest * base**power)
    return sp.Mul(number, rest, evaluate=False) if rest.is_Add and number != 1 else number * rest


def _is_factor(piece: str) -> bool:
    """Whether a piece that starts a line multiplies what came before. Digits only continue a long integer."""
    return piece[0] not in "+-0123456789" and not piece.startswith(r"\cdot")
