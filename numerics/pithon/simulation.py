"""Numbers from forward simulation, for the requests that no other method reaches."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_time
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.seeds import child_seed
from hypertempo.sim.link_runs import FORGETTING_TIMES
from hypertempo.sim.simulation import simulate

FIRST_UPDATES = 100_000
LARGEST_STEP = 16  # from one run's length to the next, as a short run's error is itself uncertain
UNBOUNDED_RUNS = 4
SECONDS_PER_INTERVAL = 5e-7  # on a sparse network, with its measurement


def by_simulation(
    model: LinkProcess,
    measured: Callable[[Contacts], Estimate],
    shortest: float,
    resolution: float | None,
    rtol: float,
    seed: int,
    scale: Callable[[Contacts], float],
) -> Estimate:
    """The mean of two runs, which grow from `shortest` until the error is `rtol` of the value, or of `scale`.

    One starts with no link active and one with all. A rule that stays in either of two regimes shows in their gap.
    """
    links, rule, forgetting = model.network.n_links, model.voter_rule, model.forgetting_rate
    updates = links * model.rate_table.rates.mean() if rule is None else rule.floats.rate.sum()
    memory = FORGETTING_TIMES / forgetting if forgetting else 0.0
    unit = resolution or (float(model.rhythm.period) if model.rhythm else 0.0)
    length, unbounded = max(FIRST_UPDATES / (updates or 1), min(memory, 1e3 * links / (updates or 1)), shortest), 0
    length, cost = max(10 * length if links > 1e3 else length, 32 * unit), SECONDS_PER_INTERVAL * updates / 10
    remedy = "Choose a larger rtol, or use sim.simulate and measure."
    for stage in range(100):
        length = unit * math.ceil(length / unit) if unit else length
        check_time(2 * cost * length, f"Simulating to rtol={rtol:g}", remedy)
        runs, size = [], 0.0
        for start in (0, 1):
            options = {"start": [start] * links, "burn_in": max(length / 5, min(memory, length))}
            record = simulate(model, length, seed=child_seed(seed, stage, start), resolution=resolution, **options)  # type: ignore[call-overload]
            runs.append(measured(record))
            size = scale(record)
        cost = SECONDS_PER_INTERVAL * (1 + model.network.link_degree.mean() / 10) * len(record) / length
        first, second = runs
        value, error = (first.value + second.value) / 2, np.hypot(first.error, second.error) / 2
        with np.errstate(invalid="ignore", divide="ignore"):
            agree = np.all(np.abs(first.value - second.value) <= 10 * error)  # five standard errors of the gap
            shortfall = float(np.max(error / (rtol * np.maximum(np.abs(value), size))) ** 2)
        if agree and shortfall <= 1:
            dof = np.minimum(first.dof, second.dof)
            return replace(first, value=value, error=error, method="simulation", events=None, dof=dof)
        if agree and math.isfinite(shortfall):
            check_time(2 * cost * length * shortfall / 4, f"Simulating to rtol={rtol:g}", remedy)
            length *= min(max(1.3 * shortfall, 2), LARGEST_STEP)
        elif (unbounded := unbounded + 1) < UNBOUNDED_RUNS:
            length *= LARGEST_STEP
        else:
            break
    reason = "too little happens in them" if agree or not math.isfinite(shortfall) else "they depend on their start"
    raise LimitError(f"Runs as long as {length:.3g} cannot bound the error, as {reason}. That is past their limit.")
