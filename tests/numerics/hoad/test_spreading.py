"""The formulas and numbers of spreading, against values found without them."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.optimize import brentq, fsolve

import hypertempo as ht
from hypertempo import numerics, sim, theory

CLASSES = ht.laws.Discrete([0.05, 0.5], [0.9, 0.1])
SIR, SIS = ht.Contagion(0.3, 0.1), ht.Contagion(0.3, 0.1, "sis")


def by_groups(mu, *chances):
    return ht.Contagion(mu=mu, kind="sis", rule=lambda infectious, size: chances[infectious - 1])


def test_reference_values():
    model = ht.Hoad({2: CLASSES})
    assert 0.1 * float(theory.epidemic_threshold(model)) == pytest.approx(0.147582, abs=5e-7)
    assert numerics.outbreak_size(model, SIR, infected=1e-3).value == pytest.approx(0.67178, abs=5e-6)


def test_pairs_of_equal_activity_give_the_textbook_curves():
    model, t = ht.Hoad({1: 0.5}), np.array([30, 0, 5, 30, 200])
    size = brentq(lambda x: 1 - 0.99 * np.exp(-3 * x) - x, 0, 1)
    found = numerics.outbreak_size(model, SIR, infected=0.01)
    assert abs(found.value - size) < found.error < 2e-6
    found = numerics.prevalence(model, SIS, t=t, infected=0.01)
    assert (np.abs(found.value - 1 / (1.5 + 98.5 * np.exp(-0.2 * t))) < found.error).all()
    assert numerics.outbreak_size(model, ht.Contagion(0.3), t=20).value == pytest.approx(1 / (1 + 999 * np.exp(-6)))


@pytest.mark.parametrize(
    ("law", "same"),
    [(ht.laws.Exponential(0.3), stats.expon(0, 0.3)), (ht.laws.PowerLaw(2.5, 0.1, np.inf), stats.pareto(1.5, 0, 0.1))],
)
def test_errors_hold_for_continuous_laws(law, same):
    """At m = 1 the hazard is linear, so the integrals x and y of rho and theta fix the final size."""

    def reached(a, x, y):
        return 1 - 0.999 * np.exp(-3 * (a * x + 0.3 * y))

    def gaps(p):
        return p - [same.expect(lambda a: reached(a, *p)), 1 - same.expect(lambda a: a * (1 - reached(a, *p))) / 0.3]

    found = numerics.outbreak_size(ht.Hoad({1: law}), SIR)
    assert abs(found.value - fsolve(gaps, [0.6, 0.8])[0]) < found.error < 2e-5


def test_the_endemic_state_begins_at_the_threshold_and_is_where_the_course_ends():
    a = np.tile([0.02, 0.1, 0.5], 2)
    model = ht.Hoad({1: a, 2: ht.laws.Exponential(0.02), 3: a[::-1] / 2, 4: 0})
    critical = 0.1 * float(theory.epidemic_threshold(model))
    below, above = (numerics.endemic_state(model, ht.Contagion(x * critical, 0.1, "sis")) for x in (0.999, 1.001))
    assert below.upper.value == 0 < above.lower.value < 0.002
    state = numerics.endemic_state(model, SIS)
    assert state.lower.value == state.upper.value == pytest.approx(numerics.prevalence(model, SIS, t=2000).value)
    assert np.isnan(state.unstable.value)


def test_attractiveness_and_two_orders_against_simulation():
    a, b = (np.repeat(x, [30_000, 15_000, 5000]) for x in ([0.01, 0.02, 0.2], [1, 4, 0.5]))
    assert float(theory.epidemic_threshold(ht.Hoad({2: a}, attractiveness=b))) == pytest.approx(3.611489)
    model = ht.Hoad({1: a[::-1] / 2, 2: a}, attractiveness=b)
    critical = 0.1 * float(theory.epidemic_threshold(model))
    below, above = (numerics.endemic_state(model, ht.Contagion(x * critical, 0.1, "sis")) for x in (0.999, 1.001))
    assert below.upper.value == 0 < above.lower.value < 0.002
    record, sir, sis = sim.simulate(model, 250, seed=0), ht.Contagion(0.7, 0.1), ht.Contagion(0.7, 0.1, "sis")
    size = sim.spread(record, sir, infected=0.01, runs=3, seed=0).final_size
    assert size.value == pytest.approx(numerics.outbreak_size(model, sir, infected=0.01).value, rel=0.015)
    late = sim.spread(record, sis, infected=0.5, runs=1, t=range(100, 250), seed=0).infectious.mean()
    assert late == pytest.approx(numerics.endemic_state(model, sis).upper.value, rel=0.015)


def test_the_linearised_equations_have_the_threshold_of_the_branching_matrix():
    model, beta = ht.Hoad({2: CLASSES}, attractiveness=ht.laws.Exponential(1)), sp.Symbol("beta")
    hazard, _, _, rho, theta, *_ = theory.epidemic_equations(model, ht.Contagion(beta, 1))
    shares = rho.lhs, theta.lhs
    slopes = [hazard.rhs.diff(x).subs(dict.fromkeys(shares, 0)) / beta for x in shares]
    a = sp.Symbol("a_2", nonnegative=True)

    def mean(x):
        terms = sp.Poly(x, a, ht.symbols.b).terms()
        return float(sum(c * CLASSES.moment(i) * sp.factorial(j) for (i, j), c in terms))

    matrix = [
        [mean(eq.rhs.replace(sp.Function("mean"), sp.Id).subs(sp.Function("i")(ht.symbols.t), 1) * x) for x in slopes]
        for eq in (rho, theta)
    ]
    assert 1 / np.linalg.eigvals(matrix).max() == pytest.approx(float(theory.epidemic_threshold(model)))


def test_both_branches_of_equal_activities():
    """The states solve mu = (1 - rho) * (0.6 + 1.2 * rho)."""
    model = ht.Hoad({2: 1})
    for mu in (0.61, 0.648, 0.675 - 1e-7):
        half = np.sqrt((0.675 - mu) / 1.2)
        found = numerics.endemic_state(model, by_groups(mu, 0.1, 0.6))
        assert [x.value for x in found] == pytest.approx([0, 0.25 - half, 0.25 + half], abs=1e-8)
    assert numerics.endemic_state(model, by_groups(0.68, 0.1, 0.6)).upper.value == 0
    assert numerics.bistable_range(model, by_groups(0, 0, 1)).value == pytest.approx(np.array([[0, 0.75]]), abs=1e-9)


def test_the_start_decides_between_the_branches_in_simulation():
    model, process = ht.Hoad({2: CLASSES}, n=20_000), by_groups(0.07, 0.05, 1)
    record, (lower, unstable, upper) = sim.simulate(model, 600, seed=0), numerics.endemic_state(model, process)
    for factor, state in (0.5, lower), (3, upper):
        found = sim.spread(record, process, infected=factor * unstable.value, runs=1, t=600, seed=0)
        assert found.infectious[0, 0] == pytest.approx(state.value, abs=0.02)


@pytest.mark.parametrize("laws", [{2: 1}, {4: 0.1}, {1: 0.3, 2: 0.5, 3: 0.1}])
def test_bistability_sets_in_where_the_ratio_is_one(laws):
    model, two = ht.Hoad(laws), sp.Symbol("two")
    (onset,) = sp.solve(theory.discontinuity_ratio(model, by_groups(0, 0.1, two)) - 1)
    for factor, ranges in (0.99, 0), (1.01, 1):
        assert len(numerics.bistable_range(model, by_groups(0, 0.1, *[factor * onset] * 3)).value) == ranges


def test_the_equations_of_a_rule_agree_with_those_of_beta():
    beta, model = sp.Symbol("beta"), ht.Hoad({1: ht.laws.Moments(), 3: 0.1})
    ruled = ht.Contagion(mu=1, kind="sis", rule=lambda infectious, size: 1 - (1 - beta) ** infectious)
    pairs = zip(*(theory.epidemic_equations(model, x) for x in (ruled, ht.Contagion(beta, 1, "sis"))), strict=True)
    assert {sp.expand(one.rhs - other.rhs) for one, other in pairs} == {0}


def test_an_infinite_second_moment_leaves_no_threshold():
    with pytest.warns(UserWarning, match="threshold is 0"):
        assert theory.epidemic_threshold(ht.Hoad({2: ht.laws.PowerLaw(2.5, 0.01, np.inf)})) == 0


@pytest.mark.parametrize(
    "timing",
    [
        {"clock": "discrete"},
        {"clock": ht.clocks.Renewal.gamma(0.25)},
        {"clock": ht.clocks.Renewal.lomax(3, "equilibrium")},
        {"rhythm": 1 + sp.sin(ht.symbols.t) / 2},
        {"rhythm": ht.Rhythm([0, 1, 2], [2, 0])},
    ],
)
def test_other_clocks_are_refused(timing):
    model = ht.Hoad({2: 0.1}, **timing)
    for call in (
        lambda: theory.epidemic_threshold(model),
        lambda: theory.epidemic_equations(model, SIR),
        lambda: theory.discontinuity_ratio(model, SIS),
        lambda: numerics.outbreak_size(model, SIR),
        lambda: numerics.prevalence(model, SIR, t=1),
        lambda: numerics.endemic_state(model, SIS),
        lambda: numerics.bistable_range(model, SIS),
    ):
        with pytest.raises(ht.HypertempoError, match="only on the continuous clock"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: numerics.outbreak_size(model, SIS), "no end"),
        (lambda model: numerics.outbreak_size(model, ht.Contagion(2, 1)), "probability"),
        (lambda model: numerics.outbreak_size(model, SIR, infected=0), "share"),
        (lambda model: numerics.prevalence(model, SIR, t=-1), "at least 0"),
        (lambda model: numerics.endemic_state(model, SIR), "Only SIS"),
        (lambda model: numerics.endemic_state(model, by_groups(1, 0.5, 0.1)), "infect less"),
        (lambda model: theory.discontinuity_ratio(model, SIS), "equal activities"),
        (lambda model: theory.epidemic_equations(model, ht.Contagion(sp.Symbol("a_2"))), "another name"),
        (lambda model: theory.epidemic_equations(model, by_groups(1, 0.1, sp.Symbol("a_2"))), "another name"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ht.HypertempoError, match=message):
        call(ht.Hoad({2: CLASSES}))


def test_a_compound_order_is_bracketed_in_names():
    q = sp.Symbol("q", integer=True, positive=True)
    equations = theory.epidemic_equations(ht.Hoad({q: 2, q + 1: 3}), SIR)
    assert list(map(str, equations[4:6])) == [
        "Eq(theta_q(t), mean(a_q*i(t))/2)",
        "Eq(theta_(q + 1)(t), mean(a_(q + 1)*i(t))/3)",
    ]
    assert r"\theta_{(q + 1)}" in ht.latex(equations)
