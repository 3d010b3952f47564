"""Tables that would give a record without an error, but hardly the one that was meant.

Each doubt is about a guess, so a read with `columns=` has none.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.columns import spelt
from hypertempo.readwrite.evidence import Column, Roles
from hypertempo.readwrite.headers import NODE_WORDS, words
from hypertempo.readwrite.tables import Table
from hypertempo.readwrite.times import DAY

_SWITCHES = [
    set(pair.split("/"))
    for pair in re.findall(
        r"\S+",
        "up/down on/off +/- +1/-1 start/end start/stop begin/end add/remove enter/exit enter/leave "
        "connect/disconnect connected/disconnected found/lost",
    )
]
_DAY_WORDS = {"day", "date", "weekday"}
_CALENDAR_WORDS = _DAY_WORDS | {"year", "month", "week", "hour", "minute", "second"}


def check_other_columns(table: Table, roles: Roles, *, need_time: bool = True) -> None:
    """Refuse to ignore a column that changes what the rows mean."""
    for k, title in _others(table, roles):
        cells = table.sample[k]
        if not (table.is_text or cells.dtype == pl.String or cells.dtype.is_integer()):
            continue
        cells = cells.cast(pl.String)
        remedy = "Give each contact one row, with the columns start,end,i,j"
        if need_time and "start" not in roles and set(cells.drop_nulls().str.to_lowercase().unique()) in _SWITCHES:
            _refuse(table, roles, f"{title} seems to switch links on and off. {remedy}")
        if need_time and roles.keys() == {"i", "j"} and cells.str.starts_with("<[").any():
            _refuse(table, roles, f"{title} holds Gephi's sets of times. {remedy}")
        if "i" in roles and _is_third_node(table, roles, k, cells):
            _refuse(
                table,
                roles,
                f"{title} seems to hold nodes too. If each row is a group, give columns='t,members'. "
                "If labels have spaces, separate the cells by commas or tabs",
            )


def check_clock(cells: Cells, times: FloatArray) -> None:
    """Refuse times that are only a part of the time, such as the hour without its day."""
    table, roles = cells.table, cells.roles
    remedy = "Join them into one column of times"
    is_clock = cells.kind == "clock" and "date" not in roles
    for k, title in _others(table, roles):
        named = set(words(table.header[k]) if table.header else ())
        if is_clock and Column.of(table.sample[k].head(101)).kind == "day":
            named = {"date"}
        if not named or not named <= _CALENDAR_WORDS:
            continue
        values, codes = cells.gather(pl.col(str(k)))
        part = values.cast(pl.String).rank("dense").fill_null(0).to_numpy()[codes]
        order = np.argsort(times, kind="stable")
        changes = np.flatnonzero(np.diff(part[order]))
        starts_anew = times.max() <= DAY and len(changes) >= (1 if is_clock else len(np.unique(part)))
        if np.any(np.diff(times[order])[changes] == 0) or (named & _DAY_WORDS and starts_anew):
            _refuse(table, roles, f"{title} seems to be a part of the time that the times leave out. {remedy}")
    if is_clock and len(back := np.flatnonzero(np.diff(times) < -DAY / 2)) and 20 * len(back) < len(times) + 20:
        problem = "the clock jumps back by half a day or more, as it does at midnight. Add the dates"
        cells.refuse(int(back[0]) + 1, _with_way_out(problem, roles))


def check_labels(table: Table, roles: Roles, nodes: Sequence[Hashable], u: IntArray, v: IntArray) -> None:
    """Refuse labels that are not the names of single nodes."""
    if not table.is_text or table.preamble or not len(u):
        return
    if problem := odd_label(nodes):
        _refuse(table, roles, problem)
    titles = [set(words(table.header[roles[role]])) for role in "ij"] if table.header else []
    if sum("item" in title for title in titles) == 1 and len(np.intersect1d(u, v)):
        _refuse(table, roles, "users and items share labels, so one label stands for two nodes. Give them their own")
    if nodes[0] in (-1, -2, -9, -99, -999) and nodes[u.min()] >= 0:
        problem = f"the node {nodes[0]} is only ever the second of a pair, as if it stood for nobody. Remove its rows"
        _refuse(table, roles, problem)


def odd_label(nodes: Sequence[Hashable]) -> str | None:
    """What is wrong with the first label that looks like a piece of a cell, or like more than one."""
    if not len(nodes) or not isinstance(nodes[0], str):
        return None
    labels = pl.Series(nodes, dtype=pl.String)
    if len(cut := labels.filter(labels.str.contains(r"^[(\[][^)\]]*$|\s#\s"))):
        return f"the label {cut[0]!r:.60} holds an open bracket or a remark. Remove such marks"
    known = set(nodes)
    for label in labels.filter(labels.str.contains(r"\w\s*[,;|]\s*\w")):
        if any(part.strip() in known for part in re.split("[,;|]", label)):
            return f"the label {label!r:.60} seems to list several nodes. Give a pair a row, or use columns='t,members'"
    return None


def _others(table: Table, roles: Roles) -> Iterator[tuple[int, str]]:
    for k in range(table.width):
        if k not in roles.values():
            yield k, f"the column {table.header[k]!r:.60}" if table.header and table.header[k] else f"column {k + 1}"


def _is_third_node(table: Table, roles: Roles, k: int, cells: pl.Series) -> bool:
    if table.header and (name := set(words(table.header[k])) - NODE_WORDS):
        return name in ({"k"}, {"3"}, {"c"}) and roles["j"] == k - 1 and _shares_labels(table, roles, cells)
    return roles["j"] == k - 1 and _shares_labels(table, roles, cells)


def _shares_labels(table: Table, roles: Roles, cells: pl.Series) -> bool:
    """Weights and classes may be small ints too, but they are few, and now and then equal a node of their row."""
    pair = [table.sample[roles[role]] for role in "ij"]
    if any(end.dtype == pl.Object or end.dtype.is_nested() or (end.cast(pl.String) == cells).any() for end in pair):
        return False
    nodes, labels = set(pl.concat([end.cast(pl.String) for end in pair])), set(cells.drop_nulls())
    are_ints = cells.cast(pl.Int64, strict=False).count() == cells.count()
    return 0 < len(labels) <= 2 * len(labels & nodes) and not (are_ints and 4 * len(labels) < len(nodes))


def _refuse(table: Table, roles: Roles, problem: str) -> NoReturn:
    raise HypertempoError(f"{table.name}: {_with_way_out(problem, roles)}")


def _with_way_out(problem: str, roles: Roles) -> str:
    return f"{problem}; or give columns={spelt(roles)!r} to read the rows as they are."
