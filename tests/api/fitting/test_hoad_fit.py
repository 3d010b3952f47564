import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import numerics, readwrite, sim
from hypertempo.fitting.hoad_activities import matched_activities

HEAVY = ht.laws.PowerLaw(2.25, 1e-3, 0.5)


def anonymous(run):
    return replace(run, initiator=None)


@pytest.mark.parametrize("seen", [lambda run: run, anonymous], ids=["initiators", "members"])
@pytest.mark.parametrize(
    ("order", "law", "clock", "t_max"),
    [
        (1, ht.laws.Exponential(0.01), "continuous", 100),
        (2, HEAVY, "continuous", 200),
        (5, HEAVY, "discrete", 200),
        (2, ht.laws.Uniform(0, 0.9), "discrete", 4),
        (2, 0.01, "continuous", 50),
    ],
)
def test_the_percolation_time_of_a_simulated_record_is_recovered(order, law, clock, t_max, seen):
    run = sim.simulate(ht.Hoad({order: law}, n=50_000, clock=clock), t_max, seed=0)
    fit, truth = ht.fit_hoad(seen(run)), run.origin.model
    (row,) = fit.rows
    assert fit.model.clock == clock
    assert float(numerics.percolation_time(fit.model)) == pytest.approx(
        float(numerics.percolation_time(truth)), rel=0.03
    )
    for name, value in [
        ("mean", truth.activities().mean()),
        ("variance", truth.activities().var()),
        ("percolation_time", float(numerics.percolation_time(truth))),
    ]:
        assert abs(row[name].value - value) < 3.5 * row[name].error


@pytest.mark.parametrize("correlated", [1, 0])
def test_the_correlation_between_orders_is_recovered(correlated):
    rng = np.random.default_rng(0)
    first = rng.gamma(0.1, 0.1, 200_000)
    truth = ht.Hoad({1: 2 * first, 2: first if correlated else rng.permutation(first)})
    fit = ht.fit_hoad(anonymous(sim.simulate(truth, 30, seed=0)))
    assert np.corrcoef(fit.model.activities(1), fit.model.activities(2))[0, 1] == pytest.approx(correlated, abs=0.05)
    assert float(numerics.percolation_time(fit.model)) == pytest.approx(
        float(numerics.percolation_time(truth)), rel=0.01
    )


def test_the_share_rule_is_the_customary_one_and_too_late():
    run = sim.simulate(ht.Hoad({2: HEAVY}, n=20_000), 500, seed=0)
    model = ht.fit_hoad(run, rule="share").model
    assert model.activities() == pytest.approx(np.bincount(run.members, minlength=20_000) / (3 * 500))
    assert float(numerics.percolation_time(model)) > 1.25 * float(numerics.percolation_time(run.origin.model))


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30).filter(lambda x: len(set(x)) > 1), st.floats(0, 1.5))
def test_activities_have_the_moments_and_keep_the_ranking(counts, spread):
    counts, most = np.array(counts, float), 0.1**2 * (len(counts) - 1)
    activity = matched_activities({1: counts}, {1: 0.1}, {1: spread * most}, 1.0)[1]
    assert activity.min() >= 0
    assert (activity.mean(), activity.var()) == pytest.approx((0.1, min(spread, 1) * most))
    assert np.all(np.diff(activity[np.argsort(counts, kind="stable")]) >= 0)


def test_certain_firing_stays_a_probability():
    run = anonymous(sim.simulate(ht.Hoad({1: [1, 0] * 50}, clock="discrete"), 20, seed=0))
    activity = ht.fit_hoad(run).model.activities()
    assert (activity.max(), activity.mean()) == pytest.approx((1, 0.5))


def test_singletons_and_repeats_are_reported_in_every_form():
    members = np.array([0, 0, 1, 1, 0, 2, 1, 2, 3], np.int32)
    record = ht.Groups(
        range(5), np.array([0, 1, 3, 5, 6, 9]), members, np.arange(5.0), (0.0, 5.0), 1.0, notes=("<\x1b",)
    )
    fit = ht.fit_hoad(record)
    assert fit.table().select("order", "events", "repeats", "mean").rows() == [(1, 2, 1, 0.08), (2, 1, 0, 0.04)]
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["singletons"] == 2
    assert "Singletons left out: 2" in repr(fit)
    assert "\x1b" not in repr(fit)
    assert "&lt;" in fit._repr_html_()
    assert ht.fit_hoad(record, orders=2).model.orders == [2]
    for source, options, message in [
        (record, {"orders": [3]}, r"among \[1, 2\]"),
        (record, {"rule": "mode"}, "rule must be"),
        (record.of_order(0), {}, "nothing to fit"),
        (replace(record, resolution=None), {"clock": "discrete"}, "time steps"),
        (fit.model, {}, "needs a record"),
    ]:
        with pytest.raises(ht.HypertempoError, match=message):
            ht.fit_hoad(source, **options)


@pytest.mark.parametrize(("field", "share_ratio"), [("Geology", 0.536617), ("History", 0.424835)])
def test_the_first_order_underestimate_grows_with_the_order(field, share_ratio, data, cli):
    path = data / f"coauth-MAG-{field}-subset"
    done = cli("percolation", path, "--orders", "1,2,3,4,5", "--json")
    document = json.loads(done.stdout)
    rows = document["orders"]
    ratios = [row["ratio"] for row in rows]
    assert ratios[0] == pytest.approx(1)
    assert np.all(np.diff(ratios) < 0)
    assert document["singletons"] > sum(row["events"] for row in rows) > sum(row["repeats"] for row in rows) > 0
    assert rows[0]["observed"]["value"] > rows[0]["predicted"]
    for row in rows[1:]:
        assert row["predicted"] < row["simulated"]["value"] > row["first_order_simulated"]["value"]
    customary = ht.percolation_table(readwrite.read(path), orders=5, rule="share", runs=0)
    assert customary.table()["ratio"].item() == pytest.approx(
        share_ratio, abs=1e-6
    )  # from the raw files, with NumPy alone


def test_the_command_prints_the_table_of_the_function(cli):
    model = ht.Hoad({4: ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])}, n=2000, clock="discrete")
    table = ht.percolation_table(model, runs=5, seed=0)
    done = cli(
        "percolation",
        "discrete:0.002,0.98,0.2,0.02",
        "--order",
        4,
        "--nodes",
        "2e3",
        "--clock",
        "discrete",
        "--runs",
        5,
    )
    assert (done.returncode, done.stdout) == (0, f"{table}\n")
    assert table.table()["predicted"].item() == pytest.approx(5.677, abs=1e-3)


def test_an_infinite_second_moment_is_explained(cli):
    assert "infinite" in cli("percolation", "power-law:2.5,0.001,inf", "--order", 2, "--runs", 0).stdout


def test_a_time_without_a_peak_is_null(cli):
    (row,) = json.loads(cli("percolation", "constant:1", "--order", 2, "--nodes", 3, "--json").stdout)["orders"]
    assert row["simulated"]["value"] is None
    assert math.isclose(row["predicted"], 1 / 6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["constant:1+1"], "as numbers"),
        (["power-law:2"], "power-law:2.25,0.001,1"),
        (["zipf:2"], "neither a file nor a law"),
        (["constant:-1"], "negative"),
        (["constant:nan"], "finite"),
        (["constant:0"], "Every activity is 0"),
        (["constant:2", "--clock", "discrete"], "probability"),
        (["constant:1", "--nodes", 5], "nodes"),
        (["constant:1", "--orders", "0"], "order"),
        (["constant:1", "--rule", "share"], "Leave it out"),
        (["missing.csv"], "missing.csv"),
        (["constant:1", "--scheduler", "nonsense://"], "No Dask scheduler"),
    ],
)
def test_bad_input_is_exit_2(arguments, message, cli):
    done = cli("percolation", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_gap_counts_in_no_rate():
    run = sim.simulate(ht.Hoad({2: 0.1}, n=2000), 100, seed=0)
    fit = ht.fit_hoad(run.with_gaps(((20, 70),)))
    assert fit.model.activities(2).mean() == pytest.approx(0.1, rel=0.03)
    assert "Its gaps count in no rate or time." in fit.notes
