"""Random hypergraphs that are given by their laws of degree and of group size."""

from collections.abc import Mapping
from typing import Any, Self

from hypertempo.core.atomic_laws import as_law
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import AtomicLaw, with_values
from hypertempo.core.laws import Discrete, PerNode
from hypertempo.core.models import Model
from hypertempo.core.parameters import Parameter, check_substitutions, exact


class Configuration(Model):
    """Each node has as many stubs as its degree, and the stubs are dealt at random to groups of random sizes.

    Parameters
    ----------
    degrees : mapping, number, array, law or discrete SciPy distribution
        The number of groups that a node is in. A mapping is ``{k: weight}``, and an array has one value per node.
    sizes : the same
        The number of nodes in a group, which is its order plus 1.
    n : int, optional
        The number of nodes. An array of degrees sets it, and only simulation needs it.

    Examples
    --------
    >>> ht.Configuration({1: 0.5, 3: 0.5}, 2, n=1000)
    Configuration(degrees=Discrete(values=(1, 3), weights=(0.5, 0.5)), sizes=Constant(value=2), n=1000)
    """

    dynamics = "matching"

    def __init__(self, degrees: Any, sizes: Any, n: int | None = None) -> None:
        self._degrees, self._sizes = _law_of_counts("degrees", degrees), _law_of_counts("sizes", sizes)
        self._n = None if n is None else whole_number("n", n)
        if isinstance(self.degrees, PerNode):
            self._n = len(self.degrees.values)
            if n not in (None, self.n):
                raise HypertempoError(f"An array needs one degree per node, but it has {self.n:,} and n is {n}.")
        if self.sizes.moment(1) == 0:
            raise HypertempoError("Every group is empty. Give sizes of at least 1.")

    @property
    def degrees(self) -> AtomicLaw:
        return self._degrees

    @property
    def sizes(self) -> AtomicLaw:
        return self._sizes

    @property
    def n(self) -> int | None:
        return self._n

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""
        return {"degrees": self.degrees, "sizes": self.sizes, "n": self.n}

    @property
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""
        return self.degrees.unset | self.sizes.unset

    @property
    def symbol_values(self) -> dict[str, Parameter]:
        return {} if self.n is None else {"N": self.n}

    def at(self, **values: Parameter) -> Self:
        """The same model with symbols or `n` set by name. An unknown name is an error."""
        values = check_substitutions(values, {*self.unset, "n"})
        return type(self)(with_values(self.degrees, values), with_values(self.sizes, values), values.get("n", self.n))

    def integration_time(self, t: Parameter = None) -> None:
        if t is not None:
            raise HypertempoError("A configuration model is static. Leave t out.")

    def of_order(self, order: Parameter = None) -> Self:
        if order is not None:
            raise HypertempoError("A configuration model counts its groups of all sizes together. Leave order out.")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Configuration) and self.parameters == other.parameters

    def __hash__(self) -> int:
        return hash(tuple(self.parameters.values()))

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.parameters.items() if value is not None)
        return f"Configuration({given})"


def _law_of_counts(name: str, value: Any) -> AtomicLaw:
    law = Discrete(list(value), list(value.values())) if isinstance(value, Mapping) else as_law(value)
    if not isinstance(law, AtomicLaw):
        raise HypertempoError(f"{name} needs a law on whole numbers, such as {{2: 0.7, 3: 0.3}}, not {law}.")
    known = [x for x in law.values if exact(x).is_number] if law.unset else law.atoms[0]
    if wrong := [x for x in known if x < 0 or x != int(x)]:
        raise HypertempoError(
            f"{name} must be whole numbers from 0 on, not {wrong[0]}. Pass probabilities p as dict(enumerate(p))."
        )
    return law
