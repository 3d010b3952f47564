"""The higher-order activity-driven (HOAD) model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.clocks import Clock, as_clock
from hypertempo.core.counts import Counts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.hypergraph_models import HypergraphModel, with_values
from hypertempo.core.law import ContinuousLaw, Law, checked
from hypertempo.core.laws import Moments, PerNode
from hypertempo.core.models import require_model
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_constant,
    substitute,
    symbol_names,
)
from hypertempo.core.seeds import Seed, fix_seed

NEGLIGIBLE = 1e-16  # the share of an unbounded law that may lie above 1 on the discrete clock


class Hoad(HypergraphModel):
    """Nodes that fire at their own activity and each time form an m-link with m other nodes, chosen uniformly.

    Parameters
    ----------
    laws : mapping
        From each order m, which may be a symbol, to its activities: a law, a per-node array, a SciPy
        distribution or a number. Laws are independent of each other; arrays keep their correlation.
        A law may hold ``N``, the number of nodes, but not the time.
    n : int, optional
        The number of nodes. Arrays set it, and only simulation needs it.
    clock : {"continuous", "discrete"}
        Activities are rates of Poisson firing, or probabilities of firing in one time step.
    covariances : mapping, optional
        From a pair of orders, both with `laws.Moments`, to the covariance of a node's two activities.

    Examples
    --------
    >>> ht.Hoad({2: ht.laws.PowerLaw(2.25, 1e-3, 1)}, n=100_000)
    Hoad({2: PowerLaw(exponent=2.25, low=0.001, high=1)}, n=100000, clock='continuous')
    """

    dynamics = "firing"
    is_large_and_sparse = True

    def __init__(
        self,
        laws: Mapping[Parameter, Any],
        n: int | None = None,
        clock: str = "continuous",
        *,
        covariances: Mapping[tuple[Parameter, Parameter], Parameter] | None = None,
    ) -> None:
        if not isinstance(laws, Mapping) or not laws:
            raise HypertempoError("Give the activities of each order, as in Hoad({2: ht.laws.Exponential(0.01)}).")
        self._clock = as_clock(clock)
        super().__init__(laws, n)
        for order, law in self._laws.items():
            require_constant("An order", order)
            require_constant("An activity", law)
            _check_activities(order, law, self.clock)
        self._given_covariances = {pair: parameter("A covariance", x) for pair, x in (covariances or {}).items()}
        size = {"N": self.size}
        self._covariances = {pair: substitute(value, size) for pair, value in self._given_covariances.items()}
        for pair, value in self._covariances.items():
            require_constant("A covariance", value)
            self._check_covariance(pair, exact(value))

    def _check_covariance(self, pair: Any, value: sp.Expr) -> None:
        laws = [self._laws.get(order) for order in set(pair)] if isinstance(pair, tuple) else []
        if len(laws) != 2 or not all(isinstance(law, Moments) for law in laws):
            raise HypertempoError(
                f"A covariance belongs to two orders that both have laws.Moments, and {pair!r} does not. "
                "To correlate other activities, give per-node arrays."
            )
        first, second = (self._laws[order] for order in pair)
        variances = (first.moment(2) - first.moment(1) ** 2) * (second.moment(2) - second.moment(1) ** 2)
        if (variances - value**2).is_negative or (first.moment(1) * second.moment(1) + value).is_negative:
            raise HypertempoError(f"No activities with these moments have the covariance {value}. Give a smaller one.")

    @property
    def clock(self) -> Clock:
        return self._clock

    @property
    def variable(self) -> sp.Symbol:
        return symbols.a

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""
        covariances = {"covariances": dict(self._covariances)} if self._covariances else {}
        return {"laws": self.laws, "n": self.n, "clock": str(self.clock), **covariances}

    @property
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""
        return symbol_names(*self._laws, *self._covariances.values()).union(*(law.unset for law in self._laws.values()))

    def at(self, **values: Any) -> Self:
        """The same model with symbols, `n` or `clock` set by name. An unknown name is an error."""
        n, clock = values.pop("n", values.pop("N", self.n)), values.pop("clock", self.clock)
        values = check_substitutions(values, {*self.unset, "n", "clock"})
        laws = {substitute(order, values): with_values(law, values) for order, law in self._given_laws.items()}
        if len(laws) < len(self._laws):
            raise HypertempoError("These values make two of the model's orders equal. Choose different ones.")
        covariances = {
            (substitute(first, values), substitute(second, values)): substitute(value, values)
            for (first, second), value in self._given_covariances.items()
        }
        return type(self)(laws, n, clock, covariances=covariances)

    def draw(self, seed: Seed = None) -> Self:
        laws = self._drawn_laws(fix_seed(seed))
        return self if all(laws[order] is self._laws[order] for order in laws) else type(self)(laws, self.n, self.clock)

    def of_order(self, order: Parameter = None) -> Self:
        if order is None or self.orders == [self.only_order(order)]:
            return self
        return type(self)({order: self._given_laws[self.only_order(order)]}, self.n, self.clock)

    def integration_time(self, t: Parameter = None) -> sp.Expr:
        span = _time(t)
        if self.clock.resolution and span.is_number and not span.is_integer:
            raise HypertempoError(f"On the discrete clock t counts steps, so it must be a whole number, not {t}.")
        return span

    def firings(self, t: Parameter = None, value: Parameter = None, *, order: Parameter = None) -> Counts:
        self.only_order(order)
        return self.clock.firings(self.variable if value is None else exact(value), self.integration_time(t))

    def activities(self, order: int | None = None) -> FloatArray:
        """The read-only activity of each node of a drawn model."""
        law = self.law_of(order)
        if not isinstance(law, PerNode):
            raise HypertempoError("This model has a law, not one activity per node. Call model.draw(seed) first.")
        return law.values

    def joint_moment(self, first: Parameter, second: Parameter) -> sp.Expr:
        """The mean product of a node's activities at two orders."""
        one, other = self.law_of(first), self.law_of(second)
        if first == second:
            return one.moment(2)
        if isinstance(one, PerNode) and isinstance(other, PerNode):
            return sp.Float(one.values @ other.values / len(one.values))
        covariance = self._covariances.get((first, second), self._covariances.get((second, first), 0))
        return one.moment(1) * other.moment(1) + exact(covariance)

    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> HiddenVariables:
        """The hypergraph of one order, integrated up to time `t`, as a static model.

        A member of a set fires ``a * t`` times on average and each time picks one of its candidate sets,
        so while hyperlinks are rare the set is joined with probability ``t * sum(a) / candidates``.
        The static model's degrees and threshold are those of the continuous clock.

        Examples
        --------
        >>> ht.Hoad({2: ht.laws.Moments()}).hidden_variables().kernel
        2*T*(h + h1 + h2)/N**2
        """
        order = self.only_order(order)
        scale = _time(t) / candidate_sets(self.n, order)
        return HiddenVariables.additive(order, self._laws[order], scale, self.n)

    def first_order(self, order: Parameter = None) -> Self:
        """The model of order 1 in which a node is credited with all C(m + 1, 2) pairs of each m-link it starts.

        Its clock is continuous, as a node may start several pairs in one step. Over several orders the
        activities add up: arrays give an array, and laws give the `laws.Moments` of their sum.

        Examples
        --------
        >>> ht.Hoad({3: 0.5}).first_order()
        Hoad({1: Constant(value=3)}, clock='continuous')
        """
        laws = self.of_order(order).laws
        pairs = {m: exact(m) * (m + 1) / 2 for m in laws}
        if len(laws) == 1:
            law = laws[m := next(iter(laws))].scaled(pairs[m])
        elif all(isinstance(law, PerNode) for law in laws.values()):
            law = PerNode(sum(float(pairs[m]) * self.activities(m) for m in laws))
        else:
            second = sum(pairs[i] * pairs[j] * self.joint_moment(i, j) for i in laws for j in laws)
            law = Moments([sum(pairs[m] * laws[m].moment(1) for m in laws), second], "summed")
        return type(self)({1: law}, self.n)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in list(self.parameters.items())[1:] if value)
        return f"Hoad({self._laws}{options})"


def checked_hoad(model: Any, order: Parameter = None) -> Hoad:
    """The part of a HOAD model that `order` picks."""
    require_model(model, "firing", remedy="For a static model, which has no time, use branching_ratio.")
    return model.of_order(order)


def _time(t: Parameter) -> sp.Expr:
    return symbols.T if t is None else exact(checked("t", t, least=0))


def _check_activities(order: Parameter, law: Law, clock: Clock) -> None:
    if isinstance(law, PerNode) and law.values.min() >= 0 and (clock.resolution is None or law.values.max() <= 1):
        return  # an ensemble builds a model for each run, and SymPy's comparisons would take most of a short one
    low, high = law.support
    if low.is_extended_negative:
        raise HypertempoError(f"Activities cannot be negative, but those of order {order} go down to {low.evalf(4)}.")
    if clock.resolution is None:
        return
    if isinstance(law, Moments):  # between 0 and 1, moments cannot grow
        high = law.moment(2) / law.moment(1) if law.moment(1).is_finite else sp.oo
    elif isinstance(law, ContinuousLaw) and high == sp.oo:
        high = sp.S.One if law.unset else sp.Float(law.upper_quantile(np.array(NEGLIGIBLE)).item())
    if (high - 1).is_extended_positive:
        raise HypertempoError(
            f"On the discrete clock an activity is a probability, but those of order {order} reach {high.evalf(4)}. "
            "Use a law that stops at 1, a shorter time step, or clock='continuous'."
        )
