"""Numbers from forward simulation, for the requests that no other method reaches."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_time
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.seeds import child_seed
from hypertempo.numerics.pithon.request import MIN_POPULATIONS, Request
from hypertempo.sim.link_runs import FORGETTING_TIMES
from hypertempo.sim.simulation import simulate

FIRST_UPDATES, FIRST_UPDATES_OF_A_LINK = 100_000, 200
LARGEST_STEP = 16  # from one run's length to the next, as a short run's error is itself uncertain
UNBOUNDED_RUNS = 4
SECONDS_PER_INTERVAL = 5e-7  # on a sparse network, with its measurement
REMEDY = "Choose a larger rtol, or use sim.simulate and measure."


def by_simulation(
    model: LinkProcess, request: Request, measured: Callable[[Contacts], Estimate], scale: Callable[[Contacts], float]
) -> tuple[Any, Any]:
    """The mean of two runs and its error. They grow until that is `rtol` of the value, or of `scale`.

    One starts with no link active and one with all. A rule that stays in either of two regimes shows in their gap.
    """
    links, rule, job = model.network.n_links, model.voter_rule, f"Simulating to rtol={request.rtol:g}"
    update_rate = (links * model.rate_table.rates.mean() if rule is None else rule.floats.rate.sum()) or 1.0
    memory = FORGETTING_TIMES / model.forgetting_rate if model.forgetting_rate else 0.0
    unit = request.resolution or (float(model.rhythm.period) if model.rhythm else 0.0)  # a run is whole units long
    first_updates = max(FIRST_UPDATES, FIRST_UPDATES_OF_A_LINK * links)
    length = max(first_updates / update_rate, memory, 100 * request.span, 32 * unit)
    cost = SECONDS_PER_INTERVAL * update_rate / 10  # seconds for a unit of time, in both runs
    unbounded = 0
    for stage in count():
        length = unit * math.ceil(length / unit) if unit else length
        check_time(cost * length, job, REMEDY)
        runs = []
        for bit in (1, 0):
            seed, burn_in = child_seed(request.seed, stage, bit), max(length / 5, memory)
            record = simulate(model, length, seed=seed, start=[bit] * links, burn_in=burn_in)
            intervals = len(record)
            runs.append(measured(record.windowed(unit) if request.resolution else record))
        cost = 2 * SECONDS_PER_INTERVAL * (1 + model.network.link_degree.mean() / 10) * intervals / length
        first, second = runs
        value, error = _mean_of_two(first, second)
        with np.errstate(invalid="ignore", divide="ignore"):
            apart = np.any(np.abs(first.value - second.value) > 10 * error)  # five standard errors of the gap
            shortfall = float(np.max(error / (request.rtol * np.maximum(np.abs(value), scale(record)))) ** 2)
        if apart or not math.isfinite(shortfall):
            unbounded += 1
            if unbounded == UNBOUNDED_RUNS:
                break
            length *= LARGEST_STEP
        elif shortfall > 1:
            check_time(cost * length * shortfall / 4, job, REMEDY)
            length *= min(max(1.3 * shortfall, 2), LARGEST_STEP)
        else:
            return value, error
    reason = "they depend on their start" if apart else "too little happens in them"
    raise LimitError(f"Runs have reached their limit, a length of {length:.3g}, but bound no error, as {reason}.")


def _mean_of_two(first: Estimate, second: Estimate) -> tuple[Any, Any]:
    """The answer has the degrees of freedom of the walks, so an error that has fewer is widened by Student's t."""
    widening = stdtrit(2 * np.minimum(first.dof, second.dof), 0.975) / stdtrit(MIN_POPULATIONS - 1, 0.975)
    return (first.value + second.value) / 2, np.hypot(first.error, second.error) / 2 * np.fmax(widening, 1)
