"""Whether there are more groups than independent links explain."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.network import checked_order
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.core.tables import Table
from hypertempo.measure.batches import ACTIVE, BATCHES, batch_totals, ratio, undefined
from hypertempo.measure.blocks import Timelines, block_length
from hypertempo.measure.bursts import EVENT_BURSTS, effective_bursts
from hypertempo.measure.link_sets import wedge_time
from hypertempo.measure.selection import Record, contacts, only_instants, pairs_within
from hypertempo.measure.sweep import sweep

LAG_DRAWS = 20
LONGEST_LAG = 1 / 3  # of a block. Longer lags have more power, but take shorter breaks in a timetable for groups.
SECONDS_PER_INTERVAL = 1e-8  # of each set, in each draw
SECONDS_PER_LAGGED_INTERVAL = 1e-7
REMEDY = "Use shorter blocks or fewer draws, or take a part with record.between."

Order = int | Literal["wedges"]


class Row(NamedTuple):
    order: Order
    block: float
    observed: float
    expected: float
    ratio: Estimate
    p_value: float
    p_draws: float


@dataclass(frozen=True, repr=False)
class Excess(Table):
    """The time in groups beside that of independent links, from `excess`.

    For one order and one block length each field is a scalar. Several orders add an axis, and then so do
    several block lengths.

    Attributes
    ----------
    order, block : int and float
        The block length is the one that was used, in the record's unit of time.
    observed, expected : float
        The active time summed over all simplices of the order, and its exact mean under the null.
    ratio : Estimate
        Observed over expected. Its error is the sampling noise of the record.
    p_value : float
        For independent links, with rhythms and timetables that may also change inside blocks.
    p_draws : float
        From the draws alone, which holds only where activities are steady inside blocks.
    draws, seed : int
    """

    order: Any
    block: Any
    observed: Any
    expected: Any
    ratio: Estimate
    p_value: Any
    p_draws: Any
    draws: int
    seed: int
    rows: tuple[Row, ...]

    formats = {"block": ".12g", "observed": ".7g", "expected": ".7g", "p_value": ".2g"}  # noqa: RUF012

    def columns(self) -> dict[str, Sequence[Any]]:
        return {name: [getattr(row, name) for row in self.rows] for name in Row._fields if name != "p_draws"}

    def caption(self) -> str:
        return f"Time in groups, against links rotated inside blocks of time ({self.draws:,} draws, seed {self.seed})"

    def footnotes(self) -> list[str]:
        notes = []
        for row in self.rows:
            name = f"At order={row.order!r} and block={row.block:g}"
            if math.isnan(row.ratio.error):
                notes.append(f"{name} the ratio is {row.ratio.method}.")
            elif math.isinf(row.ratio.error):
                notes.append(f"{name} the test has little power, and the error is {row.ratio.method}.")
            elif row.p_draws <= 0.05 < row.p_value:
                notes.append(f"{name} a timetable could also give this ratio. Slow groups need a longer block.")
        return notes


def excess(
    record: Record,
    order: Order | Iterable[Order] = 2,
    block: float | Iterable[float] | None = None,
    draws: int = 200,
    seed: Seed = None,
) -> Excess:
    """How many times longer simplices are active than independent links would make them, with a p-value.

    The null model is ``shuffled(record, method="blocks")``: it keeps each link's activity in each block.
    A timetable that changes inside a block also raises the ratio. So the p-value is the larger of two: that
    of the draws, and that of a test that the groups break up when links are moved in time by a part of a
    block. The hypothesis tested is that links are independent, and that their activities change smoothly,
    or in steps at least two thirds of a block apart. Groups that last as long as a block need a longer one.

    Parameters
    ----------
    record : Contacts or Groups
    order : int, "wedges" or a sequence of them
        2 or more. Wedges are the pairs of adjacent links.
    block : float or sequence, optional
        In the record's unit of time. By default 15 mean durations of a contact, and at least 45 time steps.
        Blocks start afresh after each gap.
    draws : int
        Of the null model. The p-value is at least ``1 / (draws + 1)``.
    seed : int, optional
        Only the p-values depend on it.

    Returns
    -------
    Excess
        What the record does not determine is NaN, and a footnote says why.

    References
    ----------
    The manual, Measures: Excess groups.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(5), alpha=0.1, tau=60, sigma=0.5), t_max=1e6, seed=0)
    >>> found = measure.excess(run, block=900, seed=0)
    >>> found.ratio.interval()[0] > 2, found.p_value < 0.01
    (True, True)
    """
    record, draws, seed = contacts(record), whole_number("draws", draws), fix_seed(seed)
    orders, order_axis = _listed("order", order)
    blocks, block_axis = _listed("block", block)
    orders = [k if k == "wedges" else checked_order(whole_number("order", k, minimum=2)) for k in orders]
    blocks = [block_length(record, length) for length in blocks]
    rows = tuple(_compare(record, k, length, draws, seed) for k in orders for length in blocks)

    def shaped(values: Iterable[Any]) -> Any:
        array = np.reshape(list(values), order_axis + block_axis)
        return array if array.ndim else array.item()

    fields = {name: shaped(getattr(row, name) for row in rows) for name in Row._fields if name != "ratio"}
    ratios = {name: shaped(getattr(row.ratio, name) for row in rows) for name in ("value", "error", "dof", "skew")}
    method = "; ".join(dict.fromkeys(row.ratio.method for row in rows))
    return Excess(
        **fields, ratio=Estimate(**ratios, method=method, bounds=(0, math.inf)), draws=draws, seed=seed, rows=rows
    )


def _listed(name: str, given: Any) -> tuple[list[Any], tuple[int, ...]]:
    """One value or several as a list, and the axis that they add to a result."""
    if not isinstance(given, Iterable) or isinstance(given, str):
        return [given], ()
    if not (values := list(given)):
        raise HypertempoError(f"{name} is empty. Give one value or several.")
    return values, (len(values),)


def _compare(record: Contacts, order: Order, block: float, draws: int, seed: int) -> Row:
    def undetermined(time: float, reason: str) -> Row:
        return Row(order, block, time, time, undefined(reason), math.nan, math.nan)

    if only_instants(record):
        return undetermined(0.0, "the contacts are instants, so give them a length with resolution= or windowed")
    lines = Timelines.of(record, block)
    sets = _joined_within_budget(_possible_sets(record, lines, order), lines, draws)
    length, unit = lines.length, record.resolution or 1
    activity = np.add.reduceat(lines.end - lines.start, lines.offsets[:-1]) / length
    # Under the null the links of a set are independent, and each is as likely to be active at any moment.
    expected = length[sets[:, 0]] * activity[sets].prod(axis=1)
    if not expected.any():
        return undetermined(0.0, "no such group has all its links active within one block")
    if not ((activity < 1)[sets].sum(axis=1) > 1).any():
        return undetermined(unit * expected.sum(), "no two links of a group change within one block")

    def overlaps(rotations: FloatArray) -> FloatArray:
        return _overlaps(sets, lines.offsets, lines.start, lines.end, length, rotations)

    rng = random_stream(seed, sets.shape[1])
    p_lags = _lag_test(record, lines, order, rng)
    observed, as_large = overlaps(np.zeros(len(length))), 0
    with progress("Drawing from the null model", draws) as bar:
        for _ in range(draws):
            as_large += overlaps(lines.random_rotations(rng)).sum() >= observed.sum() * (1 - 1e-9)
            bar.update()
    p_draws = float(1 + as_large) / (1 + draws)
    found = _ratio(observed, expected, lines.block[sets[:, 0]], length.max())
    return Row(order, block, unit * observed.sum(), unit * expected.sum(), found, max(p_draws, p_lags), p_draws)


def _possible_sets(record: Contacts, lines: Timelines, order: Order) -> Iterator[IntArray]:
    """In chunks, the timelines of each simplex or wedge whose links are all active within one block, a row each."""
    network = record.network
    if isinstance(order, str):
        node_in_block = (lines.block[:, None] * network.n_nodes + network.ends[lines.link]).ravel()
        sizes = np.unique(node_in_block, return_counts=True)[1]
        pairs = np.column_stack(pairs_within(sizes, "wedges in these blocks", REMEDY))
        yield np.argsort(node_in_block)[pairs] // 2
        return
    yield np.empty((0, math.comb(order + 1, 2)), np.int64)
    number = lines.block.astype(float)
    by_block = Contacts(network, lines.link, number, number + 1, (0, len(lines.lows)))  # a block is one step
    keys = lines.block * network.n_links + lines.link
    for members, block, _ in sweep(by_block, order):
        yield np.searchsorted(keys, block.astype(np.int64)[:, None] * network.n_links + network.links_of(members))


def _joined_within_budget(chunks: Iterable[IntArray], lines: Timelines, draws: int) -> IntArray:
    kept, entries, work, intervals = [], 0, 0, np.diff(lines.offsets)
    for chunk in chunks:
        kept.append(chunk)
        entries += chunk.size
        work += int(intervals[chunk].sum())
        check_memory(24 * entries, "The null model", REMEDY)
        check_time(SECONDS_PER_INTERVAL * (work + len(intervals)) * draws, "The null model", REMEDY)
    return np.concatenate(kept)


def _ratio(observed: FloatArray, expected: FloatArray, block: IntArray, length: float) -> Estimate:
    """The ratio of the totals over sets, with an error from batches of the blocks that have any."""
    rank = np.unique(block, return_inverse=True)[1]
    blocks = rank.max() + 1
    batch = rank * min(blocks, BATCHES) // blocks
    top, bottom = (np.bincount(batch, time).astype(float) for time in (observed, expected))
    events = int(np.count_nonzero(observed))
    if blocks < EVENT_BURSTS or effective_bursts(top, np.ones(len(top)), events) < EVENT_BURSTS:
        method = f"unbounded: the groups come in fewer than {EVENT_BURSTS} bursts or blocks"
        return Estimate(float(top.sum() / bottom.sum()), math.inf, method)
    duration = top.sum() / events
    return ratio(top, bottom, events, one_event=duration, lifetimes=blocks * length / duration).estimate


def _lag_test(record: Contacts, lines: Timelines, order: Order, rng: np.random.Generator) -> float:
    """The p-value that the time in groups is a convex function of the lags between links, as coupling makes it.

    Move each link by a random lag, and let T(c) be the time in groups with all lags multiplied by c. A step in the
    activities of independent links takes from T in proportion to c, and a smooth rhythm in proportion to c². So
    T(0) - 2 T(1) + T(2) has a mean of at most 0. Its sum over blocks is divided by the root of its sum of squares.
    """
    seconds = SECONDS_PER_LAGGED_INTERVAL * 2 * LAG_DRAWS * len(record)
    check_time(seconds, f"Moving {len(record):,} intervals in time", "Take a part with record.between.")
    start, end = record.position(record.start), record.position(record.end)
    block = float(lines.length.max())
    # Only the times to which no lag can bring a gap or an edge of the window count. They are cut into the blocks.
    margin = 2 * round(LONGEST_LAG * block / 2) if lines.on_grid else LONGEST_LAG * block
    lows, highs = record.position(np.transpose(record.observed))
    inner = np.column_stack((lows + margin, highs - margin))[highs - lows > 2 * margin].ravel()
    edges = np.unique(np.concatenate((lines.lows, inner, [highs[-1] + block])))
    counted = np.searchsorted(inner, edges[:-1], "right") % 2 == 1

    def time_in_groups(lag: FloatArray) -> FloatArray:
        by_start = np.argsort(start + lag, kind="stable")
        moved = replace(record, link=record.link[by_start], start=(start + lag)[by_start], end=(end + lag)[by_start])
        if isinstance(order, str):
            return wedge_time(moved, edges)[0]
        parts = (batch_totals(record, found.start, found.end, edges)[ACTIVE, 0] for found in sweep(moved, order))
        return sum(parts, np.zeros(len(edges) - 1))

    contrast = time_in_groups(np.zeros(len(record)))
    for _ in range(LAG_DRAWS):
        lag = (rng.random(record.network.n_links)[record.link] - 0.5) * LONGEST_LAG * block
        if lines.on_grid:
            lag = np.rint(lag)
        contrast += (time_in_groups(2 * lag) - 2 * time_in_groups(lag)) / LAG_DRAWS
    # A step near the end of the counted time can bias one block, so the largest term is left out.
    contrast = np.sort(contrast[counted])[:-1]
    if not contrast.any():
        return 1.0
    return math.erfc(contrast.sum() / np.linalg.norm(contrast) / math.sqrt(2)) / 2


@kernel
def _overlaps(
    sets: IntArray, offsets: IntArray, start: FloatArray, end: FloatArray, length: FloatArray, rotations: FloatArray
) -> FloatArray:
    """For each set, the time in its block during which all its rotated timelines are active (a leapfrog join)."""
    size = sets.shape[1]
    total, shift, interval = np.zeros(len(sets)), np.zeros(size), np.zeros(size, np.int64)
    for c in range(len(sets)):
        period = length[sets[c, 0]]
        for m in range(size):
            interval[m], shift[m] = offsets[sets[c, m]], rotations[sets[c, m]] - period
        # The last `agreed` timelines are all active from `now` to `until`.
        now, until, agreed, m = 0.0, period, 0, 0
        while now < period:
            line = sets[c, m]
            while end[interval[m]] + shift[m] <= now:
                interval[m] += 1
                if interval[m] == offsets[line + 1]:
                    interval[m], shift[m] = offsets[line], shift[m] + period
            if start[interval[m]] + shift[m] > now:
                now, until, agreed = start[interval[m]] + shift[m], period, 0
            until, agreed = min(until, end[interval[m]] + shift[m]), agreed + 1
            if agreed == size:
                total[c] += until - now
                now, until, agreed = until, period, 0
            m = m + 1 if m + 1 < size else 0
    return total
