"""The package's own check: it covers every formula, passes, and fails each row whose formula is wrong."""

import json
from dataclasses import replace

import polars as pl
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import numerics, theory
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.suite import measured_rows

LAYERS = {"theory": theory, "numerics": numerics}


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["quick", "thorough"])
def suite(request):
    """The measured rows, which make their predictions anew when called, and the report of the right ones."""
    names, pending = zip(*measured_rows(request.param, Plan(seed=0, effort=1, tolerance=0.05)), strict=True)
    rows = [row() for row in pending]
    rows = [replace(row, quantity=f"{name}: {row.quantity}") for name, row in zip(names, rows, strict=True)]
    return pending, ht.Report("", tuple(rows))


def scaled(result, factor):
    if isinstance(result, ht.Estimate):
        return replace(result, value=factor * result.value)
    if isinstance(result, list | tuple):
        return [scaled(entry, factor) for entry in result]
    if isinstance(result, sp.Eq):
        return sp.Eq(result.lhs, factor * result.rhs, evaluate=False)
    if isinstance(result, theory.StationaryLaw):
        return {state: factor * result[state] for state in result}
    if isinstance(result, pl.DataFrame):
        return result.with_columns(pl.col(pl.Float64) * factor)
    return factor * result


def verdicts_with(mutate, function, pending, report):
    """The verdicts of one row when each of the functions that `mutate` makes from the public `function` replaces it."""
    layer, name = function.split(".")
    right, results = getattr(LAYERS[layer], name), {}

    def remembered(*arguments, **options):
        if (key := repr((arguments, options))) not in results:
            results[key] = right(*arguments, **options)
        return results[key]

    level = report.false_alarm_rate / sum(row.kind != "approximate" for row in report)
    with pytest.MonkeyPatch.context() as patch:
        for wrong in mutate(remembered):
            patch.setattr(LAYERS[layer], name, wrong)
            yield pending().verdict(level)


def times(*factors):
    return lambda right: [lambda *a, x=factor, **k: scaled(right(*a, **k), x) for factor in factors]


def test_every_public_formula_has_a_tested_row_and_holds(suite):
    _, report = suite
    assert report.passed, report
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["passed"]
    public = {
        f"{prefix}.{name}"
        for prefix, layer in LAYERS.items()
        for name in layer.__all__
        if not isinstance(getattr(layer, name), type)
    }
    assert {name for row in report if row.kind != "approximate" for name in row.functions} == public


def test_each_approximation_is_also_tested_where_it_is_exact(suite):
    _, report = suite
    tested = {row.quantity.rpartition(": ")[2] for row in report if row.kind == "exact"}
    assert {row.quantity.rpartition(": ")[2] for row in report if row.kind == "approximate"} <= tested


def test_each_row_fails_when_a_function_of_it_is_five_percent_off(suite):
    pending, report = suite
    missed = [
        (row.quantity, function)
        for again, row in zip(pending, report, strict=True)
        if row.kind != "approximate"
        for function in row.functions
        if list(verdicts_with(times(0.95, 1.05), function, again, report)) != ["fail", "fail"]
    ]
    assert missed == []


def test_an_expansion_fails_when_far_off_or_short_of_its_degree(suite):
    def lower_degree(right):
        return [lambda *a, degree, **k: right(*a, degree=degree - 1, **k)]

    pending, report = suite
    for again, row in zip(pending, report, strict=True):
        if row.kind == "asymptotic":
            function = row.functions[0]
            assert list(verdicts_with(times(0.1, 10), function, again, report)) == ["fail", "fail"]
            if function in ("theory.sigma_series", "theory.large_n_expansion"):
                assert list(verdicts_with(lower_degree, function, again, report)) == ["fail"]


def test_a_percolation_time_that_ignores_the_clock_fails(suite):
    def continuous(right):
        return [lambda model, **options: right(model.at(clock="continuous"), **options)]

    pending, report = suite
    index = [row.quantity for row in report].index("HOAD m=2, two classes, discrete: percolation time")
    assert list(verdicts_with(continuous, "theory.percolation_time", pending[index], report)) == ["fail"]
