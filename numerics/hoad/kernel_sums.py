"""Averages of a kernel over the other members of a hyperlink."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import gammaln

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import Moments
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.arguments import shaped
from hypertempo.numerics.hoad.quadrature import LEVELS, Rule, coarse_rule, converged
from hypertempo.theory.hoad.averages import diverges
from hypertempo.theory.hoad.kernels import pair_kernel

MAX_EVALUATIONS = 5 * 10**7  # of the kernel, for one table of pairs
NARROW = 0.1  # of a ridge's height, which must remain at the next node
CHUNK = 2**18
MAX_EXCESS = 0.01  # the share of the links that may be owed to probabilities above 1


class KernelSums:
    """The pair kernel w(h, h1) of a model, on rules that grow finer with a level.

    A polynomial kernel is averaged over the other m - 1 members by moments. Any other is summed over the
    multisets of a small rule, which its symmetry allows.
    """

    def __init__(self, model: HiddenVariables) -> None:
        self.model, self.candidates = model, float(model.candidates)
        self.other_nodes = (model.n or 0) - 1
        self._kernel = vectorised(model.kernel, *model.variables)
        # A polynomial too long to average in time is summed like any other kernel.
        self.polynomial = bool(model.kernel.is_polynomial(*model.variables)) and not pair_kernel(model).has(sp.Integral)
        self._partners: dict[int, Rule] = {}
        self._operators: dict[int, tuple[FloatArray, FloatArray]] = {}
        if not isinstance(model.law, Moments):
            self._check_probabilities()

    def _check_probabilities(self) -> None:
        nodes, weights = coarse_rule(self.model.law, 0, 32)
        rest = self._multisets(coarse_rule(self.model.law, 0, 16 if self.model.order < 4 else 2), self.model.order - 1)
        total, excess = (
            weights @ self._table(nodes, nodes, rest, part) @ weights
            for part in (lambda p: p, lambda p: np.maximum(p - 1, 0))
        )
        if excess > MAX_EXCESS * total:
            raise HypertempoError("The kernel is a probability, but often exceeds 1. Scale it, or use sp.Min(1, ...).")

    @cached_property
    def _pair_formula(self) -> Callable[..., FloatArray] | None:
        if not self.polynomial:
            return None
        if diverges(formula := pair_kernel(self.model)):
            raise HypertempoError("Degrees are infinite under this law. Give it an upper bound.")
        return vectorised(formula, *self.model.variables[:2])

    def size(self, level: int) -> int:
        """The nodes for each member of a pair."""
        return (64 if self.model.order == 1 or self.polynomial else 16) * 2**level

    def _inner_size(self, level: int) -> int:
        order = self.model.order
        return self.size(level) if order <= 2 else (level + 1) * (6 if order == 3 else 2)

    def levels(self, by_moments: bool = True) -> list[int]:
        """The levels that are within the limit. An error needs two."""
        rest = 0 if by_moments and self._pair_formula else self.model.order - 1
        costs = [self.size(i) ** 2 * math.comb(self._inner_size(i) + rest - 1, rest) for i in LEVELS]
        if costs[1] > MAX_EVALUATIONS:
            raise LimitError(
                f"Averaging this kernel of order {self.model.order} takes {costs[1]:,} evaluations, and the limit "
                f"is {MAX_EVALUATIONS:,}. A polynomial kernel has no such limit."
            )
        levels = [level for level in LEVELS if costs[level] <= MAX_EVALUATIONS]
        if not self.polynomial:
            self._check_width(levels[-1])
        return levels

    def _check_width(self, level: int) -> None:
        """A ridge of equal values that falls between the nodes of every rule would pass for a kernel of 0."""
        nodes, weights = self.partners(level)
        if isinstance(self.model.law, AtomicLaw) and len(self.model.law.atoms[0]) <= max(len(nodes), self.size(level)):
            return
        others = [nodes[1:]] * self.model.order
        on, beside = (self._kernel(first, *others) @ weights[1:] for first in (nodes[1:], nodes[:-1]))
        if beside < NARROW * on:
            raise LimitError(
                f"This kernel joins only values that lie closer than the {len(nodes):,} points of the finest rule. "
                "Widen it, or measure sim.simulate(model), which takes any width."
            )

    def estimate(self, at_level: Callable[[int], Any], like: Any = 0, by_moments: bool = True) -> Estimate:
        """The value that `at_level` converges to."""
        values = (np.asarray(at_level(level)) for level in self.levels(by_moments))
        return shaped(like, *converged(values), "quadrature")

    def partners(self, level: int) -> Rule:
        if level not in self._partners:
            self._partners[level] = coarse_rule(self.model.law, level, self.size(level))
        return self._partners[level]

    def pairs(self, values: FloatArray, level: int, transform: Callable[..., FloatArray] | None = None) -> FloatArray:
        """w(h, h1) for h in `values` and h1 in `partners`. `transform` is applied to the kernel first."""
        partners = self.partners(level)[0]
        if transform is None and self._pair_formula:
            return self._pair_formula(values[:, None], partners)
        rest = self._multisets(coarse_rule(self.model.law, level, self._inner_size(level)), self.model.order - 1)
        return self.candidates * self._table(values, partners, rest, transform or (lambda p: p))

    def operator(self, level: int) -> tuple[FloatArray, FloatArray]:
        """The partners' weights, and w between the partners themselves."""
        if level not in self._operators:
            nodes, weights = self.partners(level)
            self._operators[level] = weights, self.pairs(nodes, level)
        return self._operators[level]

    def degrees(self, values: FloatArray, level: int) -> FloatArray:
        """The expected degree at each of `values`."""
        return self.pairs(values, level) @ self.partners(level)[1]

    def degrees_and_neighbours(self, values: FloatArray, level: int) -> tuple[FloatArray, FloatArray]:
        """The expected degree at each of `values`, and that times the neighbours' degree."""
        weights, between = self.operator(level)
        table = self.pairs(values, level)
        return table @ weights, table @ (weights * (between @ weights))

    @staticmethod
    def _multisets(rule: Rule, count: int) -> Rule:
        """Every multiset of `count` nodes, one to a column, with its probability."""
        nodes, weights = rule
        picks = np.array(list(combinations_with_replacement(range(len(nodes)), count)), int)
        repeats = (picks[:, :, None] == np.arange(len(nodes))).sum(axis=1)
        logs = gammaln(count + 1) - gammaln(repeats + 1).sum(axis=1) + repeats @ np.log(weights)
        return nodes[picks.T], np.exp(logs)

    def _table(self, rows: FloatArray, columns: FloatArray, rest: Rule, transform: Callable[..., Any]) -> FloatArray:
        others, weights = rest
        table = np.empty((len(rows), len(columns)))
        step = max(1, CHUNK // (len(columns) * len(weights)))
        for start in range(0, len(rows), step):
            p = self._kernel(rows[start : start + step, None, None], columns[:, None], *others)
            if np.iscomplexobj(p) or not p.min() >= 0:
                raise HypertempoError(f"The kernel is a probability, but on this law it takes the value {p.min()}.")
            table[start : start + step] = transform(p) @ weights
        return table
