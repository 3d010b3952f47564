"""The comment rows that open a text file, when its rows alone would not give back the record."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.records import Window, checked_window
from hypertempo.readwrite.stored import FORMAT_VERSION, check_version
from hypertempo.readwrite.times import Spelling, parse_times

MAX_COMMENT_LINES = 2_000_000
MARKER = "# hypertempo"
FORMULA = r"^([=+\-@'])"  # a spreadsheet would run such a cell, unless it starts with an apostrophe


@dataclass
class Preamble:
    """The window, resolution, silent nodes and never-active links, with labels as the file spells them."""

    window: Window
    resolution: float | None
    nodes: list[str] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)

    def rows(self) -> Iterable[tuple[object, ...]]:
        yield MARKER, FORMAT_VERSION
        yield "# window", *map(float, self.window)
        yield "# resolution", "none" if self.resolution is None else float(self.resolution)
        yield from (("# node", node) for node in self.nodes)
        yield from (("# link", *link) for link in self.links)

    @classmethod
    def parse(cls, comments: list[str], name: str) -> "Preamble | None":
        """The preamble among a file's comment lines, if it has one."""
        marks = [mark for line in comments if (mark := re.match(rf"{MARKER}([,;\t])(\d+)", line))]
        if not marks:
            return None
        if len(marks) > 1:
            raise HypertempoError(f"{name} holds several records end to end. Read each from a file of its own.")
        check_version(marks[0][2], name)
        rows = [next(csv.reader([line], delimiter=marks[0][1])) for line in comments]

        def refuse(_: int = 0, problem: str = "") -> NoReturn:
            raise HypertempoError(f"The '#' lines at the top of {name} are damaged. Restore them, or remove them all.")

        def found(key: str, width: int) -> list[list[str]]:
            chosen = [[cell for cell in row[1:] if cell] for row in rows if row[0] == key]
            return chosen if all(len(cells) == width for cells in chosen) else refuse()

        def numbers(cells: list[str]) -> list[float]:
            decimal = "," if any("," in cell for cell in cells) else "."
            return parse_times(pl.Series(cells), Spelling(decimal=decimal), refuse, []).tolist()

        windows, steps = found("# window", 2), found("# resolution", 1)
        if len(windows) != 1 or len(steps) != 1:
            refuse()
        resolution = None if steps[0] == ["none"] else positive_number("The stored resolution", numbers(steps[0])[0])
        links = [(i, j) for i, j in found("# link", 2)]
        return cls(checked_window(*numbers(windows[0])), resolution, [node for (node,) in found("# node", 1)], links)
