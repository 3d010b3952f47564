"""Fitting PITHON to real contacts, with the comparison of unfitted statistics included."""

import os
from collections.abc import Callable, Iterator

import networkx as nx

import hypertempo as ht
from benchmarks.harness import Result, timed

TARGET_SECONDS = {"workplace": 5, "malawi": 5, "baboons": 5, "high-school-2013": 60}


def fitting(name: str) -> Callable[[], str]:
    model = ht.Pithon(nx.complete_graph(5), alpha=0.05, tau=20, sigma=0.5)
    ht.fit_pithon(ht.sim.simulate(model, 1e5, seed=0, resolution=20), rtol=0.05)
    record = ht.readwrite.dataset(name)

    def job() -> str:
        fit = ht.fit_pithon(record, seed=0)
        residual = max(abs(row.residual) for row in fit.comparisons if row.fitted)
        return f"sigma = {fit.sigma:.3f}, residuals within {residual:.1%}"

    return job


def run() -> Iterator[Result]:
    if "HYPERTEMPO_DATA" not in os.environ:
        return
    for name, seconds in TARGET_SECONDS.items():
        ours = timed(fitting, name, repeat=1)
        text = f"{ours.wall:.1f} s; {ours.value}"
        yield Result(f"Fit PITHON to {name}", text, target=f"{seconds} s", met=ours.wall <= seconds)
