"""Slices of real files in every layout: each is read right or asked about, and none is misread."""

import random
import re
from collections import Counter

import polars as pl
import pytest

import hypertempo as ht
from hypertempo import readwrite

SOURCES = ["workplace-2013", "malawi", "baboons", "high-school-2011", "hypertext-2009/ht2009_contact_list.dat.gz"]
LAYOUTS = [
    "t i j",
    "i j t",
    "i j weight t",
    "start end i j",
    "i j start end",
    "t i j duration",
    "i j t duration",
    "t duration i j",
    "i j duration t",
    "i j",
]
EXTRAS = ["", "", "weight", "class_i class_j", "room", "rssi"]
ROLES = {"t", "i", "j", "start", "end", "duration"}


@pytest.fixture(scope="module")
def records(data):
    return [readwrite.read(data / source) for source in SOURCES]


def sliced(rng, record, layout):
    """Some neighbouring rows of a record, with a column for every name that a layout may use."""
    if {"end", "duration"} & set(layout):
        rows = readwrite.to_frame(record).with_columns(t="start", duration=pl.col("end") - pl.col("start"))
    else:
        rows = readwrite.to_contact_rows(record)
    size = rng.choice([8, 30, 100, 1000])
    rows = rows.slice(rng.choice([0, rng.randrange(len(rows) - size)]), size).cast({pl.Float64: pl.Int64}).to_dicts()
    shift, step, turn = rng.choice([0, rows[0]["t"]]), rng.choice([1, 1, 20]), rng.choice([0, 0.5])
    for k, row in enumerate(rows):
        row |= {name: (row[name] - shift) // step for name in ("t", "start", "end") if name in row}
        row |= {"duration": row.get("duration", 0) // step, "index": k, "room": rng.choice(["hall", "lab"])}
        row |= {"weight": rng.randint(1, 9), "rssi": -rng.randint(40, 90)}
        if rng.random() < turn:
            row["i"], row["j"] = row["j"], row["i"]
        row |= {f"class_{end}": "ABC"[record.nodes.index(row[end]) % 3] for end in "ij"}
    return rows


def outcome(path, rows, names, header, separator):
    lines = [names] * header + [[str(row[name]) for name in names] for row in rows]
    path.write_text("".join(separator.join(line) + "\n" for line in lines))
    right = ",".join(name if name in ROLES else "_" for name in names).rstrip(",_")
    try:
        meant = readwrite.read(pl.DataFrame(rows).select(name for name in names if name in ROLES))
    except ht.HypertempoError:
        return "a single time"
    try:
        record = readwrite.read(path)
    except ht.HypertempoError as error:
        assert not header
        suggested = re.findall(r"columns='([^']+)'", str(error))
        assert right in suggested, error
        found = {columns: readwrite.read(path, columns=columns) for columns in suggested}
        assert found[right] == meant
        return "asked"
    assert record == meant, path.read_text()[:300]
    return "read"


@pytest.mark.parametrize("count", [6, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_right_or_asked_about(layout, count, records, tmp_path):
    rng, outcomes = random.Random(f"{layout} {count}"), Counter()
    for k in range(count):
        extras = [name for name in rng.choice(EXTRAS).split() if name not in layout]
        names = ["index"] * (rng.random() < 0.25) + layout.split() + extras
        rows = sliced(rng, rng.choice(records), names)
        outcomes[outcome(tmp_path / "slice.txt", rows, names, k % 6 == 0, rng.choice(" ,;\t"))] += 1
    assert outcomes["read"] + outcomes["asked"] > count / 2


@pytest.mark.parametrize("layout", ["t i j", "i j t", "t i j class_i class_j"])
def test_the_standard_layouts_need_no_option(layout, records, tmp_path):
    for record in records:
        rows = readwrite.to_contact_rows(record).head(3000).cast({"t": pl.Int64})
        rows = rows.with_columns(class_i=pl.lit("A"), class_j=pl.lit("A")).to_dicts()
        assert outcome(tmp_path / "slice.txt", rows, layout.split(), False, " ") == "read"
