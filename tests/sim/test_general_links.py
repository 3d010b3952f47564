"""Both simulators and the exact start, against the master equation of general link models."""

import math
from itertools import product

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.core.alias import alias_table
from hypertempo.sim import link_runs
from master_equation import FIVE_LINKS, UNEQUAL, MasterEquation, rising_attention

METHODS = ["active", "gillespie"]
K3, K4 = nx.complete_graph(3), nx.complete_graph(4)
WAVE = 1 + 2 * sp.sin(ht.symbols.t) / 3
WITH_LONE_LINK = nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3), (8, 9)])
STEADY = {
    "unequal": (FIVE_LINKS, UNEQUAL),
    "attention": (FIVE_LINKS, UNEQUAL | {"attention": rising_attention}),
    "lone link": (WITH_LONE_LINK, UNEQUAL | {"attention": lambda link, other: other[1] != 1}),
    "closure": (K4, {"alpha": 0.3, "tau": 1, "sigma": 0.2, "closure": 2}),
    "everything": (FIVE_LINKS, UNEQUAL | {"attention": rising_attention, "closure": [3, 0, 1, 0.2, 2]}),
}
STEPS = ht.Rhythm([0, 1, 3, 4], [1.9, 0, 0.4])


def steps(t):
    return [1.9, 0, 0, 0.4][math.floor(t) % 4]


def states_at(run, times):
    """The state of each separate copy of five or six links, at each of the times."""
    bits = np.empty((len(times), run.network.n_links), int)
    for row, t in zip(bits, times, strict=True):
        row[:] = np.bincount(run.link[(run.start <= t) & (t < run.end)], minlength=len(row))
    return bits


def follows(bits, law):
    states = bits @ (1 << np.arange(bits.shape[1] - 1, -1, -1))
    counts, expected = np.bincount(states, minlength=len(law)), law * len(states)
    assert not counts[expected < 1e-9].any()
    group = np.where(expected < 10, expected.argmax(), np.arange(len(law)))
    counts, expected = (np.bincount(group, x)[np.unique(group)] for x in (counts, expected))
    return stats.chisquare(counts, expected * counts.sum() / expected.sum()).pvalue > 1e-4


def copies(graph, count, *, attention=None, presence=None, rhythm=None, **values):
    """Many separate copies of a model, which one run samples at once."""
    union = nx.Graph(((c, u), (c, v)) for c in range(count) for u, v in graph.edges)
    values = {name: np.tile(value, count) if np.ndim(value) else value for name, value in values.items()}
    if attention:
        values["attention"] = lambda a, b: attention((a[0][1], a[1][1]), (b[0][1], b[1][1]))
    if presence:
        values["presence"] = {
            tuple((c, node) for node in key) if isinstance(key, tuple) else (c, key): stays
            for c in range(count)
            for key, stays in presence.items()
        }
    return ht.Pithon(union, rhythm=rhythm, **values)


@pytest.mark.parametrize("name, method", [*product(STEADY, METHODS), ("unequal", "voter")])
def test_whole_law_activity_and_duration(name, method):
    graph, values = STEADY[name]
    exact = MasterEquation(graph, **values)
    run = sim.simulate(ht.Pithon(graph, **values), 1e6, seed=0, method=method)
    times = 40.0 * np.arange(25_000)
    started, ended = (
        [x[run.link == i].searchsorted(times, "right") for i in range(len(exact.links))] for x in (run.start, run.end)
    )
    assert follows(np.subtract(started, ended).T, exact.law())
    for simplex in ((0, 1), (0, 1, 2)):
        for quantity in ("activity", "duration"):
            found, expected = getattr(measure, quantity)(run, simplex), getattr(exact, quantity)(simplex)
            assert abs(found.value - expected) < 4 * found.error < 0.05 * expected


@pytest.mark.parametrize(
    "values, link, triangle, duration",
    [
        ({"graph": FIVE_LINKS, **UNEQUAL}, 0.2034378160, 0.04325050401, 0.8723827629),
        ({"graph": FIVE_LINKS, "attention": rising_attention, **UNEQUAL}, 0.2229103027, 0.04415954041, 0.8319896015),
        ({"graph": K3, "alpha": 0.1, "tau": 1, "sigma": 0.2, "closure": 0.5}, 109 / 1009, 73 / 5045, 5 / 12),
        (
            {"graph": K4, "alpha": 0.1, "tau": 1, "sigma": 0.2, "closure": 0.5},
            0.1130884896,
            0.01035764302,
            0.3774033399,
        ),
    ],
)
def test_reference_values(values, link, triangle, duration):
    exact, run = MasterEquation(**values), sim.simulate(ht.Pithon(**values), 2e6, seed=1)
    assert [exact.activity((0, 1)), exact.activity((0, 1, 2)), exact.duration((0, 1, 2))] == pytest.approx(
        [link, triangle, duration], rel=1e-8
    )
    measured = measure.activity(run, (0, 1)), measure.activity(run, (0, 1, 2)), measure.duration(run, (0, 1, 2))
    for found, expected in zip(measured, (link, triangle, duration), strict=True):
        assert abs(found.value - expected) < 4 * found.error < 0.05 * expected


TIMED = {
    "wave": ({"rhythm": WAVE}, lambda t: 1 + 2 * math.sin(t) / 3),
    "kinks": ({"rhythm": sp.Max(0, 2 * sp.cos(2 * ht.symbols.t))}, lambda t: max(0, 2 * math.cos(2 * t))),
    "steps and attention": ({"rhythm": STEPS, "attention": rising_attention}, steps),
    "presence": ({"presence": {0: [(-math.inf, 0.3), (0.9, 5)], 3: [(-6, -3), (-0.5, 2)]}}, None),
    "links' own stays": ({"presence": {(0, 1): [(-9, 0.3), (2, 3)], 1: [(-5, 2.5)]}, "closure": 4}, None),
    "all and closure": ({"rhythm": STEPS, "presence": {1: [(-9, -2), (-1, 1), (1.2, 9)]}, "closure": 2}, steps),
}


@pytest.mark.parametrize("name", TIMED)
@pytest.mark.parametrize("method", METHODS)
def test_the_law_at_each_time_from_the_very_start(name, method):
    extras, rhythm = TIMED[name]
    exact = MasterEquation(FIVE_LINKS, **UNEQUAL, **extras | {"rhythm": rhythm})
    run = sim.simulate(copies(FIVE_LINKS, 10_000, **UNEQUAL, **extras), 4, seed=2, method=method)
    times = [0, 0.6, 1.5, 3.5]
    for t, bits in zip(times, states_at(run, times), strict=True):
        assert follows(bits.reshape(-1, 5), exact.law(t, memory=80, jumps=range(-80, 4) if rhythm is steps else ()))


@pytest.mark.parametrize("name", ["unequal", "attention", "lone link"])
def test_the_start_is_an_exact_draw(name):
    graph, values = STEADY[name]
    run = sim.simulate(copies(graph, 20_000, **values), 1e-9, seed=3)
    assert follows(states_at(run, [0]).reshape(-1, 5), MasterEquation(graph, **values).law())


def test_the_mean_over_a_rhythm():
    run = sim.simulate(ht.Pithon(K3, alpha=0.3, tau=1, sigma=0.5, rhythm=WAVE), 2e5 * math.pi, seed=0)
    found = measure.activity(run, order=2)
    assert abs(found.value - 0.10908319) < 4 * found.error < 0.03 * 0.109


def test_a_rule_sees_wedges_and_degrees():
    def rate(link, state, active, neighbours, wedges, degrees):
        return 1 + degrees[0] / 2 if state else 0.3 + 2 * wedges + degrees[1] / 4

    exact = MasterEquation(FIVE_LINKS, 0.5, 1, 0)
    Q = np.zeros((32, 32))
    for state, bits in enumerate(exact.bits):
        active = nx.Graph([link for link, bit in zip(exact.links, bits, strict=True) if bit])
        active.add_nodes_from(FIVE_LINKS)
        for i, (u, v) in enumerate(exact.links):
            seen = len(list(nx.common_neighbors(active, u, v))), (active.degree[u], active.degree[v])
            Q[state, state ^ 16 >> i] = rate((u, v), bits[i], None, None, *seen)
    law = np.linalg.solve(np.vstack([(Q - np.diag(Q.sum(axis=1))).T[1:], np.ones(32)]), np.eye(32)[-1])
    model = ht.LinkModel(FIVE_LINKS, rate)
    assert all(
        model.rate_in(i, np.flatnonzero(bits).tolist()) == pytest.approx(Q[state, state ^ 16 >> i])
        for state, bits in enumerate(exact.bits)
        for i in range(5)
    )
    found = measure.stationary(sim.simulate(model, 2e5, seed=0))
    assert np.all(np.abs(found.value - law) < 4.5 * found.error)
    assert found.error[-1] < 0.02 * law[-1]


@pytest.mark.parametrize(
    "night",
    [
        {"rhythm": ht.Rhythm([0, 1000, 1e9], [1, 0])},
        {"presence": {node: [(1e9 * day, 1e9 * day + 1000) for day in range(10)] for node in range(200)}},
    ],
)
def test_the_work_follows_the_flips(night, monkeypatch):
    """A kernel call makes at most a million tries, so few calls mean little work."""
    graph, calls = nx.watts_strogatz_graph(200, 6, 0.2, seed=0), []
    simulator = link_runs.active_link_events

    def counted(*arguments):
        advance = simulator(*arguments)
        return lambda *stretch: calls.append(1) or advance(*stretch)

    monkeypatch.setattr(link_runs, "active_link_events", counted)
    model = ht.Pithon(graph, alpha=np.geomspace(1e-7, 0.1, 600), tau=np.geomspace(1e3, 1, 600), sigma=0.5, **night)
    run = sim.simulate(model, 1e10, seed=0)
    assert len(run) > 10_000
    assert len(calls) <= 2 * len(run) / 2**14 + 2


def test_pieces_make_the_same_run_as_a_whole():
    model = ht.Pithon(FIVE_LINKS, **UNEQUAL, rhythm=STEPS, presence={0: [(5, 700), (900, 5000)]})
    for method in METHODS:
        whole = measure.activity(sim.simulate(model, 2000, seed=0, method=method), order=1)
        assert sim.statistics(model, 2000, seed=0, method=method).activity(order=1).value == pytest.approx(whole.value)


def test_attention_changes_nothing_where_no_link_copies():
    model = ht.Pithon(FIVE_LINKS, alpha=0.1, tau=1, sigma=0, attention=rising_attention)
    found = measure.activity(sim.simulate(model, 1e5, seed=0, method="active"), order=1)
    assert abs(found.value - 0.1) < 4 * found.error < 0.004


def test_a_run_does_not_depend_on_earlier_runs_of_its_model():
    graph, values = STEADY["everything"]
    model = ht.Pithon(graph, **values)
    sim.simulate(model, 100, seed=1, method="active")
    again, fresh = (sim.simulate(each, 100, seed=0, method="active") for each in (model, ht.Pithon(graph, **values)))
    assert again == fresh


def test_alias_rows_hold_their_weights():
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(1, 9, 50)])
    weights = rng.random(offsets[-1]) ** 8 * (rng.random(offsets[-1]) < 0.8)
    weights[offsets[:-1]] += 1e-3
    thresholds, choices = alias_table(offsets, np.arange(len(weights)), weights)
    kept = np.minimum(thresholds, 1)
    mass = np.bincount(choices.T.ravel(), np.concatenate((kept, 1 - kept)))
    lengths = np.diff(offsets)
    assert mass == pytest.approx(weights * np.repeat(lengths / np.add.reduceat(weights, offsets[:-1]), lengths))
