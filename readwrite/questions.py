"""Columns and labels that would change the meaning of the rows. They are asked about, unless `columns=` is given."""

import re
from collections.abc import Hashable, Iterator, Sequence

import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import DURATION_WORDS, END_WORDS, NODE_WORDS, SECONDS, option_for, twins, words
from hypertempo.readwrite.tables import DAY, FALSE, TRUE, Request, Roles, Table, as_text

_CHANGES = {"up", "down", "on", "off", "+", "+1", "-1", "start", "begin", "end", "stop", "add", "remove", "enter"}
_CHANGES |= {"exit", "leave", "connect", "disconnect", "connected", "disconnected", "found", "lost"}
_STATE_WORDS = {"active", "contact", "present", "connected", "state", "status", "on", "link", "tie", "value", "weight"}
_CALENDAR_WORDS = {"day", "date", "weekday", "year", "month", "week", "hour", "minute", "second"}
_LENGTH_WORDS = (DURATION_WORDS | END_WORDS | {"length", "elapsed", "until", "offset"}) - {"to"}


def ask_about(table: Table, roles: Roles, request: Request, problems: Iterator[str]) -> None:
    """Refuse with the first of `problems`, unless the user or the format has stated the roles."""
    if request.columns is None and not table.stated and (problem := next(problems, None)):
        raise HypertempoError(f"{table.name}: {problem}. If that is not so, give {option_for(roles)}.")


def column_problems(table: Table, roles: Roles, *, need_time: bool) -> Iterator[str]:
    """What the columns without a role may mean."""
    for k in table.unused(roles):
        name, cells = set(words(table.title(k))), set(map(str.lower, table.sample(k)))
        called = f"the column {table.title(k)!r:.60}" if name else f"column {k + 1}"
        may_be_state = "i" in roles and name & _STATE_WORDS and cells <= TRUE | FALSE
        if may_be_state and as_text(table.column(k)).str.to_lowercase().is_in(FALSE).any():
            yield f"{called} may say which rows are contacts. Then give {option_for(roles | {'active': k})}"
        if "i" in roles and _may_be_nodes(table, roles, k):
            yield f"{called} seems to hold nodes too. Separate the cells by commas, or give columns='t,members'"
        if not need_time or roles.keys() & {"end", "duration"}:
            continue
        if (cells & _CHANGES and cells <= _CHANGES | {"1", "-"}) or any(cell.startswith("<[") for cell in cells):
            yield f"{called} seems to say when links come and go. Give each contact a row start,end,i,j"
        is_unit = bool(name) and name <= SECONDS.keys() - _CALENDAR_WORDS
        is_second_time = "time" in name and table.kinds[k] in ("whole", "fraction")
        if table.kinds[k] != "text" and (name & _LENGTH_WORDS or is_unit or is_second_time):
            yield f"{called} may say how long a row lasts. For a pair, its role in columns= is then duration or end"


def _may_be_nodes(table: Table, roles: Roles, k: int) -> bool:
    """Whether a column is named like node3 or k, or has no name and repeats the nodes' labels."""
    name = set(words(table.title(k)))
    if name:
        marks = name - NODE_WORDS
        return name == {"k"} or (set() < marks < name and all(word.isdigit() or word in "kc" for word in marks))
    nodes = {*table.sample(roles["i"]), *table.sample(roles["j"])}
    return table.kinds[k] == "text" and not nodes.isdisjoint(table.sample(k))


def time_problems(table: Table, roles: Roles) -> Iterator[str]:
    """A column such as day or hour adds nothing only if the times settle it, and none of its values returns."""
    kind = table.kinds[roles.get("date", roles.get("t", roles.get("start", 0)))]
    for k in table.unused(roles):
        name = set(words(table.title(k)))
        if kind in ("moment", "unix") or not (set() < name <= _CALENDAR_WORDS or table.kinds[k] == "day"):
            continue
        parts = table.rows.select("start", part=as_text(table.column(k))).unique().sort("start")
        allowed_runs = {"day": len(parts), "clock": 1}.get(kind, parts["part"].n_unique())
        if parts["start"].is_duplicated().any() or len(parts["part"].rle()) > allowed_runs:
            remedy = "Join them in one column"
            if "t" in roles and "date" not in roles:
                for day, rest in ((k, roles["t"]), (roles["t"], k)):
                    if {"day", "date"} & set(words(table.title(day))):
                        remedy = f"Give {option_for(roles | {'date': day, 't': rest})}"
            yield f"the column {str(table.title(k) or k + 1)!r:.60} seems to be a part of the time. {remedy}"


def check_one_clock(table: Table) -> None:
    """Refuse daily files that each count their times from their own midnight."""
    spans = table.rows.group_by("file").agg(low=pl.min("start"), high=pl.max("start"))
    if len(spans) > 1 and spans.select((pl.max("low") < pl.min("high")) & (pl.max("high") <= DAY)).item():
        raise HypertempoError(
            f"The files of {table.name} cover the same times, as if the clock started anew in each. "
            "Put them on one clock; or, if they were recorded side by side, join them into one file."
        )


def node_problems(table: Table, roles: Roles, nodes: Sequence[Hashable], u: IntArray, v: IntArray) -> Iterator[str]:
    """The signs that labels are not the names of single nodes."""
    for one, other, _ in twins(table.header or ()):
        is_unused = {one, other}.isdisjoint(roles.values())
        if is_unused and table.column(one).filter(u == v).to_list() != table.column(other).filter(u == v).to_list():
            problem = f"rows with one label for both nodes differ in {table.title(one)!r:.60}"
            yield f"{problem}. If a node spans two columns, name both in columns=, as i=NAME+NAME"
    if table.separator and len(u):
        yield from label_problems(nodes)
        if nodes[0] in (-1, -2, -9, -99, -999) and nodes[u.min()] >= 0:
            yield f"the node {nodes[0]} is only ever the second of a pair, as if it stood for nobody. Remove its rows"


def label_problems(nodes: Sequence[Hashable]) -> Iterator[str]:
    """The labels that look like a piece of a cell, or like more than one."""
    if len(nodes) and isinstance(nodes[0], str):
        labels, known = pl.Series(nodes, dtype=pl.String), set(nodes)
        for label in labels.filter(labels.str.contains(r"^[(\[][^)\]]*$|\s#\s")):
            yield f"the label {label!r:.60} holds an open bracket or a remark. Put tabs between cells, and no remarks"
        for label in labels.filter(labels.str.contains(r"\w\s*[,;|]\s*\w")):
            if any(part.strip() in known for part in re.split("[,;|]", label)):
                yield f"the label {label!r:.60} seems to list several nodes. Give a pair a row, or columns='t,members'"
