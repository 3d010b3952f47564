"""A function of a node's own value that is costly to compute, as a Chebyshev interpolant with its error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.panels import TO_COEFFICIENTS, Axis, Panels, Rule, exactly, joined, last_coefficients, refine
from hypertempo.numerics.hoad.refinement import Bounded


class Interpolated:
    """A function that is not negative, as a polynomial on each of its `panels`.

    `cuts` are the coordinates at which it may not be smooth. If `is_exact`, the polynomials are the function itself.
    """

    def __init__(self, panels: Panels, is_exact: bool = False) -> None:
        self.panels, self.is_exact, rule = panels, is_exact, panels.rule
        self.edges = np.append(panels.low, panels.high[-1])
        self.is_summed = rule.length == 0
        self.first, self.last = rule.s[:, 0], rule.s[:, -1]
        self.cuts = np.union1d(self.first, rule.s[self.is_summed])
        self.coefficients = (panels.values @ TO_COEFFICIENTS).T
        self.panel_errors = 4 * last_coefficients(panels.values) * ~self.is_summed

    def place(self, s: FloatArray, panel: IntArray) -> FloatArray:
        """Where each coordinate lies in its panel, from -1 to 1."""
        widths = np.where(self.is_summed, 1, self.last - self.first).clip(min=1e-300)
        return (2 * (s - self.first[panel]) / widths[panel] - 1).clip(-1, 1)

    def at(self, s: FloatArray) -> Bounded:
        nodes, panel = self.panels.rule.s.ravel(), (np.searchsorted(self.first, s, side="right") - 1).clip(min=0)
        values: Any = chebval(self.place(s, panel), self.coefficients[:, panel], tensor=False)
        summed = self.is_summed[panel]
        values[summed] = np.interp(s[summed], nodes, self.panels.values.ravel())
        if self.is_exact:
            return exactly(values)
        errors = self.panel_errors[panel] + np.interp(s, nodes, self.panels.errors.ravel())
        unknown = (s < nodes[0] - 1e-6) | (s > nodes[-1] + 1e-6)  # where the law's weights underflow
        return values.clip(min=0), np.where(unknown, 1e100, errors)

    def multiply(self, panels: Panels) -> Panels:
        """Other integrands times this function."""
        _, first, which = np.unique(panels.low + 1j * panels.high, return_index=True, return_inverse=True)
        factor, error = (found[which] for found in self.at(panels.rule.s[first]))
        errors = panels.errors * np.abs(factor) + np.abs(panels.values) * error
        return panels._replace(values=panels.values * factor, errors=errors)


def tabulate(
    function: Callable[[FloatArray], Bounded], axis: Axis, edges: FloatArray, tolerance: float, crowded: int
) -> Interpolated:
    """`function` of the law's values, on panels that are halved until it is resolved in the mean square."""

    def integrand(row: IntArray, rule: Rule) -> Bounded:
        values, errors = function(rule.x.ravel())
        return values.reshape(rule.x.shape), errors.reshape(rule.x.shape)

    def assess(panels: Panels) -> tuple[FloatArray, FloatArray, FloatArray]:
        rule, sizes = panels.rule, np.abs(panels.values)
        root_mass = np.sqrt(rule.weights.sum(axis=1)) * (rule.length > 0)
        allowed = (panels.errors + tolerance * sizes).mean(axis=1)
        return (sizes * rule.weights).sum(axis=1), last_coefficients(panels.values) * root_mass, allowed * root_mass

    return Interpolated(joined(refine(integrand, axis, edges[None], tolerance, assess, crowded)))
