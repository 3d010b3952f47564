from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.measure import sweep
from hypertempo.measure.listing import number_rows


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("rows", [1, 1 << 16])
def test_intervals_match_brute_force(scene, order, rows, monkeypatch):
    monkeypatch.setattr(sweep, "CHUNK_ROWS", rows)
    expected = [(*simplex, scene.time(a), scene.time(b)) for simplex, a, b in scene.interactions(order)]
    table = measure.intervals(scene.record, order=order)
    assert expected or order == 4
    assert sorted(table.rows()) == sorted(expected)
    assert table["start"].is_sorted()


def test_one_simplex_is_its_part_of_the_order():
    run = sim.simulate(ht.Pithon(nx.complete_graph(5), alpha=0.4, tau=1, sigma=0.5), t_max=300, seed=0)
    one = measure.intervals(run, (4, 0, 2))
    assert len(one) > 20
    assert one.equals(measure.intervals(run, order=2).filter(node_0=0, node_1=2, node_2=4))


def test_links_that_only_touch_make_no_triangle(make_contacts):
    record = make_contacts([(0, 1, 0, 5), (0, 2, 0, 9), (1, 2, 5, 9)], (0, 10))
    assert measure.intervals(record, order=2).is_empty()


@pytest.mark.parametrize("labels", [(2, "2", (1, 2)), ("007", "=a", "b"), (1, 2, 2**70), tuple(np.arange(3))])
def test_labels_stay_as_they_are(make_contacts, labels):
    record = make_contacts([(*pair, 1, 2) for pair in combinations(labels, 2)], (0, 3))
    assert measure.intervals(record, order=2).rows() == [(*labels, 1, 2)]
    assert measure.per_simplex(record, order=2).row(0)[:4] == (*labels, 1)
    assert measure.activity(record, iter(labels)).value == pytest.approx(1 / 3)


def test_a_huge_group_gets_low_orders_and_refuses_high_ones(make_contacts):
    record = make_contacts([(*pair, 1, 2) for pair in combinations(range(60), 2)], (0, 4), 1)
    assert measure.activity(record, order=3).events == 60 * 59 * 58 * 57 // 24
    assert measure.activity(record, range(60)).value == 0.25
    with pytest.raises(ht.LimitError, match=r"order 20.*measure\.groups"):
        measure.activity(record, order=20)
    assert measure.groups(record).sizes.tolist() == [60]


def test_a_huge_group_is_refused_also_when_its_links_come_one_by_one(make_contacts):
    rows = [(*pair, i, 2000) for i, pair in enumerate(combinations(range(60), 2))]
    with pytest.raises(ht.LimitError, match="order 6"):
        measure.duration(make_contacts(rows, (0, 2000)), order=6)


def test_the_budget_sets_what_can_be_found_and_listed(make_contacts):
    record = make_contacts([(*pair, 1, 2) for pair in combinations(range(60), 2)], (0, 4), 1)
    with ht.budget(gigabytes=0.01), pytest.raises(ht.LimitError, match="Listing the interactions of order 3"):
        measure.intervals(record, order=3)
    with ht.budget(seconds=1), pytest.raises(ht.LimitError, match="33 steps a contact"):
        measure.activity(record, order=3)


@pytest.mark.parametrize("n_nodes", [3, 50, 2**30])
def test_rows_are_numbered_in_sorted_order(n_nodes):
    rows = np.random.default_rng(0).choice([0, 1, n_nodes - 1], (200, 5))
    assert np.array_equal(number_rows(rows, n_nodes), np.unique(rows, axis=0, return_inverse=True)[1].ravel())


def test_groups_without_a_length_are_interactions_of_every_order():
    members, times = np.array([0, 1, 2, 3, 0, 1, 1, 2, 0, 2, 0, 1, 2], np.int32), np.array([0.0, 1, 2, 3, 5])
    record = ht.Groups(range(4), np.array([0, 4, 6, 8, 10, 13]), members, times, (0, 5))
    assert measure.intervals(record, (0, 1, 2)).rows() == [(0, 1, 2, 0, 0), (0, 1, 2, 5, 5)]
    assert measure.intervals(record, order=3).rows() == [(0, 1, 2, 3, 0, 0)]
    assert measure.gap_distribution(record, order=2)["gap"].to_list() == [5]
