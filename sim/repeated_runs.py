"""Measurements from independent runs, which are added until the errors are small enough to decide a check."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from hypertempo.core.arrays import FloatArray
from hypertempo.core.estimate import Estimate
from hypertempo.core.seeds import child_seed
from hypertempo.sim.ensembles import ensemble

FALSE_ALARM_RATE = 1e-3  # of a whole report
MISS_RATE = 1e-3  # how often a row may pass a prediction that is off by the tolerance
MIN_EVENTS = 100
WORK = 4e7  # the flips, or groups, that one simulation may make at an effort of 1: some seconds
LEAST_WORK = 20_000  # what a run counts for, however little it holds
FIRST_RUNS = 10
MARGIN = 0.9  # the share of the tolerance that a measurement takes. The prediction's error has the rest.


def detectable(error: float, dof: float, false_alarm_rate: float) -> float:
    """The least difference that a two-sided t-test misses with at most the probability `MISS_RATE`."""
    return -float(stdtrit(dof, false_alarm_rate / 2) + stdtrit(dof, MISS_RATE)) * error


def standard_error(measured: Estimate) -> float:
    """The error of a measurement on the wider side of its interval, or infinity where it rests on too little."""
    too_few = measured.events is not None and measured.events < MIN_EVENTS
    if too_few or not math.isfinite(measured.value + measured.error):
        return math.inf
    if not measured.skew:
        return float(measured.error)
    low, high = measured.interval(1 - FALSE_ALARM_RATE)
    wider = max(high - measured.value, measured.value - low)
    return float(max(measured.error, wider / stdtrit(measured.dof, 1 - FALSE_ALARM_RATE / 2)))


@dataclass(frozen=True)
class Plan:
    """How much to simulate. `rows` is about how many rows will share the report's false-alarm rate."""

    seed: int
    effort: float
    tolerance: float
    rows: int = 30

    def part(self, *path: int) -> Self:
        return replace(self, seed=child_seed(self.seed, *path))

    @property
    def work(self) -> float:
        return WORK * self.effort

    @property
    def rtol(self) -> float:
        """The relative error that a random method may leave in a prediction."""
        return self.tolerance / 20

    def shortfall(self, measured: Estimate, bias: float = 0) -> float:
        """How many times as much simulation `measured` needs. At most 1 where it is precise enough."""
        room = MARGIN * self.tolerance * abs(measured.value) - 2 * bias
        if not room > 0:
            return math.inf
        return (detectable(standard_error(measured), measured.dof, FALSE_ALARM_RATE / self.rows) / room) ** 2

    def more_effort(self, needed_work: float) -> str:
        """The remedy for a measurement that needs this much work."""
        if math.isinf(needed_work):
            return f"effort={10 * self.effort:g} or more"
        effort = max(1.5 * needed_work / WORK, 2 * self.effort)
        return f"effort={float(f'{effort:.2g}'):g}"


class Measured(NamedTuple):
    """An estimate, the allowance for its systematic error, and the remedy if it is not precise enough."""

    estimate: Estimate
    bias: float = 0.0
    remedy: str = ""


def pooled(total: Any, count: Any = 1) -> Any:
    return total / count


class Statistic(NamedTuple):
    """`of_run` gives one or more numbers for a run, and `combine` the measurement from their means over the runs.

    By default that is the mean of a number, or the pooled ratio of a total and a count. The relative allowance for
    systematic error is `bias`, plus what `shown_bias` finds in those means.
    """

    of_run: Callable[[Any], Any]
    combine: Callable[..., Any] = pooled
    bias: float = 0.0
    shown_bias: Callable[..., float] = lambda *means: 0.0


def repeat(
    simulate: Callable[..., Any],
    statistics: Sequence[Statistic],
    plan: Plan,
    work_of: Callable[[Any], float],
    workers: int | None = 1,
) -> dict[Statistic, Measured]:
    """Take each statistic of runs of ``simulate(seed=...)``, until it is precise enough or the budget is spent."""
    unfinished = {str(i): statistic for i, statistic in enumerate(dict.fromkeys(statistics))}
    samples: dict[str, list[FloatArray]] = {name: [] for name in unfinished}
    results, runs, more, spent = {}, 0, FIRST_RUNS, 0.0

    def numbers(run: Any) -> dict[str, Any]:
        return {"work": max(work_of(run), LEAST_WORK), **{name: each.of_run(run) for name, each in unfinished.items()}}

    def one_run(model: None, t_max: None, *, seed: int) -> Any:
        return simulate(seed=seed)

    while unfinished and more > 0:
        batch = ensemble(None, numbers, runs=more, seed=child_seed(plan.seed, runs), simulate=one_run, workers=workers)
        runs, spent = runs + more, spent + batch.values("work").sum()
        shortfalls = {}
        for name, statistic in unfinished.items():
            samples[name].append(batch.values(name).reshape(more, -1))
            estimate, bias = _jackknife(statistic, np.concatenate(samples[name]))
            shortfall, remedy = plan.shortfall(estimate, bias), ""
            # No number of runs outweighs a large bias, but one that the runs show is known only once they are precise.
            known = bias if plan.shortfall(estimate) <= 1 else statistic.bias * abs(estimate.value)
            if shortfall > 1 and not 3 * known > plan.tolerance * abs(estimate.value):
                shortfalls[name], remedy = shortfall, plan.more_effort(spent * shortfall)
            results[statistic] = Measured(estimate, bias, remedy)
        unfinished = {name: unfinished[name] for name in shortfalls}
        # Small steps, as the critical value of t also falls with more runs.
        growth = min(max(math.sqrt(min(shortfalls.values(), default=1)), 1.25), 3)
        more = int(runs * min(growth, plan.work / spent)) - runs
    return results


def _jackknife(statistic: Statistic, samples: FloatArray) -> tuple[Estimate, float]:
    """The measurement from a row of `samples` for each run, and the allowance for its bias."""
    runs, totals = len(samples), samples.sum(axis=0)
    with np.errstate(all="ignore"):
        value = float(statistic.combine(*totals / runs))
        bias = abs(value) * float(statistic.bias + statistic.shown_bias(*totals / runs))
        left_out = statistic.combine(*((totals - samples) / (runs - 1)).T)
        deviations = left_out - left_out.mean()
        error = math.sqrt((runs - 1) * np.mean(deviations**2))
        kurtosis = np.mean(deviations**4) / np.mean(deviations**2) ** 2
    method = f"{runs:,} runs"
    if not value or not math.isfinite(error):
        return Estimate(value, math.inf, method), 0.0
    if not np.ptp(left_out):  # runs that all agree leave open that the next one gives 0
        return Estimate(value, abs(value) / runs, method, dof=runs - 1), bias
    # Where a few runs carry the variance, it is known as poorly as from that few (Satterthwaite).
    return Estimate(value, error, method, dof=(runs - 1) * 2 / max(kurtosis - 1, 2)), bias
