"""How far the degrees of a HOAD model on its own n nodes are from those of large N: twice the first order in 1 / n.

A node's firings do not depend on n, but the count of links that it is picked for does. Its mean *shifts*, as a node
cannot pick itself or a member twice, and its *variance* changes with that of the others' firings and attractiveness.
"""

import math
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import Law
from hypertempo.core.laws import PerNode
from hypertempo.theory.hoad.branching import Branching


class FiringSize:
    """The distances of a model with the given branching `process`. Without one they are 0, as for large N."""

    def __init__(self, model: Hoad, process: Branching | None) -> None:
        self.model, self.is_large = model, process is None
        self.variance = self.per_firing = self.per_attractiveness = 0.0  # the variance is relative to the mean squared
        if process is None:
            return
        fired = {m: float(r) for m, r in process.fired.items()}
        self.order, self.others, self.square = max(fired), float(model.size) - 1, float(process.member)
        self.fired, self.picked = sum(fired.values()), sum(m * r for m, r in fired.items())
        deviation = 0.0  # the orders' standard deviations add up at worst
        for m, r in fired.items():
            law, variance = model.law_of(m), abs(float(process.pairs[m, m]) / r**2 - 1) + self.square - 1
            if isinstance(law, PerNode) and law.support[0] != law.support[1]:  # the others' mean is not that of all
                self.per_firing = self.order / self.others
                variance += float(law.moment(2) / law.moment(1) ** 2 - 1)
            deviation += m * r * math.sqrt(abs(variance))
        self.variance = (deviation / self.picked) ** 2 / self.others
        if not model.picks_uniformly:
            self.per_attractiveness = (self.order + 1) / (self.others + 1 - self.order)

    def shift(self, started: Any, b: Any) -> Any:
        """In the mean count of a node that starts so many links, and has the attractiveness `b`."""
        if self.is_large:
            return 0.0
        from_others = self.per_firing * (started + self.fired)
        return 2 * b * (from_others + self.picked * self.per_attractiveness * (b + self.square))

    def _shift_at(self, k: Any, b: Law) -> tuple[Any, Any]:
        """`shift` and the mean count, for the nodes of degree k."""
        own = np.clip(1 + k / self.picked, float(b.support[0]), float(b.support[1]))
        return self.shift(k, own), own * self.picked

    def of_chances(self, k: FloatArray, ratio: FloatArray, b: Law) -> Any:
        """In log P(k), which the first and the second difference of P move. `ratio` is P(k - 1) / P(k)."""
        if self.is_large:
            return 0.0
        slope = np.abs(ratio - 1) + 1 / np.sqrt(k + 1)
        shift, mean = self._shift_at(k, b)
        return shift * slope + self.variance * (mean * slope) ** 2

    def of_moment(self, power: int) -> float:
        """Relative to the moment. The mean degree is exact."""
        if self.is_large or power < 2:
            return 0.0
        hubs = self.per_attractiveness and float(self.model.attractiveness.moment(power + 1)) ** (1 / power)
        shifts = self.per_firing + self.per_attractiveness * (hubs + self.square)
        return math.expm1(min(power * (power - 1) * self.variance, 700)) + power * (power - 1) * shifts

    def of_neighbours(self, k: Any, value: Any) -> Any:
        """In the degree of a neighbour, whose links with the node are more or fewer than chance has them."""
        if self.is_large:
            return 0.0
        shift, mean = self._shift_at(k, self.model.attractiveness)
        return 2 * self.order * self.square * (k + value) / self.others + value * (2 * self.variance + shift / mean)
