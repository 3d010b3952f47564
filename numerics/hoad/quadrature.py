"""Averages over a law as weighted sums, refined until two levels agree."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import sympy as sp
from scipy.special import logsumexp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.parameters import require_numbers, symbol_names

TOLERANCE = 1e-9
ROUNDING = 1e-15
LEVELS = range(6)
FEW_ATOMS = 2000

Rule = tuple[FloatArray, FloatArray]
Stretch = Callable[[FloatArray], FloatArray]

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def closed_form(formula: sp.Expr) -> Estimate:
    """The value of a formula from `theory`."""
    if names := symbol_names(formula):
        raise HypertempoError(f"This needs the values of {', '.join(sorted(names))}. Give the law more moments.")
    if formula.has(sp.Integral):  # SymPy's own quadrature may never end
        raise LimitError("This polynomial is too long to average in time. Lower its degree, or the power asked for.")
    value = float(formula)
    return Estimate(value, ROUNDING * abs(value) if np.isfinite(value) else 0.0, "closed form")


def converged(values: Iterable[FloatArray], log_rounding: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """The first of ever finer `values` that agrees with the one before, or else the last, and its error.

    Values that are logarithms come with the size of their rounding errors.
    """
    previous, changes, logs = None, [], log_rounding is not None
    for value in values:
        if previous is not None:
            with np.errstate(invalid="ignore"):
                same = (value == previous) | (np.isnan(value) & np.isnan(previous))
                changes.append(np.where(same, 0.0, np.abs(value - previous)))
            size = np.abs(np.where(np.isfinite(value), value, 0))
            rounding = 16 * ROUNDING * size + (0 if log_rounding is None else log_rounding)
            # A value of 0 on a coarse rule may only mean that the rule missed everything.
            if (changes[-1] <= TOLERANCE * (1 if logs else size) + rounding).all() and (logs or value.any()):
                return value, changes[-1] + rounding
        previous = value
    return value, np.max(changes[-2:], axis=0) + rounding  # a kink or a step can make one change small by chance


def log_rule(law: Law, level: int, stretch: Stretch | None = None) -> Rule:
    """Nodes and the logarithms of their weights. No panel spans more than 1 in `stretch`, halved at each level."""
    require_numbers(law.unset)
    if isinstance(law, AtomicLaw):
        nodes, weights = law.atoms
        if len(nodes) > FEW_ATOMS:
            distance = np.maximum(np.abs(nodes), 1e-300)
            coordinates = [np.sign(nodes), np.log(distance), *([stretch(nodes)] if stretch else [])]
            nodes, weights = compressed((nodes, weights), *(x * 32 * 4**level for x in coordinates))
        return nodes, np.log(weights)
    if not isinstance(law, ContinuousLaw):
        raise HypertempoError("Moments alone do not fix this quantity. Choose a law, such as laws.LogNormal.")
    breaks = _breaks(law, level)
    if stretch:
        for _ in range(2):  # the second pass corrects for a stretch that is far from linear in a panel
            breaks = _subdivided(breaks, np.ceil(np.abs(np.diff(stretch(breaks)))).astype(int).clip(min=1))
    breaks = _subdivided(breaks, np.full(len(breaks) - 1, 2**level))
    half = np.diff(breaks)[:, None] / 2
    nodes = (breaks[:-1, None] + half * (1 + _POINTS)).ravel()
    with np.errstate(all="ignore"):
        logs = np.log(half * _WEIGHTS).ravel() + law.log_density(nodes)
    kept = np.isfinite(logs)
    return nodes[kept], logs[kept] - logsumexp(logs[kept])


def rule(law: Law, level: int, stretch: Stretch | None = None) -> Rule:
    """Nodes and their weights."""
    nodes, logs = log_rule(law, level, stretch)
    kept = logs > -690
    return nodes[kept], np.exp(logs[kept])


def _breaks(law: ContinuousLaw, level: int) -> FloatArray:
    """Panel ends: quantiles for the bulk, and powers of 4 toward each end and through a heavy tail."""
    low, high = map(float, law.support)
    tails: FloatArray = np.concatenate((np.arange(8, 0, -1) / 16, 10.0 ** -np.arange(2, 16)))
    with warnings.catch_warnings(action="ignore"):  # an inexact quantile is as good a panel end as any
        quantiles = np.concatenate((law.quantile(tails), law.upper_quantile(tails)))
    middle, width = quantiles[0], quantiles[len(tails) + 4] - quantiles[4]
    # An unbounded law is cut further out at each level, so that a diverging average shows in the error.
    outward, inward = 4.0 ** np.arange(36 + 12 * level), 4.0 ** -np.arange(27)
    graded = [
        end + (middle - end) * inward if np.isfinite(end) else middle + np.sign(end) * width * outward
        for end in (low, high)
    ]
    first, last = (end if np.isfinite(end) else far[-1] for end, far in zip((low, high), graded, strict=True))
    breaks = np.concatenate((quantiles, *graded, [first, last]))
    breaks = np.unique(breaks[(breaks >= first) & (breaks <= last)])
    if first < 0:
        return breaks
    least = breaks[breaks > 0][0]
    return np.union1d(breaks, np.geomspace(least, last, 2 + int(np.log(last) - np.log(least)))[1:-1])


def _subdivided(breaks: FloatArray, pieces: IntArray) -> FloatArray:
    ends = np.concatenate(([0], np.cumsum(pieces)))
    return np.interp(np.arange(ends[-1] + 1), ends, breaks)


def compressed(fine: Rule, *coordinates: FloatArray) -> Rule:
    """Each run of nodes within one unit of every coordinate, as its two-point Gauss rule: three moments stay exact."""
    nodes, weights = fine
    starts = np.flatnonzero(np.r_[True, np.any([np.diff(np.floor(x)) != 0 for x in coordinates], axis=0)])
    sizes = np.diff(starts, append=len(nodes))
    mass = np.add.reduceat(weights, starts)
    shares = weights / np.repeat(mass, sizes)
    mean = np.add.reduceat(shares * nodes, starts)
    offset = nodes - np.repeat(mean, sizes)
    spread = np.sqrt(np.add.reduceat(shares * offset**2, starts))
    scaled = offset / np.repeat(np.where(spread > 0, spread, 1), sizes)
    skew = np.add.reduceat(shares * scaled * scaled * scaled, starts)
    far = np.copysign(np.abs(skew) + np.hypot(skew, 2), skew) / 2  # the roots of x**2 - skew * x - 1
    steps = np.column_stack((far, -1 / far))
    points = np.clip(mean[:, None] + spread[:, None] * steps, nodes[starts, None], nodes[starts + sizes - 1, None])
    points, which = np.unique(points, return_inverse=True)
    masses = np.bincount(which.ravel(), (mass[:, None] / (1 + steps**2)).ravel()).astype(float)
    return points[masses > 0], masses[masses > 0]


def coarse_rule(law: Law, level: int, size: int, stretch: Stretch | None = None) -> Rule:
    """About `size` nodes, and more where `stretch` changes, for an average in several dimensions."""
    nodes, weights = rule(law, level, stretch)
    if len(nodes) <= size:
        return nodes, weights
    below, above = np.cumsum(weights) - weights / 2, np.cumsum(weights[::-1])[::-1] - weights / 2
    rank = (1 + below**0.25 - above**0.25) / 2  # from 0 to 1, with room for the tails
    coordinates = [rank.clip(0, 1 - 1e-12) * size / 2, *([stretch(nodes) * 2**level] if stretch else [])]
    return compressed((nodes, weights), *coordinates)
