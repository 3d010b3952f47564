"""Benson's three files: the size of each group, all members in a row, and the time of each group."""

from pathlib import PurePath
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.readwrite.assembly import Request, build_groups
from hypertempo.readwrite.labels import number_labels
from hypertempo.readwrite.sources import BENSON_PART, File
from hypertempo.readwrite.times import parse_times

PARTS = ("nverts", "simplices", "times")


def benson_files(files: list[File]) -> list[File] | None:
    """The three files in the order of `PARTS`, or None if `files` are of another kind."""
    sets: dict[str, dict[str, File]] = {}
    for file in files:
        if match := BENSON_PART.fullmatch(PurePath(file.name).name):
            sets.setdefault(str(PurePath(file.name).parent / match["prefix"]), {})[match["part"].lower()] = file
    sets = {prefix: parts for prefix, parts in sets.items() if set(parts) != {"times"}}  # any table may be so named
    if not sets:
        return None
    if len(sets) > 1:
        raise HypertempoError(f"There are several data sets here: {', '.join(sets)}. Give the path of one.")
    ((prefix, parts),) = sets.items()
    if missing := [f"{prefix}-{part}.txt" for part in PARTS if part not in parts]:
        raise HypertempoError(f"Missing or empty: {' and '.join(missing)}. Put all three files in one folder.")
    return [parts[part] for part in PARTS]


def read_benson(files: list[File], request: Request) -> Groups:
    """The groups in the three files."""
    nverts, simplices, times = (_Lines(file, request.encoding) for file in files)
    sizes = nverts.values.cast(pl.Int32, strict=False).fill_null(-1).to_numpy()
    if np.any(sizes < 0):
        bad = int(np.argmax(sizes < 0))
        nverts.refuse(bad, f"{nverts.values[bad][:60]!r} is not a number of nodes. Correct the line.")
    if len(sizes) != len(times.values):
        raise HypertempoError(
            f"{nverts.name} has {len(sizes):,} groups, but {times.name} has {len(times.values):,} times. "
            "Check that both are complete and from the same data set."
        )
    if (total := int(sizes.sum(dtype=np.int64))) != len(simplices.values):
        raise HypertempoError(
            f"The sizes in {nverts.name} add up to {total:,}, but {simplices.name} has {len(simplices.values):,} "
            "members. Check that both are complete and from the same data set."
        )
    request.notes.append(f"Read {nverts.name}, {simplices.name} and {times.name}.")
    time = parse_times(times.values, request.spelling, times.refuse, request.notes)
    nodes, (member,) = number_labels([simplices.values], from_text=True)
    del nverts, simplices, times
    return build_groups(nodes, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), member, time, request)


class _Lines:
    """The values of a file that has one on each line."""

    def __init__(self, file: File, encoding: str) -> None:
        text, file.data = b"value\n" + file.text(encoding).encode(), b""
        lines = pl.scan_csv(text, separator="\0", quote_char=None, infer_schema=False).with_row_index("line", 1)
        lines = lines.with_columns(pl.col("value").str.strip_chars()).filter(pl.col("value") != "")
        self.name = file.name
        self.line, self.values = lines.collect(engine="streaming").get_columns()

    def refuse(self, position: int, problem: str) -> NoReturn:
        raise HypertempoError(f"{self.name}, line {self.line[position]}: {problem}")
