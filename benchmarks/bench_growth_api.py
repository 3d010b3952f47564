"""Verification, plots and start-up, on growing inputs."""

import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

import hypertempo as ht
from benchmarks.growth import Case, command, measure_growth
from benchmarks.harness import Result
from hypertempo import plot, sim

USUAL = {"alpha": 0.1, "tau": 60, "sigma": 0.8}
OPTIONS = "--alpha", 0.1, "--tau", 60, "--sigma", 0.8

Job = Callable[[], Any]


def scale_free(links: int) -> Any:
    return ht.Pithon(nx.powerlaw_cluster_graph(links // 3, 3, 0.8, seed=0), **USUAL)


def drawn(draw: Callable[[Any], Any]) -> Job:
    def job() -> None:
        figure = Figure()
        plot.numbers(plot.legend(draw(figure.subplots())))
        figure.savefig(io.BytesIO())

    return job


def verify(links: int) -> Job:
    model = scale_free(links)
    return lambda: ht.verify(model, order=2)


def verify_formula(t_max: int) -> Job:
    model = ht.Pithon(nx.star_graph(50), **USUAL)
    return lambda: ht.verify_formula(ht.symbols.alpha, model, order=1, t_max=t_max)


def sweep(links: int) -> Job:
    model = scale_free(links)
    return drawn(lambda ax: plot.sigma_sweep(model, orders=[2], t_max=1000, ax=ax))


def timeline(t_max: int) -> Job:
    run = sim.simulate(ht.Pithon(nx.complete_graph("abcd"), **USUAL), t_max, seed=0)
    return drawn(lambda ax: plot.timeline(run, ("a", "b", "c"), ax=ax))


def line(points: int) -> Job:
    x = np.linspace(0, 1, points)
    return drawn(lambda ax: plot.compare(x, theory=x**2, label="y", ax=ax))


def fitted(t_max: int) -> Job:
    fit = ht.fit_pithon(sim.simulate(ht.Pithon(nx.complete_graph(5), **USUAL), t_max, seed=0))
    surfaces = fit.surfaces(points=5)
    return drawn(lambda ax: plot.error_surface(surfaces, ax=plot.fit(fit, ax=ax).twinx()))


def hoad(nodes: int) -> Job:
    model = ht.Hoad({2: ht.laws.PowerLaw(2.25, 1e-3, 1)}, n=nodes)
    run = sim.simulate(model, 100, seed=0)
    return drawn(
        lambda ax: plot.degree_distribution(run, model, ax=plot.giant_component(model, [10, 50], ax=ax).twinx())
    )


def verify_command(nodes: int) -> Job:
    return command("verify", f"watts-strogatz:{nodes},6,0.2", *OPTIONS, "--order", 2)


PLOTS = "plot.compare", "plot.legend", "plot.numbers"
CASES = [
    Case(("ht.verify",), "scale-free, n links", 30, 10_000, verify),
    Case(("ht.verify_formula",), "star, time n", 10_000, 10**7, verify_formula),
    Case(("hypertempo verify",), "Watts–Strogatz, n nodes", 20, 2_000, verify_command),
    Case(("plot.sigma_sweep",), "scale-free, n links", 30, 3_000, sweep),
    Case(("plot.timeline",), "K4, time n", 1000, 10**6, timeline),
    Case(PLOTS, "n points", 100, 100_000, line),
    Case(("plot.fit", "plot.error_surface"), "K5, time n", 10**5, 10**6, fitted),
    Case(("plot.degree_distribution", "plot.giant_component"), "power law, n nodes", 1000, 100_000, hoad),
]
# These take no input, so `run` times each once.
FIXED = "ht.budget", "ht.verify_all", "ht.reproduce", "hypertempo reproduce"


def seconds(job: Job, repeat: int = 1) -> float:
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def run() -> Iterator[Result]:
    importing = seconds(lambda: subprocess.run([sys.executable, "-c", "import hypertempo"], check=True), 5)
    yield Result("`import hypertempo`, with Python's start", f"{importing:.2f} s", "", "0.2 s", importing < 0.2)
    helping = seconds(command("--help"), 5)
    yield Result("`hypertempo --help`", f"{helping:.2f} s", "", "0.2 s", helping < 0.2)
    with tempfile.TemporaryDirectory() as folder:
        drawing = seconds(command("reproduce", "-o", folder))
    yield Result("`hypertempo reproduce`, which is `ht.reproduce`", f"{drawing:.0f} s", "", "300 s", drawing < 300)
    yield from measure_growth(CASES)
