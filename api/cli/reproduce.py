"""hypertempo reproduce"""

from pathlib import Path
from typing import Annotated

import typer

from hypertempo.cli import options
from hypertempo.cli.cluster import executor_at
from hypertempo.core.errors import HypertempoError
from hypertempo.core.tables import printable
from hypertempo.readwrite.atomic import sparing_inputs


def reproduce(
    figures: Annotated[
        list[str] | None, typer.Argument(help="pithon-1 to pithon-8, and hoad-1 to hoad-3. By default all.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder to draw into.")] = Path("figures"),
    full: Annotated[
        bool, typer.Option("--full", help="The paper's run lengths, and a million nodes for HOAD.")
    ] = False,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Draw the counterparts of the two papers' figures, with their numbers as CSV and a caption each."""
    import hypertempo as ht

    with sparing_inputs(), executor_at(scheduler) as executor:
        drawn, missing = ht.reproduce(output, figures or (), full=full, seed=seed, executor=executor)
    files = {name: list(map(str, paths)) for name, paths in drawn.items()}
    text = "\n".join(printable(" ".join(paths)) for paths in files.values())
    options.show(text, {"drawn": files, "missing": missing}, as_json=as_json)
    if missing:
        causes = {cause: [name for name in missing if missing[name] == cause] for cause in missing.values()}
        raise HypertempoError("\n".join(f"Not drawn: {', '.join(names)}. {cause}" for cause, names in causes.items()))
