"""What a kernel says about one node and about two: every sparse formula follows from these."""

from typing import Any

import sympy as sp
from sympy.codegen import cfunctions

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import with_members
from hypertempo.core.parameters import symbol_names
from hypertempo.theory.hoad.averages import average

FACTORED_OPERATIONS, FACTORED_SYMBOLS = 40, 6  # a larger formula is not factored


def pair_kernel(model: HiddenVariables, own: sp.Expr | None = None) -> sp.Expr:
    """w(h, h1): the kernel averaged over the other m - 1 members, times the number of candidate sets.

    That of several orders is the sum of theirs.
    """
    return sp.Add(*(part.candidates * _pair_mean(part, model.variable if own is None else own) for part in model.parts))


def _pair_mean(model: HiddenVariables, own: sp.Expr) -> sp.Expr:
    if not symbol_names(model.order):
        return average(with_members(model.kernel, {model.variable: own}), model.law, *model.variables[2:])
    h1, other = model.member(1), model.member(2)
    repeated = {x: sp.Dummy() for x in model.kernel.atoms(sp.Sum, sp.Product)}
    linear = model.kernel.xreplace(repeated)
    averaged = {}
    for x, dummy in repeated.items():
        index, *ends = x.limits[0]
        term = x.function.replace(lambda y, i=index: isinstance(y, sp.Indexed) and y.indices == (i,), lambda _: other)
        simple = len(x.limits) == 1 and ends == [0, model.order] and not term.has(index, sp.Indexed)
        if not simple or linear.diff(dummy).has(*repeated.values()):
            raise HypertempoError(
                "With a symbolic order, the kernel must be linear in sums and products over i = 0..m "
                "of terms in h[i]. Give the order a value with model.at(m=...)."
            )
        first, second, mean = term.subs(other, own), term.subs(other, h1), average(term, model.law, other)
        if isinstance(x, sp.Sum):
            averaged[dummy] = first + second + model.order * mean - mean
        else:
            averaged[dummy] = first * second * mean ** (model.order - 1)
    return linear.xreplace(averaged)


def mean_kernel(model: HiddenVariables, own: sp.Expr) -> sp.Expr:
    """The probability that a given set is joined, if one member has the value `own`."""
    return tidy(average(_pair_mean(model, own), model.law, model.member(1)))


def over_partner(model: HiddenVariables, weight: sp.Expr = sp.S.One, own: sp.Expr | None = None) -> sp.Expr:
    """The mean of w(own, h1) * weight(h1) over h1. `weight` is given in h, which is also the default of `own`."""
    return tidy(average(pair_kernel(model, own) * _of_partner(model, weight), model.law, model.member(1)))


def _of_partner(model: HiddenVariables, expression: sp.Expr) -> sp.Expr:
    """A function of h as one of h1. Its own integration variables move out of the way."""
    shift = max(2 if symbol_names(order) else order for order in model.orders)
    moved = {model.member(i): model.member(i + shift) for i in range(1, shift + 1)}
    return with_members(expression, {model.variable: model.member(1), **moved})


def log_generating_function(chance: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Of the number of links, 0 or 1, on one set."""
    return log1p(sp.Mul(-1, 1 - z, chance))


class log1p(cfunctions.log1p):
    """Never becomes `sympy.log`, with which a large N would turn ``exp(N * log(...))`` into an exact power."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.Zero: sp.S.Zero, sp.S.NegativeOne: -sp.oo}.get(x)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        logarithm = rf"\log{{\left({printer.doprint(1 + self.args[0])} \right)}}"
        return logarithm if exp is None else f"{logarithm}^{{{exp}}}"


def tidy(expression: sp.Expr) -> sp.Expr:
    """The shortest of a few forms that are cheap to find. Only a small rational function is factored."""
    if expression.has(sp.Integral, sp.Piecewise, sp.oo):
        return expression
    forms = [sp.powsimp(sp.factor_terms(expression), combine="exp"), expression]
    powers = (power.exp for power in expression.atoms(sp.Pow))
    plain = not expression.has(sp.Float, sp.Function) and all(x.is_Integer and abs(x) <= 4 for x in powers)
    if (
        plain
        and 0 < len(expression.free_symbols) <= FACTORED_SYMBOLS
        and sp.count_ops(expression) <= FACTORED_OPERATIONS
    ):
        forms.append(sp.factor(expression))
    return min(forms, key=sp.count_ops)


def root(square: sp.Expr) -> sp.Expr:
    """The square root, with common factors outside it."""
    return sp.sqrt(square if square.is_number else tidy(square))
