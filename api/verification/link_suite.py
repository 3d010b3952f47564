"""The link models' part of the package's own check."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import networkx as nx

from hypertempo import measure, numerics, sim, theory
from hypertempo.core import symbols
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.link_rules import LinkModel
from hypertempo.core.pithon import Pithon
from hypertempo.core.selection import Selection
from hypertempo.sim.growing_runs import independent_start
from hypertempo.sim.link_runs import intervals_rate
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import Call, Check, Group, PendingRow, calls, converging, run_checks
from hypertempo.verification.links import describe
from hypertempo.verification.report import Kind

TRIANGLE = nx.complete_graph(3)
UNEVEN = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (8, 9)])
LINKS, TRIANGLES = Selection(1), Selection(2)
TAU = 60
INTERVALS = 50_000  # in one run


def link_suite(thorough: bool) -> Iterator[Group]:
    """Each formula once, or if `thorough` over a grid."""
    for alpha, sigma in product((0.1, 0.3, 0.7), (0.2, 0.5, 0.9)) if thorough else [(0.3, 0.5)]:
        for name, rows in _groups({"alpha": alpha, "tau": TAU, "sigma": sigma}, thorough):
            yield f"{name} (α={alpha}, σ={sigma})" if thorough else name, rows
    for sigma in (0, 0.7):
        yield f"windows at σ={sigma}", partial(_windows, Pithon(TRIANGLE, alpha=0.01, tau=TAU, sigma=sigma))
    yield "expansion", _expansions


def _groups(values: dict[str, Any], thorough: bool) -> Iterator[Group]:
    def majority(link: object, state: int, active: int, neighbours: int) -> float:
        differing = neighbours - active if state else active
        return (1 - values["alpha"] if state else values["alpha"]) + values["sigma"] * differing**2

    yield "triangle", partial(_triangle, Pithon(TRIANGLE, **values))
    yield "uneven", partial(_uneven, Pithon(UNEVEN, **values))
    yield "every N, at 8", partial(_every_n, Pithon.complete(symbols.N, **values))
    yield "Eq. 16's coupling", partial(_variant, Pithon(TRIANGLE, **values, coupling=(1 - symbols.alpha) / symbols.tau))
    yield "nonlinear rule", partial(_variant, LinkModel(nx.diamond_graph(), majority))
    if thorough:  # these check no formula, and their kernels take long to compile
        yield "walks", partial(_walks, Pithon(nx.karate_club_graph(), **values))


def run_link_checks(model: LinkProcess, checks: list[Check], plan: Plan, **options: Any) -> list[PendingRow]:
    t_max = INTERVALS / intervals_rate(model)
    simulate = partial(sim.simulate, model, t_max, **independent_start(model, t_max), **options)
    return run_checks(simulate, checks, plan, 2 * INTERVALS)


def check_of(function: str, model: LinkProcess, selection: Selection, **options: Any) -> Check:
    """A function of `theory`, `numerics` or both, against its namesake in `measure`."""
    name = function.rpartition(".")[2]
    statistic = partial(getattr(measure, name), **selection.arguments)
    routes = calls(function, model, **selection.arguments, **options)
    return Check(describe(name, selection), routes, statistic)


def check_named(quantity: str, name: str, model: LinkProcess, *arguments: Any, **options: Any) -> Check:
    """The functions of that name in `theory` and `numerics` against the one in `measure`, with the same arguments."""
    routes = calls(name, model, *arguments, **options)
    return Check(quantity, routes, lambda run: getattr(measure, name)(run, *arguments, **options))


def _triangle(model: Pithon, plan: Plan) -> list[PendingRow]:
    def state(bits: str) -> Check:
        routes = calls("theory.stationary", model, then=lambda law: law[bits])
        routes += calls("numerics.stationary", model, then=lambda law: law[int(bits, 2)])
        return Check(f"state {bits}", routes, lambda run: measure.stationary(run).value[int(bits, 2)])

    lag = TAU * (1 - model.alpha) / 2
    leaving = calls("generator", model, then=lambda Q: -Q[7, 7])
    from_q = calls("theory.stationary", theory.generator(model), then=lambda law: law["111"])
    checks = [
        *map(state, ("000", "001", "011", "111")),
        Check("state 111 from Q", from_q, lambda run: measure.stationary(run).value[7]),
        Check("rate of leaving 111", leaving, partial(measure.deactivation_rate, order=2)),
        check_named("covariance of (0, 1) with itself", "covariance", model, (0, 1), (0, 1), lag=lag),
        check_named("covariance of (0, 1) and (1, 2)", "covariance", model, (0, 1), (1, 2), lag=lag),
        check_named("links that outlast tau", "duration_survival", model, order=1, time=TAU),
    ]
    return run_link_checks(model, checks, plan)


def _uneven(model: Pithon, plan: Plan) -> list[PendingRow]:
    def active(j: int) -> Check:
        routes = calls(
            "active_links", model, (0, 1, 2), then=lambda law: law.entry(j) if isinstance(law, Estimate) else law[j]
        )
        return Check(
            f"{j} links of (0, 1, 2) active", routes, lambda run: measure.active_links(run, (0, 1, 2)).value[j]
        )

    last = calls("per_simplex", model, order=2, then=lambda table: Estimate(*table.row(-1)[-3:]))
    quantities = ("activity", "duration", "deactivation_rate", "formation_rate", "dissolution_rate")
    checks = [
        *(check_of(quantity, model, TRIANGLES) for quantity in quantities),
        check_of("activity", model, LINKS),
        check_of("duration", model, Selection(1, (3, 4))),
        check_of("duration", model, Selection(1, (8, 9))),
        *map(active, range(4)),
        Check("activity of (1, 2, 3)", last, lambda run: measure.activity(run, (1, 2, 3))),
    ]
    return run_link_checks(model, checks, plan)


def _every_n(model: Pithon, plan: Plan) -> list[PendingRow]:
    names = ("theory.activity", "theory.duration")
    checks = [check_of(name, model, TRIANGLES, then=lambda formula: formula.subs(symbols.N, 8)) for name in names]
    return run_link_checks(model.at(N=8), checks, plan)


def _walks(model: Pithon, plan: Plan) -> list[PendingRow]:
    def in_windows(quantity: str, routes: Any, statistic: Any, kind: Kind) -> Check:
        return Check(f"{quantity} in windows", routes, lambda run: statistic(run.windowed(20)))

    checks = []
    for name, selection in (("numerics.activity", TRIANGLES), ("numerics.duration", LINKS)):
        walks = partial(check_of, name, model, selection, method="walks", rtol=plan.rtol, seed=plan.seed)
        checks += [walks(), in_windows(*walks(resolution=20))]
    return run_link_checks(model, checks, plan)


def _variant(model: LinkProcess, plan: Plan) -> list[PendingRow]:
    checks = [check_of("activity", model, TRIANGLES), check_of("duration", model, LINKS)]
    return run_link_checks(model, checks, plan, method="gillespie")


def _windows(model: Pithon, plan: Plan) -> list[PendingRow]:
    seen = partial(measure.activity, order=1)
    routes = calls("windowed_activity", model, resolution=TAU)
    printed = calls("theory.windowed_activity", model, resolution=TAU, independent=True)
    kind: Kind = "approximate" if model.sigma else "exact"
    checks = [Check("link activity", routes, seen), Check("Eq. 20", printed, seen, kind)]
    return run_link_checks(model, checks, plan, resolution=TAU)


def expansion_row(label: str, routes: list[Call], model: Pithon, path: Any, rate: int, **exact: Any) -> PendingRow:
    """An expansion in the model's one symbol, beside the activity with the arguments `exact`."""
    [name] = model.unset

    def expansion(x: float) -> list[Call]:
        return [call._replace(then=lambda formula: formula.subs(getattr(symbols, name), x)) for call in routes]

    def activity(x: float) -> Estimate:
        return numerics.activity(model.at(**{name: x}), **exact)

    return converging(f"{label}, {name} from {path[0]} to {path[1]}", expansion, activity, path, rate)


def _expansions(plan: Plan) -> Iterator[PendingRow]:
    model = Pithon(UNEVEN, alpha=0.3, tau=TAU)
    yield expansion_row("series", calls("sigma_series", model, order=2, degree=2), model, (0.1, 0.01), 3, order=2)
    model = Pithon.complete(symbols.N, alpha=0.3, tau=TAU, sigma=0.7)
    routes = calls("large_n_expansion", model, order=2, degree=1)
    yield expansion_row("large N", routes, model, (100, 1000), 2, order=2)
    for label, sigma in (("windows", 0.7), ("Eq. 20", 0)):
        model = Pithon(TRIANGLE, tau=TAU, sigma=sigma)
        routes = calls("small_alpha_windowed_activity", model, resolution=TAU, independent=not sigma)
        yield expansion_row(label, routes, model, (0.01, 0.001), 1, order=1, resolution=TAU)
