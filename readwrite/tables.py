"""Rows and columns, from a text file or a data frame, before any column has a meaning."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.preamble import Preamble

SAMPLE_ROWS = 5000


class Part(NamedTuple):
    """The rows of one file or frame, in one or more blocks with the columns "0", "1", ... and "row".

    `locate` turns a "row" into words. Text also has "ragged", for a row with too many or too few cells,
    and a block of it may come as ints.
    """

    blocks: Callable[[], Iterator[pl.DataFrame]]
    locate: Callable[[int], str]
    renamed: Mapping[str, str] = MappingProxyType({})


@dataclass
class Table:
    """Parts that have the same columns."""

    name: str
    parts: list[Part]
    width: int
    header: list[str] | None
    separator: str | None = None  # None for a frame, whose values already have types
    preamble: Preamble | None = None

    @property
    def is_text(self) -> bool:
        return self.separator is not None

    def blocks(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each block, after the number of its part."""
        try:
            for number, part in enumerate(self.parts):
                yield from ((number, block.rename(dict(part.renamed))) for block in part.blocks())
        except pl.exceptions.PolarsError as error:
            raise HypertempoError(f"{self.name} cannot be read as a table: {str(error).splitlines()[0]}") from error

    @cached_property
    def sample(self) -> list[pl.Series]:
        """The first rows of each column."""
        blocks: list[pl.DataFrame] = []
        for _, block in self.blocks():
            rows = block.head(SAMPLE_ROWS).select(map(str, range(self.width)))
            blocks.append(rows.cast(pl.String) if self.is_text else rows)
            if sum(map(len, blocks)) >= SAMPLE_ROWS:
                break
        return pl.concat(blocks).get_columns()


def frame_table(frame: Any, name: str = "the data frame") -> Table:
    """The table of a Polars or pandas frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        columns = (frame.collect() if isinstance(frame, pl.LazyFrame) else frame).get_columns()
        header = [column.name for column in columns]
    else:
        if any(frame.index.names) or frame.index.dtype.kind == "M":
            frame = frame.reset_index(allow_duplicates=True)
        header = list(map(str, frame.columns))
        columns = [_from_pandas(frame.iloc[:, k]) for k in range(len(header))]
    rows = pl.DataFrame([column.alias(str(k)) for k, column in enumerate(columns)]).with_row_index("row")
    return Table(name, [Part(lambda: iter([rows]), lambda row: f"Row {row} of {name}")], len(header), header)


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
    if len(kinds) <= 1 and kinds <= {"bool", "int", "float", "str", "date", "datetime"}:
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
    parts = []
    for table in tables:
        titles = [title.lower() for title in table.header or wanted]
        if table.width != model.width or sorted(titles) != sorted(wanted) or table.preamble:
            raise HypertempoError(
                f"{name} holds files that are not parts of one table, such as {model.name} and {table.name}. "
                "Give the path of the file that you want."
            )
        renamed = {} if titles == wanted else {str(titles.index(title)): str(k) for k, title in enumerate(wanted)}
        parts += [part._replace(renamed=renamed) for part in table.parts]
    return Table(name, parts, model.width, model.header, model.separator)
