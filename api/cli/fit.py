"""hypertempo fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files

Start = Annotated[str | None, typer.Option(help="Use the data from this time or date on.")]
End = Annotated[str | None, typer.Option(help="Use the data up to this time or date.")]
Network = Annotated[
    str | None,
    typer.Option(help="The pairs that could have met: complete, or an edge list. [default: the pairs seen]"),
]
Block = Annotated[
    float | None, typer.Option(help="The step of the rhythm and of the null model. [default: 15 mean durations]")
]
Rtol = Annotated[float | None, typer.Option(help="Relative error in the paper's fit. [default: about 0.002]")]


@reads_files
def fit(
    reading: Reading,
    file: Annotated[Path, typer.Argument(help="Contacts or timestamped groups, in any form that can be read.")],
    start: Start = None,
    end: End = None,
    network: Network = None,
    block: Block = None,
    save: Annotated[Path | None, typer.Option(help="Save the first fit here, for `hypertempo surrogate`.")] = None,
    surfaces: Annotated[
        bool, typer.Option("--surfaces", help="Add the paper's error surfaces over sigma and tau.")
    ] = False,
    rtol: Rtol = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Say whether a file's groups need copying or closure, and fit the paper's model beside that."""
    import hypertempo as ht
    from hypertempo.cli.precompile import precompiling, walk_and_simulate
    from hypertempo.core.checks import positive_number
    from hypertempo.core.tables import printable
    from hypertempo.readwrite.atomic import check_writable

    record = contacts_of(reading, file, start, end, network)
    if save is not None:
        check_writable(save)
    if rtol is not None:
        positive_number("rtol", rtol)

    def say(text: str) -> None:
        """Print each part as it is ready, since the paper's fit can take far longer than the first."""
        if not as_json:
            print(text, end="\n\n", flush=True)

    with precompiling(walk_and_simulate):
        general = ht.fit_contacts(record, block=block, seed=seed)
        say(described(general))
        if save is not None:
            general.save(save)
            say(f"Saved the fit to {printable(str(save))}. It holds the real names, and who met whom.")
    document: dict[str, Any] = {"contacts": general.to_dict()}
    try:
        paper = ht.fit_pithon(record, block=block, rtol=rtol, seed=seed)
    except ht.HypertempoError as error:
        say(f"The paper's model, with equal links, has no fit. {printable(str(error))}")
        document["refused"] = str(error)
    else:
        say(repr(paper))
        document |= paper.to_dict()
        if surfaces:
            grid = paper.surfaces()
            say(repr(grid))
            document["surfaces"] = grid.to_dict()
    if as_json:
        print(options.strict_json(document))


def contacts_of(reading: Reading, file: Path, start: str | None, end: str | None, network: str | None) -> Any:
    """The file's contacts from `start` to `end`, on the network that was named."""
    from hypertempo import measure, readwrite
    from hypertempo.fitting.networks import on_network

    record = reading.record(file)
    if start is not None or end is not None:
        record = record.between(start, end)
    record = measure.contacts(record)
    if network is None:
        return record
    import networkx as nx

    if network.lower() == "complete":
        return on_network(record, nx.complete_graph(record.nodes))
    # The reading options describe the contact file. Labels that print alike are the same node.
    labels = {str(node): node for node in record.nodes}
    return on_network(record, nx.relabel_nodes(readwrite.read_graph(network), lambda x: labels.get(str(x), x)))


def described(result: Any) -> str:
    """What the reader chose, then the fit."""
    from hypertempo.core.tables import printable

    return "\n".join((*map(printable, result.record.notes), repr(result)))
