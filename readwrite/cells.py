"""Stage 2: text as a table of cells under its header, without comments and titles."""

import csv
import io
import re
import statistics
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_size
from hypertempo.readwrite.names import entries, named_roles, twins
from hypertempo.readwrite.stored import KEY, parse_description
from hypertempo.readwrite.tables import DATES, ERROR_CELLS, NUMBERS, Columns, Request, Table, cell_kind, column_kind

MAX_COLUMNS = 1000  # a question could not show more
TITLE_LINES, SAMPLE_LINES, SAMPLE_BYTES = 5, 100, 100_000
BLOCK_BYTES = 2**22  # parsed at once, so that the text is not copied whole
LARGE_BYTES = 2**27  # past this, repeated cells become categories, which are slower to make but take 4 bytes
BYTES_A_CELL, BYTES_A_ROW = 16, 70
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_QUOTED = rb'"(?:[^"]++|"")*+"'
_SEVERAL_NUMBERS = re.compile(r"(?!\d{1,3}( \d{3})+([.,]\d+)?$)[\d.]+( +[\d.]+)+")  # but 1 500 is one
_ERROR_CELL = "|".join(map(re.escape, ERROR_CELLS)).encode()
_UNIT = re.compile(r"|:?-+:?|#|[(\[].*[)\]]|m?s|sec|seconds?|min|minutes?|h|hours?|days?|id|units?", re.I)
_NETWORKX_WEIGHT = rb"(?m)[ \t,;]\{('weight': [^,}]*)?\}$"


def text_table(name: str, text: bytes, request: Request) -> Table:
    """Split UTF-8 text into cells."""
    text, comments = _without_comments(text)
    if stated := parse_description(comments, name):  # the quotes that held it would slow the splitting
        text = re.sub(rb',"(\n{4,})"(.*)', rb",\2\1", text)
    if b"}" in text[:SAMPLE_BYTES]:
        text = re.sub(_NETWORKX_WEIGHT, b"", text)
    if re.match(rb"\([^()]*\) \(", text):  # networkx writes the tuples of a grid with their spaces
        text = text.replace(b") ", b")\t")
    separator = _separator(text)
    text = _tidied(text, separator)
    lines = Lines(name, text, separator)
    width = lines.width
    remarks = [[*filter(None, line.lstrip("#% ").strip().split(separator))] for line in comments if not stated]
    header, first = _find_header(name, lines, remarks, request.columns)
    if not header and comments and comments[0].startswith(("% sym ", "% asym ")):  # KONECT's marker
        header = ["i", "j", "weight", "t"] if width == 4 else ["i", "j"] + [""] * (width - 2)
    if header and KEY in header and not stated:
        request.notes.append(
            f"The column {KEY!r} has lost its description, so gaps, silent nodes and never-active links are "
            "unknown, and the window is that of the rows."
        )
    above = sum(number < first for number in lines.cells)
    request.count("Title and comment lines skipped", max(above - bool(header), 0) + len(remarks))
    request.notes.append(f"Cells are separated by {SEPARATORS[separator]}.")

    start = sum(map(len, islice(io.BytesIO(text), first - 1)))
    quoted = _is_quoted(name, text, start, separator)
    members = _members_to_the_end(request, header, quoted)
    if members is None:
        rows = split(name, text, separator, max(width, len(header or ())), start=start, quoted=quoted)
    else:
        unquoted = b"\n" * (first - 1) + text[start:].replace(b'"', b"")
        rows = _split_before_members(split(name, unquoted, "\0", 1), separator, members)
        header = header and [*header, *[""] * members][: members + 1]
    if header and (rows["0"] == header[0]).any():  # files that were joined end to end repeat it
        rows = rows.filter(~pl.all_horizontal(pl.col(str(k)).eq_missing(x or None) for k, x in enumerate(header)))
    return Table(name, rows, header, separator=separator, stated=stated)


def split(name: str, text: bytes, separator: str, width: int, *, start: int = 0, quoted: bool = False) -> pl.DataFrame:
    """The rows from byte `start` on that are not blank. "row" counts lines, and "ragged" marks the wrong width."""
    needed = 2 * len(text) + text.count(b"\n") * (BYTES_A_ROW + BYTES_A_CELL * width)
    check_memory(needed, f"Reading {name}", "Split it by time, and read one part at a time.")
    names = [str(k) for k in range(width + 1)]  # one more, to see the rows that are too long
    ragged = pl.col(names[-1]).is_not_null()
    if separator == " ":  # here a missing cell shifts the others
        ragged |= pl.col(names[-2]).is_null()
    blocks: list[pl.DataFrame] = []
    repetitive: list[str] = []
    dialect: dict[str, Any] = {"separator": separator, "quote_char": '"' if quoted else None}
    line = text.count(b"\n", 0, start) + 1
    while start < len(text) or not blocks:
        end = len(text) if quoted else text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        # Polars takes the number of columns from the first line.
        block = separator.join(names).encode() + b"\n" + text[start:end]
        try:
            rows = pl.read_csv(block, infer_schema=False, truncate_ragged_lines=True, **dialect)
        except pl.exceptions.PolarsError as error:
            raise HypertempoError(f"{name} cannot be read as a table: {str(error).splitlines()[0]}") from error
        rows = rows.with_row_index("row", line)
        start, line = end, line + len(rows)
        if quoted:
            breaks = pl.sum_horizontal(pl.col(names).str.count_matches("\n", literal=True))
            rows = rows.with_columns(pl.col("row") + breaks.cum_sum() - breaks)
        if quoted or _is_padded(block, separator):
            rows = _stripped(rows, names)
        filled = rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
        if not blocks and len(text) > LARGE_BYTES:
            repetitive = [name for name in names[:-1] if 2 * filled[name].n_unique() < len(filled)]
        filled = filled.select(*names[:-1], "row", ragged=ragged)
        blocks.append(filled.cast(dict.fromkeys(repetitive, pl.Categorical)))
    return pl.concat(blocks)


def _is_padded(block: bytes, separator: str) -> bool:
    """Whether a cell may begin or end with a space. Stripping copies every cell."""
    if not block.isascii() or block.endswith((b" ", b"\t")):
        return True
    codes = np.frombuffer(block, np.uint8)
    spaces = [np.flatnonzero(codes == space) for space in b" \t" if space != ord(separator) and space in block]
    neighbours = (codes[at + side].tobytes() for at in spaces for side in (-1, 1))
    return any(b"\n" in found or separator.encode() in found for found in neighbours)


def _stripped(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    cells = pl.col(names)
    return rows.with_columns(cells.str.strip_chars()).with_columns(pl.when(cells != "").then(cells))


def _without_comments(text: bytes) -> tuple[bytes, list[str]]:
    """Empty the comment lines, so that the others keep their numbers."""
    if not (text.startswith(b"sep=") or b"#" in text or b"%" in text):
        return text, []
    # Where labels such as #topic fill other columns too, only "# " starts a comment.
    has_tags = re.search(rb"[^#%\s][,;|\t ]+[#%]\w", re.sub(rb"(?m)^[#%]+\s.*", b"", text[:SAMPLE_BYTES]))
    rest = rb"(?:[ \t].*|$)" if has_tags else rb".*"
    pieces = re.split(rb"(?m)\n(sep=.$|(?!%s)[#%%]+%s)" % (_ERROR_CELL, rest), b"\n" + text)
    return b"\n".join(pieces[::2])[1:], [line.decode() for line in pieces[1::2]]


def _first_lines(text: bytes, separator: str) -> dict[int, list[str]]:
    """The cells of the first lines that are not blank, by line number."""
    start = re.match(rb"\n*", text).end()  # type: ignore[union-attr]
    head = text[start : start + SAMPLE_BYTES].decode(errors="ignore").split("\n")
    reader = csv.reader((line.strip(" ") for line in head), delimiter=separator, skipinitialspace=True)
    lines: dict[int, list[str]] = {}
    number = start + 1
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            lines[number] = stripped
        if len(lines) == SAMPLE_LINES:
            break
        number = start + reader.line_num + 1  # a quoted cell may hold line breaks
    return lines


def _separator(text: bytes) -> str:
    """The mark that splits most lines, not the titles alone, and leaves no cell such as "1 2". Or else the space."""
    shares = {}
    for mark in (mark for mark in "\t;,|" if mark.encode() in text):
        rows = list(_first_lines(text, mark).values())
        if any("members" in named_roles(cells) for cells in rows[:TITLE_LINES]):  # which spaces may separate
            return mark
        is_split = [len(cells) > 1 and not any(map(_SEVERAL_NUMBERS.fullmatch, cells)) for cells in rows]
        if not rows or (any(is_split[len(rows) // 2 :]) and 2 * sum(is_split) >= len(rows)):
            shares[mark] = sum(is_split) / max(len(rows), 1)
    return max(shares, key=shares.__getitem__, default=" ")


def _tidied(text: bytes, separator: str) -> bytes:
    """Without the spaces that people type around quoted cells, or to align columns."""
    if separator != " ":
        edge = re.escape(separator.encode())
        if b'"' in text and re.search(rb'"(?: +[\n%s]|(?<= "))' % edge, text):
            return re.sub(rb"(?<![^\n%s]) *(%s) *(?![^\n%s])" % (edge, _QUOTED, edge), rb"\1", text)
        return text
    if b"#" in text and b'"' not in text:
        text = re.sub(rb"[ \t]#[ \t].*", b"", text)
    text = text.replace(b"\t", b" ")
    if not text.isascii():
        text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    codes = np.frombuffer(text, np.uint8)
    is_spare = codes == ord(" ")
    is_spare[1:] &= codes[:-1] <= ord(" ")  # after another space, or at the start of a line
    return codes[~is_spare].tobytes() if is_spare.any() else text


def _is_quoted(name: str, text: bytes, start: int, separator: str) -> bool:
    """Whether quotes enclose cells. If so, any other quote would make one cell of several rows."""
    edge = re.escape(separator.encode())
    if b'"' not in text or not re.compile(rb'"(?<![^\n%s]")' % edge).search(text, start):
        return False
    well_quoted = re.compile(rb'(?:[^"]++|(?<![^\n%s])%s(?![^\n%s]))*+' % (edge, _QUOTED, edge)).match(text, start)
    if well_quoted and well_quoted.end() < len(text):
        line = text.count(b"\n", 0, well_quoted.end()) + 1
        raise HypertempoError(f'{name}, line {line}: a quote is out of place. Quote whole cells, with "" for a ".')
    return True


def _members_to_the_end(request: Request, header: list[str] | None, quoted: bool) -> int | None:
    """The column from which the rest of each line lists the members of a group, if there is one."""
    if given := entries(request.columns):
        ends_in_members = given[-1].role == "members" and not given[-1].title
        return len(given) - 1 if ends_in_members else None
    k = named_roles(header or ()).get("members")
    if header is None or k is None or any(header[k + 1 :]):
        return None
    is_one_quoted_cell = quoted and k == len(header) - 1
    return None if is_one_quoted_cell else k


def _split_before_members(lines: pl.DataFrame, separator: str, members: int) -> pl.DataFrame:
    names = [str(k) for k in range(members + 1)]
    line = pl.col("0").cast(pl.String).str.strip_chars_end(separator)
    cells = line.str.splitn(separator, len(names)).struct.rename_fields(names)
    rows = _stripped(lines.select("row", cells=cells).unnest("cells"), names)
    return rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))


class Lines:
    """The first lines of a text, from which its header is found."""

    def __init__(self, name: str, text: bytes, separator: str) -> None:
        self.text, self.cells = text, _first_lines(text, separator)
        if not self.cells:
            raise HypertempoError(f"{name} has no rows, only comments or empty cells.")
        self.width = max(statistics.multimode(map(len, self.cells.values())))
        check_size(self.width, MAX_COLUMNS, f"The number of columns of {name}", "Give each contact a row.")
        rows = [row for row in self.cells.values() if len(row) == self.width]
        below_titles = rows[len(rows) // 2 :][:10]
        self.kinds = [column_kind(list(filter(None, column))) for column in zip(*below_titles, strict=True)]
        self.numeric = [k for k, kind in enumerate(self.kinds) if kind in NUMBERS | DATES]

    def others(self, cells: list[str]) -> set[str]:
        """The cells of all other lines."""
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


def _find_header(name: str, lines: Lines, comments: list[list[str]], columns: Columns) -> tuple[list[str] | None, int]:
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
