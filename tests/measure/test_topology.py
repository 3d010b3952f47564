import math
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.measure import topology


def every_pair(graph, interactions, span, thresholds, exclude, segments):
    """Rows of (pairs, distance, mu, mu_sd), straight from the definition."""
    hops, pairs = dict(nx.all_pairs_shortest_path_length(graph)), []
    for (g, s), (h, t) in combinations(interactions, 2):
        segment = s * segments // span
        if segment == t * segments // span and h[0] in hops[g[0]] and not (exclude and len(set(g) & set(h)) > 1):
            pairs.append((segment, abs(s - t), sum(hops[u][v] for u, v in product(g, h)) / len(g) ** 2))
    segment, apart, distance = np.reshape(pairs, (-1, 3)).T
    for threshold in thresholds:
        near = apart < threshold
        mu = [distance[near & (segment == i)].mean() / distance[segment == i].mean() for i in set(segment[near])]
        sd = np.std(mu, ddof=1) if len(mu) > 1 else None
        yield (near.sum(), distance[near].mean(), np.mean(mu), sd) if mu else (0, None, None, None)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("exclude", "segments"), [(False, 1), (True, 3)])
def test_matches_the_sum_over_every_pair(scene, order, exclude, segments):
    steps = np.array([0.5, 1, 3, 4.2, math.inf])
    interactions = [(simplex, (a + b) / 2) for simplex, a, b in scene.interactions(order)]
    table = measure.topological_correlation(
        scene.record, order=order, thresholds=steps * scene.resolution, exclude_shared_links=exclude, segments=segments
    )
    expected = every_pair(scene.graph, interactions, scene.steps, steps, exclude, segments)
    assert table.drop("order", "threshold").rows() == list(map(pytest.approx, expected))


def test_continuous_time_in_many_chunks(monkeypatch):
    monkeypatch.setattr(topology, "CHUNK_STEPS", 100)
    graph = nx.watts_strogatz_graph(20, 4, 0.2, seed=0)
    run = sim.simulate(ht.Pithon(graph, alpha=0.4, tau=1, sigma=0.7), t_max=15, seed=0)
    interactions = [(row[:3], (row[3] + row[4]) / 2) for row in measure.intervals(run, order=2).rows()]
    table = measure.topological_correlation(run, order=2, segments=2)
    expected = every_pair(graph, interactions, 15, table["threshold"], False, 2)
    assert table.drop("order", "threshold").rows() == list(map(pytest.approx, expected))


def test_collaboration_makes_the_correlation_and_shuffling_removes_it():
    run = sim.simulate(ht.Pithon(nx.cycle_graph(40), alpha=0.05, tau=1, sigma=0.9), t_max=2e4, seed=0)
    mu = [
        measure.topological_correlation(record, order=1, thresholds=0.5, exclude_shared_links=True)["mu"].item()
        for record in (run, measure.shuffled(run, seed=0))
    ]
    assert mu[0] < 0.9
    assert mu[1] == pytest.approx(1, abs=0.03)


def test_bad_input(make_contacts):
    record = make_contacts([(0, 1, 0, 1)], (0, 2))
    for options in ({"thresholds": []}, {"thresholds": [-1]}, {"thresholds": "20"}, {"segments": 0}, {"order": ()}):
        with pytest.raises(ht.HypertempoError, match=r"threshold|segments|order"):
            measure.topological_correlation(record, **options)
    with pytest.raises(ht.LimitError, match="segments"):
        measure.topological_correlation(record, segments=10**12)
    with ht.budget(seconds=1e-9), pytest.raises(ht.LimitError, match="between"):
        measure.topological_correlation(record)
