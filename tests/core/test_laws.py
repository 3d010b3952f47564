import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hypertempo as ht
from hypertempo import HypertempoError, laws
from hypertempo.core.atomic_laws import as_law

CONTINUOUS = [
    laws.Uniform(0.1, 0.7),
    laws.Exponential(0.3),
    laws.LogNormal(-1, 0.5),
    *(laws.PowerLaw(exponent, 0.01, 1) for exponent in (-1, 1, 2, 2.25, 3, 2.3456789123, 1 + 1e-13)),
    laws.PowerLaw(0.5, 0, 2),
    laws.PowerLaw(7, 0.1, math.inf),
]
OTHERS = [
    laws.Constant(0.2),
    laws.Discrete([0.1, 0.5, 9], [3, 1, 0]),
    laws.Discrete(np.linspace(0, 1, 200), np.arange(200)),
    laws.PerNode([0.1, 0.1, 0.4]),
    as_law(stats.gamma(2, scale=0.1)),
    as_law(stats.poisson(3)),
]


@pytest.mark.parametrize("law", CONTINUOUS, ids=str)
def test_density_moments_and_quantiles_agree(law):
    x = sp.Symbol("x", positive=True)
    density = sp.lambdify(x, law.density(x).evalf(30), "mpmath")
    low, high = map(float, law.support)
    point = law.quantile(np.array(0.3)).item()
    for k in range(4):
        integral = mpmath.quad(lambda y, k=k: y**k * density(y), [low, point, min(10 * point, high), high])
        assert float(law.moment(k)) == pytest.approx(float(integral), rel=1e-8)
    assert float(mpmath.quad(density, [low, point])) == pytest.approx(0.3)
    assert law.upper_quantile(np.array(0.7)) == pytest.approx(point)
    assert law.log_density(np.array(point)) == pytest.approx(math.log(density(point)), abs=1e-12)


@pytest.mark.parametrize("law", [*CONTINUOUS, *OTHERS, as_law(stats.Uniform(a=1, b=2))], ids=str)
def test_samples_and_scaled_laws_have_the_moments(law):
    sample = law.sample(50_000, 0)
    for k in (1, 2):
        assert abs(np.mean(sample**k) - float(law.moment(k))) < 4.5 * stats.sem(sample**k) + 1e-12
        assert float(law.scaled(3).moment(k)) == pytest.approx(3**k * float(law.moment(k)))


@pytest.mark.parametrize("law", [*CONTINUOUS, *OTHERS, laws.Moments([1, 2])], ids=str)
def test_a_law_is_rebuilt_from_its_parameters_and_cannot_change(law):
    assert type(law)(**law.parameters) == law == pickle.loads(pickle.dumps(law))
    assert hash(type(law)(**law.parameters)) == hash(law)
    with pytest.raises(AttributeError):
        law.low = 3


@given(st.floats(-3, 6), st.floats(1e-6, 0.5))
def test_any_power_law_has_its_mean(exponent, low):
    law = laws.PowerLaw(exponent, low)
    logs = np.linspace(math.log(low), 0, 20_001)
    mean = np.trapezoid(np.exp((2 - exponent) * logs)) / np.trapezoid(np.exp((1 - exponent) * logs))
    assert float(law.moment(1)) == pytest.approx(mean, rel=1e-5)


@pytest.mark.parametrize("exponent", [1, 2, 3, 2.5])
def test_a_symbolic_exponent_covers_the_logarithmic_cases(exponent):
    gamma = sp.Symbol("gamma")
    law = laws.PowerLaw(gamma, 0.01)
    assert law.unset == {"gamma"}
    for k in (1, 2):
        assert float(law.moment(k).subs(gamma, exponent)) == pytest.approx(float(law.at(gamma=exponent).moment(k)))


def test_moments_are_set_by_name_and_typeset():
    law = laws.Moments()
    assert sp.latex(law.moment(2)) == r"\langle a^{2} \rangle"
    assert law.at(mean_a=0.1).unset == {"mean_a2"}
    assert law.at(mean_a=0.1, mean_a2=0.02) == laws.Moments([0.1, 0.02])


def test_per_node_values_are_copied():
    values = np.array([1.0, 2.0])
    law = laws.PerNode(values)
    values[0] = 5
    assert law.values.tolist() == [1, 2]
    assert not law.values.flags.writeable


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: laws.PowerLaw(2, 0, 1), "cannot be normalised"),
        (lambda: laws.PowerLaw(1, 1, math.inf), "cannot be normalised"),
        (lambda: laws.PowerLaw(2, 2, 1), "above 2"),
        (lambda: laws.Discrete([1, 2], [0, 0]), "cannot be normalised"),
        (lambda: laws.Discrete([1, 2], [1, -1]), "at least 0"),
        (lambda: laws.Discrete([1, 2], [1]), "as many weights"),
        (lambda: laws.Exponential(0), "above 0"),
        (lambda: laws.Uniform("0", 1), "finite real number"),
        (lambda: laws.Moments([1, 0.5]), "not the variance"),
        (lambda: laws.Moments([1, 2]).sample(3), "Moments alone"),
        (lambda: laws.Exponential(ht.symbols.a).sample(3), "symbolic in a"),
        (lambda: laws.Exponential(ht.symbols.a).at(b=1), "nothing named b"),
        (lambda: laws.SciPy("describe"), "no continuous distribution"),
        (lambda: as_law(stats.gamma), "its parameters"),
        (lambda: as_law(stats.gamma(-1)), "out of their range"),
        (lambda: as_law(stats.zipf(2)), "more than"),
        (lambda: as_law([[1, 2], [3]]), "list or array of numbers"),
        (lambda: as_law("exponential"), "Expected a law"),
        (lambda: as_law(laws.Exponential), "Expected a law"),
    ],
)
def test_bad_laws_are_refused(build, message):
    with pytest.raises(HypertempoError, match=message):
        build()


@pytest.mark.parametrize(
    ("name", "arguments", "first_infinite"),
    [
        ("pareto", (1.5, 0, 0.01), 2),
        ("pareto", (2, 0, 1e-9), 2),
        ("pareto", (2.05,), 3),
        ("lomax", (0.7,), 1),
        ("invgamma", (2.5,), 3),
        ("fisk", (1.8,), 2),
        ("invweibull", (1.5,), 2),
        ("burr12", (1, 1.5), 2),
        ("halfcauchy", (), 1),
        ("lognorm", (4,), 4),
        ("weibull_min", (0.2,), 4),
        ("truncpareto", (0.5, 1000), 4),
    ],
)
def test_a_scipy_tail_decides_which_moments_are_infinite(name, arguments, first_infinite):
    law = laws.SciPy(name, arguments)
    assert [law.moment(k) == sp.oo for k in (1, 2, 3)] == [k >= first_infinite for k in (1, 2, 3)]


class FastExponential(stats.rv_continuous):
    def _pdf(self, x):
        return 1e4 * np.exp(-1e4 * x)


GAP = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)], weights=[0.3, 0.7])
FAR_PEAK = stats.Mixture([stats.Normal(mu=1, sigma=0.1), stats.Normal(mu=500, sigma=0.5)], weights=[0.999, 0.001])


@pytest.mark.parametrize(
    ("distribution", "first", "second"),
    [
        (stats.exp(stats.Normal(mu=-7, sigma=1)), math.exp(-6.5), math.exp(-12)),
        (stats.truncate(stats.Normal(), lb=0), math.sqrt(2 / math.pi), 1),
        (stats.abs(stats.Normal()), math.sqrt(2 / math.pi), 1),
        (stats.Normal() ** 2, 1, 3),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=5), 1 / 3, 1 / 7),
        (1 / stats.make_distribution(stats.gamma)(a=1.5), 2, math.inf),
        (GAP, 1.9, 0.1 + 0.7 * 19 / 3),
        (FAR_PEAK, 1.499, 0.999 * 1.01 + 250.00025),
        (FastExponential(a=0)(), 1e-4, 2e-8),
        (stats.beta(0.05, 0.05), 0.5, 0.5 * 1.05 / 1.1),
        (stats.beta(2, 0.01), 2 / 2.01, 6 / 2.01 / 3.01),
        (stats.gamma(0.01), 0.01, 0.0101),
        (stats.pareto(2.05), 2.05 / 1.05, 41),
        (stats.t(2.5), 0, 5),
        (stats.rv_histogram(([1, 0, 3], [0, 1, 2, 3]), density=False)(), 2, 1 / 12 + 19 / 4),
    ],
    ids=range(15),
)
def test_any_scipy_distribution_has_its_moments_within_their_error(distribution, first, second):
    law = as_law(distribution)
    assert law.moment_error < 1e-7
    for scale, scaled in ((1, law), (2, law.scaled(2))):
        found = [float(scaled.moment(k)) for k in (1, 2)]
        assert found == pytest.approx([scale * first, scale**2 * second], rel=scaled.moment_error, abs=0)


def test_a_density_that_does_not_sum_to_one_is_refused():
    class Short(stats.rv_continuous):
        def _pdf(self, x):
            return 0.9 * np.exp(-x)

    with pytest.raises(HypertempoError, match=r"gives 0\.9 in place of 1"):
        as_law(Short(a=0)()).moment(1)
