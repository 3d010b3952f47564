"""Interactions and simplices, one to a row."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray, unique_inverse
from hypertempo.core.selection import Labels, Selection
from hypertempo.measure.selection import Record, contacts, select
from hypertempo.measure.sweep import all_interactions


def intervals(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> pl.DataFrame:
    """The interactions of one simplex or of a whole order: the longest stretches with all its links active.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.

    Returns
    -------
    polars.DataFrame
        Columns ``node_0`` to ``node_k``, ``start`` and ``end``, sorted by start. An interaction that
        reaches a gap or an edge of ``record.window`` was cut off there.

    Examples
    --------
    >>> triangle = ht.Contacts.from_intervals(
    ...     ht.Pithon(nx.complete_graph(3)).network, np.arange(3), np.array([0, 1, 2]), np.array([9, 5, 7]), (0, 10)
    ... )
    >>> measure.intervals(triangle, order=2).rows()
    [(0, 1, 2, 2.0, 5.0)]
    """
    selection = Selection.of(simplex, order)
    record = select(contacts(record), selection)
    members, start, end = all_interactions(record, selection.order)
    return pl.DataFrame({**node_columns(record.nodes, members), "start": start, "end": end})


def node_columns(nodes: Sequence[Hashable], members: IntArray) -> dict[str, pl.Series]:
    """Rows of node numbers as columns of labels: integers, strings, or else the objects themselves."""
    dtype: type[pl.DataType] = pl.Object
    if all(isinstance(label, int | np.integer) and abs(int(label)) < 2**63 for label in nodes):
        dtype = pl.Int64
    elif all(isinstance(label, str) for label in nodes):
        dtype = pl.String
    labels = pl.Series(list(nodes), dtype=dtype)
    return {f"node_{i}": labels.gather(column) for i, column in enumerate(members.T)}


def number_rows(members: IntArray, n_nodes: int) -> IntArray:
    """Numbers from 0 up, equal for equal rows and in the order of the sorted rows."""
    key, bound = np.zeros(len(members), np.int64), 1
    for column in members.T:
        if bound * n_nodes >= 2**63:
            key, bound = np.unique(key, return_inverse=True)[1], len(key)
        key, bound = key * n_nodes + column, bound * n_nodes
    return unique_inverse(key, bound)[1]
