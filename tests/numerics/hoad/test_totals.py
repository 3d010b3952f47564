"""The total degree of HOAD and the number of distinct neighbours, as formulas, numbers and measurements."""

from itertools import combinations, product

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import measure, numerics, sim, theory
from hypertempo.core.errors import HypertempoError
from hypertempo.core.laws import Discrete, Joint, Uniform

N = ht.symbols.N
PAIRS, TRIPLES, K = np.array([0.1, 0.1, 0.5]), np.array([0.0, 0.2, 0.4]), np.arange(60)


def of_one_node(clock, a, b):
    started = [stats.binom.pmf(K, 4, x) if clock == "discrete" else stats.poisson.pmf(K, 4 * x) for x in (a, b)]
    received = stats.poisson.pmf(K, 4 * (PAIRS.mean() + 2 * TRIPLES.mean()))
    return np.convolve(np.convolve(*started), received)[: len(K)]


@pytest.mark.parametrize("clock", ["continuous", "discrete"])
@pytest.mark.parametrize("pairs", [PAIRS, Discrete(PAIRS)])
def test_total_degree_keeps_the_correlation_of_arrays(clock, pairs):
    model = ht.Hoad({1: pairs, 2: TRIPLES}, clock=clock)
    nodes = zip(PAIRS, TRIPLES, strict=True) if pairs is PAIRS else product(PAIRS, TRIPLES)
    truth = np.mean([of_one_node(clock, *node) for node in nodes], axis=0)
    found = numerics.degree_distribution(model, k=K, t=4)
    assert found.value == pytest.approx(truth, rel=1e-9, abs=0)
    assert numerics.degree_distribution(model, t=4).value.sum() == pytest.approx(1, abs=1e-9)
    assert float(theory.degree_distribution(model, k=3, t=4).doit()) == pytest.approx(truth[3])
    assert float(numerics.degree_moment(model, 2, t=4)) == pytest.approx(truth @ K**2)


@pytest.mark.parametrize("b", [np.array([2, 0.5, 0.5]), Discrete([2, 0.5, 0.5])])
def test_all_orders_pick_by_the_same_attractiveness(b):
    model = ht.Hoad({1: PAIRS, 2: TRIPLES}, attractiveness=b)
    own, picked = 4 * (PAIRS + TRIPLES), 4 * (PAIRS.mean() + 2 * TRIPLES.mean()) * np.array([2, 0.5, 0.5])
    means = own + (picked if isinstance(b, np.ndarray) else picked[:, None])
    truth = stats.poisson.pmf(3, means).mean()
    assert float(numerics.degree_distribution(model, k=3, t=4)) == pytest.approx(truth)
    assert float(theory.degree_distribution(model, k=3, t=4)) == pytest.approx(truth)
    assert float(numerics.degree_moment(model, 2, t=4)) == pytest.approx(np.mean(means**2 + means))


def test_total_degree_in_steps_with_attractiveness():
    b = np.array([2, 0.5, 0.5])
    truth, picked = 0, 4 * (PAIRS.mean() + 2 * TRIPLES.mean())
    for pairs, triples, own in zip(PAIRS, TRIPLES, b, strict=True):
        started = np.convolve(stats.binom.pmf(K, 4, pairs), stats.binom.pmf(K, 4, triples))
        truth += np.convolve(started, stats.poisson.pmf(K, own * picked))[: len(K)] / 3
    model = ht.Hoad({1: PAIRS, 2: TRIPLES}, clock="discrete", attractiveness=b)
    assert numerics.degree_distribution(model, k=K, t=4).value == pytest.approx(truth, rel=1e-9, abs=0)


def test_the_total_moment_on_a_renewal_clock():
    poisson = ht.Hoad({1: PAIRS, 2: TRIPLES}, N, attractiveness=[2, 0.5, 0.5])
    found = numerics.degree_moment(poisson.at(clock=ht.clocks.Renewal.weibull(1)), 3, t=4)
    assert abs(found.value - float(theory.degree_moment(poisson, 3, t=4))) <= found.error < 1e-6


@pytest.mark.parametrize("n", [30, 150])
def test_the_error_of_the_total_degree_covers_the_models_own_size(n):
    pairs, triples, k = np.resize(PAIRS, n), np.resize(TRIPLES, n), K[:20, None]
    means = pairs + triples + (pairs.sum() - pairs + 2 * (triples.sum() - triples)) / (n - 1)
    on_arrays = stats.poisson.pmf(k, 4 * means).mean(axis=1)
    hubs = np.arange(n)  # among the others, in each order
    shares, (one, two) = stats.binom.pmf(hubs, n - 1, 0.5), np.meshgrid(hubs / (n - 1), hubs / (n - 1))
    tables = [stats.poisson.pmf(k[..., None], 2 * (own + one + 2 * two)) for own in (0, 1, 1, 2)]
    on_laws = np.mean(tables, axis=0) @ shares @ shares
    for laws, truth in ({1: pairs, 2: triples}, on_arrays), (dict.fromkeys((1, 2), Discrete([0, 0.5])), on_laws):
        found = numerics.degree_distribution(ht.Hoad(laws, n), k=K[:20], t=4)
        assert np.all(np.abs(found.value - truth) <= found.error)
        assert found.error.max() < 7 / n


def test_total_degree_on_a_renewal_clock_against_simulation():
    clock = ht.clocks.Renewal(stats.gamma(0.5, scale=2))
    model = ht.Hoad({1: np.tile(PAIRS, 30_000), 2: np.tile(TRIPLES, 30_000)}, clock=clock)
    found = numerics.degree_distribution(model, k=range(12), t=4)
    measured = measure.degree_distribution(sim.simulate(model, 4, seed=0), k=range(12))
    assert np.all(np.abs(found.value - measured.value) < 4 * measured.error)
    assert found.error.max() < 1e-3


def test_a_far_tail_of_the_total_degree():
    found = numerics.log_degree_distribution(ht.Hoad({1: 1, 2: 1}), k=900, t=2)
    assert abs(found.value - stats.poisson.logpmf(900, 10)) <= found.error < 1e-6


def test_distinct_neighbours_on_few_nodes_by_enumeration():
    kernels = {1: lambda x, y: x.a * y.a / 2, 2: lambda x, y, z: (x.b + y.b + z.b) / 10}
    rows, shares = [(1, 0), (0, 1), (1, 3)], np.array([0.5, 0.3, 0.2])
    model, truth = ht.HiddenVariables(kernels, Joint(rows, weights=shares), n=5), 0
    for kinds in product(range(3), repeat=5):
        a, b = np.array(rows)[list(kinds)].T
        apart = (1 - a[0] * a[1] / 2) * np.prod(1 - (b[0] + b[1] + b[2:]) / 10)
        truth += 4 * shares[list(kinds)].prod() * (1 - apart)
    assert float(theory.distinct_neighbours(model)) == pytest.approx(truth)
    assert float(numerics.distinct_neighbours(model)) == pytest.approx(truth)


def test_the_limit_covers_its_distance_or_is_refused():
    model = ht.HiddenVariables(2, Uniform(1, 2), lambda *h: 4 / N**2 + sum(h) / 10**18, n=300)
    found, truth = numerics.distinct_neighbours(model), 299 * (1 - (1 - 4 / 300**2) ** 298)
    assert found.error / 4 < found.value - truth < found.error
    for crowded, t in [(model.at(n=8), None), (ht.Hoad({2: 1}, n=100), 20)]:
        with pytest.raises(HypertempoError, match="share a pair"):
            numerics.distinct_neighbours(crowded, t=t)


def test_measured_neighbours_and_their_error():
    model = ht.Hoad({1: ht.laws.Exponential(0.1), 3: 0.05}, n=200)
    runs = [sim.simulate(model, 10, seed=seed) for seed in range(100)]
    groups = np.split(runs[0].members, runs[0].offsets[1:-1])
    pairs = {pair for group in groups for pair in combinations(sorted(group), 2)}
    found = [measure.distinct_neighbours(run) for run in runs]
    assert found[0].value == 2 * len(pairs) / 200
    assert measure.distinct_neighbours(sim.stream(model, 10, seed=0)).value == found[0].value
    assert np.std([x.value for x in found]) == pytest.approx(np.mean([x.error for x in found]), rel=0.3)
    predicted = numerics.distinct_neighbours(model, t=10)
    assert abs(np.mean([x.value for x in found]) - predicted.value) < predicted.error


@pytest.mark.slow
def test_verify_shows_that_a_short_range_kernel_is_not_tree_like():
    def close(x, y):
        return sp.Heaviside(1.2 / N - (x.a - y.a) ** 2 - (x.b - y.b) ** 2)

    report = ht.verify(ht.HiddenVariables(1, Joint(Uniform(), Uniform()), close, n=3000), effort=0.05)
    verdicts = {row.quantity: (verdict, row) for row, verdict in zip(report, report.verdicts, strict=True)}
    verdict, row = verdicts["share of open two-step paths (1 if locally tree-like)"]
    assert verdict == "fail"
    assert row.measured.value == pytest.approx(3 * 3**0.5 / (4 * np.pi), abs=0.02)
