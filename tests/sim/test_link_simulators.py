import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hypertempo as ht
from hypertempo import measure, sim

METHODS = ["voter", "active", "gillespie"]
USUAL = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
TAILED = nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)])
WITH_LONE_LINK = nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3), (8, 9)])


def stationary_law(model):
    """Solve Eq. 12 for Q written out from Eq. 8, with no help from the package."""
    alpha, tau, sigma, coupling = map(float, (model.alpha, model.tau, model.sigma, model.coupling))
    own, size = (alpha / (1 - alpha) / tau, 1 / tau), len(model.links)
    Q = np.zeros((2**size, 2**size))
    for state in range(2**size):
        bits = [int(bit) for bit in format(state, f"0{size}b")]
        for i, link in enumerate(model.links):
            differ = [bits[j] != bits[i] for j, other in enumerate(model.links) if len({*link} & {*other}) == 1]
            rate = (1 - sigma) * own[bits[i]] + sigma * coupling * np.mean(differ) if differ else own[bits[i]]
            Q[state, state ^ 1 << size - 1 - i] = rate
    Q -= np.diag(Q.sum(axis=1))
    return np.linalg.solve(np.vstack([Q.T[1:], np.ones(2**size)]), np.eye(2**size)[-1])


def states_at(run, times):
    state = np.zeros(len(times), int)
    for link in range(run.network.n_links):
        mine = run.link == link
        state = 2 * state + run.start[mine].searchsorted(times, "right") - run.end[mine].searchsorted(times, "right")
    return state


def follows(states, law):
    return stats.chisquare(np.bincount(states, minlength=len(law)), law * len(states)).pvalue > 1e-4


@pytest.mark.parametrize("name", ["triangle", "K4", "K5", "uneven, with a lone link"])
@pytest.mark.parametrize("method", METHODS)
def test_reference_activities_and_durations(reference, name, method):
    case = reference["pithon"]["graphs"][name]
    model = ht.Pithon(nx.Graph(map(tuple, case["links"])), **USUAL)
    if method == "voter" and "lone" in name:
        with pytest.raises(ht.HypertempoError, match="cannot run"):
            sim.simulate(model, 10, method=method)
        return
    run = sim.simulate(model, 1e7, seed=0, method=method)
    for simplex in case["simplices"]:
        for quantity in ("activity", "duration"):
            found, exact = getattr(measure, quantity)(run, simplex["nodes"]), float(Fraction(simplex[quantity]))
            assert abs(found.value - exact) < 4.5 * found.error < 0.4 * exact


@pytest.mark.parametrize("coupling", [None, 0.004, 0.05])
@pytest.mark.parametrize("alpha", [0.25, 0.8])
@pytest.mark.parametrize("method", METHODS)
def test_whole_law_from_an_independent_start(method, alpha, coupling):
    graph = TAILED if method == "voter" else WITH_LONE_LINK
    model = ht.Pithon(graph, alpha=alpha, tau=60, sigma=0.6, coupling=coupling)
    gap = 8 * 60 * (1 - alpha) / 0.4  # eight relaxation times
    run = sim.simulate(model, 20_000 * gap, seed=1, method=method, start="independent", burn_in=gap)
    assert follows(states_at(run, gap * np.arange(20_000)), stationary_law(model))


@pytest.mark.parametrize(("alpha", "copies"), [(0.05, 130), (0.25, 200), (0.8, 10_000)])
def test_the_law_holds_where_many_events_are_planned_at_once(alpha, copies):
    """Copies of a graph are independent. Their active links make rounds of one or two events, or some, or the most."""
    part = ht.Pithon(WITH_LONE_LINK, alpha=alpha, tau=60, sigma=0.6)
    graph = nx.Graph([(u + 10 * copy, v + 10 * copy) for copy in range(copies) for u, v in WITH_LONE_LINK.edges])
    run = sim.simulate(ht.Pithon(graph, alpha=alpha, tau=60, sigma=0.6), 4e7 / copies, seed=0, method="active")
    law, active = stationary_law(part), run.end - run.start
    # A link's activity is alpha in any graph, and its rate of flips tests the clock and the copying.
    assert active.sum() / (5 * 4e7) == pytest.approx(alpha, rel=0.015)
    for number, link in enumerate(part.links):
        duration = active[run.link % 5 == number].sum() / np.sum(run.end[run.link % 5 == number] < run.span)
        assert duration == pytest.approx(float(ht.theory.duration(part, link)), rel=0.02)
    states = []
    for moment in np.arange(0, run.span, 1000.0):
        links = np.bincount(run.link[(run.start <= moment) & (moment < run.end)], minlength=5 * copies)
        states.append(links.reshape(copies, 5) @ [16, 8, 4, 2, 1])
    assert follows(np.concatenate(states), law)


@pytest.mark.parametrize("sigma", [0, 0.7, 0.97])
def test_the_start_is_stationary(sigma):
    copies, model = 30_000, ht.Pithon(WITH_LONE_LINK, alpha=0.4, tau=60, sigma=sigma)
    graph = nx.Graph([(10 * i + u, 10 * i + v) for i in range(copies) for u, v in model.links])
    run = sim.simulate(ht.Pithon(graph, **model.parameters), 1e-6, seed=2)
    bits = np.isin(np.arange(5 * copies), run.link[run.start == 0]).reshape(copies, 5)
    assert follows(bits @ 2 ** np.arange(4, -1, -1), stationary_law(model))


@pytest.mark.parametrize("method", METHODS)
def test_independent_links_have_exponential_intervals(method):
    run = sim.simulate(ht.Pithon(TAILED, alpha=0.3, tau=60, sigma=0), 2e6, seed=3, method=method)
    assert stats.kstest(run.end - run.start, stats.expon(scale=60).cdf).pvalue > 1e-4


def test_agrees_with_sponet():
    sponet = pytest.importorskip("sponet")
    model = ht.Pithon(nx.watts_strogatz_graph(12, 4, 0.3, seed=0), alpha=0.3, tau=60, sigma=0.8)
    lines = nx.relabel_nodes(nx.line_graph(model.graph), model.links.index)
    ordered = nx.empty_graph(len(lines))
    ordered.add_edges_from(lines.edges)
    rate = 1 / (60 * 0.7)
    noise = rate * 0.2 * np.array([[0, 0.3], [0.7, 0]])
    peer = sponet.CNVM(sponet.CNVMParameters(2, network=ordered, r=rate * 0.8, r_tilde=noise, alpha=1))
    _, states = peer.simulate(1e7, np.zeros(len(lines), int), 50_001, np.random.default_rng(0))
    triangles = model.network.links_of(model.network.simplices(2))
    batches = states[1:, triangles].all(axis=2).mean(axis=1).reshape(50, -1).mean(axis=1)
    ours = measure.activity(sim.simulate(model, 1e7, seed=0), order=2)
    assert abs(ours.value - batches.mean()) < 4 * np.hypot(ours.error, stats.sem(batches)) < 0.06 * ours.value


def test_a_link_model_with_the_pithon_rule_follows_its_law():
    def rate(link, state, active, neighbours):
        return 0.5 * (0.7 if state else 0.3) + 0.5 * (1 - active / neighbours if state else active / neighbours)

    run = sim.simulate(ht.LinkModel(TAILED, rate), 16 * 20_000, seed=4)
    assert follows(states_at(run, 16.0 * np.arange(20_000)), stationary_law(ht.Pithon(TAILED, **USUAL)))


def test_a_default_burn_in_is_as_long_as_it_must_be_or_is_refused():
    """Both rules forget their start only after a time near 1e8. The first seldom flips on the way."""
    voter = ht.LinkModel(nx.complete_graph(3), lambda link, on, k, n: 9e-8 + n - k if on else 1e-8 + k)
    assert np.mean([len(sim.simulate(voter, 1, seed=seed)) > 0 for seed in range(400)]) == pytest.approx(0.1, abs=0.05)
    one_slow_link = ht.LinkModel(nx.path_graph(3), lambda link, on, k, n: 1e-8 if link == (0, 1) else 1)
    with pytest.raises(ht.LimitError, match="burn_in="):
        sim.simulate(one_slow_link, 100)
    assert len(sim.simulate(one_slow_link, 100, burn_in=100, seed=0)) > 20


def test_statistics_refuse_a_missing_order_before_the_run():
    model = ht.Pithon(TAILED, **USUAL)
    assert sim.statistics(model, 10, orders=2).orders == (2,)
    with pytest.raises(ht.HypertempoError, match="no simplex of order 3"):
        sim.statistics(model, 1e12, orders=[1, 3])


def test_an_absorbed_run_ends():
    model = ht.LinkModel(TAILED, lambda link, state, active, neighbours: state)
    run = sim.simulate(model, 1e12, seed=0, start="10110")
    assert sorted(run.link) == [0, 2, 3]
    assert run.end.max() < 50


@given(st.integers(0, 99), st.floats(0.01, 0.99), st.floats(0, 0.999), st.sampled_from(["auto", *METHODS[1:]]))
def test_records_are_in_normal_form_and_longer_runs_extend_shorter_ones(seed, alpha, sigma, method):
    model = ht.Pithon(nx.gnm_random_graph(9, 8, seed=seed), alpha=alpha, tau=1, sigma=sigma)
    run = sim.simulate(model, 300, seed=seed, method=method)
    assert np.all(np.diff(run.start) >= 0)
    assert np.all((run.start >= 0) & (run.start < run.end) & (run.end <= 300))
    assert run == ht.Contacts.from_intervals(run.network, run.link, run.start, run.end, run.window)
    assert run.between(0, 100) == sim.simulate(model, 100, seed=seed, method=method)


def test_one_seed_gives_one_record_in_every_process():
    script = (
        "import networkx as nx, hypertempo as ht\n"
        "model = ht.Pithon(nx.complete_graph({'a', 'b', 'c', 'd'}), alpha=0.3, tau=60, sigma=0.5)\n"
        "run = ht.sim.simulate(model, 1e3, seed=0)\n"
        "print(run.link.tolist(), run.end.tolist())"
    )
    here = sim.simulate(ht.Pithon(nx.complete_graph("dcba"), **USUAL), 1e3, seed=0)
    there = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert len(here) > 10
    assert there == f"{here.link.tolist()} {here.end.tolist()}\n"


def test_an_unseeded_run_names_its_seed():
    model = ht.Pithon(TAILED, **USUAL)
    run = sim.simulate(model, 1e4)
    assert run == sim.simulate(model, 1e4, seed=run.origin.seed) != sim.simulate(model, 1e4)


@pytest.mark.parametrize("resolution", [None, 20, 0.7])
def test_statistics_are_those_of_the_record(resolution):
    model = ht.Pithon(nx.complete_graph(4), **USUAL)
    run = sim.simulate(model, 1e5, seed=5, resolution=resolution)
    kept = sim.statistics(model, 1e5, simplices=[(2, 0, 1)], seed=5, resolution=resolution)
    for quantity in ("activity", "duration", "deactivation_rate", "formation_rate", "dissolution_rate"):
        for target in ({"order": 1}, {"order": 3}, {"simplex": (0, 1, 2)}):
            expected = getattr(measure, quantity)(run, **target)
            assert getattr(kept, quantity)(**target).value == pytest.approx(expected.value, rel=1e-9)


def test_the_papers_longest_run_needs_no_more_memory_than_a_short_one():
    model, peaks = ht.Pithon(nx.complete_graph(5), **USUAL), []
    for t_max in (1e3, 1e8, 3e8):
        tracemalloc.start()
        found = sim.statistics(model, t_max, orders=[2], seed=0).activity(order=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
    assert abs(found.value - 3659073 / 70089500) < 4.5 * found.error


def test_sigma_next_to_one_is_simulated_flip_by_flip():
    model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=1 - 1e-9)
    found = measure.activity(sim.simulate(model, 3e14, seed=0), order=2)
    assert abs(found.value - 0.3) < 4.5 * found.error < 0.06


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_stops_a_run_that_would_never_end(method):
    model = ht.Pithon(TAILED, **USUAL)
    sim.simulate(model, 1, method=method)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    began = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        sim.simulate(model, 1, method=method, burn_in=1e12)
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ht.Pithon(TAILED, alpha=0.3), {}, r"model\.at\(sigma=\.\.\., tau=\.\.\.\)"),
        (ht.Pithon.complete(ht.symbols.N, **USUAL), {}, "symbolic in N"),
        (ht.Pithon.complete(10**6, **USUAL), {}, "499,999,500,000 links"),
        (TAILED, {}, "needs a model"),
        (ht.Pithon(TAILED, **USUAL), {"t_max": float("nan")}, "t_max"),
        (ht.Pithon(TAILED, **USUAL), {"t_max": 1e13}, r"GB.*sim\.statistics"),
        (ht.Pithon(TAILED, alpha=0.3, tau=1, sigma=1 - 1e-12), {"t_max": 1e15}, "clock"),
        (ht.Pithon(TAILED, **USUAL), {"seed": -1}, "seed"),
        (ht.Pithon(TAILED, **USUAL), {"method": "fast"}, "gillespie"),
        (ht.Pithon(TAILED, **USUAL), {"start": "101"}, "5 bits"),
        (ht.Pithon(TAILED, **USUAL), {"burn_in": -1}, "burn_in"),
        (ht.Pithon(TAILED, **USUAL), {"resolution": 11}, "longer than the record"),
        (ht.Pithon(TAILED, **USUAL), {"resolution": -1, "burn_in": 1e12}, "resolution"),
        (ht.Pithon(TAILED, **USUAL), {"start": np.ones((5, 2))}, "5 bits"),
    ],
)
def test_bad_input_names_cause_and_remedy(model, options, message):
    with pytest.raises(ht.HypertempoError, match=message):
        sim.simulate(model, **{"t_max": 10} | options)
