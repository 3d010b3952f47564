"""hypertempo measure"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo.cli import options
from hypertempo.cli.reading import Reading, reads_files
from hypertempo.core.errors import LimitError

MAX_PRINTED_ROWS = 1_000_000
# What was not asked for by name gets a small budget, so that huge groups do not hold up the rest.
DEFAULT_ORDER_BYTES = 2.5e8
DEFAULT_ORDER_BYTES_PER_CONTACT = 200
DEFAULT_EXCESS_SECONDS = 20


class Table(StrEnum):
    simplices = "simplices"
    durations = "durations"
    gaps = "gaps"
    transitions = "transitions"
    correlation = "correlation"
    groups = "groups"


TITLES = {
    "orders": "Activity and duration, with standard errors and the spread (sd) across simplices",
    "excess": "Time in groups, against links that are rotated at random inside blocks of time",
    "simplices": "Each simplex that is ever active",
    "durations": "Durations of interactions",
    "gaps": "Gaps between the interactions of a simplex",
    "transitions": "The highest order among a group's members in the steps before and after it",
    "correlation": "Temporal-topological correlation",
    "groups": "Maximal groups, counted once for each step",
}


@reads_files
def measure(
    reading: Reading,
    file: Annotated[Path, typer.Argument(help="Contacts or timestamped groups, in any form that can be read.")],
    order: Annotated[list[int] | None, typer.Option(help="An order to measure; repeatable. [default: 1 to 3]")] = None,
    table: Annotated[list[Table] | None, typer.Option(help="A further table; repeatable.")] = None,
    block: Annotated[
        list[float] | None,
        typer.Option(help="A block length for the excess of groups; repeatable. [default: 15 mean durations]"),
    ] = None,
    start: Annotated[float | None, typer.Option(help="When observation began. [default: the first row]")] = None,
    end: Annotated[float | None, typer.Option(help="When it ended. [default: the end of the last row]")] = None,
    count_unfinished: Annotated[
        bool, typer.Option("--count-unfinished", help="Count interactions cut off by the end as whole (Eq. 6).")
    ] = False,
    threshold: Annotated[list[float] | None, typer.Option(help="A time apart, for correlation; repeatable.")] = None,
    segments: Annotated[int, typer.Option(help="Average the correlation over this many parts of the time.")] = 1,
    exclude_shared_links: Annotated[
        bool, typer.Option("--exclude-shared-links", help="Leave pairs that share a link out of the correlation.")
    ] = False,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Measure the time-shuffled null model.")] = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Read a file and print the activity, duration, burstiness and excess of each order."""
    import polars as pl

    from hypertempo import measure

    if (start is None) != (end is None):
        low, high = reading.record(file).window
        start = low if start is None else start
        end = high if end is None else end
    if start is not None:
        reading = replace(reading, window=(str(start), str(end)))
    record = reading.record(file)
    if shuffle:
        record = measure.shuffled(record, seed=seed)
    links = measure.contacts(record)
    summary, summary_notes = _summary(links, order, count_unfinished)
    orders = summary["order"].to_list()
    excess, excess_notes = _excess(links, [k for k in orders if k > 1], block, seed)
    pairs: dict[str, Any] = {"thresholds": threshold, "segments": segments}
    makers = {
        "simplices": lambda: pl.concat(_simplex_rows(links, k, count_unfinished) for k in orders),
        "durations": lambda: measure.duration_distribution(links, order=orders),
        "gaps": lambda: measure.gap_distribution(links, order=orders),
        "transitions": lambda: measure.transitions(links, order=order or (2, 3)),
        "correlation": lambda: measure.topological_correlation(
            links, order=order or (1, 2), exclude_shared_links=exclude_shared_links, **pairs
        ),
        "groups": lambda: pl.Series("size", measure.groups(links).sizes).value_counts(name="groups").sort("size"),
    }
    names = [name.value for name in table or ()]
    if threshold or segments != 1 or exclude_shared_links:
        names.append("correlation")
    frames = {"orders": summary, "excess": excess} | {name: makers[name]() for name in dict.fromkeys(names)}
    _print(record, frames, {"orders": summary_notes, "excess": excess_notes}, as_json)


def _summary(record: Any, asked: list[int] | None, count_unfinished: bool) -> tuple[Any, list[str]]:
    """The summary of the orders that are within the budget, and the reason for each that is not."""
    from hypertempo.core.limits import allowed_bytes, budget
    from hypertempo.measure.selection import list_orders, only_instants
    from hypertempo.measure.summaries import summary_frame, summary_row

    n_bytes = allowed_bytes()
    if not asked:
        n_bytes = min(n_bytes, DEFAULT_ORDER_BYTES + DEFAULT_ORDER_BYTES_PER_CONTACT * len(record))
    rows, refusals = [], []
    for k in list_orders(asked or (1, 2, 3)):
        try:
            with budget(gigabytes=n_bytes / 1e9):
                rows.append(summary_row(record, k, count_unfinished))
        except LimitError as error:
            refusals.append(_refusal(f"Order {k}", error, None if asked else f"--order {k}"))
    if not rows:
        raise LimitError("\n".join(refusals))
    if only_instants(record):
        refusals.append("The contacts are instants. For activities and durations, give their length with --resolution.")
    names = "activity", "duration"
    estimates = {f"{name} of order {row['order']}": row[name] for name in names for row in rows if name in row}
    return summary_frame(rows), [*options.unbounded_notes(estimates), *refusals]


def _excess(record: Any, orders: list[int], blocks: list[float] | None, seed: int) -> tuple[Any, list[str]]:
    """The excess of the orders that are within the budget, and its footnotes."""
    import polars as pl

    from hypertempo.core.limits import budget
    from hypertempo.measure import excess

    frames, notes = [], []
    for k in orders:
        try:
            with budget(seconds=None if blocks else DEFAULT_EXCESS_SECONDS):
                found = excess(record, k, blocks, seed=seed)
        except LimitError as error:
            notes.append(_refusal(f"The excess of order {k}", error, None if blocks else "--block"))
        else:
            frames.append(found.to_frame().fill_nan(None))
            notes += found.footnotes()
    return pl.concat(frames) if frames else pl.DataFrame(), notes


def _refusal(what: str, error: LimitError, option: str | None) -> str:
    """Why `what` is missing. `option` would give it the full budget, where it had less."""
    if option is None:
        return f"{what} is left out. {error}"
    return f"{what} is left out, as there are too many such groups for a quick answer. Ask for it with {option}."


def _simplex_rows(record: Any, order: int, count_unfinished: bool) -> Any:
    """The table of one order with its node columns as one, so that orders can be stacked."""
    import polars as pl

    from hypertempo.measure import per_simplex

    frame = per_simplex(record, order=order, count_unfinished=count_unfinished)
    nodes = frame.columns[: order + 1]
    labels = pl.Series("nodes", [list(map(str, row)) for row in frame[nodes].iter_rows()], pl.List(pl.String))
    return frame.with_columns(labels, order=order).select("order", "nodes", *frame.columns[order + 1 :])


def _print(record: Any, frames: dict[str, Any], footnotes: dict[str, list[str]], as_json: bool) -> None:
    import polars as pl

    from hypertempo.core.limits import check_size
    from hypertempo.core.tables import printable, text_table

    remedy = "Give --resolution, which groups equal times, or use hypertempo.measure from Python."
    check_size(sum(map(len, frames.values())), MAX_PRINTED_ROWS, "The number of rows to print", remedy)
    document = {"nodes": len(record.nodes), "window": record.window, "resolution": record.resolution}
    document |= {"unobserved": record.gaps, "notes": record.notes, "footnotes": footnotes}
    parts = ["\n".join(map(printable, (repr(record)[1:-1], *record.notes)))]
    for name, frame in frames.items():
        if as_json:
            floats = pl.col(pl.Float64)
            document[name] = frame.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts()
        elif frame.width:
            parts.append(text_table(_cells(frame), TITLES[name], footnotes.get(name, ())))
        else:
            parts += footnotes[name]
    options.show("\n\n".join(parts), document, as_json=as_json)


def _cells(frame: Any) -> list[list[str]]:
    """The header and the rows as text, with each standard error beside its value."""
    from hypertempo.core.estimate import Estimate

    def cell(row: dict[str, Any], name: str) -> str:
        value, error = row[name], row.get(f"{name}_error")
        if value is None:
            return "undefined"
        if error is not None:
            return Estimate(value, error, "").rounded()
        if isinstance(value, float):
            return f"{value:.0f}" if 1e4 <= value < 1e12 else f"{value:.4g}"
        return " ".join(value) if isinstance(value, list) else str(value)

    names = [name for name in frame.columns if not name.endswith("_error")]
    return [names, *([cell(row, name) for name in names] for row in frame.iter_rows(named=True))]
