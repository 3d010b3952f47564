"""hypertempo simulate"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files


@reads_files
def simulate(
    reading: Reading,
    graph: options.Graph,
    time: Annotated[float, typer.Option(help="How long to run.")],
    alpha: options.Alpha = None,
    tau: options.Tau = None,
    sigma: options.Sigma = None,
    closure: options.Closure = None,
    seed: Annotated[int | None, typer.Option(help="Without one, a fresh seed is drawn and printed.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Write the record: .parquet, .csv or .json (HIF).")
    ] = None,
    order: Annotated[list[int] | None, typer.Option(help="An order to measure; repeatable. [default: 1 to 3]")] = None,
    resolution: Annotated[float | None, typer.Option(help="Cut the run into windows of this width.")] = None,
    method: Annotated[str, typer.Option(help="auto, voter, active or gillespie.")] = "auto",
    start: Annotated[
        str | None, typer.Option(help="stationary, or independent as in the paper. [default: stationary if linear]")
    ] = None,
    burn_in: Annotated[
        float | None, typer.Option(help="Time to run before recording. [default: chosen from the model]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Simulate PITHON and print its statistics. Without -o nothing is stored, so any length fits in memory."""
    import hypertempo as ht
    from hypertempo.cli.link_model import read_model, with_numbers
    from hypertempo.cli.precompile import measure_groups, precompiling
    from hypertempo.core.seeds import fix_seed
    from hypertempo.core.tables import text_table
    from hypertempo.sim.long_runs import usual_orders

    seed = fix_seed(seed)
    model = with_numbers(*read_model(graph, reading, seed, alpha=alpha, tau=tau, sigma=sigma, closure=closure))
    if output is not None:
        ht.readwrite.check_output(output)
    orders = usual_orders(model.network, order or None)
    how: dict[str, Any] = {"seed": seed, "method": method, "start": start, "burn_in": burn_in, "resolution": resolution}
    activity: Any
    duration: Any
    if output is None:
        kept = ht.sim.statistics(model, time, orders=orders, **how)
        activity, duration, footer = kept.activity, kept.duration, ""
    else:
        with precompiling(measure_groups):
            run = ht.sim.simulate(model, time, **how)
            ht.readwrite.write(run, output)
        activity, duration = partial(ht.measure.activity, run), partial(ht.measure.duration, run)
        footer = f"Wrote {len(run):,} intervals to {output}."
    cells, rows = [["order", "activity", "duration"]], []
    estimates: dict[str, Any] = {}
    for k in orders:
        measured = {"activity": activity(order=k), "duration": duration(order=k)}
        cells.append([str(k), *(estimate.rounded() for estimate in measured.values())])
        rows.append({"order": k} | {name: estimate.to_dict() for name, estimate in measured.items()})
        estimates |= {f"{name} of order {k}": estimate for name, estimate in measured.items()}
    text = text_table(cells, f"{model}, time {time:g}, seed {seed}", [*options.unbounded_notes(estimates), footer])
    document = {"model": repr(model), "time": time, "seed": seed, "output": output and str(output), "orders": rows}
    options.show(text, document, as_json=as_json)
