"""Standard errors of time averages, from totals over consecutive batches of time.

To first order, the error of a statistic is the sum of one term for each batch. The variance of that sum
is the spectrum of the terms at frequency zero, so it is extrapolated from their slowest cosine modes.
The spectrum is taken to be white noise plus one relaxation. Averaging over the relaxation times and
weights that the modes allow gives the error, and the spread over them gives its degrees of freedom.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.jit import kernel
from hypertempo.core.records import Window, grid_position

BATCHES = 256
MODES = 64
METHOD = "time batches"
IDLE_STRETCHES = 10  # the most that are cut out of the batches
SLOWEST_RELAXATION = 100  # a short record can hide a relaxation that takes as long as this many interactions
NOISE_RATIOS = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 1000])  # white noise over the slowest mode's power
TINY = np.finfo(float).tiny
ACTIVE, BEGUN, ENDED, UNFINISHED = range(4)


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


def record_edges(record: Contacts) -> FloatArray:
    """`batch_edges`, except that an idle stretch longer than all the rest of the record is a single batch."""
    edges = batch_edges(record.window, record.resolution)
    occupied = np.count_nonzero(np.diff(np.searchsorted(record.start, edges)))
    if not 0 < occupied < 0.6 * (len(edges) - 1):
        return edges
    since = np.append(record.window[0], np.maximum.accumulate(record.end))
    until = np.append(record.start, record.window[1])
    idle = until - since
    longest = np.argsort(-idle)[:IDLE_STRETCHES]
    rest = record.span - np.cumsum(idle[longest])
    outweighs = np.flatnonzero((idle[longest] > rest) & (rest > 0))
    if not len(outweighs):
        return edges
    cut, busy = np.sort(longest[: outweighs[-1] + 1]), rest[outweighs[-1]]
    # Space the edges evenly over the busy time, and then put the idle stretches back in.
    low = record.window[0]
    edges = batch_edges((low, low + busy), record.resolution)[:-1]
    for stretch in cut:
        edges[edges >= since[stretch]] += idle[stretch]
    edges = np.concatenate((edges, since[cut], until[cut], [low]))
    if record.resolution:
        edges = low + record.resolution * np.rint((edges - low) / record.resolution)
    return np.append(np.unique(edges[edges < record.window[1]]), record.window[1])


def ratio(
    top: FloatArray, bottom: FloatArray, events: Any, *, one_event: Any, lifetimes: float, ceiling: float = np.inf
) -> Statistic:
    """``top.sum() / bottom.sum()`` for totals that cannot be negative. `top` may have a row for each of many.

    Parameters
    ----------
    events : int or array
        How many events the totals rest on.
    one_event : float or array
        What one more event would add to `top`. It keeps the error above zero where the batches are alike.
    lifetimes : float
        The length of the record in units of one event's duration.
    ceiling : float
        The largest value possible, such as 1 for a share of time.
    """
    total = bottom.sum()
    value = top.sum(axis=-1) / total
    influence = (top - np.multiply.outer(value, bottom)) / total
    variance, variance_of_log = variance_of_sum(influence, lifetimes)
    variance += (one_event / total) ** 2
    # A value within a few errors of its bound rests on few independent bursts, and so does its variance.
    variance_of_log += 2 / (1 + np.minimum(value, ceiling - value) ** 2 / variance)
    return Statistic(estimate(value, influence, variance, variance_of_log, events, (0, ceiling)), influence)


def share_of_time(time: FloatArray, exposure: FloatArray, visits: Any, *, lifetimes: float) -> Statistic:
    """The share of `exposure` spent in a state."""
    rarer = np.minimum(time.sum(axis=-1), (exposure - time).sum(axis=-1))
    return ratio(time, exposure, visits, one_event=rarer / np.maximum(visits, 1), lifetimes=lifetimes, ceiling=1)


def estimate(
    value: Any, influence: FloatArray, variance: Any, variance_of_log: Any, events: Any, bounds: tuple[float, float]
) -> Estimate:
    """The variance of ln(variance) gives the degrees of freedom. For chi-square it is about 2/dof + 2/dof²."""
    dof = np.maximum((1 + np.sqrt(1 + 2 * variance_of_log)) / variance_of_log, 1)
    squares = influence**2
    skew = (squares * influence).sum(axis=-1) / np.maximum(squares.sum(axis=-1) ** 1.5, TINY)
    value, error, events, dof, skew = (
        x if np.ndim(x) else np.asarray(x).item() for x in (value, np.sqrt(variance), events, dof, skew)
    )
    return Estimate(value, error, METHOD, events, dof, (float(bounds[0]), float(bounds[1])), skew)


def undefined(reason: str) -> Estimate:
    """The estimate of something that the record does not show."""
    return Estimate(np.nan, np.nan, f"undefined: {reason}", 0)


def variance_of_sum(terms: FloatArray, lifetimes: float) -> tuple[FloatArray, FloatArray]:
    """The variance of the sum of a stationary series along the last axis, and the variance of its logarithm."""
    power = _cosine_modes(terms) ** 2
    modes = power.shape[-1]
    if not modes:
        return np.full(terms.shape[:-1], np.inf), np.full(terms.shape[:-1], 4.0)
    spectra, prior = _spectra(modes, lifetimes)
    # Whittle's likelihood of each candidate spectrum, at its best scale, gives that spectrum's weight.
    log_variance = np.log(np.maximum(power @ (1 / spectra.T) / modes, TINY))
    fit = np.log(prior) - (np.log(spectra).sum(axis=1) + modes * log_variance) / 2
    weight = np.exp(fit - fit.max(axis=-1, keepdims=True))
    weight /= weight.sum(axis=-1, keepdims=True)
    mean = (weight * log_variance).sum(axis=-1)
    between_spectra = (weight * (log_variance - mean[..., None]) ** 2).sum(axis=-1)
    # A few batches that outweigh the rest, more than in Gaussian noise, hint at larger ones that were missed.
    share = terms**2 / np.maximum((terms**2).sum(axis=-1, keepdims=True), TINY)
    heavy_tail = np.maximum((share**2).sum(axis=-1) - 3 / terms.shape[-1], 0)
    return np.exp(mean), 2 / modes + between_spectra + 2 * heavy_tail


def covariance_matrix(statistics: Sequence[Statistic]) -> FloatArray:
    """The covariance between statistics of one record. Its diagonal holds their squared errors."""
    slow = max(4 * len(statistics), int(min(MODES, *(statistic.estimate.dof for statistic in statistics))))
    modes = _cosine_modes(np.array([statistic.influence for statistic in statistics]))[:, :slow]
    norm = np.linalg.norm(modes, axis=1, keepdims=True)
    modes = modes / np.where(norm > 0, norm, 1)
    correlation = modes @ modes.T
    np.fill_diagonal(correlation, 1)
    errors = [statistic.estimate.error for statistic in statistics]
    return correlation * np.outer(errors, errors)


def batch_totals(
    record: Contacts, start: FloatArray, end: FloatArray, edges: FloatArray, row: IntArray | None = None, rows: int = 1
) -> FloatArray:
    """Four totals for each of `rows` and each batch, of intervals sorted by start that lie in a spliced `record`.

    They are the active time, the intervals that begin, those that end, and those that are unfinished. An interval
    neither begins nor ends where the window's edge or a gap cuts it off.
    """
    cuts = np.array([record.window[0], *(high for _, high in record.observed)], float)
    totals = np.zeros((rows, len(edges) - 1, 4))
    _add_intervals(np.zeros(len(start), np.uint8) if row is None else row, start, end, cuts, edges, totals)
    return np.moveaxis(totals, 2, 0)


@kernel
def _add_intervals(
    row: IntArray, start: FloatArray, end: FloatArray, cuts: FloatArray, edges: FloatArray, totals: FloatArray
) -> None:
    first, last, window = 0, len(edges) - 2, 0
    for i in range(len(start)):
        while first < last and edges[first + 1] <= start[i]:
            first += 1
        while window < len(cuts) - 2 and cuts[window + 1] <= start[i]:
            window += 1
        totals[row[i], first, BEGUN] += start[i] > cuts[window]
        batch, since = first, start[i]
        while batch < last and edges[batch + 1] < end[i]:
            totals[row[i], batch, ACTIVE] += edges[batch + 1] - since
            batch += 1
            since = edges[batch]
        totals[row[i], batch, ACTIVE] += end[i] - since
        totals[row[i], batch, ENDED if end[i] < cuts[window + 1] else UNFINISHED] += 1


def _cosine_modes(terms: FloatArray) -> FloatArray:
    """The slowest cosine components, scaled so that for white noise each varies as the sum does."""
    return terms @ _cosines(terms.shape[-1])


@lru_cache(maxsize=4)
def _cosines(batches: int) -> FloatArray:
    phase = np.outer(np.arange(batches) + 0.5, np.arange(1, min(MODES + 1, batches))) * np.pi / batches
    return np.sqrt(2) * np.cos(phase)


def _spectra(modes: int, lifetimes: float) -> tuple[FloatArray, FloatArray]:
    """Candidate spectra, in units of the variance of the sum, and their prior weights."""
    lifetimes = min(max(lifetimes, 1e-9), 1e9)
    fastest = min(lifetimes, 10 * np.pi * modes)  # anything faster looks white
    slowest = min(lifetimes / SLOWEST_RELAXATION, 1)
    decay = np.geomspace(slowest, fastest, 32)[:, None, None]  # the record's length over the relaxation time
    frequency = np.pi * np.arange(1, modes + 1)
    relaxation = decay**3 / (decay + np.expm1(-decay)) / (decay**2 + frequency**2)
    white = NOISE_RATIOS[:, None] * relaxation[..., :1]
    # The slower a relaxation, the less likely. In a short record it also cannot far outweigh the noise of counting.
    prior = np.minimum(10 * decay / fastest, 1) * np.where(white > 0, np.minimum(lifetimes * white, 1), 1)
    return ((relaxation + white) / (1 + white)).reshape(-1, modes), prior.ravel()
