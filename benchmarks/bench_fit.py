"""Both fits and their surrogates, on real contacts."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx

import hypertempo as ht
from benchmarks.harness import Result, timed

DATA_SETS = ("workplace", "malawi", "baboons", "hypertext", "high-school-2011", "high-school-2013")
FIT_SECONDS, SURROGATE_SECONDS = 10, 0.2


def fitting(fit: Callable[..., Any], name: str) -> Callable[[], Any]:
    model = ht.Pithon(nx.complete_graph(5), alpha=0.05, tau=20, sigma=0.5, rhythm=ht.Rhythm([0, 1e4], [0, 2]))
    fit(ht.sim.simulate(model, 1e5, seed=0, resolution=20))
    record = ht.readwrite.dataset(name, quiet=True)
    return lambda: fit(record).sigma


def surrogate(name: str) -> Callable[[], int]:
    fit = ht.fit_contacts(ht.readwrite.dataset(name, quiet=True))
    return lambda: len(fit.surrogate(seed=0))


def run() -> Iterator[Result]:
    if "HYPERTEMPO_DATA" not in os.environ:
        return
    for fit in (ht.fit_contacts, ht.fit_pithon):
        seconds = [timed(fitting, fit, name, repeat=1).wall for name in DATA_SETS]
        text = ", ".join(f"{name} {wall:.1f} s" for name, wall in zip(DATA_SETS, seconds, strict=True))
        yield Result(f"`{fit.__name__}`", text, target=f"{FIT_SECONDS} s", met=max(seconds) <= FIT_SECONDS)
    ours = timed(surrogate, DATA_SETS[-1])
    text = f"{ours.wall:.3f} s for {ours.value:,} intervals"
    met = ours.wall <= SURROGATE_SECONDS
    yield Result(f"A surrogate of {DATA_SETS[-1]}", text, target=f"{SURROGATE_SECONDS} s", met=met)
