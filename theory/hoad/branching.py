"""The branching process that explores a component of a HOAD network."""

import sympy as sp

from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.firings import firing_pairs, mean_firings
from hypertempo.theory.hoad.kernels import tidy
from hypertempo.theory.hoad.names import distinct_symbols
from hypertempo.theory.hoad.percolation import coefficients, has_infinite_moment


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

    Examples
    --------
    >>> theory.branching_matrix(ht.Hoad({2: ht.laws.Exponential(1)}))
    Matrix([
    [4*T, 2*T],
    [6*T, 2*T]])
    """
    model = checked_hoad(model, order)
    require_finite_means(model)
    orders = [m for m, law in model.laws.items() if law.moment(1) != 0]
    if model.integration_time(t) == 0:
        return sp.zeros(len(orders) + correlated)
    fired = {m: mean_firings(model, t, m) for m in orders}
    # The further j-links that the initiator of an i-link starts.
    further = {(i, j): firing_pairs(model, t, i, j) / fired[i] for i in orders for j in orders}
    if not correlated:
        rows = [[j * (further[i, j] + (i + j + i * j) * fired[j]) / (i + 1) for j in orders] for i in orders]
        return sp.Matrix(rows).applyfunc(tidy)
    initiators = [m * fired[m] for m in orders]
    beside = sum(m * (m - 1) * fired[m] for m in orders)
    picked = [sum(initiators), *(sum(j * further[i, j] for j in orders) for i in orders)]
    return sp.Matrix([[own + beside, *initiators] for own in picked]).applyfunc(tidy)


def firing_ratio(model: Hoad, t: Parameter) -> sp.Expr:
    span = model.integration_time(t)
    if has_infinite_moment(model):
        return sp.oo if span != 0 else sp.S.Zero
    scale, drift, spent, variance = coefficients(model)
    square = tidy(drift**2 + 4 * variance) * span**2 - 4 * spent * span / scale
    return tidy(scale * (drift * span + sp.sqrt(square)) / 2)
