"""The number r of times that a node has fired, averaged over its activity. The clock enters formulas only here."""

from functools import cache

import sympy as sp

from hypertempo.core.clocks import Clock
from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.parameters import Parameter
from hypertempo.core.symbols import T, a
from hypertempo.theory.hoad.averages import average


def mean_firings(model: HypergraphModel, t: Parameter, order: Parameter) -> sp.Expr:
    """<r> at one order."""
    return average(model.firings(t, order=order).mean, model.law_of(order), model.variable)


def firing_pairs(model: Hoad, t: Parameter, first: Parameter, second: Parameter) -> sp.Expr:
    """The ordered pairs of a node's firings: ``<r * (r - 1)>`` within one order, and ``<r * r'>`` across two."""
    counts = model.firings(t, order=first)
    if first == second:
        return average(counts.factorial_moment(2), model.law_of(first), model.variable)
    per_activity = counts.mean / model.variable  # the orders fire independently, in proportion to their activities
    return per_activity**2 * model.joint_moment(first, second)


@cache
def count_coefficients(clock: Clock) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Of ``a * T`` in the mean of r, and of ``a**2 * T`` and ``a**2 * T**2`` in that of ``r * (r - 1)``.

    T_c has a closed form because the clocks' counts have no other terms.
    """
    counts = clock.firings(a, T)
    mean, pairs = (sp.Poly(counts.factorial_moment(power), a, T) for power in (1, 2))
    return mean.coeff_monomial(a * T), pairs.coeff_monomial(a**2 * T), pairs.coeff_monomial(a**2 * T**2)
