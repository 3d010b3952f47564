"""Random hypergraphs that are given by their laws of degree and of group size."""

from typing import Any, Self

from hypertempo.core.atomic_laws import law_of_counts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import RandomHypergraph
from hypertempo.core.law import AtomicLaw, with_values
from hypertempo.core.parameters import Parameter, check_substitutions


class Configuration(RandomHypergraph):
    """Each node has as many stubs as its degree, and the stubs are dealt at random to groups of random sizes.

    Parameters
    ----------
    degrees : mapping, number, array, law or discrete SciPy distribution
        The number of groups that a node is in. A mapping is ``{k: weight}``, and an array has one value per node.
    sizes : the same
        The number of nodes in a group, which is its order plus 1.
    n : int, optional
        The number of nodes. An array of degrees sets it, and only simulation needs it.

    References
    ----------
    The manual, Components: derivation. Its equations are those of Newman, Strogatz and Watts.

    Examples
    --------
    >>> ht.Configuration({1: 0.5, 3: 0.5}, 2, n=1000)
    Configuration(degrees=Discrete(values=(1, 3), weights=(0.5, 0.5)), sizes=Constant(value=2), n=1000)
    """

    dynamics = "matching"

    def __init__(self, degrees: Any, sizes: Any, n: int | None = None) -> None:
        self.degrees, self.sizes = _atomic("degrees", degrees), _atomic("sizes", sizes)
        super().__init__(n, {"degrees": self.degrees})
        if self.sizes.moment(1) == 0:
            raise HypertempoError("Every group is empty. Give sizes of at least 1.")

    @property
    def parameters(self) -> dict[str, Any]:
        return {"degrees": self.degrees, "sizes": self.sizes, "n": self.n}

    def at(self, **values: Parameter) -> Self:
        """The same model with symbols or `n` set by name. An unknown name is an error."""
        values = check_substitutions(values, {*self.unset, "n"})
        return type(self)(with_values(self.degrees, values), with_values(self.sizes, values), values.get("n", self.n))

    def of_order(self, order: Parameter = None) -> Self:
        if order is not None:
            raise HypertempoError("A configuration model counts its groups of all sizes together. Leave order out.")
        return self


def _atomic(name: str, value: Any) -> AtomicLaw:
    law = law_of_counts(name, value)
    if not isinstance(law, AtomicLaw):
        raise HypertempoError(f"{name} needs a law on whole numbers, such as {{2: 0.7, 3: 0.3}}, not {law}.")
    return law
