"""One entry point for every kind of file."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import polars as pl

from hypertempo.core.checks import is_finite, one_of, positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window, checked_window
from hypertempo.readwrite.assembly import Request, at_resolution
from hypertempo.readwrite.benson import benson_files, read_benson
from hypertempo.readwrite.columns import Columns
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.delimited import text_table
from hypertempo.readwrite.hif import read_json
from hypertempo.readwrite.labels import label_notes
from hypertempo.readwrite.parquet import MAGIC, read_parquet
from hypertempo.readwrite.rows import table_network, table_record
from hypertempo.readwrite.scope import in_window, on_nodes
from hypertempo.readwrite.sources import File, open_files
from hypertempo.readwrite.tables import Table, frame_table, joined
from hypertempo.readwrite.times import Spelling, parse_times

if TYPE_CHECKING:
    import networkx as nx


def read(
    source: Any,
    *,
    columns: Columns = None,
    resolution: float | None = None,
    window: tuple[Any, Any] | None = None,
    nodes: Iterable[Hashable] | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    decimal: str | None = None,
) -> Contacts | Groups:
    """Read contacts or timestamped groups.

    The format, separator, header, column order, date spelling and resolution are worked out where the
    file settles them; where it does not, the error names the option to give. The record's ``notes`` say
    what was chosen, merged and dropped.

    Parameters
    ----------
    source : path, or pandas or Polars frame
        Contact rows, intervals, an edge list, Parquet, HIF or XGI JSON, plain or packed; a folder or archive
        of daily files; or Benson's three files, by the path of one, their prefix, their folder or an archive.
    columns : str or list of str, optional
        The role of each column in order, with ``_`` for one to skip: ``"t,i,j"``, ``"i,j,_,t"``,
        ``"start,end,i,j"``, ``"t,i,j,duration"``, ``"t,group,node"``, ``"t,members"``. Or by name:
        ``"t=when,i=who,j=whom"``.
    resolution : float, optional
        The width of a time step. A row at time t covers the step that t falls in.
    window : (float, float), optional
        When observation began and ended, as numbers or dates. By default, from the first row to the end of the last.
    nodes : collection, optional
        The node set. Those without contacts are silent; contacts of other nodes are dropped.
    encoding : str
        Of a text file.
    date_format : str, optional
        Such as ``"%d/%m/%Y %H:%M"``. Dates become seconds since 1970, in UTC. ``"serial"`` stands for a
        spreadsheet's numbers of days, and ``"number"`` keeps numbers that look like dates as they are.
    decimal : {".", ","}, optional
        The decimal mark of the times.

    Returns
    -------
    Contacts or Groups
        Groups for a file of timestamped hyperedges. An edge list without times is one snapshot.

    Examples
    --------
    >>> import polars as pl
    >>> readwrite.read(pl.DataFrame({"t": [100, 100, 102, 103], "i": [1, 2, 1, 1], "j": [2, 3, 2, 2]}))
    <Contacts: 3 intervals on 2 links of 3 nodes, time 100 to 104 in steps of 1>
    """
    request = _request(columns, resolution, window, encoding, date_format, decimal)
    found = _open(source, request)
    record = table_record(found, request) if isinstance(found, Table) else at_resolution(found, request.resolution)
    request.notes.extend(note for note in label_notes(record.nodes) if note not in record.notes)
    if request.window is not None:
        record = in_window(record, request.window, request)
    if nodes is not None:
        record = on_nodes(record, nodes, request)
    return replace(record, notes=(*record.notes, *dict.fromkeys(request.notes)))


def read_network(
    source: Any,
    *,
    columns: Columns = None,
    resolution: float | None = None,
    window: tuple[Any, Any] | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    decimal: str | None = None,
) -> Network:
    """The network that `read_graph` returns, as arrays."""
    request = _request(columns, resolution, window, encoding, date_format, decimal)
    found = _open(source, request)
    return table_network(found, request) if isinstance(found, Table) else network_of(found)


def read_graph(source: Any, *, columns: Columns = None, encoding: str = "utf-8") -> nx.Graph:
    """Read a plain edge list, or the underlying network of any file that `read` takes.

    Directions, weights and self-loops are dropped. Of groups, every two members are linked.

    Examples
    --------
    >>> nx.write_edgelist(nx.path_graph(3), "path.edges")
    >>> list(readwrite.read_graph("path.edges").edges)
    [(0, 1), (1, 2)]
    """
    return read_network(source, columns=columns, encoding=encoding).graph.copy()


def _request(
    columns: Columns, resolution: Any, window: Any, encoding: str, date_format: str | None, decimal: str | None
) -> Request:
    spelling = Spelling(date_format, None if decimal is None else one_of("decimal", decimal, ".,"))
    resolution = None if resolution is None else positive_number("resolution", resolution)
    return Request(columns, resolution, None if window is None else _window(window), encoding, spelling)


def _window(window: Any) -> Window:
    def refuse(*_: object) -> NoReturn:
        raise HypertempoError(f"window must be a pair (start, end) of numbers or ISO dates, not {window!r}.")

    if isinstance(window, str) or not isinstance(window, Collection) or len(window) != 2:
        refuse()
    dated = (parse_times(pl.Series([str(x)]), Spelling(), refuse, [])[0] if not is_finite(x) else x for x in window)
    return checked_window(*dated)


def _open(source: Any, request: Request) -> Table | Contacts | Groups:
    if isinstance(source, pl.DataFrame | pl.LazyFrame) or (hasattr(source, "iloc") and hasattr(source, "columns")):
        return frame_table(source)
    if not isinstance(source, str | os.PathLike) or source == "" or "\0" in str(source):
        raise HypertempoError(f"Expected a path or a pandas or Polars data frame, not {str(source)[:60]!r}.")
    path = Path(source).expanduser()
    files = open_files(path, request.notes)
    if three := benson_files(files):
        return read_benson(three, request)
    if len(files) > 1:
        request.count("Files joined", len(files))
    parts = [_parse(file, request) for file in files]
    tables = [part for part in parts if isinstance(part, Table)]
    if len(parts) > max(len(tables), 1):
        raise HypertempoError(f"{path} holds several records, such as {files[0].name}. Give the path of one.")
    return joined(tables, path.name) if tables else parts[0]


def _parse(file: File, request: Request) -> Table | Contacts | Groups:
    if file.data.startswith(MAGIC) and (b"\0" in file.data or file.name.lower().endswith(".parquet")):
        return read_parquet(file)
    if re.search(r"\.(json|hif)(\.\w+)?$", file.name, re.I) or re.match(
        rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]', file.data
    ):
        return read_json(file, request)
    return text_table(file, request)
