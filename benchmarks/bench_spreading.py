"""Outbreaks on real contacts and on a large HOAD network. RETICULA_PYTHON names a Python that has Reticula."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hypertempo as ht
from benchmarks.harness import Result, timed
from hypertempo import sim
from hypertempo.core.contacts import contact_steps

SCHOOL = "high-school-2013"
SOURCES = (0, 100, 200, 300)
RATES = (1e-3, 1e-2)  # for each second in contact
DAY = 86_400


def school_pairs() -> ht.Groups:
    """Each contact of one step as a group of two, which is how Reticula holds it."""
    record = ht.readwrite.dataset(SCHOOL)
    link, step = contact_steps(record)
    members, time = record.network.ends[link].ravel(), 20.0 * step
    return ht.Groups(range(len(record.nodes)), np.arange(0, len(members) + 1, 2), members, time, (0, record.span), 20)


def reaching() -> Callable[[], Any]:
    pairs, process = school_pairs(), ht.Contagion(1)
    return lambda: [sim.spread(pairs, process, infected=[node], runs=1, seed=0).sizes for node in SOURCES]


def beside_reticula(python: str) -> tuple[float, bool]:
    """Reticula's time for all sources, and whether it reaches the same nodes, and as many by each step."""
    pairs = school_pairs()
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "contacts.json"), Path(__file__).with_name("reticula_out_cluster.py")
        path.write_text(json.dumps([[*nodes, time] for time, nodes in pairs]))
        found = [
            json.loads(x) for x in subprocess.check_output([python, script, path, *map(str, SOURCES)]).splitlines()
        ]
    t, same = np.arange(0, pairs.span + 1, 20), True
    for node, peer in zip(SOURCES, found, strict=True):
        ours = sim.spread(pairs, ht.Contagion(1), infected=[node], runs=1, t=t)
        same &= set(np.flatnonzero(ours.reached)) == set(map(int, peer["reached"]))
        counts = np.rint(ours.infectious[0] * ours.n)
        same &= np.array_equal(counts, np.searchsorted(sorted(peer["reached"].values()), t))
    return sum(peer["seconds"] for peer in found), same


def school(beta: float) -> Callable[[], str]:
    record, process = ht.readwrite.dataset(SCHOOL), ht.Contagion(beta, 1 / DAY)
    sim.spread(record, process, runs=1)
    return lambda: sim.spread(record, process, runs=10_000, seed=0).final_size.rounded()


def large(kind: str, streamed: bool) -> Callable[[], float]:
    """An outbreak that lasts for all of the record, so that no group is skipped."""
    model = ht.Hoad({2: ht.laws.Discrete([0.05, 0.5], [9, 1])}, n=10**6)
    record = (sim.stream if streamed else sim.simulate)(model, 100, seed=0)
    process = ht.Contagion(0.3, 0.1, kind)
    sim.spread(record, process, runs=1, t_max=1)
    groups = 100 * record.origin.model.activities().sum()

    def job() -> float:
        assert sim.spread(record, process, infected=1e-3, runs=1, seed=0).infectious[0, -1] > 0
        return groups

    return job


def run() -> Iterator[Result]:
    for kind, streamed in ("sir", False), ("sis", False), ("sir", True):
        ours = timed(large, kind, streamed, repeat=2)
        speed = ours.value / ours.cpu
        job = f"{kind.upper()} on HOAD, m = 2, 10⁶ nodes" + ", with making the stream" * streamed
        yield Result(job, f"{speed:.2g} groups/s, {ours.megabytes:.0f} MB", target="1e+07", met=speed >= 1e7)
    if "HYPERTEMPO_DATA" not in os.environ:
        return
    for beta in RATES:
        ours = timed(school, beta, repeat=2)
        job = f"10,000 SIR runs on {SCHOOL}, β = {beta}/s, μ = 1/day"
        yield Result(job, f"{ours.cpu:.2f} s; final size {ours.value}", target="3 s", met=ours.cpu <= 3)
    ours = timed(reaching, repeat=10)
    job, text = f"SI from one node over the contacts of {SCHOOL}", f"{1000 * ours.cpu / len(SOURCES):.2f} ms"
    if python := os.environ.get("RETICULA_PYTHON"):
        seconds, same = beside_reticula(python)
        peer = f"Reticula {1000 * seconds / len(SOURCES):.0f} ms: {seconds / ours.cpu:.0f}x; same nodes: {same}"
        yield Result(job, text, peer, "100x", same and seconds >= 100 * ours.cpu)
    else:
        yield Result(job, text)
