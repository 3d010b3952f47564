"""Tests and rewritings of a kernel: a SymPy expression in the members' variables h, h1, ..., hm."""

import re
from itertools import cycle
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import as_exponent
from hypertempo.core.parameters import Parameter, exact, parameter

HIGHEST_ORDER = 100  # a kernel is written out in all of its variables


def is_member(symbol: sp.Expr) -> bool:
    """Whether a free symbol of a kernel is a member's variable: h, h1, h2 and so on, or h[i]."""
    return not symbol.is_Dummy and bool(re.fullmatch(r"h(\d*|\[.*)", symbol.name))


def without_members(name: str, value: Any) -> Parameter:
    """`value` as a parameter that a kernel can take in without mistaking any of its symbols for a member."""
    value = parameter(name, value)
    if members := sorted(s.name for s in sp.sympify(value).free_symbols if is_member(s)):
        raise HypertempoError(f"{name} holds a symbol {members[0]}, which is the name of a hidden variable. Rename it.")
    return value


def stays_bounded(expression: sp.Expr, variables: tuple[sp.Symbol, ...], support: tuple[sp.Expr, sp.Expr]) -> bool:
    """Whether `expression` is no larger at N = 1e40 than at 1e20. Numbers decide, as taking a limit may never end."""
    # Every case counts, however rarely it applies. An unknown function or a step is taken at some value in (0, 1).
    cases = expression.replace(sp.Piecewise, lambda *pieces: sp.Add(*(abs(piece.expr) for piece in pieces)))
    cases = cases.replace(sp.Max, lambda *parts: sp.Add(*map(abs, parts)))
    cases = cases.xreplace(dict.fromkeys(cases.atoms(sp.Heaviside, AppliedUndef), sp.Rational(1, 3)))
    rng, digits = np.random.default_rng(0), 40 * len(variables)  # enough for 1 - exp(-h / N**m)
    low, high = (float(end) if end.is_Number and end.is_finite else None for end in support)
    low = low or 0.0
    width = 1.0 if high is None or high <= low else min(high - low, 1.0)
    for distinct in (1, len(variables)):  # a short-range kernel shows only where the members are equal
        point = dict(zip(variables, cycle(low + width * rng.random(distinct)), strict=False))
        point = {s: sp.Float(point.get(s, rng.random()), digits) for s in sorted(cases.free_symbols, key=str)}
        near, far = (abs(cases.xreplace(point | {symbols.N: sp.Float(n, digits)}).evalf()) for n in (10**20, 10**40))
        if not (near.is_Number and far.is_Number and far.is_finite and near.is_finite and far <= 1.001 * near):
            return False
    return True


def differ(one: sp.Number, other: sp.Number) -> bool:
    """By more than rounded coefficients explain. A narrow peak magnifies those, so logarithms are compared."""
    if one * other > 0:
        return bool(abs(sp.log(one / other)) > 1e-9 * (1 + abs(sp.log(abs(one)))))
    return bool(abs(one - other) > 1e-40)


def in_exponents(kernel: sp.Expr, kind: type) -> set[sp.Expr]:
    return {atom for power in kernel.atoms(sp.Pow) for atom in power.exp.atoms(kind)}


def exact_kernel(kernel: Parameter) -> sp.Expr:
    """Floats as the fractions they stand for, except long ones in exponents."""
    kernel = sp.sympify(kernel, strict=True)
    powers = {x: as_exponent(x) for x in in_exponents(kernel, sp.Number) if x.is_finite}
    return kernel.xreplace({x: exact(x) for x in kernel.atoms(sp.Float)} | powers)


def written_out(repeated: sp.Sum | sp.Product) -> sp.Expr:
    """A sum or product over the members, term by term. SymPy's `doit` would look for a closed form."""
    *inner, (index, first, last) = repeated.limits
    if not (first.is_Integer and last.is_Integer and last - first <= HIGHEST_ORDER):
        return repeated
    body = repeated.func(repeated.function, *inner) if inner else repeated.function
    terms = (body.subs(index, i) for i in range(first, last + 1))
    whole = (sp.Add if isinstance(repeated, sp.Sum) else sp.Mul)(*terms)
    return whole.replace(lambda x: isinstance(x, sp.Sum | sp.Product), written_out)
