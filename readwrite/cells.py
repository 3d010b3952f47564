"""Stage 2: text as a table of cells, without its comments and titles."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_size
from hypertempo.readwrite.header import Lines, find_header
from hypertempo.readwrite.names import entries, named_roles
from hypertempo.readwrite.request import Request
from hypertempo.readwrite.stored import parse_preamble
from hypertempo.readwrite.tables import Table

MAX_COLUMNS = 1000  # a question could not show more
SAMPLE_LINES = 100
BLOCK_BYTES = 2**22  # parsed at once, so that the text is not copied whole
BYTES_A_CELL, BYTES_A_ROW = 16, 70
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_QUOTED = rb'"(?:[^"]++|"")*+"'
_LINE = re.compile(rb'(?=\S)(?:(?<![^\n,;|\t ])%s|[^\n"]++|")++' % _QUOTED)  # a quoted cell may hold line breaks
_SEVERAL_NUMBERS = re.compile(r"(?!\d{1,3}( \d{3})+([.,]\d+)?$)[\d.]+( +[\d.]+)+")  # but 1 500 is one
_ERROR_CELL = rb"#(?:N/A|[A-Z/0]+[!?])"  # as a spreadsheet saves a failed formula


def text_table(name: str, text: bytes, request: Request) -> Table:
    """Split UTF-8 text into cells."""
    text, comments = _without_comments(text)
    text, marked = _without_marks(text, comments)
    separator = _separator([line for _, line in _first_lines(text)])
    text = _tidied(text, separator)
    lines = {number: cells for number, line in _first_lines(text) if any(cells := _cells(line, separator))}
    if not lines:
        raise HypertempoError(f"{name} has no rows, only comments or empty cells.")
    width = max(Counter(map(len, lines.values())).items(), key=lambda item: item[::-1])[0]
    check_size(width, MAX_COLUMNS, f"The number of columns of {name}", "Give each contact a row.")

    stated = parse_preamble(comments, name)
    remarks = [_cells(line.lstrip("#% "), separator) for line in comments[-SAMPLE_LINES:] if not stated]
    header, first = find_header(name, Lines(lines, width, text), remarks, request.columns)
    if marked and not header:
        header = marked.get(width) or ["i", "j", *(f"column {k + 1}" for k in range(2, width))]
    width = max(width, len(header or ()))
    above = sum(number < first for number in lines)
    request.count("Title and comment lines skipped", max(above - bool(header), 0) + len(remarks))
    request.notes.append(
        f"Cells are separated by {SEPARATORS[separator]}, {'under a' if header else 'with no'} header."
    )

    start = sum(map(len, islice(io.BytesIO(text), first)))
    is_quoted = _is_quoted(name, text, start, separator)
    members = _members_to_the_end(request, header, is_quoted)
    if members is None:
        rows = split(name, text, separator, width, start=start, quoted=is_quoted)
    else:
        rows = _split_before_members(split(name, text[start:].replace(b'"', b""), "\0", 1), separator, members)
        header = header and [*header, *[""] * members][: members + 1]
    if header and (rows["0"] == header[0]).any():  # files that were joined end to end repeat it
        rows = rows.filter(~pl.all_horizontal(pl.col(str(k)).eq_missing(x or None) for k, x in enumerate(header)))
    return Table(name, rows, header, lambda row: f"{name}, line {first + row + 1}", separator, stated)


def split(name: str, text: bytes, separator: str, width: int, *, start: int = 0, quoted: bool = False) -> pl.DataFrame:
    """The rows from byte `start` on that are not blank. "row" counts lines, and "ragged" marks the wrong width."""
    needed = 2 * len(text) + text.count(b"\n") * (BYTES_A_ROW + BYTES_A_CELL * width)
    check_memory(needed, f"Reading {name}", "Split it by time, and read one part at a time.")
    names = [str(k) for k in range(width + 1)]  # one more, to see the rows that are too long
    ragged = pl.col(names[-1]).is_not_null()
    if separator == " ":  # here a missing cell shifts the others
        ragged |= pl.col(names[-2]).is_null()
    blocks: list[pl.DataFrame] = []
    line = 0
    while start < len(text) or not blocks:
        end = len(text) if quoted else text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        try:
            rows = _parsed(text[start:end], separator, names, quoted=quoted)
        except pl.exceptions.PolarsError as error:
            raise HypertempoError(f"{name} cannot be read as a table: {str(error).splitlines()[0]}") from error
        filled = rows.lazy().filter(pl.any_horizontal(pl.col(names).is_not_null()))
        blocks.append(filled.select(*names[:-1], pl.col("row") + line, ragged=ragged).collect())
        start, line = end, line + len(rows)
    return pl.concat(blocks)


def _parsed(block: bytes, separator: str, names: list[str], *, quoted: bool) -> pl.DataFrame:
    rows = pl.read_csv(
        separator.join(names).encode() + b"\n" + block,  # Polars takes the number of columns from the first line
        separator=separator,
        quote_char='"' if quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
        row_index_name="row",
    )
    if quoted:
        breaks = pl.sum_horizontal(pl.col(names).str.count_matches("\n", literal=True))
        rows = rows.with_columns(pl.col("row") + breaks.cum_sum() - breaks)
    if quoted or not block.isascii() or any(space in block for space in b" \t" if space != ord(separator)):
        return _stripped(rows, names)
    return rows


def _stripped(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    cells = pl.col(names)
    return rows.with_columns(cells.str.strip_chars()).with_columns(pl.when(cells != "").then(cells))


def _without_comments(text: bytes) -> tuple[bytes, list[str]]:
    """Empty the comment lines, so that the others keep their numbers."""
    if not (text.startswith(b"sep=") or b"#" in text or b"%" in text):
        return text, []
    # Where labels such as #topic fill other columns too, only "# " starts a comment.
    has_tags = re.search(rb"[^#%\s][,;|\t ]+[#%]\w", re.sub(rb"(?m)^[#%]+\s.*", b"", text[:100_000]))
    rest = rb"(?:[ \t].*|$)" if has_tags else rb".*"
    comment = re.compile(rb"(?m)\n(sep=.$|(?!%s)[#%%]+%s)" % (_ERROR_CELL, rest))
    pieces = comment.split(b"\n" + text)
    return b"\n".join(pieces[::2])[1:], [line.decode() for line in pieces[1::2]]


def _without_marks(text: bytes, comments: list[str]) -> tuple[bytes, dict[int, list[str]]]:
    """Plain rows, and for each width the header that the marks of KONECT or networkx stand for."""
    if comments and re.match(r"% a?sym \w+", comments[0]):
        return text, {4: ["i", "j", "weight", "t"]}
    line, headers = text[:10_000].strip().partition(b"\n")[0], {}
    if found := re.fullmatch(rb"[^{}\"]+?([ \t,;])\{('.*)?\}", line):  # a dict, of which only a time matters
        text = re.sub(rb"(?m)\{[^{\n]*'(?:t|time|timestamp)': (?:np\.\w+\()?([-+.\de]+)[,)}].*$", rb"\1", text)
        text, headers = re.sub(rb"%s\{.*" % found[1], b"", text), {3: ["i", "j", "t"]}
    if re.match(rb"\([^()]*\) \([^()]*\)", line):  # tuples keep their spaces
        text = text.replace(b") ", b")\t")
    return text, headers


def _first_lines(text: bytes) -> list[tuple[int, str]]:
    """The first lines that are not blank, with their numbers."""
    lines, number, start = [], 0, 0
    for match in islice(_LINE.finditer(text), SAMPLE_LINES):
        number += text.count(b"\n", start, match.start())
        start = text.rfind(b"\n", 0, match.start()) + 1
        lines.append((number, text[start : min(match.end(), start + 100_000)].decode(errors="ignore")))
    return lines


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator), [""])]


def _separator(lines: list[str]) -> str:
    """The mark that splits most lines and leaves no cell such as "1 2", or else the space."""

    def lines_split(mark: str) -> int:
        rows = (_cells(line, mark) for line in lines if mark in line)
        return sum(len(cells) > 1 and not any(map(_SEVERAL_NUMBERS.fullmatch, cells)) for cells in rows)

    counts = {mark: lines_split(mark) for mark in "\t;,|"}
    mark = max(counts, key=counts.__getitem__)
    is_in_rows = any(mark in line for line in lines[len(lines) // 2 :])  # and not in titles alone
    return mark if is_in_rows and 2 * counts[mark] >= len(lines) else " "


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


def _members_to_the_end(request: Request, header: list[str] | None, is_quoted: bool) -> int | None:
    """The column from which the rest of each line lists the members of a group, if there is one."""
    if given := entries(request.columns):
        return len(given) - 1 if given[-1].role == "members" and not given[-1].title else None
    k = named_roles(header or ()).get("members")
    if header is None or k is None or any(header[k + 1 :]) or (is_quoted and k == len(header) - 1):
        return None
    return k


def _split_before_members(lines: pl.DataFrame, separator: str, members: int) -> pl.DataFrame:
    names = [str(k) for k in range(members + 1)]
    cells = pl.col("0").str.strip_chars_end(separator).str.splitn(separator, len(names)).struct.rename_fields(names)
    rows = _stripped(lines.select("row", cells=cells).unnest("cells"), names)
    return rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
