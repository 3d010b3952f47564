"""Setting up a run of a link model: its start, its burn-in, and the cheapest exact method."""

import math

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_size, check_memory, check_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.progress import progress
from hypertempo.core.seeds import random_stream
from hypertempo.core.voter_rule import VoterRule
from hypertempo.sim.active_links import active_link_events
from hypertempo.sim.active_uniform import uniform_active_events
from hypertempo.sim.flips import Advance, Run, check_record_size
from hypertempo.sim.gillespie import gillespie_events
from hypertempo.sim.starts import Start, starting_state
from hypertempo.sim.voter import voter_updates

METHODS = ("auto", "voter", "active", "gillespie")
LINK_BYTES = 300
FORGETTING_TIMES = 20
# What a default burn-in that outlasts the run may cost.
BURN_IN_FLIPS = 10**8
BURN_IN_FLIPS_OF_A_LINK = 10**4
MAX_UPDATES_OF_A_LINK = 1e13


def begin_run(
    model: LinkProcess,
    t_max: float,
    seed: int,
    method: str,
    start: Start | None,
    burn_in: float | None,
    *,
    stored: bool,
) -> tuple[Run, str]:
    """A run that stands at time 0, and how it was set up, in words."""
    links = model.network.n_links
    check_memory(LINK_BYTES * links, f"Simulating {links:,} links", "Choose a smaller network.")
    rate = 0.0 if model.presence else intervals_rate(model)  # absences could make it far too high
    check_record_size(rate * t_max * stored)
    costs = _costs(model)
    if one_of("method", method, METHODS) == "auto":
        method = min(costs, key=costs.__getitem__)
    elif method not in costs:
        raise HypertempoError(f'method={method!r} cannot run this model. Use "auto" or one of {list(costs)}.')
    chosen_burn_in = burn_in is not None
    if start is None and model.linear_form is None:
        start = "independent"
        if not chosen_burn_in:
            burn_in = _default_burn_in(model, t_max)
    start = "stationary" if start is None else start
    burn_in = positive_number("burn_in", burn_in) if burn_in else 0.0
    check_size(
        max(t_max, burn_in) * _fastest_rate(model),
        MAX_UPDATES_OF_A_LINK,
        "The number of updates of one link",
        "Past that, a floating-point clock cannot tell its flips apart. Shorten the run or its burn-in.",
    )
    now = 0.0 - burn_in
    state = starting_state(model, start, now, random_stream(seed, 0))
    run = Run(model.network, state, _simulator(model, method, state, now, random_stream(seed, 1)), now, rate)
    if burn_in:
        most_flips = math.inf
        if burn_in > t_max and not chosen_burn_in:
            most_flips = allowed_size(BURN_IN_FLIPS + BURN_IN_FLIPS_OF_A_LINK * len(state))
        _burn_in(run, most_flips)
    named = start if isinstance(start, str) and start.isalpha() else "given"
    return run, f"{method}, {named} start" + (f", burn-in {burn_in:g}" if burn_in else "")


def _simulator(model: LinkProcess, method: str, state: np.ndarray, now: float, rng: np.random.Generator) -> Advance:
    if method == "gillespie" or model.voter_rule is None:
        return gillespie_events(model, state, now, rng)
    if method == "voter":
        return voter_updates(model.voter_rule, state, rng)
    if model.is_uniform:
        return uniform_active_events(model, state, rng)
    return active_link_events(model.voter_rule, state, now, rng)


def _fastest_rate(model: LinkProcess) -> float:
    if model.voter_rule is None:
        return model.rate_table.rates.max()
    return max(model.voter_rule.floats.rate.max(), model.voter_rule.closure_floats.max())


def _burn_in(run: Run, most_flips: float) -> None:
    """Run up to time 0, unless the first hundredth of `most_flips` shows that they will not be enough."""
    length, flips = -run.now, 0
    with progress("burn-in", length) as bar:
        while run.now < 0:
            flips += run.skip(0.0, bar.update)
            if flips > most_flips * max(1 + run.now / length, 0.01):
                raise LimitError(
                    f"The slowest link of this rule may remember its start for a time of {length:.3g}, and burning in "
                    f"for that long is past the limit of {most_flips:,} flips. Choose burn_in=, or a state as start=."
                )


def intervals_rate(model: LinkProcess) -> float:
    """Roughly how many intervals begin in a unit of time. It sizes buffers and touches no result."""
    rule = model.voter_rule
    if rule is None:
        return _two_state_rate(model, np.minimum)
    form, component = rule.floats, model.network.link_component
    # A component of n links acts as one, and then seldom flips, once n * (1 - sigma) is small.
    redrawing = np.bincount(component, form.redraw)[component]
    return float(np.sum(form.rate * _redrawn_activity(rule) * form.off * redrawing / (form.copy + redrawing)))


def fastest_intervals_rate(model: LinkProcess) -> float:
    """The most intervals that can begin in a unit of time."""
    return _two_state_rate(model, np.maximum)


def _two_state_rate(model: LinkProcess, extreme: np.ufunc) -> float:
    """The rate of intervals if each link always had its `extreme` rates of turning on and off."""
    up, down = (extreme.reduceat(rates, model.rate_table.offsets) for rates in model.rate_table.rates.T)
    return float(np.sum(up * down / np.maximum(up + down, np.finfo(float).tiny)))


def _redrawn_activity(rule: VoterRule) -> FloatArray:
    return rule.floats.on * (1 if rule.rhythm is None else rule.rhythm.mean)


def _costs(model: LinkProcess) -> dict[str, float]:
    """The methods that apply, with their rough cost in nanoseconds for a unit of simulated time."""
    network, rule = model.network, model.voter_rule
    if rule is None:
        return {"gillespie": 0}
    form, degree = rule.floats, network.link_degree.mean()
    per_neighbour = 6 + math.log2(network.n_links)
    by_count = not (rule.attention or rule.rhythm or rule.presence or rule.has_closure)
    if not by_count:
        per_neighbour += 100 + 2 * degree
    gillespie = 2 * (50 + per_neighbour * degree) * intervals_rate(model)
    if rule.rhythm:  # thinning from the peak, all night long
        gillespie += 100 * np.sum(form.rate * form.redraw * form.on) * rule.rhythm.extremes[1][1]
    followed = np.minimum(form.on, form.off) if model.is_uniform else 2 * _redrawn_activity(rule)  # tables cost double
    costs = {"active": 43 * np.sum(form.rate * followed * (2 + form.copy / 2)), "gillespie": gillespie}
    if by_count and network.link_degree.all():
        per_update = 7 if network.n_links < 50_000 else 17  # in the cache, or out of it
        costs["voter"] = per_update * form.rate.sum() * (1 if model.is_uniform else 1.4)
    return costs


def _default_burn_in(model: LinkProcess, t_max: float) -> float:
    forgetting = model.forgetting_rate
    return max(t_max / 10, FORGETTING_TIMES / forgetting) if forgetting else t_max
