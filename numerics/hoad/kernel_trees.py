"""A hidden-variable model as a branching process.

A member's types are the factors of a separable kernel, and for any other the nodes of a quadrature rule.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import Polynomial

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.kernel_rules import fine_rules, small_rules
from hypertempo.numerics.hoad.kernel_values import Kernel
from hypertempo.numerics.hoad.law_rules import atom_count
from hypertempo.numerics.hoad.node_counts import PoissonNodes
from hypertempo.numerics.hoad.populations import Population
from hypertempo.numerics.hoad.refinement import UNRESOLVED
from hypertempo.numerics.hoad.static_degrees import sums_of
from hypertempo.numerics.hoad.trees import Tree
from hypertempo.theory.hoad.averages import average
from hypertempo.theory.hoad.factors import Factors, separated

DENSE = 0.1  # how many other groups two members of a group may share, on average
TABLE_ENTRIES, TABLE_ROWS = 2.2e6, 520  # of the largest table of a kernel
TINY = 1e-300


class KernelTree(Tree):
    """Nodes whose numbers of groups are Poisson.

    A node's mean number of groups with other members of the types b, c, ... is the sum over a of
    ``factors[a, node] * table[a, b, c, ...]``. There is one flat table for each order.
    """

    def __init__(self, weights: FloatArray, factors: FloatArray, tables: dict[int, FloatArray], compared: int) -> None:
        super().__init__([PoissonNodes(list(range(len(factors))), weights, factors)])
        self.by_order, self.compared = tables, compared
        self.terms += self.types ** max(tables)
        # 1 - (1 - x1)(1 - x2)... = x1 + (1 - x1) x2 + ..., and the j-th term needs the tables summed down to order j.
        self.tables: list[Any] = [
            sum(table.reshape(self.types ** (j + 1), -1).sum(axis=1) for m, table in tables.items() if m >= j)
            for j in range(max(tables), 0, -1)
        ]

    def groups(self, x: Any) -> Any:
        first, *others = (table.reshape(-1, self.types) for table in self.tables)
        total = _times(first, x.T)
        for table in others:
            total = _times(table, x.T) + np.einsum("ijk,kj->ik", total.reshape(len(table), self.types, -1), 1 - x)
        return total.T

    def group_slopes(self, x: FloatArray) -> FloatArray:
        """By symmetry, each of a group's m other members adds as much as the first."""
        pairs = np.zeros(self.types**2)
        for m, table in self.by_order.items():
            for _ in range(m - 1):
                table = table.reshape(-1, self.types) @ (1 - x[0])
            pairs += m * table
        return pairs.reshape(self.types, -1)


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
            return _separable_trees(model, found, np.array(moments, float))
    return _tabulated_trees(model)


def _require_sparse(model: HiddenVariables) -> None:
    """Two nodes that share several groups close a short loop, which a tree cannot have."""
    nodes = Population(model)
    nodes.checked_excess()
    shared = nodes.pairs(nodes.values, factors={m: m / (float(model.size) - 1) for m in model.orders})
    once, twice = (nodes.weights @ x @ nodes.weights for x in (shared, shared * np.minimum(shared, 1)))
    if twice > DENSE * once:
        raise HypertempoError(
            f"This kernel is dense: two linked nodes have a chance of {twice / once:.2g} of a given further link, "
            f"and above {DENSE} the hypergraph is not locally tree-like. Measure sim.simulate(model)."
        )


def _separable_trees(model: HiddenVariables, found: Factors, moments: FloatArray) -> Iterator[Tree]:
    types = len(found.functions)
    tables = {m: np.zeros(types ** (m + 1)) for m in model.orders}
    for members, coefficient in found.terms.items():
        position = sum(a * types**i for i, a in enumerate(reversed(members)))
        tables[len(members) - 1][position] = float(coefficient)
    for nodes, weights, compared in fine_rules(model):
        factors = np.array([vectorised(f, model.variable)(nodes) for f in found.functions], float)
        tree = KernelTree(weights, factors, tables, compared)
        summed = np.array([factors @ weights, factors**2 @ weights])
        gaps = np.abs(1 - np.divide(summed, moments, out=np.ones(moments.shape), where=moments != 0))
        tree.moment_errors = tuple(2 * gaps.max(axis=1) + relative_error(model))
        yield tree


def _tabulated_trees(model: HiddenVariables) -> Iterator[Tree]:
    """Nyström's method. Each row is scaled to the node's expected degree, from a finer quadrature."""
    largest = min(TABLE_ROWS, TABLE_ENTRIES ** (1 / (max(model.orders) + 1)))
    if atom_count(model.law) <= largest:
        nodes, weights = model.law.atoms
        exact = {part.order: _table(part, nodes, weights).ravel() for part in model.parts}
        yield KernelTree(weights, np.eye(len(nodes)), exact, compared=0)
        return
    sums = [sums_of(part) for part in model.parts]
    moments, errors = np.stack([each.mean_of(Polynomial.basis(1), Polynomial.basis(2)) for each in sums], axis=1)
    totals = moments.sum(axis=0).clip(min=TINY)
    for nodes, weights in small_rules(model, largest):
        tables = [_table(part, nodes, weights) for part in model.parts]
        summed = np.array([table.sum(axis=1) for table in tables])
        degrees = np.array([each.rough_degrees(nodes) for each in sums])
        if np.sum(np.abs(summed - degrees) @ weights) > UNRESOLVED * totals[0]:
            continue  # the rule is too coarse to see who links to whom
        degrees *= summed > TINY
        scales = degrees / summed.clip(min=TINY)
        scaled = {m: (x * scale[:, None]).ravel() for m, x, scale in zip(model.orders, tables, scales, strict=True)}
        gaps = np.abs(np.transpose([degrees @ weights, degrees**2 @ weights]) - moments)
        tree = KernelTree(weights, np.eye(len(nodes)), scaled, compared=3)
        tree.moment_errors = tuple((gaps + errors).sum(axis=0) / totals)
        tree.tolerance = 1e-9 + 3 * np.max(errors.sum(axis=0) / totals)
        yield tree


def _table(part: HiddenVariables, nodes: FloatArray, weights: FloatArray) -> FloatArray:
    """A row for each node: its mean number of groups with each choice of the other members."""
    kernel = Kernel(part)
    members = [nodes.reshape(len(nodes), *[1] * i, *nodes.shape[1:]) for i in range(part.order, -1, -1)]
    table = kernel.candidates * kernel.probability(None, *members)[0]
    for i in range(part.order):
        table = table * weights.reshape(-1, *[1] * i)
    return table.reshape(len(nodes), -1)
