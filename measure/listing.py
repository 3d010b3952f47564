"""Interactions and simplices, one to a row."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.measure.selection import Labels, Record, contacts, select
from hypertempo.measure.sweep import all_interactions


def intervals(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> pl.DataFrame:
    """The interactions of one simplex or of a whole order: the longest stretches with all its links active.

    Returns
    -------
    polars.DataFrame
        Columns ``node_0`` to ``node_k``, ``start`` and ``end``, sorted by start. An interaction that
        reaches an edge of ``record.window`` was cut off there.
    """
    record, order = select(contacts(record), simplex, order)
    members, start, end = all_interactions(record, order)
    return pl.DataFrame({**node_columns(record.nodes, members), "start": start, "end": end})


def node_columns(nodes: Sequence[Hashable], members: IntArray) -> dict[str, pl.Series]:
    """Rows of node numbers as columns of labels: integers, strings, or else the objects themselves."""
    whole = all(isinstance(label, int | np.integer) and abs(label) < 2**63 for label in nodes)
    dtype = pl.Int64 if whole else pl.String if all(isinstance(label, str) for label in nodes) else pl.Object
    labels = pl.Series(list(nodes), dtype=dtype)
    return {f"node_{i}": labels.gather(column) for i, column in enumerate(members.T)}
