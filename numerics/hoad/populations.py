"""A static model on finitely many weighted values, where its pair kernel is a matrix."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import aslinearoperator, eigs

from hypertempo.core.arrays import FloatArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.finite_size import FiniteSize, Terms
from hypertempo.numerics.hoad.kernel_values import Kernel, Transform
from hypertempo.numerics.hoad.law_rules import atom_count, is_summable, multisets
from hypertempo.numerics.hoad.refinement import chunks
from hypertempo.numerics.hoad.sobol_rules import sobol_rule

SIZES = (256, 1024, 4096)
REPLICATES = 8
FEWEST_PARTNERS = 16  # that carry a node's links; with fewer, the bias does not yet fall with the rule's size
HIDDEN_PEAK = 100  # the kernel of equal members over the largest value seen, past which a peak has been missed


class Population(FiniteSize):
    """Weighted `values` of a node's partner, each with values for the other members of their link.

    They are the law's atoms if those are few, and otherwise `size` Sobol' points.
    """

    def __init__(self, model: HiddenVariables, size: int = SIZES[0], seed: int = 0) -> None:
        super().__init__(model)
        self.model, self.size, self.seed = model, size, seed
        self.kernels = {part.order: Kernel(part) for part in model.parts}
        count = atom_count(model.law)
        self.is_exact = count <= SIZES[-1] and is_summable(count, self.order)
        self.rest = {}
        if self.is_exact:
            self.values, self.weights = model.law.atoms
            for m in model.orders:
                picks, shares = multisets((np.arange(count), self.weights), m - 1)
                self.rest[m] = self.values[picks.astype(int)], shares
        else:
            values, weights = sobol_rule(model.law, self.order, size, seed)
            self.values, self.weights = values[0], weights[0]
            for m in model.orders:
                shares = (size * weights[1:m]).prod(axis=0)
                self.rest[m] = values[1:m, :, None], shares[:, None] / (shares @ self.weights)

    @cached_property
    def twin(self) -> "Population":
        """Other points of the same law, so that no node meets itself."""
        return self if self.is_exact else Population(self.model, self.size, self.seed + REPLICATES)

    def pairs(
        self, values: FloatArray, transform: Transform | None = None, factors: Mapping[int, float] | None = None
    ) -> FloatArray:
        """w(h, h1), a row for each h in `values`, with each order times its factor."""
        found = np.zeros((len(values), len(self.values)))
        for m, factor in (factors or dict.fromkeys(self.kernels, 1)).items():
            kernel = self.kernels[m]
            for chunk in chunks(len(values), len(self.values)):
                means, _ = kernel.summed(values[chunk], self.values[None], self.rest[m], transform)
                found[chunk] += factor * kernel.candidates * means
        return found

    def means_over_partner(self, values: FloatArray, terms: Terms, transform: Transform | None = None) -> FloatArray:
        pieces = (self.pairs(values[chunk], transform) for chunk in chunks(len(values), len(self.values)))
        return np.hstack([[term @ self.weights for term in terms(w, self.values)] for w in pieces])

    def _with_itself(self, values: FloatArray) -> FloatArray:
        twice = np.broadcast_to(values[:, None], (len(values), len(self.values), *values.shape[1:]))
        found = np.zeros(len(values))
        for m, kernel in self.kernels.items():
            for chunk in chunks(len(values), len(self.values)):
                means, _ = kernel.summed(values[chunk], twice[chunk], self.rest[m])
                found[chunk] += kernel.candidates * means @ self.weights
        return found

    @cached_property
    def _own(self) -> list[FloatArray]:
        return self.twin.degrees_and_dispersions(self.values)

    def _of_partners(self, partners: FloatArray) -> list[FloatArray]:
        return self._own

    def degrees(self, values: FloatArray, transform: Transform | None = None) -> FloatArray:
        return self.means_over_partner(values, lambda w, _: [w], transform)[0]

    def checked_excess(self) -> float:
        """The greatest share of an order's links that are owed to probabilities above 1."""
        own, partners = (self.twin.values, self.twin.weights), (self.values, self.weights)
        return max(kernel.excess(own, partners, self.rest[m]) for m, kernel in self.kernels.items())

    def resolves(self, values: FloatArray | None = None) -> bool:
        """Whether the points are dense enough for the links of typical nodes, or of those with these `values`."""
        rows = SIZES[0]
        values, weights = (self.twin.values, self.twin.weights) if values is None else (values, np.ones(len(values)))
        values, weights = values[:rows], weights[:rows]
        w = self.pairs(values)
        means, squares = w @ self.weights, w**2 @ self.weights**2
        concentration = weights @ (squares / means.clip(min=1e-300))
        peaks = sum(x.candidates * x.probability(None, *[values] * (m + 1))[0] for m, x in self.kernels.items())
        return FEWEST_PARTNERS * concentration < weights @ means and np.median(peaks) <= HIDDEN_PEAK * w.max()

    def eigenvalue(self) -> float:
        """Of the branching operator. One step leads to the twin's points and a second one back."""
        check_memory(16 * len(self.values) ** 2, "The matrix of this kernel", "Use fewer atoms.")
        steps = []
        for here, there in ((self, self.twin), (self.twin, self)):
            steps.append(there.pairs(here.values, factors={m: m for m in self.kernels}))
            steps[-1] *= np.sqrt(here.weights)[:, None]
            steps[-1] *= np.sqrt(there.weights)
        start = steps[0] @ (steps[1] @ np.sqrt(self.weights))
        if len(start) < 64:
            return float(np.sqrt(np.abs(np.linalg.eigvals(steps[0] @ steps[1])).max()))
        if not start.any():
            return 0.0
        operator = aslinearoperator(steps[0]) @ aslinearoperator(steps[1])
        return float(np.sqrt(np.abs(eigs(operator, k=1, v0=start, tol=1e-12)[0][0])))

    def uncorrelated_eigenvalue(self) -> float:
        """Of the matrix ``m' * <k * k'> / <k>`` over the orders m and m'."""
        nodes = self.twin
        degrees = np.array([self.pairs(nodes.values, factors={m: 1}) @ self.weights for m in self.kernels])
        matrix = (degrees * nodes.weights) @ degrees.T / (degrees @ nodes.weights).clip(min=1e-300)[:, None]
        return float(np.abs(np.linalg.eigvals(matrix * list(self.kernels))).max())
