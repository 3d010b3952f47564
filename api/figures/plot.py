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
from hypertempo.core.hoad import checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.law import frozen_array
from hypertempo.core.models import require_model
from hypertempo.core.network import simplex_labels
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import Seed
from hypertempo.figures.marks import COLOURS, axes, compare, keep, legend, numbers, plain
from hypertempo.figures.spreading import prevalence
from hypertempo.fitting.pithon_result import PithonFit
from hypertempo.fitting.pithon_surfaces import ErrorSurfaces
from hypertempo.sim.long_runs import usual_orders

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
    """When each link of a simplex is active, and below them, when all are."""
    ax, members = axes(ax), simplex_labels(simplex)
    rows = list(dict.fromkeys([*combinations(members, 2), members]))
    names = [", ".join(map(plain, row)) for row in rows]
    for height, (row, name) in enumerate(zip(rows, names, strict=True)):
        start, end = measure.intervals(record, row).select("start", "end").to_numpy().T
        ax.broken_barh(list(zip(start, end - start, strict=True)), (height - 0.3, 0.6), color=COLOURS[len(row) > 2])
        keep(ax, name, "data" if record.origin is None else "simulation", x=start, x_end=end)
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
    """The "activity" or "duration" of each order against sigma, with a run of length `t_max` at each `sigma`.

    The lines are exact, or from backward walks on a large network. Without `t_max` nothing is simulated.
    """
    one_of("quantity", quantity, QUANTITIES)
    require_model(model, "flips")
    if model.linear_form is None:
        raise HypertempoError(f"A sweep over sigma needs a Pithon model, not {type(model).__name__}.")
    ax, sigma, orders = axes(ax), np.ravel(sigma), orders or usual_orders(model.network)
    fine = np.linspace(sigma.min(), sigma.max(), CURVE_POINTS)
    for order in orders:
        compare(fine, theory=getattr(numerics, quantity)(model, order=order, sigma=fine), label=f"order {order}", ax=ax)
    if t_max is not None:

        def measured(kept: sim.Statistics) -> list[tuple[float, float]]:
            return [(found.value, found.error) for found in (getattr(kept, quantity)(order=k) for k in orders)]

        run = partial(sim.statistics, orders=orders)
        runs = sim.ensemble(
            model, measured, runs=1, t_max=t_max, sweep={"sigma": sigma}, seed=seed, simulate=run, executor=executor
        )
        for order, (value, error) in zip(orders, runs.values()[:, 0].transpose(1, 2, 0), strict=True):
            compare(sigma, simulation=Estimate(value, error, "time batches"), label=f"order {order}", ax=ax)
    ax.set(xlabel=r"collaborative strength $\sigma$", ylabel=quantity, yscale="log")
    return legend(ax)


def fit(result: PithonFit, quantity: str = "activity", *, ax: Axes | None = None) -> Axes:
    """The "activity" or "duration" of each order, in the data and in the fitted model."""
    rows = [row for row in result.comparisons if row.quantity == one_of("quantity", quantity, QUANTITIES)]
    ax, rows = axes(ax), sorted(rows, key=lambda row: row.order)
    orders = [row.order for row in rows]
    compare(orders, theory=[row.model for row in rows], label="model", ax=ax)
    compare(orders, data=[row.data for row in rows], label="data", ax=ax)
    ax.set(xlabel="order", xticks=orders, ylabel=quantity, yscale="log" if quantity == "activity" else "linear")
    return legend(ax)


def error_surface(surfaces: ErrorSurfaces, quantity: str = "activity", *, ax: Axes | None = None) -> Axes:
    """The relative error of the triangle "activity" or the link "duration", its zero curve, and the best fit."""
    ax, errors = axes(ax), getattr(surfaces, one_of("quantity", quantity, QUANTITIES))
    sigma, tau = np.meshgrid(surfaces.sigma, surfaces.tau)
    reach = min(1, np.abs(errors.value).max())
    mesh = ax.pcolormesh(sigma, tau, errors.value, cmap="PuOr_r", norm=CenteredNorm(halfrange=reach), shading="nearest")
    name = "triangle activity" if quantity == "activity" else "link duration"
    extend = "max" if errors.value.max() > reach else "neither"
    ax.figure.colorbar(mesh, ax=ax, label=f"error of {name}", format=PercentFormatter(1), extend=extend)
    curve = (surfaces.sigma_of_tau, surfaces.tau) if quantity == "activity" else (surfaces.sigma, surfaces.tau_of_sigma)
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
    """P(k) of a record in logarithmic bins, and that of a `Hoad` or `HiddenVariables` model as a line."""
    ax, degrees = axes(ax), measure.degrees(record, order=order)
    edges = degree_bins(max(degrees.max(), 1))
    if model is not None:
        require_model(model, "firing", "static")
        k = np.unique(np.geomspace(1, edges[-1], 200).astype(int))
        t = record.span if model.dynamics == "firing" else None
        chances = numerics.degree_distribution(model, k=k, t=t, order=order)
        seen = chances.value > 0.03 / len(degrees) / k  # no further than the record can reach
        compare(k[seen], theory=chances.entry(seen), label=label, ax=ax)
    counts, size = np.histogram(degrees, edges - 0.5)[0], np.diff(edges) * len(degrees)
    found = Estimate(counts / size, np.sqrt(counts) / size, "counting").entry(counts > 0)
    source = "data" if record.origin is None else "simulation"
    compare(bin_centres(edges)[counts > 0], label=label, ax=ax, **{source: found})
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
    simulated = partial(sim.ensemble, runs=runs, seed=seed, executor=executor)
    if model.dynamics == "static":
        if t is not None:
            raise HypertempoError("A static model has no time. Leave t out, and vary a symbol with sweep={'c': [...]}.")
        grid = {name: np.ravel(values).tolist() for name, values in (sweep or {}).items()}
        ax, (ratios, models) = axes(ax), _swept(model, grid)
        if len(grid) == 1 and not grid.keys() & {"n", "N", "m"}:
            with suppress(HypertempoError):  # a dense model has no curve
                x, along = _swept(model, {name: np.linspace(min(v), max(v), 41).tolist() for name, v in grid.items()})
                compare(x, theory=[numerics.giant_component(each).value for each in along], label=label, ax=ax)
        if runs:
            compare(ratios, simulation=simulated(models, measure.giant_component).mean(), label=label, ax=ax)
        ax.axvline(1, color="black", linestyle=":", linewidth=0.8)
        ax.set(xlabel="branching ratio", ylabel="largest component $S$")
        return legend(ax)
    if t is None or sweep is not None:
        raise HypertempoError("A HOAD model is drawn against time. Give the times t, and no sweep.")
    ax, firing, t = axes(ax), checked_hoad(model), frozen_array("t", np.ravel(t))
    fine = np.linspace(t.min(), t.max(), 5 * CURVE_POINTS)
    fine = np.unique(np.floor(fine)) if firing.clock.resolution else fine
    compare(fine, theory=numerics.giant_component(firing, t=fine), label=label, ax=ax)
    if runs:
        found = simulated(model, partial(measure.giant_component, t=t), t_max=t.max())
        compare(t, simulation=found.mean(), label=label, ax=ax)
    ax.set(xlabel="time $T$", ylabel="largest component $S$")
    return legend(ax)


def _swept(model: HypergraphModel, grid: Mapping[str, list[float]]) -> tuple[list[float], list[HypergraphModel]]:
    """The branching ratio and the model at each combination of values."""
    models = [model.at(**dict(zip(grid, point, strict=True))) for point in product(*grid.values())]
    return [numerics.branching_ratio(each).value for each in models], models


def degree_bins(largest: int) -> np.ndarray:
    """Whole edges from 1 to past `largest`, eight to a decade. A bin holds its lower edge."""
    return np.unique(np.ceil(10 ** (np.arange(8 * np.log10(largest) + 2) / 8)).astype(int))


def bin_centres(edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[:-1] * (edges[1:] - 1.0))
