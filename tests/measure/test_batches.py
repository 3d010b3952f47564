import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import sim
from hypertempo.measure.batches import covariance_matrix
from hypertempo.measure.totals import Totals

RUNS = 200
TRIANGLE, RING = nx.complete_graph(3), nx.watts_strogatz_graph(1000, 6, 0.2, seed=0)


def replicates(graph, alpha, sigma, t_max, runs=RUNS):
    model = ht.Pithon(graph, alpha=alpha, tau=1, sigma=sigma)
    return [sim.simulate(model, t_max, seed=seed) for seed in range(runs)]


def assert_honest(estimates, exact, widest):
    """95% intervals cover, within the noise of 200 runs, and errors are not far above the true scatter."""
    estimates = [estimate for estimate in estimates if np.isfinite(estimate.value)]
    low, high = np.array([estimate.interval() for estimate in estimates]).T
    assert np.mean((low < exact) & (exact < high)) >= 0.9
    scatter = np.std([estimate.value for estimate in estimates])
    assert np.median([estimate.error for estimate in estimates]) < widest * scatter


@pytest.mark.parametrize(
    ("alpha", "sigma", "t_max"),
    [(0.3, 0.5, 3000), (0.3, 0.5, 300), (1e-4, 0.5, 3e6), (0.3, 0.999, 1e5), (0.99, 0.5, 300)],
    ids=["long", "short", "rare", "sigma near 1", "alpha near 1"],
)
def test_coverage_on_the_triangle(alpha, sigma, t_max):
    totals = [Totals.of(run, order=2) for run in replicates(TRIANGLE, alpha, sigma, t_max)]
    exact = alpha * (sigma + alpha * (1 - sigma)) * (sigma + 2 * alpha * (1 - sigma)) / (2 - sigma)
    assert_honest([each.activity().estimate for each in totals], exact, widest=1.5)
    assert_honest([each.duration().estimate for each in totals], 1 / (3 * (1 - sigma)), widest=1.5)


def test_events_that_are_hardly_seen_have_no_bound():
    totals = [Totals.of(run, order=2) for run in replicates(TRIANGLE, 0.01, 0, 2e5, runs=20)]
    assert {each.activity().estimate.method for each in totals} == {
        "unbounded: the events counted come in fewer than 10 bursts"
    }


@pytest.mark.parametrize(("sigma", "t_max"), [(0, 1), (0.8, 0.1), (0.8, 1), (0.8, 10), (0.95, 3)])
def test_coverage_of_short_runs_on_a_large_graph(sigma, t_max):
    totals = [Totals.of(run, order=1) for run in replicates(RING, 0.1, sigma, t_max)]
    assert_honest([each.activity().estimate for each in totals], 0.1, widest=3.5)
    pooled = sum(each.active.sum() for each in totals) / sum(each.ended.sum() for each in totals)
    assert_honest([each.duration().estimate for each in totals], pooled, widest=2)


def test_covariance_between_statistics_matches_the_scatter_of_runs():
    values, matrices = [], []
    for run in replicates(nx.complete_graph(4), 0.2, 0.6, 1500, runs=1000):
        links, triangles = Totals.of(run, order=1), Totals.of(run, order=2)
        statistics = [links.activity(), triangles.activity(), links.duration()]
        values.append([statistic.estimate.value for statistic in statistics])
        matrices.append(covariance_matrix(statistics))
    observed = np.cov(values, rowvar=False)
    claimed = np.mean(matrices, axis=0)
    claimed_sd, observed_sd = np.sqrt(claimed.diagonal()), np.sqrt(observed.diagonal())
    assert claimed_sd == pytest.approx(observed_sd, rel=0.07)  # three times the noise of 1,000 runs
    assert claimed / np.outer(claimed_sd, claimed_sd) == pytest.approx(np.corrcoef(values, rowvar=False), abs=0.07)
    assert np.linalg.eigvalsh(matrices).min() > 0
