"""A static model on finitely many weighted values, where its pair kernel is a matrix.

This serves vectors and several orders. A few atoms are summed exactly. Otherwise the values are randomised
quasi-Monte Carlo points, and a result's error comes from independent replicates and from a coarser rule.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import aslinearoperator, eigs

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.limits import check_memory
from hypertempo.numerics.hoad.curves import Bounded
from hypertempo.numerics.hoad.finite_size import FiniteSize, Terms
from hypertempo.numerics.hoad.law_rules import atom_count, sobol_rule
from hypertempo.numerics.hoad.member_rules import multiset_count, multisets
from hypertempo.numerics.hoad.pair_kernel import EXACT_SUM, PairKernel, Transform, chunks, excess_share

SIZES = (256, 1024, 4096)
REPLICATES, STANDARD_ERRORS = 8, 4
TOLERANCE = 1e-2  # a finer rule is tried while the median relative error is above it
ROUNDING = 1e-11
UNRESOLVED = 0.2  # a relative error that is no longer a bound, as a mean that diverges slowly may have it
FEWEST_PARTNERS = 16  # that carry a node's links; with fewer, the bias does not yet fall with the rule's size
HIDDEN_PEAK = 100  # the kernel of equal members over the largest value seen, past which a peak has been missed


def needs_population(model: HiddenVariables) -> bool:
    """Adaptive quadrature takes one number at one order."""
    return bool(model.law.names) or len(model.orders) > 1


class Population(FiniteSize):
    """Weighted `values` of a node's partner, each with values for the other members of their link."""

    def __init__(self, model: HiddenVariables, size: int, seed: int) -> None:
        super().__init__(model)
        self.model, self.size, self.seed = model, size, seed
        self.kernels = {part.order: PairKernel(part) for part in model.parts}
        count = atom_count(model.law)
        self.is_exact = count <= SIZES[-1] and count**2 * multiset_count(int(count), self.order - 1) <= EXACT_SUM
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
        self,
        values: FloatArray,
        transform: Transform | None = None,
        factors: Mapping[int, float] | None = None,
        alone: bool = False,
    ) -> FloatArray:
        """w(h, h1), a row for each h in `values`, with each order times its factor. If `alone`, h1 is h."""
        found = np.zeros((len(values), len(self.values)))
        for m, factor in (factors or dict.fromkeys(self.kernels, 1)).items():
            kernel, (others, shares) = self.kernels[m], self.rest[m]
            for chunk in chunks(len(values), len(self.values) * shares.shape[-1]):
                own = values[chunk, None, None]
                p, _ = kernel.probability(transform, own, own if alone else self.values[None, :, None], *others)
                found[chunk] += (p * (factor * kernel.candidates * shares)).sum(axis=2)
        return found

    def means_over_partner(self, values: FloatArray, terms: Terms, transform: Transform | None = None) -> FloatArray:
        pieces = (self.pairs(values[chunk], transform) for chunk in chunks(len(values), len(self.values)))
        return np.abs(np.hstack([[term @ self.weights for term in terms(w, self.values)] for w in pieces]))

    def _with_itself(self, values: FloatArray) -> FloatArray:
        pieces = (self.pairs(values[chunk], alone=True) for chunk in chunks(len(values), len(self.values)))
        return np.concatenate([w @ self.weights for w in pieces])

    @cached_property
    def _own(self) -> list[FloatArray]:
        return self.twin.degrees_and_dispersions(self.values)

    def _of_partners(self, partners: FloatArray) -> list[FloatArray]:
        return self._own

    def check_kernel(self) -> None:
        """Refuse what is no probability."""
        values, weights = self.twin.values, self.twin.weights
        for m, kernel in self.kernels.items():
            others, shares = self.rest[m]
            means = np.zeros(3)
            for chunk in chunks(len(values), len(self.values) * shares.shape[-1]):
                p, unknown = kernel.probability(None, values[chunk, None, None], self.values[None, :, None], *others)
                tables = (np.array([p, (p - 1).clip(min=0), unknown]) * shares).sum(axis=3)
                means += tables @ self.weights @ weights[chunk]
            excess_share(*means)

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
        return float(np.sqrt(np.abs(eigs(operator, k=1, v0=start, tol=ROUNDING / 10)[0][0])))

    def uncorrelated_eigenvalue(self) -> float:
        """Of the matrix ``m' * <k * k'> / <k>`` over the orders m and m'."""
        nodes = self.twin
        degrees = np.array([self.pairs(nodes.values, factors={m: 1}) @ self.weights for m in self.kernels])
        matrix = (degrees * nodes.weights) @ degrees.T / (degrees @ nodes.weights).clip(min=1e-300)[:, None]
        return float(np.abs(np.linalg.eigvals(matrix * list(self.kernels))).max())


def replicated(
    model: HiddenVariables,
    quantity: Callable[[Population], Sequence[FloatArray | float]],
    sizes: Sequence[int] = SIZES,
    resolves: Callable[[Population], bool] = Population.resolves,
    in_logarithms: bool = False,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """A `quantity` gives a value and its distance from the limit. Their means, with the value's error between them.

    The bias of a rule falls at least as one over its size, so the change from the last size covers it.
    """
    first, previous = Population(model, SIZES[0], 0), None
    first.check_kernel()
    if first.is_exact:
        value, distance = np.array(quantity(first))
        return value, ROUNDING * np.nan_to_num(np.abs(value) + in_logarithms, posinf=0), distance
    fine_enough = (i for i in range(1, len(sizes)) if resolves(Population(model, sizes[i], 0)))
    if (start := next(fine_enough, None)) is None:
        raise HypertempoError(
            f"This kernel is too narrow, or too often 0, for a rule of {sizes[-1]:,} points, so its means cannot "
            "be bounded. Measure sim.simulate(model), which takes any kernel."
        )
    for size in sizes[start - 1 :]:
        found = np.array([quantity(Population(model, size, seed)) for seed in range(REPLICATES)])
        with np.errstate(invalid="ignore", divide="ignore"):
            value, distance = found.mean(axis=0)
            scatter = STANDARD_ERRORS * found[:, 0].std(axis=0, ddof=1) / np.sqrt(REPLICATES)
            error = scatter + np.abs(value - (value if previous is None else previous)) + ROUNDING * np.abs(value)
            if previous is not None and np.median(error / (1 if in_logarithms else np.abs(value))) <= TOLERANCE:
                break
        previous = value
    return value, np.where(np.isnan(error), np.inf, error), distance


def bounded_mean(value: FloatArray, error: FloatArray, distance: FloatArray) -> Bounded:
    """A result of `replicated` with its whole error, unless the rule's own is too large to be trusted."""
    if not np.max(error) <= UNRESOLVED * np.max(np.abs(value)):
        raise HypertempoError(
            f"The mean of this kernel cannot be bounded: it is {np.max(value):.3g} with an error of "
            f"{np.max(error):.2g}. It may be infinite. Measure sim.simulate(model), which takes any kernel."
        )
    return value, error + distance
