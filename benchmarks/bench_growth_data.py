"""How reading, writing and converting grow with the record."""

import atexit
import gzip
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.growth import Case, measure_growth
from benchmarks.harness import Result
from hypertempo import readwrite
from hypertempo.readwrite import downloads

Job = Callable[[], Any]


@cache
def folder() -> Path:
    made = tempfile.TemporaryDirectory()
    atexit.register(made.cleanup)
    return Path(made.name)


def hub(n: int) -> pl.DataFrame:
    """Every contact is with one node, at Unix times with long silences, in no order."""
    random = np.random.default_rng(0)
    t = 1_700_000_000 + 20 * random.integers(n // 10, size=n) + 10**7 * random.integers(5, size=n)
    return pl.DataFrame({"t": t, "i": "the hub", "j": random.integers(n // 4, size=n)}).with_columns(
        j=pl.format("guest {}", "j")
    )


def lists(n: int) -> pl.DataFrame:
    """Groups of heavy-tailed sizes, with n members in all."""
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(n), np.minimum(1 + random.zipf(2.2, n), 60))[:n]
    rows = pl.DataFrame({"t": group, "members": random.integers(n // 5, size=n)}).cast({"members": pl.String})
    return rows.group_by("t", maintain_order=True).agg(pl.col("members").str.join(";"))


def saved(frame: pl.DataFrame, name: str = "rows.csv", *, header: bool = True) -> Path:
    text = frame.write_csv(include_header=header).encode()
    (path := folder() / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    return path


def dated(n: int) -> Job:
    frame = hub(n).with_columns(pl.from_epoch("t").dt.strftime("%d.%m.%Y %H:%M:%S"))
    return partial(readwrite.read, saved(frame, "dated.csv.gz", header=False), window=("2023-01-01", "2026-01-01"))


def daily(n: int) -> Job:
    (days := folder() / f"days {n}").mkdir(exist_ok=True)
    for day in range(n):
        (days / f"{day}.csv").write_text(hub(100).with_columns(pl.col("t") + 86_400 * day).write_csv())
    return partial(readwrite.read, days)


def pairs(n: int) -> Job:
    names = pl.format("a{}", pl.int_range(n)), pl.format("b{}", pl.int_range(n)).alias("other")
    path = saved(pl.select(*names), header=False)
    return lambda: (readwrite.read_network(path), readwrite.read_graph(path))


def round_trip(suffix: str, rows: Callable[[int], pl.DataFrame], n: int) -> Job:
    record, path = readwrite.read(rows(n)), folder() / f"record.{suffix}"

    def job() -> Any:
        with readwrite.atomic_write(readwrite.check_output(path)) as temporary:
            readwrite.write(record, temporary)
        return readwrite.read(path)

    return job


def converting(names: tuple[str, ...], rows: Callable[[int], pl.DataFrame], n: int) -> Job:
    record = readwrite.read(rows(n))
    return lambda: [getattr(readwrite, name)(record) for name in names]


def on_disk(n: int) -> Job:
    path = saved(hub(n), "made.csv.gz")
    entry = downloads.Dataset("made", path.name, hashlib.sha256(path.read_bytes()).hexdigest(), "CC0", "nobody")

    def job() -> Any:
        with (
            mock.patch.dict(downloads.DATASETS, made=entry),
            mock.patch.dict(os.environ, HYPERTEMPO_DATA=str(folder())),
        ):
            return readwrite.datasets(), readwrite.dataset_path("made"), readwrite.dataset("made", quiet=True)

    return job


def case(names: str, shape: str, small: int, large: int, prepare: Callable[[int], Job]) -> Case:
    return Case(tuple(f"readwrite.{name}" for name in names.split()), shape, small, large, prepare)


CASES = [
    case("read", "unsorted rows of a hub, with names and dates, gzipped", 1000, 100_000, dated),
    case("read", "lists of members", 1000, 100_000, lambda n: partial(readwrite.read, saved(lists(n)))),
    case("read", "a folder of daily files", 2, 20, daily),
    case("read_graph read_network", "lone links between text labels", 1000, 20_000, pairs),
    *(
        case(
            "write check_output atomic_write read", f"{shape} as .{suffix}", 1000, n, partial(round_trip, suffix, rows)
        )
        for suffix, n in (("parquet", 100_000), ("csv", 100_000), ("json", 20_000))
        for shape, rows in (("a hub", hub), ("groups", lists))
    ),
    *(
        case(names, shape, 1000, n, partial(converting, tuple(names.split()), rows))
        for names, shape, rows, n in (
            ("to_frame to_contact_rows to_pandas", "a hub with long silences", hub, 100_000),
            ("to_networkx", "groups of up to 60", lists, 10_000),
            ("to_xgi", "a hub", hub, 10_000),
            ("to_hypergraphx", "a hub", hub, 5000),
        )
    ),
    case("dataset dataset_path datasets", "a file that is on disk", 1000, 100_000, on_disk),
]


def run() -> Iterator[Result]:
    return measure_growth(CASES)
