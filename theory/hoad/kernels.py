"""What a kernel says about one node and about two: every sparse formula follows from these."""

from typing import Any

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.parameters import symbol_names
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.sizes import expanded

FACTORED_OPERATIONS, FACTORED_SYMBOLS = 40, 6  # a larger formula is not factored


def member(model: HiddenVariables, i: int) -> sp.Symbol:
    """The symbol h, h1, h2 and so on."""
    return sp.Symbol(f"h{i or ''}", **model.variable.assumptions0)


def pair_kernel(model: HiddenVariables) -> sp.Expr:
    """w(h, h1): the kernel averaged over the other m - 1 members, times the number of candidate sets."""
    return model.candidates * _pair_mean(model, model.variable)


def _pair_mean(model: HiddenVariables, own: sp.Expr) -> sp.Expr:
    if not symbol_names(model.order):
        return average(model.kernel.xreplace({model.variable: own}), model.law, *model.variables[2:])
    h1, other = member(model, 1), member(model, 2)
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
    return tidy(average(_pair_mean(model, own), model.law, member(model, 1)))


def over_partner(model: HiddenVariables, weight: sp.Expr = sp.S.One, own: sp.Expr | None = None) -> sp.Expr:
    """The mean of w(own, h1) * weight(h1) over h1. `weight` is given in h, which is also the default of `own`."""
    pair = model.candidates * _pair_mean(model, model.variable if own is None else own)
    return tidy(average(pair * of_partner(model, weight), model.law, member(model, 1)))


def of_partner(model: HiddenVariables, expression: sp.Expr) -> sp.Expr:
    """A function of h as one of h1. Its own integration variables move out of the way."""
    shift = 2 if symbol_names(model.order) else model.order
    moved = {member(model, i): member(model, i + shift) for i in range(1, shift + 1)}
    return expression.xreplace({model.variable: member(model, 1), **moved})


def operator_matrix(model: HiddenVariables) -> sp.Matrix | None:
    """A matrix with the non-zero eigenvalues of f -> m * mean(w(h, h1) f(h1)), if w is a finite sum of products."""
    h, partner = model.variable, member(model, 1)
    if (kernel := expanded(pair_kernel(model))) is None:
        return None
    parts: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(kernel):
        right, left = sp.factor_terms(term).as_independent(h, as_Add=False)
        if partner in left.free_symbols:
            return None
        parts[left] = parts.get(left, 0) + right
    if len(parts) > 2:  # the eigenvalue would be the root of a cubic or worse
        return None
    rows = [
        [average(right * of_partner(model, left), model.law, partner) for left in parts] for right in parts.values()
    ]
    return model.order * sp.Matrix(rows)


def log_generating_function(chance: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Of the number of links, 0 or 1, on one set."""
    return log1p(sp.Mul(-1, 1 - z, chance))


class log1p(sp.Function):
    """``log(1 + x)``. With `sympy.log`, a large N would turn ``exp(N * log(...))`` into an exact power."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.Zero: sp.S.Zero, sp.S.NegativeOne: -sp.oo}.get(x)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])

    def _eval_rewrite_as_log(self, x: sp.Expr, **hints: bool) -> sp.Expr:
        return sp.log(1 + x)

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
