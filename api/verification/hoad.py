"""The formulas of a HOAD model beside simulation."""

import math
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hypertempo import measure, sim
from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import AtomicLaw
from hypertempo.core.laws import PerNode
from hypertempo.core.seeds import child_seed
from hypertempo.core.time_change import elapsed, time_of
from hypertempo.sim.populations import (
    Degrees,
    branching,
    enough_nodes,
    finite_size_bias,
    narrowest_band,
    representatives,
    unconverged,
    walk_growth,
)
from hypertempo.sim.repeated_runs import Plan, Statistic
from hypertempo.verification.checks import Check, PendingRow, calls, run_checks
from hypertempo.verification.components import least_solution, subcritical_size
from hypertempo.verification.degrees import FEW_TERMS, degree_checks
from hypertempo.verification.renewals import rough_threshold, threshold_runs

MEAN_DEGREE = 4  # at the default time
BELOW, ABOVE = 0.4, 4  # in percolation times: clear of the window where a finite system rounds the transition


def hoad_rows(model: Hoad, t: float | None, plan: Plan) -> tuple[str, list[PendingRow]]:
    """The nodes that were simulated, in words, and the rows of each order's degrees at time `t` and of percolation.

    The formulas hold for large N, so many nodes with the model's laws are simulated.
    """
    large, model = many_nodes(model, plan), Hoad(**model.parameters | {"n": symbols.N})  # with no allowance for n
    rows: list[PendingRow] = []
    for order in large.orders:
        label = f", order {order}" if len(large.orders) > 1 else ""
        rows += _degree_rows(model.of_order(order), large.of_order(order), t, plan.part(order), label)
    rows += percolation_rows(model, large, t, plan.part(0))
    return f"for large N, on {large.n:,} nodes", rows


def many_nodes(model: Hoad, plan: Plan) -> Hoad:
    """The orders that fire, on enough nodes that no single hub matters, even in the first-order model."""

    def population(n: int) -> Hoad:
        drawn = representatives(model.laws | ({} if model.picks_uniformly else {0: model.attractiveness}), n, plan.seed)
        firing = {m: drawn[m] for m in model.orders if drawn[m].any()}
        if not firing:
            raise HypertempoError("Every activity is 0, so there is nothing to check. Give some node a positive one.")
        return Hoad(firing, attractiveness=drawn.get(0))

    nodes = population(enough_nodes(lambda n: _neighbour_rates(population(n).first_order()), plan))
    return nodes.at(clock=model.clock, rhythm=model.rhythm)


def _neighbour_rates(drawn: Hoad) -> FloatArray:
    """The rate at which each node meets others."""
    b = 1 if drawn.picks_uniformly else drawn.attractiveness.values
    return np.sum([m * (drawn.activities(m) + b * m * drawn.activities(m).mean()) for m in drawn.orders], axis=0)


def _work(drawn: Hoad, t: float) -> float:
    return sum(
        elapsed(drawn.rhythm, t) * drawn.activities(m).sum() + len(drawn.activities(m)) / 4 for m in drawn.orders
    )


def _rounded(model: Hoad, span: float) -> float:
    """A short number for the time at which `span` has passed on the nodes' clocks."""
    if (t := time_of(model.rhythm, span)) == math.inf:
        raise HypertempoError("The rhythm dies out before the network is well past percolation, where it is checked.")
    return math.ceil(t) if model.clock.resolution else float(f"{t:.3g}")


def _degree_rows(model: Hoad, large: Hoad, t: float | None, plan: Plan, label: str) -> list[PendingRow]:
    rates = _neighbour_rates(large) / large.only_order()
    t = t or _rounded(model, MEAN_DEGREE / rates.mean())
    band = narrowest_band(large.activities(), elapsed(model.rhythm, t) * rates)
    in_band = (large.activities() >= band.low) & (large.activities() <= band.high)
    b = None if large.picks_uniformly else float(large.attractiveness.values[in_band].mean())
    biases = finite_size_bias(rates, 1), finite_size_bias(rates, 2)
    checks = degree_checks(model, t, band, biases, f", T = {t:g}{label}", b)
    return run_checks(lambda seed: Degrees(sim.simulate(large, t, seed=seed), band), checks, plan, _work(large, t))


class Percolation(NamedTuple):
    """What one run shows. Each growth is a result of `walk_growth`, and each pair is below and above T_c."""

    growth: tuple[float, float]
    earlier_growth: float
    first_order_growth: float
    giant: FloatArray
    finite_size: FloatArray

    def growths(self) -> tuple[float, ...]:
        return *self.growth, self.earlier_growth, self.first_order_growth


class Crossing(NamedTuple):
    """The line through the branching ratios at two times. Its methods take the means of `Percolation.growths`."""

    earlier: float
    later: float
    step: float

    def time(self, growth: Any, halfway: Any, early: Any, first_order: Any) -> Any:
        """The time at which the line is 1."""
        return self.earlier + (1 - early) * (self.later - self.earlier) / (growth - early)

    def bias(self, growth: float, halfway: float, *others: float) -> float:
        """The discrete clock bends the line by about the square of its shift, once past the first step."""
        time = self.time(growth, halfway, *others)
        bend = (1 - self.later / growth / time) ** 2 if time > self.step else math.inf
        return 2.5 * bend + unconverged(growth, halfway)


def percolation_rows(model: Hoad, large: Hoad, t: float | None, plan: Plan) -> list[PendingRow]:
    """Components and thresholds of `model`, measured on the nodes of `large`."""
    n, step, rough = large.n or 0, model.clock.resolution or 0, _rough_percolation_time(large, plan.seed)
    above = t if t and 3 <= elapsed(model.rhythm, t) / rough <= 5 else _rounded(model, max(ABOVE * rough, 2 * step))
    below = math.floor(BELOW * rough) if step else _rounded(model, BELOW * rough)
    earlier = math.ceil(above / 2) if step else 0  # on the continuous clock, growth is proportional to time
    projected = large.first_order() if large.orders != [1] and not (model.rhythm or model.clock.waits) else None
    projected_time = ABOVE * _rough_percolation_time(projected, plan.seed) if projected else 0.0

    def simulate(seed: int) -> Percolation:
        run = sim.simulate(large, above, seed=seed)
        curve = measure.percolation_curve(run, t=[below, above])
        return Percolation(
            walk_growth(run),
            walk_growth(run.between(end=earlier))[0] if earlier else 0.0,
            walk_growth(sim.simulate(projected, projected_time, seed=child_seed(seed, 0)))[0] if projected else 0.0,
            curve["giant_component"].to_numpy(),
            curve["mean_component_size"].to_numpy(),
        )

    crossing = Crossing(earlier, elapsed(model.rhythm, above), step)

    def time_ratio(*means: Any) -> Any:
        return projected_time / means[-1] / crossing.time(*means)

    def size_below(run: Percolation) -> float:
        return subcritical_size(run.finite_size[0], run.giant[0], n)

    def size_above(run: Percolation) -> tuple[float, float]:
        return run.finite_size[1] * (1 - run.giant[1]), 1 - run.giant[1]

    hub_bias, at = finite_size_bias(_neighbour_rates(large), 2), f"T = {above:g}"
    growth = branching(lambda run: run.growth, hub_bias)
    threshold = Statistic(Percolation.growths, crossing.time, hub_bias, crossing.bias)
    on_clock = (lambda time: elapsed(model.rhythm, float(time))) if model.rhythm else None
    finite = calls("numerics.mean_component_size", model, t=above)
    name = "percolation time, as the integral of the rhythm" if model.rhythm else "percolation time"
    exact = Check(name, calls("percolation_time", model, then=on_clock), threshold)
    rows, checks = [], [Check(f"branching ratio, {at}", calls("branching_ratio", model, t=above), growth)]
    if model.clock.waits:
        near, statistic = threshold_runs(large, rough, hub_bias)
        rows = run_checks(near, [exact._replace(statistic=statistic)], plan.part(1), _work(large, above) / ABOVE)
    else:
        matrix = calls("branching_matrix", model, t=above, then=_leading_eigenvalue)
        checks += [Check(f"branching matrix, {at}", matrix, growth), exact]
    if not (model.clock.waits or model.rhythm):
        uncorrelated = calls("percolation_time", model, correlated=False)
        checks.append(Check("uncorrelated percolation time", uncorrelated, threshold, "approximate"))
    checks.append(Check(f"giant component, {at}", calls("giant_component", model, t=above), lambda run: run.giant[1]))
    checks.append(Check(f"mean component size, {at}", finite, size_above))
    if _has_short_equations(model, above):
        equations = calls("giant_component_equations", model, t=above, then=least_solution)
        checks.append(Check(f"u = 1 - S, {at}", equations, lambda run: 1 - run.giant[1]))
    if below:
        subcritical = calls("mean_component_size", model, t=below)
        checks.append(Check(f"mean component size, T = {below:g}", subcritical, size_below))
    if projected:
        bias = max(hub_bias, finite_size_bias(_neighbour_rates(projected), 2))
        ratio = Statistic(Percolation.growths, time_ratio, bias, crossing.bias)
        checks.append(Check("first-order ratio T(1)/T(m)", calls("first_order_ratio", model), ratio))
    work = _work(large, above) + (_work(projected, projected_time) if projected else 0)
    return rows + run_checks(simulate, checks, plan, work, hub_bias)


def _rough_percolation_time(large: Hoad, seed: int) -> float:
    """From one run that is well past it: equal activities percolate last, when a node has one neighbour.

    It is a time on the nodes' clocks.
    """
    large = large.at(rhythm=None)
    t = _rounded(large, 3 / _neighbour_rates(large).mean())
    if large.clock.waits:
        return rough_threshold(large, t, seed)
    growth, _ = walk_growth(sim.simulate(large, t, seed=seed))
    return t / (growth if growth > 1 else 1)


def _leading_eigenvalue(matrix: sp.Matrix) -> float:
    entries = np.array(matrix, float)
    return float(np.linalg.eigvals(entries).real.max()) if np.isfinite(entries).all() else math.inf


def _has_short_equations(model: Hoad, t: float) -> bool:
    law, *others = model.laws.values()
    if model.clock.waits or not (model.picks_uniformly or isinstance(model.attractiveness, PerNode)):
        return False
    return not others and isinstance(law, AtomicLaw) and len(law.atoms[0]) <= FEW_TERMS / 4 and t <= 1000
