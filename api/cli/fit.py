"""hypertempo fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files

File = Annotated[Path, typer.Argument(help="Contacts or timestamped groups, in any form that can be read.")]
Rtol = Annotated[float | None, typer.Option(help="Relative error of the model's statistics. [default: about 0.002]")]


@reads_files
def fit(
    reading: Reading,
    file: File,
    surfaces: Annotated[
        bool, typer.Option("--surfaces", help="Add the paper's error surfaces over sigma and tau.")
    ] = False,
    rtol: Rtol = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Fit PITHON to a file, and set the statistics that were not fitted beside the model's."""
    import hypertempo as ht

    record = reading.record(file)
    result = ht.fit_pithon(record, rtol=rtol, seed=seed)
    text, document = described(result), result.to_dict()
    if surfaces:
        grid = result.surfaces()
        text, document["surfaces"] = f"{text}\n\n{grid}", grid.to_dict()
    options.show(text, document, as_json=as_json)


def described(result: Any) -> str:
    """What the reader chose, then the fit."""
    from hypertempo.core.tables import printable

    return "\n".join((*map(printable, result.record.notes), repr(result)))
