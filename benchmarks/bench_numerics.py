"""Numbers for PITHON, beside SciPy's sparse solver and beside forward simulation."""

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, bicgstab

import hypertempo as ht
from benchmarks.harness import Result, timed

ALPHA, TAU, SIGMA = 0.3, 60, 0.5
GRAPHS = {
    "K7": lambda: nx.complete_graph(7),
    "an irregular graph of 21 links": lambda: nx.gnm_random_graph(10, 21, seed=1),
    "24 links": lambda: nx.gnm_random_graph(10, 24, seed=1),
}
FITS = {"workplace": (1.389e-4, 21.5, 0.711), "malawi": (3.33e-3, 36.2, 0.586), "baboons": (3.31e-3, 18.7, 0.494)}
SIMULATED_INTERVALS = 10**7


def stationary(name: str) -> Callable[[], float]:
    ht.numerics.stationary(ht.Pithon(nx.path_graph(12), alpha=ALPHA, tau=TAU, sigma=SIGMA))
    return lambda: ht.numerics.stationary(ht.Pithon(GRAPHS[name](), alpha=ALPHA, tau=TAU, sigma=SIGMA))[-1]


def scipy_stationary(name: str) -> Callable[[], float]:
    """The transpose of Q straight into CSR, and BiCGSTAB with the diagonal as preconditioner."""

    def job() -> float:
        links = sorted(map(sorted, GRAPHS[name]().edges))
        size, masks = len(links), [0] * len(links)
        for i, j in combinations(range(size), 2):
            if set(links[i]) & set(links[j]):
                masks[i], masks[j] = masks[i] | 1 << j, masks[j] | 1 << i
        states = np.arange(2**size, dtype=np.int32)
        entries, leaving = np.empty((size + 1, len(states))), np.zeros(len(states))
        for bit, mask in enumerate(masks):
            up = (1 - SIGMA) * ALPHA + SIGMA * np.bitwise_count(states & mask) / mask.bit_count()
            entries[bit] = np.where(states >> bit & 1, up, 1 - up)
            leaving += 1 - entries[bit]
        entries[size] = -leaving
        columns = states[:, None] ^ np.append(1 << np.arange(size), 0).astype(np.int32)
        entries = entries.T.ravel()
        matrix = csr_array((entries, columns.ravel(), np.arange(0, entries.size + 1, size + 1, dtype=np.int32)))
        guess = ALPHA ** np.bitwise_count(states) * (1 - ALPHA) ** (size - np.bitwise_count(states))
        jacobi = LinearOperator(matrix.shape, lambda x: x / leaving, dtype=float)
        law = guess + bicgstab(matrix, -(matrix @ guess), rtol=1e-12, M=jacobi)[0]
        return law[-1] / law.sum()

    return job


def fitted(name: str) -> Any:
    alpha, tau, sigma = FITS[name]
    return ht.Pithon(ht.readwrite.dataset(name).network, alpha=alpha, tau=tau, sigma=sigma)


def every_triangle() -> Callable[[], float]:
    ht.numerics.activity(ht.Pithon(nx.lollipop_graph(4, 2), alpha=ALPHA, tau=TAU, sigma=SIGMA), order=2)
    model = fitted("malawi")

    def job() -> float:
        table = ht.numerics.per_simplex(model, order=2, method="moments")
        return (table["activity_error"] / table["activity"]).max()

    return job


def million_links() -> Callable[[], Any]:
    ht.numerics.activity(ht.Pithon(nx.wheel_graph(9), alpha=0.05, tau=TAU, sigma=0.8), order=2, method="walks")
    model = ht.Pithon(nx.watts_strogatz_graph(200_000, 10, 0.2, seed=0), alpha=0.05, tau=TAU, sigma=0.8)
    return lambda: ht.numerics.activity(model, order=2, rtol=0.01)


def unequal_links(order: int) -> Callable[[], Any]:
    """Activities over three orders of magnitude, time scales over one, and sigma up to 0.9."""

    def model(nodes: int) -> Any:
        draws = np.random.default_rng(0).random((3, 5 * nodes))
        alpha, tau, sigma = 0.3 * 1e-3 ** draws[0], TAU * 10 ** draws[1], 0.9 * draws[2]
        return ht.Pithon(nx.watts_strogatz_graph(nodes, 10, 0.2, seed=0), alpha=alpha, tau=tau, sigma=sigma)

    def job(model: Any) -> Any:
        return ht.numerics.per_simplex(model, order=1) if order == 1 else ht.numerics.activity(model, order=2)

    job(model(1000))
    return partial(job, model(200_000))


def walked(name: str) -> Callable[[], Any]:
    model = fitted(name)
    return lambda: ht.numerics.activity(model, order=3, resolution=20, rtol=0.02, method="walks")


def simulated(name: str) -> Callable[[], Any]:
    model = fitted(name)
    t_max = SIMULATED_INTERVALS * model.tau / (model.alpha * model.network.n_links)

    def job(t_max: float = t_max) -> Any:
        return ht.sim.statistics(model, t_max, orders=[3], seed=0, resolution=20).activity(order=3)

    job(t_max / 1000)
    return job


def run() -> Iterator[Result]:
    for name in list(GRAPHS)[:2]:
        ours, peer = timed(stationary, name, repeat=2), timed(scipy_stationary, name, repeat=2)
        assert math.isclose(ours.value, peer.value, rel_tol=1e-6)
        yield Result(
            f"Stationary law on {name}",
            f"{ours.wall:.2f} s, {ours.megabytes:.0f} MB",
            f"SciPy CSR and BiCGSTAB: {peer.wall:.2f} s, {peer.megabytes:.0f} MB",
            "2x, in a third of the memory",
            2 * ours.wall <= peer.wall and 3 * ours.megabytes <= peer.megabytes,
        )
    ours = timed(stationary, "24 links", repeat=1)
    text = f"{ours.wall:.1f} s, {ours.megabytes:.0f} MB"
    yield Result("Stationary law on 24 links", text, target="2 GB", met=ours.megabytes < 2000)
    ours = timed(million_links, repeat=1)  # once, so that listing the triangles counts
    yield Result("Mean triangle activity to 1%, 10^6 links", f"{ours.wall:.2f} s", "", "about 1 s", ours.wall < 1.5)
    for order, name, target in ((1, "Every link's exact activity", 2), (2, "Mean triangle activity to 1%", 3)):
        ours = timed(unequal_links, order, repeat=1)
        yield Result(f"{name}, 10^6 unequal links", f"{ours.wall:.2f} s", "", f"{target} s", ours.wall < target)
    if "HYPERTEMPO_DATA" not in os.environ:
        return
    ours = timed(every_triangle, repeat=1)
    text = f"{ours.wall:.1f} s, {ours.megabytes:.0f} MB, relative error below {ours.value:.0e}"
    yield Result("Exact activity of every triangle, Malawi", text, target="60 s", met=ours.wall < 60)
    for name in FITS:
        ours, peer = timed(walked, name), timed(simulated, name)
        needed = peer.cpu * (peer.value.error / ours.value.value / 0.02) ** 2
        yield Result(
            f"Order-3 activity to 2% through windows, {name} fit",
            f"{ours.cpu:.3f} CPU s",
            f"our simulation: {needed:.0f} CPU s, scaled from the error after {peer.cpu:.1f} s",
            "10x",
            10 * ours.cpu <= needed,
        )
