"""The node's side of a branching process: from the chance that one group leads on, the chance that some group does.

A node has a count of groups of each kind. Every array has a row for each case that is solved. In a result, column 0
is for a uniformly chosen node, and column 1 + j for a node that was reached by a group of kind j, which is left out.
"""

import math
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.numerics.hoad.firing_counts import Counts, PoissonCounts


class PoissonNodes:
    """Weighted nodes with Poisson counts of the given `kinds`. `rates` has a row of means for each kind."""

    def __init__(self, kinds: list[int], weights: FloatArray, rates: FloatArray) -> None:
        self.kinds, self.rates, self.terms = kinds, rates, len(weights)
        self.means = rates @ weights
        self.shares = np.vstack((weights, rates * weights / self.means[:, None]))

    def leads(self, chances: Any) -> Any:
        return -(np.expm1(np.dot(-chances, self.rates)) @ self.shares.T)

    def linearised(self, chances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """`leads` and its Jacobian."""
        change = np.expm1(np.dot(-chances, self.rates))
        return -(change @ self.shares.T), self.shares @ ((1 + change)[:, None] * self.rates).swapaxes(1, 2)


class CountedNodes:
    """Weighted nodes with any laws of counts. They have the joint generating function ``<G_1 * G_2 * ...>``."""

    def __init__(self, kinds: list[int], weights: FloatArray, counts: list[Counts]) -> None:
        self.kinds, self.weights, self.counts = kinds, weights, counts
        self.terms = sum(count.terms for count in counts)
        self.largest = [math.inf if isinstance(count, PoissonCounts) else 1 for count in counts]  # of its chance
        self.own_means = [count.moment(1) for count in counts]
        self.means = np.column_stack(np.broadcast_arrays(*(np.atleast_2d(x) @ weights for x in self.own_means)))
        self.norms = np.insert(self.means, 0, 1, axis=1).clip(min=1e-300)

    def _generating(self, chances: Any) -> list[tuple[Any, Any, Any]]:
        if not np.iscomplexobj(chances):  # the error of a result is probed with a few more groups than there are
            chances = chances.clip(max=self.largest)
        return [count.generating(chances[:, j, None]) for j, count in enumerate(self.counts)]

    def _leads(self, functions: list[tuple[Any, Any, Any]]) -> Any:
        logs = [log for log, _, _ in functions]
        columns = [-np.expm1(sum(logs))]
        for j, (_, decrease, _) in enumerate(functions):  # G_j'(1) less G_j' times the others' G
            others = -np.expm1(sum(logs[:j] + logs[j + 1 :]))
            columns.append(decrease + (self.own_means[j] - decrease) * others)
        return np.column_stack([column @ self.weights for column in columns]) / self.norms

    def leads(self, chances: Any) -> Any:
        return self._leads(self._generating(chances))

    def linearised(self, chances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """`leads` and its Jacobian."""
        functions, kinds = self._generating(chances), range(len(self.counts))
        derivatives = [
            (np.exp(log), mean - decrease, second)
            for mean, (log, decrease, second) in zip(self.own_means, functions, strict=True)
        ]

        def partial_derivative(*by: int) -> FloatArray:
            return math.prod(derivatives[j][by.count(j)] for j in kinds) @ self.weights

        slopes = [[partial_derivative(j) for j in kinds], *([partial_derivative(i, j) for j in kinds] for i in kinds)]
        return self._leads(functions), np.moveaxis(np.array(slopes), -1, 0) / self.norms[..., None]
