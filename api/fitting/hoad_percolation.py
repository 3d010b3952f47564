"""Percolation times of each order: predicted, simulated, projected to pairs, and observed."""

import math
from concurrent.futures import Executor
from functools import partial
from typing import Any

from hypertempo import measure, numerics, sim
from hypertempo.core.checks import whole_number
from hypertempo.core.hoad import Hoad
from hypertempo.core.parameters import require_numbers
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.fitting.hoad import chosen_orders, fit_hoad
from hypertempo.fitting.hoad_tables import OrderTable
from hypertempo.measure.streams import Record, as_groups


def percolation_table(
    source: Record | Hoad,
    *,
    orders: Any = None,
    rule: str = "moments",
    runs: int = 20,
    seed: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> OrderTable:
    """For each order, the percolation time of a HOAD model beside that of its first-order projection.

    Parameters
    ----------
    source : Hoad, Groups or Contacts
        A record is fitted with `fit_hoad`, on the continuous clock unless it was simulated in steps.
    orders, rule
        As in `fit_hoad`.
    runs, seed, workers, executor
        As in `sim.percolation_time`. ``runs=0`` simulates nothing.

    Returns
    -------
    OrderTable
        `predicted` holds for large N, and `simulated` for the model's own N. `first_order_predicted` and
        `first_order_simulated` are the same for `Hoad.first_order`, and `ratio` is the one prediction over
        the other. A record adds its `events`, its `repeats`, and the time `observed` in its own groups of
        that order, counted from its start.

    Examples
    --------
    >>> ht.percolation_table(ht.Hoad({1: 0.01, 4: 0.01}), runs=0).table()["predicted"].round(6).to_list()
    [50.0, 5.0]
    """
    seed, runs = fix_seed(seed), whole_number("runs", runs, minimum=0)
    rows: list[dict[str, Any]]
    if isinstance(source, Hoad):
        require_numbers(source.unset)
        laws = ", ".join(dict.fromkeys(map(repr, source.laws.values())))
        nodes = "" if source.n is None else f" on {source.n:,} nodes"
        model, title, notes, groups = source, f"{laws}{nodes} ({source.clock} clock)", [], None
        facts = {"nodes": source.n, "clock": source.clock}
        rows = [{"order": int(m)} for m in chosen_orders(orders, source.orders)]
    else:
        groups = as_groups(source)
        fit = fit_hoad(groups, orders=orders, rule=rule)
        model, title, notes, facts = fit.model, fit.title, list(fit.notes), fit.facts
        rows = [{name: row[name] for name in ("order", "events", "repeats")} for row in fit.rows]

    simulate = partial(sim.percolation_time, runs=runs, workers=workers, executor=executor)
    with progress("orders", len(rows)) as bar:
        for row in rows:
            m = row["order"]
            for side, (prefix, each) in enumerate(
                {"": model.of_order(m), "first_order_": model.first_order(m)}.items()
            ):
                row[f"{prefix}predicted"] = float(numerics.percolation_time(each))
                if runs:
                    row[f"{prefix}simulated"] = simulate(each, seed=child_seed(seed, m, side))
            row["ratio"] = row["first_order_predicted"] / row["predicted"] if row["predicted"] else math.nan
            if not row["predicted"]:
                notes.append(f"Order {m}: {numerics.percolation_time(model, order=m).method}.")
            if groups is not None:
                row["observed"] = measure.percolation_time(groups, order=m)
            bar.update()
    legend = "Predictions hold for large N. The ratio is the first-order prediction over the order's own."
    if runs:
        legend += f" Simulations: {runs} runs, seed {seed}."
    if any(math.isnan(value) for row in rows for name, value in row.items() if name != "ratio"):
        legend += " A dash marks a time without a peak."
    facts = facts | {"runs": runs, "seed": seed}
    return OrderTable(f"Percolation times: {title}", tuple(rows), (legend, *notes), facts)
