"""The rules for integrals and sums, against SciPy."""

import math
from itertools import combinations, pairwise

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from hypertempo import HiddenVariables, laws, theory
from hypertempo.core.symbols import N, h, k
from hypertempo.theory.hoad.averages import average

x, c = sp.Symbol("h1", nonnegative=True), sp.Symbol("c", positive=True)
UNIT, EXPONENTIAL, PARETO = laws.Uniform(), laws.Exponential(2), laws.PowerLaw(3.5, 0.5, math.inf)
STEPS = [abs(h - x), sp.Min(h, x), sp.Max(1, 3 * h * x), sp.Heaviside(h + x - 1), sp.sign(x - h) + 2]
STEPS += [sp.Piecewise((x, abs(h - x) < 0.2), (h, x < 0.8), (1, True))]
SMOOTH = [sp.S.One, (h + x) ** 2, sp.exp(-h * x), 2**-x, sp.sqrt(x)]


def by_quadrature(expression, law):
    function = sp.lambdify(x, expression * law.density(x), "mpmath")
    low, high = map(float, law.support)
    ends = [low, *(end for end in (0.3, 1 / 2.1, 0.5, 0.7, 0.8, 0.9, 1, 1 / 0.7) if low < end < high), high]
    return sum(integrate.quad(function, a, b)[0] for a, b in pairwise(ends))


def assert_closed_and_right(expression, law):
    found = average(expression, law, x)
    assert not found.has(sp.Integral)
    assert float(found.subs(h, 0.7)) == pytest.approx(by_quadrature(expression.subs(h, 0.7), law), rel=1e-7)


@given(st.sampled_from(STEPS), st.sampled_from(STEPS), st.sampled_from(SMOOTH), st.sampled_from([UNIT, EXPONENTIAL]))
def test_steps_and_kinks_times_smooth_terms(one, other, smooth, law):
    assert_closed_and_right(one * other * smooth, law)


@pytest.mark.parametrize(
    ("expression", "law"),
    [
        (sp.exp(-3 * abs(h - x)), UNIT),
        (sp.exp(-((h - x) ** 2)), EXPONENTIAL),
        (x * sp.cos(2 * (h - x)), EXPONENTIAL),
        (sp.sin(h * x) ** 2, UNIT),
        (h * x / (1 + h * x), UNIT),
        (x**2 * sp.sqrt(2 * x + h), laws.Uniform(0.5, 2)),
        (x * sp.log(1 + h + 2 * x), UNIT),
        (sp.Min(1, h * x), PARETO),
        (x ** sp.Rational(5, 2), laws.PowerLaw(3.5, 0.5, 2)),
        (x**h, laws.LogNormal(0.1, 0.5)),
    ],
    ids=str,
)
def test_each_rule(expression, law):
    assert_closed_and_right(expression, law)


def test_several_members_in_turn():
    least = HiddenVariables(3, UNIT, lambda *x: 6 * sp.Min(*x) / N**3)
    assert theory.degree_moment(least) == sp.Rational(1, 5)
    total = HiddenVariables(2, laws.Exponential(1), lambda *x: 2 * sp.Heaviside(sum(x) - 3) / N**2)
    assert float(theory.degree_moment(total)) == pytest.approx(8.5 * math.exp(-3))


def test_a_value_at_which_the_general_formula_is_singular():
    model = HiddenVariables(1, UNIT, lambda x, y: sp.exp(-x * y) / N)
    assert theory.expected_degree(model, 0) == 1


def test_divergence_is_found_and_conditions_are_kept():
    assert average(x ** sp.Rational(7, 2), PARETO, x) == sp.oo
    assert [average(sp.exp(c * x), EXPONENTIAL, x).subs(c, value) for value in (0.25, 1)] == [2.0, sp.oo]


@pytest.mark.parametrize(
    ("order", "law", "kernel"),
    [
        (1, laws.LogNormal(0, 1), lambda x, y: 1 / (1 + sp.exp(-x * y) * sp.sqrt(1 + x + y))),
        (1, UNIT, lambda x, y: (x + y) ** 100_000),
        (1, UNIT, lambda x, y: sp.exp(-x * y) * (x * y) ** 100_000),
        (5, UNIT, lambda *x: sp.Mul(*((a - b) ** 2 for a, b in combinations(x, 2)))),
        (5, UNIT, lambda *x: sp.exp(-sum(abs(a - b) for a, b in combinations(x, 2)))),
        (8, laws.Discrete(range(20)), lambda *x: sp.tanh(sp.Mul(*x))),
    ],
)
def test_what_is_too_hard_or_too_long_stays_an_integral(order, law, kernel):
    degree = theory.expected_degree(HiddenVariables(order, law, lambda *x: kernel(*x) / N**order))
    assert degree.has(sp.Integral)
    assert degree.free_symbols == {h}


@pytest.mark.parametrize(
    "weight",
    [
        c**k / (1 + c) ** (k + 1),
        sp.binomial(6, k) * c**k * (1 - c) ** (6 - k),
        sp.binomial(k + 2, k) * c**k,
        k * (k - 1) * c**k,
        sp.exp(-k / c) + 3**k / sp.factorial(k),
        (k + 2) ** -7,
        sp.KroneckerDelta(k, 1) + c * sp.KroneckerDelta(k, 4),
    ],
    ids=str,
)
def test_sums_over_degrees(weight):
    degrees = np.arange(200)
    chances = np.array([float(weight.subs({c: sp.Rational(2, 5), k: int(degree)})) for degree in degrees])
    found = theory.degree_branching_ratio(weight, 1)
    assert not found.has(sp.Sum)
    assert float(found.subs(c, 0.4)) == pytest.approx(chances @ (degrees * (degrees - 1)) / (chances @ degrees), 1e-5)


def test_heavy_tailed_degrees_percolate():
    assert theory.degree_branching_ratio((k + 1) ** -2.5, 1) == sp.oo
