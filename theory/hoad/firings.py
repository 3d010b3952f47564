"""Means over a node's activity a, its attractiveness b and its number r of firings. The clock enters only here."""

from collections.abc import Mapping

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.atomic_laws import EXACT_ATOMS
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import PerNode
from hypertempo.core.parameters import Parameter, exact
from hypertempo.theory.hoad.averages import average, mixture, named_density, subscript


def own_attractiveness(model: Hoad, own: sp.Expr | None = None) -> sp.Expr:
    """A node's attractiveness in a formula, unless its `own` value is a pair that holds it."""
    if isinstance(own, sp.Tuple):
        return own[1]
    return sp.S.One if model.picks_uniformly else symbols.b


def node_mean(expression: sp.Expr, model: Hoad, order: Parameter, closed: bool = True) -> sp.Expr:
    """The mean over a, at one order, and b. Unless `closed`, no closed form is sought."""
    a, b, law = symbols.a, symbols.b, model.law_of(order)
    if not (expression.has(b) and isinstance(law, PerNode) and isinstance(model.attractiveness, PerNode)):
        mean = average if closed and not expression.has(sp.Sum) else mixture
        found = mean(mean(expression, model.attractiveness, b), law, a)
        return found if len(model.orders) == 1 else named_density(found, subscript(order))
    if expression.is_polynomial(a, b):
        terms = sp.Poly(expression, a, b).terms()
        return sp.Add(*(factor * model.attractive_moment(order, *powers) for powers, factor in terms))
    return over_arrays(expression, {a: law, b: model.attractiveness})


def over_arrays(expression: sp.Expr, laws: Mapping[sp.Symbol, Law]) -> sp.Expr:
    """The mean over dependent variables: a sum if the nodes are of a few kinds, and otherwise an integral."""
    if all(isinstance(law, PerNode) for law in laws.values()):
        kinds, counts = np.unique([law.values for law in laws.values()], axis=1, return_counts=True)
        if len(counts) <= EXACT_ATOMS:
            points = [dict(zip(laws, map(exact, kind), strict=True)) for kind in kinds.T.tolist()]
            terms = [int(count) * expression.xreplace(point) for count, point in zip(counts, points, strict=True)]
            return sp.Add(*terms) / int(counts.sum())
    return sp.Integral(sp.Function("rho")(*laws) * expression, *((x, *law.support) for x, law in laws.items()))


def mean_firings(model: Hoad, t: Parameter, order: Parameter) -> sp.Expr:
    """<r> at one order."""
    return node_mean(model.firings(t, order=order).mean, model, order)


def initiator_attractiveness(model: Hoad, t: Parameter, order: Parameter) -> sp.Expr:
    """``<b * r> / <r>``, the mean attractiveness of the initiator of a link."""
    if not (isinstance(model.law_of(order), PerNode) and isinstance(model.attractiveness, PerNode)):
        return sp.S.One
    _, fired = model.firings(t, order=order).mean.as_independent(symbols.a, as_Add=False)
    return node_mean(symbols.b * fired, model, order) / node_mean(fired, model, order)


def firing_pairs(model: Hoad, t: Parameter, first: Parameter, second: Parameter) -> sp.Expr:
    """The ordered pairs of a node's firings: ``<r * (r - 1)>`` within one order, and ``<r * r'>`` across two."""
    counts = model.firings(t, order=first)
    if first == second:
        return node_mean(counts.factorial_moment(2), model, first)
    per_activity = counts.mean / model.variable  # given its activities, a node's orders fire independently
    if not per_activity.has(model.variable):
        return per_activity**2 * model.joint_moment(first, second)
    if "covariances" in model.parameters:
        raise HypertempoError("On a clock that starts fresh, a covariance is not enough. Give per-node arrays.")
    laws, other = [model.law_of(first), model.law_of(second)], sp.Symbol("a_2", nonnegative=True)
    if all(isinstance(law, PerNode) for law in laws):
        product = counts.mean * counts.mean.xreplace({model.variable: other})
        return over_arrays(product, dict(zip((model.variable, other), laws, strict=True)))
    return mean_firings(model, t, first) * mean_firings(model, t, second)
