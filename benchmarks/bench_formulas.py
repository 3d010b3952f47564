"""Closed forms, beside SymPy's linsolve on the generator, and beside Storm if stormpy is installed."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import networkx as nx
import numpy as np
import sympy as sp
from sympy.core.cache import clear_cache

import hypertempo as ht
from benchmarks import storm_peer
from benchmarks.harness import Result, timed
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, kappa, t

TAILED = nx.lollipop_graph(3, 1)
VALUES = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
STORM_GRAPHS = {
    "a triangle with a tail": TAILED,
    "two triangles on one link": nx.diamond_graph(),
    "K4": nx.complete_graph(4),
}


def every_formula(model: ht.Pithon, orders: range) -> list[sp.Expr]:
    return [function(model, order=order) for function in (theory.activity, theory.duration) for order in orders]


def linsolve(q: sp.Matrix) -> sp.Expr:
    pi = sp.Matrix([sp.symbols(f"p:{q.rows}")])
    return sp.linsolve([*(pi * q), sum(pi) - 1], list(pi)).args[0][-1]


def refused(model: ht.Pithon) -> str:
    try:
        return str(theory.activity(model, order=2))
    except ht.LimitError:
        return "refused"


def _longest() -> sp.Expr:
    return theory.duration(ht.Pithon.complete(N), order=2)


def nine_symbols() -> ht.Pithon:
    own = {name: sp.symbols(f"{name}_1:4", positive=True) for name in ("alpha", "tau", "sigma")}
    return ht.Pithon(nx.complete_graph(3), **own)


def two_communities() -> ht.Pithon:
    graph = nx.complete_graph(200)
    return ht.Pithon(graph, alpha=[0.3 if (u < 100) == (v < 100) else 0.1 for u, v in graph.edges])


def contagion(link: Any, state: int, active: int, neighbours: int) -> sp.Expr:
    return 1 if state else alpha + kappa * sp.Rational(active, neighbours) ** 2


def triangles(model: Any) -> sp.Expr:
    return theory.activity(model, order=2)


# Each job: what builds its input, untimed, and what is timed.
JOBS: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "moments": (lambda: ht.Pithon(TAILED), lambda model: list(theory.stationary(model).values())[-1]),
    "own Q": (lambda: theory.generator(ht.Pithon(TAILED)), lambda q: list(theory.stationary(q).values())[-1]),
    "linsolve": (lambda: theory.generator(ht.Pithon(TAILED)), linsolve),
    "K5": (lambda: ht.Pithon(nx.complete_graph(5)), lambda model: every_formula(model, range(1, 5))),
    "K6": (lambda: ht.Pithon(nx.complete_graph(6)), lambda model: every_formula(model, range(1, 6))),
    "A triangle with nine symbols": (nine_symbols, triangles),
    "Links and triangles of K13": (lambda: ht.Pithon(nx.complete_graph(13)), lambda m: every_formula(m, range(1, 3))),
    "Links and triangles for every N": (lambda: ht.Pithon.complete(N), lambda m: every_formula(m, range(1, 3))),
    "Links of a star of 10^5": (lambda: ht.Pithon(nx.star_graph(10**5)), lambda m: every_formula(m, range(1, 2))),
    "Duration on 10^4 separate triangles": (
        lambda: ht.Pithon(nx.disjoint_union_all([nx.complete_graph(3)] * 10**4)),
        lambda model: theory.duration(model, order=2),
    ),
    "Exact triangle activity, 19 irregular links, with values": (
        lambda: ht.Pithon(nx.gnm_random_graph(9, 19, seed=1), **VALUES),
        lambda model: theory.activity(model, order=2),
    ),
    "Series to sigma^3 of a triangle among 10^5 links": (
        lambda: ht.Pithon(nx.watts_strogatz_graph(20_000, 10, 0.2, seed=0)),
        lambda m: theory.sigma_series(m, m.network.labelled(m.network.simplices(2)[:1])[0], degree=3),
    ),
    "Large-N expansion of order-3 activity": (
        lambda: ht.Pithon.complete(N),
        lambda model: theory.large_n_expansion(model, order=3),
    ),
    "Duration distribution on K4": (
        lambda: ht.Pithon(nx.complete_graph(4)),
        lambda model: theory.duration_survival(model, order=2),
    ),
    "Triangle activity in two communities of 100 nodes": (two_communities, triangles),
    "Triangle activity on K4 under a symbolic rhythm, in t": (
        lambda: ht.Pithon.complete(4, rhythm=1 + sp.Symbol("b") * sp.sin(sp.Symbol("omega", positive=True) * t)),
        lambda model: theory.activity(model, order=2, t=t),
    ),
    "Links and triangles of a windmill of N blades": (
        lambda: ht.Pithon(ht.graphs.windmill(N)),
        lambda model: every_formula(model, range(1, 3)),
    ),
    "A nonlinear rule in two symbols on K5": (lambda: ht.LinkModel(nx.complete_graph(5), contagion), triangles),
    "The same on a star of 30 leaves": (
        lambda: ht.LinkModel(nx.star_graph(30), contagion),
        lambda model: theory.duration(model, order=1),
    ),
    "Leading order in alpha under closure on K5": (
        lambda: ht.Pithon.complete(5, closure=kappa),
        lambda model: theory.small_alpha_expansion(model, order=2),
    ),
    "Refusal on a scale-free graph of 10^5 links": (
        lambda: ht.Pithon(nx.barabasi_albert_graph(20_000, 5, seed=0)),
        refused,
    ),
    "LaTeX of the duration for every N": (_longest, ht.latex),
    "K4's duration in NumPy at 10^6 points": (
        lambda: ht.to_numpy(theory.duration(ht.Pithon(nx.complete_graph(4)), order=2)),
        lambda function: function(alpha=0.3, tau=60, sigma=np.linspace(0, 0.99, 10**6)),
    ),
}


def prepare(name: str) -> Callable[[], Any]:
    theory.stationary(ht.Pithon(nx.path_graph(3)))["11"]  # the imports
    ht.Pithon(TAILED).network.simplices(2)  # the clique kernel
    build, job = JOBS[name]
    given = build()

    def call() -> float | None:
        clear_cache()
        result = job(given)
        return float(ht.at(result, **VALUES)) if name in ("moments", "own Q", "linsolve") else None

    return call


def our_triangle(graph: nx.Graph) -> Callable[[], float]:
    prepare("moments")()

    def call() -> float:
        clear_cache()
        return float(ht.at(theory.activity(ht.Pithon(graph), (0, 1, 2)), **VALUES))

    return call


def beside_storm() -> Iterator[Result]:
    for name, graph in STORM_GRAPHS.items():
        ours, peer = timed(our_triangle, graph), timed(storm_peer.triangle_activity, graph, VALUES)
        faster_and_equal = ours.cpu < peer.cpu and bool(np.isclose(ours.value, peer.value, rtol=1e-12, atol=0))
        yield Result(
            f"Triangle activity on {name}", f"{ours.cpu:.3f} s", f"Storm {peer.cpu:.1f} s", "1x", faster_and_equal
        )


def run() -> Iterator[Result]:
    peer = timed(prepare, "linsolve")
    for name, route, target in (("moments", "by moments", 50), ("own Q", "from Q", 2)):
        ours = timed(prepare, name)
        ratio = peer.cpu / ours.cpu
        yield Result(
            f"Stationary law of the triangle with a tail, {route}",
            f"{ours.cpu:.3f} s ({ratio:.0f}x)",
            f"SymPy linsolve {peer.cpu:.1f} s",
            f"{target}x",
            ratio >= target and ours.value == peer.value,
        )
    if find_spec("stormpy"):
        yield from beside_storm()
    for name, seconds in (("K5", 2), ("K6", 30)):
        cpu = timed(prepare, name, repeat=1).cpu
        yield Result(f"Every activity and duration on {name}", f"{cpu:.1f} s", "", f"{seconds} s", cpu <= seconds)
    cpu = timed(prepare, "A triangle with nine symbols", repeat=1).cpu
    yield Result("A triangle's activity with nine symbols", f"{cpu:.1f} s", "", "2 s", cpu <= 2)
    for name in list(JOBS)[6:]:
        ours = timed(prepare, name, repeat=1)
        yield Result(name, f"{ours.cpu:.2f} s, {ours.megabytes:.0f} MB")
