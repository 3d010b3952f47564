"""Randomised quasi-Monte Carlo rules for any law, and for vectors above all."""

import numpy as np
from scipy.special import expit

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import ContinuousLaw, Law
from hypertempo.core.laws import Joint, Uniform
from hypertempo.core.seeds import random_stream
from hypertempo.numerics.hoad.law_rules import NEEDS_A_LAW, Nodes


def sobol_rule(law: Law, members: int, size: int, seed: int) -> Nodes:
    """`size` values for each of several independent `members`, and their weights, which sum to 1 for each member.

    The points are a scrambled Sobol' sequence. Rare values are drawn more often than they occur, and weigh less.
    """
    from scipy.stats.qmc import Sobol

    width = len(law.names) + 1
    points = Sobol(members * width, rng=random_stream(seed)).random(size) + 2.0**-31  # never 0
    found = [_placed(law, block, size) for block in np.split(points, members, axis=1)]
    values, weights = map(np.array, zip(*found, strict=True))
    return values, weights / weights.sum(axis=1, keepdims=True)


def _placed(law: Law, points: FloatArray, size: int) -> Nodes:
    """The values at `points` of the unit cube, and the ratio of their probability to that of being drawn."""
    u = points[:, 0]
    if isinstance(law, Joint):
        row, weights = _picked(points[:, -1], np.array([weight for _, weight in law.terms], float))
        values = np.empty((len(u), len(law.names)))
        for i in np.unique(row):
            for j, part in enumerate(law.terms[i][0]):
                values[row == i, j], ratios = _placed(part, points[row == i, j : j + 1], size)
                weights[row == i] *= ratios
        return values, weights
    if law.is_atomic:
        atoms, masses = law.atoms
        squares = (atoms - masses @ atoms).reshape(len(atoms), -1) ** 2
        picks, weights = _picked(u, masses, (squares / (masses @ squares).clip(min=1e-300)).mean(axis=1))
        return atoms[picks], weights
    if not isinstance(law, ContinuousLaw):
        raise HypertempoError(NEEDS_A_LAW)
    if isinstance(law, Uniform):
        return law.quantile(u), np.ones(len(u))
    # The log-odds of the quantile have heavy tails, so that every finite moment has a bounded integrand. A larger
    # rule reaches further, which is how an infinite mean shows.
    odds, slope = (1 / (1 - u) - 1 / u) / 2, (1 / (1 - u) ** 2 + 1 / u**2) / 2
    reach = 3 * size**0.375
    tail = expit(-np.abs(odds).clip(max=reach))
    values = np.where(odds < 0, law.quantile(tail), law.upper_quantile(tail))
    return values, tail * (1 - tail) * slope * (np.abs(odds) < reach)


def _picked(u: FloatArray, masses: FloatArray, spread: FloatArray | float = 1.0) -> tuple[np.ndarray, FloatArray]:
    """Atoms drawn by their mass, evenly, and by their share of the variance, in equal parts."""
    chances = masses * (1 + spread) + 1 / len(masses)
    chances /= chances.sum()
    picks = np.searchsorted(np.cumsum(chances)[:-1], u)
    return picks, (masses / chances)[picks]
