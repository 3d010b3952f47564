import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import measure, sim


@given(st.integers(1, 4), st.integers(0, 3), st.integers(0, 30), st.integers(0, 99))
def test_any_possible_degrees_are_met_with_distinct_members(order, spare, links, seed):
    n, rng = order + 1 + spare, np.random.default_rng(seed)
    members = [rng.choice(n, order + 1, replace=False, p=np.arange(1, n + 1) * 2 / n / (n + 1)) for _ in range(links)]
    degrees = np.bincount(np.array(members, int).ravel(), minlength=n)
    run = sim.configuration_model(degrees, order, seed=seed)
    assert measure.degrees(run).tolist() == degrees.tolist()
    assert all(len(set(nodes)) == order + 1 for _, nodes in run)


@pytest.mark.parametrize(("order", "alike"), [(1, 0.1), (1, 0.9), (2, 0.4), (2, 0.9), (5, 0.8)])
def test_members_follow_the_conditional_law(order, alike):
    degrees = np.repeat([1, 3], [9000, 3000])
    conditional = {1: {1: alike, 3: 1 - alike}, 3: {1: 1 - alike, 3: alike}}
    run = sim.configuration_model(degrees, order, conditional=conditional, seed=0)
    assert measure.degrees(run).tolist() == degrees.tolist()
    assert measure.neighbour_degree(run, k=[1, 3]).value == pytest.approx([3 - 2 * alike, 1 + 2 * alike], abs=0.005)


def test_by_default_degrees_are_uncorrelated():
    found = measure.neighbour_degree(sim.configuration_model(np.repeat([1, 3], [9000, 3000]), 2, seed=0), k=[1, 3])
    assert np.all(np.abs(found.value - 2) < 4 * found.error)


@pytest.mark.parametrize(
    ("degrees", "conditional", "message"),
    [
        ([1, 1, 1, 1], None, "Add 2"),
        ([4, 1, 1], None, "cannot be in 4 of 2"),
        ([1, -1, 3], None, "whole number"),
        ([1] * 6 + [2] * 3, {1: {1: 1}}, "needs a row"),
        ([1] * 6 + [2] * 3, {1: {1: 0.5}, 2: {2: 1}}, "sum to 1"),
        ([1] * 6 + [2] * 3, {1: {1: 1}, 2: {1: 1}}, "does not fit"),
        ([1] * 6 + [2] * 3, {1: {2: 1}, 2: {1: 1}}, "less disassortative"),
    ],
)
def test_refusals(degrees, conditional, message):
    with pytest.raises(ht.HypertempoError, match=message):
        sim.configuration_model(degrees, 2, conditional=conditional)


def test_a_model_keeps_its_degrees_and_draws_its_sizes(tmp_path):
    degrees = np.r_[300, np.tile([0, 1, 2, 5], 1000)]
    model = ht.Configuration(degrees, {0: 1, 2: 3, 7: 1})
    run = sim.simulate(model, seed=0)
    missing = degrees - measure.degrees(run)
    assert missing.min() == 0
    assert missing.sum() < 7
    assert np.mean(run.sizes == 7) == pytest.approx(0.25, abs=0.03)
    assert all(len(set(members)) == len(members) for _, members in run)
    ht.readwrite.write(run, tmp_path / "run.json")
    assert ht.readwrite.read(tmp_path / "run.json").origin.model == model


def test_a_crowded_model_is_simulated_or_refused():
    made = 0
    for seed in range(40):
        with contextlib.suppress(ht.HypertempoError):
            run = sim.simulate(ht.Configuration({1: 1, 4: 1}, {2: 1, 5: 1}, n=6), seed=seed)
            assert all(len(set(members)) == len(members) for _, members in run)
            made += 1
    assert 0 < made < 40


def test_a_model_is_verified():
    report = ht.verify(ht.Configuration({1: 2, 4: 1}, {2: 1, 3: 1}))
    assert report.passed, report
    assert report.rows[0].quantity == "giant component"


@pytest.mark.parametrize(
    ("degrees", "sizes", "n", "message"),
    [
        ([0.5, 0.5], 2, None, "whole numbers"),
        ({-1: 1}, 2, None, "whole numbers"),
        (ht.laws.Uniform(), 2, None, "law on whole numbers"),
        (2, 0, None, "empty"),
        ([1, 1], 2, 3, "one value per node"),
        (2, 2, None, "number of nodes"),
    ],
)
def test_a_bad_model_is_refused(degrees, sizes, n, message):
    with pytest.raises(ht.HypertempoError, match=message):
        sim.simulate(ht.Configuration(degrees, sizes, n))
