"""The giant component of a HOAD network and the finite ones beside it.

With v eliminated, `theory.giant_component_equations` are one equation y = phi(y) for y = -log(u),
and the mean size of the finite components is 1 / (1 - phi'(y)).
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.panels import ROUNDING
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.arguments import numbers, numeric_hoad, shaped
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.percolation import percolation_time
from hypertempo.numerics.hoad.quadrature import LEVELS, axis_of, converged, rule
from hypertempo.theory.hoad import percolation
from hypertempo.theory.hoad.arguments import require_finite_means

LEAST, MOST = 1e-30, 700.0  # the range of y; outside it, S is 0 or 1 to within rounding


def giant_component(model: Hoad, *, t: Any, order: int | None = None) -> Estimate:
    """S, the share of nodes in the giant component at time `t` (one, or an array).

    Exact for large N: the solution of `theory.giant_component_equations`, and 0 up to the percolation time.
    By default all orders count, with the correlations of their activities.

    Parameters
    ----------
    model : Hoad
    t : float or array
        The integration time.
    order : int, optional
        Count only the links of this order.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> law = ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])
    >>> numerics.giant_component(ht.Hoad({2: law}), t=[10, 26]).value.round(4)
    array([0.    , 0.2416])
    """
    model, times, above = _checked(model, t, order)
    value, error = np.zeros((2, len(times)))
    value[above], error[above] = _solved(model, times[above], lambda population, y, t: -math.expm1(-y))
    return shaped(t, value, error + (4 * ROUNDING + relative_error(model)) * above, "fixed point")


def mean_component_size(model: Hoad, *, t: Any, order: int | None = None) -> Estimate:
    """The mean size of the component of a random node outside the giant one, at time `t` (one, or an array).

    Exact for large N. It is `theory.mean_component_size` before the percolation time, and infinite at it.

    Parameters
    ----------
    model : Hoad
    t : float or array
        The integration time.
    order : int, optional
        Count only the links of this order.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> numerics.mean_component_size(ht.Hoad({1: 0.5}), t=[0.5, 1, 2]).value.round(4)
    array([2.    ,    inf, 1.6846])
    """
    model, times, above = _checked(model, t, order)
    margin, error = np.ones(len(times)), np.zeros(len(times))
    margin[above], error[above] = _solved(model, times[above], lambda population, y, t: population.margin(y, t))
    if (below := ~above & (times > 0)).any():
        span = model.integration_time()
        margin[below] = vectorised(1 / percolation.mean_component_size(model), span)(times[below])
    size = np.divide(1, margin, out=np.full(len(times), np.inf), where=margin > 4 * ROUNDING)
    return shaped(
        t, size, np.where(np.isfinite(size), (error + 4 * ROUNDING + relative_error(model)) * size**2, 0), "fixed point"
    )


def _checked(model: Hoad, t: Any, order: int | None) -> tuple[Hoad, FloatArray, Any]:
    model, times = numeric_hoad(model, order), numbers("t", t)
    require_finite_means(model)
    for suspect in (times.min(), times[(times % 1).argmax()]):
        model.integration_time(float(suspect))
    return model, times, times > percolation_time(model).value


def _solved(model: Hoad, times: FloatArray, quantity: Callable[..., float]) -> tuple[FloatArray, FloatArray]:
    distinct, positions = np.unique(times, return_inverse=True)

    def levels() -> Iterator[FloatArray]:
        for level in LEVELS:
            population = Population(model, level)
            pairs = zip(population.roots(distinct), distinct, strict=True)
            yield (values := np.array([quantity(population, y, t) for y, t in pairs])[positions])
            if population.exact:  # a finer level would be the same sum
                yield values
                return

    return converged(levels()) if len(times) else (times, times)


class Population:
    """A model's activities as independent blocks: one for each law, and one for all per-node arrays."""

    def __init__(self, model: Hoad, level: int) -> None:
        self.discrete = model.clock.resolution is not None
        laws = {m: law for m, law in model.laws.items() if law.moment(1) != 0}
        joint = [m for m, law in laws.items() if isinstance(law, PerNode)]
        joint = joint if len(joint) > 1 else []
        self.exact = len(joint) == len(laws)
        self.blocks = []
        for orders in [[m] for m in laws if m not in joint] + [joint] * bool(joint):
            if orders is joint:
                activities = np.array([model.activities(m) for m in joint])
                weights = np.full(activities.shape[1], 1 / activities.shape[1])
            else:
                nodes, weights = rule(axis_of(laws[orders[0]]), level)
                activities = np.minimum(nodes, 1 if self.discrete else np.inf)[None]
            means = np.array([float(laws[m].moment(1)) for m in orders])
            biased = activities * weights / means[:, None]
            if laws[orders[0]].support[1].is_infinite:  # a heavy tail holds part of the mean beyond the last node
                biased[0, -1] += lost if (lost := 1 - biased.sum()) > 1e-12 else 0
            self.blocks.append((np.array(orders)[:, None], activities, weights, means, biased))

    def _silent_steps(self, orders: Any, activities: FloatArray, y: float) -> FloatArray:
        """The logarithm of G for one unit of time."""
        reaching = -np.expm1(-orders * y)
        if not self.discrete:
            return -activities * reaching
        with np.errstate(divide="ignore"):
            logs = np.log1p(-activities * reaching)
            near = activities * reaching > 0.5
            logs[near] = np.logaddexp(np.log1p(-activities[near]), (np.log(activities) - orders * y)[near])
        return logs

    def phi(self, y: float, t: float) -> float:
        total = 0.0
        for orders, activities, weights, means, biased in self.blocks:
            if self.discrete:
                steps = self._silent_steps(orders, activities, y)
                logs = t * steps.sum(axis=0)
                initiators = np.array([_log_mean_exp(logs - x, bias) for x, bias in zip(steps, biased, strict=True)])
            else:
                logs = np.einsum("i,ij->j", t * np.expm1(-orders[:, 0] * y), activities)
                initiators = _log_mean_exp(logs, biased)
            plain = _log_mean_exp(logs, weights)
            total -= plain + t * (orders[:, 0] * means) @ np.expm1(initiators - plain - orders[:, 0] * y)
        return total

    def roots(self, times: FloatArray) -> FloatArray:
        """y at each of the sorted `times`. It only grows, so each root bounds the next."""
        found = [math.log(LEAST)]
        for t in times:

            @cache
            def excess(log_y: float, t: float = t) -> float:
                return self.phi(y := math.exp(log_y), t) / y - 1

            # Far below the root, rounding can hide the sign, so the bracket is sought from above.
            high = next((x for x in (found[-1] + 0.5, 1.0, math.log(MOST)) if x > -20 and excess(x) < 0), None)
            if high is None:
                found.append(math.log(MOST))
                continue
            lows = [x for x in (-3.0, -10.0, -25.0) if found[-1] < x < high] + [found[-1]]
            low = next((x for x in lows if excess(x) > 0), None)
            found.append(found[-1] if low is None else brentq(excess, low, high, xtol=1e-15))
        return np.exp(found[1:])

    def margin(self, y: float, t: float) -> float:
        """1 - phi'(y), from the activities of the nodes outside the giant component."""
        slope = 0.0
        for orders, activities, weights, _, _ in self.blocks if y < MOST / 2 else ():
            steps = self._silent_steps(orders, activities, y)
            logs = t * steps.sum(axis=0) + np.log(weights)
            outside = np.exp(logs - logs.max())
            outside /= outside.sum()
            reached = orders * activities * np.exp(-orders * y - self.discrete * steps)
            total = reached.sum(axis=0)
            own = ((orders + 1) * reached - self.discrete * reached**2).sum(axis=0)
            slope += outside @ (t * own + (t * (total - outside @ total)) ** 2)
        return 1 - slope


def _log_mean_exp(logs: FloatArray, weights: FloatArray) -> Any:
    """For each row of `weights`. Accurate both near 0, at the threshold, and far below it."""
    change = np.einsum("...j,j->...", weights, np.expm1(logs))
    if (change > -0.999).all():
        return np.log1p(change)
    return logsumexp(logs, axis=-1, b=weights)
