"""Static models at their own size, against a list of all their hypergraphs."""

import math
from itertools import combinations, product

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from hypertempo import HiddenVariables, Hoad, HypertempoError, LimitError, laws, theory, to_numpy
from hypertempo.core.symbols import N, h, k, m

c, h1 = sp.Symbol("c", positive=True), sp.Symbol("h1")
LAW = laws.Discrete([0.25, 1], [2, 1])


def kernel(*x):
    return sum(x) / (2 * len(x)) + math.prod(x) / 3


class Hypergraphs:
    """Every hypergraph on n nodes with its probability, for node 0 with the value `own`."""

    def __init__(self, order, own, populations):
        n = len(populations[0][0]) + 1
        sets = list(combinations(range(n), order + 1))
        joined = np.array(list(product((0, 1), repeat=len(sets))))
        self.chance = np.zeros(len(joined))
        for others, weight in populations:
            p = np.array([kernel(*np.array([own, *others])[list(nodes)]) for nodes in sets])
            self.chance += weight * np.where(joined, p, 1 - p).prod(axis=1)
        member = np.array([[node in nodes for node in range(n)] for nodes in sets], int)
        degrees = joined @ member
        self.degree = degrees[:, 0]
        self.neighbours = ((joined * member[:, 0]) @ member[:, 1:] * degrees[:, 1:]).sum(axis=1) / order

    @classmethod
    def under(cls, law, order, n, own):
        draws = product(zip(*law.atoms, strict=True), repeat=n - 1)
        return cls(order, own, [([x for x, _ in draw], math.prod(w for _, w in draw)) for draw in draws])


@pytest.mark.parametrize(("order", "n"), [(1, 2), (1, 3), (1, 5), (2, 3), (2, 5), (3, 5)])
def test_moments_and_neighbours_are_exact_at_any_order(order, n):
    model = HiddenVariables(order, LAW, kernel, n)
    low, high = (Hypergraphs.under(LAW, order, n, own) for own in (0.25, 1))
    mean = high.chance @ high.degree
    assert float(theory.expected_degree(model, 1)) == pytest.approx(mean)
    assert float(theory.hidden_neighbour_degree(model, 1)) == pytest.approx(high.chance @ high.neighbours / mean - 1)
    for power in range(4):
        expected = (2 * low.chance + high.chance) / 3 @ low.degree**power
        assert float(theory.degree_moment(model, power)) == pytest.approx(expected)


@pytest.mark.parametrize(("order", "law", "n"), [(1, LAW, 2), (1, LAW, 3), (1, LAW, 5), (2, laws.Constant(0.5), 5)])
def test_the_binomial_cases(order, law, n):
    model, (values, weights) = HiddenVariables(order, law, kernel, n), law.atoms
    listed = [Hypergraphs.under(law, order, n, own) for own in values]
    chance, first = weights @ [x.chance for x in listed], listed[0]
    generating = theory.propagator_generating_function(model, values[0], z=0.3)
    assert float(generating) == pytest.approx(first.chance @ 0.3**first.degree)
    for degree in range(1, first.degree.max() + 1):
        among = first.degree == degree
        assert float(theory.propagator(model, values[0], k=degree)) == pytest.approx(first.chance @ among)
        assert float(theory.degree_distribution(model).subs(k, degree)) == pytest.approx(chance @ among)
        neighbours = chance @ (among * first.neighbours) / (degree * chance @ among)
        assert float(theory.neighbour_degree(model, k=degree)) == pytest.approx(neighbours)
        assert float(theory.neighbour_degree(model).subs(k, degree)) == pytest.approx(neighbours)
    assert theory.degree_distribution(model, k=first.degree.max() + 1) == 0


def test_a_node_may_differ_from_a_constant_law():
    law = laws.Constant(0.5)
    listed = Hypergraphs.under(law, 2, 5, 1)
    found = theory.hidden_neighbour_degree(HiddenVariables(2, law, kernel, 5), 1)
    assert float(found) == pytest.approx(listed.chance @ listed.neighbours / (listed.chance @ listed.degree) - 1)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_with_given_values_a_node_is_not_its_own_partner(order):
    values = [0.1, 0.5, 0.5, 0.75, 1]
    model = HiddenVariables(order, values, kernel)
    nodes = [Hypergraphs(order, own, [(values[:i] + values[i + 1 :], 1)]) for i, own in enumerate(values)]
    last = nodes[-1]
    assert float(theory.expected_degree(model, 1)) == pytest.approx(last.chance @ last.degree)
    assert float(theory.degree_moment(model, 3)) == pytest.approx(np.mean([x.chance @ x.degree**3 for x in nodes]))
    generating = theory.propagator_generating_function(model, 1, z=0.3)
    assert float(generating) == pytest.approx(last.chance @ 0.3**last.degree)


def test_a_dense_product_kernel_is_binomial():
    model = HiddenVariables.product(1, laws.Constant(1), 0.5, n=21)
    assert float(theory.degree_distribution(model, k=10)) == pytest.approx(stats.binom.pmf(10, 20, 0.5))
    assert theory.degree_distribution(model, k=21) == 0
    assert float(theory.degree_distribution(model, k=10, sparse=True)) == pytest.approx(stats.poisson.pmf(10, 10))


def test_a_symbolic_size_gives_the_formula_of_every_size():
    for order, name in product((1, 2), ("expected_degree", "hidden_neighbour_degree", "degree_moment")):
        model, function = HiddenVariables(order, LAW, kernel), getattr(theory, name)
        assert float(function(model, 2).subs(N, 6)) == pytest.approx(float(function(model.at(n=6), 2)))
    found = theory.degree_distribution(HiddenVariables.uniform(m, c), k=3).subs({m: 2, N: 6, c: 0.25})
    assert float(found) == pytest.approx(stats.binom.pmf(3, 10, 0.25))


def test_a_billion_nodes_give_no_exact_power():
    model = HiddenVariables.product(1, LAW, 8 / N, 10**9)
    expected = stats.poisson.pmf(3, 4 * LAW.atoms[0]) @ LAW.atoms[1]
    assert float(theory.degree_distribution(model, k=3)) == pytest.approx(expected)
    steps = Hoad({1: laws.Discrete([1e-9, 2e-9])}, clock="discrete")
    found = theory.degree_distribution(steps, k=3, t=10**9).doit()
    assert float(found) == pytest.approx(stats.poisson.pmf(3, [2.5, 3.5]).mean())


def test_a_negligible_tail_above_one_stays_negligible():
    model = HiddenVariables.product(1, laws.Exponential(1), 8 / N, 1000)
    expected = integrate.quad(lambda x: stats.binom.pmf(4, 999, 0.008 * x) * math.exp(-x), 0, 10)[0]
    assert to_numpy(theory.degree_distribution(model, k=4))() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("chance", "sparse"),
    [
        (c * h * h1 / N, True),
        (sp.Min(1, h * h1 / N), True),
        (1 - sp.exp(-h * h1 / N), True),
        (h * h1 / (N + h * h1), True),
        (sp.Function("f")(h + h1) / (N - 1), True),
        (c * h * h1, False),
        (sp.log(N) / N, False),
        (N**-c, False),
        (sp.Piecewise((sp.S.Half, h + h1 > 20), (1 / N, True)), False),
        (sp.Heaviside(h + h1 - 20), False),
        (sp.exp(-N * abs(h - h1)), False),
    ],
)
def test_only_a_kernel_that_falls_with_n_states_the_limit(chance, sparse):
    assert HiddenVariables(1, laws.Exponential(1), chance).is_large_and_sparse is sparse
    assert not HiddenVariables(1, laws.Exponential(1), chance, 10**6).is_large_and_sparse


def test_the_limit_at_other_orders():
    assert Hoad({m: laws.Moments()}).hidden_variables().is_large_and_sparse
    assert not HiddenVariables.product(2, LAW, 1 / N).is_large_and_sparse
    assert not HiddenVariables.product(m, LAW, 1 / N**3).is_large_and_sparse
    assert not HiddenVariables.product(1, laws.Exponential(sp.sqrt(N)), 1 / N).is_large_and_sparse


@pytest.mark.parametrize("model", [HiddenVariables(2, LAW, kernel, 9), HiddenVariables(1, [0.1, 0.2, 0.3], kernel)])
@pytest.mark.parametrize("function", [theory.propagator, theory.degree_distribution, theory.neighbour_degree])
def test_what_has_no_exact_formula_is_given_only_on_request(model, function):
    with pytest.raises(HypertempoError, match="sparse=True"):
        function(model)
    assert function(model, sparse=True).has(sp.factorial)


def test_other_refusals_name_the_limit():
    with pytest.raises(LimitError, match="sparse=True"):
        theory.degree_moment(HiddenVariables(5, LAW, kernel, 100), 6)
    with pytest.raises(HypertempoError, match=r"sp\.Min.*sparse=True"):
        theory.degree_moment(HiddenVariables.product(1, laws.PowerLaw(2.5, 1, math.inf), 1 / N, 100), 2)
    with pytest.raises(HypertempoError, match=r"No node.*sparse=True"):
        theory.expected_degree(HiddenVariables(1, [0.1, 0.2], kernel), 0.5)
