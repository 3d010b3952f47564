"""What the stages of reading pass on: the user's request, and a table of cells."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.records import Attributes, Window

Record = Contacts | Groups
Columns = str | Sequence[str] | None
Roles = dict[str, int]  # the position of the column that has each role

ERROR_CELLS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]  # a spreadsheet's failed formulas
MISSING = ["NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", r"\N", *ERROR_CELLS]
TRUE, FALSE = {"1", "1.0", "true", "t", "yes", "y"}, {"0", "0.0", "false", "f", "no", "n"}
DAY = 86_400
DATES = {"day", "clock", "moment"}
NUMBERS = {"whole", "fraction", "unix"}
DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d\d)"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d{1,2},? \d{4}|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2]))"
)
CLOCK = (
    r"(?:(?P<days>\d+) days?,? )?"
    r"(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?P<half>[AaPp][Mm])?"
    r"\s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_KINDS = {
    "whole": re.compile(r"[-+−]?\d+([.,]0+)?|\d(\.\d+)?[eE]\+\d\d"),
    "day": re.compile(DATE),
    "fraction": re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+|/\d+)?"),
    "clock": re.compile(CLOCK),
    "moment": re.compile(rf"{DATE}.*\d:\d\d.*"),
    "empty": re.compile(r"[-<=>:–→]*"),  # also the arrow of "Ann -> Bob"
    "text": re.compile(r".*", re.S),
}


@dataclass
class Request:
    """The options of one read, and the notes that it gathers."""

    columns: Columns = None
    resolution: float | None = None
    window: Window | None = None
    encoding: str = "utf-8"
    date_format: str | None = None
    decimal: str | None = None
    skip_invalid: bool = False
    in_months: bool = False  # the times, the resolution and the window count calendar months
    is_continuous: bool = False  # the file says that it has no resolution
    notes: list[str] = field(default_factory=list)

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.notes.append(f"{what}: {number:,}.")


@dataclass
class Stated:
    """What a format says beside its rows. A window comes with its resolution, and None is then continuous time."""

    window: Window | None = None
    resolution: float | None = None
    nodes: Sequence[Hashable] = ()
    links: Sequence[Sequence[Hashable]] = ()
    attributes: Attributes = field(default_factory=dict)
    gaps: Sequence[Window] = ()


@dataclass
class Table:
    """`rows` has the cells in the columns "0", "1", ..., and in "row" the number of the line, row or edge."""

    name: str
    rows: pl.DataFrame
    header: list[str] | None = None
    place: str = "line"  # what "row" counts
    separator: str | None = None  # None where the values already have types
    stated: Stated | None = None
    roles: Roles | None = None  # where the format fixes them
    units: dict[int, float] = field(default_factory=dict)  # in seconds, as columns= gives them

    @property
    def width(self) -> int:
        return sum(name.isdigit() for name in self.rows.columns)

    @cached_property
    def kinds(self) -> list[str]:
        """What the first cells of each column hold."""
        return [column_kind(self.sample(k)) for k in range(self.width)]

    def column(self, k: int) -> pl.Series:
        cells = self.rows[str(k)]
        return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells

    def sample(self, k: int) -> list[str]:
        """The first cells of a column that are not empty."""
        return [str(cell) for cell in self.rows[str(k)].head(10_000).drop_nulls().head(100).to_list()]

    def title(self, k: int) -> str:
        return self.header[k] if self.header else ""

    def unused(self, roles: Roles) -> list[int]:
        """The columns that have no role, are not empty, and are not the unnamed index that pandas and R write."""
        first = int(self.header is not None and not self.header[0])
        return [k for k in range(first, self.width) if k not in roles.values() and self.kinds[k] != "empty"]

    def refuse(self, position: Any, problem: str) -> NoReturn:
        row = self.rows.row(int(position), named=True)
        raise HypertempoError(f"{row.get('file', self.name)}, {self.place} {row['row']}: {problem}")

    def check(self, is_wrong: Any, problem: str, cells: pl.Series | None = None) -> None:
        """Refuse the first row that `is_wrong`, and quote its entry of `cells`."""
        if is_wrong.any():
            row = int(np.argmax(np.asarray(is_wrong)))
            self.refuse(row, problem if cells is None else f"{cells[row][:60]!r} {problem}")


def cell_kind(cell: str) -> str:
    return next(kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell[:100]))


def column_kind(cells: list[str]) -> str:
    """The kind of most cells, so that a broken cell is reported with its line and does not change the layout."""
    counts = Counter(map(cell_kind, cells))
    if counts["whole"] + counts["fraction"] <= len(cells) / 2:
        return max(("empty", "moment", "day", "clock", "text"), key=counts.__getitem__)
    starts = [start[0] for cell in cells if (start := re.match(r"\d+", cell))]
    if starts and all(unix_unit(float(digits)) for digits in starts):
        return "unix"
    return "fraction" if counts["fraction"] else "whole"


def unix_unit(time: float) -> float | None:
    """The seconds in the unit of a Unix time between 1980 and 2100, or None if `time` is no such time."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 315_532_800 <= time * unit < 4_102_444_800), None)


def coded(text: pl.Series) -> tuple[pl.Series, IntArray]:
    """The distinct cells, which hold no null, and the position of each cell among them."""
    values = text.head(2**16).unique()  # the first rows show most labels
    codes = text.cast(pl.Enum(values), strict=False).to_physical()
    if codes.has_nulls():
        values = pl.concat([values, text.filter(codes.is_null()).unique()])
        codes = text.cast(pl.Enum(values)).to_physical()
    return values, codes.to_numpy()


def series_of(values: Sequence[Any]) -> pl.Series:
    """A column that keeps Python values as they are: typed where they are all alike, or else as objects."""
    kinds = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    if len(kinds) <= 1 and kinds <= {"bool", "int", "float", "str", "date", "datetime"}:
        typed = pl.Series(values, strict=False)
        if not typed.has_nulls() or typed.null_count() == values.count(None):  # an int can be too large
            return typed
    return pl.Series(values, dtype=pl.Object)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Object, pl.Binary, pl.Duration) or column.dtype.is_nested():
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)
