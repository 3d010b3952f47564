"""A table of contact rows, intervals or group members as a record."""

from dataclasses import replace

import numpy as np

from hypertempo.core.contacts import Contacts
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import Request, at_resolution, build_contacts, build_network
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.columns import column_roles, spelt
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.doubts import check_labels, check_other_columns
from hypertempo.readwrite.members import groups_of_lists, groups_of_members
from hypertempo.readwrite.scope import in_window
from hypertempo.readwrite.spells import spells
from hypertempo.readwrite.tables import Table


def table_record(table: Table, request: Request) -> Contacts | Groups:
    """The record in a table's rows."""
    if (stated := table.preamble) is None:
        return _record(table, request)
    as_written = replace(request, window=stated.window, resolution=stated.resolution, continuous=True)
    return at_resolution(in_window(_record(table, as_written), stated.window, request), request.resolution)


def table_network(table: Table, request: Request) -> Network:
    """The network of the pairs in a table, whatever its times."""
    roles = column_roles(table, request.columns, need_time=False)
    if table.preamble or "i" not in roles:
        return network_of(table_record(table, request))
    if request.columns is None and roles["i"]:  # after the first two columns come weights
        check_other_columns(table, roles, need_time=False)
    nodes, (u, v) = Cells(table, {role: roles[role] for role in "ij"}, request).labels("i", "j")
    if request.columns is None:
        check_labels(table, roles, nodes, u, v)
    return build_network(nodes, u, v, request)[0]


def _record(table: Table, request: Request) -> Contacts | Groups:
    roles = column_roles(table, request.columns)
    request.notes.append(f"The columns are {spelt(roles)}.")
    request.count("Other columns ignored", table.width - len(roles))
    if request.columns is None:
        check_other_columns(table, roles)
    cells = Cells(table, roles, request)
    if "i" not in roles:
        return groups_of_members(cells) if "group" in roles else groups_of_lists(cells)
    if "t" not in roles and "start" not in roles:
        request.notes.append("There are no times, so this is one snapshot: every link is active for a single step.")
        start, end = np.zeros(len(cells)), None
        request = replace(request, resolution=request.resolution or 1.0)
    else:
        start, end = spells(cells)
    nodes, (u, v, *stated) = cells.labels("i", "j")
    if request.columns is None:
        check_labels(table, roles, nodes, u, v)
    cells.close()
    record = build_contacts(nodes, u, v, start, end, request)
    if not stated:
        return record
    idle = stated[0].reshape(-1, 2)
    network, link = Network.from_pairs(nodes, *np.concatenate((record.network.ends, idle[idle[:, 0] != idle[:, 1]])).T)
    return replace(record, network=network, link=link[record.link])
