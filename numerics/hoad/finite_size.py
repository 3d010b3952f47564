"""How far a static model on its own N nodes is from the large, sparse limit, to first order.

In that limit a node's degree is Poisson. Its sets are not rare and share members, which moves the variance
over the mean by up to ``m**2 * <w**2> / (N * <w>)``: the node's *dispersion*.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.laws import PerNode
from hypertempo.numerics.hoad.kernel_values import Transform
from hypertempo.numerics.hoad.mixtures import log_poisson_mixture

Terms = Callable[[FloatArray, FloatArray], list[FloatArray]]


class Distances(NamedTuple):
    """What sets the errors of that limit, for each of some nodes."""

    means: FloatArray
    dispersion: FloatArray
    variance_gap: FloatArray  # the logarithm of the factor between the variance of the degree and its mean, in size
    neighbours: FloatArray
    hidden_neighbour_error: FloatArray

    def log_chance_error(self, k: FloatArray, log_weights: FloatArray) -> FloatArray:
        """Of log P(k), for sorted `k`. A Poisson term changes by ``gap * ((k - mean)**2 - k) / (2 * mean)``."""
        squares, inverse = self._squares(self.variance_gap, k, log_weights)
        return (squares + (k + 1) * inverse) / 2  # with no sign to cancel, as later terms remain where it does

    def neighbour_error(self, k: FloatArray, log_weights: FloatArray) -> FloatArray:
        """Of k_nn(k). Neighbours share some of a node's links, and the nodes with degree k change with P(k)."""
        quantities = self.hidden_neighbour_error, self.neighbours, self.neighbours**2, self.dispersion * self.means
        own, first, second, times_mean = self._given(k, log_weights, *quantities)
        shared = np.sqrt(self._squares(self.dispersion, k, log_weights)[0] * times_mean)
        return own + shared + np.sqrt(np.abs(second - first**2)) * self.log_chance_error(k, log_weights)

    def _squares(self, x: FloatArray, k: FloatArray, log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """``x * (k - mean)**2 / mean`` and ``x / mean``, among the nodes of degree k."""
        inverse, plain, times_mean = self._given(k, log_weights, _per_link(x, self.means), x, x * self.means)
        return np.abs(k**2 * inverse - 2 * k * plain + times_mean), inverse

    def _given(self, k: FloatArray, log_weights: FloatArray, *quantities: FloatArray) -> FloatArray:
        """The mean of each quantity among the nodes of degree k."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.array([log_poisson_mixture(k, self.means, log_weights + np.log(x)) for x in quantities])
            return np.nan_to_num(np.exp(logs - log_poisson_mixture(k, self.means, log_weights)))


class FiniteSize(ABC):
    """The `Distances` of a model's nodes, from means over a partner."""

    def __init__(self, model: HiddenVariables) -> None:
        self.order, self.is_array = max(model.orders), isinstance(model.law, PerNode)
        self.other_nodes = (model.n or 0) - 1

    @abstractmethod
    def means_over_partner(self, values: FloatArray, terms: Terms, transform: Transform | None = None) -> FloatArray:
        """The mean over h1 of each of ``terms(w, h1)``, for each h in `values`."""

    @abstractmethod
    def _of_partners(self, partners: FloatArray) -> list[FloatArray]:
        """Their expected degrees and their dispersions."""

    @abstractmethod
    def _with_itself(self, values: FloatArray) -> FloatArray:
        """w(h, h)."""

    def capped_square(self, w: FloatArray) -> FloatArray:
        """A rare partner who brings many links at once moves a probability by no more than those links could."""
        return np.abs(w) * np.minimum(np.abs(w), 10 * self.other_nodes)

    def _dispersion(self, values: FloatArray, means: FloatArray, squares: FloatArray) -> FloatArray:
        found = self.order * _per_link(squares, means)
        if self.is_array:  # a node is not among its own partners, which moves its mean too
            found += self._with_itself(values)
        return self.order * found / self.other_nodes

    def degrees_and_dispersions(self, values: FloatArray) -> list[FloatArray]:
        means, squares = self.means_over_partner(values, lambda w, x: [w, w**2])
        return [means, self._dispersion(values, means, squares)]

    def of(self, values: FloatArray) -> Distances:
        def terms(w: FloatArray, x: FloatArray) -> list[FloatArray]:
            return [w, w**2, self.capped_square(w), *(w * quantity for quantity in self._of_partners(x))]

        means, squares, capped, neighbour_totals, theirs = self.means_over_partner(values, terms)
        dispersion, gap = self._dispersion(values, means, np.array([squares, capped]))
        neighbours = _per_link(neighbour_totals, means)
        if self.order == 1:
            gap = -np.log1p(-np.minimum(gap, 1 - 1e-3))
        hidden_error = dispersion + _per_link(dispersion * neighbours + theirs, means)
        return Distances(means, dispersion, gap, neighbours, hidden_error)

    def of_many(self, values: FloatArray) -> Distances:
        """`of`, where it may be interpolated."""
        return self.of(values)

    def generating_error(self, values: FloatArray, logs: FloatArray, log_factor: Transform) -> FloatArray:
        """Of ``exp(logs)``. A population that is drawn anew varies about the average in the exponent."""
        if self.is_array:
            return np.zeros(len(values))
        squares = self.means_over_partner(values, lambda w, x: [self.capped_square(w)], log_factor)[0]
        with np.errstate(invalid="ignore", over="ignore"):
            return np.fmin(np.exp(logs) * np.expm1(self.order**2 / self.other_nodes * np.abs(squares - logs**2)), 1)


def _per_link(totals: FloatArray, means: FloatArray) -> FloatArray:
    return totals / np.where(means > 1e-290, means, np.inf)
