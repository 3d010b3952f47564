import math

import pytest

import hypertempo as ht
from hypertempo import numerics, sim

# 98% of the nodes are slow, and 2% are a hundred times as fast.
TWO_SPEEDS = ht.laws.Discrete([0.002, 0.2], [0.98, 0.02])


@pytest.mark.parametrize(
    ("order", "law", "method"),
    [
        (2, ht.laws.Exponential(0.01), "components"),
        pytest.param(1, ht.laws.Constant(0.01), "giant", marks=pytest.mark.slow),
        pytest.param(4, TWO_SPEEDS, "components", marks=pytest.mark.slow),
        pytest.param(5, ht.laws.PowerLaw(2.25, 1e-3, 0.1), "giant", marks=pytest.mark.slow),
    ],
)
def test_finite_size_scaling_holds_the_predicted_time(order, law, method):
    model = ht.Hoad({order: law})
    runs = 900 if order == 1 else 300  # at order 1, the upper end after 300 runs varies from 52 to 63 between seeds
    fit = sim.finite_size_scaling(
        model, [1000, 3000, 10_000, 30_000, 100_000], method=method, runs=runs, seed=0, workers=1
    )
    predicted = float(numerics.percolation_time(model))
    low, high = fit.percolation_time.interval(0.99)
    assert low < predicted < high
    assert fit.times[0].value > high  # the interval is narrow enough to tell the limit from a small system


@pytest.mark.parametrize("method", ["components", "giant"])
def test_the_discrete_clock_is_good_to_a_step(method):
    model = ht.Hoad({2: 0.01}, n=5000)
    steady, stepped = (
        sim.percolation_time(model.at(clock=clock), method=method, seed=0, workers=1)
        for clock in ("continuous", "discrete")
    )
    assert stepped.error > 0.28
    assert abs(stepped.value - steady.value) < 4 * math.hypot(stepped.error, steady.error)


def test_the_variance_between_draws_does_not_hide_the_critical_one():
    model = ht.Hoad({2: ht.laws.PowerLaw(1.5, 1e-6, 1)}, n=10_000)
    found = sim.percolation_time(model, method="giant", seed=0, workers=1)
    assert 1 < found.value / float(numerics.percolation_time(model)) < 5  # across draws the peak is 18 times as late


def test_models_that_cannot_percolate():
    assert math.isnan(sim.percolation_time(ht.Hoad({2: 0.1}, n=3), runs=3, seed=0).value)
    with pytest.raises(ht.HypertempoError, match="Every activity is 0"):
        sim.percolation_time(ht.Hoad({2: 0}, n=100), seed=0)
    with pytest.raises(ht.HypertempoError, match="larger size"):
        sim.finite_size_scaling(ht.Hoad({2: 0.1}), [3, 10, 100, 1000], runs=3, seed=0)
