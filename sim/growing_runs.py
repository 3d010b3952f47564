"""A run of a link model that is made long enough to decide a check."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.seeds import child_seed
from hypertempo.core.selection import Selection
from hypertempo.sim.link_runs import FORGETTING_TIMES, fastest_intervals_rate, intervals_rate
from hypertempo.sim.long_runs import statistics
from hypertempo.sim.repeated_runs import Measured, Plan

FIRST_INTERVALS = 50_000
FIRST_RELAXATION_TIMES = 200
LARGEST_STEP = 20  # from one run's length to the next, as a short run's error is itself uncertain

Key = tuple[str, Selection]  # a quantity, and what it is of


def measure_links(
    model: LinkProcess, quantities: Sequence[str], selections: Sequence[Selection], t_max: float | None, plan: Plan
) -> tuple[dict[Key, Measured], float]:
    """The measurements and the length of their run. Selections after the first stay only if they can be decided.

    Without `t_max`, each run's errors set the length of a new one, until they are small or the budget is reached.
    """
    if model.presence:
        raise HypertempoError("Under presence a model has no long run to measure. Check a function of a run instead.")
    keys = [(quantity, selection) for selection in selections for quantity in quantities]
    length = _whole_periods(model, t_max or _first_length(model, plan))
    found, flips = _run(model, keys, length, plan.seed)
    for stage in count():
        longest = t_max or max(length, length * plan.work / flips)
        needed = {key: length * _shortfall(estimate, plan) for key, estimate in found.items()}
        out_of_reach = {selection for (_, selection), time in needed.items() if time > longest} - {selections[0]}
        keys = [(quantity, selection) for quantity, selection in keys if selection not in out_of_reach]
        wanted = max(needed[key] for key in keys)
        past_budget = wanted > 4 * longest and length > longest / LARGEST_STEP
        if wanted <= length or length > 0.8 * longest or past_budget:
            break
        longer = _whole_periods(model, float(f"{min(1.4 * wanted, LARGEST_STEP * length, longest):.2g}"))
        try:
            found, flips = _run(model, keys, longer, child_seed(plan.seed, stage), most_flips=4 * plan.work)
        except LimitError:  # it flips far faster than the last run did, which therefore missed a state
            found = {key: replace(found[key], error=math.inf, method="a longer run flips far faster") for key in keys}
            break
        length = longer
    return {key: Measured(found[key], remedy=_remedy(found[key], t_max, flips, plan)) for key in keys}, length


def _whole_periods(model: LinkProcess, length: float) -> float:
    """Under a rhythm, only whole periods give the mean over time."""
    if model.rhythm is None:
        return length
    period = float(model.rhythm.period)
    return period * max(round(length / period), 1)


def _shortfall(estimate: Estimate, plan: Plan) -> float:
    """As `Plan.shortfall`, with a guess from the number of events where the error is unbounded."""
    if math.isfinite(shortfall := plan.shortfall(estimate)):
        return shortfall
    needed_events = (10 / plan.tolerance) ** 2
    return max(needed_events / ((estimate.events or 0) + 10), LARGEST_STEP / 2)


def _remedy(estimate: Estimate, t_max: float | None, flips: int, plan: Plan) -> str:
    if (shortfall := plan.shortfall(estimate)) <= 1:
        return ""
    if t_max is None:
        return plan.more_effort(flips * shortfall)
    return f"t_max={1.5 * t_max * shortfall:.2g}" if math.isfinite(shortfall) else "a far larger t_max"


def _run(model: LinkProcess, keys: list[Key], t_max: float, seed: int, **limit: Any) -> tuple[dict[Key, Estimate], int]:
    selections = dict.fromkeys(selection for _, selection in keys)
    orders = [each.order for each in selections if each.labels is None]
    simplices = [each.labels for each in selections if each.labels is not None]
    start = independent_start(model, t_max)
    run = statistics(model, t_max, orders=orders, simplices=simplices, seed=seed, **start, **limit)
    found = {(quantity, each): getattr(run, quantity)(**each.arguments) for quantity, each in keys}
    return found, max(run.flips, FIRST_INTERVALS)


def _first_length(model: LinkProcess, plan: Plan) -> float:
    """A short run, but one of many relaxation times where a tenth of the budget allows it."""
    if model.voter_rule is None:
        rate, relaxation = fastest_intervals_rate(model) or 1.0, 0.0
    else:
        rate, relaxation = intervals_rate(model), 1 / model.forgetting_rate
    wanted = max(FIRST_INTERVALS / rate, FIRST_RELAXATION_TIMES * relaxation)
    return float(f"{min(wanted, plan.work / 10 / (2 * rate)):.2g}")


def independent_start(model: LinkProcess, t_max: float) -> dict[str, Any]:
    """Where a burn-in is affordable, start without backward walks, since numerics uses them too."""
    if model.linear_form is not None and (burn_in := FORGETTING_TIMES / model.forgetting_rate) < t_max:
        return {"start": "independent", "burn_in": burn_in}
    return {}
