"""The package's own check of link models beyond the paper."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import sympy as sp

from hypertempo import graphs, measure, sim
from hypertempo.core import symbols
from hypertempo.core.contacts import Contacts
from hypertempo.core.network import Network
from hypertempo.core.pithon import Pithon
from hypertempo.core.rhythms import Rhythm
from hypertempo.core.selection import Selection
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import Check, Group, PendingRow, calls, run_checks
from hypertempo.verification.link_suite import (
    LINKS,
    TRIANGLE,
    TRIANGLES,
    check_named,
    check_of,
    expansion_row,
    run_link_checks,
)

DIAMOND = nx.diamond_graph()
UNEQUAL = {"alpha": [0.1, 0.2, 0.3, 0.4, 0.5], "tau": [1, 2, 3, 2, 1], "sigma": [0.5, 0.2, 0.8, 0, 0.6]}
EQUAL = {"alpha": 0.3, "tau": 1, "sigma": 0.5}
PERIODS = 4000  # in one run
COPIES = 3000


def general_link_suite(thorough: bool) -> Iterator[Group]:
    """Each formula once. If `thorough`, by Algorithm 1, which is slower but shares no rate with the formulas."""
    options: dict[str, Any] = {"method": "gillespie"} if thorough else {}
    unequal = Pithon(DIAMOND, **UNEQUAL, attention=lambda link, other: sum(other))
    yield "unequal links", partial(_unequal, unequal, **options)
    yield "rhythm", partial(_rhythm, Pithon(TRIANGLE, **EQUAL, rhythm=1 + 2 * sp.sin(symbols.t) / 3))
    yield "closure", partial(_closure, Pithon(nx.complete_graph(4), **EQUAL, closure=1), **options)
    for family, selection in ((graphs.star, LINKS), (graphs.book, TRIANGLES), (graphs.windmill, TRIANGLES)):
        yield f"{family.__name__} of N, at 6", partial(_family, family(symbols.N), family(6), selection)
    yield "infinite ring", partial(_family, graphs.ring(sp.oo), graphs.ring(60), LINKS)
    if thorough:  # these check no formula, and their kernels take long to compile
        yield "unequal links, by walks", partial(_walks, unequal)
        yield "timetable", _timetable


def _unequal(model: Pithon, plan: Plan, **options: Any) -> list[PendingRow]:
    first = Selection(2, (0, 1, 2))
    checks = [
        check_of("activity", model, Selection(1, (0, 1))),
        *(check_of(quantity, model, first) for quantity in ("activity", "duration", "mean_gap")),
        check_named("moment of (0, 1) and (2, 3)", "moment", model, [(0, 1), (2, 3)]),
        check_named("activity of wedges", "wedge_activity", model),
        check_named("covariance of the two triangles", "covariance", model, (0, 1, 2), (1, 2, 3), lag=0),
    ]
    return run_link_checks(model, checks, plan, **options)


def _walks(model: Pithon, plan: Plan) -> list[PendingRow]:
    walks = {"method": "walks", "rtol": plan.rtol, "seed": plan.seed}
    checks = [check_of(name, model, TRIANGLES, **walks) for name in ("numerics.activity", "numerics.duration")]
    return run_link_checks(model, checks, plan)


def _rhythm(model: Pithon, plan: Plan) -> list[PendingRow]:
    def at_each_period(run: Contacts) -> float:
        return np.mean(_active_at(run, 2 * math.pi * np.arange(PERIODS)))

    def formed_by_day(run: Contacts) -> float:
        start = measure.intervals(run, order=2)["start"].to_numpy()
        return np.count_nonzero(np.sin(start) > 0) / PERIODS

    def over_day(rate: sp.Expr) -> sp.Expr:
        return sp.integrate(sp.expand(rate), (symbols.t, 0, sp.pi))

    formation = calls("theory.formation_rate", model, order=2, t=symbols.t, then=over_day)
    checks = [
        check_of("activity", model, TRIANGLES),
        check_of("duration", model, TRIANGLES),
        Check("activity of order 2 at t = 0", calls("activity", model, order=2, t=0), at_each_period),
        Check("triangles formed from t = 0 to pi", formation, formed_by_day),
    ]
    return run_checks(partial(sim.simulate, model, 2 * math.pi * PERIODS), checks, plan, 10 * PERIODS)


def _timetable(plan: Plan) -> list[PendingRow]:
    """Presence has no long run, so each run holds many separate triangles."""

    def triangles(count: int) -> Pithon:
        graph = nx.disjoint_union_all([TRIANGLE] * count)
        presence = {3 * i: [(-1, 0.5), (1, 9)] for i in range(count)}
        return Pithon(graph, **EQUAL, rhythm=Rhythm([0, 1.5, 3], [0.5, 3]), presence=presence)

    routes = calls("numerics.activity", triangles(1), order=2, t=2.5)
    check = Check("activity of order 2 at t = 2.5", routes, lambda run: _active_at(run, np.array([2.5]))[0] / COPIES)
    return run_checks(partial(sim.simulate, triangles(COPIES), 3), [check], plan, 10 * COPIES)


def _active_at(run: Contacts, times: np.ndarray) -> np.ndarray:
    """How many triangles are active at each of `times`."""
    found = measure.intervals(run, order=2)
    started, ended = (np.sort(found[edge].to_numpy()).searchsorted(times, "right") for edge in ("start", "end"))
    return started - ended


def _closure(model: Pithon, plan: Plan, **options: Any) -> list[PendingRow]:
    rare = model.at(alpha=symbols.alpha)
    leading = calls("small_alpha_expansion", rare, order=2)
    checks = [check_of(name, model, TRIANGLES) for name in ("activity", "duration")]
    expansion = expansion_row("leading order", leading, rare, (1e-3, 1e-4), 1, order=2)
    return [*run_link_checks(model, checks, plan, **options), expansion]


def _family(general: Network, simulated: Network, selection: Selection, plan: Plan) -> list[PendingRow]:
    model = Pithon(general, **EQUAL)
    check = check_of("theory.duration", model, selection, then=lambda formula: formula.subs(symbols.N, 6))
    return run_link_checks(Pithon(simulated, **EQUAL), [check], plan)
