"""Results that have one row for each order."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from hypertempo.core.estimate import Estimate, json_number
from hypertempo.export.tables import html_table, printable, text_table


@dataclass(frozen=True, eq=False, repr=False)
class OrderTable:
    """`rows` of counts, floats and Estimates by name, and the `facts` that hold for all. NaN is a time with no peak."""

    title: str
    rows: tuple[dict[str, Any], ...]
    notes: tuple[str, ...]
    facts: dict[str, Any]

    def table(self) -> pl.DataFrame:
        """One row an order. The error of a column is in the one whose name adds ``_error``."""
        return pl.DataFrame([dict(_flat(row)) for row in self.rows])

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        rows = [{name: _plain(value) for name, value in row.items()} for row in self.rows]
        return {**self.facts, "orders": rows, "notes": list(self.notes)}

    def _cells(self) -> list[list[str]]:
        return [[name.replace("_", " ") for name in self.rows[0]], *(list(map(_text, r.values())) for r in self.rows)]

    def __repr__(self) -> str:
        return "\n".join((text_table(self._cells(), self.title), *map(printable, self.notes)))

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self.title, " ".join(self.notes))


def _flat(row: dict[str, Any]) -> list[tuple[str, Any]]:
    cells = []
    for name, x in row.items():
        cells += [(name, x.value), (f"{name}_error", x.error)] if isinstance(x, Estimate) else [(name, x)]
    return cells


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.to_dict()
    return value if isinstance(value, int) else json_number(value)


def _text(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    return value.rounded() if isinstance(value, Estimate) else f"{value:.4g}"
