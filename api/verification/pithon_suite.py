"""Every PITHON formula beside simulation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any

import networkx as nx

from hypertempo import measure, numerics, sim, theory
from hypertempo.core import symbols
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkModel, LinkProcess
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import child_seed
from hypertempo.verification.links import Target, describe, longest_run, unborrowed_start
from hypertempo.verification.report import Kind, Row

TRIANGLE = nx.complete_graph(3)
UNEVEN = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (8, 9)])
LINKS, TRIANGLES = {"order": 1}, {"order": 2}
TAU = 60

Simulate = Callable[..., Contacts]


def pithon_rows(*, thorough: bool, seed: int) -> Iterator[Row]:
    """The quick form covers each formula once; the thorough one over a grid, in longer runs."""
    runs = count()

    def simulate(model: LinkProcess, **options: Any) -> Contacts:
        t_max = longest_run(model, 0.2 if thorough else 0.06)
        return sim.simulate(
            model, t_max, seed=child_seed(seed, next(runs)), **unborrowed_start(model, t_max), **options
        )

    grid = product((0.1, 0.3, 0.7), (0.2, 0.5, 0.9)) if thorough else [(0.3, 0.5)]
    for alpha, sigma in grid:
        values = {"alpha": alpha, "tau": TAU, "sigma": sigma}
        for group in (_triangle, _uneven, _large, _variants):
            for row in group(values, simulate):
                yield replace(row, quantity=f"{row.quantity} (α={alpha}, σ={sigma})") if thorough else row
    yield from _windows(simulate)
    yield from _limits(simulate)


def _row(label: str, functions: str, value: Any, measured: Estimate, kind: Kind = "exact") -> Row:
    """A row for one number, or for one formula's value."""
    if isinstance(value, Estimate):
        return Row(label, tuple(functions.split()), kind, value, measured)
    return Row(
        label, tuple(functions.split()), kind, Estimate(float(value), 0.0, "formula"), measured, None, float(value)
    )


def _three_ways(name: str, model: LinkProcess, run: Contacts, quantity: str, target: Target) -> Row:
    formula, measured = getattr(theory, quantity)(model, **target), getattr(measure, quantity)(run, **target)
    row = _row(f"{name}: {describe(quantity, target)}", f"theory.{quantity}", formula, measured)
    if not hasattr(numerics, quantity):
        return row
    number = getattr(numerics, quantity)(model, **target)
    return replace(row, predicted=number, functions=(*row.functions, f"numerics.{quantity}"))


def _triangle(values: dict[str, Any], simulate: Simulate) -> Iterator[Row]:
    model = Pithon(TRIANGLE, **values)
    run = simulate(model)
    law, numbers, shares = theory.stationary(model), numerics.stationary(model), measure.stationary(run)
    for state in ("000", "001", "011", "111"):
        row = _row(
            f"triangle: state {state}", "theory.stationary numerics.stationary", law[state], shares.entry(int(state, 2))
        )
        yield replace(row, predicted=Estimate(numbers[int(state, 2)], 0.0, "all states"))
    Q, leaving = theory.generator(model), measure.deactivation_rate(run, order=2)
    yield _row("triangle: state 111 from Q", "theory.stationary", theory.stationary(Q)["111"], shares.entry(7))
    row = _row("triangle: rate of leaving 111", "theory.generator numerics.generator", -Q[7, 7], leaving)
    yield replace(row, predicted=Estimate(-numerics.generator(model)[7, 7], 0.0, "all states"))
    lag = TAU * (1 - values["alpha"]) / 2
    for other in ((0, 1), (1, 2)):
        formula = theory.covariance(model, (0, 1), other, lag=lag)
        measured = measure.covariance(run, (0, 1), other, lag=lag)
        yield _row(f"triangle: covariance of (0, 1) and {other}", "theory.covariance", formula, measured)
    formula = theory.duration_survival(model, order=1, time=TAU)
    measured = measure.duration_survival(run, order=1, time=TAU)
    yield _row("triangle: links that outlast tau", "theory.duration_survival", formula, measured)


def _uneven(values: dict[str, Any], simulate: Simulate) -> Iterator[Row]:
    model = Pithon(UNEVEN, **values)
    run = simulate(model)
    check = partial(_three_ways, "uneven", model, run)
    for quantity in ("activity", "duration", "deactivation_rate", "formation_rate", "dissolution_rate"):
        yield check(quantity, TRIANGLES)
    yield check("activity", LINKS)
    yield check("duration", {"simplex": (3, 4)})
    yield check("duration", {"simplex": (8, 9)})
    measured = measure.active_links(run, (0, 1, 2))
    for j, formula in enumerate(theory.active_links(model, (0, 1, 2))):
        yield _row(f"uneven: {j} links of (0, 1, 2) active", "theory.active_links", formula, measured.entry(j))
    *nodes, value, error, method = numerics.per_simplex(model, order=2).row(-1)
    label = f"uneven: activity of {tuple(nodes)}"
    yield _row(label, "numerics.per_simplex", Estimate(value, error, method), measure.activity(run, nodes))


def _large(values: dict[str, Any], simulate: Simulate) -> Iterator[Row]:
    every_n = Pithon.complete(symbols.N, **values)
    run = simulate(every_n.at(N=8))
    for quantity in ("activity", "duration"):
        formula = getattr(theory, quantity)(every_n, order=2).subs(symbols.N, 8)
        label = f"every N, at 8: {describe(quantity, TRIANGLES)}"
        yield _row(label, f"theory.{quantity}", formula, getattr(measure, quantity)(run, order=2))
    model = Pithon(nx.karate_club_graph(), **values)
    run = simulate(model)
    for (quantity, target), resolution in product((("activity", TRIANGLES), ("duration", LINKS)), (None, 20)):
        number = getattr(numerics, quantity)(model, **target, resolution=resolution, method="walks", rtol=0.003)
        measured = getattr(measure, quantity)(run.windowed(resolution) if resolution else run, **target)
        label = f"walks{' in windows' if resolution else ''}: {describe(quantity, target)}"
        yield _row(label, f"numerics.{quantity}", number, measured)


def _variants(values: dict[str, Any], simulate: Simulate) -> Iterator[Row]:
    def majority(link: object, state: int, active: int, neighbours: int) -> float:
        differing = neighbours - active if state else active
        return (1 - values["alpha"] if state else values["alpha"]) + values["sigma"] * differing**2

    printed = Pithon(TRIANGLE, **values, coupling=(1 - symbols.alpha) / symbols.tau)
    for name, model in (("Eq. 16's coupling", printed), ("nonlinear rule", LinkModel(nx.diamond_graph(), majority))):
        run = simulate(model, method="gillespie")
        yield _three_ways(name, model, run, "activity", TRIANGLES)
        yield _three_ways(name, model, run, "duration", LINKS)


def _windows(simulate: Simulate) -> Iterator[Row]:
    kinds: dict[float, Kind] = {0: "exact", 0.7: "approximate"}
    for sigma, kind in kinds.items():
        model = Pithon(TRIANGLE, alpha=0.01, tau=TAU, sigma=sigma)
        measured = measure.activity(simulate(model, resolution=TAU), order=1)
        formula = theory.windowed_activity(model, resolution=TAU, independent=True)
        yield _row(f"Eq. 20 at σ={sigma}", "theory.windowed_activity", formula, measured, kind)


def _limits(simulate: Simulate) -> Iterator[Row]:
    def row(
        label: str, function: str, formula: Any, model: Pithon, name: str, path: tuple[Any, Any], **how: Any
    ) -> Row:
        order, symbol = how.pop("order"), getattr(symbols, name)
        far, near = (
            _row(
                f"{label}, {name} from {path[0]} to {path[1]}",
                f"theory.{function}",
                formula.subs(symbol, x),
                measure.activity(simulate(model.at(**{name: x}), **how), order=order),
                "asymptotic",
            )
            for x in path
        )
        return replace(near, far=far)

    model = Pithon(UNEVEN, alpha=0.3, tau=TAU)
    series = theory.sigma_series(model, order=2, degree=2)
    yield row("series", "sigma_series", series, model, "sigma", (0.9, 0.2), order=2)
    model = Pithon.complete(symbols.N, alpha=0.3, tau=TAU, sigma=0.7)
    yield row("large N", "large_n_expansion", theory.large_n_expansion(model, order=2), model, "N", (3, 24), order=2)
    model = Pithon(TRIANGLE, tau=TAU, sigma=0)
    leading = theory.small_alpha_windowed_activity(model, resolution=TAU, independent=True)
    yield row("Eq. 20", "small_alpha_windowed_activity", leading, model, "alpha", (0.4, 0.005), order=1, resolution=TAU)
