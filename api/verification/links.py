"""A link model's activities and durations, three ways."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from hypertempo import numerics, sim, theory
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.network import check_simplex_or_order, simplex_labels
from hypertempo.core.parameters import require_numbers
from hypertempo.core.pithon import Pithon
from hypertempo.sim.link_runs import FORGETTING_TIMES, intervals_rate
from hypertempo.verification.report import MIN_EVENTS, Report, Row

WANTED_EVENTS = 50_000  # of the rarest quantity, for an error near 1%
MOST_INTERVALS = 10_000_000  # a few seconds
RELAXATION_TIMES = 5_000
HIGHEST_ORDER = 4
RTOL = 0.005

Target = dict[str, Any]  # the keyword argument that names a simplex or an order


def verify_links(
    model: LinkProcess,
    simplex: Iterable[Hashable] | None,
    order: int | None,
    t_max: float | None,
    seed: int,
    effort: float,
) -> Report:
    require_numbers(model.unset)
    if simplex is None and order is None:
        targets = _orders_within_reach(model, t_max or longest_run(model, effort))
    else:
        targets = [target_of(simplex, order)]
    t_max = t_max or run_length(model, targets[-1], effort)
    run = run_of(model, targets, t_max, seed)
    rows = [row for target in targets for row in _rows(model, target, run, seed)]
    return Report(f"{model}, time {t_max:.3g}, seed {seed}", tuple(rows))


def target_of(simplex: Iterable[Hashable] | None, order: int | None) -> Target:
    check_simplex_or_order(simplex, order)
    return {"order": whole_number("order", order)} if simplex is None else {"simplex": simplex_labels(simplex)}


def describe(quantity: str, target: Target) -> str:
    subject = f"order {target['order']}" if "order" in target else repr(target["simplex"])
    return f"{quantity.replace('_', ' ')} of {subject}"


def longest_run(model: LinkProcess, effort: float) -> float:
    rate = intervals_rate(model) or model.network.n_links * float(model.rate_table.rates.mean())
    return effort * MOST_INTERVALS / rate


def run_length(model: LinkProcess, rarest: Target, effort: float) -> float:
    """Long enough for many events and many relaxation times, if a few seconds of work allow it."""
    longest = longest_run(model, effort)
    if not isinstance(model, Pithon):
        return longest / 10  # Algorithm 1 is that much slower
    wanted = effort * max(WANTED_EVENTS / _event_rate(model, rarest), RELAXATION_TIMES * relaxation_time(model))
    return float(f"{min(wanted, longest):.1g}")


def relaxation_time(model: Pithon) -> float:
    """The time in which the model forgets its state: the mean wait of a link for a redraw."""
    return 1 / (model.voter_floats.rate * model.voter_floats.redraw)


def unborrowed_start(model: LinkProcess, t_max: float) -> dict[str, Any]:
    """Where a burn-in is affordable, start without backward walks, since numerics uses them too."""
    if isinstance(model, Pithon) and (burn_in := FORGETTING_TIMES * relaxation_time(model)) < t_max:
        return {"start": "independent", "burn_in": burn_in}
    return {}


def run_of(model: LinkProcess, targets: Sequence[Target], t_max: float, seed: int) -> sim.Statistics:
    orders = [target["order"] for target in targets if "order" in target]
    simplices = [target["simplex"] for target in targets if "simplex" in target]
    return sim.statistics(model, t_max, orders=orders, simplices=simplices, seed=seed, **unborrowed_start(model, t_max))


def _event_rate(model: LinkProcess, target: Target) -> float:
    activity, duration = (f(model, **target, rtol=0.2).value for f in (numerics.activity, numerics.duration))
    count = model.network.count_simplices(target["order"]) if "order" in target else 1
    return max(count * activity / duration, 1e-300)


def _orders_within_reach(model: LinkProcess, t_max: float) -> list[Target]:
    """Links, and each higher order whose interactions a run can show in good number."""
    targets = [{"order": 1}]
    for order in range(2, HIGHEST_ORDER + 1):
        if (
            not model.network.count_simplices(order)
            or not t_max * _event_rate(model, {"order": order}) > 20 * MIN_EVENTS
        ):
            break
        targets.append({"order": order})
    return targets


def _rows(model: LinkProcess, target: Target, run: sim.Statistics, seed: int) -> Iterator[Row]:
    has_formula = True
    for quantity in ("activity", "duration"):
        number: Estimate = getattr(numerics, quantity)(model, **target, rtol=RTOL, seed=seed)
        functions, value = [f"numerics.{quantity}"], None
        if has_formula:
            try:
                value = float(getattr(theory, quantity)(model, **target))
                functions.append(f"theory.{quantity}")
            except LimitError:  # too large for a formula: the number stands alone
                has_formula = False
        measured = getattr(run, quantity)(**target)
        yield Row(describe(quantity, target), tuple(functions), "exact", number, measured, formula_value=value)
