from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, readwrite
from hypertempo.measure import snapshots


@pytest.mark.parametrize("chunk", [7, 50_000])
def test_groups_are_the_maximal_cliques_of_each_step(scene, chunk, monkeypatch):
    monkeypatch.setattr(snapshots, "CHUNK_CONTACTS", chunk)
    monkeypatch.setattr(snapshots, "CHUNK_STEPS", chunk)
    cliques = [(t, clique) for t in range(scene.steps) for clique in nx.find_cliques(scene.snapshot(t))]
    groups = measure.groups(scene.record)
    assert sorted(groups) == sorted((scene.time(t), tuple(sorted(clique))) for t, clique in cliques)
    assert np.all(np.diff(groups.time) >= 0)
    assert sorted(measure.intervals(groups, order=1).rows()) == sorted(measure.intervals(scene.record, order=1).rows())


@pytest.mark.parametrize(
    "graph",
    [nx.wheel_graph(300), nx.complete_graph(80), *(nx.gnp_random_graph(30, p, seed=0) for p in (0.2, 0.5, 0.8))],
)
def test_one_crowded_step(make_contacts, graph):
    groups = measure.groups(make_contacts([(u, v, 0, 1) for u, v in graph.edges], (0, 1), 1))
    assert sorted(list(members) for _, members in groups) == sorted(map(sorted, nx.find_cliques(graph)))


@pytest.mark.parametrize("origin", [-100, -1e6, 0.3])
def test_a_slice_far_from_the_origin_stays_on_its_grid(make_contacts, origin):
    first = round((1 - origin) * 10)
    rows = [
        (0, 1, round(origin + step / 10, 1), round(origin + (step + 1) / 10, 1)) for step in range(first, first + 90, 2)
    ]
    part = make_contacts(rows, (origin, 10), 0.1).between(1.1, 7).between(2, 6)
    assert len(part) == len(measure.groups(part)) == 20
    assert measure.duration_distribution(part, order=1).select("duration", "count").rows() == [(0.1, 19)]
    assert measure.activity(part.windowed(0.1), order=1).value == pytest.approx(0.5)


def test_refusals(make_contacts):
    with pytest.raises(ht.HypertempoError, match="windowed"):
        measure.groups(make_contacts([(0, 1, 0, 1)], (0, 2)))
    with pytest.raises(ht.LimitError, match="longer steps"):
        measure.groups(make_contacts([(0, 1, 0, 1e12)], (0, 1e12), 1))
    with pytest.raises(ht.LimitError, match="longer steps"):
        measure.groups(make_contacts([(0, 1, 0, 1e-15)], (0, 1e9), 1e-15))
    all_but_a_matching = [(u, v, 0, 1) for u, v in combinations(range(60), 2) if u // 2 != v // 2]
    with pytest.raises(ht.LimitError, match="densely"):  # 2^30 maximal cliques
        measure.groups(make_contacts(all_but_a_matching, (0, 1), 1))


def test_high_school_groups_are_those_published(data):
    ours = measure.groups(readwrite.read(data / "high-school-2013/HighSchool2013_proximity_net.csv.gz"))
    theirs = readwrite.read(data / "contact-high-school")
    assert np.bincount(ours.sizes).tolist() == [0, 0, 163_977, 7_475, 576, 7]
    assert np.array_equal(*(np.sort(groups.time * 10 + groups.sizes) for groups in (ours, theirs)))
