"""HOAD: generation, the percolation curve, the largest size, static samples and ensembles.

In generation both sides make the times in rising order, the initiators, and the members of each group, which are
distinct. Ours also makes the offsets of the groups, and wraps all in a record.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

import hypertempo as ht
from benchmarks.harness import Result, Timing, timed
from hypertempo import measure, sim

Job = Callable[[], Any]
Firings = tuple[np.ndarray, np.ndarray]

ORDER, MEAN_ACTIVITY = 2, 0.01
NODES, T_MAX = 10_000, 10_000
# Each model's options, and its target as a multiple of NumPy's speed on the plain model.
VARIANTS = {
    "a continuous clock": ({}, 4),
    "a discrete clock": ({"clock": "discrete"}, 4),
    "attractiveness": ({"attractiveness": ht.laws.Exponential(1)}, 2),
    "gamma waits": ({"clock": ht.clocks.Renewal.gamma(0.25)}, 2),
    "Lomax waits in equilibrium": ({"clock": ht.clocks.Renewal.lomax(2.5, "equilibrium")}, 2),
    "a rhythm": ({"rhythm": 1 + sp.sin(ht.symbols.t / 100)}, 2),
}


def model_of(n: int) -> ht.Hoad:
    return ht.Hoad({ORDER: np.random.default_rng(0).uniform(0, 2 * MEAN_ACTIVITY, n)})


def generation(variant: str) -> Job:
    model = model_of(NODES).at(**VARIANTS[variant][0])
    sim.simulate(model, 1, seed=0)
    return lambda: len(sim.simulate(model, T_MAX, seed=0))


def numpy_generation(variant: str) -> Job:
    activities = model_of(NODES).activities()
    firings, members = NUMPY_STEPS[variant]

    def job() -> int:
        rng = np.random.default_rng(0)
        _times, initiators = firings(activities, rng)
        return len(members(initiators.astype(np.int32), rng))

    return job


def poisson_firings(activities: np.ndarray, rng: np.random.Generator) -> Firings:
    initiators = np.repeat(np.arange(NODES), rng.poisson(activities * T_MAX))
    rng.shuffle(initiators)
    times = rng.uniform(0, T_MAX, len(initiators))
    times.sort()
    return times, initiators


def renewal_firings(activities: np.ndarray, first_waits: np.ndarray, draw: Callable[[Any], np.ndarray]) -> Firings:
    """Sixteen more waits at a time, for each node that has not reached the end."""
    nodes, upcoming, times, initiators = np.arange(NODES), first_waits / activities, [], []
    while len(nodes):
        later = upcoming[:, None] + np.cumsum(draw((len(nodes), 16)), axis=1) / activities[nodes, None]
        block = np.column_stack((upcoming, later[:, :-1]))
        due, running = block < T_MAX, later[:, -1] < T_MAX
        times.append(block[due])
        initiators.append(np.repeat(nodes, due.sum(axis=1)))
        nodes, upcoming = nodes[running], later[running, -1]
    time = np.concatenate(times)
    order = np.argsort(time)
    return time[order], np.concatenate(initiators)[order]


def gamma_firings(activities: np.ndarray, rng: np.random.Generator) -> Firings:
    return renewal_firings(activities, rng.gamma(0.25, 4, NODES), lambda shape: rng.gamma(0.25, 4, shape))


def lomax_firings(activities: np.ndarray, rng: np.random.Generator) -> Firings:
    def lomax(shape: Any, exponent: float = 2.5) -> np.ndarray:
        return 1.5 * np.expm1(rng.standard_exponential(shape) / exponent)

    return renewal_firings(activities, lomax(NODES, 1.5), lomax)  # the first wait has an exponent less by 1


def uniform_members(initiators: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    first = rng.integers(NODES - 1, size=len(initiators), dtype=np.int32)
    second = rng.integers(NODES - 2, size=len(initiators), dtype=np.int32)
    second += second >= first
    first += first >= initiators
    second += second >= initiators
    return np.column_stack((initiators, first, second))


def attractive_members(initiators: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shuffled multinomial draw, which is much faster than `rng.choice`, and redraws of the repeats."""
    shares = rng.dirichlet(np.ones(NODES))
    others = np.repeat(np.arange(NODES), rng.multinomial(ORDER * len(initiators), shares))
    rng.shuffle(others)
    first, second = others.astype(np.int32).reshape(ORDER, -1)
    while len(repeats := np.flatnonzero(first == initiators)):
        first[repeats] = rng.choice(NODES, len(repeats), p=shares)
    while len(repeats := np.flatnonzero((second == initiators) | (second == first))):
        second[repeats] = rng.choice(NODES, len(repeats), p=shares)
    return np.column_stack((initiators, first, second))


NUMPY_STEPS = {
    "plain": (poisson_firings, uniform_members),
    "attractiveness": (poisson_firings, attractive_members),
    "gamma waits": (gamma_firings, uniform_members),
    "Lomax waits in equilibrium": (lomax_firings, uniform_members),
}


def block_model(n: int, peer: bool) -> Job:
    """Two equal blocks, and about n groups of three, most of them within a block."""
    within, between = 12 / n**2, 4 / n**2
    if peer:
        import xgi

        chances = np.full((2, 2, 2), between)
        chances[0, 0, 0] = chances[1, 1, 1] = within
        return lambda: xgi.uniform_HSBM(n, 3, chances / 6, [n // 2] * 2, seed=0).num_edges  # it tries each set 3! times

    def kernel(x: sp.Expr, y: sp.Expr, z: sp.Expr) -> sp.Expr:
        return sp.Piecewise((within, sp.Eq(x, y) & sp.Eq(y, z)), (between, True))

    model = ht.HiddenVariables(2, np.arange(n) % 2, kernel)
    sim.simulate(model, seed=0)
    return lambda: len(sim.simulate(model, seed=0))


def xgi_fitness_model(n: int, order: int) -> Job:
    import xgi

    fitness = np.random.default_rng(0).pareto(1.5, n).clip(max=99) + 1
    degrees, sizes = dict(enumerate(fitness * (order + 1) / fitness.mean())), dict.fromkeys(range(n), order + 1)
    warnings.simplefilter("ignore")  # that the two totals differ, by rounding
    return lambda: xgi.chung_lu_hypergraph(degrees, sizes, seed=0).num_edges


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


def beside(job: str, ours: Timing, name: str, peer: Timing, target: int) -> Result:
    """Hyperlinks per CPU second."""
    rate, peer_rate = ours.value / ours.cpu, peer.value / peer.cpu
    found = f"{rate:.2g} a second ({rate / peer_rate:.1f}x)"
    return Result(job, found, f"{name} {peer_rate:.2g} a second", f"{target}x", rate >= target * peer_rate)


def run() -> Iterator[Result]:
    plain = timed(numpy_generation, "plain", repeat=10)
    for variant, (_, target) in VARIANTS.items():
        job, ours = f"Generate 10^6 hyperlinks on 10^4 nodes, with {variant}", timed(generation, variant, repeat=10)
        yield beside(job, ours, "NumPy, plain model", plain, target)
        if variant in NUMPY_STEPS:
            yield beside(job, ours, "NumPy, same model", timed(numpy_generation, variant, repeat=10), target)
    ours, peer = timed(block_model, 200_000, False), timed(block_model, 200_000, True)
    yield beside("Two blocks at order 2, 2·10^5 nodes", ours, "XGI uniform_HSBM", peer, 10)
    ours, peer = timed(static_sample, 200_000, 2), timed(xgi_fitness_model, 200_000, 2)
    yield beside("Fitness kernel of order 2, 2·10^5 nodes", ours, "XGI chung_lu_hypergraph", peer, 10)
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
