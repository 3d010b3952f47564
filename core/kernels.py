"""Tests and rewritings of a kernel: a SymPy expression in the members' variables h, h1, ..., hm."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law, as_exponent
from hypertempo.core.laws import Discrete, Joint, Moments
from hypertempo.core.parameters import Parameter, exact, parameter
from hypertempo.core.vectorise import vectorised

HIGHEST_ORDER = 100  # a kernel is written out in all of its variables
PROBES, PRECISE_PROBES = 4000, 8  # of its symmetry


def is_member(symbol: sp.Expr, of_vector: bool = False) -> bool:
    """Whether a free symbol of a kernel is a member's variable: h, h1 and so on, h[i], or a component such as h1_a."""
    return not symbol.is_Dummy and bool(re.fullmatch(r"h(\d*|\[.*)" + r"|h\d*_.+" * of_vector, symbol.name))


def components(*members: sp.Basic) -> list[sp.Expr]:
    """The components of `members`, each of which is a `sympy.Tuple` or is its own only component."""
    return sp.flatten(members)


def with_members(expression: sp.Expr, values: Mapping[sp.Basic, Any]) -> sp.Expr:
    """`expression` with members replaced all at once, component by component."""
    return expression.xreplace(dict(zip(components(*values), components(*values.values()), strict=True)))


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
    ends = [[_finite_or_nan(x) for x in components(end)] for end in support]
    low = np.nan_to_num(ends[0])
    width = np.where(ends[1] > low, np.minimum(ends[1] - low, 1), 1)
    for distinct in (1, len(variables)):  # a short-range kernel shows only where the members are equal
        values = low + width * rng.random((distinct, len(low)))
        point = dict(zip(components(*variables), cycle(values.ravel()), strict=False))
        point = {s: sp.Float(point.get(s, rng.random()), digits) for s in sorted(cases.free_symbols, key=str)}
        near, far = (abs(cases.xreplace(point | {symbols.N: sp.Float(n, digits)}).evalf()) for n in (10**20, 10**40))
        if not (near.is_Number and far.is_Number and far.is_finite and near.is_finite and far <= 1.001 * near):
            return False
    return True


def check_symmetry(kernel: sp.Expr, variables: tuple[sp.Symbol, ...], law: Law) -> None:
    """A swap and a rotation generate every permutation. Numbers decide, as simplifying may never end."""
    rng, own = np.random.default_rng(0), components(*variables)
    names = (*own, *sorted(kernel.free_symbols - set(own), key=str))
    has_cases = kernel.has(sp.Piecewise, sp.KroneckerDelta, sp.Heaviside)
    count = PROBES if has_cases else PRECISE_PROBES
    for moved in ((variables[1], variables[0], *variables[2:]), (*variables[1:], variables[0])):
        if (image := with_members(kernel, dict(zip(variables, moved, strict=True)))) == kernel:
            continue
        members = (_probes(law, count, rng) for _ in variables)
        points = np.column_stack([*members, rng.random((count, len(names) - len(own)))])
        if has_cases:  # one case in many may differ, so floats look for it first
            with suppress(HypertempoError), np.errstate(all="ignore"):
                one, other = (vectorised(x, *names)(*points.T) for x in (kernel, image))
                points = points[np.argsort(-np.abs(one - other) / np.abs(one + other))]
        for values in points[:PRECISE_PROBES].tolist():
            point = {name: sp.Float(exact(x), 50) for name, x in zip(names, values, strict=True)}
            one, other = (x.xreplace(point).evalf(30) for x in (kernel, image))
            if one.is_Number and other.is_Number and one.is_finite and _differ(one, other):
                raise HypertempoError(
                    f"The kernel must be symmetric in {variables}, as a hyperlink is a set, "
                    f"but {kernel} is not. Average it over their permutations."
                )


def _probes(law: Law, count: int, rng: np.random.Generator) -> FloatArray:
    """Values that the law can take, with rare types as often as common ones. A symbol is taken as random."""
    if isinstance(law, Joint):
        each = count // len(law.terms) + 1
        rows = [np.column_stack([_probes(part, each, rng) for part in laws]) for laws, _ in law.terms]
        return rng.choice(np.concatenate(rows), count)
    if isinstance(law, Discrete):
        values = [value for value, _ in law.terms] if law.unset else law.atoms[0]
        return rng.choice([rng.random() if sp.sympify(x).free_symbols else float(x) for x in values], count)
    return rng.random(count) if law.unset or isinstance(law, Moments) else law.sample(count, rng)


def _differ(one: sp.Number, other: sp.Number) -> bool:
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


def written_out(expression: sp.Expr, most_terms: float = HIGHEST_ORDER + 1) -> sp.Expr:
    """`expression` with each finite sum and product term by term. SymPy's `doit` would look for a closed form."""

    def by_terms(repeated: sp.Sum | sp.Product) -> sp.Expr:
        *inner, (index, first, last) = repeated.limits
        if not (first.is_Integer and last.is_Integer and last - first < most_terms):
            return repeated
        body = repeated.func(repeated.function, *inner) if inner else repeated.function
        terms = (body.subs(index, i) for i in range(first, last + 1))
        return written_out((sp.Add if isinstance(repeated, sp.Sum) else sp.Mul)(*terms), most_terms)

    return expression.replace(lambda x: isinstance(x, sp.Sum | sp.Product), by_terms)


def _finite_or_nan(value: sp.Expr) -> float:
    return float(value) if value.is_Number and value.is_finite else np.nan
