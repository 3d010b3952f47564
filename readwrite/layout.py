"""Where the data of a text file begins, and which line above it is the header."""

import re

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.headers import named_roles

Lines = dict[int, list[str]]  # the cells of the first lines that have any, by line number

# A number, date or time of day: what a header does not hold.
_VALUE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/' TZeE]*([AP]M|UTC)?|.*\d:\d\d.*|\d+[- ][A-Za-z]{3}[- ]\d+")
_UNIT = re.compile(r"|[-#]|[(\[].*[)\]]|m?s|sec|seconds?|min|minutes?|h|hours?|days?|id|units?", re.I)


def first_data_line(lines: Lines, width: int, name: str) -> int:
    """The first line that is not a title, header or row of units. A broken row is data, so that it is reported."""
    body = [cells for cells in lines.values() if len(cells) == width]
    body = body[len(body) // 2 :]
    columns = [[cells[k] for cells in body if cells[k]] for k in range(width)]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(_is_value, cells)) > len(cells)]

    def has_values(cells: list[str]) -> bool:
        return any(_is_value(cells[k]) for k in numeric if k < len(cells))

    def is_data(cells: list[str]) -> bool:
        if width > 3 and cells == ["", *map(str, range(width - 1))]:  # how pandas heads unnamed columns
            return False
        filled = [cell for cell in cells if cell]
        if not numeric:
            return len(cells) == width and len(filled) > 1
        known = any(cell in other for other in body if other != cells for cell in filled)
        return len(filled) > 1 and (has_values(cells) or known or 2 * sum(map(_is_value, filled)) > len(filled))

    def is_header(cells: list[str]) -> bool:
        if not _names_nodes(cells) or has_values(cells):
            return False
        return len(named_roles(cells)) > 2 or not _like_labels(cells, lines)

    for number, cells in lines.items():
        if is_header(cells):
            below = (k for k, row in lines.items() if k > number and not (numeric and all(map(_UNIT.fullmatch, row))))
            return next(below, number + 1)
        if len(cells) == width and all(cells[k] for k in numeric) and is_data(cells):
            break
    if (first := next((number for number, cells in lines.items() if is_data(cells)), None)) is None:
        raise HypertempoError(f"{name} is not a table of contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    return first


def find_header(above: list[list[str]], comments: list[list[str]], first: list[str], width: int) -> list[str] | None:
    """The line above the `first` row of data that names the columns best. A comment must name the nodes."""
    uncommented = [[cell for cell in (cells[0].lstrip("#% "), *cells[1:]) if cell] for cells in comments]
    lines = [cells for cells in uncommented if len(cells) == width and _names_nodes(cells) and not above]
    for cells in above:
        if len(cells) == width - 1 and first[:1] == ["1"] and first[-1] and _names_nodes(cells):
            cells = ["", *cells]  # R leaves its row numbers unnamed
        if (len(cells) == width and sum(map(bool, cells)) > 1) or _names_nodes(cells):
            lines.append(cells + [""] * (width - len(cells)))
    return max(reversed(lines), key=lambda cells: len(named_roles(cells)), default=None)


def _is_value(cell: str) -> bool:
    return len(cell) < 100 and bool(_VALUE.fullmatch(cell))


def _names_nodes(cells: list[str]) -> bool:
    return bool(named_roles(cells).keys() & {"i", "node"})


def _like_labels(cells: list[str], lines: Lines) -> bool:
    """Whether "a b" or "node1 node2" is a link, because the other lines have such labels too."""

    def shapes(row: list[str]) -> set[str]:
        return {"a" if len(cell) == 1 and cell.isalpha() else re.sub(r"\d+", "0", cell) for cell in row if cell}

    return any(shapes(cells) & shapes(other) for other in lines.values() if other != cells)
