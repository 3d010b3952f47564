"""The method of simulated moments: Newton's method on runs of the model, until they count what the record counts.

The four `Strengths` pair with the four totals of `Counts`. A point holds their logarithms, with sigma as odds, and
with small offsets that put sigma = 0 and kappa = 0 at 0.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import child_seed
from hypertempo.fitting.contact_model import Budgets, Candidate, ContactModels, Feedback, Strengths, ratio
from hypertempo.fitting.schedule import time_in_blocks
from hypertempo.fitting.surrogates import run_options
from hypertempo.fitting.wedges import CONTACTS, Wedges
from hypertempo.sim.link_runs import begin_run

RATE, DURATION, SIGMA, CLOSURE = range(4)  # the axes of a point
ODDS_OFFSET, CLOSURE_OFFSET = 0.05, 0.1
SHORTEST_MEAN_TAU = 0.1  # in time steps, which cannot tell shorter ones apart
PROBE = 0.25
NEWTON_STEPS = 12
LEARNING_RATE = 0.5  # lower on the longer trials of the last steps, so that the model settles
STRONGER_TRIANGLES = 1.1  # evenly copying models give 0.85 to 1
PIECES, FAR_TOO_ACTIVE, FAR_TOO_MANY = 32, 3, 50
CONTRAST_STEP = 0.35  # the most by which one trial may flatten the rhythm
BATCHES = 64
CONTACTS_PER_TRIAL, MOST_RUNS = 30_000, 5  # a short record is run several times over


def strengths_at(point: FloatArray) -> Strengths:
    odds = ODDS_OFFSET * np.expm1(point[SIGMA])
    rate, duration = np.exp(point[:SIGMA])
    return Strengths(rate, duration, odds / (1 + odds), CLOSURE_OFFSET * np.expm1(point[CLOSURE]))


def point_of(strengths: Strengths) -> FloatArray:
    odds = strengths.sigma / (1 - strengths.sigma)
    return np.log([*strengths[:SIGMA], 1 + odds / ODDS_OFFSET, 1 + strengths.closure / CLOSURE_OFFSET])


class Trial(NamedTuple):
    """Runs of one candidate. `totals` has an axis for the runs, the four totals, and batches of time."""

    candidate: Candidate
    totals: FloatArray
    open_time: FloatArray
    feedback: Feedback  # what the candidate was made with
    learned: Feedback  # what the next one should be made with
    is_full: BoolArray  # on each axis, whether the candidate fell short of the point asked for

    @property
    def point(self) -> FloatArray:
        return point_of(self.candidate.strengths)

    @property
    def mean(self) -> FloatArray:
        return self.totals.sum(axis=2).mean(axis=0)


class Search:
    """The equations ``model's totals == record's totals``, for a record whose window starts at 0.

    `observed` holds the record's totals in each batch.
    """

    def __init__(self, budgets: Budgets, wedges: Wedges, seed: int, tick: Callable[[], object]) -> None:
        self._budgets, self._wedges, self._seed, self._tick, self._calls = budgets, wedges, seed, tick, 0
        record, schedule = budgets.record, budgets.schedule
        self.runs = int(np.clip(round(CONTACTS_PER_TRIAL / len(record)), 1, MOST_RUNS))
        clock = np.append(0, np.cumsum(budgets.expected + schedule.active_time))
        self._batch_edges = np.interp(np.arange(1, BATCHES) / BATCHES * clock[-1], clock, schedule.edges)
        shortest = SHORTEST_MEAN_TAU * (record.resolution or 0) / budgets.mean_tau
        self._lowest = np.array([-np.inf, np.log(np.clip(shortest, 1e-3, 0.5)), 0, 0])
        counts = wedges.count(record, schedule.presence)
        self._counts, self._models = counts, ContactModels(budgets, wedges)
        self.observed = self._in_batches(record, counts.totals)
        self.target = self.observed.sum(axis=1)
        # Logarithms must bear runs with no wedge or triangle at all.
        self.duration = self.target[0] / self.target[1]
        self._offsets = np.array([0.1 * self.duration, 0.1, *(0.05 * self.target[SIGMA:] + self.duration)])

    def first_trial(self, point: FloatArray) -> Trial:
        """Choose whom links copy: evenly, unless that overfills budgets or puts wedges in too weak triangles."""
        observed = self._counts.open_time
        trial = self.trial(point, Feedback(observed, 1.0))
        strength = np.sqrt(np.append(self._budgets.seen, 0))  # of the missing side
        in_record, in_runs = (ratio((time @ strength).sum(), time.sum()) for time in (observed, trial.open_time))
        is_even = self._models.has_room and in_record <= STRONGER_TRIANGLES * in_runs
        if self._counts.closed_time.any() and not is_even:
            self._models = ContactModels(self._budgets, self._wedges, self._counts.closed_time)
        return self.trial(point, trial.learned)

    def trial(self, point: FloatArray, feedback: Feedback, effort: int = 1) -> Trial:
        record, schedule = self._budgets.record, self._budgets.schedule
        candidate = self._models.at(strengths_at(point), feedback)
        totals, open_times, in_blocks = [], [], []
        for _ in range(effort * self.runs):
            run = self._run(candidate.model)
            counts = self._wedges.count(run, schedule.presence)
            open_times.append(counts.open_time)
            if record.resolution is not None:
                run = run.windowed(record.resolution)
                counts = self._wedges.count(run, schedule.presence)
            totals.append(self._in_batches(run, counts.totals))
            in_blocks.append(time_in_blocks(run, schedule.edges))
        self._tick()
        open_time = np.mean(open_times, axis=0)
        mixed = feedback.open_time + LEARNING_RATE / effort * (open_time - feedback.open_time)
        learned = Feedback(mixed, self._contrast(in_blocks, feedback))
        is_full = point_of(candidate.strengths) < point - 1e-6
        return Trial(candidate, np.array(totals), open_time, feedback, learned, is_full)

    def _run(self, model: Pithon) -> Contacts:
        """A run in continuous time. It stops early once it is far too active, as when a clique sustains itself."""
        record = self._budgets.record
        self._calls += 1
        run, _ = begin_run(model, record.span, child_seed(self._seed, self._calls), **run_options(model), stored=False)
        pieces, active_time, intervals = [], 0.0, 0
        for until in np.linspace(0, record.span, PIECES + 1)[1:]:
            pieces.append(piece := run.record(until, lambda time: None))
            active_time += (piece.end - piece.start).sum()
            intervals += len(piece)
            too_active = active_time > FAR_TOO_ACTIVE * (self.target[0] + 10 * self.duration)
            if too_active or intervals > FAR_TOO_MANY * (len(record) + 100):
                break
        link, start, end = map(np.concatenate, zip(*((x.link, x.start, x.end) for x in pieces), strict=True))
        return Contacts.from_intervals(record.network, link, start, end, record.window).with_gaps(record.gaps)

    def _in_batches(self, record: Contacts, totals: FloatArray) -> FloatArray:
        batch = np.searchsorted(self._batch_edges, record.start)
        return np.array([np.bincount(batch, row, BATCHES) for row in totals])

    def _contrast(self, in_blocks: list[FloatArray], used: Feedback) -> float:
        """The factor on the record's swings between blocks at which runs swing as much, their own noise included."""
        expected = self._budgets.expected

        def swings(active_time: FloatArray) -> FloatArray:
            """Freeman and Tukey's terms, which one wild block sways less than it does Pearson's."""
            scaled = active_time * ratio(expected.sum(), active_time.sum())
            return (np.sqrt(scaled) - np.sqrt(expected)) ** 2

        observed = swings(self._budgets.schedule.active_time)
        simulated = float(np.mean([swings(run).sum() for run in in_blocks]))
        share = 1 + used.contrast**2 - float(ratio(simulated, observed.sum(), empty=np.inf))
        by_chance = 3 * float(ratio(observed.std() * np.sqrt(len(observed)), observed.sum()))
        contrast = np.sqrt(min(share, 1)) if share > min(by_chance, 0.5) else 0.0
        return float(max(contrast, used.contrast - CONTRAST_STEP))

    def gap(self, trial: Trial) -> FloatArray:
        """Model over record, in logarithms."""
        return np.log((trial.mean + self._offsets) / (self.target + self._offsets))

    def probes(self, trial: Trial, axes: Sequence[int], *, central: bool) -> list[tuple[Trial, Trial]]:
        """For each axis, two trials that are far enough apart for its own total to change clearly."""
        pairs = []
        noise = self._noise(trial) / np.sqrt(self.runs)
        for axis in axes:
            for size in PROBE * np.array([1, 3, 6]):
                step = size * np.eye(4)[axis]
                low, high = trial, self.trial(trial.point + step, trial.feedback)
                if (central and trial.point[axis] > self._lowest[axis]) or high.is_full[axis]:
                    low = self.trial(np.maximum(trial.point - step, self._lowest), trial.feedback)
                if axis < SIGMA or self.gap(high)[axis] - self.gap(low)[axis] > max(3 * noise[axis], 0.02):
                    break
            pairs.append((low, high))
        return pairs

    def jacobian(self, probes: list[tuple[Trial, Trial]]) -> FloatArray:
        """The derivative of `gap` by the point, for the first axes."""
        jacobian = np.eye(4)
        for axis, (low, high) in enumerate(probes):
            jacobian[:, axis] = (self.gap(high) - self.gap(low)) / max(high.point[axis] - low.point[axis], 1e-3)
        return jacobian

    def residuals(self, trial: Trial) -> FloatArray:
        """The record's totals in each batch, less the share of them that the model puts there."""
        simulated = trial.totals.mean(axis=0)
        return self.observed - simulated * ratio(self.target, trial.mean)[:, None]

    def solve(self, trial: Trial, jacobian: FloatArray, axes: Sequence[int]) -> tuple[Trial, FloatArray]:
        """Broyden's method along `axes`, until the totals change by no more than their noise."""
        for _ in range(NEWTON_STEPS):
            new = self.step(trial, jacobian, axes)
            step, change = new.point - trial.point, self.gap(new) - self.gap(trial)
            trial, jacobian = new, self.updated(jacobian, trial, new)
            if (np.abs(change) < np.maximum(2 * self._noise(new), 0.05)).all() and np.abs(step).max() < 0.7:
                break
        return trial, jacobian

    def updated(self, jacobian: FloatArray, old: Trial, new: Trial) -> FloatArray:
        """Broyden's update. The added constant keeps the noise of a small step out of the derivative."""
        step, change = new.point - old.point, self.gap(new) - self.gap(old)
        return jacobian + np.outer(change - jacobian @ step, step) / (step @ step + PROBE**2)

    def step(self, trial: Trial, jacobian: FloatArray, axes: Sequence[int], effort: int = 1) -> Trial:
        """One Newton step with backtracking. Strong coupling can ignite cliques that sustain themselves."""
        step = self._improved(trial, jacobian, axes) - trial.point
        miss = np.abs(self.gap(trial))
        allowed = np.full(4, miss[list(axes)].max() + 0.1)
        allowed[:SIGMA] = np.minimum(allowed[:SIGMA], miss[:SIGMA].max() + 0.2)  # wedges must not cost the contacts
        allowed += 3 * self._noise(trial)
        for share in (1, 1 / 3, 1 / 9):
            new = self.trial(trial.point + share * step, trial.learned, effort)
            if (np.abs(self.gap(new)) < allowed)[list(axes)].all():
                return new
        return self.trial(trial.point, trial.feedback, effort)

    def is_erratic(self, trials: list[Trial]) -> bool:
        """Whether runs of one model differ in their contacts by over 5%, and by far more than counts do by chance."""
        contacts = [trial.totals[:, CONTACTS].sum(axis=1) for trial in trials]
        variance = np.mean([runs.var(ddof=1) / max(runs.mean(), 1) ** 2 for runs in contacts])
        return bool(variance > max(0.05**2, 25 / self.target[CONTACTS]))

    def _noise(self, trial: Trial) -> FloatArray:
        """About the standard deviation of one run's `gap`, if variances follow the totals."""
        dispersion = ratio((self.residuals(trial) ** 2).sum(axis=1), self.target)
        return np.sqrt(dispersion / (trial.mean + self._offsets))

    def _improved(self, trial: Trial, jacobian: FloatArray, axes: Sequence[int]) -> FloatArray:
        """The point after one Newton step. An axis that is held at an end of its range gives up its equation."""
        point, gap, free = trial.point, self.gap(trial), list(axes)
        while True:
            step = np.zeros(4)
            step[free] = -np.linalg.lstsq(jacobian[np.ix_(free, free)], gap[free], rcond=1e-3)[0]
            held = np.flatnonzero(((step < 0) & (point <= self._lowest)) | ((step > 0) & trial.is_full))
            if not len(held):
                break
            free.remove(held[0])
        step /= max(np.abs(step).max(), 1)
        stays_full = trial.is_full & (step == 0)
        return np.maximum(point + step + PROBE * stays_full, self._lowest)
