"""The degrees of a node's neighbours."""

from functools import cache

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Moments
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.arguments import Model, degree, static, time
from hypertempo.theory.hoad.averages import diverges, mixture
from hypertempo.theory.hoad.degrees import (
    GENERIC,
    degree_distribution,
    degree_moment,
    expected_degree,
    for_node,
    is_binomial,
    propagator,
    specialised,
)
from hypertempo.theory.hoad.kernels import over_partner, tidy


@cache
def _generic_parts(clock: str) -> tuple[sp.Expr, sp.Expr]:
    model = GENERIC.hidden_variables()
    mean, overall = over_partner(model), degree_moment(GENERIC)
    variance = Moments().moment(2) - Moments().moment(1) ** 2
    excess = variance * sp.cancel((over_partner(model, mean) - overall * mean) / variance)
    if clock == "discrete":  # the initiator has spent one of its T steps on this link
        excess -= symbols.T * Moments().moment(2)
    return overall, excess


def neighbour_parts(model: Hoad, t: Parameter, order: Parameter) -> tuple[sp.Expr, sp.Expr]:
    """<k>, and the excess X in ``hidden_neighbour_degree = <k> + X / expected_degree``."""
    overall, excess = (specialised(part, model, t, order) for part in _generic_parts(model.clock))
    if overall == 0:
        raise HypertempoError("No node has a neighbour, as t or every activity is 0.")
    if diverges(excess):  # an infinite <a²>, which a law on the discrete clock cannot have
        excess = sp.oo
    return overall, excess


def hidden_neighbour_degree(
    model: Model, value: Parameter = None, *, t: Parameter = None, order: Parameter = None
) -> sp.Expr:
    """The mean degree of a node's neighbours, given its hidden variable or activity, without the link they share.

    Exact for large N if the hypergraph stays sparse: ``<p * expected_degree(h1)> / <p>``. For HOAD that is
    ``(m + 1) * <a> * T + s**2 * T / (a + m * <a>)``, with ``s**2 * T - <a**2>`` on top for the discrete clock.
    A constant kernel on a given number of nodes needs no limit. The arguments are those of `expected_degree`.

    Examples
    --------
    >>> theory.hidden_neighbour_degree(ht.Hoad({2: ht.laws.Exponential(1)}))
    3*T + T/(a + 2)
    """
    mean = expected_degree(model, t=t, order=order)
    if isinstance(model, Hoad):
        overall, excess = neighbour_parts(model, t, order)
        return for_node(overall + tidy(excess / mean), model, value)
    if mean == 0 or diverges(mean):
        raise HypertempoError(f"The expected degree is {mean}, so the neighbours' degree is undefined.")
    if is_binomial(model):
        return mean - model.kernel
    return for_node(tidy(over_partner(model, mean) / mean), model, value)


def neighbour_degree(
    model: Model, *, k: Parameter = symbols.k, t: Parameter = None, order: Parameter = None, asymptotic: bool = False
) -> sp.Expr:
    """k_nn(k), the mean degree of the neighbours of a node with degree `k` of at least 1.

    Exact for large N if the hypergraph stays sparse: ``1 + <g(k | h) * hidden_neighbour_degree(h)> / P(k)``.
    For HOAD, at every k and on either clock, that is ``1 + <k> + X * P(k - 1) / (k * P(k))``, where X is
    ``s**2 * T**2``, less ``<a**2> * T`` on the discrete clock. With `asymptotic`, a HOAD model gives the
    form for large k, in which P(k - 1) / P(k) is 1 (Asymptotic).

    Examples
    --------
    >>> theory.neighbour_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    T**2*(-mean_a**2 + mean_a2)/k + T*mean_a*(m + 1) + 1
    """
    k = degree(k, minimum=1)
    if isinstance(model, Hoad):
        overall, excess = neighbour_parts(model, t, order)
        if asymptotic or excess in (0, sp.oo):
            return 1 + overall + excess / k
        below, here = (degree_distribution(model, k=x, t=time(model, t), order=order) for x in (k - 1, k))
        if here.is_Mul and not k.is_number:  # a closed form, whose powers and factorials cancel
            here = here.xreplace({sp.factorial(k): k * sp.factorial(k - 1)})
            return 1 + overall + sp.powsimp(excess * below / (k * here), combine="exp")
        return 1 + overall + excess * below / (k * here)
    model = static(model, t, order)
    if asymptotic:
        raise HypertempoError("The asymptotic k_nn(k) is a formula of the HOAD model. Leave asymptotic out.")
    given = hidden_neighbour_degree(model)
    if model.n and is_binomial(model):  # the other k - 1 links fall evenly on the sets, and some hold the neighbour
        sets, shared = model.candidates, model.candidates * model.order / (model.n - 1)
        return 1 + (sets - shared) * model.kernel + (k - 1) * (shared - 1) / sp.Max(sets - 1, 1)
    if model.variable not in given.free_symbols:
        return 1 + given
    # g(k | h) / expected_degree(h) is g(k - 1 | h) / k, which also holds for nodes that expect no link.
    weighted = propagator(model, k=k - 1) * over_partner(model, expected_degree(model)) / k
    return 1 + mixture(weighted, model.law, model.variable) / degree_distribution(model, k=k)
