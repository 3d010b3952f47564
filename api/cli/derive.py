"""``hypertempo derive``: closed forms for a graph, a law or a kernel."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.laws import LAW_HELP, names_a_law, read_orders
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.errors import HypertempoError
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
    is_hypergraph = graph is None or kernel is not None or names_a_law(graph)
    if is_hypergraph and (simplex or stationary or generator or (alpha, tau, sigma, closure) != (None,) * 4):
        raise HypertempoError("Simplices, states and the parameters of links belong to a graph, not to a law.")
    if not is_hypergraph and (clock, scale, nodes) != (None,) * 3:
        raise HypertempoError("--clock, --scale and --nodes belong to a law or a kernel, not to a graph.")
    _import_igraph_alone()

    derivation: Any
    if graph is None or is_hypergraph:
        from hypertempo.cli.hypergraph_derivation import HypergraphDerivation, read_hypergraph

        _check_output(output)
        derivation = HypergraphDerivation(read_hypergraph(graph, order or [], clock, kernel, scale, nodes))
    else:
        from hypertempo.cli.derivation import Derivation
        from hypertempo.cli.link_model import read_model, with_numbers

        model, values = read_model(graph, reading, seed, alpha=alpha, tau=tau, sigma=sigma, closure=closure)
        _check_output(output)  # after the reading, so that it cannot be the input
        if check:
            with_numbers(model, values, "--check")
        derivation = Derivation(model, values)
        if generator:
            derivation.add_generator()
        if stationary:
            derivation.add_stationary()
        if order or simplex or stationary or check or not generator:  # Q alone reaches further than the formulas
            derivation.add_simplices(read_orders(order or []), simplex or [])
    report = derivation.report(seed, tolerance) if check else None
    _show(derivation, report, latex=latex, standalone=standalone, width=width, output=output, as_json=as_json)


def _import_igraph_alone() -> None:
    """igraph imports matplotlib if it can, which would be a third of this command's time. Nothing here plots."""
    if "matplotlib" not in sys.modules:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]  # Python's mark for a module that is missing
        try:
            import igraph  # noqa: F401
        finally:
            del sys.modules["matplotlib"]


def _check_output(output: Path | None) -> None:
    if output is not None:
        check_writable(output, [".tex"])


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
