"""How far a static model on its own N nodes is from the large, sparse limit, to first order.

In that limit a node's degree is Poisson. Its sets are not rare and share members, which moves the variance
over the mean by up to ``m**2 * <w**2> / (N * <w>)``: the node's *dispersion*.
"""

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.laws import Moments, PerNode
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.mixtures import log_poisson_mixture

LEVEL = 1  # an error needs few digits


class FiniteSize:
    """The errors of that limit for nodes with the given `values`."""

    def __init__(self, sums: KernelSums, values: FloatArray) -> None:
        self.sums, self.is_array = sums, isinstance(sums.model.law, PerNode)
        self.means, self.dispersion, self.neighbours, self.hidden_neighbour_error = np.zeros((4, len(values)))
        if isinstance(sums.model.law, Moments):  # which do not fix these averages
            return
        partners, (weights, between) = sums.partners(LEVEL)[0], sums.operator(LEVEL)
        table = sums.pairs(values, LEVEL)
        self.means, self.dispersion = table @ weights, self._dispersion(values, table)
        self.neighbours = self._per_link(table @ (weights * (between @ weights)))
        theirs = table @ (weights * self._dispersion(partners, between))
        self.hidden_neighbour_error = self.dispersion + self._per_link(self.dispersion * self.neighbours + theirs)

    def _per_link(self, totals: FloatArray) -> FloatArray:
        return totals / np.where(self.means > 0, self.means, np.inf)

    def _dispersion(self, values: FloatArray, table: FloatArray) -> FloatArray:
        model, (partners, weights) = self.sums.model, self.sums.partners(LEVEL)
        table = np.minimum(table, self.sums.candidates)
        found = model.order * (table**2 @ weights) / np.maximum(table @ weights, 1e-300)
        if self.is_array:  # a node is not among its own partners, which moves its mean too
            found += table[np.arange(len(values)), np.searchsorted(partners, values).clip(max=len(partners) - 1)]
        return model.order * found / self.sums.other_nodes

    @property
    def variance_gap(self) -> FloatArray:
        """The logarithm of the factor between the variance of a node's degree and its mean, in size."""
        if self.sums.model.order > 1:
            return self.dispersion
        share = self.dispersion if self.is_array else self.means / self.sums.candidates  # a law gives a binomial
        return -np.log1p(-np.minimum(share, 1 - 1e-3))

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
        inverse, plain, times_mean = self._given(k, log_weights, self._per_link(x), x, x * self.means)
        return np.abs(k**2 * inverse - 2 * k * plain + times_mean), inverse

    def _given(self, k: FloatArray, log_weights: FloatArray, *quantities: FloatArray) -> FloatArray:
        """The mean of each quantity among the nodes of degree k."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.array([log_poisson_mixture(k, self.means, log_weights + np.log(x)) for x in quantities])
            return np.nan_to_num(np.exp(logs - log_poisson_mixture(k, self.means, log_weights)))
