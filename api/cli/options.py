"""Options that several subcommands share, and how results are printed."""

import json
import math
from fractions import Fraction
from typing import Annotated, Any

import typer


def number(text: str) -> Any:
    """A decimal or a fraction such as 3/10. Nothing is evaluated."""
    try:
        return Fraction(text) if "/" in text else float(text)
    except (ValueError, ZeroDivisionError):
        raise typer.BadParameter(f"{text!r} is not a number. Write it as 0.3, 3e-4 or 3/10.") from None


def number_or_kappa(text: str) -> Any:
    return "kappa" if text.lower() == "kappa" else number(text)


def number_option(description: str) -> Any:
    return typer.Option(parser=number, metavar="NUMBER", help=description, show_default=False)


GRAPH_HELP = (
    "complete:5, star:30, complete-multipartite:2,3,4, book:5, windmill:5,3, ring:10, watts-strogatz:100,10,0.2, "
    "a contact file, or an edge list, which may have the columns alpha, tau, sigma and closure."
)

Graph = Annotated[str, typer.Argument(help=GRAPH_HELP)]
Alpha = Annotated[Any, number_option("Link activity, between 0 and 1.")]
Tau = Annotated[Any, number_option("Mean active time of an independent link.")]
Sigma = Annotated[Any, number_option("Collaborative strength, from 0 up to 1.")]
Closure = Annotated[
    Any, typer.Option(parser=number_or_kappa, metavar="NUMBER", help="The rate of triadic closure. [default: 0]")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print strict JSON and nothing else.")]
Tolerance = Annotated[float, typer.Option(help="A check passes only if it would catch this relative error.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def unbounded_notes(estimates: dict[str, Any]) -> list[str]:
    """A footnote for each reason why the errors of some of these named estimates are infinite."""
    names: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        if estimate.error == math.inf:
            names.setdefault(estimate.method.removeprefix("unbounded: "), []).append(name)
    return [f"± inf for the {', '.join(found)}: {reason}." for reason, found in names.items()]


def show(text: str, document: Any, *, as_json: bool) -> None:
    """Print a result for people, or for programs."""
    print(strict_json(document) if as_json else text)


def strict_json(document: Any) -> str:
    return json.dumps(document, allow_nan=False, indent=2)
