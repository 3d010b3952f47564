"""Small rules for the members of a hyperlink that are too many for nested quadrature."""

import math
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln

from hypertempo.numerics.hoad.quadrature import Nodes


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


def block_rule(blocks: list[Nodes], size: int) -> Nodes:
    """The Gauss rules of all `blocks`, together."""
    nodes, weights = zip(*(gauss_rule(block, size) for block in blocks), strict=True)
    return np.concatenate(nodes), np.concatenate(weights)


def multiset_count(size: int, members: int) -> int:
    return math.comb(size + members - 1, members)


def multisets(rule: Nodes, members: int) -> Nodes:
    """Every multiset of `members` nodes, one to a column, with its probability. A symmetric kernel needs no more."""
    nodes, weights = rule
    picks = np.array(list(combinations_with_replacement(range(len(nodes)), members)), int)
    repeats = (picks[:, :, None] == np.arange(len(nodes))).sum(axis=1)
    logs = gammaln(members + 1) - gammaln(repeats + 1).sum(axis=1) + repeats @ np.log(weights)
    return nodes[picks.T], np.exp(logs)
