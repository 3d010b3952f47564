"""A kernel as a finite sum of products, with one factor for each member."""

from collections import defaultdict
from typing import NamedTuple

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components
from hypertempo.theory.hoad.averages import average, diverges
from hypertempo.theory.hoad.sizes import expanded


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
    own = components(model.variable)
    for part in model.parts:
        members = [components(member) for member in part.variables]
        if (kernel := expanded(part.kernel)) is None:
            return None
        for rest in sp.Add.make_args(kernel):
            key = []
            for member in members:
                rest, factor = rest.as_independent(*member, as_Add=False)
                if factor.has(*set(components(*part.variables)) - set(member)):
                    return None
                factor = factor.xreplace(dict(zip(member, own, strict=True))) if rest != 0 else sp.S.One
                key.append(types.setdefault(factor, len(types)))
            terms[tuple(key)] += part.candidates * rest
    means = [average(factor, model.law, model.variable) for factor in types]
    if any(map(diverges, means)):
        raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
    if any(mean.is_zero for mean in means):
        return None
    return Factors(list(types), means, {key: x * sp.Mul(*(means[a] for a in key[1:])) for key, x in terms.items()})
