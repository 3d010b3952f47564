import itertools
import math
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import hypertempo as ht
from hypertempo import measure, sim

CLOCKS = ["continuous", "discrete"]


@pytest.mark.parametrize("clock", CLOCKS)
def test_five_nodes_have_the_exact_count_of_every_event(clock):
    activities = {1: [0.0, 0.05, 0.3, 0.7, 1.0], 2: [0.5, 0.2, 0.0, 0.9, 0.01], 4: [0.1] * 5}
    steps = 100_000
    run = sim.simulate(ht.Hoad(activities, clock=clock), steps, seed=0)
    sets = np.add.reduceat(1 << run.members, run.offsets[:-1])
    seen = Counter(zip(run.initiator.tolist(), sets.tolist(), strict=True))
    z = []
    for order, node in itertools.product(activities, range(5)):
        p = activities[order][node] / math.comb(4, order)
        for others in itertools.combinations(set(range(5)) - {node}, order):
            count = seen.pop((node, sum(1 << i for i in (node, *others))), 0)
            if p:
                z.append((count - steps * p) / math.sqrt(steps * p * (1 - p * (clock == "discrete"))))
            else:
                assert count == 0
    assert not seen
    assert stats.chi2.sf(np.square(z).sum(), len(z)) > 1e-3
    assert np.all(np.diff(run.time) >= 0)
    assert 0 <= run.time[0] <= run.time[-1] < steps


def test_continuous_gaps_are_exponential():
    run = sim.simulate(ht.Hoad({1: [2.0, 0.5, 0.0]}), 300_000, seed=0)
    assert stats.kstest(np.diff(run.time[run.initiator == 1]), stats.expon(scale=2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("n", [40, 400])
def test_steps_are_independent_trials_however_many_nodes_fire_in_one(n):
    activities, steps = np.linspace(0.05, 0.45, n), 5000
    run = sim.simulate(ht.Hoad({1: activities}, clock="discrete"), steps, seed=0)
    variances = activities * (1 - activities)
    z = (np.bincount(run.initiator) - steps * activities) / np.sqrt(steps * variances)
    assert 1e-3 < stats.chi2.sf(z @ z, n) < 1 - 1e-3
    z = (np.bincount(run.time.astype(int)) - activities.sum()) / np.sqrt(variances.sum())
    assert 1e-3 < stats.chi2.sf(z @ z, steps) < 1 - 1e-3


def test_a_node_fires_at_most_once_a_step():
    run = sim.simulate(ht.Hoad({2: np.linspace(0, 1, 50)}, clock="discrete"), 20_000, seed=0)
    assert run.resolution == 1
    assert len(np.unique(run.time * 50 + run.initiator)) == len(run) > 0
    assert run.time[run.initiator == 49].tolist() == list(range(20_000))


@pytest.mark.parametrize(("order", "n"), [(2, 3), (40, 41), (40, 60), (30, 60)])
def test_members_are_distinct_and_uniform(order, n):
    run = sim.simulate(ht.Hoad({order: [1] + [0] * (n - 1)}, clock="discrete"), 4000, seed=0)
    assert np.all(np.diff(np.sort(run.members.reshape(4000, order + 1))) > 0)
    degree, p = measure.degrees(run), order / (n - 1)
    assert degree[0] == 4000
    assert np.abs(degree[1:] - 4000 * p).max() <= 4.5 * math.sqrt(4000 * p * (1 - p))


def test_it_agrees_with_hypergraphx():
    from hypergraphx.generation import HOADmodel

    n, order, steps = 20, 2, 3000
    activity = np.linspace(0, 0.3, n)
    theirs = HOADmodel(n, {order: activity}, time=steps, seed=0).get_edges()
    # HypergraphX drops an event in which a node picks itself, and stores a set once a step.
    ours = set(sim.simulate(ht.Hoad({order: activity * (1 - order / n)}, clock="discrete"), steps, seed=0))
    assert abs(len(ours) - len(theirs)) < 3.3 * math.sqrt(2 * len(ours)) < 0.6 * order / n * len(theirs)
    mine, other = (np.bincount([node for _, nodes in run for node in nodes]) for run in (ours, theirs))
    assert np.abs((mine - other) / np.sqrt(mine + other)).max() < 4


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_stream_is_the_stored_run(clock):
    model = ht.Hoad({1: ht.laws.PowerLaw(2, 1e-3, 1), 3: ht.laws.Uniform(0, 0.1)}, n=2000, clock=clock)
    run, stream = sim.simulate(model, 3000, seed=5), sim.stream(model, 3000, seed=5)
    pieces = list(stream)
    assert len(pieces) > 2
    assert all(piece == run.between(*piece.window) for piece in pieces)
    assert measure.percolation_curve(stream, order=1).equals(measure.percolation_curve(run, order=1))
    np.testing.assert_array_equal(measure.neighbour_degree(stream), measure.neighbour_degree(run))
    assert sim.simulate(run.origin.model, 3000, seed=run.origin.seed) == run


def test_a_run_too_long_to_store_is_refused_and_can_be_streamed():
    model = ht.Hoad({2: 1.0}, n=100)
    with pytest.raises(ht.LimitError, match=r"1e\+14 groups.*GB.*sim\.stream"):
        sim.simulate(model, 1e12, seed=0)
    assert measure.giant_component(sim.stream(model, 1e12, seed=0)) == 1
    measure.degrees(sim.stream(model, 1, seed=0))
    tracemalloc.start()
    total = measure.degrees(sim.stream(model, 1e5, seed=0)).sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == pytest.approx(3e7, rel=0.002)
    assert peak < total


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_cost_follows_the_events(clock):
    assert len(sim.simulate(ht.Hoad({2: 1e-15}, n=1000, clock=clock), 1e15, seed=0)) == pytest.approx(1000, abs=130)
    assert len(sim.simulate(ht.Hoad({2: 0}, n=1000, clock=clock), 1e15, seed=0)) == 0


def test_ctrl_c_stops_a_long_run():
    model = ht.Hoad({2: 1.0}, n=100)
    measure.degrees(sim.stream(model, 1, seed=0))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        measure.degrees(sim.stream(model, 1e8, seed=0))
    assert time.process_time() - began < 2


@pytest.mark.parametrize(
    ("model", "t_max", "message"),
    [
        (ht.Hoad({2: 0.1}), 1, "number of nodes"),
        (ht.Hoad({2: ht.symbols.a}, n=5), 1, "symbolic"),
        (ht.Hoad({2: 0.1}, n=5), None, "t_max"),
        (ht.Hoad({2: 0.1}, n=5, clock="discrete"), 2.5, "whole number"),
        (ht.Hoad({2: 0.1}, n=10**10), 1, "limit"),
    ],
)
def test_refusals(model, t_max, message):
    with pytest.raises(ht.HypertempoError, match=message):
        sim.simulate(model, t_max)


CAPPED = """
import resource
import numpy as np
import hypertempo as ht
from hypertempo import numerics, sim

resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
for job in (
    lambda: sim.simulate(ht.Hoad({2: 0.1}, n=10**8), 1),
    lambda: sim.simulate(ht.Hoad({2: 0.1}, n=10**6), 2000),
    lambda: ht.Hoad({m: ht.laws.Exponential(1) for m in (1, 2, 3)}, n=2 * 10**8).draw(),
    lambda: sim.simulate(ht.HiddenVariables.uniform(1, 1e-9, 2 * 10**8)),
    lambda: sim.simulate(ht.HiddenVariables.uniform(1, 0.5, 10**5)),
    lambda: sim.configuration_model(np.full(300, 10**6), 2),
    lambda: sim.ensemble(ht.Hoad({2: 0.1}, n=10), len, runs=10**8, t_max=1),
):
    try:
        job()
    except ht.LimitError:
        print("refused")
"""


@pytest.mark.slow
def test_what_does_not_fit_under_a_memory_cap_is_refused():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("refused\n" * 7, "")


def test_a_record_on_huge_pages_is_the_streamed_run():
    model = ht.Hoad({2: 1.0}, n=1000)
    run, pieces = sim.simulate(model, 600, seed=0), list(sim.stream(model, 600, seed=0))
    assert run.initiator.nbytes > 2**21
    for column in ("time", "initiator", "members"):
        assert np.array_equal(getattr(run, column), np.concatenate([getattr(piece, column) for piece in pieces]))
    assert np.array_equal(run.offsets, 3 * np.arange(len(run) + 1))
