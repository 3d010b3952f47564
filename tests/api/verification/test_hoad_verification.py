from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import numerics, theory
from hypertempo.sim.hidden import static_record
from hypertempo.verification.hoad_runs import walk_growth
from hypertempo.verification.hoad_suite import hoad_rows


def test_the_quick_suite_passes_and_names_every_function():
    report = ht.Report("", tuple(hoad_rows(thorough=False, seed=0)))
    assert report.passed, report
    public = {
        f"{prefix}.{name}"
        for prefix, layer in (("theory", theory), ("numerics", numerics))
        for name in layer.__all__
        if ".hoad." in getattr(layer, name).__module__
    }
    assert public == {name for row in report for name in row.functions}
    assert sum(row.kind == "asymptotic" and row.far is not None for row in report) == 3


@pytest.mark.slow
def test_the_thorough_suite_passes_and_notices_five_percent():
    report = ht.Report("", tuple(hoad_rows(thorough=True, seed=0)))
    assert report.passed, report
    for factor in (0.95, 1.05):
        wrong = [
            replace(row, predicted=replace(row.predicted, value=factor * row.predicted.value), formula_value=None)
            for row in report
            if row.kind == "exact"
        ]
        assert set(ht.Report("", tuple(wrong)).verdicts) == {"fail"}


@pytest.mark.parametrize(
    "model",
    [
        ht.Hoad({2: [0.1, 0.5, 1]}, clock="discrete"),
        ht.Hoad({1: stats.gamma(2, scale=1e6), 2: 0, 3: 1e5}, n=50),
        ht.HiddenVariables(1, [0, 1] * 50, lambda x, y: sp.Abs(x - y) / 20),
    ],
    ids=["three nodes", "several orders", "bipartite"],
)
def test_unusual_models_pass(model):
    assert (report := ht.verify(model, effort=0.25)).passed, report


def test_the_wrong_clock_is_noticed(monkeypatch):
    simulate = ht.sim.simulate
    monkeypatch.setattr(ht.sim, "simulate", lambda model, t, seed: simulate(model.at(clock="continuous"), t, seed=seed))
    report = ht.verify(ht.Hoad({1: [0.1, 0.1, 0.8]}, clock="discrete"), effort=0.25)
    failed = [row.quantity for row, verdict in zip(report, report.verdicts, strict=True) if verdict == "fail"]
    assert "percolation time" in failed


def test_a_single_hub_leaves_percolation_undecided():
    report = ht.verify(ht.Hoad({1: np.eye(1, 10_000)[0]}), effort=0.25)
    assert set(report.verdicts) == {"pass", "too few events"}


def test_walks_on_a_regular_graph_multiply_by_the_degree_less_one():
    links = np.array(nx.random_regular_graph(4, 50, seed=0).edges)
    assert walk_growth(static_record(links, 50, None))[0] == pytest.approx(3)


@pytest.mark.parametrize(
    ("model", "t_max", "message"),
    [
        (ht.Hoad({1: 0}), None, "nothing to check"),
        (ht.HiddenVariables.uniform(1, 0, 10), None, "nothing to check"),
        (ht.Hoad({1: 1}), 1e9, "shorter time"),
        (ht.Hoad({1: ht.laws.Moments([1, 2])}), None, "Moments alone"),
    ],
)
def test_what_cannot_be_checked_is_refused(model, t_max, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.verify(model, t_max=t_max)
