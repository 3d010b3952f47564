"""Unequal links, attention, rhythm and closure, against reference values and the master equation."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, kappa, sigma, t, tau
from master_equation import FIVE_LINKS, UNEQUAL, MasterEquation, rising_attention

K3, K4, TAILED = nx.complete_graph(3), nx.complete_graph(4), nx.lollipop_graph(3, 1)
TRIANGLE = (0, 1, 2)
CLOSING = {"alpha": 0.1, "tau": 1, "sigma": 0.2, "closure": 0.5}
WAVE = 1 + 2 * sp.sin(t) / 3


def near(value, rel=1e-8):
    return pytest.approx(value, rel=rel, abs=1e-12)


def averages(brute, simplices, law, Q):
    """The mean activity, dissolution rate and formation rate."""
    masks = [brute.all_active(combinations(simplex, 2)) for simplex in simplices]
    rows = [(law[x].sum(), (law[x] @ Q[np.ix_(x, ~x)]).sum(), (law[~x] @ Q[np.ix_(~x, x)]).sum()) for x in masks]
    return np.mean(rows, axis=0)


def wedges(brute):
    return np.mean([brute.all_active(pair) for pair in combinations(brute.links, 2) if {*pair[0]} & {*pair[1]}], axis=0)


def check_steady(graph, network=None, **values):
    model, brute = ht.Pithon(network or graph, **values), MasterEquation(graph, **values)
    law, Q = brute.law(), brute.generator()
    assert [float(p) for p in theory.stationary(model).values()] == near(law)
    for order in range(1, max(map(len, nx.find_cliques(graph)))):
        simplices = [nodes for nodes in nx.enumerate_all_cliques(graph) if len(nodes) == order + 1]
        for chosen, where in [(simplices, {"order": order}), (simplices[-1:], {"simplex": simplices[-1]})]:
            activity, ending, forming = averages(brute, chosen, law, Q)
            assert float(theory.activity(model, **where)) == near(activity)
            assert float(theory.formation_rate(model, **where)) == near(forming)
            assert float(theory.duration(model, **where)) == near(activity / ending)
            assert float(theory.mean_gap(model, **where)) == near((1 - activity) / forming)
        count = sum(brute.all_active([link]) for link in combinations(simplices[-1], 2))
        assert [float(p) for p in theory.active_links(model, simplices[-1])] == near(np.bincount(count, law))
    assert float(theory.moment(model, brute.links[::2])) == near(law @ brute.all_active(brute.links[::2]))
    if model.network.count_wedges():
        assert float(theory.wedge_activity(model)) == near(law @ wedges(brute))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ht.Pithon(FIVE_LINKS, **UNEQUAL), (0.2034378160, 0.04325050401, 0.8723827629)),
        (ht.Pithon(FIVE_LINKS, **UNEQUAL, attention=rising_attention), (0.2229103027, 0.04415954041, 0.8319896015)),
        (ht.Pithon(K3, **CLOSING), (109 / 1009, 73 / 5045, 5 / 12)),
        (ht.Pithon(K4, **CLOSING), (0.1130884896, 0.01035764302, 0.3774033399)),
    ],
)
def test_reference_values(model, expected):
    found = theory.activity(model, (0, 1)), theory.activity(model, TRIANGLE), theory.duration(model, TRIANGLE)
    assert all(x.is_Rational for x in found)
    assert [float(x) for x in found] == near(expected, rel=1e-9)


def test_reference_values_under_a_rhythm():
    model = ht.Pithon(K3, alpha=0.3, tau=1, sigma=0.5, rhythm=WAVE)
    found = [theory.activity(model, (0, 1), t=0), *(theory.activity(model, TRIANGLE, t=time) for time in (0, None))]
    assert [float(x) for x in found] == pytest.approx([0.20540541, 0.05703165, 0.10908319], abs=6e-9)


@settings(max_examples=25)
@given(st.sets(st.sampled_from(list(combinations(range(5), 2))), min_size=1, max_size=6), st.integers(0, 10**6))
def test_random_models_agree_with_the_master_equation(links, seed):
    rng = np.random.default_rng(seed)
    kind = rng.integers(2, size=len(links))  # two kinds leave some symmetry
    choices = {"alpha": [0.2, 0.5], "tau": [1, 3], "sigma": [0, 0.3, 0.8], "closure": [0, 0, 0, 2]}
    values = {name: rng.choice(options, 2)[kind].tolist() for name, options in choices.items()}
    attention = (lambda link, other: 1 + (link[0] + other[1]) % 3) if seed % 3 == 0 else None
    check_steady(nx.Graph(sorted(links)), attention=attention, **values)


@pytest.mark.parametrize("closure", [0, 1])
@pytest.mark.parametrize("special", [[(0, 1)], [(0, 1), (2, 3)], [(0, 1), (1, 2), (2, 3)], [(0, 1), (0, 2), (1, 2)]])
def test_symmetries_keep_the_kinds_of_links(special, closure):
    check_steady(K4, alpha=[0.6 if x in special else 0.2 for x in K4.edges], tau=1, sigma=0.5, closure=closure)


def test_the_triangle_with_nine_symbols():
    own = {name: sp.symbols(f"{name}_1:4", positive=True) for name in ("alpha", "tau", "sigma")}
    values = {name: numbers[:3] for name, numbers in UNEQUAL.items()}
    point = {x: value for name in own for x, value in zip(own[name], values[name], strict=True)}
    model, brute = ht.Pithon(K3, **own), MasterEquation(K3, **values)
    assert float(theory.activity(model, TRIANGLE).xreplace(point)) == near(brute.activity(TRIANGLE))
    assert float(theory.duration(model, TRIANGLE).xreplace(point)) == near(brute.duration(TRIANGLE))
    assert float(theory.duration(model, (0, 1)).xreplace(point)) == near(brute.duration((0, 1)))
    assert not theory.activity(model, (0, 1)).has(*own["tau"])


def test_two_classes_of_links_on_a_large_graph():
    """By symmetry a = (1 - sigma) alpha + sigma W a has two unknowns, for links within a half and between halves."""
    half, (within, between) = 40, sp.symbols("alpha_w alpha_b", positive=True)
    graph = nx.complete_graph(2 * half)
    model = ht.Pithon(graph, alpha=[within if (u < half) == (v < half) else between for u, v in graph.edges])
    W = sp.Matrix([[half - 2, half], [half - 1, half - 1]]) / (2 * half - 2)
    expected = (sp.eye(2) - sigma * W).solve((1 - sigma) * sp.Matrix([within, between]))
    assert sp.cancel(theory.activity(model, (0, half)) - expected[1]) == 0
    assert not theory.wedge_activity(model).has(tau)


def test_symbolic_attention():
    w = sp.Symbol("w", positive=True)
    values = {"alpha": [0.1, 0.2, 0.3, 0.4], "tau": 1, "sigma": 0.5}
    model = ht.Pithon(TAILED, **values, attention=lambda link, other: w if other == (0, 2) else 1)
    brute = MasterEquation(TAILED, **values, attention=lambda link, other: 3 if other == (0, 2) else 1)
    assert float(theory.duration(model, TRIANGLE).subs(w, 3)) == near(brute.duration(TRIANGLE))


@pytest.mark.parametrize(
    ("graph", "values", "rhythm"),
    [
        (TAILED, {"alpha": [0.1, 0.2, 0.3, 0.4], "tau": [1, 2, 1, 1]}, 1 + sp.cos(2 * t - 1) / 3 + sp.sin(t) ** 3 / 2),
        (nx.Graph([*K3.edges, (5, 6)]), {"alpha": 0.3, "tau": 1}, 1 - sp.cos(2 * sp.pi * (t - 1) / 6)),
    ],
)
def test_a_rhythm_against_the_master_equation(graph, values, rhythm):
    model = ht.Pithon(graph, **values, sigma=0.4, rhythm=rhythm)
    brute = MasterEquation(graph, **values, sigma=0.4, rhythm=sp.lambdify(t, rhythm))
    law, Q = brute.law(0.5, memory=40), brute.generator(0.5)
    for simplex in (TRIANGLE, brute.links[-1]):
        activity, ending, forming = averages(brute, [simplex], law, Q)
        assert float(theory.activity(model, simplex, t=0.5)) == near(activity, 1e-7)
        assert float(theory.deactivation_rate(model, simplex, t=0.5)) == near(ending / activity, 1e-7)
        assert float(theory.formation_rate(model, simplex, t=t).subs(t, 0.5)) == near(forming, 1e-7)
    assert float(theory.wedge_activity(model, t=0.5)) == near(law @ wedges(brute), 1e-7)
    assert float(theory.active_links(model, TRIANGLE, t=0.5)[0]) == near(law[:2].sum(), 1e-7)
    assert float(theory.stationary(model, t=0.5)["1001"]) == near(law[0b1001], 1e-7)

    def mean(function, chosen):
        times = np.linspace(0, float(model.rhythm.period), 40, endpoint=False)
        return ht.to_numpy(function(model, chosen, t=t))(t=times).mean()

    ends = [brute.links[0], brute.links[-1]]  # a rhythm correlates even separate components
    assert float(theory.moment(model, ends, t=0.5)) == near(law @ brute.all_active(ends), 1e-7)
    assert float(theory.moment(model, ends)) == near(mean(theory.moment, ends))
    pooled = mean(theory.activity, TRIANGLE) / mean(theory.dissolution_rate, TRIANGLE)
    assert float(theory.duration(model, TRIANGLE)) == near(pooled)


def test_a_rhythm_in_symbols():
    b, omega = sp.symbols("b omega", positive=True)
    formula = theory.activity(ht.Pithon(K3, rhythm=1 + b * sp.sin(omega * t)), order=2, t=t)
    values = {"alpha": 0.3, "tau": 1, "sigma": 0.5, "b": 2 / 3, "omega": 1}
    assert float(ht.at(formula, **values, t=0)) == pytest.approx(0.05703165, abs=6e-9)


@pytest.mark.parametrize(
    ("graph", "values"),
    [
        (TAILED, {"alpha": [0.1, 0.2, 0.3, 0.4], "tau": [1, 2, 3, 1], "sigma": [0.5, 0, 0.8, 0.3]}),
        (K4, {"alpha": 0.3, "tau": 2, "sigma": 0.5}),
        (TAILED, CLOSING),
        # Each link follows the next, so that correlations oscillate.
        (K3, {"alpha": 0.3, "tau": 1, "sigma": 0.5, "attention": lambda x, y: (sum(y) - sum(x)) % 3 == 1}),
    ],
)
def test_covariances_survival_and_windows_against_the_matrix_exponential(graph, values):
    model, brute = ht.Pithon(graph, **values), MasterEquation(graph, **values)
    law, Q, last = brute.law(), brute.generator(), brute.links[-1]
    for pair in [(TRIANGLE, last), (last, TRIANGLE), (TRIANGLE, TRIANGLE), ((0, 1), last)]:
        x, y = (brute.all_active(combinations(simplex, 2)) for simplex in pair)
        for lag in (0, 0.7):
            expected = (law * x) @ expm(Q * lag) @ y - (law @ x) * (law @ y)
            assert float(theory.covariance(model, *pair, lag=lag)) == near(expected)
    on = brute.all_active([last])
    entry = law[~on] @ Q[np.ix_(~on, on)]
    surviving = (entry @ expm(Q[np.ix_(on, on)])).sum() / entry.sum()
    assert float(theory.duration_survival(model, last, time=1)) == near(surviving)
    unseen = (law[~on] @ expm(Q[np.ix_(~on, ~on)])).sum()
    assert float(theory.windowed_activity(model, last, resolution=1)) == near(1 - unseen)


def test_covariance_of_triangles_in_symbols():
    formula = theory.covariance(ht.Pithon(K3), TRIANGLE, TRIANGLE)
    exact = theory.covariance(ht.Pithon(K3, alpha=0.3, tau=2, sigma=0.5), TRIANGLE, TRIANGLE, lag=1)
    assert float(ht.at(formula, alpha=0.3, tau=2, sigma=0.5, t=1)) == near(float(exact))


@pytest.mark.parametrize("quantity", ["activity", "duration", "mean_gap"])
@pytest.mark.parametrize(
    "values",
    [{"alpha": 0.3}, {"alpha": UNEQUAL["alpha"], "attention": rising_attention}, {"alpha": 0.3, "rhythm": WAVE}],
)
def test_series_in_several_sigmas(quantity, values):
    other, tiny = sp.Symbol("s", positive=True), sp.Rational(1, 10**12)
    model = ht.Pithon(FIVE_LINKS, tau=UNEQUAL["tau"], sigma=[sigma, other, sigma / 2, 0, other], **values)
    exact = getattr(theory, quantity)(model.at(sigma=[tiny, 3 * tiny, tiny / 2, 0, 3 * tiny]), TRIANGLE)
    series = theory.sigma_series(model, TRIANGLE, quantity=quantity, degree=2)
    assert sp.total_degree(series) == 2
    assert abs(series.subs({sigma: tiny, other: 3 * tiny}) / exact - 1) < 1e4 * tiny**3


@pytest.mark.parametrize("quantity", ["activity", "duration", "mean_gap"])
@pytest.mark.parametrize("values", [{"sigma": 0, "closure": 2}, {"sigma": 0.4, "closure": 2}, {"sigma": 0.4}])
@pytest.mark.parametrize("shape", [1, np.array([1, 2, 3, 4])])
def test_the_leading_order_in_alpha(quantity, values, shape):
    model = ht.Pithon(TAILED, alpha=shape * sp.Rational(1, 10**9), tau=2, **values)
    leading = theory.small_alpha_expansion(model, TRIANGLE, quantity=quantity)
    assert abs(leading / getattr(theory, quantity)(model, TRIANGLE) - 1) < 1e-6


def test_closure_in_symbols():
    formula = theory.activity(ht.Pithon(K4, closure=kappa), order=2)
    assert float(ht.at(formula, alpha=0.1, tau=1, sigma=0.2, kappa=0.5)) == near(0.01035764302)


def test_the_leading_order_on_k5_in_symbols():
    model, values = ht.Pithon.complete(5, closure=kappa), {"alpha": 1e-12, "tau": 2, "sigma": 0.3, "kappa": 0.5}
    leading = theory.small_alpha_expansion(model, order=2)
    assert float(ht.at(leading, **values) / theory.activity(model.at(**values), order=2)) == near(1)


def contagion(link, state, active, neighbours):
    return 1 if state else alpha + kappa * sp.Rational(active, neighbours) ** 2


def test_a_nonlinear_rule_in_symbols_on_k5_and_on_a_star_of_30_leaves():
    point = {alpha: sp.Rational(1, 5), kappa: 2}
    k5 = ht.LinkModel(nx.complete_graph(5), contagion)
    expected = ht.numerics.duration(k5.at(alpha=0.2, kappa=2), order=2).value
    assert float(theory.duration(k5, order=2).xreplace(point)) == near(expected)
    # On a star the number of active links is a birth-death chain.
    weights = np.cumprod([1, *((30 - k) * (0.2 + 2 * (k / 29) ** 2) / (k + 1) for k in range(30))])
    formula = theory.activity(ht.LinkModel(ht.graphs.star(30), contagion), order=1)
    assert float(formula.xreplace(point)) == near(np.average(np.arange(31), weights=weights) / 30)


def test_mirror_images_that_never_meet_have_no_single_law():
    def rivals(link, state, active, neighbours):  # the first link to turn on stays, and keeps the other off
        return int(state == active)

    with pytest.raises(ht.HypertempoError, match="no single stationary law"):
        theory.activity(ht.LinkModel(nx.path_graph(3), rivals), (0, 1))


def test_a_whole_component_lasts_without_any_moment():
    assert theory.duration(ht.Pithon(nx.complete_graph(7)), order=6) == tau / 21 / (1 - sigma)
    assert theory.duration(ht.Pithon.complete(100, closure=kappa), range(100)) == tau / 4950 / (1 - sigma)
    mixed = nx.disjoint_union(K3, K3)
    check_steady(mixed, alpha=0.3, tau=[1, 1, 2, 1, 2, 2], sigma=0.5)


def test_independent_links_on_any_network():
    assert theory.duration(ht.Pithon(nx.karate_club_graph(), sigma=0), TRIANGLE) == tau / 3


@pytest.mark.parametrize(
    "values", [{"rhythm": ht.Rhythm([0, 1, 2], [0, 2])}, {"presence": {0: [(0, 1)]}}, {"rhythm": WAVE, "closure": 1}]
)
def test_models_without_a_formula_are_refused(values):
    model = ht.Pithon(K3, alpha=0.3, tau=1, **values)
    by_order = [theory.activity, theory.duration, theory.active_links, theory.duration_survival, theory.sigma_series]
    calls = [lambda m, f=f: f(m, order=2) for f in (*by_order, theory.small_alpha_expansion)]
    calls += [theory.stationary, theory.wedge_activity, theory.windowed_activity, lambda m: theory.moment(m, [(0, 1)])]
    for call in (*calls, lambda m: theory.activity(m, order=1), lambda m: theory.covariance(m, (0, 1), (0, 1))):
        with pytest.raises(ht.HypertempoError, match=r"numerics|without closure"):
            call(model)


def test_what_a_rhythm_rules_out():
    model = ht.Pithon(K3, alpha=0.3, tau=1, sigma=0.5, rhythm=WAVE)
    for call in [
        lambda: theory.covariance(model, (0, 1), (0, 1)),
        lambda: theory.duration_survival(model, order=2),
        lambda: theory.windowed_activity(model),
        lambda: theory.activity(model.at(rhythm=sp.exp(sp.sin(t))), order=1),
    ]:
        with pytest.raises(ht.HypertempoError, match="numerics"):
            call()
    with pytest.raises(ht.HypertempoError, match="holds the time"):
        theory.stationary(theory.generator(model))


def test_a_formula_never_has_two_symbols_of_one_name():
    own_n, own_sigma, own_dt = sp.symbols("N sigma dt")
    for formula in [
        theory.activity(ht.Pithon.complete(N, alpha=1 / own_n), order=2),
        theory.large_n_expansion(ht.Pithon.complete(N, alpha=1 / own_n), order=2, degree=3),
        theory.duration(ht.Pithon(K3, tau=1 + own_sigma), order=1),
        theory.sigma_series(ht.Pithon(K3, tau=1 + own_sigma), order=1, quantity="duration"),
        theory.duration(ht.Pithon(ht.graphs.ring(sp.oo), tau=1 + own_sigma), order=1),
        theory.windowed_activity(ht.Pithon(K3, alpha=0.3, tau=own_dt, sigma=0.5)),
        theory.windowed_activity(ht.Pithon(K3, tau=own_dt), independent=True),
    ]:
        assert len({x.name for x in formula.free_symbols}) == len(formula.free_symbols)
