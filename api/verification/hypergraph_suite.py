"""The hidden-variable and HOAD part of the package's own check."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from hypertempo import numerics, sim
from hypertempo.core import laws, symbols
from hypertempo.core.clocks import CLOCKS, Renewal
from hypertempo.core.configuration import Configuration
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.hoad import Hoad
from hypertempo.sim.populations import Band, Degrees, branching
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import Check, Group, PendingRow, calls, converging, run_checks
from hypertempo.verification.components import component_rows
from hypertempo.verification.degrees import mean, total_checks
from hypertempo.verification.hoad import many_nodes, percolation_rows
from hypertempo.verification.models import HYPERGRAPH_ROWS

ORDERS = (1, 2, 5)
TWO_CLASSES = np.repeat([0.005, 0.3], [14, 1])  # the discrete clock delays their percolation by 8%
LAWS = {"exponential": laws.Exponential(0.01), "power law": laws.PowerLaw(2.25, 0.001, 0.2)}
N = 50_000


def hypergraph_suite(thorough: bool) -> Iterator[Group]:
    """Every formula once, or if `thorough` for three orders, both clocks, and light and heavy tails."""
    for name, model in _models(thorough):
        yield name, partial(_model_rows, model)
    for order in ORDERS if thorough else (2,):
        yield f"HOAD m={order}, equal activities", partial(_uncorrelated_hoad_rows, Hoad({order: 0.01}))
        yield f"configuration model m={order}", partial(_configuration_rows, order)
    model = HiddenVariables.product(2, laws.Discrete([1, 4], [3, 1]), 1 / N**2, N)
    yield "product kernel m=2", lambda plan: _all_exact(_model_rows(model, plan))
    yield "dense kernel m=1", _dense_rows
    yield "two blocks, m=1 and 2", partial(_model_rows, _blocks())
    activities = np.tile(TWO_CLASSES, 2000)
    yield "HOAD m=1 and 2, correlated", partial(_total_rows, Hoad({1: activities, 2: activities / 2}), 30)
    if thorough:
        dense = HiddenVariables.product(2, laws.Discrete([1, 3]), 1e-3, 60)
        yield "dense kernel m=2", partial(_total_rows, dense, None, depth=1)
    for order, clock, law in product(ORDERS, CLOCKS, LAWS) if thorough else [(1, "continuous", "exponential")]:
        yield f"HOAD m={order}, {law}, {clock}", partial(_large_degree_rows, Hoad({order: LAWS[law]}, clock=clock))
    for name, each, t in (
        ("groups of 2 and 3", Configuration({1: 3, 2: 1, 3: 1}, {2: 1, 3: 1}, N), None),
        ("additive kernel m=2", HiddenVariables.additive(2, laws.Exponential(1), 0.6 / N**2, N), None),
        ("HOAD m=2, exponential", Hoad({2: LAWS["exponential"]}, N), 30),
    ):
        yield f"components, {name}", partial(component_rows, each, each, t, depth=4)
    yield "configuration model, groups of 2 and 4", _mixed_size_rows


def _models(thorough: bool) -> Iterator[tuple[str, Hoad | HiddenVariables]]:
    yield "HOAD m=2, two classes, discrete", Hoad({2: TWO_CLASSES}, clock="discrete")
    attractive = Hoad({2: np.repeat([0.01, 0.2], [9, 1])}, attractiveness=np.repeat([1, 4, 0.5], [6, 3, 1]))
    yield "HOAD m=2, attractiveness, growth", attractive.at(rhythm=symbols.t)
    yield "HOAD m=2, gamma waits", Hoad({2: 0.01}, clock=Renewal.gamma(0.5))
    if not thorough:
        yield "HOAD m=1, exponential, continuous", Hoad({1: LAWS["exponential"]})
        return
    for order, clock, name in product(ORDERS, CLOCKS, LAWS):
        yield f"HOAD m={order}, {name}, {clock}", Hoad({order: LAWS[name]}, clock=clock)
    for clock in CLOCKS:
        yield f"HOAD m=1 and 3, correlated, {clock}", Hoad({1: TWO_CLASSES, 3: TWO_CLASSES / 2}, clock=clock)
    yield "HOAD m=2, attractiveness", attractive
    for waits in (Renewal.gamma, Renewal.weibull, Renewal.lomax):
        yield f"HOAD m=2, {waits.__name__} waits in equilibrium", attractive.at(clock=waits(2.5, "equilibrium"))
    yield "uniform kernel m=5", HiddenVariables.uniform(5, 3 / candidate_sets(N, 5), N)
    yield "product kernel m=1, power law", HiddenVariables.product(1, laws.PowerLaw(2.5, 1, 20), 0.6 / N, N)
    yield "distance kernel m=1", HiddenVariables(1, laws.Uniform(), lambda x, y: 8 * sp.exp(-3 * abs(x - y)) / N, N)
    square = laws.Joint(laws.Uniform(), laws.Uniform())
    yield (
        "latent space m=1",
        HiddenVariables(1, square, lambda x, y: 8 * sp.exp(-3 * abs(x.a - y.a) - abs(x.b - y.b)) / N, N),
    )


def _blocks() -> HiddenVariables:
    """Pairs form mostly within a block, and triples by a fitness that depends on the block."""
    kernels = {
        1: lambda x, y: sp.Piecewise((3, sp.Eq(x.a, y.a)), (1, True)) / (2 * N),
        2: lambda x, y, z: x.b * y.b * z.b / (2 * N) ** 2,
    }
    return HiddenVariables(kernels, laws.Joint([(0, 1), (1, 2)], weights=[2, 1]), n=N)


def _total_rows(model: Hoad | HiddenVariables, t: int | None, plan: Plan, depth: int = 3) -> list[PendingRow]:
    return run_checks(partial(sim.simulate, model, t), total_checks(model, t, 3, layer="")[:depth], plan, model.n or 0)


def _mixed_size_rows(plan: Plan) -> list[PendingRow]:
    model = Configuration({1: 3, 2: 1, 3: 1, 5: 1}, {2: 1, 4: 1}, N // 5)
    ratio = Check("branching ratio", calls("theory.branching_ratio", model), branching())
    return run_checks(partial(sim.simulate, model), [*total_checks(model, None, 3, "theory."), ratio], plan, N / 5)


def _model_rows(model: Hoad | HiddenVariables, plan: Plan) -> list[PendingRow]:
    _, rows = HYPERGRAPH_ROWS[model.dynamics](model, None, plan)
    return rows


def _all_exact(rows: list[PendingRow]) -> list[PendingRow]:
    """For a model without degree correlations, which makes the approximations that ignore them exact."""

    def exact(row: PendingRow) -> PendingRow:
        return lambda: replace(row(), kind="exact")

    return list(map(exact, rows))


def _uncorrelated_hoad_rows(model: Hoad, plan: Plan) -> list[PendingRow]:
    return _all_exact(percolation_rows(model, many_nodes(model, plan), None, plan))


def _large_degree_rows(model: Hoad, plan: Plan) -> Iterator[PendingRow]:
    """The forms for large k, at the degree of a node of activity 0.02. Their gaps fall as 1/T."""
    rate = 0.02 + model.only_order() * float(model.law_of().moment(1))

    def expansion(name: str, t: int) -> Any:
        return calls(f"theory.{name}", model, t=t, asymptotic=True, then=lambda f: f.subs(symbols.k, round(rate * t)))

    def exact(name: str, t: int) -> Any:
        return getattr(numerics, name)(model, k=round(rate * t), t=t)

    for name in ("degree_distribution", "neighbour_degree"):
        quantity = f"{name} for large k, T from 2e4 to 2e5"
        yield converging(quantity, partial(expansion, name), partial(exact, name), (20_000, 200_000), rate=1)


def _configuration_rows(order: int, plan: Plan) -> Iterator[PendingRow]:
    """The thresholds from degrees, on nodes of degree 2 and 6 that hold half of the stubs each."""
    degrees = np.repeat([2, 6], [18_000, 6000])
    assortative = {2: {2: 0.75, 6: 0.25}, 6: {2: 0.25, 6: 0.75}}
    cases: list[tuple[str, Any, Any]] = [
        ("P(k)", calls("degree_branching_ratio", {2: 3, 6: 1}, order), None),
        ("P(k'|k)", calls("conditional_branching_ratio", assortative, order), assortative),
    ]
    for i, (source, routes, conditional) in enumerate(cases):
        check = Check(f"branching ratio from {source}", routes, branching())
        simulate = partial(sim.configuration_model, degrees, order, conditional=conditional)
        yield from run_checks(simulate, [check], plan.part(i), degrees.sum() / (order + 1))


def _dense_rows(plan: Plan) -> Iterator[PendingRow]:
    """The general generating function where the sparse one is far off, and the sparse one as its limit."""
    name, values = "propagator_generating_function", np.repeat([0.0, 1.0], [990, 10])

    def thinned(factor: float = 1) -> HiddenVariables:
        return HiddenVariables(1, values, lambda x, y: factor * (sp.Rational(1, 1000) + 3 * (x + y) / 10))

    model, band = thinned(), Band(0, 0, 0, 4, 4)
    check = Check("<0.5^k> at h = 0", calls(name, model, 0, z=0.5), lambda run: mean(0.5**run.of_band))
    yield from run_checks(lambda seed: Degrees(sim.simulate(model, seed=seed), band), [check], plan, len(values))
    yield converging(
        "its sparse form, the kernel times 0.1 to 0.01",
        lambda factor: calls(name, thinned(factor), 0, z=0.5, sparse=True),
        lambda factor: numerics.propagator_generating_function(thinned(factor), 0, z=0.5),
        (0.1, 0.01),
        rate=2,
    )
