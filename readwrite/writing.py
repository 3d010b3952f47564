"""Records to files, in the format that the name ends in."""

import gzip
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory
from hypertempo.readwrite.assembly import natural_step
from hypertempo.readwrite.atomic import PathLike, atomic_write, check_writable
from hypertempo.readwrite.convert import checked_record, numbered_frame, step_frame
from hypertempo.readwrite.hif import write_hif
from hypertempo.readwrite.labels import as_meant, label_series, plain_labels
from hypertempo.readwrite.parquet import write_parquet
from hypertempo.readwrite.questions import label_problems
from hypertempo.readwrite.stored import KEY, description
from hypertempo.readwrite.tables import MISSING, Record, Stated
from hypertempo.readwrite.times import decimals, number_format

FORMULA = r"^([=+\-@'])"  # a spreadsheet would run such a cell, unless it starts with an apostrophe
PLACEHOLDER = "."  # empty cells above the description would make pandas warn of mixed types
BLOCK_ROWS = 2**20
BYTES_A_COMMENT = 400  # to read it back
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".dat": "\t"}
_WRITERS = {".parquet": write_parquet, ".json": write_hif, ".hif": write_hif}
SUFFIXES = (*_WRITERS, *_SEPARATORS, *(f"{suffix}.gz" for suffix in _SEPARATORS))


def write(record: Contacts | Groups, path: PathLike, *, rows_only: bool = False) -> None:
    """Write a record. If that fails or is interrupted, a file that was at `path` stays as it was.

    Parameters
    ----------
    record : Contacts or Groups
    path : str or path
        Its ending gives the format. ``.parquet``, and ``.json`` or ``.hif`` for HIF, keep the whole record,
        with the types of its labels, the nodes' attributes, and the model and seed that made it. ``.csv``, and
        ``.tsv``, ``.txt`` or ``.dat`` for tabs, each with or without ``.gz``, hold contact rows (t, i, j), intervals
        in continuous time (start, end, i, j) or the members of groups (t, group, node). Where those rows do not show
        the window, resolution, gaps, silent nodes or never-active links, a description does. In CSV it is the last
        cell of a further column, ``hypertempo``, so that any CSV reader opens the file. With tabs, it is ``#`` lines
        above the rows.
    rows_only : bool
        Leave that description out of a text file. Reading the file then takes all from its rows.

    Examples
    --------
    >>> import polars as pl
    >>> record = readwrite.read(pl.DataFrame({"t": [0, 20], "i": ["a", "a"], "j": ["b", "c"]}))
    >>> readwrite.write(record, "contacts.parquet")
    >>> readwrite.read("contacts.parquet") == record
    True
    """
    record, path = checked_record(record), check_output(path)
    name = path.name.lower()
    suffix = "." + name.removesuffix(".gz").rpartition(".")[2]
    with atomic_write(path) as temporary:
        try:
            if suffix in _WRITERS:
                _WRITERS[suffix](record, temporary)
                return
            with temporary.open("wb") as file:
                # Without a name and a time inside, one record always gives the same bytes.
                stream: Any = gzip.GzipFile("", "wb", 6, file, mtime=0) if name.endswith(".gz") else file
                with stream:
                    _write_rows(record, stream, _SEPARATORS[suffix], rows_only=rows_only)
        except pl.exceptions.PolarsError as error:  # how Polars reports a full disk
            raise OSError(str(error)) from error


def check_output(path: PathLike) -> Path:
    """Refuse a path that `write` would refuse, before a long job makes the record.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    pathlib.Path
        `path`, with ``~`` expanded.

    Examples
    --------
    >>> readwrite.check_output("run.xlsx")
    Traceback (most recent call last):
    hypertempo.core.errors.HypertempoError: The name 'run.xlsx' gives no format. End it in one of .parquet, ...
    """
    return check_writable(path, SUFFIXES)


def _write_rows(record: Record, file: IO[bytes], separator: str, *, rows_only: bool) -> None:
    names = _names(record.nodes)
    if isinstance(record, Contacts) and record.resolution is not None:
        frame = step_frame(record, _inert(names))
    else:
        frame = numbered_frame(record, _inert(names))
    times = frame.select(pl.col(pl.Float64)).to_numpy().ravel()
    if not np.any(times % 1) and np.all(np.abs(times) < 2**63):
        frame = frame.cast({pl.Float64: pl.Int64})
    if not rows_only:
        stated = _stated(record, _inert(names))
        if stated.nodes or stated.links or _has_odd_labels(names) or not _shows_its_clock(record, times):
            # CSV has no comments. In a cell, its readers see one value and ours sees the same # lines.
            lines = description(stated, "\t")
            if separator == "," and len(frame) and '"' not in lines:
                cells = pl.repeat(PLACEHOLDER, len(frame) - 1, eager=True).append(pl.Series([f"\n{lines}"]))
                frame = frame.with_columns(cells.alias(KEY))
            else:
                file.write(description(stated, separator).encode())
    for first in range(0, max(len(frame), 1), BLOCK_ROWS):
        file.write(frame.slice(first, BLOCK_ROWS).write_csv(separator=separator, include_header=not first).encode())


def _has_odd_labels(names: pl.Series) -> bool:
    """Whether the reader would change a label, or ask about it, in a file that is not marked as ours."""
    if names.dtype != pl.String:
        return False
    return names.str.contains(FORMULA).any() or names.is_in(MISSING).any() or any(label_problems(names.to_list()))


def _shows_its_clock(record: Record, times: FloatArray) -> bool:
    """Whether the times alone give back the window, the resolution and the gaps, and pass for plain numbers."""
    distinct, rows = np.unique(times, return_counts=True)
    if record.gaps or not len(times) or record.window != (distinct[0], distinct[-1] + (record.resolution or 0)):
        return False
    if decimals(distinct) == 3 and 1 <= distinct[0] <= distinct[-1] < 1000:  # 1.125 may be 1125
        return False
    return natural_step(distinct, rows) == record.resolution and number_format(distinct) is None


def _stated(record: Record, names: pl.Series) -> Stated:
    if isinstance(record, Contacts):
        silent = record.network.degree == 0
        idle = record.network.ends[np.bincount(record.link, minlength=record.network.n_links) == 0]
    else:
        silent, idle = np.bincount(record.members, minlength=len(names)) == 0, np.empty((0, 2), int)
    count = len(idle) + int(silent.sum())
    check_memory(BYTES_A_COMMENT * count, f"A text file of {count:,} silent nodes and idle links", "Write .parquet.")
    links = list(zip(names.gather(idle[:, 0]).to_list(), names.gather(idle[:, 1]).to_list(), strict=True))
    return Stated(record.window, record.resolution, names.filter(silent).to_list(), links, gaps=record.gaps)


def _names(nodes: Sequence[Hashable]) -> pl.Series:
    """The labels as whole numbers or as text."""
    if (labels := label_series(nodes)).dtype == pl.Int64:
        return labels
    text = pl.Series(list(map(str, plain_labels(nodes))), dtype=pl.String)
    spelt_alike = as_meant(text).is_duplicated()
    if (lost := spelt_alike | text.str.contains(r"^$|^\s|\s$|[\n\r\x00]")).any():
        raise HypertempoError(
            f"A text file cannot keep the label {nodes[lost.arg_true()[0]]!r}: it is blank, has outer spaces or a line "
            "break, or is spelt like another. Write .parquet or .json."
        )
    return text


def _inert(names: pl.Series) -> pl.Series:
    """The labels as cells that no spreadsheet runs."""
    return names.str.replace(FORMULA, "'$1") if names.dtype == pl.String else names
