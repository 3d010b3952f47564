"""The arguments that questions about components share in every layer."""

from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.parameters import Parameter, exact, parameter, require_numbers, symbol_names


class Kept(NamedTuple):
    """The chance that a node stays, and that a group does. A group that loses nodes still joins its others."""

    nodes: Parameter
    groups: Parameter

    @classmethod
    def exactly(cls, keep_nodes: Parameter, keep_groups: Parameter) -> Self:
        return cls(_chance("keep_nodes", keep_nodes), _chance("keep_groups", keep_groups))

    @classmethod
    def in_floats(cls, keep_nodes: Parameter, keep_groups: Parameter) -> Self:
        kept = cls.exactly(keep_nodes, keep_groups)
        require_numbers(symbol_names(*kept))
        return cls(*map(float, kept))


def component_sizes(s: Any) -> IntArray:
    """One size or a list of them, as an array."""
    if np.ndim(s) > 1 or not np.size(s):
        raise HypertempoError("s is the size of a component, or a flat list of sizes.")
    return np.array([min(whole_number("s", size), 2**62) for size in np.ravel(s).tolist()])


def _chance(name: str, value: Parameter) -> sp.Expr:
    chance = exact(parameter(name, value))
    if chance.is_negative or (chance - 1).is_positive:
        raise HypertempoError(f"{name} is a probability, from 0 to 1, not {value}.")
    return chance
