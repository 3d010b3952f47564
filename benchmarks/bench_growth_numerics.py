"""PITHON's numbers and its fit, on growing inputs."""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import hypertempo as ht
from benchmarks.growth import Case, command, measure_growth
from benchmarks.harness import Result
from hypertempo import numerics, readwrite, sim

Job = Callable[[], Any]

SHAPES: dict[str, Callable[[int], nx.Graph]] = {
    "scale-free": lambda links: nx.powerlaw_cluster_graph(links // 3, 3, 0.8, seed=0),
    "one hub": lambda links: nx.wheel_graph(links // 2),
    "dense": lambda links: nx.gnm_random_graph(math.isqrt(4 * links), links, seed=0),
    "small components": lambda links: nx.Graph(
        (i + u, i + v) for i in range(0, links, 4) for u, v in ((0, 1), (0, 2), (1, 2), (2, 3))
    ),
}


def triangles(function: Any, shape: str, alpha: float, sigma: float, **options: Any) -> Callable[[int], Job]:
    def prepare(links: int) -> Job:
        model = ht.Pithon(SHAPES[shape](links), alpha=alpha, tau=60, sigma=sigma)
        return lambda: function(model, order=2, **options)

    return prepare


def unequal(job: Callable[[Any], Any], shape: str = "scale-free", **extras: Any) -> Callable[[int], Job]:
    def prepare(links: int) -> Job:
        graph = SHAPES[shape](links)
        draws = np.random.default_rng(0).random((3, graph.number_of_edges()))
        model = ht.Pithon(graph, alpha=0.4 * 0.01 ** draws[0], tau=10 ** draws[1], sigma=0.8 * draws[2], **extras)
        return lambda: job(model)

    return prepare


def flows(model: Any) -> Any:
    at_ten = [rate(model, order=2, t=10, rtol=0.05) for rate in (numerics.formation_rate, numerics.dissolution_rate)]
    return at_ten, numerics.mean_gap(model, order=2, rtol=0.05)


def link_sets(model: Any) -> Any:
    first, second = model.links[:2]
    found = numerics.moment(model, [first, second]), numerics.covariance(model, first, second, lag=1, rtol=0.05)
    return *found, numerics.wedge_activity(model), numerics.active_links(model, order=2)


def states(function: Any) -> Callable[[int], Job]:
    def prepare(count: int) -> Job:
        graph = nx.gnm_random_graph(8, round(math.log2(count)), seed=0)
        return lambda: function(ht.Pithon(graph, alpha=0.999, tau=60, sigma=0.9))

    return prepare


def curve(points: int) -> Job:
    model = ht.Pithon.complete(10**6, tau=60, sigma=0.999)
    return lambda: numerics.duration(model, order=2, alpha=np.geomspace(1e-9, 0.5, points))


@cache
def contacts(nodes: int) -> Any:
    graph = nx.relabel_nodes(nx.powerlaw_cluster_graph(nodes, 4, 0.8, seed=0), "person {}".format)
    return sim.simulate(ht.Pithon(graph, alpha=0.01, tau=30, sigma=0.6), 2e5, seed=0, resolution=20)


def fit(nodes: int) -> Job:
    record = contacts(nodes)
    return lambda: ht.fit_pithon(record)


def general_fit(nodes: int) -> Job:
    record, folder = contacts(nodes), tempfile.TemporaryDirectory()

    def job() -> Any:
        ht.fit_contacts(record).save(Path(folder.name, "contacts.fit"))
        return ht.load_fit(Path(folder.name, "contacts.fit")).report(record, surrogates=3)

    return job


def surfaces(nodes: int) -> Job:
    record, tau = contacts(nodes), [20, 30, 40]
    return lambda: (ht.estimate_alpha(record, tau), ht.error_surfaces(record, sigma=[0.5, 0.6, 0.7], tau=tau))


def on_file(name: str) -> Callable[[int], Job]:
    def prepare(nodes: int) -> Job:
        folder = tempfile.TemporaryDirectory()
        readwrite.write(contacts(nodes), Path(folder.name, "contacts.csv"))
        output = ("-o", Path(folder.name, "like.csv")) if name == "surrogate" else ()
        return lambda: command(name, Path(folder.name, "contacts.csv"), *output)()  # keeps the folder alive

    return prepare


ACTIVITY, DURATION = ("numerics.activity",), ("numerics.duration",)
CASES = [
    Case(ACTIVITY, "scale-free, n links, α = 1e-6", 30, 30_000, triangles(numerics.activity, "scale-free", 1e-6, 0.8)),
    Case(
        ACTIVITY, "small components, n links", 12, 10_000, triangles(numerics.activity, "small components", 0.5, 0.999)
    ),
    Case(
        ACTIVITY,
        "dense, n links, in windows",
        30,
        3_000,
        triangles(numerics.activity, "dense", 0.01, 0.9, resolution=20),
    ),
    Case(DURATION, "one hub, n links, α = 0.99", 20, 30_000, triangles(numerics.duration, "one hub", 0.99, 0.8)),
    Case(DURATION, "a million nodes, n values of α", 10, 300, curve),
    Case(
        ("numerics.deactivation_rate",),
        "scale-free, n links, σ = 0.999",
        30,
        300,
        triangles(numerics.deactivation_rate, "scale-free", 0.5, 0.999, rtol=0.05),
    ),
    Case(
        ("numerics.per_simplex",),
        "scale-free, n links",
        30,
        600,
        triangles(numerics.per_simplex, "scale-free", 0.1, 0.5, rtol=0.05, method="walks"),
    ),
    Case(
        ("numerics.per_simplex",),
        "one hub, n unequal links",
        30,
        30_000,
        unequal(partial(numerics.per_simplex, order=1), "one hub"),
    ),
    Case(
        ("numerics.formation_rate", "numerics.dissolution_rate", "numerics.mean_gap"),
        "scale-free, n unequal links, a rhythm",
        30,
        10_000,
        unequal(flows, rhythm=ht.Rhythm([0, 8, 20, 24], [0.1, 2, 0.1])),
    ),
    Case(
        ("numerics.moment", "numerics.covariance", "numerics.wedge_activity", "numerics.active_links"),
        "scale-free, n unequal links",
        30,
        10_000,
        unequal(link_sets),
    ),
    Case(
        ("numerics.windowed_activity",),
        "the same",
        30,
        10_000,
        unequal(partial(numerics.windowed_activity, resolution=2)),
    ),
    Case(
        ("numerics.duration_survival",),
        "the same, with closure",
        30,
        3_000,
        unequal(partial(numerics.duration_survival, order=1, time=1), closure=0.1),
    ),
    Case(("numerics.generator",), "about n states", 64, 100_000, states(numerics.generator)),
    Case(("numerics.stationary",), "about n states, α = 0.999", 64, 100_000, states(numerics.stationary)),
    Case(("ht.fit_pithon",), "scale-free, n named nodes", 10, 100, fit),
    Case(("ht.fit_contacts", "ht.load_fit"), "the same, with a report", 10, 100, general_fit),
    Case(("ht.estimate_alpha", "ht.error_surfaces"), "the same", 10, 100, surfaces),
    Case(("hypertempo fit",), "the same", 10, 100, on_file("fit")),
    Case(("hypertempo surrogate",), "the same", 10, 100, on_file("surrogate")),
]


def run() -> Iterator[Result]:
    return measure_growth(CASES)
