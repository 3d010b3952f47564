"""The solutions of `theory.epidemic_equations`: the course of an outbreak, and the endemic states of SIS."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit

from hypertempo.core.arrays import FloatArray
from hypertempo.core.contagion import Contagion, checked_contagion, checked_share
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.arguments import numbers, shaped
from hypertempo.numerics.hoad.mean_field import MeanField, compared, two_levels
from hypertempo.theory.hoad.spreading import require_sis

TOLERANCES = (1e-8, 1e-11)  # of the integration, at each level
LOG_ODDS = np.r_[-30, -18, np.linspace(-12, 12, 61), 30]  # of rho, where the stationary curve is searched for turns
STATIONARY = "stationary mean field"


class Branches(NamedTuple):
    """The prevalence that SIS reaches from few nodes and from all.

    Attributes
    ----------
    lower, upper : Estimate
        The two stable states, which are equal outside the bistable range.
    unstable : Estimate
        The state that parts them, or NaN.
    """

    lower: Estimate
    unstable: Estimate
    upper: Estimate


def outbreak_size(
    model: Hoad, process: Contagion, *, infected: float = 1e-3, t: Any = None, order: int | None = None
) -> Estimate:
    """The share of nodes that are ever infected, the first ones included.

    Exact for large N on the continuous clock; other clocks and rhythms are refused.

    Parameters
    ----------
    model : Hoad
    process : Contagion
    infected : float
        The share of nodes, picked at random, that are infectious at time 0.
    t : float or array, optional
        Count until this time. By default until the outbreak is over, which only SIR ever is.
    order : int, optional
        Count only the links of this order.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> model = ht.Hoad({2: ht.laws.Discrete([0.05, 0.5], [0.9, 0.1])})
    >>> f"{numerics.outbreak_size(model, ht.Contagion(0.3, 0.1), infected=1e-3):.5f}"
    '0.67178'
    """
    if t is None and not checked_contagion(process).ends:
        raise HypertempoError("An SI or SIS outbreak has no end. Give a time t, or use numerics.endemic_state.")
    times = np.array([math.inf]) if t is None else numbers("t", t)
    found = _course(model, process, infected, times, order).entry(0)
    return shaped(0 if t is None else t, found.value, found.error, found.method)


def prevalence(
    model: Hoad, process: Contagion, *, t: Any, infected: float = 1e-3, order: int | None = None
) -> Estimate:
    """The share of nodes that are infectious at time `t` (one, or an array).

    Parameters
    ----------
    model, process, t, infected, order
        As for `outbreak_size`.

    Returns
    -------
    Estimate

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> numerics.prevalence(ht.Hoad({1: 1}), ht.Contagion(0.5, 0.25, "sis"), t=[0, 100]).value.round(6)
    array([0.001, 0.75 ])
    """
    found = _course(model, process, infected, numbers("t", t), order).entry(1)
    return shaped(t, found.value, found.error, found.method)


def _course(model: Hoad, process: Contagion, infected: float, times: FloatArray, order: int | None) -> Estimate:
    """A row for the outbreak's size and one for the prevalence."""
    if times.min() < 0:
        raise HypertempoError(f"t must be at least 0, not {times.min():g}.")
    fields, infected = two_levels(model, process, order), checked_share(infected)
    check_memory(64 * len(times) * len(fields[1].weights), f"The course at {len(times):,} times", "Ask for fewer.")
    coarse, fine = (_integrated(field, process, infected, times) for field in fields)
    return compared(coarse, fine, "mean-field equations")


def _integrated(field: MeanField, process: Contagion, infected: float, times: FloatArray) -> FloatArray:
    """The state holds -log(s) of each class, and then i. In these, hubs do not make SIR stiff."""
    tolerance = TOLERANCES[field.level]

    def slope(state: FloatArray, t: float) -> FloatArray:
        exposure, infectious = state.reshape(2, -1)
        hazard = field.hazard(infectious)
        susceptible = (1 - infected) * np.exp(-exposure) if process.immunises else 1 - infectious
        return np.concatenate((hazard, hazard * susceptible - field.mu * infectious))

    def diagonal(state: FloatArray, t: float) -> FloatArray:
        """Of the Jacobian, which is where SIS is stiff."""
        hazard = field.hazard(state.reshape(2, -1)[1])
        return np.concatenate((0 * hazard, -field.mu - hazard * (not process.immunises)))[None]

    def solved(times: FloatArray) -> FloatArray:
        start = np.repeat([0, infected], len(field.weights))
        options = {"rtol": tolerance, "atol": 1e-3 * tolerance * infected, "mxstep": 10**5, "ml": 0, "mu": 0}
        distinct, positions = np.unique(np.append(times, 0), return_inverse=True)
        states, report = odeint(slope, start, distinct, Dfun=diagonal, full_output=True, **options)
        if distinct[-1] > 0 and report["message"] != "Integration successful.":
            raise HypertempoError("The equations could not be solved that far. Use an earlier t, or more infected.")
        exposure, infectious = np.hsplit(states, 2)
        ever = infected - (1 - infected) * np.expm1(-exposure)
        return np.array([ever @ field.weights, infectious @ field.weights])[:, positions[:-1]].clip(0, 1)

    if np.isfinite(times[0]):
        return solved(times)
    end = np.array([100 / field.mu])
    while (found := solved(end))[1, 0] > tolerance * found[0, 0]:
        end *= 30
    return found


def endemic_state(model: Hoad, process: Contagion, *, order: int | None = None) -> Branches:
    """The stationary prevalence of SIS, with both branches where it is bistable.

    Exact for large N on the continuous clock.

    Parameters
    ----------
    model, order
        As for `outbreak_size`.
    process : Contagion
        Of the kind "sis". Under its rule, more infectious members must not infect less.

    Returns
    -------
    Branches
        The estimates `lower`, `unstable` and `upper`.

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> process = ht.Contagion(mu=0.648, kind="sis", rule=lambda infectious, size: [0, 0.1, 0.6][infectious])
    >>> [round(state.value, 6) for state in numerics.endemic_state(ht.Hoad({2: 1}), process)]
    [0.0, 0.1, 0.4]
    """
    require_sis(process)
    if process.mu == 0:
        raise HypertempoError("An endemic state needs recovery. Give mu above 0.")
    coarse, fine = map(_branches, two_levels(model, process, order))
    found = compared(coarse, fine, STATIONARY)
    return Branches(*map(found.entry, range(3)))


def bistable_range(model: Hoad, process: Contagion, *, order: int | None = None) -> Estimate:
    """The recovery rates mu at which SIS has two stable states.

    Parameters
    ----------
    model, process, order
        As for `endemic_state`. The `mu` of the process plays no part.

    Returns
    -------
    Estimate
        A row with the least and the greatest mu of each range, and no row where the transition is continuous.

    References
    ----------
    The manual, Spreading: formulas and numbers on HOAD.

    Examples
    --------
    >>> process = ht.Contagion(kind="sis", rule=lambda infectious, size: [0, 0.1, 0.6][infectious])
    >>> numerics.bistable_range(ht.Hoad({2: 1}), process).value.round(6)
    array([[0.6  , 0.675]])
    """
    require_sis(process)
    ranges = []
    for field in two_levels(model, process, order):
        rates = [rate for _, rate in _turns(field)]
        ranges.append(np.reshape([(low, high) for low, high in pairwise(rates) if high > low * (1 + 1e-10)], (-1, 2)))
    if ranges[0].shape != ranges[1].shape:
        raise HypertempoError("This rule is too close to the onset of bistability to tell. Change it slightly.")
    return compared(ranges[0], ranges[1], STATIONARY)


def _stationary(field: MeanField, log_odds: float) -> tuple[float, float]:
    """The mu at which rho is stationary at these log-odds, and the prevalence there.

    A class has ``i = hazard / (hazard + mu)``. For each hazard of being picked, rho fixes mu, which fixes theta.
    That must give the same hazard back.
    """
    rho = float(expit(log_odds))
    own, most = field.own_hazard(rho), field.picked_hazard(rho, np.ones(len(field.chances)))
    if most < 1e-200:
        return 0.0, rho

    def state(log_picked: float) -> tuple[float, FloatArray]:
        hazard = own + field.b * math.exp(log_picked)

        def odds_gap(log_mu: float) -> float:
            shares = field.members / (hazard + math.exp(log_mu))
            return math.log(shares @ hazard / shares.sum()) - log_mu - log_odds

        least, greatest = np.log([hazard[field.b > 0].min(), field.members @ hazard]) - log_odds
        mu = math.exp(brentq(odds_gap, least - 1, greatest + 1, xtol=1e-14))
        return mu, hazard / (hazard + mu)

    def hazard_gap(log_picked: float) -> float:
        return math.log(field.picked_hazard(rho, field.initiators @ state(log_picked)[1])) - log_picked

    mu, infectious = state(brentq(hazard_gap, math.log(most) - 100, math.log(most) + 1, xtol=1e-14))
    return mu, float(field.weights @ infectious)


def _turns(field: MeanField) -> list[tuple[float, float]]:
    """The log-odds and mu at the ends and the turning points of the stationary curve. Where mu rises it is unstable."""
    if any((np.diff(chances) < 0).any() for chances in field.chances):
        raise HypertempoError("Under this rule more infectious members infect less. Use numerics.prevalence.")

    def rate(log_odds: float, sign: float = 1) -> float:
        return sign * _stationary(field, log_odds)[0]

    rises = np.diff([rate(x) for x in LOG_ODDS]) > 0
    turns = [LOG_ODDS[0]]
    for i in np.flatnonzero(rises[:-1] != rises[1:]):
        bounds = LOG_ODDS[i], LOG_ODDS[i + 2]
        sign = -1 if rises[i] else 1
        turns.append(minimize_scalar(rate, bounds=bounds, args=(sign,), options={"xatol": 1e-7}).x)
    return [(x, rate(x)) for x in (*turns, LOG_ODDS[-1])]


def _branches(field: MeanField) -> FloatArray:
    turns, mu = _turns(field), field.mu
    states = [0.0] if mu >= turns[0][1] else []
    for (left, first), (right, second) in pairwise(turns):
        if min(first, second) <= mu < max(first, second):
            root = brentq(lambda x: _stationary(field, x)[0] - mu, left, right)
            states.append(_stationary(field, root)[1])
    if mu < turns[-1][1]:  # all but 1e-13 of those who can be picked
        states.append(_stationary(field, LOG_ODDS[-1])[1])
    return np.array([states[0], states[1] if len(states) > 2 else np.nan, states[-1]])
