"""Degrees and their correlations, for HOAD and hidden-variable models.

A HOAD model, and a kernel that falls as ``N**-m`` for a symbolic N, state the limit of a large, sparse hypergraph.
Any other static model is answered exactly, or refused, unless ``sparse=True`` asks for that limit.
"""

from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import HypergraphModel, RandomHypergraph
from hypertempo.core.kernels import with_members
from hypertempo.core.limits import check_time
from hypertempo.core.parameters import Parameter, exact, parameter, symbol_names
from hypertempo.theory.hoad import configuration, correlations, degrees, finite
from hypertempo.theory.hoad.arguments import checked_part, degree
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.kernels import log_generating_function, tidy
from hypertempo.theory.hoad.names import distinct_symbols

NESTING_SECONDS = 1e-6  # SymPy's time for nested integrals grows as about the fifth power of their depth


def _needs_own_size(model: Any, sparse: bool) -> bool:
    """Whether the model must be answered on its own N nodes, and not in the limit."""
    return not (sparse or model.is_large_and_sparse)


def _own_value(model: HypergraphModel, value: Parameter) -> sp.Expr:
    if value is not None and (names := model.node_law().names):
        if np.shape(value) != (len(names),):
            raise HypertempoError(f"A node's value has the components ({', '.join(names)}), and {value!r} does not.")
        return sp.Tuple(*(exact(parameter("A component", x)) for x in value))
    if value is not None:
        return exact(parameter("value", value))
    low, high = model.law_of().support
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

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.expected_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*(a + m*mean_a)
    """
    part = checked_part(model, t, order)
    if _needs_own_size(part, sparse):
        return finite.checked_degree(finite.expected_degree(part, _own_value(part, value)))
    return degrees.mean_degree(part, _own_value(part, value), t)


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

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.propagator_generating_function(ht.HiddenVariables.uniform(2, sp.Symbol("p"), n=5))
    (-p*(1 - z) + 1)**6
    """
    chosen, z = checked_part(model, t, order), exact(parameter("z", z))
    own = _own_value(chosen, value)
    if _needs_own_size(chosen, sparse or asymptotic):
        return finite.generating_function(chosen, own, z)
    if sparse or model.dynamics == "firing":
        return degrees.degree_law(chosen, own, t).generating_function(z)
    total = sp.S.Zero
    for part in chosen.parts:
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

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.propagator(ht.Hoad({2: 0.5}), 0.5, t=2)
    3**k*exp(-3)/factorial(k)
    """
    part = checked_part(model, t, order)
    if _needs_own_size(part, sparse):
        return finite.degree_law(part, _own_value(part, value)).probability(degree(k))
    return degrees.degree_law(part, _own_value(part, value), t).probability(degree(k))


@distinct_symbols
def degree_distribution(
    model: RandomHypergraph,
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
    A configuration model gives its own law of degrees.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t, order, sparse
        As for `expected_degree`.
    k : int or SymPy expression
    asymptotic : bool
        Give a HOAD model's form for large k and T, ``rho(k / T - m * <a>) / T`` (Asymptotic).

    Returns
    -------
    SymPy expression

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.degree_distribution(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    rho(-m*mean_a + k/T)/T
    >>> theory.degree_distribution(ht.HiddenVariables.product(1, ht.laws.Constant(1), 0.5, n=21), k=10)
    46189/262144
    """
    part, k = checked_part(model, t, order, "matching"), degree(k)
    if asymptotic:
        return degrees.large_degree_distribution(part, k, t)
    if part.dynamics == "matching":
        return configuration.degree_distribution(part, k)
    if _needs_own_size(part, sparse):
        return finite.degree_distribution(part, k)
    return degrees.degree_distribution(part, k, t)


@distinct_symbols
def degree_moment(
    model: RandomHypergraph, power: int = 1, *, t: Parameter = None, order: Parameter = None, sparse: bool = False
) -> sp.Expr:
    """The mean of ``k**power`` over all nodes. Exact, for a static model at any size, density and order.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t, order, sparse
        As for `expected_degree`.
    power : int

    Returns
    -------
    SymPy expression
        For large N it may be infinite.

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.degree_moment(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*mean_a*(m + 1)
    """
    part, power = checked_part(model, t, order, "matching"), degrees.checked_power(power)
    if part.dynamics == "matching":
        return part.degrees.moment(power)
    if _needs_own_size(part, sparse):
        return finite.checked_degree(degrees.over_nodes(finite.factorial_moments(part, power), part))
    law = degrees.degree_law(part, part.variable, t)
    return degrees.over_nodes([law.factorial_moment(r) for r in range(power + 1)], part)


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

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, HOAD: degree correlations.

    Examples
    --------
    >>> theory.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}))
    3*T + T/(a + 2)
    """
    part = checked_part(model, t, order)
    part.only_order()
    own = _own_value(part, value)
    if _needs_own_size(part, sparse):
        correlations.require_neighbours(degrees.mean_degree(part, own, t))
        return finite.checked_degree(finite.hidden_neighbour_degree(part, own))
    return correlations.hidden_neighbour_degree(part, own, t)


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

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, HOAD: degree correlations.

    Examples
    --------
    >>> theory.neighbour_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    T**2*(-mean_a**2 + mean_a2)/k + T*mean_a*(m + 1) + 1
    """
    part, k = checked_part(model, t, order), degree(k, minimum=1)
    part.only_order()
    if asymptotic:
        overall, excess = correlations.neighbour_parts(degrees.plain_hoad(part), t)
        return 1 + overall + excess / k
    if _needs_own_size(part, sparse):
        correlations.require_neighbours(degrees.mean_degree(part, part.variable, t))
        return finite.neighbour_degree(part, k)
    return correlations.neighbour_degree(part, k, t)


@distinct_symbols
def distinct_neighbours(
    model: RandomHypergraph, *, t: Parameter = None, order: Parameter = None, sparse: bool = False
) -> sp.Expr:
    """The mean number of different nodes with which a node shares a link: its degree in the projected graph.

    Exact. In a large, sparse hypergraph no two links share a pair, and it is the sum of ``m * <k>`` over the orders.
    A static model that is dense or has a given `n` needs order 1, a law and orders up to 2, or constant kernels.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t, order, sparse
        As for `expected_degree`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Hidden variables: degrees.

    Examples
    --------
    >>> theory.distinct_neighbours(ht.HiddenVariables.uniform(2, sp.Symbol("p"), n=10))
    9 - 9*(1 - p)**8
    """
    part = checked_part(model, t, order, "matching")
    if part.dynamics == "matching":
        return tidy(part.degrees.moment(1) * configuration.mean_excess(part.sizes))
    if _needs_own_size(part, sparse) and part.orders != [1]:
        return finite.distinct_neighbours(part)
    return tidy(sp.Add(*(m * degree_moment(part, t=t, order=m, sparse=sparse) for m in part.orders)))
