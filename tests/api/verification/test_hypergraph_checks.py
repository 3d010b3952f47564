from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import numerics, theory
from hypertempo.core.symbols import N
from hypertempo.sim.hidden import static_record
from hypertempo.sim.populations import representatives, walk_growth
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.hoad import many_nodes, percolation_rows
from hypertempo.verification.models import HYPERGRAPH_ROWS

BUSY = ht.Hoad({1: [0.1, 0.1, 0.8]}, clock="discrete")


def verdicts(report):
    return {row.quantity: verdict for row, verdict in zip(report, report.verdicts, strict=True)}


@pytest.mark.parametrize(
    "model",
    [
        ht.Hoad({2: [0.01, 0.05, 0.1]}, clock="discrete"),
        ht.Hoad({1: stats.gamma(2, scale=1e6), 2: 0, 3: 1e5}, n=50),
        ht.HiddenVariables(1, [0, 1] * 5000, lambda x, y: sp.Abs(x - y) / 2000),
    ],
    ids=["three nodes", "several orders", "bipartite"],
)
def test_unusual_models_pass(model):
    assert (report := ht.verify(model)).passed, report


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        ht.Hoad({2: 0.01}, clock=ht.clocks.Renewal.gamma(0.25)),
        ht.Hoad({1: [0.01, 0.1]}, clock=ht.clocks.Renewal.weibull(3)),
        ht.Hoad({3: 1}, clock=ht.clocks.Renewal.lomax(2.5), rhythm=ht.symbols.t),
    ],
    ids=["bursty", "regular", "growing"],
)
def test_a_renewal_clock_fails_a_percolation_time_that_is_five_percent_off(model, monkeypatch):
    plan, right = Plan(0, effort=1, tolerance=0.05), numerics.percolation_time(model)
    row, *_ = percolation_rows(model, many_nodes(model, plan), None, plan)
    assert row().quantity.startswith("percolation time")
    for factor, verdict in ((1, "pass"), (0.95, "fail"), (1.05, "fail")):
        monkeypatch.setattr(numerics, "percolation_time", lambda _, x=factor: replace(right, value=x * right.value))
        assert row().verdict(1e-3 / plan.rows) == verdict


def test_the_wrong_clock_is_noticed(monkeypatch):
    simulate = ht.sim.simulate
    monkeypatch.setattr(ht.sim, "simulate", lambda model, t, seed: simulate(model.at(clock="continuous"), t, seed=seed))
    assert verdicts(ht.verify(BUSY, effort=0.05))["percolation time"] == "fail"


def test_a_percolation_time_that_ignores_the_clock_fails(monkeypatch):
    assert "fail" not in ht.verify(BUSY, effort=0.05).verdicts
    for layer in (theory, numerics):
        right = layer.percolation_time
        monkeypatch.setattr(layer, "percolation_time", lambda m, f=right, **k: f(m.at(clock="continuous"), **k))
    assert verdicts(ht.verify(BUSY, effort=0.05))["percolation time"] == "fail"


@pytest.mark.parametrize("model", [BUSY, ht.HiddenVariables.uniform(1, 3 / N, 10_000)])
def test_the_measured_side_calls_no_formula(model, monkeypatch):
    for layer in (theory, numerics):
        for name in layer.__all__:
            monkeypatch.setattr(layer, name, lambda *a, name=name, **k: pytest.fail(f"{name} was called"))
    _, pending = HYPERGRAPH_ROWS[model.dynamics](model, None, Plan(0, effort=0.05, tolerance=0.2))
    assert len(pending) >= 10


def test_a_number_that_only_evaluates_the_formula_has_no_cell_of_its_own():
    table = ht.verify(ht.Hoad({1: 0.01}), tolerance=0.2).to_frame()
    rows = {row["quantity"].split(",")[0]: row for row in table.iter_rows(named=True)}
    assert (rows["percolation time"]["formula"], rows["percolation time"]["number"]) == (50, None)
    assert rows["giant component"]["number"] == pytest.approx(1 - rows["u = 1 - S"]["formula"])


@pytest.mark.slow
def test_a_narrow_kernel_is_checked_as_it_was_given():
    model = ht.HiddenVariables(1, ht.laws.Uniform(), lambda x, y: 40 * sp.Heaviside(0.01 - abs(x - y)) / N, 10**5)
    report = ht.verify(model, effort=0.1)
    [row] = [row for row in report if row.quantity == "branching ratio"]
    assert row.predicted == numerics.branching_ratio(model)
    assert row.measured.value == pytest.approx(0.8, rel=0.01)
    assert "fail" not in report.verdicts


def test_a_dense_model_is_simulated_as_it_is():
    report = ht.verify(ht.HiddenVariables.uniform(1, 0.5, n=21), tolerance=0.3)
    [row] = [row for row in report if row.quantity == "P(10)"]
    assert row.predicted.value == pytest.approx(0.176197, abs=1e-6)
    assert verdicts(report)["P(10)"] == "pass"
    assert "fail" not in report.verdicts


@pytest.mark.filterwarnings("ignore:The percolation time is 0")
@pytest.mark.parametrize("activities", [np.eye(1, 10_000)[0], ht.laws.PowerLaw(2.5, 0.01, sp.oo)])
def test_a_few_hubs_leave_percolation_undecided(activities):
    found = verdicts(ht.verify(ht.Hoad({1: activities}), effort=0.05))
    assert found["percolation time"] == "undecided"
    assert "fail" not in found.values()


def test_representatives_keep_the_laws_and_the_correlation_of_arrays():
    model = ht.Hoad({1: [1, 2, 3] * 2, 2: [5, 0, 1] * 2, 3: ht.laws.Discrete([1, 2], [3, 1]), 4: ht.laws.Uniform(0, 1)})
    values = representatives(model.laws, 1200, seed=0)
    assert np.mean(values[1] * values[2]) == pytest.approx(8 / 3)
    assert (values[3].mean(), values[4].mean()) == pytest.approx((1.25, 0.5))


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
