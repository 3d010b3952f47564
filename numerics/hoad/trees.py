"""The components of a locally tree-like hypergraph, from the branching process that explores one.

The equations are those of the manual, Components: derivation. They are written in x = 1 - v, the chance that a member
of each type leads to the giant component, so that no digits are lost near the threshold.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.components import Kept
from hypertempo.core.limits import check_memory, check_time
from hypertempo.numerics.hoad.node_counts import CountedNodes, PoissonNodes
from hypertempo.numerics.hoad.refinement import UNRESOLVED, Bounded, chunks, converged, unbounded

RESIDUAL = 1e-14  # relative, of a fixed point
LAST_STEP = 1e-9  # relative; Newton's method leaves its square
NEGLIGIBLE = 1e-100
NEWTON_STEPS = 300
SAFETY = 3  # on the difference from coarser rules
SECONDS_PER_TERM = 5e-8


class Tree(ABC):
    """A branching process with finitely many types of member, and one kind of group for each.

    Attributes
    ----------
    blocks : list
        The independent parts of a node, each with its counts of some kinds of group.
    cases : int
        How many processes are solved side by side, such as a HOAD model at several times. x has a row for each.
    compared, tolerance
        How many coarser rules the error is taken from (0 for exact sums), and the error at which no finer one is tried.
    residual : float
        The relative accuracy of `leads`.
    moment_errors : (float, float)
        How far the first and second moments of the degree may be from the model's, relatively.
    """

    cases = compared = 1
    tolerance, residual = 1e-10, RESIDUAL
    moment_errors = (0.0, 0.0)

    def __init__(self, blocks: Sequence[PoissonNodes | CountedNodes]) -> None:
        self.blocks, self.terms = blocks, sum(block.terms for block in blocks)
        self.types = sum(len(block.kinds) for block in blocks)
        # To a block, a node that was reached by another block's kind of group is a uniformly chosen one.
        self._columns = np.zeros((len(blocks), 1 + self.types), int)
        for columns, block in zip(self._columns, blocks, strict=True):
            columns[1:][block.kinds] = 1 + np.arange(len(block.kinds))

    @abstractmethod
    def groups(self, x: Any) -> Any:
        """The chance that a group of each kind leads on. For a Poisson count it may carry a factor of the mean."""

    def group_slopes(self, x: FloatArray) -> FloatArray:
        """The Jacobian of `groups`, by a complex step."""
        step = NEGLIGIBLE**1.5
        return np.moveaxis(self.groups(x + 1j * step * np.eye(self.types)[:, None]).imag / step, 0, -1)

    def leads(self, x: Any, keep_groups: Any) -> Any:
        """The chance that a node's further groups lead on: for a uniformly chosen node, and then for each type."""
        chances, total = keep_groups * self.groups(x), 0
        for columns, block in zip(self._columns, self.blocks, strict=True):
            total = either(total, block.leads(chances[:, block.kinds])[:, columns])
        return total

    def linearised(self, x: FloatArray, keep_groups: Any) -> tuple[FloatArray, FloatArray]:
        """`leads` and its Jacobian, by the product rule over the blocks and the chain rule through `groups`."""
        chances = keep_groups * self.groups(x)
        total, slopes = np.zeros((len(x), 1 + self.types)), np.zeros((len(x), 1 + self.types, self.types))
        for columns, block in zip(self._columns, self.blocks, strict=True):
            leads, own_slopes = (found[:, columns] for found in block.linearised(chances[:, block.kinds]))
            slopes *= 1 - leads[..., None]
            slopes[..., block.kinds] = (1 - total[..., None]) * own_slopes
            total = either(total, leads)
        return total, np.reshape(keep_groups, (-1, 1, 1)) * slopes @ self.group_slopes(x)

    def branching_matrix(self) -> FloatArray:
        return self.linearised(np.zeros((self.cases, self.types)), 1)[1][:, 1:]


def either(one: Any, other: Any) -> Any:
    """The chance of at least one of two independent events."""
    return one + other * (1 - one)


class Solver:
    """Solves trees after a random removal. Each solution `x` is the first guess for the next tree."""

    def __init__(self, kept: Kept) -> None:
        self.q, self.g = kept
        self.x = np.zeros((0, 0))

    def estimate(self, quantity: Callable[[Tree, Any], Bounded], trees: Iterator[Tree]) -> Bounded:
        """`quantity` on ever finer `trees`, with its error. The finest one that was needed stays as `tree`.

        An error in the process itself acts as one in the number of groups. So its effect is found by solving again with
        that many more and fewer of them, which also holds at the threshold, where no derivative does.
        """
        first = next(trees, None)
        if first is None:
            raise unbounded("no rule that fits in memory resolves the kernel")
        rounding = np.zeros(0)

        def results() -> Iterator[FloatArray]:
            nonlocal rounding
            for tree in chain([first], trees):
                self.tree = tree
                ratios = self.q * self.g * np.abs(np.linalg.eigvals(tree.branching_matrix())).max(axis=1)
                # Far above the threshold the second moment matters little, and the values show its error.
                gaps = np.where(ratios < 2, max(tree.moment_errors), tree.moment_errors[0])
                value, rounding = quantity(tree, self.g)
                yield np.array(np.broadcast_arrays(value, np.minimum(ratios, 2), gaps))

        found = converged(results(), first.tolerance, first.tolerance, first.compared, limit=np.inf)
        (value, _, gaps), (spread, shift, _) = found
        drift = (gaps + SAFETY * shift + 10 * first.residual)[: first.cases, None]  # a case may have many values
        if not drift.max() <= UNRESOLVED:
            raise unbounded("the rule is unsure of the number of groups")
        nearby = np.array([quantity(self.tree, self.g * factor)[0] for factor in (1 - drift, 1 + drift)])
        return value, rounding + SAFETY * spread + np.abs(nearby - value).max(axis=0)

    def fixed_point(self, tree: Tree, g: Any) -> FloatArray:
        """The greatest solution of x = q * leads(x), by Newton's method.

        As `leads` is concave, it converges from any point at which the process is subcritical, and from x = q.
        """
        shape = tree.cases, tree.types
        x = self.x if self.x.shape == shape else np.zeros(shape)
        for count in range(NEWTON_STEPS):
            leads, slopes = (self.q * found[:, 1:] for found in tree.linearised(x, g))
            if count == 0:
                progeny = _over_generations(slopes, np.ones(shape))  # at least 1 if its series converges
                if (supercritical := (progeny < 0.5).any(axis=1, keepdims=True)).any():
                    x = np.where(supercritical, self.q, x)
                    continue
            scale = x + 1e-10 * x.max(axis=1, keepdims=True)
            unsolved = (np.abs(leads - x) > tree.residual * scale).any(axis=1, keepdims=True)
            step = _over_generations(slopes, leads - x) * unsolved
            x = (x + step).clip(0, self.q)
            x[x.max(axis=1) < NEGLIGIBLE] = 0
            if (np.abs(step) <= LAST_STEP * scale).all():
                self.x = x
                return x
        raise unbounded("its equations do not converge")

    def giant(self, tree: Tree, g: Any) -> Bounded:
        """S, as a share of all nodes."""
        share = self.q * tree.leads(self.fixed_point(tree, g), g)[:, 0]
        return share.clip(0, self.q), 10 * tree.residual * share

    def mean_size(self, tree: Tree, g: Any) -> Bounded:
        """H'(1) / H(1), where H generates the size of a kept node's finite component."""
        leads, slopes = tree.linearised(self.fixed_point(tree, g), g)
        outside = np.maximum(1 - leads[:, :1], tree.residual)
        members = self.q * slopes[:, 0] / outside  # of each type, beside a node outside the giant component
        others = np.abs(np.sum(members * _over_generations(self.q * slopes[:, 1:], 1 - leads[:, 1:]), axis=1))
        return 1 + others, tree.residual * (1 + 10 * np.abs(members).sum(axis=1) + others / outside[:, 0])

    def size_shares(self, sizes: IntArray, tree: Tree, g: Any) -> Bounded:
        """The coefficients of q H(z), by Cauchy's formula on a circle inside the unit disc, as a Fourier transform."""
        largest, rounding = int(sizes.max()), 10 * RESIDUAL
        points = 6 * largest + 10
        what, remedy = f"The distribution of sizes up to {largest:,}", "Ask for smaller sizes."
        steps = 2.0 * min(largest, 60) * points  # with those of the other rules and of the error
        check_time(steps * tree.terms * SECONDS_PER_TERM, what, remedy)
        check_memory(64 * points, what, remedy)
        radius = rounding ** (1 / points)  # so the coefficients that wrap round add at most that
        circle = radius * np.exp(-2j * np.pi * np.arange(points // 2 + 1) / points)
        generated = np.empty(len(circle), complex)
        for chunk in chunks(len(circle), 1 + tree.terms // 16):
            moving = np.arange(len(circle))[chunk]
            x = np.full((len(moving), tree.types), self.q, complex)
            for _ in range(largest):  # each step settles one more coefficient
                finite = circle[moving, None] * (1 - tree.leads(x, g))
                generated[moving], following = self.q * finite[:, 0], self.q * (1 - finite[:, 1:])
                unsettled = np.abs(following - x).max(axis=1) > tree.residual / 4
                x, moving = following[unsettled], moving[unsettled]
                if not len(moving):
                    break
        scale = radius ** -sizes.astype(float)
        shares = scale * np.fft.irfft(generated, points)[sizes]
        return shares.clip(min=0), 10 * tree.residual * (1 + scale)


def _over_generations(matrices: FloatArray, vectors: FloatArray) -> Any:
    """``(1 - matrix)**-1 @ vector`` for each case. The shift is within the error, and keeps a critical one solvable."""
    return np.linalg.solve((1 + RESIDUAL / 20) * np.eye(vectors.shape[1]) - matrices, vectors[..., None])[..., 0]
