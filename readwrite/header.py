"""Where the rows of a text file begin, and which line above them is the header."""

import re
from dataclasses import dataclass
from functools import cached_property

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import entries, named_roles, twins
from hypertempo.readwrite.request import Columns
from hypertempo.readwrite.tables import cell_kind, column_kind

_UNIT = re.compile(r"|:?-+:?|#|[(\[].*[)\]]|m?s|sec|seconds?|min|minutes?|h|hours?|days?|id|units?", re.I)


@dataclass
class Lines:
    """The cells of the first lines by line number, the usual number of cells, and the whole text."""

    cells: dict[int, list[str]]
    width: int
    text: bytes

    @cached_property
    def kinds(self) -> list[str]:
        """What the later lines hold in each column."""
        rows = [cells for cells in self.cells.values() if len(cells) == self.width]
        columns = zip(*rows[len(rows) // 2 :][:10], strict=True)
        return [column_kind([*filter(None, cells)]) for cells in columns]

    @property
    def numeric(self) -> list[int]:
        return [k for k, kind in enumerate(self.kinds) if kind not in ("text", "empty")]

    def others(self, cells: list[str]) -> set[str]:
        return {cell for other in self.cells.values() if other != cells for cell in other if cell}

    def has_values(self, cells: list[str]) -> bool:
        return any(cell_kind(cells[k]) not in ("text", "empty") for k in self.numeric if k < len(cells))

    def is_row(self, cells: list[str]) -> bool:
        """Whether a line is data. A broken row is, so that it is reported."""
        filled = [cell for cell in cells if cell]
        if len(filled) < 2:
            return False
        if not self.numeric:
            return len(cells) == self.width
        return self.has_values(cells) or bool(self.others(cells) & set(filled))

    def is_header(self, cells: list[str]) -> bool:
        """Whether a line names the columns, or numbers them as pandas does above an index or above text."""
        if cells == ["", *map(str, range(max(self.width - 1, 2)))]:
            return True
        if cells == [*map(str, range(max(self.width, 2)))]:
            above_text = {cell for cell, kind in zip(cells, self.kinds, strict=False) if kind == "text"}
            return bool(above_text) and not above_text & self.others(cells)
        if self.has_values(cells) or not (_names_nodes(cells) or (twins(cells) and len(cells) == self.width)):
            return False
        if len(named_roles(cells)) > 2:
            return True
        # "a b" and "node1 node2" are links, if the other lines have such labels too.
        shapes = {_shape(cell) for cell in self.others(cells)} or {"a"}
        return shapes.isdisjoint(map(_shape, cells))


def find_header(name: str, lines: Lines, comments: list[list[str]], columns: Columns) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the number of the line on which the rows begin."""
    if columns is None and _is_matrix(list(lines.cells.values())):
        raise HypertempoError(
            f"{name} looks like an adjacency matrix, and a row must be a link. Load it with networkx.from_numpy_array "
            "or from_pandas_adjacency, and pass the graph."
        )
    titles = {entry.title for entry in entries(columns) if entry.title}
    for number, cells in lines.cells.items():
        if titles and titles <= set(map(str.lower, cells)):
            return _header_at(number, lines)
    above: list[int] = []
    for number, cells in lines.cells.items():
        if lines.is_header(cells):
            return _header_at(number, lines)
        if lines.is_row(cells):
            # A title may look like a broken row, so only a whole row ends the search for a header.
            if len(cells) == lines.width and all(cells[k] for k in lines.numeric):
                break
        else:
            above.append(number)
    first = next((number for number in lines.cells if number not in above), None)
    if first is None:
        raise HypertempoError(f"{name} is not a table of contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    for cells in (lines.cells[number] for number in reversed(above) if number < first):
        if len(cells) == lines.width and sum(map(bool, cells)) > 1 and not all(map(_UNIT.fullmatch, cells)):
            return cells, first
    for comment in reversed(comments):
        if len(cells := [*filter(None, comment)]) == lines.width and _names_nodes(cells):
            return cells, first
    if columns is None and (doubt := _may_be_no_row(lines, first)):
        raise HypertempoError(
            f"{name}, line {first + 1}: {' '.join(lines.cells[first])!r:.80} may be {doubt}. If so, start the line "
            "with #. If it is a row like the others, give the role of each column, as in columns='i,j'."
        )
    return None, first


def _header_at(number: int, lines: Lines) -> tuple[list[str], int]:
    header = lines.cells[number]
    below = {k: cells for k, cells in lines.cells.items() if k > number}
    for k, cells in list(below.items()):  # a row of units, or the rule of a Markdown table
        if not all(map(_UNIT.fullmatch, cells)) or not (lines.numeric or "--" in "".join(cells)):
            break
        del below[k]
    row_names = {cells[0] for cells in below.values() if cells[0].isdigit() and cells[-1]}
    if len(header) == lines.width - 1 and len(row_names) == len(below):
        start = "|".join(sorted(row_names)).encode()
        if {"1", "2"} <= row_names or re.search(rb'\n"(%s)"' % start, lines.text[:10_000]):
            header = ["", *header]  # R leaves its row numbers unnamed
    return header + [""] * (lines.width - len(header)), min(below, default=max(lines.cells) + 1)


def _names_nodes(cells: list[str]) -> bool:
    roles = named_roles(cells)
    if "i" in roles or cells[:2] == ["V1", "V2"]:
        return True
    # Titles speak of participants and meetings too, but in sentences.
    is_sentence = any(cell_kind(cell) == "whole" or cell.lower() in ("of", "by", "the", "in", "and") for cell in cells)
    return bool(roles.keys() & {"node", "members"}) and not is_sentence and ("t" in roles or len(roles) == len(cells))


def _shape(label: str) -> str:
    """A label with its numbers and a last lone letter made alike: node1 and node2, or team_a and team_b."""
    return re.sub(r"(?<![^\W_])[^\W\d_]$|(?<=[a-z])[A-Z]$", "a", re.sub(r"\d+", "0", label))


def _may_be_no_row(lines: Lines, first: int) -> str | None:
    """What the first row of a file without a header may be instead."""
    top, *below = (cells for number, cells in lines.cells.items() if number >= first)
    if below and not lines.has_values(top):
        pattern = b"|".join(rb"(?<!\w)%s(?!\w)" % re.escape(cell.encode()) for cell in top[:2] if cell)
        is_alike = not {_shape(cell) for cells in below for cell in cells}.isdisjoint(map(_shape, top))
        matches = re.finditer(pattern, lines.text)
        if not is_alike and not any(k == 2 for k, _ in enumerate(matches)):  # neither label ever returns
            return "a header or a title"
    if top == [*map(str, range(len(top)))] and "unix" in lines.kinds:
        return "the header that pandas gives unnamed columns"
    if len(top) == 2 and len(below) > 1 and top[1] == str(lines.text.strip().count(b"\n")):
        labels = [int(cell) for cells in below for cell in cells if cell.isdecimal()]
        if labels and top[0].isdecimal() and int(top[0]) >= max(labels) + 1 - min(labels):
            return "the numbers of nodes and links"
    return None


def _is_matrix(rows: list[list[str]]) -> bool:
    """Whether these are the first rows of an adjacency matrix, with or without labels."""
    n = len(rows)
    if n < 3 or any(len(cells) != len(rows[-1]) for cells in rows[1:]) or len(rows[-1]) < n:
        return False
    labels = [cells[0] for cells in rows[1:]]
    if rows[0][1 - len(rows[-1]) :][: n - 1] == labels and labels[:2] != ["0", "1"] and not rows[0][0].isdigit():
        return column_kind(rows[-1][1:]) != "text"
    if len(rows[0]) < n or len({rows[k][k] for k in range(n)}) > 1:
        return False
    is_binary = len({cell for cells in rows for cell in cells}) == 2
    return is_binary or all(rows[a][b] == rows[b][a] for a in range(n) for b in range(a))
