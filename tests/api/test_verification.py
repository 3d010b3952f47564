import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, numerics, theory
from hypertempo.core.symbols import N, T, alpha, sigma, tau
from hypertempo.verification.report import Row

USUAL = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
OPTIONS = ("--alpha", 0.3, "--tau", 60, "--sigma", "1/2")
TRIANGLE = ht.Pithon(nx.complete_graph(3), **USUAL)
EQUATION_16 = (
    alpha
    * (2 * alpha + sigma - 4 * alpha * sigma + alpha**2 * sigma)
    * (alpha + sigma - 3 * alpha * sigma + alpha**2 * sigma)
    / ((1 - 2 * alpha * sigma + alpha**2 * sigma) * (2 - sigma - 2 * alpha * sigma + alpha**2 * sigma))
)


def row(measured, error=0.01, kind="exact", events=1000, **more):
    return Row("x", (), kind, ht.Estimate(1.0, 0.0, ""), ht.Estimate(measured, error, "", events), **more)


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (row(1.03), "pass"),
        (row(1.04), "fail"),
        (row(1.0, formula_value=1.05), "fail"),
        (row(1.0, events=99), "too few events"),
        (row(1.0, error=0.5), "too few events"),
        (row(np.nan), "too few events"),
        (row(2.0, kind="approximate"), "reported"),
        (row(1.1, kind="asymptotic", far=row(1.3)), "pass"),
        (row(1.1, kind="asymptotic", far=row(1.11)), "fail"),
        (row(1.1, kind="asymptotic"), "fail"),
    ],
)
def test_verdicts(case, verdict):
    report = ht.Report("", (case,))
    assert report.verdicts == [verdict]
    assert report.passed == (verdict in ("pass", "reported"))


def test_false_alarm_rate_holds_for_the_whole_report():
    noise = np.random.default_rng(0).normal(1, 0.01, (600, 20))
    alarms = sum(not ht.Report("", tuple(map(row, values)), false_alarm_rate=0.1).passed for values in noise)
    assert 35 < alarms < 80  # 57 expected, with a standard deviation of 7


def test_report_sets_formula_number_and_simulation_side_by_side():
    report = ht.verify(TRIANGLE)
    assert report.passed
    assert [r.formula_value for r in report] == pytest.approx([0.3, 72, 0.104, 40])
    assert [r.predicted.value for r in report] == pytest.approx([0.3, 72, 0.104, 40])
    assert all(r.measured.error < 0.01 * r.measured.value for r in report)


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


def test_a_short_run_does_not_pass():
    report = ht.verify(TRIANGLE, order=2, t_max=1000)
    assert not report.passed
    assert set(report.verdicts) == {"too few events"}


def test_any_statistic_of_any_model_can_be_checked():
    model = ht.Hoad({2: ht.laws.Constant(0.1)}, n=500)
    assert ht.verify_formula(N * T / 10, model, len, t_max=20).passed
    assert not ht.verify_formula(N * T / 9, model, len, t_max=20).passed
    assert ht.verify_formula(alpha, TRIANGLE, lambda run: measure.activity(run, order=1), t_max=1e4).passed


def test_a_network_too_large_for_formulas_and_a_rule_of_your_own():
    report = ht.verify(ht.Pithon(nx.watts_strogatz_graph(100, 6, 0.2, seed=0), **USUAL), order=2, effort=0.2)
    assert report.passed
    assert report.rows[0].formula_value is None
    rule = ht.LinkModel(nx.diamond_graph(), lambda link, state, active, n: 1 if state else 0.3 + active**2 / n)
    assert ht.verify(rule, effort=0.3).passed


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
        (lambda: ht.verify("K3"), "Expected a model"),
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
    assert cli("verify", "complete:3", "--alpha", 0.3).stderr.endswith("Give --tau, --sigma.\n")


def public_formulas():
    names = {
        f"{layer.__name__.split('.')[1]}.{n}": getattr(layer, n) for layer in (theory, numerics) for n in layer.__all__
    }
    return {name for name, value in names.items() if not isinstance(value, type)}


def test_every_public_formula_is_checked_and_holds():
    report = ht.verify_all()
    assert report.passed, report
    assert {name for r in report for name in r.functions} == public_formulas()


@pytest.mark.slow
def test_the_thorough_run_passes_and_catches_each_exact_formula_put_five_percent_off():
    report = ht.verify_all(thorough=True)
    assert report.passed, report
    exact = {name for r in report if r.kind == "exact" for name in r.functions}
    for factor in (0.95, 1.05):
        wrong = [
            replace(r, predicted=replace(r.predicted, value=factor * r.predicted.value), formula_value=None)
            for r in report
        ]
        verdicts = ht.Report("", tuple(wrong)).verdicts
        caught = [r for r, verdict in zip(wrong, verdicts, strict=True) if r.kind == "exact" and verdict == "fail"]
        assert {name for r in caught for name in r.functions} == exact
