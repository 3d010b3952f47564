"""``hypertempo derive``: closed forms for a graph, a law or a kernel."""

import textwrap
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.laws import LAW_HELP, names_a_law, read_orders
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.readwrite.atomic import atomic_write, check_writable


@reads_files
def derive(
    reading: Reading,
    graph: Annotated[str | None, typer.Argument(help=f"A graph: {options.GRAPH_HELP} Or {LAW_HELP}")] = None,
    order: Annotated[
        list[str] | None, typer.Option(help="An order. Repeat for more on a graph. [default: 1 and 2; m for a law]")
    ] = None,
    simplex: Annotated[list[str] | None, typer.Option(help="One simplex, such as 0,1,2. Repeat for more.")] = None,
    stationary: Annotated[bool, typer.Option("--stationary", help="Also the law of the joint states.")] = False,
    generator: Annotated[bool, typer.Option("--generator", help="Also the matrix Q.")] = False,
    clock: Annotated[str | None, typer.Option(help="For a law: continuous (the default) or discrete.")] = None,
    kernel: Annotated[str | None, typer.Option(help="A static model: uniform, product or additive.")] = None,
    scale: Annotated[str | None, typer.Option(help="The kernel's factor, such as p or 2/N^2. [default: c/N^m]")] = None,
    nodes: Annotated[float | None, typer.Option(metavar="N", help="For a law or kernel. [default: large]")] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Also print the LaTeX.")] = False,
    standalone: Annotated[bool, typer.Option("--standalone", help="Make the LaTeX a whole document.")] = False,
    width: Annotated[float, typer.Option(help="The LaTeX column's width in points.")] = 345,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the LaTeX to this .tex file.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Check against a simulation. Needs all parameters.")] = False,
    tolerance: options.Tolerance = 0.05,
    alpha: options.Alpha = None,
    tau: options.Tau = None,
    sigma: options.Sigma = None,
    closure: options.Closure = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Derive the activity and duration of simplices in closed form, with values where parameters are given.

    The letter N as a size, as in complete:N or star:N, gives the formula for every N. ring:inf is the infinite ring,
    and --closure kappa keeps the closure a symbol.

    A law gives the degrees and the percolation of a HOAD model, or with --kernel of a static one. A name among its
    parameters stays a symbol: power-law:gamma,epsilon,1.
    """
    import hypertempo as ht
    from hypertempo.cli.derivation import Derivation
    from hypertempo.cli.hypergraph_derivation import HypergraphDerivation, read_hypergraph
    from hypertempo.cli.link_model import read_model, with_numbers

    show = partial(_show, latex=latex, standalone=standalone, width=width, output=output, as_json=as_json)
    if graph is None or kernel is not None or names_a_law(graph):
        if simplex or stationary or generator or any(x is not None for x in (alpha, tau, sigma, closure)):
            raise ht.HypertempoError("Simplices, states and the parameters of links belong to a graph, not to a law.")
        if output is not None:
            check_writable(output, [".tex"])
        found = HypergraphDerivation(read_hypergraph(graph, order or [], clock, kernel, scale, nodes))
        return show(found, found.report(seed, tolerance) if check else None)
    if (clock, scale, nodes) != (None, None, None):
        raise ht.HypertempoError("--clock, --scale and --nodes belong to a law or a kernel, not to a graph.")

    general, values = read_model(graph, reading, seed, alpha=alpha, tau=tau, sigma=sigma, closure=closure)
    if output is not None:
        check_writable(output, [".tex"])
    model = with_numbers(general, values, "--check") if check else general.at(**values)

    derivation = Derivation(general, values)
    if generator:
        derivation.add_generator()
    if stationary:
        derivation.add_stationary()
    only_generator = generator and not (order or simplex or stationary or check)  # Q reaches further than formulas
    targets = [] if only_generator else derivation.targets(read_orders(order or []), simplex or [])
    for target in targets:
        derivation.add_simplices(*target)

    report = None
    if check:
        rows = (row for nodes, k in targets for row in ht.verify(model, nodes, order=k, seed=seed, tolerance=tolerance))
        report = ht.Report(f"Check against simulation, seed {seed}", tuple(rows), tolerance=tolerance)
    return show(derivation, report)


def _show(
    derivation: Any, report: Any, *, latex: bool, standalone: bool, width: float, output: Path | None, as_json: bool
) -> None:
    text, document, passed = derivation.text(), derivation.to_dict(), True
    if report is not None:
        text, document["check"], passed = f"{text}\n\n{report}", report.to_dict(), report.passed
    if latex or standalone or output:
        document["latex"] = source = derivation.latex(width=width, standalone=standalone)
        if output is None and standalone:  # the rest becomes a comment, so that the output compiles as it is
            text = textwrap.indent(text, "% ", lambda _: True) + "\n" + source
        elif output is None:
            text += f"\n\nLaTeX\n{source}"
        else:
            with atomic_write(output) as temporary:
                temporary.write_text(source + "\n", encoding="utf-8")
            text += f"\n\nWrote {output}."
    options.show(text, document, as_json=as_json)
    if not passed:
        raise typer.Exit(1)
