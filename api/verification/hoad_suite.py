"""The hidden-variable and HOAD part of the package's own check."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from hypertempo import numerics, sim, theory
from hypertempo.core import laws
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.hoad import CLOCKS, Hoad
from hypertempo.verification.hidden import verify_hidden
from hypertempo.verification.hoad import verify_hoad
from hypertempo.verification.hoad_degrees import Degrees
from hypertempo.verification.hoad_runs import Check, Plan, compared, walk_growth
from hypertempo.verification.report import Row

ORDERS = (1, 2, 5)
TWO_CLASSES = np.repeat([0.002, 0.2], [49, 1])
LAWS = {"exponential": laws.Exponential(0.01), "power law": laws.PowerLaw(2.25, 0.005, 1)}
N = 2000


def hoad_rows(*, thorough: bool, seed: int) -> Iterator[Row]:
    """Every formula once, or if `thorough` for three orders, both clocks, and light and heavy tails."""
    plan = Plan(seed, 2.5 if thorough else 0.5)
    for i, (name, model) in enumerate(_models(thorough)):
        verify: Any = verify_hoad if isinstance(model, Hoad) else verify_hidden
        for row in verify(model, seed=plan.part(0, i).seed, effort=plan.effort):
            yield replace(row, quantity=f"{name}: {row.quantity}")
    for order in ORDERS if thorough else (2,):
        yield from _configuration_rows(order, plan.part(1, order))
        yield _peak_row(order, plan.part(2, order))
    yield from _dense_rows(plan.part(3))


def _models(thorough: bool) -> Iterator[tuple[str, Hoad | HiddenVariables]]:
    yield "HOAD m=2, two classes, discrete", Hoad({2: TWO_CLASSES}, clock="discrete")
    yield "product kernel m=2", HiddenVariables.product(2, laws.Discrete([1, 4], [3, 1]), 1 / N**2, N)
    if not thorough:
        yield "HOAD m=1, exponential, continuous", Hoad({1: LAWS["exponential"]})
        return
    for order in ORDERS:
        for clock in CLOCKS:
            for name, law in LAWS.items():
                yield f"HOAD m={order}, {name}, {clock}", Hoad({order: law}, clock=clock)
    for clock in CLOCKS:
        yield f"HOAD m=1 and 3, correlated, {clock}", Hoad({1: TWO_CLASSES, 3: TWO_CLASSES / 2}, clock=clock)
    yield "uniform kernel m=5", HiddenVariables.uniform(5, 3 / candidate_sets(N, 5), N)
    yield "product kernel m=1, power law", HiddenVariables.product(1, laws.PowerLaw(2.5, 1, 20), 0.6 / N, N)
    yield "distance kernel m=1", HiddenVariables(1, laws.Uniform(), lambda x, y: 8 * sp.exp(-3 * abs(x - y)) / N, N)


def _configuration_rows(order: int, plan: Plan) -> Iterator[Row]:
    """The thresholds from degrees, on nodes of degree 2 and 6 that hold half of the stubs each."""
    degrees = np.repeat([2, 6], [18_000, 6000])
    assortative = {2: {2: 0.75, 6: 0.25}, 6: {2: 0.25, 6: 0.75}}
    cases: list[tuple[str, str, Any, Any]] = [
        ("P(k)", "degree_branching_ratio", {2: 3, 6: 1}, None),
        ("P(k'|k)", "conditional_branching_ratio", assortative, assortative),
    ]
    for i, (source, name, given, conditional) in enumerate(cases):
        predicted, formula = (getattr(layer, name)(given, order) for layer in (numerics, theory))
        quantity = f"configuration model m={order}: branching ratio from {source}"
        yield from plan.part(i).rows(
            lambda seed, c=conditional: sim.configuration_model(degrees, order, conditional=c, seed=seed),  # type: ignore[misc]
            [Check(quantity, name, predicted, walk_growth, formula)],
        )


def _peak_row(order: int, plan: Plan) -> Row:
    """The peak of the variance of component sizes, which a finite system reaches late."""
    activities = np.repeat([0.005, 0.05], [9, 1])

    def at_size(n: int, runs: int) -> Row:
        model = Hoad({order: np.tile(activities, n // len(activities))})
        measured = sim.percolation_time(model, runs=runs, seed=plan.part(n).seed, workers=1)
        quantity = f"HOAD m={order}, two classes: peak of the component variance, N = {n:,}"
        predicted, formula = numerics.percolation_time(model), theory.percolation_time(model)
        return compared(quantity, "percolation_time", predicted, measured, formula, "asymptotic")

    return replace(at_size(100_000, plan.runs), far=at_size(1000, 8 * plan.runs))


def _dense_rows(plan: Plan) -> Iterator[Row]:
    """The general generating function, where the sparse one is far off."""
    values = np.repeat([0.0, 1.0], [990, 10])
    model = HiddenVariables(1, values, lambda x, y: sp.Rational(1, 1000) + 3 * (x + y) / 10)
    predicted, formula = (layer.propagator_generating_function(model, 0, z=0.5) for layer in (numerics, theory))

    def statistic(run: Degrees) -> tuple[float, float]:
        return (0.5 ** run.own[values == 0]).sum(), np.sum(values == 0)

    check = Check("dense kernel m=1: <0.5^k> at h = 0", "propagator_generating_function", predicted, statistic, formula)
    plan = replace(plan, effort=16 * plan.effort)  # the runs are small
    yield from plan.rows(lambda seed: Degrees(sim.simulate(model, seed=seed), 1), [check])
