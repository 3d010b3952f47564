"""What the checks of HOAD and hidden-variable formulas share: populations, replicates and measured growth.

The formulas hold for large N. So a model is checked on many copies of its drawn values, which have
exactly the moments of that draw, and on enough of them that no single hub matters.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.jit import kernel
from hypertempo.core.progress import progress
from hypertempo.core.seeds import child_seed
from hypertempo.verification.report import Kind, Row

RUNS = 24
NODES, MAX_NODES = 50_000, 400_000
HUBS = 300  # the effective number of nodes that should carry the second moment
MAX_STEPS = 300

Statistic = Callable[[Any], tuple[float, float]]  # a run's total, and the number of things that it is over


@dataclass(frozen=True)
class Check:
    """A row that still lacks its measurement. `formula` is shown only if it is a number."""

    quantity: str
    name: str
    predicted: Estimate
    statistic: Statistic
    formula: Any = None
    kind: Kind = "exact"

    def row(self, measured: Estimate) -> Row:
        return compared(self.quantity, self.name, self.predicted, measured, self.formula, self.kind)


def compared(quantity: str, name: str, predicted: Estimate, measured: Estimate, formula: Any, kind: Kind) -> Row:
    """The row of the functions called `name`: that of numerics, and that of theory if there is a `formula`."""
    if formula is None or formula.free_symbols or formula.has(sp.Integral):
        return Row(quantity, (f"numerics.{name}",), kind, predicted, measured)
    functions = (f"theory.{name}", f"numerics.{name}")
    return Row(quantity, functions, kind, predicted, measured, formula, float(formula.doit().evalf()))


@dataclass(frozen=True)
class Plan:
    """How much to simulate. Runs and nodes grow together, so finite-size effects stay below the errors."""

    seed: int
    effort: float

    @property
    def runs(self) -> int:
        return max(12, round(RUNS * math.sqrt(self.effort)))

    def part(self, *path: int) -> "Plan":
        return Plan(child_seed(self.seed, *path), self.effort)

    def copies(self, n: int, hubs: float = math.inf) -> int:
        """How often to repeat `n` nodes, of which in effect `hubs` carry the second moment."""
        scale = math.sqrt(max(self.effort, 1))
        return math.ceil(max(NODES * scale / n, min(HUBS * scale / hubs, MAX_NODES * scale // n)))

    def measure(self, make: Callable[[int], Any], statistics: Sequence[Statistic]) -> list[Estimate]:
        """Each statistic, pooled over the runs that `make` gives for one seed each."""
        results = []
        with progress("simulating", self.runs) as bar:
            for i in range(self.runs):
                run = make(child_seed(self.seed, i))
                results.append([statistic(run) for statistic in statistics])
                bar.update()
        return [_pooled(*columns) for columns in np.array(results, float).transpose(1, 2, 0)]

    def rows(self, make: Callable[[int], Any], checks: Iterable[Check]) -> list[Row]:
        checks = list(checks)
        return list(map(Check.row, checks, self.measure(make, [check.statistic for check in checks])))


def _pooled(totals: FloatArray, counts: FloatArray) -> Estimate:
    if not counts.sum():
        return Estimate(math.nan, math.nan, "no events")
    value, runs = totals.sum() / counts.sum(), len(totals)
    error = np.std(totals - value * counts, ddof=1) * math.sqrt(runs) / counts.sum()
    # Runs that all count the same still leave the next count open by one.
    return Estimate(float(value), float(error or 1 / counts.sum()), f"{runs} runs", dof=runs - 1)


def effective_hubs(rates: FloatArray, weights: FloatArray | float = 1.0) -> float:
    """How many equal nodes would carry the second moment as unevenly as nodes with these `rates` do."""
    squares = (rates / rates.max()) ** 2
    return float(np.sum(weights * squares) ** 2 / np.sum(weights * squares**2))


def walk_growth(record: Groups) -> tuple[float, float]:
    """The factor by which non-backtracking walks multiply with each step: a measured branching ratio.

    It needs a giant component. Two steps are taken at a time, as the count may alternate.
    """
    walks, arrivals, growth = np.ones(len(record.members)), np.zeros(len(record.nodes)), math.nan
    for _ in range(MAX_STEPS // 2):
        before, previous = walks.sum(), growth
        for _ in range(2):
            _step(record.offsets, record.members, walks, arrivals)
        if not (after := walks.sum()) > 0:
            return 0.0, 1.0
        growth = math.sqrt(after / before)
        walks /= after
        if abs(growth - previous) < 1e-5 * growth:
            break
    return growth, 1.0


@kernel
def _step(offsets: IntArray, members: IntArray, walks: FloatArray, arrivals: FloatArray) -> None:
    """`walks` enter each group by each member. They leave by another, and go on into any other group."""
    arrivals[:] = 0
    for group in range(len(offsets) - 1):
        total = 0.0
        for i in range(offsets[group], offsets[group + 1]):
            total += walks[i]
        for i in range(offsets[group], offsets[group + 1]):
            walks[i] = total - walks[i]
            arrivals[members[i]] += walks[i]
    for i in range(len(members)):
        walks[i] = arrivals[members[i]] - walks[i]
