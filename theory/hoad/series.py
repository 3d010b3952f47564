"""The first two factorial moments of a P(k) that is given as a formula, by direct rules."""

import sympy as sp

from hypertempo.core.symbols import k
from hypertempo.theory.hoad.sizes import expanded

LONGEST_TERM = 30  # operations; the ratio of two longer terms may be slow to cancel
SHIFTS = 4  # a term may start this late, as k * (k - 1) * x**k does


def factorial_sums(weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The sums of ``k * weight`` and ``k * (k - 1) * weight`` from k = 0 on. Where no rule applies they stay sums."""
    whole = _term_sums(weight)
    if whole is not None:
        return whole
    split = expanded(weight)
    terms = [None] if split is None else [_term_sums(term) for term in sp.Add.make_args(split)]
    sums = [term for term in terms if term is not None]
    if len(sums) < len(terms):
        return sp.Sum(k * weight, (k, 0, sp.oo)), sp.Sum(k * (k - 1) * weight, (k, 0, sp.oo))
    return sp.Add(*(first for first, _ in sums)), sp.Add(*(second for _, second in sums))


def _term_sums(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    constant, rest = term.as_independent(k, as_Add=False)
    found = _single_degree(rest) or _power_law(rest) or _panjer(rest)
    return found and (constant * found[0], constant * found[1])


def _single_degree(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    if not isinstance(term, sp.KroneckerDelta) or k not in term.args or (degree := sp.Add(*term.args) - k).has(k):
        return None
    return (degree, degree * (degree - 1)) if degree.is_integer and degree.is_nonnegative else None


def _power_law(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Of ``(k + shift)**-exponent``, by Hurwitz's zeta function."""
    base, power = term.as_base_exp()
    if power.has(k) or (shift := base - k).has(k) or not shift.is_positive or power.is_nonnegative:
        return None
    zeroth, first, second = (sp.zeta(-power - i, shift) for i in range(3))
    mean, pairs = first - shift * zeroth, second - (2 * shift + 1) * first + shift * (shift + 1) * zeroth
    return sp.Piecewise((mean, power < -2), (sp.oo, True)), sp.Piecewise((pairs, power < -3), (sp.oo, True))


def _panjer(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Of a Poisson, binomial or negative binomial term, for which ``(k + 1) * w(k + 1) = (a * k + b) * w(k)``."""
    functions = {part.func for part in term.atoms(sp.Function) if part.has(k)}
    large = any(abs(number) > LONGEST_TERM for power in term.atoms(sp.Pow) for number in power.exp.atoms(sp.Integer))
    if large or sp.count_ops(term) > LONGEST_TERM or functions - {sp.exp, sp.factorial, sp.gamma, sp.binomial}:
        return None
    start = next((i for i in range(SHIFTS) if term.subs(k, i) != 0), 0)
    shifted = term.subs(k, k + start)
    ratio = (k + 1) * shifted.subs(k, k + 1) / shifted
    line = sp.cancel(sp.powsimp(sp.gammasimp(ratio.rewrite(sp.gamma))))
    a, b, least = line.diff(k), line.subs(k, 0), shifted.subs(k, 0)
    if a.has(k) or least.has(sp.zoo, sp.nan) or (a - 1).is_nonnegative:
        return None
    total = least * (sp.exp(b) if a == 0 else (1 - a) ** sp.cancel(-b / a))
    mean = b / (1 - a)
    pairs = mean * (a + b) / (1 - a)
    return total * (mean + start), total * (pairs + 2 * start * mean + start * (start - 1))
