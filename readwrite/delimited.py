"""Text as a table: its separator, comments, title and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.readwrite.headers import named_roles
from hypertempo.readwrite.preamble import MARKER, Preamble
from hypertempo.readwrite.sources import File
from hypertempo.readwrite.tables import Table

MAX_COLUMNS = 1000
SAMPLE_LINES = 200
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

# A number, date or time of day: what a header does not hold.
_VALUE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/' TZeE]*([AP]M|UTC)?|.*\d:\d\d.*|\d+[- ][A-Za-z]{3}[- ]\d+")
_SEVERAL_NUMBERS = re.compile(r"(?!\d{1,3}( \d{3})+([.,]\d+)?$)[\d.]+( +[\d.]+)+")


def text_table(file: File, encoding: str, notes: list[str]) -> Table:
    """Split a text file into cells. The file's bytes are released, since the table holds its own."""
    text, file.data = file.text(encoding).encode(), b""
    text, comments = _without_comments(text)
    written = re.match(f"{MARKER}([,;\t])", comments[0]) if comments else None
    separator = written[1] if written else _separator([line for _, line in _first_lines(text)])
    if separator == " ":
        text = _single_spaced(text)
    lines = {number: _cells(line, separator) for number, line in _first_lines(text)}
    lines = {number: cells for number, cells in lines.items() if any(cells)}
    if not lines:
        raise HypertempoError(f"{file.name} has no rows, only comments or empty cells.")
    width = _usual([len(cells) for cells in lines.values()])
    if width > MAX_COLUMNS:
        raise LimitError(f"{file.name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Give a contact a row.")
    remarks, preamble = [_cells(line, separator) for line in comments], None
    if remarks and remarks[0][0] == MARKER:
        preamble, first, header = Preamble.parse(remarks, file.name), min(lines) + 1, lines[min(lines)]
    else:
        first = _first_data_line(lines, width, file.name)
        above = [cells for number, cells in lines.items() if number < first]
        header = _header(above, remarks, width, counted=lines[first][0] in ("0", "1"))
        if skipped := len(above) - bool(header and above) + len(comments):
            notes.append(f"Title and comment lines skipped: {skipped:,}.")
    width = max(width, len(header or ()))
    notes.append(f"Cells are separated by {SEPARATORS[separator]}, {'under a' if header else 'with no'} header.")

    def locate(row: int) -> str:
        return f"{file.name}, line {next(islice(_row_lines(text, separator, first), row, None))}"

    if b'"' in text:
        _check_quotes(text, separator, first, file.name)
    return Table(file.name, _rows(text, separator, first, width, header), width, header, locate, separator, preamble)


def _rows(text: bytes, separator: str, first: int, width: int, header: list[str] | None) -> pl.LazyFrame:
    names = [str(k) for k in range(width + 1)]  # one more, to see the rows that are too long
    # Polars takes the number of columns from the first line, so it is given one that has them all.
    body = io.BytesIO(text)
    start = sum(map(len, islice(body, first)))
    rows = pl.scan_csv(
        b"".join((separator.join(names).encode(), b"\n", memoryview(text)[start:])),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    ).with_row_index("row")
    rows = rows.with_columns(pl.col(names).str.strip_chars().replace("", None))
    rows = rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
    if header:  # files that were joined end to end repeat it
        rows = rows.filter(~pl.all_horizontal(pl.col(str(k)).eq_missing(x or None) for k, x in enumerate(header)))
    ragged = pl.col(names[-1]).is_not_null()
    if separator == " ":  # here a missing cell shifts the others
        ragged |= pl.col(names[-2]).is_null()
    return rows.with_columns(ragged=ragged).drop(names[-1])


def _without_comments(text: bytes) -> tuple[bytes, list[str]]:
    """Empty the comment lines, so that the others keep their numbers."""
    if not any(text.startswith(mark) or b"\n" + mark in text for mark in (b"#", b"%", b"sep=")):
        return text, []
    # Where labels such as #topic fill other columns too, only "# " starts a comment.
    tags = re.search(rb"[^#%\s][,;|\t ]+[#%]\w", re.sub(rb"(?m)^[#%]+\s.*", b"", text[:100_000]))
    comment = re.compile(rb"(?m)^(?:sep=.$|[#%]+" + (rb"(?:[ \t].*|$))" if tags else rb".*)"))
    return comment.sub(b"", text), [line.decode() for line in comment.findall(text)]


def _first_lines(text: bytes) -> Iterator[tuple[int, str]]:
    number, seen = 0, 0
    for match in islice(re.finditer(rb"\S[^\n]*", text), SAMPLE_LINES):
        number += text.count(b"\n", seen, match.start())
        seen = text.rfind(b"\n", 0, match.start()) + 1
        yield number, text[seen : min(match.end(), seen + 100_000)].decode(errors="ignore")


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator))]


def _usual(widths: list[int]) -> int:
    return max(Counter(widths).items(), key=lambda item: (item[1], item[0]), default=(0, 0))[0]


def _separator(lines: list[str]) -> str:
    """The first separator that splits most lines, and leaves no cells such as "1 2"."""
    for separator in SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        split = [row for row in rows if len(row) > 1 and not any(map(_SEVERAL_NUMBERS.fullmatch, row))]
        if 2 * len(split) > len(rows) or (split and split[-1] is rows[-1] and 2 * len(split) == len(rows)):
            return separator
    return " "


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ").replace("\N{NO-BREAK SPACE}".encode(), b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").removeprefix(b" ")


def _first_data_line(lines: dict[int, list[str]], width: int, name: str) -> int:
    """The first line that is not a title or header. A broken row counts as data, so that it is reported."""
    body = [cells for cells in lines.values() if len(cells) == width]
    body = body[len(body) // 2 :]
    numeric = [k for k in range(width) if all(_VALUE.fullmatch(cells[k]) for cells in body if cells[k])]
    numeric = [k for k in numeric if any(cells[k] for cells in body)]
    for number, cells in lines.items():
        values = [bool(_VALUE.fullmatch(cell)) for cell in cells]
        filled = sum(map(bool, cells))
        if cells == ["", *map(str, range(width - 1))] and width > 3:  # how pandas heads unnamed columns
            continue
        if 2 * sum(values) > filled:
            return number
        like_body = any(values[k] for k in numeric if k < len(cells)) if numeric else "i" not in named_roles(cells)
        if len(cells) == width and filled > 1 and like_body:
            return number
    if not numeric and len(body[-1]) > 1:
        raise HypertempoError(f"{name} has a header but no rows.")
    raise HypertempoError(f"{name} is not a table of contacts. Each row needs two nodes, as in '20 Ann Bob'.")


def _header(above: list[list[str]], comments: list[list[str]], width: int, *, counted: bool) -> list[str] | None:
    """The line above the data that names its columns best. A comment must name the nodes to count."""
    uncommented = [[cell for cell in (cells[0].lstrip("#% "), *cells[1:]) if cell] for cells in comments[:SAMPLE_LINES]]
    lines = [cells for cells in uncommented if len(cells) == width and "i" in named_roles(cells) and not above]
    for cells in above:
        if len(cells) == width - 1 and counted and "i" in named_roles(cells):  # R leaves its row names unnamed
            cells = ["", *cells]
        if (len(cells) == width and sum(map(bool, cells)) > 1) or "i" in named_roles(cells):
            lines.append(cells)
    return max(reversed(lines), key=lambda cells: len(named_roles(cells)), default=None)


def _row_lines(text: bytes, separator: str, first: int) -> Iterator[int]:
    """The line on which each row starts. A quoted cell can span several."""
    lines = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), first, None)
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if b'"' in text else csv.QUOTE_NONE)
    while True:
        yield first + reader.line_num + 1
        next(reader, None)


def _check_quotes(text: bytes, separator: str, first: int, name: str) -> None:
    """An open quote would swallow the rows after it."""
    if (text.count(b'"') - sum(line.count(b'"') for line in islice(io.BytesIO(text), first))) % 2:
        lines = islice(enumerate(io.BytesIO(text), 1), first, None)
        number = next(number for number, line in lines if line.count(b'"') % 2)
        raise HypertempoError(f'{name}, line {number}: a quote is not closed. Inside a quoted cell, write " as "".')
