"""A node's degree in all orders of a HOAD model together. Given its activities, the orders are independent."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hypertempo.core import symbols
from hypertempo.core.counts import Convolution, Counts, FiniteSum, Poisson
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Joint, PerNode
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.averages import average, diverges, mixture, subscript
from hypertempo.theory.hoad.degrees import degree_law, factorial_moments, received_links
from hypertempo.theory.hoad.kernels import tidy


def degree_distribution(model: Hoad, k: sp.Expr, t: Parameter) -> sp.Expr:
    *started, others = _counts(model, t)
    term, left = sp.S.One, k
    limits: list[tuple[sp.Expr, ...]] = []
    for order, counts in zip(model.orders, started, strict=False):
        j = sp.Symbol(f"j_{subscript(order)}", integer=True, nonnegative=True)
        limits.append((j, 0, sp.Min(k, counts.largest)))
        term, left = term * counts.probability(j), left - j
    term *= others.probability(left)  # which is 0 where the firings exceed k
    return _over_nodes(mixture, FiniteSum(term, *limits) if limits else term, model)


def degree_moment(model: Hoad, power: int, t: Parameter) -> sp.Expr:
    factorial = factorial_moments(reduce(Convolution, _counts(model, t)), power)
    moment = sp.Add(*(stirling(len(factorial) - 1, r) * term for r, term in enumerate(factorial)))
    found = _over_nodes(mixture if moment.has(sp.Sum) else average, moment, model)
    return sp.oo if diverges(found) else tidy(found)


def _activity(order: Parameter) -> sp.Symbol:
    return sp.Symbol(f"a_{subscript(order)}", nonnegative=True)


def _counts(model: Hoad, t: Parameter) -> list[Counts]:
    """Independent counts that add up to the degree: the firings of each order unless they are Poisson, and the rest."""
    means = [degree_law(model, _activity(m), t, m).poisson_mean for m in model.orders]
    if None not in means:
        return [Poisson(sp.Add(*means))]
    received = sp.Add(*(received_links(model, _activity(m), t, m) for m in model.orders))
    return [*(model.firings(t, _activity(m), order=m) for m in model.orders), Poisson(received)]


def _over_nodes(mean: Callable[..., sp.Expr], expression: sp.Expr, model: Hoad) -> sp.Expr:
    """Arrays are one vector, and each law is independent of the rest."""
    if "covariances" in model.parameters:
        raise HypertempoError("Covariances do not fix the total degree. Choose order=, or give per-node arrays.")
    laws = {_activity(order): law for order, law in model.laws.items()}
    laws[symbols.b] = model.attractiveness
    arrays = {x: laws.pop(x).values for x, law in list(laws.items()) if isinstance(law, PerNode)}
    for x, law in laws.items():
        expression = mean(expression, law, x)
    return mean(expression, Joint(np.column_stack([*arrays.values()])), sp.Tuple(*arrays)) if arrays else expression
