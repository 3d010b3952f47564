"""Numbers for vector variables and several orders, against results found in other ways."""

import math
from functools import partial

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import hypertempo as ht
from hypertempo import numerics, theory
from hypertempo.core.errors import HypertempoError
from hypertempo.core.laws import Discrete, Exponential, Joint, PowerLaw, Uniform

N, n = ht.symbols.N, 10**17
SQUARE = Joint(Uniform(), Uniform())


def holds(found, truth, within):
    assert np.all(np.abs(found.value - truth) <= found.error), (found, truth)
    assert np.all(found.error <= within * np.abs(truth)), (found, truth)


def disc(radius):
    """Mean degree 5 on the torus."""

    def kernel(x, y):
        square = sum(sp.Min(abs(u - v), 1 - abs(u - v)) ** 2 for u, v in zip(x, y, strict=True))
        return 5 / (math.pi * radius**2 * N) * sp.Heaviside(radius**2 - square)

    return ht.HiddenVariables(1, SQUARE, kernel, n)


def test_a_latent_space_with_known_eigenvalue():
    model = ht.HiddenVariables(1, SQUARE, lambda x, y: 20 * sp.Min(x.a, y.a) * sp.Min(x.b, y.b) / N, n)
    holds(numerics.branching_ratio(model), 20 * (4 / math.pi**2) ** 2, 0.01)
    holds(numerics.branching_ratio(model, correlated=False), 20 * 0.4**2, 0.01)
    holds(numerics.expected_degree(model, [(1, 1), (0.5, 1)]), [5, 3.75], 1e-3)
    holds(numerics.hidden_neighbour_degree(model, (1, 1)), 20 * (5 / 12) ** 2, 0.01)

    def chance(x, y):
        return stats.poisson.pmf(3, 5 * x * (2 - x) * y * (2 - y))

    x, weights = np.polynomial.legendre.leggauss(20)
    holds(
        numerics.degree_distribution(model, k=3),
        weights @ chance((x[:, None] + 1) / 2, (x + 1) / 2) @ weights / 4,
        0.01,
    )
    holds(numerics.propagator(model, (1, 1), k=[2, 9]), stats.poisson.pmf([2, 9], 5), 0.01)
    holds(numerics.propagator_generating_function(model, (1, 1), z=0.5), math.exp(-2.5), 0.01)


@pytest.mark.slow
def test_a_disc_on_the_torus():
    model = disc(0.15)
    holds(numerics.branching_ratio(model), 5, 0.02)
    holds(numerics.degree_distribution(model, k=[2, 5]), stats.poisson.pmf([2, 5], 5), 0.03)
    holds(numerics.neighbour_degree(model, k=4), 6, 0.02)


def test_what_the_points_cannot_resolve_is_refused():
    with pytest.raises(HypertempoError, match="too narrow"):
        numerics.branching_ratio(disc(0.01))
    peak = ht.HiddenVariables(1, SQUARE, 1 / N + disc(1e-4).kernel, n)
    with pytest.raises(HypertempoError, match="too narrow"):
        numerics.degree_moment(peak)
    with pytest.raises(HypertempoError, match="exceeds 1"):
        numerics.degree_moment(ht.HiddenVariables(1, SQUARE, lambda x, y: 3 * x.a * y.a, n))
    with pytest.raises(HypertempoError, match="rows of 2 numbers"):
        numerics.expected_degree(disc(0.2), 0.5)


@pytest.mark.parametrize("exponent", [3.5, pytest.param(3, marks=pytest.mark.slow)])
def test_heavy_tails_and_rare_types(exponent):
    law = Joint([(PowerLaw(exponent, 1, math.inf), 1), (1, 10**4)], weights=[1, 1e-4])
    model = ht.HiddenVariables(1, law, lambda x, y: x.a * y.a * sp.sqrt(x.b * y.b) / N, n)
    if exponent == 3:
        with pytest.raises(HypertempoError, match="cannot be bounded"):
            numerics.branching_ratio(model)
    else:
        holds(numerics.branching_ratio(model), (5 + 1) / 1.0001, 0.02)


def test_a_polynomial_of_independent_components():
    model = ht.HiddenVariables(1, Joint(Exponential(1), Exponential(2)), lambda x, y: x.a * x.b * y.a * y.b / N, n)
    holds(numerics.branching_ratio(model), 16, 1e-8)
    holds(numerics.degree_moment(model, 2), 68, 1e-6)

    def chance(k):  # the product of two unit exponentials has the density 2 K0(2 sqrt(x))
        return integrate.quad(lambda x: 2 * special.k0(2 * x**0.5) * stats.poisson.pmf(k, 4 * x), 0, 60, limit=200)[0]

    holds(numerics.degree_distribution(model, k=[1, 40]), [chance(1), chance(40)], 0.01)
    holds(numerics.neighbour_degree(model, k=3), 17, 1e-5)


def test_blocks_at_several_orders():
    def alike(power, *members):
        same = sp.And(*(sp.Eq(x.a, members[0].a) for x in members))
        return sp.Piecewise((3, same), (1, True)) * sp.Mul(*(x.b for x in members)) ** power / N ** (len(members) - 1)

    kinds = Discrete([0, 1], [1, 2])
    for weight, power, within in [(Discrete([1, 2]), 0.5, 1e-6), (Uniform(0, 2), 1, 1e-6), (Uniform(0, 2), 0.5, 0.02)]:
        model = ht.HiddenVariables(dict.fromkeys((1, 2), partial(alike, power)), Joint(kinds, weight), n=n)
        for correlated in (True, False):
            found = numerics.branching_ratio(model, correlated=correlated)
            holds(found, float(theory.branching_ratio(model, correlated=correlated)), within)
        holds(numerics.degree_moment(model, 2), float(theory.degree_moment(model, 2, sparse=True)), within)


def test_total_degree_of_scalar_orders_and_of_arrays():
    kernels = {1: lambda x, y: x * y / N, 2: lambda x, y, z: 4 * x * y * z / N**2}
    model = ht.HiddenVariables(kernels, Exponential(1), n=n)
    holds(numerics.degree_distribution(model, k=[0, 5]), 0.25 * 0.75 ** np.array([0, 5]), 1e-3)
    holds(numerics.branching_ratio(model), 10, 1e-6)
    with pytest.raises(HypertempoError, match="Choose order"):
        numerics.neighbour_degree(model, k=2)

    values = np.random.default_rng(0).exponential(size=(20_000, 2))
    model = ht.HiddenVariables(1, values, lambda x, y: (x.a * y.b + x.b * y.a) / N)
    means = values @ values.mean(axis=0)[::-1]
    holds(numerics.degree_distribution(model, k=4), stats.poisson.pmf(4, means).mean(), 0.01)
    roots = ht.HiddenVariables(1, values, lambda x, y: sp.sqrt(x.a * x.b * y.a * y.b) / N)
    holds(numerics.branching_ratio(roots), values.prod(axis=1).mean(), 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("law", [Uniform(0, 3), Exponential(1), PowerLaw(2.5, 1, 30)], ids=str)
@pytest.mark.parametrize("shape", [lambda s: sp.tanh(s / 4), lambda s: sp.Heaviside(s - 4), lambda s: sp.exp(-s)])
def test_errors_hold_against_adaptive_quadrature(order, law, shape):
    scalar = ht.HiddenVariables(order, law, lambda *h: 5 * shape(sum(h)) / N**order, n)
    vector = ht.HiddenVariables(order, Joint(law, Uniform()), lambda *h: 5 * shape(sum(x.a for x in h)) / N**order, n)
    for function in (numerics.branching_ratio, partial(numerics.degree_distribution, k=[0, 2, 7])):
        found, truth = function(vector), function(scalar)
        assert np.all(np.abs(found.value - truth.value) <= found.error + truth.error)
        assert np.median(found.error / found.value) < 0.05
