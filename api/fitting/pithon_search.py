"""Root finding for the three parameters of PITHON, when each evaluation is noisy.

A point is ``(logit alpha, log tau, -log(1 - sigma))``. The two link statistics are first turned into the alpha
and tau of the independent links that would show them. Their equations are then nearly the identity, and
what is left is a monotonic equation in sigma.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from hypertempo import numerics
from hypertempo.core.arrays import FloatArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.network import Network
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import child_seed
from hypertempo.measure.batches import Statistic
from hypertempo.measure.totals import Totals

FITTED = (("activity", 1), ("duration", 1), ("activity", 2))
LARGEST_SIGMA = 0.9999
NEWTON_STEPS = 12
EXACT_LINKS = 8  # up to here an exact evaluation is as quick as a sampled one
COARSE = 0.03


class Root(NamedTuple):
    """The solution, the derivative of it by the observed statistics, and the variance that sampling the model adds."""

    point: FloatArray
    sensitivity: FloatArray
    noise: FloatArray


class Predictor:
    """The statistics of PITHON on one network, as a record of one resolution shows them."""

    def __init__(self, network: Network, resolution: float | None, seed: int) -> None:
        self.network, self.resolution, self._seed, self._calls = network, resolution, seed, 0
        self._method = "auto" if network.n_links <= EXACT_LINKS else "walks"

    def model(self, point: FloatArray) -> Pithon:
        return Pithon(self.network, alpha=expit(point[0]), tau=math.exp(point[1]), sigma=-math.expm1(-point[2]))

    def default_rtol(self, point: FloatArray) -> float:
        """0.2%, and up to 3% where walks are long: at sigma near 1, or with steps much longer than tau."""
        width = max((self.resolution or 0) / math.exp(point[1]), 1)
        cost = 0.1 * math.exp(point[2]) * ((1 + width) / 2) ** 3
        return 0.002 * min(max(math.sqrt(cost), 1), 15)

    def predict(self, model: Pithon, quantity: str, order: int, rtol: float) -> Estimate:
        """Each call draws a sample of its own, so errors are independent."""
        self._calls += 1
        seed = child_seed(self._seed, self._calls)
        function = getattr(numerics, quantity)
        return function(model, order=order, resolution=self.resolution, rtol=rtol, method=self._method, seed=seed)


def fitted_statistics(record: Contacts) -> list[Statistic]:
    """The record's statistics in the order of `FITTED`."""
    if not record.network.count_simplices(2):
        raise HypertempoError(
            "The underlying network has no triangle, and sigma is fitted to the activity of triangles. "
            "Use a longer record, or build ht.Pithon with a sigma of your choice."
        )
    links, triangles = Totals.of(record, order=1), Totals.of(record, order=2)
    if not links.ended.any():
        raise HypertempoError("No contact ends inside the observation, so there is no duration. Use a longer record.")
    if not triangles.interactions:
        raise HypertempoError(
            "No triangle is ever active, so the record sets only an upper bound on sigma. "
            "Use a longer record or a coarser resolution."
        )
    return [links.activity(), links.duration(), triangles.activity()]


def transformed(statistics: FloatArray, resolution: float | None) -> FloatArray:
    """Logit alpha and log tau of independent links with this activity and duration; log of any further statistic.

    An inactive window is followed by an active one with probability ``1 - exp(-resolution / tau0)``, and a
    window is inactive with probability ``(1 - alpha) * exp(-resolution / tau0)``.
    """
    activity, duration, *rest = statistics
    if resolution is None:
        return np.array([logit(activity), *np.log([duration, *rest])])
    # Sampling noise can take a duration just below the shortest that is possible.
    turning_on = activity * min(resolution / (duration * (1 - activity)), 0.999)
    odds = (activity - turning_on) / (1 - activity)
    return np.log([odds, -odds * resolution / math.log1p(-turning_on), *rest])


def _slopes(statistics: FloatArray, resolution: float | None) -> FloatArray:
    """The derivative of `transformed`."""
    steps = np.diag(1e-7 * statistics)
    columns = [transformed(statistics + h, resolution) - transformed(statistics - h, resolution) for h in steps]
    return np.column_stack(columns) / (2e-7 * statistics)


class Search:
    """The equations ``model's statistics == observed``."""

    def __init__(self, predictor: Predictor, observed: FloatArray) -> None:
        self._predictor, self._observed = predictor, observed
        self._target = transformed(observed, predictor.resolution)
        self._slopes = _slopes(observed, predictor.resolution)
        # Durations of little more than one window say little about tau, and need more digits.
        self._tightness = np.minimum(2 / np.abs(self._slopes * observed).max(axis=0), 1)

    def gap(self, point: FloatArray, rtol: FloatArray | float, count: int = 3) -> tuple[FloatArray, FloatArray]:
        """Model minus data in the first `count` transformed statistics, and the covariance of that."""
        model = self._predictor.model(point)
        rtols = rtol * self._tightness
        found = [self._predictor.predict(model, *FITTED[i], rtols[i]) for i in range(count)]
        values, errors = np.array([(estimate.value, estimate.error) for estimate in found]).T
        spread = (self._slopes * self._observed)[:count, :count] * errors / values
        return transformed(values, self._predictor.resolution) - self._target[:count], spread @ spread.T

    def rough_sigma(self) -> Estimate:
        """sigma alone. Its error is that of the coarse search, in which the odds of sigma follow the triangles."""
        sigma = -math.expm1(-self._bracketed()[2])
        return Estimate(sigma, 3 * COARSE * sigma * (1 - sigma), "matched statistics, coarsely", bounds=(0, 1))

    def solve(self, wanted: float | None, triangle_error: float) -> tuple[Root, FloatArray]:
        """The root, and the relative errors that the three statistics were computed to."""
        point = self._bracketed()
        rtol = np.full(3, wanted or self._predictor.default_rtol(point))
        if wanted is None and rtol[2] > 0.005:  # long walks need not be far more precise than the record
            rtol[2] = np.clip(triangle_error / 5, rtol[2], 0.04)
        jacobian, gap = self._jacobian(point, np.maximum(np.clip(3 * rtol, 0.01, 0.02), rtol))
        for _ in range(NEWTON_STEPS):
            point = _stepped(point, jacobian, gap)
            gap, noise = self.gap(point, rtol)
            if (np.abs(gap) < 4 * np.sqrt(noise.diagonal()) + rtol / 30).all():
                inverse = np.linalg.inv(jacobian)
                return Root(_stepped(point, jacobian, gap), inverse @ self._slopes, inverse @ noise @ inverse.T), rtol
        raise HypertempoError(
            f"The three statistics do not single out one model: the search wanders near {self._predictor.model(point)}"
            ". Use a longer record, or look at ht.error_surfaces."
        )

    def _bracketed(self) -> FloatArray:
        """A rough root. At each sigma, alpha and tau are set to match the links, and the triangles decide."""
        points = {0.0: np.array([*self._target[:2], 0.0])}

        @cache
        def excess(depth: float) -> float:
            if not depth:  # independent links
                return 3 * math.log(self._observed[0]) - self._target[2]
            point = np.array([*points[min(points, key=lambda known: abs(known - depth))][:2], depth])
            for _ in range(NEWTON_STEPS):
                gap = self.gap(point, COARSE, count=2)[0]
                point[:2] -= np.clip(gap, -2, 2)
                if np.abs(gap).max() < 0.15:
                    break
            points[depth] = point
            triangles = self._predictor.predict(self._predictor.model(point), *FITTED[2], COARSE)
            gap = math.log(triangles.value) - self._target[2]
            return 0.0 if abs(gap) < 2 * triangles.error / triangles.value else gap

        low, high, deepest = 0.0, 0.7, -math.log1p(-LARGEST_SIGMA)
        try:
            while excess(high) < 0:
                low, high = high, min(high + min(high, 1.2), deepest)
                if low == deepest:
                    raise LimitError("The search stops there.")
        except LimitError as error:
            if not low:
                raise
            raise HypertempoError(
                f"No sigma that can be reached matches this record. Even at sigma = {-math.expm1(-low):.6g}, the "
                f"model's triangles are active only {math.exp(excess(low)):.2%} as often as the data's. {error}"
            ) from error
        depth = brentq(excess, low, high, xtol=1e-6, rtol=0.01)
        return points[depth]

    def _jacobian(self, point: FloatArray, rtol: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Differences over steps that stand well clear of the noise, and the gap at `point`."""
        gap, noise = self.gap(point, rtol)
        reach, columns = float(np.clip(30 * math.sqrt(noise.diagonal().max()), 1e-3, 0.25)), []
        for axis in np.eye(3):
            step = min(reach, max(point[2], 1e-3) * reach) if axis[2] else reach
            while True:
                below = min(step, point[2]) if axis[2] else step
                change = self.gap(point + step * axis, rtol)[0] - self.gap(point - below * axis, rtol)[0]
                if not axis[2] or abs(change[2]) > reach / 2 or step >= 0.5:
                    break
                step *= 3
            columns.append(change / (step + below))
        return np.column_stack(columns), gap


def _stepped(point: FloatArray, jacobian: FloatArray, gap: FloatArray) -> FloatArray:
    moved = point - np.clip(np.linalg.solve(jacobian, gap), -0.5, 0.5)
    moved[2] = max(moved[2], point[2] / 4)
    return moved
