"""A record beside the range over its surrogates."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hypertempo import measure, sim
from hypertempo.core.arrays import FloatArray, summed_by
from hypertempo.core.contacts import Contacts
from hypertempo.core.contagion import Contagion
from hypertempo.core.errors import LimitError
from hypertempo.core.tables import Table
from hypertempo.fitting.contact_model import ratio
from hypertempo.fitting.schedule import time_in_blocks
from hypertempo.measure.blocks import block_bounds, block_length
from hypertempo.measure.summaries import Histories
from hypertempo.measure.sweep import all_interactions, sweep

ORDERS = (2, 3, 4)
TAIL = 0.99
OUTBREAKS = 400
TRANSMISSIONS, INFECTIOUS_SHARE = 3, 1 / 3  # of a mean node while it is infectious; of the record's length


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateReport(Table):
    """Statistics of a record and of its surrogates.

    Attributes
    ----------
    data : dict
        The record's value of each statistic. On a grid, times in contact are counted in steps.
    surrogates : dict
        An array for each statistic, with a value for each surrogate.
    block : float
    process : Contagion
        That of the outbreaks.
    """

    data: dict[str, float]
    surrogates: dict[str, FloatArray]
    block: float
    process: Contagion

    @property
    def ratios(self) -> dict[str, float]:
        """The median surrogate over the record. NaN where the record's value is 0."""
        return {name: float(ratio(np.median(self.surrogates[name]), x, math.nan)) for name, x in self.data.items()}

    def columns(self) -> dict[str, list[Any]]:
        runs = np.array(list(self.surrogates.values()))
        return {
            "statistic": list(self.data),
            "data": list(map(float, self.data.values())),
            "median": np.median(runs, axis=1).tolist(),
            "lowest": runs.min(axis=1).tolist(),
            "highest": runs.max(axis=1).tolist(),
            "ratio": list(self.ratios.values()),
        }

    def cells(self) -> list[list[str]]:
        rows = [["statistic", "data", "median", "lowest", "highest", "median / data"]]
        for name, *values, share in zip(*self.columns().values(), strict=True):
            rows.append([name, *map(_rounded, values), "-" if math.isnan(share) else f"{share:.2f}"])
        return rows

    def caption(self) -> str:
        return f"The record beside {len(self.surrogates['contacts']):,} surrogates"

    def footnotes(self) -> list[str]:
        beta, mu = float(self.process.beta), float(self.process.mu)
        return [
            f"A spread is a standard deviation over the mean. Blocks last {self.block:g}.",
            f"Outbreaks: the mean of {OUTBREAKS} SIR runs from one node, with beta = {beta:.3g} and mu = {mu:.3g}.",
        ]


def _rounded(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def compare(record: Contacts, surrogates: Iterable[Contacts], process: Contagion | None, seed: int) -> SurrogateReport:
    block = block_length(record, None)
    if process is None:
        mu = 1 / (INFECTIOUS_SHARE * record.span)
        partners = 2 * (record.end - record.start).sum() / record.span / record.network.n_linked_nodes
        process = Contagion(TRANSMISSIONS * mu / partners, mu)
    data = _statistics(record, block, process, seed)
    runs = [_statistics(run, block, process, seed) for run in surrogates]
    return SurrogateReport(data, {name: np.array([run[name] for run in runs]) for name in data}, block, process)


def _statistics(record: Contacts, block: float, process: Contagion, seed: int) -> dict[str, float]:
    network, unit = record.network, record.resolution or 1
    durations = record.end - record.start
    of_links = summed_by(record.link, durations, network.n_links)
    of_nodes = summed_by(network.ends.ravel(), np.repeat(of_links, 2), network.n_nodes)
    lows, highs = map(record.time_at, block_bounds(record, block))
    edges = np.union1d(lows, highs)
    of_blocks = (time_in_blocks(record, edges) / np.diff(edges))[np.isin(edges[:-1], lows)]
    gaps = Histories.of(record, all_interactions(record, 1)).waits()
    wedges = network.count_wedges()
    return {
        "contacts": float(durations.sum()) / unit,
        "intervals": len(record),
        "links seen": int(np.count_nonzero(of_links)),
        "spread across links": _spread(of_links),
        "spread across nodes": _spread(of_nodes),
        "spread across blocks": _spread(of_blocks),
        "mean duration": float(ratio(durations.sum(), len(record), math.nan)),
        f"duration, {TAIL:.0%} quantile": _tail(durations),
        "gap, median": _tail(gaps, 0.5),
        f"gap, {TAIL:.0%} quantile": _tail(gaps),
        "wedges": wedges and measure.wedge_activity(record).value * wedges * record.observed_time / unit,
        **_groups(record),
        "outbreak size": sim.spread(record, process, runs=OUTBREAKS, t=[0], seed=seed).final_size.value,
    }


def _spread(values: FloatArray) -> float:
    return float(ratio(values.std(), values.mean(), math.nan))


def _tail(values: FloatArray, share: float = TAIL) -> float:
    return float(np.quantile(values, share)) if len(values) else math.nan


def _groups(record: Contacts) -> dict[str, float]:
    """The time in simplices of each order, and how many different triangles there are. NaN is past a limit."""
    found = dict.fromkeys(("triangles", "distinct triangles", *(f"order {order}" for order in ORDERS[1:])), math.nan)
    for order in ORDERS:
        time, distinct = 0.0, np.empty((0, 3), np.int32)
        try:
            for members, start, end in sweep(record, order):
                time += float((end - start).sum()) / (record.resolution or 1)
                if order == 2:
                    distinct = np.unique(np.vstack((distinct, np.sort(members, axis=1))), axis=0)
        except LimitError:
            break
        found |= {"triangles": time, "distinct triangles": len(distinct)} if order == 2 else {f"order {order}": time}
    return found
