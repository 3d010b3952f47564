"""A function of a node's own value, with its error: computed where it is asked for, or interpolated on panels."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.panels import DEGREE, TO_COEFFICIENTS, Axis, Panels, Rule, exactly, final_panels, last_coefficients

Bounded = tuple[FloatArray, FloatArray]  # values and their errors


class Curve(Protocol):
    """`cuts` are the coordinates at which it may not be smooth."""

    cuts: FloatArray

    def at(self, s: FloatArray) -> Bounded: ...


class Direct:
    """A smooth `function` of the law's values that is cheap to evaluate."""

    def __init__(self, axis: Axis, function: Callable[[FloatArray], Bounded]) -> None:
        self.axis, self.function = axis, function
        self.cuts: FloatArray = np.empty(0)

    def at(self, s: FloatArray) -> Bounded:
        return self.function(self.axis.value(s))


class Interpolated:
    """A function that is not negative, as a polynomial on each of its `panels`."""

    def __init__(self, panels: Panels) -> None:
        self.panels, rule = panels, panels.rule
        self.edges = np.append(panels.low, panels.high[-1])
        self.is_summed = rule.length == 0
        self.first, self.last = rule.s[:, 0], rule.s[:, -1]
        self.cuts = np.union1d(self.first, rule.s[self.is_summed])
        self.coefficients = (panels.values @ TO_COEFFICIENTS).T.copy()
        self.panel_errors = 4 * last_coefficients(panels.values) * ~self.is_summed

    def place(self, s: FloatArray, panel: IntArray) -> FloatArray:
        """Where each coordinate lies in its panel, from -1 to 1."""
        widths = np.where(self.is_summed, 1, self.last - self.first).clip(min=1e-300)
        return (2 * (s - self.first[panel]) / widths[panel] - 1).clip(-1, 1)

    def polynomials(self, s: FloatArray) -> FloatArray:
        """The interpolant itself, which may dip below 0."""
        panel = self._panel(s)
        place = self.place(s, panel)
        one, other = np.zeros((2, *np.shape(s)))
        for n in range(DEGREE, 0, -1):  # Clenshaw's recurrence
            one, other = self.coefficients[n][panel] + 2 * place * one - other, one
        values = self.coefficients[0][panel] + place * one - other
        summed = self.is_summed[panel]
        values[summed] = np.interp(s[summed], self.panels.rule.s.ravel(), self.panels.values.ravel())
        return values

    def _panel(self, s: FloatArray) -> IntArray:
        return (np.searchsorted(self.first, s, side="right") - 1).clip(min=0)

    def at(self, s: FloatArray) -> Bounded:
        nodes = self.panels.rule.s.ravel()
        errors = self.panel_errors[self._panel(s)] + np.interp(s, nodes, self.panels.errors.ravel())
        unknown = (s < nodes[0] - 1e-6) | (s > nodes[-1] + 1e-6)  # where the law's weights underflow
        return self.polynomials(s).clip(min=0), np.where(unknown, 1e100, errors)

    def multiply(self, panels: Panels, exact: bool = False) -> Panels:
        """Other integrands times this function or, if `exact`, times the polynomials that stand for it."""
        _, first, which = np.unique(panels.low + 1j * panels.high, return_index=True, return_inverse=True)
        s = panels.rule.s[first]
        values, errors = exactly(self.polynomials(s)) if exact else self.at(s)
        return panels.times(values[which], errors[which])

    def halved(self, axis: Axis, chosen: BoolArray) -> "Interpolated":
        """The same polynomials, with the `chosen` panels cut in two."""
        edges = np.union1d(self.edges, axis.middle(self.panels.low[chosen], self.panels.high[chosen]))
        low, high = edges[:-1], edges[1:]
        rule = axis.rule(low, high)
        return Interpolated(Panels(np.zeros(len(low), int), low, high, rule, *exactly(self.polynomials(rule.s))))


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

    return Interpolated(final_panels(integrand, axis, edges[None], tolerance, assess=assess, crowded=crowded))
