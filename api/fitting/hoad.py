"""The HOAD model of a record."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hypertempo import numerics
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import one_of, whole_number
from hypertempo.core.clocks import CLOCKS
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import Moments
from hypertempo.core.records import describe_window
from hypertempo.fitting.hoad_activities import matched_activities
from hypertempo.fitting.hoad_tables import OrderTable
from hypertempo.measure.hyperdegrees import degrees, member_rows
from hypertempo.measure.selection import spliced
from hypertempo.measure.streams import Record, as_groups

RULES = ("moments", "share")


@dataclass(frozen=True, eq=False, repr=False)
class HoadFit(OrderTable):
    """A fitted `model`, with a row for each order.

    A row has the numbers of `events` and of `repeats` among them, the `mean` and `variance` of the
    activities, and the model's `percolation_time` for that order alone.
    """

    model: Hoad


def fit_hoad(record: Record, *, orders: Any = None, rule: str = "moments", clock: str | None = None) -> HoadFit:
    """Fit one activity for each node and order to a record of length T.

    Parameters
    ----------
    record : Groups or Contacts
    orders : int or list of int, optional
        By default every order that occurs. Singletons are counted and left out.
    rule : {"moments", "share"}
        A node takes part in n = T(a + m⟨a⟩) events on average, so ``"moments"`` estimates
        ⟨a⟩ = ⟨n⟩/((m + 1)T) and Var a = (Var n - ⟨n⟩)/T², and gives the nodes activities with those moments.
        If the record has initiators, their counts stand for n and m is 0. ``"share"`` is the customary
        a = n/((m + 1)T), which makes the variance about (m + 1)² times too small.
    clock : {"continuous", "discrete"}, optional
        By default continuous, unless the record was simulated on the discrete clock. The discrete clock
        counts time in the record's steps.

    Returns
    -------
    HoadFit

    References
    ----------
    The manual, Percolation in runs and data: fitting.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({2: ht.laws.Exponential(0.01)}, n=20_000), t_max=500, seed=0)
    >>> round(ht.fit_hoad(run).model.activities(2).mean().item(), 3)
    0.01
    """
    one_of("rule", rule, RULES)
    whole = stored_groups(record)
    groups = spliced(whole)  # so that rates are counts over the time observed
    clock, span = _clock_and_span(groups, clock)
    parts = {m: groups.of_order(m) for m in chosen_orders(orders, [m for m in groups.orders if m > 0])}
    by_initiator = rule == "moments" and groups.initiator is not None
    n = len(groups.nodes)
    counts = {
        m: (np.bincount(np.asarray(part.initiator), minlength=n) if by_initiator else degrees(part)).astype(np.float64)
        for m, part in parts.items()
    }
    means = {m: len(part) / (n * span) for m, part in parts.items()}
    variances = {m: _variance(counts[m], m, means[m], span, rule, clock) for m in parts}
    if rule == "share":
        activities = {m: count / ((m + 1) * span) for m, count in counts.items()}
    else:
        activities = matched_activities(counts, means, {m: max(v.value, 0) for m, v in variances.items()}, span)
    if clock == "discrete":
        if max(means.values()) > 1:
            raise HypertempoError("There are more groups in a step than nodes to start them. Use clock='continuous'.")
        activities = {m: _at_most_one(a) for m, a in activities.items()}
    model = Hoad(activities, clock=clock)

    rows = []
    for m, part in parts.items():
        mean = Estimate(means[m], means[m] / math.sqrt(len(part)), rule)
        variance = Estimate(float(activities[m].var()), variances[m].error, rule)
        repeats = len(part) - len(next(member_rows(part, m, distinct=True)))
        row = {"order": m, "events": len(part), "repeats": repeats, "mean": mean, "variance": variance}
        rows.append(row | {"percolation_time": _percolation_time(model, m, mean, variance)})
    singletons = int(np.count_nonzero(groups.sizes == 1))
    notes = [
        f"The record covers {describe_window(whole.window, whole.resolution)}.",
        "Each repeat of a group counts as an event.",
    ]
    if whole.gaps:
        notes.append("Its gaps count in no rate or time.")
    if singletons:
        notes.append(f"Singletons left out: {singletons:,}.")
    if short := [m for m in parts if activities[m].var() < 0.999 * variances[m].value]:
        notes.append(
            f"At orders {short} the counts vary more than {n:,} HOAD nodes can: the fit has the most they can."
        )
    source = "initiators" if by_initiator else "members"
    title = f"HOAD fit to the {source} of {len(groups):,} groups on {n:,} nodes ({clock} clock, rule {rule})"
    facts = {"nodes": n, "clock": clock, "rule": rule, "singletons": singletons}
    return HoadFit(title, tuple(rows), (*notes, *groups.notes), facts, model)


def stored_groups(record: Record) -> Groups:
    groups = as_groups(record)
    if not isinstance(groups, Groups):
        raise HypertempoError("A fit counts repeated groups, so it needs a stored record. Use sim.simulate.")
    return groups


def chosen_orders(orders: Any, present: list[int]) -> list[int]:
    if not present:
        raise HypertempoError("The record has no group of two or more nodes, so there is nothing to fit.")
    if orders is None:
        return present
    chosen = sorted({whole_number("An order", m) for m in (orders if np.iterable(orders) else [orders])})
    if not chosen or not set(chosen) <= set(present):
        raise HypertempoError(f"Choose orders among {present}, not {chosen}.")
    return chosen


def _clock_and_span(groups: Groups, clock: str | None) -> tuple[str, float]:
    if clock is None:
        model: Any = groups.origin and groups.origin.model  # text, where a file could not store it
        simulated = getattr(model, "dynamics", None) == "firing"
        if simulated and (model.clock.waits or model.rhythm or not model.picks_uniformly):
            raise HypertempoError(
                "This record was simulated with attractiveness, a rhythm or a renewal clock, and the fit has none of "
                "them. To fit the plain model all the same, call fit_hoad with clock='continuous'."
            )
        made_in_steps = simulated and model.clock == "discrete"
        clock = "discrete" if made_in_steps and groups.span > 1 else "continuous"
    if one_of("clock", clock, CLOCKS) == "continuous":
        return clock, groups.span
    if groups.resolution is None or (steps := round(groups.span / groups.resolution)) < 2:
        raise HypertempoError("The discrete clock needs two or more time steps. Read the record with resolution=.")
    return clock, steps


def _variance(count: FloatArray, order: int, mean: float, span: float, rule: str, clock: str) -> Estimate:
    """The activities' variance is the mean over nodes of `terms`. It may come out below 0."""
    terms = (count - count.mean()) ** 2
    if rule == "share":
        terms /= ((order + 1) * span) ** 2
    elif clock == "continuous":
        terms = (terms - count) / span**2
    else:  # a node's own events are binomial, and vary by T⟨a²⟩ less than Poisson ones
        terms = (terms - count + span * mean**2) / (span * (span - 1))
    return Estimate(float(terms.mean()), float(terms.std()) / math.sqrt(len(terms)), rule)


def _at_most_one(activity: FloatArray) -> FloatArray:
    """Probabilities with the same mean: what lies above 1 goes to the others, in proportion to their room."""
    room = np.maximum(1 - activity, 0)
    return np.minimum(activity + room * np.maximum(activity - 1, 0).sum() / (room.sum() or 1), 1)


def _percolation_time(model: Hoad, order: int, mean: Estimate, variance: Estimate) -> Estimate:
    """The model's large-N percolation time. Its relative error comes from moving each moment by its own."""

    def at(mean: float, variance: float) -> float:
        return float(numerics.percolation_time(Hoad({order: Moments([mean, variance + mean**2])})))

    centre = at(mean.value, variance.value)
    moved = at(mean.value + mean.error, variance.value), at(mean.value, variance.value + variance.error)
    value = float(numerics.percolation_time(model, order=order))
    return Estimate(value, value * math.hypot(*(centre / time - 1 for time in moved)), "large N")
