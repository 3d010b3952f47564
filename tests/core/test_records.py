import json
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo.core.network import Network

NETWORK = Network.from_graph(nx.path_graph(3))


def contacts(rows, window):
    link, start, end = np.array(rows, float).reshape(-1, 3).T
    return ht.Contacts.from_intervals(NETWORK, link.astype(int), start, end, window)


def rows_of(record):
    return sorted(zip(record.link.tolist(), record.start.tolist(), record.end.tolist(), strict=True))


def test_touching_and_nested_intervals_are_joined():
    record = contacts([(0, 2, 3), (0, 0, 2), (1, 1, 9), (1, 2, 3), (0, 4, 5)], (0, 10))
    assert rows_of(record) == [(0, 0, 3), (0, 4, 5), (1, 1, 9)]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 90), st.integers(1, 13))), st.integers(1, 30))
def test_a_window_is_active_when_any_moment_in_it_is(spells, width):
    record = contacts([(link, t, t + length) for link, t, length in spells], (0, 103)).windowed(width)
    moments = {(link, (t + i) // width) for link, t, length in spells for i in range(length)}
    found = {(link, t // width) for link, start, end in rows_of(record) for t in range(int(start), int(end))}
    assert found == {(link, step) for link, step in moments if step < 103 // width}
    assert record.window == (0, 103 // width * width)


def test_decimal_steps_at_unix_times_do_not_spill():
    origin = 1_560_396_500
    record = contacts([(0, origin + 0.3, origin + 0.7)], (origin, origin + 1)).windowed(0.1)
    assert record.end - record.start == pytest.approx(0.4, abs=1e-6)


def test_a_slice_keeps_the_network_and_stays_on_the_grid():
    record = contacts([(0, 0, 60), (1, 80, 100)], (0, 100)).windowed(20).between(10, 50)
    assert (rows_of(record), record.window, record.network) == ([(0, 20, 60)], (20, 60), NETWORK)
    with pytest.raises(ht.HypertempoError, match="Nothing was observed"):
        record.between(70, 90)


def test_groups_are_picked_by_order_and_time():
    members, time = np.array([1, 0, 2, 0, 1, 2], np.int32), np.array([0.0, 1, 2])
    groups = ht.Groups("abcd", np.array([0, 2, 3, 6]), members, time, (0, 2))
    assert groups.orders == [0, 1, 2]
    assert list(groups.of_order(1)) == [(0, ("a", "b"))]
    assert list(groups.between(1)) == [(1, ("c",)), (2, ("a", "b", "c"))]
    assert len(groups.between(0, 1)) == 1
    assert groups.between(0, 1).nodes == "abcd"


def test_estimates_print_and_serialise():
    assert ht.Estimate(1 / 3, 0.0012, "m").rounded() == "0.3333 ± 0.0012"
    assert ht.Estimate(68.0, 0.2, "m").rounded() == "68.00 ± 0.20"
    assert ht.Estimate(0, 1, "m", dof=10).interval()[1] == pytest.approx(2.2281, abs=1e-4)
    assert json.dumps(ht.Estimate(math.nan, 1.0, "m").to_dict()) == '{"value": null, "error": 1.0, "method": "m"}'
