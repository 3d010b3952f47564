"""Small, dense models against a brute force that tosses a coin for every set."""

import itertools
import math

import numpy as np
import pytest
import sympy as sp

from hypertempo import HiddenVariables, laws, numerics

VALUES = np.array([0.3, 1.0])
RUNS = 3000


def tossed(model):
    """Each node's value, degree, and total over its links of the other members' mean degree, in each run."""
    rng = np.random.default_rng(0)
    sets = np.array(list(itertools.combinations(range(model.n), model.order + 1)))
    holds = np.zeros((len(sets), model.n))
    np.put_along_axis(holds, sets, 1, axis=1)
    shape = RUNS, model.n
    values = np.broadcast_to(model.values, shape) if isinstance(model.law, laws.PerNode) else rng.choice(VALUES, shape)
    chance = sp.lambdify(model.variables, model.kernel)(*(values[:, column] for column in sets.T))
    joined = rng.random((RUNS, len(sets))) < chance
    degree = joined @ holds
    return values, degree, ((joined * (degree @ holds.T)) @ holds - degree**2) / model.order


def assert_covers(found, totals, counts):
    totals, counts = (np.broadcast_to(x, totals.shape).sum(axis=1) for x in (totals, counts))
    value = totals.sum() / counts.sum()
    noise = np.std(totals - value * counts) * math.sqrt(RUNS) / counts.sum()
    noise = max(noise, 1 / counts.sum())  # of an event that never occurred
    assert abs(found.value - value) <= found.error + 4 * noise


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize(
    ("order", "n", "kernel"),
    [
        (1, 30, sp.Mul),
        (1, 20, lambda x, y: sp.exp(-3 * abs(x - y))),
        (2, 14, lambda *x: sum(x) / 4),
        (2, 16, lambda *x: sp.Mul(*x) / 10),
        (3, 8, 0.4),
    ],
)
def test_the_error_covers_a_dense_model(order, n, kernel, is_array):
    law = np.tile(VALUES, n // 2) if is_array else laws.Discrete(VALUES)
    model = HiddenVariables(order, law, kernel, n)
    values, degree, neighbours = tossed(model)
    high = values == 1
    assert_covers(numerics.expected_degree(model, 1), degree * high, high)
    assert_covers(numerics.hidden_neighbour_degree(model, 1), (neighbours - degree) * high, degree * high)
    assert_covers(numerics.degree_moment(model, 2), degree**2, 1)
    if not is_array:
        assert_covers(numerics.propagator_generating_function(model, 1, z=0.9), 0.9**degree * high, high)
    for k in np.quantile(degree[degree > 0], [0.02, 0.2, 0.5, 0.8, 0.98], method="lower"):
        assert_covers(numerics.degree_distribution(model, k=k), degree == k, 1)
        assert_covers(numerics.propagator(model, 1, k=k), (degree == k) & high, high)
        assert_covers(numerics.neighbour_degree(model, k=k), neighbours * (degree == k), degree * (degree == k))


def test_the_error_vanishes_in_the_sparse_limit():
    model = HiddenVariables.product(2, laws.Uniform(), 32e-16, 10**8)
    for found in (numerics.degree_distribution(model, k=[1, 5]), numerics.neighbour_degree(model, k=[1, 5])):
        assert np.all(found.error < 1e-6 * found.value)


def test_a_constant_kernel_needs_no_limit():
    found = numerics.neighbour_degree(HiddenVariables.uniform(1, 0.5, 3), k=[1, 2, 3])
    assert found.value == pytest.approx([1.5, 1.5, math.nan], nan_ok=True)
    assert numerics.neighbour_degree(HiddenVariables.uniform(2, 0.5, 3), k=1).value == 1


@pytest.mark.parametrize(
    ("order", "n", "atoms", "kernel"),
    [
        (1, 5, [0.2, 0.9], lambda x, y: x * y),
        (1, 4, [0.1, 0.4, 1], lambda x, y: sp.exp(-2 * abs(x - y)) * sp.Max(x, y)),
        (2, 5, [0.7], lambda *x: sp.tanh(sp.Mul(*x))),
    ],
)
def test_the_binomial_law_matches_a_sum_over_every_hypergraph(order, n, atoms, kernel):
    model = HiddenVariables(order, laws.Discrete(atoms), kernel, n)
    sets = np.array(list(itertools.combinations(range(n), order + 1)))
    holds = (sets[:, :, None] == np.arange(n)).any(axis=1).astype(float)
    joined = np.array(list(itertools.product([0, 1], repeat=len(sets))))
    degree = joined @ holds
    neighbours = (((joined * (degree @ holds.T)) @ holds - degree**2) / order)[:, 0]
    degree = degree[:, 0]
    values = np.array(list(itertools.product(atoms, repeat=n)))
    p = sp.lambdify(model.variables, model.kernel)(*(values[:, column] for column in sets.T))
    chances = np.where(joined, p[:, None], 1 - p[:, None]).prod(axis=2)
    overall, given = chances.mean(axis=0), chances[values[:, 0] == atoms[-1]].mean(axis=0)
    k = np.arange(1, degree.max() + 1)
    has = degree == k[:, None]
    for found, expected in [
        (numerics.degree_distribution(model, k=k), has @ overall),
        (numerics.degree_moment(model, 3), degree**3 @ overall),
        (numerics.neighbour_degree(model, k=k), (has * neighbours) @ overall / (has @ overall) / k),
        (numerics.propagator(model, atoms[-1], k=k), has @ given),
        (numerics.propagator_generating_function(model, atoms[-1], z=0.3), 0.3**degree @ given),
        (numerics.hidden_neighbour_degree(model, atoms[-1]), (neighbours - degree) @ given / (degree @ given)),
    ]:
        assert found.value == pytest.approx(expected, rel=1e-12)
        assert np.all(found.error < 1e-11 * expected)


def test_a_dense_model_of_equal_nodes_is_binomial():
    found = numerics.degree_distribution(HiddenVariables.product(1, laws.Constant(1), 0.5, n=21), k=[10, 21])
    assert found.value == pytest.approx([math.comb(20, 10) / 2**20, 0], rel=1e-13)


def test_neighbours_in_a_geometric_graph_share_links_at_any_size():
    model = HiddenVariables(1, laws.Uniform(), lambda x, y: sp.Heaviside(1e-5 - abs(x - y)), 10**5)
    # Two neighbours of a node are joined with probability 3/4, and a quarter of a neighbour's range is its own.
    assert numerics.neighbour_degree(model, k=5).value == pytest.approx(1 + 4 * 3 / 4 + 2 / 4, rel=1e-4)
