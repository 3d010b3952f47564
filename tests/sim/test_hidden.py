import itertools
import math
from collections import Counter

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.core.vectorise import vectorised
from hypertempo.sim import hidden
from hypertempo.sim.intervals import bounds

h, h1, h2 = sp.symbols("h h1 h2", real=True)
VALUES = [0.9, 0.0, 0.3, 0.3, 1.0, 0.05, 0.6, 0.75, 0.1]


@pytest.mark.parametrize("few", [1, hidden.FEW_PROPOSALS])
@pytest.mark.parametrize(
    ("order", "kernel"),
    [
        (1, sp.Piecewise((1, abs(h - h1) < 0.22), (0.1, True))),
        (2, h * h1 * h2),
        (2, sp.sin(3 * (h + h1 + h2)) ** 2 / 2),
        (3, sp.Rational(1, 20)),
    ],
)
def test_every_set_has_its_own_probability(order, kernel, few, monkeypatch):
    monkeypatch.setattr(hidden, "FEW_PROPOSALS", few)
    monkeypatch.setattr(hidden, "GOOD_ACCEPTANCE", 0.5)
    model, runs = ht.HiddenVariables(order, VALUES, kernel), 150
    seen = Counter(nodes for seed in range(runs) for _, nodes in sim.simulate(model, seed=seed))
    sets = list(itertools.combinations(range(len(VALUES)), order + 1))
    p = np.array(
        [float(kernel.xreplace(dict(zip((h, h1, h2), (sp.Float(VALUES[i]) for i in s), strict=False)))) for s in sets]
    )
    counts = np.array([seen.pop(nodes, 0) for nodes in sets])
    assert not seen
    assert np.minimum(stats.binom.cdf(counts, runs, p), stats.binom.sf(counts - 1, runs, p)).min() > 1e-4 / len(p)
    assert abs(counts.sum() - runs * p.sum()) < 4 * math.sqrt(runs * p @ (1 - p))


def test_a_threshold_kernel_gives_exactly_the_near_pairs():
    n = 20_000
    run = sim.simulate(ht.HiddenVariables(1, ht.laws.Uniform(-1, 1), sp.Heaviside(4 / n - abs(h - h1)), n), seed=0)
    values = run.origin.model.values
    ordered = np.sort(values)
    near = np.searchsorted(ordered, values + 4 / n) - np.searchsorted(ordered, values - 4 / n) - 1
    assert measure.degrees(run).tolist() == near.tolist()


def test_a_heavy_tailed_kernel_of_high_order_has_its_exact_mean_count():
    n, order = 50_000, 5
    values = ht.laws.PowerLaw(2.25, 1, 1000).sample(n, np.random.default_rng(0))
    products = np.ones(n)
    for _ in range(order + 1):  # the sum over all sets, by their last member
        total = np.cumsum(values * products)
        products = np.append(0, total[:-1])
    run = sim.simulate(ht.HiddenVariables.product(order, values, 40_000 / total[-1]), seed=0)
    assert len(run) == pytest.approx(40_000, abs=800)
    assert np.array_equal(measure.degrees(run), measure.degrees(run, distinct=True))


@pytest.mark.parametrize(("order", "n", "p"), [(2, 3, 1), (3, 25, 1), (30, 32, 1), (2, 10**5, 0)])
def test_certain_and_impossible_hyperlinks(order, n, p):
    assert len(sim.simulate(ht.HiddenVariables.uniform(order, p, n), seed=0)) == p * math.comb(n, order + 1)


@pytest.mark.parametrize(
    "expression",
    [
        *(h * h1 - h**2 + h1**3, 1 / (h - h1), (h + h1) ** -2, h**-3, sp.sqrt(h) + abs(h) ** h1, 2**h * sp.exp(-h1)),
        *(sp.sin(3 * h) * sp.cos(h1), sp.cosh(h - h1), sp.log(h) + sp.acos(h1 / 2), sp.erfc(h) * sp.tan(h1)),
        *(sp.Min(h, 1) * sp.Max(h1, h), sp.Mod(h, 1.5) + sp.Mod(h1, -2), sp.floor(h) * sp.sign(h1), sp.besselj(0, h)),
        *(sp.Heaviside(h - h1), sp.KroneckerDelta(sp.floor(h), sp.floor(h1))),
        sp.Piecewise((h, (h > 0) & (h1 <= 1)), (5, (h < -1) | sp.Eq(h1, 2)), (h1, sp.Ne(h, 0) & (h >= h1)), (0, True)),
    ],
    ids=str,
)
def test_bounds_hold(expression):
    rng = np.random.default_rng(0)
    low = np.where(rng.random((2, 2000)) < 0.5, rng.integers(-3, 3, (2, 2000)), rng.uniform(-3, 3, (2, 2000)))
    high = low + rng.choice([0, 0.01, 1, 4], low.shape)
    with np.errstate(all="ignore"):
        least, most = bounds(expression, {h: (low[0], high[0]), h1: (low[1], high[1])})
        for share in (0, 1, *rng.random((10, *low.shape))):
            value = vectorised(expression, h, h1)(*np.clip(low + share * (high - low), low, high))
            assert not np.any(np.isfinite(value) & ((value < least - 1e-9) | (value > most + 1e-9)))
    assert np.isfinite(most).mean() > 0.1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ht.HiddenVariables(1, [0.001] * 1000 + [2, 2], h * h1), "it is 4"),
        (ht.HiddenVariables(1, [1, 2, 3], -h * h1), "is a probability"),
        (ht.HiddenVariables(1, [1, 2, 3], sp.Function("f")(h + h1)), "cannot be evaluated"),
        (ht.HiddenVariables(1, [-1, 2, 3], h * h1 / 10**20), "is a probability"),
        (ht.HiddenVariables(1, ht.laws.Uniform(), sp.besselj(0, h + h1) / 10**6, 10**6), "no useful upper bound"),
        (ht.HiddenVariables.uniform(3, 0.5, 10**5), "GB"),
        (ht.HiddenVariables.uniform(100, sp.Rational(1, 10**342), 10**5), "1e345 sets"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(ht.HypertempoError, match=message):
        sim.simulate(model, seed=0)


def test_a_kernel_without_a_bound_meets_the_limit():
    kernel = sp.besselj(0, h + h1) / 10**4
    with ht.budget(seconds=1), pytest.raises(ht.LimitError, match=r"sp\.Min"):
        sim.simulate(ht.HiddenVariables(1, ht.laws.Uniform(), kernel, 10**4), seed=0)
    assert len(sim.simulate(ht.HiddenVariables(1, ht.laws.Uniform(), sp.Min(1e-4, kernel), 10**4), seed=0)) > 3000
