"""What the values in a table say about the roles of its columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.readwrite.times import CLOCK, DATE, rough_numbers

Roles = dict[str, int]

_LAYOUTS = ("t i j", "i j t", "i j _ t", "start end i j", "i j start end")
_FEW_ROWS = 30  # too few for the labels to outweigh a column that is sorted
_UNIX_TIME = 3e8  # 1979: labels and weights are seldom so large


@dataclass
class Column:
    """What the first rows of a column look like."""

    kind: str  # empty, text, whole, fraction, day, clock or moment
    cells: np.ndarray  # hashes
    numbers: FloatArray

    @classmethod
    def of(cls, values: pl.Series) -> "Column":
        if values.dtype == pl.Object or values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
            values = pl.Series([None if x is None else str(x) for x in values.to_list()], dtype=pl.String)
        text = values.cast(pl.String)
        numbers = text.cast(pl.Float64, strict=False).to_numpy()
        kind = "whole"
        if not np.isfinite(numbers).all():
            numbers, kind = rough_numbers(text).to_numpy(), _date_kind(text.drop_nulls().head(101)) or kind
        finite = numbers[np.isfinite(numbers)]
        if kind == "whole" and 2 * len(finite) <= text.count():
            kind = "text" if text.count() else "empty"
        if kind == "text" and text.str.contains(r"^[-<=>:–→]+$").all():  # as in Ann -> Bob
            kind = "empty"
        elif kind == "whole" and np.any(finite != np.rint(finite)):
            kind = "fraction"
        return cls(kind, text.hash().to_numpy(), numbers)

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "fraction")

    @property
    def is_calendar(self) -> bool:
        return self.kind in ("day", "clock", "moment") or (self.is_number and self.middle > _UNIX_TIME)

    @cached_property
    def middle(self) -> float:
        return float(np.nanmedian(self.numbers))

    @property
    def is_constant(self) -> bool:
        return bool(np.all(self.cells == self.cells[0]))

    @property
    def is_sorted(self) -> bool:
        steps = np.diff(self.numbers[np.isfinite(self.numbers)])
        return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))

    @property
    def counts_rows(self) -> bool:
        return self.kind == "whole" and not self.is_calendar and bool(np.all(np.diff(self.numbers) == 1))

    @cached_property
    def distinct(self) -> set[int]:
        return set(self.cells.tolist())


def likely_readings(free: list[int], known: Roles, columns: list[Column]) -> list[Roles]:
    """The layouts that the values allow, narrowed by one kind of evidence after another."""
    if "i" in known or "group" in known:
        readings = [known | {"t": k} for k in free]
    elif known:
        readings = [known | {"i": i, "j": j} for i, j in pairwise(free) if j == i + 1 or len(free) == 2]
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

    def time(reading: Roles) -> Column:
        return columns[reading.get("t", reading.get("start", 0))]

    def pair(reading: Roles) -> tuple[Column, Column]:
        return columns[reading["i"]], columns[reading["j"]]

    def keep(cost: Callable[[Roles], float], factor: float = 1, margin: float = 0) -> None:
        if len(readings) > 1:
            costs = [cost(reading) for reading in readings]
            readings[:] = [r for r, c in zip(readings, costs, strict=True) if c <= factor * min(costs) + margin]

    def self_contacts(reading: Roles) -> float:
        return np.sum(pair(reading)[0].cells == pair(reading)[1].cells)

    def sorted_as_edge_list(reading: Roles) -> bool:
        return any("t" in reading and reading["t"] == r["i"] and _is_link_list(*pair(r)) for r in readings)

    keep(lambda r: not time(r).is_calendar or pair(r)[0].is_calendar)
    keep(lambda r: self_contacts(r) > len(time(r).cells) / 4)  # such as the classes of the two nodes
    in_order = [r for r in readings if time(r).is_sorted and not self_contacts(r)]
    intervals = [r for r in readings if "start" in r and time(r).is_number]
    keep(lambda r: _unlikeness(*pair(r)), factor=3)
    keep(self_contacts, margin=2)
    keep(lambda r: _spread(*pair(r)), factor=5)
    keep(self_contacts)
    keep(lambda r: time(r).is_constant or pair(r)[0].is_constant != pair(r)[1].is_constant)
    keep(lambda r: "t" in r and any("start" in other and other["i"] == r["i"] for other in readings))
    if not any(map(sorted_as_edge_list, readings)):
        keep(lambda r: not time(r).is_sorted)
    if len(columns[0].cells) < _FEW_ROWS and not any(time(r).is_sorted for r in readings):
        return readings + in_order
    if len(intervals) == 2 and len(readings) == 1 and readings[0] in intervals:
        # With the smaller node first, pairs pass for intervals, but for long ones.
        lengths = [_relative_length(columns[r["start"]], columns[r["end"]]) for r in intervals]
        return readings if lengths[intervals.index(readings[0])] < 1.5 * min(lengths) else intervals
    return readings


def _possible(reading: Roles, known: Roles, columns: list[Column]) -> bool:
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
    return 4 * _spread(start, start) >= _spread(end, end)  # or else a weight stands before a time


def _is_link_list(one: Column, other: Column) -> bool:
    """Whether each pair comes once, with the smaller node first."""
    return bool(np.all(one.numbers < other.numbers)) and _each_once(one, other)


def _each_once(one: Column, other: Column) -> bool:
    return not pl.DataFrame([one.cells, other.cells]).is_duplicated().any()


def _unlikeness(one: Column, other: Column) -> float:
    """The two columns of nodes draw on the same labels."""
    return (len(one.distinct | other.distinct) + 1) / (len(one.distinct & other.distinct) + 1)


def _relative_length(start: Column, end: Column) -> float:
    return float(np.nanmedian(end.numbers - start.numbers) + 1e-9) / (_spread(start, end) or 1)


def _spread(one: Column, other: Column) -> float:
    if not (one.is_number and other.is_number):
        return 0 if one.kind == other.kind else np.inf
    return float(np.nanmax([one.numbers, other.numbers]) - np.nanmin([one.numbers, other.numbers]))


def may_be_weights(reading: Roles, known: Roles, columns: list[Column]) -> bool:
    """A number is no sure time after pairs that never repeat, or under a name that does not say so."""
    if "t" in known or "t" not in reading or "i" not in reading or (reading["t"] < reading["i"] and not known):
        return False
    time, one, other = (columns[reading[role]] for role in "tij")
    if time.is_calendar:
        return False
    if _each_once(one, other):  # lists of weights are often sorted, with the heaviest first
        return "i" in known or not (time.is_sorted and time.numbers[0] < time.numbers[-1])
    return "i" in known and not time.is_sorted


def _date_kind(text: pl.Series) -> str | None:
    patterns = {"clock": f"^{CLOCK}$", "day": f"^{DATE}$", "moment": f"^{DATE}"}
    return next((kind for kind, pattern in patterns.items() if 2 * text.str.contains(pattern).sum() > len(text)), None)
