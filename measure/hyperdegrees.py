"""How many groups each node is in, and how many its neighbours are in."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.jit import kernel
from hypertempo.measure.streams import GroupStream, Record, as_groups, pieces


def degrees(record: Record, *, order: int | None = None, distinct: bool = False) -> IntArray:
    """The hyper-degree of every node, in the order of ``record.nodes``: the number of groups that it is in.

    Parameters
    ----------
    record : Groups, Contacts or a stream
        The groups of contacts are those of `measure.groups`.
    order : int, optional
        Count only groups of ``order + 1`` nodes. By default, all groups of two or more.
    distinct : bool
        Count a set of nodes once, however often it meets. The formulas count every event.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: [1, 0, 0]}, clock="discrete"), t_max=5, seed=0)
    >>> measure.degrees(run), measure.degrees(run, distinct=True)
    (array([5, 5, 5]), array([1, 1, 1]))
    """
    record = as_groups(record)
    degree = np.zeros(len(record.nodes), np.int64)
    for rows in member_rows(record, order, distinct):
        _count(rows, degree)
    return degree


def degree_distribution(
    record: Record, *, order: int | None = None, k: ArrayLike | None = None, distinct: bool = False
) -> Estimate:
    """P(k), the share of nodes with hyper-degree k. Silent nodes count in P(0).

    Parameters
    ----------
    record, order, distinct
        As in `degrees`.
    k : int or array of int, optional
        By default every degree from 0 to the largest, so that ``.value[k]`` is P(k).

    Returns
    -------
    Estimate
        Its error treats the nodes as independent. `sim.ensemble` gives one that does not.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({1: [1, 0, 0, 0]}, clock="discrete"), t_max=1, seed=0)
    >>> measure.degree_distribution(run).value
    array([0.5, 0.5])
    """
    degree = degrees(record, order=order, distinct=distinct)
    share = _at(np.bincount(degree) / len(degree), k, 0.0)
    return Estimate(share, np.sqrt(share * (1 - share) / len(degree)), "share of nodes")


def neighbour_degree(
    record: Record, *, order: int | None = None, k: ArrayLike | None = None, distinct: bool = False
) -> Estimate:
    """k_nn(k), the mean hyper-degree of the neighbours of a node with hyper-degree k.

    A neighbour counts once for each group that it shares with the node. The value is NaN at k = 0 and
    where no node has degree k, and so is the error where only one has. The parameters are those of
    `degree_distribution`.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: [1, 0, 0]}, clock="discrete"), t_max=5, seed=0)
    >>> float(measure.neighbour_degree(run, k=5))
    5.0
    """
    record = as_groups(record)
    degree = degrees(record, order=order, distinct=distinct)
    sums = np.zeros((len(degree), 2))
    for rows in member_rows(record, order, distinct):
        _sum_neighbours(rows, degree, sums)
    with np.errstate(invalid="ignore", divide="ignore"):
        own = sums[:, 0] / sums[:, 1]
        nodes = np.bincount(degree)
        mean = np.bincount(degree, own) / nodes
        error = np.sqrt(np.bincount(degree, (own - mean[degree]) ** 2) / (nodes * (nodes - 1.0)))
    return Estimate(_at(mean, k, np.nan), _at(error, k, np.nan), "mean over nodes")


def member_rows(record: Groups | GroupStream, order: int | None, distinct: bool) -> Iterator[IntArray]:
    """The chosen groups as matrices of node numbers, one row a group."""
    if distinct and isinstance(record, GroupStream):
        raise HypertempoError("distinct=True has to remember every group. Use sim.simulate in place of a stream.")
    wanted = None if order is None else [whole_number("order", order)]
    for piece in pieces(record):
        for m in wanted or [m for m in piece.orders if m > 0]:
            rows = piece.of_order(m).members.reshape(-1, m + 1)
            yield rows[first_occurrences(np.sort(rows))] if distinct else rows


def first_occurrences(rows: IntArray) -> IntArray:
    """The positions of the rows that equal no earlier row."""
    import polars as pl

    if not len(rows):
        return np.zeros(0, np.int64)
    frame = pl.DataFrame(rows, orient="row")
    return frame.select(pl.struct(pl.all()).is_first_distinct().arg_true()).to_series().to_numpy()


def _at(values: FloatArray, k: ArrayLike | None, beyond: float) -> FloatArray | float:
    if k is None:
        return values
    wanted = np.asarray(k)
    if wanted.dtype.kind not in "iuf" or not np.all((wanted >= 0) & (wanted == np.floor(wanted))):
        raise HypertempoError(f"k must be whole numbers of at least 0, not {k!r}.")
    picked = np.append(values, beyond)[np.minimum(wanted.astype(float), len(values)).astype(np.int64)]
    return picked if wanted.ndim else float(picked)


@kernel
def _count(rows: IntArray, degree: IntArray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            degree[rows[i, j]] += 1


@kernel
def _sum_neighbours(rows: IntArray, degree: IntArray, sums: FloatArray) -> None:
    """Add to each node's row of `sums` its neighbours' total degree, and their number."""
    size = rows.shape[1]
    for i in range(len(rows)):
        total = 0
        for j in range(size):
            total += degree[rows[i, j]]
        for j in range(size):
            node = rows[i, j]
            sums[node, 0] += total - degree[node]
            sums[node, 1] += size - 1
