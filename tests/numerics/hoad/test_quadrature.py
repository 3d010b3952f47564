"""Steps, kinks, peaks, singular ends and far tails: every error must cover the true one, and be small."""

import math

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import hypertempo as ht
from hypertempo import HiddenVariables, Hoad, HypertempoError, laws, numerics

UNIFORM, EXPONENTIAL, HEAVY = laws.Uniform(), laws.Exponential(1), laws.PowerLaw(2.5, 1, math.inf)
step = sp.Heaviside


def assert_bounds(found, truth, within=1e-7):
    assert abs(found.value - float(truth)) <= found.error <= within * abs(float(truth))


def averaged(order, law, kernel):
    """A model whose mean degree is the mean of `kernel`."""
    return HiddenVariables(order, law, lambda *x: kernel(*x) / math.comb(9999, order), 10**4)


def random_law(rng):
    """A law, with its density in mpmath as a function of the distances from its two ends."""
    a, b = (float(x) for x in rng.uniform(0.1, 3, 2).round(2))
    choices = [
        (laws.Uniform(a, a + b), lambda x, y: 1 / mp.mpf(b)),
        (laws.Exponential(a), lambda x, y: mp.exp(-x / a) / a),
        (laws.LogNormal(a - 1, b / 2), lambda x, y: mp.npdf(mp.log(x), a - 1, b / 2) / x),
        (laws.PowerLaw(1.5 + b, a, math.inf), lambda x, y: (0.5 + b) / a * (1 + x / a) ** (-1.5 - b)),
        (laws.SciPy("gamma", (a, 0, b)), lambda x, y: (x / b) ** (a - 1) * mp.exp(-x / b) / (b * mp.gamma(a))),
        (laws.SciPy("beta", (a / 2, b / 2)), lambda x, y: x ** (a / 2 - 1) * y ** (b / 2 - 1) / mp.beta(a / 2, b / 2)),
    ]
    return choices[rng.integers(len(choices))]


def random_kernel(rng, centre, spread):
    """A kernel, with the partners at which it changes quickly for a node of value h."""
    c = sp.Rational(f"{centre:.4g}")
    w = sp.Rational(f"{spread * 10 ** rng.uniform(-5, -1):.2g}")
    around = [sign * w * 3**i for sign in (-1, 1) for i in range(-1, 12)] + [0]
    choices = [
        (lambda x, y: step(x + y - 2 * c), lambda h: [2 * c - h]),
        (lambda x, y: sp.Min(1, x * y / c**2), lambda h: [c**2 / h]),
        (lambda x, y: step(w - abs(x - y)), lambda h: [h - w, h + w]),
        (
            lambda x, y: sp.Piecewise((1, (x + y - 2 * c) ** 2 < w**2), (0, True)),
            lambda h: [2 * c - h + d for d in around],
        ),
        (lambda x, y: sp.Max(0, 1 - abs(x - y) / w), lambda h: [h - w, h, h + w]),
        (lambda x, y: sp.exp(-sp.expand((x - y) ** 2) / (100 * w) ** 2), lambda h: [h + 100 * d for d in around]),
        (lambda x, y: 1 / (1 + ((x + y - 2 * c) / w) ** 2), lambda h: [2 * c - h + d for d in around]),
        (lambda x, y: (1 + sp.tanh((w - abs(x - y)) * 3 / w)) / 2, lambda h: [h + d for d in around]),
        (lambda x, y: 1 / (1 + sp.Min(4, sp.floor((x + y) / c))), lambda h: [i * c - h for i in range(1, 5)]),
        (lambda x, y: (1 + sp.sign((x - c) * (y - c))) / 2, lambda h: [c]),
    ]
    return choices[rng.integers(len(choices))]


def mp_mean(function, law, density, points):
    """By tanh-sinh rules. Each half is measured from its own end, in the 20th root, which lifts a singularity."""
    low, high = (mp.mpf(float(end)) for end in law.support)
    inner = [mp.mpf(float(x)) for x in (*points, *law.quantile(np.array([0.02, 0.5, 0.98])))]
    inner = sorted({x for x in inner if low < x < high})

    def from_end(end, sign, span):
        def term(v):
            d = span * v**20
            inside = end + sign * max(d, 1e-22 * end)  # or it would round to the end itself
            return 20 * d / v * function(inside) * density(*(d, high - low - d)[::sign])

        return mp.quad(term, [0, 0.5, 0.9, 1])

    def plain(x):
        return function(x) * density(x - low, high - x)

    if high == mp.inf:
        last = mp.quad(lambda u: plain(inner[-1] * mp.exp(u)) * inner[-1] * mp.exp(u), [0, 0.1, 1, 5, 25, 100])
    else:
        last = from_end(high, -1, high - inner[-1])
    return from_end(low, 1, inner[0] - low) + mp.quad(plain, inner) + last


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(i, marks=pytest.mark.slow) for i in range(12, 60))])
def test_random_kernels_and_laws_match_mpmath(seed):
    rng = np.random.default_rng(seed)
    law, density = random_law(rng)
    h, centre, lower, upper = law.quantile(np.array([*rng.uniform(0.2, 0.8, 2), 0.25, 0.75])).tolist()
    kernel, points = random_kernel(rng, centre, upper - lower)
    model = HiddenVariables(1, law, kernel, 101)
    with mp.workdps(25):
        function = sp.lambdify(model.variables, model.kernel, "mpmath")
        chance = mp_mean(lambda y: function(mp.mpf(h), y), law, density, points(sp.Rational(h)))
        binomial = mp.binomial(100, 3) * chance**3 * (1 - chance) ** 97
    for found, truth, size in [
        (numerics.expected_degree(model, h), 100 * chance, 100 * chance),
        (numerics.propagator(model, h, k=3), binomial, 100 * binomial),
    ]:
        assert abs(found.value - truth) <= found.error + 1e-100
        assert found.error <= 1e-6 * size + 1e-100


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(i, marks=pytest.mark.slow) for i in range(3, 15))])
def test_the_degree_distribution_of_random_laws_matches_mpmath(seed):
    rng = np.random.default_rng([1, seed])
    law, density = random_law(rng)
    k, t = int(rng.integers(60)), float(10 ** rng.uniform(-1, 1.5))
    cut = law.quantile(rng.uniform(0.1, 0.99, 1)).item()
    with mp.workdps(25):
        share = mp_mean(lambda x: x > cut, law, density, [cut])
        rich_club = share * mp.binomial(100, k) * share**k * (1 - share) ** (100 - k) + (1 - share) * (k == 0)
        assert_bounds(
            numerics.degree_distribution(HiddenVariables(1, law, lambda x, y: step(x - cut) * step(y - cut), 101), k=k),
            rich_club,
            1e-5,
        )
        if law.moment(1).is_finite:
            shift = 2 * mp.mpf(law.moment(1).evalf(25))
            peak = [(k + i * math.sqrt(k + 1)) / t - shift for i in range(-6, 12, 2)]
            poisson = mp_mean(lambda a: (t * (a + shift)) ** k * mp.exp(-t * a), law, density, peak)
            assert_bounds(
                numerics.degree_distribution(Hoad({2: law}), k=k, t=t),
                poisson * mp.exp(-t * shift) / mp.factorial(k),
                1e-5,
            )


def test_a_narrow_kernel_has_no_giant_component():
    width = 0.002
    model = HiddenVariables(1, UNIFORM, lambda x, y: 225 * step(width - abs(x - y)) / ht.symbols.N, 10**5)
    # The mode is a sine that vanishes 0.297952 widths beyond each end, as for a random walk with uniform steps.
    wave = math.pi * width / (1 + 2 * 0.297952 * width)
    assert_bounds(numerics.branching_ratio(model), 0.9 * 0.99999 * math.sin(wave) / wave)


def test_a_law_with_singular_ends():
    found = numerics.degree_distribution(Hoad({2: stats.beta(0.05, 0.05)}), t=1, k=0)
    assert_bounds(found, mp.hyp1f1(0.05, 0.1, -1) / mp.e)


def test_a_kink_far_in_a_heavy_tail():
    model = HiddenVariables(1, HEAVY, lambda x, y: sp.Min(1, x * y / ht.symbols.N), 10**5)
    assert_bounds(numerics.expected_degree(model, 2), 99_999 * (6e-5 * (1 - 5e4**-0.5) + 5e4**-1.5))


def test_a_step_far_in_a_light_tail():
    model = HiddenVariables(1, EXPONENTIAL, lambda x, y: step(x + y - 20), 10**7)
    assert_bounds(numerics.expected_degree(model, 0.5), (10**7 - 1) * math.exp(-19.5))
    # The chance q of a link has the density exp(-20) / q**2, which leaves a beta integral.
    assert_bounds(numerics.degree_distribution(model, k=100), math.exp(-20) * (10**7 - 1) / (100 * 99))


def test_moments_from_quadrature_are_not_called_a_closed_form():
    class Fast(stats.rv_continuous):
        def _pdf(self, x):
            return 1e4 * np.exp(-1e4 * x)

    found = numerics.percolation_time(Hoad({2: Fast(a=0)()}))
    assert_bounds(found, 1e4 / (3 + math.sqrt(13)))
    assert "closed form" not in found.method


def test_moments_that_cancel_are_not_used():
    assert_bounds(numerics.degree_moment(averaged(1, stats.norm(1000, 1), lambda x, y: (x - y) ** 2)), 2)


def test_a_degree_far_beyond_underflow():
    found = numerics.log_degree_distribution(Hoad({1: stats.expon(scale=0.01)}), k=50_000, t=1)
    assert_bounds(found, 1 + math.log(100 / 101) - 50_000 * math.log(101), 1e-9)


@pytest.mark.parametrize(
    ("order", "law", "kernel", "ratio"),
    [
        (1, UNIFORM, lambda x, y: step(x + y - 1), 2 / math.pi),
        (1, UNIFORM, sp.Min, 4 / math.pi**2),
        (1, UNIFORM, lambda x, y: step(-(x - 0.3) * (y - 0.3)), math.sqrt(0.21)),
        (1, UNIFORM, lambda x, y: sp.KroneckerDelta(sp.floor(20 * x), sp.floor(20 * y)), 0.05),
        (1, EXPONENTIAL, lambda x, y: step(x - 30) * step(y - 30), math.exp(-30)),
        (1, HEAVY, lambda x, y: sp.sqrt(x * y), 3),
        (1, stats.norm(), lambda x, y: sp.exp(-(10**6) * (x - y) ** 2), (0.5 + 2e6 + math.sqrt(0.25 + 2e6)) ** -0.5),
        (2, EXPONENTIAL, lambda *x: sp.exp(-sum(x)), 1 / 3),
        (4, UNIFORM, lambda *x: sp.Mul(*(step(y - 0.7) for y in x)), 4 * 0.3**4),
    ],
)
def test_branching_ratios_with_known_eigenvalues(order, law, kernel, ratio):
    assert_bounds(numerics.branching_ratio(averaged(order, law, kernel)), ratio)


@pytest.mark.parametrize(("order", "within"), [(2, 1e-4), (3, 0.05), pytest.param(5, 0.1, marks=pytest.mark.slow)])
def test_steps_and_kinks_at_higher_orders(order, within):
    size = order + 1
    above = numerics.degree_moment(averaged(order, EXPONENTIAL, lambda *x: step(sum(x) - size)))
    assert_bounds(above, special.gammaincc(size, size), within)
    capped = numerics.degree_moment(averaged(order, HEAVY, lambda *x: sp.Min(1, sp.Mul(*x) * sp.exp(-12))))
    # The logarithm of the product has a gamma law.
    assert_bounds(
        capped, special.gammaincc(size, 18) + 3**size * math.exp(-12) * special.gammainc(size, 6), within / 10
    )


def test_a_narrow_kernel_is_found_at_order_two_and_refused_above():
    def close(*x):
        return step(1e-3 - sp.Max(*x) + sp.Min(*x))

    assert_bounds(numerics.degree_moment(averaged(2, UNIFORM, close)), 3e-6 - 2e-9)
    with pytest.raises(HypertempoError, match="cannot be bounded"):
        numerics.degree_moment(averaged(3, UNIFORM, close))


def test_the_generating_function_is_one_at_one():
    model = averaged(3, UNIFORM, lambda *x: sp.tanh(sum(x)))
    assert numerics.propagator_generating_function(model, 0.5, z=1).value == 1


def test_a_narrow_peak_whose_square_is_multiplied_out():
    model = averaged(1, HEAVY, lambda x, y: sp.exp(sp.expand(-(10**8) * (x - y) ** 2)))
    assert_bounds(numerics.expected_degree(model, 4), 1e-4 * math.sqrt(math.pi) * 1.5 / 32 * (1 + 8.75e-8 / 64))


def test_a_kernel_that_overflows_far_out():
    found = numerics.expected_degree(averaged(1, EXPONENTIAL, lambda x, y: sp.exp(x + y) / (1 + sp.exp(x + y))), 300)
    assert_bounds(found, 1)


def test_an_infinite_mean_is_refused():
    with pytest.raises(HypertempoError, match="cannot be bounded"):
        numerics.branching_ratio(averaged(1, laws.PowerLaw(2, 1, math.inf), lambda x, y: sp.sqrt(x * y)))


@pytest.mark.parametrize(("count", "within"), [(300, 1e-9), (3000, 1e-9), (100_000, 0.2)])
def test_a_narrow_kernel_on_many_atoms(count, within):
    atoms = np.sort(np.random.default_rng(0).random(count))
    model = HiddenVariables(1, laws.Discrete(atoms), lambda x, y: step(0.01 - abs(x - y)), 101)
    chances = (np.searchsorted(atoms, atoms + 0.01) - np.searchsorted(atoms, atoms - 0.01)) / count
    assert_bounds(numerics.expected_degree(model, atoms[77]), 100 * chances[77])
    assert_bounds(numerics.degree_distribution(model, k=3), stats.binom.pmf(3, 100, chances).mean(), within)
    if count < 1000:
        leading = np.linalg.eigvalsh(np.abs(atoms[:, None] - atoms) < 0.01)[-1]
        assert_bounds(numerics.branching_ratio(model), 100 * leading / count)


def test_the_budget_limits_the_work():
    model = averaged(2, HEAVY, lambda *x: sp.Min(1, sp.Mul(*x) / 1000))
    with ht.budget(seconds=1e-3), pytest.raises(ht.LimitError, match="budget"):
        numerics.branching_ratio(model)
