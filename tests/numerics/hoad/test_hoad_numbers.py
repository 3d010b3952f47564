import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hypertempo import HiddenVariables, Hoad, HypertempoError, laws, numerics, theory

TWO_CLASSES = laws.Discrete([0.002, 0.2], [0.98, 0.02])
POWER_LAW = laws.PowerLaw(2.25, 1e-3, 1)
CLOCKS = ("continuous", "discrete")


@pytest.mark.parametrize(("clock", "time", "giant"), [("continuous", 5.391, 0.2416), ("discrete", 5.677, 0.2420)])
def test_known_figures(clock, time, giant):
    assert numerics.percolation_time(Hoad({4: TWO_CLASSES}, clock=clock)).value == pytest.approx(time, abs=5e-4)
    assert numerics.giant_component(Hoad({2: TWO_CLASSES}, clock=clock), t=26).value == pytest.approx(giant, abs=5e-5)


@pytest.mark.parametrize(
    ("k", "t"), [(0, 10**4), (90, 10**4), (5000, 10**4), (10**4, 10**4), (30_000, 10**4), (5000, 1)]
)
def test_a_power_law_degree_distribution_matches_mpmath(k, t):
    with mpmath.workdps(25):
        low, shift = mpmath.mpf("0.001"), 2 * mpmath.mpf(POWER_LAW.moment(1).evalf(30))
        peak = min(max(k / mpmath.mpf(t) - shift, low), 1)

        def log_integrand(a):
            return k * mpmath.log(t * (a + shift)) - t * (a + shift) - 2.25 * mpmath.log(a)

        ends = sorted({min(max(peak + sign * 2.0**-i, low), 1) for i in range(18) for sign in (-1, 1)})
        top = log_integrand(peak)
        area = mpmath.quad(lambda a: mpmath.exp(log_integrand(a) - top), ends, method="gauss-legendre")
        expected = float(top + mpmath.log(area * 1.25 / (low**-1.25 - 1)) - mpmath.loggamma(k + 1))
    found = numerics.log_degree_distribution(Hoad({2: POWER_LAW}), k=k, t=t)
    assert abs(found.value - expected) <= found.error < 1e-8


@pytest.mark.parametrize(
    ("law", "clock"),
    [
        (laws.Uniform(0.01, 0.1), "continuous"),
        (laws.Exponential(0.02), "continuous"),
        *((laws.Discrete([0, 0.05, 1], [5, 4, 1]), clock) for clock in CLOCKS),
    ],
    ids=str,
)
def test_numbers_match_the_closed_forms(law, clock):
    model = Hoad({2: law}, clock=clock)
    for name in ("degree_distribution", "neighbour_degree"):
        formulas = [float(getattr(theory, name)(model, k=k, t=20).doit().evalf()) for k in (30, 1, 7)]
        assert getattr(numerics, name)(model, k=[30, 1, 7], t=20).value == pytest.approx(formulas, rel=1e-9)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(
    "law", [POWER_LAW, laws.LogNormal(-6, 0.5), stats.beta(0.5, 3), POWER_LAW.sample(20_000, 0)], ids=range(4)
)
def test_degrees_obey_the_sum_rules(law, clock):
    model = Hoad({3: law}, clock=clock)
    share = numerics.degree_distribution(model, t=300).value
    k, second = np.arange(len(share)), numerics.degree_moment(model, 2, t=300).value
    assert share.sum() == pytest.approx(1, abs=2e-9)
    assert share @ k**2 == pytest.approx(second, rel=1e-6)
    neighbours = numerics.neighbour_degree(model, t=300).value
    assert np.isnan(neighbours[0])
    assert (share * k)[1:] @ neighbours[1:] == pytest.approx(second, rel=1e-6)  # each node is a neighbour k times


def test_a_long_array_keeps_every_tail_of_the_degree_distribution():
    activities, k = POWER_LAW.sample(30_000, 1), np.array([0, 20, 400, 3000])
    logs = stats.poisson.logpmf(k[:, None], 1000 * (activities + 2 * activities.mean()))
    expected = np.logaddexp.reduce(logs, axis=1) - math.log(len(activities))
    assert numerics.log_degree_distribution(Hoad({2: activities}), k=k, t=1000).value == pytest.approx(
        expected, abs=1e-8
    )


def test_the_asymptotic_forms_are_approached():
    model = Hoad({2: POWER_LAW})
    for name in ("degree_distribution", "neighbour_degree"):
        gaps = [
            float(getattr(theory, name)(model, k=t // 20, t=t, asymptotic=True))
            / getattr(numerics, name)(model, k=t // 20, t=t).value
            - 1
            for t in (2000, 20_000, 200_000)
        ]
        assert abs(gaps[2]) < abs(gaps[1]) / 8 < abs(gaps[0]) / 64


@pytest.mark.parametrize("clock", CLOCKS)
def test_components_solve_the_equations_of_several_orders(clock):
    model = Hoad({1: laws.Discrete([0.01, 0.1]), 3: TWO_CLASSES}, clock=clock)
    equations = theory.giant_component_equations(model, t=8)
    unknowns, sides = [x.lhs for x in equations], sp.Matrix([x.rhs for x in equations])
    step, point = sp.lambdify([unknowns], sides), np.zeros(3)
    for _ in range(500):
        point = step(point).ravel()
    size = np.linalg.solve(np.eye(3) - sp.lambdify([unknowns], sides.jacobian(unknowns))(point), point)[0] / point[0]
    arrays = np.array(list(itertools.product([0.01, 0.1], [0.2] + [0.002] * 49))).T
    for same in (model, Hoad({1: arrays[0], 3: arrays[1]}, clock=clock)):
        assert numerics.giant_component(same, t=8).value == pytest.approx(1 - point[0], rel=1e-10)
        assert numerics.mean_component_size(same, t=8).value == pytest.approx(size, rel=1e-10)


def test_equal_activities_at_order_one_give_a_random_graph():
    times = np.array([30, 1 + 1e-6, 2, 1.001])
    giant = numerics.giant_component(Hoad({1: 0.5}), t=times).value
    assert -np.log1p(-giant[1:]) / giant[1:] == pytest.approx(times[1:], rel=1e-13)
    assert 1 - giant[0] == pytest.approx(math.exp(-30), rel=1e-2)
    size = numerics.mean_component_size(Hoad({1: 0.5}), t=times).value
    assert size == pytest.approx(1 / (1 - times * (1 - giant)), rel=1e-3)


@given(st.lists(st.floats(1e-3, 1e3), min_size=6, max_size=9), st.integers(1, 5))
def test_the_giant_component_starts_at_the_percolation_time(activities, order):
    model = Hoad({order: activities, 6 - order: activities[::-1]})
    times = numerics.percolation_time(model).value * np.array([0, 0.999, 1.001, 1.002, 3, 1e9])
    giant = numerics.giant_component(model, t=times).value
    assert giant[0] == giant[1] == 0 < giant[2] < giant[3] < giant[4] < giant[5] == 1
    assert giant[3] / giant[2] == pytest.approx(2, rel=0.02)


def test_correlation_across_orders_brings_percolation_forward():
    hubs = np.repeat([0.002, 0.2], [49, 1])
    together, apart = (numerics.percolation_time(Hoad({1: hubs, 2: other})).value for other in (hubs, hubs[::-1]))
    assert together < numerics.percolation_time(Hoad({1: TWO_CLASSES, 2: TWO_CLASSES})).value < apart


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_uncorrelated_time_of_several_orders(clock):
    model = Hoad({2: TWO_CLASSES, 3: 0}, clock=clock)
    alone = numerics.percolation_time(model, order=2, correlated=False).value
    assert numerics.percolation_time(model, correlated=False).value == pytest.approx(alone)
    equal = Hoad({1: 0.001, 3: 0.002})  # nothing is correlated
    assert numerics.percolation_time(equal, correlated=False).value == pytest.approx(1 / 0.026)


def test_extreme_laws():
    heavy = Hoad({2: laws.PowerLaw(2.5, 1e-3, math.inf)})
    assert numerics.percolation_time(heavy).value == 0
    assert "second moment" in numerics.percolation_time(heavy).method
    early = numerics.giant_component(heavy, t=[1e-4, 2e-4]).value
    assert early[1] / early[0] == pytest.approx(2**3, rel=1e-3)  # S grows as T**((exponent - 1) / (3 - exponent))
    assert numerics.neighbour_degree(heavy, k=1, t=1).value == math.inf
    assert numerics.neighbour_degree(heavy.at(n=10**6).hidden_variables(1), k=1).value == math.inf
    silent = Hoad({2: 0})
    assert numerics.percolation_time(silent).value == math.inf
    assert numerics.giant_component(silent, t=5).value == 0
    assert numerics.degree_distribution(silent, k=[0, 1], t=5).value.tolist() == [1, 0]
    assert numerics.giant_component(Hoad({2: 1}, clock="discrete"), t=1).value == 1


def test_hoad_is_not_correlated_through_degrees_alone():
    model, (values, weights) = Hoad({2: TWO_CLASSES}), TWO_CLASSES.atoms
    t, k = numerics.percolation_time(model).value, np.arange(1, 40)
    others = np.array([numerics.propagator(model, a, k=k - 1, t=t).value for a in values]) * weights[:, None]
    joint = others.T @ (values[:, None] + values + values @ weights) @ others
    conditional = {degree: dict(zip(k, row / row.sum(), strict=True)) for degree, row in zip(k, joint, strict=True)}
    assert 0.9 < numerics.conditional_branching_ratio(conditional, 2).value < 0.96


@pytest.mark.parametrize("order", [2, 3])
def test_any_kernel_matches_a_sum_over_all_members(order):
    law, n = laws.Discrete([0.2, 1, 3], [5, 3, 2]), 1000
    model = HiddenVariables(order, law, lambda *x: sp.tanh(sp.Mul(*x)) * 10 / n**order, n)
    values, weights = law.atoms
    p = np.tanh(math.prod(np.ix_(*[values] * (order + 1)))) * 10 / n**order
    pairs, logs, count = p, np.log1p(-0.5 * p), math.comb(n - 1, order)
    for _ in range(order - 1):
        pairs, logs = pairs @ weights, logs @ weights
    mean = count * pairs @ weights
    neighbours = count * pairs @ (weights * mean) / mean
    chance = stats.poisson.pmf(3, mean) * weights
    for found, expected in [
        (numerics.expected_degree(model, values), mean),
        (numerics.hidden_neighbour_degree(model, values), neighbours),
        (numerics.propagator(model, 1, k=3), chance[1] / weights[1]),
        (numerics.propagator_generating_function(model, values, z=0.5), np.exp(count * logs @ weights)),
        (numerics.propagator_generating_function(model, values, z=0.5, sparse=True), np.exp(-mean / 2)),
        (numerics.degree_distribution(model, k=3), chance.sum()),
        (numerics.degree_moment(model, 2), weights @ (mean + mean**2)),
        (numerics.neighbour_degree(model, k=3), 1 + chance @ neighbours / chance.sum()),
        (numerics.branching_ratio(model), order * np.linalg.eigvals(count * pairs * weights).real.max()),
        (numerics.branching_ratio(model, correlated=False), order * (weights @ mean**2) / (weights @ mean)),
    ]:
        assert found.value == pytest.approx(expected, rel=1e-10)
    if order < 3:
        limit = theory.neighbour_degree(model, k=3, sparse=True)
        assert float(limit) == pytest.approx(1 + chance @ neighbours / chance.sum())


@pytest.mark.parametrize(
    ("order", "law", "kernel", "mean"),
    [
        (1, laws.Exponential(1), lambda x, y: sp.Piecewise((1, x + y > 3), (0, True)), 4 * math.exp(-3)),
        (1, stats.norm(), lambda x, y: sp.exp(-((x - y) ** 2)), 5**-0.5),
        (2, laws.Uniform(), sp.Min, 1 / 4),
        (5, laws.Exponential(1), lambda *x: sp.exp(-sum(x)), 2**-6),
    ],
)
def test_the_error_covers_the_truth_for_steps_kinks_and_high_orders(order, law, kernel, mean):
    model = HiddenVariables(order, law, lambda *x: kernel(*x) / math.comb(99, order), 100)
    found = numerics.degree_moment(model)
    assert abs(found.value - mean) <= found.error < 0.02 * mean


@pytest.mark.parametrize(("order", "calls", "method"), [(6, 10**7, "closed form"), (20, 100, "quadrature")])
def test_a_polynomial_too_long_for_moments_is_summed(monkeypatch, order, calls, method):
    monkeypatch.setattr("hypertempo.theory.hoad.sizes.ALLOWED_NODES", calls)
    scale = 10**6 * math.comb(99, order)
    found = numerics.degree_moment(HiddenVariables(order, laws.Discrete([0, 1]), lambda *x: sum(x) ** 4 / scale, 100))
    assert found.value == pytest.approx(stats.binom(order + 1, 0.5).expect(lambda s: s**4) / 1e6)
    assert found.method == method


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: numerics.degree_distribution(Hoad({1: 1})), "integration time"),
        (lambda: numerics.degree_distribution(Hoad({1: 1}), t=1, k=[1.5]), "whole numbers"),
        (lambda: numerics.degree_distribution(Hoad({1: 1}), t=1e9), "limit"),
        (lambda: numerics.degree_distribution(Hoad({1: laws.Moments([1, 2])}), t=1), "Moments alone"),
        (lambda: numerics.degree_moment(Hoad({1: laws.Moments([1, 2])}), 3, t=1), "more moments"),
        (lambda: numerics.percolation_time(Hoad({1: laws.Moments()})), "symbolic in mean_a"),
        (lambda: numerics.percolation_time(Hoad({1: 1}), order=2), "Choose order"),
        (lambda: numerics.giant_component(Hoad({1: 1}), t=[1, -1]), "at least 0"),
        (lambda: numerics.giant_component(Hoad({1: 1}), t=math.nan), "finite"),
        (lambda: numerics.giant_component(Hoad({1: 1}, clock="discrete"), t=[1, 2.5]), "whole number"),
        (lambda: numerics.expected_degree(Hoad({1: 1}), -1, t=1), "negative"),
        (lambda: numerics.branching_ratio(HiddenVariables.product(1, laws.Uniform(0, 9), 1, 10)), "exceeds 1"),
        (lambda: numerics.branching_ratio(HiddenVariables.product(1, laws.Uniform(-1, 1), 1, 10)), "takes the value"),
        (
            lambda: numerics.branching_ratio(HiddenVariables(70, laws.Uniform(), lambda *x: sp.tanh(sum(x)), 100)),
            "limit",
        ),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(HypertempoError, match=message):
        call()
