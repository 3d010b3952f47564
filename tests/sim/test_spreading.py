"""Outbreaks on records: exact probabilities on small ones, reachability, and bad input."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from scipy.linalg import expm

import hypertempo as ht
from hypertempo import sim
from hypertempo.core.network import Network

SI = ht.Contagion(1)


def groups(rows, n, window, resolution=None):
    rows = sorted(rows, key=lambda row: row[0])
    offsets = np.cumsum([0, *(len(nodes) for _, nodes in rows)])
    members = np.array([node for _, nodes in rows for node in nodes], np.int32)
    return ht.Groups(range(n), offsets, members, np.array([t for t, _ in rows], float), window, resolution)


def contacts(rows, n, window):
    u, v, start, end = np.array(rows).T
    network, link = Network.from_pairs(range(n), u.astype(int), v.astype(int))
    return ht.Contacts.from_intervals(network, link, start, end, window)


def agrees(found, exact):
    return np.all(np.abs(found.value - exact) < 4 * found.error) and np.all(found.error < 0.004)


class Master:
    """The master equation of three nodes, each never infected (0), infectious (1) or recovered (2). Node 0 starts."""

    states = tuple(product(range(3), repeat=3))

    def __init__(self, process):
        self.process, self.open = process, (0,) if process.kind == "sir" else (0, 2)
        self.p = np.array([state == (1, 0, 0) for state in self.states], float)

    def changed(self, state, node, value):
        return self.states.index((*state[:node], value, *state[node + 1 :]))

    def wait(self, span, links=()):
        q = np.zeros((27, 27))
        for (i, state), node in product(enumerate(self.states), range(3)):
            if state[node] == 1:
                q[i, self.changed(state, node, 2)] += self.process.mu
            for link in links:
                if node in link and state[node] in self.open and state[sum(link) - node] == 1:
                    q[i, self.changed(state, node, 1)] += self.process.beta
        self.p = self.p @ expm(span * (q - np.diag(q.sum(axis=1))))

    def meet(self, meetings, rule):
        step = np.zeros((27, 27))
        for (i, old), (j, new) in product(enumerate(self.states), repeat=2):
            step[i, j] = 1
            for node in range(3):
                risks = [rule(sum(old[x] == 1 for x in g), len(g)) for g in meetings if node in g]
                escape = np.prod(1 - np.array(risks)) if old[node] in self.open else 1
                step[i, j] *= escape * (new[node] == old[node]) + (1 - escape) * (new[node] == 1)
        self.p = self.p @ step

    def share(self, *values):
        return self.p @ np.isin(self.states, values).mean(axis=1)


@pytest.mark.parametrize("kind", ["sir", "sis"])
def test_three_nodes_in_looped_contacts_follow_the_master_equation(kind):
    rows = [(0, 1, 0.5, 2), (1, 2, 1, 3), (0, 1, 2.5, 3), (0, 2, 3.5, 4), (1, 2, 3.25, 3.5)]
    record = contacts([(u, v, a + 1e9, b + 1e9) for u, v, a, b in rows], 3, (1e9, 1e9 + 4))
    process, t = ht.Contagion(1.3, 0.5, kind), np.arange(1, 24) / 4
    found = sim.spread(record, process, infected=[0], start=1e9 + 1.5, t_max=5.75, loop=True, t=t, runs=15000, seed=0)
    master, exact = Master(process), []
    for middle in (1.5 + t - 0.125) % 4:
        master.wait(0.25, [(u, v) for u, v, a, b in rows if a < middle < b])
        exact.append(master.share(1))
    assert agrees(found.prevalence, exact)
    assert agrees(found.final_size, master.share(1, 2))


@pytest.mark.parametrize(("kind", "ruled"), [("sir", False), ("sis", False), ("sis", True)])
def test_three_nodes_in_looped_groups_follow_the_master_equation(kind, ruled):
    steps = [[(0, 1), (1, 2), (0, 1)], [(0, 1, 2)], [(2,), (2, 1), (0, 2)]]
    record = groups([(0.1 * i, g) for i, step in enumerate(steps) for g in step], 3, (0, 0.1 * 3), 0.1)

    def rule(infectious, size):
        return 0.9 * infectious**2 / (size + 1) if ruled else 1 - 0.6**infectious

    process = ht.Contagion(mu=3, kind=kind, rule=rule) if ruled else ht.Contagion(0.4, 3, kind)
    found = sim.spread(record, process, infected=[0], t_max=0.7, loop=True, t=np.arange(1, 8) / 10, runs=12000, seed=0)
    master, exact = Master(process), []
    for i in range(7):
        master.meet(steps[i % 3], lambda k, size: rule(k, size) if k < size else 0)
        master.wait(0.1)
        exact.append(master.share(1))
    assert agrees(found.prevalence, exact)
    assert agrees(found.final_size, master.share(1, 2))


def test_two_nodes_in_contact_for_ever():
    found = sim.spread(contacts([(0, 1, 0, 1)], 2, (0, 1)), ht.Contagion(0.3, 0.7), loop=True, runs=15000, seed=0)
    assert agrees(found.large_outbreak(1), 0.3 / (0.3 + 0.7))


def test_a_random_start_is_uniform_and_a_run_ends_with_the_record():
    record = groups([(3, (0, 1))], 2, (0, 10), 1.0)
    found = sim.spread(record, SI, start="random", t=[0, 9.5], runs=4000, seed=0)
    assert abs(found.large_outbreak(1).value - 0.4) < 0.03
    assert found.prevalence.value.tolist() == [0.5, 1]  # only the runs from step 0 last that long
    assert abs(sim.spread(record, SI, start="random", t_max=6, runs=4000, seed=0).large_outbreak(1).value - 0.8) < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_si_follows_time_respecting_paths(seed):
    rng = np.random.default_rng(seed)
    rows = [(int(rng.integers(12)), rng.choice(40, rng.integers(1, 4), replace=False).tolist()) for _ in range(70)]
    paths = nx.DiGraph([((node, t), (node, t + 1)) for node in range(40) for t in range(12)])
    paths.add_edges_from(((u, t), (v, t + 1)) for t, nodes in rows for u in nodes for v in nodes)
    for source in range(40):
        later = nx.descendants(paths, (source, 0))
        found = sim.spread(groups(rows, 40, (0, 12), 1.0), SI, infected=[source], runs=1, t=range(1, 13))
        assert np.rint(40 * found.infectious[0]).tolist() == np.bincount([t for _, t in later])[1:].tolist()
        assert set(np.flatnonzero(found.reached)) == {node for node, _ in later}


def test_contacts_that_are_instants_are_groups_and_the_last_one_counts():
    record = contacts([(0, 1, 0, 0), (1, 2, 0, 0), (1, 3, 5, 5)], 4, (0, 5))
    assert sim.spread(record, SI, infected=[0], runs=1).sizes.tolist() == [0.75]


def test_nothing_spreads_without_contacts():
    silent = contacts([(0, 1, 0, 1)], 2, (0, 3)).between(2, 3)
    assert sim.spread(silent, ht.Contagion(5, 1), runs=2).sizes.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("kind", ["sir", "sis"])
def test_the_order_of_rows_changes_no_run(kind):
    def outcome(record):
        return sim.spread(record, ht.Contagion(0.3, 0.2, kind), infected=0.1, runs=30, seed=1).infectious.tolist()

    rng, model = np.random.default_rng(0), ht.Hoad({1: 0.2, 3: 0.1}, n=30, clock="discrete")
    record = sim.simulate(model, 20, seed=0)
    rows = [(t, rng.permutation(nodes).tolist()) for t, nodes in record][::-1]
    assert outcome(record) == outcome(groups(rows, 30, (0, 20), 1.0))
    rows = [(*rng.choice(30, 2, replace=False), t, t + 2) for t in rng.integers(18, size=300)]
    assert outcome(contacts(rows, 30, (0, 20))) == outcome(contacts(rows[::-1], 30, (0, 20)))


def test_a_stream_gives_the_runs_of_its_record():
    model, process = ht.Hoad({2: 0.2}, n=20_000), ht.Contagion(0.2, 0.1, "sis")
    options = {"infected": 0.01, "runs": 2, "start": 13, "loop": True, "t_max": 45, "seed": 0}
    stored, streamed = (sim.spread(make(model, 40, seed=0), process, **options) for make in (sim.simulate, sim.stream))
    assert stored.final_size.value > 0.5
    assert np.array_equal(stored.infectious, streamed.infectious)


def test_errors_cover_the_exact_size():
    record, process = groups([(0, range(20))], 20, (0, 1)), ht.Contagion(0.1)
    intervals = [sim.spread(record, process, runs=20, seed=seed).final_size.interval() for seed in range(200)]
    assert 0.9 < np.mean([low < (1 + 1.9) / 20 < high for low, high in intervals]) < 0.99
    assert sim.spread(record, process, runs=1).final_size.error == np.inf


PAIR, CONTACT = groups([(1, (0, 1))], 2, (0, 2)), contacts([(0, 1, 0, 1)], 2, (0, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ht.Contagion(-1), "beta must be at least 0"),
        (lambda: ht.Contagion(1, -1), "mu must be at least 0"),
        (lambda: ht.Contagion(float("nan")), "finite"),
        (lambda: ht.Contagion(1, 1, "seir"), "kind must be"),
        (lambda: ht.Contagion(1, rule=min), "either beta or rule"),
        (lambda: sim.spread(PAIR, ht.Contagion(1.5)), "probability"),
        (lambda: sim.spread(PAIR, ht.Contagion(sp.Symbol("x"))), "symbolic in x"),
        (lambda: sim.spread(PAIR, ht.Contagion(rule=max)), r"rule\(1, 2\) must lie"),
        (lambda: sim.spread(CONTACT, ht.Contagion(rule=min)), "measure.groups"),
        (lambda: sim.spread(ht.Hoad({1: 1}), SI), "needs a record"),
        (lambda: sim.spread(PAIR, 0.3), "ht.Contagion"),
        (lambda: sim.spread(PAIR, SI, infected=["x"]), "'x' is not a node"),
        (lambda: sim.spread(PAIR, SI, infected=1), "list of nodes"),
        (lambda: sim.spread(PAIR, SI, infected=[]), "at least one"),
        (lambda: sim.spread(PAIR, SI, infected=0.01), "at least one"),
        (lambda: sim.spread(PAIR, SI, infected=1.5), "share"),
        (lambda: sim.spread(PAIR, SI, start=2), "outside the record"),
        (lambda: sim.spread(PAIR, SI, start=1, t_max=1.5), "outlast"),
        (lambda: sim.spread(PAIR, SI, t=[3]), "at most 2"),
        (lambda: sim.spread(PAIR, ht.Contagion(1, 1, "sis"), loop=True), "no end"),
        (lambda: sim.spread(PAIR, SI, loop=True), "no end"),
        (lambda: sim.spread(PAIR, ht.Contagion(1, 1e-12), loop=True), "would take"),
        (lambda: sim.spread(CONTACT, ht.Contagion(1e12, 1e12, "sis")), "would take"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ht.HypertempoError, match=message):
        call()
