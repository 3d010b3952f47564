"""HOAD with attractiveness, a rhythm or a renewal clock, against independent values, formulas and simulation."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import measure, numerics, readwrite, sim, theory
from hypertempo.core.symbols import N, T, t

Renewal = ht.clocks.Renewal
A, B = np.repeat([0.01, 0.02, 0.2], [6, 3, 1]), np.repeat([1, 4, 0.5], [6, 3, 1])
TWO = ht.laws.Discrete([0.5, 3], [4, 1])
NIGHTS = ht.Rhythm([1, 3, 4], [0, 3])
MODELS = {
    "arrays": ht.Hoad({2: A}, N, attractiveness=B),
    "laws": ht.Hoad({2: ht.laws.Exponential(0.03)}, attractiveness=ht.laws.Uniform(0, 5)),
    "discrete": ht.Hoad({2: A}, N, "discrete", attractiveness=B),
    "orders": ht.Hoad({1: A, 2: A[::-1] / 2}, N, attractiveness=B),
    "growth": ht.Hoad({2: ht.laws.Exponential(0.01)}, rhythm=sp.exp(t / 5) * (1 + sp.sin(3 * t))),
    "nights": ht.Hoad({2: A}, N, Renewal.gamma(0.5), attractiveness=B, rhythm=NIGHTS),
    "weibull": ht.Hoad({2: 0.05}, clock=Renewal.weibull(0.5, "equilibrium"), attractiveness=TWO),
    "lomax": ht.Hoad({2: ht.laws.Uniform(0.01, 0.05)}, clock=Renewal.lomax(1.5, "equilibrium")),
}


def close(estimate, expected, tolerance=1e-8):
    assert np.all(np.abs(estimate.value - np.asarray(expected, float)) <= estimate.error + 1e-12)
    assert np.all(estimate.error <= tolerance)


def many(model, n=200_000):
    if not isinstance(model.law_of(2), ht.laws.PerNode):
        return model.at(n=n)
    laws = {m: np.tile(law.values, n // 10) for m, law in model.laws.items()}
    return ht.Hoad(laws, clock=model.clock, rhythm=model.rhythm, attractiveness=np.tile(B, n // 10))


def test_reference_values():
    assert float(theory.percolation_time(MODELS["arrays"])) == pytest.approx(3.611489, abs=1e-6)
    assert numerics.giant_component(MODELS["arrays"], t=8).value == pytest.approx(0.417715, abs=1e-6)
    bursty = ht.Hoad({2: 0.01}, clock=Renewal(stats.gamma(0.25, scale=4)))
    assert numerics.percolation_time(bursty).value == pytest.approx(0.0887806, abs=1e-7)
    assert numerics.giant_component(bursty, t=5).value == pytest.approx(0.77787, abs=1e-5)
    b = B / B.mean()
    pairs = 1 / (np.mean(A * b) + math.sqrt(np.mean(A**2) * np.mean(b**2)))
    close(numerics.percolation_time(ht.Hoad({1: A}, attractiveness=B)), pairs)


@pytest.mark.parametrize("name", MODELS)
def test_numbers_match_a_run(name):
    model = MODELS[name]
    n = 10**6 if name == "orders" else 200_000  # its P(4) is 0.007, whose noise must stay well under 4%
    run = sim.simulate(many(model, n), 12, seed=0)
    critical = numerics.percolation_time(model).value
    assert numerics.branching_ratio(model, t=12).value > 1.3
    assert measure.giant_component(run) == pytest.approx(numerics.giant_component(model, t=12).value, abs=0.01)
    times = [math.floor(critical / 2) if model.clock.resolution else critical / 3, 12]
    sizes = numerics.mean_component_size(model, t=times).value
    assert measure.mean_component_size(run, t=times) == pytest.approx(sizes, rel=0.04)
    for quantity, k in [("degree_distribution", [0, 1, 2, 4]), ("neighbour_degree", [1, 2, 4])]:
        predicted = getattr(numerics, quantity)(model, k=k, t=12, order=2)
        assert getattr(measure, quantity)(run, order=2, k=k).value == pytest.approx(predicted.value, rel=0.04)
        assert predicted.error.max() < 1e-6
    square = np.mean(measure.degrees(run, order=2) ** 2.0)
    assert square == pytest.approx(numerics.degree_moment(model, 2, t=12, order=2).value, rel=0.03)


@pytest.mark.parametrize("clock", ["continuous", "discrete", Renewal.gamma(0.25), Renewal.gamma(3, "equilibrium")])
def test_formulas_match_numbers(clock):
    model = ht.Hoad({2: [0.02, 0.02, 0.3]}, N, clock, attractiveness=[1, 1, 2])
    for name, *given, options in [
        ("degree_distribution", {"k": 2}),
        ("degree_moment", 2, {}),
        ("branching_ratio", {}),
        ("expected_degree", (0.1, 2), {}),
        ("hidden_neighbour_degree", (0.1, 2), {}),
        ("propagator", (0.1, 2), {"k": 1}),
        ("propagator_generating_function", (0.1, 2), {"z": 0.5}),
    ]:
        formula = getattr(theory, name)(model, *given, t=6, **options)
        close(getattr(numerics, name)(model, *given, t=6, **options), formula.doit().evalf(), 1e-6)


def test_the_matrix_has_the_ratio_and_the_equations_the_giant_component():
    model = MODELS["orders"]
    eigenvalues = np.linalg.eigvals(np.array(theory.branching_matrix(model, t=9), float))
    close(numerics.branching_ratio(model, t=9), eigenvalues.real.max())
    equations = theory.giant_component_equations(model, t=9)
    step, values = sp.lambdify([x.lhs for x in equations], [x.rhs for x in equations]), [0.0] * 4
    for _ in range(300):
        values = step(*values)
    close(numerics.giant_component(model, t=9), values[-1])
    close(numerics.mean_component_size(model, t=1), theory.mean_component_size(model, t=1))


def test_a_renewal_sum_is_typeset_as_a_sum():
    assert r"\sum_{i=1}^{\infty}" in ht.latex(theory.degree_moment(ht.Hoad({2: 0.01}, clock=Renewal.gamma(0.25))))


def test_idle_nodes_never_percolate():
    idle = ht.Hoad({2: [0, 0, 0]}, clock=Renewal.gamma(0.5), attractiveness=[1, 2, 3])
    assert numerics.percolation_time(idle).value == math.inf
    assert numerics.degree_distribution(idle, k=0, t=5).value == pytest.approx(1)
    # A node that does fire among them still waits on its own clock.
    close(numerics.propagator(idle, (0.1, 1), k=0, t=30), stats.gamma.sf(3, 0.5, scale=2))


def test_the_kernel_has_the_threshold():
    static = MODELS["laws"].hidden_variables(5)
    assert float(theory.branching_ratio(static)) == pytest.approx(numerics.branching_ratio(MODELS["laws"], t=5).value)


def test_exponential_waits_are_poisson():
    plain = ht.Hoad({2: ht.laws.Uniform(0.5, 1)})
    renewal = plain.at(clock=Renewal.weibull(1))
    close(numerics.percolation_time(renewal), theory.percolation_time(plain))
    found = numerics.degree_distribution(renewal, t=20)
    close(found, numerics.degree_distribution(plain, k=np.arange(len(found.value)), t=20).value)


def test_a_kink_in_the_waits_is_within_the_error():
    model = ht.Hoad({1: 1}, clock=Renewal(ht.laws.Uniform(0, 2)))
    for span in (1, 1.99, 2):  # the renewal function is exp(t / 2) - 1 up to 2
        close(numerics.degree_moment(model, t=span), 2 * math.expm1(span / 2), 1e-2)


def test_a_rhythm_changes_time():
    growing = ht.Hoad({1: 0.005}, rhythm=2 * t)
    assert theory.percolation_time(growing) == 10
    close(numerics.percolation_time(growing), 10, 1e-6)
    assert theory.degree_moment(growing.at(rhythm=1 + sp.cos(t))).equals((T + sp.sin(T)) / 100)
    assert theory.percolation_time(growing.at(rhythm=sp.exp(t))) == sp.log(101)
    assert numerics.percolation_time(growing.at(rhythm=sp.exp(-t))).value == math.inf
    close(numerics.percolation_time(growing.at(rhythm=NIGHTS)), 99 + 1 / 3, 1e-6)
    run = sim.simulate(growing.at(n=10_000, rhythm=sp.sqrt(t)), 30, seed=0)
    assert stats.kstest((run.time / 30) ** 1.5, "uniform").pvalue > 1e-3
    assert ((sim.simulate(growing.at(n=10_000, rhythm=NIGHTS), 30, seed=0).time - 1) % 3 >= 2).all()


def test_members_are_picked_in_turn_by_attractiveness():
    model = ht.Hoad({2: [1, 0, 0, 0, 0]}, attractiveness=[5, 1e6, 1, 3, 0])
    counts = measure.degrees(sim.simulate(model, 4000, seed=0))
    assert counts[0] == counts[1] == counts[2] + counts[3]
    assert counts[3] / counts[0] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("name", ["nights", "growth", "weibull"])
def test_streams_files_and_pickles_keep_the_run_and_its_model(name, tmp_path):
    model = many(MODELS[name], 20_000)
    run = sim.simulate(model, 25, seed=1)
    assert np.array_equal(np.concatenate([x.members for x in sim.stream(model, 25, seed=1)]), run.members)
    small = sim.simulate(many(MODELS[name], 20), 5, seed=1)
    readwrite.write(small, tmp_path / "run.parquet")
    assert readwrite.read(tmp_path / "run.parquet").origin.model == small.origin.model
    assert pickle.loads(pickle.dumps(model)) == model
    with pytest.raises(ht.HypertempoError, match="plain model"):
        ht.fit_hoad(run)


@pytest.mark.parametrize("name", ["arrays", "nights"])
def test_simulated_percolation_time(name):
    found = sim.percolation_time(many(MODELS[name], 30_000), runs=5, seed=0, workers=1)
    assert found.value == pytest.approx(numerics.percolation_time(MODELS[name]).value, rel=0.2)


def test_errors_cover_the_models_own_size():
    found = numerics.degree_moment(ht.Hoad({2: ht.laws.Exponential(0.1)}, n=5), 2, t=10)
    assert found.value == 13 and found.error >= 1
    k = np.arange(15)
    for n in (5, 50, 5000):
        a = np.resize([0.01, 0.02, 0.05, 0.1, 0.5], n)
        exact = stats.poisson.pmf(k[:, None], 10 * (a + 2 * (a.sum() - a) / (n - 1))).mean(axis=1)
        close(numerics.degree_distribution(ht.Hoad({2: a}), k=k, t=10), exact, 20 / n)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ht.Hoad({1: 1}, attractiveness=[0, 0, 0]), "mean above 0"),
        (lambda: ht.Hoad({1: 1}, attractiveness=[1, -1, 3]), "negative"),
        (lambda: ht.Hoad({1: [1, 1]}, attractiveness=[1, 2, 3]), "attractiveness has 3"),
        (lambda: sim.simulate(ht.Hoad({2: 1}, attractiveness=[1, 0, 3]), 1), "need 3 nodes"),
        (lambda: Renewal(stats.norm(1)), "negative"),
        (lambda: Renewal(stats.gamma(2)), "mean of 1"),
        (lambda: Renewal(0), "mean of 1"),
        (lambda: Renewal.lomax(1), "above 1"),
        (lambda: Renewal(1, "stale"), "start"),
        (lambda: ht.Hoad({1: 0.1}, clock="discrete", rhythm=t), "steps have none"),
        (lambda: ht.Hoad({1: t}), "rhythm="),
        (lambda: numerics.giant_component(ht.Hoad({1: 1}, rhythm=1 - t), t=2), ">= 0"),
        (lambda: theory.percolation_time(MODELS["lomax"]), "numerics"),
        (lambda: MODELS["lomax"].hidden_variables(), "no kernel"),
        (lambda: MODELS["lomax"].first_order(), "no first-order"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ht.HypertempoError, match=message):
        build()
