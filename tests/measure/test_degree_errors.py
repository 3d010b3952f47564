import numpy as np
import pytest
from scipy import stats

import hypertempo as ht
from hypertempo import measure, sim

DEGREES = np.arange(1, 4)


def misses(estimates, exact):
    low, high = np.moveaxis([estimate.interval() for estimate in estimates], 1, 0)
    return np.mean((exact < low) | (exact > high), axis=0)


@pytest.mark.parametrize(
    ("activities", "t_max"),
    [({1: 0.01}, 30), ({5: 0.01}, 10), ({2: stats.expon(scale=0.01)}, 80), ({2: ht.laws.PowerLaw(2.3, 0.002, 1)}, 80)],
    ids=["pairs", "large groups", "exponential", "hubs"],
)
def test_errors_allow_for_nodes_that_share_groups(activities, t_max):
    runs = [sim.simulate(ht.Hoad(activities, n=2000), t_max, seed=seed) for seed in range(200)]
    for function, widest in ((measure.degree_distribution, 1.5), (measure.neighbour_degree, 1.7)):
        estimates = [function(run, k=DEGREES) for run in runs]
        values, errors = np.array([(estimate.value, estimate.error) for estimate in estimates]).transpose(1, 0, 2)
        assert (misses(estimates, values.mean(axis=0)) <= 0.1).all()
        assert (np.median(errors, axis=0) < widest * values.std(axis=0)).all()


def test_degrees_that_few_nodes_have():
    run = sim.simulate(ht.Hoad({2: 0.01}, n=2000), 30, seed=0)
    low, high = measure.degree_distribution(run, k=99).interval()
    assert low == 0 and 1 / 2000 < high < 4 / 2000
    hub = sim.simulate(ht.Hoad({1: [1] + [0] * 99}), 30, seed=0)
    assert measure.neighbour_degree(hub, k=1).interval() == (1, np.inf)
    assert "unbounded" in measure.neighbour_degree(hub, k=1).method
