"""The percolation time of a HOAD model, from ensembles of runs."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import one_of, whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.core.time_change import time_of
from hypertempo.measure import components, scaling
from hypertempo.sim.ensembles import ensemble
from hypertempo.sim.hoad import simulate_hoad

METHODS = ("components", "giant")
PILOT_DRAWS = 5
# The largest component is recorded at this many times, evenly in the logarithm, over this many decades.
GRID_POINTS, GRID_DECADES = 3000, 4


def percolation_time(
    model: Hoad,
    *,
    order: int | None = None,
    method: str = "components",
    runs: int = 100,
    seed: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """The percolation time of a model with its own, finite number of nodes.

    Parameters
    ----------
    model : Hoad
        A law is drawn anew for each run. Pass ``model.draw(seed)`` to keep one set of activities.
    order : int, optional
        Use this order alone. By default all of them act together.
    method : {"components", "giant"}
        The mean over runs of the time at which the sizes of the finite components vary most
        (`measure.percolation_time`), or the time at which the largest component varies most between runs
        with the same activities (`measure.variance_peak`), for which each draw is simulated twice. They
        differ at finite size and have the same limit. The first needs fewer runs.
    runs, seed, workers, executor
        As in `ensemble`.

    Returns
    -------
    Estimate
        The components of a run may show no peak: with a handful of nodes, with one that starts nearly every
        group, or when one step is enough to percolate. Such runs are left out, and the result is NaN unless
        they are fewer than half. On the discrete clock the error includes the rounding to whole steps.

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Percolation in runs and data.

    Examples
    --------
    >>> round(sim.percolation_time(ht.Hoad({1: 0.01}, n=30_000), runs=10, seed=0).value, -1)
    50.0
    """
    model, seed = checked_hoad(model, order), fix_seed(seed)
    repeat = partial(ensemble, model, runs=whole_number("runs", runs, 3), seed=seed, workers=workers, executor=executor)
    step = model.clock.resolution
    if one_of("method", method, METHODS) == "components":
        found = _mean_peak(repeat(components.percolation_time, simulate=_past_percolation).values())
    else:
        end = max(_time_past_peak(model.draw(child_seed(seed, draw)), seed) for draw in range(PILOT_DRAWS))
        times = np.geomspace(end / 10**GRID_DECADES, end, GRID_POINTS)
        if step:
            times = step * np.unique(np.floor(times / step))

        def difference(pair: list[Groups]) -> FloatArray:
            """Its variance is twice that of the largest component at fixed activities."""
            return np.subtract(*(components.giant_component(run, t=times) for run in pair))

        found = scaling.variance_peak(times, repeat(difference, t_max=end, simulate=_two_runs).values())
    if step:  # rounding to a whole step is a uniform error
        return replace(found, error=math.hypot(found.error, step / math.sqrt(12)))
    return found


def finite_size_scaling(
    model: Hoad,
    sizes: Sequence[int],
    *,
    order: int | None = None,
    method: str = "components",
    runs: int = 200,
    seed: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> scaling.Scaling:
    """Simulate the percolation time at each number of nodes in `sizes`, and fit ``T(N) = T_c + b N**-nu``.

    Parameters
    ----------
    model : Hoad
        With laws, not per-node arrays.
    sizes : sequence of int
        At least four different ones.
    order, method, runs, seed, workers, executor
        As in `percolation_time`.

    Returns
    -------
    measure.Scaling
        The fit of `measure.finite_size_scaling`.

    References
    ----------
    The manual, Percolation in runs and data.

    Examples
    --------
    >>> fit = sim.finite_size_scaling(ht.Hoad({1: 0.01}), [100, 400, 1600, 6400], runs=50, seed=0)
    >>> low, high = fit.percolation_time.interval(0.99)
    >>> low < 50 < high
    True
    """
    model, seed = checked_hoad(model, order), fix_seed(seed)
    models = [model.at(n=whole_number("A size", n)) for n in scaling.checked_sizes(sizes).tolist()]
    estimate = partial(percolation_time, method=method, runs=runs, workers=workers, executor=executor)
    times = []
    for index, each in enumerate(models):
        times.append(estimate(each, seed=child_seed(seed, index)))
        if math.isnan(times[-1].value):
            raise HypertempoError(
                f"With {each.n} nodes too few runs show a percolation peak. Start from a larger size."
            )
    return scaling.finite_size_scaling(sizes, times)


def _mean_peak(times: FloatArray) -> Estimate:
    peaks = times[~np.isnan(times)]
    method = f"peak variance of component sizes, in {len(peaks):,} of {len(times):,} runs"
    if 2 * len(peaks) <= len(times):
        return Estimate(math.nan, math.nan, method)
    return Estimate(float(peaks.mean()), float(peaks.std(ddof=1)) / math.sqrt(len(peaks)), method, dof=len(peaks) - 1)


def _past_percolation(model: Hoad, t_max: None, *, seed: int) -> Groups:
    drawn = model.draw(seed)
    return simulate_hoad(drawn, _time_past_peak(drawn, seed), seed)


def _two_runs(model: Hoad, t_max: float, *, seed: int) -> list[Groups]:
    """Two runs of one draw. Under a heavy tail, the variance between draws would hide the critical one."""
    drawn = model.draw(seed)
    return [simulate_hoad(drawn, t_max, child_seed(seed, run)) for run in range(2)]


def _time_past_peak(drawn: Hoad, seed: int) -> float:
    """A time well past the peak.

    Equal activities percolate last, when a node has one neighbour on average, or two if the attractive nodes are
    the idle ones or the clock is regular. The peak of a small system lags by a share that falls as the cube root
    of its size.
    """
    neighbours_rate = sum(m * (m + 1) * float(drawn.activities(m).mean()) for m in drawn.orders)
    if not neighbours_rate:
        raise HypertempoError("Every activity is 0, so nothing ever percolates. Give some node a positive one.")
    size = len(drawn.activities(drawn.orders[0])) / (max(drawn.orders) + 1)
    neighbours = 1.5 + 20 * size ** (-1 / 3)
    if drawn.clock.waits or not drawn.picks_uniformly:
        neighbours *= 2
    end = neighbours / neighbours_rate
    if drawn.clock.waits:  # a fresh start moves the count of firings, by at most one a node downward
        one_firing = sum(m * (m + 1) for m in drawn.orders) / neighbours_rate
        pilot = simulate_hoad(drawn.at(rhythm=None), end + one_firing, child_seed(seed, 2))
        reached = np.cumsum(pilot.sizes * (pilot.sizes - 1)) > neighbours * len(pilot.nodes)
        end = 1.001 * pilot.time[reached.argmax()] if reached.any() else pilot.span
    end = time_of(drawn.rhythm, end)
    if end == math.inf:
        raise HypertempoError("The rhythm dies out before a run is well past percolation, so its peak cannot be found.")
    return math.ceil(end) + 2 if drawn.clock.resolution else end
