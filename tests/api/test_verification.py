import json
import re
from functools import partial

import networkx as nx
import numpy as np
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import measure, sim, theory
from hypertempo.core.symbols import N, T, alpha, sigma, tau
from hypertempo.sim import growing_runs
from hypertempo.sim.repeated_runs import Plan, Statistic, repeat
from hypertempo.verification.report import Convergence, Row

USUAL = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
OPTIONS = ("--alpha", 0.3, "--tau", 60, "--sigma", "1/2")
TRIANGLE = ht.Pithon(nx.complete_graph(3), **USUAL)
EXACT = ht.Estimate(1.0, 0.0, "")
EQUATION_16 = (
    alpha
    * (2 * alpha + sigma - 4 * alpha * sigma + alpha**2 * sigma)
    * (alpha + sigma - 3 * alpha * sigma + alpha**2 * sigma)
    / ((1 - 2 * alpha * sigma + alpha**2 * sigma) * (2 - sigma - 2 * alpha * sigma + alpha**2 * sigma))
)


def row(measured, error=0.005, kind="exact", events=1000, predicted=EXACT, **more):
    return Row("x", (), kind, predicted, ht.Estimate(measured, error, "", events), **more)


def expansion(near, far):
    return row(1 + near, 0.0, "asymptotic", convergence=Convergence(far, step=10, rate=2))


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (row(1.015), "pass"),
        (row(1.02), "fail"),
        (row(1.02, bias=0.005), "pass"),
        (row(1.0, bias=0.02), "undecided"),
        (row(1.0, formula_value=1.05), "fail"),
        (row(1.0, formula_value=np.nan), "undecided"),
        (row(1.0, events=99), "undecided"),
        (row(1.0, error=0.01), "undecided"),  # it would catch 5% only 19 times in 20
        (row(2.0, error=0.01), "fail"),
        (row(2.0, error=np.inf), "undecided"),
        (row(np.nan), "undecided"),
        (Row("x", (), "exact", EXACT, ht.Estimate(0.7, 0.08, "a few bursts", skew=0.4)), "undecided"),
        (row(0.001, predicted=ht.Estimate(0.0, 0.0, "")), "undecided"),
        (row(1.0, predicted=ht.Estimate(1.0, 0.02, "a bound")), "undecided"),
        (row(1.0, predicted=ht.Estimate(1.0, 0.01, "walks", dof=31)), "undecided"),
        (expansion(1e-4, 1e-2), "pass"),
        (expansion(1e-3, 1e-2), "fail"),
        (expansion(0.05, 0.06), "fail"),
        (expansion(0.04, 4), "undecided"),
    ],
)
def test_verdicts(case, verdict):
    report = ht.Report("", (case,))
    assert report.verdicts == [verdict]
    assert report.passed == (verdict == "pass")
    assert verdict in repr(report) and verdict in report._repr_html_() and verdict in ht.latex(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["rows"][0]["verdict"] == verdict
    assert report.to_frame()["verdict"].item() == verdict


def test_a_formula_with_a_huge_fraction_can_be_written():
    report = ht.Report("", (row(1.0, formula=sp.Rational(10**5000 + 1, 10**5000) * alpha),))
    assert report.to_dict()["rows"][0]["formula"] == "1.0*alpha"


def test_an_approximation_is_reported_and_passes_nothing():
    approximate = row(2.0, kind="approximate")
    assert ht.Report("", (approximate, row(1.0))).passed
    assert not ht.Report("", (approximate,)).passed


def test_false_alarm_rate_holds_for_the_whole_report():
    noise = np.random.default_rng(0).normal(1, 0.005, (600, 20))
    alarms = sum(not ht.Report("", tuple(map(row, values)), false_alarm_rate=0.1).passed for values in noise)
    assert 35 < alarms < 80  # 57 expected, with a standard deviation of 7


@pytest.mark.parametrize("error", [0.006, 0.0075, 0.01, 0.02])
def test_an_error_of_the_tolerance_all_but_never_passes(error):
    noise = np.random.default_rng(0).normal(1, error, 2000)
    for wrong in (0.95, 1.05):
        rows = (row(value, error, predicted=ht.Estimate(wrong, 0.0, "")) for value in noise)
        assert sum(each.verdict(1e-3) == "pass" for each in rows) <= 6  # at most 2 expected


def test_report_sets_formula_number_and_simulation_side_by_side():
    report = ht.verify(TRIANGLE)
    assert report.passed
    assert [r.formula_value for r in report] == pytest.approx([0.3, 72, 0.104, 40])
    assert [r.predicted.value for r in report] == pytest.approx([0.3, 72, 0.104, 40])
    assert max(report.resolutions) <= 0.05
    assert report.cells()[3][:4] == ("activity of order 2", "exact", "0.104", "0.104")


def test_the_run_grows_with_the_tolerance_and_not_with_the_gap():
    right, wrong = (ht.verify_formula(factor * alpha, TRIANGLE, order=1, tolerance=0.01) for factor in (1, 1.01))
    assert (right.verdicts, wrong.verdicts) == (["pass"], ["fail"])
    assert right.rows[0].measured == wrong.rows[0].measured
    assert right.rows[0].measured.events > 10 * ht.verify_formula(alpha, TRIANGLE, order=1).rows[0].measured.events


@pytest.mark.parametrize("limited", [{"effort": 0.002}, {"t_max": 1e6}])
def test_an_undecided_row_names_what_decides_it(limited):
    report = ht.verify_formula(0.104, TRIANGLE, order=2, **limited)
    assert report.verdicts == ["undecided"]
    advice = re.findall(r"(\w+)=([\d.e+]*\d)", report.footnotes()[0])
    assert [name for name, _ in advice] == [*limited, "tolerance"]
    for name, value in advice:
        assert ht.verify_formula(0.104, TRIANGLE, order=2, **{**limited, name: float(value)}).passed


def test_a_bursty_model_passes_no_wrong_formula():
    model = ht.Pithon(nx.complete_graph(8), alpha=0.01, tau=20, sigma=0.99)
    assert ht.verify_formula(0.6 * alpha, model, order=1, effort=0.1).verdicts == ["fail"]
    assert not ht.verify_formula(1.05 * alpha, model, order=1, effort=0.1).passed


def test_a_component_that_never_flips_leaves_the_rows_undecided():
    model = ht.Pithon(nx.Graph([(0, 1), (0, 2), (1, 2), (8, 9)]), alpha=0.2, tau=20, sigma=1 - 1e-9)
    assert set(ht.verify(model, effort=0.02).verdicts) == {"undecided"}


def test_a_rule_that_flips_far_faster_than_its_least_rates_needs_no_stored_record():
    model = ht.LinkModel(nx.complete_graph(5), lambda link, state, active, n: state or 0.001 + 20 * (active / n) ** 2)
    with ht.budget(gigabytes=0.1):
        assert ht.verify(model).passed


def test_a_run_that_outgrows_the_budget_is_given_up(monkeypatch):
    statistics = growing_runs.statistics

    def faster_when_long(model, t_max, **options):
        return statistics(model.at(tau=0.06) if "most_flips" in options else model, t_max, **options)

    monkeypatch.setattr(growing_runs, "statistics", faster_when_long)
    report = ht.verify(TRIANGLE, order=2, effort=0.02)
    assert set(report.verdicts) == {"undecided"}
    assert "flips far faster" in report.footnotes()[0]


def test_long_run_statistics_are_a_table():
    kept = sim.statistics(TRIANGLE, 1e5, seed=0)
    record = sim.simulate(TRIANGLE, 1e5, seed=0)
    assert kept.flips == np.sum(record.start > 0) + np.sum(record.end < 1e5)
    assert kept.to_frame()["activity"].to_list() == pytest.approx(
        [measure.activity(record, order=k).value for k in (1, 2)]
    )
    assert kept.duration(order=2).rounded() in repr(kept)


def test_simulation_tells_equation_16_from_the_solution_of_equation_1():
    wrong = ht.verify_formula(EQUATION_16, TRIANGLE, "activity", (0, 1, 2))
    assert wrong.verdicts == ["fail"]
    assert wrong.rows[0].formula_value == pytest.approx(0.0696, abs=5e-5)
    assert ht.verify_formula(EQUATION_16, TRIANGLE.at(coupling=(1 - alpha) / tau), "activity", order=2).passed


def test_a_wrong_formula_in_theory_fails_verify_and_the_command(monkeypatch, cli):
    right = theory.activity
    monkeypatch.setattr(theory, "activity", lambda *a, **k: 1.05 * right(*a, **k))
    assert ht.verify(TRIANGLE, order=2).verdicts == ["fail", "pass"]
    assert cli("verify", "complete:3", *OPTIONS, "--order", 2).returncode == 1


def test_an_order_that_cannot_be_decided_is_left_out_by_name():
    report = ht.verify(TRIANGLE.at(alpha=0.001, sigma=0), effort=0.1)
    assert report.passed and len(report) == 2
    assert report.title.endswith("too short to check order 2")


def test_a_short_run_does_not_pass():
    report = ht.verify(TRIANGLE, order=2, t_max=1000)
    assert not report.passed
    assert set(report.verdicts) == {"undecided"}


def test_any_statistic_of_any_model_can_be_checked():
    model = ht.Hoad({2: ht.laws.Constant(0.1)}, n=500)
    assert ht.verify_formula(N * T / 10, model, len, t_max=20).passed
    assert not ht.verify_formula(N * T / 9.5, model, len, t_max=20).passed
    assert ht.verify_formula(alpha, TRIANGLE, lambda run: measure.activity(run, order=1), t_max=1e4).passed


def test_a_process_of_your_own():
    def walk(step, t_max, *, seed):
        return np.random.default_rng(seed).normal(0, step, (int(t_max), 200)).sum(axis=0)

    check = partial(ht.verify_formula, model=2.0, quantity=lambda ends: np.mean(ends**2), t_max=10, simulate=walk)
    assert check(4 * T).passed
    assert check(4.2 * T).verdicts == ["fail"]
    kept = partial(sim.statistics, orders=[1])
    assert ht.verify_formula(alpha, TRIANGLE, lambda run: run.activity(order=1), t_max=1e6, simulate=kept).passed


@pytest.mark.parametrize("chance", [1e-4, 0.003, 0.02])
def test_rare_events_raise_no_false_alarm(chance):
    def toss(p, t_max, *, seed):
        return np.random.default_rng(seed).random() < p

    plans = (Plan(seed, effort=0.05, tolerance=0.05) for seed in range(20))
    found = (repeat(partial(toss, chance, None), [Statistic(float)], plan, lambda run: 0) for plan in plans)
    rows = [Row("", (), "exact", ht.Estimate(chance, 0.0, ""), each[Statistic(float)].estimate) for each in found]
    assert {each.verdict(1e-3) for each in rows} == {"undecided"}


def test_a_network_too_large_for_formulas_and_a_rule_of_your_own():
    report = ht.verify(ht.Pithon(nx.watts_strogatz_graph(100, 6, 0.2, seed=0), **USUAL), order=2)
    assert report.passed
    assert report.rows[0].formula_value is None
    rule = ht.LinkModel(nx.diamond_graph(), lambda link, state, active, n: 1 if state else 0.3 + active**2 / n)
    assert ht.verify(rule).passed


def test_labels_stay_text():
    graph = nx.complete_graph(["<b>$x$", "\x1b[31m", "[red]"])
    report = ht.verify(ht.Pithon(graph, **USUAL), list(graph), effort=0.05)
    assert "&lt;b&gt;" in report._repr_html_()
    assert "[red]" in repr(report)
    assert "\x1b" not in repr(report)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ht.verify(ht.Pithon(nx.complete_graph(3))), "symbolic"),
        (lambda: ht.verify(TRIANGLE, order=3), "order 3"),
        (lambda: ht.verify("K3"), "not str"),
        (lambda: ht.verify(TRIANGLE, tolerance=5), "share below 1"),
        (lambda: ht.verify_all(tolerance=0), "tolerance"),
        (lambda: ht.verify_formula(1, object(), len), "simulate="),
        (lambda: ht.verify_formula(1, TRIANGLE, len, simulate="sim"), "must be a function"),
        (lambda: ht.verify_formula(1, TRIANGLE, order=1, simulate=sim.simulate), "as a function"),
        (lambda: ht.verify_formula(1, TRIANGLE, measure.stationary, t_max=100), "one number"),
        (lambda: ht.verify_formula("alpha**3", TRIANGLE, order=2), "SymPy expression"),
        (lambda: ht.verify_formula(ht.symbols.z, TRIANGLE, order=2), "no value for z"),
        (lambda: ht.verify_formula(1 / (2 * sigma - 1), TRIANGLE, order=2), "finite"),
        (lambda: ht.verify_formula(alpha, TRIANGLE, "size", order=2), "activity"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ht.HypertempoError, match=message):
        call()


def test_command_prints_json_and_latex(cli):
    done = cli("verify", "complete:3", *OPTIONS, "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["rows"][2]["formula_value"] == 0.104
    assert r"\toprule" in cli("verify", "complete:3", *OPTIONS, "--latex").stdout
    assert cli("verify", "complete:3", "--alpha", 0.3).stderr.endswith("Give --sigma and --tau.\n")
