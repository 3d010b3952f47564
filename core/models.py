"""What every model says about itself. Engines read this description and never test a model's class."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

from hypertempo.core.errors import HypertempoError
from hypertempo.core.parameters import Parameter

Dynamics = Literal["flips", "firing", "static", "matching"]

EXAMPLES: dict[Dynamics, str] = {
    "flips": "a link model (ht.Pithon or ht.LinkModel)",
    "firing": "an ht.Hoad model",
    "static": "an ht.HiddenVariables model",
    "matching": "an ht.Configuration model",
}


class Model(ABC):
    """An immutable model whose parameters may be symbols.

    Attributes
    ----------
    dynamics : {"flips", "firing", "static", "matching"}
        Links switch on and off, nodes fire and form groups, each set is joined once by chance, or stubs are matched.
    """

    dynamics: ClassVar[Dynamics]

    @property
    @abstractmethod
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""

    @abstractmethod
    def at(self, **values: Parameter) -> Self:
        """The same model with parameters or symbols set by name. An unknown name is an error."""

    @property
    @abstractmethod
    def symbol_values(self) -> dict[str, Parameter]:
        """What the names in `hypertempo.symbols` stand for in this model, such as N or alpha."""


def require_model(model: Any, *dynamics: Dynamics, remedy: str = "") -> None:
    """Refuse anything but a model with one of the given `dynamics`, or with any if none is given."""
    wanted = dynamics or tuple(EXAMPLES)
    if getattr(model, "dynamics", None) not in wanted:
        needed = " or ".join(EXAMPLES[name] for name in dynamics) or "a model"
        raise HypertempoError(f"This needs {needed}, not {type(model).__name__}. {remedy}".rstrip())
