"""Per-node activities that have given moments and follow the ranking of the nodes in the data."""

import numpy as np
from scipy.optimize import brentq

from hypertempo.core.arrays import FloatArray


def matched_activities(
    counts: dict[int, FloatArray], means: dict[int, float], variances: dict[int, float], span: float
) -> dict[int, FloatArray]:
    """For each order, activities with the given mean and variance that rise with the nodes' `counts`.

    Counting noise weakens the correlation between orders but leaves the counts' covariance as it is. So
    the orders share as much of one common score as brings their summed covariance back to that of the counts.
    """
    scores = {m: _standardised(count) for m, count in counts.items()}
    varied = [m for m in counts if variances[m] > 0]

    def shaped(sharing: float) -> dict[int, FloatArray]:
        return {m: _with_moments((1 - sharing) * scores[m] + sharing * common, means[m], variances[m]) for m in counts}

    def covariance(columns: dict[int, FloatArray]) -> float:
        """Over all pairs of orders, each weighted by the number of nodes that one of its events reaches."""
        return float(np.var(sum(m * columns[m] for m in varied)) - sum(m**2 * columns[m].var() for m in varied))

    common = _standardised(np.asarray(sum(m * count for m, count in counts.items())))
    apart = shaped(0)
    if len(varied) < 2 or covariance(apart) >= (target := covariance(counts) / span**2):
        return apart
    if covariance(together := shaped(1)) <= target:
        return together
    return shaped(brentq(lambda sharing: covariance(shaped(sharing)) - target, 0, 1, xtol=1e-3))


def _standardised(values: FloatArray) -> FloatArray:
    return (values - values.mean()) / (values.std() or 1)


def _with_moments(score: FloatArray, mean: float, variance: float) -> FloatArray:
    """``max(0, score - threshold)``, scaled. One node with all the activity is the largest variance there is."""
    linear = mean + np.sqrt(variance) * _standardised(score)
    if linear.min() >= 0:
        return linear
    values, nodes = np.unique(score, return_counts=True)

    def excess(threshold: float) -> float:
        above = np.maximum(values - threshold, 0)
        return len(score) * (above**2 @ nodes) / (above @ nodes) ** 2 - 1 - variance / mean**2

    if excess(values[0]) >= 0:  # the linear map went below 0 by rounding alone
        threshold = values[0]
    elif excess(values[-2]) >= 0:
        threshold = brentq(excess, values[0], values[-2], xtol=1e-14)
    elif nodes[-1] > 1:
        tied = score == values[-1]
        return _with_moments(np.cumsum(tied) * tied * 1.0, mean, variance)
    else:
        threshold = values[-2]
    above = np.maximum(score - threshold, 0)
    return above * (mean / above.mean())
