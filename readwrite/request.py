"""The options of one read, and the notes that it gathers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hypertempo.core.records import Window

Columns = str | Sequence[str] | None


@dataclass
class Request:
    columns: Columns = None
    resolution: float | None = None
    window: Window | None = None
    encoding: str = "utf-8"
    date_format: str | None = None
    decimal: str | None = None
    skip_invalid: bool = False
    in_months: bool = False  # the times, the resolution and the window count calendar months
    is_continuous: bool = False  # the file says that it has no resolution
    notes: list[str] = field(default_factory=list)

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.notes.append(f"{what}: {number:,}.")
