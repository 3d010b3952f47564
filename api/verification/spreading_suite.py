"""The spreading part of the package's own check. Each run has a network of its own."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter

import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp

from hypertempo import sim
from hypertempo.core import symbols
from hypertempo.core.contagion import Contagion
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad
from hypertempo.core.seeds import random_stream
from hypertempo.sim.repeated_runs import Plan, Statistic
from hypertempo.verification.checks import Check, Group, PendingRow, calls, run_checks

CLASSES = np.repeat([0.05, 0.5], [9, 1])
GROUPS_PER_TIME = CLASSES.mean()  # for each node


def spreading_suite(thorough: bool) -> Iterator[Group]:
    """Threshold, final size and bistability, or if `thorough` the first two for three orders."""
    for order in (1, 2, 3) if thorough else (2,):
        yield f"SIS on HOAD m={order}, two classes", partial(_threshold_rows, order)
        yield f"SIR on HOAD m={order}, two classes", partial(_outbreak_rows, order)
    yield "group contagion on HOAD m=2, two classes", _bistable_rows
    yield "group contagion on HOAD m=2, equal activities", _jump_rows


def _threshold_rows(order: int, plan: Plan) -> list[PendingRow]:
    """While few are infectious, they grow at the rate ``beta / threshold - mu``."""
    model, mu = Hoad({order: np.tile(CLASSES, 20_000)}), {1: 0.27, 2: 0.67, 3: 1.25}[order]
    early, late = 3 / mu, 6 / mu

    def outbreaks(seed: int) -> sim.Outbreaks:
        record = sim.simulate(model, late, seed=seed)
        return sim.spread(record, Contagion(1, mu, "sis"), infected=1e-3, runs=20, t=[early, late], seed=seed)

    def threshold(before: float, after: float) -> float:
        return 1 / (mu + np.log(after / before) / (late - early))

    statistic = Statistic(lambda runs: runs.prevalence.value, threshold, bias=0.007)  # 0.1% are not susceptible
    check = Check("epidemic threshold", calls("epidemic_threshold", model), statistic)
    return run_checks(outbreaks, [check], plan, 2e5 * GROUPS_PER_TIME * late)


def _outbreak_rows(order: int, plan: Plan) -> list[PendingRow]:
    model, process = Hoad({order: np.tile(CLASSES, 3000)}), Contagion(1.8 / order / (order + 1), 0.1)
    infected, midway, over = 0.05, 25, 200

    def outbreak(seed: int) -> sim.Outbreaks:
        return sim.spread(sim.stream(model, over, seed=seed), process, infected=infected, runs=1, t=midway, seed=seed)

    def solved(equations: list[sp.Eq]) -> float:
        hazard, ds, di, rho, theta, _, size = equations
        formulas = sp.Tuple(ds.rhs, di.rhs, size.rhs).subs(*hazard.args).subs([rho.args, theta.args])
        (activity,) = formulas.free_symbols - {symbols.t}
        evaluate = sp.lambdify((activity, ds.lhs.expr, di.lhs.expr), formulas, "numpy")
        start = np.repeat([1 - infected, infected], len(CLASSES))
        course = solve_ivp(lambda t, y: np.ravel(evaluate(CLASSES, *y.reshape(2, -1))[:2]), (0, over), start, rtol=1e-8)
        return evaluate(CLASSES, *course.y[:, -1].reshape(2, -1))[2]

    equations = calls("epidemic_equations", model, process, then=solved)
    size = calls("outbreak_size", model, process, infected=infected)
    prevalence = calls("prevalence", model, process, infected=infected, t=midway)
    checks = [
        Check("final size", equations + size, lambda run: run.sizes[0]),
        Check(f"prevalence at t = {midway}", prevalence, lambda run: run.infectious[0, 0]),
    ]
    return run_checks(outbreak, checks, plan, 3e4 * GROUPS_PER_TIME * over)


def _group_contagion(mu: float, one: float, two: float) -> Contagion:
    return Contagion(mu=mu, kind="sis", rule=lambda infectious, size: one if infectious == 1 else two)


def _late_prevalence(record: Groups, process: Contagion, seed: int) -> float:
    """The mean over the last third of a run in which everyone starts infectious."""
    t = record.span * np.linspace(2 / 3, 1, 20)
    return sim.spread(record, process, infected=1.0, runs=1, t=t, seed=seed).infectious.mean()


def _bistable_rows(plan: Plan) -> list[PendingRow]:
    model, t_max, process = Hoad({2: np.tile(CLASSES, 700)}), 600, _group_contagion(0.07, 0.05, 1)

    def branch(seed: int) -> tuple[float, float]:
        """The upper branch where few nodes would die out, and by bisection the mu at which it ends."""
        record = sim.simulate(model, t_max, seed=seed)
        low, high = 0.05 + 0.02 * random_stream(seed).random(), 0.13
        for _ in range(6):
            middle = (low + high) / 2
            if _late_prevalence(record, _group_contagion(middle, 0.05, 1), seed) > 0.1:
                low = middle
            else:
                high = middle
        return _late_prevalence(record, process, seed), (low + high) / 2

    upper = calls("endemic_state", model, process, then=itemgetter(2))
    end = calls("bistable_range", model, process, then=lambda found: found.entry((0, 1)))
    checks = [
        Check("upper branch in the bistable range", upper, itemgetter(0)),
        Check("mu at the end of the upper branch", end, Statistic(itemgetter(1), bias=0.01)),  # the collapse is slow
    ]
    return run_checks(branch, checks, plan, 7000 * GROUPS_PER_TIME * t_max)


def _jump_rows(plan: Plan) -> list[PendingRow]:
    """At the threshold of m = 2, the susceptible share of the upper branch is the inverse of the ratio."""
    model, process = Hoad({2: 1}, n=10_000), _group_contagion(0.6, 0.1, 0.8)

    def susceptible(seed: int) -> float:
        return 1 - _late_prevalence(sim.simulate(model, 30, seed=seed), process, seed)

    statistic = Statistic(float, lambda share: 1 / share)
    check = Check("discontinuity ratio", calls("discontinuity_ratio", model, process), statistic)
    return run_checks(susceptible, [check], plan, 3e5)
