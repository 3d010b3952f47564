"""Contagion on HOAD. On the Poisson clock partners are always new, so for large N the mean field is exact."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.contagion import Contagion, checked_contagion
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.hypergraph_models import subscript
from hypertempo.core.parameters import Parameter, exact, symbol_names
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.names import distinct_symbols
from hypertempo.theory.hoad.percolation import INFINITE_MOMENT, has_infinite_moment, percolation_time


def poisson_hoad(model: Any, order: Parameter) -> Hoad:
    """The part of a HOAD model that `order` picks, if its nodes fire at constant Poisson rates."""
    model = checked_hoad(model, order)
    if model.rhythm or model.clock.firings(symbols.a, symbols.T).poisson_mean is None:
        raise HypertempoError(
            "The formulas of spreading hold only on the continuous clock, with no rhythm. "
            "For this model, run sim.spread on sim.simulate(model, t_max)."
        )
    return model


def group_chance(chances: Sequence[Any], first: Any, others: Any) -> Any:
    """The mean of ``chances[infectious]`` over a node's partners, in floats or in symbols.

    One partner is infectious with probability `first`, and each of the rest with probability `others`.
    """
    rest = len(chances) - 2
    return sum(
        math.comb(rest, k)
        * others**k
        * (1 - others) ** (rest - k)
        * ((1 - first) * chances[k] + first * chances[k + 1])
        for k in range(rest + 1)
    )


def epidemic_threshold(model: Hoad, *, order: Parameter = None) -> sp.Expr:
    """The value of beta / mu above which an SIR or SIS outbreak can grow from a few nodes.

    Exact for large N on the continuous clock; other clocks and rhythms are refused. An infectious node passes the
    contagion along the links of a time 1 / mu, each with probability beta, so the next-generation matrix is
    `branching_matrix` at T = beta / mu, and the threshold is `percolation_time`.

    Parameters
    ----------
    model : Hoad
    order : int or symbol, optional
        Count only the links of this order. By default all orders carry the contagion.

    Returns
    -------
    SymPy expression
        0, with a warning that says so, for an infinite second moment.

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> theory.epidemic_threshold(ht.Hoad({ht.symbols.m: ht.symbols.a}))
    1/(a*m*(m + 1))
    """
    model = poisson_hoad(model, order)
    if has_infinite_moment(model):
        warnings.warn(f"The epidemic threshold is 0: {INFINITE_MOMENT}.", stacklevel=2)
        return sp.S.Zero
    return percolation_time(model)


@distinct_symbols
def epidemic_equations(model: Hoad, process: Contagion, *, order: Parameter = None) -> list[sp.Eq]:
    """The equations of an outbreak, which `numerics.prevalence` and `numerics.outbreak_size` solve.

    Exact for large N on the continuous clock. A node with the activities ``a_m`` and the attractiveness ``b`` has
    the hazard ``lambda``, is infectious with probability ``i``, and has never been infected with probability
    ``s``. ``mean`` is over the nodes, ``rho`` the infectious share of those who are picked for links, and
    ``theta_m`` that of the initiators. An order such as q + 1 is bracketed in these names: ``a_(q + 1)``.

    Parameters
    ----------
    model, order
        As for `epidemic_threshold`.
    process : Contagion

    Returns
    -------
    list of sympy.Eq
        Those of lambda, ds/dt, di/dt, rho, each theta, the prevalence I, and the size R of the outbreak so far.

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> theory.epidemic_equations(ht.Hoad({1: ht.laws.Exponential(3)}), ht.Contagion(0.5, 1))[0]
    Eq(lambda(t), a_1*rho(t)/2 + 3*theta_1(t)/2)
    """
    model, mu = poisson_hoad(model, order), exact(checked_contagion(process).mu)
    require_finite_means(model)
    t, mean = symbols.t, sp.Function("mean")
    hazard, s, i, rho, prevalence, size = (sp.Function(name)(t) for name in ("lambda", "s", "i", "rho", "I", "R"))
    b = model.attractiveness_symbol
    variables, terms, initiators = {t, b}, [], []
    for m in model.firing_orders:
        a, theta = sp.Symbol(f"a_{subscript(m)}", nonnegative=True), sp.Function(f"theta_{subscript(m)}")(t)
        activity = model.law_of(m).moment(1)
        # A node starts links at the rate a, and is picked for those of others at the rate b * m * <a>.
        terms += [a * _chance(process, m, rho, rho), b * m * activity * _chance(process, m, theta, rho)]
        initiators.append(sp.Eq(theta, mean(a * i) / activity, evaluate=False))
        variables.add(a)
    given = symbol_names(mu, *(_chance(process, m, 1, sp.Dummy()) for m in model.orders)) - symbol_names(*model.orders)
    if taken := symbol_names(*variables) & given:
        raise HypertempoError(f"{min(taken)} is a variable of these equations. Give your symbol another name.")
    susceptible = s if process.immunises else 1 - i
    course = {hazard: sp.Add(*terms), s.diff(t): -hazard * s, i.diff(t): hazard * susceptible - mu * i}
    first = [sp.Eq(left, right, evaluate=False) for left, right in (course | {rho: mean(b * i)}).items()]
    return [*first, *initiators, sp.Eq(prevalence, mean(i)), sp.Eq(size, 1 - mean(s))]


def discontinuity_ratio(model: Hoad, process: Contagion, *, order: Parameter = None) -> sp.Expr:
    """Where this exceeds 1, the endemic state of SIS jumps at the threshold, and is bistable before it.

    Exact for large N on the continuous clock, for equal activities. The hazard is then
    ``c1 * rho + c2 * rho**2 + ...``, and this is c2 / c1. For unequal ones use `numerics.bistable_range`.

    Parameters
    ----------
    model, order
        As for `epidemic_threshold`.
    process : Contagion
        Of the kind "sis". Its `mu` plays no part.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> process = ht.Contagion(kind="sis", rule=lambda infectious, size: sp.Symbol(f"f{infectious}"))
    >>> theory.discontinuity_ratio(ht.Hoad({2: 0.1}), process)
    -(2*f1 - f2)/(2*f1)
    """
    model = poisson_hoad(model, order)
    require_sis(process)
    if not model.picks_uniformly or any(law.support[0] != law.support[1] for law in model.laws.values()):
        raise HypertempoError("This formula needs equal activities and attractiveness. Use numerics.bistable_range.")
    linear = quadratic = sp.S.Zero
    for m, law in model.laws.items():
        rate = m * (m + 1) * law.moment(1)  # at which a node meets others
        one = exact(process.formula(1, m + 1))
        two = exact(process.formula(2, m + 1)) if m != 1 else 0
        linear += rate * one
        quadratic += rate * (m - 1) * (two - 2 * one) / 2
    if linear != 0:
        return sp.factor(quadratic / linear)
    if quadratic == 0:
        raise HypertempoError("Neither one nor two infectious members infect anyone. Use numerics.bistable_range.")
    return sp.oo


def require_sis(process: Any) -> None:
    if checked_contagion(process).immunises:
        raise HypertempoError("Only SIS has an endemic state. Give the contagion kind='sis'.")


def _chance(process: Contagion, m: Parameter, first: sp.Expr, others: sp.Expr) -> sp.Expr:
    if process.rule is None:
        beta = exact(process.probability)
        return 1 - (1 - beta * first) * (1 - beta * others) ** (m - 1)
    if symbol_names(m):
        raise HypertempoError("With a rule, the equations need a number for each order.")
    return group_chance([exact(process.formula(k, m + 1)) for k in range(m + 1)], first, others)
