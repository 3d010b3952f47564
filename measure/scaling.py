"""Percolation times from many runs, and their limit as the number of nodes grows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.tables import Table

JACKKNIFE_BLOCKS = 20
# The part of a peak above this share of its height locates it.
PEAK_TOP = 0.7
EXPONENTS = np.geomspace(0.05, 3, 2000)
MEAN_FIELD_NU = 1 / 3
MIN_SIZES = 4


def variance_peak(t: ArrayLike, giant: ArrayLike) -> Estimate:
    """The time at which the largest component varies most from run to run.

    The peak's position is the centre of mass of its top 30%. Unlike the highest point, that changes
    smoothly with the sample, so the jackknife gives its error.

    Parameters
    ----------
    t : array
        Increasing times, which have to reach past the peak on both sides.
    giant : array
        `giant_component` at those times, one row for each of at least three runs.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> measure.variance_peak([1, 2, 3], [[0, 0.1, 1], [0, 0.5, 1], [0, 0.9, 1]]).value
    2.0
    """
    times, runs = np.asarray(t, dtype=float), np.asarray(giant, dtype=float)
    if times.ndim != 1 or runs.shape[1:] != times.shape or min(runs.shape) < 3 or not np.all(np.diff(times) > 0):
        raise HypertempoError("Give three or more increasing times, and a row of as many values for each of 3+ runs.")
    variance = runs.var(axis=0)
    if not max(variance[0], variance[-1]) < PEAK_TOP * variance.max():
        raise HypertempoError(
            f"The variance of the largest component has no peak between t = {times[0]:g} and {times[-1]:g}. "
            "Use a wider range of times, or more nodes."
        )

    def centre(sample: FloatArray) -> float:
        variance = sample.var(axis=0)
        top = np.maximum(variance - PEAK_TOP * variance.max(), 0) * np.gradient(times)
        return float(top @ times / top.sum()) if top.any() else math.nan

    blocks = np.array_split(np.arange(len(runs)), min(JACKKNIFE_BLOCKS, len(runs)))
    left_out = [centre(np.delete(runs, block, axis=0)) for block in blocks]
    error = math.sqrt((len(blocks) - 1) * np.var(left_out))
    return Estimate(centre(runs), error, "peak variance of the largest component", dof=len(blocks) - 1)


@dataclass(frozen=True, repr=False)
class Scaling(Table):
    """The fit of ``T(N) = percolation_time + amplitude * N**-nu`` to the `times` found at `sizes`.

    `chi_square` has ``len(sizes) - 3`` degrees of freedom.
    """

    percolation_time: Estimate
    nu: Estimate
    amplitude: float
    chi_square: float
    sizes: tuple[int, ...]
    times: tuple[Estimate, ...]

    def __call__(self, n: ArrayLike) -> Any:
        """The fitted percolation time of `n` nodes."""
        return self.percolation_time.value + self.amplitude * np.asarray(n, dtype=float) ** -self.nu.value

    def columns(self) -> dict[str, Sequence[Any]]:
        return {"nodes": self.sizes, "time": self.times, "fitted": self(self.sizes).tolist()}

    def caption(self) -> str:
        return f"Finite-size scaling: T_c = {self.percolation_time.rounded()}, nu = {self.nu.rounded()}"

    def footnotes(self) -> list[str]:
        return [f"Chi-square {self.chi_square:.3g}; degrees of freedom: {len(self.sizes) - 3}."]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        return {
            "percolation_time": self.percolation_time.to_dict(),
            "nu": self.nu.to_dict(),
            "amplitude": json_number(self.amplitude),
            "chi_square": json_number(self.chi_square),
            "sizes": list(self.sizes),
            "times": [time.to_dict() for time in self.times],
        }


def finite_size_scaling(sizes: Sequence[int], times: Sequence[Estimate]) -> Scaling:
    """Fit ``T(N) = T_c + b N**-nu`` to percolation times, by weighted least squares.

    A statistical error is a third of the distance to the farther end of the profile likelihood's
    three-sigma range, which is lopsided; it grows if the points scatter by more than their errors.
    One power of N leaves out faster ones, so nu is the effective exponent over these sizes. The error of
    T_c allows for that with its distance to the fit of the mean-field series ``T_c + b N**(-1/3) + c N**(-2/3)``.

    Parameters
    ----------
    sizes : sequence of int
        At least four different numbers of nodes.
    times : sequence of Estimate
        The percolation time at each. `sim.finite_size_scaling` simulates them and calls this.

    Returns
    -------
    Scaling

    Examples
    --------
    >>> sizes = [100, 1000, 10_000, 100_000]
    >>> fit = measure.finite_size_scaling(sizes, [ht.Estimate(5 + 9 * n**-0.4, 1e-3, "") for n in sizes])
    >>> round(fit.percolation_time.value, 2), round(fit.nu.value, 2)
    (5.0, 0.4)
    """
    from scipy.optimize import minimize_scalar

    n = checked_sizes(sizes)
    usable = [isinstance(x, Estimate) and math.isfinite(x.value) and 0 < x.error < math.inf for x in times]
    if len(times) != len(n) or not all(usable):
        raise HypertempoError("Give one Estimate for each size, with a finite value and an error above 0.")
    y, weight = np.array([x.value for x in times]), np.array([x.error for x in times]) ** -2.0

    def line(nu: Any) -> tuple[Any, Any, Any, Any]:
        """For a fixed nu the fit is a straight line: its chi-square, intercept, slope and intercept's variance."""
        x = (n / n.min()) ** -np.asarray(nu)[..., None]
        x_mean, y_mean = x @ weight / weight.sum(), y @ weight / weight.sum()
        dx = x - x_mean[..., None]
        slope = (dx * (y - y_mean)) @ weight / (dx**2 @ weight)
        chi_square = (y - y_mean - slope[..., None] * dx) ** 2 @ weight
        return chi_square, y_mean - slope * x_mean, slope, 1 / weight.sum() + x_mean**2 / (dx**2 @ weight)

    nearest = np.argmin(line(EXPONENTS)[0])
    bracket = EXPONENTS[np.clip([nearest - 1, nearest + 1], 0, len(EXPONENTS) - 1)]
    nu = float(minimize_scalar(lambda nu: line(nu)[0], bounds=bracket, options={"xatol": 1e-12}).x)
    best, limit, slope, _ = map(float, line(nu))

    # The profile likelihood: all exponents whose chi-square is within 9 of the best, scaled up for a poor fit.
    trial = nu * np.exp(np.outer([-1, 1], np.geomspace(1e-9, 5, 2000))).ravel()
    trial = np.append(trial[(trial >= EXPONENTS[0]) & (trial <= EXPONENTS[-1])], nu)
    chi_square, intercept, _, variance = line(trial)
    slack = best + 9 * max(1, best / (len(n) - 3)) - chi_square
    inside = slack >= 0
    limit_error = np.max(np.abs(intercept - limit)[inside] + np.sqrt((slack * variance)[inside])) / 3
    nu_error = np.max(np.abs(trial[inside] - nu)) / 3

    series_limit = np.polynomial.polynomial.polyfit((n / n.min()) ** -MEAN_FIELD_NU, y, 2, w=np.sqrt(weight))[0]
    return Scaling(
        Estimate(limit, math.hypot(limit_error, series_limit - limit), "finite-size scaling"),
        Estimate(nu, float(nu_error), "effective exponent over these sizes"),
        slope * float(n.min()) ** nu,
        best,
        tuple(map(int, n)),
        tuple(times),
    )


def checked_sizes(sizes: Sequence[int]) -> FloatArray:
    n = np.asarray(sizes)
    if n.ndim != 1 or n.dtype.kind not in "iuf" or len(set(n.tolist())) < MIN_SIZES or not np.all(n > 0):
        raise HypertempoError(f"The fit has three unknowns: give {MIN_SIZES} or more different sizes, not {sizes!r}.")
    return n.astype(float)
