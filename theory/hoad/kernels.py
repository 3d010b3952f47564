"""What a kernel says about one node and about two: every sparse formula follows from these."""

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.law import ContinuousLaw
from hypertempo.core.parameters import symbol_names
from hypertempo.theory.hoad.averages import average, within_budget

MAX_FACTORED, MAX_FACTORED_SYMBOLS = 40, 6


def member(model: HiddenVariables, i: int) -> sp.Symbol:
    """The symbol h, h1, h2 and so on."""
    return sp.Symbol(f"h{i or ''}", **model.variable.assumptions0)


def pair_kernel(model: HiddenVariables) -> sp.Expr:
    """w(h, h1): the kernel averaged over the other m - 1 members, times the number of candidate sets."""
    if not symbol_names(model.order):
        return model.candidates * average(model.kernel, model.law, *model.variables[2:])
    h, h1, other = (member(model, i) for i in range(3))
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
        first, second, mean = term.subs(other, h), term.subs(other, h1), average(term, model.law, other)
        if isinstance(x, sp.Sum):
            averaged[dummy] = first + second + model.order * mean - mean
        else:
            averaged[dummy] = first * second * mean ** (model.order - 1)
    return model.candidates * linear.xreplace(averaged)


def over_partner(model: HiddenVariables, weight: sp.Expr = sp.S.One) -> sp.Expr:
    """The mean of w(h, h1) * weight(h1) over h1. `weight` is given in h."""
    partner = member(model, 1)
    mean = average(pair_kernel(model) * of_partner(model, weight), model.law, partner)
    if isinstance(model.law, ContinuousLaw):  # h lies in the support, which SymPy's integrals do not know
        h, (low, high) = model.variable, model.law.support
        ends = {sp.Max(low, h), sp.Min(high, h)}
        mean = mean.replace(lambda x: isinstance(x, sp.Min | sp.Max) and x in ends, lambda _: h)
    return tidy(mean)


def of_partner(model: HiddenVariables, expression: sp.Expr) -> sp.Expr:
    """A function of h as one of h1. Its own integration variables move out of the way."""
    shift = 2 if symbol_names(model.order) else model.order
    moved = {member(model, i): member(model, i + shift) for i in range(1, shift + 1)}
    return expression.xreplace({model.variable: member(model, 1), **moved})


def operator_matrix(model: HiddenVariables) -> sp.Matrix | None:
    """A matrix with the non-zero eigenvalues of f -> m * mean(w(h, h1) f(h1)), if w is a finite sum of products."""
    h, partner = model.variable, member(model, 1)
    kernel = pair_kernel(model)
    if (expanded := within_budget(lambda: sp.expand(kernel))) is None:
        return None
    parts: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expanded):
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


def tidy(expression: sp.Expr) -> sp.Expr:
    """The shortest of a few forms that are cheap to find. Only a small rational function is factored."""
    if expression.has(sp.Integral, sp.Piecewise, sp.oo):
        return expression
    forms = [sp.powsimp(sp.factor_terms(expression), combine="exp"), expression]
    powers = (power.exp for power in expression.atoms(sp.Pow))
    plain = not expression.has(sp.Float, sp.Function) and all(x.is_Integer and abs(x) <= 4 for x in powers)
    if plain and 0 < len(expression.free_symbols) <= MAX_FACTORED_SYMBOLS and sp.count_ops(expression) <= MAX_FACTORED:
        forms.append(sp.factor(expression))
    return min(forms, key=sp.count_ops)


def root(square: sp.Expr) -> sp.Expr:
    """The square root, with common factors outside it."""
    return sp.sqrt(square if square.is_number else tidy(square))
