"""Unequal links, attention, rhythms, presence and closure, against a master equation that is written apart."""

import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import hypertempo as ht
from hypertempo import numerics
from hypertempo.numerics.pithon import hypercube
from master_equation import FIVE_LINKS, UNEQUAL, MasterEquation, rising_attention

TRIANGLE = (0, 1, 2)
LINKS = list(combinations(TRIANGLE, 2))
METHODS = ["moments", "states", "walks"]
ATTENTIVE = {**UNEQUAL, "attention": rising_attention}
STEPS = ht.Rhythm([0, 2, 3, 7], [0, 2, 0.5])
PRESENCE = {1: [(-math.inf, 1), (2, 6)], 3: [(0, 2.5), (3.5, 9)]}
TIMED = {
    "steps": ({"rhythm": STEPS}, {"rhythm": STEPS}),
    "wave": ({"rhythm": 1 + sp.sin(ht.symbols.t)}, {"rhythm": lambda t: 1 + math.sin(t)}),
    "presence": ({"rhythm": STEPS, "presence": PRESENCE},) * 2,
}
JUMPS = [7 * k + x for k in range(-40, 3) for x in (0, 2, 3)]


def agrees(found, wanted, slack=1e-13):
    random = "walks" in found.method or found.method == "simulation"
    assert np.all(np.abs(found.value - wanted) <= (4 if random else 1) * found.error + slack)
    assert np.all(found.error <= (0.05 if random else 1e-8) * np.max(np.abs(wanted)) + 1e-200)


def flows(chain, law, t=0):
    """The triangle's activity, and the flows out of it and into it."""
    active, Q = chain.all_active(LINKS), chain.generator(t)
    return law[active].sum(), *((law[a] @ Q[np.ix_(a, ~a)]).sum() for a in (active, ~active))


@pytest.mark.parametrize("method", METHODS)
def test_the_reference_values_of_linear_models(method):
    for parameters, wanted in [
        (UNEQUAL, (0.2034378160, 0.04325050401, 0.8723827629)),
        (ATTENTIVE, (0.2229103027, 0.04415954041, 0.8319896015)),
    ]:
        model = ht.Pithon(FIVE_LINKS, **parameters)
        agrees(numerics.activity(model, (0, 1), method=method), wanted[0], 1e-10)
        agrees(numerics.activity(model, TRIANGLE, method=method), wanted[1], 1e-10)
        agrees(numerics.duration(model, TRIANGLE, method=method), wanted[2], 1e-10)
    model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1, sigma=0.5, rhythm=1 + 2 * sp.sin(ht.symbols.t) / 3)
    agrees(numerics.activity(model, order=1, t=0, method=method), 0.20540541, 1e-8)
    agrees(numerics.activity(model, order=2, t=0, method=method), 0.05703165, 1e-8)
    agrees(numerics.activity(model, order=2, method=method), 0.10908319, 1e-8)


@pytest.mark.parametrize("method", ["states", "simulation"])
def test_the_reference_values_of_closure(method):
    for size, wanted in [(3, (109 / 1009, 73 / 5045, 5 / 12)), (4, (0.1130884896, 0.01035764302, 0.3774033399))]:
        model = ht.Pithon.complete(size, alpha=0.1, tau=1, sigma=0.2, closure=0.5)
        agrees(numerics.activity(model, order=1, method=method), wanted[0], 1e-10)
        agrees(numerics.activity(model, order=2, method=method), wanted[1], 1e-10)
        agrees(numerics.duration(model, order=2, method=method), wanted[2], 1e-10)


@pytest.mark.parametrize(
    ("method", "closure"), [("moments", 0), ("walks", 0), ("states", 0), ("states", 2), ("simulation", 2)]
)
def test_every_quantity_of_a_steady_model(method, closure):
    model, chain = (kind(FIVE_LINKS, **ATTENTIVE, closure=closure) for kind in (ht.Pithon, MasterEquation))
    law, Q, options = chain.law(), chain.generator(), {"method": method}
    activity, ending, _ = flows(chain, law)
    agrees(numerics.deactivation_rate(model, TRIANGLE, **options), ending / activity)
    agrees(numerics.dissolution_rate(model, TRIANGLE, **options), ending)
    agrees(numerics.formation_rate(model, TRIANGLE, **options), ending)
    agrees(numerics.mean_gap(model, TRIANGLE, **options), (1 - activity) / ending)
    agrees(numerics.active_links(model, TRIANGLE, **options), np.bincount(chain.bits[:, :3].sum(axis=1), law))
    agrees(numerics.moment(model, [(1, 0), (2, 3)], **options), law @ chain.all_active([(0, 1), (2, 3)]))
    wedges = [pair for pair in combinations(chain.links, 2) if {*pair[0]} & {*pair[1]}]
    agrees(numerics.wedge_activity(model, **options), np.mean([law @ chain.all_active(pair) for pair in wedges]))
    for first, second, lag in [(TRIANGLE, (1, 2, 3), 0), (TRIANGLE, (1, 2, 3), 0.4), ((0, 1), (0, 1), 0.7)]:
        now, then = (chain.all_active(combinations(simplex, 2)) for simplex in (first, second))
        wanted = (law * now) @ expm(Q * lag) @ then - (law @ now) * (law @ then)
        agrees(numerics.covariance(model, first, second, lag=lag, **options), wanted)
    off = ~chain.all_active([(1, 2)])
    unseen = (law[off] @ expm(1.5 * Q[np.ix_(off, off)])).sum()
    if method != "moments":
        agrees(numerics.windowed_activity(model, (1, 2), resolution=1.5, **options), 1 - unseen)
    if method in ("states", "simulation"):
        on = chain.all_active(LINKS)
        lasting = (law[~on] @ Q[np.ix_(~on, on)] @ expm(0.8 * Q[np.ix_(on, on)])).sum()
        agrees(numerics.duration_survival(model, TRIANGLE, time=0.8, **options), lasting / ending)
    if method == "states":
        np.testing.assert_allclose(numerics.generator(model).toarray(), Q, atol=1e-13)
        np.testing.assert_allclose(numerics.stationary(model), law, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("kind", TIMED)
def test_every_method_at_given_times(kind):
    parameters = {**ATTENTIVE, "tau": [0.5, 1, 0.4, 1, 0.5]}
    model = ht.Pithon(FIVE_LINKS, **parameters, **TIMED[kind][0])
    chain, times = MasterEquation(FIVE_LINKS, **parameters, **TIMED[kind][1]), [4.0, 2.7]
    laws = [chain.law(t, memory=45, jumps=JUMPS) for t in times]
    activity, ending, beginning = np.transpose([flows(chain, law, t) for law, t in zip(laws, times, strict=True)])
    for method in METHODS:
        agrees(numerics.activity(model, TRIANGLE, t=times, method=method), activity, 1e-10)
        agrees(numerics.dissolution_rate(model, TRIANGLE, t=times, method=method), ending, 1e-10)
        agrees(numerics.formation_rate(model, TRIANGLE, t=times, method=method), beginning, 1e-10)
    exact = numerics.covariance(model, (1, 2), (0, 2), lag=0.5, t=2.7, method="states")
    for method in ("moments", "walks"):
        found = numerics.covariance(model, (1, 2), (0, 2), lag=0.5, t=2.7, method=method, rtol=0.03)
        agrees(found, exact.value, exact.error)
    np.testing.assert_allclose(numerics.stationary(model, t=times), laws, atol=1e-10)
    np.testing.assert_allclose(laws[1] @ numerics.generator(model, t=2.7), laws[1] @ chain.generator(2.7), atol=1e-12)


@pytest.mark.slow
def test_means_over_a_period_are_those_of_a_long_run():
    model = ht.Pithon(FIVE_LINKS, **ATTENTIVE, rhythm=STEPS)
    for function, arguments, methods in [
        (numerics.duration, {"order": 2}, ["moments", "walks", "simulation"]),
        (numerics.mean_gap, {"order": 1}, ["moments", "walks", "simulation"]),
        (numerics.activity, {"order": 1}, ["moments", "walks", "simulation"]),
        (numerics.duration_survival, {"simplex": (0, 1), "time": 1}, ["simulation"]),
        (numerics.covariance, {"link": (0, 1), "other": (0, 2), "lag": 0.3}, ["walks", "simulation"]),
        (numerics.duration, {"simplex": TRIANGLE, "resolution": 1.3}, ["walks"]),
        (numerics.activity, {"simplex": TRIANGLE, "resolution": 1.3, "t": 1.5}, ["walks"]),
    ]:
        exact = function(model, **arguments, method="states")
        assert exact.error < 1e-8 * exact.value
        for method in methods:
            agrees(function(model, **arguments, method=method), exact.value, exact.error)


def test_a_window_under_a_rhythm_and_presence():
    model = ht.Pithon(nx.path_graph(2), alpha=0.5, tau=1, sigma=0, rhythm=STEPS, presence={0: [(1, 2.5), (4, 9)]})
    # From t = 1 to 5 the link is redrawn active at the rate r, for half a unit at r = 2 and one at r = 0.5.
    agrees(numerics.windowed_activity(model, resolution=4, t=1), -math.expm1(-1.5))
    agrees(numerics.duration_survival(model, order=1, time=0.2, t=2), 1)  # alpha * r is 1
    assert numerics.duration_survival(model, order=1, time=0.6, t=2).value == 0
    for method in METHODS:
        assert numerics.activity(model, order=1, t=3, method=method).value == 0
        assert numerics.formation_rate(model, order=1, t=3, method=method).value == 0


def test_walks_under_the_presence_of_a_link():
    presence = {(1, 2): [(0, 1.5), (2.2, 9)], 0: [(-5, 9)]}
    model = ht.Pithon(FIVE_LINKS, **UNEQUAL, presence=presence)
    exact = numerics.activity(model, TRIANGLE, t=[1, 2, 3], method="states")
    agrees(numerics.activity(model, TRIANGLE, t=[1, 2, 3], method="walks"), exact.value)
    exact, walked = (numerics.per_simplex(model, order=1, t=2, method=method) for method in ("states", "walks"))
    assert ((walked["activity"] - exact["activity"]).abs() <= 4 * walked["activity_error"] + 1e-12).all()


@pytest.mark.parametrize("floor", [0, 1e-4])
def test_walks_reach_back_through_a_night(floor):
    night = ht.Rhythm([0, 100, 5000], [2, floor])
    model = ht.Pithon(nx.lollipop_graph(3, 1), alpha=[0.01, 0.02, 0.3, 0.1], tau=1, sigma=0.6, rhythm=night)
    exact = numerics.activity(model, order=2, t=[110, 122, 4000], method="states")
    walked = numerics.activity(model, order=2, t=[110, 122, 4000], method="walks", rtol=0.03)
    assert (np.abs(walked.value - exact.value) <= 4 * walked.error).all()
    assert (walked.error <= 0.03 * walked.value)[:2].all()


def spread_model(graph, seed, **extras):
    rng, size = np.random.default_rng(seed), graph.number_of_edges()
    alpha, tau = 0.5 * 10 ** rng.uniform(-8, 0, size), 10 ** rng.uniform(-1, 1, size)
    return ht.Pithon(graph, alpha=alpha, tau=tau, sigma=rng.choice([0, 1e-3, 0.5, 0.95], size), **extras)


@given(st.integers(0, 10**6), st.booleans())
def test_bounds_hold_when_activities_span_orders_of_magnitude(seed, attentive):
    graph = nx.compose(nx.gnm_random_graph(8, 6, seed=seed), nx.complete_graph(3))
    model = spread_model(graph, seed, attention=(lambda link, other: 10.0 ** -other[1]) if attentive else None)
    for quantity, order in [("activity", 1), ("activity", 2), ("duration", 1)]:
        a, b = (numerics.per_simplex(model, quantity, order=order, method=m) for m in ("moments", "states"))
        error = a[f"{quantity}_error"] + b[f"{quantity}_error"]
        assert ((a[quantity] - b[quantity]).abs() <= error).all()
        assert (error < 1e-7 * b[quantity]).all()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (numerics.activity, {"order": 2}),
        pytest.param(numerics.activity, {"simplex": TRIANGLE}, marks=pytest.mark.slow),
        pytest.param(numerics.duration, {"order": 2}, marks=pytest.mark.slow),
        pytest.param(numerics.activity, {"order": 2, "resolution": 0.5}, marks=pytest.mark.slow),
    ],
)
def test_walks_cover_when_activities_span_orders_of_magnitude(function, options):
    covered = []
    for case in range(10):
        model = spread_model(nx.compose(nx.wheel_graph(5), nx.path_graph(7)), case)
        exact = function(model, method="states", **options).value
        for seed in range(15):
            low, high = function(model, method="walks", rtol=0.05, seed=seed, **options).interval()
            covered.append(low <= exact <= high)
    assert np.mean(covered) > 0.95 - 3 * math.sqrt(0.95 * 0.05 / len(covered))


def test_a_rare_link_feels_a_busy_one_far_away():
    alpha = np.full(30, 1e-30)
    alpha[0] = 0.5
    model = ht.Pithon(nx.path_graph(31), alpha=alpha, tau=1, sigma=0.1)
    walk = nx.to_numpy_array(nx.path_graph(30))
    wanted = np.linalg.solve(np.eye(30) - 0.1 * walk / walk.sum(axis=1)[:, None], 0.9 * alpha)
    np.testing.assert_allclose(numerics.per_simplex(model, order=1)["activity"], wanted, rtol=1e-10)
    exact = numerics.moment(model, [(9, 10), (10, 11)], method="moments")
    agrees(numerics.moment(model, [(9, 10), (10, 11)], method="walks"), exact.value, 0)


def test_links_of_different_components():
    model = ht.Pithon(nx.Graph([*LINKS, (3, 4), (5, 6), (6, 7)]), alpha=0.3, tau=1, sigma=0.5)
    for method in METHODS:
        agrees(numerics.moment(model, [*LINKS, (3, 4), (5, 6)], method=method), 0.104 * 0.09)
        agrees(numerics.covariance(model, (3, 4), (3, 4), lag=0.7, method=method), 0.21 / math.e)


def test_twins_on_a_complete_graph_too_large_to_list():
    model, far = ht.Pithon.complete(10**12, alpha=0.3, tau=1, sigma=0.5), 10**11
    agrees(numerics.wedge_activity(model), 0.09, 1e-11)
    agrees(numerics.active_links(model, order=2), np.array([0.343, 0.441, 0.189, 0.027]), 1e-11)
    agrees(numerics.covariance(model, (0, far), (far, 0), lag=0.7), 0.21 / math.e)


def test_merges_of_distant_links_are_in_the_error_or_refused():
    model = ht.Pithon.complete(10**4, alpha=1e-12, tau=1, sigma=0.5)
    assert numerics.moment(model, [(0, 1), (2, 3)]).value > 1e3 * 1e-24
    with pytest.raises(ht.LimitError):
        numerics.moment(model, [(0, 1), (2, 3)], method="walks")


def test_listed_rates_are_iterated_as_they_are_eliminated(monkeypatch):
    def rate(link, state, active, neighbours, wedges):
        return 1 if state else 0.01 + wedges

    graph = nx.gnm_random_graph(6, 11, seed=2)
    models = [ht.LinkModel(graph, rate), spread_model(graph, 0, closure=1.5)]
    iterated = [numerics.stationary(model) for model in models]
    monkeypatch.setattr(hypercube, "ELIMINATED_BITS", 11)
    np.testing.assert_allclose(iterated, [numerics.stationary(model) for model in models], rtol=1e-9)


def test_a_large_nonlinear_model_is_simulated():
    model = ht.Pithon(nx.windmill_graph(15, 3), alpha=0.1, tau=1, sigma=0, closure=0.5)
    found = numerics.duration(model, order=2, rtol=0.02)
    assert found.method == "simulation"
    agrees(found, 1 / 3)


def test_a_rule_with_two_regimes_is_refused():
    def majority(link, state, active, neighbours):
        return 0.3 + 10 * ((active > neighbours / 2) != state)

    with ht.budget(seconds=20), pytest.raises(ht.LimitError):
        numerics.activity(ht.LinkModel(nx.complete_graph(12), majority), order=1)


def test_times_broadcast_with_curves():
    model = ht.Pithon(nx.complete_graph(3), tau=1, sigma=0.5, rhythm=STEPS)
    curve = numerics.activity(model, order=2, alpha=[[0.1], [0.2]], t=[1, 2.5, 7e9 + 2.5])
    assert curve.value.shape == (2, 3)
    np.testing.assert_allclose(curve.value[1, 1:], numerics.activity(model.at(alpha=0.2), order=2, t=2.5).value, 1e-10)
    steady = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1, sigma=0.5)
    np.testing.assert_allclose(numerics.activity(steady, order=2, t=[0, 1]).value, [0.104, 0.104])


@pytest.mark.parametrize(
    ("parameters", "function", "options", "message"),
    [
        ({"presence": PRESENCE}, numerics.activity, {}, "Give a time"),
        ({"rhythm": STEPS}, numerics.activity, {"t": "noon"}, "t must be"),
        ({"rhythm": STEPS}, numerics.activity, {"t": [0, math.nan]}, "t must be"),
        ({"rhythm": STEPS}, numerics.duration, {"t": 0}, "mean over time"),
        ({"rhythm": STEPS}, numerics.formation_rate, {"t": 0, "resolution": 1}, "mean over time"),
        ({"rhythm": STEPS}, numerics.activity, {"t": 0, "method": "simulation"}, "mean over time"),
        ({"rhythm": STEPS}, numerics.per_simplex, {"t": [0, 1]}, "one float"),
        ({"closure": 1}, numerics.activity, {"method": "moments"}, "linear rule"),
        ({}, numerics.duration_survival, {"time": 1, "method": "walks"}, "only the mean"),
        ({}, numerics.duration_survival, {"time": -1}, "0 or more"),
        ({}, numerics.active_links, {"resolution": 1}, "continuous time"),
    ],
)
def test_bad_input(parameters, function, options, message):
    with pytest.raises(ht.HypertempoError, match=message):
        function(ht.Pithon(FIVE_LINKS, **UNEQUAL, **parameters), order=2, **options)


def test_graph_families_and_the_infinite_ring():
    parameters = {"alpha": 0.3, "tau": 2, "sigma": 0.6}
    agrees(numerics.duration(ht.Pithon(ht.graphs.ring(sp.oo), **parameters), order=1), 2 / 0.8)
    agrees(numerics.duration(ht.Pithon(ht.graphs.star(30), **parameters), order=1), 2 * (29 - 28 * 0.6) / 0.4 / 29.6)


def test_digits_at_a_time():
    model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1, sigma=0.5, rhythm=1 + sp.sin(ht.symbols.t) / 2)
    for function in (numerics.deactivation_rate, numerics.formation_rate, numerics.active_links):
        for t in (None, 2):
            agrees(function(model, order=2, t=t), np.asarray(function(model, order=2, t=t, digits=20)), 1e-15)


def test_every_simplex_by_simulation():
    model = ht.Pithon(FIVE_LINKS, **UNEQUAL, closure=1)
    exact, run = (numerics.per_simplex(model, "mean_gap", order=2, method=m) for m in ("states", "simulation"))
    assert ((run["mean_gap"] - exact["mean_gap"]).abs() < 4 * run["mean_gap_error"]).all()
    assert (run["mean_gap_error"] <= 0.01 * run["mean_gap"]).all()
