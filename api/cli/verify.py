"""hypertempo verify"""

from typing import Annotated

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.errors import HypertempoError


@reads_files
def verify(
    reading: Reading,
    graph: Annotated[str | None, typer.Argument(help=f"{options.GRAPH_HELP} Without one, check every formula.")] = None,
    alpha: options.Alpha = None,
    tau: options.Tau = None,
    sigma: options.Sigma = None,
    closure: options.Closure = None,
    order: Annotated[int | None, typer.Option(help="Check this order alone.")] = None,
    time: Annotated[float | None, typer.Option(help="How long to simulate. [default: chosen from the model]")] = None,
    thorough: Annotated[bool, typer.Option("--thorough", help="A wide grid, or ten times the simulation.")] = False,
    tolerance: options.Tolerance = 0.05,
    seed: options.Seed = 0,
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX table.")] = False,
    as_json: options.Json = False,
) -> None:
    """Set formulas beside simulation, for PITHON on one graph or for the whole package."""
    import hypertempo as ht
    from hypertempo.cli.link_model import read_model, with_numbers

    values = {"alpha": alpha, "tau": tau, "sigma": sigma, "closure": closure}
    if graph is None:
        if any(value is not None for value in (*values.values(), order, time)):
            raise HypertempoError("The model's parameters, --order and --time need a graph, such as complete:3.")
        report = ht.verify_all(thorough=thorough, seed=seed, tolerance=tolerance)
    else:
        model = with_numbers(*read_model(graph, reading, seed, **values))
        effort = 10 if thorough else 1
        report = ht.verify(model, order=order, t_max=time, seed=seed, effort=effort, tolerance=tolerance)
    options.show(ht.latex(report) if latex else repr(report), report.to_dict(), as_json=as_json)
    if not report.passed:
        raise typer.Exit(1)
