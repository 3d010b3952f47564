"""hypertempo surrogate"""

from pathlib import Path
from typing import Annotated

import typer

from hypertempo.cli import options
from hypertempo.cli.fit import File, Rtol, described
from hypertempo.core.errors import HypertempoError


def surrogate(
    file: File,
    output: Annotated[Path, typer.Option("-o", "--output", help="Where to write: .csv, .parquet or .json (HIF).")],
    rtol: Rtol = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    resolution: options.Resolution = None,
    encoding: options.Encoding = "utf-8",
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    as_json: options.Json = False,
) -> None:
    """Fit PITHON to a file, and write a simulated record with the same nodes, window and resolution."""
    import hypertempo as ht
    from hypertempo.core.tables import printable

    ht.readwrite.check_output(output)
    if output.exists() and file.exists() and output.samefile(file):
        raise HypertempoError(f"Writing to {output} would replace the data itself. Give -o another name.")
    record = ht.readwrite.read(
        file, columns=columns, resolution=resolution, encoding=encoding, date_format=date_format, decimal=decimal
    )
    result = ht.fit_pithon(record, rtol=rtol, seed=seed)
    run = result.surrogate(seed=seed)
    ht.readwrite.write(run, output)
    text = f"{described(result)}\nWrote {len(run):,} intervals to {printable(str(output))}, with seed {seed}."
    options.show(text, result.to_dict() | {"output": str(output), "intervals": len(run)}, as_json=as_json)
