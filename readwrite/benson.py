"""Benson's three files: the size of each group, all members in a row, and the time of each group."""

from pathlib import PurePath

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.readwrite.assembly import Request, build_groups
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.delimited import read_blocks
from hypertempo.readwrite.sources import BENSON_PART, File
from hypertempo.readwrite.tables import Part, Table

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
    nverts, simplices, times = files
    sizes = _sizes(_cells(nverts, "size", request))
    cells = _cells(times, "t", request)
    time = cells.times("t")
    cells = _cells(simplices, "node", request)
    nodes, (member,) = cells.labels("node")
    del cells
    if len(sizes) != len(time):
        raise HypertempoError(
            f"{nverts.name} has {len(sizes):,} groups, but {times.name} has {len(time):,} times. "
            "Check that both are complete and from the same data set."
        )
    if (total := int(sizes.sum(dtype=np.int64))) != len(member):
        raise HypertempoError(
            f"The sizes in {nverts.name} add up to {total:,}, but {simplices.name} has {len(member):,} "
            "members. Check that both are complete and from the same data set."
        )
    request.notes.append(f"Read {nverts.name}, {simplices.name} and {times.name}.")
    return build_groups(nodes, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), member, time, request)


def _cells(file: File, role: str, request: Request) -> Cells:
    """The values of a file that has one on each line."""
    text = file.take_text(request.encoding)
    part = Part(lambda: read_blocks(text, 0, "\0", 1), lambda row: f"{file.name}, line {row + 1}")
    return Cells(Table(file.name, [part], 1, None, "\0"), {role: 0}, request)


def _sizes(cells: Cells) -> IntArray:
    values, codes = cells.column("size")
    sizes = values.cast(pl.Int32, strict=False).fill_null(-1).to_numpy()[codes]
    if np.any(sizes < 0):
        bad = int(np.argmax(sizes < 0))
        cells.refuse(bad, f"{values[int(codes[bad])][:60]!r} is not a number of nodes. Correct the line.")
    return sizes
