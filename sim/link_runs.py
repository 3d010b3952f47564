"""Setting up a run of a link model: its start, its burn-in, and the cheapest exact method."""

import math
from collections.abc import Callable

import numpy as np

from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_size, check_memory, check_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.progress import progress
from hypertempo.core.seeds import random_stream
from hypertempo.sim.active_links import active_link_events
from hypertempo.sim.flips import Advance, Run, check_record_size
from hypertempo.sim.gillespie import gillespie_events
from hypertempo.sim.starts import Start, starting_state
from hypertempo.sim.voter import voter_updates

METHODS: dict[str, Callable[..., Advance]] = {
    "voter": voter_updates,
    "active": active_link_events,
    "gillespie": gillespie_events,
}
LINK_BYTES = 100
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
    rate = intervals_rate(model)
    check_record_size(rate * t_max * stored)
    costs = _costs(model, rate)
    if one_of("method", method, ["auto", *METHODS]) == "auto":
        method = min(costs, key=costs.__getitem__)
    elif method not in costs:
        raise HypertempoError(f'method={method!r} cannot run this model. Use "auto" or "gillespie".')
    chosen_burn_in = burn_in is not None
    if start is None and model.linear_form is None:
        start, burn_in = "independent", _default_burn_in(model, t_max) if burn_in is None else burn_in
    start = "stationary" if start is None else start
    burn_in = positive_number("burn_in", burn_in) if burn_in else 0.0
    check_size(
        max(t_max, burn_in) * _fastest_rate(model),
        MAX_UPDATES_OF_A_LINK,
        "The number of updates of one link",
        "Past that, a floating-point clock cannot tell its flips apart. Shorten the run or its burn-in.",
    )
    state = starting_state(model, start, random_stream(seed, 0))
    advance = METHODS[method](model, state, random_stream(seed, 1))
    run = Run(model.network, state, advance, 0.0 - burn_in, rate)
    if burn_in:
        most_flips = math.inf
        if burn_in > t_max and not chosen_burn_in:
            most_flips = allowed_size(BURN_IN_FLIPS + BURN_IN_FLIPS_OF_A_LINK * len(state))
        _burn_in(run, most_flips)
    named = start if isinstance(start, str) and start.isalpha() else "given"
    return run, f"{method}, {named} start" + (f", burn-in {burn_in:g}" if burn_in else "")


def _fastest_rate(model: LinkProcess) -> float:
    if model.linear_form is None:
        return model.rate_table.rates.max()
    return max(model.voter_floats.rate, model.voter_floats.lone_rate)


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
    if model.linear_form is None:
        up, down = (np.minimum.reduceat(rates, model.rate_table.offsets) for rates in model.rate_table.rates.T)
        return float(np.sum(up * down / np.maximum(up + down, np.finfo(float).tiny)))
    form = model.voter_floats
    # A component of n links acts as one, and then seldom flips, once n * (1 - sigma) is small.
    sizes = np.bincount(model.network.link_component)
    flipping = sizes * sizes * form.redraw / (form.copy + sizes * form.redraw + (sizes == 0))
    return form.on * form.off * float(np.where(sizes == 1, form.lone_rate, form.rate * flipping).sum())


def _costs(model: LinkProcess, rate: float) -> dict[str, float]:
    """The methods that apply, with their rough cost in nanoseconds for a unit of simulated time."""
    if model.linear_form is None:
        return {"gillespie": 0}
    network, form = model.network, model.voter_floats
    updates = form.rate * network.n_links
    flip = 50 + (6 + math.log2(network.n_links)) * int(network.link_degree.sum()) / network.n_links
    costs = {
        "active": 43 * updates * min(form.on, form.off) * (2 + form.copy / 2),
        "gillespie": 2 * flip * rate,
    }
    if network.link_degree.all():
        costs["voter"] = (7 if network.n_links < 50_000 else 17) * updates
    return costs


def _default_burn_in(model: LinkProcess, t_max: float) -> float:
    """Whatever its neighbours do, a link redraws its state at its lowest on rate plus its lowest off rate."""
    offsets, rates = model.rate_table
    forgetting = np.minimum.reduceat(rates, offsets).sum(axis=1).min()
    return max(t_max / 10, FORGETTING_TIMES / forgetting) if forgetting else t_max
