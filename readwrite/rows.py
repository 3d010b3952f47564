"""From a table whose columns have roles to a record."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import build_contacts, build_groups, build_network
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.doubts import check_nodes, check_other_columns, check_time_is_whole
from hypertempo.readwrite.labels import (
    FALSE,
    TRUE,
    Numbered,
    listed_members,
    missing_nodes,
    node_attributes,
    number_labels,
)
from hypertempo.readwrite.names import spelt
from hypertempo.readwrite.request import Request
from hypertempo.readwrite.roles import assign_roles
from hypertempo.readwrite.scope import at_resolution, in_window
from hypertempo.readwrite.spells import row_times
from hypertempo.readwrite.tables import Roles, Stated, Table, series_of
from hypertempo.readwrite.times import DAY

_SKIP = "or give skip_invalid=True to leave out such rows."


def table_record(table: Table, request: Request) -> Contacts | Groups:
    """The record in a table's rows."""
    stated = table.stated or Stated()
    if stated.window is None:
        return _record(table, request)
    as_written = replace(request, window=stated.window, resolution=stated.resolution, is_continuous=True)
    return at_resolution(in_window(_record(table, as_written), stated.window, request), request.resolution)


def table_network(table: Table, request: Request) -> Network:
    """The network of the pairs in a table, whatever its times."""
    roles = _roles_of_complete_rows(table, request, need_time=False)
    if "i" not in roles or "active" in roles or table.stated:
        return network_of(table_record(table, request))
    nodes, (u, v) = _labels(table, roles["i"], roles["j"])
    if request.columns is None:
        check_other_columns(table, roles, need_time=False)
        check_nodes(table, roles, nodes, u, v)
    return build_network(nodes, u, v, u != v, request)[0]


def _record(table: Table, request: Request) -> Contacts | Groups:
    roles = _roles_of_complete_rows(table, request, need_time=True)
    is_inferred = request.columns is None and not table.stated
    if not table.roles:
        request.notes.append(f"The columns are {spelt(roles)}.")
        request.count("Other columns ignored", table.width - len(roles))
    if is_inferred:
        check_other_columns(table, roles)
    if roles.keys() & {"t", "start"}:
        start, end = _valid_times(table, roles, request)
        if is_inferred:
            check_time_is_whole(table, roles, start)
    else:
        request.notes.append("There are no times, so this is one snapshot: every link is active for a single step.")
        start, end = np.zeros(len(table.rows)), None
        request = replace(request, resolution=request.resolution or 1.0)
    if "i" not in roles:
        return _groups(table, roles, start, request)

    nodes, (u, v, *listed) = _labels(table, roles["i"], roles["j"])
    if is_inferred:
        check_nodes(table, roles, nodes, u, v)
    attributes = node_attributes(table, roles, nodes, [u, v])
    is_contact = u != v
    if "active" in roles:
        is_contact &= _truths(table, roles["active"])
        request.count("Inactive rows left out", np.count_nonzero(~is_contact & (u != v)))
    table.rows = table.rows.clear()  # the text is as large as the record
    record = build_contacts(nodes, u, v, start, end, is_contact, request)
    if listed and len(listed[0]):
        pairs = np.concatenate((record.network.ends, listed[0].reshape(-1, 2)))
        network, link = Network.from_pairs(nodes, *pairs[pairs[:, 0] != pairs[:, 1]].T)
        record = replace(record, network=network, link=link[record.link])
    return replace(record, attributes=attributes)


def _groups(table: Table, roles: Roles, times: FloatArray, request: Request) -> Groups:
    if "members" in roles:
        group, members = listed_members(table, roles["members"], request)
        if np.all(np.diff(group) > 0):
            table.refuse(0, "no row lists several members, as 'Ann;Bob;Cy' does. Give each column's role in columns=.")
        nodes, (member,) = number_labels([members], from_text=table.separator is not None)
        return build_groups(nodes, group, member, times, request)
    nodes, (member, *_) = _labels(table, roles["node"])
    names, codes = table.distinct(roles["group"])
    name = number_labels([names], from_text=table.separator is not None)[1][0][codes]
    # A name that returns at another time, as a team does, is another meeting.
    order = np.lexsort((name, times))
    is_first = (np.diff(times[order], prepend=-np.inf) != 0) | (np.diff(name[order], prepend=-1) != 0)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_first) - 1
    initiator = _initiators(table, roles["initiator"], group, member) if "initiator" in roles else None
    record = build_groups(nodes, group, member, times[order][is_first], request, initiator)
    return replace(record, attributes=node_attributes(table, roles, nodes, [member]))


def _roles_of_complete_rows(table: Table, request: Request, *, need_time: bool) -> Roles:
    if request.columns is None and "ragged" in table.rows.columns:
        problem = f"this row does not have the {table.width} cells of the others"
        remedy = "Correct it; name the columns to read in columns=, which is 't,members' if a row is a group;"
        _leave_out(table, table.rows["ragged"].to_numpy(), f"{problem}. {remedy}", request)
    roles = assign_roles(table, request.columns, need_time=need_time)
    missing, hint = missing_nodes(table, roles, request)
    _leave_out(table, missing, f"a node is missing{hint}. Correct the row,", request)
    return roles


def _leave_out(table: Table, is_invalid: BoolArray, problem: str, request: Request) -> None:
    if is_invalid.any() and not request.skip_invalid:
        table.refuse(np.argmax(is_invalid), f"{problem} {_SKIP}")
    request.count(f"Rows left out because {problem.partition('.')[0]}", np.count_nonzero(is_invalid))
    table.keep(~is_invalid)
    if table.rows.is_empty() and not table.stated:
        raise HypertempoError(f"{table.name} has no rows that can be read.")


def _valid_times(table: Table, roles: Roles, request: Request) -> tuple[FloatArray, FloatArray | None]:
    """The starts and ends of the rows that are kept. An interval without one of them is open to the window's edge."""
    start, end = row_times(table, roles, request)
    if end is None and np.isinf(start).any():
        table.refuse(np.argmax(np.isinf(start)), "'inf' is not a time. Correct or remove the row.")
    problem = "the time is missing. Correct the row,"
    if end is not None and "end" in roles:
        problem = "the interval has no start or no end. Give window= if it lasts to the edge of the observation,"
        if request.window is not None:
            low, high = request.window
            is_open = np.isfinite(start) != np.isfinite(end)
            start = np.where(is_open & ~np.isfinite(start), np.fmin(low, end), start)
            end = np.where(is_open & ~np.isfinite(end), np.fmax(high, start), end)
    is_missing = ~(np.abs(start if end is None else np.abs(start) + np.abs(end)) < 1e100)
    _leave_out(table, is_missing, problem, request)
    if is_missing.any():
        start, end = start[~is_missing], None if end is None else end[~is_missing]
    if end is not None:
        is_backward = end < start
        _leave_out(table, is_backward, "the contact ends before it starts. Correct the row,", request)
        start, end = start[~is_backward], end[~is_backward]
    if "file" in table.rows.columns and "group" not in roles:
        _check_one_clock(table, start)
    return start, end


def _check_one_clock(table: Table, times: FloatArray) -> None:
    firsts = np.flatnonzero(np.diff(table.rows["file"].to_numpy(), prepend=-1))
    if len(firsts) < 2 or times.max() > DAY:
        return
    if np.maximum.reduceat(times, firsts).min() > np.minimum.reduceat(times, firsts).max():
        raise HypertempoError(
            f"The files of {table.name} cover the same times, as if the clock started anew in each. "
            "Put them on one clock; or, if they were recorded side by side, join them into one file."
        )


def _labels(table: Table, *positions: int) -> Numbered:
    """The labels, and as numbers each of the columns, then the ends of any stated links, and the stated nodes."""
    columns, codes = map(list, zip(*map(table.distinct, positions), strict=True))
    if table.stated:
        ends: Sequence[Hashable] = [node for link in table.stated.links for node in link]
        columns += [series_of(ends), series_of(list(table.stated.nodes))]
    if table.stated and table.separator:  # the apostrophe that keeps a spreadsheet from running a label
        columns = [column.cast(pl.String).str.strip_prefix("'") for column in columns]
    labels, numbers = number_labels(columns, from_text=table.separator is not None)
    return labels, [number[at] for number, at in zip(numbers, codes, strict=False)] + numbers[len(codes) :]


def _truths(table: Table, k: int) -> BoolArray:
    cells = table.column(k).cast(pl.String).str.to_lowercase().fill_null("false")
    for position in (~cells.is_in(TRUE | FALSE)).arg_true().head(1):
        table.refuse(position, f"{cells[position]!r:.60} is neither true nor false. Correct the row.")
    return cells.is_in(TRUE).to_numpy()


def _initiators(table: Table, k: int, group: IntArray, member: IntArray) -> IntArray:
    chosen = _truths(table, k)
    counts = np.bincount(group, chosen)
    if np.any(counts != 1):
        table.refuse(np.argmax(counts[group] != 1), "this group needs exactly one row whose initiator is true.")
    initiator = np.empty(len(counts), np.int32)
    initiator[group[chosen]] = member[chosen]
    return initiator
