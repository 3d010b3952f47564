"""Plots. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from hypertempo import measure, numerics, sim
from hypertempo.core.checks import one_of
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.law import frozen_array
from hypertempo.core.models import require_model
from hypertempo.core.network import simplex_labels
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import Seed
from hypertempo.figures.marks import COLOURS, axes, compare, keep, legend, numbers, plain
from hypertempo.fitting.pithon_result import PithonFit
from hypertempo.fitting.pithon_surfaces import ErrorSurfaces
from hypertempo.sim.long_runs import usual_orders
from hypertempo.sim.outbreaks import Outbreaks

__all__ = [
    "compare",
    "degree_distribution",
    "error_surface",
    "fit",
    "giant_component",
    "legend",
    "numbers",
    "prevalence",
    "sigma_sweep",
    "timeline",
]

QUANTITIES = ("activity", "duration")
CURVE_POINTS = 60


def timeline(record: Contacts, simplex: Iterable[Hashable], *, ax: Axes | None = None) -> Axes:
    """When each link of a simplex is active, and below them, when all are.

    Parameters
    ----------
    record : Contacts
    simplex : sequence of nodes
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = axes(ax)
    members = simplex_labels(simplex)
    rows = list(dict.fromkeys([*combinations(members, 2), members]))
    names = [", ".join(map(plain, row)) for row in rows]
    for height, (row, name) in enumerate(zip(rows, names, strict=True)):
        start, end = measure.intervals(record, row).select("start", "end").to_numpy().T
        ax.broken_barh(list(zip(start, end - start, strict=True)), (height - 0.3, 0.6), color=COLOURS[len(row) > 2])
        keep(ax, name, _source(record), x=start, x_end=end)
    ax.set(xlim=record.window, xlabel="time", ylim=(len(rows) - 0.5, -0.5), yticks=range(len(rows)), yticklabels=names)
    return ax


def sigma_sweep(
    model: Pithon,
    quantity: str = "activity",
    *,
    sigma: ArrayLike = (0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9),
    orders: Sequence[int] | None = None,
    t_max: float | None = None,
    seed: Seed = 0,
    executor: Executor | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The activity or duration of each order against sigma. Lines are exact, or from backward walks.

    Parameters
    ----------
    model : Pithon
    quantity : {"activity", "duration"}
    sigma : array
        Where to simulate. The lines span these values.
    orders : sequence of int, optional
        By default, those of 1, 2 and 3 that the network has.
    t_max : float, optional
        The length of the run at each `sigma`. Without it nothing is simulated.
    seed, executor
        As for `sim.ensemble`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    one_of("quantity", quantity, QUANTITIES)
    require_model(model, "flips")
    if model.linear_form is None:
        raise HypertempoError(f"A sweep over sigma needs a Pithon model, not {type(model).__name__}.")
    ax = axes(ax)
    sigma = np.ravel(sigma)
    orders = orders or usual_orders(model.network)
    fine = np.union1d(sigma, np.linspace(sigma.min(), sigma.max(), CURVE_POINTS))
    for order in orders:
        line = getattr(numerics, quantity)(model, order=order, sigma=fine)
        compare(fine, theory=line, label=f"order {order}", ax=ax)

    def measured(run: sim.Statistics) -> dict[str, list[float]]:
        found = [getattr(run, quantity)(order=order) for order in orders]
        return {"value": [each.value for each in found], "error": [each.error for each in found]}

    if t_max is not None:
        run = partial(sim.statistics, orders=orders)
        runs = sim.ensemble(
            model, measured, runs=1, t_max=t_max, sweep={"sigma": sigma}, seed=seed, simulate=run, executor=executor
        )
        points = Estimate(runs.values("value"), runs.values("error"), "time batches")  # axes: sigma, run, order
        for column, order in enumerate(orders):
            compare(sigma, simulation=points.entry(np.s_[:, 0, column]), label=f"order {order}", ax=ax)
    ax.set(xlabel=r"collaborative strength $\sigma$", ylabel=quantity, yscale="log")
    return legend(ax)


def fit(result: PithonFit, quantity: str = "activity", *, ax: Axes | None = None) -> Axes:
    """The activity or duration of each order, in the data and in the fitted model.

    Parameters
    ----------
    result : PithonFit
    quantity : {"activity", "duration"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    one_of("quantity", quantity, QUANTITIES)
    ax = axes(ax)
    rows = sorted((row for row in result.comparisons if row.quantity == quantity), key=lambda row: row.order)
    orders = [row.order for row in rows]
    compare(orders, theory=[row.model for row in rows], label="model", ax=ax)
    compare(orders, data=[row.data for row in rows], label="data", ax=ax)
    ax.set(xlabel="order", xticks=orders, ylabel=quantity, yscale="log" if quantity == "activity" else "linear")
    return legend(ax)


def error_surface(surfaces: ErrorSurfaces, quantity: str = "activity", *, ax: Axes | None = None) -> Axes:
    """The relative error of the triangle activity or the link duration, its zero curve, and the best fit.

    Parameters
    ----------
    surfaces : ErrorSurfaces
    quantity : {"activity", "duration"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if one_of("quantity", quantity, QUANTITIES) == "activity":
        name, errors = "triangle activity", surfaces.activity
        curve = (surfaces.sigma_of_tau, surfaces.tau)
    else:
        name, errors = "link duration", surfaces.duration
        curve = (surfaces.sigma, surfaces.tau_of_sigma)
    ax = axes(ax)
    sigma, tau = np.meshgrid(surfaces.sigma, surfaces.tau)
    reach = min(1, np.abs(errors.value).max())
    mesh = ax.pcolormesh(sigma, tau, errors.value, cmap="PuOr_r", norm=CenteredNorm(halfrange=reach), shading="nearest")
    extend = "max" if errors.value.max() > reach else "neither"
    ax.figure.colorbar(mesh, ax=ax, label=f"error of {name}", format=PercentFormatter(1), extend=extend)
    ax.plot(*curve, "k--")
    ax.plot(*surfaces.crossing, "ko")
    keep(ax, f"error of {name}", "theory", x=sigma, y=tau, z=errors.value, error=errors.error)
    keep(ax, "zero curve", "theory", x=curve[0], y=curve[1])
    keep(ax, "best fit", "theory", x=surfaces.crossing[0], y=surfaces.crossing[1])
    ax.set(xlabel=r"$\sigma$", ylabel=r"$\tau$")
    return ax


def degree_distribution(
    record: Groups | Contacts, model: Any = None, *, order: int | None = None, label: str = "", ax: Axes | None = None
) -> Axes:
    """P(k) of a record in logarithmic bins, and that of a model as a line.

    Parameters
    ----------
    record : Groups or Contacts
    model : Hoad or HiddenVariables, optional
    order : int, optional
        By default the degree counts all orders.
    label, ax
        As for `compare`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = axes(ax)
    degrees = measure.degrees(record, order=order)
    edges = degree_bins(max(degrees.max(), 1))
    if model is not None:
        require_model(model, "firing", "static")
        k = np.unique(np.geomspace(1, edges[-1], 200).astype(int))
        t = record.span if model.dynamics == "firing" else None
        chances = numerics.degree_distribution(model, k=k, t=t, order=order)
        seen = chances.value > 0.03 / len(degrees) / k  # no further than the record can reach
        compare(k[seen], theory=chances.entry(seen), label=label, ax=ax)
    counts, _ = np.histogram(degrees, edges - 0.5)
    size = np.diff(edges) * len(degrees)
    found = Estimate(counts / size, np.sqrt(counts) / size, "counting").entry(counts > 0)
    compare(bin_centres(edges)[counts > 0], label=label, ax=ax, **{_source(record): found})
    ax.set(xlabel="hyper-degree $k$", ylabel="$P(k)$", xscale="log", yscale="log")
    return legend(ax)


def giant_component(
    model: HypergraphModel,
    t: ArrayLike | None = None,
    *,
    sweep: Mapping[str, ArrayLike] | None = None,
    runs: int = 10,
    seed: Seed = 0,
    label: str = "",
    executor: Executor | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The largest component of simulated runs, beside the theory for large N.

    A HOAD model is drawn against time, with its giant component as a line. A static model is drawn against its
    branching ratio, with the threshold at 1 dotted, and has a line if one parameter of its kernel or law is swept.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    t : array
        The times at which to measure a HOAD model.
    sweep : mapping, optional
        For a static model, values of its symbols, as in ``{"c": [0.5, 1, 2]}``. Each combination gives a point.
    runs : int
        For each point. With 0, only the theory is drawn.
    seed, executor
        As for `sim.ensemble`.
    label, ax
        As for `compare`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_model(model, "firing", "static")
    if model.dynamics == "static" and t is not None:
        raise HypertempoError("A static model has no time. Leave t out, and vary a symbol with sweep={'c': [...]}.")
    if model.dynamics == "firing" and (t is None or sweep is not None):
        raise HypertempoError("A HOAD model is drawn against time. Give the times t, and no sweep.")
    ax = axes(ax)
    simulated = partial(sim.ensemble, runs=runs, seed=seed, executor=executor)
    if t is None:
        grid = {name: np.ravel(values).tolist() for name, values in (sweep or {}).items()}
        ratios, models = _swept(model, grid)
        if len(grid) == 1 and not grid.keys() & {"n", "N", "m"}:
            fine_grid = {name: np.linspace(min(values), max(values), 41).tolist() for name, values in grid.items()}
            with suppress(HypertempoError):  # a dense model has no curve
                fine_ratios, fine_models = _swept(model, fine_grid)
                line = [numerics.giant_component(each).value for each in fine_models]
                compare(fine_ratios, theory=line, label=label, ax=ax)
        if runs:
            compare(ratios, simulation=simulated(models, measure.giant_component).mean(), label=label, ax=ax)
        ax.axvline(1, color="black", linestyle=":", linewidth=0.8)
        ax.set(xlabel="branching ratio")
    else:
        t = frozen_array("t", np.ravel(t))
        fine = np.linspace(t.min(), t.max(), 5 * CURVE_POINTS)
        if checked_hoad(model).clock.resolution:
            fine = np.unique(np.floor(fine))
        compare(fine, theory=numerics.giant_component(model, t=fine), label=label, ax=ax)
        if runs:
            found = simulated(model, partial(measure.giant_component, t=t), t_max=t.max())
            compare(t, simulation=found.mean(), label=label, ax=ax)
        ax.set(xlabel="time $T$")
    ax.set(ylabel="largest component $S$")
    return legend(ax)


def prevalence(outbreaks: Outbreaks, model: Hoad | None = None, *, label: str = "", ax: Axes | None = None) -> Axes:
    """The mean infectious share of simulated outbreaks against time.

    Parameters
    ----------
    outbreaks : Outbreaks
        From `sim.spread`.
    model : Hoad, optional
        Add `numerics.prevalence` as a line, for the same process and the same share of random first nodes.
    label, ax
        As for `compare`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(outbreaks, Outbreaks):
        raise HypertempoError(f"This needs the result of sim.spread, not {type(outbreaks).__name__}.")
    ax = axes(ax)
    label = label or str(outbreaks.process)
    if model is not None:
        fine = np.linspace(0, outbreaks.t[-1], 5 * CURVE_POINTS)
        line = numerics.prevalence(model, outbreaks.process, t=fine, infected=outbreaks.infected)
        compare(fine, theory=line, label=label, ax=ax)
    compare(outbreaks.t, simulation=outbreaks.prevalence, label=label, ax=ax)
    ax.set(xlabel="time since the start", ylabel="infectious share")
    return legend(ax)


def _source(record: Contacts | Groups) -> str:
    return "data" if record.origin is None else "simulation"


def _swept(model: HypergraphModel, grid: Mapping[str, list[float]]) -> tuple[list[float], list[HypergraphModel]]:
    """The branching ratio and the model at each combination of values."""
    models = [model.at(**dict(zip(grid, point, strict=True))) for point in product(*grid.values())]
    return [numerics.branching_ratio(each).value for each in models], models


def degree_bins(largest: int) -> np.ndarray:
    """Whole edges from 1 to past `largest`, eight to a decade. A bin holds its lower edge."""
    return np.unique(np.ceil(10 ** (np.arange(8 * np.log10(largest) + 2) / 8)).astype(int))


def bin_centres(edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[:-1] * (edges[1:] - 1.0))
