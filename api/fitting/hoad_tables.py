"""Results that have one row for each order."""

import math
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

from hypertempo.core.estimate import Estimate
from hypertempo.core.tables import Cells, Table, text_table

Row = dict[str, Any]

NOTE_WIDTH = 100
# The columns of a percolation table's two parts, with their headings.
DATA_HEADINGS = {
    "order": "order",
    "repeat_share": "repeats",
    "giant_component": "giant",
    "predicted": "predicted",
    "observed": "observed",
    "observed_low": "10%",
    "observed_high": "90%",
    "shuffled": "shuffled",
    "steady": "steady",
    "observed_over_predicted": "observed/predicted",
}
MODEL_HEADINGS = {
    "order": "order",
    "events": "events",
    "predicted": "predicted",
    "simulated": "simulated",
    "first_order_predicted": "1st-order predicted",
    "first_order_simulated": "1st-order simulated",
    "ratio": "1st-order/own",
}


@dataclass(frozen=True, eq=False, repr=False)
class OrderTable(Table):
    """`rows` of counts, floats and Estimates by name, and the `facts` that hold for all."""

    title: str
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    facts: dict[str, Any]

    def columns(self) -> dict[str, list[Any]]:
        return {name: [row[name] for row in self.rows] for name in self.rows[0]}

    def caption(self) -> str:
        return self.title

    def footnotes(self) -> tuple[str, ...]:
        return self.notes

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        return {**self.facts, "orders": super().to_dict()["rows"], "notes": list(self.notes)}


@dataclass(frozen=True, eq=False, repr=False)
class PercolationTable(OrderTable):
    """The `rows` of the single orders, and that of `all_orders` together, whose order is None. NaN is no time."""

    all_orders: Row | None = None

    def columns(self) -> dict[str, list[Any]]:
        rows = (*self.rows, self.all_orders) if self.all_orders else self.rows
        return {name: [row[name] for row in rows] for name in rows[0]}

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        document = super().to_dict()
        if self.all_orders:
            document["all_orders"] = document["orders"].pop()
        return document

    def cells(self) -> Cells:
        """The header and the rows as text."""
        return self._cells(MODEL_HEADINGS | DATA_HEADINGS)

    def _cells(self, headings: dict[str, str]) -> Cells:
        columns = self.columns()
        texts = [[headings[name], *(_text(name, x) for x in columns[name])] for name in headings if name in columns]
        return list(zip(*texts, strict=True))

    def __repr__(self) -> str:
        notes = [line for note in self.notes for line in wrap(note, NOTE_WIDTH, subsequent_indent="  ")]
        if "observed" not in self.rows[0]:
            return text_table(self._cells(MODEL_HEADINGS), self.title, notes)
        # Side by side, the two parts would not fit a terminal.
        data = text_table(self._cells(DATA_HEADINGS), self.title)
        model = text_table(self._cells(MODEL_HEADINGS), "The fitted model and its first-order projection", notes)
        return f"{data}\n\n{model}"


def _text(name: str, value: Any) -> str:
    if value is None:
        return "all"
    if name in ("order", "events"):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    if name in ("repeat_share", "giant_component"):
        return f"{value:.1%}"
    if name.endswith("simulated"):
        return _with_error(value)
    return _digits(float(value), 4 if name in MODEL_HEADINGS else 3)


def _with_error(time: Estimate) -> str:
    """As `Estimate.rounded`, with whole numbers written out."""
    if time.error < 100 or time.value >= 1e7:
        return time.rounded()
    places = 1 - math.floor(math.log10(time.error))
    return f"{round(time.value, places):,.0f} ± {round(time.error, places):,.0f}"


def _digits(value: float, count: int) -> str:
    """`count` significant digits, with no exponent below ten million."""
    rounded = f"{value:.{count}g}"
    return f"{float(rounded):,.7g}" if float(rounded) < 1e7 else rounded
