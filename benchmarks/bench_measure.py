"""Reading and measuring contact records, beside a networkx loop over the windows. Times are CPU seconds."""

import gzip
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import polars as pl

import hypertempo as ht
from benchmarks.harness import Result, timed
from hypertempo import measure, readwrite, sim

STEP = 20
SHAPES = {
    "K5": (lambda: nx.complete_graph(5), 0.3, 0.5),
    "Watts–Strogatz, 10^6 links": (lambda: nx.watts_strogatz_graph(200_000, 10, 0.2, seed=0), 0.05, 0.8),
    "a hub of 10^5 links": (lambda: nx.wheel_graph(100_001), 0.3, 0.5),
    "300 nodes": (lambda: nx.watts_strogatz_graph(300, 20, 0.2, seed=0), 0.003, 0.8),
    "10^4 nodes, scale-free": (lambda: nx.barabasi_albert_graph(10_000, 5, seed=0), 0.003, 0.8),
}


def simulated(shape: str, intervals: float) -> Any:
    graph, alpha, sigma = SHAPES[shape]
    model = ht.Pithon(graph(), alpha=alpha, tau=60, sigma=sigma)
    return sim.simulate(model, intervals * 60 / (alpha * model.network.n_links), seed=0)


def write_rows(path: Path, rows: int) -> None:
    """A ``t i j`` file of a simulated school, with Unix times."""
    record = simulated("300 nodes", rows / 3).windowed(STEP)
    steps = ((record.end - record.start) / STEP).astype(int)
    within = np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)
    i, j = np.repeat(record.network.ends[record.link], steps, axis=0).T
    time = 1_700_000_000 + np.repeat(record.start.astype(int), steps) + STEP * within
    frame = pl.DataFrame({"t": time, "i": i, "j": j}).sort("t").head(rows)
    frame.write_csv(path, separator=" ", include_header=False)


def our_summary(path: Path, warm_up: Path) -> Callable[[], Any]:
    measure.summary(readwrite.read(warm_up))
    return lambda: measure.summary(readwrite.read(path)).select("simplices", "interactions").rows()


def snapshots(path: Path) -> dict[int, list[tuple[int, int]]]:
    windows = defaultdict(list)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        for line in lines:
            time, i, j = map(int, line.split()[:3])
            windows[time].append((i, j))
    return windows


def small_cliques(links: Any) -> Iterator[frozenset[int]]:
    for clique in nx.enumerate_all_cliques(nx.Graph(links)):
        if len(clique) > 4:
            return
        if len(clique) > 1:
            yield frozenset(clique)


def networkx_summary(path: Path) -> Callable[[], Any]:
    """Only the counts behind activity and duration: no errors, spread or gaps."""

    def job() -> list[tuple[int, int]]:
        windows, latest = snapshots(path), {}
        active, begun = Counter(), Counter()
        for time in sorted(windows):
            for clique in small_cliques(windows[time]):
                active[len(clique)] += 1
                begun[len(clique)] += latest.get(clique) != time - STEP
                latest[clique] = time
        simplices = Counter(map(len, small_cliques([tuple(clique) for clique in latest if len(clique) == 2])))
        return [(simplices[size], begun[size]) for size in (2, 3, 4)]

    return job


def our_groups(path: Path) -> Callable[[], int]:
    measure.groups(readwrite.read(path))
    return lambda: len(measure.groups(readwrite.read(path)))


def networkx_groups(path: Path) -> Callable[[], int]:
    return lambda: len([clique for links in snapshots(path).values() for clique in nx.find_cliques(nx.Graph(links))])


def triangles(shape: str) -> Callable[[], int]:
    record = simulated(shape, 1e7)
    measure.activity(record.between(0, 1), order=2)
    return lambda: measure.activity(record, order=2).events and len(record)


def correlation(shape: str) -> Callable[[], int]:
    record = simulated(shape, 1.2e5)
    measure.topological_correlation(record.between(0, record.span / 1000), order=1)
    return lambda: len(measure.topological_correlation(record, order=1, exclude_shared_links=True)) and len(record)


def null_draws(path: Path) -> Callable[[], Any]:
    record = readwrite.read(path)
    measure.excess(record, draws=1)
    return lambda: measure.excess(record, order=2, block=900, draws=200, seed=0).ratio.rounded()


def beside_networkx(job: str, ours: Any, peer: Any, times: int) -> Result:
    if ours.value != peer.value:
        raise AssertionError(f"{job}: we count {ours.value} and networkx counts {peer.value}")
    ratio = peer.cpu / ours.cpu
    return Result(job, f"{ours.cpu:.3f} s", f"networkx {peer.cpu:.2f} s ({ratio:.0f}x)", f"{times}x", ratio >= times)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.txt"), Path(folder, "large.txt")
        write_rows(small, 200_000)
        files = {"200,000 simulated rows": small}
        if "HYPERTEMPO_DATA" in os.environ:
            files["high-school-2013"] = next(Path(os.environ["HYPERTEMPO_DATA"], "high-school-2013").glob("*.gz"))
        for name, path in files.items():
            ours, peer = timed(our_summary, path, small), timed(networkx_summary, path)
            yield beside_networkx(f"Read and measure orders 1 to 3, {name}", ours, peer, 20)
            ours, peer = timed(our_groups, path), timed(networkx_groups, path)
            yield beside_networkx(f"Read and list maximal groups, {name}", ours, peer, 2)
            ours = timed(null_draws, path)
            yield Result(f"Excess triangles, 200 draws, {name}", f"{ours.cpu:.2f} s", target="5 s", met=ours.cpu < 5)
        write_rows(large, 10**7)
        ours = timed(our_summary, large, small, repeat=1)
        figure, met = f"{ours.cpu:.1f} s, {ours.megabytes:.0f} MB", ours.cpu < 30 and ours.megabytes < 2000
        yield Result("Read and measure orders 1 to 3, 10^7 rows", figure, target="30 s, 2 GB", met=met)
    for shape in list(SHAPES)[3:]:
        ours = timed(correlation, shape, repeat=1)
        job = f"μ at 25 thresholds, {ours.value:,} interactions, {shape}"
        yield Result(job, f"{ours.cpu:.2f} s", target="5 s", met=ours.cpu < 5)
    for shape in list(SHAPES)[:3]:
        ours = timed(triangles, shape, repeat=1)
        yield Result(f"Triangle activity, {ours.value:,} intervals, {shape}", f"{ours.cpu:.2f} s")
