"""How far a record's own percolation is from that of its HOAD fit."""

import json
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim


def record_of(events, n, window, resolution=None):
    times, groups = zip(*events, strict=True)
    offsets = np.cumsum([0, *map(len, groups)])
    members = np.concatenate(groups).astype(np.int32)
    return ht.Groups(range(n), offsets, members, np.array(times, float), window, resolution)


def peak_by_networkx(events, n, step):
    graph, variances = nx.empty_graph(n), {}
    for time, group in sorted(events):
        nx.add_path(graph, group)
        *others, largest = sorted(map(len, nx.connected_components(graph)))
        variances[time + step] = np.var(others or [0]).round(10)
    peak = max(variances, key=variances.get)
    fallen = min(value for time, value in variances.items() if time >= peak) < variances[peak] / 2
    return peak if fallen and largest > n ** (2 / 3) else math.nan


@pytest.mark.parametrize(("seed", "step"), [(0, None), (1, 0.1), (2, 0.5)])
def test_the_observed_times_are_those_of_networkx(seed, step):
    rng, n, span = np.random.default_rng(seed), 40, 4
    times = np.sort(rng.integers(round(span / step), size=90) * step if step else rng.uniform(0, span, 90))
    events = [(time, tuple(rng.choice(n, rng.integers(1, 4), replace=False).tolist())) for time in times]
    record = record_of([(7 + time, group) for time, group in events], n, (7.0, 7.0 + span), step)
    table = ht.percolation_table(record, runs=0, seed=0)
    starts = np.arange(0, span, max(step or 0, span / 20))
    for row, sizes in [(table.rows[1], {3}), (table.all_orders, {2, 3})]:
        chosen = [(time, group) for time, group in events if len(group) in sizes]
        rotations = [[(round(time - start, 9) % span, group) for time, group in chosen] for start in starts]
        peaks = [peak_by_networkx(rotation, n, step or 0) for rotation in rotations]
        assert (row["observed"].value, row["observed"].error) == pytest.approx(
            (np.nanmean(peaks), np.nanstd(peaks, ddof=1))
        )
        assert [row["observed_low"], row["observed_high"]] == pytest.approx(np.nanquantile(peaks, [0.1, 0.9]))
        assert row["observed_over_predicted"].value == pytest.approx(np.nanmean(peaks) / row["predicted"])
        assert row["repeat_share"] == pytest.approx(1 - len({frozenset(group) for _, group in chosen}) / len(chosen))


def test_on_a_hoad_run_every_time_is_near_the_prediction():
    run = sim.simulate(ht.Hoad({1: 0.02, 2: 0.01}, n=50_000), 100, seed=0)
    table = ht.percolation_table(run, runs=20, seed=0, workers=1)
    # With equal activities, the threshold is where a node has one neighbour: 1 / Σ m(m + 1)a.
    for row, exact in zip((*table.rows, table.all_orders), [25, 100 / 6, 10], strict=True):
        assert row["predicted"] == pytest.approx(exact, rel=0.01)
        # A finite system lags by a few times N^(-1/3), as the simulated one does.
        assert 1 < row["observed_over_predicted"].value < 1 + 4 * 50_000 ** (-1 / 3)
        found = [row[name].value for name in ("observed", "shuffled", "steady")]
        assert found == pytest.approx([row["simulated"].value] * 3, rel=0.045)
        assert row["repeat_share"] < 1e-3


def test_shuffling_undoes_runs_of_repeats():
    """Every pair meets four times in a row, so new pairs come at a quarter of the rate."""
    run = sim.simulate(ht.Hoad({1: 0.02}, n=10_000), 250, seed=0)
    (row,) = ht.percolation_table(run.take(np.repeat(np.arange(len(run)), 4)), runs=0, seed=0).rows
    assert row["repeat_share"] == pytest.approx(0.75, abs=0.001)
    assert row["observed"].value == pytest.approx(25, rel=0.08)
    # A tenth of the pairs has to meet, and each is missed by a share x of the events with chance (1 - x)^4.
    assert row["shuffled"].value / row["observed"].value == pytest.approx(10 * (1 - 0.9**0.25), rel=0.045)


def test_a_steady_rate_undoes_a_night():
    run = sim.simulate(ht.Hoad({1: 0.02}, n=20_000), 200, seed=0)
    (row,) = ht.percolation_table(replace(run, window=(0.0, 400.0)), runs=0, seed=0).rows
    # Of the 20 starts, 9 take 25, one spans the night, and 10 wait 110 on average for the morning.
    assert [row["observed"].value, row["shuffled"].value] == pytest.approx([25 + (200 + 1100) / 20] * 2, rel=0.02)
    assert row["steady"].value == pytest.approx(50, rel=0.06)


def test_no_time_is_given_where_no_large_component_forms():
    """The sizes of the other components vary, and then stop varying, but only 6 nodes in 1,000 are joined."""
    events = list(enumerate([(0, 1, 2), (3, 4, 5), (0, 1, 3)]))
    assert measure.percolation_time(record_of(events, 10, (0.0, 3.0))) == 1
    record = record_of(events, 1000, (0.0, 3.0))
    assert math.isnan(measure.percolation_time(record))
    table = ht.percolation_table(record, runs=0)
    (row,) = json.loads(json.dumps(table.to_dict(), allow_nan=False))["orders"]
    assert row["giant_component"] == 0.006
    assert [row[name]["value"] for name in ("observed", "shuffled", "steady", "observed_over_predicted")] == [None] * 4
    assert "no large component" in repr(table)


def test_contacts_percolate_far_later_than_predicted_and_the_table_fits_a_terminal(data, cli):
    path = data / "hypertext-2009/ht2009_contact_list.dat.gz"
    document = json.loads(cli("percolation", path, "--runs", 0, "--json").stdout)
    together = document["all_orders"]
    assert together["events"] == sum(row["events"] for row in document["orders"])
    assert together["observed_over_predicted"]["value"] > 10
    assert together["observed_low"] < together["observed"]["value"] < together["observed_high"]
    text = cli("percolation", path, "--runs", 3).stdout
    assert max(map(len, text.splitlines())) <= 100
    assert all(word in text for word in ("observed/predicted", "\nall ", "Times are in"))
