"""Percolation times of each order: predicted, simulated, projected to pairs, and observed."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from hypertempo import measure, numerics, sim
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import whole_number
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.parameters import require_numbers
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.fitting.hoad import chosen_orders, fit_hoad, stored_groups
from hypertempo.fitting.hoad_tables import PercolationTable, Row
from hypertempo.measure.observed_percolation import STARTS, at_steady_rate, percolation_times, shuffled_order
from hypertempo.measure.selection import spliced
from hypertempo.measure.streams import Record

Simulate = Callable[..., Estimate] | None

DATA_LEGEND = (
    "repeats: events whose group has met before. giant: the nodes in the largest component at the end.",
    f"observed: mean and 10% and 90% quantiles over up to {STARTS} starting points, wrapping around at the end.",
    "shuffled: the same groups in random order at the same times, which breaks up runs of repeats.",
    "steady: shuffled and evenly spaced, which removes nights and growth but not repeats or communities.",
)
MODEL_LEGEND = "predicted: HOAD for large N, in which every event has new partners and the rates are constant."


def percolation_table(
    source: Record | Hoad,
    *,
    orders: Any = None,
    rule: str = "moments",
    runs: int = 20,
    seed: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> PercolationTable:
    """For each order, the percolation time of a HOAD model, of its first-order projection, and of the data.

    Parameters
    ----------
    source : Hoad, Groups or Contacts
        A record is fitted with `fit_hoad`, on the continuous clock unless it was simulated in steps.
    orders, rule
        As in `fit_hoad`.
    runs, seed, workers, executor
        As in `sim.percolation_time`. ``runs=0`` simulates nothing. The seed also shuffles the groups.

    Returns
    -------
    PercolationTable
        `predicted` holds for large N, and `simulated` for the model's own N. `first_order_predicted` and
        `first_order_simulated` are the same for `Hoad.first_order`, and `ratio` is the first-order prediction
        over the order's own. A record adds a row for the chosen orders together, and these columns:

        - `events`, the `repeats` among them, their `repeat_share`, and the final `giant_component`;
        - `observed`, the mean time over 20 starting points. Its error is their standard deviation, and
          `observed_low` and `observed_high` are their 10% and 90% quantiles. It is NaN unless most of them
          give a `measure.percolation_time`;
        - `observed_over_predicted`;
        - `shuffled`, as `observed` with the groups in random order, and `steady`, with those evenly spaced.

    Examples
    --------
    >>> ht.percolation_table(ht.Hoad({1: 0.01, 4: 0.01}), runs=0).table()["predicted"].round(6).to_list()
    [50.0, 5.0]
    """
    seed, runs = fix_seed(seed), whole_number("runs", runs, minimum=0)
    simulate = partial(sim.percolation_time, runs=runs, workers=workers, executor=executor) if runs else None
    legend = [MODEL_LEGEND]
    if runs:
        legend.append(f"simulated: the same model with its own number of nodes, {runs} runs, seed {seed}.")
    if isinstance(source, Record):
        table = _record_table(stored_groups(source), orders, rule, simulate, seed, legend)
    else:
        table = _model_table(checked_hoad(source), orders, simulate, seed, legend)
    table.facts.update(runs=runs, seed=seed)
    return table


def _model_table(model: Hoad, orders: Any, simulate: Simulate, seed: int, legend: list[str]) -> PercolationTable:
    require_numbers(model.unset)
    rows = []
    chosen = [int(m) for m in chosen_orders(orders, model.orders)]
    with progress("orders", len(chosen)) as bar:
        for m in chosen:
            rows.append({"order": m} | _model_times(model, m, simulate, seed))
            bar.update()
    unit = "steps" if model.clock.resolution else "the inverse of the activities' unit"
    notes = [f"Times are in {unit}.", *legend, *_missing_times(model, rows)]
    laws = ", ".join(dict.fromkeys(map(repr, model.laws.values())))
    nodes = "" if model.n is None else f" on {model.n:,} nodes"
    facts = {"nodes": model.n, "clock": str(model.clock), "unit": unit}
    return PercolationTable(f"Percolation times: {laws}{nodes} ({model.clock} clock)", tuple(rows), tuple(notes), facts)


def _record_table(
    record: Groups, orders: Any, rule: str, simulate: Simulate, seed: int, legend: list[str]
) -> PercolationTable:
    fit, groups = fit_hoad(record, orders=orders, rule=rule), spliced(record)
    repeats = {row["order"]: row["repeats"] for row in fit.rows}
    selections: dict[int | None, list[int]] = {m: [m] for m in repeats}
    if len(repeats) > 1:
        selections[None] = list(repeats)
    rows = []
    with progress("orders", len(selections)) as bar:
        for m, included in selections.items():
            part = groups.take(np.isin(groups.sizes - 1, included))
            repeated = sum(repeats[each] for each in included)
            row: Row = {"order": m, "events": len(part), "repeats": repeated, "repeat_share": repeated / len(part)}
            row |= _model_times(fit.model, m, simulate, seed)
            rows.append(row | _observed_times(part, row["predicted"], child_seed(seed, m or 0, 2)))
            bar.update()
    unit = "the unit of the record's own times"
    window, *caveats = fit.notes
    notes = [f"Times are in {unit}. {window}", *DATA_LEGEND, *legend]
    notes += [*_missing_times(fit.model, rows), f"{fit.title}.", *caveats]
    together = rows.pop() if None in selections else None
    title = f"Percolation times of {len(groups):,} groups on {len(groups.nodes):,} nodes, and of their HOAD fit"
    return PercolationTable(title, tuple(rows), tuple(notes), fit.facts | {"unit": unit}, together)


def _model_times(model: Hoad, order: int | None, simulate: Simulate, seed: int) -> Row:
    """The times of one order, or of all for None, and those of its first-order projection."""
    row: Row = {}
    sides = {"": model.of_order(order), "first_order_": model.first_order(order)}
    for side, (prefix, each) in enumerate(sides.items()):
        row[f"{prefix}predicted"] = float(numerics.percolation_time(each))
        if simulate:
            row[f"{prefix}simulated"] = simulate(each, seed=child_seed(seed, order or 0, side))
    row["ratio"] = row["first_order_predicted"] / row["predicted"] if row["predicted"] else math.nan
    return row


def _observed_times(groups: Groups, predicted: float, seed: int) -> Row:
    times, shuffled = percolation_times(groups), shuffled_order(groups, seed)
    observed = _over_starts(times)
    low, high = [math.nan] * 2 if math.isnan(observed.value) else np.nanquantile(times, [0.1, 0.9]).tolist()
    ratio = Estimate(observed.value / predicted, observed.error / predicted, observed.method)
    return {
        "giant_component": measure.giant_component(groups),
        "observed": observed,
        "observed_low": low,
        "observed_high": high,
        "observed_over_predicted": ratio,
        "shuffled": _over_starts(percolation_times(shuffled)),
        "steady": _over_starts(percolation_times(at_steady_rate(shuffled))),
    }


def _over_starts(times: FloatArray) -> Estimate:
    """The starts share their groups, so the error is their spread, and does not shrink with their number."""
    peaks = times[~np.isnan(times)]
    method = f"mean and standard deviation over {len(peaks)} of {len(times)} starting points"
    if 2 * len(peaks) <= len(times):
        return Estimate(math.nan, math.nan, method)
    spread = float(peaks.std(ddof=1)) if len(peaks) > 1 else math.inf
    return Estimate(float(peaks.mean()), spread, method)


def _missing_times(model: Hoad, rows: list[Row]) -> list[str]:
    """Why a time is 0 or NaN."""
    at_once = [row["order"] for row in rows if not row["predicted"]]
    notes = [f"Order {m}: {numerics.percolation_time(model, order=m).method}." for m in at_once]
    if any(isinstance(x, Estimate) and math.isnan(x.value) for row in rows for x in row.values()):
        notes.append("A dash: no large component forms, or the sizes of the small ones show no peak.")
    return notes
