"""From columns of labels to node numbers."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.labels import sorted_labels
from hypertempo.readwrite.tables import series_of

Numbered = tuple[Sequence[Hashable], list[IntArray]]

_INT = r"(0|-?[1-9][0-9]{0,17})"


def number_labels(columns: Sequence[pl.Series], *, from_text: bool) -> Numbered:
    """The sorted labels of all `columns`, which hold no nulls, and each column as numbers into them.

    Text becomes ints only if every label is a plain whole number, so 007 keeps them all as typed.
    """
    columns = [_plain(column) for column in columns]
    if len({column.dtype for column in columns}) != 1 or columns[0].dtype not in (pl.String, pl.Int64):
        return number_objects([column.to_list() for column in columns])
    cells = pl.concat([column.unique() for column in columns]).unique()
    meant = as_meant(cells) if from_text and cells.dtype == pl.String else cells
    numbers = (meant.rank("dense") - 1).cast(pl.Int32)
    numbered = [column.replace_strict(cells, numbers).cast(pl.Int32).to_numpy() for column in columns]
    return tuple(meant.unique().sort().to_list()), numbered


def label_notes(nodes: Sequence[Hashable]) -> Iterator[str]:
    """Labels stay as typed, so the user is told of those that look like slips."""
    if not len(nodes) or not isinstance(nodes[-1], str) or (labels := label_series(nodes)).dtype != pl.String:
        return
    is_number = labels.str.contains(f"^{_INT}$")
    if len(labels) / 2 < is_number.sum() < len(labels):
        yield f"Labels are text, because {labels.filter(~is_number)[0]!r} is not a plain whole number."
    folded = labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    if len(twins := folded.filter(folded.is_duplicated())):
        one, other = labels.filter(folded == twins[0])[:2]
        yield f"Labels that are nearly alike, such as {one!r} and {other!r}, are different nodes."


def as_meant(cells: pl.Series) -> pl.Series:
    """Ints if all are, also where a program saved 12 as 12.0 or 1.2E+01; else text, with accents in one form."""
    if cells.str.contains(rf"^{_INT}(\.0+)?$").all():
        return cells.str.replace(r"\.0+$", "").cast(pl.Int64)
    if cells.str.contains(rf"^({_INT}|\d(\.\d+)?[eE]\+\d\d)$").all():
        numbers = cells.cast(pl.Float64)
        if ((numbers % 1 == 0) & (numbers.abs() < 1e11)).all():  # spreadsheets round longer ones
            return numbers.cast(pl.Int64)
    return cells.str.normalize("NFC")


def number_objects(columns: Sequence[Sequence[Hashable]]) -> Numbered:
    """The same for lists of Python objects."""
    try:
        labels = sorted_labels(dict.fromkeys(label for column in columns for label in column))
    except TypeError as error:
        raise HypertempoError(f"A node label must be a number, text or a tuple ({error}).") from None
    number = {label: k for k, label in enumerate(labels)}
    return labels, [np.fromiter(map(number.__getitem__, column), np.int32, len(column)) for column in columns]


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_integer() or column.dtype.is_float():  # pandas turns ints into floats at any excuse
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column
    return column


def label_series(nodes: Sequence[Hashable]) -> pl.Series:
    """The labels as a column, of objects if they are not all of one plain type."""
    if isinstance(nodes, range):
        return pl.int_range(nodes.start, nodes.stop, nodes.step, eager=True)
    return series_of(plain_labels(nodes))


def plain_labels(nodes: Iterable[Hashable]) -> list[Any]:
    """The labels with NumPy's scalars made Python's, which compare equal and print the same everywhere."""
    return [
        x.item() if isinstance(x, np.generic) else tuple(plain_labels(x)) if isinstance(x, tuple) else x for x in nodes
    ]
