"""Options that several subcommands share, and how results are printed."""

import json
from fractions import Fraction
from typing import Annotated, Any

import typer


def number(text: str) -> Any:
    """A decimal or a fraction such as 3/10. Nothing is evaluated."""
    try:
        return Fraction(text) if "/" in text else float(text)
    except (ValueError, ZeroDivisionError):
        raise typer.BadParameter(f"{text!r} is not a number. Write it as 0.3, 3e-4 or 3/10.") from None


def number_option(description: str) -> Any:
    return typer.Option(parser=number, metavar="NUMBER", help=description, show_default=False)


GRAPH_HELP = "complete:5, watts-strogatz:100,10,0.2, an edge list or a contact file."

Graph = Annotated[str, typer.Argument(help=GRAPH_HELP)]
Alpha = Annotated[Any, number_option("Link activity, between 0 and 1.")]
Tau = Annotated[Any, number_option("Mean active time of an independent link.")]
Sigma = Annotated[Any, number_option("Collaborative strength, from 0 up to 1.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print strict JSON and nothing else.")]
Tolerance = Annotated[float, typer.Option(help="A check passes only if it would catch this relative error.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def show(text: str, document: Any, *, as_json: bool) -> None:
    """Print a result for people, or for programs."""
    print(json.dumps(document, allow_nan=False, indent=2) if as_json else text)
