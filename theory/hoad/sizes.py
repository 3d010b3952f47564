"""How long a formula may grow. Sizes decide what is worked out, so a result is the same on every machine."""

import math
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
