"""From columns of labels to node numbers."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.labels import sorted_labels
from hypertempo.readwrite.tables import series_of

Numbered = tuple[Sequence[Hashable], list[IntArray]]


def number_labels(columns: Sequence[pl.Series], *, from_text: bool) -> Numbered:
    """The sorted labels of all `columns`, which hold no nulls, and each column as numbers into them.

    Text becomes ints only if every label is an int as Python prints it, so 007 keeps them all as typed.
    """
    columns = [_plain(column) for column in columns]
    if len({column.dtype for column in columns}) != 1 or columns[0].dtype not in (pl.String, pl.Int64):
        return number_objects([column.to_list() for column in columns])
    distinct = pl.concat([column.unique() for column in columns]).unique()
    labels = distinct
    if from_text and distinct.dtype == pl.String and distinct.str.contains(r"^(0|-?[1-9][0-9]{0,17})$").all():
        labels = distinct.cast(pl.Int64)
    order = labels.arg_sort()
    distinct, numbers = distinct.gather(order), pl.int_range(len(order), dtype=pl.Int32, eager=True)
    return tuple(labels.gather(order).to_list()), [
        column.replace_strict(distinct, numbers, return_dtype=pl.Int32).cast(pl.Int32).to_numpy() for column in columns
    ]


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
