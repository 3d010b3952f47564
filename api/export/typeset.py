"""Any result as LaTeX."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_size
from hypertempo.core.tables import Table
from hypertempo.export import widths
from hypertempo.export.cases import Equation, generic_case
from hypertempo.export.equations import condition_pieces, display
from hypertempo.export.markup import booktabs, document, escape, number_math
from hypertempo.export.printers import TALL, Name, formula_latex
from hypertempo.theory.pithon.law import StationaryLaw, state_names

NARROWEST_COLUMN = 200
READABLE_CELLS = 100_000
DRAWN_MATRIX_ROWS = 32  # a larger matrix is listed entry by entry
LISTED_STATES = 30


def latex(
    result: Any,
    name: str | None = None,
    *,
    width: float = 345,
    labels: Sequence[object] | None = None,
    inline: bool = False,
    standalone: bool = False,
) -> str:
    r"""A result as LaTeX, ready for the body of a paper.

    Long formulas are broken to the column, and their long or repeated factors are named. A formula with special
    exponents is given in its generic case, with the conditions beside it. The output needs
    the packages amsmath, and for tables booktabs and graphicx.

    Parameters
    ----------
    result
        An expression, equation, matrix, stationary law, `Estimate`, `Report`, Polars frame, or anything with a
        ``table()`` method. A list gives several in turn; a dict from left-hand sides to results aligns them.
    name : str, optional
        The left-hand side, in LaTeX math. For a table, its title in plain text.
    width : float
        The column's width in points, for 10 pt type: 345 in ``article``, 246 in a two-column journal.
    labels : sequence, optional
        Plain-text labels for a square matrix's rows and columns. A generator gets its states by default.
    inline : bool
        Give one formula or estimate as bare, unbroken math, to put between dollar signs.
    standalone : bool
        Give a whole document.

    Returns
    -------
    str

    Examples
    --------
    >>> print(ht.latex(theory.duration(ht.Pithon(nx.complete_graph(3)), order=2), r"\langle t \rangle"))
    \begin{equation*}
    \langle t \rangle = \frac{\tau}{3 \left(1 - \sigma\right)}
    \end{equation*}
    """
    if (width := positive_number("width", width)) < NARROWEST_COLUMN:
        raise HypertempoError(f"width is in points and must be at least {NARROWEST_COLUMN}, not {width:g}.")
    if inline:
        if (formula := _formula(result)) is None:
            raise HypertempoError(f"Only one formula or estimate can be inline, not a {type(result).__name__}.")
        _, formula, conditions, *_ = generic_case([], formula)
        body = " ".join([formula_latex(formula), *condition_pieces(conditions)])
        if name:
            body = f"{name} = {body}"
        return document(f"${body}$", width) if standalone else body
    blocks: list[Any] = []
    for is_table, run in groupby(_parts(result, name, width, labels), key=lambda part: isinstance(part, str)):
        parts: list[Any] = list(run)
        blocks += parts if is_table else [display(parts, width)]
    return document("\n".join(blocks), width) if standalone else "\n".join(blocks)


def _formula(result: Any) -> sp.Basic | None:
    """The result as a single piece of math, if it is one."""
    if isinstance(result, Estimate) and not np.ndim(result.value):
        return Name(number_math(result.rounded()))
    if isinstance(result, sp.Basic | sp.MatrixBase | Number) and not isinstance(result, bool):
        return sp.sympify(result, strict=True)
    return None


def _parts(result: Any, name: str | None, width: float, labels: Sequence[object] | None) -> Iterator[Equation | str]:
    """Equations, and tables that are already LaTeX."""
    if isinstance(result, StationaryLaw):
        for states, value in result.groups():
            yield Equation(_subscripted(name or r"\pi", states), value)
    elif isinstance(result, sp.MatrixBase | np.ndarray) or hasattr(result, "toarray"):
        yield _matrix(result, name, width, labels)
    elif isinstance(result, sp.Equality) and not name:
        yield generic_case([formula_latex(result.lhs)], result.rhs)
    elif (formula := _formula(result)) is not None:
        yield generic_case([name] if name else [], formula)
    elif isinstance(result, Estimate):
        values, errors = (np.ravel(x).tolist() for x in np.broadcast_arrays(result.value, result.error))
        rounded = [Estimate(value, error, "") for value, error in zip(values, errors, strict=True)]
        yield from _parts(rounded, name or "x", width, labels)
    elif isinstance(result, Table):
        yield booktabs(_cells(result.cells()), name or result.caption(), " ".join(result.footnotes()))
    elif hasattr(result, "table") or hasattr(result, "iter_rows"):
        yield booktabs(_cells(result.table() if hasattr(result, "table") else result), name or "")
    elif isinstance(result, Mapping):
        for key, value in result.items():
            yield from _parts(value, key if isinstance(key, str) else _side(name, key), width, labels)
    elif isinstance(result, list | tuple):
        for index, value in enumerate(result):
            yield from _parts(value, name and _side(name, index), width, labels)
    else:
        raise HypertempoError(
            f"A {type(result).__name__} has no LaTeX form. Pass a formula, matrix, stationary law, estimate or table."
        )


def _side(name: str | None, key: object) -> str:
    text = formula_latex(formula) if (formula := _formula(key)) is not None else rf"\text{{{escape(str(key))}}}"
    if not name:
        return text
    return f"{{{name}}}_{{{text}}}" if "_" in name else f"{name}_{{{text}}}"


def _subscripted(name: str, subscripts: Sequence[str]) -> list[str]:
    """The left-hand sides of equal entries, or the first few and how many there are."""
    sides = [f"{{{name}}}_{{{x}}}" if "_" in name else f"{name}_{{{x}}}" for x in subscripts]
    return sides if len(sides) <= LISTED_STATES else [*sides[:3], rf"\cdots \text{{ ({len(sides)} alike)}}"]


def _cells(table: Any) -> list[list[str]]:
    _check_size(table.height * table.width if hasattr(table, "iter_rows") else sum(map(len, table)))
    rows = [table.columns, *table.iter_rows()] if hasattr(table, "iter_rows") else table
    if not rows or not rows[0]:
        raise HypertempoError("The table has no columns, so there is nothing to typeset.")
    return [[_cell(value) for value in row] for row in rows]


def _cell(value: object) -> str:
    if isinstance(value, float):  # a whole number, such as a Unix time, keeps every digit
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else str(value)


def _check_size(cells: int) -> None:
    check_size(cells, READABLE_CELLS, "The number of entries to typeset", "Pass a part of it.")


def _matrix(matrix: Any, name: str | None, width: float, labels: Sequence[object] | None) -> Equation:
    """The matrix itself if it fits; else with its entries named; else a list of the entries that are not 0."""
    if not math.prod(matrix.shape):
        raise HypertempoError("The matrix is empty, so there is nothing to typeset.")
    if not isinstance(matrix, sp.MatrixBase):
        _check_size(math.prod(matrix.shape))
        matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        if matrix.ndim not in (1, 2):
            raise HypertempoError(f"An array of the shape {matrix.shape} is no matrix. Pass one or two dimensions.")
        matrix = sp.Matrix(matrix).applyfunc(lambda x: x.evalf(6) if x.is_Float and x else x or 0)
    entries = {(int(i), int(j)): entry for (i, j), entry in sorted(matrix.todok().items())}
    _check_size(len(entries))
    marks = _row_labels(matrix.shape, entries, labels)
    letter, name = ("Q", name or "Q") if marks and labels is None else ("M", name)
    whole = generic_case([], sp.Tuple(*entries.values()))

    def lay_out(values: sp.Tuple) -> Iterator[Equation]:
        naming_rules: list[Callable[[sp.Expr], bool]] = [lambda entry: False, widths.is_long, _is_not_trivial]
        placed = dict(zip(entries, values, strict=True))
        for needs_name in naming_rules if matrix.rows <= DRAWN_MATRIX_ROWS else ():
            long = filter(needs_name, dict.fromkeys(values))
            names = {entry: f"{'q' if letter == 'Q' else 'E'}_{{{i}}}" for i, entry in enumerate(long, 1)}
            array = _array({at: names.get(x) or formula_latex(x) for at, x in placed.items()}, matrix.shape, marks)
            if widths.width(f"{name or ''} = {array}") <= width:
                yield Equation([name] if name else [], Name(array), whole.conditions)
                yield from (Equation([side], entry) for entry, side in names.items())
                return
        rows, columns = (marks or list(map(str, range(size))) for size in matrix.shape)
        sides: dict[sp.Expr, list[str]] = {}
        for (i, j), entry in placed.items():
            sides.setdefault(entry, []).extend(_subscripted(name or letter, [f"{rows[i]},{columns[j]}"]))
        yield from (Equation(equal, entry, whole.conditions) for entry, equal in sides.items())
        if len(entries) < matrix.rows * matrix.cols:
            yield Equation(_subscripted(name or letter, ["i,j"]), Name(r"0 \quad \text{otherwise}"))

    return whole._replace(lay_out=lay_out)


def _is_not_trivial(entry: sp.Expr) -> bool:
    """Whether a name would be a help, as it is not for k - 1."""
    size = widths.width(formula_latex(entry))
    return size > 30 or (size > 15 and (entry.is_number or sp.count_ops(entry) > 1))


def _row_labels(
    shape: tuple[int, int], entries: Mapping[tuple[int, int], Any], labels: Sequence[object] | None
) -> list[str]:
    """The labels of a matrix: those given, or the bit strings if it is a generator of single flips."""
    if labels is not None:
        if shape != (len(labels), len(labels)):
            raise HypertempoError(
                f"There are {len(labels)} labels for a matrix of the shape {shape}. Give one per row."
            )
        return [rf"\text{{{escape(str(label))}}}" for label in labels]
    size = shape[0]
    flips = size == shape[1] > 1 and size.bit_count() == 1 and all((i ^ j).bit_count() < 2 for i, j in entries)
    first_row = [entry for (i, _), entry in entries.items() if i == 0]
    if not (flips and len(first_row) > 1):
        return []
    excess = sp.cancel(sp.Add(*first_row) / first_row[0])  # floats were rounded to six digits
    return state_names(size) if excess.is_Number and abs(float(excess)) < 1e-5 else []


def _array(texts: Mapping[tuple[int, int], str], shape: tuple[int, int], marks: list[str]) -> str:
    cells = [[texts.get((i, j), "0") for j in range(shape[1])] for i in range(shape[0])]
    if marks:
        small = [rf"\scriptstyle {mark}" for mark in marks]
        cells = [["", *small], *([mark, *row] for mark, row in zip(small, cells, strict=True))]
    rows = [" & ".join(row) + r" \\" for row in cells]
    if any(map(TALL.search, texts.values())):  # or fractions would touch
        rows[:-1] = [row + "[3pt]" for row in rows[:-1]]
    if marks:
        head = rf"\begin{{array}}{{c|{'c' * (len(cells[0]) - 1)}}}"
        return "\n".join([head, rows[0] + r" \hline", *rows[1:], r"\end{array}"])
    return "\n".join([rf"\left(\begin{{array}}{{{'c' * len(cells[0])}}}", *rows, r"\end{array}\right)"])
