"""``hypertempo percolation``: percolation times of a data file or an activity law."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli.laws import EXAMPLES, LAW_HELP, names_a_law, read_law, read_orders
from hypertempo.cli.options import Json, Scheduler, Seed, show
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError

LAW_ORDERS, LAW_NODES = (1, 2, 3, 4, 5), 100_000


@reads_files
def percolation(
    reading: Reading,
    source: Annotated[str, typer.Argument(help=f"A data file, or {LAW_HELP}")],
    orders: Annotated[
        str | None,
        typer.Option("--orders", "--order", help="Such as 1,2,5. [default: all of a file; 1 to 5 for a law]"),
    ] = None,
    nodes: Annotated[float | None, typer.Option(metavar="N", help=f"For a law. [default: {LAW_NODES}]")] = None,
    clock: Annotated[str | None, typer.Option(help="For a law: continuous (the default) or discrete.")] = None,
    rule: Annotated[str | None, typer.Option(help="For a file: moments (the default) or share.")] = None,
    runs: Annotated[int, typer.Option(help="Simulations of each model; 0 for none.")] = 20,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Percolation times of each order, predicted and simulated, beside the first-order ones."""
    import hypertempo as ht
    from hypertempo.cli.cluster import executor_at

    chosen = None if orders is None else read_orders(orders.split(","))
    if names_a_law(source):
        law = read_law(source)
        if law.unset:
            raise HypertempoError(f"Cannot read {source!r} as numbers. hypertempo derive takes symbols.")
        if rule is not None:
            raise HypertempoError("--rule says how to fit a file. Leave it out with a law.")
        size = whole_number("--nodes", LAW_NODES if nodes is None else nodes)
        found: Any = ht.Hoad(dict.fromkeys(chosen or LAW_ORDERS, law), size, clock or "continuous")
    elif ":" in source and not Path(source).anchor and not Path(source).exists():
        raise HypertempoError(f"{source!r} is neither a file nor a law such as {', '.join(EXAMPLES)}.")
    elif nodes is not None or clock is not None:
        raise HypertempoError("--nodes and --clock describe the model of a law. Leave them out with a file.")
    else:
        found = reading.record(source)
    with executor_at(scheduler) as executor:
        table = ht.percolation_table(
            found, orders=chosen, rule=rule or "moments", runs=runs, seed=seed, executor=executor
        )
    show(repr(table), table.to_dict(), as_json=as_json)
