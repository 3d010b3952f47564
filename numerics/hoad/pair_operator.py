"""The operator f -> mean of w(h, h1) f(h1), as a matrix, and its leading eigenvalue."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigs

from hypertempo.core.arrays import FloatArray
from hypertempo.core.limits import check_memory
from hypertempo.core.panels import DEGREE, NODES, TO_COEFFICIENTS, WEIGHTS, Panels
from hypertempo.numerics.hoad.interpolation import Interpolated
from hypertempo.numerics.hoad.pair_kernel import PairKernel

ENOUGH_PANELS = 64  # with more, the eigenvalue keeps the error that it has
ROUNDS = 24
FACTORED_ROWS = 1500  # of the largest matrix whose eigenvalue is found by shift and invert

# Where in a panel the residual is measured: between the nodes and, for a kernel with break points, ever closer to
# the ends, where a narrow one leaves a thin layer.
BETWEEN_NODES = np.cos(np.pi * np.array([14.5, 11.5, 8.5, 7.5, 4.5, 1.5]) / DEGREE)
NEAR_END = 1 - 4e-3 * 8.0 ** -np.arange(6)


def operator_matrix(parts: list[Panels], grid: Interpolated) -> FloatArray:
    """The matrix that takes f at the nodes of `grid` to the mean of w f there.

    This is Nyström's method with product integration: where a row has cut one of the grid's panels, w is
    integrated against the polynomials that interpolate f on that panel.
    """
    count = len(grid.first)
    matrix = np.zeros((count * (DEGREE + 1), count, DEGREE + 1))
    for panels in parts:
        parent = np.searchsorted(grid.edges, panels.low, side="right") - 1
        terms = panels.values * panels.rule.weights
        cut = (panels.low > grid.edges[parent]) | (panels.high < grid.edges[parent + 1])
        places = grid.place(panels.rule.s[cut], parent[cut, None])
        terms[cut] = np.einsum("ij,ijn->in", terms[cut], chebvander(places, DEGREE)) @ TO_COEFFICIENTS.T
        np.add.at(matrix, (panels.row, parent), terms)
    return matrix.reshape(len(matrix), -1)


def leading_eigenvalue(pair: PairKernel, guess: Interpolated, tolerance: float) -> tuple[float, float]:
    """With its error: the operator is symmetric, so an eigenvalue lies within the norm of the residual.

    The panels of `guess` resolve where an eigenfunction may be concentrated. Those with a large residual are halved.
    """
    mode = Interpolated(guess.panels, is_exact=True)
    for _ in range(ROUNDS):
        grid = mode.panels
        x, weights = grid.rule.x.ravel(), np.abs(grid.rule.weights).ravel()
        check_memory(16 * len(x) ** 2, "The matrix of this kernel", "Use a kernel with fewer steps.")
        parts = list(pair.partner_panels(x, mode))
        value, vector = _perron_pair(operator_matrix(parts, mode), weights)
        mode = Interpolated(grid._replace(values=vector.reshape(grid.values.shape)), is_exact=True)

        images, errors = pair.means(x, parts, mode, None)
        at_nodes = np.sqrt(weights @ (np.abs(images - value * vector) + errors) ** 2)
        between_nodes = _residuals(pair, mode, value)
        halved = between_nodes > np.max([tolerance * value, at_nodes / 2, between_nodes.max() / 100])
        if not halved.any() or len(halved) > ENOUGH_PANELS:
            break
        edges = np.union1d(mode.edges, pair.axis.middle(grid.low[halved], grid.high[halved]))
        low, high = edges[:-1], edges[1:]
        rule = pair.axis.rule(low, high)
        mode = Interpolated(Panels(np.zeros(len(low), int), low, high, rule, *mode.at(rule.s)), is_exact=True)
    return value, float(at_nodes + 2 * np.linalg.norm(between_nodes))


def _residuals(pair: PairKernel, mode: Interpolated, value: float) -> FloatArray:
    """The norm of the residual on each panel, away from the nodes, at which it is 0 by construction."""
    norms, checked = np.zeros(len(mode.first)), ~mode.is_summed
    if checked.any():
        places = np.union1d(BETWEEN_NODES, [-NEAR_END, NEAR_END]) if pair.has_break_points else BETWEEN_NODES
        s = (mode.first[checked, None] * (1 - places) + mode.last[checked, None] * (1 + places)) / 2
        images = pair.over_partner(pair.axis.value(s.ravel()), mode)[0].reshape(s.shape)
        shares = np.diff(np.r_[-1, (places[1:] + places[:-1]) / 2, 1]) / 2
        densities = np.abs(mode.panels.rule.weights[checked]) / WEIGHTS
        weights = shares * np.array([np.interp(places, NODES, line) for line in densities])
        norms[checked] = np.sqrt(np.sum(weights * (images - value * mode.at(s)[0]) ** 2, axis=1))
    return norms


def _perron_pair(matrix: FloatArray, weights: FloatArray) -> tuple[float, FloatArray]:
    """The leading eigenvalue, and its eigenvector with mean square 1."""
    roots = np.sqrt(weights.clip(min=1e-200))
    balanced = roots[:, None] * matrix / roots
    vector = balanced @ roots
    if not vector.any():
        return 0.0, vector
    if len(vector) > FACTORED_ROWS:
        _, vectors = eigs(csr_array(balanced), k=1, which="LR", v0=vector, ncv=40, tol=1e-10)
    else:  # a narrow kernel's eigenvalues crowd, and a shift just above them all spreads them out
        bound = min(np.linalg.norm(matrix, np.inf), np.linalg.norm(balanced))
        _, vectors = eigs(balanced, k=1, sigma=(1 + 1e-6) * bound, v0=vector, tol=1e-12)
    vector = vectors[:, 0].real
    vector /= np.copysign(np.linalg.norm(vector), vector @ roots)
    value = float(vector @ balanced @ vector)
    return value, matrix @ (vector / roots) / value  # one more step mends the entries of tiny weight
