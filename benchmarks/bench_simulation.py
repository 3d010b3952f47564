"""Flips per CPU second. Ours records every flip; SPoNet takes 10 snapshots; graph-tool has no clock or record."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

import hypertempo as ht
from benchmarks.harness import Result, timed

TAU = 60
FLIPS = 2e7
PEER_UPDATES = 2 * 10**7
GENERAL = ("unequal links", 0, 0.5), ("unequal links and closure", 0.1, 0.2)  # with kappa times tau, and the target


class Workload(NamedTuple):
    graph: Callable[[], nx.Graph]
    description: str
    alpha: float
    sigma: float
    times_sponet: int


WORKLOADS = {
    "W1": Workload(lambda: nx.complete_graph(5), "K5", 0.3, 0.5, 2),
    "W2": Workload(lambda: nx.watts_strogatz_graph(100, 10, 0.2, seed=0), "Watts–Strogatz, 500 links", 0.1, 0.8, 5),
    "W3": Workload(lambda: nx.gnm_random_graph(200, 4000, seed=0), "random, 4,000 links", 0.0003, 0.9, 1000),
    "W4": Workload(
        lambda: nx.watts_strogatz_graph(100_000, 10, 0.2, seed=0), "Watts–Strogatz, 500,000 links", 0.05, 0.8, 15
    ),
}


def model_of(name: str) -> Any:
    work = WORKLOADS[name]
    return ht.Pithon(work.graph(), alpha=work.alpha, tau=TAU, sigma=work.sigma)


def unequal(name: str, closure: float) -> Any:
    """The workload with alpha and tau within 50% of their values on each link, and sigma within 0.05."""
    work, graph = WORKLOADS[name], WORKLOADS[name].graph()
    u = np.random.default_rng(0).uniform(-1, 1, (3, graph.number_of_edges()))
    values = {"alpha": work.alpha * (1 + u[0] / 2), "tau": TAU * (1 + u[1] / 2), "sigma": work.sigma + u[2] / 20}
    return ht.Pithon(graph, **values, closure=closure / TAU)


def line_graph(model: Any) -> list[np.ndarray]:
    return [np.array(model.network.adjacent_links(link), np.int32) for link in range(model.network.n_links)]


def ours(name: str, closure: float | None = None) -> Callable[[], tuple[int, float]]:
    """The job returns the flips made, and the voter updates that the same stretch of time holds.

    With `closure`, in units of 1/tau, the links are unequal. No run burns in, since those flips are not counted.
    """
    model = model_of(name) if closure is None else unequal(name, closure)
    size = model.network.n_links
    t_max = min(FLIPS, 10**7 if size > 10**5 else FLIPS) * TAU / (2 * WORKLOADS[name].alpha * size)
    run = ht.sim.simulate(model, t_max, seed=0, burn_in=0)  # the timed runs repeat this one, so it is counted here
    flips = int(np.count_nonzero(run.start > 0) + np.count_nonzero(run.end < t_max))
    del run

    def job() -> tuple[int, float]:
        ht.sim.simulate(model, t_max, seed=0, burn_in=0)
        return flips, model.voter_rule.floats.rate.sum() * t_max

    return job


def sponet(name: str) -> Callable[[], None]:
    from sponet import CNVM, CNVMParameters

    model, rng = model_of(name), np.random.default_rng(0)
    form, size = model.voter_floats, model.network.n_links
    noise = form.rate * form.redraw * np.array([[0, form.on], [form.off, 0]])
    peer = CNVM(CNVMParameters(2, network=line_graph(model), r=form.rate * form.copy, r_tilde=noise, alpha=1))
    start = (rng.random(size) < form.on).astype(int)
    peer.simulate(1, start, 10, rng)

    def job() -> None:
        peer.simulate(PEER_UPDATES / (form.rate * size), start, 10, rng)

    return job


def graph_tool_seconds(name: str, python: str) -> float:
    model = model_of(name)
    edges = [(link, other) for link, others in enumerate(line_graph(model)) for other in others[others > link]]
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "edges.npy"), np.array(edges))
        script = Path(__file__).with_name("graph_tool_voter.py")
        return float(
            subprocess.check_output([python, script, path, *map(str, (model.alpha, model.sigma, PEER_UPDATES))])
        )


def run() -> Iterator[Result]:
    for name, work in WORKLOADS.items():
        mine, peer = timed(ours, name), timed(sponet, name)
        flips, updates = mine.value
        speed, peer_flips = flips / mine.cpu, PEER_UPDATES * flips / updates  # the peers run the same process
        job = f"{name}: {work.description}, α = {work.alpha}, σ = {work.sigma}"
        ratio = speed * peer.cpu / peer_flips
        lean = name != "W4" or mine.megabytes < peer.megabytes
        yield Result(
            job,
            f"{speed:.2g} flips/s, {mine.megabytes:.0f} MB",
            f"SPoNet {peer_flips / peer.cpu:.2g}, {peer.megabytes:.0f} MB: {ratio:,.1f}x",
            f"{work.times_sponet:,}x" + (", less memory" if name == "W4" else ""),
            ratio >= work.times_sponet and lean,
        )
        for label, closure, share in GENERAL if name != "W1" else ():
            general = timed(ours, name, closure)
            own = general.value[0] / general.cpu
            versus = f"{own / speed:.2f} of equal links"
            yield Result(f"{name}, {label}", f"{own:.2g} flips/s", versus, f"{share}", own >= share * speed)
        if python := os.environ.get("GRAPH_TOOL_PYTHON"):
            rival = peer_flips / graph_tool_seconds(name, python)
            yield Result(
                name, f"{speed:.2g} flips/s", f"graph-tool {rival:.2g}: {speed / rival:,.2f}x", "2x", speed >= 2 * rival
            )
