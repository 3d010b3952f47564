"""Equations broken to the width of a column, with long and repeated factors named."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count, groupby, takewhile

import sympy as sp

from hypertempo.export.cases import Equation, with_constants
from hypertempo.export.printers import (
    OVER_A_RANGE,
    TALL,
    Name,
    formula_latex,
    ordered_terms,
    undistributed,
    whole_powers,
    written_conditions,
)
from hypertempo.export.widths import SHORTEST_NAMED, is_long, width

INDENT = 26  # points: the sign "=", or the indent of a continued line
LINES_PER_BLOCK = 200  # TeX holds a whole block in memory
NEW_LINE = "\n"
NEXT_ROW = " \\\\\n"
ARRAY = r"\begin{array}"
WHERE = "\\intertext{where}\n"


class _Factor(Name):
    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, "Factor"  # printed after the factors that are written out


def _laid_out(equation: Equation) -> Iterable[Equation]:
    return equation.lay_out(equation.formula) if equation.lay_out else [equation]


def display(equations: Sequence[Equation], column: float) -> str:
    """The equations, aligned, and then the definition of each part that had to be named."""
    equations, constants = with_constants(equations)
    equations = [part for each in equations for part in _laid_out(each)]
    equations = [each._replace(formula=each.formula.replace(lambda x: x.is_Add, _one_fraction)) for each in equations]
    layout = _Layout([*equations, *constants], column)
    lines = [line for equation in equations for line in layout.lines(equation)]
    if len(lines) == 1 and "\n&" not in lines[0] and not layout.definitions and not constants:
        return f"\\begin{{equation*}}\n{lines[0].replace('&', '', 1).strip()}\n\\end{{equation*}}"
    first = len(lines)
    constant_lines = [line for constant in constants for line in layout.lines(constant)]
    for formula, name in layout.definitions:  # the list grows while it is read
        lines += layout.lines(Equation([formula_latex(name)], formula))
    lines += constant_lines
    if len(lines) > first:
        lines[first] = WHERE + lines[first]
    # A matrix may need the whole column, so it is not aligned with wider left-hand sides.
    runs = (list(run) for _, run in groupby(lines, key=lambda line: ARRAY in line and line))
    blocks = (NEXT_ROW.join(run[i : i + LINES_PER_BLOCK]) for run in runs for i in range(0, len(run), LINES_PER_BLOCK))
    text = "\n".join(f"\\begin{{align*}}\n{block}\n\\end{{align*}}" for block in blocks)
    text = text.replace("\\begin{align*}\n" + WHERE, "where\n\\begin{align*}\n")
    return text if len(lines) < 8 else f"\\begingroup\\allowdisplaybreaks\n{text}\n\\endgroup"


def condition_pieces(conditions: Sequence[sp.Basic]) -> list[str]:
    """The words that follow a formula, in pieces between which a line may break."""
    parts = written_conditions(conditions, formula_latex, r"\neq")
    return [rf"\quad \text{{{'and' if i else 'for'} }} {part}" for i, part in enumerate(parts)]


class _Layout:
    def __init__(self, equations: Sequence[Equation], column: float) -> None:
        formulas = [equation.formula for equation in equations]
        self._bound = {x for formula in formulas for part in formula.atoms(*OVER_A_RANGE) for x in part.variables}
        longest_name = "D_{00}"
        if self._bound:
            longest_name += f"({','.join(map(formula_latex, self._bound))})"
        widest = max(width(side) for equation in equations for side in [*equation.sides[:1], longest_name])
        self.room = max(column - widest - INDENT, 2 * SHORTEST_NAMED)
        self.definitions: list[tuple[sp.Expr, sp.Expr]] = []
        self._names: dict[sp.Basic, sp.Expr] = {}
        self._taken = {formula_latex(x) for formula in formulas for x in formula.free_symbols}
        self._taken |= {side for equation in equations for side in equation.sides}
        shared = Counter(_denominator(formula) for formula in formulas if not self._fits(formula))
        for denominator, number in shared.items():
            if number > 2 and is_long(denominator):
                self._name(denominator, sp.S.NegativeOne)
        formulas = list(map(self._with_names, formulas))
        uses = Counter(base for formula in formulas for base, _ in whole_powers(formula) if base.is_Add)
        for formula in formulas:
            for base, power in () if self._fits(formula) else whole_powers(formula):
                if uses[base] > 1 and is_long(base):
                    self._name(base, power)

    def lines(self, equation: Equation) -> list[str]:
        first, *others = equation.sides or [""]
        formula = equation.formula
        if isinstance(formula, sp.Piecewise) and not self._fits(formula):
            return [line for case in formula.args for line in self.lines(_one_case(equation, *case))]
        whole = formula_latex(formula := self._with_names(formula))
        pieces = [whole] if width(whole) <= self.room else self._pieces(formula)
        if first:
            pieces[0] = f"= {pieces[0]}"
        pieces = [f"= {side}" for side in others] + pieces
        lines, used = [f"{first} &"], 0.0
        for piece in pieces + condition_pieces(equation.conditions):
            if piece == NEW_LINE:
                used = math.inf
                continue
            if used and used + width(piece) > self.room + width("="):
                join = ""
                if not piece.startswith(("=", r"\quad")):
                    join = r"\quad \times" if _is_factor(piece) else r"\quad"
                lines.append("&" + join)
                used = width(join)
            lines[-1] += f" {piece}" if used else piece
            used += width(piece)
        return [NEXT_ROW.join(lines)] if ARRAY in lines[0] else lines

    def _fits(self, formula: sp.Basic, around: str = "") -> bool:
        return width(formula_latex(formula)) <= self.room - width("+(" + around)

    def _name(self, part: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Expr:
        if part not in self._names:
            letter = "D" if power.is_negative else "P"
            name = next(name for i in count(1) if (name := f"{letter}_{{{i}}}") not in self._taken)
            self._taken.add(name)
            variables = sorted(part.free_symbols & self._bound, key=str)
            self._names[part] = sp.Function(name)(*variables) if variables else _Factor(name)
            self.definitions.append((part, self._names[part]))
        return self._names[part]

    def _with_names(self, formula: sp.Basic) -> sp.Basic:
        factors = whole_powers(formula)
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
        if isinstance(formula, sp.Piecewise):
            return [formula_latex(self._name(formula))]
        if isinstance(formula, sp.exp):
            return _between(r"\exp", self._within(r"\exp", formula.exp, always=True), "")
        if isinstance(formula, OVER_A_RANGE):
            opening, closing = formula_latex(formula.func(Name("@"), *formula.limits)).split("@")
            return _between(opening, self._within(opening + closing, formula.function), closing)
        factors = whole_powers(formula)
        if any(power.is_negative for _, power in factors):
            return self._fraction(factors)
        if len(factors) > 1:
            return self._product(factors)
        parts = [part for part in sp.preorder_traversal(formula) if isinstance(part, sp.Expr) and part.args][1:]
        parts = [part for part in parts if part.free_symbols <= formula.free_symbols | self._bound]
        parts = [part for part in parts if sp.count_ops(part) > 2 and width(formula_latex(part)) > 40]
        if not parts:
            return [formula_latex(formula)]
        longest = max(parts, key=lambda part: width(formula_latex(part)))
        return self._pieces(formula.xreplace({longest: self._name(longest)}))

    def _within(self, around: str, formula: sp.Basic, *, always: bool = False) -> list[str]:
        """`formula` in pieces that leave room for the math `around` it."""
        room, self.room = self.room, max(self.room - width(around), 2 * SHORTEST_NAMED)
        pieces = _between(r"\Bigl[", self._pieces(formula), r"\Bigr]") if always else self._bracketed(formula)
        self.room = room
        return pieces

    def _terms(self, total: sp.Expr) -> list[str]:
        pieces: list[str] = []
        for term in ordered_terms(total):
            minus = term.could_extract_minus_sign()
            head, *tail = self._bracketed(self._with_names(-term if minus else term))
            if minus:
                head = f"- {head}"
            elif pieces:
                head = f"+ {head}"
            if pieces and tail:  # a term that is itself broken starts a line
                pieces.append(NEW_LINE)
            pieces += [head, *tail]
        return pieces

    def _bracketed(self, formula: sp.Basic) -> list[str]:
        if not formula.is_Add:
            return self._pieces(formula)
        whole = formula_latex(formula)
        size = "Big" if TALL.search(whole) else "big"
        pieces = [whole] if self._fits(formula, rf"\{size}l(\{size}r)") else self._terms(formula)
        return _between(rf"\{size}l(", pieces, rf"\{size}r)")

    def _product(self, factors: list[tuple[sp.Expr, sp.Expr]]) -> list[str]:
        """The short factors together, then the others in brackets that may stay open over lines."""
        short = {base: power for base, power in factors if not is_long(base)}
        if len(short) == len(factors) or not self._fits(_times(short, [])):
            short = {base: power for base, power in short.items() if base.is_Number}
        lead = _times(short, [])
        pieces = []
        if lead != 1:
            pieces.append("-" if lead == -1 else " ".join(self._bracketed(lead)))
        for base, power in factors:
            if base not in short:
                head, *tail = self._bracketed(base**power)
                if pieces not in ([], ["-"]) and head[0].isdigit():
                    head = rf"\cdot {head}"
                if len(pieces) == 1 and width(pieces[0] + head) <= self.room - width("+("):
                    head = f"{pieces.pop()} {head}"
                pieces += [head, *tail]
        return pieces

    def _fraction(self, factors: list[tuple[sp.Expr, sp.Expr]]) -> list[str]:
        """A fraction cannot be broken, so its factors are named until it fits, the longest first."""
        below = _times({base: -power for base, power in factors if power.is_negative}, [])
        apart = [(base, power) for base, power in factors if power > 0 and _reads_well_after(base, below)]
        if apart:
            fraction = _times(dict(factor for factor in factors if factor not in apart), [])
            return self._pieces(fraction) + [piece for base, power in apart for piece in self._bracketed(base**power)]
        sides = []
        for sign in (1, -1):
            side = {base: sign * power for base, power in factors if bool(power.is_negative) == (sign < 0)}
            named: list[tuple[sp.Expr, sp.Expr]] = []
            for base in sorted(side, key=lambda base: -width(formula_latex(base))):
                if self._fits(_times(side, named)) or not is_long(base):
                    break
                named.append((self._name(base, sp.Integer(sign)), side.pop(base)))
            product = _times(side, named)
            sides.append(product if self._fits(product) else self._name(product, sp.Integer(sign)))
        return [rf"\frac{{{formula_latex(sides[0])}}}{{{formula_latex(sides[1])}}}"]


def _reads_well_after(factor: sp.Expr, denominator: sp.Expr) -> bool:
    """Whether a factor of a numerator reads better after the fraction than under a name."""
    if factor.is_Add:
        return is_long(factor) and not is_long(denominator) and not denominator.has(_Factor)
    return not (factor.is_Atom or factor.is_number or denominator.has(*OVER_A_RANGE))


def _between(head: str, pieces: list[str], tail: str) -> list[str]:
    pieces[0] = head + pieces[0]
    pieces[-1] += tail
    return pieces


def _denominator(formula: sp.Basic) -> sp.Expr:
    return sp.Mul(*(base**-power for base, power in whole_powers(formula) if power < 0 and not base.is_Number))


def _one_fraction(total: sp.Expr) -> sp.Expr:
    """A sum as one fraction, if all its terms have the same symbols below."""
    below, *others = set(map(_denominator, total.args))
    if others or below == 1:
        return total
    number, above = sp.Add(*(term * below for term in total.args)).primitive()
    return undistributed([number, above, 1 / below])


def _times(side: dict[sp.Expr, sp.Expr], named: list[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    return undistributed(base**power for base, power in [*side.items(), *named])


def _one_case(equation: Equation, formula: sp.Expr, condition: sp.Basic) -> Equation:
    """One case of a Piecewise. As there, the first whose condition holds applies."""
    earlier = takewhile(lambda case: case.cond != condition, equation.formula.args)
    own = sp.And(condition, *(~case.cond for case in earlier)).simplify()
    return Equation(equation.sides, formula, [*equation.conditions, *sp.And.make_args(own)])


def _is_factor(piece: str) -> bool:
    """Whether a piece that starts a line multiplies what came before. Digits only continue a long integer."""
    return piece[0] not in "+-0123456789" and not piece.startswith(r"\cdot")
