import math

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim, theory


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_covariance_matches_brute_force(scene, lag):
    first, second = scene.simplices(1)[:2]
    for link, other in [(first, second), (second, first), (first, first)]:
        now, later = scene.links(link)[0, : scene.steps - lag], scene.links(other)[0, lag:]
        measured = measure.covariance(scene.record, link, other, lag=lag * scene.resolution)
        assert measured.value == pytest.approx(np.mean(now & later) - now.mean() * later.mean())


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_survival_matches_brute_force(scene, steps):
    longer = [b - a > steps for _, a, b in scene.interactions(2) if 0 < a < scene.steps - steps]
    measured = measure.duration_survival(scene.record, order=2, time=steps * scene.resolution)
    assert (measured.value, measured.events) == (pytest.approx(np.mean(longer)), len(longer))


def test_intervals_cover_the_exact_values():
    model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1, sigma=0.5)
    runs = [sim.simulate(model, t_max=2000, seed=seed) for seed in range(200)]
    cases = [
        (theory.covariance(model, (0, 1), (1, 2), lag=1), lambda run: measure.covariance(run, (0, 1), (1, 2), lag=1)),
        (math.exp(-1.5), lambda run: measure.duration_survival(run, order=2, time=1)),
    ]
    for exact, function in cases:
        estimates = list(map(function, runs))
        low, high = np.array([estimate.interval() for estimate in estimates]).T
        assert np.mean((low < float(exact)) & (float(exact) < high)) >= 0.9
        assert np.median([e.error for e in estimates]) < 1.3 * np.std([e.value for e in estimates])


def test_what_cannot_be_measured(make_contacts):
    record = make_contacts([(0, 1, 0, 5)], (0, 10), graph=nx.complete_graph(3))
    assert "undefined" in measure.duration_survival(record, order=1, time=1).method
    silent = measure.covariance(record, (0, 2), (1, 2))
    assert silent.value == 0 < silent.error
    for lag in (-1, 10, math.nan, "1"):
        with pytest.raises(ht.HypertempoError, match="lag must be"):
            measure.covariance(record, (0, 1), (0, 2), lag=lag)
    with pytest.raises(ht.HypertempoError, match="two or more different nodes"):
        measure.covariance(record, (0,), (0, 2))
