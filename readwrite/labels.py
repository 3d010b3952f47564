"""From cells to nodes: their labels and numbers, missing ones, lists of them, and their attributes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.labels import sorted_labels
from hypertempo.core.records import Attributes
from hypertempo.readwrite.names import NODE_WORDS, twins
from hypertempo.readwrite.tables import MISSING, Request, Roles, Table, coded, series_of

Numbered = tuple[Sequence[Hashable], list[IntArray]]
INT = r"(0|-?[1-9][0-9]{0,17})"


def number_labels(columns: Sequence[pl.Series], *, from_text: bool) -> Numbered:
    """The sorted labels of all `columns`, which hold no nulls, and each column as numbers into them."""
    columns = [_plain(column) for column in columns]
    dtypes = {column.dtype for column in columns if len(column)}
    if dtypes == {pl.String}:
        distinct = [coded(column.cast(pl.String)) for column in columns]
        cells = pl.concat([values for values, _ in distinct])
        meant = as_meant(cells) if from_text else cells
        ranks = (meant.rank("dense") - 1).cast(pl.Int32).to_numpy()
        parts = np.split(ranks, np.cumsum([len(values) for values, _ in distinct]))
        return tuple(meant.unique().sort()), [part[codes] for part, (_, codes) in zip(parts, distinct, strict=False)]
    if dtypes == {pl.Int64}:
        columns = [column.cast(pl.Int64) for column in columns]
        labels = pl.concat(columns).unique().sort()
        numbers = pl.int_range(len(labels), dtype=pl.Int32, eager=True)
        return tuple(labels), [column.replace_strict(labels, numbers).cast(pl.Int32).to_numpy() for column in columns]
    return number_objects([column.to_list() for column in columns])


def number_objects(columns: Sequence[Sequence[Hashable]]) -> Numbered:
    """The same for lists of Python objects."""
    try:
        labels = sorted_labels(dict.fromkeys(label for column in columns for label in column))
    except TypeError as error:
        raise HypertempoError(f"A node label must be a number, text or a tuple ({error}).") from None
    number = {label: k for k, label in enumerate(labels)}
    return labels, [np.fromiter(map(number.__getitem__, column), np.int32, len(column)) for column in columns]


def as_meant(cells: pl.Series) -> pl.Series:
    """Ints if all are, also as 12.0 or 1.2E+01, but not as 007. Else text, with its accents and spaces in one form."""
    digits = cells.str.normalize("NFKC")
    if digits.str.contains(rf"^{INT}(\.0+)?$").all():
        return digits.str.replace(r"\.0+$", "").cast(pl.Int64)
    if cells.str.contains(rf"^({INT}|\d(\.\d+)?[eE]\+\d\d)$").all():
        numbers = cells.cast(pl.Float64)
        if ((numbers % 1 == 0) & (numbers.abs() < 1e11)).all():  # spreadsheets round longer ones
            return numbers.cast(pl.Int64)
    return cells.str.normalize("NFC").str.replace_all(r"\p{Zs}", " ").str.replace_all("[\u200b\ufeff]", "")


def label_notes(nodes: Sequence[Hashable]) -> Iterator[str]:
    """Labels stay as typed, so the user is told of those that look like slips."""
    if not len(nodes) or not isinstance(nodes[-1], str) or (labels := label_series(nodes)).dtype != pl.String:
        return
    is_number = labels.str.contains(f"^{INT}$")
    if len(labels) / 2 < is_number.sum() < len(labels):
        yield f"Labels are text, because {labels.filter(~is_number)[0]!r} is not a plain whole number."
    folded = labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    if len(alike := folded.filter(folded.is_duplicated())):
        one, other = labels.filter(folded == alike[0])[:2]
        yield f"Labels that are nearly alike, such as {one!r} and {other!r}, are different nodes."


def label_series(nodes: Sequence[Hashable]) -> pl.Series:
    """The labels as a column, of objects if they are not all of one plain type."""
    if isinstance(nodes, range):
        return pl.int_range(nodes.start, nodes.stop, nodes.step, eager=True)
    return series_of(plain_labels(nodes))


def plain_labels(nodes: Iterable[Hashable]) -> list[Any]:
    """The labels with NumPy's scalars made Python's, which compare equal and print the same everywhere."""
    labels: list[Any] = list(nodes)
    for k, label in enumerate(labels):
        if isinstance(label, np.generic):
            labels[k] = label.item()
        elif isinstance(label, tuple):
            labels[k] = tuple(plain_labels(label))
    return labels


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum):  # the members of a frame's lists
        return column.cast(pl.String)
    if column.dtype.is_integer() or column.dtype.is_float():  # pandas turns ints into floats at any excuse
        whole = column.cast(pl.Int64, strict=False)
        if whole.eq_missing(column).all():
            return whole
    return column


def is_missing(cells: pl.Series, *, marks: bool = True) -> BoolArray:
    """Which cells are empty or NaN, or with `marks` a word such as NA."""
    if cells.dtype == pl.String and marks:
        return cells.is_in(MISSING).fill_null(True).to_numpy()
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null().to_numpy()


def listed_members(cells: pl.Series, request: Request) -> tuple[IntArray, pl.Series]:
    """The row and the label of each member in a column of lists. A missing member is left out."""
    if cells.dtype == pl.String:
        values, codes = coded(cells.fill_null(""))
        cells = _split(values).gather(codes)
    if cells.dtype == pl.List:
        sizes = cells.list.len().fill_null(0).to_numpy()
        members = cells.filter(sizes > 0).explode()
    else:
        lists = [x if isinstance(x, list | tuple | set | frozenset | np.ndarray) else [x] for x in cells]
        sizes = np.fromiter(map(len, lists), int)
        members = series_of([None if str(x) in ("nan", "<NA>") else x for x in chain(*lists)])
    is_member = ~is_missing(members)
    request.count("Missing members, such as NA, left out", len(members) - int(is_member.sum()))
    return np.repeat(np.arange(len(sizes)), sizes)[is_member], members.filter(is_member)


def _split(text: pl.Series) -> pl.Series:
    """Lists as people type them, or as Python prints them."""
    text = text.str.replace(r"^[\[({](.*)[\])}]$", "$1")
    # Names may hold commas, so any other mark comes first, unless it is a stray.
    cells = {mark: text.str.contains(mark, literal=True).sum() for mark in "\t;|,"}
    mark = next((mark for mark in cells if 4 * cells[mark] > max(cells.values())), " ")
    label = pl.element().str.strip_chars().str.replace(r"""^['"](.*)['"]$""", "$1")
    return text.str.split(mark).list.eval(label.filter(label != ""))


def node_attributes(table: Table, roles: Roles, nodes: Sequence[Hashable], sides: list[IntArray]) -> Attributes:
    """The columns that hold one value for each node. `sides` has the node numbers of i and j, or of node."""
    if table.stated:
        return table.stated.attributes
    unused = table.unused(roles)
    if "node" in roles:
        candidates = {table.title(k): [k] for k in unused if table.title(k)}
    elif table.header:
        pairs = [([i, j], stem) for i, j, stem in twins(table.header) if i in unused and j in unused and stem]
        candidates = {"_".join([word for word in stem if word not in NODE_WORDS] or stem): at for at, stem in pairs}
    else:  # SocioPatterns ends a row with the classes of the two nodes
        candidates = {"class": unused} if unused == [roles["j"] + 1, roles["j"] + 2] else {}
    attributes = {}
    for name, positions in candidates.items():
        columns = list(map(table.column, positions))
        if len({x.dtype for x in columns}) > 1 or not (columns[0].dtype == pl.String or columns[0].dtype.is_numeric()):
            continue
        frames = [pl.DataFrame({"node": side, "value": column}) for side, column in zip(sides, columns, strict=True)]
        pieces = [piece.unique() for frame in frames for piece in frame.iter_slices(10**5)]  # to bound the memory
        given = pl.concat([frames[0].clear(), *pieces]).unique().sort("node")
        node, value = given.filter(~is_missing(given["value"])).get_columns()
        if len(node) and node.is_unique().all():
            values = as_meant(value) if table.separator else value
            attributes[name] = {nodes[k]: x for k, x in zip(node, values, strict=True)}
    return attributes
