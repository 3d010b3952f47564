"""A link model's activities and durations, three ways."""

import math

from hypertempo import numerics
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.selection import Selection
from hypertempo.sim.growing_runs import measure_links
from hypertempo.sim.repeated_runs import Plan, standard_error
from hypertempo.verification.checks import calls, compared
from hypertempo.verification.report import Report

HIGHEST_ORDER = 4
ROUGH = 0.2  # the rtol of a number that needs no precision


def verify_links(model: LinkProcess, selection: Selection | None, t_max: float | None, plan: Plan) -> Report:
    """Check `selection`, or else the links and each higher order that the budget can decide."""
    selections = [selection or Selection(1)]
    while not selection and len(selections) < HIGHEST_ORDER and model.network.count_simplices(len(selections) + 1):
        selections.append(Selection(len(selections) + 1))
    if model.linear_form is None:  # a network with too many states is refused before the simulation
        numerics.activity(model, **selections[0].arguments, rtol=ROUGH)
    found, t_max = measure_links(model, ("activity", "duration"), selections, t_max, plan)
    rows = []
    for (quantity, each), measured in found.items():
        noise = standard_error(measured.estimate) / abs(measured.estimate.value or math.nan)
        rtol = max(plan.rtol, min(ROUGH, noise / 4))  # a number need not be far more precise than its measurement
        routes = calls(f"theory.{quantity}", model, **each.arguments)
        routes += calls(f"numerics.{quantity}", model, **each.arguments, rtol=rtol, seed=plan.seed)
        rows.append(compared(describe(quantity, each), routes, measured))
    title = f"{model}, time {t_max:.3g}, seed {plan.seed}"
    if left_out := [str(each) for each in selections if ("activity", each) not in found]:
        title += f"; too short to check {' and '.join(left_out)}"
    return Report(title, tuple(rows), tolerance=plan.tolerance)


def describe(quantity: str, selection: Selection) -> str:
    return f"{quantity.replace('_', ' ')} of {selection}"
