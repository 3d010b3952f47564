"""Plots. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import combinations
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
from hypertempo.core.hoad import Hoad
from hypertempo.core.network import simplex_labels
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import Seed
from hypertempo.figures.marks import COLOURS, axes, compare, keep, legend, numbers, plain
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
    if not isinstance(model, Pithon):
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
        k, t = np.unique(np.geomspace(1, edges[-1], 200).astype(int)), record.span if isinstance(model, Hoad) else None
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
    model: Hoad,
    t: ArrayLike,
    *,
    runs: int = 10,
    seed: Seed = 0,
    label: str = "",
    executor: Executor | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The giant component S for large N as a line, and the largest component of `runs` runs at the times `t`."""
    ax, t = axes(ax), np.ravel(t)
    fine = np.linspace(t.min(), t.max(), 5 * CURVE_POINTS)
    fine = np.unique(np.floor(fine)) if model.clock == "discrete" else fine
    compare(fine, theory=numerics.giant_component(model, t=fine), label=label, ax=ax)
    if runs:
        largest = partial(measure.giant_component, t=t)
        found = sim.ensemble(model, largest, runs=runs, t_max=t.max(), seed=seed, executor=executor)
        compare(t, simulation=found.mean(), label=label, ax=ax)
    ax.set(xlabel="time $T$", ylabel="largest component $S$")
    return legend(ax)


def degree_bins(largest: int) -> np.ndarray:
    """Whole edges from 1 to past `largest`, eight to a decade. A bin holds its lower edge."""
    return np.unique(np.ceil(10 ** (np.arange(8 * np.log10(largest) + 2) / 8)).astype(int))


def bin_centres(edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[:-1] * (edges[1:] - 1.0))
