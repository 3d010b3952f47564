"""A hidden-variable model as a branching process.

A member's types are the factors of a separable kernel, and for any other the nodes of a quadrature rule.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.kernel_rules import fine_rules, small_rules
from hypertempo.numerics.hoad.kernel_sums import KernelSums
from hypertempo.numerics.hoad.law_rules import atom_count
from hypertempo.numerics.hoad.pair_kernel import PairKernel
from hypertempo.numerics.hoad.populations import SIZES, Population, replicated
from hypertempo.numerics.hoad.trees import UNRESOLVED, Tree, moment_gaps
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.factors import Factors, separated

DENSE = 0.1  # how many other groups two members of a group may share, on average
TABLE_ENTRIES, TABLE_ROWS = 2.2e6, 520  # of the largest table of a kernel
TINY = 1e-300


class KernelTree(Tree):
    """Nodes whose numbers of groups are Poisson.

    A node's mean number of groups with other members of the types b, c, ... is the sum over a of
    ``factors[node, a] * table[a, b, c, ...]``. There is one flat table for each order.
    """

    def __init__(self, weights: FloatArray, factors: FloatArray, tables: dict[int, FloatArray]) -> None:
        self.factors, self.types = factors, factors.shape[1]
        self.terms = len(weights) + self.types ** max(tables)
        biased = factors.T * weights
        self.chances = np.vstack((weights, biased / biased.sum(axis=1, keepdims=True)))
        # 1 - (1 - x1)(1 - x2)... = x1 + (1 - x1) x2 + ..., and the j-th term needs the tables summed down to order j.
        self.tables: list[Any] = [
            sum(table.reshape(self.types ** (j + 1), -1).sum(axis=1) for m, table in tables.items() if m >= j)
            for j in range(max(tables), 0, -1)
        ]
        self.by_order = tables

    def _leading_groups(self, x: Any) -> Any:
        """For each node, the mean number of its groups that lead on."""
        first, *others = (table.reshape(-1, self.types) for table in self.tables)
        total = _times(first, x)
        for table in others:
            total = _times(table, x) + np.einsum("ijk,jk->ik", total.reshape(len(table), self.types, -1), 1 - x)
        return _times(self.factors, total)

    def reach(self, x: Any, keep_groups: float) -> Any:
        return _times(self.chances, -np.expm1(-keep_groups * self._leading_groups(x)))

    def slopes(self, x: FloatArray, keep_groups: float) -> FloatArray:
        pairs = np.zeros(self.types**2)
        for m, table in self.by_order.items():
            for _ in range(m - 1):
                table = table.reshape(-1, self.types) @ (1 - x)
            pairs += m * table
        finite = np.exp(-keep_groups * self._leading_groups(x[:, None]))
        return keep_groups * self.chances @ (finite * self.factors) @ pairs.reshape(self.types, -1)


def _times(matrix: FloatArray, x: Any) -> Any:
    """``matrix @ x``, without a complex copy of the matrix."""
    return (matrix @ np.ascontiguousarray(x).view(float)).view(x.dtype)


def kernel_trees(model: HiddenVariables) -> Iterator[Tree]:
    """Ever finer processes for a model with numbers for all its parameters."""
    found = separated(model)
    _require_sparse(model)
    if found and len(found.functions) ** (max(model.orders) + 1) <= TABLE_ENTRIES:
        moments = [found.means, [average(f**2, model.law, model.variable) for f in found.functions]]
        pieces = sp.Tuple(*found.functions, *found.terms.values())
        unsigned = [*pieces.atoms(sp.KroneckerDelta), *(x for x in pieces.free_symbols if x.is_nonnegative)]
        pieces = pieces.xreplace({x: sp.Dummy(positive=True) for x in unsigned})
        is_positive = all(x.is_nonnegative for x in pieces)  # or else terms would cancel
        if is_positive and not sp.Matrix(moments).has(sp.Integral):
            return _separable_trees(model, found, moments)
    return _tabulated_trees(model)


def _require_sparse(model: HiddenVariables) -> None:
    """Two nodes that share several groups close a short loop, which a tree cannot have."""
    nodes = Population(model, SIZES[0], 0)
    nodes.check_kernel()
    shared = nodes.pairs(nodes.values, factors={m: m / (float(model.size) - 1) for m in model.orders})
    once, twice = (nodes.weights @ x @ nodes.weights for x in (shared, shared * np.minimum(shared, 1)))
    if twice > DENSE * once:
        raise HypertempoError(
            f"This kernel is dense: two linked nodes have a chance of {twice / once:.2g} of a given further link, "
            f"and above {DENSE} the hypergraph is not locally tree-like. Measure sim.simulate(model)."
        )


def _separable_trees(model: HiddenVariables, found: Factors, moments: Any) -> Iterator[Tree]:
    types = len(found.functions)
    tables = {m: np.zeros(types ** (m + 1)) for m in model.orders}
    for members, coefficient in found.terms.items():
        position = sum(a * types**i for i, a in enumerate(reversed(members)))
        tables[len(members) - 1][position] = float(coefficient)
    for nodes, weights, compared in fine_rules(model):
        factors = np.column_stack([vectorised(f, model.variable)(nodes) for f in found.functions]).astype(float)
        tree = KernelTree(weights, factors, tables)
        gaps = moment_gaps([weights @ factors, weights @ factors**2], moments)
        tree.moment_errors = tuple(gaps + relative_error(model))
        tree.compared = compared
        yield tree


def _tabulated_trees(model: HiddenVariables) -> Iterator[Tree]:
    """Nystrom's method. Each row is scaled to the node's expected degree, from a finer quadrature."""
    largest = min(TABLE_ROWS, TABLE_ENTRIES ** (1 / (max(model.orders) + 1)))
    if atom_count(model.law) <= largest:
        nodes, weights = model.law.atoms
        yield KernelTree(weights, np.eye(len(nodes)), {x.order: _table(x, nodes, weights).ravel() for x in model.parts})
        return
    degrees_at, known = zip(*map(_expected_degrees, model.parts), strict=True)
    moments, errors = np.moveaxis(known, -1, 0)
    totals = moments.sum(axis=0).clip(min=TINY)
    for nodes, weights in small_rules(model, largest):
        tables = [_table(part, nodes, weights) for part in model.parts]
        summed, degrees = np.array([x.sum(axis=1) for x in tables]), np.array([at(nodes) for at in degrees_at])
        if np.sum(np.abs(summed - degrees) @ weights) > UNRESOLVED * totals[0]:
            continue  # the rule is too coarse to see who links to whom
        degrees *= summed > TINY
        scales = degrees / summed.clip(min=TINY)
        scaled = {m: (x * scale[:, None]).ravel() for m, x, scale in zip(model.orders, tables, scales, strict=True)}
        gaps = np.abs(np.transpose([degrees @ weights, degrees**2 @ weights]) - moments)
        tree = KernelTree(weights, np.eye(len(nodes)), scaled)
        tree.moment_errors = tuple((gaps + errors).sum(axis=0) / totals)
        tree.compared, tree.tolerance = 3, 1e-9 + 3 * np.max(errors.sum(axis=0) / totals)
        yield tree


def _expected_degrees(part: HiddenVariables) -> tuple[Callable[[FloatArray], FloatArray], Any]:
    """The expected degree at one order, and its first two moments with their errors."""
    if not part.law.names:  # integrated between the kernel's break points
        sums, k = KernelSums(part), sp.Symbol("k")
        return lambda nodes: sums.degree.at(sums.axis.coordinate(nodes))[0], [sums.mean_of(x, k) for x in (k, k**2)]

    def moments(partners: Population) -> list[FloatArray]:
        degrees = partners.pairs(partners.twin.values) @ partners.weights
        return [np.array([degrees, degrees**2]) @ partners.twin.weights, np.zeros(2)]

    finest = Population(part, SIZES[-1], 0)
    return lambda nodes: finest.pairs(nodes) @ finest.weights, np.transpose(replicated(part, moments)[:2])


def _table(part: HiddenVariables, nodes: FloatArray, weights: FloatArray) -> FloatArray:
    """A row for each node: its mean number of groups with each choice of the other members."""
    kernel = PairKernel(part)
    members = [nodes.reshape(len(nodes), *[1] * i, *nodes.shape[1:]) for i in range(part.order, -1, -1)]
    table = kernel.candidates * kernel.probability(None, *members)[0]
    for i in range(part.order):
        table = table * weights.reshape(-1, *[1] * i)
    return table.reshape(len(nodes), -1)
