"""The nodes of a HOAD model as weighted values, and the branching process that their firings make."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import PerNode
from hypertempo.core.time_change import elapsed
from hypertempo.numerics.hoad.firing_counts import INVERSION_ERROR, Counts, counts_of
from hypertempo.numerics.hoad.quadrature import LEVELS, axis_of, converged, rule
from hypertempo.theory.hoad.branching import Branching

RENEWAL_LEVELS = 4


class Block(NamedTuple):
    """Variables that are independent of all others: one law, or all per-node arrays."""

    weights: FloatArray
    activities: dict[int, FloatArray]
    attractiveness: FloatArray | None


class FiringNodes:
    """A higher `level` resolves laws and renewals more finely. If `merged`, nodes of equal values count once."""

    def __init__(self, model: Hoad, level: int, merged: bool = False) -> None:
        self.model, self.level = model, level
        self.means = {m: float(law.moment(1)) for m, law in model.laws.items()}
        self.laws = {m: law for m, law in model.laws.items() if self.means[m]}
        variables: dict[int, Law] = self.laws | ({} if model.picks_uniformly else {0: model.attractiveness})
        arrays = {key: law.values for key, law in variables.items() if isinstance(law, PerNode)}
        arrays = arrays if len(arrays) > 1 else {}
        self.is_exact = len(arrays) == len(variables) and not model.clock.waits
        parts = []
        for key in sorted(variables.keys() - arrays.keys()):
            values, weights = rule(axis_of(variables[key]), level)
            if model.clock.waits:  # each octave of activities has its cost
                kept = (weights > 1e-16) | (weights * values**2 > 1e-16 * (weights @ values**2))
                values, weights = values[kept], weights[kept]
            parts.append((weights, {key: values}))
        if arrays:
            columns = np.array(list(arrays.values()))
            repeats: Any = np.ones(columns.shape[1])
            if merged or model.clock.waits:
                columns, repeats = np.unique(columns, axis=1, return_counts=True)
            parts.append((repeats / repeats.sum(), dict(zip(arrays, columns, strict=True))))
        self.blocks = [Block(weights, {m: x[m] for m in x if m}, x.get(0)) for weights, x in parts]

    def counts(self, t: float) -> dict[int, Counts]:
        """The law of each order's firings, at each value of its block."""
        activities = {m: a for block in self.blocks for m, a in block.activities.items()}
        return {m: counts_of(self.model.clock, a, t, self.level) for m, a in activities.items()}

    def beyond(self, block: Block, order: int, power: int) -> float:
        """What a heavy tail holds of a moment beyond the last value. The order 0 stands for attractiveness."""
        law, values = (self.laws[order], block.activities[order]) if order else (self.model.attractiveness, block[2])
        if law.support[1].is_finite or values is None:
            return 0.0
        moment = float(law.moment(power))
        lost = moment - float(block.weights @ values**power)
        return lost if lost > (1e-12 + law.moment_error) * moment or moment == math.inf else 0.0

    def mean(self, counts: dict[int, Counts], t: float, powers: dict[int, int]) -> float:
        """The mean product of a factorial power of each order's firings, and under the key 0 a power of b."""
        found = 1.0
        for block in self.blocks:
            own = {m: powers[m] for m in block.activities if powers.get(m)}
            terms = math.prod((counts[m].derivative(power) for m, power in own.items()), start=block.weights)
            tail = sum(t**power * self.beyond(block, m, power) for m, power in own.items())
            if block.attractiveness is not None and powers.get(0):
                terms, tail = terms * block.attractiveness ** powers[0], tail + self.beyond(block, 0, powers[0])
            found *= float(terms.sum()) + tail
        return found

    def process(self, t: float) -> Branching:
        counts = self.counts(t)
        return branching_of(list(self.laws), lambda powers: self.mean(counts, t, powers))


def branching_of(orders: list[int], mean: Callable[[dict[int, int]], float]) -> Branching:
    """From a function like `FiringNodes.mean`."""
    fired = {m: r for m in orders if (r := mean({m: 1})) > 0}
    pairs = {(i, j): mean({i: 2} if i == j else {i: 1, j: 1}) for i, j in product(fired, fired)}
    return Branching(fired, {m: mean({m: 1, 0: 1}) / r for m, r in fired.items()}, mean({0: 2}), pairs)


def refined(model: Hoad, quantity: Callable[[FiringNodes], Any]) -> tuple[Any, Any]:
    """`quantity` and its error, from ever finer nodes."""

    def levels() -> Iterator[FloatArray]:
        for level in LEVELS:
            nodes = FiringNodes(model, level)
            yield (values := np.asarray(quantity(nodes), float))
            if nodes.is_exact:  # a finer level would be the same sum
                yield values
                return

    return settled(levels()) if model.clock.waits else converged(levels())


def settled(levels: Iterator[FloatArray]) -> tuple[Any, Any]:
    """`converged` for inverted transforms, which have an absolute error, and converge slowly near a kink."""
    value, changes = next(levels), []
    for _ in range(RENEWAL_LEVELS - 1):
        previous, value = value, next(levels)
        finite = np.where(np.isfinite(value), value, 0)
        changes.append(np.where(value == previous, 0, np.abs(finite - previous)))
        floor = INVERSION_ERROR * (1 + np.abs(finite))
        if (changes[-1] <= 100 * floor).all():
            return value, 2 * changes[-1] + floor
    error = 2 * np.max(changes[-2:], axis=0) + floor  # one change can be small by chance
    if not np.isfinite(error).all():
        raise HypertempoError("The counts of this clock do not settle, so they have no error. Simulate instead.")
    return value, error


def steady(model: Hoad, t: Any) -> tuple[Hoad, Any]:
    """The model without its rhythm, and the times on the nodes' clocks."""
    if model.rhythm is None:
        return model, t
    times = np.array([elapsed(model.rhythm, float(each)) for each in np.ravel(t)])
    return model.at(rhythm=None), times if np.ndim(t) else times.item()
