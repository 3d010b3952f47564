"""The giant component of a HOAD network and the finite ones beside it.

In `theory.giant_component_equations`, write y = -log(u) and H = exp(-b * z). The equation of u gives z from y, and
those of v then give z again, which leaves one equation in y. The finite components are those of a model that has
not percolated, whose nodes are weighted by their probability of lying outside the giant one.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.panels import ROUNDING
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.arguments import numbers, numeric_hoad, shaped
from hypertempo.numerics.hoad.closed_forms import relative_error
from hypertempo.numerics.hoad.firing_nodes import Block, FiringNodes, branching_of, refined, steady
from hypertempo.numerics.hoad.percolation import percolation_time
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.branching import Branching

LEAST, MOST = 1e-30, 700.0  # the range of y; outside it, S is 0 or 1 to within rounding


def giant_component(model: Hoad, *, t: Any, order: int | None = None) -> Estimate:
    """S, the share of nodes in the giant component at time `t` (one, or an array).

    Exact for large N: the solution of `theory.giant_component_equations`, and 0 up to the percolation time.
    By default all orders count, with the correlations of their activities.
    """
    model, times, above, inherited = _checked(model, t, order)
    value, error = np.zeros((2, len(times)))
    value[above], error[above] = _solved(model, times[above], Equations.giant)
    return shaped(t, value, error + inherited * above, "fixed point")


def mean_component_size(model: Hoad, *, t: Any, order: int | None = None) -> Estimate:
    """The mean size of the component of a random node outside the giant one, at time `t` (one, or an array).

    Exact for large N. It is `theory.mean_component_size` before the percolation time, and infinite at it.
    """
    model, times, above, inherited = _checked(model, t, order)
    inverse, error = np.ones(len(times)), np.zeros(len(times))
    inverse[above], error[above] = _solved(model, times[above], Equations.inverse_size)
    below = ~above & (times > 0)
    if below.any() and model.clock.waits:
        inverse[below], error[below] = refined(model, lambda x: [_inverse_size(x.process(t)) for t in times[below]])
    elif below.any():
        formula = sp.sympify(_inverse_size(Branching.of(model)))
        inverse[below] = vectorised(formula, model.integration_time())(times[below])
    size = np.divide(1, inverse, out=np.full(len(times), np.inf), where=inverse > 4 * ROUNDING)
    return shaped(t, size, np.where(np.isfinite(size), (error + inherited) * size**2, 0), "fixed point")


def _inverse_size(process: Branching) -> Any:
    return (1 - process.trace() - process.excess()) / process.finite_size_numerator()


def _checked(model: Hoad, t: Any, order: int | None) -> tuple[Hoad, FloatArray, Any, float]:
    """The model without its rhythm, its times, which of them are past T_c, and the error of what it is given."""
    model, times = numeric_hoad(model, order), numbers("t", t)
    require_finite_means(model)
    for suspect in (times.min(), times[(times % 1).argmax()]):
        model.integration_time(float(suspect))
    inherited = 4 * ROUNDING + relative_error(model)
    model, times = steady(model, times)
    return model, times, times > percolation_time(model).value, inherited


def _solved(model: Hoad, times: FloatArray, quantity: Callable[..., float]) -> tuple[FloatArray, FloatArray]:
    distinct, positions = np.unique(times, return_inverse=True)

    def solve(nodes: FiringNodes) -> FloatArray:
        values, log_y, equations = [], math.log(LEAST), None
        for t in distinct:  # y only grows, so each root bounds the next
            equations = Equations(nodes, t, equations)
            log_y = equations.root(log_y)
            values.append(quantity(equations, math.exp(log_y)))
        return np.array(values)[positions]

    return refined(model, solve) if len(times) else (times, times)


class Equations:
    """Those of the giant component at one time. Every mean is a product over the blocks of `nodes`."""

    def __init__(self, nodes: FiringNodes, t: float, earlier: "Equations | None") -> None:
        self.nodes, self.counts, totals = nodes, nodes.counts(t), {}
        if earlier and nodes.model.clock.in_equilibrium:  # the mean of r is a * t
            self.biased: dict[int, FloatArray] = earlier.biased
        else:
            self.biased = {}
            for block in nodes.blocks:
                masses = {m: (self.counts[m].derivative(1), t) for m in block.activities}
                if block.attractiveness is not None:
                    masses[0] = block.attractiveness, 1
                for key, (values, scale) in masses.items():
                    weights = block.weights * values
                    weights[-1] += scale * nodes.beyond(block, key, 1)
                    totals[key] = weights.sum()
                    self.biased[key] = weights / (totals[key] or 1)
        in_equilibrium = nodes.model.clock.in_equilibrium
        self.fired = {m: t * nodes.means[m] if in_equilibrium else totals[m] for m in nodes.laws}

    def _logs(self, y: float) -> tuple[list[Any], dict[int, Any], float]:
        """log(H * G) in each block, what G' adds to it at each order, and z."""
        logs, shifts = [], {}
        for block in self.nodes.blocks:
            parts = []
            for m in block.activities:
                part, shifts[m] = self.counts[m].logs(m * y)
                parts.append(part)
            logs.append(sum(parts[1:], parts[0]) if parts else np.zeros(len(block.weights)))
        for i, block in enumerate(self.nodes.blocks):
            if block.attractiveness is not None:
                others = sum(np.delete(self._plain(logs), i))
                z = _exponent(logs[i], block.attractiveness, self.biased[0], -y - others)
                logs[i] = logs[i] - z * block.attractiveness
                return logs, shifts, z
        return logs, shifts, math.nan

    def _plain(self, logs: list[Any]) -> list[float]:
        return [_log_mean_exp(x, block.weights) for x, block in zip(logs, self.nodes.blocks, strict=True)]

    def excess(self, y: float) -> float:
        """The z that the initiators give less that which `y` needs. It is positive below the root."""
        logs, shifts, z = self._logs(y)
        plain = self._plain(logs)
        outside = sum(plain)  # log <H * G>
        if self.nodes.model.picks_uniformly:
            z, outside = y + outside, -y
        found = 0.0
        for block, own, mean in zip(self.nodes.blocks, logs, plain, strict=True):
            orders = list(block.activities)
            changes = np.expm1(own) if len(orders) > 1 else None
            for m in orders:
                if shifts[m] is None:
                    initiator = _log_mean_exp(own, self.biased[m], changes)
                else:
                    initiator = _log_mean_exp(own + shifts[m], self.biased[m])
                found -= m * self.fired[m] * math.expm1(min(outside - mean + initiator - (m - 1) * y, 700))
        return found - z

    def root(self, least: float) -> float:
        """log(y), which is at least `least`."""

        @cache
        def excess(log_y: float) -> float:
            return self.excess(y := math.exp(log_y)) / y

        # Far below the root, rounding can hide the sign, so the bracket is sought from above.
        high = next((x for x in (least + 0.5, 1.0, math.log(MOST)) if x > -20 and excess(x) < 0), None)
        if high is None:
            return math.log(MOST)
        lows = [x for x in (-3.0, -10.0, -25.0) if least < x < high] + [least]
        low = next((x for x in lows if excess(x) > 0), None)
        return least if low is None else brentq(excess, low, high, xtol=1e-15)

    def giant(self, y: float) -> float:
        return -math.expm1(-y if self.nodes.model.picks_uniformly else sum(self._plain(self._logs(y)[0])))

    def inverse_size(self, y: float) -> float:
        if y > MOST / 2:
            return 1.0
        outside = [softmax(x + np.log(b.weights)) for x, b in zip(self._logs(y)[0], self.nodes.blocks, strict=True)]
        fired = cache(lambda m, power: self.counts[m].derivative(power, m * y))

        def factor(block: Block, weights: FloatArray, powers: dict[int, int]) -> float:
            terms = math.prod((fired(m, powers[m]) for m in block.activities if m in powers), start=weights)
            if block.attractiveness is not None and 0 in powers:  # scaled to mean 1 among these nodes
                terms = terms * (block.attractiveness / (weights @ block.attractiveness or 1)) ** powers[0]
            return float(terms.sum())

        def mean(powers: dict[int, int]) -> float:
            return math.prod(factor(*pair, powers) for pair in zip(self.nodes.blocks, outside, strict=True))

        return _inverse_size(branching_of(list(self.nodes.laws), mean))


def _exponent(logs: FloatArray, b: FloatArray, weights: FloatArray, target: float) -> float:
    """The z from 0 on at which the logarithm of the mean of ``exp(logs - b * z)`` is `target`.

    That is convex in z, so Newton's method rises to it.
    """
    z = 0.0
    for _ in range(500):
        exponents = logs - b * z
        mean = _log_mean_exp(exponents, weights)
        step = (mean - target) / (weights @ (b * np.exp((exponents - mean).clip(max=700))))
        z += max(step, 0)
        if mean - target <= 1e-9 * abs(target):  # that last step has squared the error
            break
    return z


def _log_mean_exp(logs: FloatArray, weights: FloatArray, changes: FloatArray | None = None) -> float:
    """Accurate both near 0, at the threshold, and far below it. `changes` is ``expm1(logs)``, if at hand."""
    change = np.einsum("j,j->", weights, np.expm1(logs) if changes is None else changes)
    return math.log1p(change) if change > -0.999 else float(logsumexp(logs, b=weights))
