"""Formulas for vector variables, block models and several orders."""

import math
from itertools import combinations

import numpy as np
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.errors import HypertempoError
from hypertempo.core.laws import Discrete, Exponential, Joint, Uniform

N, T = ht.symbols.N, ht.symbols.T
c, d, q = sp.symbols("c d q", positive=True)


def attractive(order, law):
    def kernel(*members):
        picks = (x.a * sp.Mul(*(y.b for y in members if y is not x)) for x in members)
        return T * math.factorial(order) * sum(picks) / N**order

    return ht.HiddenVariables(order, law, kernel)


def planted(x, y):
    return sp.Piecewise((c, sp.Eq(x, y)), (d, True)) / N


def test_attractiveness_falls_out_of_the_general_formalism():
    a, b = (np.array(sp.symbols(f"{name}:2", positive=True)) for name in "rs")
    mean = np.array([q, 1 - q]).dot
    ratio = theory.branching_ratio(attractive(1, Joint(a, b, weights=[q, 1 - q])))
    gap = ratio / T - mean(a * b) - sp.sqrt(mean(a * a) * mean(b * b))
    assert abs(gap.subs(dict(zip([*a, *b, q], [0.3, 1.7, 2.1, 0.4, 0.35], strict=True)))) < 1e-12

    law = Joint(a=[0.01, 0.02, 0.2], b=[sp.Rational(x, 185) for x in (100, 400, 50)], weights=[0.6, 0.3, 0.1])
    assert float(T / theory.branching_ratio(attractive(2, law))) == pytest.approx(3.611489, abs=1e-6)
    independent = attractive(1, Joint(Exponential(c), Exponential(1)))
    assert theory.branching_ratio(independent) == 3 * T * c
    assert theory.expected_degree(independent, (2, d)).expand() == 2 * T + T * c * d


@pytest.mark.parametrize(
    ("law", "kernel"),
    [
        (Discrete([0, 1], [1, 3]), planted),
        (Joint(Discrete([0, 1], [1, 3]), Uniform()), lambda x, y: planted(x.a, y.a)),
        (Joint([(0, Exponential(1)), (1, 2**0.5)], weights=[1, 3]), lambda x, y: x.b * y.b * planted(x.a, y.a) / 2),
        (Uniform(0, 4), lambda x, y: sp.Piecewise((c, (x < 1) & (y < 1) | (x >= 1) & (y >= 1)), (d, True)) / N),
    ],
)
def test_two_blocks(law, kernel):
    ratio = theory.branching_ratio(ht.HiddenVariables(1, law, kernel))
    assert float(ratio.subs({c: 5, d: 2})) == pytest.approx(max(np.linalg.eigvals([[1.25, 1.5], [0.5, 3.75]])))


def test_more_blocks():
    assert theory.branching_ratio(ht.HiddenVariables(1, Discrete(range(5)), planted)).expand() == (c + 4 * d) / 5
    for shares in ([1, 1, 1, 3], [1, 2, 3, 4]):
        model = ht.HiddenVariables(1, Discrete(range(4), shares), planted)
        ratio = theory.branching_ratio(model if shares[1] == 1 else model.at(c=5 * q, d=2 * q))
        matrix = (2 + 3 * np.eye(4)) * shares / sum(shares)
        assert float(ratio.subs({c: 5, d: 2, q: 1})) == pytest.approx(max(np.linalg.eigvals(matrix)))
    with pytest.raises(HypertempoError, match="no short formula"):
        theory.branching_ratio(model)


def test_a_vector_of_types_has_the_degrees_of_their_numbers():
    rows, weights = [(0, 1), (1, 2), (1, 5)], [3, 2, 1]

    def kernel(*members):
        return (
            sp.Mul(*(x[1] for x in members)) * sp.Piecewise((2, sp.Eq(sum(x[0] for x in members), 0)), (1, True)) / 300
        )

    def numbered(*members):
        return kernel(*((sp.Piecewise((0, x < 2), (1, True)), x) for x in members))

    for order, sparse in [(1, False), (2, True)]:
        vector = ht.HiddenVariables(order, Joint(rows, weights=weights), kernel, n=9)
        scalar = ht.HiddenVariables(order, Discrete([1, 2, 5], weights), numbered, n=9)
        for function, options in [
            ("degree_distribution", {"k": 2}),
            ("neighbour_degree", {"k": 2}),
            ("degree_moment", {}),
        ]:
            found = (float(getattr(theory, function)(x, sparse=sparse, **options)) for x in (vector, scalar))
            assert next(found) == pytest.approx(next(found))
        found = theory.hidden_neighbour_degree(vector, (1, 2))
        assert float(found) == pytest.approx(float(theory.hidden_neighbour_degree(scalar, 2)))
    with pytest.raises(HypertempoError, match=r"components \(a, b\)"):
        theory.expected_degree(vector, 1)


@pytest.mark.parametrize("n", [6, 120])
def test_given_vectors_sum_over_a_nodes_sets(n):
    values = np.random.default_rng(0).random((n, 2))
    model = ht.HiddenVariables({1: lambda x, y: x.a * y.a, 2: lambda x, y, z: x.b * y.b * z.b}, values)
    a, b = values.T
    total = a[0] * a[1:].sum() + b[0] * sum(x * y for x, y in combinations(b[1:], 2))
    assert float(theory.expected_degree(model, values[0])) == pytest.approx(total)
    with pytest.raises(HypertempoError, match="several orders"):
        theory.degree_distribution(model)


def test_orders_add_up():
    kernels = {1: lambda x, y: c * x.a * y.a / N, 2: lambda x, y, z: 2 * d * x.b * y.b * z.b / N**2}
    model = ht.HiddenVariables(kernels, Joint([(0, 2), (2, 0)], weights=[1, 1]))
    assert theory.branching_ratio(model.at(c=1, d=1)) == 4  # the orders never meet
    model = ht.HiddenVariables(kernels, Joint([(0, 0), (2, 2)], weights=[1, 1]))
    assert theory.branching_ratio(model) == 2 * (c + 2 * d)
    assert theory.branching_ratio(model.at(c=1, d=1), correlated=False) == 6
    assert theory.degree_distribution(model.at(c=1, d=2), k=3) == 18 * sp.exp(-6)
    assert theory.degree_moment(model, order=2) == d
    with pytest.raises(HypertempoError, match="Choose order"):
        theory.neighbour_degree(model)
