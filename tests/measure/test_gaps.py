"""A record with gaps is measured as its observed windows are, each on its own and then pooled."""

from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest

import hypertempo as ht
from hypertempo import measure, sim, theory
from hypertempo.measure.observed_percolation import percolation_times

MODEL = ht.Pithon(nx.complete_graph(4), alpha=0.6, tau=1, sigma=0.5)
GAPS = [(0, 3), (20, 20.5), (21.5, 60), (90, 100), (145, 150)]


@pytest.fixture(params=[None, 0.1], scope="module")
def record(request):
    return sim.simulate(MODEL, 150, seed=0, resolution=request.param).without(GAPS)


@pytest.fixture(scope="module")
def parts(record):
    return [record.between(*window) for window in record.observed]


def pooled(function, parts, weights):
    values = np.array([function(part).value for part in parts])
    return np.average(np.nan_to_num(values), axis=0, weights=weights)


@pytest.mark.parametrize(
    "function",
    [
        lambda record: measure.activity(record, order=2),
        lambda record: measure.active_links(record, (0, 1, 2)),
        lambda record: measure.moment(record, [(0, 1), (2, 3)]),
        measure.stationary,
        measure.wedge_activity,
    ],
)
def test_shares_of_time(record, parts, function):
    assert function(record).value == pytest.approx(pooled(function, parts, [part.span for part in parts]))


@pytest.mark.parametrize("order", [1, 2])
def test_durations_and_rates(record, parts, order):
    spells = [(part.window, *row[-2:]) for part in parts for row in measure.intervals(part, order=order).rows()]
    time, simplices = sum(end - start for _, start, end in spells), MODEL.network.count_simplices(order)
    begun, ended = sum(start > low for (low, _), start, _ in spells), sum(end < high for (_, high), _, end in spells)
    assert any(end == high < 145 for (_, high), _, end in spells)
    exposure = simplices * (record.observed_time - len(parts) * (record.resolution or 0))
    expected = {
        "duration": time / ended,
        "deactivation_rate": ended / time,
        "mean_gap": (simplices * record.observed_time - time) / begun,
        "formation_rate": begun / exposure,
        "dissolution_rate": ended / exposure,
    }
    assert {name: getattr(measure, name)(record, order=order).value for name in expected} == pytest.approx(expected)
    assert measure.duration(record, order=order, count_unfinished=True).value == pytest.approx(time / len(spells))
    (row,) = measure.summary(record, order=order).to_dicts()
    assert (row["interactions"], row["duration"]) == (len(spells), pytest.approx(time / ended))
    simplex = tuple(range(order + 1))
    row = measure.per_simplex(record, order=order).row(0, named=True)
    assert row["activity"] == pytest.approx(measure.activity(record, simplex).value)
    assert row["duration"] == pytest.approx(measure.duration(record, simplex).value)
    own = [measure.intervals(part, simplex) for part in parts]
    assert row["gap"] == pytest.approx(np.concatenate([x["start"][1:] - x["end"][:-1] for x in own]).mean())


def test_lags_do_not_cross_a_gap(record, parts):
    long = [part for part in parts if part.span > 2]

    def survival(record):
        return measure.duration_survival(record, order=1, time=2)

    assert survival(record).value == pytest.approx(pooled(survival, long, [survival(part).events for part in long]))
    moments = np.concatenate([np.arange(part.window[0] + 0.0005, part.window[1] - 2, 0.001) for part in long])
    flips = [measure.intervals(record, link)["start", "end"].to_numpy().ravel() for link in [(0, 1), (1, 2)]]
    now, later = np.searchsorted(flips[0], moments) % 2, np.searchsorted(flips[1], moments + 2) % 2
    expected = np.cov(now, later, bias=True)[0, 1]
    assert measure.covariance(record, (0, 1), (1, 2), lag=2).value == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ht.HypertempoError, match="longest unbroken observation, 45"):
        measure.covariance(record, (0, 1), (1, 2), lag=46)


def test_tables_count_what_the_windows_count(record, parts):
    def counts(tables, keys, column):
        found = Counter()
        for row in pl.concat(tables).iter_rows(named=True):
            found[tuple(round(row[key], 6) if key in ("gap", "duration") else row[key] for key in keys)] += row[column]
        return +found

    cases = [
        (measure.duration_distribution, ["order", "duration"], "count"),
        (measure.gap_distribution, ["order", "gap"], "count"),
        (lambda x: measure.topological_correlation(x, thresholds=[1, 200]), ["order", "threshold"], "pairs"),
    ]
    if record.resolution:
        cases.append((measure.transitions, ["order", "side", "highest_order"], "count"))
    for function, keys, column in cases:
        assert counts([function(record)], keys, column) == counts(list(map(function, parts)), keys, column)


def test_percolation_counts_observed_time():
    whole = sim.simulate(ht.Hoad({1: ht.laws.Constant(0.01)}, n=2000, clock="discrete"), t_max=200, seed=0)
    delayed = np.where(whole.time < 30, whole.time + 5, whole.time + 505)
    record = ht.Groups(whole.nodes, whole.offsets, whole.members, delayed, (0, 705), 1).without([(0, 5), (35, 535)])
    assert measure.percolation_curve(record).equals(measure.percolation_curve(whole))
    assert measure.giant_component(record, t=60) == measure.giant_component(whole, t=60) > 0.1
    assert np.array_equal(percolation_times(record), percolation_times(whole))


def test_shuffling_keeps_the_gaps_empty(record):
    null = measure.shuffled(record, seed=0)
    assert null.with_gaps(record.gaps) == null
    assert (null.end - null.start).sum() == pytest.approx((record.end - record.start).sum())


def test_intervals_cover_the_model_when_most_time_is_unobserved():
    nights = [(day + 3, day + 10) for day in range(0, 3000, 10)]
    records = [sim.simulate(MODEL, 3000, seed=seed).without(nights) for seed in range(100)]
    for name in ("activity", "duration", "formation_rate"):
        exact = float(getattr(theory, name)(MODEL, order=2))
        estimates = [getattr(measure, name)(record, order=2) for record in records]
        low, high = np.array([estimate.interval() for estimate in estimates]).T
        assert np.mean((low < exact) & (exact < high)) >= 0.9
        assert np.median([x.error for x in estimates]) < 1.3 * np.std([x.value for x in estimates])
