import json
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import measure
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


SPELLS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 90), st.integers(1, 10)))
GAPS = st.lists(st.tuples(st.integers(-5, 105), st.integers(1, 15)), max_size=4)


@given(SPELLS, GAPS, st.sampled_from([1, 0.1]))
def test_gaps_drop_exactly_their_steps(spells, gaps, step):
    whole = contacts([(link, t * step, (t + n) * step) for link, t, n in spells], (0, 100 * step)).windowed(step)
    pairs = [(round(t * step, 1), round((t + n) * step, 1)) for t, n in gaps]
    record = whole.without(pairs)
    seen = set(range(100)) - {t + i for t, n in gaps for i in range(n)}
    found = [(link, t) for link, a, b in rows_of(record) for t in range(round(a / step), round(b / step))]
    assert found == sorted({(link, t + i) for link, t, n in spells for i in range(n) if t + i in seen})
    assert record.observed_time == pytest.approx(len(seen) * step)
    assert (record.end - record.start > step / 2).all()
    assert (np.diff(np.ravel(record.gaps)) > 0).all()
    assert measure.groups(record) == measure.groups(whole).without(pairs)
    assert measure.contacts(measure.groups(record)).gaps == record.gaps
    assert record.between(10 * step, 90 * step) == whole.between(10 * step, 90 * step).without(pairs)
    assert record.windowed(3 * step) == whole.windowed(3 * step).without(pairs)
    assert (record == whole) == (len(seen) == 100)


def test_gaps_are_dates_or_numbers_and_leave_a_note():
    record = contacts([(0, 0, 7200)], (0, 7200)).without([("1970-01-01T00:30", "1970-01-01 01:00")])
    assert rows_of(record) == [(0, 0, 1800), (0, 3600, 7200)]
    assert record.notes == ("Left out a time of 1800 as not observed, and with it 25.0% of the time in contact.",)
    assert repr(record).endswith("time 0 to 7200, of which 5400 observed>")
    for bad, message in [((1, 2), "pairs of times"), ([(2, 1)], "start < end"), ([(0, 9000)], "nothing observed")]:
        with pytest.raises(ht.HypertempoError, match=message):
            record.without(bad)


@pytest.mark.parametrize("length", [0, 1])
def test_leaving_out_the_silences_loses_no_contact(length):
    record = contacts([(0, t, t + length) for t in (10, 12, 40, 100 - length)], (0, 100))
    silences = record.silences(5)
    assert np.ravel(silences) == pytest.approx([0, 10, 12 + length, 40, 40 + length, 100 - length])
    assert rows_of(record.without(silences)) == rows_of(record)
    groups = ht.Groups("ab", np.arange(0, 9, 2), np.tile([0, 1], 4), record.start, (0, 100), length or None)
    assert groups.silences(5) == silences
    assert len(groups.without(silences)) == 4
    assert len(groups.without([(40, 200)])) == len(record.without([(40, 200)])) == 2


def test_new_labels_keep_the_observations_and_nothing_else():
    members, time = np.array([0, 1, 0, 2, 1, 2, 3], np.int32), np.array([0.0, 0, 1])
    extras = {"initiator": members[[0, 3, 6]], "notes": ("ann",), "attributes": {"role": {"ann": "nurse"}}}
    groups = ht.Groups(("ann", "bo", "cy", "di"), np.array([0, 2, 4, 7]), members, time, (0, 3), 1, **extras)
    names = {"ann": 3, "bo": 0, "cy": "x", "di": 1}
    assert list(groups.relabelled(names)) == [(0, (0, 3)), (0, (3, "x")), (1, (0, 1, "x"))]
    for record in (groups.without([(2, 3)]), measure.contacts(groups)):
        assert record.relabelled(names).attributes == {"role": {3: "nurse"}}
        assert record.relabelled(names).relabelled({new: old for old, new in names.items()}) == record
        hidden = [record.relabelled(seed=seed) for seed in range(20)]
        assert all((list(x.nodes), x.notes, x.attributes) == ([0, 1, 2, 3], (), {}) for x in hidden)
        assert len({tuple(measure.contacts(x).network.degree) for x in hidden}) > 3  # of the 6 orders of 2, 2, 3, 3
        assert all(nx.is_isomorphic(measure.contacts(x).graph, measure.contacts(record).graph) for x in hidden)
    with pytest.raises(ht.HypertempoError, match="no new label for 'bo'"):
        groups.relabelled({"ann": 1})
    with pytest.raises(ht.HypertempoError, match="label of its own"):
        groups.relabelled(dict.fromkeys(names, 1))


def test_estimates_print_and_serialise():
    assert ht.Estimate(1 / 3, 0.0012, "m").rounded() == "0.3333 ± 0.0012"
    assert ht.Estimate(68.0, 0.2, "m").rounded() == "68.00 ± 0.20"
    assert ht.Estimate(0, 1, "m", dof=10).interval()[1] == pytest.approx(2.2281, abs=1e-4)
    assert json.dumps(ht.Estimate(math.nan, 1.0, "m").to_dict()) == '{"value": null, "error": 1.0, "method": "m"}'
