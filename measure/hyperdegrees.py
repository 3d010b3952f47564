"""How many groups each node is in, and how many its neighbours are in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory
from hypertempo.measure.streams import GroupStream, Record, as_groups, pieces

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEWEST_HUBS = 20  # the effective number of nodes that must carry <k²> for k_nn to have a finite error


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

    Returns
    -------
    array of int

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: [1, 0, 0]}, clock="discrete"), t_max=5, seed=0)
    >>> measure.degrees(run), measure.degrees(run, distinct=True)
    (array([5, 5, 5]), array([1, 1, 1]))
    """
    return _degrees_and_size(as_groups(record), order, distinct)[0]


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
        Its error holds the scatter between nodes, and that of the mean degree, which moves all nodes together.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({1: [1, 0, 0, 0]}, clock="discrete"), t_max=1, seed=0)
    >>> measure.degree_distribution(run).value
    array([0.5, 0.5])
    """
    degree, size = _degrees_and_size(as_groups(record), order, distinct)
    nodes = np.append(np.bincount(degree), [0, 0])  # the last entry stands for every larger degree
    share = nodes / len(degree)
    variance = (share * (1 - share) + 1 / len(degree)) / len(degree)  # one more node keeps it above zero
    # If the mean degree rises by δ, then P(k) changes by δ (P(k - 1) - P(k)).
    variance += np.diff(share, prepend=0) ** 2 * min(_collective_variance(degree, size), 1)
    skew = (1 - 2 * share) / np.sqrt(nodes * (1 - share) + 1)
    whole = Estimate(share, np.sqrt(variance), "share of nodes", bounds=(0, 1), skew=skew)
    return whole.entry(_positions(k, degree.max()))


def neighbour_degree(
    record: Record, *, order: int | None = None, k: ArrayLike | None = None, distinct: bool = False
) -> Estimate:
    """k_nn(k), the mean hyper-degree of the neighbours of a node with hyper-degree k.

    A neighbour counts once for each group that it shares with the node. The value is NaN at k = 0 and
    where no node has degree k.

    Parameters
    ----------
    record, order, k, distinct
        As in `degree_distribution`.

    Returns
    -------
    Estimate
        The error is infinite where only one node has degree k, or a few hubs hold most of the squared degrees.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: [1, 0, 0]}, clock="discrete"), t_max=5, seed=0)
    >>> float(measure.neighbour_degree(run, k=5))
    5.0
    """
    record = as_groups(record)
    degree, size = _degrees_and_size(record, order, distinct)
    total, neighbours = np.zeros((2, len(degree)), np.int64)
    for rows in member_rows(record, order, distinct):
        of_members = degree[rows]
        np.add.at(total, rows.ravel(), (of_members.sum(axis=1, keepdims=True) - of_members).ravel())
        np.add.at(neighbours, rows.ravel(), rows.shape[1] - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        own = total / neighbours
        length = degree.max() + 3
        nodes = np.bincount(degree, minlength=length)
        mean = np.bincount(degree, own, length) / nodes
        between_nodes = np.bincount(degree, (own - mean[degree]) ** 2, length) / (nodes * (nodes - 1.0))
    # The members of a group vary together. And nodes share their neighbours, so all of k_nn moves with <k²>/<k>.
    common = _degree_of_a_member(degree)
    error = np.sqrt(size * between_nodes + common.error**2 + _collective_variance(degree, size))
    error[~np.isnan(mean) & (nodes < 2)] = np.inf
    method, dof = "mean over nodes", np.clip(nodes - 1, 1, common.dof)
    whole = Estimate(mean, error, method, dof=dof, bounds=(1, np.inf), skew=common.skew)
    found = whole.entry(_positions(k, degree.max()))
    if np.isinf(found.error).any():
        return replace(found, method=f"{method}; unbounded where it rests on one node or on a few hubs")
    return found


def distinct_neighbours(record: Record, *, order: int | None = None) -> Estimate:
    """The mean number of different nodes with which a node shares a group: its degree in the projected graph.

    Parameters
    ----------
    record, order
        As in `degrees`.

    Returns
    -------
    Estimate
        Its error holds the scatter between nodes, and that of the number of groups.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: [1, 0, 0]}, clock="discrete"), t_max=5, seed=0)
    >>> float(measure.distinct_neighbours(run))
    2.0
    """
    record = as_groups(record)
    counts, size = np.diff(projection(record, order).indptr), _degrees_and_size(record, order, False)[1]
    # As in `_collective_variance`, with size - 1 neighbours for each group.
    from_groups = (size - 1) * counts.mean()
    variance = (size * from_groups + size**2 * max(counts.var() - from_groups, 0)) / len(counts)
    return Estimate(float(counts.mean()), float(np.sqrt(variance)), "mean over nodes", bounds=(0, len(counts) - 1))


def projection(record: Groups | GroupStream, order: int | None = None) -> "csr_array":
    """The adjacency matrix that joins the members of each group."""
    from scipy.sparse import csr_array

    n = len(record.nodes)
    joined = csr_array((n, n), dtype=bool)
    for rows in member_rows(record, order, False):
        pairs = joined.nnz + min(rows.size * rows.shape[1], n * n)
        check_memory(40 * pairs, f"Listing {pairs:,} pairs of neighbours", "Choose a low order=.")
        offsets = np.arange(0, rows.size + 1, rows.shape[1])
        incidence = csr_array((np.ones(rows.size, bool), rows.ravel(), offsets), shape=(len(rows), n))
        joined += incidence.T @ incidence
    joined.setdiag(False)
    joined.eliminate_zeros()
    return joined


def _degrees_and_size(record: Groups | GroupStream, order: int | None, distinct: bool) -> tuple[IntArray, float]:
    """The hyper-degrees, and the mean size of the group that a member is in."""
    degree, squared_sizes = np.zeros(len(record.nodes), np.int64), 0
    for rows in member_rows(record, order, distinct):
        np.add.at(degree, rows.ravel(), 1)
        squared_sizes += rows.size * rows.shape[1]
    return degree, max(squared_sizes / max(degree.sum(), 1), 1)


def _degree_of_a_member(degree: IntArray) -> Estimate:
    """<k²>/<k>, with the error of a ratio of sums over independent nodes."""
    squares, method = degree.astype(float) ** 2, "ratio of moments"
    value = squares.sum() / max(degree.sum(), 1)
    if squares.sum() ** 2 <= FEWEST_HUBS * (squares**2).sum():
        return Estimate(value, np.inf, method)
    influence = (squares - degree * value) / degree.sum()
    variance = (influence**2).sum()
    if not variance:
        return Estimate(value, 0.0, method)
    dof, skew = variance**2 / (influence**4).sum(), (influence**3).sum() / variance**1.5
    return Estimate(value, np.sqrt(variance), method, dof=dof, skew=skew)


def _collective_variance(degree: IntArray, size: float) -> float:
    """The variance of the mean degree, beyond that of independent nodes, because a group adds to all its members.

    The number of groups varies as a Poisson count does, and with the differences between the nodes that form them.
    """
    mean = degree.mean()
    heterogeneity = max(degree.var() - mean, 0)
    return ((size - 1) * mean + (size**2 - 1) * heterogeneity) / len(degree)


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


def _positions(k: ArrayLike | None, largest: int) -> IntArray | slice:
    """Where the degrees `k` are in a table that runs from 0 to ``largest + 2``."""
    if k is None:
        return slice(largest + 1)
    wanted = np.asarray(k)
    if wanted.dtype.kind not in "iuf" or not np.all((wanted >= 0) & (wanted == np.floor(wanted))):
        raise HypertempoError(f"k must be whole numbers of at least 0, not {k!r}.")
    return np.minimum(wanted.astype(float), largest + 2).astype(np.int64)
