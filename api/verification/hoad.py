"""The formulas of a HOAD model beside simulation."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from hypertempo import measure, numerics, sim, theory
from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.seeds import random_stream
from hypertempo.numerics.hoad.arguments import numeric_hoad
from hypertempo.theory.hoad.arguments import time
from hypertempo.verification.hoad_degrees import FEW_TERMS, degree_rows, large_degree_rows, levelled
from hypertempo.verification.hoad_runs import (
    HUBS,
    MAX_NODES,
    NODES,
    Check,
    Plan,
    compared,
    effective_hubs,
    walk_growth,
)
from hypertempo.verification.report import Report, Row

MEAN_DEGREE = 4  # at the default time
ABOVE, BELOW = 3, 0.4  # in percolation times: clear of the window where a finite system rounds the transition
MAX_MEMBERS = 5 * 10**7  # of all groups of one run


def verify_hoad(model: Hoad, *, t: float | None = None, seed: int = 0, effort: float = 1.0) -> Report:
    """Check the degrees of each order at time `t`, and the percolation of all orders together.

    The checks run on copies of one draw of the activities, and predict from that draw.
    """
    plan = Plan(seed, positive_number("effort", effort))
    drawn = _population(numeric_hoad(model, None), seed)
    if t is not None:
        time(model, positive_number("t", t))
    rows = []
    for order in drawn.orders:
        part = plan.part(order)
        label = f", order {order}" * (len(drawn.orders) > 1)
        rows += _degree_rows(drawn.of_order(order), t, part.part(0), label)
        rows += large_degree_rows(model.of_order(order), part.part(1), label)
    rows += percolation_rows(drawn, t, plan.part(0))
    return Report(f"{model}, on copies of {drawn.n:,} drawn nodes, seed {seed}", tuple(rows))


def _population(model: Hoad, seed: int) -> Hoad:
    """The orders that fire, drawn for few enough nodes that their copies can hold many of each hub."""
    if any(isinstance(law, PerNode) for law in model.laws.values()):
        drawn = model.draw(seed)
        if (n := len(drawn.activities(drawn.orders[0]))) > MAX_NODES:
            kept = random_stream(seed, 0).choice(n, MAX_NODES, replace=False)
            drawn = Hoad({m: drawn.activities(m)[kept] for m in drawn.orders}, clock=model.clock)
    else:
        n = min(model.n or NODES, MAX_NODES // 4)
        drawn = model.at(n=n).draw(seed)
        while _hubs(drawn) * (MAX_NODES // n) < HUBS:
            drawn = model.at(n=(n := n // 2)).draw(seed)
    if not (firing := {m: law for m, law in drawn.laws.items() if law.values.any()}):
        raise HypertempoError("Every activity is 0, so there is nothing to check. Give some node a positive one.")
    return Hoad(firing, clock=model.clock)


def _hubs(drawn: Hoad) -> float:
    rates = np.sum([m * (law.values + m * law.values.mean()) for m, law in drawn.laws.items()], axis=0)
    return effective_hubs(rates) if np.any(rates) else math.inf


def _copied(drawn: Hoad, copies: int, factor: float = 1) -> Hoad:
    return Hoad({m: np.tile(law.values * factor, copies) for m, law in drawn.laws.items()}, clock=drawn.clock)


def _rounded(model: Hoad, t: float) -> float:
    return math.ceil(t) if model.clock == "discrete" else float(f"{t:.3g}")


def _degree_rows(drawn: Hoad, t: float | None, plan: Plan, label: str) -> list[Row]:
    order = drawn.only_order()
    activities, value = levelled(drawn.activities())
    rate = (order + 1) * activities.mean()
    t = t or _rounded(drawn, MEAN_DEGREE / rate)
    copies = plan.copies(len(activities))
    if (members := copies * len(activities) * rate * t) > MAX_MEMBERS:
        raise LimitError(
            f"A run to time {t:g} fills {members:.3g} places in groups, and the limit for a check is "
            f"{MAX_MEMBERS:.3g}. Choose a shorter time."
        )
    model = Hoad({order: np.tile(activities, copies)}, clock=drawn.clock)
    return degree_rows(model, value, t, plan, f", T = {t:g}{label}")


def percolation_rows(drawn: Hoad, t: float | None, plan: Plan) -> Iterator[Row]:
    """Components and thresholds. Where a few hubs would decide them even in the copies, they are undecided."""
    hubs = _hubs(drawn)
    copies = plan.copies(drawn.n or 0, hubs)
    for row in _percolation_rows(drawn, copies, t, plan):
        yield replace(row, measured=replace(row.measured, events=round(hubs * copies)))


def _percolation_rows(drawn: Hoad, copies: int, t: float | None, plan: Plan) -> Iterator[Row]:
    model, critical = _copied(drawn, copies), numerics.percolation_time(drawn)
    above = t if t and 2 <= t / critical.value <= 10 else _rounded(drawn, ABOVE * critical.value)
    below = BELOW * critical.value
    below = math.floor(below) if drawn.clock == "discrete" else _rounded(drawn, below)
    n, giant = model.n or 0, numerics.giant_component(drawn, t=above)

    def make(seed: int) -> tuple[Groups, np.ndarray, np.ndarray]:
        run = sim.simulate(model, above, seed=seed)
        curve = measure.percolation_curve(run, t=[below, above])
        return run, curve["giant_component"].to_numpy(), curve["mean_component_size"].to_numpy()

    ratio = numerics.branching_ratio(drawn, t=above)
    checks = [
        Check(f"branching ratio, T = {above:g}", "branching_ratio", ratio, lambda run: walk_growth(run[0])),
        Check(f"giant component, T = {above:g}", "giant_component", giant, lambda run: (run[1][1] * n, n)),
    ]
    if below:  # no component is giant yet, so the largest counts too
        size, formula = (layer.mean_component_size(drawn, t=below) for layer in (numerics, theory))
        statistic = lambda run: (run[2][0] * (1 - run[1][0]) + run[1][0] ** 2 * n, 1)  # noqa: E731
        checks.append(Check(f"mean component size, T = {below:g}", "mean_component_size", size, statistic, formula))
    if (1 - giant.value) * n > 1000:
        size = numerics.mean_component_size(drawn, t=above)
        checks.append(Check(f"mean component size, T = {above:g}", "mean_component_size", size, lambda r: (r[2][1], 1)))
    growth, largest, *sizes = plan.part(0).rows(make, checks)

    matrix = theory.branching_matrix(drawn, t=above)
    eigenvalue = float(np.linalg.eigvals(np.array(matrix, float)).real.max())
    functions = (*growth.functions, "theory.branching_ratio", "theory.branching_matrix")
    yield replace(growth, functions=functions, formula=matrix, formula_value=eigenvalue)
    yield _with_equations(largest, drawn, above)
    yield from sizes

    found = _threshold(drawn, above, growth.measured)
    yield compared("percolation time", "percolation_time", critical, found, theory.percolation_time(drawn), "exact")
    formula = theory.percolation_time(drawn, correlated=False) if len(drawn.orders) == 1 else None
    uncorrelated = numerics.percolation_time(drawn, correlated=False)
    yield compared("uncorrelated percolation time", "percolation_time", uncorrelated, found, formula, "approximate")
    if drawn.orders != [1]:
        yield _first_order_row(drawn, copies, found, plan.part(1))


def _threshold(drawn: Hoad, t: float, growth: Estimate) -> Estimate:
    """The percolation time that a branching ratio at time `t` implies.

    Dividing all activities by the ratio makes `t` critical. On the continuous clock that multiplies the
    percolation time by the ratio. On the discrete one the factor differs a little, and is the formula's.
    """
    factor = growth.value
    if drawn.clock == "discrete" and growth.value > 1:
        thinned = numerics.percolation_time(_copied(drawn, 1, 1 / growth.value))
        factor = thinned.value / numerics.percolation_time(drawn).value
    value = t / (factor or math.nan)
    return replace(growth, value=value, error=value * growth.error / (growth.value or 1))


def _first_order_row(drawn: Hoad, copies: int, own: Estimate, plan: Plan) -> Row:
    flat = drawn.first_order()
    t = ABOVE * numerics.percolation_time(flat).value
    model = _copied(flat, max(copies, plan.copies(flat.n or 0, _hubs(flat))))
    (growth,) = plan.measure(lambda seed: sim.simulate(model, t, seed=seed), [walk_growth])
    first = _threshold(flat, t, growth)
    value = first.value / own.value
    measured = replace(own, value=value, error=value * math.hypot(first.error / first.value, own.error / own.value))
    predicted, formula = numerics.first_order_ratio(drawn), theory.first_order_ratio(drawn)
    return compared("first-order ratio T(1)/T(m)", "first_order_ratio", predicted, measured, formula, "exact")


def _with_equations(row: Row, drawn: Hoad, t: float) -> Row:
    """The row with the value that iterating the equations from 0 gives, where they are short sums."""
    if len(drawn.orders) > 1 or len(drawn.laws[drawn.orders[0]].atoms[0]) > FEW_TERMS / 4 or t > 1000:
        return row
    equations = theory.giant_component_equations(drawn, t=t)
    step = sp.lambdify([equation.lhs for equation in equations], [equation.rhs for equation in equations], "math")
    values = [0.0, 0.0]
    for _ in range(1000):
        values = step(*values)
    functions = (*row.functions, "theory.giant_component_equations")
    return replace(row, functions=functions, formula=sp.Tuple(*equations), formula_value=1 - values[0])
