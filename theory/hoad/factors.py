"""A kernel as a finite sum of products, with one factor for each member."""

import math
from collections import defaultdict
from itertools import chain, product, starmap
from typing import NamedTuple

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components, with_members
from hypertempo.core.law import Law
from hypertempo.core.laws import Joint, PerNode
from hypertempo.theory.hoad.averages import average, diverges, few_values
from hypertempo.theory.hoad.sizes import expanded

TYPE_COMBINATIONS = 256


class Factors(NamedTuple):
    """Members that are drawn in proportion to the same factor are of one type.

    A node h has, on average, ``terms[a, b, c, ...] * functions[a](h)`` groups whose others have the types b, c, ...
    """

    functions: list[sp.Expr]
    means: list[sp.Expr]
    terms: dict[tuple[int, ...], sp.Expr]


def separated(model: HiddenVariables) -> Factors | None:
    """The factors of the kernels of all orders, or None if there is no short sum of them whose means are not 0."""
    types: dict[sp.Expr, int] = {}
    terms: dict[tuple[int, ...], sp.Expr] = defaultdict(int)
    for part in model.parts:
        products = as_products(part.kernel, *part.variables) or as_products(_by_types(part), *part.variables)
        if products is None:
            return None
        for coefficient, *factors in products:
            terms[tuple(types.setdefault(f, len(types)) for f in factors)] += part.candidates * coefficient
    means = [average(factor, model.law, model.variable) for factor in types]
    if any(map(diverges, means)):
        raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
    if any(mean.is_zero for mean in means):
        return None
    return Factors(list(types), means, {key: x * sp.Mul(*(means[a] for a in key[1:])) for key, x in terms.items()})


def as_products(expression: sp.Expr, *members: sp.Symbol) -> list[list[sp.Expr]] | None:
    """Each term as its coefficient and a factor for each member, written in the first. None if a factor mixes two."""
    if (whole := expanded(expression)) is None:
        return None
    products, everyone = [], set(components(*members))
    for term in sp.Add.make_args(whole):
        rest, factors = sp.factor_terms(term), []
        for member in members:
            rest, factor = rest.as_independent(*components(member), as_Add=False)
            if factor.free_symbols & everyone - set(components(member)):
                return None
            factors.append(with_members(factor, {member: members[0]}) if rest != 0 else sp.S.One)
        products.append([rest, *factors])
    return products


def type_values(law: Law, component: int) -> list[sp.Expr]:
    """The values of a component that takes few, and so is a type. Of any other, nothing."""
    if isinstance(law, Joint):
        column = [row[component] for row, _ in law.terms]
    else:
        column = [PerNode(law.values[:, component]) if law.names else law]
    atoms = list(map(few_values, column))
    return list(dict(chain(*atoms))) if all(atoms) else []


def _by_types(part: HiddenVariables) -> sp.Expr:
    """The kernel as a sum over the members' types: the components that take few values. That settles its cases."""
    kernel = part.kernel
    values: dict[sp.Expr, list[sp.Expr]] = {}
    for i, own in enumerate(components(part.variable)):
        if kernel.has(own) and (types := type_values(part.law, i)):
            values |= {components(member)[i]: types for member in part.variables}
    if math.prod(len(each) for each in values.values()) > TYPE_COMBINATIONS:
        return kernel
    choices = (dict(zip(values, choice, strict=True)) for choice in product(*values.values()))
    return sp.Add(
        *(kernel.xreplace(choice) * sp.Mul(*starmap(sp.KroneckerDelta, choice.items())) for choice in choices)
    )
