"""Nodes and weights for a law of one number: Gauss-Legendre panels at ever finer levels, and small Gauss rules."""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln, logsumexp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.density_axis import UNDERFLOW, DensityAxis, density_axis
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.laws import Joint
from hypertempo.core.panels import Axis, subdivided
from hypertempo.core.parameters import require_numbers
from hypertempo.numerics.hoad.atom_axis import AtomAxis

FEW_ATOMS = 2000
EXACT_SUM = 5 * 10**7  # evaluations of a kernel
RARE = 1e-10  # the share of the nodes that may lie above `upper_end`
NEEDS_A_LAW = "Moments alone do not fix this quantity. Choose a law, such as laws.LogNormal."
POINTS, WEIGHTS = np.polynomial.legendre.leggauss(16)

Nodes = tuple[FloatArray, FloatArray]
Stretch = Callable[[FloatArray], FloatArray]


def atom_count(law: Law) -> float:
    if not law.is_atomic:
        return math.inf
    if isinstance(law, Joint):  # whose atoms may be too many to list
        return sum(math.prod(map(atom_count, laws)) for laws, _ in law.terms)
    return len(law.atoms[0])


def axis_of(law: Law, summed: bool = False) -> Axis:
    """The panels of a law. With `summed`, its atoms are never interpolated."""
    require_numbers(law.unset)
    if law.names:
        raise HypertempoError(f"This needs a law of one number, and {law} is that of a vector.")
    if isinstance(law, AtomicLaw):
        return AtomAxis(law, summed)
    if not isinstance(law, ContinuousLaw):
        raise HypertempoError(NEEDS_A_LAW)
    return density_axis(law)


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
    s = (edges[:-1, None] + half * (1 + POINTS)).ravel()
    with np.errstate(divide="ignore"):
        logs = np.log(half * WEIGHTS).ravel() + axis.log_weight(s)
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
    kept = logs > UNDERFLOW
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


def gauss_rule(fine: Nodes, size: int) -> Nodes:
    """The Gauss rule of `fine` with `size` nodes, in a coordinate that is logarithmic in the tails."""
    nodes, weights = fine
    if len(nodes) <= size:
        return fine
    lower, median, upper = np.interp([0.25, 0.5, 0.75], np.cumsum(weights) / weights.sum(), nodes)
    scale = upper - lower or nodes[-1] - nodes[0]
    s = np.arcsinh((nodes - median) / scale)
    # Lanczos with full reorthogonalisation gives the Jacobi matrix, whose eigenvalues are the nodes.
    basis, diagonal, beside = np.zeros((size + 1, len(s))), np.zeros(size), np.zeros(size)
    basis[0] = np.sqrt(weights / weights.sum())
    for i in range(size):
        vector = s * basis[i]
        diagonal[i] = vector @ basis[i]
        for _ in range(2):
            vector -= (basis[: i + 1] @ vector) @ basis[: i + 1]
        beside[i] = np.linalg.norm(vector)
        basis[i + 1] = vector / (beside[i] or 1)
    points, vectors = eigh_tridiagonal(diagonal, beside[:-1])
    kept = vectors[0] ** 2 > 1e-30  # smaller weights are rounding errors
    return (median + scale * np.sinh(points[kept])).clip(nodes[0], nodes[-1]), weights.sum() * vectors[0, kept] ** 2


def cut_rule(axis: Axis, level: int, breaks: FloatArray) -> list[Nodes]:
    """`rule`, in one block between each two of the values `breaks`."""
    nodes, weights = rule(axis, level, axis.coordinate(breaks))
    starts = np.setdiff1d(np.searchsorted(nodes, breaks), [0, len(nodes)])
    return list(zip(np.split(nodes, starts), np.split(weights, starts), strict=True))


def block_rule(blocks: list[Nodes], size: int) -> Nodes:
    """The Gauss rules of all `blocks`, together."""
    nodes, weights = zip(*(gauss_rule(block, size) for block in blocks), strict=True)
    return np.concatenate(nodes), np.concatenate(weights)


def multiset_count(size: int, members: int) -> int:
    return math.comb(size + members - 1, members)


def is_summable(atoms: float, order: int) -> bool:
    """Whether a kernel can be summed over every choice of its members among so many atoms."""
    return atoms < math.inf and atoms**2 * multiset_count(int(atoms), order - 1) <= EXACT_SUM


def multisets(rule: Nodes, members: int) -> Nodes:
    """Every multiset of `members` nodes, one to a column, with its probability. A symmetric kernel needs no more."""
    nodes, weights = rule
    picks = np.array(list(combinations_with_replacement(range(len(nodes)), members)), int)
    repeats = (picks[:, :, None] == np.arange(len(nodes))).sum(axis=1)
    logs = gammaln(members + 1) - gammaln(repeats + 1).sum(axis=1) + repeats @ np.log(weights)
    return nodes[picks.T], np.exp(logs)


def upper_end(values: FloatArray, weights: FloatArray) -> float:
    """The greatest of the `values`, but for rare ones."""
    falling = np.argsort(-values)
    return float(values[falling][np.cumsum(weights[falling]) > RARE][0])
