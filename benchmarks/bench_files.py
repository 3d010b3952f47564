"""Reading and writing, on files of 10^7 rows."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Result, Timing, timed
from hypertempo import readwrite

ROWS = 10_000_000
PEER_ROWS = 1_000_000
SECONDS, MEGABYTES = 30, 2000


def contact_rows(rows: int) -> pl.DataFrame:
    """Contacts among 1,000 people at Unix times. Next to none go on for a second step, so none are merged."""
    random = np.random.default_rng(0)
    i = random.integers(1000, size=rows)
    j = (i + random.integers(1, 40, size=rows)) % 1000
    return pl.DataFrame({"t": 1_385_982_020 + 20 * np.sort(random.integers(rows // 20, size=rows)), "i": i, "j": j})


def make(kind: str, rows: int, folder: Path) -> Path:
    frame, path = contact_rows(rows), folder / f"{kind}.txt"
    if kind == "plain":
        frame.with_columns(a=pl.lit("2BIO3"), b=pl.lit("MP*1")).write_csv(path, separator=" ", include_header=False)
    elif kind == "named":
        names = (pl.format("participant {}", end).alias(end) for end in "ij")
        frame.with_columns(pl.from_epoch("t"), *names).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    elif kind == "spells":
        start = pl.col("t") + pl.Series(np.random.default_rng(1).random(rows))
        frame.select("i", "j", start=start, end=start + 7.5).reverse().write_csv(path)
    else:
        path = folder / "groups-times.txt"
        frame.select("t").write_csv(path, include_header=False)
        (folder / "groups-nverts.txt").write_text("2\n" * rows)
        members = pl.DataFrame({"node": frame.select("i", "j").to_numpy(order="c").ravel()})
        members.write_csv(folder / "groups-simplices.txt", include_header=False)
    return path


def warm_up() -> None:
    readwrite.read(contact_rows(1000))


def reading(path: Path) -> Callable[[], int]:
    warm_up()
    return lambda: len(readwrite.read(path))


def reading_with_networkx(path: Path) -> Callable[[], int]:
    import networkx as nx

    def job() -> int:
        graph = nx.MultiGraph()
        with path.open() as lines:
            graph.add_edges_from((i, j, {"t": int(t)}) for t, i, j, *_ in map(str.split, lines))
        return graph.number_of_edges()

    return job


def reading_hif_with_xgi(path: Path) -> Callable[[], int]:
    import xgi

    return lambda: xgi.read_hif(str(path)).num_edges


def writing(rows: int, path: Path) -> Callable[[], None]:
    record = readwrite.read(contact_rows(rows))
    return lambda: readwrite.write(record, path)


def _cost(timing: Timing) -> str:
    return f"{timing.wall:.2f} s ({timing.cpu:.2f} s of CPU), {timing.megabytes:,.0f} MB"


def _beside(job: str, ours: Timing, peer: str, theirs: Timing) -> Result:
    ratio = theirs.wall / ours.wall
    return Result(job, _cost(ours), f"{peer}: {_cost(theirs)} ({ratio:.1f}x)", "2x", ratio >= 2)


def run() -> Iterator[Result]:
    kinds = {
        "plain": "contact rows with two class columns",
        "named": "contact rows with names and ISO dates",
        "spells": "unsorted intervals in continuous time",
        "benson": "groups in three files",
    }
    for kind, description in kinds.items():
        with tempfile.TemporaryDirectory() as name:
            ours = timed(reading, make(kind, ROWS, Path(name)), repeat=1)
        met = ours.wall <= SECONDS and ours.megabytes <= MEGABYTES
        yield Result(f"Read 10^7 {description}", _cost(ours), target="30 s, 2 GB", met=met)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = make("plain", PEER_ROWS, folder)
        ours, theirs = timed(reading, path), timed(reading_with_networkx, path)
        yield _beside("Read 10^6 contact rows", ours, "networkx multigraph", theirs)
        for suffix in ("parquet", "csv"):
            yield Result(
                f"Write 10^7 intervals, .{suffix}", _cost(timed(writing, ROWS, folder / f"x.{suffix}", repeat=1))
            )
        yield Result("Read 10^7 intervals, .parquet", _cost(timed(reading, folder / "x.parquet", repeat=1)))
        path = folder / "x.json"
        yield Result("Write 2·10^5 intervals, HIF", _cost(timed(writing, 200_000, path, repeat=1)))
        ours, theirs = timed(reading, path, repeat=1), timed(reading_hif_with_xgi, path, repeat=1)
        yield _beside("Read 2·10^5 intervals, HIF", ours, "XGI", theirs)
