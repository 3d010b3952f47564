"""Tables of groups: a row for each member, or a row for each group."""

from itertools import chain

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.groups import Groups
from hypertempo.readwrite.assembly import build_groups
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.labels import number_labels
from hypertempo.readwrite.spells import spells
from hypertempo.readwrite.tables import series_of


def groups_of_members(cells: Cells) -> Groups:
    """The groups in rows (t, group, node)."""
    times, _ = spells(cells)
    nodes, (member, *_) = cells.labels("node")
    _, (name,) = cells.labels("group")
    # A name that returns at another time, as a team does, is another meeting.
    order = np.lexsort((name, times))
    new = (np.diff(times[order], prepend=-np.inf) != 0) | (np.diff(name[order], prepend=-1) != 0)
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(new) - 1
    initiator = _initiators(cells, group, member) if "initiator" in cells.roles else None
    cells.close()
    return build_groups(nodes, group, member, times[order][new], cells.request, initiator)


def groups_of_lists(cells: Cells) -> Groups:
    """The groups in rows (t, members)."""
    times, _ = spells(cells)
    values, codes = cells.column("members")
    if values.dtype == pl.String:
        values = _split(values, cells.request.notes)
    if values.dtype == pl.List:
        lists = values.list.drop_nulls().gather(codes)
        sizes, members = lists.list.len().fill_null(0).to_numpy(), lists.explode().drop_nulls()
    elif all(isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in values):
        sizes, members = np.fromiter(map(len, values), int), series_of(list(chain(*values)))
    else:
        sizes = np.ones(1, int)
    if sizes.max() < 2:
        cells.refuse(0, "no row lists several members, as 'Ann;Bob;Cy' does. Give the role of each column in columns=.")
    nodes, (member,) = number_labels([members], from_text=cells.table.is_text)
    cells.close()
    return build_groups(nodes, np.repeat(np.arange(len(sizes)), sizes), member, times, cells.request)


def _split(text: pl.Series, notes: list[str]) -> pl.Series:
    """Lists as people type them, or as Python prints them."""
    text = text.str.replace(r"^[\[({](.*)[\])}]$", "$1")
    # Names may hold commas, so any other mark comes first, unless it is a stray.
    cells = {mark: text.str.contains(mark, literal=True).sum() for mark in "\t;|,"}
    mark = next((mark for mark in cells if 4 * cells[mark] > max(cells.values())), " ")
    label = pl.element().str.strip_chars().str.replace(r"""^['"](.*)['"]$""", "$1")
    lists = text.str.split(mark).list.eval(pl.when(label != "").then(label))
    if lists.list.len().n_unique() == 1 and (lists.list.last() == "NA").any() and (lists.list.first() != "NA").all():
        notes.append("NA fills the rows of smaller groups, and is no member.")
        return lists.list.eval(pl.when(pl.element() != "NA").then(pl.element()))
    return lists


def _initiators(cells: Cells, group: IntArray, member: IntArray) -> IntArray:
    values, codes = cells.column("initiator")
    chosen = values.cast(pl.String).str.to_lowercase().is_in(["true", "1"]).fill_null(False).to_numpy()[codes]
    counts = np.bincount(group, chosen)
    if np.any(counts != 1):
        cells.refuse(int(np.argmax(counts[group] != 1)), "this group needs exactly one row whose initiator is true.")
    initiator = np.empty(len(counts), np.int32)
    initiator[group[chosen]] = member[chosen]
    return initiator
