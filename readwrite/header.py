"""Where the rows of a text file begin, and which line above them is the header."""

import re
from itertools import islice

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import entries, named_roles, twins
from hypertempo.readwrite.tables import DATES, NUMBERS, Columns, cell_kind, column_kind

_UNIT = re.compile(r"|:?-+:?|#|[(\[].*[)\]]|m?s|sec|seconds?|min|minutes?|h|hours?|days?|id|units?", re.I)


class Lines:
    """The cells of the first lines by line number, the usual number of cells, and the whole text."""

    def __init__(self, cells: dict[int, list[str]], width: int, text: bytes) -> None:
        self.cells, self.width, self.text = cells, width, text
        rows = [row for row in cells.values() if len(row) == width]
        self.kinds = [column_kind([*filter(None, x)]) for x in zip(*rows[len(rows) // 2 :][:10], strict=True)]
        self.numeric = [k for k, kind in enumerate(self.kinds) if kind in NUMBERS | DATES]

    def others(self, cells: list[str]) -> set[str]:
        return {cell for other in self.cells.values() if other != cells for cell in other if cell}

    def has_values(self, cells: list[str]) -> bool:
        return any(cell_kind(cells[k]) in NUMBERS | DATES for k in self.numeric if k < len(cells))

    def is_row(self, cells: list[str]) -> bool:
        """Whether a line may be data. A broken row is, so that it is reported."""
        if sum(map(bool, cells)) < 2:
            return False
        if not self.numeric:
            return len(cells) == self.width
        return self.has_values(cells) or not self.others(cells).isdisjoint(cells)

    def is_header(self, cells: list[str]) -> bool:
        """Whether a line names the nodes, or numbers the columns as pandas does."""
        if cells == ["", *map(str, range(max(self.width - 1, 2)))]:
            return True
        if cells == [*map(str, range(max(self.width, 2)))]:  # it is no row if its numbers stand above names or dates
            misfits = {cell for cell, kind in zip(cells, self.kinds, strict=False) if kind in DATES | {"text", "unix"}}
            return bool(misfits) and misfits.isdisjoint(self.others(cells))
        roles = named_roles(cells)
        lists_members = "t" in roles and roles.keys() & {"node", "members"} and len(cells) <= self.width
        has_twins = len(cells) in (self.width, self.width - 1) and twins(cells)
        if self.has_values(cells) or not ("i" in roles or lists_members or has_twins):
            return False
        if self.numeric:
            return len(roles) > 2 or self.others(cells).isdisjoint(filter(None, cells))
        return len(roles) > 2 or not self.is_like_others(cells)

    def is_like_others(self, cells: list[str]) -> bool:
        """Whether other lines have such labels too, as p3 is like p1, and c like a."""
        stems = {re.sub(r"\d+$|.$", "", cell) for cell in self.others(cells)}
        return not stems or any(re.sub(r"\d+$|.$", "", cell) in stems for cell in cells if cell)

    def has_returning_label(self, cells: list[str]) -> bool:
        pattern = b"|".join(rb"(?<!\w)%s(?!\w)" % re.escape(cell.encode()) for cell in cells[:2] if cell)
        return len(list(islice(re.finditer(pattern, self.text), 3))) == 3


def find_header(name: str, lines: Lines, comments: list[list[str]], columns: Columns) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the number of the line on which the rows begin."""
    if columns is None and _is_matrix(list(lines.cells.values()), lines.width):
        raise HypertempoError(
            f"{name} looks like an adjacency matrix. Load it with networkx.from_numpy_array or from_pandas_adjacency, "
            "and pass the graph. If each row is a contact, give columns=."
        )
    titles = {entry.title for entry in entries(columns) if entry.title}
    for number, cells in lines.cells.items():
        if titles <= set(map(str.lower, cells)) if titles else lines.is_header(cells):
            return _header_at(number, lines)
        # A title may look like a broken row, so only a whole row ends the search.
        if not titles and len(cells) == lines.width and lines.is_row(cells) and all(cells[k] for k in lines.numeric):
            break
    first = next((number for number, cells in lines.cells.items() if lines.is_row(cells)), None)
    if first is None:
        raise HypertempoError(f"{name} is not a table of contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    for cells in reversed([cells for number, cells in lines.cells.items() if number < first]):
        if len(cells) == lines.width and sum(map(bool, cells)) > 1 and not all(map(_UNIT.fullmatch, cells)):
            return cells, first
    for cells in reversed(comments[-100:]):
        if len(cells) == lines.width and "i" in named_roles(cells):
            return [cell.strip() for cell in cells], first
    if columns is None and _may_be_no_row(lines, first):
        raise HypertempoError(
            f"{name}, line {first}: {' '.join(lines.cells[first])!r:.80} may be a header, a title or the size of the "
            "graph. If so, start the line with #. If it is a row, give each column's role, as in columns='i,j'."
        )
    return None, first


def _header_at(number: int, lines: Lines) -> tuple[list[str], int]:
    header = lines.cells[number]
    below = {k: cells for k, cells in lines.cells.items() if k > number}
    for k, cells in list(below.items()):  # a row of units, or the rule of a Markdown table
        if not all(map(_UNIT.fullmatch, cells)) or not (lines.numeric or "--" in "".join(cells)):
            break
        del below[k]
    numbers = {cells[0] for cells in below.values() if cells[0].isdigit() and cells[-1]}
    is_numbered = len(header) == lines.width - 1 and len(numbers) == len(below) > 0
    if is_numbered and ({"1", "2"} <= numbers or f'\n"{min(numbers)}"'.encode() in lines.text):
        header = ["", *header]  # R leaves its row numbers unnamed
    return header + [""] * (lines.width - len(header)), min(below, default=max(lines.cells) + 1)


def _is_matrix(rows: list[list[str]], width: int) -> bool:
    """Whether the rows may be those of an adjacency matrix, with or without labels: its diagonal is zero."""
    diagonal = {"".join(cells[k : k + 1]) for k, cells in enumerate(rows) if k}
    return 2 < len(rows) <= width and diagonal <= {"0", "0.0"} and len(named_roles(rows[0])) < 3


def _may_be_no_row(lines: Lines, first: int) -> bool:
    """Whether the first line has labels that never return, or counts the lines below it."""
    top, *below = (cells for number, cells in lines.cells.items() if number >= first)
    if below and not lines.has_values(top):
        may_be_label = lines.is_like_others(top) and "i" not in named_roles(top)
        return not may_be_label and not lines.has_returning_label(top)
    if len(top) == 2 and len(below) > 1 and top[0].isdecimal() and top[1] == str(lines.text.strip().count(b"\n")):
        labels = [int(cell) for cells in below for cell in cells if cell.isdecimal()]
        return bool(labels) and int(top[0]) > max(labels) - min(labels)
    return False
