"""The degree in all orders of a HOAD model together: a convolution, taken node by node for per-node arrays."""

import math
from functools import reduce

import numpy as np
from scipy.special import logsumexp

from hypertempo import theory
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.limits import check_time
from hypertempo.core.panels import ROUNDING
from hypertempo.numerics.hoad.closed_forms import closed_form
from hypertempo.numerics.hoad.curves import Bounded
from hypertempo.numerics.hoad.firing_degrees import FiringDegrees, linear_mixture

SECONDS_PER_PRODUCT, SECONDS_PER_PROPAGATOR = 1e-9, 0.02
UNDERFLOW = -600
REFUSAL = "This distribution of total degree", "Lower k or t, round the activities, or choose order=."


def total_moment(model: Hoad, power: int, t: float | None) -> Estimate:
    """Its distance from the limit is taken as the sum of the orders' own, in proportion."""
    if model.clock.waits:
        raise HypertempoError("On a renewal clock, choose order=, or sum over the total degree_distribution.")
    found = closed_form(theory.degree_moment(model, power, t=t), model)
    if not math.isfinite(found.value):
        return found
    orders = (FiringDegrees(model.of_order(m), t).moment(power) for m in model.orders)
    distance = found.value * sum(moment.error / moment.value for moment in orders if moment.value)
    return Estimate(found.value, found.error + distance, f"{found.method}, large network")


def total_log_chances(orders: list[FiringDegrees], k: FloatArray) -> Bounded:
    """For sorted `k`, as `FiringDegrees.log_chances` gives them for one order."""
    span, model = np.arange(k[-1] + 1), orders[0].model
    check_time(4 * SECONDS_PER_PRODUCT * len(orders) * len(span) ** 2, *REFUSAL)
    arrays = [degrees for degrees in orders if isinstance(degrees.model.law_of(), PerNode)]
    is_poisson = model.firings(orders[0].t).poisson_mean is not None
    if not (is_poisson or model.picks_uniformly):
        raise HypertempoError("With attractiveness, the total degree needs the continuous clock. Choose order=.")
    alone = {degrees: degrees.log_chances(span) for degrees in orders}
    logs, errors = reduce(_convolved, alone.values())
    if is_poisson and (len(arrays) > 1 or not model.picks_uniformly):
        logs, own_errors = reduce(_convolved, _poisson_sources(orders, span))
        errors += own_errors  # those of independent orders hold the distance from the limit
    elif len(arrays) > 1:
        rest = (alone[degrees] for degrees in orders if degrees not in arrays)
        logs, errors = reduce(_convolved, rest, _node_by_node(arrays, span))
    return logs[k.astype(int)], errors[k.astype(int)]


def _poisson_sources(orders: list[FiringDegrees], span: FloatArray) -> list[Bounded]:
    """The links that are owed to each independent variable: an activity, the attractiveness, or all arrays at once."""
    sources = [(degrees.model.law_of(), degrees.t) for degrees in orders]
    sources.append((orders[0].model.attractiveness, sum(degrees.picked for degrees in orders)))
    arrays = [slope * law.values for law, slope in sources if isinstance(law, PerNode)]
    sources = [(law, slope) for law, slope in sources if not isinstance(law, PerNode)]
    if arrays:
        sources.append((PerNode(sum(arrays)), 1))
    return [linear_mixture(law, slope, 0, math.inf, span[-1]).log_mean(span) for law, slope in sources]


def _node_by_node(orders: list[FiringDegrees], span: FloatArray) -> Bounded:
    rows, counts = np.unique([degrees.law.values for degrees in orders], axis=1, return_counts=True)
    distinct = [np.unique(column) for column in rows]
    products = 2 * rows.size * (len(span) ** 2 + 10**5)
    check_time(SECONDS_PER_PROPAGATOR * sum(map(len, distinct)) + SECONDS_PER_PRODUCT * products, *REFUSAL)
    tables = [{a: x.log_chances(span, a) for a in values} for x, values in zip(orders, distinct, strict=True)]
    total = np.full((2, len(span)), -np.inf)
    for row, share in zip(rows.T, counts / counts.sum(), strict=True):
        logs, errors = reduce(_convolved, (table[a] for table, a in zip(tables, row, strict=True)))
        total = np.logaddexp(total, np.array([logs, logs + errors]) + math.log(share))
    return _with_error(*total)


def _convolved(first: Bounded, second: Bounded) -> Bounded:
    """The logarithms of the law of a sum of two independent counts. Their error is that of the upper bounds."""
    upper = (np.minimum(logs + errors, 0) for logs, errors in (first, second))
    return _with_error(_log_convolution(first[0], second[0]), _log_convolution(*upper))


def _with_error(logs: FloatArray, upper: FloatArray) -> Bounded:
    with np.errstate(invalid="ignore"):
        return logs, np.where(np.isfinite(logs), np.abs(upper - logs) + ROUNDING * (1 + np.abs(logs)), 0)


def _log_convolution(one: FloatArray, other: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):
        logs = np.log(np.convolve(np.exp(one), np.exp(other))[: len(one)])
    for k in np.flatnonzero(logs < UNDERFLOW):
        logs[k] = logsumexp(one[: k + 1] + other[k::-1])
    return logs
