"""Activities, durations and stationary laws, against the reference values and against Q itself."""

import pickle
from fractions import Fraction
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.selection import Selection
from hypertempo.core.symbols import N, alpha, sigma, t, tau, tau0, tau1
from hypertempo.theory.pithon.orbits import Orbits

PAPER = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
POINT = {alpha: sp.Rational(3, 10), tau: 60, sigma: sp.Rational(1, 2)}
TRIANGLE = ht.Pithon(nx.complete_graph(3))
TAILED = nx.lollipop_graph(3, 1)


def same(a, b):
    return sp.cancel(a - b) == 0


class Brute:
    """Eq. 1 and Eqs. 11 to 14 in floats, over all states, with nothing from the package."""

    def __init__(self, graph, alpha=0.3, tau=60, sigma=0.5, rate=None):
        self.links = sorted(tuple(sorted(link)) for link in graph.edges)
        size = len(self.links)
        self.bits = (np.arange(2**size)[:, None] >> np.arange(size)[::-1]) & 1
        own = [alpha / (tau * (1 - alpha)), 1 / tau]

        def pithon(link, state, active, n):
            return (1 - sigma) * own[state] + sigma * sum(own) * abs(state - active / n) if n else own[state]

        self.q = np.zeros((2**size, 2**size))
        for i, link in enumerate(self.links):
            near = [j for j, other in enumerate(self.links) if len({*link, *other}) == 3]
            for x, bits in enumerate(self.bits):
                self.q[x, x ^ 1 << size - 1 - i] = (rate or pithon)(link, bits[i], bits[near].sum(), len(near))
        self.q -= np.diag(self.q.sum(axis=1))
        self.pi = np.linalg.solve(np.vstack((self.q.T[:-1], np.ones(2**size))), np.eye(2**size)[-1])

    def count(self, simplex):
        return self.bits[:, [self.links.index(link) for link in combinations(sorted(simplex), 2)]].sum(axis=1)

    def active(self, simplex):
        return self.count(simplex) == self.count(simplex).max()

    def flow(self, source, target):
        return self.pi[source] @ self.q[source][:, target].sum(axis=1)

    def survival(self, simplex, time):
        on = self.active(simplex)
        entry = self.pi[~on] @ self.q[~on][:, on]
        return (entry @ scipy.linalg.expm(self.q[on][:, on] * time)).sum() / entry.sum()

    def covariance(self, link, other, lag):
        x, y = self.count(link), self.count(other)
        return (self.pi * x) @ scipy.linalg.expm(self.q * lag) @ y - (self.pi @ x) * (self.pi @ y)


def near(value):
    return pytest.approx(value, rel=1e-9, abs=1e-13)


def check_against_q(model, brute, graph, order):
    simplices = [nodes for nodes in nx.enumerate_all_cliques(graph) if len(nodes) == order + 1]
    for chosen, where in [(simplices, {"order": order}), (simplices[-1:], {"simplex": simplices[-1]})]:
        masks = [brute.active(simplex) for simplex in chosen]
        activity = np.mean([brute.pi[on].sum() for on in masks])
        ending = np.mean([brute.flow(on, ~on) for on in masks])
        assert float(theory.activity(model, **where)) == near(activity)
        assert float(theory.dissolution_rate(model, **where)) == near(ending)
        assert float(theory.formation_rate(model, **where)) == near(np.mean([brute.flow(~on, on) for on in masks]))
        assert float(theory.duration(model, **where)) == near(activity / ending)
        assert float(theory.deactivation_rate(model, **where)) == near(ending / activity)
        counts = np.mean([np.bincount(brute.count(simplex), brute.pi) for simplex in chosen], axis=0)
        assert [float(p) for p in theory.active_links(model, **where)] == near(counts)


@pytest.mark.parametrize("name", ["triangle", "K4", "K5", "uneven, with a lone link"])
def test_reference_values(reference, name):
    case = reference["pithon"]["graphs"][name]
    model = ht.Pithon(nx.Graph([tuple(link) for link in case["links"]]))
    for simplex in case["simplices"]:
        for function in (theory.activity, theory.duration):
            value = function(model.at(**PAPER), simplex["nodes"])
            assert function(model, simplex["nodes"]).xreplace(POINT) == value
            expected = simplex[function.__name__]
            if isinstance(expected, str):
                assert value == Fraction(expected)
            else:
                assert float(value) == pytest.approx(expected, rel=1e-14)


@given(st.sets(st.sampled_from(list(combinations(range(6), 2))), min_size=1, max_size=7), st.integers(0, 9))
def test_random_graphs_agree_with_q(links, tenths):
    graph = nx.Graph(sorted(links))
    model, brute = ht.Pithon(graph, alpha=0.2, tau=3, sigma=tenths / 10), Brute(graph, 0.2, 3, tenths / 10)
    for order in range(1, max(map(len, nx.find_cliques(graph)))):
        check_against_q(model, brute, graph, order)
    assert [float(p) for p in theory.stationary(model).values()] == near(brute.pi)


@pytest.mark.parametrize(
    "graph",
    [nx.windmill_graph(3, 3), nx.cycle_graph(8), nx.wheel_graph(5), nx.complete_multipartite_graph(1, 1, 3)],
)
def test_symmetric_graphs_agree_with_q(graph):
    check_against_q(ht.Pithon(graph, **PAPER), Brute(graph), graph, max(map(len, nx.find_cliques(graph))) - 1)


@pytest.mark.parametrize(
    ("graph", "coupling"),
    [(nx.complete_graph(3), None), (TAILED, None), (nx.Graph([(0, 1), (1, 2), (3, 4)]), sp.Symbol("c", positive=True))],
)
def test_the_law_solves_q_symbolically(graph, coupling):
    model = ht.Pithon(graph, coupling=coupling)
    law, q = theory.stationary(model), theory.generator(model)
    field = sp.QQ.frac_field(*q.free_symbols)
    pi = sp.Matrix([list(law.values())]).to_DM(field)
    assert (pi * q.to_DM(field)).is_zero_matrix
    assert sum(pi.to_list_flat()) == 1


@pytest.mark.parametrize("graph", [TAILED, nx.path_graph(4), nx.star_graph(4)])
def test_both_routes_give_the_same_expressions(graph):
    model = ht.Pithon(graph)
    assert theory.stationary(theory.generator(model)) == theory.stationary(model)


def test_generator_is_eq_11():
    graph = nx.Graph([*TAILED.edges, (7, 8)])
    assert np.array(theory.generator(ht.Pithon(graph, **PAPER)), float) == near(Brute(graph).q)


def test_the_triangle_and_eq_16_as_printed():
    right = alpha * (sigma + alpha * (1 - sigma)) * (sigma + 2 * alpha * (1 - sigma)) / (2 - sigma)
    assert theory.stationary(TRIANGLE)["111"] == right
    assert theory.duration(TRIANGLE, order=2) == tau / 3 / (1 - sigma)
    a, s = alpha, sigma
    below = (1 - 2 * a * s + a**2 * s) * (2 - s - 2 * a * s + a**2 * s)
    printed = [
        (1 - a) ** 3 * (1 - a * s) * (2 - s - a * s),
        (1 - a) ** 2 * a * (1 - s) * (2 - s - a * s),
        (1 - a) * a * (1 - s) * (2 * a + s - 4 * a * s + a**2 * s),
        a * (2 * a + s - 4 * a * s + a**2 * s) * (a + s - 3 * a * s + a**2 * s),
    ]
    for state, value in theory.stationary(TRIANGLE.at(coupling=(1 - alpha) / tau)).items():
        assert same(value, printed[state.count("1")] / below)
    assert not same(right, printed[3] / below)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_limits_of_the_paper(order):
    model, links = ht.Pithon(nx.complete_graph(5)), order * (order + 1) // 2
    activity, duration = theory.activity(model, order=order), theory.duration(model, order=order)
    assert (activity.xreplace({sigma: 0}), duration.xreplace({sigma: 0})) == (alpha**links, tau / links)
    assert activity.xreplace({sigma: 1}) == alpha
    assert (1 / duration).xreplace({sigma: 1}) == 0


def test_eq_9_keeps_the_link_activity():
    up, down = sp.symbols("up down", positive=True)

    def rate(link, state, active, n):
        return (1 - sigma) / [tau0, tau1][state] + sigma * [up, down][state] * abs(state - sp.Rational(active, n))

    activity = theory.activity(ht.LinkModel(nx.path_graph(3), rate), order=1)
    assert same(activity.subs(up, down), tau1 / (tau0 + tau1))
    assert not same(activity, tau1 / (tau0 + tau1))
    # Among neighbours that are active with their stationary probability, only Eq. 10 leaves a rate free of sigma.
    c = sp.Symbol("c")
    model = ht.Pithon(nx.path_graph(3), tau0=tau0, tau1=tau1, coupling=c)
    mean_rate = (1 - model.alpha) * model.flip_rate(0, 0, 0) + model.alpha * model.flip_rate(0, 0, 1)
    (choice,) = sp.solve(mean_rate.diff(sigma), c)
    assert same(choice, ht.Pithon(nx.path_graph(3), tau0=tau0, tau1=tau1).coupling)


def test_complements_stay_the_right_way_round():
    model = ht.Pithon(nx.complete_graph(4))
    results = [*theory.stationary(model).values(), theory.duration(model, order=2), *theory.generator(model).values()]
    text = " ".join(str(x) + sp.latex(x) for x in set(results))
    assert "(1 - sigma)" in text and r"\left(1 - \alpha\right)" in text
    assert not any(wrong in text for wrong in ("(sigma - 1)", "(alpha - 1)", r"(\sigma - 1\r", r"(\alpha - 1\r"))


def test_parameters_of_any_form():
    exact = theory.activity(TRIANGLE, order=2)
    for value in (0.1, 1 / 3, 1 - 1e-9, sp.sqrt(2) / 2, 1 - sp.exp(-tau)):
        result = theory.activity(TRIANGLE.at(sigma=value), order=2)
        assert not result.atoms(sp.Float)
        assert float((result - exact.subs(sigma, value)).subs({alpha: 0.3, tau: 2})) == near(0)
    by_times = theory.activity(ht.Pithon(nx.complete_graph(3), tau0=tau0, tau1=tau1), order=2)
    assert same(by_times, exact.subs(alpha, tau1 / (tau0 + tau1)))


def test_a_lone_link_ignores_sigma_and_the_coupling():
    model = ht.Pithon(nx.Graph([(0, 1), (1, 2), ("a", ("b",))]), coupling=5)
    assert theory.duration(model, ("a", ("b",))) == tau
    assert theory.duration(ht.Pithon.complete(2), order=1) == tau
    assert theory.activity(model, (0, 1)) == alpha


def test_symmetry_reaches_large_graphs():
    n = 5_000
    star = theory.duration(ht.Pithon(nx.star_graph(n)), order=1)
    agree = sigma / (n - 1 - sigma * (n - 2))  # two walkers on a star's links merge before one stops
    assert same(star, tau / (1 - sigma * agree))
    parts = nx.disjoint_union_all([TAILED] * 200 + [nx.complete_graph(3)] * 600)
    shuffled = nx.relabel_nodes(parts, dict(enumerate(np.random.default_rng(0).permutation(len(parts)).tolist())))
    expected = (theory.activity(ht.Pithon(TAILED), order=2) + 3 * theory.activity(TRIANGLE, order=2)) / 4
    assert same(theory.activity(ht.Pithon(shuffled), order=2), expected)


def test_interchangeable_parts_count_as_few():
    """Three walkers tell apart only the blades that they stand on, so ten blades and 200 need the same orbits."""
    few, many = (Orbits(ht.Pithon(nx.windmill_graph(blades, 3))) for blades in (10, 200))
    sizes = [list(map(len, orbits.levels(orbits.select(Selection(order=2)), 200))) for orbits in (few, many)]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "graph",
    [nx.windmill_graph(3, 3), nx.balanced_tree(2, 2), nx.corona_product(nx.cycle_graph(3), nx.path_graph(2))],
)
def test_orbits_are_those_of_all_automorphisms(graph):
    model = ht.Pithon(nx.convert_node_labels_to_integers(graph))
    orbits, moves = Orbits(model), list(nx.isomorphism.GraphMatcher(model.graph, model.graph).isomorphisms_iter())
    found = {
        (orbits.of_pairs(links), min(tuple(sorted(tuple(sorted(map(move.get, x))) for x in links)) for move in moves))
        for links in combinations(model.links, 3)
    }
    assert len(found) == len(dict(found)) == len({brute for _, brute in found})


@pytest.mark.parametrize("size", [3, 4, 5, 13, 10**9])
def test_one_formula_holds_for_every_n(size, every_n):
    model = ht.Pithon(nx.complete_graph(size), **PAPER) if size < 20 else ht.Pithon.complete(size, **PAPER)
    for (function, order), formula in every_n.items():
        assert formula.xreplace({N: size, **POINT}) == function(model, order=order)


@pytest.fixture(scope="module")
def every_n():
    return {(f, k): f(ht.Pithon.complete(N), order=k) for f in (theory.activity, theory.duration) for k in (1, 2)}


@pytest.mark.parametrize("size", [3, 4, 5, 6, 7, 8])
def test_the_formula_for_every_n_has_no_false_pole(size, every_n):
    for formula in every_n.values():
        for factor in sp.Mul.make_args(sp.denom(formula)):
            if factor.free_symbols == {N, sigma}:
                roots = sp.Poly(factor.subs(N, size), sigma).real_roots()
                assert not [root for root in roots if 0 <= root < 1 and root.is_Rational]


@pytest.mark.parametrize("graph", [nx.complete_graph(4), nx.lollipop_graph(3, 2), nx.Graph([(0, 1), (2, 3), (3, 4)])])
def test_covariance_against_the_matrix_exponential(graph):
    model, brute = ht.Pithon(graph), Brute(graph)
    for other in model.links:
        formula = theory.covariance(model, (0, 1), other)
        for lag in (0, 50):
            expected = brute.covariance((0, 1), other, lag)
            assert float(formula.subs({**POINT, t: lag})) == near(expected)
            assert float(theory.covariance(model.at(**PAPER), (0, 1), other, lag=lag)) == near(expected)


def test_covariance_for_every_n():
    brute = Brute(nx.complete_graph(4))
    for other in [(0, 1), (1, 2), (2, 3)]:
        formula = theory.covariance(ht.Pithon.complete(N), (0, 1), other)
        assert float(formula.subs({**POINT, N: 4, t: 40})) == near(brute.covariance((0, 1), other, 40))


@pytest.mark.parametrize(
    ("graph", "simplex"), [(TAILED, (0, 1, 2)), (nx.complete_graph(3), (0, 1)), (nx.complete_graph(4), (0, 1, 2))]
)
def test_duration_survival_against_the_matrix_exponential(graph, simplex):
    formula, brute = theory.duration_survival(ht.Pithon(graph), simplex), Brute(graph)
    for time in (0, 30, 500):
        assert float(formula.subs({**POINT, t: time})) == near(brute.survival(simplex, time))


def test_duration_survival_keeps_its_digits_with_many_phases():
    graph = nx.complete_graph(5)
    value = theory.duration_survival(ht.Pithon(graph, **PAPER), order=2, time=45)
    assert float(value) == near(Brute(graph).survival((0, 1, 2), 45))


def test_duration_survival_of_an_order_integrates_to_its_duration():
    model = ht.Pithon(nx.Graph([(0, 1), (1, 2), (3, 4)]), **PAPER)
    times = np.linspace(0, 4000, 40_001)
    area = np.trapezoid(sp.lambdify(t, theory.duration_survival(model, order=1))(times), times)
    assert area == pytest.approx(float(theory.duration(model, order=1)), rel=1e-6)


def test_eq_20_is_exact_only_without_collaboration():
    def through_window(sigma):
        brute = Brute(nx.complete_graph(3), 1e-4, 20, sigma)
        off = ~brute.active((0, 1))
        return 1 - (brute.pi[off] @ scipy.linalg.expm(20 * brute.q[off][:, off])).sum()

    model = TRIANGLE.at(alpha=1e-4, tau=20)
    value = float(theory.windowed_activity(model, resolution=20, independent=True))
    assert value == pytest.approx(through_window(0), rel=1e-9)
    assert value / through_window(0.7) == pytest.approx(1.27, abs=0.01)
    assert theory.small_alpha_windowed_activity(model, resolution=20, independent=True) == sp.Rational(2, 10**4)


def uneven(link, state, active, neighbours):
    return (1 + link[0]) / 2 if state else 0.1 + active**2 / 4


@pytest.mark.parametrize("graph", [nx.Graph([*TAILED.edges, (7, 8)]), nx.complete_graph(4)])
def test_link_model_against_q(graph):
    model, brute = ht.LinkModel(graph, uneven), Brute(graph, rate=uneven)
    check_against_q(model, brute, graph, 1)
    check_against_q(model, brute, graph, 2)
    assert [float(p) for p in theory.stationary(model).values()] == near(brute.pi)
    assert float(theory.duration_survival(model, (0, 1, 2), time=1)) == near(brute.survival((0, 1, 2), 1))
    for lag in (0, 1):
        assert float(theory.covariance(model, (0, 1), (2, 3), lag=lag)) == near(brute.covariance((0, 1), (2, 3), lag))


def test_link_model_with_the_rates_of_pithon_gives_its_formulas():
    pithon = ht.Pithon(nx.complete_graph(4))
    model = ht.LinkModel(pithon.graph, lambda link, state, active, n: pithon.flip_rate(0, state, active))
    assert theory.duration(model, order=2) == theory.duration(pithon, order=2)


def test_rates_computed_in_floats_leave_no_rounding_noise():
    def rule(tenth):
        return lambda link, on, k, n: 3 * tenth * tau if on else tenth + 7 * tenth * k / n

    floats, fractions = (ht.LinkModel(TAILED, rule(tenth)) for tenth in (0.1, sp.Rational(1, 10)))
    assert theory.activity(floats, order=2) == theory.activity(fractions, order=2)
    assert theory.stationary([[-0.3, 0.1 + 0.2], [0.7, -0.7]])[1] == sp.Rational(3, 10)


def test_repeated_decay_rates():
    def rate(link, state, active, neighbours):  # the second link only ever follows the first
        return [1, 2][state] if link == (0, 1) else [3 * active, 3 * (1 - active)][state]

    graph = nx.path_graph(3)
    formula = theory.covariance(ht.LinkModel(graph, rate), (0, 1), (1, 2))
    assert sp.degree((formula * sp.exp(3 * t)).expand(), t) == 1
    assert float(formula.subs(t, 0.4)) == near(Brute(graph, rate=rate).covariance((0, 1), (1, 2), 0.4))


def test_chains_without_a_single_law():
    voter = ht.LinkModel(nx.complete_graph(3), lambda link, state, active, n: abs(state * n - active))
    for call in (theory.stationary, lambda model: theory.activity(model, order=1)):
        with pytest.raises(ht.HypertempoError, match=r"no single stationary law.*000.*111"):
            call(voter)
    contagion = ht.LinkModel(nx.complete_graph(3), lambda link, state, active, n: 1 if state else active)
    assert theory.stationary(contagion)["000"] == 1
    with pytest.raises(ht.HypertempoError, match="never switches"):
        theory.duration(contagion, order=2)


def test_a_generator_of_the_users_own():
    law = theory.stationary([[-(0.1 + 0.2), 0.1, 0.2], [1, -1, 0], [0, 2, -2]])
    assert dict(law) == {"0": sp.Rational(5, 7), "1": sp.Rational(3, 14), "2": sp.Rational(1, 14)}
    assert law[2] == law["2"] and "3" not in law
    assert theory.stationary(np.zeros((1, 1)))[0] == 1
    for matrix, cause in [
        ([[-1, 2], [1, -2]], "transpose"),
        ([[1, -1], [1, -1]], "negative"),
        ([[0, 0]], "square"),
        ([[0, 0], [0, 0]], "no single"),
        ([["x", 0], [0, 0]], "finite real number"),
    ]:
        with pytest.raises(ht.HypertempoError, match=cause):
            theory.stationary(matrix)


def test_the_law_is_a_mapping():
    law = theory.stationary(TRIANGLE)
    assert [states for states, _ in law.groups()] == [["000"], ["001", "010", "100"], ["011", "101", "110"], ["111"]]
    assert pickle.loads(pickle.dumps(law)) == law
    assert "001 = 010 = 100: " in repr(law) and r"\pi_{111}" in law._repr_latex_()
    with pytest.raises(ht.HypertempoError, match="not a state"):
        law["11"]
