"""Text, tables and whole documents in LaTeX."""

import re
import unicodedata

from hypertempo.core.tables import Cells, printable

ROWS_PER_TABLE = 40  # a tabular cannot run over a page

ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # they would join the preceding \\, ! or ?
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≈": r"$\approx$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "⟨": r"$\langle$",
    "⟩": r"$\rangle$",
    "λ": r"$\lambda$",
    "Δ": r"$\Delta$",
    "²": "$^2$",
    **{character: character for character in "ßæÆœŒøØłŁ–—‘’“”"},
}
GREEK = "αβγδεζηθικμνξπρστυφχψω"  # LaTeX calls these by their Unicode names
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ACCENT_COMMANDS = dict(zip(ACCENTS, "`'^~=u.\"rHvc", strict=True))

NUMBER = r"[-+]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?%?"
NUMERIC = re.compile(rf"{NUMBER}(?: ± {NUMBER})?", re.ASCII)


def escape(text: str) -> str:
    """`text` as LaTeX that prints it. A character that pdfLaTeX has no glyph for is shown by its code."""
    return re.sub("-(?=-)", "-{}", "".join(map(_character, unicodedata.normalize("NFC", printable(text)))))


def _character(character: str) -> str:
    if character in ESCAPES or character.isascii():
        return ESCAPES.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENT_COMMANDS:
        return f"\\{ACCENT_COMMANDS[marks[0]]}{{{letter}}}"
    if character in GREEK:
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def number_math(text: str) -> str:
    """A number, or a number ± its error, as math."""
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text)
    words = {"±": r"\pm", "%": r"\%", ",": "{,}", "nan": r"\text{undefined}", "inf": r"\infty"}
    return re.sub("|".join(words), lambda found: words[found[0]], text)


def booktabs(table: Cells, title: str = "", footer: str = "") -> str:
    """A table whose first row is the header. It shrinks if it is wider than the column."""
    header, *rows = table
    numeric = [all(not row[j] or NUMERIC.fullmatch(row[j]) for row in rows) for j in range(len(header))]
    cells = [[_cell(*each) for each in zip(row, numeric, strict=True)] for row in rows]
    lines = []
    if title:
        lines.append(rf"\textbf{{{escape(title)}}}\par\smallskip")
    for start in range(0, max(len(cells), 1), ROWS_PER_TABLE):
        lines += [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('lr'[right] for right in numeric)}}}",
            r"\toprule",
            " & ".join(map(escape, header)) + r" \\",
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in cells[start : start + ROWS_PER_TABLE]),
            r"\bottomrule",
            r"\end{tabular}}\par\smallskip",
        ]
    if footer:
        lines.append(rf"{{\small {escape(footer)}}}")
    return "\n".join([r"\begin{center}", *lines, r"\end{center}"])


def _cell(text: str, is_number: bool) -> str:
    return f"${number_math(text)}$" if is_number and text else escape(text)


def document(body: str, column: float) -> str:
    """A file that pdfLaTeX compiles, with a text width of `column` points."""
    return "\n".join(
        [
            r"\documentclass{article}",
            r"\usepackage{amsmath,amssymb,booktabs,graphicx}",
            rf"\usepackage[textwidth={column:g}pt,vmargin=2.5cm]{{geometry}}",
            r"\begin{document}",
            body,
            r"\end{document}",
        ]
    )
