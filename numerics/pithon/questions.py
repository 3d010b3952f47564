"""From a question about a model to the requests that answer it, and from their answers to an `Estimate`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from hypertempo import measure, theory
from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import one_of, positive_number, whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.core.selection import Selection
from hypertempo.core.threads import serial_blas
from hypertempo.numerics.pithon.methods import METHODS, NeedsSimulationError, solve
from hypertempo.numerics.pithon.request import MIN_POPULATIONS, ROUNDING, Answer, Request, check_model
from hypertempo.numerics.pithon.simulation import by_simulation
from hypertempo.numerics.pithon.timeline import checked_times, varies_in_time

SMALLEST_ACTIVITY = 1e-280
FLOAT_DIGITS = 20
SECONDS_PER_POINT = 6e-3  # to set up one model of a curve
SECONDS_PER_SQUARED_DIGIT = 6e-8
RATES = ("deactivation_rate", "duration", "duration_survival")
FLOWS = ("dissolution_rate", "formation_rate", "mean_gap")

Numbers = tuple[FloatArray, FloatArray]  # values and errors, with a row for each point


@dataclass(frozen=True)
class Question:
    """The function `name` of `theory` and of `measure`, with its `arguments`, and what those select.

    `other` is a covariance's second simplex, and `span` its lag or the time that an interaction must survive.
    """

    name: str
    selection: Selection
    arguments: dict[str, Any]
    other: Selection | None = None
    span: float = 0.0
    pooled: bool = True

    def ask(self, layer: Any, subject: Any, **options: Any) -> Any:
        """The answer of `theory` for a model, or of `measure` for a record."""
        simplices = [] if self.other is None else [self.selection.labels, self.other.labels]
        return getattr(layer, self.name)(subject, *simplices, **self.arguments, **options)

    @classmethod
    def of(cls, name: str, simplex: Any, order: int | None) -> Question:
        selection = Selection.of(simplex, order)
        return cls(name, selection, selection.arguments)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of every quantity. `activity` describes them."""

    t: Any = None
    resolution: float | None = None
    alpha: ArrayLike | None = None
    sigma: ArrayLike | None = None
    rtol: float = 0.01
    digits: int | None = None
    method: str = "auto"
    seed: Seed = 0

    def estimate(self, model: LinkProcess, question: Question) -> Estimate:
        """The shape is that of alpha, sigma and t together, and then that of one answer."""
        models, point = _curve(model, {"alpha": self.alpha, "sigma": self.sigma})
        times = checked_times(models[0], self.t)
        try:
            point, moment = np.broadcast_arrays(point, np.arange(np.size(self.t)).reshape(np.shape(self.t)))
        except ValueError as clash:
            raise HypertempoError(f"t must broadcast with alpha and sigma: {clash}") from clash
        # A row of the answers for each uniform model, or for each model and time.
        row = point if times is None else point * len(times) + moment
        groups = [[each] for each in models]
        if all(each.is_uniform for each in models):
            groups = [models]
        values, errors, names = zip(*(self._answer(group, question, times) for group in groups), strict=True)
        value, error = np.concatenate(values)[row], np.concatenate(errors)[row]
        if question.pooled and question.name != "active_links":
            value, error = (x[..., 0] if row.ndim else x.item() for x in (value, error))
        name = ", ".join(dict.fromkeys(names))
        random = METHODS["walks"] in name or METHODS["simulation"] in name
        return Estimate(value, error, name, dof=MIN_POPULATIONS - 1 if random else math.inf)

    def _answer(self, models: list[LinkProcess], question: Question, times: FloatArray | None) -> tuple[Any, Any, str]:
        """The values, their errors and the method, for uniform `models` or for one model."""
        resolution = None if self.resolution is None else positive_number("resolution", self.resolution)
        rtol, method = max(positive_number("rtol", self.rtol), 1e-16), one_of("method", self.method, ["auto", *METHODS])
        if resolution and question.name in ("active_links", "covariance", "duration_survival"):
            raise HypertempoError(f"{question.name} is in continuous time. For windows, use sim.simulate and measure.")
        if times is not None and question.name in ("duration", "mean_gap"):
            raise HypertempoError(
                f"{question.name} is a mean over time, so it takes no t=. For one moment, use deactivation_rate."
            )
        if resolution and times is not None and question.name in RATES + FLOWS:
            raise HypertempoError(f"Through windows, {question.name} is a mean over time. Drop t= or resolution=.")
        if self.digits is not None:
            digits = whole_number("digits", self.digits)
            value = self._by_formula(models, question, times, digits)
            return value, abs(value) * sp.Float(10) ** (1 - digits), f"exact, to {digits} digits"
        if models[0].network.n_nodes == sp.oo:  # there are formulas, and nothing to list
            value = self._by_formula(models, question, times, FLOAT_DIGITS).astype(float)
            return value, ROUNDING * np.abs(value), "closed form"
        selection = question.selection
        simplices = models[0].representatives(selection)
        request = Request(simplices, selection.pattern, question.pooled, resolution, rtol, fix_seed(self.seed), times)
        derive = {"active_links": _active_links, "covariance": _covariance}.get(question.name, _from_activity_and_flow)
        solver = _Solver(models, method)
        try:
            with serial_blas(), np.errstate(divide="ignore", invalid="ignore"):
                return *derive(solver, question, request), ", ".join(dict.fromkeys(solver.names))
        except NeedsSimulationError:
            found = [_simulated(model, question, request) for model in models]
        values, errors = (np.array([np.ravel(x) for x in part]) for part in zip(*found, strict=True))
        return values, errors, METHODS["simulation"]

    def _by_formula(self, models: list[Any], question: Question, times: FloatArray | None, digits: int) -> Any:
        if self.resolution is not None or self.method != "auto":
            raise HypertempoError(
                "digits= and the infinite ring use the formula, in continuous time. Drop resolution=, method=."
            )
        check_time(SECONDS_PER_SQUARED_DIGIT * digits**2, f"Finding {digits:,} digits", "Ask for fewer.")
        if times is not None and question.name in ("covariance", "duration_survival"):
            raise HypertempoError(f"Under a rhythm or presence, {question.name} has no formula. Drop digits=.")
        moments = [{}] if times is None else [{"t": t} for t in times.tolist()]
        found = [question.ask(theory, model, **moment) for model in models for moment in moments]
        return np.array([[sp.N(x, digits) for x in np.ravel(row)] for row in found], object)


@dataclass
class _Solver:
    """Solves the requests that make up one question, and keeps the names of their methods."""

    models: list[LinkProcess]
    method: str
    names: list[str] = field(default_factory=list)

    def __call__(self, request: Request) -> Answer:
        seed = child_seed(request.seed, len(self.names)) if self.names else request.seed
        answer, name = solve(self.models, request._replace(seed=seed), self.method)
        self.names.append(name)
        model = self.models[0]
        if (
            model.linear_form is not None
            and not varies_in_time(model)
            and not answer.activity.min() > SMALLEST_ACTIVITY
        ):
            raise LimitError(
                f"The activity is below {SMALLEST_ACTIVITY:g}, the limit of floating point here. "
                "Use digits=, a lower order or a larger alpha."
            )
        return answer


def _from_activity_and_flow(solver: _Solver, question: Question, request: Request) -> Numbers:
    """An activity, a rate, or a time that is their ratio. Errors add, as bounds do."""
    name, flow = question.name, "endings"
    if name not in RATES + FLOWS:
        return solver(request)[:2]
    if name == "duration_survival":
        flow = "survivors"
    elif name == "formation_rate" and request.times is not None:  # in the mean, as many begin as end
        flow = "beginnings"
    request = request._replace(flow=flow, span=question.span, rtol_of_flow=name in FLOWS)
    activity, error, rate, rate_error = solver(request)
    if name == "duration":
        return 1 / rate, _inverse_error(rate, rate_error)
    if name in RATES:
        return rate, rate_error
    rate, rate_error = (np.where(activity > 0, x, 0) for x in (rate, rate_error))
    frequency, frequency_error = activity * rate, error * rate + activity * rate_error
    if name == "mean_gap":
        gap_error = (1 - activity) * _inverse_error(frequency, frequency_error) + error / frequency
        return (1 - activity) / frequency, gap_error
    return frequency, frequency_error


def _inverse_error(value: FloatArray, error: FloatArray) -> FloatArray:
    """The error of ``1 / value``, which is unbounded where the value could be 0."""
    return error / value / np.maximum(value - error, 0)


def _active_links(solver: _Solver, question: Question, request: Request) -> Numbers:
    """Inclusion and exclusion over the mean moment of each number of a simplex's links."""
    size, rows = request.n_links, len(request.simplices)
    check_time(1e-5 * rows * 2.0 ** min(size, 99), f"Listing the subsets of {size} links", "Ask for a lower order.")
    value = error = np.zeros(1)
    counts = np.arange(size + 1)
    # P(j) is the sum over k of (-1)^(k - j) C(k, j) C(size, k) times the mean moment of k links.
    for k in range(size, 0, -1):
        check_memory(50 * k * rows * math.comb(size, k), f"The subsets of {size} links", "Ask for one simplex.")
        columns = np.array(list(combinations(request.pattern, k))).reshape(-1, 2 * k)
        factors = math.comb(size, k) * (-1.0) ** (k - counts) * [math.comb(k, j) for j in counts]
        subsets, pattern = request.simplices[:, columns].reshape(-1, 2 * k), np.arange(2 * k).reshape(k, 2)
        moment, moment_error, *_ = solver(request._replace(simplices=subsets, pattern=pattern))
        value, error = value + factors * moment, error + np.abs(factors) * (moment_error + ROUNDING * moment)
    return np.clip(value + (counts == 0), 0, 1), error + ROUNDING * (counts == 0)


def _covariance(solver: _Solver, question: Question, request: Request, rtol: float | None = None) -> Numbers:
    """The joint moment, less the product of the two activities. Walks are refined until the difference meets `rtol`."""
    model, lag, rtol = solver.models[0], question.span, rtol or request.rtol
    selections: list[Any] = [question.selection, question.other]
    first, second = (each.members(model.network)[0][each.pattern] for each in selections)

    def moment(pairs: IntArray, **fields: Any) -> Answer:
        nodes, pattern = np.unique(pairs, return_inverse=True)
        if model.simplices_alike:
            nodes = model.network.first_linked_nodes(len(nodes))
        return solver(request._replace(simplices=nodes[None], pattern=pattern.reshape(-1, 2), **fields))

    both = np.concatenate((first, second))
    joint = moment(both, span=lag, n_lagged=len(second)) if lag else moment(np.unique(both, axis=0))
    later = None if request.times is None else request.times + lag
    now, then = moment(first), moment(second, times=later)
    value = joint.activity - now.activity * then.activity
    error = joint.activity_error + now.activity_error * then.activity + now.activity * then.activity_error
    wanted_error = rtol * np.maximum(np.abs(value), joint.activity / 10)
    shortfall = np.nanmax([0, *(error / wanted_error).flat])
    if shortfall > 1.2 and METHODS["walks"] in solver.names:
        return _covariance(solver, question, request._replace(rtol=request.rtol / shortfall), rtol)
    return value, error + ROUNDING * joint.activity


def _simulated(model: LinkProcess, question: Question, request: Request) -> tuple[Any, Any]:
    if request.times is not None or (request.resolution and model.rhythm is not None):
        raise LimitError(
            "Only a simulation reaches this request, and its limit is a mean over time: no t=, and no resolution= "
            "under a rhythm. Use a smaller network, or sim.simulate and measure."
        )

    def measured(record: Any) -> Estimate:
        if question.pooled:
            return question.ask(measure, record)
        simplices = model.network.labelled(request.simplices)
        check_time(len(simplices) * (2e-3 + 1e-8 * len(record)), "Measuring each simplex", "Ask for one simplex.")
        found = [getattr(measure, question.name)(record, simplex) for simplex in simplices]
        value, error, dof = np.array([(x.value, x.error, x.dof) for x in found]).T
        return Estimate(value, error, found[0].method, dof=dof)

    def scale(record: Any) -> float:
        """A covariance may be 0, so its error is set against the product of the activities."""
        if question.other is None:
            return 0.0
        first, second = (measure.activity(record, each.labels).value for each in (question.selection, question.other))
        return first * second

    return by_simulation(model, request._replace(span=question.span), measured, scale)


def _curve(model: Any, curves: dict[str, Any]) -> tuple[list[LinkProcess], IntArray]:
    """The model at each point of the curves that were given, and the number of each point, in their common shape."""
    curves = {name: values for name, values in curves.items() if values is not None}
    require_link_model(model)
    if not curves:
        check_model(model)
        return [model], np.array(0)
    try:
        points = np.broadcast(*curves.values())
    except ValueError as error:
        raise HypertempoError(f"alpha and sigma must be numbers, or arrays that broadcast: {error}") from error
    if not points.size:
        raise HypertempoError("A curve needs at least one point.")
    check_time(SECONDS_PER_POINT * points.size, f"A curve of {points.size:,} points", "Use fewer.")
    models = [model.at(**dict(zip(curves, point, strict=True))) for point in points]
    for point in models:
        check_model(point)
    return models, np.arange(points.size).reshape(points.shape)
