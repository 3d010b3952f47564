"""What every law of an activity or a hidden variable offers."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_numbers,
    substitute,
    symbol_names,
)

SHORT_DENOMINATOR = 100


class Law(ABC):
    """The distribution of a number or a vector per node. Laws are immutable, and their parameters may be symbols."""

    is_atomic = False  # whether it has finitely many values, which `atoms` then lists
    density_name = "rho"  # of the undefined function that stands for a density without a formula

    def __init__(self, **parameters: Any) -> None:
        self._parameters = parameters

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this law again."""
        return dict(self._parameters)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_parameters", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        return self._parameters[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError("A law cannot be changed. Build another one.")
        super().__setattr__(name, value)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of a vector's components. A number has none."""
        return self._parameters.get("names", ())

    @property
    @abstractmethod
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        """The least and the greatest value: of a vector, those of each component."""

    def _moment(self, k: int) -> sp.Expr:
        raise NotImplementedError

    @abstractmethod
    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray: ...

    def scaled(self, factor: Parameter) -> Law:
        """The law of a number times a positive `factor`."""
        raise HypertempoError(f"This needs a law of one number, and {self} is that of a vector.")

    def moment(self, k: int) -> sp.Expr:
        """The mean of the k-th power, as a SymPy expression that `float` accepts. It may be infinite."""
        k = whole_number("The order of a moment", k, minimum=0)
        if self.names:
            raise HypertempoError(f"This needs a law of one number, and {self} is that of a vector.")
        return self._moment(k) if k else sp.S.One

    @property
    def moment_error(self) -> float:
        """A bound on the relative error of the moments: 0 unless they come from quadrature."""
        return 0.0

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> FloatArray:
        """`n` independent values, a row for each vector, from a NumPy generator or a seed."""
        require_numbers(self.unset)
        return self._sample(whole_number("n", n, minimum=0), np.random.default_rng(rng))

    def density(self, x: sp.Expr) -> sp.Expr:
        """The density inside the support: a formula, or else an undefined function of the components of `x`."""
        return sp.Function(self.density_name)(*sp.flatten([x]))

    def named(self, subscript: str) -> Self:
        """An equal law whose undefined density is ``rho_subscript``, to tell it from those of other laws."""
        law = object.__new__(type(self))
        vars(law).update(vars(self), density_name=f"rho_{subscript}")
        return law

    @cached_property
    def symbols(self) -> set[sp.Symbol]:
        """The symbols that have no value yet."""
        return free_symbols(self._parameters)

    @property
    def unset(self) -> set[str]:
        """Their names."""
        return symbol_names(*self.symbols)

    def at(self, **values: Parameter) -> Self:
        """The same law with symbols set by name. An unknown name is an error."""
        values = check_substitutions(values, self.unset)
        return type(self)(**with_values(self._parameters, values)) if values else self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        def comparable(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return value.tobytes()
            if isinstance(value, tuple):
                return tuple(map(comparable, value))
            return exact(value) if isinstance(value, float) and math.isfinite(value) else value

        return tuple(map(comparable, self._parameters.values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in self._parameters.items())})"


class ContinuousLaw(Law):
    """A law with a density."""

    @abstractmethod
    def log_density(self, x: FloatArray) -> FloatArray:
        """The logarithm of the density inside the support, in floats."""

    @abstractmethod
    def quantile(self, below: FloatArray) -> FloatArray:
        """The values that have the given probabilities below them."""

    def upper_quantile(self, above: FloatArray) -> FloatArray:
        """The values that have the given probabilities above them, which may be far under 1e-16."""
        return self.quantile(1 - above)

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        return self.quantile(rng.random(n))


class AtomicLaw(Law):
    """A law on finitely many values."""

    is_atomic = True

    @property
    @abstractmethod
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        """The values and their probabilities, in floats."""


def with_values(given: Any, values: Mapping[str, Parameter]) -> Any:
    """An expression or a law, or tuples and mappings of them, with those of `values` that concern it."""
    if isinstance(given, Mapping):
        return dict(with_values(tuple(given.items()), values))
    if isinstance(given, tuple):
        return tuple(with_values(part, values) for part in given)
    if isinstance(given, Law):
        return given.at(**{name: values[name] for name in given.unset & set(values)})
    return substitute(given, values)


def free_symbols(given: Any) -> set[sp.Symbol]:
    """Of anything that `with_values` takes."""
    if isinstance(given, Mapping):
        return free_symbols(tuple(given.items()))
    if isinstance(given, tuple):
        return set().union(*map(free_symbols, given))
    return given.symbols if isinstance(given, Law) else getattr(given, "free_symbols", set())


def checked(name: str, value: Any, *, above: Parameter = None, least: Parameter = None) -> Parameter:
    """A parameter that is not known to be out of its range."""
    value = parameter(name, value)
    if above is not None and (exact(value) - exact(above)).is_positive is False:
        raise HypertempoError(f"{name} must be above {above}, not {value}.")
    if least is not None and (exact(value) - exact(least)).is_negative:
        raise HypertempoError(f"{name} must be at least {least}, not {value}.")
    return value


def as_exponent(value: Parameter, digits: int = 17) -> sp.Expr:
    """`value` exactly, unless it is a long fraction p/q: SymPy expands 12**(p/q) into integers of about q digits."""
    value = exact(value)
    return sp.Float(value, digits) if value.is_Rational and value.q > SHORT_DENOMINATOR else value


def frozen_array(name: str, values: Any, columns: int = 0) -> FloatArray:
    """`values` as a read-only array of finite floats that nobody else can change: flat, or with `columns`."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "iufO":
            raise TypeError
        array = array.astype(float, copy=array.flags.writeable or not array.flags.owndata)
    except (TypeError, ValueError):
        raise HypertempoError(f"{name} must be a list or array of numbers, not {values!r:.60}.") from None
    if not array.ndim or not array.size or array.shape[1:] != ((columns,) if columns else ()):
        wanted = f"rows of {columns} numbers" if columns else "a flat, non-empty list of numbers"
        raise HypertempoError(f"{name} must be {wanted}, but its shape is {array.shape}.")
    if not (finite := np.isfinite(array)).all():
        first = np.nonzero(~finite)[0][0]
        raise HypertempoError(f"{name} must be finite, but entry {first} is {array[first]}.")
    array.flags.writeable = False
    return array
