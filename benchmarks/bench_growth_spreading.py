"""How spreading grows with the record and the population."""

from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np

import hypertempo as ht
from benchmarks.bench_growth_api import drawn
from benchmarks.growth import Case, command, measure_growth
from benchmarks.harness import Result
from hypertempo import numerics, plot, sim, theory

LAW = ht.laws.PowerLaw(2.25, 0.02, 2)
SIR, SIS = ht.Contagion(0.3, 0.1), ht.Contagion(0.3, 0.1, "sis")
BY_GROUPS = ht.Contagion(mu=0.06, kind="sis", rule=lambda infectious, size: 0.05 if infectious == 1 else 1)

Job = Callable[[], Any]


def on_groups(nodes: int) -> Job:
    model = ht.Hoad({2: LAW}, n=nodes)
    record = sim.simulate(model, 100, seed=0)
    return drawn(lambda ax: plot.prevalence(sim.spread(record, SIS, infected=0.01, runs=3, seed=0), model, ax=ax))


def on_contacts(nodes: int) -> Job:
    model = ht.Pithon(nx.barabasi_albert_graph(nodes, 3, seed=0), alpha=0.2, tau=5, sigma=0.5)
    record = sim.simulate(model, 100, seed=0)
    return lambda: sim.spread(record, SIS, infected=0.01, runs=3, seed=0).final_size


def solved(nodes: int) -> Job:
    rng = np.random.default_rng(0)
    model = ht.Hoad({1: LAW.sample(nodes, rng) / 10, 2: LAW.sample(nodes, rng)})
    return lambda: (
        numerics.outbreak_size(model, SIR),
        numerics.prevalence(model, SIS, t=np.arange(100)),
        numerics.endemic_state(model, BY_GROUPS),
        numerics.bistable_range(model, BY_GROUPS),
    )


def formulas(orders: int) -> Job:
    model = ht.Hoad(dict.fromkeys(range(1, orders + 1), 0.1))
    return lambda: (
        theory.epidemic_threshold(model),
        theory.epidemic_equations(model, SIR),
        theory.discontinuity_ratio(model, BY_GROUPS),
    )


def spread_command(nodes: int) -> Job:
    return command("spread", "exponential:0.1", "--beta", 0.3, "--mu", 0.1, "--nodes", nodes)


NUMBERS = "numerics.outbreak_size", "numerics.prevalence", "numerics.endemic_state", "numerics.bistable_range"
FORMULAS = "theory.epidemic_threshold", "theory.epidemic_equations", "theory.discontinuity_ratio"
CASES = [
    Case(("sim.spread", "plot.prevalence"), "SIS in groups, n nodes", 1000, 50_000, on_groups),
    Case(("sim.spread",), "SIS along contacts, scale-free, n nodes", 100, 3000, on_contacts),
    Case(NUMBERS, "two arrays, n nodes", 100, 3000, solved),
    Case(FORMULAS, "n orders", 2, 5, formulas, growth=100),
    Case(("hypertempo spread",), "a law, n nodes", 1000, 10_000, spread_command),
]


def run() -> Iterator[Result]:
    yield from measure_growth(CASES)
