"""``hypertempo percolation``: percolation times of a data file or an activity law."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli.options import Json, Scheduler, Seed, show
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError

# Each law as it is typed: its class in ht.laws, and an example.
LAWS = {
    "constant": ("Constant", "constant:0.01"),
    "uniform": ("Uniform", "uniform:0,0.02"),
    "exponential": ("Exponential", "exponential:0.01"),
    "log-normal": ("LogNormal", "log-normal:-5,1"),
    "power-law": ("PowerLaw", "power-law:2.25,0.001,1"),
    "discrete": ("Discrete", "discrete:0.002,0.98,0.2,0.02"),
}
SOURCE_HELP = (
    "A data file, or a law: constant:A, uniform:LOW,HIGH, exponential:MEAN, log-normal:MU,SIGMA, "
    "power-law:EXPONENT,LOW,HIGH or discrete:A,WEIGHT,A,WEIGHT,..."
)
LAW_ORDERS, LAW_NODES = "1,2,3,4,5", 100_000


@reads_files
def percolation(
    reading: Reading,
    source: Annotated[str, typer.Argument(help=SOURCE_HELP)],
    orders: Annotated[
        str | None,
        typer.Option("--orders", "--order", help="Such as 1,2,5. [default: all of a file; 1 to 5 for a law]"),
    ] = None,
    nodes: Annotated[float | None, typer.Option(metavar="N", help=f"For a law. [default: {LAW_NODES}]")] = None,
    clock: Annotated[str | None, typer.Option(help="For a law: continuous (the default) or discrete.")] = None,
    rule: Annotated[str | None, typer.Option(help="For a file: moments (the default) or share.")] = None,
    runs: Annotated[int, typer.Option(help="Simulations of each model; 0 for none.")] = 20,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Percolation times of each order, predicted and simulated, beside the first-order ones."""
    import hypertempo as ht
    from hypertempo.cli.cluster import executor_at

    chosen = None if orders is None else _numbers(orders, "1,2,5")
    if (law := _law(source)) is not None:
        if rule is not None:
            raise HypertempoError("--rule says how to fit a file. Leave it out with a law.")
        laws = dict.fromkeys(chosen or _numbers(LAW_ORDERS, ""), law)
        found: Any = ht.Hoad(
            laws, whole_number("--nodes", LAW_NODES if nodes is None else nodes), clock or "continuous"
        )
    elif nodes is not None or clock is not None:
        raise HypertempoError("--nodes and --clock describe the model of a law. Leave them out with a file.")
    else:
        found = reading.record(source)
    with executor_at(scheduler) as executor:
        table = ht.percolation_table(
            found, orders=chosen, rule=rule or "moments", runs=runs, seed=seed, executor=executor
        )
    show(repr(table), table.to_dict(), as_json=as_json)


def _law(text: str) -> Any:
    """The law that `text` names, or None for a file."""
    from hypertempo.core import laws

    name, colon, values = text.partition(":")
    spellings = {key.replace("-", ""): entry for key, entry in LAWS.items()}
    entry = spellings.get(name.lower().replace("-", "").replace("_", ""))
    if entry is None or not colon:
        if (colon or entry) and not Path(text).anchor and not Path(text).exists():
            examples = ", ".join(example for _, example in LAWS.values())
            raise HypertempoError(f"{text!r} is neither a file nor a law such as {examples}.")
        return None
    kind, example = entry
    numbers = _numbers(values, example)
    if kind == "Discrete" and len(numbers) % 2 == 0:
        return laws.Discrete(numbers[::2], numbers[1::2])
    if len(numbers) != example.count(",") + 1:
        raise HypertempoError(f"Cannot read the law {text!r}. Write it as {example}.")
    return getattr(laws, kind)(*numbers)


def _numbers(text: str, example: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        raise HypertempoError(f"Cannot read {text!r} as numbers. Write it as {example}.") from None
    return [int(x) if x.is_integer() else x for x in numbers]
