from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hypertempo as ht
from hypertempo import measure, readwrite, sim


def burstiness(gaps):
    return (np.std(gaps) - np.mean(gaps)) / (np.std(gaps) + np.mean(gaps)) if len(gaps) > 1 else None


@pytest.mark.parametrize("order", [1, 2, 3])
def test_tables_match_brute_force(scene, order):
    rows, activities, gaps = [], [], []
    for simplex in scene.simplices(order):
        runs = scene.runs(simplex)
        time, ended = sum(b - a for a, b in runs), sum(b < scene.steps for _, b in runs)
        own = [(later[0] - earlier[1]) * scene.resolution for earlier, later in pairwise(runs)]
        activities.append(time / scene.steps)
        gaps += own
        if runs:
            duration = time * scene.resolution / ended if ended else None
            rows.append((*simplex, len(runs), activities[-1], duration, np.mean(own) if own else None, burstiness(own)))
    assert measure.per_simplex(scene.record, order=order).rows() == list(map(pytest.approx, rows))
    activity, duration = measure.activity(scene.record, order=order), measure.duration(scene.record, order=order)
    assert measure.summary(scene.record, order=order).row(0) == pytest.approx(
        (
            *(order, len(activities), len(rows), len(scene.interactions(order))),
            *(np.mean(activities), activity.error, np.std(activities)),
            *(duration.value, duration.error, np.std([row[-3] for row in rows if row[-3]])),
            *(np.mean(gaps) if gaps else None, burstiness(gaps)),
        )
    )
    lengths = [(b - a) * scene.resolution for _, a, b in scene.interactions(order) if a > 0 and b < scene.steps]
    for table, values in [(measure.duration_distribution, lengths), (measure.gap_distribution, gaps)]:
        assert [row[1:3] for row in table(scene.record, order=order).rows()] == sorted(Counter(values).items())


@pytest.mark.parametrize("resolution", [None, 0.25])
def test_distributions_are_not_shortened_by_a_short_window(resolution):
    model = ht.Pithon(nx.cycle_graph(40_000), alpha=0.4, tau=1, sigma=0)
    run = sim.simulate(model, t_max=2, seed=0, resolution=resolution)
    gaps = measure.gap_distribution(run, order=1).filter(pl.col("gap") <= 1)
    assert gaps["survival"][-1] == pytest.approx(np.exp(-1 / 1.5), abs=0.015)
    assert gaps["probability"].sum() == pytest.approx(1 - gaps["survival"][-1])
    durations = measure.duration_distribution(run, order=1).filter(pl.col("duration") <= 1)
    assert durations["survival"][-1] == pytest.approx(measure.duration_survival(run, order=1, time=1).value, abs=0.015)


def test_orders_that_are_missing_or_never_active(make_contacts):
    table = measure.summary(make_contacts([(0, 1, 0, 1)], (0, 2), graph=nx.complete_graph(3)))
    assert table.select("simplices", "activity", "duration").rows() == [(3, 1 / 6, 1), (1, 0, None), (0, None, None)]


@pytest.mark.parametrize("resolution", [None, 1])
def test_an_empty_record_gives_empty_tables(make_contacts, resolution):
    record = make_contacts([], (0, 5), resolution, nx.complete_graph(3))
    for table in (measure.per_simplex, measure.intervals, measure.duration_distribution, measure.gap_distribution):
        assert table(record, order=2).is_empty()
    assert measure.summary(record)["interactions"].to_list() == [0, 0, 0]
    assert measure.topological_correlation(record)["pairs"].sum() == 0
    assert measure.shuffled(record) == record
    assert len(measure.groups(record.windowed(1))) == measure.transitions(record.windowed(1))["count"].sum() == 0


def test_instants_have_gaps(make_contacts):
    record = make_contacts([(0, 1, t, t) for t in (0, 1, 4)], (0, 4))
    assert measure.gap_distribution(record, order=1).select("gap", "probability").rows() == [(1, 0.5), (3, 0.5)]


@pytest.mark.parametrize("name", ["workplace-2013", "malawi", "baboons", "hypertext-2009", "high-school-2013"])
def test_reference_counts(data, reference, name):
    record = readwrite.read(next(path for path in (data / name).iterdir() if path.suffix in (".gz", ".zip")))
    expected = reference["contacts"]["files"][name]["orders"]
    for row in measure.summary(record, count_unfinished=True).iter_rows(named=True):
        row["active_windows"] = row["activity"] * row["simplices"] * record.span / 20
        wanted = expected[str(row["order"])]
        assert {key: row[key] for key in wanted} == pytest.approx(wanted, rel=1e-12, abs=0)


def test_both_hypertext_files_give_the_same_statistics(data):
    first, second = (readwrite.read(path) for path in (data / "hypertext-2009").iterdir())
    for table in (measure.summary, measure.gap_distribution, measure.topological_correlation, measure.transitions):
        assert_frame_equal(table(first), table(second))
