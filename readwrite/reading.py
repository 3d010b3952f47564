"""One entry point for every kind of file: open it, split it into cells, assign roles, parse times, assemble."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hypertempo.core.checks import is_finite, one_of, positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window, as_time, checked_window
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.formats import benson_files, parse_file, read_benson
from hypertempo.readwrite.labels import label_notes
from hypertempo.readwrite.names import LINK_VALUES
from hypertempo.readwrite.objects import object_table
from hypertempo.readwrite.rows import Links, table_links, table_record
from hypertempo.readwrite.scope import at_resolution, in_window, on_nodes
from hypertempo.readwrite.sources import open_files
from hypertempo.readwrite.tables import Columns, Record, Request, Table
from hypertempo.readwrite.times import MONTHS, in_months

if TYPE_CHECKING:
    import networkx as nx


def read(
    source: Any,
    *,
    columns: Columns = None,
    resolution: float | str | None = None,
    window: tuple[Any, Any] | None = None,
    gaps: Iterable[tuple[Any, Any]] | float | None = None,
    nodes: Iterable[Hashable] | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    decimal: str | None = None,
    skip_invalid: bool = False,
) -> Contacts | Groups:
    """Read contacts or timestamped groups.

    The format, separator, header, column order, date spelling and resolution are taken from the file
    where it settles them; where it does not, the error names the option to give. The record's ``notes`` say
    what was chosen, merged and dropped.

    Parameters
    ----------
    source : path, frame or graph
        Contact rows, intervals, groups or an edge list, as text, Parquet or a workbook, plain or packed; a folder or
        archive of daily files; Benson's three files; HIF, GEXF, Matrix Market, or the JSON of XGI, HypergraphX or
        tacoma; a pandas or Polars frame; or an object of networkx, XGI or HypergraphX.
    columns : str or list of str, optional
        The role of each column in order, with ``_`` for one to skip: ``"t,i,j"``, ``"i,j,_,t"``,
        ``"start,end,i,j"``, ``"t,i,j,duration"``, ``"t,group,node"``, ``"t,members"``. Or by name:
        ``"t=when,i=who,j=whom"``. A time may have a unit, as in ``"t:s,i,j,duration:min"``, and a node may span
        columns, as in ``"i=house1+member1"``.
    resolution : float or {"month", "quarter", "year"}, optional
        The width of a time step. A row at time t covers the step that t falls in. With a name, dates become
        calendar months since 1970.
    window : (float, float), optional
        When observation began and ended, as numbers or dates. By default, from the first row to the end of the last.
    gaps : pairs of times, or float, optional
        When nothing was observed, such as nights, as (start, end) in numbers or dates. With one number, every
        longer stretch in which the file has no contact at all is a gap.
    nodes : collection, optional
        The node set. Those without contacts are silent; contacts of other nodes are dropped.
    encoding : str
        Of a text file.
    date_format : str, optional
        Such as ``"%d/%m/%Y %H:%M"``. Dates become seconds since 1970, in UTC. ``"serial"`` stands for a
        spreadsheet's numbers of days, and ``"number"`` keeps numbers that look like dates as they are. ``"24h"``
        takes a clock that jumps back as it is written.
    decimal : {".", ","}, optional
        The decimal mark of the times.
    skip_invalid : bool
        Leave out, and count in the notes, the rows that lack a node or a time, or end before they start.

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
    spelling: dict[str, Any] = {"encoding": encoding, "date_format": date_format, "decimal": decimal}
    request = _request(resolution, window, columns=columns, skip_invalid=skip_invalid, **spelling)
    found = _open(source, request)
    if request.in_months and (not isinstance(found, Table) or (found.stated and found.stated.window)):
        raise HypertempoError(f"resolution={resolution!r} needs dates, and these times are numbers. Give a number.")
    record = table_record(found, request) if isinstance(found, Table) else found
    record = at_resolution(record, request.resolution)
    request.notes.extend(note for note in label_notes(record.nodes) if note not in record.notes)
    if request.window is not None:
        record = in_window(record, request.window, request)
    if gaps is not None:
        record = _with_gaps(record, gaps, request)
    if nodes is not None:
        record = on_nodes(record, nodes, request)
    return replace(record, notes=(*record.notes, *dict.fromkeys(request.notes)))


def read_network(source: Any, **options: Any) -> Network:
    """The network that `read_graph` returns, as arrays.

    Parameters
    ----------
    source, **options
        As in `read_graph`.

    Returns
    -------
    Network
        With its sorted ``nodes`` and ``links``. A link model takes it in place of a graph.
    """
    return read_links(source, (), **options)[0]


def read_links(source: Any, names: Collection[str], **options: Any) -> Links:
    """The network, and for each of `names` that an edge list has as a column, its values in the order of the links."""
    request = _request(**options)
    found = _open(source, request)
    return table_links(found, names, request) if isinstance(found, Table) else (network_of(found), {})


def read_graph(source: Any, **options: Any) -> nx.Graph:
    """Read a plain edge list, or the underlying network of any file that `read` takes.

    Parameters
    ----------
    source : path, frame or graph
    **options
        Those of `read`, except `gaps` and `nodes`.

    Returns
    -------
    networkx.Graph
        Directions, weights and self-loops are dropped. Of groups, every two members are linked. The columns
        alpha, tau, sigma and closure (or kappa) of an edge list become edge attributes.

    Examples
    --------
    >>> nx.write_edgelist(nx.path_graph(3), "path.edges")
    >>> list(readwrite.read_graph("path.edges").edges)
    [(0, 1), (1, 2)]
    """
    network, columns = read_links(source, LINK_VALUES, **options)
    graph = network.graph.copy()
    for name, values in columns.items():
        graph.add_edges_from((i, j, {name: value}) for (i, j), value in zip(network.links, values, strict=True))
    return graph


def _request(resolution: Any = None, window: Any = None, **options: Any) -> Request:
    request = Request(**options)
    if request.decimal is not None:
        one_of("decimal", request.decimal, ".,")
    if isinstance(resolution, str):
        request.resolution, request.in_months = float(MONTHS[one_of("A named resolution", resolution, MONTHS)]), True
    elif resolution is not None:
        request.resolution = positive_number("resolution", resolution)
    if window is not None:
        request.window = _time_range("window", window, request)
    return request


def _time_range(name: str, pair: Any, request: Request) -> Window:
    """A start and an end, given as numbers or dates, in the unit of the record."""
    if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
        raise HypertempoError(f"{name} must be a pair (start, end) of numbers or ISO dates, not {pair!r}.")
    start, end = map(as_time, pair)
    if request.in_months and not any(map(is_finite, pair)):
        start, end = in_months(np.array([start, end]), request, up=True)
    return checked_window(start, end)


def _with_gaps(record: Record, gaps: Any, request: Request) -> Record:
    if isinstance(gaps, str) or not isinstance(gaps, Iterable):
        pairs = list(record.silences(positive_number("gaps, unless it lists pairs of times,", gaps)))
        request.notes.append(f"Silences longer than {gaps:g}, taken as gaps: {len(pairs):,}.")
    else:
        pairs = [_time_range("Each of gaps", gap, request) for gap in gaps]
        for start, end in pairs:
            if end <= record.window[0] or start >= record.window[1]:
                request.notes.append(f"The gap from {start:.15g} to {end:.15g} lies outside the window.")
    observed = record.without(pairs)
    request.notes.extend(observed.notes[len(record.notes) :])
    return replace(observed, notes=record.notes)


def _open(source: Any, request: Request) -> Table | Record:
    if not isinstance(source, str | os.PathLike) or source == "" or "\0" in str(source):
        return object_table(source, request)
    path = Path(source).expanduser()
    files = open_files(path, request.notes)
    if three := benson_files(files):
        return read_benson(three, request)
    parts = [part for file in files for part in parse_file(file, request)]
    if len(parts) == 1:
        return parts[0]
    request.count("Files joined", len(parts))
    return _joined(parts, path.name)


def _joined(parts: list[Any], name: str) -> Table:
    """The rows of several files with the same columns, such as one for each day."""
    if all(isinstance(part, Table) and not part.stated for part in parts):
        parts = [_in_order_of(part, parts[0].header) for part in parts]
        headers = {tuple(map(str.lower, part.header)): part.header for part in parts if part.header}
        if len(headers) <= 1 and len({(part.width, part.place) for part in parts}) == 1:
            files = [part.rows.with_columns(file=pl.lit(part.name, pl.Categorical)) for part in parts]
            rows = pl.concat(files, how="diagonal_relaxed")
            return replace(parts[0], name=name, rows=rows, header=next(iter(headers.values()), None))
    raise HypertempoError(f"The files of {name} are not parts of one table, with equal columns. Give the path of one.")


def _in_order_of(table: Table, header: list[str] | None) -> Table:
    """`table` with its columns in the order of `header`, if it has the same names."""
    own, wanted = ([title.lower() for title in titles or ()] for titles in (table.header, header))
    if own == wanted or sorted(own) != sorted(set(wanted)):
        return table
    places = {str(k): str(wanted.index(title)) for k, title in enumerate(own)}
    return replace(table, rows=table.rows.rename(places), header=header)
