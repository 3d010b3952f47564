"""The activity, deactivation rate and duration of simplices, as numbers with errors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from hypertempo import theory
from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import one_of, positive_number, whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_time
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.core.selection import Labels, Selection
from hypertempo.core.threads import serial_blas
from hypertempo.numerics.pithon.methods import METHODS, solve
from hypertempo.numerics.pithon.request import Request, check_model
from hypertempo.numerics.pithon.walks import MIN_POPULATIONS

if TYPE_CHECKING:
    import polars as pl

QUANTITIES = ("activity", "deactivation_rate", "duration")
SMALLEST_ACTIVITY = 1e-280
SECONDS_PER_POINT = 6e-3  # to set up one model of a curve
SECONDS_PER_SQUARED_DIGIT = 6e-8


def activity(
    model: LinkProcess,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    resolution: float | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    rtol: float = 0.01,
    digits: int | None = None,
    method: str = "auto",
    seed: Seed = 0,
) -> Estimate:
    """The stationary probability that all links of a simplex are active. Exact, to within the error given.

    Parameters
    ----------
    model : Pithon or LinkModel
    simplex : tuple of node labels, optional
    order : int, optional
        In place of `simplex`: the mean over all cliques of ``order + 1`` nodes.
    resolution : float, optional
        As seen through windows of this width, in which a link counts if it is active at any moment.
    alpha, sigma : array, optional
        Values in place of the model's own. They broadcast, and the result has their shape.
    rtol : float
        The relative standard error at which backward walks stop. An exact method gives about 1e-12.
    digits : int, optional
        Evaluate the exact solution to this many digits, as a ``sympy.Float``. For small or symmetric graphs.
    method : {"auto", "moments", "states", "walks"}
        The moment equations and the chain over all states are exact. "auto" takes one of them if it needs
        only a few seconds, or less time than walks would. The choice depends on the request alone.
    seed : int
        For walks. The result does not depend on the number of cores.

    Returns
    -------
    Estimate
        `error` is a standard error for walks, and a bound for the other methods.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.activity(model, (0, 1, 2)):.10f}")
    0.1040000000
    >>> numerics.activity(model, order=2, sigma=[0, 0.5, 0.9]).value.round(4)
    array([0.027 , 0.104 , 0.2435])
    """
    options = _Options("activity", resolution, rtol, method, seed)
    return options.estimate(model, simplex, order, alpha, sigma, digits)


def deactivation_rate(
    model: LinkProcess,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    resolution: float | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    rtol: float = 0.01,
    digits: int | None = None,
    method: str = "auto",
    seed: Seed = 0,
) -> Estimate:
    """The rate at which an active simplex loses a link: the reciprocal of `duration`. Exact.

    The parameters are those of `activity`.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.deactivation_rate(model, order=2):.6f}")
    0.025000
    """
    options = _Options("deactivation_rate", resolution, rtol, method, seed)
    return options.estimate(model, simplex, order, alpha, sigma, digits)


def duration(
    model: LinkProcess,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    resolution: float | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    rtol: float = 0.01,
    digits: int | None = None,
    method: str = "auto",
    seed: Seed = 0,
) -> Estimate:
    """The mean length of an interaction: active time over the number of interactions. Exact.

    An order pools the interactions of all its simplices, as `measure.duration` does. Through windows, an
    interaction is a run of consecutive active windows. Under a `LinkModel`, a simplex that is never active has
    the duration NaN, and one that stays active has infinity. The parameters are those of `activity`.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.duration(model, order=1):.6f}")
    72.000000
    """
    options = _Options("duration", resolution, rtol, method, seed)
    return options.estimate(model, simplex, order, alpha, sigma, digits)


def per_simplex(
    model: LinkProcess,
    quantity: str = "activity",
    *,
    order: int,
    resolution: float | None = None,
    rtol: float = 0.01,
    method: str = "auto",
    seed: Seed = 0,
) -> pl.DataFrame:
    """The "activity", "deactivation_rate" or "duration" of every simplex of an order, one to a row.

    The options are those of `activity`, and `rtol` holds for each row.

    Returns
    -------
    polars.DataFrame
        Columns ``node_0`` to ``node_k``, the quantity, its error (such as ``activity_error``), and ``method``.

    Examples
    --------
    >>> model = ht.Pithon(nx.lollipop_graph(3, 1), alpha=0.3, tau=60, sigma=0.5)
    >>> numerics.per_simplex(model, "duration", order=1)["duration"].round(1).to_list()
    [69.6, 69.3, 69.3, 69.6]
    """
    import polars as pl

    from hypertempo.measure.listing import node_columns

    options = _Options(one_of("quantity", quantity, QUANTITIES), resolution, rtol, method, seed)
    check_model(model)
    selection = Selection.of(None, order)
    simplices = selection.members(model.network)
    value, error, name = options.numbers([model], model.representatives(selection), pooled=False)
    columns = {quantity: np.resize(value, len(simplices)), f"{quantity}_error": np.resize(error, len(simplices))}
    return pl.DataFrame(node_columns(model.network.nodes, simplices) | columns).with_columns(method=pl.lit(name))


@dataclass(frozen=True)
class _Options:
    quantity: str
    resolution: float | None
    rtol: float
    method: str
    seed: Seed

    def estimate(self, model: Any, simplex: Any, order: Any, alpha: Any, sigma: Any, digits: int | None) -> Estimate:
        selection = Selection.of(simplex, order)
        models, shape = _points(model, {"alpha": alpha, "sigma": sigma})
        if digits is None:
            value, error, name = self.numbers(models, models[0].representatives(selection), pooled=True)
        else:
            value, error, name = self._digits(models, selection, whole_number("digits", digits))
        shaped: list[Any] = [x.reshape(shape) if shape else x.item() for x in (value, error)]
        return Estimate(shaped[0], shaped[1], name, dof=MIN_POPULATIONS - 1 if name == METHODS["walks"] else math.inf)

    def numbers(self, models: list[Any], simplices: IntArray, *, pooled: bool) -> tuple[FloatArray, FloatArray, str]:
        resolution = None if self.resolution is None else positive_number("resolution", self.resolution)
        rtol, endings = max(positive_number("rtol", self.rtol), 1e-16), self.quantity != "activity"
        request = Request(simplices, pooled, endings, resolution, rtol, fix_seed(self.seed))
        with serial_blas():
            answer, name = solve(models, request, one_of("method", self.method, ["auto", *METHODS]))
        if models[0].linear_form is not None and not answer.activity.min() > SMALLEST_ACTIVITY:
            raise LimitError(
                f"The activity is below {SMALLEST_ACTIVITY:g}, the limit of floating point here. "
                "Use digits=, a lower order or a larger alpha."
            )
        if self.quantity == "duration":
            with np.errstate(divide="ignore", invalid="ignore"):
                return 1 / answer.rate, answer.rate_error / answer.rate / answer.rate, name
        return (answer.rate, answer.rate_error, name) if endings else (answer.activity, answer.activity_error, name)

    def _digits(self, models: list[Any], selection: Selection, digits: int) -> tuple[Any, Any, str]:
        if self.resolution is not None or self.method != "auto":
            raise HypertempoError("digits= evaluates the exact solution in continuous time. Drop resolution=, method=.")
        check_time(SECONDS_PER_SQUARED_DIGIT * digits**2, f"Finding {digits:,} digits", "Ask for fewer.")
        formula = getattr(theory, self.quantity)
        value = np.array([sp.N(formula(model, **selection.arguments), digits) for model in models], object)
        return value, value * sp.Float(10) ** (1 - digits), f"exact, to {digits} digits"


def _points(model: Any, curves: dict[str, Any]) -> tuple[list[LinkProcess], tuple[int, ...]]:
    """The model at each point of the curves that were given, and their common shape."""
    curves = {name: values for name, values in curves.items() if values is not None}
    require_link_model(model)
    if not curves:
        check_model(model)
        return [model], ()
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
    return models, points.shape
