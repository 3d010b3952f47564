"""The branching process that explores a component of a HOAD network.

The kernel of a link is the sum over its members i of ``r_i * prod(b_j, j != i)``. So a node is reached as a plain
member in proportion to b, and as the initiator in proportion to r. It then leads on through the links that it
started and through those that it was picked for. All that matters is the mean products of b and r.
"""

from typing import Any, NamedTuple, Self

import sympy as sp

from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.firings import node_mean, own_firings
from hypertempo.theory.hoad.kernels import tidy
from hypertempo.theory.hoad.names import distinct_symbols


class Branching(NamedTuple):
    """Those means, as formulas or as floats, for each order that fires."""

    fired: dict[Parameter, Any]  # <r>
    initiator: dict[Parameter, Any]  # <b * r> / <r>
    member: Any  # <b**2>
    pairs: dict[tuple[Parameter, Parameter], Any]  # <r * (r - 1)> within an order, and <r * r'> across two

    @classmethod
    def of(cls, model: Hoad, t: Parameter = None) -> Self:
        counts = {m: own_firings(model, t, m) for m in model.firing_orders}
        # Given its activities, a node's orders fire independently.
        pairs = {(i, j): counts[i].mean * counts[j].mean for i in counts for j in counts}
        pairs |= {(m, m): r.factorial_moment(2) for m, r in counts.items()}
        return cls(
            {m: node_mean(r.mean, model) for m, r in counts.items()},
            {m: _initiator_attractiveness(model, m, r.mean) for m, r in counts.items()},
            model.attractiveness.moment(2),
            {orders: node_mean(x, model) for orders, x in pairs.items()},
        )

    def thinned(self, share: Any) -> Self:
        """The process in which each link leads on with the probability `share`."""
        fired = {m: share * r for m, r in self.fired.items()}
        return self._replace(fired=fired, pairs={orders: share**2 * x for orders, x in self.pairs.items()})

    def matrix(self, correlated: bool = True) -> list[list[Any]]:
        """The rows of `branching_matrix`."""
        fired = self.fired
        if not correlated:
            return [[j * self.degree_pairs(i, j) / ((i + 1) * fired[i]) for j in fired] for i in fired]

        def offspring(b: Any, started: dict[Parameter, Any]) -> list[Any]:
            """Of a node with this mean attractiveness, which starts so many further links of each order."""
            picked = {m: b * m * fired[m] for m in fired}
            return [sum(m * started[m] + (m - 1) * picked[m] for m in fired), *picked.values()]

        member = offspring(self.member, {m: self.initiator[m] * fired[m] for m in fired})
        return [member] + [offspring(self.initiator[i], {j: self.pairs[i, j] / fired[i] for j in fired}) for i in fired]

    def degree_pairs(self, i: Parameter, j: Parameter) -> Any:
        """`pairs` for a node's degrees in place of its firings."""
        picked = j * self.initiator[i] + i * self.initiator[j] + i * j * self.member
        return self.pairs[i, j] + picked * self.fired[i] * self.fired[j]

    def trace(self, scale: Any = 1) -> Any:
        """Of the matrix over `scale`. Dividing by the order term by term keeps formulas short."""
        return sum(m / scale * (2 * self.initiator[m] + (m - 1) * self.member) * r for m, r in self.fired.items())

    def excess(self, scale: Any = 1) -> Any:
        """Minus the product of the two eigenvalues of the matrix over `scale`. Its rank is 2."""
        weighted = {m: self.initiator[m] * r for m, r in self.fired.items()}
        terms = {(i, j): self.member * pairs - weighted[i] * weighted[j] for (i, j), pairs in self.pairs.items()}
        return sum(i / scale * j / scale * term for (i, j), term in terms.items())

    def finite_size_numerator(self) -> Any:
        """A uniform node's mean component size times ``det(1 - matrix)``. It is 1 without attractiveness."""
        started = sum(m * r for m, r in self.fired.items())
        beside = sum(m * (m - 1) * r for m, r in self.fired.items())
        pairs = sum(i * j * x for (i, j), x in self.pairs.items())
        shift = sum(m * r * (1 - self.initiator[m]) for m, r in self.fired.items())
        return (1 + shift) ** 2 + (self.member - 1) * (started**2 - beside - pairs)


def _initiator_attractiveness(model: Hoad, order: Parameter, fired: sp.Expr) -> sp.Expr:
    if not (isinstance(model.law_of(order), PerNode) and isinstance(model.attractiveness, PerNode)):
        return sp.S.One
    _, weight = fired.as_independent(model.activity_symbol(order), as_Add=False)
    return node_mean(model.attractiveness_symbol * weight, model) / node_mean(weight, model)


def has_infinite_moment(model: Hoad) -> bool:
    laws = [model.law_of(m) for m in model.firing_orders]
    return bool(laws) and any(law.moment(k) == sp.oo for law in (*laws, model.attractiveness) for k in (1, 2))


def order_scale(model: Hoad) -> sp.Expr:
    """m if the model has one order, and otherwise 1."""
    return sp.sympify(model.orders[0] if len(model.orders) == 1 else 1)


@distinct_symbols
def branching_matrix(
    model: Hoad, *, t: Parameter = None, order: Parameter = None, correlated: bool = True
) -> sp.Matrix:
    """How many new nodes of each type (columns) a node of each type (rows) leads to, on average.

    Exact for large N. The first type is a plain member of a link, and the others are the initiators of
    each order that ever fires.

    Parameters
    ----------
    model : Hoad
    t, order
        As for `branching_ratio`.
    correlated : bool
        With False the types are the orders by which a node was reached, in an uncorrelated hypergraph with the
        same degrees (Approximate).

    Returns
    -------
    sympy.Matrix

    References
    ----------
    The manual, HOAD: percolation time.

    Examples
    --------
    >>> theory.branching_matrix(ht.Hoad({2: ht.laws.Exponential(1)}))
    Matrix([
    [4*T, 2*T],
    [6*T, 2*T]])
    """
    model = checked_hoad(model, order)
    require_finite_means(model)
    if model.elapsed(t) == 0:
        return sp.zeros(len(model.firing_orders) + correlated)
    return sp.Matrix(Branching.of(model, t).matrix(correlated)).applyfunc(tidy)


def firing_ratio(model: Hoad, t: Parameter) -> sp.Expr:
    """The leading eigenvalue of the matrix."""
    if model.elapsed(t) == 0 or not model.firing_orders:
        return sp.S.Zero
    if has_infinite_moment(model):
        return sp.oo
    process, scale = Branching.of(model, t), order_scale(model)
    trace = process.trace(scale)
    return tidy(scale * (trace + sp.sqrt(tidy(trace**2 + 4 * process.excess(scale)))) / 2)
