"""Which column is the time and which are the nodes: from `columns=`, the header or the values."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.headers import named_roles, words
from hypertempo.readwrite.tables import Table
from hypertempo.readwrite.times import CLOCK, DATE, rough_numbers

Roles = dict[str, int]
Columns = str | Sequence[str] | None

ROLES = ("t", "i", "j", "start", "end", "duration", "date", "group", "node", "initiator")
_COMPLETE = [
    set(roles.split())
    for roles in ("i j", "t i j", "start end i j", "t duration i j", "t group node", "t group node initiator")
]
_LAYOUTS = ("t i j", "i j t", "i j _ t", "start end i j", "i j start end")
_UNIX_TIME = 3e8  # 1979: labels and weights are seldom so large
_NOT_TIMES = {"weight", "w", "count", "value", "strength", "distance", "rssi", "duration"}


def column_roles(table: Table, columns: Columns, *, need_time: bool = True) -> Roles:
    """The position of each role. A plain edge list has only i and j."""
    if columns is not None:
        return _given(table, columns)
    roles = named_roles(table.header or ())
    if len(roles) == table.width and set(roles) in _COMPLETE:
        return roles
    if table.width < 2 or not len(table.sample[0]):
        raise HypertempoError(f"{table.name} holds no contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    if "i" in roles and not need_time:
        return {"i": roles["i"], "j": roles["j"]}
    kinds = [_Column.of(values) for values in table.sample]
    days = [k for k, column in enumerate(kinds) if column.kind == "day"]
    clocks = [k for k, column in enumerate(kinds) if column.kind == "clock"]
    if len(days) == len(clocks) == 1 and "start" not in roles and roles.get("t", days[0]) in days + clocks:
        roles |= {"t": clocks[0], "date": days[0]}
    elif len(days) == 1 and {roles.get("start"), roles.get("end")} <= set(clocks):
        roles["date"] = days[0]
    if set(roles) - {"date"} in _COMPLETE[1:]:
        return roles
    free = _free_columns(table.header, roles, kinds)
    readings = _readings(free, roles, kinds)
    if not need_time and "group" not in roles and len({(reading["i"], reading["j"]) for reading in readings}) == 1:
        return {"i": readings[0]["i"], "j": readings[0]["j"]}
    if len(readings) != 1 or _may_be_weights(readings[0], roles, kinds):
        _ask(table, readings)
    return readings[0]


def spelt(roles: Roles) -> str:
    """`roles` as the value of `columns=` that gives them."""
    by_position = {k: role for role, k in roles.items()}
    return ",".join(by_position.get(k, "_") for k in range(max(by_position) + 1))


def _given(table: Table, columns: str | Sequence[str]) -> Roles:
    listed = columns.split(",") if isinstance(columns, str) else columns
    if not isinstance(listed, list | tuple):
        raise HypertempoError(f"columns must be text such as 't,i,j' or a list of roles, not {columns!r}.")
    entries = [str(entry).strip() for entry in listed]
    header = [title.lower() for title in table.header or ()]
    roles: Roles = {}
    for position, entry in enumerate(entries):
        role, named, title = (part.strip().lower() for part in entry.partition("="))
        role = {"time": "t", "u": "i", "v": "j", "source": "i", "target": "j"}.get(role, role)
        if named and title not in header:
            raise HypertempoError(f"{table.name} has no column named {title!r}. Its header is {table.header}.")
        if role in roles:
            raise HypertempoError(f"columns={columns!r} gives the role {role} twice. Mark a column to skip with _.")
        if role in ROLES:
            roles[role] = header.index(title) if named else position
    if "duration" in roles and "start" in roles:
        roles["t"] = roles.pop("start")
    if set(roles) - {"date"} not in _COMPLETE or len(set(roles.values())) < len(roles):
        raise HypertempoError(
            f"columns={columns!r} does not describe a contact. Give the role of each column in order, with _ for one "
            "to skip: 't,i,j', 'i,j,_,t', 'start,end,i,j' or 't,group,node'. Or use names: 't=when,i=who,j=whom'."
        )
    if max(roles.values()) >= table.width:
        raise HypertempoError(f"columns={columns!r} needs more columns than the {table.width} of {table.name}.")
    return roles


class _Column(NamedTuple):
    """What the first rows of a column look like."""

    kind: str  # empty, text, whole, fraction, day, clock or moment
    cells: np.ndarray
    numbers: FloatArray

    @classmethod
    def of(cls, values: pl.Series) -> "_Column":
        if values.dtype == pl.Object or values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
            values = pl.Series([None if x is None else str(x) for x in values.to_list()], dtype=pl.String)
        text = values.cast(pl.String)
        numbers = rough_numbers(text).to_numpy()
        filled = len(text) - text.null_count()
        found = {
            "empty": filled,
            "clock": text.str.contains(f"^{CLOCK}$").sum(),
            "day": text.str.contains(f"^{DATE}$").sum(),
            "moment": text.str.contains(f"^{DATE}").sum(),
            "whole": np.sum(np.isfinite(numbers)),
        }
        kind = next((kind for kind, n in found.items() if (2 * n > filled) != (kind == "empty")), "text")
        if kind == "whole" and np.any(numbers[np.isfinite(numbers)] % 1):
            kind = "fraction"
        return cls(kind, text.hash().to_numpy(), numbers)

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "fraction")

    @property
    def is_calendar(self) -> bool:
        return self.kind in ("day", "clock", "moment") or (self.is_number and self.middle > _UNIX_TIME)

    @property
    def middle(self) -> float:
        return float(np.nanmedian(self.numbers))

    @property
    def is_constant(self) -> bool:
        return bool(np.all(self.cells == self.cells[0]))

    @property
    def is_sorted(self) -> bool:
        steps = np.diff(self.numbers[np.isfinite(self.numbers)])
        return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _free_columns(header: list[str] | None, known: Roles, columns: list[_Column]) -> list[int]:
    """The columns that may yet be a time or a node: not those that are empty, weights or row numbers."""
    free = [k for k, column in enumerate(columns) if k not in known.values() and column.kind != "empty"]
    if header is None:
        numbered = len(free) > 3 and _counts_rows(columns[free[0]]) and len(_readings(free[1:], known, columns)) == 1
        # Steps 0, 1, 2, ... look like row numbers too, so what follows must show that it is the time.
        return free[1:] if numbered and columns[free[1]].is_sorted else free
    titles = [set(words(title)) for title in header]
    unwanted = _NOT_TIMES | ({"day", "hour", "week"} if known.keys() & {"t", "start"} else set())
    return [
        k
        for k in free
        if not titles[k] & unwanted
        and titles[k] not in (set(), {"unnamed", "0"})
        and not (titles[k] <= {"id", "index", "row", "edge", "no", "n"} and _counts_rows(columns[k]))
    ]


def _counts_rows(column: _Column) -> bool:
    return column.kind == "whole" and bool(np.all(np.diff(column.numbers) == 1))


def _readings(free: list[int], known: Roles, columns: list[_Column]) -> list[Roles]:
    """The layouts that the values allow, narrowed by one kind of evidence after another."""
    if "i" in known or "group" in known:
        readings = [known | {"t": k} for k in free]
    elif known:
        readings = [known | {"i": i, "j": j} for i, j in pairwise(free)]
    else:
        layouts = [layout.split() for layout in _LAYOUTS if len(layout.split()) <= len(free)]
        readings = [{role: k for role, k in zip(roles, free, strict=False) if role != "_"} for roles in layouts]
    readings = [reading for reading in readings if _possible(reading, known, columns)]
    if not readings:
        if set(known) == {"i", "j"} and all(columns[k].kind == "text" for k in free):
            return [known]
        return [{"i": free[0], "j": free[1]}] if not known and len(free) == 2 else []
    if "group" in known:
        return readings

    def time(reading: Roles) -> _Column:
        return columns[reading.get("t", reading.get("start", 0))]

    def pair(reading: Roles) -> tuple[_Column, _Column]:
        return columns[reading["i"]], columns[reading["j"]]

    def keep(cost: Callable[[Roles], float], factor: float = 1, margin: float = 0) -> None:
        costs = [cost(reading) for reading in readings]
        readings[:] = [r for r, c in zip(readings, costs, strict=True) if c <= factor * min(costs) + margin]

    def self_contacts(reading: Roles) -> float:
        return np.sum(pair(reading)[0].cells == pair(reading)[1].cells)

    def sorted_as_edge_list(reading: Roles) -> bool:
        return any("t" in reading and reading["t"] == r["i"] and _is_link_list(*pair(r)) for r in readings)

    keep(lambda r: not time(r).is_calendar or pair(r)[0].is_calendar)
    keep(lambda r: self_contacts(r) > len(time(r).cells) / 4)  # such as the classes of the two nodes
    keep(lambda r: _unlikeness(*pair(r)), factor=3)
    keep(self_contacts, margin=2)
    keep(lambda r: _spread(*pair(r)), factor=5)
    keep(self_contacts)
    keep(lambda r: time(r).is_constant or pair(r)[0].is_constant != pair(r)[1].is_constant)
    keep(lambda r: "t" in r and any("start" in other and other["i"] == r["i"] for other in readings))
    if not any(map(sorted_as_edge_list, readings)):
        keep(lambda r: not time(r).is_sorted)
    return readings


def _possible(reading: Roles, known: Roles, columns: list[_Column]) -> bool:
    guessed = {role: columns[k] for role, k in reading.items() if role not in known}
    if any(column.kind not in ("text", "whole") for role, column in guessed.items() if role in ("i", "j")):
        return False
    if any(column.kind == "text" for role, column in guessed.items() if role not in ("i", "j")):
        return False
    if "start" not in guessed:
        return True
    start, end = guessed["start"], guessed["end"]
    if not (start.is_number and end.is_number):
        return start.kind == end.kind
    if np.mean(end.numbers < start.numbers) > 0.05 or start.is_calendar != end.is_calendar:
        return False
    return bool(np.nanmin(end.numbers) <= 2 * start.middle + 1e3)  # or else a weight stands before a time


def _is_link_list(one: _Column, other: _Column) -> bool:
    """Whether each pair comes once, with the smaller node first."""
    return bool(np.all(one.numbers < other.numbers)) and _each_once(one, other)


def _each_once(one: _Column, other: _Column) -> bool:
    return not pl.DataFrame([one.cells, other.cells]).is_duplicated().any()


def _unlikeness(one: _Column, other: _Column) -> float:
    """The two columns of nodes draw on the same labels."""
    return (len(np.union1d(one.cells, other.cells)) + 1) / (len(np.intersect1d(one.cells, other.cells)) + 1)


def _spread(one: _Column, other: _Column) -> float:
    if not (one.is_number and other.is_number):
        return 0 if one.kind == other.kind else np.inf
    return float(np.nanmax([one.numbers, other.numbers]) - np.nanmin([one.numbers, other.numbers]))


def _may_be_weights(reading: Roles, known: Roles, columns: list[_Column]) -> bool:
    """An unsorted number is no sure time after pairs that never repeat, or under a name that does not say so."""
    if "t" in known or "t" not in reading or "i" not in reading or (reading["t"] < reading["i"] and not known):
        return False
    time, one, other = (columns[reading[role]] for role in "tij")
    return not (time.is_calendar or time.is_sorted) and ("i" in known or _each_once(one, other))


def _ask(table: Table, readings: list[Roles]) -> NoReturn:
    choices = " or ".join(f"columns={spelt(reading)!r}" for reading in readings) or "columns='t,i,j'"
    row = ", ".join(str(column[0])[:30] for column in table.sample[:8])
    raise HypertempoError(
        f"{table.name} does not settle which columns are the time and the two nodes (its first row is {row}). "
        f"Give the role of each, with _ for one to skip, such as {choices}; or columns='i,j' if it has no times."
    )
