"""The PITHON paper's own way to fit: the estimator of alpha, and a grid over sigma and tau (its Fig. 5)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hypertempo import measure
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite, positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.limits import check_time
from hypertempo.core.pithon import Pithon
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.core.tables import Table
from hypertempo.fitting.pithon_search import Predictor, fitted_statistics
from hypertempo.measure.selection import Record, lasting

SECONDS_PER_POINT = 0.015


def estimate_alpha(record: Record, tau: ArrayLike) -> Estimate:
    """The paper's ``alpha*(tau) = a / (1 + resolution / tau)``, for the link activity a. Approximate.

    It holds for small alpha at sigma = 0. Copying lengthens contacts, so at sigma > 0 it comes out too low.
    `fit_pithon` does not use it.

    Parameters
    ----------
    record : Contacts or Groups
    tau : float or array

    Returns
    -------
    Estimate
        With the shape of `tau`.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(9), alpha=0.01, tau=20, sigma=0), 1e7, seed=0, resolution=20)
    >>> print(f"{ht.estimate_alpha(run, 20):.3f}")
    0.010
    """
    record, times = lasting(record), np.vectorize(positive_number, otypes=[float])("tau", np.array(tau, object))
    activity, share = measure.activity(record, order=1), times / (times + (record.resolution or 0))
    share = share if times.ndim else float(share)
    method = "small alpha, sigma = 0" if math.isfinite(activity.error) else activity.method
    return replace(activity, value=activity.value * share, error=activity.error * share, method=method)


@dataclass(frozen=True, eq=False, repr=False)
class ErrorSurfaces(Table):
    """Model over data, minus 1, on a grid with a row for each `tau` and a column for each `sigma`.

    Attributes
    ----------
    sigma, tau : array
    alpha : array
        ``estimate_alpha`` at each tau.
    activity, duration : Estimate
        The relative errors of the triangle activity and the link duration, with their numerical noise.
    """

    sigma: FloatArray
    tau: FloatArray
    alpha: FloatArray
    activity: Estimate
    duration: Estimate

    @property
    def sigma_of_tau(self) -> FloatArray:
        """For each tau, the sigma that matches the triangle activity. NaN where it is off the grid."""
        return -np.expm1([_zero(np.log1p(-self.sigma), np.log1p(row)) for row in self.activity.value])

    @property
    def tau_of_sigma(self) -> FloatArray:
        """For each sigma, the tau that matches the link duration. NaN where it is off the grid."""
        return np.array([_zero(self.tau, column) for column in self.duration.value.T])

    @property
    def crossing(self) -> tuple[float, float]:
        """``(sigma, tau)`` where the two curves meet, which is the paper's fit. NaN if it is off the grid."""
        sigma = self.sigma_of_tau
        tau = _zero(self.tau, np.interp(sigma, self.sigma, self.tau_of_sigma) - self.tau)
        return float(np.interp(tau, self.tau, sigma)), tau

    def columns(self) -> dict[str, Any]:
        """One row for each point of the grid."""
        columns = {"sigma": self.sigma, "tau": self.tau[:, None], "alpha": self.alpha[:, None]}
        for name, surface in (("activity", self.activity), ("duration", self.duration)):
            columns |= {f"{name}_residual": surface.value, f"{name}_residual_error": surface.error}
        return {name: np.broadcast_to(x, self.activity.value.shape).ravel() for name, x in columns.items()}

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        arrays = ("sigma", "tau", "alpha", "sigma_of_tau", "tau_of_sigma", "crossing")
        surfaces = {"activity": self.activity.to_dict(), "duration": self.duration.to_dict()}
        return {name: json_number(getattr(self, name)) for name in arrays} | surfaces

    def cells(self) -> list[list[str]]:
        """The header and the rows as text. Each cell is the activity's error, then the duration's."""
        rows = zip(self.tau, self.activity.value, self.duration.value, strict=True)
        cells = [[f"{tau:.4g}", *map("{:+.0%} {:+.0%}".format, first, second)] for tau, first, second in rows]
        return [["tau \\ sigma", *(f"{sigma:.4g}" for sigma in self.sigma)], *cells]

    def caption(self) -> str:
        return "Relative errors of the triangle activity and the link duration"

    def footnotes(self) -> list[str]:
        sigma, tau = self.crossing
        if math.isnan(tau):
            return ["Both vanish nowhere on this grid."]
        return [f"Both vanish at sigma = {sigma:.4g}, tau = {tau:.4g}."]


def error_surfaces(
    record: Record, *, sigma: ArrayLike, tau: ArrayLike, rtol: float = 0.02, seed: Seed = 0
) -> ErrorSurfaces:
    """How far the triangle activity and the link duration are from the record's, over a grid of sigma and tau.

    As in the paper, alpha is `estimate_alpha` at each tau. `PithonFit.surfaces` chooses a grid around a fit.

    Parameters
    ----------
    record : Contacts or Groups
    sigma, tau : sequences of float
    rtol : float
        The activity is computed to this, and the duration, whose surface is flatter, to a quarter of it.
    seed : int

    Returns
    -------
    ErrorSurfaces

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(4), alpha=0.1, tau=60, sigma=0.5), t_max=1e7, seed=0)
    >>> surfaces = ht.error_surfaces(run, sigma=[0.3, 0.45, 0.6], tau=[40, 80])
    >>> print(f"{surfaces.crossing[0]:.1f}")
    0.5
    """
    rtol = positive_number("rtol", rtol)
    record, sigmas, taus = lasting(record), _axis("sigma", sigma), _axis("tau", tau)
    size = len(sigmas) * len(taus)
    check_time(size * SECONDS_PER_POINT, f"A grid of {size:,} points", "Use a coarser one.")
    _, duration, triangles = (statistic.estimate.value for statistic in fitted_statistics(record))
    alphas, predictor = estimate_alpha(record, taus).value, Predictor(record.network, record.resolution, fix_seed(seed))
    grid = list(np.ndindex(len(taus), len(sigmas)))
    models = [Pithon(record.network, alpha=alphas[i], tau=taus[i], sigma=sigmas[j]) for i, j in grid]
    surfaces = []
    with progress("Error surfaces", 2 * size) as bar:
        for quantity, order, observed, tightness in (("activity", 2, triangles, 1), ("duration", 1, duration, 0.25)):
            numbers = np.empty((2, len(taus), len(sigmas)))
            for (i, j), model in zip(grid, models, strict=True):
                found = predictor.predict(model, quantity, order, rtol * tightness)
                numbers[:, i, j] = found.value / observed - 1, found.error / observed
                bar.update()
            surfaces.append(Estimate(numbers[0], numbers[1], found.method))
    return ErrorSurfaces(sigmas, taus, alphas, *surfaces)


def _axis(name: str, values: ArrayLike) -> FloatArray:
    listed = np.array(values, object)
    if listed.ndim != 1 or not len(listed) or not all(map(is_finite, listed)):
        raise HypertempoError(f"{name} must be a list of finite numbers, such as np.linspace(0.1, 0.9, 9).")
    return np.unique(listed.astype(float))


def _zero(x: FloatArray, y: FloatArray) -> float:
    """Where the broken line through the points first meets 0, or NaN."""
    for i in np.flatnonzero(y[:-1] * y[1:] <= 0):
        return float(x[i] + (x[i + 1] - x[i]) * y[i] / (y[i] - y[i + 1] or 1))
    return np.nan
