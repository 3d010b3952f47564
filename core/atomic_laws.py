"""The laws on finitely many values, and the law that a plain value stands for."""

from __future__ import annotations

import keyword
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from string import ascii_lowercase
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.continuous_laws import SciPy
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.law import AtomicLaw, Law, checked, frozen_array
from hypertempo.core.parameters import Parameter, exact, parameter, require_numbers

Column = Sequence[Parameter] | FloatArray

EXACT_ATOMS = 100
LISTED_ATOMS = 10**6  # of a discrete SciPy distribution, whose probabilities must have run out by then


class Discrete(AtomicLaw):
    """The given `values`, with probabilities in proportion to `weights` (equal by default).

    Over 100 values are kept as arrays of floats and cannot hold symbols.

    Parameters
    ----------
    values, weights : sequence of numbers or SymPy expressions

    Examples
    --------
    >>> ht.laws.Discrete([0.002, 0.2], [0.98, 0.02]).moment(1)
    149/25000
    """

    def __init__(self, values: Column, weights: Column | None = None) -> None:
        if np.ndim(values) != 1 or not len(values) or (weights is not None and np.shape(weights) != np.shape(values)):
            raise HypertempoError("A discrete law needs a list of values, and as many weights as values.")
        weights = [1] * len(values) if weights is None else weights
        if len(values) > EXACT_ATOMS:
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
        if len(self.values) > EXACT_ATOMS:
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

    Parameters
    ----------
    value : number or SymPy expression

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

    Parameters
    ----------
    values : array
    names : sequence of str, optional

    Examples
    --------
    >>> ht.laws.PerNode([0.1, 0.1, 0.4])
    PerNode(3 values, mean 0.2)
    """

    def __init__(self, values: Any, names: Sequence[str] = ()) -> None:
        super().__init__(values=frozen_array("Per-node values", values, len(names)))
        if len(names):
            self._parameters["names"] = checked_names(names, len(names))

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


def checked_names(names: Any, count: int) -> tuple[str, ...]:
    if names is None:
        names = ["".join(x) for length in (1, 2) for x in product(ascii_lowercase, repeat=length)]
        return tuple(name for name in names if not keyword.iskeyword(name))[:count]
    usable = {x for x in names if isinstance(x, str) and x.isascii() and x.isalpha() and not keyword.iskeyword(x)}
    if not len(names) == len(usable) == count:
        raise HypertempoError(f"The {count} components need as many different names, in letters only, not {names}.")
    return tuple(names)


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


def law_of_counts(name: str, value: Any) -> Law:
    """As `as_law`, for a number of things. A mapping is ``{count: weight}``."""
    law = Discrete(list(value), list(value.values())) if isinstance(value, Mapping) else as_law(value)
    if not isinstance(law, AtomicLaw):
        suspects = [low for low in law.support[:1] if low.is_extended_negative]
    elif law.unset:
        suspects = [x for x in law.values if exact(x).is_number]
    else:
        values = law.values if isinstance(law, PerNode) else law.atoms[0]  # an array's atoms would need a sort
        suspects = list(values[(values < 0) | (values != np.floor(values))][:1])
    if wrong := [x for x in suspects if x < 0 or x != int(x)]:
        raise HypertempoError(
            f"{name} must be whole numbers from 0 on, not {wrong[0]}. Pass probabilities p as dict(enumerate(p))."
        )
    return law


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
