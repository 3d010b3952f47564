"""``hypertempo spread``: outbreaks on a data file, or on the HOAD model of an activity law."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli.laws import EXAMPLES, LAW_HELP, names_a_law, read_law
from hypertempo.cli.options import Json, Seed, number_option, show
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.atomic import atomic_write, check_writable


@reads_files
def spread(
    reading: Reading,
    source: Annotated[str, typer.Argument(help=f"A data file, or {LAW_HELP}")],
    beta: Annotated[Any, number_option("Infection: a probability in a group, and a rate along a contact.")],
    mu: Annotated[Any, number_option("The rate of recovery. 0 is SI.")],
    kind: Annotated[str, typer.Option(help="sir or sis.")] = "sir",
    infected: Annotated[Any, number_option("The share infected at first. [default: one node; 0.001 for a law]")] = None,
    node: Annotated[list[str] | None, typer.Option(help="For a file: a node infected at first. Repeatable.")] = None,
    start: Annotated[str | None, typer.Option(help="For a file: a time, a date or 'random'.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="For a file: repeat it.")] = False,
    time: Annotated[
        float | None, typer.Option(help="The length of a run. [default: the file; 30/mu for a law]")
    ] = None,
    order: Annotated[int | None, typer.Option(help="For a law: the order m. [default: 2]")] = None,
    nodes: Annotated[float | None, typer.Option(metavar="N", help="For a law. [default: 100000]")] = None,
    runs: Annotated[int | None, typer.Option(help="[default: 1000; 10 for a law]")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the prevalence to this .pdf, .png or .svg file.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run SIR or SIS on a file, or on HOAD beside its theory."""
    import hypertempo as ht

    process, model = ht.Contagion(beta, mu, kind), None
    if names_a_law(source):
        if node or start or loop:
            raise HypertempoError("--node, --start and --loop describe a run on a file. Leave them out with a law.")
        size = whole_number("--nodes", 100_000 if nodes is None else nodes)
        model = ht.Hoad({2 if order is None else order: read_law(source)}, size)
    elif ":" in source and not Path(source).anchor and not Path(source).exists():
        raise HypertempoError(f"{source!r} is neither a file nor a law such as {', '.join(EXAMPLES)}.")
    elif order is not None or nodes is not None:
        raise HypertempoError("--order and --nodes describe the model of a law. Leave them out with a file.")
    elif node and infected is not None:
        raise HypertempoError("Give --node or --infected, not both.")
    else:
        record = reading.record(source)
    if plot is not None:
        check_writable(plot, (".pdf", ".png", ".svg"))

    predicted: dict[str, Any] = {}
    if model is None:
        labels = {str(label): label for label in record.nodes}
        first = [labels.get(text, text) for text in node] if node else infected
        options: dict[str, Any] = {"start": start, "t_max": time, "loop": loop, "seed": seed}
        found = ht.sim.spread(record, process, infected=first, runs=1000 if runs is None else runs, **options)
    else:
        found = _on_new_networks(model, process, 1e-3 if infected is None else infected, time, runs, seed)
        predicted = _predicted(model, found)
    if plot is not None:
        _draw(found, model, plot)
    text = "\n".join([repr(found), *(f"Theory, {name}: {value.rounded()}" for name, value in predicted.items())])
    document = found.to_dict() | {"theory": {name: value.to_dict() for name, value in predicted.items()}}
    show(text, document, as_json=as_json)


def _on_new_networks(model: Any, process: Any, infected: Any, time: float | None, runs: int | None, seed: int) -> Any:
    """One outbreak on each of several networks, so that the errors cover how networks differ."""
    import numpy as np

    from hypertempo import sim
    from hypertempo.core.limits import allowed_seconds, budget
    from hypertempo.core.seeds import child_seed, fix_seed

    if time is None and process.mu == 0:
        raise HypertempoError("SI on a law has no end. Give its length with --time.")
    time = 30 / float(process.mu) if time is None else time
    runs = whole_number("--runs", 10 if runs is None else runs)
    seeds = [child_seed(fix_seed(seed), i) for i in range(runs)]
    with budget(seconds=allowed_seconds() / runs):
        each = [sim.spread(sim.stream(model, time, seed=x), process, infected=infected, runs=1, seed=x) for x in seeds]
    sizes, infectious = np.concatenate([x.sizes for x in each]), np.concatenate([x.infectious for x in each])
    reached, notes = np.sum([x.reached for x in each], axis=0), ("Each run has a new network.",)
    return replace(each[0], sizes=sizes, reached=reached, infectious=infectious, seed=seed, notes=notes)


def _predicted(model: Any, found: Any) -> dict[str, Any]:
    from hypertempo import numerics, theory
    from hypertempo.numerics.hoad.closed_forms import closed_form

    process, end = found.process, found.t[-1]
    predicted = {
        "threshold of beta / mu": closed_form(theory.epidemic_threshold(model), model),
        f"size by time {end:g}": numerics.outbreak_size(model, process, infected=found.infected, t=end),
    }
    if process.ends:
        predicted["size in the end"] = numerics.outbreak_size(model, process, infected=found.infected)
    elif process.mu != 0:
        predicted["endemic prevalence"] = numerics.endemic_state(model, process).upper
    return predicted


def _draw(found: Any, model: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    from hypertempo import plot

    figure = Figure(figsize=(5, 3.5), layout="constrained")
    plot.prevalence(found, model, ax=figure.subplots())
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=200)
