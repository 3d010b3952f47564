"""Tables of text for terminals and notebooks. The first row is the header."""

from collections.abc import Sequence
from html import escape

Table = Sequence[Sequence[str]]


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_table(table: Table, title: str = "", footer: str = "") -> str:
    """Aligned columns. Nothing is cut to the terminal's width, so no digit is lost."""
    header, *rows = ([printable(cell) for cell in row] for row in table)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, rule, *rows)]
    return "\n".join(line for line in (printable(title), *lines, printable(footer)) if line)


def html_table(table: Table, title: str = "", footer: str = "") -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        return "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)

    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in table[1:])
    # The classes keep MathJax from typesetting a label that holds dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p><table>'
        f"<thead><tr>{cells('th', table[0])}</tr></thead><tbody>{body}</tbody></table><p>{escape(footer)}</p></div>"
    )
