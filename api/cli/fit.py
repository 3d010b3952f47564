"""hypertempo fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options

File = Annotated[Path, typer.Argument(help="Contacts or timestamped groups, in any form that can be read.")]
Rtol = Annotated[float | None, typer.Option(help="Relative error of the model's statistics. [default: about 0.002]")]


def fit(
    file: File,
    surfaces: Annotated[
        bool, typer.Option("--surfaces", help="Add the paper's error surfaces over sigma and tau.")
    ] = False,
    rtol: Rtol = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    resolution: options.Resolution = None,
    encoding: options.Encoding = "utf-8",
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    as_json: options.Json = False,
) -> None:
    """Fit PITHON to a file, and set the statistics that were not fitted beside the model's."""
    import hypertempo as ht

    record = ht.readwrite.read(
        file, columns=columns, resolution=resolution, encoding=encoding, date_format=date_format, decimal=decimal
    )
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
