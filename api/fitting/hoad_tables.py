"""Results that have one row for each order."""

from dataclasses import dataclass
from typing import Any

from hypertempo.core.tables import Table


@dataclass(frozen=True, eq=False, repr=False)
class OrderTable(Table):
    """`rows` of counts, floats and Estimates by name, and the `facts` that hold for all. NaN is a time with no peak."""

    title: str
    rows: tuple[dict[str, Any], ...]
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
