"""Laws of activities and hidden variables.

Wherever a law is expected, a number or symbol stands for `Constant`, an array for `PerNode`, and a SciPy
distribution for itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.atomic_laws import Constant, Discrete, PerNode
from hypertempo.core.continuous_laws import Exponential, LogNormal, PowerLaw, SciPy, Uniform
from hypertempo.core.errors import HypertempoError
from hypertempo.core.joint_law import Joint
from hypertempo.core.law import Law, checked, free_symbols
from hypertempo.core.parameters import Parameter, check_substitutions, exact, substitute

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

    @cached_property
    def symbols(self) -> set[sp.Symbol]:
        return free_symbols((*self.known, self.moment(1), self.moment(2)))

    def at(self, **values: Parameter) -> Self:
        values = check_substitutions(values, self.unset)
        known = [substitute(self.moment(k + 1), values) for k in range(max(2, len(self.known)))]
        return type(self)(known, self.name) if values else self

    def scaled(self, factor: Parameter) -> Moments:
        return Moments([factor**k * self.moment(k) for k in range(1, max(2, len(self.known)) + 1)], "scaled")

    def _sample(self, n: int, rng: np.random.Generator) -> FloatArray:
        raise HypertempoError("Moments alone do not fix a law. Choose one that has them, such as laws.LogNormal.")
