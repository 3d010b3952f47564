"""The nodes of a HOAD model as weighted values, and the means of their firings.

A node's variables have keys: each order for its activity, and 0 for its attractiveness b.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.clocks import Clock
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import Constant, PerNode
from hypertempo.core.time_change import elapsed
from hypertempo.numerics.hoad.firing_counts import INVERSION_ERROR, Counts, PoissonCounts, counts_of
from hypertempo.numerics.hoad.law_rules import axis_of, rule
from hypertempo.numerics.hoad.refinement import LEVELS, TOLERANCE, Bounded, converged
from hypertempo.theory.hoad.branching import Branching

RENEWAL_LEVELS = 4

Laws = dict[int, Law]


class Block(NamedTuple):
    """Weighted values of variables that are independent of all others. `table` has a row for each of the `keys`."""

    keys: list[int]
    table: FloatArray
    weights: FloatArray

    @property
    def values(self) -> dict[int, FloatArray]:
        return dict(zip(self.keys, self.table, strict=True))


def node_variables(model: Hoad) -> Laws:
    """The law of each key, without the orders that never fire."""
    return {0: model.attractiveness} | {m: law for m, law in model.laws.items() if float(law.moment(1))}


def independent_parts(laws: Laws) -> list[Laws]:
    """Each law alone, and all per-node arrays together."""
    arrays: Laws = {key: law for key, law in laws.items() if isinstance(law, PerNode)}
    parts = [{key: law} for key, law in laws.items() if key not in arrays]
    return [*parts, arrays] if arrays else parts


def array_block(arrays: Laws) -> Block:
    """The distinct nodes of several per-node arrays."""
    table = np.array([law.values for law in arrays.values()])
    table = table[:, np.lexsort(table)]  # several times faster than np.unique along an axis
    starts = np.flatnonzero(np.append(True, np.diff(table).any(axis=0)))
    return Block(list(arrays), table.take(starts, axis=1), np.diff(starts, append=table.shape[1]) / table.shape[1])


class FiringNodes:
    """A higher `level` resolves laws and renewals more finely. Moments up to `power` include their whole tails."""

    def __init__(self, model: Hoad, level: int, power: int = 2) -> None:
        self.model, self.level, laws = model, level, node_variables(model)
        self.orders = [key for key in laws if key]
        self.finite_powers = {key: _highest_finite_moment(law, power) for key, law in laws.items()}
        parts = independent_parts(laws)
        self.blocks = [self._block(part) for part in parts]
        are_summed = (len(part) > 1 or isinstance(law, Constant) for part in parts for law in part.values())
        self.is_exact = all(are_summed) and not model.clock.waits

    def _block(self, part: Laws) -> Block:
        if len(part) > 1:
            return array_block(part)
        ((key, law),) = part.items()
        values, weights = rule(axis_of(law), self.level)
        if self.model.clock.waits:  # each octave of activities has its cost
            kept = (weights > 1e-16) | (weights * values**2 > 1e-16 * (weights @ values**2))
            values, weights = values[kept], weights[kept]
        if not law.support[1].is_finite:  # the last value stands for the part of a heavy tail that lies beyond it
            power = self.finite_powers[key]
            moment = float(law.moment(power))
            lost = moment - weights @ values**power
            if lost > (1e-12 + law.moment_error) * moment:
                weights[-1] += lost / values[-1] ** power
        return Block([key], values[None], weights)

    def counts(self, block: Block, t: Any) -> dict[int, Counts]:
        """The firings of each order by time `t`. Key 0 has a Poisson count of mean b, whose moments are powers of b."""
        clock = self.model.clock
        return {key: counts_of(clock, x, t, self.level) if key else PoissonCounts(x) for key, x in block.values.items()}

    def means(self, t: float) -> Callable[..., float]:
        """A function from keys to the factorial moment of their counts: (m, m, 0) gives ``<r * (r - 1) * b>``."""
        counts = [self.counts(block, t) for block in self.blocks]

        def mean(*keys: int) -> float:
            if any(keys.count(key) > self.finite_powers[key] for key in keys):
                return math.inf
            found = 1.0
            for block, own in zip(self.blocks, counts, strict=True):
                factors = (own[key].moment(keys.count(key)) for key in own if key in keys)
                found *= float(math.prod(factors, start=block.weights).sum())
            return found

        return mean

    def process(self, t: float) -> Branching:
        mean = self.means(t)
        fired = {m: r for m in self.orders if (r := mean(m)) > 0}
        pairs = {(i, j): mean(i, j) for i, j in product(fired, fired)}
        return Branching(fired, {m: mean(m, 0) / r for m, r in fired.items()}, mean(0, 0), pairs)


def _highest_finite_moment(law: Law, limit: int) -> int:
    if law.support[1].is_finite:
        return limit
    return next(power for power in range(limit, -1, -1) if float(law.moment(power)) < math.inf)


def converged_on(clock: Clock, results: Iterable[FloatArray]) -> Bounded:
    """`converged` for results that rest on a clock's counts. Renewals converge slowly near a kink in the waits."""
    if not clock.waits:
        return converged(results)
    value, spread = converged(islice(results, RENEWAL_LEVELS), atol=TOLERANCE, limit=math.inf)
    return value, 2 * spread + INVERSION_ERROR * (1 + np.nan_to_num(np.abs(value), posinf=0))


def over_nodes(model: Hoad, quantity: Callable[[FiringNodes], Any], power: int = 2) -> tuple[Any, Any]:
    """`quantity` and its error, from ever finer nodes."""
    return converged_on(model.clock, (np.array(quantity(FiringNodes(model, level, power)), float) for level in LEVELS))


def steady(model: Hoad, t: Any) -> tuple[Hoad, Any]:
    """The model without its rhythm, and the times on the nodes' clocks."""
    if model.rhythm is None:
        return model, t
    times = np.array([elapsed(model.rhythm, float(each)) for each in np.ravel(t)])
    return model.at(rhythm=None), times if np.ndim(t) else times.item()
