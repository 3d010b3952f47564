"""The law of a vector."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.atomic_laws import Constant, Discrete, PerNode, as_law, checked_names
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law, frozen_array
from hypertempo.core.parameters import require_numbers


class Joint(Law):
    """The law of a vector: a mixture of rows, in each of which the components are independent.

    Parameters
    ----------
    rows, *more
        One law for each component, which makes them independent; one column for each; or a table with a row for
        each value. Components may also be given by name, as in ``Joint(kind=..., x=...)``.
    weights : sequence, optional
        The rows' probabilities, in proportion. An entry of a row is then a number or a law. Without weights, a
        table holds one row for each node, and the result is a `PerNode`.
    names : sequence of str, optional
        Of the components, in letters. By default a, b, c and so on.

    Examples
    --------
    >>> ht.laws.Joint(kind=ht.laws.Discrete([0, 1]), x=ht.laws.Uniform()).sample(5, 0).shape
    (5, 2)
    >>> ht.laws.Joint([(0.01, 1), (0.2, 4)], weights=[9, 1])
    Joint(rows=((0.01, 1), (0.2, 4)), weights=(9, 1), names=('a', 'b'))
    >>> ht.laws.Joint(np.ones((1000, 3)))
    PerNode(1,000 values of a, b, c)
    """

    def __new__(cls, rows: Any = None, *more: Any, weights: Any = None, names: Any = None, **named: Any) -> Any:
        parts = [*([] if rows is None else [rows]), *more, *named.values()]
        if named and (names is not None or rows is not None):
            raise HypertempoError("Give all components by name, or all by position.")
        table, is_independent = _table(parts, is_whole=len(parts) == 1 and not named)
        names = checked_names(list(named) or names, table.shape[1])
        if weights is None and not is_independent:
            return PerNode(frozen_array("Without weights, the rows", table, len(names)), names)
        if weights is not None and np.shape(weights) != (len(table),):
            raise HypertempoError(f"A joint law needs one weight for each row, and there are {len(table):,} rows.")
        self = super().__new__(cls)
        self._row = Discrete(range(len(table)), weights)
        entries = tuple(tuple(map(_entry, row)) for row in table)
        Law.__init__(self, rows=entries, weights=tuple(self._row.weights), names=names)
        return self

    def __init__(self, *parts: Any, **options: Any) -> None:
        """`__new__` has done all, as it may return a `PerNode`."""

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), self.parameters

    @cached_property
    def terms(self) -> list[tuple[tuple[Law, ...], sp.Expr]]:
        """The laws of each row's components, with the row's probability."""
        terms = []
        for number, (row, weight) in enumerate(self._row.terms, 1):
            suffix = number if len(self.rows) > 1 else ""
            entries = zip(self.rows[int(row)], self.names, strict=True)
            terms.append((tuple(as_law(entry).named(f"{name}{suffix}") for entry, name in entries), weight))
        return terms

    @cached_property
    def _columns(self) -> list[set[Law]]:
        return [set(column) for column in zip(*(laws for laws, _ in self.terms), strict=True)]

    @cached_property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        ends = [list(zip(*(law.support for law in column), strict=True)) for column in self._columns]
        return sp.Tuple(*(_end(sp.Min, low) for low, _ in ends)), sp.Tuple(*(_end(sp.Max, high) for _, high in ends))

    @cached_property
    def is_atomic(self) -> bool:  # type: ignore[override]
        return all(law.is_atomic for column in self._columns for law in column)

    @cached_property
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        """The values and their probabilities, in floats, if `is_atomic`."""
        require_numbers(self.unset)
        values: list[tuple[float, ...]] = []
        weights = []
        for laws, weight in self.terms:
            values += product(*(law.atoms[0] for law in laws))
            weights += [float(weight) * math.prod(x) for x in product(*(law.atoms[1] for law in laws))]
        return np.array(values), np.array(weights)

    @cached_property
    def moment_error(self) -> float:
        return sum(max(law.moment_error for law in column) for column in self._columns)

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        counts = rng.multinomial(n, self._row.atoms[1])
        rows = zip(self.terms, counts, strict=True)
        blocks = [np.column_stack([law.sample(count, rng) for law in laws]) for (laws, _), count in rows]
        return rng.permutation(np.concatenate(blocks))

    def __repr__(self) -> str:
        if len(self.rows) == 1:
            return f"Joint({', '.join(f'{name}={law}' for name, law in zip(self.names, self.rows[0], strict=True))})"
        return super().__repr__() if len(self.rows) <= 10 else f"Joint({len(self.rows):,} rows)"


def _table(parts: list[Any], is_whole: bool) -> tuple[np.ndarray, bool]:
    """The rows of a joint law, and whether they are one row of independent components."""
    given = parts[0] if is_whole else parts
    try:
        table = np.asarray(given)
    except ValueError:
        raise HypertempoError(
            "Give a joint law one law for each component, or rows or columns of one length."
        ) from None
    if table.ndim > 2 or not table.size:
        raise HypertempoError(f"A joint law needs laws or a table, not an array of shape {table.shape}.")
    if table.dtype.kind not in "iuf" or isinstance(given, list | tuple):
        table = np.array(given, object)  # whole numbers stay so beside floats
    if table.ndim < 2:
        return table.reshape(1, -1), True
    return table if is_whole else table.T, False


def _entry(value: Any) -> Any:
    law = as_law(value)
    if law.names or isinstance(law, PerNode):
        raise HypertempoError(f"A component of a joint law is a number or the law of one, not {law}. Give whole rows.")
    return law.value if isinstance(law, Constant) else law


def _end(extreme: Any, ends: Sequence[sp.Expr]) -> sp.Expr:
    """SymPy's Min and Max compare every pair."""
    numbers = sorted(end for end in ends if end.is_number)
    return extreme(*numbers[:1], *numbers[-1:], *(end for end in ends if not end.is_number))
