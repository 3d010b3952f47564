"""Whom a link copies."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.link_values import each, link_name, symbols_in
from hypertempo.core.network import Network
from hypertempo.core.parameters import Parameter, exact_rate, parameter, require_constant, substitute

SECONDS_PER_WEIGHT = 5e-7
BYTES_PER_WEIGHT = 100


class Attention:
    """The weight of each pair of adjacent links, in the order of `Network.line_graph`."""

    def __init__(self, network: Network, weights: np.ndarray) -> None:
        self.network, self.weights = network, weights
        self._check()

    @classmethod
    def of(cls, given: Any, network: Network) -> "Attention":
        """From a function ``weight(link, other)``, or a matrix with a row and a column for each link."""
        if isinstance(given, Attention) and given.network == network:
            return given
        pairs = int(network.link_degree.sum())
        job, remedy = f"Attention on {pairs:,} pairs of adjacent links", "Use a sparser network, or leave it out."
        check_memory(BYTES_PER_WEIGHT * pairs, job, remedy)
        rows, others = np.repeat(np.arange(network.n_links), network.link_degree), network.line_graph[1]
        if callable(given):
            check_time(SECONDS_PER_WEIGHT * pairs, job, remedy)
            links = network.links
            weights = [_weight(given, links[i], links[j]) for i, j in zip(rows.tolist(), others.tolist(), strict=True)]
            return cls(network, np.array(weights, object if any(isinstance(w, sp.Expr) for w in weights) else float))
        if getattr(given, "shape", None) != (network.n_links, network.n_links):
            raise HypertempoError(
                "attention must be a function weight(link, other), or a matrix with a row and a column for each of "
                f"the {network.n_links:,} links."
            )
        from scipy.sparse import csr_array

        matrix = csr_array(given, dtype=float)
        entries = matrix[rows, others] if pairs else np.zeros(0)
        if np.count_nonzero(entries) < matrix.count_nonzero():
            raise HypertempoError("The attention matrix has a weight for two links that share no node.")
        return cls(network, np.asarray(entries))

    @property
    def unset(self) -> set[str]:
        return symbols_in(self.weights)

    def at(self, values: Mapping[str, Parameter]) -> "Attention":
        if not self.unset & set(values):
            return self
        return Attention(self.network, each(lambda weight: substitute(weight, values), self.weights))

    @property
    def is_even(self) -> bool:
        """Whether every link gives all its adjacent links the same weight."""
        first = np.repeat(self.network.line_graph[0][:-1], self.network.link_degree)
        return bool((self.weights == self.weights[first]).all())

    def shares(self, link: int) -> dict[int, sp.Expr]:
        """The exact probability W_lj that `link` picks each adjacent link j when it copies."""
        offsets, others = self.network.line_graph
        row = slice(offsets[link], offsets[link + 1])
        weights = [exact_rate(weight) for weight in self.weights[row].tolist()]
        total = sp.Add(*weights)
        return {other: weight / total for other, weight in zip(others[row].tolist(), weights, strict=True)}

    @cached_property
    def share_floats(self) -> FloatArray:
        """Every W_lj, in the order of `weights`."""
        weights = self.weights.astype(float)
        return weights / np.repeat(self._row_sums(weights), self.network.link_degree)

    def _row_sums(self, values: np.ndarray) -> np.ndarray:
        rows = np.repeat(np.arange(self.network.n_links), self.network.link_degree)
        return np.bincount(rows, values, self.network.n_links)

    def _check(self) -> None:
        weights, (offsets, others) = self.weights, self.network.line_graph
        if weights.dtype == object:
            weights = each(_sign, weights).astype(float)
        if (wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
            link = int(np.searchsorted(offsets, wrong[0], side="right")) - 1
            raise HypertempoError(
                f"The attention of {link_name(self.network, link)} to {link_name(self.network, others[wrong[0]])} "
                f"is {self.weights[wrong[0]]}. A weight must be finite, and 0 or more."
            )
        if (blind := np.flatnonzero((self._row_sums(weights) == 0) & (self.network.link_degree > 0))).size:
            raise HypertempoError(
                f"The attention of {link_name(self.network, blind[0])} is 0 for all its adjacent links, so it has none "
                "to copy. Give one a weight above 0; a link that should never copy gets sigma = 0."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attention) and np.array_equal(self.weights, other.weights)

    def __hash__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"<{len(self.weights):,} weights>"


def _weight(function: Any, link: Any, other: Any) -> Parameter:
    try:
        weight = function(link, other)
        if not is_finite(weight) or not isinstance(weight, int | float):
            weight = parameter("A weight", int(weight) if isinstance(weight, bool | np.bool_) else weight)
            require_constant("A weight", weight)
    except (TypeError, LookupError, ArithmeticError, HypertempoError) as error:
        raise HypertempoError(f"attention({link!r}, {other!r}) gave no weight: {error!r}.") from error
    return weight


def _sign(weight: Parameter) -> int:
    """A symbolic weight counts as positive unless it is known not to be."""
    weight = sp.sympify(weight, strict=True)
    if weight.is_negative:
        return -1
    return 0 if weight.is_zero else 1
