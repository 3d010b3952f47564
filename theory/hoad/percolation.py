"""When a HOAD network percolates, and its components before and after."""

import re
import warnings
from typing import NamedTuple

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.parameters import Parameter, exact
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.firings import count_coefficients, mean_firings
from hypertempo.theory.hoad.kernels import root, tidy
from hypertempo.theory.hoad.names import distinct_symbols

INFINITE_MOMENT = "the second moment of the activity is infinite, so hubs join a giant component at once"


class Coefficients(NamedTuple):
    """The branching matrix has rank 2, the trace ``sum(m * (m + 1) * <r>) = scale * drift * T`` and, on that range,
    the determinant ``-sum(m * m' * X) = scale * spent * T - scale**2 * variance * T**2``, where X is the excess
    of a node's pairs of firings over ``<r> * <r'>``. `scale` is m for one order, which keeps formulas short."""

    scale: sp.Expr
    drift: sp.Expr
    spent: sp.Expr
    variance: sp.Expr


def coefficients(model: Hoad) -> Coefficients:
    laws = model.laws
    scale = exact(model.orders[0]) if len(laws) == 1 else sp.S.One
    rate, linear, quadratic = count_coefficients(model.clock)
    fired = {m: rate * law.moment(1) for m, law in laws.items()}

    def excess(i: Parameter, j: Parameter) -> sp.Expr:
        return (quadratic if i == j else rate**2) * model.joint_moment(i, j) - fired[i] * fired[j]

    drift = sum(m / scale * (m + 1) * fired[m] for m in laws)
    spent = sum(-linear * m / scale * m * laws[m].moment(2) for m in laws) if linear else sp.S.Zero
    return Coefficients(scale, drift, spent, sum(i / scale * j / scale * excess(i, j) for i in laws for j in laws))


def has_infinite_moment(model: Hoad) -> bool:
    return any(law.moment(k) == sp.oo for law in model.laws.values() for k in (1, 2))


def _unless_infinite(formula: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """`formula` where moments that depend on a symbolic exponent are finite, so that no value gives NaN."""
    moments = [x for x in formula.atoms(sp.Piecewise) if x.args[-1].expr == sp.oo]
    finite = formula.xreplace({x: x.args[0].expr for x in moments})
    return sp.Piecewise((finite, sp.And(*(x.args[0].cond for x in moments))), (otherwise, True))


def _root_sum(slope: sp.Expr, variance: sp.Expr) -> sp.Expr:
    spread = sp.Mul(4, variance, evaluate=variance.is_number or not variance.is_Add)  # keeps s**2 in one piece
    return slope + root(slope**2 + spread)


@distinct_symbols
def percolation_time(model: Hoad, *, order: Parameter = None, correlated: bool = True) -> sp.Expr:
    """T_c, the integration time at which a giant component appears.

    Exact for large N: the root of ``1 - m * (m + 1) * <r> - m**2 * (<r * (r - 1)> - <r>**2)``, where r is the number
    of times that a node has fired. Summed over the orders that is ``1 - b * T - V * T**2``, so T_c is
    ``2 / (b + sqrt(b**2 + 4 * V))``. On the discrete clock it interpolates between steps.

    Parameters
    ----------
    model : Hoad
    order : int or symbol, optional
        Count only the links of this order. By default all orders percolate together.
    correlated : bool
        False gives the threshold of an uncorrelated hypergraph with the same degrees (Approximate).
        Over several orders, only `numerics.percolation_time` has that.

    Returns
    -------
    SymPy expression
        0, with a warning that says so, for an infinite second moment. Infinity if no node ever fires.

    Examples
    --------
    >>> theory.percolation_time(ht.Hoad({ht.symbols.m: ht.symbols.a}))
    1/(a*m*(m + 1))
    >>> theory.percolation_time(ht.Hoad({1: ht.laws.Exponential(1)}))
    1/(1 + sqrt(2))
    """
    model = checked_hoad(model, order)
    if has_infinite_moment(model):
        warnings.warn(f"The percolation time is 0: {INFINITE_MOMENT}.", stacklevel=3)
        return sp.S.Zero
    scale, drift, spent, variance = coefficients(model)
    if drift == 0:
        return sp.oo
    if correlated:
        return _unless_infinite(tidy(2 / (scale * _root_sum(drift - spent, variance))), sp.S.Zero)
    if len(model.orders) > 1:
        raise HypertempoError("The uncorrelated time of several orders has no formula. Choose order=, or use numerics.")
    m, law = scale, model.laws[model.only_order()]
    square = tidy(law.moment(2) + m * (m + 2) * law.moment(1) ** 2)
    return _unless_infinite(tidy((drift + spent) / (m * square)), sp.S.Zero)


@distinct_symbols
def first_order_ratio(model: Hoad, *, order: Parameter = None) -> sp.Expr:
    """T(1) / T(m): the percolation time of `Hoad.first_order` over that of the model itself.

    Exact for large N. On the continuous clock it falls from 1, for equal activities, toward 2 / (m + 1),
    which is what an infinite second moment gives. It compares two models: flattening a given hypergraph
    leaves its components as they are.

    Parameters
    ----------
    model, order
        As for `percolation_time`.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.first_order_ratio(ht.Hoad({5: 0.1}))
    1
    >>> theory.first_order_ratio(ht.Hoad({2: ht.laws.Moments()}))
    (3*mean_a + sqrt(5*mean_a**2 + 4*mean_a2))/(3*(mean_a + sqrt(mean_a2)))
    """
    model = checked_hoad(model, order)
    limit = 2 / (exact(model.orders[0]) + 1) if len(model.orders) == 1 else None
    if has_infinite_moment(model) and limit is not None:
        return limit
    if has_infinite_moment(model) or (own := percolation_time(model)) == sp.oo:
        raise HypertempoError("Both percolation times are 0 or both are infinite, so they have no ratio.")
    if limit is None:
        return tidy(percolation_time(model.first_order()) / own)
    m, law = model.orders[0], model.laws[model.orders[0]]
    _, drift, spent, variance = coefficients(model)
    ratio = _root_sum(drift - spent, variance) / (law.moment(1) + sp.sqrt(law.moment(2)))
    return _unless_infinite(tidy(tidy(ratio) / (m + 1)), limit)


@distinct_symbols
def mean_component_size(model: Hoad, *, t: Parameter = None, order: Parameter = None) -> sp.Expr:
    """The mean size of the component of a random node, before the percolation time.

    Exact for large N: ``1 / (1 - b * T - V * T**2)``, with the b and V of `percolation_time`. From T_c on
    there is no closed form: a numeric time there is refused, and `numerics.mean_component_size` has the value.

    Parameters
    ----------
    model, order
        As for `percolation_time`.
    t : number or SymPy expression, optional
        The integration time, by default the symbol ``T``.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.mean_component_size(ht.Hoad({2: ht.symbols.a}))
    1/(-6*T*a + 1)
    """
    model = checked_hoad(model, order)
    if (span := model.integration_time(t)) == 0:
        return sp.S.One
    scale, drift, spent, variance = coefficients(model)
    margin = 1 - scale * (drift - spent) * span - scale**2 * variance * span**2
    if has_infinite_moment(model) or (margin.is_number and margin <= 0):
        raise HypertempoError("This formula holds only before the percolation time. Use numerics.mean_component_size.")
    return 1 / margin


@distinct_symbols
def giant_component_equations(model: Hoad, *, t: Parameter = None, order: Parameter = None) -> list[sp.Eq]:
    """The equations whose least solution gives the giant component, S = 1 - u.

    Exact for large N. A node reached as a plain member of a link leads to finitely many others with
    probability u, and one reached as its initiator with probability v (``v_m`` where there are several
    orders). With G the generating function of the number r of a node's firings, taken at ``u**m``, they are
    ``u = H * <G>`` and ``v = H * <G'> / <r>``, where ``H = exp(-m * <r> * (1 - v * u**(m - 1)))``.
    `numerics.giant_component` solves them.

    Parameters
    ----------
    model, order
        As for `percolation_time`.
    t : number or SymPy expression, optional
        The integration time, by default the symbol ``T``.

    Returns
    -------
    list of sympy.Eq
        That of u, then one for each order that ever fires.

    Examples
    --------
    >>> theory.giant_component_equations(ht.Hoad({1: ht.laws.Exponential(1)}))[0]
    Eq(u, exp(-T*(1 - v))/(T*(1 - u) + 1))
    """
    model = checked_hoad(model, order)
    require_finite_means(model)
    span, u = model.integration_time(t), sp.Symbol("u", positive=True)
    laws = {m: law for m, law in model.laws.items() if law.moment(1) != 0}
    subscripts = {m: "_" + re.sub(r"[ _]", "", str(m)) if len(laws) > 1 else "" for m in laws}
    v = {m: sp.Symbol(f"v{subscripts[m]}", positive=True) for m in laws}
    a = {m: sp.Symbol(f"a{subscripts[m]}", nonnegative=True) for m in laws}
    if span == 0:
        return [sp.Eq(x, 1) for x in (u, *v.values())]
    # The averages are taken for a positive time and a positive 1 - u**m, whose signs decide if they converge.
    time, reaching = sp.Dummy(positive=True), {m: sp.Dummy(positive=True) for m in laws}
    meanings = {time: span} | {reaching[m]: 1 - u**m for m in laws}
    fired = {m: mean_firings(model, time, m) for m in laws}
    received = sp.Add(*(m * fired[m] * (1 - v[m] * u ** (m - 1)) for m in laws))
    arrays = sum(isinstance(law, PerNode) for law in laws.values())
    dependent = arrays > 1 or "covariances" in model.parameters

    def own_links(m: Parameter, initiator: bool) -> sp.Expr:
        counts = model.firings(time, a[m], order=m)
        if initiator:
            return counts.biased_generating_function(1 - reaching[m]) / fired[m]
        return counts.generating_function(1 - reaching[m])

    def finite(initiated: Parameter) -> sp.Expr:
        factors = {m: own_links(m, m == initiated) for m in laws}
        if dependent:
            joint = sp.Function("rho")(*a.values()) * sp.Mul(*factors.values())
            mean = sp.Integral(joint, *((a[m], *laws[m].support) for m in laws))
        else:
            mean = sp.Mul(*(average(factors[m], laws[m], a[m]) for m in laws))
        return (sp.exp(-received) * mean).xreplace(meanings)

    return [sp.Eq(u, finite(None), evaluate=False), *(sp.Eq(v[m], finite(m), evaluate=False) for m in laws)]
