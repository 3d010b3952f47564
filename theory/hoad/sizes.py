"""Expansion within limits on a formula's size. No clock is read, so a result is the same on every machine."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import sympy as sp

ALLOWED_NODES = 60_000  # in all the intermediate formulas of one average, which then takes a second or two
WRITTEN_NODES = 300_000  # in a sum over a law's values
EXPANDED_TERMS = 500


class TooLongError(Exception):
    """The intermediate formulas have passed `ALLOWED_NODES`."""


class Allowance:
    """Counts the nodes of the expression trees that one calculation goes through."""

    def __init__(self) -> None:
        self.left = ALLOWED_NODES

    def spend(self, expression: sp.Basic, times: int = 1) -> None:
        """Count `expression`, which is about to be worked on that many times."""
        self.left -= times * _nodes(expression, self.left)
        if self.left < 0:
            raise TooLongError


def is_short(term: sp.Basic, copies: int) -> bool:
    """Whether that many copies of `term` may be written out."""
    return copies * _nodes(term, WRITTEN_NODES) <= WRITTEN_NODES


def _nodes(expression: sp.Basic, limit: int) -> int:
    """The size of the tree, counted only until it passes `limit`."""
    return sum(1 for _ in islice(sp.preorder_traversal(expression), limit + 1))


def collected(expression: sp.Expr, x: sp.Symbol, allowance: Allowance) -> dict[sp.Expr, sp.Expr]:
    """`expression` multiplied out, as the coefficient of each function of x. Sums that do not hold x stay whole."""
    if not expression.has(x):
        return {sp.S.One: expression}
    if expression.is_Add:
        terms = (term for part in expression.args for term in collected(part, x, allowance).items())
        return _like_terms_added(terms, allowance)
    if expression.is_Mul:
        factors = [collected(part, x, allowance) for part in expression.args]
    elif expression.is_Pow and expression.base.is_Add and expression.exp.is_Integer and expression.exp > 0:
        base, n = collected(expression.base, x, allowance), int(expression.exp)
        allowance.spend(x, n * n)  # for the moments, which take about as many terms as their power
        if len(base) == 2:  # the binomial theorem
            (f, a), (g, b) = base.items()
            terms = ((f**i * g ** (n - i), sp.Mul(math.comb(n, i), a**i, b ** (n - i))) for i in range(n + 1))
            return _like_terms_added(terms, allowance)
        factors = [base] * n
    else:
        return {expression: sp.S.One}
    found = {sp.S.One: sp.S.One}
    for factor in factors:
        found = _like_terms_added(((f * g, a * b) for f, a in found.items() for g, b in factor.items()), allowance)
    return found


def _like_terms_added(terms: Iterable[tuple[sp.Expr, sp.Expr]], allowance: Allowance) -> dict[sp.Expr, sp.Expr]:
    coefficients = defaultdict(list)
    for function, coefficient in terms:
        allowance.spend(coefficient)
        coefficients[function].append(coefficient)
    return {function: sp.Add(*same) for function, same in coefficients.items()}


def expanded(expression: sp.Expr) -> sp.Expr | None:
    """`sympy.expand`, or None if it might give over `EXPANDED_TERMS` terms."""
    return sp.expand(expression) if _terms(expression) <= EXPANDED_TERMS else None


def _terms(expression: sp.Basic) -> float:
    """A bound on the terms of the expanded form. It is infinite if any part has too many."""
    counts = [_terms(part) for part in expression.args]
    if max(counts, default=1) > EXPANDED_TERMS:
        return math.inf
    if expression.is_Add:
        return sum(counts)
    if expression.is_Mul:
        return math.prod(counts)
    if expression.is_Pow:
        power = abs(int(expression.exp.as_coeff_Add()[0]))
        return math.comb(power + int(counts[0]) - 1, power)
    return 1
