"""The degree formulas of a HOAD or hidden-variable model beside simulation."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.utilities.lambdify import implemented_function

from hypertempo import measure, numerics, sim, theory
from hypertempo.core import symbols
from hypertempo.core.arrays import BoolArray, FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import ContinuousLaw
from hypertempo.core.vectorise import vectorised
from hypertempo.verification.hoad_runs import Check, Plan
from hypertempo.verification.report import Row

FEW_TERMS = 64  # formulas that sum over more values, or reach a higher degree, are left to their numbers
STRATA, STRETCH = 1000, 16
MAX_ASYMPTOTIC_DEGREE = 5000


class Degrees:
    """Each node's degree in a record of one order, and the total over its links of its neighbours' mean degree."""

    def __init__(self, record: Groups, order: int) -> None:
        self.own = measure.degrees(record, order=order)
        in_links = self.own[record.members].reshape(-1, order + 1) @ np.ones(order + 1)
        totals = np.bincount(record.members, np.repeat(in_links, order + 1), len(self.own))
        self.neighbours = (totals - self.own**2) / order

    def share(self, low: int, high: int, among: Any = slice(None)) -> tuple[float, float]:
        own = self.own[among]
        return float(np.count_nonzero((own >= low) & (own <= high))), len(own)

    def neighbour_mean(self, among: BoolArray) -> tuple[float, float]:
        return self.neighbours[among].sum(), self.own[among].sum()


def levelled(values: FloatArray, linked: BoolArray | None = None) -> tuple[FloatArray, float]:
    """`values` with a tenth of the `linked` nodes set to their median, which gives a class of equal nodes."""
    ranked = np.argsort(values, kind="stable")
    ranked = ranked if linked is None else ranked[linked[ranked]]
    band = ranked[int(0.65 * len(ranked)) : math.ceil(0.75 * len(ranked))]
    values = values.copy()
    values[band] = values[band[len(band) // 2]]
    return values, float(values[band[0]])


def degree_rows(model: Hoad | HiddenVariables, value: float, t: float | None, plan: Plan, label: str) -> list[Row]:
    """For a drawn model of one order, in which many nodes have the given `value`."""
    if isinstance(model, Hoad):
        order, law, polynomial = model.orders[0], model.laws[model.orders[0]], True
    else:
        order, law, polynomial = model.order, model.law, model.kernel.is_polynomial(*model.variables)
    among, mean = law.values == value, numerics.expected_degree(model, value, t=t).value
    low, middle, high = (max(1, round(mean + shift * math.sqrt(mean))) for shift in (-1, 0, 1))
    z = round(1 - 1 / (mean + 2), 3 + int(math.log10(mean + 1)))
    few = len(law.atoms[0]) ** (1 if polynomial else order + 1) <= FEW_TERMS / 4 and high <= FEW_TERMS

    def check(quantity: str, name: str, statistic: Any, short: bool, *given: float, **options: Any) -> Check:
        formula = getattr(theory, name)(model, *given, t=t, **options) if short else None
        predicted = getattr(numerics, name)(model, *given, t=t, **options)
        return Check(f"{quantity}{label}", name, predicted, statistic, formula)

    def beyond_link(run: Degrees) -> tuple[float, float]:
        total, links = run.neighbour_mean(among)
        return total - links, links

    node, moments = f"{'a' if t else 'h'} = {value:.3g}", polynomial or few
    checks = [
        check(f"degree at {node}", "expected_degree", lambda r: (r.own[among].sum(), among.sum()), moments, value),
        check(
            f"g({middle} | {node})",
            "propagator",
            lambda r: r.share(middle, middle, among),
            moments and high <= FEW_TERMS,
            value,
            k=middle,
        ),
        check(
            f"<{z}^k> at {node}",
            "propagator_generating_function",
            lambda r: ((z ** r.own[among]).sum(), among.sum()),
            isinstance(model, Hoad) and high <= FEW_TERMS,
            value,
            z=z,
            sparse=order > 2,  # the general form costs much more there, and the copies are sparse
        ),
        check(f"k_nn at {node}", "hidden_neighbour_degree", beyond_link, moments, value),
        check(f"P({middle})", "degree_distribution", lambda r: r.share(middle, middle), few, k=middle),
        check("<k^2>", "degree_moment", lambda r: (np.sum(r.own**2), len(r.own)), moments, 2),
        check(f"k_nn({low})", "neighbour_degree", lambda r: r.neighbour_mean(r.own == low), few, k=low),
        check(f"log P({high})", "log_degree_distribution", lambda r: r.share(high, high), False, k=high),
    ]
    *rows, tail = plan.rows(lambda seed: Degrees(sim.simulate(model, t, seed=seed), order), checks)
    share = tail.measured
    logarithm = replace(share, value=math.log(share.value or math.nan), error=share.error / (share.value or 1))
    rows.append(replace(tail, measured=logarithm))
    return [replace(row, measured=replace(row.measured, events=int(among.sum()))) for row in rows]


def large_degree_rows(model: Hoad, plan: Plan, label: str) -> Iterator[Row]:
    """The asymptotic P(k) and k_nn(k) of one order, at a time when the law begins to show and at 16 times that.

    They need a law with a density, and one wide enough to show at a degree that can be simulated.
    """
    order = model.only_order()
    law = model.laws[order]
    if not isinstance(law, ContinuousLaw) or not math.isfinite(mean := float(law.moment(1))):
        return
    lower, upper, top = law.quantile(np.array([0.25, 0.75, 0.95])) + order * mean
    start = max(upper / (upper - lower) ** 2, 1 / (top - upper))
    start = math.ceil(start) if model.clock == "discrete" else float(f"{start:.2g}")
    if STRETCH * start * (order + 1) * mean > MAX_ASYMPTOTIC_DEGREE:
        return
    n = round(STRATA * math.sqrt(max(plan.effort, 1)))
    activities = law.quantile((np.arange(n) + 0.5) / n)
    activities[-1] = min(n * mean - activities[:-1].sum(), float(law.support[1]))  # the law's own mean
    strata = Hoad({order: activities}, clock=model.clock)

    def at_time(t: float, part: Plan) -> Iterator[Row]:
        first, last = math.ceil(lower * t), math.ceil(upper * t)
        density = theory.degree_distribution(model, t=t, asymptotic=True)
        known = density.replace(
            sp.Function("rho"), implemented_function("pdf", lambda a: np.exp(law.log_density(np.array(a, float))))
        )
        share = sum(float(known.subs(symbols.k, k)) for k in range(first, last))
        neighbours = theory.neighbour_degree(strata, t=t, asymptotic=True)
        formula = vectorised(neighbours, symbols.k)

        def scaled_neighbours(run: Degrees) -> tuple[float, float]:
            """In units of the formula at each node's own degree, times the formula at the least degree."""
            among = (run.own >= last) & (run.own <= max(last, top * t))
            return run.neighbours[among].sum() * formula(last), run.own[among] @ formula(run.own[among])

        measured = part.measure(
            lambda seed: Degrees(sim.simulate(strata, t, seed=seed), order),
            [lambda run: run.share(first, last - 1), scaled_neighbours],
        )
        for quantity, name, value, found, expression in zip(
            (f"P({first} <= k < {last})", f"k_nn(k >= {last})"),
            ("degree_distribution", "neighbour_degree"),
            (share, float(formula(last))),
            measured,
            (density, neighbours),
            strict=True,
        ):
            predicted = Estimate(value, 0.0, "formula")
            quantity = f"large-k {quantity}, T = {t:g}{label}"
            yield Row(quantity, (f"theory.{name}",), "asymptotic", predicted, found, expression, value)

    brief = replace(plan, effort=plan.effort / 4)
    for far, near in zip(at_time(start, plan.part(0)), at_time(STRETCH * start, brief.part(1)), strict=True):
        yield replace(near, far=far)
