"""One entry point for every kind of file."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window, checked_window
from hypertempo.readwrite.assembly import Request
from hypertempo.readwrite.benson import benson_files, read_benson
from hypertempo.readwrite.columns import Columns
from hypertempo.readwrite.delimited import text_table
from hypertempo.readwrite.rows import table_network, table_record
from hypertempo.readwrite.scope import in_window, on_nodes
from hypertempo.readwrite.sources import open_files
from hypertempo.readwrite.tables import Table, frame_table, joined
from hypertempo.readwrite.times import Spelling

if TYPE_CHECKING:
    import networkx as nx


def read(
    source: Any,
    *,
    columns: Columns = None,
    resolution: float | None = None,
    window: Window | None = None,
    nodes: Iterable[Hashable] | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    decimal: str | None = None,
) -> Contacts | Groups:
    """Read contacts or timestamped groups."""
    request = _request(columns, resolution, window, encoding, date_format, decimal)
    found = _open(source, request)
    record: Any = table_record(found, request) if isinstance(found, Table) else found
    if request.window is not None:
        record = in_window(record, request.window, request)
    if nodes is not None:
        record = on_nodes(record, nodes, request)
    return replace(record, notes=(*record.notes, *dict.fromkeys(request.notes)))


def read_network(
    source: Any, *, columns: Columns = None, resolution: float | None = None, encoding: str = "utf-8"
) -> Network:
    """The network that `read_graph` returns, as arrays."""
    request = _request(columns, resolution, None, encoding, None, None)
    found = _open(source, request)
    return table_network(found, request) if isinstance(found, Table) else found.network


def read_graph(source: Any, *, columns: Columns = None, encoding: str = "utf-8") -> nx.Graph:
    """Read a plain edge list, or the underlying network of any file that `read` takes."""
    return read_network(source, columns=columns, encoding=encoding).graph.copy()


def _request(
    columns: Columns, resolution: Any, window: Any, encoding: str, date_format: str | None, decimal: str | None
) -> Request:
    if window is not None and (not hasattr(window, "__len__") or len(window) != 2):
        raise HypertempoError(f"window must be a pair (start, end), not {window!r}.")
    return Request(
        columns,
        None if resolution is None else positive_number("resolution", resolution),
        None if window is None else checked_window(*window),
        encoding,
        Spelling(date_format, None if decimal is None else one_of("decimal", decimal, ".,")),
    )


def _open(source: Any, request: Request) -> Table | Contacts | Groups:
    if isinstance(source, pl.DataFrame | pl.LazyFrame) or (hasattr(source, "iloc") and hasattr(source, "columns")):
        return frame_table(source)
    if not isinstance(source, str | os.PathLike) or source == "":
        raise HypertempoError(f"Expected a path or a pandas or Polars data frame, not {str(source)[:60]!r}.")
    path = Path(source).expanduser()
    files = open_files(path, request.notes)
    if three := benson_files(files):
        return read_benson(three, request)
    if len(files) > 1:
        request.count("Files joined", len(files))
    return joined([text_table(file, request.encoding, request.notes) for file in files], path.name)
