"""hypertempo surrogate"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.fit import Block, End, Network, Rtol, Start, contacts_of, described
from hypertempo.cli.reading import Reading, reads_files

REAL_NAMES = "It carries the real names, and who met whom. --relabel numbers the nodes at random."
NEW_NAMES = "Its nodes have new labels. Who met whom stays, and may still identify people."


@reads_files
def surrogate(
    reading: Reading,
    file: Annotated[Path, typer.Argument(help="Contacts or timestamped groups, or a fit from `fit --save`.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="Where to write: .csv, .parquet or .json (HIF).")],
    model: Annotated[str, typer.Option(help="contacts, or pithon for the paper's equal links.")] = "contacts",
    start: Start = None,
    end: End = None,
    time: Annotated[float | None, typer.Option(help="The surrogate's length. [default: the data's]")] = None,
    relabel: Annotated[bool, typer.Option("--relabel", help="Number the nodes at random.")] = False,
    rows_only: Annotated[bool, typer.Option("--rows-only", help="Leave the window and network out of a CSV.")] = False,
    report: Annotated[int, typer.Option(min=0, help="Set the data beside so many surrogates.")] = 10,
    network: Network = None,
    block: Block = None,
    rtol: Rtol = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Fit a file, write a simulated record like it, and show how like it such records are."""
    import hypertempo as ht
    from hypertempo.core.checks import one_of, positive_number
    from hypertempo.core.tables import printable
    from hypertempo.fitting.contact_result import is_saved_fit

    model = one_of("--model", model.lower(), ("contacts", "pithon"))
    if time is not None:
        positive_number("--time", time)
    if rtol is not None and model != "pithon":
        raise ht.HypertempoError("--rtol belongs to the paper's model. Add --model pithon, or leave it out.")
    fit: Any
    if is_saved_fit(file):
        if (model, reading) != ("contacts", Reading()) or any(x is not None for x in (start, end, network, block)):
            raise ht.HypertempoError("A saved fit is finished. Give the options for reading and fitting to `fit`.")
        fit, report = ht.load_fit(file), 0
        ht.readwrite.check_output(output)
    else:
        record = contacts_of(reading, file, start, end, network)
        ht.readwrite.check_output(output)
        if model == "pithon":
            fit = ht.fit_pithon(record, block=block, rtol=rtol, seed=seed)
        else:
            fit = ht.fit_contacts(record, block=block, seed=seed)

    run = fit.surrogate(seed=seed, t_max=time, relabel=relabel)
    texts, document = [described(fit)], fit.to_dict()
    if report:
        comparison = fit.report(surrogates=report, seed=seed)
        texts.append(repr(comparison))
        document["report"] = comparison.to_dict()
    ht.readwrite.write(run, output, rows_only=rows_only)
    privacy = NEW_NAMES if relabel else REAL_NAMES
    texts.append(f"Wrote {len(run):,} intervals to {printable(str(output))}, with seed {seed}.\n{privacy}")
    document |= {"output": str(output), "intervals": len(run), "privacy": privacy}
    options.show("\n\n".join(texts), document, as_json=as_json)
