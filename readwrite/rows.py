"""A table of contact rows, intervals or group members as a record."""

from dataclasses import replace

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import Request, build_contacts, build_groups, build_network, regridded
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.columns import column_roles, spelt
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.scope import in_window
from hypertempo.readwrite.tables import Table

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
    nodes, (u, v) = Cells(table, {role: roles[role] for role in "ij"}, request).labels("i", "j")
    return build_network(nodes, u, v, request)[0]


def _record(table: Table, request: Request) -> Contacts | Groups:
    roles = column_roles(table, request.columns)
    request.notes.append(f"The columns are {spelt(roles)}.")
    request.count("Other columns ignored", table.width - len(roles))
    cells = Cells(table, roles, request)
    if "group" in roles:
        return _groups(cells, request)
    if "t" not in roles and "start" not in roles:
        request.notes.append("There are no times, so this is one snapshot: every link is active for a single step.")
        start, end = np.zeros(len(cells)), None
        request = replace(request, resolution=request.resolution or 1.0)
    else:
        start, end = _spells(cells)
    nodes, (u, v, *stated) = cells.labels("i", "j")
    cells.close()
    record = build_contacts(nodes, u, v, start, end, request)
    if not stated:
        return record
    idle = stated[0].reshape(-1, 2)
    network, link = Network.from_pairs(nodes, *np.concatenate((record.network.ends, idle[idle[:, 0] != idle[:, 1]])).T)
    return replace(record, network=network, link=link[record.link])


def _spells(cells: Cells) -> tuple[FloatArray, FloatArray | None]:
    start, end = cells.times("t" if "t" in cells.roles else "start"), None
    if "end" in cells.roles:
        end = cells.times("end")
    elif "duration" in cells.roles:
        end = start + cells.times("duration")
    if end is not None and np.any(end < start):
        cells.refuse(int(np.argmax(end < start)), "the contact ends before it starts. Correct or remove the row.")
    if len(sizes := cells.part_sizes[cells.part_sizes > 0]) > 1 and start.max() <= DAY:
        firsts = np.cumsum(sizes) - sizes
        if np.maximum.reduceat(start, firsts).min() > np.minimum.reduceat(start, firsts).max():
            raise HypertempoError(
                f"The files of {cells.table.name} cover the same times, as if the clock started anew in each. "
                "Put them on one clock; or, if they were recorded side by side, join them into one file."
            )
    return start, end


def _groups(cells: Cells, request: Request) -> Groups:
    times = cells.times("t")
    nodes, (member, *_) = cells.labels("node")
    _, (name,) = cells.labels("group")
    # A name that returns at another time, as a team does, is another meeting.
    order = np.lexsort((name, times))
    new = (np.diff(times[order], prepend=-np.inf) != 0) | (np.diff(name[order], prepend=-1) != 0)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(new) - 1
    initiator = _initiators(cells, group, member) if "initiator" in cells.roles else None
    cells.close()
    return build_groups(nodes, group, member, times[order][new], request, initiator)


def _initiators(cells: Cells, group: IntArray, member: IntArray) -> IntArray:
    values, codes = cells.column("initiator")
    chosen = values.cast(pl.String).str.to_lowercase().is_in(["true", "1"]).fill_null(False).to_numpy()[codes]
    counts = np.bincount(group, chosen)
    if np.any(counts != 1):
        cells.refuse(int(np.argmax(counts[group] != 1)), "this group needs exactly one row whose initiator is true.")
    initiator = np.empty(len(counts), np.int32)
    initiator[group[chosen]] = member[chosen]
    return initiator
