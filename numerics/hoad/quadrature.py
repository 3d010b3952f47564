"""Means of smooth functions over a law as weighted sums, refined until two levels agree."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.density_axis import DensityAxis, density_axis
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.panels import ROUNDING, Axis, subdivided
from hypertempo.core.parameters import require_numbers
from hypertempo.numerics.hoad.atom_axis import AtomAxis

TOLERANCE = 1e-9
UNSETTLED = 1e-4  # levels that end further apart say nothing of the error
LEVELS = range(8)
FEW_ATOMS = 2000

Nodes = tuple[FloatArray, FloatArray]
Stretch = Callable[[FloatArray], FloatArray]

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def axis_of(law: Law, summed: bool = False) -> Axis:
    """The panels of a law. With `summed`, its atoms are never interpolated."""
    require_numbers(law.unset)
    if law.names:
        raise HypertempoError(f"This needs a law of one number, and {law} is that of a vector.")
    if isinstance(law, AtomicLaw):
        return AtomAxis(law, summed)
    if not isinstance(law, ContinuousLaw):
        raise HypertempoError("Moments alone do not fix this quantity. Choose a law, such as laws.LogNormal.")
    return density_axis(law)


def converged(values: Iterable[FloatArray], log_rounding: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """The first of ever finer `values` that agrees with the one before, or else the last, and its error.

    Values that are logarithms come with the size of their rounding errors.
    """
    previous, changes = None, []
    for value in values:
        if previous is not None:
            with np.errstate(invalid="ignore"):
                same = (value == previous) | (np.isnan(value) & np.isnan(previous))
                changes.append(np.where(same, 0.0, np.abs(value - previous)))
            size = np.abs(np.where(np.isfinite(value), value, 0))
            rounding, allowed = 16 * ROUNDING * size, TOLERANCE * size
            if log_rounding is not None:
                rounding, allowed = rounding + log_rounding, np.full(size.shape, TOLERANCE)
            if (changes[-1] <= allowed + rounding).all():
                return value, changes[-1] + rounding
        previous = value
    change = np.max(changes[-2:], axis=0)  # one can be small by chance
    if not (change <= UNSETTLED + rounding).all():
        raise HypertempoError("The mean over this law does not settle, so it has no error. Ask for less far a tail.")
    return value, change + rounding


def bounded(log_errors: FloatArray) -> FloatArray:
    """From the logarithm of ``1 + relative error``, how far the logarithm of a value may be off either way."""
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.expm1(np.minimum(log_errors, 1)).clip(max=1))


def log_rule(axis: Axis, level: int, stretch: Stretch | None = None, cuts: FloatArray | None = None) -> Nodes:
    """Coordinates and the logarithms of their weights.

    No panel holds one of the `cuts` or spans more than 2 in `stretch`, and each level halves the panels.
    """
    cuts = np.empty(0) if cuts is None else cuts
    if isinstance(axis, AtomAxis):
        return _atom_rule(axis, level, stretch, cuts)
    assert isinstance(axis, DensityAxis)
    edges = axis.all_edges
    edges = subdivided(edges, np.ceil(np.diff(edges) / 1.5).astype(int).clip(3, 24))
    inward = 4.0 ** -np.arange(1, 14)  # a far tail of the degrees comes from a thin layer at an end
    edges = np.unique(np.concatenate((edges, cuts, edges[0] * (1 - inward), edges[-1] * (1 - inward))))
    for _ in range(30 if stretch else 0):
        assert stretch
        pieces = np.ceil(np.abs(np.diff(stretch(edges))) / 2).astype(int).clip(1, 8)
        if pieces.max() == 1:
            break
        edges = np.unique(subdivided(edges, pieces))
    edges = subdivided(edges, 2**level)
    half = np.diff(edges)[:, None] / 2
    s = (edges[:-1, None] + half * (1 + _POINTS)).ravel()
    with np.errstate(divide="ignore"):
        logs = np.log(half * _WEIGHTS).ravel() + axis.log_weight(s)
    kept = np.isfinite(logs)
    return s[kept], logs[kept] - logsumexp(logs[kept])


def _atom_rule(axis: AtomAxis, level: int, stretch: Stretch | None, cuts: FloatArray) -> Nodes:
    nodes, weights = axis.atoms, axis.masses
    if len(nodes) > FEW_ATOMS:
        distance = np.maximum(np.abs(nodes), 1e-300)
        coordinates = [np.sign(nodes), np.log(distance), *([stretch(nodes)] if stretch else [])]
        between_cuts = [np.searchsorted(cuts, nodes, side="right")] if len(cuts) else []
        nodes, weights = compressed((nodes, weights), *(x * 32 * 4**level for x in coordinates), *between_cuts)
    return nodes, np.log(weights)


def rule(axis: Axis, level: int, cuts: FloatArray | None = None) -> Nodes:
    """The law's values and their weights."""
    s, logs = log_rule(axis, level, cuts=cuts)
    kept = logs > -690
    return axis.value(s[kept]), np.exp(logs[kept])


def compressed(fine: Nodes, *coordinates: FloatArray | IntArray) -> Nodes:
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
