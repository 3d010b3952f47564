"""The operator f -> mean of w(h, h1) f(h1), as a matrix, and its leading eigenvalue."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigs

from hypertempo.core.arrays import FloatArray
from hypertempo.core.limits import check_memory
from hypertempo.core.panels import DEGREE, NODES, TO_COEFFICIENTS, WEIGHTS, Panels
from hypertempo.numerics.hoad.curves import Interpolated
from hypertempo.numerics.hoad.kernel_sums import KernelSums

ENOUGH_PANELS = 64  # with more, the eigenvalue keeps the error that it has
ROUNDS = 24
SQUARED_ROWS = 1500  # a larger matrix goes to ARPACK, which is slower where eigenvalues crowd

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


def leading_eigenvalue(sums: KernelSums) -> tuple[float, float]:
    """With its error: the operator is symmetric, so an eigenvalue lies within the norm of the residual."""
    tolerance = max(1e-8, 10 * sums.tolerance)
    mode = sums.tabulate_degree(100 * tolerance)  # which finds where an eigenfunction may be concentrated
    for _ in range(ROUNDS):
        x, weights = mode.panels.rule.x.ravel(), np.abs(mode.panels.rule.weights)
        check_memory(16 * len(x) ** 2, "The matrix of this kernel", "Use a kernel with fewer steps.")
        parts = [panels.take(final) for panels, final, _, _ in sums.partner_panels(x, mode, exact=True)]
        matrix = operator_matrix(parts, mode)
        value, vector = _perron_pair(matrix, weights.ravel())
        mode = Interpolated(mode.panels._replace(values=vector.reshape(weights.shape)))

        images = matrix @ vector
        errors = np.abs(images - value * vector) + sums.rule_error(x, images, mode)
        for panels in parts:
            _, reducible, lasting = mode.multiply(panels, exact=True).integrals()
            errors += np.bincount(panels.row, reducible + lasting, len(x))
        at_nodes, between_nodes = np.sqrt(weights.ravel() @ errors**2), _residuals(sums, mode, value)

        halved = between_nodes > np.max([tolerance * value, at_nodes / 2, between_nodes.max() / 100])
        if not halved.any() or len(halved) > ENOUGH_PANELS:
            break
        mode = mode.halved(sums.axis, halved)
    return value, float(at_nodes + 2 * np.linalg.norm(between_nodes))


def _residuals(sums: KernelSums, mode: Interpolated, value: float) -> FloatArray:
    """The norm of the residual on each panel, away from the nodes, at which it is 0 by construction."""
    norms, checked = np.zeros(len(mode.first)), ~mode.is_summed
    if checked.any():
        places = np.union1d(BETWEEN_NODES, [-NEAR_END, NEAR_END]) if sums.has_break_points else BETWEEN_NODES
        s = (mode.first[checked, None] * (1 - places) + mode.last[checked, None] * (1 + places)) / 2
        images = sums.over_partner(sums.axis.value(s.ravel()), mode, exact=True)[0].reshape(s.shape)
        shares = np.diff(np.r_[-1, (places[1:] + places[:-1]) / 2, 1]) / 2
        densities = np.abs(mode.panels.rule.weights[checked]) / WEIGHTS
        weights = shares * np.array([np.interp(places, NODES, line) for line in densities])
        norms[checked] = np.sqrt(np.sum(weights * (images - value * mode.polynomials(s)) ** 2, axis=1))
    return norms


def _perron_pair(matrix: FloatArray, weights: FloatArray) -> tuple[float, FloatArray]:
    """The leading eigenvalue, and its eigenvector with mean square 1."""
    roots = np.sqrt(weights.clip(min=1e-200))
    balanced = roots[:, None] * matrix / roots
    vector = balanced @ roots
    if not vector.any():
        return 0.0, vector
    if len(vector) > SQUARED_ROWS:
        vector = eigs(csr_array(balanced), k=1, which="LR", v0=vector, ncv=40, tol=1e-10)[1][:, 0].real
    else:
        vector = _power_iteration(balanced, vector)
    vector /= np.copysign(np.linalg.norm(vector), vector @ roots)
    value = float(vector @ balanced @ vector)
    return value, matrix @ (vector / roots) / value  # one more step mends the entries of tiny weight


def _power_iteration(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    """The matrix is squared whenever 40 steps do not converge."""
    # The shift parts the eigenvalue from its negative, which a bipartite kernel also has.
    power = matrix + np.eye(len(vector)) * np.linalg.norm(matrix @ vector) / np.linalg.norm(vector) / 4
    for _ in range(40):
        for _ in range(40):
            vector = power @ vector
            vector /= np.linalg.norm(vector)
        image = matrix @ vector
        if np.linalg.norm(image - (vector @ image) * vector) < 1e-11 * np.linalg.norm(image):
            break
        power /= np.abs(power).max()
        power[np.abs(power) < 1e-100] = 0  # denormal products are slow
        power = power @ power
    return vector
