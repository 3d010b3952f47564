"""From a table to a record or a network: stages 3 to 5, in their order."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import joined_gaps
from hypertempo.readwrite.assembly import build_contacts, build_groups, build_network
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.labels import Numbered, is_missing, listed_members, node_attributes, number_labels
from hypertempo.readwrite.names import LINK_VALUES, option_for
from hypertempo.readwrite.questions import ask_about, check_one_clock, column_problems, node_problems, time_problems
from hypertempo.readwrite.roles import assign_roles
from hypertempo.readwrite.scope import in_window
from hypertempo.readwrite.tables import DATES, FALSE, TRUE, Record, Request, Roles, Table, as_text, series_of
from hypertempo.readwrite.times import parse_times, row_times

Links = tuple[Network, dict[str, list[Any]]]


def table_record(table: Table, request: Request) -> Record:
    """The record in a table's rows, with any window, resolution and gaps that its format states."""
    stated = table.stated
    if stated is None or stated.window is None:
        return _record(table, request)
    as_written = replace(request, window=stated.window, resolution=stated.resolution, is_continuous=True)
    record = in_window(_record(table, as_written), stated.window, request)
    return record.with_gaps(joined_gaps(stated.gaps, record.window, record.resolution))


def table_links(table: Table, names: Collection[str], request: Request) -> Links:
    """The network of a table, whatever its times, and the value on each link of those `names` that have a column."""
    roles = _roles(table, request, need_time=False)
    if "i" not in roles or table.stated:
        return network_of(table_record(table, request)), {}
    nodes, (u, v) = _labels(table, roles["i"], roles["j"])
    is_contact = _contact_rows(table, roles, nodes, u, v, request)
    network, link = build_network(nodes, u, v, is_contact, request)
    values = {}
    for k in sorted(set(range(table.width)) - set(roles.values())):
        name = LINK_VALUES.get(table.title(k).strip().lower(), "")
        if name in values:
            raise HypertempoError(f"{table.name} has two columns for {name}. Remove or rename one.")
        if name in names:
            values[name] = _by_link(replace(table, rows=table.rows.filter(is_contact)), k, network, link, request)
    return network, values


def _record(table: Table, request: Request) -> Record:
    roles = _roles(table, request, need_time=True)
    if not table.roles:
        request.notes.append(f"Read with {option_for(roles)}.")
    if not table.stated:
        request.count("Other columns ignored", table.width - len(roles))
    if roles.keys() & {"t", "start"}:
        _add_times(table, roles, request)
    else:
        request.notes.append("There are no times, so this is one snapshot: every link is active for a single step.")
        table.rows = table.rows.with_columns(start=0.0)
        request = replace(request, resolution=request.resolution or 1.0)
    return _contacts(table, roles, request) if "i" in roles else _groups(table, roles, request)


def _roles(table: Table, request: Request, *, need_time: bool) -> Roles:
    """The roles of the columns, once the rows that lack a cell or a node are reported or left out."""
    if request.columns is None and "ragged" in table.rows.columns:
        problem = f"this row does not have the {table.width} cells of the others"
        remedy = "Correct it; name the columns to read in columns=, which is 't,members' if a row is a group;"
        _leave_out(table, table.rows["ragged"].to_numpy(), f"{problem}. {remedy}", request)
    roles = assign_roles(table, request.columns, need_time=need_time)
    for k in (roles[role] for role in ("i", "j", "group", "node") if role in roles):
        remedy, na_is_a_name = "Correct the row,", bool(table.stated)
        if table.kinds[k] == "text" and not request.skip_invalid:
            remedy = f"Correct the row; if it is named NA or the like, give {option_for(roles)};"
            na_is_a_name |= request.columns is not None
        _leave_out(table, is_missing(table.column(k), marks=not na_is_a_name), f"a node is missing. {remedy}", request)
    ask_about(table, roles, request, column_problems(table, roles, need_time=need_time))
    return roles


def _contacts(table: Table, roles: Roles, request: Request) -> Contacts:
    nodes, (u, v, *listed) = _labels(table, roles["i"], roles["j"])
    is_contact = _contact_rows(table, roles, nodes, u, v, request)
    attributes = node_attributes(table, roles, nodes, [u, v])
    start = table.rows["start"].to_numpy()
    end = table.rows["end"].to_numpy() if "end" in table.rows.columns else None
    table.rows = table.rows.clear()  # the text is as large as the record
    record = build_contacts(nodes, u, v, start, end, is_contact, request)
    if table.stated and table.stated.links:
        pairs = np.concatenate((record.network.ends, listed[0].reshape(-1, 2)))
        network, link = Network.from_pairs(nodes, *pairs[pairs[:, 0] != pairs[:, 1]].T)
        record = replace(record, network=network, link=link[record.link])
    return replace(record, attributes=attributes)


def _contact_rows(
    table: Table, roles: Roles, nodes: Sequence[Hashable], u: IntArray, v: IntArray, request: Request
) -> BoolArray:
    """Which rows join two different nodes, and are not marked as inactive."""
    ask_about(table, roles, request, node_problems(table, roles, nodes, u, v))
    if "active" not in roles:
        return u != v
    is_active = _truths(table, roles["active"])
    request.count("Inactive rows left out", np.count_nonzero(~is_active & (u != v)))
    return is_active & (u != v)


def _groups(table: Table, roles: Roles, request: Request) -> Groups:
    times = table.rows["start"].to_numpy()
    if "members" in roles:
        group, members = listed_members(table.column(roles["members"]), request)
        if np.all(np.diff(group) > 0):
            table.refuse(0, "no row lists several members, as 'Ann;Bob;Cy' does. Give each column's role in columns=.")
        nodes, (member,) = number_labels([members], from_text=bool(table.separator))
        return build_groups(nodes, group, member, times, request)
    nodes, (member, *_) = _labels(table, roles["node"])
    _, (name,) = number_labels([table.column(roles["group"])], from_text=bool(table.separator))
    # A name that returns at another time, as a team does, is another meeting.
    order = np.lexsort((name, times))
    is_first = (np.diff(times[order], prepend=-np.inf) != 0) | (np.diff(name[order], prepend=-1) != 0)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(is_first) - 1
    initiator = _initiators(table, roles["initiator"], group, member) if "initiator" in roles else None
    record = build_groups(nodes, group, member, times[order][is_first], request, initiator)
    return replace(record, attributes=node_attributes(table, roles, nodes, [member]))


def _leave_out(table: Table, is_invalid: BoolArray, problem: str, request: Request) -> None:
    if not request.skip_invalid:
        table.check(is_invalid, f"{problem} or give skip_invalid=True to leave out such rows.")
    elif is_invalid.any():
        request.count(f"Rows left out because {problem.partition('.')[0]}", np.count_nonzero(is_invalid))
        table.rows = table.rows.filter(~is_invalid)
    if table.rows.is_empty() and not table.stated:
        raise HypertempoError(f"{table.name} has no rows that can be read.")


def _add_times(table: Table, roles: Roles, request: Request) -> None:
    """Add the columns "start" and "end". An interval without one of them is open to the window's edge."""
    times = row_times(table, roles, request)
    problem = "the time is missing or infinite. Correct the row,"
    if "end" in roles:
        problem = "the interval has no start or no end. Give window= if it lasts to the edge of the observation,"
    if "end" in roles and request.window is not None:
        (start, end), (low, high) = times.values(), request.window
        times["start"] = np.where(np.isfinite(start), start, np.minimum(low, end))
        times["end"] = np.where(np.isfinite(end), end, np.maximum(high, start))
    table.rows = table.rows.with_columns(pl.Series(name, values) for name, values in times.items())
    is_finite = np.all([np.abs(values) < 1e100 for values in times.values()], axis=0)
    _leave_out(table, ~is_finite, problem, request)
    if "end" in times:
        is_backward = (table.rows["end"] < table.rows["start"]).to_numpy()
        _leave_out(table, is_backward, "the contact ends before it starts. Correct the row,", request)
    ask_about(table, roles, request, time_problems(table, roles))
    if "file" in table.rows.columns and "group" not in roles:
        check_one_clock(table)
    parsed = [str(roles[role]) for role in roles.keys() & {"t", "start", "end", "duration"}]
    table.rows = table.rows.with_columns(**dict.fromkeys(parsed))  # their text takes four times the memory


def _labels(table: Table, *positions: int) -> Numbered:
    """The labels, and as numbers each of the columns, then the ends of any stated links, and the stated nodes."""
    columns = list(map(table.column, positions))
    if table.stated:
        ends: Sequence[Hashable] = [node for link in table.stated.links for node in link]
        columns += [series_of(ends), series_of(list(table.stated.nodes))]
    if table.stated and table.separator:  # the apostrophe that keeps a spreadsheet from running a label
        columns = [column.cast(pl.String).str.strip_prefix("'") for column in columns]
    return number_labels(columns, from_text=bool(table.separator))


def _truths(table: Table, k: int) -> BoolArray:
    cells = as_text(table.column(k)).str.to_lowercase().fill_null("false")
    table.check(~cells.is_in(TRUE | FALSE), "is neither true nor false. Correct the row.", cells)
    return cells.is_in(TRUE).to_numpy()


def _initiators(table: Table, k: int, group: IntArray, member: IntArray) -> IntArray:
    chosen = _truths(table, k)
    table.check(np.bincount(group, chosen)[group] != 1, "this group needs exactly one row whose initiator is true.")
    return member[chosen][np.argsort(group[chosen])]


def _by_link(table: Table, k: int, network: Network, link: IntArray, request: Request) -> list[Any]:
    """The value of each link, on which its rows must agree."""
    values = _parameter_values(table, k, request)
    floats = values.astype(float)
    _, first = np.unique(link, return_index=True)
    problems = {"has no": np.isnan(floats), "is repeated with a different": floats != floats[first][link]}
    for problem, is_wrong in problems.items():
        if is_wrong.any():
            row = np.argmax(is_wrong)
            table.refuse(row, f"the link {network.links[link[row]]!r} {problem} {table.title(k)}. Give it one value.")
    return values[first].tolist()


def _parameter_values(table: Table, k: int, request: Request) -> np.ndarray:
    """Decimals as floats, fractions such as 3/10 exactly, and NaN for a missing value."""
    if table.kinds[k] in DATES:
        table.refuse(0, f"{table.title(k)} holds dates, as a spreadsheet makes of 3/10. Write decimals such as 0.3.")
    cells = as_text(table.column(k))
    is_fraction = cells.str.contains(r"^-?\d{1,18}/[1-9]\d{0,17}$").fill_null(False)
    decimals = table.rows.with_columns(pl.when(~is_fraction).then(cells).alias(str(k)))
    values = parse_times(replace(table, rows=decimals), k, replace(request, date_format=None), "number").astype(object)
    values[is_fraction.to_numpy()] = list(map(Fraction, cells.filter(is_fraction)))
    return values
