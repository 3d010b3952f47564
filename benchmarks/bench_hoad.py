"""HOAD: generation, the percolation curve, the largest size, static samples and ensembles."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

import hypertempo as ht
from benchmarks.harness import Result, timed
from hypertempo import measure, sim

Job = Callable[[], Any]

ORDER, MEAN_ACTIVITY = 2, 0.01


def model_of(n: int, clock: str = "continuous") -> ht.Hoad:
    return ht.Hoad({ORDER: np.random.default_rng(0).uniform(0, 2 * MEAN_ACTIVITY, n)}, clock=clock)


def generation(n: int, steps: int, clock: str) -> Job:
    model = model_of(n, clock)
    sim.simulate(model, 1, seed=0)
    return lambda: len(sim.simulate(model, steps, seed=0))


def general_generation(variant: str) -> Job:
    options = {
        "attractiveness": {"attractiveness": ht.laws.Exponential(1)},
        "a rhythm": {"rhythm": 1 + sp.sin(ht.symbols.t / 100)},
        "gamma waits": {"clock": ht.clocks.Renewal.gamma(0.25)},
        "Lomax waits in equilibrium": {"clock": ht.clocks.Renewal.lomax(2.5, "equilibrium")},
    }
    model = model_of(10_000).at(**options[variant])
    sim.simulate(model, 1, seed=0)
    return lambda: len(sim.simulate(model, 10_000, seed=0))


def hypergraphx_generation(n: int, steps: int) -> Job:
    from hypergraphx.generation import HOADmodel

    activities = {ORDER: model_of(n).activities()}
    return lambda: len(HOADmodel(n, activities, time=steps, seed=0).get_edges())


def curve(n: int, t_max: float) -> Job:
    run = sim.simulate(model_of(n), t_max, seed=0)
    measure.percolation_curve(run.between(0, 1))
    return lambda: measure.percolation_curve(run)["giant_component"][-1]


def scipy_last_point(n: int, t_max: float) -> Job:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = sim.simulate(model_of(n), t_max, seed=0).members.reshape(-1, ORDER + 1)

    def job() -> float:
        star = np.repeat(rows[:, 0], ORDER), rows[:, 1:].ravel()
        _, labels = connected_components(coo_array((np.ones(len(star[0])), star), shape=(n, n)), directed=False)
        return np.bincount(labels).max() / n

    return job


def largest(n: int) -> Job:
    model = ht.Hoad({ORDER: ht.laws.PowerLaw(2.25, 1e-3, 1)}, n=n)
    measure.percolation_curve(sim.simulate(model.at(n=10), 1, seed=0))

    def job() -> int:
        run = sim.simulate(model, 1 / float(model.laws[ORDER].moment(1)), seed=0)
        measure.percolation_curve(run)
        measure.degree_distribution(run)
        return len(run)

    return job


def static_sample(n: int, order: int) -> Job:
    law = ht.laws.PowerLaw(2.5, 1, 100)
    scale = (order + 1) / (math.comb(n - 1, order) * float(law.moment(1)) ** (order + 1))
    model = ht.HiddenVariables.product(order, law, scale, n)
    sim.simulate(ht.HiddenVariables.uniform(1, 0.5, 5), seed=0)
    return lambda: len(sim.simulate(model, seed=0))


def short_runs(runs: int, workers: int | None) -> Job:
    model = model_of(100)
    measure.giant_component(sim.simulate(model, 1, seed=0))
    return lambda: sim.ensemble(model, measure.giant_component, runs=runs, t_max=30, seed=0, workers=workers).mean()


def run() -> Iterator[Result]:
    peer = timed(hypergraphx_generation, 10_000, 500, repeat=2)
    peer_rate = peer.value / peer.cpu
    for clock in ("discrete", "continuous"):
        ours = timed(generation, 10_000, 10_000, clock, repeat=5)
        ratio = ours.value / ours.cpu / peer_rate
        yield Result(
            f"Generate 10^6 hyperlinks on 10^4 nodes, {clock} clock",
            f"{ours.value / ours.cpu:.2g} a second ({ratio:.0f}x)",
            f"HypergraphX {peer_rate:.2g} a second",
            "500x",
            ratio >= 500,
        )
    for variant in ("attractiveness", "a rhythm", "gamma waits", "Lomax waits in equilibrium"):
        ours = timed(general_generation, variant, repeat=5)
        yield Result(f"Generate 10^6 hyperlinks on 10^4 nodes, with {variant}", f"{ours.value / ours.cpu:.2g} a second")
    for n, t_max in ((10**6, 100), (10**5, 1000)):
        ours, peer = timed(curve, n, t_max), timed(scipy_last_point, n, t_max)
        assert ours.value == peer.value
        yield Result(
            f"All of S(T), 10^6 hyperlinks on {n:,} nodes",
            f"{ours.cpu:.3f} s",
            f"SciPy, last point only {peer.cpu:.3f} s",
            "half the time",
            ours.cpu <= peer.cpu / 2,
        )
    ours = timed(largest, 10**7, repeat=1)
    yield Result(
        f"10^7 nodes and {ours.value:.2g} hyperlinks: generate, S(T) and P(k)",
        f"{ours.cpu:.1f} s, {ours.megabytes:,.0f} MB",
        target="2 GB",
        met=ours.megabytes <= 2000,
    )
    for order in (1, 5):
        ours = timed(static_sample, 10**6, order, repeat=1)
        yield Result(f"Fitness kernel of order {order}, 10^6 nodes, {ours.value:.2g} hyperlinks", f"{ours.cpu:.1f} s")
    one, every = timed(short_runs, 20_000, 1, repeat=1), timed(short_runs, 20_000, None, repeat=1)
    assert one.value == every.value
    yield Result(
        "Ensemble of 20,000 runs on 100 nodes",
        f"{every.wall:.1f} s on all cores, {one.wall:.1f} s on one",
        target="no slower",
        met=every.wall <= one.wall,
    )
