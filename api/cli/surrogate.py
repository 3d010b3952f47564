"""hypertempo surrogate"""

from pathlib import Path
from typing import Annotated

import typer

from hypertempo.cli import options
from hypertempo.cli.fit import File, Rtol, described
from hypertempo.cli.reading import Reading, reads_files


@reads_files
def surrogate(
    reading: Reading,
    file: File,
    output: Annotated[Path, typer.Option("-o", "--output", help="Where to write: .csv, .parquet or .json (HIF).")],
    rtol: Rtol = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Fit PITHON to a file, and write a simulated record with the same nodes, window and resolution."""
    import hypertempo as ht
    from hypertempo.core.tables import printable

    record = reading.record(file)
    ht.readwrite.check_output(output)
    result = ht.fit_pithon(record, rtol=rtol, seed=seed)
    run = result.surrogate(seed=seed)
    ht.readwrite.write(run, output)
    text = f"{described(result)}\nWrote {len(run):,} intervals to {printable(str(output))}, with seed {seed}."
    options.show(text, result.to_dict() | {"output": str(output), "intervals": len(run)}, as_json=as_json)
