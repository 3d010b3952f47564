"""Columns and labels that would change the meaning of the rows. They are asked about, unless `columns=` is given."""

import re
from collections.abc import Hashable, Sequence
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.labels import FALSE, TRUE
from hypertempo.readwrite.names import NODE_WORDS, SECONDS, SPELL_WORDS, spelt, twins, words
from hypertempo.readwrite.tables import DATES, Roles, Table
from hypertempo.readwrite.times import coded

_SWITCHES = [
    set(pair.split("/"))
    for pair in re.findall(
        r"\S+",
        "up/down on/off +/- +1/-1 1/-1 start/end start/stop begin/end add/remove enter/exit enter/leave "
        "connect/disconnect connected/disconnected found/lost",
    )
]
_STATE_WORDS = {"active", "contact", "present", "connected", "state", "status", "on", "link", "tie", "value", "weight"}
_LENGTH_WORDS = (SPELL_WORDS["duration"] | SPELL_WORDS["end"] | {"length", "elapsed", "until", "offset"}) - {"to"}
_DAY_WORDS = {"day", "date", "weekday"}
_CALENDAR_WORDS = _DAY_WORDS | {"year", "month", "week", "hour", "minute", "second"}


def check_other_columns(table: Table, roles: Roles, *, need_time: bool = True) -> None:
    """Refuse to ignore a column that changes what a row means."""
    needs_length = need_time and not roles.keys() & {"end", "duration"}
    for k in _others(table, roles):
        name, called = set(words(table.title(k))), _called(table, k)
        cells = set(map(str.lower, table.sample(k)))
        if cells <= TRUE | FALSE or any(cells <= pair for pair in _SWITCHES):
            cells = set(table.column(k).drop_nulls().unique().head(20).cast(pl.String).str.to_lowercase())
        if "i" in roles and name & _STATE_WORDS and cells & FALSE and cells <= FALSE | TRUE:
            option = f"columns={spelt(roles | {'active': k})!r}"
            _ask(table, roles, f"{called} may say which rows are contacts. Give {option} to count only the true ones")
        if needs_length and cells in _SWITCHES:
            _ask(table, roles, f"{called} seems to switch links on and off. Give each contact a row start,end,i,j")
        if needs_length and any(cell.startswith("<[") for cell in cells):
            _ask(table, roles, f"{called} holds Gephi's sets of times. Export the graph as GEXF, and read that")
        if needs_length and _may_be_length(name, table.kinds[k]):
            remedy = "This kind of table has no place for that"
            if {"t", "i"} <= roles.keys():
                remedy = "Give it the role duration in columns=, or the role end beside start"
            _ask(table, roles, f"{called} may say how long a row lasts. {remedy}")
        if "i" in roles and _may_be_nodes(table, roles, k):
            remedy = "If labels have spaces, separate the cells by commas. For groups, give columns='t,members'"
            _ask(table, roles, f"{called} seems to hold nodes too. {remedy}")


def _may_be_length(name: set[str], kind: str) -> bool:
    is_unit = bool(name) and name <= SECONDS.keys() - _CALENDAR_WORDS
    is_second_time = "time" in name and kind in ("whole", "fraction")
    return kind != "text" and bool(name & _LENGTH_WORDS or is_unit or is_second_time)


def _may_be_nodes(table: Table, roles: Roles, k: int) -> bool:
    """Whether a column is named like node3 or k, or has no other name and repeats the nodes' labels."""
    name = set(words(table.title(k)))
    marks = name - NODE_WORDS
    if not all(word.isdigit() or word in ("k", "c") for word in marks):
        return False
    if marks and name & NODE_WORDS:
        return True
    nodes = {*table.sample(roles["i"]), *table.sample(roles["j"])}
    return (table.kinds[k] == "text" or marks == {"k"}) and not nodes.isdisjoint(table.sample(k))


def check_time_is_whole(table: Table, roles: Roles, times: FloatArray) -> None:
    """Refuse times that are only a part of the time, such as the hour without its day."""
    kind = table.kinds[roles.get("t", roles.get("start", 0))]
    for k in _others(table, roles):
        name = set(words(table.title(k)))
        if kind == "clock" and table.kinds[k] == "day":
            name = {"date"}
        if not name or not name <= _CALENDAR_WORDS:
            continue
        values, part = coded(table.column(k).cast(pl.String))
        order = np.argsort(times, kind="stable")
        changes = np.flatnonzero(np.diff(part[order]))
        splits_a_time = np.any(np.diff(times[order])[changes] == 0)
        if kind == "clock" and "date" not in roles:
            starts_anew = len(values) > 1
        else:
            starts_anew = kind not in {*DATES, "unix"} and len(changes) >= len(values)
        if splits_a_time or (name & _DAY_WORDS and starts_anew):
            remedy = "Join them in one column"
            if "t" in roles and "date" not in roles and name & _DAY_WORDS:
                remedy = f"Give columns={spelt(roles | {'date': k})!r}"
            elif "t" in roles and _DAY_WORDS & set(words(table.title(roles["t"]))):
                remedy = f"Give columns={spelt(roles | {'date': roles['t'], 't': k})!r}"
            _ask(table, roles, f"{_called(table, k)} seems to be a part of the time that the times leave out. {remedy}")


def check_nodes(table: Table, roles: Roles, nodes: Sequence[Hashable], u: IntArray, v: IntArray) -> None:
    """Refuse labels that are not the names of single nodes."""
    same, unused = np.flatnonzero(u == v), set(_others(table, roles))
    for one, other, _ in twins(table.header or ()):
        if {one, other} <= unused and table.column(one)[same].to_list() != table.column(other)[same].to_list():
            remedy = "If a node spans two columns, name both in columns=, as i=NAME+NAME"
            _ask(table, roles, f"rows with one label for both nodes differ in {_called(table, one)}. {remedy}")
    if not table.separator or not len(u):
        return
    if problem := odd_label(nodes):
        _ask(table, roles, problem)
    if nodes[0] in (-1, -2, -9, -99, -999) and nodes[u.min()] >= 0:
        problem = f"the node {nodes[0]} is only ever the second of a pair, as if it stood for nobody. Remove its rows"
        _ask(table, roles, problem)


def odd_label(nodes: Sequence[Hashable]) -> str | None:
    """What is wrong with the first label that looks like a piece of a cell, or like more than one."""
    if not len(nodes) or not isinstance(nodes[0], str):
        return None
    labels, known = pl.Series(nodes, dtype=pl.String), set(nodes)
    for label in labels.filter(labels.str.contains(r"^[(\[][^)\]]*$|\s#\s")):
        return f"the label {label!r:.60} holds an open bracket or a remark. Remove such marks"
    for label in labels.filter(labels.str.contains(r"\w\s*[,;|]\s*\w")):
        if any(part.strip() in known for part in re.split("[,;|]", label)):
            return f"the label {label!r:.60} seems to list several nodes. Give a pair a row, or use columns='t,members'"
    return None


def _others(table: Table, roles: Roles) -> list[int]:
    """The columns without a role that hold plain values."""
    unused = {k: table.column(k).dtype for k in range(table.width) if k not in roles.values()}
    return [
        k for k, dtype in unused.items() if not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration)
    ]


def _called(table: Table, k: int) -> str:
    return f"the column {table.title(k)!r:.60}" if table.title(k) else f"column {k + 1}"


def _ask(table: Table, roles: Roles, problem: str) -> NoReturn:
    raise HypertempoError(f"{table.name}: {problem}. If that is not so, give columns={spelt(roles)!r}.")
