"""The components of a locally tree-like hypergraph, from the branching process that explores one.

Everything is written in x, the chance that a member of each type leads to the giant component, and not in 1 - x,
so that no digits are lost near the threshold.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.components import Kept
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory, check_time
from hypertempo.numerics.hoad.curves import Bounded

RESIDUAL = 1e-14  # relative, of a fixed point
ROUNDING = 10 * RESIDUAL
NEGLIGIBLE = 1e-100
NEWTON_STEPS = 300
LEVELS = range(4)  # of the rule for a smooth mean
SAFETY = 3  # on the difference from coarser rules
UNRESOLVED = 0.2  # a relative error in the number of groups that is no longer a bound
SECONDS_PER_TERM = 5e-8
TERMS_AT_ONCE = 2**20


class Tree(ABC):
    """A branching process with finitely many types.

    Attributes
    ----------
    types, terms : int
        The length of x, and the number of terms that one value of `reach` holds in memory.
    compared : int
        How many coarser rules its error is taken from: 0 if its sums are exact.
    tolerance : float
        The error at which no finer rule is tried.
    moment_errors : (float, float)
        How far its first and second moments of the degree may be from the model's, relatively.
    """

    types: int
    terms: int
    compared = 0
    tolerance = 1e-10
    moment_errors = (0.0, 0.0)

    @abstractmethod
    def reach(self, x: Any, keep_groups: float) -> Any:
        """The chance that a node's further groups lead on, for each column of `x`, which may be complex.

        Row 0 is for a uniformly chosen node, and the others for a member of each type.
        """

    def slopes(self, x: FloatArray, keep_groups: float) -> FloatArray:
        """The Jacobian of `reach`, by a complex step."""
        step = NEGLIGIBLE**1.5
        return self.reach(x[:, None] + 1j * step * np.eye(self.types), keep_groups).imag / step

    @cached_property
    def ratio(self) -> float:
        """The branching ratio when nothing is removed."""
        return float(np.abs(np.linalg.eigvals(self.slopes(np.zeros(self.types), 1)[1:])).max())


def moment_gaps(summed: Any, exact: Any) -> FloatArray:
    """The `moment_errors` of a rule. Each argument has a row of first moments and one of second moments."""
    exact = np.array(exact, float)
    return 2 * np.abs(1 - np.divide(summed, exact, out=np.ones(exact.shape), where=exact != 0)).max(axis=1)


Quantity = Callable[[Tree, Kept], Bounded]


def settled(quantity: Quantity, trees: Iterable[Tree], kept: Kept) -> Bounded:
    """`quantity` on ever finer `trees`, with its error.

    An error in the process itself acts as one in the number of groups. So its effect is found by solving again with
    that many more and fewer of them, which also holds at the threshold, where no derivative does.
    """
    values, ratios = [], []
    for tree in trees:
        value, rounding = quantity(tree, kept)
        values.append(value)
        ratios.append(min(kept.nodes * kept.groups * tree.ratio, 2))  # further up, the values show its error
        spread, shift = (np.ptp(each[-1 - tree.compared :], axis=0) for each in (values, ratios))
        drift = max(tree.moment_errors[: 1 + (ratios[-1] < 2)]) + SAFETY * shift + ROUNDING
        if len(values) > tree.compared and max(drift, np.max(spread / np.maximum(value, 1))) <= tree.tolerance:
            break
    if not values or len(values) <= tree.compared or not drift <= UNRESOLVED:
        raise unbounded()
    nearby = [quantity(tree, kept._replace(groups=kept.groups * (1 + x)))[0] for x in (-drift, drift)]
    error = rounding + SAFETY * spread + np.abs(np.subtract(nearby, value)).max(axis=0)
    if quantity is giant:
        _require_one_giant(tree, kept, float(error))
    return value, error


def unbounded() -> HypertempoError:
    return HypertempoError(
        "The components of this model cannot be bounded: a kernel may be too narrow or too steep for its order, "
        "or a tail too heavy. Measure sim.simulate(model), which takes any model."
    )


def fixed_point(tree: Tree, kept: Kept) -> FloatArray:
    """The greatest solution of x = q * reach(x). Newton's method falls to it from above, as `reach` is concave."""
    q, x = kept.nodes, np.full(tree.types, kept.nodes)
    for _ in range(NEWTON_STEPS):
        residual = q * tree.reach(x[:, None], kept.groups)[1:, 0] - x
        if (np.abs(residual) <= RESIDUAL * (x + 1e-10 * x.max())).all():
            return x
        x = (x + _summed_over_generations(q * tree.slopes(x, kept.groups)[1:], residual)).clip(min=0)
        if x.max() < NEGLIGIBLE:
            return 0 * x
    raise unbounded()


def _summed_over_generations(matrix: FloatArray, vector: FloatArray) -> Any:
    """``(1 - matrix)**-1 @ vector``. The shift is within the error, and keeps a critical process solvable."""
    return np.linalg.solve((1 + RESIDUAL / 20) * np.eye(len(vector)) - matrix, vector)


def giant(tree: Tree, kept: Kept) -> Bounded:
    """S, as a share of all nodes."""
    share = kept.nodes * tree.reach(fixed_point(tree, kept)[:, None], kept.groups)[0, 0]
    return share.clip(0, kept.nodes), ROUNDING * share


def _require_one_giant(tree: Tree, kept: Kept, error: float) -> None:
    """S counts every giant component, so it is the largest one's share only if there is no other."""
    x = fixed_point(tree, kept)
    count, labels = connected_components(tree.slopes(np.zeros(tree.types), 1)[1:] > 0, directed=False)
    shares = kept.nodes * tree.reach(x[:, None] * (labels[:, None] == np.arange(count)), kept.groups)[0]
    if shares.sum() - shares.max() > error:
        raise HypertempoError(
            "The nodes fall into classes that this kernel joins never, or too narrowly to resolve, and several have "
            "a giant component. Take each class as a model of its own, or measure sim.simulate(model)."
        )
    if error > UNRESOLVED:
        raise unbounded()


def mean_size(tree: Tree, kept: Kept) -> Bounded:
    """H'(1) / H(1), where H generates the size of a kept node's finite component."""
    x = fixed_point(tree, kept)
    finite, slopes = 1 - tree.reach(x[:, None], kept.groups)[:, 0], kept.nodes * tree.slopes(x, kept.groups)
    if finite[0] < ROUNDING:
        raise HypertempoError("All but under 1e-13 of the nodes are in the giant component, so this mean has no value.")
    size = 1 + slopes[0] @ _summed_over_generations(slopes[1:], finite[1:]) / finite[0]
    return abs(size), abs(size) * RESIDUAL / finite[0]


def size_shares(sizes: IntArray, tree: Tree, kept: Kept) -> Bounded:
    """The coefficients of q H(z), by Cauchy's formula on a circle inside the unit disc, as a Fourier transform."""
    largest, q = int(sizes.max()), kept.nodes
    points = 6 * largest + 10
    what, remedy = f"The distribution of sizes up to {largest:,}", "Ask for smaller sizes."
    steps = 2.0 * min(largest, 60) * points  # with those of the other rules and of the error
    check_time(steps * tree.terms * SECONDS_PER_TERM, what, remedy)
    check_memory(64 * points, what, remedy)
    radius = ROUNDING ** (1 / points)  # so the coefficients that wrap round add at most ROUNDING
    circle = radius * np.exp(-2j * np.pi * np.arange(points // 2 + 1) / points)
    generated = np.empty(len(circle), complex)
    for moving in np.array_split(np.arange(len(circle)), min(len(circle), 1 + points * tree.terms // TERMS_AT_ONCE)):
        x = np.full((tree.types, len(moving)), q, complex)
        for _ in range(largest):  # each step settles one more coefficient
            finite = circle[moving] * (1 - tree.reach(x, kept.groups))
            generated[moving], following = q * finite[0], q * (1 - finite[1:])
            unsettled = np.abs(following - x).max(axis=0) > RESIDUAL / 4
            x, moving = following[:, unsettled], moving[unsettled]
            if not len(moving):
                break
    scale = radius ** -sizes.astype(float)
    return (scale * np.fft.irfft(generated, points)[sizes]).clip(min=0), ROUNDING * (1 + scale)
