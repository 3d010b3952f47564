"""A contagion: who infects whom, and how fast they recover."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from hypertempo.core.checks import one_of
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import checked
from hypertempo.core.parameters import Parameter, exact, parameter, symbol_names


@dataclass(frozen=True)
class Contagion:
    """An SIR or SIS process. With ``mu=0`` it is SI.

    Parameters
    ----------
    beta : number or SymPy expression
        In a group, the probability that one infectious member infects one susceptible member.
        Along a contact that lasts, the rate at which it does.
    mu : number or SymPy expression
        The rate of recovery, in the time unit of the record or model.
    kind : {"sir", "sis"}
        Whether a node that recovers is immune, or susceptible again.
    rule : function, optional
        In place of `beta`: ``rule(infectious, size)`` is the probability that a susceptible member is infected
        in a group of `size` nodes, of which `infectious` (at least one) are infectious.

    Examples
    --------
    >>> ht.Contagion(0.5, 0.1).chances(3)
    [0.0, 0.5, 0.75]
    >>> ht.Contagion(mu=0.1, kind="sis", rule=lambda infectious, size: 0.1 * infectious**3).chances(3)
    [0.0, 0.1, 0.8]
    """

    beta: Parameter = None
    mu: Parameter = 0
    kind: str = "sir"
    _: KW_ONLY
    rule: Callable[[int, int], Parameter] | None = None

    def __post_init__(self) -> None:
        if (self.beta is None) == (self.rule is None):
            raise HypertempoError("Give either beta or rule=, which takes its place.")
        if self.rule is None:
            object.__setattr__(self, "beta", checked("beta", self.beta, least=0))
        elif not callable(self.rule):
            raise HypertempoError(f"rule must be a function of (infectious, size), not {self.rule!r}.")
        object.__setattr__(self, "mu", checked("mu", self.mu, least=0))
        one_of("kind", self.kind, ("sir", "sis"))

    @property
    def immunises(self) -> bool:
        return self.kind == "sir"

    @property
    def ends(self) -> bool:
        """Whether every outbreak comes to an end by itself."""
        return self.immunises and self.mu != 0

    @property
    def probability(self) -> Parameter:
        """`beta`, where it acts in groups."""
        if (exact(self.beta) - 1).is_positive:
            raise HypertempoError(f"In a group beta is a probability, so it must be at most 1, not {self.beta}.")
        return self.beta

    def formula(self, infectious: int, size: int) -> Parameter:
        """The probability that a susceptible member of such a group is infected. It may hold symbols."""
        if infectious == 0:
            return 0
        if self.rule is None:
            return 1 - (1 - exact(self.probability)) ** infectious
        name = f"The probability rule({infectious}, {size})"
        value = self.rule(infectious, size)
        value = parameter(name, int(value) if isinstance(value, bool) else value)
        if not symbol_names(value) and not 0 <= value <= 1:
            raise HypertempoError(f"{name} must lie between 0 and 1, not {value}.")
        return value

    def chances(self, size: int) -> list[float]:
        """`formula` in floats, for 0 to ``size - 1`` infectious members."""
        return [as_float(self.formula(infectious, size)) for infectious in range(size)]

    def __str__(self) -> str:
        infection = f"beta = {self.beta}" if self.rule is None else "a rule for groups"
        return f"SI with {infection}" if self.mu == 0 else f"{self.kind.upper()} with {infection}, mu = {self.mu}"


def checked_contagion(process: Any) -> Contagion:
    if not isinstance(process, Contagion):
        raise HypertempoError(f"This needs a process such as ht.Contagion(0.3, 0.1), not {type(process).__name__}.")
    return process


def as_float(value: Parameter) -> float:
    """A parameter of a contagion that has to be a number."""
    if names := symbol_names(value):
        raise HypertempoError(f"This needs numbers, but the contagion is symbolic in {', '.join(sorted(names))}.")
    return float(value)


def checked_share(infected: Any) -> float:
    """The share of nodes that are infectious at the start."""
    if symbol_names(parameter("infected", infected)) or not 0 < infected <= 1:
        raise HypertempoError(f"infected must be a share of the nodes, above 0 and at most 1, not {infected!r}.")
    return float(infected)
