import math

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy.core.function import AppliedUndef

from hypertempo import Configuration, HiddenVariables, Hoad, HypertempoError, clocks, laws, theory
from hypertempo.core.symbols import N, T, a, h, k, m, z
from hypertempo.theory.hoad import averages

GENERIC = Hoad({m: laws.Moments()})
MEAN, SECOND = laws.Moments().moment(1), laws.Moments().moment(2)
VARIANCE = SECOND - MEAN**2
CLOCKS = ("continuous", "discrete")
c = sp.Symbol("c", positive=True)


def same(one, other):
    return sp.expand(sp.numer(sp.together(one - other))) == 0


def test_the_formulas_for_any_order():
    assert theory.expected_degree(GENERIC) == T * (a + m * MEAN)
    assert same((theory.neighbour_degree(GENERIC, asymptotic=True) - 1) / T, (m + 1) * MEAN + VARIANCE * T / k)
    uncorrelated = (m + 1) * MEAN / (m * (SECOND + m * (m + 2) * MEAN**2))
    assert same(theory.percolation_time(GENERIC, correlated=False), uncorrelated)
    correlated = 2 / (m * ((m + 1) * MEAN + sp.sqrt((m + 1) ** 2 * MEAN**2 + 4 * VARIANCE)))
    assert same(1 / theory.percolation_time(GENERIC), 1 / correlated)


def test_order_one_is_the_activity_driven_network():
    model = GENERIC.at(m=1)
    assert same(1 / theory.percolation_time(model).expand(), MEAN + sp.sqrt(SECOND))
    assert same(theory.percolation_time(model, correlated=False), 2 * MEAN / (SECOND + 3 * MEAN**2))
    assert theory.degree_distribution(model, asymptotic=True) == sp.Function("rho")(k / T - MEAN) / T
    assert same(theory.neighbour_degree(model, asymptotic=True), 1 + 2 * MEAN * T + VARIANCE * T**2 / k)


@pytest.mark.parametrize("order", [1, 2, 5, m])
def test_the_kernel_gives_the_hoad_formulas(order):
    model = Hoad({order: laws.Moments()})
    static = model.hidden_variables()
    assert same(theory.hidden_neighbour_degree(static, a), theory.hidden_neighbour_degree(model))
    assert same(theory.branching_ratio(static, correlated=False), T / theory.percolation_time(model, correlated=False))
    point = {MEAN: 0.3, SECOND: 0.2, T: 7, m: 3}
    ratio = theory.branching_ratio(static) * theory.percolation_time(model) / T
    assert float(ratio.subs(point)) == pytest.approx(1)


@pytest.mark.parametrize("clock", CLOCKS)
def test_several_orders_follow_from_the_branching_matrix(clock):
    model = Hoad({2: laws.Moments(), m: laws.Moments(name="b")}, clock=clock, covariances={(2, m): c})
    gap = sp.eye(3) - theory.branching_matrix(model)
    assert same(gap.det(method="berkowitz"), 1 / theory.mean_component_size(model))
    model = model.at(m=3, mean_a=0.1, mean_a2=0.03, mean_b=0.05, mean_b2=0.01, c=0.004)
    critical = theory.percolation_time(model)
    gap = sp.eye(3) - theory.branching_matrix(model)
    assert float(gap.det().subs(T, critical)) == pytest.approx(0, abs=1e-12)
    assert float(theory.branching_ratio(model).subs(T, critical)) == pytest.approx(1)
    assert same(gap.solve(sp.ones(3, 1))[0], theory.mean_component_size(model))


@pytest.mark.parametrize("clock", CLOCKS)
def test_linearising_the_giant_component_gives_the_branching_matrix(clock):
    model = Hoad({1: laws.Discrete([0.1, 0.3]), 3: laws.Discrete([0, 0.2], [3, 1])}, clock=clock)
    equations = theory.giant_component_equations(model)
    unknowns = [equation.lhs for equation in equations]
    jacobian = sp.Matrix([equation.rhs for equation in equations]).jacobian(unknowns).subs(dict.fromkeys(unknowns, 1))
    assert (jacobian - theory.branching_matrix(model)).expand() == sp.zeros(3)


@pytest.mark.parametrize("clock", CLOCKS)
def test_moments_and_propagator_follow_from_the_generating_function(clock):
    model = GENERIC.at(clock=clock)
    generating = theory.propagator_generating_function(model)
    first, second = (averages.average(generating.diff(z, n).subs(z, 1).expand(), laws.Moments(), a) for n in (1, 2))
    assert same(theory.degree_moment(model, 2), first + second)
    assert same(sp.cancel(m * second / first).subs(T, theory.percolation_time(model, correlated=False)), 1)
    point = {a: 0.3, MEAN: 0.2, m: 2, T: 2}
    expected = generating.diff(z, 3).subs(z, 0).subs(point) / 6
    assert float(theory.propagator(model, k=3).subs(point).doit()) == pytest.approx(float(expected))


def test_the_product_kernel_for_any_order():
    model = HiddenVariables.product(m, laws.Moments(), c * sp.factorial(m) / N**m)
    assert theory.expected_degree(model) == c * h * MEAN**m
    assert same(theory.branching_ratio(model), m * c * SECOND * MEAN ** (m - 1))
    assert same(theory.branching_ratio(model), theory.branching_ratio(model, correlated=False))
    assert same(theory.neighbour_degree(model), 1 + c * SECOND * MEAN ** (m - 1))


def test_the_uniform_hypergraph_is_binomial_and_in_the_limit_poisson():
    assert theory.degree_distribution(HiddenVariables.uniform(2, 0.5, 5), k=2) == sp.Rational(15, 64)
    large = HiddenVariables.uniform(2, 2 * c / N**2)
    assert theory.degree_distribution(large) == c**k * sp.exp(-c) / sp.factorial(k)
    assert theory.branching_ratio(large) == 2 * c
    general = theory.propagator_generating_function(large, z=0.5).evalf(subs={N: 10**4, c: 3})
    assert math.log(general) == pytest.approx(-1.5)
    two_classes = HiddenVariables.product(2, laws.Discrete([0, 2]), 2 / N**2, 10**6)
    general = theory.propagator_generating_function(two_classes, 1, asymptotic=True).subs(z, sp.Rational(1, 2))
    assert math.log(general) == pytest.approx(-0.5, rel=1e-5)
    huge = HiddenVariables.uniform(5, 1 / sp.binomial(10**5 - 1, 5), 10**5)
    assert float(theory.degree_distribution(huge, k=2)) == pytest.approx(math.exp(-1) / 2)


def test_integrals_are_closed_where_they_can_be():
    threshold = HiddenVariables(1, laws.Exponential(1), lambda x, y: sp.Piecewise((c / N, x + y > 3), (0, True)))
    assert [theory.expected_degree(threshold, value) for value in (1, 4)] == [c * sp.exp(-2), c]
    factorised = HiddenVariables(3, laws.Exponential(1), lambda *x: c * sp.exp(-sum(x)) / N**3)
    assert theory.branching_ratio(factorised) == c / 24


def test_an_unbounded_integral_is_not_taken_for_an_infinite_one():
    model = HiddenVariables(1, laws.Moments(), lambda x, y: sp.sqrt(x * y) / N)
    for correlated in (True, False):
        assert theory.branching_ratio(model, correlated=correlated) == MEAN


def test_a_hard_integral_is_left_as_it_is():
    model = HiddenVariables(1, laws.LogNormal(0, 1), lambda x, y: 1 / (1 + sp.exp(-x * y) * sp.sqrt(1 + x + y)) / N)
    degree = theory.expected_degree(model)
    assert degree.has(sp.Integral)
    assert degree.free_symbols == {h}
    assert theory.hidden_neighbour_degree(model).free_symbols == {h}


def test_an_infinite_second_moment_percolates_at_once():
    for exponent in (1.5, 2.5, 3):
        model = Hoad({3: laws.PowerLaw(exponent, 0.01, math.inf)})
        with pytest.warns(UserWarning, match="second moment"):
            assert theory.percolation_time(model) == 0
        assert theory.first_order_ratio(model) == sp.Rational(1, 2)
    model = Hoad({3: laws.PowerLaw(c, 0.01, math.inf)})
    time, ratio = theory.percolation_time(model), theory.first_order_ratio(model)
    assert [(time.subs(c, x), ratio.subs(c, x)) for x in (1.5, 2, 3)] == [(0, sp.Rational(1, 2))] * 3
    assert float(time.subs(c, 4)) == pytest.approx(float(theory.percolation_time(model.at(c=4))))
    assert float(ratio.subs(c, 4)) == pytest.approx(float(theory.first_order_ratio(model.at(c=4))))


def test_the_first_order_ratio_falls_from_one_to_its_limit():
    ratios = [float(theory.first_order_ratio(Hoad({5: laws.Moments([1, second])}))) for second in (1, 2, 100, 1e14)]
    assert ratios == sorted(ratios, reverse=True)
    assert (ratios[0], ratios[-1]) == pytest.approx((1, 1 / 3), rel=1e-5)


def test_thresholds_from_degrees():
    assert theory.degree_branching_ratio(c**k * sp.exp(-c) / sp.factorial(k), m) == m * c
    uncorrelated = {degree: {2: sp.Rational(1, 4), 6: sp.Rational(3, 4)} for degree in (2, 6)}
    assert (
        theory.conditional_branching_ratio(uncorrelated, m) == theory.degree_branching_ratio({2: 1, 6: 1}, m) == 4 * m
    )


def test_formulas_have_the_form_that_one_would_print():
    assert theory.percolation_time(GENERIC.at(m=1)) == 1 / (MEAN + sp.sqrt(SECOND))
    assert theory.percolation_time(Hoad({m: a}), correlated=False) == 1 / (a * m * (m + 1))
    assert sp.denom(theory.first_order_ratio(GENERIC)) == (m + 1) * (MEAN + sp.sqrt(SECOND))
    assert not theory.neighbour_degree(Hoad({m: laws.Exponential(c)})).has(sp.factorial)
    least = HiddenVariables(1, laws.Uniform(), lambda x, y: sp.Min(x, y) / N)
    assert same(theory.expected_degree(least), h - h**2 / 2)
    assert theory.expected_degree(least, 2) == sp.S.Half


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_first_order_ratio_is_that_of_the_two_times(clock):
    model = Hoad({3: laws.Uniform(0.1, 0.6)}, clock=clock)
    ratio = theory.percolation_time(model.first_order()) / theory.percolation_time(model)
    assert float(theory.first_order_ratio(model)) == pytest.approx(float(ratio), rel=1e-13)


def test_the_general_generating_function_takes_a_huge_exact_size():
    general = theory.propagator_generating_function(HiddenVariables.uniform(2, 6 / N**2))
    assert float(general.subs({N: 10**12, z: sp.S.Half})) == pytest.approx(math.exp(-1.5), rel=1e-13)
    assert sp.lambdify((N, z), general)(1e12, 0.5) == pytest.approx(math.exp(-1.5), rel=1e-13)
    assert general.diff(z).subs(z, 1) == 3


def test_floats_leave_no_noise():
    assert theory.percolation_time(Hoad({2: 0.1})) == sp.Rational(5, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.percolation_time(HiddenVariables.uniform(1, 0.1)), "branching_ratio"),
        (lambda: theory.expected_degree(3), "ht.Hoad model or"),
        (lambda: theory.expected_degree(HiddenVariables.uniform(1, 0.1), t=1), "static"),
        (lambda: theory.expected_degree(Hoad({1: 1, 2: 1})), "Choose order"),
        (lambda: theory.expected_degree(Hoad({1: 1}), t=-1), "at least 0"),
        (lambda: theory.expected_degree(Hoad({1: 1}, clock="discrete"), t=1.5), "whole number"),
        (lambda: theory.expected_degree(Hoad({1: laws.PowerLaw(2, 1, math.inf)})), "infinite mean"),
        (lambda: theory.degree_distribution(Hoad({1: 1}), asymptotic=True), "density"),
        (lambda: theory.degree_distribution(Hoad({1: 1}), k=10**7), "numerics"),
        (lambda: theory.neighbour_degree(Hoad({1: 1}), k=0), "at least 1"),
        (lambda: theory.mean_component_size(Hoad({1: 1}), t=1), "before the percolation time"),
        (lambda: theory.branching_ratio(HiddenVariables(1, laws.Uniform(), lambda x, y: sp.Min(x, y))), "numerics"),
        (lambda: theory.degree_branching_ratio([0.2, 0.8], 1), "enumerate"),
        (lambda: theory.conditional_branching_ratio({1: {2: 1}}, 1), "no row"),
        (lambda: theory.conditional_branching_ratio({2: {2: 0.5}}, 1), "sum to 1"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(HypertempoError, match=message):
        call()


def test_a_sum_whose_first_terms_are_tiny():
    model = Hoad({2: np.repeat([0.002, 0.2], [49, 1])}, clock="discrete")
    fired = np.arange(48)
    truth = stats.binom.pmf(fired, 224, 0.2) @ stats.poisson.pmf(47 - fired, 2 * 224 * 0.298 / 50)
    assert float(theory.propagator(model, 0.2, k=47, t=224)) == pytest.approx(truth)
    assert float(theory.propagator(model, 0.2).subs({k: 47, T: 224})) == pytest.approx(truth)
    assert float(theory.degree_distribution(model, k=47, t=224)) == pytest.approx(truth / 50)


def test_a_total_degree_whose_first_terms_are_tiny():
    model = Hoad({1: 0.9, 2: 0.9}, clock="discrete")
    fired = np.arange(41)
    truth = stats.binom.pmf(fired, 40, 0.9) @ stats.poisson.pmf(90 - fired, 54)
    assert float(theory.degree_distribution(model, k=90, t=20)) == pytest.approx(truth)


def test_neighbours_of_a_law_with_no_variance():
    assert theory.neighbour_degree(Hoad({2: laws.PowerLaw(2.5, 1, sp.oo)})) == sp.oo


def test_an_average_over_too_many_members_is_refused():
    with pytest.raises(HypertempoError, match="sparse=True"):
        theory.propagator_generating_function(HiddenVariables.additive(60, laws.Exponential(1), 1 / N**60))


@pytest.mark.parametrize("start", ["fresh", "equilibrium"])
def test_renewal_degrees_under_a_law_hold_no_stray_index(start):
    clock = clocks.Renewal.gamma(0.25, start)
    assert theory.degree_distribution(Hoad({2: laws.Uniform(0, 1)}, clock=clock)).free_symbols == {k, T}
    memoryless = Hoad({2: 0.5}, clock=clocks.Renewal.gamma(1, start))
    found = [float(theory.degree_distribution(memoryless, t=2).subs(k, degree)) for degree in range(4)]
    assert found == pytest.approx(stats.poisson.pmf(range(4), 3))


def test_each_unknown_law_has_a_density_of_its_own():
    def densities(formula):
        return {f.name for f in formula.atoms(AppliedUndef)}

    one, other = laws.Moments(), laws.Moments(name="c")
    assert densities(theory.degree_distribution(Hoad({2: one}, attractiveness=other))) == {"rho", "rho_b"}
    assert densities(theory.degree_distribution(Hoad({1: one, 2: other}))) == {"rho_1", "rho_2"}
    bursty = Hoad({1: one, 2: other}, clock=clocks.Renewal.gamma(0.5))
    assert densities(theory.branching_matrix(bursty)) == {"rho_1", "rho_2"}
    rows = laws.Joint([(0, one), (1, one)], weights=[1, 1])
    vectors = HiddenVariables(1, rows, lambda x, y: sp.tanh(x.b) * sp.tanh(y.b) / N)
    assert densities(theory.expected_degree(vectors)) == {"rho_b1", "rho_b2"}


def test_the_degrees_of_a_configuration_model():
    model = Configuration({1: 3, 4: 1}, {2: 1, 4: 1})
    assert [theory.degree_distribution(model, k=degree) * 4 for degree in (1, 2, 4)] == [3, 0, 1]
    assert theory.degree_distribution(model).subs(k, 4) == sp.Rational(1, 4)
    assert (theory.degree_moment(model) * 4, theory.degree_moment(model, 2) * 4) == (7, 19)
    # Two stubs in three are in a group of 4, and 4 in 7 belong to a node of degree 4.
    assert (theory.distinct_neighbours(model), theory.branching_ratio(model)) == (sp.Rational(49, 12), 4)
    poisson = Configuration(stats.poisson(3), 2)
    assert float(theory.degree_distribution(poisson, k=2)) == pytest.approx(stats.poisson.pmf(2, 3))
    assert float(theory.branching_ratio(poisson)) == pytest.approx(3)


def test_a_covariance_gives_the_total_degree_of_arrays_with_those_moments():
    one, two = np.array([1, 1, 4]), np.array([0, 1, 5])
    moments = {1: laws.Moments([2, 6]), 2: laws.Moments([2, sp.Rational(26, 3)])}
    stated = Hoad(moments, covariances={(1, 2): 3})
    mean = one + two + 2 + 2 * 2
    for model in (stated, Hoad({1: one, 2: two})):
        assert float(theory.degree_moment(model, 2, t=1)) == pytest.approx(np.mean(mean**2 + mean))


@pytest.mark.parametrize("clock", CLOCKS)
def test_removal_thins_the_branching_matrix(clock):
    model = Hoad({1: [0.1, 0.3, 0.2], 2: [0.2, 0.1, 0]}, clock=clock, attractiveness=[1, 2, 6])
    kept = 0.5 * 0.4
    steps = np.linalg.solve(np.eye(3) - kept * np.array(theory.branching_matrix(model, t=2), float), np.ones(3))
    first = 2 * np.array([0.2 + 4 * 0.1, 0.2, 2 * 0.1])
    found = theory.mean_component_size(model, t=2, keep_nodes=0.5, keep_groups=0.4)
    assert float(found) == pytest.approx(1 + kept * first @ steps)


def test_a_share_kept_may_have_the_name_of_an_unknown():
    u = sp.Symbol("u", positive=True)
    (first, _) = theory.giant_component_equations(Configuration(3, 2), keep_nodes=u)
    assert str(first) == "Eq(uprime, u*v**3 - u + 1)"


def test_a_renewal_sum_under_an_unbounded_law_can_be_printed():
    model = Hoad({2: laws.Exponential(0.1)}, clock=clocks.Renewal.gamma(2))
    series = "Sum(lowergamma(2*i, 20*a)/gamma(2*i), (i, 1, oo))"
    assert str(theory.degree_moment(model, t=10)) == f"3*Integral(10*exp(-10*a)*{series}, (a, 0, oo))"


def test_nodes_that_never_fire_do_not_branch():
    silent = Hoad({2: 0})
    assert (theory.branching_ratio(silent), theory.branching_ratio(silent, correlated=False)) == (0, 0)
    assert theory.mean_component_size(silent) == 1
