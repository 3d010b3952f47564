"""Adaptive Clenshaw-Curtis quadrature over a law, for many integrands at once.

Each integrand is a *row* with its own panels. The rule includes a panel's ends, so no step or kink can lie outside
its nodes, and a panel's error is the size of its last Chebyshev coefficients, which cannot cancel each other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from hypertempo.core.arrays import FloatArray, IntArray

DEGREE = 16
NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
TO_COEFFICIENTS = np.linalg.inv(chebvander(NODES, DEGREE)).T
WEIGHTS = TO_COEFFICIENTS[:, ::2] @ (1 / (1 - np.arange(0, DEGREE + 1, 2) ** 2))  # they sum to 1
ROUNDING = 1e-15
CROWDED = 128  # a row with more unfinished panels is noisy, and only its worst are halved further


class Rule(NamedTuple):
    """The nodes of some panels, one panel to a line."""

    s: FloatArray  # the coordinate in which functions are interpolated
    x: FloatArray  # the law's values there
    density: FloatArray
    weights: FloatArray  # which include the density
    length: FloatArray  # times the density, a probability; 0 where the sum is exact
    margins: FloatArray  # the length that may be missing at each of the two ends

    def take(self, index: Any) -> Self:
        return type(self)(*(field[index] for field in self))


class Axis(ABC):
    """A law laid out in panels.

    Attributes
    ----------
    edges : array
        The ends of panels on which the law alone is resolved.
    probes : array
        Ascending values that are spread over the law, from one end to the other.
    error : float
        How far the weights may be from the law, in total probability.
    """

    edges: FloatArray
    probes: FloatArray
    error: float

    @abstractmethod
    def rule(self, low: FloatArray, high: FloatArray) -> Rule:
        """The rule of each panel from `low` to `high`."""

    @abstractmethod
    def middle(self, low: FloatArray, high: FloatArray) -> FloatArray:
        """Where each panel is halved."""

    @abstractmethod
    def value(self, s: FloatArray) -> FloatArray:
        """The law's value at a coordinate."""

    @abstractmethod
    def coordinate(self, x: FloatArray) -> FloatArray:
        """The inverse of `value`."""

    def edges_at(self, x: FloatArray) -> FloatArray:
        """For each line of values, edges that keep every one of them out of the inside of a panel."""
        return self.coordinate(x)


class Panels(NamedTuple):
    """Integrands on their panels. `errors` are those that the `values` came with."""

    row: IntArray
    low: FloatArray
    high: FloatArray
    rule: Rule
    values: FloatArray
    errors: FloatArray

    def take(self, index: Any) -> Self:
        row, low, high, rule, values, errors = self
        return type(self)(row[index], low[index], high[index], rule.take(index), values[index], errors[index])

    def integrals(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each panel's integral, the error that halving can reduce, and the error that it cannot."""
        rule = self.rule
        heights = self.values * rule.density
        integrals = np.einsum("ij,ij->i", self.values, rule.weights)
        inherited = np.einsum("ij,ij->i", self.errors, np.abs(rule.weights))
        at_ends = np.einsum("ij,ij->i", np.abs(heights[:, ::DEGREE]), rule.margins)
        return integrals, last_coefficients(heights) * rule.length, inherited + at_ends + ROUNDING * np.abs(integrals)


# Takes the row of each panel and their rule, and gives the values at the nodes with their errors.
Integrand = Callable[[IntArray, Rule], tuple[FloatArray, FloatArray]]
Assessment = Callable[[Panels], tuple[FloatArray, FloatArray, FloatArray]]


def last_coefficients(values: FloatArray) -> FloatArray:
    return np.abs(values @ TO_COEFFICIENTS[:, -4:]) @ np.ones(4)


def refine(
    integrand: Integrand,
    axis: Axis,
    edges: FloatArray,
    tolerance: float,
    assess: Assessment = Panels.integrals,
    crowded: int = CROWDED,
) -> Iterator[Panels]:
    """Halve panels until each one's error is within `tolerance` of its row's total.

    `edges` has a sorted line for each row. Every round yields the panels that it has finished. `assess` gives their
    integrals and errors.
    """
    row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    low, high = edges[row, column], edges[row, column + 1]
    finished, noise = np.zeros((2, len(edges)))
    while len(row):
        distinct, which = np.unique(low + 1j * high, return_inverse=True)  # rows share most of their panels
        rule = axis.rule(distinct.real, distinct.imag).take(which)
        panels = Panels(row, low, high, rule, *integrand(row, rule))
        integrals, reducible, lasting = assess(panels)
        totals = finished + np.bincount(row, np.abs(integrals), len(edges))
        halved = reducible > tolerance * totals[row] + lasting + noise[row]
        halved &= high - low > 8 * ROUNDING * (1 + np.abs(low))
        counts = np.bincount(row, halved, len(edges))
        if counts.max() > crowded:
            noise += 4 * np.bincount(row, reducible * halved, len(edges)) / counts.clip(min=1) * (counts > crowded)
            halved &= reducible > noise[row]
        yield panels.take(~halved)
        finished += np.bincount(row, np.abs(integrals) * ~halved, len(edges))
        middle = axis.middle(low[halved], high[halved])
        row, low, high = np.tile(row[halved], 2), np.append(low[halved], middle), np.append(middle, high[halved])


def row_sums(parts: Iterable[Panels], rows: int, axis: Axis) -> tuple[FloatArray, FloatArray]:
    """The mean of each row over the law, and its error."""
    value, error = np.zeros((2, rows))
    for panels in parts:
        integrals, reducible, lasting = panels.integrals()
        value += np.bincount(panels.row, integrals, rows)
        error += np.bincount(panels.row, reducible + lasting, rows)
    return value, error + axis.error * np.abs(value)


def integrate(
    integrand: Integrand, axis: Axis, edges: FloatArray, tolerance: float, crowded: int = CROWDED
) -> tuple[FloatArray, FloatArray]:
    return row_sums(refine(integrand, axis, edges, tolerance, crowded=crowded), len(edges), axis)


def joined(parts: Iterable[Panels]) -> Panels:
    """The panels of a single row, in ascending order."""
    row, low, high, rules, values, errors = zip(*parts, strict=True)
    rule = Rule(*map(np.concatenate, zip(*rules, strict=True)))
    join = np.concatenate
    panels = Panels(join(row), join(low), join(high), rule, join(values), join(errors))
    return panels.take(np.argsort(panels.low))


def subdivided(edges: FloatArray, pieces: Any) -> FloatArray:
    """`edges`, with each panel cut into its number of equal `pieces`."""
    ends = np.append(0, np.cumsum(np.broadcast_to(pieces, len(edges) - 1)))
    return np.interp(np.arange(ends[-1] + 1), ends, edges)


def exactly(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Values that come with no error."""
    return values, np.zeros(np.shape(values))
