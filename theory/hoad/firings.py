"""The number r of times that a node has fired, averaged over its activity. The clock enters formulas only here."""

import sympy as sp

from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.parameters import Parameter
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


def excess_pairs(model: Hoad, t: Parameter, first: Parameter, second: Parameter) -> sp.Expr:
    """X: how many more `firing_pairs` there are than if all nodes had the same Poisson count."""
    return firing_pairs(model, t, first, second) - mean_firings(model, t, first) * mean_firings(model, t, second)
