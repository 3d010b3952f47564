"""Means over all nodes: of any function of a node's variables, and of its number r of firings."""

import numpy as np
import sympy as sp

from hypertempo.core.counts import Counts
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.kernels import components
from hypertempo.core.law import Law
from hypertempo.core.laws import Joint, PerNode
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.averages import average, mixture


def node_mean(expression: sp.Expr, model: HypergraphModel, closed: bool = True) -> sp.Expr:
    """The mean over the model's `marginals`. Unless `closed`, no closed form is sought."""
    held = expression.free_symbols
    laws = {x: law for x, law in model.marginals.items() if held.intersection(components(x))}
    arrays = sorted((x for x, law in laws.items() if isinstance(law, PerNode)), key=str)
    covarying = [x for x in laws if any(x in pair and pair <= held for pair in model.covariances)]
    if (len(arrays) > 1 or covarying) and expression.is_polynomial(*laws):
        polynomial = sp.Poly(expression, *laws)
        if not covarying or polynomial.total_degree() <= 2:
            terms = ((dict(zip(laws, powers, strict=True)), factor) for powers, factor in polynomial.terms())
            return sp.Add(*(factor * checked_hoad(model).joint_moment(powers) for powers, factor in terms))
    if covarying:  # their joint density is unknown
        constant, rest = expression.as_independent(*covarying, as_Add=False)
        limits = [(x, *laws.pop(x).support) for x in covarying]
        expression = constant * sp.Integral(sp.Function("rho")(*covarying) * rest, *limits)
    if len(arrays) > 1:
        laws[sp.Tuple(*arrays)] = Joint(np.column_stack([laws.pop(x).values for x in arrays]))
    for x, law in laws.items():
        expression = _closed_mean(expression, law, x) if closed else mixture(expression, law, x)
    return expression


def _closed_mean(expression: sp.Expr, law: Law, x: sp.Symbol) -> sp.Expr:
    number, product = expression.as_coeff_Mul()
    constant, rest = product.as_independent(*components(x), as_Add=False)
    if not rest.has(sp.Sum):
        mean = average(rest, law, x)
    elif rest.is_Add:  # no rule applies to a renewal clock's sums, but constants stay outside their integrals
        mean = sp.Add(*(_closed_mean(term, law, x) for term in rest.args))
    else:
        mean = mixture(rest, law, x)
    return constant * (number * mean)  # the number goes into each term


def own_firings(model: Hoad, t: Parameter, order: Parameter) -> Counts:
    """The law of r at one order, given the node's activity."""
    return model.firings(t, model.activity_symbol(order), order=order)


def mean_firings(model: Hoad, t: Parameter, order: Parameter) -> sp.Expr:
    """<r> at one order."""
    return node_mean(own_firings(model, t, order).mean, model)
