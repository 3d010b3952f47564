"""``hypertempo derive``: closed forms for a graph."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files


@reads_files
def derive(
    reading: Reading,
    graph: options.Graph,
    order: Annotated[
        list[int] | None, typer.Option(help="All simplices of this order. Repeat for more. [default: 1 and 2]")
    ] = None,
    simplex: Annotated[list[str] | None, typer.Option(help="One simplex, such as 0,1,2. Repeat for more.")] = None,
    stationary: Annotated[bool, typer.Option("--stationary", help="Also the law of the joint states.")] = False,
    generator: Annotated[bool, typer.Option("--generator", help="Also the matrix Q.")] = False,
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
    """
    import hypertempo as ht
    from hypertempo.cli.derivation import Derivation
    from hypertempo.cli.link_model import read_model, with_numbers
    from hypertempo.readwrite.atomic import atomic_write, check_writable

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
    targets = [] if only_generator else derivation.targets(order or [], simplex or [])
    for nodes, k in targets:
        derivation.add_simplices(nodes, k)

    text, document, passed = derivation.text(), derivation.to_dict(), True
    if check:
        rows = (row for nodes, k in targets for row in ht.verify(model, nodes, order=k, seed=seed, tolerance=tolerance))
        report = ht.Report(f"Check against simulation, seed {seed}", tuple(rows))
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
