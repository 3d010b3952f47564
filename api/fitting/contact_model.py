"""The models that keep a record's link activities, rhythm and presence, at any strength of copying and closure.

Each link has a budget, its active time in the record. Copying and closure fill part of it, and are scaled down on a
link where they would overfill it. The link's own redraws supply the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, summed_by
from hypertempo.core.attention import Attention
from hypertempo.core.contacts import Contacts
from hypertempo.core.pithon import Pithon
from hypertempo.core.rhythms import Rhythm
from hypertempo.fitting.schedule import Schedule
from hypertempo.fitting.wedges import Wedges

LARGEST_SHARE = 0.995  # of anything that must stay below 1
LARGEST_LEVEL = 30  # of copying, before any link scales it down
LARGEST_CLOSURE = 5  # kappa * tau of one link. Far above 1, large cliques sustain themselves.
POOLED_CONTACTS = 2  # the weight, in contacts, of similar links in the duration of one
SHORTEST_TAU = 0.02  # in time steps
SMALLEST_ALPHA = 1e-100  # that of a link that is never seen


class Strengths(NamedTuple):
    """Factors on every link's rate of contacts and on its tau, and the means over links of sigma and kappa * tau."""

    rate: float
    duration: float
    sigma: float
    closure: float


class Feedback(NamedTuple):
    """What only runs of a model can tell: their `Counts.open_time`, and the share of the rhythm that is not noise."""

    open_time: FloatArray
    contrast: float


class Candidate(NamedTuple):
    """A model, the strengths that it reaches, and its mean tau."""

    model: Pithon
    strengths: Strengths
    tau: float


class Budgets:
    """Each link's active time and tau, and the rhythm, in a record whose window starts at 0.

    `activity` is that of a present link at r = 1. `expected` is the active time in each block without a rhythm.
    """

    def __init__(self, record: Contacts, schedule: Schedule) -> None:
        self.record, self.schedule = record, schedule
        self.seen = summed_by(record.link, record.end - record.start, record.network.n_links)
        self.expected = schedule.expected(ratio(self.seen, schedule.exposure(1.0)))
        rhythm = ratio(schedule.active_time, self.expected, empty=1.0)
        exposure = schedule.exposure(rhythm)
        self.activity, self.tau = _between_steps(ratio(self.seen, exposure), self._durations(), record.resolution)
        self.active_time = self.activity * exposure
        self.mean_tau = _mean_tau(self.active_time, self.tau)
        cuts = np.geomspace(rhythm.max(), 1, 50)
        self._rhythm = np.minimum(rhythm, min(cuts, key=lambda cut: self._moved(rhythm, cut)))

    def rhythm(self, contrast: float) -> FloatArray:
        """r in each block, with its swings multiplied by `contrast`."""
        return (1 + contrast * (self._rhythm - 1)) * (self.schedule.awake > 0)

    def sociability(self, closed_time: FloatArray) -> FloatArray:
        """Each link's time in triangles over its active time, pooled toward the mean, and relative to that."""
        mean, duration = closed_time.sum() / self.seen.sum(), self.seen.sum() / len(self.record)
        return _pooled(closed_time / duration, self.seen / duration, mean) / mean

    def _durations(self) -> FloatArray:
        """Each link's mean duration, pooled toward that of the links with about as many contacts."""
        contacts = summed_by(self.record.link, np.ones(len(self.record)), len(self.seen))
        octave = np.log2(np.maximum(contacts, 1)).astype(int)
        overall = self.seen.sum() / contacts.sum()
        similar = _pooled(summed_by(octave, self.seen), summed_by(octave, contacts), overall)
        return _pooled(self.seen, contacts, similar[octave])

    def _moved(self, rhythm: FloatArray, cut: float) -> float:
        """The share of active time that is misplaced if r is cut here. alpha * r <= 1, so peaks cap the busy links."""
        from_peaks = _mean(np.maximum(rhythm - cut, 0), self.expected)
        from_links = _mean(1 - 1 / np.maximum(cut * self.activity, 1), self.active_time)
        return from_peaks + from_links


class ContactModels:
    """The models with these budgets.

    Links copy evenly, as in the paper. Or, given the record's `closed_time`, each copies within its strong triangles,
    and the more so the more of its time it spends in triangles.
    """

    def __init__(self, budgets: Budgets, wedges: Wedges, closed_time: FloatArray | None = None) -> None:
        record, schedule, network = budgets.record, budgets.schedule, wedges.network
        self.budgets, self._attention = budgets, None
        self._highest_sigma, self._highest_redraw = LARGEST_SHARE, 1.0
        pull: FloatArray
        if closed_time is None:
            pull = 1 / network.link_degree[wedges.link]
        else:
            pull = _triadic_pull(wedges, budgets.activity) * budgets.sociability(closed_time)[wedges.link]
            # Links that hardly ever fade by themselves would keep a clique alive for hours.
            self._highest_sigma, self._highest_redraw = 0.85, 0.5
            # A link in no triangle never copies, but its attention needs some weight.
            self._attention = Attention(network, pull + (summed_by(wedges.link, pull) == 0)[wedges.link])
        weights = pull * ratio(budgets.active_time, budgets.seen)[wedges.other]  # time steps lengthen what is seen

        # At level 1: each link's sigma and the active time that it copies. Then what all would copy at sigma = 1.
        self._reach = summed_by(wedges.link, pull, network.n_links)
        self._copied = wedges.copied_time(record, schedule.presence, weights)
        self._offered = ratio(wedges.copied_time(record, schedule.node_presence, weights), self._reach).sum()

    @property
    def has_room(self) -> bool:
        """Whether most of what links would copy at sigma = 0.2 fits in their budgets."""
        copied = 0.2 * self._copied
        return bool(np.minimum(copied, self.budgets.active_time).sum() >= 0.75 * copied.sum())

    def at(self, wanted: Strengths, feedback: Feedback) -> Candidate:
        """The model with these strengths, or with as much of sigma and kappa as the budgets have room for."""
        budgets, schedule = self.budgets, self.budgets.schedule
        scale = wanted.rate * wanted.duration
        budget, tau = scale * budgets.active_time, wanted.duration * budgets.tau
        tau = np.maximum(tau, SHORTEST_TAU * (budgets.record.resolution or 0))
        mean_tau = _mean_tau(budget, tau)
        rhythm = budgets.rhythm(feedback.contrast)
        exposure, highest_alpha = schedule.exposure(rhythm), LARGEST_SHARE / max(rhythm.max(), 1)

        # Closure adds kappa * open time contacts of length tau.
        open_time = np.maximum(feedback.open_time[:, :-1], 0)
        open_time[0] += 1e-9 * budget  # so that kappa has a mean where no wedge was open
        room = np.minimum(ratio(LARGEST_SHARE * budget, open_time[0] * tau), LARGEST_CLOSURE / tau)
        closure = np.minimum(room, _level(room, open_time[0], wanted.closure / mean_tau * open_time.sum()))
        left = budget - closure * open_time[0] * tau

        # A link may copy only so much that it stays within its budget, and that its redraws can still fill it.
        copied, redrawn = scale * self._copied, self._highest_redraw * highest_alpha * exposure
        within_budget = ratio(left - (1 - LARGEST_SHARE) * budget, copied, empty=math.inf)
        fillable = ratio(redrawn - left, self._reach * redrawn - copied, empty=math.inf)
        room = np.minimum(np.minimum(within_budget, fillable), ratio(self._highest_sigma, self._reach))
        room = np.clip(room, 0, LARGEST_LEVEL)
        copying = np.minimum(room, _level(room, self._copied, wanted.sigma * self._offered))
        sigma = copying * self._reach

        # The moment equation of one link, integrated over the record.
        alpha = np.clip(ratio(left - copying * copied, (1 - sigma) * exposure), SMALLEST_ALPHA, highest_alpha)
        model = Pithon(
            budgets.record.network,
            alpha=alpha,
            tau=tau,
            sigma=sigma,
            closure=closure if closure.any() else 0,
            attention=self._attention if sigma.any() else None,
            rhythm=_steps(schedule.edges, rhythm),
            presence=schedule.presence,
        )
        reached = wanted._replace(
            sigma=float(ratio(copying @ self._copied, self._offered)),
            closure=float(mean_tau * closure @ open_time[0] / open_time.sum()),
        )
        return Candidate(model, reached, mean_tau)


def _mean_tau(active_time: FloatArray, tau: FloatArray) -> float:
    """The mean over contacts, of which a link has ``active_time / tau``."""
    return active_time.sum() / (active_time / tau).sum()


def _pooled(time: FloatArray, contacts: FloatArray, toward: FloatArray | float) -> FloatArray:
    return (time + POOLED_CONTACTS * toward) / (contacts + POOLED_CONTACTS)


def _between_steps(activity: FloatArray, duration: FloatArray, step: float | None) -> tuple[FloatArray, FloatArray]:
    """The alpha and tau of independent links that show this activity and duration when seen in steps."""
    activity = np.minimum(activity, LARGEST_SHARE)
    if step is None:
        return activity, duration
    # An inactive step is followed by an active one with probability q = 1 - exp(-step / tau0).
    q = activity * np.minimum(step / (duration * (1 - activity)), 1 / (1 + SHORTEST_TAU))
    odds = (activity - q) / (1 - activity)
    tau = np.where(activity > 0, ratio(odds * step, -np.log1p(-q)), duration - step)
    return odds / (1 + odds), np.maximum(tau, SHORTEST_TAU * step)


def _triadic_pull(wedges: Wedges, activity: FloatArray) -> FloatArray:
    """Link l picks j by the weakest side of their triangle, and copies it with probability ``min(1, a_l / a_j)``."""
    own, theirs, third = activity[wedges.link], activity[wedges.other], np.append(activity, 0)[wedges.closing]
    weakest_side = np.minimum(np.minimum(own, theirs), third)
    picked = ratio(weakest_side, summed_by(wedges.link, weakest_side)[wedges.link])
    return picked * np.minimum(ratio(own, theirs), 1)


def _level(room: FloatArray, weights: FloatArray, total: float) -> float:
    """The level at which ``minimum(room, level) @ weights`` is `total`, or the highest that matters: water-filling."""
    by_room = np.argsort(room)
    room, weights = np.append(0, room[by_room]), weights[by_room]
    not_full = np.cumsum(weights[::-1])[::-1]
    totals = np.append(0, np.cumsum(np.diff(room) * not_full))
    rising = np.append(True, np.diff(totals) > 0)
    return float(np.interp(total, totals[rising], room[rising]))


def _steps(edges: FloatArray, values: FloatArray) -> Rhythm | None:
    """The rhythm with these values, or None if they are all 1."""
    if (values == 1).all():
        return None
    changes = np.flatnonzero(np.diff(values, prepend=np.nan))
    return Rhythm(np.append(edges[changes], edges[-1]), values[changes])


def ratio(top: FloatArray | float, bottom: FloatArray | float, empty: float = 0.0) -> FloatArray:
    """`top / bottom`, and `empty` where `bottom` is not above 0."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, empty), where=np.greater(bottom, 0))


def _mean(values: FloatArray, weights: FloatArray) -> float:
    return float(ratio(values @ weights, weights.sum()))
