"""The one protocol of results that are tables: a frame, a dict, text and HTML. `ht.latex` typesets them."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import polars as pl

Cells = Sequence[Sequence[str]]  # the first row is the header


class Table(ABC):
    """A result with rows. A subclass gives its `columns`, and every form follows from them."""

    formats: ClassVar[Mapping[str, str]] = {}  # the format of a column of floats, where it is not ".4g"

    @abstractmethod
    def columns(self) -> Mapping[str, Sequence[Any]]:
        """Each column by name. A value is text, a number, an `Estimate`, or None where there is none."""

    def caption(self) -> str:
        return ""

    def footnotes(self) -> Sequence[str]:
        return ()

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame. The errors of a column of estimates are in the one whose name adds ``_error``."""
        import polars as pl

        flat: dict[str, Sequence[Any]] = {}
        for name, column in self.columns().items():
            if any(map(_is_estimate, column)):
                flat[name] = [None if x is None else float(x) for x in column]
                flat[f"{name}_error"] = [float(x.error) if _is_estimate(x) else None for x in column]
            else:
                flat[name] = column
        return pl.DataFrame(flat, strict=False)

    def table(self) -> pl.DataFrame:
        """The same as `to_frame`."""
        return self.to_frame()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        columns = self.columns()
        rows = [dict(zip(columns, map(_plain, row), strict=True)) for row in zip(*columns.values(), strict=True)]
        return {"title": self.caption(), "rows": rows, "notes": list(self.footnotes())}

    def cells(self) -> Cells:
        """The header and the rows as text."""
        columns = self.columns()
        texts = [[_text(x, self.formats.get(name, ".4g")) for x in column] for name, column in columns.items()]
        return [[name.replace("_", " ") for name in columns], *zip(*texts, strict=True)]

    def __repr__(self) -> str:
        return text_table(self.cells(), self.caption(), self.footnotes())

    def __str__(self) -> str:
        """The same text, with what the console cannot show spelt out."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return repr(self).encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        header, *rows = self.cells()
        body = "".join(_html_row("td", row) for row in rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.footnotes())
        # The classes keep MathJax from typesetting a label that holds dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.caption())}</b></p>'
            f"<table><thead>{_html_row('th', header)}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_table(cells: Cells, caption: str = "", footnotes: Sequence[str] = ()) -> str:
    """Aligned columns. Nothing is cut to the terminal's width, so no digit is lost."""
    header, *rows = ([printable(cell) for cell in row] for row in cells)
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, rule, *rows)]
    return "\n".join(line for line in (printable(caption), *lines, *map(printable, footnotes)) if line)


def _html_row(tag: str, row: Sequence[str]) -> str:
    cells = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
    return f"<tr>{cells}</tr>"


def _is_estimate(value: Any) -> bool:
    from hypertempo.core.estimate import Estimate  # here, so that ``hypertempo --help`` loads no NumPy

    return isinstance(value, Estimate)


def _plain(value: Any) -> Any:
    if _is_estimate(value):
        return value.to_dict()
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    if isinstance(value, Integral):
        return int(value)
    return float(value) if math.isfinite(value) else None


def _text(value: Any, spec: str) -> str:
    if value is None:
        return ""
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, Integral):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    return value.rounded() if _is_estimate(value) else format(value, spec)
