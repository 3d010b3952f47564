"""Mixtures of Poisson and binomial laws, in logarithms, so that far tails keep their relative accuracy."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from hypertempo.core.arrays import FloatArray, IntArray

BLOCK = 128
NEGLIGIBLE = 50  # in logarithms


def _log_sums(k: FloatArray, log_terms: Callable[[FloatArray, IntArray | slice], FloatArray]) -> FloatArray:
    """The logarithm of the sum of all terms, for each of the sorted `k`.

    The ratio of two terms is monotone in k. So one that is negligible beside another at both ends of a
    block of k is negligible throughout, and a block needs only the few terms near its own peak.
    """
    sums = np.empty(len(k))
    for start in range(0, len(k), BLOCK):
        block = k[start : start + BLOCK, None]
        ends = log_terms(block[[0, -1]], slice(None))
        needed = np.flatnonzero((ends > ends[:, [ends[0].argmax()]] - NEGLIGIBLE).any(axis=0))
        terms = log_terms(block, needed)
        peak = terms.max(axis=1, initial=-1e300)
        with np.errstate(divide="ignore"):
            sums[start : start + BLOCK] = peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1))
    return sums


def log_poisson_mixture(k: FloatArray, rates: FloatArray, log_weights: FloatArray) -> FloatArray:
    offsets = log_weights - rates
    return _log_sums(k, lambda k, which: xlogy(k, rates[which]) + offsets[which]) - gammaln(k + 1)


def log_binomial_mixture(largest: float, trials: float, chances: FloatArray, log_weights: FloatArray) -> FloatArray:
    """For each count from 0 to `largest`."""

    def log_terms(k: FloatArray, which: IntArray | slice) -> FloatArray:
        return xlogy(k, chances[which]) + xlog1py(trials - k, -chances[which]) + log_weights[which]

    k = np.arange(largest + 1)
    # A difference of log-factorials would lose every digit when the trials are the sets of a large hypergraph.
    falling = np.concatenate(([0], np.cumsum(np.log1p(-k[:-1] / trials))))
    return _log_sums(k, log_terms) + k * np.log(trials) + falling - gammaln(k + 1)


def log_plus_poisson(k: FloatArray, log_chances: FloatArray, rate: float) -> FloatArray:
    """The law of a count with the given chances from 0 on, plus an independent Poisson count."""
    if not rate:
        return np.append(log_chances, -np.inf)[np.minimum(k.astype(int), len(log_chances))]
    counts, span = np.arange(len(log_chances)), np.arange(k[-1] + 1)
    poisson = np.append(xlogy(span, rate) - rate - gammaln(span + 1), -np.inf)  # the last is for negative counts
    return _log_sums(k, lambda k, which: log_chances[which] + poisson[np.maximum(k.astype(int) - counts[which], -1)])
