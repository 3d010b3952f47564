"""Degrees and their correlations, for HOAD and hidden-variable models.

A HOAD model, and a kernel that falls as ``N**-m`` for a symbolic N, state the limit of a large, sparse hypergraph.
Any other static model is answered exactly, or refused, unless ``sparse=True`` asks for that limit.
"""

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.kernels import with_members
from hypertempo.core.limits import check_time
from hypertempo.core.models import require_model
from hypertempo.core.parameters import Parameter, exact, parameter, symbol_names
from hypertempo.theory.hoad import correlations, degrees, finite, totals
from hypertempo.theory.hoad.arguments import degree
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.kernels import log_generating_function, tidy
from hypertempo.theory.hoad.names import distinct_symbols

NESTING_SECONDS = 1e-6  # SymPy's time for nested integrals grows as about the fifth power of their depth


def _finite(model: HypergraphModel, t: Parameter, order: Parameter, sparse: bool) -> HiddenVariables | None:
    """The model if it must be answered at its own size, and None if the limit is wanted."""
    require_model(model, "firing", "static")
    return None if sparse or model.is_large_and_sparse else model.hidden_variables(t, order=order)


def _is_total(model: HypergraphModel, order: Parameter) -> bool:
    """Whether a node has several activities that count."""
    return model.dynamics == "firing" and order is None and len(model.orders) > 1


def _own_value(model: HypergraphModel, value: Parameter, order: Parameter) -> sp.Expr:
    if value is not None and (names := model.node_law(order).names):
        if np.shape(value) != (len(names),):
            raise HypertempoError(f"A node's value has the components ({', '.join(names)}), and {value!r} does not.")
        return sp.Tuple(*(exact(parameter("A component", x)) for x in value))
    if value is not None:
        return exact(parameter("value", value))
    low, high = model.law_of(order).support
    is_the_variable = low == high and low.is_Symbol and low.name == model.variable.name  # as in Hoad({2: a})
    return low if is_the_variable else model.variable


@distinct_symbols
def expected_degree(
    model: HypergraphModel,
    value: Parameter = None,
    *,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
) -> sp.Expr:
    """The mean number of m-links of a node, given its hidden variable or activity.

    Exact: ``C(N - 1, m) * <p(h, h1, ..., hm)>``, or the sum over a node's sets if each node has a given value.
    HOAD gives ``T * (a + m * <a>)`` on either clock, counting repeated links.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    value : number or SymPy expression, optional
        The node's own value. By default the symbol ``a`` for a HOAD model, and ``h`` otherwise.
        A vector is a sequence, by default of the symbols ``h_a``, ``h_b`` and so on.
    t : number or SymPy expression, optional
        The integration time of a HOAD model, by default the symbol ``T``.
    order : int or symbol, optional
        Count only the links of this order. By default all count, but neighbours' degrees, and the value of a
        node in a HOAD model, belong to one order.
    sparse : bool
        Give the limit of a large, sparse hypergraph also for a static model that is dense or has a given `n`
        (Asymptotic). Per-node values then count as a law.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.expected_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*(a + m*mean_a)
    """
    if static := _finite(model, t, order, sparse):
        return finite.bounded(finite.expected_degree(static, _own_value(model, value, order)))
    return degrees.mean_degree(model, _own_value(model, value, order), t, order)


@distinct_symbols
def propagator_generating_function(
    model: HypergraphModel,
    value: Parameter = None,
    *,
    z: Parameter = symbols.z,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
    asymptotic: bool = False,
) -> sp.Expr:
    """The mean of ``z**k`` over the degree k of a node with a given hidden variable or activity.

    Exact: that of the `propagator`, or the product over a node's sets if each node has a given value. For a sparse
    kernel and a symbolic N it is the HOAD paper's ``exp(C * <log(1 - (1 - z) * p)>)``, which is exact for large N.

    Parameters
    ----------
    model, value, t, order
        As for `expected_degree`.
    z : number or SymPy expression
    sparse : bool
        Give a static model's limit for small p, ``exp(-(1 - z) * expected_degree)`` (Asymptotic).
    asymptotic : bool
        Give the paper's form for any static model. It takes the population as large and fixed (Asymptotic).

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.propagator_generating_function(ht.HiddenVariables.uniform(2, sp.Symbol("p"), n=5))
    (-p*(1 - z) + 1)**6
    """
    static, z = _finite(model, t, order, sparse or asymptotic), exact(parameter("z", z))
    own = _own_value(model, value, order)
    if static:
        return finite.generating_function(static, own, z)
    if sparse or model.dynamics == "firing":
        return degrees.degree_law(model, own, t, order).generating_function(z)
    total = sp.S.Zero
    for part in model.hidden_variables(t, order=order).parts:
        if symbol_names(part.order) and part.kernel.has(sp.Indexed):
            raise HypertempoError("The general form averages over m variables. Give the order a value, or sparse=True.")
        others = () if symbol_names(part.order) else part.variables[1:]
        logarithm = log_generating_function(with_members(part.kernel, {part.variable: own}), z)
        depth = 0 if finite.has_equal_sets(part) else len(others)
        check_time(NESTING_SECONDS * depth**5, f"An average over {depth} members", finite.REMEDY)
        total += part.candidates * average(logarithm, part.law, *others)
    return sp.exp(total)


@distinct_symbols
def propagator(
    model: HypergraphModel,
    value: Parameter = None,
    *,
    k: Parameter = symbols.k,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
) -> sp.Expr:
    """g(k | h), the probability that a node with a given hidden variable or activity has degree `k`.

    Exact. In a large, sparse hypergraph the degree is the node's own firings plus a Poisson count, which for a static
    model and the continuous clock is Poisson with mean `expected_degree`. A static model that is dense or has a given
    `n` is binomial if its kernel or its law is constant, or if it has a law and order 1. Any other is refused.

    Parameters
    ----------
    model, value, t, order, sparse
        As for `expected_degree`.
    k : int or SymPy expression

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.propagator(ht.Hoad({2: 0.5}), 0.5, t=2)
    3**k*exp(-3)/factorial(k)
    """
    if static := _finite(model, t, order, sparse):
        return finite.degree_law(static, _own_value(model, value, order)).probability(degree(k))
    return degrees.degree_law(model, _own_value(model, value, order), t, order).probability(degree(k))


@distinct_symbols
def degree_distribution(
    model: HypergraphModel,
    *,
    k: Parameter = symbols.k,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
    asymptotic: bool = False,
) -> sp.Expr:
    """P(k), the share of nodes in `k` links: the `propagator` averaged over the law.

    Exact wherever the propagator is, at every k and T. It is in closed form for a discrete law, and for a uniform
    or exponential one when the propagator is Poisson with a linear mean. Otherwise it is an integral.

    Parameters
    ----------
    model, t, order, sparse
        As for `expected_degree`.
    k : int or SymPy expression
    asymptotic : bool
        Give a HOAD model's form for large k and T, ``rho(k / T - m * <a>) / T`` (Asymptotic).

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.degree_distribution(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    rho(-m*mean_a + k/T)/T
    >>> theory.degree_distribution(ht.HiddenVariables.product(1, ht.laws.Constant(1), 0.5, n=21), k=10)
    46189/262144
    """
    static, k = _finite(model, t, order, sparse), degree(k)
    if asymptotic:
        return degrees.large_degree_distribution(model, k, t, order)
    if _is_total(model, order):
        return totals.degree_distribution(checked_hoad(model), k, t)
    return finite.degree_distribution(static, k) if static else degrees.degree_distribution(model, k, t, order)


@distinct_symbols
def degree_moment(
    model: HypergraphModel, power: int = 1, *, t: Parameter = None, order: Parameter = None, sparse: bool = False
) -> sp.Expr:
    """The mean of ``k**power`` over all nodes. Exact, for a static model at any size, density and order.

    Parameters
    ----------
    model, t, order, sparse
        As for `expected_degree`.
    power : int

    Returns
    -------
    SymPy expression
        For large N it may be infinite.

    Examples
    --------
    >>> theory.degree_moment(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*mean_a*(m + 1)
    """
    if static := _finite(model, t, order, sparse):
        factorial = finite.factorial_moments(static, degrees.checked_power(power))
        return finite.bounded(degrees.over_nodes(factorial, model, order))
    if _is_total(model, order):
        return totals.degree_moment(checked_hoad(model), power, t)
    factorial = degrees.factorial_moments(degrees.degree_law(model, model.variable, t, order), power)
    return degrees.over_nodes(factorial, model, order)


@distinct_symbols
def hidden_neighbour_degree(
    model: HypergraphModel,
    value: Parameter = None,
    *,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
) -> sp.Expr:
    """The mean degree of a node's neighbours, given its hidden variable or activity, without the link they share.

    Exact. In a large, sparse hypergraph it is ``<p * expected_degree(h1)> / <p>``. For HOAD that is
    ``<k> + X / expected_degree``, where ``X = <r * (r - 1)> - <r>**2`` over the number r of a node's firings.
    A static model that is dense or has a given `n` needs a law, as per-node values have no exact formula.

    Parameters
    ----------
    model, value, t, order, sparse
        As for `expected_degree`.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}))
    3*T + T/(a + 2)
    """
    static, own = _finite(model, t, order, sparse), _own_value(model, value, model.only_order(order))
    if static:
        correlations.require_neighbours(degrees.mean_degree(model, own, t, order))
        return finite.bounded(finite.hidden_neighbour_degree(static, own))
    return correlations.given_value(model, own, t, order)


@distinct_symbols
def neighbour_degree(
    model: HypergraphModel,
    *,
    k: Parameter = symbols.k,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
    asymptotic: bool = False,
) -> sp.Expr:
    """k_nn(k), the mean degree of the neighbours of a node with degree `k`.

    Exact wherever the `propagator` is. In a large, sparse hypergraph it is
    ``1 + <g(k | h) * hidden_neighbour_degree(h)> / P(k)``. For HOAD, at every k, that is
    ``1 + <k> + X * P(k - 1) / (k * P(k))``, with the X of `hidden_neighbour_degree`.

    Parameters
    ----------
    model, t, order, sparse
        As for `expected_degree`.
    k : int or SymPy expression
        At least 1.
    asymptotic : bool
        Give a HOAD model's form for large k, in which P(k - 1) / P(k) is 1 (Asymptotic).

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.neighbour_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    T**2*(-mean_a**2 + mean_a2)/k + T*mean_a*(m + 1) + 1
    """
    static, k = _finite(model, t, order, sparse), degree(k, minimum=1)
    model.only_order(order)
    if asymptotic:
        require_model(model, "firing", remedy="Leave asymptotic out.")
        if not checked_hoad(model).picks_uniformly:
            raise HypertempoError("With attractiveness a degree does not fix the activity. Leave asymptotic out.")
        overall, excess = correlations.neighbour_parts(model, t, order)
        return 1 + overall + excess / k
    if static:
        correlations.require_neighbours(degrees.mean_degree(model, model.variable, t, order))
        return finite.neighbour_degree(static, k)
    return correlations.given_degree(model, k, t, order)


@distinct_symbols
def distinct_neighbours(
    model: HypergraphModel, *, t: Parameter = None, order: Parameter = None, sparse: bool = False
) -> sp.Expr:
    """The mean number of different nodes with which a node shares a link: its degree in the projected graph.

    Exact. In a large, sparse hypergraph no two links share a pair, and it is the sum of ``m * <k>`` over the orders.
    A static model that is dense or has a given `n` needs order 1, a law and orders up to 2, or constant kernels.

    Parameters
    ----------
    model, t, order, sparse
        As for `expected_degree`.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.distinct_neighbours(ht.HiddenVariables.uniform(2, sp.Symbol("p"), n=10))
    9 - 9*(1 - p)**8
    """
    static, orders = _finite(model, t, order, sparse), model.of_order(order).orders
    if static and orders != [1]:
        return finite.distinct_neighbours(static)
    return tidy(sp.Add(*(m * degree_moment(model, t=t, order=m, sparse=sparse) for m in orders)))
