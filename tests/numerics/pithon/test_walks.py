import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import numerics
from hypertempo.numerics.pithon import walks


@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-9, 1e-3, 0.3, 0.8]),
    st.sampled_from([0, 1e-4, 0.5, 0.9]),
    st.sampled_from([None, 0.1, 1]),
    st.sampled_from([None, 0.3]),
)
def test_walks_agree_with_all_states(seed, alpha, sigma, resolution, coupling):
    graph = nx.compose(nx.gnm_random_graph(8, 5, seed=seed), nx.complete_graph(3))
    model = ht.Pithon(graph, alpha=alpha, tau=1, sigma=sigma, coupling=coupling)
    for function in (numerics.activity, numerics.deactivation_rate):
        for order in (1, 2):
            options = {"order": order, "resolution": resolution, "rtol": 0.03}
            exact, walked = function(model, method="states", **options), function(model, method="walks", **options)
            assert abs(walked.value - exact.value) <= 4.5 * walked.error + exact.error


@pytest.mark.parametrize("alpha", [1e-4, 0.3])
@pytest.mark.parametrize(
    ("graph", "function", "options"),
    [
        (nx.complete_graph(40), numerics.activity, {"order": 2}),
        pytest.param(nx.gnm_random_graph(12, 30, seed=1), numerics.duration, {"order": 2}, marks=pytest.mark.slow),
        pytest.param(
            nx.lollipop_graph(4, 3), numerics.activity, {"order": 2, "resolution": 30}, marks=pytest.mark.slow
        ),
    ],
)
def test_95_percent_of_the_intervals_hold_the_exact_value(alpha, graph, function, options):
    model, trials = ht.Pithon(graph, alpha=alpha, tau=60, sigma=0.7), 200
    exact = function(model, rtol=1e-9, **options).value
    intervals = [function(model, method="walks", rtol=0.05, seed=seed, **options).interval() for seed in range(trials)]
    covered = np.mean([low <= exact <= high for low, high in intervals])
    assert abs(covered - 0.95) < 3 * np.sqrt(0.95 * 0.05 / trials)


@pytest.mark.slow
def test_long_windows_are_sampled_until_their_tail_shows():
    model, options = ht.Pithon(nx.lollipop_graph(4, 1), alpha=0.3, tau=1, sigma=0.7), {"order": 2, "resolution": 30}
    exact = numerics.activity(model, method="states", **options).value
    for seed in range(8):
        walked = numerics.activity(model, method="walks", rtol=0.1, seed=seed, **options)
        assert abs(walked.value - exact) < 4 * walked.error < 0.07


def test_merges_too_rare_for_plain_walks_still_count():
    model = ht.Pithon.complete(10**5, alpha=1e-9, tau=1, sigma=0.5)
    exact, walked = numerics.activity(model, order=3), numerics.activity(model, order=3, method="walks")
    assert exact.value > 1e15 * 1e-9**6  # all but nothing of it comes from merges
    assert abs(walked.value - exact.value) < 4 * walked.error < 0.04 * exact.value


def test_one_isolated_triangle_among_many_crowded_ones_is_not_missed():
    crowd, parameters = nx.complete_graph(70), {"alpha": 1e-9, "tau": 1, "sigma": 0.8}
    parts = [numerics.activity(ht.Pithon(g, **parameters), order=2).value for g in (crowd, nx.complete_graph(3))]
    walked = numerics.activity(ht.Pithon(nx.disjoint_union(crowd, nx.complete_graph(3)), **parameters), order=2)
    assert abs(walked.value - np.average(parts, weights=[54_740, 1])) < 4 * walked.error


def test_the_seed_alone_decides(monkeypatch):
    model = ht.Pithon(nx.watts_strogatz_graph(200, 8, 0.2, seed=0), alpha=0.01, tau=1, sigma=0.8)
    found = set()
    for threads in (1, 2, 5):
        monkeypatch.setattr(walks.os, "cpu_count", lambda threads=threads: threads)
        found.add(numerics.activity(model, order=2, rtol=0.003))
    assert len(found) == 1
    assert numerics.activity(model, order=2, rtol=0.003, seed=1) not in found


def test_every_simplex_by_walks():
    model = ht.Pithon(nx.lollipop_graph(4, 2), alpha=0.01, tau=1, sigma=0.6)
    exact, walked = (numerics.per_simplex(model, order=2, method=method) for method in ("moments", "walks"))
    assert (abs(walked["activity"] - exact["activity"]) < 4 * walked["activity_error"]).all()


def test_the_errors_of_many_simplices_hold():
    model = ht.Pithon(nx.gnm_random_graph(26, 110, seed=0), alpha=0.05, tau=1, sigma=0.6)
    model = ht.Pithon(nx.disjoint_union_all([model.graph] * 3), **model.parameters)  # more links than one run takes
    exact, walked = (
        numerics.per_simplex(model, "duration", order=1, method=m, rtol=0.05) for m in ("moments", "walks")
    )
    scores = ((walked["duration"] - exact["duration"]) / walked["duration_error"]).to_numpy()
    assert (walked["duration_error"] < 0.06 * walked["duration"]).all()
    assert abs(scores.mean()) < 0.25
    assert 0.8 < scores.std() < 1.2


def test_sigma_too_near_1_is_refused():
    model = ht.Pithon(nx.watts_strogatz_graph(2000, 8, 0.2, seed=0), alpha=0.05, tau=1, sigma=1 - 1e-9)
    with ht.budget(seconds=12), pytest.raises(ht.LimitError, match="1 - sigma = 1e-09"):
        numerics.activity(model, order=2)
