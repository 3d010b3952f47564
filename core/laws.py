"""Laws of activities and hidden variables.

Wherever a law is expected, a number or symbol stands for `Constant`, an array for `PerNode`, and a SciPy
distribution for itself.
"""

from __future__ import annotations

import keyword
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from string import ascii_lowercase
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.continuous_laws import Exponential, LogNormal, PowerLaw, SciPy, Uniform
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.law import AtomicLaw, Law, checked, frozen_array
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_numbers,
    substitute,
    symbol_names,
)

__all__ = [
    "Constant",
    "Discrete",
    "Exponential",
    "Joint",
    "Law",
    "LogNormal",
    "Moments",
    "PerNode",
    "PowerLaw",
    "SciPy",
    "Uniform",
]

Column = Sequence[Parameter] | FloatArray

MAX_EXACT_ATOMS = 100
LISTED_ATOMS = 10**6  # of a discrete SciPy distribution, whose probabilities must have run out by then


class Discrete(AtomicLaw):
    """The given `values`, with probabilities in proportion to `weights` (equal by default).

    Over 100 values are kept as arrays of floats and cannot hold symbols.

    Examples
    --------
    >>> ht.laws.Discrete([0.002, 0.2], [0.98, 0.02]).moment(1)
    149/25000
    """

    def __init__(self, values: Column, weights: Column | None = None) -> None:
        if np.ndim(values) != 1 or not len(values) or (weights is not None and np.shape(weights) != np.shape(values)):
            raise HypertempoError("A discrete law needs a list of values, and as many weights as values.")
        weights = [1] * len(values) if weights is None else weights
        if len(values) > MAX_EXACT_ATOMS:
            super().__init__(values=frozen_array("values", values), weights=frozen_array("weights", weights))
            checked("A weight", self.weights.min(), least=0)
        else:
            super().__init__(
                values=tuple(parameter("A value", value) for value in values),
                weights=tuple(checked("A weight", weight, least=0) for weight in weights),
            )
        if exact(parameter("The total weight", sum(self.weights))).is_zero:
            raise HypertempoError("A discrete law whose weights are all 0 cannot be normalised.")

    @property
    def terms(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each value with its probability, exactly."""
        values, weights = ([exact(parameter("value", x)) for x in column] for column in (self.values, self.weights))
        total = sp.Add(*weights)
        return [(value, weight / total) for value, weight in zip(values, weights, strict=True) if weight != 0]

    @cached_property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        if self.unset:
            values = [value for value, _ in self.terms]
            return sp.Min(*values), sp.Max(*values)
        return exact(float(self.atoms[0].min())), exact(float(self.atoms[0].max()))

    @cached_property
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        require_numbers(self.unset)
        values, weights = np.array(self.values, float), np.array(self.weights, float)
        return values[weights > 0], weights[weights > 0] / weights.sum()

    def _moment(self, k: int) -> sp.Expr:
        if len(self.values) > MAX_EXACT_ATOMS:
            return sp.Float(self.atoms[0] ** k @ self.atoms[1])
        return sp.Add(*(weight * value**k for value, weight in self.terms))

    def scaled(self, factor: Parameter) -> Discrete:
        return Discrete([factor * value for value in self.values], self.weights)

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        return rng.choice(self.atoms[0], n, p=self.atoms[1])

    def __repr__(self) -> str:
        return super().__repr__() if len(self.values) <= 10 else f"Discrete({len(self.values):,} values)"


class Constant(Discrete):
    """The same `value` for every node.

    Examples
    --------
    >>> ht.laws.Constant(0.1).moment(2)
    1/100
    """

    weights = (1,)

    def __init__(self, value: Parameter) -> None:
        Law.__init__(self, value=parameter("value", value))

    @property
    def values(self) -> tuple[Parameter]:
        return (self.value,)

    def scaled(self, factor: Parameter) -> Constant:
        return Constant(factor * exact(self.value))

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        return np.full(n, float(self.value))


class PerNode(AtomicLaw):
    """One given value for each node. A model keeps them in place, so they stay correlated across orders.

    With the `names` of a vector's components, each value is a row. `Joint` builds that from an array.

    Examples
    --------
    >>> ht.laws.PerNode([0.1, 0.1, 0.4])
    PerNode(3 values, mean 0.2)
    """

    def __init__(self, values: Any, names: Sequence[str] = ()) -> None:
        super().__init__(values=frozen_array("Per-node values", values, len(names)))
        if len(names):
            self._parameters["names"] = _checked_names(names, len(names))

    @cached_property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        low, high = self.values.min(axis=0), self.values.max(axis=0)
        return (sp.Tuple(*low), sp.Tuple(*high)) if self.names else (sp.Float(low), sp.Float(high))

    @cached_property
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        values, counts = np.unique(self.values, return_counts=True, axis=0 if self.names else None)
        return values, counts / len(self.values)

    def _moment(self, k: int) -> sp.Expr:
        return sp.Float(np.mean(self.values**k))

    def scaled(self, factor: Parameter) -> PerNode:
        return PerNode(float(factor) * self.values, self.names)

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        return rng.choice(self.values, n)

    def __reduce__(self) -> tuple[Any, ...]:
        return PerNode, (self.values, self.names)

    def __repr__(self) -> str:
        if self.names:
            return f"PerNode({len(self.values):,} values of {', '.join(self.names)})"
        return f"PerNode({len(self.values):,} values, mean {self.values.mean():.4g})"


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
        names = _checked_names(list(named) or names, table.shape[1])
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
        return [(tuple(map(as_law, self.rows[int(row)])), weight) for row, weight in self._row.terms]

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

    def _moment(self, k: int) -> sp.Expr:
        raise NotImplementedError  # `moment` refuses a vector

    def scaled(self, factor: Parameter) -> Joint:
        rows, weights = zip(*self.terms, strict=True)
        return Joint([[law.scaled(factor) for law in row] for row in rows], weights=weights, names=self.names)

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


def _checked_names(names: Any, count: int) -> tuple[str, ...]:
    if names is None:
        names = ["".join(x) for length in (1, 2) for x in product(ascii_lowercase, repeat=length)]
        return tuple(name for name in names if not keyword.iskeyword(name))[:count]
    usable = {x for x in names if isinstance(x, str) and x.isascii() and x.isalpha() and not keyword.iskeyword(x)}
    if not len(names) == len(usable) == count:
        raise HypertempoError(f"The {count} components need as many different names, in letters only, not {names}.")
    return tuple(names)


class MomentSymbol(sp.Symbol):
    """A symbol such as ``mean_a2``, which is typeset in angle brackets."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return sp.Symbol.class_key()  # printed in order among plain symbols

    def _latex(self, printer: Any) -> str:
        name = self.name.removeprefix("mean_")
        base = name.rstrip("0123456789")
        power = sp.Symbol(base) ** int(name.removeprefix(base) or 1)
        return rf"\langle {printer._print(power)} \rangle"


class Moments(Law):
    """A non-negative law that is known only by its moments.

    Parameters
    ----------
    known : sequence of numbers or expressions
        The first moments, from the mean on. The others are the symbols ``mean_a``, ``mean_a2`` and so on.
    name : str
        The letters that stand for ``a`` in those symbols, to tell two laws apart.

    Examples
    --------
    >>> ht.laws.Moments().moment(2)
    mean_a2
    >>> ht.laws.Moments([0.1, 0.02]).moment(2)
    1/50
    """

    def __init__(self, known: Sequence[Parameter] = (), name: str = "a") -> None:
        if np.ndim(known) != 1 or not (isinstance(name, str) and name.isalpha()):
            raise HypertempoError("Give the moments as a list and the name in letters: Moments([0.1, 0.02], 'a').")
        known = tuple(sp.oo if x in (np.inf, sp.oo) else checked("A moment", x, least=0) for x in known)
        super().__init__(known=known, name=name)
        if (self.moment(2) - self.moment(1) ** 2 * (1 - sp.Rational(1, 10**12))).is_negative:
            raise HypertempoError("The second moment is below the square of the mean. It is ⟨a²⟩, not the variance.")

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.oo

    def _moment(self, k: int) -> sp.Expr:
        if k <= len(self.known):
            return exact(self.known[k - 1])
        return MomentSymbol(f"mean_{self.name}{k if k > 1 else ''}", positive=True)

    @property
    def unset(self) -> set[str]:
        return symbol_names(*self.known, self.moment(1), self.moment(2))

    def at(self, **values: Parameter) -> Self:
        values = check_substitutions(values, self.unset)
        known = [substitute(self.moment(k + 1), values) for k in range(max(2, len(self.known)))]
        return type(self)(known, self.name) if values else self

    def scaled(self, factor: Parameter) -> Moments:
        return Moments([factor**k * self.moment(k) for k in range(1, max(2, len(self.known)) + 1)], "scaled")

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        raise HypertempoError("Moments alone do not fix a law. Choose one that has them, such as laws.LogNormal.")


def as_law(value: Any) -> Law:
    """The law that a number, an expression, an array or a SciPy distribution stands for."""
    if isinstance(value, Law):
        return value
    if not hasattr(value, "support") or isinstance(value, type):
        if isinstance(value, list | tuple) or np.ndim(value):
            return PerNode(value)
        try:
            return Constant(value)
        except HypertempoError:
            raise HypertempoError(
                f"Expected a law from ht.laws, a SciPy distribution, a finite number or an array, not {value!r:.60}."
            ) from None
    return _from_discrete_scipy(value) if _is_discrete(value) else SciPy(value)


def _is_discrete(distribution: Any) -> bool:
    if not hasattr(distribution, "icdf"):
        return hasattr(distribution, "pmf")
    # SciPy's newer distributions all have a pmf, which fails for some. Their density is infinite at an atom.
    return np.shape(distribution.support()) == (2,) and np.isinf(distribution.pdf(distribution.icdf([0.3, 0.6]))).all()


def _from_discrete_scipy(value: Any) -> Discrete:
    try:
        low, high = value.support()
    except TypeError:
        raise HypertempoError(f"Give {value.name} its parameters: {value.shapes}.") from None
    if listed := hasattr(getattr(value, "dist", value), "xk"):
        values = getattr(value, "dist", value).xk
    elif np.isfinite(low):
        values = np.arange(low, min(high, low + LISTED_ATOMS) + 1)
    else:
        raise HypertempoError("A discrete SciPy distribution needs valid parameters and a least value.")
    weights = value.pmf(values)
    if not listed and values[-1] < high and weights[-1] > 0:
        raise LimitError(f"This distribution spreads over more than {LISTED_ATOMS:,} values. Use a continuous law.")
    return Discrete(values[weights > 0], weights[weights > 0])
