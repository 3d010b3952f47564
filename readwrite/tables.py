"""Rows and columns, from a file or a data frame, before any column has a meaning."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NoReturn

import polars as pl

from hypertempo.core.arrays import BoolArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.records import Attributes, Window
from hypertempo.readwrite.times import CLOCK, DATE, coded, unix_unit

Roles = dict[str, int]  # the position of the column that has each role

DATES = {"day", "clock", "moment"}
NUMBERS = {"whole", "fraction", "unix"}
_KINDS = {
    "whole": re.compile(r"[-+−]?\d+([.,]0+)?|\d(\.\d+)?[eE]\+\d\d"),
    "day": re.compile(DATE),
    "fraction": re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?"),
    "clock": re.compile(CLOCK),
    "moment": re.compile(rf"{DATE}.*\d:\d\d.*"),
    "empty": re.compile(r"[-<=>:–→]*"),  # also the arrow of "Ann -> Bob"
    "text": re.compile(r".*", re.S),
}


@dataclass
class Stated:
    """What a format says beside its rows. A window comes with its resolution, and None is then continuous time."""

    window: Window | None = None
    resolution: float | None = None
    nodes: Sequence[Hashable] = ()
    links: Sequence[Sequence[Hashable]] = ()
    attributes: Attributes = field(default_factory=dict)


@dataclass
class Table:
    """`rows` has the columns "0", "1", ... and "row", a number that `locate` turns into words."""

    name: str
    rows: pl.DataFrame
    header: list[str] | None
    locate: Callable[[int], str]
    separator: str | None = None  # None where the values already have types
    stated: Stated | None = None
    roles: Roles | None = None  # where the format fixes them
    units: dict[int, float] = field(default_factory=dict)  # in seconds, as columns= gives them
    _coded: dict[int, tuple[pl.Series, IntArray]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return sum(name.isdigit() for name in self.rows.columns)

    @property
    def is_continental(self) -> bool:
        """Whether a comma may be the decimal mark, and a point may group thousands."""
        return self.separator not in (None, ",") and not self.stated

    @cached_property
    def kinds(self) -> list[str]:
        """What the first cells of each column hold."""
        return [column_kind(self.sample(k)) for k in range(self.width)]

    def column(self, k: int) -> pl.Series:
        return self.rows[str(k)]

    def distinct(self, k: int) -> tuple[pl.Series, IntArray | slice]:
        """The distinct cells of a column of text, and the position of each row's among them. Others stay whole."""
        if self.column(k).dtype != pl.String:
            return self.column(k), slice(None)
        if k not in self._coded:
            self._coded[k] = coded(self.column(k))
        return self._coded[k]

    def sample(self, k: int) -> list[str]:
        return [str(cell) for cell in self.column(k).head(10_000).drop_nulls().head(100).to_list()]

    def title(self, k: int) -> str:
        return self.header[k] if self.header else ""

    def keep(self, rows: BoolArray) -> None:
        if not rows.all():
            self.rows = self.rows.filter(rows)
            self._coded.clear()

    def refuse(self, position: Any, problem: str) -> NoReturn:
        raise HypertempoError(f"{self.locate(self.rows['row'][int(position)])}: {problem}")


def cell_kind(cell: str) -> str:
    return next(kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell[:100]))


def column_kind(cells: list[str]) -> str:
    """The kind of most cells, so that a broken cell is reported with its line and does not change the layout."""
    counts = Counter(map(cell_kind, cells))
    if counts["whole"] + counts["fraction"] <= len(cells) / 2:
        return max(("empty", "moment", "day", "clock", "text"), key=counts.__getitem__)
    starts = [re.match(r"\d*", cell)[0] for cell in cells if cell[:1].isdigit()]  # type: ignore[index]
    if starts and all(unix_unit(float(digits)) for digits in starts):
        return "unix"
    return "fraction" if counts["fraction"] else "whole"


def table_of(name: str, header: list[str], columns: Sequence[pl.Series]) -> Table:
    columns = [column.cast(pl.String) if column.dtype == pl.Null else column for column in columns]
    rows = pl.DataFrame([column.alias(str(k)) for k, column in enumerate(columns)]).with_row_index("row")
    return Table(name, rows, header, lambda row: f"Row {row} of {name}")


def frame_table(frame: Any, name: str = "the data frame") -> Table:
    """The table of a Polars or pandas frame."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return table_of(name, frame.columns, frame.get_columns())
    if any(frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.reset_index(allow_duplicates=True)
    return table_of(name, list(map(str, frame.columns)), [_from_pandas(column) for _, column in frame.items()])


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own converter needs pyarrow, and refuses labels of mixed types."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if column.dtype.kind in "mM":
        return pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind in "iuf" and not column.hasnans:
        return pl.Series(column.to_numpy())
    return series_of(column.astype(object).where(column.notna(), None).tolist())


def series_of(values: Sequence[Any]) -> pl.Series:
    """A column that keeps Python values as they are: typed where they are all alike, or else as objects."""
    kinds = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    if len(kinds) <= 1 and kinds <= {"bool", "int", "float", "str", "date", "datetime"}:
        typed = pl.Series(values, strict=False)
        if not typed.has_nulls() or typed.null_count() == values.count(None):  # an int can be too large
            return typed
    return pl.Series(values, dtype=pl.Object)


def joined(tables: list[Table], name: str) -> Table:
    """The rows of several files with the same columns, such as one for each day. "file" numbers the files."""
    if len(tables) == 1:
        return tables[0]
    model = next((table for table in tables if table.header), tables[0])
    wanted = [title.lower() for title in model.header or ()]
    firsts = [0, *accumulate(1 + int(table.rows["row"].to_numpy().max(initial=0)) for table in tables)]
    parts = []
    for number, table in enumerate(tables):
        titles = [title.lower() for title in table.header or wanted]
        is_alike = table.width == model.width and bool(table.separator) == bool(model.separator)
        if not is_alike or sorted(titles) != sorted(wanted) or table.stated:
            raise HypertempoError(
                f"{name} holds files that are not parts of one table, such as {model.name} and {table.name}. "
                "Give the path of the file that you want."
            )
        rows = table.rows.with_columns(pl.col("row") + firsts[number], file=pl.lit(number))
        if titles != wanted:
            rows = rows.rename({str(titles.index(title)): str(k) for k, title in enumerate(wanted)})
        parts.append(rows)
    locators = [table.locate for table in tables]

    def locate(row: int) -> str:
        number = bisect_right(firsts, row) - 1
        return locators[number](row - firsts[number])

    return Table(name, pl.concat(parts, how="diagonal_relaxed"), model.header, locate, model.separator)
