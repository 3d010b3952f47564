import json
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, numerics, readwrite, sim, theory
from hypertempo.measure.bursts import first_of_cluster
from hypertempo.measure.totals import Totals

K = nx.complete_graph
TRIANGLE_AND_LINK = nx.disjoint_union(K(3), K(2))


def covered(estimates, exact):
    """The share of 95% intervals that hold `exact`, for each entry. An undefined estimate claims nothing."""
    low, high = np.moveaxis([estimate.interval() for estimate in estimates], 1, 0)
    return np.mean(~((exact < low) | (exact > high)), axis=0)


def bounded(estimates):
    return np.mean([np.isfinite(estimate.error) for estimate in estimates], axis=0)


def rates(model, order):
    activity, duration = (
        f(model, order=order, rtol=0.01, seed=0).value for f in (numerics.activity, numerics.duration)
    )
    return {"activity": activity, "duration": duration, "deactivation_rate": 1 / duration} | dict.fromkeys(
        ["formation_rate", "dissolution_rate"], activity / duration
    )


@pytest.mark.parametrize(
    ("graph", "alpha", "sigma", "t_max", "order"),
    [
        (K(10), 5e-4, 0.97, 15e3, 2),
        (K(10), 5e-4, 0.97, 5e5, 1),
        (K(6), 0.05, 0.999, 15e3, 1),
        (TRIANGLE_AND_LINK, 0.2, 0.9999, 3e3, 1),
        (K(16), 0.3, 0.998, 100, 1),
        (nx.star_graph(30), 0.01, 0.995, 1e4, 1),
        (nx.watts_strogatz_graph(300, 6, 0.2, seed=0), 0.002, 0.97, 3000, 1),
        (nx.disjoint_union_all([K(3)] * 20 + [K(2)] * 20), 0.2, 0.999, 1000, 1),
    ],
    ids=["K10", "K10 for longer", "K6", "lone link", "one long burst", "star", "small world", "slow beside fast"],
)
def test_intervals_on_bursty_models_cover_or_are_unbounded(graph, alpha, sigma, t_max, order):
    model = ht.Pithon(graph, alpha=alpha, tau=1, sigma=sigma)
    totals = [Totals.of(sim.simulate(model, t_max, seed=seed), order=order) for seed in range(60)]
    for name, exact in rates(model, order).items():
        assert covered([getattr(each, name)().estimate for each in totals], exact) >= 0.9, name


@pytest.mark.parametrize(("t_max", "share_bounded"), [(3e3, 0), (3e4, None), (2e5, 1)])
def test_every_measure_holds_as_the_bursts_become_enough(t_max, share_bounded):
    model, triangle = ht.Pithon(K(4), alpha=0.05, tau=1, sigma=0.99), (0, 1, 2)
    law, duration = numerics.stationary(model), numerics.duration(model, triangle).value
    on = np.array([[state >> (5 - link) & 1 for link in (0, 1, 3)] for state in range(64)]).sum(axis=1)
    covariance = float(theory.covariance(model, (0, 1), (2, 3), lag=5))
    cases = [
        (lambda run: measure.stationary(run).entry([0, 1, 63]), law[[0, 1, 63]]),
        (lambda run: measure.active_links(run, order=2), np.bincount(on, law)),
        (lambda run: measure.covariance(run, (0, 1), (2, 3), lag=5), covariance),
        (lambda run: measure.duration(run, triangle), duration),
        (
            lambda run: measure.duration_survival(run, triangle, time=10),
            float(theory.duration_survival(model, triangle, time=10)),
        ),
    ]
    runs = [sim.simulate(model, t_max, seed=seed) for seed in range(100)]
    for function, exact in cases:
        estimates = list(map(function, runs))
        assert np.all(covered(estimates, np.asarray(exact)) >= 0.9)
        if share_bounded is not None:
            assert bounded(estimates) == pytest.approx(share_bounded, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_a_component_that_never_changes_tells_nothing(seed):
    model = ht.Pithon(TRIANGLE_AND_LINK, alpha=0.2, tau=1, sigma=1 - 1e-9)
    run, streamed = sim.simulate(model, 3000, seed=seed), sim.statistics(model, 3000, seed=seed)
    for estimate in (measure.activity(run, order=1), measure.activity(run, (0, 1)), streamed.activity(order=1)):
        assert (estimate.error, estimate.interval()) == (math.inf, (0, 1))
        assert "a component of the network" in estimate.method
    assert np.isinf(measure.stationary(run).error).all()
    assert measure.summary(run, order=1)["duration_error"][0] == math.inf
    assert measure.activity(run, (3, 4)).error < 0.02


def test_a_silent_component_counts_only_where_it_holds_the_simplices():
    run = sim.simulate(ht.Pithon(K(4), alpha=0.3, tau=1, sigma=0.5), 3000, seed=0)
    wider = replace(run, network=ht.Pithon(nx.disjoint_union(K(4), nx.cycle_graph(6))).network)
    assert measure.activity(wider, order=1).error == math.inf
    assert measure.activity(wider, order=2) == measure.activity(run, order=2)


@pytest.mark.parametrize("resolution", [None, 0.1])
@pytest.mark.parametrize("pause", [0, 1e6])
def test_idle_time_leaves_the_error_of_a_duration_alone(resolution, pause):
    model = ht.Pithon(K(5), alpha=0.02, tau=1, sigma=0.5)
    ratios = []
    for seed in range(10):
        run = sim.simulate(model, 1e4, seed=seed, resolution=resolution)
        delay = np.where(run.start > 5e3, pause, 0)
        padded = ht.Contacts.from_intervals(
            run.network, run.link, run.start + delay, run.end + delay, (-1e7, 1e8), resolution
        )
        ratios.append(measure.duration(padded, order=1).error / measure.duration(run, order=1).error)
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("origin", "step"), [(0, None), (-0.7, 0.1), (1.7e9, 20)])
def test_cutting_out_idle_time_changes_no_value(make_contacts, origin, step):
    rng, unit = np.random.default_rng(0), step or math.pi
    for _ in range(30):
        first = (rng.integers(3000, size=(3, 1)) + rng.integers(12, size=(3, 8))).ravel()
        last = first + rng.integers(1, 4, size=24)
        rows = [
            (0, 1 + i % 2, origin + unit * a, origin + unit * b)
            for i, (a, b) in enumerate(zip(first, last, strict=True))
        ]
        record = make_contacts(rows, (origin, origin + unit * (last.max() + rng.choice([0, 0.5, 900]))), step)
        cut, even = Totals.of(record, order=1), Totals(record.network, record.window, order=1, resolution=step)
        even.add(record)
        assert (np.diff(cut.edges) > 0).all() and tuple(cut.edges[[0, -1]]) == record.window
        for name in ("activity", "duration", "formation_rate", "dissolution_rate"):
            assert getattr(cut, name)().estimate.value == pytest.approx(getattr(even, name)().estimate.value)


def test_a_conference_in_a_window_of_three_years(data):
    record = readwrite.read(data / "hypertext-2009/ht2009_contact_list.dat.gz", window=(0, 1e8))
    duration = measure.duration(record, order=1)
    assert (duration.value, duration.error) == pytest.approx((42.2, 1.7), abs=0.1)


@pytest.mark.parametrize("name", ["workplace-2013", "malawi", "baboons", "high-school-2011", "high-school-2013"])
def test_real_contacts_have_finite_errors(data, name):
    table = measure.summary(readwrite.read(next((data / name).iterdir())), order=(1, 2))
    assert (table["activity_error"] < 0.5 * table["activity"]).all()
    assert (table["duration_error"] < 0.1 * table["duration"]).all()


def test_clusters_match_brute_force():
    run = sim.simulate(ht.Pithon(nx.ring_of_cliques(4, 3), alpha=0.15, tau=1, sigma=0.6), 100, seed=0)
    ends, overlaps = run.network.ends[run.link], nx.empty_graph(len(run))
    overlaps.add_edges_from(
        (i, j) for j in range(len(run)) for i in range(j) if run.end[i] >= run.start[j] and {*ends[i]} & {*ends[j]}
    )
    first = first_of_cluster(run)
    assert first.tolist() == [min(nx.node_connected_component(overlaps, i)) for i in range(len(run))]


def test_an_unbounded_estimate_prints_and_exports(make_contacts):
    record = make_contacts([(0, 1, 1, 2), (0, 1, 4, 5.5)], (0, 9))
    activity = measure.activity(record, order=1)
    assert repr(activity) == "0.2778 ± inf (unbounded: the record holds fewer than 20 independent bursts)"
    assert json.loads(json.dumps(activity.to_dict(), allow_nan=False))["error"] is None
    assert measure.duration(record, order=1).interval() == (0, math.inf)
    assert np.array(measure.stationary(record).interval()).tolist() == [[0, 0], [1, 1]]
    assert ht.Estimate(np.array([0.1]), np.array([1.0]), "m", bounds=(0, 1)).entry(0).interval() == (0, 1)
