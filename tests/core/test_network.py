import math
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo.core.arrays import unique_inverse
from hypertempo.core.network import Network
from hypertempo.core.walk import adjacent_link, link_degree

graphs = st.builds(nx.gnp_random_graph, st.integers(2, 12), st.floats(0.1, 1), st.integers(0, 99))


@given(graphs, st.integers(1, 5))
def test_simplices_are_the_cliques_that_networkx_finds(graph, order):
    expected = sorted(sorted(c) for c in nx.enumerate_all_cliques(graph) if len(c) == order + 1)
    network = Network.from_graph(graph)
    assert network.count_simplices(order) == len(expected)
    assert network.simplices(order).tolist() == expected


@given(graphs)
def test_walk_reaches_each_neighbour_in_the_line_graph_once(graph):
    network, lines = Network.from_graph(graph), nx.line_graph(graph)
    spans, incident = network.walk_tables
    for link, pair in enumerate(network.links):
        reached = [adjacent_link(spans, incident, link, rank) for rank in range(link_degree(spans, link))]
        assert reached == network.adjacent_links(link)
        assert sorted(network.links[j] for j in reached) == sorted(lines[pair])


def test_numbering_ignores_insertion_order_and_keeps_any_label():
    labels = [np.int64(0), "0", (1, "a"), frozenset("ab"), 2.5]
    pairs = list(combinations(labels, 2))
    network = Network.from_graph(nx.Graph(pairs))
    assert network == Network.from_graph(nx.Graph([pair[::-1] for pair in reversed(pairs)]))
    assert set(network.nodes) == set(labels)
    assert network.links_of(network.simplex(labels)).tolist() == list(range(10))


@pytest.mark.parametrize(
    ("simplex", "cause"),
    [
        ((0, 2), "not linked"),
        ((0, 9), "not a node"),
        ((0,), "two or more"),
        ((0, 0), "different"),
        (2, "order="),
    ],
)
def test_a_bad_simplex_is_refused_by_cause(simplex, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        Network.from_graph(nx.path_graph(3)).simplex(simplex)


def test_too_many_simplices_are_counted_but_not_listed():
    network = Network.complete(60)
    assert network.count_simplices(29) == math.comb(60, 30)
    with pytest.raises(ht.LimitError, match="118,264,581,564,861,424"):
        network.simplices(29)


@given(st.lists(st.integers(0, 19), max_size=12))
def test_distinct_keys_by_table_and_by_sorting_are_numpys(keys):
    keys = np.array(keys, np.int64)
    for found, expected in zip(unique_inverse(keys, 20), np.unique_inverse(keys), strict=True):
        assert found.tolist() == expected.tolist()
