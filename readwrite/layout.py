"""Where the data of a text file begins, and which line above it is the header."""

import re

import numpy as np

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.headers import are_twins, named_roles

SAMPLE_LINES = 200

Lines = dict[int, list[str]]  # the cells of the first lines that have any, by line number

# A number, date or time of day: what a header does not hold.
_VALUE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/' TZeE]*([AP]M|UTC)?|.*\d:\d\d.*|\d+[- ][A-Za-z]{3}[- ]\d+")
_UNIT = re.compile(r"|:?-+:?|#|[(\[].*[)\]]|m?s|sec|seconds?|min|minutes?|h|hours?|days?|id|units?", re.I)


def first_data_line(lines: Lines, width: int, name: str) -> int:
    """The first line that is not a title, header or row of units. A broken row is data, so that it is reported."""
    body = [cells for cells in lines.values() if len(cells) == width]
    body = body[len(body) // 2 :]
    columns = [[cells[k] for cells in body if cells[k]] for k in range(width)]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(_is_value, cells)) > len(cells)]

    def has_values(cells: list[str]) -> bool:
        return any(_is_value(cells[k]) for k in numeric if k < len(cells))

    def is_data(cells: list[str]) -> bool:
        if width > 2 and cells == ["", *map(str, range(width - 1))]:  # how pandas heads unnamed columns
            return False
        if cells == [*map(str, range(width))] and cells not in body:
            labels = {cell for other in lines.values() if other != cells for cell in other}
            over_text = {cells[k] for k in range(width) if columns[k] and k not in numeric}
            if over_text and not over_text & labels:
                return False
        filled = [cell for cell in cells if cell]
        if not numeric:
            return len(cells) == width and len(filled) > 1
        known = any(cell in other for other in body if other != cells for cell in filled)
        return len(filled) > 1 and (has_values(cells) or known or 2 * sum(map(_is_value, filled)) > len(filled))

    def is_header(cells: list[str]) -> bool:
        if has_values(cells) or not (_names_nodes(cells) or (not numeric and any(map(are_twins, cells, cells[1:])))):
            return False
        if len(lines) == 1 and cells == ["a", "b"]:
            return False
        return len(named_roles(cells)) > 2 or not _like_labels(cells, lines)

    def is_units(cells: list[str]) -> bool:
        return all(map(_UNIT.fullmatch, cells)) and bool(numeric or "--" in "".join(cells))

    for number, cells in lines.items():
        if is_header(cells):
            below = (k for k, row in lines.items() if k > number and not is_units(row))
            return next(below, number + 1)
        if len(cells) == width and all(cells[k] for k in numeric) and is_data(cells):
            break
    if (first := next((number for number, cells in lines.items() if is_data(cells)), None)) is None:
        raise HypertempoError(f"{name} is not a table of contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    return first


def find_header(
    above: list[list[str]], comments: list[list[str]], width: int, *, has_row_names: bool
) -> list[str] | None:
    """The line above the data that names the columns best. A comment must name the nodes."""
    uncommented = [[cell for cell in (cells[0].lstrip("#% "), *cells[1:]) if cell] for cells in comments]
    lines = [cells for cells in uncommented if len(cells) == width and _names_nodes(cells) and not above]
    for cells in above:
        if len(cells) == width - 1 and has_row_names and (_names_nodes(cells) or cells[0] == "V1"):
            cells = ["", *cells]  # R leaves its row numbers unnamed
        if (len(cells) == width and sum(map(bool, cells)) > 1) or _names_nodes(cells):
            lines.append(cells + [""] * (width - len(cells)))
    return max(reversed(lines), key=lambda cells: len(named_roles(cells)), default=None)


def numbers_its_rows(rows: list[list[str]], *, quoted: bool) -> bool:
    """Whether each row starts with its number. Those that R keeps of a subset have gaps, but are quoted."""
    names = [cells[0] for cells in rows]
    if not all(cells[-1] and cells[0].isdigit() for cells in rows):
        return False
    return len(set(names)) == len(names) and (quoted or names[:2] == ["1", "2"][: len(names)])


def may_be_no_row(rows: list[list[str]], count: int, rest: memoryview) -> str | None:
    """What the first of the `count` rows of a table without a header may be instead. `rest` is the text below it."""
    first, *below = rows
    if not below:
        return None
    if not any(map(_is_value, first)):
        ends = [cell for cells in below for cell in cells[:2]]
        again = re.compile(b"|".join(rb"(?<!\w)%s(?!\w)" % re.escape(cell.encode()) for cell in first[:2]))
        is_new = not _like_labels(first, dict(enumerate(rows))) and not again.search(rest)
        return "a header or a title" if is_new and (len(set(ends)) < len(ends) or count > len(rows)) else None
    numbers = [[int(cell) for cell in cells] for cells in rows if all(x.isdecimal() and len(x) < 20 for x in cells)]
    if len(numbers) < len(rows) or len(set(map(len, numbers))) > 1:
        return None
    least, most = np.min(numbers[1:], axis=0), np.max(numbers[1:], axis=0)
    if numbers[0] == list(range(len(first))) and max(least) > 1e8:
        return "the header that pandas gives unnamed columns"
    if len(first) == 2 and numbers[0][1] == count - 1 > 1 and numbers[0][0] == max(most) + 1 - min(least):
        return "the numbers of nodes and links"
    return None


def is_matrix(rows: list[list[str]]) -> bool:
    """Whether these are the first rows of an adjacency matrix, with or without labels."""
    if len(rows) < 3 or any(len(cells) != len(rows[-1]) for cells in rows[1:]):
        return False
    labels = [cells[0] for cells in rows[1:]]
    is_counted = rows[0][0].isdigit() or labels[:2] == ["0", "1"]  # as pandas numbers the rows and columns of any table
    if rows[0][1 - len(rows[-1]) :][: len(labels)] == labels and not is_counted and all(map(_is_value, rows[-1][1:])):
        return True
    n = len(rows)
    if len(rows[0]) < n or len(rows[0]) != len(rows[-1]) or n < min(len(rows[0]), SAMPLE_LINES):
        return False
    square = np.array([cells[:n] for cells in rows], object)
    is_binary = len(set(square.flat)) == 2
    return len(set(square.diagonal())) == 1 and (is_binary or bool(np.all(square == square.T)))


def _is_value(cell: str) -> bool:
    return len(cell) < 100 and bool(_VALUE.fullmatch(cell))


def _names_nodes(cells: list[str]) -> bool:
    roles = named_roles(cells)
    if "i" in roles or len(roles) == len(cells) > 1:
        return bool(roles.keys() & {"i", "node", "members"})
    # Titles speak of participants and meetings too, but in sentences.
    is_sentence = any(_is_value(cell) or cell.lower() in ("of", "by", "the", "in", "and") for cell in cells)
    return "t" in roles and bool(roles.keys() & {"node", "members"}) and not is_sentence


def _like_labels(cells: list[str], lines: Lines) -> bool:
    """Whether "a b" or "node1 node2" is a link, because the other lines have such labels too."""

    def shapes(row: list[str]) -> set[str]:
        return {
            re.sub(r"(?<![^\W_])[^\W\d_]$|(?<=[a-z])[A-Z]$", "a", re.sub(r"\d+", "0", cell)) for cell in row if cell
        }

    return any(shapes(cells) & shapes(other) for other in lines.values() if other != cells)
