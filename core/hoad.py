"""The higher-order activity-driven (HOAD) model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.atomic_laws import as_law
from hypertempo.core.clocks import Clock, as_clock
from hypertempo.core.counts import Counts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.hypergraph_models import VALUE_STREAM, HypergraphModel, orders_at, subscript
from hypertempo.core.law import ContinuousLaw, Law, checked, with_values
from hypertempo.core.laws import Constant, Discrete, Joint, Moments, PerNode
from hypertempo.core.models import require_model
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_constant,
    require_numbers,
    symbol_names,
)
from hypertempo.core.rhythms import Rhythm, as_rhythm
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.core.time_change import elapsed_formula

NEGLIGIBLE = 1e-16  # the share of an unbounded law that may lie above 1 on the discrete clock
EQUAL = Constant(1)


class Hoad(HypergraphModel):
    """Nodes that fire at their own activity and each time form an m-link with m other nodes, chosen at random.

    Parameters
    ----------
    laws : mapping
        From each order m, which may be a symbol, to its activities: a law, a per-node array, a SciPy
        distribution or a number. Laws are independent of each other; arrays keep their correlation.
        A law may hold ``N``, the number of nodes, but not the time.
    n : int, optional
        The number of nodes. Arrays set it, and only simulation needs it. With ``ht.symbols.N``, arrays only state
        the joint law of a large population.
    clock : {"continuous", "discrete"} or clocks.Renewal
        Activities are rates of Poisson firing, probabilities of firing in one time step, or inverse mean waits.
    attractiveness : law or per-node array, optional
        Each member is picked in proportion to this, among the nodes not yet in the link. It is scaled to mean 1.
        A law is independent of the activities; an array keeps its correlation with arrays of them.
    rhythm : SymPy expression in t, or Rhythm, optional
        The speed at which every node's clock runs. An expression may repeat, grow or die out.
    covariances : mapping, optional
        From a pair of orders, both with `laws.Moments`, to the covariance of a node's two activities.

    Attributes
    ----------
    attractiveness : Law
        The law of b, with mean 1. By default it is the constant 1.

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, HOAD.

    Examples
    --------
    >>> ht.Hoad({2: ht.laws.PowerLaw(2.25, 1e-3, 1)}, n=100_000)
    Hoad({2: PowerLaw(exponent=2.25, low=0.001, high=1)}, n=100000, clock='continuous')
    """

    dynamics = "firing"
    is_large_and_sparse = True
    variable = symbols.a

    def __init__(
        self,
        laws: Mapping[Parameter, Any],
        n: Parameter = None,
        clock: str | Clock = "continuous",
        *,
        attractiveness: Any = None,
        rhythm: Any = None,
        covariances: Mapping[tuple[Parameter, Parameter], Parameter] | None = None,
    ) -> None:
        if not isinstance(laws, Mapping) or not laws:
            raise HypertempoError("Give the activities of each order, as in Hoad({2: ht.laws.Exponential(0.01)}).")
        b = EQUAL if attractiveness is None else as_law(attractiveness)
        super().__init__(laws, n, attractiveness=b)
        rhythm = as_rhythm(rhythm, may_grow=True)
        covariances = {pair: parameter("A covariance", x) for pair, x in (covariances or {}).items()}
        # As given they may hold N, and so follow a new n.
        self._given = {"n": self.n or n, "clock": clock, "attractiveness": b, "rhythm": rhythm}
        self._given_covariances = covariances
        size = {"N": self.size}
        self.clock = as_clock(clock)
        self.attractiveness = b if b is EQUAL else _of_mean_one(with_values(b, size))
        self.rhythm: Rhythm | None = rhythm and rhythm.at(size)
        self._covariances = with_values(covariances, size)
        if self.rhythm and self.clock.resolution:
            raise HypertempoError("A rhythm changes the speed of a clock, and steps have none. Use clock='continuous'.")
        if self.rhythm and "T" in self.rhythm.unset:
            raise HypertempoError("Write the rhythm in the time t, not in the integration time T.")
        for order, law in self._laws.items():
            require_constant("An order", order)
            require_constant("An activity", law)
            _check_activities(order, law, self.clock)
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
    def picks_uniformly(self) -> bool:
        return isinstance(self.attractiveness, Constant)

    @property
    def symbols(self) -> set[sp.Symbol]:
        formula = self.rhythm.formula if self.rhythm else None
        return super().symbols | (set() if formula is None else formula.free_symbols - {symbols.t})

    @property
    def parameters(self) -> dict[str, Any]:
        extras = {
            "attractiveness": None if self.picks_uniformly else self.attractiveness,
            "rhythm": self.rhythm,
            "covariances": dict(self._covariances),
        }
        has_arrays = any(isinstance(law, PerNode) for law in (*self._laws.values(), self.attractiveness))
        n = self.size if has_arrays and self.n is None else self.n
        clock = self.clock if self.clock.waits else str(self.clock)
        return {"laws": self.laws, "n": n, "clock": clock} | {name: x for name, x in extras.items() if x}

    def _with(self, laws: Mapping[Parameter, Any], **changes: Any) -> Self:
        """A model with other laws, and otherwise the arguments that this one was given."""
        return type(self)(laws, **self._given | changes)

    def at(self, **values: Any) -> Self:
        """The same model with symbols, `n`, `clock`, `attractiveness` or `rhythm` set by name."""
        changes = {name.lower(): values.pop(name) for name in ("N", *self._given) if name in values}
        b, rhythm = self._given["attractiveness"], self._given["rhythm"]
        values = check_substitutions(values, {*self.unset, *b.unset, *self._given})
        orders_at(self._laws, values)
        changes = {"attractiveness": with_values(b, values), "rhythm": rhythm and rhythm.at(values)} | changes
        covariances = with_values(self._given_covariances, values)
        return self._with(with_values(self._given_laws, values), covariances=covariances, **changes)

    def draw(self, seed: Seed = None) -> Self:
        seed = fix_seed(seed)
        laws, b = self._drawn_laws(seed), self.attractiveness
        if not self.picks_uniformly and not isinstance(b, PerNode):
            return self._with(laws, attractiveness=b.sample(int(self.size), random_stream(seed, VALUE_STREAM, 0)))
        return self if all(laws[order] is self._laws[order] for order in laws) else self._with(laws)

    def of_order(self, order: Parameter = None) -> Self:
        if order is None or self.orders == [self.only_order(order)]:
            return self
        return self._with({order: self._given_laws[self.only_order(order)]})

    def integration_time(self, t: Parameter = None) -> sp.Expr:
        span = _time(t)
        if self.clock.resolution and span.is_number and not span.is_integer:
            raise HypertempoError(f"On the discrete clock t counts steps, so it must be a whole number, not {t}.")
        return span

    def elapsed(self, t: Parameter = None) -> sp.Expr:
        """The time that has passed on the nodes' clocks by `t`: the integral of the rhythm."""
        return elapsed_formula(self.rhythm, self.integration_time(t))

    def firings(self, t: Parameter = None, value: Parameter = None, *, order: Parameter = None) -> Counts:
        """The law of the number of times that a node with the activity `value`, by default a, has fired by `t`."""
        self.only_order(order)
        return self.clock.firings(self.variable if value is None else exact(value), self.elapsed(t))

    def activities(self, order: int | None = None) -> FloatArray:
        """The read-only activity of each node of a drawn model."""
        law = self.law_of(order)
        if not isinstance(law, PerNode):
            raise HypertempoError("This model has a law, not one activity per node. Call model.draw(seed) first.")
        return law.values

    @property
    def firing_orders(self) -> list[Parameter]:
        """The orders whose activities are not all 0."""
        return [order for order, law in self._laws.items() if not law.moment(1).is_zero]

    def activity_symbol(self, order: Parameter = None) -> sp.Symbol:
        """A node's activity in a formula: a, or with several orders a_1, a_2 and so on."""
        if len(self._laws) == 1:
            return symbols.a
        return sp.Symbol(f"a_{subscript(self.only_order(order))}", nonnegative=True)

    @property
    def attractiveness_symbol(self) -> sp.Expr:
        """A node's attractiveness in a formula: b, or 1 if all are equal."""
        return sp.S.One if self.picks_uniformly else symbols.b

    @property
    def marginals(self) -> dict[sp.Symbol, Law]:
        marginals = {} if self.picks_uniformly else {symbols.b: self.attractiveness.named("b")}
        for order, law in self._laws.items():
            marginals[self.activity_symbol(order)] = law if len(self._laws) == 1 else law.named(subscript(order))
        return marginals

    @property
    def covariances(self) -> dict[frozenset[sp.Symbol], sp.Expr]:
        return {frozenset(map(self.activity_symbol, pair)): exact(x) for pair, x in self._covariances.items()}

    def joint_moment(self, powers: Mapping[sp.Symbol, int]) -> sp.Expr:
        """The mean product of these powers of a node's variables. Covariances fix it up to the second degree."""
        factors = [(self.marginals[x], power) for x, power in powers.items()]
        arrays = [law.values**power for law, power in factors if isinstance(law, PerNode) and power]
        moment = sp.Mul(*(law.moment(power) for law, power in factors if not isinstance(law, PerNode)))
        if arrays:
            moment *= sp.Float(np.prod(arrays, axis=0).mean())
        return moment + self.covariances.get(frozenset(x for x in powers if powers[x]), 0)

    def node_law(self, order: Parameter = None) -> Law:
        """The law of the activity, or with attractiveness that of the pair (a, b)."""
        laws = self.law_of(order), self.attractiveness
        if self.picks_uniformly:
            return laws[0]
        if all(isinstance(law, PerNode) for law in laws):
            return PerNode(np.column_stack([law.values for law in laws]), ("a", "b"))
        return Joint(*(Discrete(*law.atoms) if isinstance(law, PerNode) else law for law in laws))

    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> HiddenVariables:
        """The hypergraph of one order, integrated up to time `t`, as a static model.

        A member of a set fires ``a * t`` times on average and each time picks one of its candidate sets,
        so while hyperlinks are rare the set is joined with probability ``t * sum(a) / candidates``.
        The static model's degrees and threshold are those of the continuous clock. With attractiveness the hidden
        variable is (a, b), and each member's a is multiplied by the others' b. A renewal clock has no kernel.

        Examples
        --------
        >>> ht.Hoad({2: ht.laws.Moments()}).hidden_variables().kernel
        2*T*(h + h1 + h2)/N**2
        """
        order = self.only_order(order)
        if self.clock.waits:
            raise HypertempoError("On a renewal clock a node's links are not independent, so no kernel describes them.")
        scale = elapsed_formula(self.rhythm, _time(t)) / candidate_sets(self.n, order)
        if self.picks_uniformly:
            return HiddenVariables.additive(order, self._laws[order], scale, self.n)
        require_numbers(symbol_names(order))
        a, b = ([sp.Symbol(f"h{i or ''}_{name}") for i in range(order + 1)] for name in "ab")
        kernel = sum(a[i] * sp.Mul(*b[:i], *b[i + 1 :]) for i in range(order + 1))
        return HiddenVariables(order, self.node_law(order), scale * kernel, self.n)

    def first_order(self, order: Parameter = None) -> Self:
        """The model of order 1 in which a node is credited with all C(m + 1, 2) pairs of each m-link it starts.

        Its clock is continuous, as a node may start several pairs in one step. Over several orders the
        activities add up: arrays give an array, and laws give the `laws.Moments` of their sum. Attractiveness
        and the rhythm stay. A renewal clock has no projection, as the pairs of one firing are not renewals.

        Examples
        --------
        >>> ht.Hoad({3: 0.5}).first_order()
        Hoad({1: Constant(value=3)}, clock='continuous')
        """
        laws = self.of_order(order).laws
        pairs = {m: exact(m) * (m + 1) / 2 for m in laws}
        if self.clock.waits:
            if list(laws) == [1]:
                return self.of_order(order)
            raise HypertempoError("A renewal clock has no first-order model, as it would start several pairs at once.")
        if len(laws) == 1:
            law = laws[m := next(iter(laws))].scaled(pairs[m])
        elif all(isinstance(law, PerNode) for law in laws.values()):
            law = PerNode(sum(float(pairs[m]) * self.activities(m) for m in laws))
        elif any(isinstance(law, PerNode) for law in laws.values()) and isinstance(self.attractiveness, PerNode):
            raise HypertempoError("The sum of an array and a law has no value for each node. Call model.draw(seed).")
        else:
            powers = {(i, j): Counter(map(self.activity_symbol, (i, j))) for i in laws for j in laws}
            second = sum(pairs[i] * pairs[j] * self.joint_moment(x) for (i, j), x in powers.items())
            law = Moments([sum(pairs[m] * laws[m].moment(1) for m in laws), second], "summed")
        return self._with({1: law}, clock="continuous")

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in list(self.parameters.items())[1:] if value)
        return f"Hoad({self._laws}{options})"


def checked_hoad(model: Any, order: Parameter = None) -> Hoad:
    """The part of a HOAD model that `order` picks."""
    require_model(model, "firing", remedy="A static model has no time. A kernel has a branching_ratio.")
    return model.of_order(order)


def _time(t: Parameter) -> sp.Expr:
    return symbols.T if t is None else exact(checked("t", t, least=0))


def _of_mean_one(law: Law) -> Law:
    """Attractiveness, checked and scaled."""
    require_constant("Attractiveness", law)
    if law.names:
        raise HypertempoError("Attractiveness is one number for each node. Give arrays to correlate it with activity.")
    (low, high), mean = law.support, law.moment(1)
    if low.is_extended_negative:
        raise HypertempoError(f"Attractiveness cannot be negative, but it goes down to {low.evalf(4)}.")
    if mean.is_zero or mean == sp.oo:
        raise HypertempoError(f"Attractiveness needs a finite mean above 0, or nobody can be picked. It is {mean}.")
    if low == high:
        return EQUAL
    if mean.is_number and abs(float(mean) - 1) <= 1e-14 + law.moment_error:
        return law
    return law.scaled(1 / mean if mean.is_Rational or not mean.is_number else 1 / float(mean))


def _check_activities(order: Parameter, law: Law, clock: Clock) -> None:
    if law.names:
        raise HypertempoError("An activity is one number. To correlate the orders, give each a per-node array.")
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
