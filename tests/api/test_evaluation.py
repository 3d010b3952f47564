"""Substitution by name, and formulas as NumPy functions."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, k, sigma, t, tau0, tau1

TRIANGLE = ht.Pithon(nx.complete_graph(3))
PAPER = {"alpha": 0.3, "tau": 60, "sigma": 0.5}


def test_at_reaches_every_kind_of_result():
    model = TRIANGLE.at(**PAPER)
    assert ht.at(TRIANGLE, **PAPER) == model
    assert ht.at(theory.generator(TRIANGLE), **PAPER) == theory.generator(model)
    assert ht.at(theory.stationary(TRIANGLE), **PAPER) == theory.stationary(model)
    assert ht.at({"p": theory.active_links(TRIANGLE, order=2)}, **PAPER) == {"p": theory.active_links(model, order=2)}


def test_at_takes_a_billion_steps():
    formula = theory.propagator_generating_function(ht.Hoad({2: 1e-9}, clock="discrete"))
    assert float(ht.at(formula, T=10**9, z=0.5, a=1e-9)) == pytest.approx(np.exp(-1.5), rel=1e-9)


def test_at_keeps_the_complements():
    assert ht.at(theory.stationary(TRIANGLE), sigma=0)["000"] == (1 - alpha) ** 3
    assert str(ht.at(ht.symbols.tau * (1 - alpha), tau=2)) == "2*(1 - alpha)"
    assert str(ht.at(sp.Matrix([ht.symbols.tau * (1 - alpha)]), tau=2)[0]) == "2*(1 - alpha)"


def test_at_goes_by_name_and_all_at_once():
    assert ht.at(sp.Symbol("alpha") + alpha, alpha=0.1) == sp.Rational(1, 5)
    assert ht.at(alpha / sigma, alpha=sigma, sigma=alpha) == sigma / alpha
    assert ht.at(sp.Integral(t, (t, 0, t)), t=2).doit() == 2


@pytest.mark.parametrize(
    ("result", "values", "cause"),
    [
        (alpha * sigma, {"alpha": 0.3, "sigm": 0.5}, "nothing named sigm"),
        (alpha, {"alpha": 0.3, "sigm": 0.5}, "nothing named sigm"),
        (tau1 / (tau0 + tau1), {"alpha": 0.3}, "nothing named alpha"),
        (alpha, {"alpha": "0.3"}, "finite real number"),
        (1 / (N - 2), {"N": 2}, "divides by 0"),
        ("alpha", {"alpha": 0.3}, "no symbols"),
    ],
)
def test_at_cannot_miss(result, values, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        ht.at(result, **values)


def test_the_shape_is_kept():
    link = ht.to_numpy(theory.activity(TRIANGLE, order=1))
    assert link(alpha=0.3, sigma=np.zeros((2, 5))).tolist() == [[0.3] * 5] * 2
    assert link([]).shape == (0,) and np.ndim(link(0.3)) == 0
    assert ht.to_numpy(sp.Integer(2), [sigma])(np.ones(3)).tolist() == [2, 2, 2]
    law = ht.to_numpy(theory.stationary(TRIANGLE), "sigma", alpha)([[0], [0.5]], [0.1, 0.2, 0.3])
    assert law.shape == (2, 3, 8) and law[1, 2, 7] == pytest.approx(0.104)
    assert ht.to_numpy(theory.generator(TRIANGLE))(**PAPER)[7, 7] == pytest.approx(-1 / 40)


def test_long_formulas_keep_their_digits():
    formula = theory.duration(ht.Pithon(nx.complete_graph(6)), order=3)
    sigmas = [0, 0.3, 0.9, 1 - 2**-30]
    exact = [float(ht.at(formula, alpha=1e-9, tau=1, sigma=sp.Rational(x))) for x in sigmas]
    assert ht.to_numpy(formula)(alpha=1e-9, tau=1, sigma=sigmas) == pytest.approx(exact, rel=1e-11, abs=0)


def test_cancellation_overflow_and_poles():
    windowed = ht.to_numpy(theory.windowed_activity(TRIANGLE, independent=True))
    assert windowed(alpha=1e-18, tau=20, dt=20) == pytest.approx(2e-18, rel=1e-11, abs=0)
    assert ht.to_numpy((10**400 * alpha + 1) / (10**400 + alpha))(0.5) == 0.5
    values = ht.to_numpy(sigma / (1 - sigma))([0, 1, np.nan])
    assert values[0] == 0 and not np.isfinite(values[1:]).any()


def test_roots_and_special_functions():
    survival = theory.duration_survival(ht.Pithon(nx.complete_graph(4)), order=2)
    expected = np.array([[float(ht.at(survival, **PAPER | {"sigma": s}, t=x)) for x in (0, 40)] for s in (0.2, 0.5)])
    assert ht.to_numpy(survival)(**PAPER | {"sigma": [[0.2], [0.5]]}, t=[0, 40]) == pytest.approx(expected)
    assert ht.to_numpy(ht.at(survival, **PAPER))([0, 40]) == pytest.approx(expected[1])
    mixed = sp.gamma(alpha) * sp.pi + sp.Integral(t**2, (t, 0, alpha))
    assert ht.to_numpy(mixed)([1, 3]) == pytest.approx([np.pi + 1 / 3, 2 * np.pi + 9])


@pytest.mark.parametrize(
    ("arguments", "named", "cause"),
    [
        ((0.3,), {}, "needs a value for sigma"),
        ((0.3, 0.5, 1), {}, "takes alpha, sigma"),
        ((0.3, 0.5), {"alpha": 0.2}, "once"),
        ((0.3, 0.5), {"sigm": 0.2}, "nothing named"),
        (([1, 2], [1, 2, 3]), {}, "broadcast"),
    ],
)
def test_bad_arguments(arguments, named, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        ht.to_numpy(alpha * sigma)(*arguments, **named)


def test_functions_that_scipy_lacks_or_takes_one_at_a_time():
    gamma = sp.Symbol("gamma")
    assert ht.to_numpy(sp.polylog(2, alpha))([0.5, 1]) == pytest.approx(special.spence([0.5, 0]))
    assert ht.to_numpy(sp.KroneckerDelta(k, 2))([1, 2]).tolist() == [0, 1]
    assert ht.to_numpy(sp.gamma(gamma))([3, 4]) == pytest.approx([2, 6])
    binomial = theory.degree_distribution(ht.HiddenVariables.uniform(1, 0.5, 2001))
    assert ht.to_numpy(binomial)([990, 2001]) == pytest.approx(stats.binom.pmf([990, 2001], 2000, 0.5))
    with pytest.raises(ht.HypertempoError, match="undefined function rho"):
        ht.to_numpy(theory.degree_distribution(ht.Hoad({1: ht.laws.Moments()})))


def test_cases_that_do_not_apply_may_be_singular():
    model = ht.Hoad({2: ht.laws.PowerLaw(alpha, 1e-3, 1)})
    exponents = [1, 2, 2 + 1e-9, 2.25]
    for function in (theory.degree_moment, partial(theory.degree_distribution, k=500, asymptotic=True)):
        expected = [float(function(model.at(alpha=x), t=1000)) for x in exponents]
        assert ht.to_numpy(function(model, t=1000))(exponents) == pytest.approx(expected)


def test_an_integral_with_a_narrow_peak():
    mean = 1000 * (np.linspace(17, 23, 2001) - 2 * np.exp(0.5))
    chances = stats.poisson.pmf(20_000, mean + 2000 * np.exp(0.5)) * stats.lognorm.pdf(mean / 1000, 1)
    formula = theory.degree_distribution(ht.Hoad({2: ht.laws.LogNormal(0, 1)}), t=1000)
    assert ht.to_numpy(formula)(20_000) == pytest.approx(chances.sum() * 0.003, rel=1e-8, abs=0)
    assert ht.to_numpy(sp.Integral((1 - t) ** -alpha, (t, 0, 1)))(0.5) == pytest.approx(2, rel=1e-11)
    with pytest.raises(ht.HypertempoError, match="does not converge"):
        ht.to_numpy(sp.Integral(1 / t, (t, 1, sp.oo)))()


@pytest.mark.parametrize(
    ("integrand", "ends", "value"),
    [(t, (1, 1), 0), (t, (2, 0), -2), (sp.sin(t), (-1, 1), 0), (sp.Heaviside(t - 0.3), (0, 1), 0.7)],
)
def test_integrals_that_are_empty_reversed_cancelling_or_stepped(integrand, ends, value):
    assert ht.to_numpy(sp.Integral(integrand, (t, *ends)))() == pytest.approx(value, rel=1e-10, abs=1e-12)
