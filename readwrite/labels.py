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
from hypertempo.readwrite.names import NODE_WORDS, spelt, twins
from hypertempo.readwrite.request import Request
from hypertempo.readwrite.tables import Roles, Table, series_of
from hypertempo.readwrite.times import MISSING, coded

Numbered = tuple[Sequence[Hashable], list[IntArray]]

TRUE, FALSE = {"1", "1.0", "true", "t", "yes", "y"}, {"0", "0.0", "false", "f", "no", "n"}
INT = r"(0|-?[1-9][0-9]{0,17})"


def number_labels(columns: Sequence[pl.Series], *, from_text: bool) -> Numbered:
    """The sorted labels of all `columns`, which hold no nulls, and each column as numbers into them."""
    columns = [_plain(column) for column in columns]
    dtypes = {column.dtype for column in columns if len(column)}
    if dtypes == {pl.String}:
        cells, codes = coded(pl.concat([column.cast(pl.String) for column in columns]))
        meant = as_meant(cells) if from_text else cells
        numbers = (meant.rank("dense") - 1).cast(pl.Int32).to_numpy()[codes]
    elif dtypes == {pl.Int64}:
        cells = pl.concat([column.cast(pl.Int64) for column in columns])
        meant = cells.unique().sort()
        numbers = cells.replace_strict(meant, pl.int_range(len(meant), dtype=pl.Int32, eager=True)).to_numpy()
    else:
        return number_objects([column.to_list() for column in columns])
    return tuple(meant.unique().sort().to_list()), np.split(
        numbers, np.cumsum([len(x) for x in columns[:-1]], dtype=int)
    )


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
    if cells.str.contains(rf"^{INT}(\.0+)?$").all():
        return cells.str.replace(r"\.0+$", "").cast(pl.Int64)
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
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_integer() or column.dtype.is_float():  # pandas turns ints into floats at any excuse
        whole = column.cast(pl.Int64, strict=False)
        if whole.eq_missing(column).all():
            return whole
    return column


def missing_nodes(table: Table, roles: Roles, request: Request) -> tuple[BoolArray, str]:
    """The rows that lack a node, and a hint for where NA may be a name."""
    missing, hint = np.zeros(len(table.rows), bool), ""
    for k in (roles[role] for role in ("i", "j", "group", "node") if role in roles):
        cells, codes = table.distinct(k)
        missing |= _is_missing(cells)[codes]
        may_be_name = table.kinds[k] == "text" and not request.skip_invalid
        if cells.dtype != pl.String or table.stated or (may_be_name and request.columns is not None):
            continue
        is_marked = cells.is_in(MISSING).fill_null(False).to_numpy()
        missing |= is_marked[codes]
        if may_be_name and is_marked.any():
            hint = f" (if {cells.filter(is_marked)[0]} is a name, give columns={spelt(roles)!r})"
    return missing, hint


def _is_missing(cells: pl.Series) -> BoolArray:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null().to_numpy()


def listed_members(table: Table, k: int, request: Request) -> tuple[IntArray, pl.Series]:
    """The row and the label of each member in a column of lists. A missing member is left out."""
    cells = table.column(k)
    if cells.dtype == pl.String:
        values, codes = coded(cells)
        cells = _split(values).gather(codes)
    if cells.dtype == pl.List:
        sizes = cells.list.len().fill_null(0).to_numpy()
        members = cells.filter(sizes > 0).explode()
    else:
        lists = [x if isinstance(x, list | tuple | set | frozenset | np.ndarray) else [x] for x in cells]
        sizes = np.fromiter(map(len, lists), int)
        members = series_of([None if str(x) in ("nan", "<NA>") else x for x in chain(*lists)])
    is_member = ~_is_missing(members)
    if members.dtype == pl.String:
        is_member &= ~members.is_in(MISSING).fill_null(False).to_numpy()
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
    unused = [k for k in range(table.width) if k not in roles.values()]
    if "node" in roles:
        candidates = {table.title(k): [k] for k in unused if table.title(k)}
    elif table.header:
        pairs = [([i, j], stem) for i, j, stem in twins(table.header) if i in unused and j in unused and stem]
        candidates = {"_".join([word for word in stem if word not in NODE_WORDS] or stem): at for at, stem in pairs}
    else:  # SocioPatterns ends a row with the classes of the two nodes
        candidates = {"class": unused} if unused == [roles["j"] + 1, roles["j"] + 2] else {}
    attributes = {}
    for name, positions in candidates.items():
        columns = [table.column(k) for k in positions]
        if len({x.dtype for x in columns}) == 1 and (columns[0].dtype == pl.String or columns[0].dtype.is_numeric()):
            attributes[name] = _by_node(columns, sides, nodes, from_text=table.separator is not None)
    return {name: values for name, values in attributes.items() if values}


def _by_node(columns: list[pl.Series], sides: list[IntArray], nodes: Sequence[Hashable], *, from_text: bool) -> dict:
    """The value of each node that has one, or nothing if any node has two."""
    cells, node = pl.concat(columns), np.concatenate(sides)
    distinct, codes = coded(cells.cast(pl.String))
    is_given = (distinct.is_not_null() & ~distinct.is_in(MISSING)).fill_null(False).to_numpy()
    if not is_given.all():
        node, codes = node[is_given[codes]], codes[is_given[codes]]
    code = np.zeros(len(nodes), codes.dtype)
    code[node] = codes
    if np.any(code[node] != codes):
        return {}
    present = np.flatnonzero(np.bincount(node))
    values = distinct.gather(code[present])
    values = as_meant(values) if from_text else values.cast(cells.dtype)
    return {nodes[k]: value for k, value in zip(present.tolist(), values.to_list(), strict=True)}
