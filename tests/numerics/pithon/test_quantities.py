import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import numerics, theory

UNEVEN = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 5), (1, 3), (2, 3), (3, 4), (8, 9)])
MODEL = ht.Pithon(UNEVEN, alpha=0.3, tau=60, sigma=0.5)
EXTREMES = [1e-9, 1e-4, 0.3, 0.9, 1 - 1e-9]


@pytest.mark.parametrize("method", ["moments", "states", "walks"])
def test_reference_values(reference, method):
    for case in reference["pithon"]["graphs"].values():
        model = ht.Pithon(nx.Graph(case["links"]), alpha=0.3, tau=60, sigma=0.5)
        for simplex in case["simplices"]:
            for quantity in ("activity", "duration"):
                found = getattr(numerics, quantity)(model, simplex["nodes"], method=method)
                wanted = float(Fraction(simplex[quantity]))
                assert found.error <= (0.01 if method == "walks" else 1e-10) * found.value
                assert abs(found.value - wanted) <= (4 if method == "walks" else 1) * found.error + 1e-14 * wanted


@pytest.mark.parametrize("alpha", [1e-9, 0.3, 1 - 1e-9])
@pytest.mark.parametrize("sigma", [0, 1e-9, 0.5, 1 - 1e-9])
def test_exact_methods_keep_ten_digits_and_their_bounds_hold(alpha, sigma):
    model = MODEL.at(alpha=alpha, sigma=sigma)
    for function in (numerics.activity, numerics.duration):
        for order in (1, 2):
            wanted = function(model, order=order, digits=30).value
            for method in ("moments", "states"):
                found = function(model, order=order, method=method)
                assert abs(found.value - wanted) <= found.error < 1e-10 * wanted


@given(
    st.integers(0, 10**6),
    st.integers(6, 13),
    st.sampled_from(EXTREMES),
    st.sampled_from([0, *EXTREMES]),
    st.sampled_from([None, 0, 0.2]),
)
def test_exact_methods_agree_on_random_graphs(seed, links, alpha, sigma, coupling):
    model = ht.Pithon(nx.gnm_random_graph(7, links, seed=seed), alpha=alpha, tau=3, sigma=sigma, coupling=coupling)
    for order in (k for k in (1, 2, 3) if model.network.count_simplices(k)):
        for quantity in ("activity", "deactivation_rate"):
            a, b = (numerics.per_simplex(model, quantity, order=order, method=m) for m in ("moments", "states"))
            np.testing.assert_allclose(a[quantity], b[quantity], rtol=1e-10)


@pytest.mark.parametrize("size", [2, 3, 5, 40, 10**12])
def test_complete_graphs_match_the_formula(size):
    model = ht.Pithon.complete(size, alpha=1e-4, tau=60, sigma=0.9)
    order = min(size - 1, 2)
    for quantity in ("activity", "duration"):
        wanted = float(getattr(theory, quantity)(model, order=order))
        assert getattr(numerics, quantity)(model, order=order).value == pytest.approx(wanted, rel=1e-11, abs=0)
        walked = getattr(numerics, quantity)(model, range(order + 1), method="walks")
        assert abs(walked.value - wanted) <= 4 * walked.error


def test_symmetry_gives_an_exact_answer_where_subsets_are_too_many():
    model = ht.Pithon(nx.complete_multipartite_graph(9, 9, 9), alpha=0.01, tau=1, sigma=0.8)
    exact, walked = (numerics.duration(model, (0, 9, 18), rtol=1e-8), numerics.duration(model, order=2, method="walks"))
    assert exact.method == "moment equations"
    assert abs(exact.value - walked.value) < 4 * walked.error


def test_the_papers_coupling_gives_its_eq_16():
    model = ht.Pithon(nx.complete_graph(3), coupling=(1 - ht.symbols.alpha) / ht.symbols.tau).at(tau=60)
    assert numerics.activity(model, order=2, alpha=0.3, sigma=0.5).value == pytest.approx(0.0696, abs=5e-5)


def test_an_order_pools_its_simplices():
    activity = numerics.per_simplex(MODEL, order=1)["activity"].to_numpy()
    table = numerics.per_simplex(MODEL, "duration", order=1)
    assert table.select("node_0", "node_1").rows() == list(MODEL.links)
    assert table["duration"][-1] == pytest.approx(60)  # the lone link
    pooled = activity.sum() / (activity / table["duration"].to_numpy()).sum()
    assert numerics.duration(MODEL, order=1).value == pytest.approx(pooled, rel=1e-12)


def test_labels_of_any_type():
    labels = {0: "a", 1: (1, 2), 2: np.int64(0), 3: 2.5}
    model = ht.Pithon(nx.relabel_nodes(nx.lollipop_graph(3, 1), labels), alpha=0.3, tau=1, sigma=0.5)
    plain = ht.Pithon(nx.lollipop_graph(3, 1), alpha=0.3, tau=1, sigma=0.5)
    assert float(numerics.activity(model, iter(["a", 0, (1, 2)]))) == pytest.approx(
        float(numerics.activity(plain, order=2))
    )
    assert len(numerics.per_simplex(model, order=1)) == 4


@pytest.mark.parametrize("method", ["moments", "states", "walks"])
def test_curves_equal_their_points(method):
    alphas, sigmas = np.array([[1e-6], [2e-6], [0.4], [0.5]]), [0, 0.5, 0.6, 0.9]
    for function in (numerics.activity, numerics.duration):
        curve = function(ht.Pithon(UNEVEN, tau=60), order=2, alpha=alphas, sigma=sigmas, method=method)
        points = [[function(MODEL.at(alpha=a, sigma=s), order=2).value for s in sigmas] for a in alphas.ravel()]
        assert curve.value.shape == curve.error.shape == (4, 4)
        assert (abs(curve.value - points) <= 4 * curve.error + 1e-12 * curve.value).all()
        assert (curve.error <= 0.01 * curve.value).all()


def test_digits():
    model = ht.Pithon(nx.complete_graph(4), alpha=0.3, tau=60, sigma=0.5)
    found = numerics.duration(model, order=2, digits=60)
    assert abs(found.value - sp.Rational(2528350, 84379)) < found.error < 1e-57
    assert str(sp.N(sp.Rational(2528350, 84379), 60)) in repr(found)
    assert numerics.activity(model, order=3, alpha=1e-100, sigma=0, digits=20).value * 10**600 == pytest.approx(1)


def test_windows_of_independent_links_follow_eq_20():
    seen = 1 - 0.7 * math.exp(-20 / 140)
    model = MODEL.at(sigma=0)
    assert numerics.activity(model, order=2, resolution=20).value == pytest.approx(seen**3, rel=1e-12)
    ending = (1 - seen) * -math.expm1(-20 / 140)
    assert numerics.duration(model, order=1, resolution=20).value == pytest.approx(20 * seen / ending, rel=1e-12)


def test_short_windows_tend_to_continuous_time():
    for function in (numerics.activity, numerics.duration):
        wanted = function(MODEL, order=2).value
        assert function(MODEL, order=2, resolution=1e-6).value == pytest.approx(wanted, rel=1e-6)


def test_windows_agree_with_simulation():
    model = MODEL.at(alpha=0.1, sigma=0.7)
    run = ht.sim.simulate(model, 3e7, seed=0, resolution=60)
    for quantity in ("activity", "duration"):
        for order in (1, 2):
            measured = getattr(ht.measure, quantity)(run, order=order)
            exact = getattr(numerics, quantity)(model, order=order, resolution=60)
            assert abs(measured.value - exact.value) < 4 * measured.error < 0.05 * exact.value


def test_large_networks_are_walked_unless_the_answer_is_known():
    model = ht.Pithon(nx.watts_strogatz_graph(300, 8, 0.2, seed=0), alpha=0.05, tau=1, sigma=0.8)
    assert numerics.activity(model, order=2).method == "backward walks"
    assert numerics.activity(model, order=1).value == 0.05
    assert numerics.duration(model.at(sigma=0), order=3).value == pytest.approx(1 / 6, rel=1e-14)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MODEL, {}, "either a simplex"),
        (MODEL, {"simplex": (0, 3)}, "not linked"),
        (MODEL, {"simplex": 2}, "two or more"),
        (MODEL, {"order": 3}, "no simplex of order 3"),
        (MODEL, {"order": 2, "rtol": 0}, "rtol"),
        (MODEL, {"order": 2, "resolution": -1}, "resolution"),
        (MODEL, {"order": 2, "method": "guess"}, "method must be"),
        (MODEL, {"order": 2, "method": "moments", "resolution": 1}, "continuous time"),
        (MODEL, {"order": 2, "digits": 30, "resolution": 1}, "continuous time"),
        (MODEL, {"order": 2, "sigma": [0.5, 1]}, "out of range"),
        (MODEL, {"order": 2, "alpha": "0.3"}, "finite real number"),
        (MODEL, {"order": 2, "alpha": [0.1, 0.2], "sigma": [0, 0.1, 0.2]}, "broadcast"),
        (ht.Pithon(UNEVEN, alpha=0.3), {"order": 2}, "symbolic in sigma, tau"),
        (ht.Pithon.complete(5, alpha=0.3, tau=1, sigma=0.5), {"simplex": (0, 5)}, "not a node"),
        (ht.Pithon.complete(5, alpha=0.3, tau=1, sigma=0.5), {"order": 5}, "no simplex"),
        (UNEVEN, {"order": 2}, "ht.Pithon or ht.LinkModel"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ht.HypertempoError, match=message):
        numerics.activity(model, **options)


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({}, {"order": 2, "method": "moments"}),
        ({}, {"order": 2, "method": "states"}),
        ({}, {"order": 2, "rtol": 1e-9}),
        ({"alpha": 1e-100, "sigma": 0}, {"order": 3}),
    ],
)
def test_limits_are_refused(parameters, options):
    model = ht.Pithon(nx.watts_strogatz_graph(2000, 8, 0.2, seed=0), alpha=0.05, tau=1, sigma=0.8)
    with pytest.raises(ht.LimitError, match="limit"):
        numerics.duration(model.at(**parameters), **options)
