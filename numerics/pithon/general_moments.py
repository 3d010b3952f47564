"""The moment equations of any linear model: unequal links, attention, a rhythm and presence.

The moments of all sets of up to `top` links stand in one vector, by size, and the empty set comes first.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, bicgstab

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import LimitError
from hypertempo.core.jit import kernel
from hypertempo.core.limits import allowed_bytes, check_time
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.voter_rule import VoterForm, VoterRule
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request, component_sizes, components
from hypertempo.numerics.pithon.subsets import (
    CopyRates,
    add_gains,
    added_links,
    binomials_of,
    places,
    product_seconds,
    subnetwork,
)
from hypertempo.numerics.pithon.timeline import UNDERFLOW, Gains, Timeline, series_terms, varies_in_time

ROUNDS = 60
BALANCE = 3e-14  # the largest relative gap between the two sides of an equation


class Moments:
    """The moments of some whole components, as a `timeline.System`. A steady solution has r at its peak."""

    def __init__(self, rule: VoterRule, links: IntArray, top: int, peak: float) -> None:
        self.network = network = subnetwork(rule.network, links)
        self.form = form = VoterForm(*(values[links] for values in rule.floats))
        self.stops = form.rate * form.redraw * form.on * peak  # the rate of being redrawn active
        copying = form.rate * form.copy
        self.copying = CopyRates(network.ends, copying / np.maximum(network.link_degree, 1))
        if rule.attention is not None:
            own = np.repeat(np.isin(np.arange(rule.network.n_links), links), rule.network.link_degree)
            uneven = np.repeat(copying, network.link_degree) * rule.attention.share_floats[own]
            self.copying = CopyRates(network.ends, self.copying.even, *network.line_graph, uneven)
        self.top = top = min(top, len(links))
        self.starts = np.cumsum([0, *(math.comb(len(links), size) for size in range(top + 1))])
        self.seconds = sum(product_seconds(len(links), size) for size in range(1, top + 1))
        self._binomials = binomials_of(len(links), top)
        self.leaving = self._summed(form.rate)  # the rate at which any link of a set updates
        self.fastest = float(self.leaving.max())

    def places(self, sets: IntArray) -> IntArray:
        sizes = 1 + np.count_nonzero(np.diff(np.sort(sets)), axis=1)
        return self.starts[sizes] + places(sets, self.network.n_links)

    def _summed(self, values: FloatArray) -> FloatArray:
        """The sum of `values` over the links of each set."""
        result, nothing = np.zeros((2, self.starts[-1]))
        _add_all_gains(self.copying, values, self._binomials, self.starts, nothing, nothing + 1, result)
        return result

    def extremes(self) -> list[FloatArray]:
        return [1.0 * (np.arange(self.starts[-1]) == 0), np.ones(self.starts[-1])]

    def deactivated(self, x: FloatArray, absent: BoolArray) -> FloatArray:
        return x * (self._summed(absent.astype(float)) == 0)

    def gains(self, absent: BoolArray) -> Gains:
        staying, present = self.fastest - self.leaving, self.deactivated(np.ones(self.starts[-1]), absent)

        def gains(x: FloatArray, driven: FloatArray) -> FloatArray:
            result = staying * x
            _add_all_gains(self.copying, self.stops, self._binomials, self.starts, x, driven, result)
            return result * present

        return gains

    def steady(self) -> tuple[FloatArray, float]:
        """Size by size, as the equations of one size hold only smaller sets besides."""
        x, relative = np.ones(self.starts[-1]), 0.0
        rounding = ROUNDING * (1 + math.sqrt(self.network.degree.max()) / 4)  # of the sum at a node
        for size in range(1, self.top + 1):
            below, own = x[self.starts[size - 1] : self.starts[size]], slice(*self.starts[size : size + 2])
            step = partial(self._step, size, self.leaving[own])
            right = step(np.zeros_like(x[own]), below)
            x[own], error = _fixed_point(partial(step, below=0 * below), right, rounding)
            relative += error
        return x, relative

    def _step(self, size: int, leaving: FloatArray, x: FloatArray, below: FloatArray) -> FloatArray:
        """The mean of the moments after one step of the walkers on each set."""
        result = np.zeros(len(x))
        add_gains(self.copying, self.stops, self._binomials[: size + 1], x, below, below, result)
        return np.divide(result, leaving, out=result)


@kernel
def _add_all_gains(
    copying: CopyRates,
    stops: FloatArray,
    binomials: IntArray,
    starts: IntArray,
    x: FloatArray,
    driven: FloatArray,
    result: FloatArray,
) -> None:
    for size in range(1, len(binomials)):
        below, own = slice(starts[size - 1], starts[size]), slice(starts[size], starts[size + 1])
        add_gains(copying, stops, binomials[: size + 1], x[own], driven[below], x[below], result[own])


def _fixed_point(
    moves: Callable[[FloatArray], FloatArray], right: FloatArray, rounding: float
) -> tuple[FloatArray, float]:
    """The solution of ``x = moves(x) + right``, and a bound on the relative error of each entry.

    BiCGSTAB solves for the ratio to the current guess, which gives the smallest entry as many digits as the largest.
    """
    if not right.min() > UNDERFLOW:
        raise LimitError(f"Some moments are below {UNDERFLOW:g}, the limit of floating point. Use a larger alpha.")
    x = np.full(len(right), right.max())
    matrix = LinearOperator((len(x),) * 2, lambda y: y - moves(x * y) / x, dtype=float)
    for _ in range(ROUNDS):
        gap = (moves(x) + right) / x - 1
        if (largest := np.abs(gap).max()) < max(BALANCE, 4 * rounding):
            break
        rtol = max(BALANCE / largest / 10, 1e-9)
        change = largest * bicgstab(matrix, gap / largest, rtol=rtol, maxiter=2000)[0]
        np.maximum(x * np.fmax(1 + change, 1e-7), right, out=x)
        x[:] = np.minimum(moves(x) + right, 1)
    else:
        largest = np.abs((moves(x) + right) / x - 1).max()
    # The inverse matrix has no negative entry. So if it maps `gap` to the error, any y > 0 with a positive image
    # bounds that. The constant y has the image right / x, and the mean number of steps to a stop has the image 1.
    bound = (largest + rounding) * np.max(x / right)
    if bound > 1e-11:
        steps = bicgstab(matrix, np.ones(len(x)), rtol=0, atol=0.3, maxiter=2000)[0]
        if (image := np.min(matrix @ steps) - rounding * steps.max()) > 0:
            bound = min(bound, (largest + rounding) * steps.max() / image)
    if not bound < 1e-3:
        raise LimitError("The moment equations are past the limit of floating point. Choose sigma further from 1.")
    return x, 1.01 * bound


def link_activities(rule: VoterRule, rhythm: float = 1.0) -> tuple[FloatArray, float]:
    """The solution of ``a = (1 - sigma) alpha r + sigma W a`` for a constant r, and its relative error."""
    x, relative = Moments(rule, np.arange(rule.network.n_links), 1, rhythm).steady()
    return x[1:], relative


def _is_link_mean(request: Request) -> bool:
    """Whether only mean activities of links are wanted. Those are linear in r, so its mean gives them."""
    return request.largest_set == 1 and request.times is None


def general_moment_seconds(model: LinkProcess, request: Request) -> float:
    """A rough forecast of the time that `solve_general_moments` takes. Infinite if the moments do not fit in memory."""
    network, rule = model.network, require_linear(model, "This")
    sizes = np.array([network.n_links]) if _is_link_mean(request) else component_sizes(network, request)[0]
    most = int(sizes.max())
    if 8 * 30 * sum(math.comb(most, size) for size in range(request.largest_set + 1)) > allowed_bytes():
        return math.inf
    form = rule.floats
    products = min(15 + 90 * math.sqrt(np.max(form.copy / form.redraw)), 120 + 9 * most)
    if not _is_link_mean(request):
        products += series_terms(model, request.times, request.delays, request.largest_set * form.rate.max())
    if rule.attention is not None:
        products *= 1 + network.link_degree.mean() / 8
    seconds = 0.0
    for links, count in zip(*(x.tolist() for x in np.unique(sizes, return_counts=True)), strict=True):
        levels = range(1, min(request.largest_set, links) + 1)
        seconds += count * (1e-3 + products * sum(product_seconds(links, size) for size in levels))
    return seconds


def solve_general_moments(model: LinkProcess, request: Request) -> Answer:
    """The answer for each set of links, from the moments of its component."""
    network, rule = model.network, require_linear(model, "This")
    job = f"Solving for all sets of {request.largest_set} among {network.n_links:,} links"
    check_time(general_moment_seconds(model, request), job, 'Use method="walks".')
    if _is_link_mean(request):
        activities, relative = link_activities(rule, 1.0 if rule.rhythm is None else rule.rhythm.mean)
        activity = activities[request.links(network).T]
        return Answer(activity, (relative + 1e-13 * varies_in_time(model)) * activity, 0 * activity, 0 * activity)
    numbers = np.empty((4, 1 if request.times is None else len(request.times), len(request.simplices)))
    for rows, members, links in components(network, request):
        timeline = Timeline(model, members, request.times)
        reader = _SetReader(partial(Moments, rule, members, peak=timeline.peak), timeline, request, links)
        values, errors = timeline.observe(reader.moments, reader.read, request.delays)
        flow, flow_error = np.maximum(values[:, 1] - values[:, 2], 0), errors[:, 1] + errors[:, 2]
        numbers[..., rows] = Answer.of_flow(values[:, 0], errors[:, 0], flow, flow_error)
    return Answer(*numbers)


class _SetReader:
    """What a request asks of some `sets` of one component."""

    def __init__(self, up_to: Callable[[int], Moments], timeline: Timeline, request: Request, sets: IntArray) -> None:
        self.up_to, self.timeline, self.request, self.sets = up_to, timeline, request, sets
        self.moments = up_to(request.largest_set)
        self.places = self.moments.places(sets)

    def read(self, x: FloatArray, now: float) -> FloatArray:
        """The activity of each set, and two positive terms whose difference is its flow."""
        moments, request, own = self.moments, self.request, x[self.places]
        if request.n_lagged:
            own = self._after_the_lag(x, now)
        if request.flow is None:
            return np.array([own, 0 * own, 0 * own])
        level, form = self.timeline.relative_rhythm(now), moments.form
        # A link of S turns off by a redraw, or by copying a link j outside S, unless m(S + j) finds that active.
        outside = self._added.sum(axis=1)
        copied_on = self._added @ x[moments.starts[-2] :] if self._added.nnz else 0 * own
        off = form.off + form.on * (1 - level * self.timeline.peak)
        ending = ((form.rate * form.redraw * off)[self.sets].sum(axis=1) + outside) * own
        if request.endings:
            return np.array([own, ending, copied_on])
        # Beginnings are endings plus the change of the activity.
        gains = moments.gains(self.timeline.absent(now))(x, level * x)[self.places]
        return np.array([np.ones(len(own)), ending + gains, copied_on + moments.fastest * own])

    @cached_property
    def _added(self) -> csr_array:
        return added_links(self.moments.network, self.moments.copying, self.sets)

    def _after_the_lag(self, x: FloatArray, now: float) -> FloatArray:
        """With S the earlier links, ``E[S now, U later]`` obeys the equations of m(U), and starts from m(S + U)."""
        later, joined = self._lagged
        end = self.timeline.evolve(later, x[joined], now, self.request.span)
        return end[later.places(self.sets[:, -self.request.n_lagged :])]

    @cached_property
    def _lagged(self) -> tuple[Moments, IntArray]:
        """The equations of the later links, and for each of their sets U the place of S + U."""
        size = self.request.n_lagged
        later, earlier = self.up_to(size), self.sets[:, :-size]
        sets = np.array(list(combinations_with_replacement(range(later.network.n_links), size)))
        joined = np.full(later.starts[-1], self.moments.places(earlier))
        joined[later.places(sets)] = self.moments.places(np.column_stack((earlier.repeat(len(sets), axis=0), sets)))
        return later, joined
