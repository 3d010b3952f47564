"""Standard errors of time averages, from totals over consecutive batches of time.

To first order, the error of a statistic is the sum of one term for each batch. The variance of that sum
is the spectrum of the terms at frequency zero, so it is extrapolated from their slowest cosine waves.
The spectrum is taken to be white noise plus one relaxation. Averaging over the relaxation times and
weights that the waves allow gives the error, and the doubt that is left gives its degrees of freedom.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.records import Window, grid_position

BATCHES = 256
WAVES = 64
METHOD = "time batches"
# A record can hide a relaxation this many times slower than both itself and one interaction.
HIDDEN_SLOWNESS = 20


class Statistic(NamedTuple):
    """An estimate, and the share of each batch in its error."""

    estimate: Estimate
    influence: FloatArray


def batch_edges(window: Window, resolution: float | None) -> FloatArray:
    """Cut `window` into nearly equal batches, of whole steps where there are steps."""
    if resolution is None:
        return np.linspace(*window, BATCHES + 1)
    steps = np.ceil(grid_position(window[1], window[0], resolution))
    return np.append(window[0] + resolution * np.unique(np.floor(np.arange(BATCHES) * steps / BATCHES)), window[1])


def ratio(
    top: FloatArray, bottom: FloatArray, events: int, *, quantum: float, turnover: float, ceiling: float = np.inf
) -> Statistic:
    """``top.sum() / bottom.sum()`` for totals that cannot be negative. `top` may have a row for each of many.

    Parameters
    ----------
    events : int
        How many events the totals rest on.
    quantum : float
        What one more event would add to `top`. It keeps the error of a rare or unseen event above zero.
    turnover : float
        The length of the record in units of one event's duration.
    ceiling : float
        The largest value possible, such as 1 for a share of time.
    """
    value = top.sum(axis=-1) / bottom.sum()
    influence = (top - np.multiply.outer(value, bottom)) / bottom.sum()
    variance, dof = variance_of_sum(influence, turnover)
    variance = variance + (quantum / bottom.sum()) ** 2
    # A value within a few errors of its bound rests on few independent bursts, and its law is skewed.
    bursts = np.minimum(value, ceiling - value) ** 2 / variance
    dof = np.min(np.maximum(1 / (1 / dof + 1 / (1 + bursts)), 1))
    plain = float if top.ndim == 1 else np.asarray
    return Statistic(Estimate(plain(value), plain(np.sqrt(variance)), METHOD, events, float(dof)), influence)


def variance_of_sum(terms: FloatArray, turnover: float) -> tuple[FloatArray, FloatArray]:
    """The variance of the sum of a stationary series along the last axis, and its degrees of freedom."""
    power = _waves(terms) ** 2
    waves = power.shape[-1]
    if not waves:
        return np.full(terms.shape[:-1], np.inf), np.ones(terms.shape[:-1])
    spectra, prior = _spectra(waves, turnover)
    log_variance = np.log(np.maximum(power @ (1 / spectra.T) / waves, np.finfo(float).tiny))
    fit = prior - (np.log(spectra).sum(axis=1) + waves * log_variance) / 2
    weight = np.exp(fit - fit.max(axis=-1, keepdims=True))
    weight /= weight.sum(axis=-1, keepdims=True)
    mean = (weight * log_variance).sum(axis=-1)
    doubt = (weight * (log_variance - mean[..., None]) ** 2).sum(axis=-1)
    return np.exp(mean), 2 / (2 / waves + doubt)  # the logarithm of a chi-square has variance 2 / dof


def covariance_matrix(statistics: Sequence[Statistic]) -> FloatArray:
    """The covariance between statistics of one record. Its diagonal holds their squared errors."""
    slow = max(4 * len(statistics), int(min(WAVES, *(statistic.estimate.dof for statistic in statistics))))
    waves = _waves(np.array([statistic.influence for statistic in statistics]))[:, :slow]
    norm = np.linalg.norm(waves, axis=1, keepdims=True)
    waves = waves / np.where(norm > 0, norm, 1)
    correlation = waves @ waves.T
    np.fill_diagonal(correlation, 1)
    errors = [statistic.estimate.error for statistic in statistics]
    return correlation * np.outer(errors, errors)


def _waves(terms: FloatArray) -> FloatArray:
    """The slowest cosine components, scaled so that for white noise each varies as the sum does."""
    batches = terms.shape[-1]
    phase = np.outer(np.arange(batches) + 0.5, np.arange(1, min(WAVES + 1, batches))) * np.pi / batches
    return terms @ (np.sqrt(2) * np.cos(phase))


def _spectra(waves: int, turnover: float) -> tuple[FloatArray, FloatArray]:
    """Candidate spectra, in units of the variance of the sum, and the logarithm of their prior weights."""
    slowest = min(turnover, 1) / HIDDEN_SLOWNESS
    decay = np.geomspace(slowest, 4 * np.pi * waves, 32)[:, None, None]  # record length over relaxation time
    frequency = np.pi * np.arange(1, waves + 1)
    relaxation = decay**3 / (decay + np.expm1(-decay)) / (decay**2 + frequency**2)
    # The white part is set against the first wave, which is the slowest that the record shows.
    white = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1])[:, None] * relaxation[..., :1]
    spectra = ((relaxation + white) / (1 + white)).reshape(-1, waves)
    prior = np.log(np.minimum(decay / min(turnover / 3, 100), 1)) + 0 * white
    return spectra, prior.ravel()
