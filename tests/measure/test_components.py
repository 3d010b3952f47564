import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import measure, sim

events = st.lists(st.tuples(st.integers(0, 9), st.frozensets(st.integers(0, 11), min_size=1, max_size=4)), max_size=25)


def record_of(events, start=0.0, step=1.0):
    events = sorted(events, key=lambda event: event[0])
    offsets = np.cumsum([0, *(len(nodes) for _, nodes in events)])
    members = np.array([node for _, nodes in events for node in nodes], np.int32)
    time = start + step * np.array([t for t, _ in events], float)
    return ht.Groups(range(12), offsets, members, time, (start, start + 10 * step), step)


@given(events, st.sampled_from([None, 1, 2]), st.sampled_from([(0.0, 1.0), (1.7e9 + 0.3, 0.1)]))
def test_the_curve_is_that_of_networkx(events, order, grid):
    curve = measure.percolation_curve(record_of(events, *grid), t=grid[1] * np.arange(11), order=order)
    for steps, (_, giant, mean, variance) in enumerate(curve.rows()):
        graph = nx.empty_graph(12)
        for t, nodes in events:
            if t < steps and order in (None, len(nodes) - 1):
                nx.add_path(graph, nodes)
        *rest, largest = sorted(map(len, nx.connected_components(graph)))
        assert giant == largest / 12
        assert mean == pytest.approx(np.average(rest, weights=rest) if rest else 0)
        assert variance == pytest.approx(np.var(rest) if rest else 0)


@given(events, st.sampled_from([None, 1, 2]), st.booleans())
def test_degrees_and_neighbours_are_those_of_a_plain_loop(events, order, distinct):
    sets = [nodes for _, nodes in events if len(nodes) > 1 and order in (None, len(nodes) - 1)]
    sets = set(sets) if distinct else sets
    degree = np.array([sum(node in nodes for nodes in sets) for node in range(12)])
    options = {"record": record_of(events), "order": order, "distinct": distinct}
    assert measure.degrees(**options).tolist() == degree.tolist()
    assert measure.degree_distribution(**options).value == pytest.approx(np.bincount(degree) / 12)
    for k in range(1, degree.max() + 2):
        means = [
            np.mean([degree[other] for nodes in sets if node in nodes for other in nodes - {node}])
            for node in np.flatnonzero(degree == k)
        ]
        expected = np.mean(means) if means else math.nan
        assert measure.neighbour_degree(k=k, **options).value == pytest.approx(expected, nan_ok=True)


def test_the_default_curve_has_the_start_each_change_and_the_end():
    curve = measure.percolation_curve(record_of([(2, {0, 1}), (2, {1, 2}), (4, {0, 2}), (6, {5, 6})]))
    assert curve["t"].to_list() == [0, 3, 7, 10]
    assert (curve["giant_component"] * 12).to_list() == [1, 3, 3, 3]


def test_silent_nodes_count_after_slicing():
    record = record_of([(0, {0, 1, 2}), (5, {3, 4})]).between(5)
    assert measure.degree_distribution(record, k=[0, 1, 99]).value.tolist() == [10 / 12, 2 / 12, 0]
    assert measure.giant_component(record, t=[[0, 1]]).tolist() == [[1 / 12, 2 / 12]]


def test_the_percolation_time_is_the_peak_and_nan_before_it():
    record = record_of([(0, {0, 1, 2, 3}), (2, {4, 5}), (4, {5, 6, 7}), (7, {0, 4})])
    assert measure.percolation_time(record) == 5
    assert math.isnan(measure.percolation_time(record.between(0, 7)))
    assert math.isnan(measure.percolation_time(record_of([])))


def test_contacts_are_measured_through_their_maximal_cliques():
    network = ht.Pithon(nx.complete_graph(4)).network
    triangle = np.array([network.links.index(pair) for pair in itertools.combinations(range(3), 2)])
    contacts = ht.Contacts.from_intervals(network, triangle, np.zeros(3), np.ones(3), (0.0, 2.0), 1.0)
    assert measure.degrees(contacts, order=2).tolist() == [1, 1, 1, 0]
    assert measure.giant_component(contacts) == 0.75


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: measure.giant_component(r, t=11), "from 0 to 10"),
        (lambda r: measure.giant_component(r, t=math.nan), "from 0 to 10"),
        (lambda r: measure.degree_distribution(r, k=-1), "whole numbers"),
        (lambda r: measure.degrees(r, order=1.5), "whole number"),
        (lambda r: measure.giant_component(ht.Hoad({1: 0.1})), "needs a record"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ht.HypertempoError, match=message):
        call(record_of([]))


def test_contacts_at_instants_are_pairs(tmp_path):
    (tmp_path / "messages.csv").write_text("start,end,i,j\n0,0,a,b\n0.7,0.7,c,d\n2.123456,2.123456,b,a\n9.1,9.1,b,c\n")
    record = ht.readwrite.read(tmp_path / "messages.csv")
    assert measure.degrees(record).tolist() == [2, 3, 2, 1]
    assert measure.giant_component(record, t=[5, 9.1]).tolist() == [0.5, 1]


def test_a_slice_far_from_the_origin_keeps_its_steps():
    steps = np.arange(1000, 1020)
    members = np.column_stack((np.zeros(20), np.arange(1, 21))).astype(np.int32).ravel()
    star = ht.Groups(range(21), np.arange(0, 41, 2), members, -100 + 0.1 * steps, (-100.0, 2.0), 0.1)
    assert measure.giant_component(star.between(0), t=0.1 * np.arange(21)) == pytest.approx(np.arange(1, 22) / 21)


@pytest.mark.parametrize(("t", "order"), [(None, None), (2.5, None), (4, 2)])
def test_the_distribution_of_sizes_is_that_of_networkx(t, order):
    run = sim.simulate(ht.Hoad({1: 0.05, 2: 0.03}, n=500), 6, seed=0)
    graph = nx.empty_graph(500)
    for time, members in run:
        if time <= (t or 6) and order in (None, len(members) - 1):
            nx.add_path(graph, members)
    sizes = sorted(map(len, nx.connected_components(graph)))[:-1]
    found = measure.component_size_distribution(run, range(1, 501), t=t, order=order)
    assert found == pytest.approx(np.bincount(sizes, sizes, 501)[1:] / 500)


def test_a_group_that_loses_nodes_joins_its_others():
    run = sim.configuration_model(np.ones(10_000, int), 9999, seed=0)
    assert measure.giant_component(run, keep_nodes=0.3, order=9999, seed=0) == pytest.approx(0.3, abs=0.015)
    assert measure.component_size_distribution(run, 1, keep_nodes=0.3) == 0
    assert measure.giant_component(run, keep_nodes=0) == 0
    assert measure.mean_component_size(run, keep_groups=0) == 1
