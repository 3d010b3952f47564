"""HOAD, hidden variables and ensembles, on growing inputs."""

import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

import hypertempo as ht
from benchmarks.growth import Case, command, measure_growth
from benchmarks.harness import Result
from hypertempo import measure, numerics, sim, theory

Job = Callable[[], Any]

HEAVY = ht.laws.PowerLaw(2.25, 1e-3, 1)
OF_A_NODE = "expected_degree", "hidden_neighbour_degree"
OF_A_DEGREE = "degree_distribution", "neighbour_degree"
COMPONENTS = "giant_component", "mean_component_size"
THRESHOLDS = "percolation_time", "first_order_ratio"
FORMULAS = *OF_A_NODE, *OF_A_DEGREE, "propagator", "propagator_generating_function", "degree_moment"
ALL_ORDERS = *THRESHOLDS, "branching_ratio", "branching_matrix", "mean_component_size", "giant_component_equations"
MEASURES = "degrees", *OF_A_DEGREE, *COMPONENTS, "percolation_curve", "percolation_time"


def calls(layer: Any, names: tuple[str, ...], *arguments: Any, **options: Any) -> Job:
    return lambda: [getattr(layer, name)(*arguments, **options) for name in names]


def named(layer: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{layer}.{name}" for name in names)


def hubs(n: int) -> ht.Hoad:
    """Per-node activities with a heavy tail, correlated across three orders."""
    activities = HEAVY.sample(n, 0)
    return ht.Hoad({m: activities / m for m in (1, 2, 5)})


def fitness(n: int) -> ht.HiddenVariables:
    """A capped product kernel, which no moments average."""
    values = ht.laws.PowerLaw(2.5, 1, n**0.5).sample(n, 0)
    return ht.HiddenVariables(2, values, lambda x, y, z: sp.Min(1, x * y * z / n**2))


def degree_formulas(classes: int) -> Job:
    return calls(theory, FORMULAS, ht.Hoad({ht.symbols.m: ht.laws.Discrete(sp.symbols(f"a:{classes}", positive=True))}))


def percolation_formulas(orders: int) -> Job:
    return calls(theory, ALL_ORDERS, ht.Hoad({m: ht.laws.Discrete([0.01, 1 / m]) for m in range(1, orders + 1)}))


def from_degrees(n: int) -> Job:
    degrees = np.random.default_rng(0).zipf(2.2, n)
    jobs = [calls(layer, ("degree_branching_ratio",), degrees, 2) for layer in (theory, numerics)]
    return lambda: [job() for job in jobs]


def conditional(entries: int) -> Job:
    classes = range(1, math.isqrt(entries) + 1)
    table = {k: dict.fromkeys(classes, 1 / len(classes)) for k in classes}
    two = {2: {2: 0.5, 3: 0.5}, 3: {2: 0.5, 3: 0.5}}
    return lambda: (numerics.conditional_branching_ratio(table, 2), theory.conditional_branching_ratio(two, 2))


def long_tail(t: int) -> Job:
    model = ht.Hoad({2: HEAVY}, clock="discrete")
    return calls(numerics, (*OF_A_DEGREE, "log_degree_distribution"), model, t=t)


def static_numbers(n: int) -> Job:
    model = fitness(n)
    return lambda: (
        calls(numerics, (*OF_A_DEGREE, "degree_moment", "branching_ratio"), model)(),
        calls(numerics, OF_A_NODE, model, [1, 2, 5])(),
        numerics.propagator(model, 2, k=range(10)),
        numerics.propagator_generating_function(model, 2, z=0.5),
    )


def latent(n: int) -> ht.HiddenVariables:
    """Two orders on the unit square."""

    def near(*members: Any) -> sp.Expr:
        spread = sum((x.a - y.a) ** 2 + (x.b - y.b) ** 2 for x in members for y in members)
        return 20 * sp.exp(-2 * spread) / n ** (len(members) - 1)

    return ht.HiddenVariables({1: near, 2: near}, ht.laws.Joint(ht.laws.Uniform(), ht.laws.Uniform()), n=n)


def neighbours(n: int) -> Job:
    model = latent(n)
    return lambda: (
        theory.distinct_neighbours(hubs(n)),
        calls(numerics, ("distinct_neighbours", "branching_ratio", "degree_distribution"), model)(),
        measure.distinct_neighbours(sim.simulate(model, seed=0)),
    )


def components(n: int) -> Job:
    model = hubs(n)
    return lambda: (
        calls(numerics, THRESHOLDS, model)(),
        calls(numerics, COMPONENTS, model, t=[1, 30, 100])(),
        numerics.branching_ratio(model, t=30),
    )


def streamed(n: int) -> Job:
    return lambda: measure.degrees(sim.stream(hubs(n), 300, seed=0))


def static_sample(n: int) -> Job:
    model = fitness(n)
    return lambda: sim.simulate(model, seed=0)


def configuration(n: int) -> Job:
    degrees = np.full(n // 3 * 3, 2)
    degrees[0] += n // 9 * 3
    return lambda: sim.configuration_model(degrees, 2, seed=0)


def static_components(n: int) -> Job:
    kernel = ht.HiddenVariables(2, ht.laws.Exponential(1), lambda x, y, z: 8 / (1 + x + y + z) / n**2, n)
    return calls(numerics, COMPONENTS, kernel, keep_nodes=0.9)


def size_distributions(n: int) -> Job:
    model, s = ht.Configuration({1: 3, 3: 1}, {2: 1, 3: 1}, 100 * n), np.arange(1, n)
    return lambda: (
        theory.component_size_distribution(model, 6),
        numerics.component_size_distribution(model, s),
        measure.component_size_distribution(sim.simulate(model, seed=0), s, keep_nodes=0.5, seed=0),
    )


def fitted(n: int) -> Job:
    run = sim.simulate(hubs(n), 300, seed=0)
    return lambda: (ht.fit_hoad(run), ht.percolation_table(run, runs=0))


def short_runs(runs: int) -> Job:
    model = ht.Hoad({2: HEAVY}, n=100)
    return lambda: sim.ensemble(model, measure.giant_component, runs=runs, t_max=30, seed=0, workers=1).table()


def scaling(n: int) -> Job:
    model = ht.Hoad({2: ht.laws.Exponential(0.01)})
    return lambda: (
        sim.finite_size_scaling(model, [n // 27, n // 9, n // 3, n], runs=10, seed=0, workers=1),
        sim.percolation_time(model.at(n=n), method="giant", runs=10, seed=0, workers=1),
    )


def percolation_command(n: int) -> Job:
    folder = tempfile.TemporaryDirectory()
    ht.readwrite.write(sim.simulate(hubs(n), 300, seed=0), Path(folder.name, "groups.json"))
    return lambda: command("percolation", Path(folder.name, "groups.json"), "--runs", 3)()


NODE_NUMBERS = *FORMULAS, "branching_ratio"
NEIGHBOURS = "theory.distinct_neighbours", "numerics.distinct_neighbours", "measure.distinct_neighbours"
SCALING = "sim.percolation_time", "sim.finite_size_scaling", "measure.finite_size_scaling", "measure.variance_peak"
DISTRIBUTIONS = tuple(f"{layer}.component_size_distribution" for layer in ("theory", "numerics", "measure"))
CASES = [
    Case(named("theory", *FORMULAS), "HOAD, n symbolic activities", 2, 3, degree_formulas, growth=100),
    Case(named("theory", *ALL_ORDERS), "HOAD, n orders (n² covariances)", 1, 2, percolation_formulas, growth=100),
    Case(("theory.degree_branching_ratio", "numerics.degree_branching_ratio"), "n degrees", 100, 10**6, from_degrees),
    Case(
        ("theory.conditional_branching_ratio", "numerics.conditional_branching_ratio"),
        "n entries",
        100,
        30_000,
        conditional,
        growth=50,  # an eigenvalue of a matrix with n entries takes n**1.5
    ),
    Case(named("numerics", *OF_A_DEGREE, "log_degree_distribution"), "power law, n steps", 100, 3000, long_tail),
    Case(named("numerics", *NODE_NUMBERS), "capped fitness kernel, n nodes", 30, 10_000, static_numbers),
    Case(named("numerics", *THRESHOLDS, *COMPONENTS), "hubs in three orders, n nodes", 100, 30_000, components),
    Case(named("numerics", *COMPONENTS), "smooth kernel of order 2, n nodes", 100, 100_000, static_components),
    Case(DISTRIBUTIONS, "configuration model, sizes up to n", 10, 300, size_distributions),
    Case(NEIGHBOURS, "two orders on a square, n nodes", 1000, 30_000, neighbours),
    Case(("sim.stream",), "hubs in three orders, n nodes", 100, 100_000, streamed),
    Case(("sim.simulate",), "capped fitness kernel, n nodes", 100, 30_000, static_sample),
    Case(("sim.configuration_model",), "a hub in a third of the groups, n nodes", 100, 30_000, configuration),
    Case(
        ("sim.simulate", *named("measure", *MEASURES)),
        "hubs in three orders, n nodes",
        100,
        50_000,
        lambda n: lambda: calls(measure, MEASURES, sim.simulate(hubs(n), 300, seed=0))(),
    ),
    Case(("ht.fit_hoad", "ht.percolation_table"), "hubs in three orders, n nodes", 100, 30_000, fitted),
    Case(("sim.ensemble",), "n short runs", 10, 500, short_runs),
    Case(SCALING, "n nodes", 5000, 20_000, scaling),
    Case(("hypertempo percolation",), "HIF file, n nodes", 100, 5000, percolation_command),
]


def run() -> Iterator[Result]:
    return measure_growth(CASES)
