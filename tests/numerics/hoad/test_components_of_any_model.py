"""Components against closed forms, independent solutions and simulation."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import hypertempo as ht
from hypertempo import Configuration, HiddenVariables, Hoad, HypertempoError, laws, measure, numerics, sim, theory

N = ht.symbols.N
KEPT = {"keep_nodes": 0.8, "keep_groups": 0.7}
BURSTY = ht.clocks.Renewal.gamma(0.25)
SIZES = np.arange(1, 7)


def holds(estimate, exact, within):
    return np.all(np.abs(estimate.value - exact) <= estimate.error + 1e-15) and np.all(estimate.error <= within)


def random_graph_giant(c):
    return optimize.brentq(lambda s: -math.expm1(-c * s) / s - 1, 1e-30, 1, xtol=1e-18) if c > 1 else 0


def test_the_fitness_model_of_order_two():
    found = numerics.giant_component(HiddenVariables.product(2, laws.Exponential(1), 1 / N**2))
    v = optimize.brentq(lambda v: (1 + (1 - v * v) / 2) ** -2 - v, 0, 0.9, xtol=1e-16)
    assert holds(found, 1 - math.sqrt(v), 1e-11)
    assert found.value == pytest.approx(0.258729, abs=5e-7)
    assert "tree-like" in found.method


@pytest.mark.parametrize("c", [0.5, 1 - 1e-7, 1 + 1e-7, 1.01, 3])
def test_a_random_graph_is_the_same_in_every_model(c):
    giant, s = random_graph_giant(c), np.array([1, 2, 9, 60])
    borel = np.exp((s - 1) * np.log(c * s) - c * s - special.gammaln(s + 1))
    cases = (HiddenVariables.uniform(1, c / N), None), (Configuration(stats.poisson(c), 2), None), (Hoad({1: c}), 1)
    for model, t in cases:
        kept = {"t": t, "keep_groups": 0.5 if t else 1}
        assert holds(numerics.giant_component(model, **kept), giant, 1e-12)
        mean = numerics.mean_component_size(model, **kept)
        assert holds(mean, 1 / (1 - c + c * giant), 1e-5 * mean.value)
        assert holds(numerics.component_size_distribution(model, s, **kept), borel, 1e-10)


def test_at_the_threshold():
    model = HiddenVariables.uniform(1, 1 / N)
    assert holds(numerics.giant_component(model), 0, 1e-12)
    assert numerics.mean_component_size(model).value == math.inf
    # Newman, Strogatz and Watts: at the threshold, sizes fall off as s**(-3/2).
    near, far = numerics.component_size_distribution(Configuration({1: 3, 3: 1}, 2), [200, 800]).value
    assert math.log(far / near, 4) == pytest.approx(-1.5, abs=0.01)


def test_the_mean_size_of_newman_strogatz_and_watts():
    """1 + z1**2 / (z1 - z2) below the threshold, and 1 + z u**2 / ((1 - S)(1 - G1'(u))) above it."""
    p = sp.Symbol("p", positive=True)
    model, z1, z2 = Configuration({1: 1 - p, 3: p}, 2), 1 + 2 * p, 6 * p
    assert sp.cancel(theory.mean_component_size(model) - 1 - z1**2 / (z1 - z2)) == 0
    u = 1 / 3  # of u = 1/4 + 3/4 u**2
    giant = 1 - (u + u**3) / 2
    assert holds(numerics.giant_component(model.at(p=0.5)), giant, 1e-12)
    assert holds(numerics.mean_component_size(model.at(p=0.5)), 1 + 2 * u**2 / (1 - giant) / (1 - 1.5 * u), 1e-11)
    with pytest.raises(HypertempoError, match="below the threshold"):
        theory.mean_component_size(model.at(p=0.5))


def test_the_bipartite_graph_of_newman_strogatz_and_watts():
    """With Poisson laws of means mu and nu, G0 = G1 = exp(mu (exp(nu (x - 1)) - 1)), which percolates at mu nu = 1."""
    u = optimize.brentq(lambda x: math.exp(1.5 * math.expm1(2 * (x - 1))) - x, 0, 0.9, xtol=1e-16)
    model = Configuration(stats.poisson(1.5), stats.poisson(2))
    assert holds(numerics.giant_component(model), 1 - u, 1e-12)
    assert numerics.giant_component(model, keep_groups=0.333).value == 0
    assert numerics.giant_component(model, keep_nodes=0.334).value > 0


def test_geometric_degrees_have_a_closed_distribution_of_sizes():
    """G0 = (1 - r) / (1 - r x), so by Lagrange inversion the share is a ratio of factorials."""
    r, s = 0.25, np.arange(1, 30)
    exact = special.comb(3 * s - 3, s - 1) / (2 * s - 1) * r ** (s - 1) * (1 - r) ** (2 * s - 1)
    for model in (
        Configuration(stats.geom(1 - r, -1), 2),
        HiddenVariables.product(1, laws.Exponential(1), 1 / (3 * N)),
    ):
        assert holds(numerics.component_size_distribution(model, s), exact, 1e-10)
    assert float(theory.component_size_distribution(model, 7)) == pytest.approx(exact[6], rel=1e-12)


def rank_two_giant(c):
    """For c min(x, y) on the unit interval, the mean number k of links that lead on obeys k'' = -c (1 - exp(-k))."""

    def end(slope):
        def rates(x, y):
            return y[1], c * math.expm1(-y[0]), -math.expm1(-y[0])

        return integrate.solve_ivp(rates, (0, 1), (0, slope, 0), "DOP853", rtol=1e-12, atol=1e-18).y[:, -1]

    return end(optimize.brentq(lambda slope: end(slope)[1] / slope, 1e-9, c, xtol=1e-16))[2]


@pytest.mark.parametrize("ratio", [1 + 1e-6, 1.01, 2])
def test_the_error_holds_for_a_kink(ratio):
    c = ratio * math.pi**2 / 4
    model = HiddenVariables(1, laws.Uniform(), lambda x, y: c * sp.Min(x, y) / N)
    assert holds(numerics.giant_component(model), rank_two_giant(c), 1e-4)


@pytest.mark.parametrize("ratio", [1.0001, 1.02, 2.5])
def test_the_error_holds_for_a_step_that_moves(ratio):
    """For c where x + y > 1, k(x) and k(1 - x) obey two equations that meet at x = 1/2."""
    c = ratio * math.pi / 2

    def end(middle):
        def rates(x, y):
            return -c * math.expm1(-y[1]), c * math.expm1(-y[0])

        return integrate.solve_ivp(rates, (0.5, 1), (middle, middle), "DOP853", rtol=1e-12, atol=1e-18).y[:, -1]

    giant = end(optimize.brentq(lambda middle: end(middle)[1] / middle, 1e-9, c, xtol=1e-16))[0] / c
    model = HiddenVariables(1, laws.Uniform(), lambda x, y: c * sp.Heaviside(x + y - 1) / N)
    assert holds(numerics.giant_component(model), giant, 0.02)


def test_a_step_at_order_two_on_a_circle_is_a_uniform_hypergraph():
    model = HiddenVariables(2, laws.Uniform(), lambda x, y, z: 6 * sp.Heaviside(0.4 - sp.frac(x + y + z)) / N**2)
    uniform = HiddenVariables.uniform(2, 2.4 / N**2)
    assert holds(numerics.giant_component(model), numerics.giant_component(uniform).value, 1e-3)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_blocks_are_exact_on_a_continuous_law(order):
    def kernel(*members):
        return (
            sp.Piecewise((8, sp.And(*(x < 0.3 for x in members))), (1, True)) * math.factorial(order) / order / N**order
        )

    on_atoms = HiddenVariables(order, laws.Discrete([0.1, 0.9], [3, 7]), kernel)
    exact = numerics.giant_component(on_atoms)
    assert 0.01 < exact.value < 0.9
    assert holds(numerics.giant_component(HiddenVariables(order, laws.Uniform(), kernel)), exact.value, 1e-3)


def test_activity_and_attractiveness_as_a_vector():
    """HOAD's kernel, the sum of a_i times the others' b, at T = 8."""
    b = np.array([1, 4, 0.5]) / 1.85
    law = laws.Joint(list(zip([0.01, 0.02, 0.2], b, strict=True)), weights=[6, 3, 1])
    model = HiddenVariables(2, law, lambda x, y, z: 16 * (x.a * y.b * z.b + y.a * x.b * z.b + z.a * x.b * y.b) / N**2)
    assert numerics.giant_component(model).value == pytest.approx(0.417715, abs=5e-7)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_vector_agrees_with_the_number_that_its_kernel_sees(as_array):
    """The sum of two exponential variables is a gamma variable."""
    law, total = laws.Joint(laws.Exponential(1), laws.Exponential(1)), stats.gamma(2)
    if as_array:
        law = laws.Joint(law.sample(5000, 0))
        total = law.values.sum(axis=1)
    for kernel, within in ((lambda x, y: x * y / 3 / N, 1e-6), (lambda x, y: 10 / (1 + x + y) / N, 0.1)):
        exact = numerics.giant_component(HiddenVariables(1, total, kernel))
        found = numerics.giant_component(HiddenVariables(1, law, lambda x, y, f=kernel: f(x.a + x.b, y.a + y.b)))
        assert abs(found.value - exact.value) <= found.error + exact.error < within


def test_a_degree_corrected_block_model():
    """By symmetry both blocks have the same v, and a group with a given member is within its block one time in four."""

    def kernel(a, b, c):
        return a.x * b.x * c.x * sp.Piecewise((4, sp.Eq(a.kind, b.kind) & sp.Eq(b.kind, c.kind)), (1, True)) / N**2

    blocks = HiddenVariables(2, laws.Joint(kind=laws.Discrete([0, 1]), x=laws.Exponential(1)), kernel)
    mixed = HiddenVariables.product(2, laws.Exponential(1), 1.75 / N**2)
    assert holds(numerics.giant_component(blocks), numerics.giant_component(mixed).value, 1e-8)
    assert len(theory.giant_component_equations(blocks)) == 3
    assert theory.mean_component_size(blocks, keep_nodes=0.2) == theory.mean_component_size(mixed, keep_nodes=0.2)


@pytest.mark.parametrize("order", [2, 3])
def test_the_error_holds_for_a_kink_at_a_higher_order(order):
    """The mean of min(x, ...) times a product of v is the integral up to x of a power of the integral of v."""
    x, v, c = np.linspace(0, 1, 4001), np.zeros(4001), 10 / 3
    for _ in range(200):
        above = integrate.cumulative_trapezoid(v[::-1], x, initial=0)[::-1]
        v = np.exp(-c * integrate.cumulative_trapezoid((1 - x) ** order - above**order, x, initial=0))
    model = HiddenVariables(order, laws.Uniform(), lambda *h: c * math.factorial(order) * sp.Min(*h) / N**order)
    assert holds(numerics.giant_component(model), 1 - integrate.trapezoid(v, x), 0.01)


@pytest.mark.parametrize("reach", [0.1, 0.01])
def test_the_error_holds_for_a_band(reach):
    x, leads = np.linspace(0, 1, 10_001), np.ones(10_001)
    for _ in range(100):
        below = integrate.cumulative_trapezoid(leads, x, initial=0)
        leads = -np.expm1((np.interp(x - reach, x, below) - np.interp(x + reach, x, below)) / reach)
    model = HiddenVariables(1, laws.Uniform(), lambda x, y: sp.Heaviside(reach - abs(x - y)) / reach / N)
    assert holds(numerics.giant_component(model), integrate.trapezoid(leads, x), 2e-3)


def test_a_heavy_tail():
    """The kernel c x y on the density 3/2 x**(-5/2): the means are exponential integrals."""
    import mpmath

    y = mpmath.findroot(lambda y: 0.05 * (3 - 1.5 * mpmath.expint(1.5, y)) - y, 0.05).real
    model = HiddenVariables.product(1, laws.PowerLaw(2.5, 1, math.inf), 0.05 / N)
    assert holds(numerics.giant_component(model), float(1 - 1.5 * mpmath.expint(2.5, y)), 1e-10)


MODELS = {
    "configuration": (Configuration({0: 1, 1: 4, 2: 3, 5: 2}, {1: 1, 2: 5, 4: 2}, n=200_000), None),
    "orders": (HiddenVariables({1: 1 / N, 2: lambda x, y, z: (x + y + z) / N**2}, laws.Uniform(), n=200_000), None),
    "not separable": (HiddenVariables(2, laws.Uniform(), lambda x, y, z: 6 / (1 + x + y + z) / N**2, 200_000), None),
    "hoad": (Hoad({1: laws.Exponential(0.1), 3: laws.Discrete([0, 0.2], [3, 1])}, n=200_000), 4),
    "attractive": (
        Hoad({2: np.tile([0.1, 0.5], 10**5)}, attractiveness=np.tile([3, 1], 10**5), rhythm=ht.symbols.t),
        2,
    ),
    "bursts": (Hoad({2: laws.Exponential(0.1)}, 200_000, BURSTY, attractiveness=laws.Exponential(1)), 2),
    "bursts in two orders": (Hoad({1: np.tile([0.1, 0.5], 10**5), 2: np.tile([0, 0.1], 10**5)}, clock=BURSTY), 1),
    "hoad in steps": (Hoad({1: np.tile([0.9, 0.1], 10**5), 2: np.tile([0.3, 0], 10**5)}, clock="discrete"), 2),
}


@pytest.mark.parametrize("name", MODELS)
def test_removal_agrees_with_simulation(name):
    model, t = MODELS[name]
    run = sim.simulate(model, t, seed=0)
    giant = numerics.giant_component(model, t=t, **KEPT).value
    assert giant > 0.1
    assert measure.giant_component(run, seed=0, **KEPT) == pytest.approx(giant, abs=0.01)
    mean = numerics.mean_component_size(model, t=t, **KEPT).value
    assert measure.mean_component_size(run, seed=0, **KEPT) == pytest.approx(mean, rel=0.15)
    shares = numerics.component_size_distribution(model, SIZES, t=t, **KEPT).value
    found = measure.component_size_distribution(run, SIZES, seed=0, **KEPT)
    assert np.all(np.abs(found - shares) < 4 * np.sqrt(SIZES * shares / 200_000))


@pytest.mark.parametrize("name", ["configuration", "orders", "hoad", "attractive"])
def test_the_three_quantities_and_their_formulas_agree(name):
    model, t = MODELS[name]
    equations = theory.giant_component_equations(model, t=t, **KEPT)
    step, point = sp.lambdify([x.lhs for x in equations], [x.rhs for x in equations]), [0.0] * len(equations)
    for _ in range(500):
        point = step(*point)
    giant = point[-1] if name == "attractive" else 1 - point[0]
    assert numerics.giant_component(model, t=t, **KEPT).value == pytest.approx(giant, rel=1e-9)

    few, s = {"t": t, "keep_nodes": 0.3, "keep_groups": 0.4}, np.arange(1, 100)
    shares = numerics.component_size_distribution(model, s, **few).value
    assert shares.sum() == pytest.approx(0.3, rel=1e-6)
    assert numerics.mean_component_size(model, **few).value == pytest.approx(s @ shares / 0.3, rel=1e-5)
    assert float(theory.mean_component_size(model, **few)) == pytest.approx(s @ shares / 0.3, rel=1e-5)


@pytest.mark.parametrize("name", ["hoad", "attractive", "bursts in two orders", "hoad in steps"])
def test_times_solved_together_agree_with_each_alone(name):
    model, times = MODELS[name][0], [3, 0, 1, 40, 3]
    for quantity in (numerics.giant_component, numerics.mean_component_size):
        together = quantity(model, t=times, **KEPT)
        assert holds(together, [quantity(model, t=t, **KEPT).value for t in times], 1e-6)


def test_the_sizes_of_bursty_and_attractive_nodes_add_up_to_their_mean():
    model = Hoad({2: [0.02, 0.02, 0.3]}, N, BURSTY, attractiveness=[1, 1, 2])
    few, s = {"t": 1, "keep_nodes": 0.3, "keep_groups": 0.2}, np.arange(1, 40)
    shares = numerics.component_size_distribution(model, s, **few).value
    assert numerics.mean_component_size(model, **few).value == pytest.approx(s @ shares / 0.3, rel=1e-5)


def test_a_mean_size_that_rests_on_the_far_tail():
    barely_finite = Hoad({2: laws.PowerLaw(3.01, 0.01, math.inf)})  # a quarter of <a**2> lies beyond 1e60
    exact = float(theory.mean_component_size(barely_finite, t=1))
    assert holds(numerics.mean_component_size(barely_finite, t=1), exact, 1e-9)
    # With the exponent 3, <a**2> grows as 2 * low**2 * log(a), which leaves det(1 - B) = 2 * (m * t * low)**2.
    marginal = Hoad({2: laws.PowerLaw(3, 0.01, math.inf)})
    assert numerics.mean_component_size(marginal, t=5).value == pytest.approx(50, rel=1e-5)
    # Below 3, x grows as its own power exponent - 2, which is then the eigenvalue of B.
    early = numerics.mean_component_size(Hoad({1: laws.PowerLaw(2.87, 1e-3, math.inf)}), t=0.3)
    assert early.value == pytest.approx(1 / (3 - 2.87), rel=0.005)
    for model, t in (marginal, 1), (barely_finite, 1.01 * numerics.percolation_time(barely_finite).value):
        with pytest.raises(HypertempoError, match="too rare"):
            numerics.mean_component_size(model, t=t)


def test_the_mean_size_far_above_the_threshold():
    for model, t in ((Hoad({1: 0.5}), 1000), (HiddenVariables.uniform(1, 50 / N), None)):
        assert holds(numerics.mean_component_size(model, t=t), 1, 1e-11)
    with pytest.raises(HypertempoError, match="no value"):
        numerics.mean_component_size(Configuration(3, 2))


def test_the_formula_of_sizes():
    model, s = MODELS["configuration"][0], sp.Symbol("s", integer=True, positive=True)
    numbers = numerics.component_size_distribution(model, SIZES, **KEPT)
    assert holds(numbers, [float(theory.component_size_distribution(model, int(x), **KEPT)) for x in SIZES], 1e-10)
    for each in (model, HiddenVariables.uniform(1, 2 / N)):
        general = theory.component_size_distribution(each, s, **KEPT)
        assert "s - 1" in ht.latex(general)
        assert ht.at(general, s=1).doit() == theory.component_size_distribution(each, 1, **KEPT)
        assert holds(numerics.component_size_distribution(each, 4, **KEPT), float(general.subs(s, 4).doit()), 1e-10)


def test_the_integral_equation_on_atoms(monkeypatch):
    model = HiddenVariables(2, laws.Discrete([1, 2]), lambda x, y, z: 3 * sp.Min(x, y, z) / N**2)
    monkeypatch.setattr("hypertempo.theory.hoad.factors.TYPE_COMBINATIONS", 0)
    mean, own = theory.giant_component_equations(model, **KEPT)
    v = {own.lhs.subs(model.variable, x): 0.0 for x in (1, 2)}
    for _ in range(60):
        v = {x: float(own.rhs.subs(model.variable, x.args[0]).xreplace(v)) for x in v}
    assert numerics.giant_component(model, **KEPT).value == pytest.approx(1 - float(mean.rhs.xreplace(v)), rel=1e-8)


def test_nothing_kept_and_nothing_joined():
    for model, t in (MODELS["configuration"], MODELS["orders"], MODELS["hoad"]):
        assert numerics.giant_component(model, t=t, keep_nodes=0).value == 0
        assert numerics.mean_component_size(model, t=t, keep_groups=0).value == 1
    for model, t in ((Configuration(0, 2), None), (HiddenVariables.uniform(2, 0), None), (Hoad({2: 0}), 1)):
        assert holds(numerics.component_size_distribution(model, [1, 2], t=t), [1, 0], 1e-10)


TWO_APART = HiddenVariables(1, laws.Discrete([0, 1]), lambda x, y: 6 * sp.KroneckerDelta(x, y) / N)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (HiddenVariables.uniform(1, 0.5, 100), {}, "dense"),
        (HiddenVariables.uniform(2, 0.01, 1000), {}, "dense"),
        (HiddenVariables(1, laws.Uniform(), lambda x, y: sp.Heaviside(1e-3 - abs(x - y)), 2000), {}, "dense"),
        (HiddenVariables(1, laws.Uniform(), lambda x, y: 1e4 * sp.Heaviside(1e-4 - abs(x - y)) / N), {}, "bounded"),
        (HiddenVariables.uniform(1, 0.5), {}, "symbolic in N"),
        (HiddenVariables.product(1, laws.PowerLaw(2, 1, math.inf), 1 / N), {}, "infinite"),
        (TWO_APART, {}, "several have a giant"),
        (Configuration(2, 2), {}, "bounded"),
        (Configuration(3, 2), {"t": 1}, "static"),
        (Configuration(3, 2), {"order": 1}, "Leave order out"),
        (Configuration(3, 2), {"keep_nodes": 1.2}, "probability"),
        (Configuration(3, 2), {"keep_groups": sp.Symbol("p")}, "numbers"),
        (Hoad({1: 1}), {}, "integration time"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(HypertempoError, match=message):
        numerics.giant_component(model, **options)
