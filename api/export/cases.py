"""The generic case of a formula, the conditions under which it holds, and names for its long constants."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import sympy as sp

from hypertempo.core import symbols
from hypertempo.export.printers import Name, formula_latex, undistributed, whole_powers
from hypertempo.export.widths import SHORTEST_NAMED, width

VARIABLES = {x for x in vars(symbols).values() if isinstance(x, sp.Symbol)}
ONE_SYMBOL = re.compile(r"\\langle[^<>]*?\\rangle|\\?[A-Za-z]+(_\w+|_\{\w+\})?")


class Equation(NamedTuple):
    """Left-hand sides that are all equal to `formula` where the `conditions` hold.

    `parameters` are the symbols of the cases that were left out. A matrix has its entries as `formula`, and
    `lay_out` makes its equations once their constants have names.
    """

    sides: Sequence[str]
    formula: sp.Basic
    conditions: Sequence[sp.Basic] = ()
    parameters: frozenset[sp.Symbol] = frozenset()
    lay_out: Callable[[sp.Tuple], Iterable["Equation"]] | None = None


def generic_case(sides: Sequence[str], formula: sp.Basic) -> Equation:
    """The equation without the cases in which it diverges, and without those that only fill in a 0/0."""
    assumed: set[sp.Basic] = set()
    parameters: set[sp.Symbol] = set()
    for cases in formula.atoms(sp.Piecewise):
        found = {x for x in _generic_conditions(cases) if x.free_symbols <= formula.free_symbols}
        if found:
            assumed |= found
            parameters |= cases.free_symbols
    decided = dict.fromkeys(assumed, sp.true) | {~x: sp.false for x in assumed}
    excluded = sorted((x for x in assumed if isinstance(x, sp.Ne)), key=sp.default_sort_key)
    ranges = sp.And(*assumed.difference(excluded)).simplify()
    if ranges == sp.false:  # no values keep every part finite
        return Equation(sides, formula)
    generic = formula.xreplace(decided)
    if isinstance(generic, sp.Piecewise):
        generic = sp.Piecewise(*((_collected(x, case.simplify()), case.simplify()) for x, case in generic.args))
        parameters |= generic.free_symbols
    elif assumed:
        generic = _collected(generic, ranges)
    conditions = [x for x in (*excluded, *sp.And.make_args(ranges)) if x != sp.true]
    return Equation(sides, generic, conditions, frozenset(parameters & formula.free_symbols - VARIABLES))


def _generic_conditions(cases: sp.Piecewise) -> set[sp.Basic]:
    (_, first), *others = cases.args
    if others in ([(sp.oo, True)], [(-sp.oo, True)]):
        return {first}
    found = set()
    for relation in cases.atoms(sp.Eq, sp.Ne):
        differs = sp.Ne(*relation.args)
        elsewhere = cases.xreplace({differs: sp.true, ~differs: sp.false})
        if elsewhere.subs(relation.lhs, relation.rhs).has(sp.nan, sp.zoo):
            found.add(differs)
    return found


def _collected(formula: sp.Basic, ranges: sp.Basic = sp.true) -> sp.Basic:
    """Powers of one symbol joined, and 1 - x written as -(x - 1) where `ranges` make it negative."""
    bounds = [x for x in sp.And.make_args(ranges) if isinstance(x, sp.StrictGreaterThan)]
    inside = {x.lhs: x.rhs + sp.Dummy(positive=True) for x in bounds}

    def product(*factors: sp.Expr) -> sp.Expr:
        signed = []
        for base, power in (factor.as_base_exp() for factor in factors):
            if base.is_Add and power.is_Integer and base.xreplace(inside).is_negative:
                signed += [sp.S.NegativeOne**power, (-base) ** power]
            else:
                signed.append(base**power)
        of_symbols, others = sp.sift(signed, lambda x: x.as_base_exp()[0].is_Symbol, binary=True)
        return sp.Mul(sp.powsimp(sp.Mul(*of_symbols), combine="exp"), *others)

    return formula.replace(sp.Mul, product)


def with_constants(
    equations: Sequence[Equation], symbol: Callable[[str], sp.Symbol] = Name
) -> tuple[list[Equation], list[Equation]]:
    """The equations with a name for each constant, such as a moment of a power law, and the definitions.

    A constant that is the whole of an equation is called by its left-hand side. `symbol` makes a symbol of a name.
    """
    parameters = frozenset().union(*(equation.parameters for equation in equations))
    names: dict[sp.Expr, sp.Expr] = {}
    unnamed: dict[sp.Expr, sp.Dummy] = {}

    def named(product: sp.Expr) -> sp.Expr:
        rest, constant, power = _split(product, parameters)
        if constant is None:
            return product
        if (known := _in_terms_of(names, constant)) is None:
            known = names[constant] = unnamed[constant] = sp.Dummy()
        return rest * known**power

    def shortened(sides: Sequence[str], formula: sp.Basic) -> sp.Basic:
        rest, constant, power = _split(formula, parameters)
        is_whole = constant is not None and rest.is_Rational and power == 1
        if is_whole and sides and ONE_SYMBOL.fullmatch(sides[0]) and _in_terms_of(names, constant) is None:
            names[constant] = symbol(sides[0]) / rest
            return formula
        return formula.replace(lambda part: part.is_Mul, named)

    formulas = [shortened(equation.sides, equation.formula) for equation in equations]
    if (
        len(equations) == 1
        and not equations[0].lay_out
        and width(formula_latex(equations[0].formula)) < 2 * SHORTEST_NAMED
    ):
        return list(equations), []
    taken = {formula_latex(x) for formula in formulas for x in formula.free_symbols} | set(
        map(formula_latex, parameters)
    )
    taken |= {side for equation in equations for side in equation.sides}
    unused = (name for i in count(1) if (name := f"A_{{{i}}}") not in taken)
    definitions = [Equation([next(unused)], constant) for constant in sorted(unnamed, key=str)]
    final = {unnamed[definition.formula]: symbol(definition.sides[0]) for definition in definitions}
    return [
        old if new == old.formula else old._replace(formula=_reduced(_collected(new.xreplace(final))))
        for old, new in zip(equations, formulas, strict=True)
    ], definitions


def _in_terms_of(names: dict[sp.Expr, sp.Expr], constant: sp.Expr) -> sp.Expr | None:
    """`constant` as a product of whole powers of those in `names`, if it is one: a linear system in the exponents."""
    columns = [dict(whole_powers(x)) for x in (*names, constant)]
    bases = {base for column in columns for base in column}
    system = sp.Matrix([[column.get(base, 0) for column in columns] for base in bases])
    for *powers, own in system.nullspace():
        if own == 1 and all(power.is_Integer for power in powers):
            return sp.Mul(*(name**-power for name, power in zip(names.values(), powers, strict=True)))
    return None


def _reduced(formula: sp.Basic) -> sp.Basic:
    """With common numbers taken out of sums, so that they cancel."""
    if isinstance(formula, sp.Piecewise):
        return sp.Piecewise(*((_reduced(x), condition) for x, condition in formula.args))
    return undistributed(formula.as_content_primitive()) if formula.is_Mul else formula


def _split(product: sp.Basic, parameters: frozenset[sp.Symbol]) -> tuple[sp.Basic, sp.Expr | None, int]:
    """`product` as ``rest * constant**power``, or else with None for the constant.

    A constant is a product of numbers and `parameters` with two or more sums, which hold no further constant.
    """
    factors = sp.Mul.make_args(product) if product.is_Mul else ()
    own, others = sp.sift(factors, lambda x: x.free_symbols <= parameters, binary=True)
    sums = [base for base, power in (x.as_base_exp() for x in own) if base.is_Add and power.is_Integer]
    if len(sums) < 2 or any(_split(part, parameters)[1] for x in own for part in x.atoms(sp.Mul)):
        return product, None, 1
    number, constant = sp.factor_terms(sp.Mul(*own), clear=True).as_coeff_Mul()
    powers = whole_powers(constant)
    power = math.gcd(*(exponent for _, exponent in powers))
    return sp.Mul(number, *others), sp.Mul(*(base ** (exponent // power) for base, exponent in powers)), power
