from collections import Counter

import networkx as nx
import pytest

import hypertempo as ht
from hypertempo import measure


def test_transitions_match_brute_force(scene):
    expected = Counter()
    for order in (1, 2, 3, 4):
        for simplex, first, last in scene.interactions(order):
            for side, step in [("before", first - 1), ("after", last)]:
                if 0 <= step < scene.steps:
                    cliques = nx.find_cliques(scene.snapshot(step).subgraph(simplex))
                    expected[order, side, max(map(len, cliques), default=1) - 1] += 1
    table = measure.transitions(scene.record, order=range(1, 5))
    assert {row[:3]: row[3] for row in table.rows() if row[3]} == expected
    assert table.filter(order=2, side="after")["share"].sum() == pytest.approx(1)


def test_continuous_time_is_refused(make_contacts):
    with pytest.raises(ht.HypertempoError, match="windowed"):
        measure.transitions(make_contacts([(0, 1, 0, 1)], (0, 2)))
