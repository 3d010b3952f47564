"""Rows and columns, from a text file or a data frame, before any column has a meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.preamble import Preamble

SAMPLE_ROWS = 50_000


@dataclass
class Table:
    """Lazy rows with the columns "0", "1", ..., and "row", the number that `locate` turns into words.

    A text file also has "ragged", which marks the rows that have more or fewer cells than the others.
    """

    name: str
    rows: pl.LazyFrame
    width: int
    header: list[str] | None
    locate: Callable[[int], str]
    separator: str | None = None  # None for a frame, whose values already have types
    preamble: Preamble | None = None
    file_starts: Sequence[int] = (0,)

    @cached_property
    def sample(self) -> list[pl.Series]:
        """The first rows of each column."""
        return self.collect(self.rows.head(SAMPLE_ROWS).select(map(str, range(self.width)))).get_columns()

    def collect(self, rows: pl.LazyFrame) -> pl.DataFrame:
        try:
            return rows.collect(engine="in-memory" if self.separator is None else "streaming")
        except pl.exceptions.PolarsError as error:
            raise HypertempoError(f"{self.name} cannot be read as a table: {str(error).splitlines()[0]}") from error

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise HypertempoError(f"{self.locate(row)}: {problem}")


def frame_table(frame: Any, name: str = "the data frame") -> Table:
    """The table of a Polars or pandas frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = frame.lazy()
        header = frame.collect_schema().names()
        rows = frame.select(pl.nth(k).alias(str(k)) for k in range(len(header)))
    else:
        if any(frame.index.names) or frame.index.dtype.kind == "M":
            frame = frame.reset_index(allow_duplicates=True)
        header = list(map(str, frame.columns))
        rows = pl.LazyFrame([_from_pandas(frame.iloc[:, k]).alias(str(k)) for k in range(len(header))])
    return Table(name, rows.with_row_index("row"), len(header), header, lambda row: f"Row {row} of {name}")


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
    kinds = {type(value).__name__ for value in values if value is not None}
    if len(kinds) <= 1 and kinds <= {"int", "float", "str", "date", "datetime"}:
        typed = pl.Series(values, strict=False)
        if typed.null_count() == sum(value is None for value in values):  # an int can be too large
            return typed
    return pl.Series(values, dtype=pl.Object)


def joined(tables: list[Table], name: str) -> Table:
    """The rows of several files with the same columns, such as one for each day."""
    if len(tables) == 1:
        return tables[0]
    model = next((table for table in tables if table.header), tables[0])
    wanted = [title.lower() for title in model.header or ()]
    stride, parts = 2**40, []
    for number, table in enumerate(tables):
        titles = [title.lower() for title in table.header or wanted]
        if table.width != model.width or sorted(titles) != sorted(wanted) or table.preamble:
            raise HypertempoError(
                f"{name} holds files that are not parts of one table, such as {model.name} and {table.name}. "
                "Give the path of the file that you want."
            )
        order = range(table.width) if titles == wanted else map(titles.index, wanted)
        cells = (pl.col(str(old)).alias(str(new)) for new, old in enumerate(order))
        parts.append(table.rows.select(*cells, "ragged", pl.col("row").cast(pl.Int64) + number * stride))

    def locate(row: int) -> str:
        return tables[row // stride].locate(row % stride)

    starts = range(0, len(tables) * stride, stride)
    return Table(name, pl.concat(parts), model.width, model.header, locate, model.separator, file_starts=starts)
