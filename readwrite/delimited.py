"""Text as a table: its separator, comments, title and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import check_memory
from hypertempo.readwrite.assembly import Request
from hypertempo.readwrite.columns import entries
from hypertempo.readwrite.headers import named_roles
from hypertempo.readwrite.layout import (
    SAMPLE_LINES,
    Lines,
    find_header,
    first_data_line,
    is_matrix,
    may_be_no_row,
    numbers_its_rows,
)
from hypertempo.readwrite.preamble import MAX_COMMENT_LINES, Preamble
from hypertempo.readwrite.sources import File
from hypertempo.readwrite.tables import Part, Table

MAX_COLUMNS = 1000
BYTES_A_ROW = 90  # at the peak of building a record
BLOCK_BYTES = 2**22
FIRST_BLOCK_BYTES = 2**17  # it is also read for the sample
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_ERROR_CELL = rb"#(?:N/A|[A-Z/0]+[!?])"  # as a spreadsheet saves a failed formula
_ROW = re.compile(rb"""(?=\S)(?:(?<![^\n,;|\t ])"(?:[^"]++|"")*+"|[^\n"]++|")++""")  # quotes may hold line breaks
_SEVERAL_NUMBERS = re.compile(r"(?!\d{1,3}( \d{3})+([.,]\d+)?$)[\d.]+( +[\d.]+)+")
_CONVERT = "Load it with networkx.{}, and save the graph with networkx.write_edgelist."
_OTHER_FORMATS = {
    rb"\s*<(!doctype|html)": "a web page, not a table. If it is a download, fetch it again.",
    rb"\s*<(\?xml|graphml|gexf)": f"XML, not a table. {_CONVERT.format('read_graphml or read_gexf')}",
    rb"(.*\n){,5}\*vertices\s": f"a Pajek file. {_CONVERT.format('read_pajek')}",
    rb"(.*\n){,5}graph\s*\[": f"a GML file. {_CONVERT.format('read_gml')}",
    rb'"# hypertempo"': "a saved record whose # lines were put in quotes. Remove the quotes from those lines.",
    rb"% bip\b": "bipartite, so one number stands for two nodes. Give the two sides labels that differ.",
}


def text_table(file: File, request: Request) -> Table:
    """Split a text file into cells."""
    text, notes, given = file.take_text(request.encoding), request.notes, entries(request.columns)
    for start, problem in _OTHER_FORMATS.items():
        if re.match(start, text[:10_000], re.I):
            raise HypertempoError(f"{file.name} is {problem}")
    if text.startswith(b"%%MatrixMarket matrix coordinate"):
        text = re.sub(rb"(?m)^(?=[ \t]*\d)", b"% ", text, count=1)  # the line with the matrix's size
    text, comments = _without_comments(text, file.name)
    preamble = Preamble.parse(comments, file.name)
    text = _without_networkx_marks(text)
    separator = _separator([line for _, line in _first_lines(text)])
    if separator == " ":
        text = _single_spaced(re.sub(rb"[ \t]#[ \t].*", b"", text) if b"#" in text and b'"' not in text else text)
    elif b'"' in text:
        text = _tightly_quoted(text, re.escape(separator.encode()))
    lines = {number: _cells(line, separator) for number, line in _first_lines(text)}
    lines = {number: cells for number, cells in lines.items() if any(cells)}
    if not lines:
        raise HypertempoError(f"{file.name} has no rows, only comments or empty cells.")
    width = _usual([len(cells) for cells in lines.values()])
    if width > MAX_COLUMNS:
        raise LimitError(f"{file.name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Give a contact a row.")
    if not given and is_matrix(list(lines.values())):
        problem = _CONVERT.format("from_numpy_array or from_pandas_adjacency")
        raise HypertempoError(f"{file.name} looks like an adjacency matrix, and a row must be a link. {problem}")
    first = first_data_line(lines, width, file.name)
    if (named := _named_line(lines, given)) is not None and named >= first:
        first = named + 1
    above = [cells for number, cells in lines.items() if number < first]
    rows, body = list(lines.values())[len(above) :], _offset(text, first)
    comments = [] if preamble else comments
    has_row_names = numbers_its_rows(rows, quoted=text.startswith(b'"', body))
    commented = [_cells(line, separator) for line in comments[-SAMPLE_LINES:]]
    header = find_header(above, commented, width, has_row_names=has_row_names)
    count = text.count(b"\n", body) + 1
    if rows and not (header or given):
        filled = count - 1 + (not text.endswith(b"\n"))
        if doubt := may_be_no_row(rows, filled, memoryview(text)[_offset(text, first + 1) :]):
            raise HypertempoError(
                f"{file.name}, line {first + 1}: {separator.join(rows[0])!r:.80} may be {doubt}. If so, start the "
                "line with #. If it is a row like the others, give the role of each column, as in columns='i,j'."
            )
    if skipped := len(above) - bool(header and above) + len(comments):
        notes.append(f"Title and comment lines skipped: {skipped:,}.")
    width = max(width, len(header or ()))
    notes.append(f"Cells are separated by {SEPARATORS[separator]}, {'under a' if header else 'with no'} header.")

    check_memory(BYTES_A_ROW * count, f"Reading {file.name}", "Split it by time, and read one part at a time.")
    quoted = _is_quoted(text, separator, first, file.name)

    members = _members_to_the_end(given, header, quoted)
    if members is not None:
        width, header = members + 1, header and (header + [""] * members)[: members + 1]

    def blocks() -> Iterator[pl.DataFrame]:
        for block in read_blocks(text, body, separator, width, quoted=quoted, to_the_end=members is not None):
            yield _without_header(block, header) if header and block["0"].dtype == pl.String else block

    def locate(row: int) -> str:
        return f"{file.name}, line {_line_of(row, text, separator, first)}"

    return Table(file.name, [Part(blocks, locate)], width, header, separator, preamble)


def read_blocks(
    text: bytes, start: int, separator: str, width: int, *, quoted: bool = False, to_the_end: bool = False
) -> Iterator[pl.DataFrame]:
    """The rows from byte `start` on that are not blank, as the blocks of a `Part`.

    With `to_the_end`, the last cell is all the rest of its line.
    """
    names = [str(k) for k in range(width + 1)]  # one more, to see the rows that are too long
    ragged = pl.col(names[-1]).is_not_null()
    if separator == " ":  # here a missing cell shifts the others
        ragged |= pl.col(names[-2]).is_null()
    row, size = 0, min(FIRST_BLOCK_BYTES, BLOCK_BYTES)
    while True:
        end = text.find(b"\n", start + size) + 1 or len(text)
        is_open = quoted and text.count(b'"', start, end) % 2
        while is_open:
            inside, end = end, text.find(b"\n", end) + 1 or len(text)
            is_open ^= text.count(b'"', inside, end) % 2
        lines = text[start:end]
        block = _split_lines(lines, separator, names) if to_the_end else _parsed(lines, separator, names, quoted)
        rows = block.lazy().with_row_index("row", row)
        padded = quoted or not lines.isascii() or any(x in lines for x in b" \t" if x != ord(separator))
        if (padded or to_the_end) and block["0"].dtype == pl.String:
            cells = pl.col(names).str.strip_chars()
            rows = rows.with_columns(pl.when(cells != "").then(cells))
        yield rows.filter(pl.any_horizontal(pl.col(names).is_not_null())).with_columns(ragged=ragged).collect()
        if end == len(text):
            return
        start, row, size = end, row + len(block), BLOCK_BYTES


def _parsed(lines: bytes, separator: str, names: list[str], quoted: bool) -> pl.DataFrame:
    return pl.read_csv(
        separator.join(names).encode() + b"\n" + lines,  # Polars takes the number of columns from the first line
        separator=separator,
        quote_char='"' if quoted else None,
        schema=dict.fromkeys(names, pl.Int64 if _only_ints(lines, separator) else pl.String),
        truncate_ragged_lines=True,
    )


def _split_lines(lines: bytes, separator: str, names: list[str]) -> pl.DataFrame:
    whole = _parsed(lines.replace(b'"', b""), "\0", names[:1], quoted=False).to_series().cast(pl.String)
    cells = whole.str.strip_chars_end(separator).str.splitn(separator, len(names) - 1).struct.rename_fields(names[:-1])
    return cells.struct.unnest().with_columns(pl.lit(None, pl.String).alias(names[-1]))


def _members_to_the_end(given: list[tuple[str, str]], header: list[str] | None, quoted: bool) -> int | None:
    """The column from which the rest of each line lists the members of a group, if there is one."""
    if given:
        return len(given) - 1 if given[-1] == ("members", "") else None
    k = named_roles(header or ()).get("members")
    return None if k is None or header is None or any(header[k + 1 :]) or (quoted and k == len(header) - 1) else k


def _named_line(lines: Lines, given: list[tuple[str, str]]) -> int | None:
    """The line with the names that `columns=` uses, which is the header whatever it looks like."""
    names = {title for _, title in given if title}
    return next((k for k, cells in lines.items() if names and names <= set(map(str.lower, cells))), None)


def _only_ints(text: bytes, separator: str) -> bool:
    """Whether every cell is a whole number that would be printed just so again. These parse far faster than text."""
    if any(part.translate(None, b"0123456789\n" + separator.encode()) for part in (text[:1000], text)):
        return False
    for codes in _pieces(b"\n" + text, overlap=18):
        digit = codes - ord("0") < 10
        if np.any(~digit[:-2] & (codes[1:-1] == ord("0")) & digit[2:]):
            return False
        for shift in (1, 2, 4, 8, 3):  # leaves the starts of 19 digits in a row, which may overflow
            digit = digit[shift:] & digit[:-shift]
        if digit.any():
            return False
    return True


def _pieces(text: bytes, overlap: int) -> Iterator[np.ndarray]:
    """The bytes as arrays that fit the processor's cache."""
    codes = np.frombuffer(text, np.uint8)
    return (codes[first : first + 2**16 + overlap] for first in range(0, len(codes), 2**16))


def _without_header(block: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """Files that were joined end to end repeat it."""
    return block.filter(~pl.all_horizontal(pl.col(str(k)).eq_missing(x or None) for k, x in enumerate(header)))


def _without_comments(text: bytes, name: str) -> tuple[bytes, list[str]]:
    """Empty the comment lines, so that the others keep their numbers."""
    if not (text.startswith(b"sep=") or b"#" in text or b"%" in text):
        return text, []
    # Where labels such as #topic fill other columns too, only "# " starts a comment.
    tags = re.search(rb"[^#%\s][,;|\t ]+[#%]\w", re.sub(rb"(?m)^[#%]+\s.*", b"", text[:100_000]))
    rest = rb"(?:[ \t].*|$)" if tags else rb".*"
    comment, text = re.compile(rb"(?m)\n(sep=.$|(?!%s)[#%%]+%s)" % (_ERROR_CELL, rest)), b"\n" + text
    comments = [line[1].decode() for line in islice(comment.finditer(text), MAX_COMMENT_LINES + 1)]
    if len(comments) > MAX_COMMENT_LINES:
        raise LimitError(f"{name} has more comment lines than the limit of {MAX_COMMENT_LINES:,}. Remove them.")
    text = comment.sub(b"\n", text)
    return text[1:], comments


def _without_networkx_marks(text: bytes) -> bytes:
    """networkx writes a dict after each link, of which only a time matters, and leaves the spaces in tuples."""
    line = text[:10_000].strip().partition(b"\n")[0]
    if found := re.fullmatch(rb"[^{}\"]+?([ \t,;])\{('.*)?\}", line):
        text = re.sub(rb"(?m)\{[^{\n]*'(?:t|time|timestamp)': (?:np\.\w+\()?([-+.\de]+)[,)}].*$", rb"\1", text)
        text = re.sub(rb"%s\{.*" % found[1], b"", text)
    return re.sub(rb"\) ", b")\t", text) if re.match(rb"\([^()]*\) \([^()]*\)", line) else text


def _first_lines(text: bytes) -> Iterator[tuple[int, str]]:
    number, seen = 0, 0
    for match in islice(_ROW.finditer(text), SAMPLE_LINES):
        number += text.count(b"\n", seen, match.start())
        seen = text.rfind(b"\n", 0, match.start()) + 1
        yield number, text[seen : min(match.end(), seen + 100_000)].decode(errors="ignore")


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator), [""])]


def _usual(widths: list[int]) -> int:
    return max(Counter(widths).items(), key=lambda item: (item[1], item[0]), default=(0, 0))[0]


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines alike and leaves no cells such as "1 2". Spaces come last."""

    def alike(separator: str) -> int:
        rows = (_cells(line, separator) for line in lines if separator in line)
        widths = [len(row) for row in rows if len(row) > 1 and not any(map(_SEVERAL_NUMBERS.fullmatch, row))]
        return widths.count(_usual(widths)) if 2 * len(widths) >= len(lines) else 0

    best = max(list(SEPARATORS)[:-1], key=alike)
    return best if alike(best) and any(best in line for line in lines[len(lines) // 2 :]) else " "


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    if not text.isascii():
        text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    while _follows_a_gap(text):
        text = text.replace(b"  ", b" ").replace(b"\n ", b"\n")
    return text.removeprefix(b" ")


def _follows_a_gap(text: bytes) -> bool:
    """Whether a space follows another or a line break. In text so full of spaces, `in` takes far longer."""
    return any(np.any((x[1:] == ord(" ")) & ((x[:-1] == ord(" ")) | (x[:-1] == ord("\n")))) for x in _pieces(text, 1))


def _tightly_quoted(text: bytes, edge: bytes) -> bytes:
    """Drop the spaces that people type around a quoted cell."""
    if not re.search(rb'"(?: +[\n%s]|(?<= "))' % edge, text):
        return text
    return re.sub(rb'(?<![^\n%s]) *("(?:[^"]++|"")*+") *(?![^\n%s])' % (edge, edge), rb"\1", text)


def _quoted_cell(separator: str) -> re.Pattern[bytes]:
    return re.compile(rb'"(?<![^\n%s]")(?:[^"]++|"")*+"' % re.escape(separator.encode()))


def _line_of(row: int, text: bytes, separator: str, first: int) -> int:
    """The line on which a row starts. A quoted cell before it may span several."""
    line, seen, reached = first + row, _offset(text, first), first
    for cell in _quoted_cell(separator).finditer(text, seen):
        reached += text.count(b"\n", seen, cell.start())
        if reached >= line:
            break
        line, seen = line + cell[0].count(b"\n"), cell.start()
    return line + 1


def _is_quoted(text: bytes, separator: str, first: int, name: str) -> bool:
    """Whether quotes enclose cells. If so, any other quote would make one cell of several rows."""
    start, opening = _offset(text, first), (b'\n"', separator.encode() + b'"')
    if b'"' not in text or not (text.startswith(b'"', start) or any(text.find(mark, start) >= 0 for mark in opening)):
        return False
    edge = re.escape(separator.encode())
    well_quoted = re.compile(rb'(?:[^"]++|"(?<![^\n%s]")(?:[^"]++|"")*+"(?=[\n%s]|$))*+' % (edge, edge))
    if (end := well_quoted.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        line = text.count(b"\n", 0, end) + 1
        raise HypertempoError(
            f'{name}, line {line}: a quote is out of place. Quote whole cells, with "" for a " inside.'
        )
    return True


def _offset(text: bytes, line: int) -> int:
    return sum(map(len, islice(io.BytesIO(text), line)))
