"""How the formulas, simulators and measures of link models grow with their input."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import sympy as sp

import hypertempo as ht
from benchmarks.growth import Case, command, measure_growth
from benchmarks.harness import Result
from hypertempo import measure, readwrite, sim, theory

Job = Callable[[], Any]

GRAPHS: dict[str, Callable[[int], nx.Graph]] = {  # of about n links
    "hub": lambda n: nx.wheel_graph(n // 2),
    "dense": lambda n: nx.complete_graph(round((2 * n) ** 0.5)),
    "scale-free": lambda n: nx.powerlaw_cluster_graph(n // 4, 4, 0.5, seed=0),
    "triangles": lambda n: nx.Graph((f"p{i}", f"p{i // 3 * 3 + (i + 1) % 3}") for i in range(n // 3 * 3)),
}
RATES = ("activity", "duration", "deactivation_rate", "formation_rate", "dissolution_rate")


def names(layer: str, *functions: str) -> tuple[str, ...]:
    return tuple(f"{layer}.{function}" for function in functions)


def calls(functions: tuple[str, ...], subject: Any, **options: Any) -> Job:
    """Call each of the public `functions` on `subject`."""
    found = [getattr(getattr(ht, layer), name) for layer, name in (function.split(".") for function in functions)]
    return lambda: [function(subject, **options) for function in found]


def each(
    functions: tuple[str, ...], shape: str, small: int, large: int, build: Callable[[int], Any], **options: Any
) -> Case:
    return Case(functions, shape, small, large, lambda n: calls(functions, build(n), **options))


@lru_cache(maxsize=12)
def graph(shape: str, links: int) -> nx.Graph:
    return GRAPHS[shape](links)


def running(shape: str, alpha: float, sigma: float, t_max: float, function: str = "simulate") -> Callable[[int], Job]:
    def prepare(links: int) -> Job:
        model = partial(ht.Pithon, graph(shape, links), alpha=alpha, tau=1, sigma=sigma)
        return lambda: getattr(sim, function)(model(), t_max, seed=0)

    return prepare


def short_runs(count: int) -> Job:
    model = ht.Pithon(nx.complete_graph(5), alpha=0.3, tau=60, sigma=0.5)
    return lambda: [len(sim.simulate(model, 100, seed=seed)) for seed in range(count)]


def contagion(links: int) -> Job:
    ring = nx.watts_strogatz_graph(links // 2, 4, 0.2, seed=0)
    return lambda: sim.simulate(ht.LinkModel(ring, lambda link, on, k, n: on or 0.1 + (k / n) ** 2), 10, seed=0)


@lru_cache(maxsize=6)
def record(shape: str, intervals: int, links: int | None = None) -> Any:
    """Steps of 20 s at Unix times, with a silence of 30 years half way. By default the network grows too."""
    model = ht.Pithon(graph(shape, links or intervals // 10), alpha=0.1, tau=60, sigma=0.8)
    run = sim.simulate(model, intervals * 600 / model.network.n_links, seed=0, resolution=20)
    shift = 1.7e9 + 1e9 * (run.start > run.span / 2)
    window = 1.7e9, 2.7e9 + run.span
    return ht.Contacts.from_intervals(run.network, run.link, run.start + shift, run.end + shift, window, 20)


def one_triangle(intervals: int) -> Job:
    run = record("triangles", intervals, 12)
    links = run.network.links[:2]
    return lambda: (measure.stationary(run), measure.covariance(run, *links, lag=40), measure.moment(run, links))


def meetings(groups: int) -> Job:
    run = measure.groups(record("dense", groups, 500))
    return lambda: measure.contacts(run)


@cache
def folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def contact_file(intervals: int) -> Path:
    if not (path := Path(folder().name, f"{intervals}.csv")).exists():
        readwrite.write(record("triangles", intervals), path)
    return path


def series(links: int) -> Job:
    model = ht.Pithon(graph("scale-free", links))
    return partial(theory.sigma_series, model, model.network.labelled(model.network.simplices(2))[-1])


def refusal(links: int) -> Job:
    model = ht.Pithon(graph("scale-free", links))

    def job() -> None:
        with suppress(ht.LimitError):
            theory.duration(model, order=1)

    return job


def joint_states(states: int) -> Job:
    model = ht.Pithon(nx.star_graph(states.bit_length() - 1))
    return lambda: (theory.generator(model), dict(theory.stationary(model)))


def in_time(size: int) -> Job:
    complete, triangles = ht.Pithon.complete(size), ht.Pithon(graph("triangles", size))
    windows = calls(names("theory", "windowed_activity", "small_alpha_windowed_activity"), triangles)
    return lambda: (
        theory.covariance(complete, (0, 1), (1, 2)),
        theory.duration_survival(triangles, order=1),
        windows(),
    )


def on_a_book(pages: int) -> Job:
    model = ht.Pithon(ht.graphs.book(pages), rhythm=1 + sp.sin(ht.symbols.t))
    return lambda: (
        theory.mean_gap(model, order=1),
        theory.wedge_activity(model, t=0),
        theory.moment(model, [(0, 2), (1, 3)]),
        theory.small_alpha_expansion(model, order=2),
    )


def expansion(degree: int) -> Job:
    return partial(theory.large_n_expansion, ht.Pithon.complete(ht.symbols.N), order=2, degree=min(degree, 8))


def exporting(terms: int) -> Job:
    alpha, sigma = ht.symbols.alpha, ht.symbols.sigma
    formula = sp.Add(*((i + 1) * alpha ** (i % 30) * sigma ** (i // 30) for i in range(terms))) / (2 - sigma)
    return lambda: (ht.latex(formula), ht.at(formula, alpha=0.3, sigma=0.999))


def evaluating(points: int) -> Job:
    function = ht.to_numpy(theory.duration(ht.Pithon(nx.complete_graph(4)), order=2))
    return lambda: function(alpha=1e-9, tau=60, sigma=np.linspace(0, 0.999, points))


def windmill(blades: int) -> Any:
    return ht.Pithon(nx.windmill_graph(blades, 3))


SIMULATE = ("sim.simulate", "ht.Pithon")
TABLES = names("measure", "summary", "per_simplex", "intervals", "duration_distribution", "gap_distribution")
SIMULATION = "--alpha", 0.05, "--tau", 1, "--sigma", 0.8, "--seed", 0

CASES = [
    each(names("theory", *RATES, "active_links"), "complete graph of n nodes", 5, 10**5, ht.Pithon.complete, order=2),
    each(("theory.activity",), "windmill of n blades", 3, 30, windmill, order=2),
    Case(("theory.duration",), "refusing a scale-free graph of n links", 200, 10**4, refusal),
    Case(("theory.sigma_series",), "scale-free, n links", 200, 10**4, series),
    Case(("theory.large_n_expansion",), "degree n, at most 8", 0, 1, expansion),
    Case(names("theory", "generator", "stationary", "StationaryLaw"), "star with n states", 8, 256, joint_states),
    Case(
        names("theory", "covariance", "duration_survival", "windowed_activity", "small_alpha_windowed_activity"),
        "complete graph of n nodes; triangles of n links",
        *(6, 500, in_time),
    ),
    Case(
        names("theory", "mean_gap", "wedge_activity", "moment", "small_alpha_expansion"),
        "book of n triangles, under a rhythm",
        *(3, 10**5, on_a_book),
    ),
    Case(("ht.latex", "ht.at"), "n terms", 10, 200, exporting),
    Case(("ht.to_numpy",), "n points, α = 10⁻⁹", 10, 10**5, evaluating),
    Case(SIMULATE, "hub, n links, α = ½, σ = 0.999", 100, 10**4, running("hub", 0.5, 0.999, 20)),
    Case(SIMULATE, "dense, n links, α = 10⁻⁶", 100, 10**4, running("dense", 1e-6, 0.9, 1e7)),
    Case(SIMULATE, "scale-free, n links, α = 1 − 10⁻⁶", 100, 10**4, running("scale-free", 1 - 1e-6, 0.8, 10)),
    Case(SIMULATE, "triangles, n links, σ = 0.999", 99, 10**4, running("triangles", 0.5, 0.999, 1e3)),
    Case(("sim.simulate",), "n short runs", 10, 300, short_runs),
    Case(("sim.simulate", "ht.LinkModel"), "a nonlinear rule on n links", 100, 5000, contagion),
    Case(
        names("sim", "statistics", "Statistics"),
        "scale-free, n links",
        *(100, 10**4, running("scale-free", 0.1, 0.8, 100, "statistics")),
    ),
    each(names("measure", *RATES), "hub, n intervals", 1000, 10**5, partial(record, "hub"), order=2),
    each(TABLES, "scale-free, n intervals", 1000, 10**5, partial(record, "scale-free"), order=2),
    each(
        names("measure", "active_links", "transitions", "mean_gap"),
        "triangles, n intervals",
        *(1000, 10**5, partial(record, "triangles")),
        order=2,
    ),
    each(
        ("measure.duration_survival",),
        "dense, n intervals",
        *(1000, 10**5, partial(record, "dense", links=500)),
        order=3,
        time=40,
    ),
    each(("measure.wedge_activity",), "hub, n intervals", 1000, 30_000, partial(record, "hub")),
    each(("measure.groups",), "hub, n intervals", 1000, 30_000, partial(record, "hub")),
    each(("measure.shuffled",), "hub, n intervals", 1000, 30_000, partial(record, "hub"), seed=0),
    each(("measure.excess",), "hub, n intervals", 1000, 30_000, partial(record, "hub"), block=3600, seed=0),
    each(
        ("measure.topological_correlation",),
        "scale-free of 2,000 links, n intervals",
        *(1000, 30_000, partial(record, "scale-free", links=2000)),
        exclude_shared_links=True,
    ),
    Case(names("measure", "stationary", "covariance", "moment"), "12 links, n intervals", 1000, 10**5, one_triangle),
    Case(("measure.contacts", "ht.Contacts"), "the groups of n intervals", 1000, 30_000, meetings),
    Case(("hypertempo derive",), "complete:n", 4, 10**5, lambda n: command("derive", f"complete:{n}", "--latex")),
    Case(
        ("hypertempo simulate",),
        "500 links, time n",
        *(100, 10**4, lambda n: command("simulate", "watts-strogatz:100,10,0.2", *SIMULATION, "--time", n)),
    ),
    Case(
        ("hypertempo measure",), "triangles, n intervals", 1000, 30_000, lambda n: command("measure", contact_file(n))
    ),
]


def run() -> Iterator[Result]:
    return measure_growth(CASES)
