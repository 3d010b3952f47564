import numpy as np
import pytest
from scipy.optimize import curve_fit

import hypertempo as ht
from hypertempo import measure

SIZES = 500 * 4 ** np.arange(5)


@pytest.mark.parametrize(("noise", "correction"), [(1e-4, 0), (0.02, 0), (0.1, 0), (0.002, 100), (0.02, 100)])
def test_the_intervals_of_a_scaling_fit_hold_the_truth(noise, correction):
    rng = np.random.default_rng(0)
    truth = 5 + 20 * SIZES ** (-1 / 3) + correction * SIZES ** (-2 / 3)
    effective_nu = curve_fit(lambda n, limit, b, nu: limit + b * n**-nu, SIZES, truth, [5, 20, 0.3])[0][2]
    misses, found = np.zeros(2), []
    for _ in range(100):
        times = truth + noise * rng.standard_normal(len(SIZES))
        fit = measure.finite_size_scaling(SIZES, [ht.Estimate(time, noise, "") for time in times])
        for i, (estimate, value) in enumerate([(fit.percolation_time, 5), (fit.nu, effective_nu)]):
            low, high = estimate.interval(0.99)
            misses[i] += not low < value < high
        found.append((fit.percolation_time.value - 5, fit.percolation_time.error))
    assert misses.max() <= 4  # 1 is expected, and 5 has a chance of 0.3%
    gaps, errors = np.transpose(found)
    assert np.median(errors) < 4 * np.sqrt(np.mean(gaps**2))
    assert np.sum((fit(SIZES) - times) ** 2) / noise**2 == pytest.approx(fit.chi_square, rel=1e-3)


def test_a_scaling_fit_is_a_table():
    fit = measure.finite_size_scaling(SIZES, [ht.Estimate(5 + 9 * n**-0.4, 1e-3, "") for n in SIZES])
    frame = fit.to_frame()
    assert frame["nodes"].to_list() == fit.to_dict()["sizes"] == SIZES.tolist()
    assert frame["fitted"].to_list() == pytest.approx(5 + 9 * SIZES**-0.4)
    assert "T_c = 5.00" in repr(fit)
    assert "128" in ht.latex(fit)


def test_the_peak_of_the_variance_has_an_honest_error():
    rng, t = np.random.default_rng(0), np.linspace(0, 10, 200)
    peaks = [measure.variance_peak(t, np.tanh(t - rng.normal(4, 0.5, (100, 1)))) for _ in range(100)]
    assert 0.75 < np.std([(peak.value - 4) / peak.error for peak in peaks]) < 1.3


def test_refusals():
    with pytest.raises(ht.HypertempoError, match="no peak"):
        measure.variance_peak([1, 2, 3], np.outer([1, 2, 3], [1, 2, 3]))
    with pytest.raises(ht.HypertempoError, match="different sizes"):
        measure.finite_size_scaling([10, 10, 20, 30], [ht.Estimate(1, 1, "")] * 4)
    with pytest.raises(ht.HypertempoError, match="error above 0"):
        measure.finite_size_scaling([10, 20, 30, 40], [ht.Estimate(1, 0, "")] * 4)
