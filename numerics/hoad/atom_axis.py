"""A law on finitely many values, in panels: a few values are summed, and many are interpolated."""

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.law import AtomicLaw
from hypertempo.core.panels import DEGREE, NODES, TO_COEFFICIENTS, Axis, Rule

LEAF_LEVEL = 4  # a panel of up to 2**4 atoms is summed exactly
SUMMED_ATOMS = 256


class AtomAxis(Axis):
    """Panels are blocks of 2**level consecutive atoms, so that all rows share their weights.

    Edges count atoms, and the coordinate is the value itself. With `summed`, no block is interpolated.
    """

    def __init__(self, law: AtomicLaw, summed: bool = False) -> None:
        atoms, masses = law.atoms
        if (np.diff(atoms) <= 0).any():
            ascending = np.argsort(atoms)
            atoms, starts = np.unique(atoms[ascending], return_index=True)
            masses = np.add.reduceat(masses[ascending], starts)  # pairwise, so many equal atoms lose no digits
        self.atoms, self.masses, self.error = atoms, masses, 0.0
        count = len(atoms)
        self.top_level = (count - 1).bit_length()
        self.is_summed = summed or count <= SUMMED_ATOMS
        step = 2**LEAF_LEVEL if self.is_summed else 2 ** (self.top_level - 2)
        self.edges = np.append(np.arange(0.0, count, step), count)
        tails = 2 ** np.arange(self.top_level)
        self.probes = atoms[np.unique(np.r_[np.linspace(0, count - 1, 17).astype(int), tails, count - 1 - tails])]
        self._weights: dict[tuple[int, int], FloatArray] = {}

    def value(self, s: FloatArray) -> FloatArray:
        return s

    def coordinate(self, x: FloatArray) -> FloatArray:
        return x

    def middle(self, low: FloatArray, high: FloatArray) -> FloatArray:
        return low + 2 ** (np.ceil(np.log2(high - low)) - 1)

    def edges_at(self, x: FloatArray) -> FloatArray:
        sizes = 2 ** np.arange(LEAF_LEVEL, max(self.top_level, LEAF_LEVEL + 1))
        starts = np.searchsorted(self.atoms, x)[..., None] // sizes * sizes
        edges = np.concatenate((starts, starts + sizes), axis=-1)
        return np.minimum(edges, len(self.atoms)).reshape(len(x), edges[0].size).astype(float)

    def rule(self, low: FloatArray, high: FloatArray) -> Rule:
        starts, stops = low.astype(int), high.astype(int)
        members = starts[:, None] + np.arange(DEGREE + 1)
        held = np.minimum(members, stops[:, None] - 1)  # a short panel repeats its last atom, with no weight
        x, weights = self.atoms[held], self.masses[held] * (members == held)
        blocks = stops - starts > 2**LEAF_LEVEL
        if blocks.any():
            first, last = self.atoms[starts[blocks], None], self.atoms[stops[blocks] - 1, None]
            x[blocks] = (first * (1 - NODES) + last * (1 + NODES)) / 2
            weights[blocks] = self._block_weights(starts[blocks], stops[blocks])
        length = 4 * weights.sum(axis=1) * blocks  # atoms may all lie where the interpolation is worst
        return Rule(x, x, np.ones(x.shape), weights, length, np.zeros((len(x), 2)))

    def _block_weights(self, starts: IntArray, stops: IntArray) -> FloatArray:
        """The weights that sum a polynomial over each block exactly, from the block's Chebyshev moments."""
        blocks = list(zip(starts.tolist(), stops.tolist(), strict=True))
        if new := [block for block in blocks if block not in self._weights]:
            first, stop = np.array(new).T
            sizes = stop - first
            offsets = np.cumsum(sizes) - sizes
            members = np.arange(sizes.sum()) + np.repeat(first - offsets, sizes)
            least, widths = self.atoms[first], self.atoms[stop - 1] - self.atoms[first]
            doubled = 4 * (self.atoms[members] - np.repeat(least, sizes)) / np.repeat(widths, sizes) - 2
            term = self.masses[members]
            previous, moments = term * doubled / 2, []
            for _ in range(DEGREE + 1):
                moments.append(np.add.reduceat(term, offsets))
                previous, term = term, doubled * term - previous
            self._weights.update(zip(new, (TO_COEFFICIENTS @ moments).T, strict=True))
        return np.array([self._weights[block] for block in blocks])
