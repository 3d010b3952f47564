"""A table of contact rows, intervals or group members as a record."""

from dataclasses import replace
from itertools import chain
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import Request, build_contacts, build_groups, build_network, regridded
from hypertempo.readwrite.columns import Roles, column_roles, spelt
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.labels import Numbered, number_labels
from hypertempo.readwrite.scope import in_window
from hypertempo.readwrite.tables import Table
from hypertempo.readwrite.times import parse_times

DAY = 86_400


def table_record(table: Table, request: Request) -> Contacts | Groups:
    """The record in a table's rows."""
    if (stated := table.preamble) is None:
        return _record(table, request)
    as_written = replace(request, window=stated.window, resolution=stated.resolution, continuous=True)
    return regridded(in_window(_record(table, as_written), stated.window, request), request.resolution)


def table_network(table: Table, request: Request) -> Network:
    """The network of the pairs in a table, whatever its times."""
    roles = column_roles(table, request.columns, need_time=False)
    if table.preamble or "group" in roles:
        return network_of(table_record(table, request))
    nodes, (u, v) = _Cells(table, {role: roles[role] for role in "ij"}, request).nodes("i", "j")
    return build_network(nodes, u, v, request)[0]


def _record(table: Table, request: Request) -> Contacts | Groups:
    roles = column_roles(table, request.columns)
    request.notes.append(f"The columns are {spelt(roles)}.")
    request.count("Other columns ignored", table.width - len(roles))
    cells = _Cells(table, roles, request)
    if "group" in roles:
        return _groups(cells, request)
    if "t" not in roles and "start" not in roles:
        request.notes.append("There are no times, so this is one snapshot: every link is active for a single step.")
        start, end = np.zeros(len(cells.row)), None
        request = replace(request, resolution=request.resolution or 1.0)
    else:
        start, end = _spells(cells)
    nodes, (u, v, *stated) = cells.nodes("i", "j")
    record = build_contacts(nodes, u, v, start, end, request)
    if not stated:
        return record
    idle = stated[0].reshape(-1, 2)
    network, link = Network.from_pairs(nodes, *np.concatenate((record.network.ends, idle[idle[:, 0] != idle[:, 1]])).T)
    return replace(record, network=network, link=link[record.link])


class _Cells:
    """The columns that have a role. Each is handed out once, so that its text can be freed."""

    def __init__(self, table: Table, roles: Roles, request: Request) -> None:
        self.table, self.request = table, request
        checked = table.separator is not None and request.columns is None
        wanted = [pl.col(str(k)).alias(role) for role, k in roles.items()]
        self.columns = table.collect(table.rows.select("row", *wanted, *["ragged"] * checked)).to_dict()
        self.row = self.columns.pop("row")
        if not len(self.row) and not table.preamble:
            raise HypertempoError(f"{table.name} has no rows.")
        if checked and (ragged := self.columns.pop("ragged")).any():
            self.refuse(
                ragged.arg_true()[0],
                f"this row does not have the {table.width} cells of the others. Correct or remove it, "
                f"or give columns={spelt(roles)!r} to read those columns whatever follows them.",
            )

    def refuse(self, position: int, problem: str) -> NoReturn:
        self.table.refuse(self.row[position], problem)

    def labels(self, role: str) -> pl.Series:
        column = self.columns.pop(role)
        missing = (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
        if missing.any():
            self.refuse(
                missing.arg_true()[0],
                f"a {'group' if role == 'group' else 'node'} is missing. Correct or remove the row.",
            )
        return column

    def nodes(self, *roles: str) -> Numbered:
        """The labels, and as numbers each of `roles`, then any never-active links and silent nodes."""
        columns = list(map(self.labels, roles))
        if stated := self.table.preamble:
            columns += [pl.Series(x, dtype=pl.String) for x in (list(chain(*stated.links)), stated.nodes)]
            columns = [column.str.strip_prefix("'") for column in columns]
        return number_labels(columns, from_text=self.table.separator is not None)

    def times(self, role: str) -> FloatArray:
        column, spelling = self.columns.pop(role), self.request.spelling
        if role == "duration":
            spelling = spelling._replace(date_format=None)
        elif "date" in self.columns:
            column = self.columns["date"].cast(pl.String) + " " + column.cast(pl.String)
        spelling = spelling._replace(continental=self.table.separator == ";" and not self.table.preamble)
        return parse_times(column, spelling, self.refuse, self.request.notes)


def _spells(cells: _Cells) -> tuple[FloatArray, FloatArray | None]:
    start, end = cells.times("t" if "t" in cells.columns else "start"), None
    if "end" in cells.columns:
        end = cells.times("end")
    elif "duration" in cells.columns:
        end = start + cells.times("duration")
    if end is not None and np.any(end < start):
        cells.refuse(int(np.argmax(end < start)), "the contact ends before it starts. Correct or remove the row.")
    if len(cells.table.file_starts) > 1 and start.max() <= DAY:
        firsts = np.unique(np.searchsorted(cells.row.to_numpy(), cells.table.file_starts))
        firsts = firsts[firsts < len(start)]
        if len(firsts) > 1 and np.maximum.reduceat(start, firsts).min() > np.minimum.reduceat(start, firsts).max():
            raise HypertempoError(
                f"The files of {cells.table.name} cover the same times, as if the clock started anew in each. "
                "Put them on one clock; or, if they were recorded side by side, join them into one file."
            )
    return start, end


def _groups(cells: _Cells, request: Request) -> Groups:
    times = cells.times("t")
    nodes, (member, *_) = cells.nodes("node")
    _, (name,) = number_labels([cells.labels("group")], from_text=True)
    # A name that returns at another time, as a team does, is another meeting.
    order = np.lexsort((name, times))
    new = (np.diff(times[order], prepend=-np.inf) != 0) | (np.diff(name[order], prepend=-1) != 0)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(new) - 1
    initiator = _initiators(cells, group, member) if "initiator" in cells.columns else None
    return build_groups(nodes, group, member, times[order][new], request, initiator)


def _initiators(cells: _Cells, group: IntArray, member: IntArray) -> IntArray:
    marked = cells.columns["initiator"].cast(pl.String).str.to_lowercase().is_in(["true", "1"])
    chosen = marked.fill_null(False).to_numpy()
    counts = np.bincount(group, chosen)
    if np.any(counts != 1):
        cells.refuse(int(np.argmax(counts[group] != 1)), "this group needs exactly one row whose initiator is true.")
    initiator = np.empty(len(counts), np.int32)
    initiator[group[chosen]] = member[chosen]
    return initiator
