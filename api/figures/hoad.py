"""The HOAD paper's Figs. 1 to 3. Each docstring is the figure's caption."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from hypertempo import measure, numerics, readwrite, sim
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad
from hypertempo.core.laws import PowerLaw
from hypertempo.figures import plot
from hypertempo.figures.setting import Setting, coauthorship, mean_where_defined, page
from hypertempo.fitting.hoad_percolation import percolation_table

ORDERS = (1, 2, 5)
SUBJECTS = ("Geology", "History")


def degrees(setting: Setting) -> Figure:
    """Hyper-degrees (a) and their correlations (b) at T = 1,000, with activities a^-2.25 on [0.001, 1]; 8 runs of
    10^5 nodes (full: 10^6). The dotted line is the paper's form for large k, and the others hold at every k.

    The paper's text gives no parameters, so these are ours. Its formulas are derived again from its prose.
    """
    law = PowerLaw(2.25, 1e-3, 1)
    mean = float(law.moment(1))
    variance = float(law.moment(2)) - mean**2
    t = 1000
    edges = plot.degree_bins(700)
    every_degree = np.arange(edges[-1])

    def binned(run: Groups) -> dict[str, np.ndarray]:
        shares = measure.degree_distribution(run, k=every_degree).value
        neighbours = np.nan_to_num(measure.neighbour_degree(run, k=every_degree).value)
        share = np.add.reduceat(shares, edges[:-1])
        total = np.add.reduceat(shares * neighbours, edges[:-1])
        return {"share": share / np.diff(edges), "neighbours": total / np.where(share > 0, share, np.nan)}

    figure, (left, right) = page(1, 2, 2.9)
    centres = plot.bin_centres(edges)
    for m in ORDERS:
        model = Hoad({m: law}, setting.size(10**5, 10**6))
        label = f"$m = {m}$"
        runs = setting.ensemble(model, binned, m, runs=8, t_max=t)
        picked = m * mean * t  # the mean number of links that others start with a node
        k = every_degree[every_degree > picked + 1]
        shown = centres > picked + 1

        exact = numerics.degree_distribution(model, k=k, t=t)
        found = mean_where_defined(runs.values("share")).entry(shown)
        plot.compare((k - picked) / t, theory=_rescaled(exact, 0, t), label=label, ax=left)
        plot.compare((centres[shown] - picked) / t, simulation=_rescaled(found, 0, t), label=label, ax=left)

        uncorrelated = 1 + (m + 1) * mean * t
        exact = numerics.neighbour_degree(model, k=k, t=t)
        found = mean_where_defined(runs.values("neighbours")).entry(shown)
        plot.compare(k / t, theory=_rescaled(exact, uncorrelated, 1 / t), label=label, ax=right)
        plot.compare(centres[shown] / t, simulation=_rescaled(found, uncorrelated, 1 / t), label=label, ax=right)
    x = np.geomspace(1e-3, 1, 30)
    plot.compare(x, theory=np.exp(law.log_density(x)), label=r"$\rho$", ax=left)
    plot.compare(x[5:], theory=variance / x[5:], label="$s^2 T / k$", ax=right)
    left.set(xlabel=r"$k/T - m\langle a\rangle$", ylabel="$T\\,P_T(k)$", xscale="log", yscale="log")
    right.set(xlabel="$k/T$", ylabel=r"$(k_{nn} - 1)/T - (m + 1)\langle a\rangle$", xscale="log", yscale="log")
    for ax in (left, right):
        plot.legend(ax)
    return figure


def percolation(setting: Setting) -> Figure:
    """The largest component (a), its variance over 200 runs (b) with T_c dotted, and how the variance's peak nears
    T_c (c), with activities a^-2.25 on [0.001, 0.03]. Panels (a) and (b) have 3 × 10^4 nodes (full: 10^6).

    The paper's text gives no parameters, so these are ours. The lines in (a) go beyond the paper. Those in (c) are
    fits of T_c + b N^-ν.
    """
    figure, (growth, spread, scaling) = page(1, 3, 2.5)
    sizes = 250 * 4 ** np.arange(setting.size(5, 7))
    for m in ORDERS:
        model = Hoad({m: PowerLaw(2.25, 1e-3, 0.03)}, setting.size(30_000, 10**6))
        label = f"$m = {m}$"
        critical = numerics.percolation_time(model).value
        t = critical * np.geomspace(0.6, 3, 33)
        runs = setting.ensemble(model, partial(measure.giant_component, t=t), m, runs=200, t_max=t[-1])
        plot.giant_component(model, t, runs=0, label=label, ax=growth)
        plot.compare(t[::3], simulation=runs.mean().entry(np.s_[::3]), label=label, ax=growth)
        squares = (runs.values() - runs.mean().value) ** 2 * runs.runs / (runs.runs - 1)
        plot.compare(t, simulation=mean_where_defined(squares), label=label, ax=spread)
        spread.axvline(critical, color="black", linestyle=":", linewidth=0.8)

        fit = sim.finite_size_scaling(model, sizes.tolist(), method="giant", runs=400, **setting.how)
        label += rf", $\nu = {fit.nu.value:.2f}$"
        lags = [_rescaled(time, critical, 1 / critical) for time in fit.times]
        plot.compare(sizes, theory=fit(sizes) / critical - 1, simulation=lags, label=label, ax=scaling)
    growth.set(xscale="log", ylim=(-0.02, 1))
    spread.set(xlabel="time $T$", ylabel="variance of $S$", xscale="log")
    spread.ticklabel_format(axis="y", style="sci", scilimits=(0, 0), useMathText=True)
    spread.yaxis.get_offset_text().set_x(0.2)
    scaling.set(xlabel="nodes $N$", ylabel="$(T(N) - T_c)/T_c$", xscale="log", yscale="log")
    scaling.set_ylim(top=3 * scaling.get_ylim()[1])  # room for the legend above the curves
    plot.legend(growth, "upper left")
    plot.legend(scaling, "upper right")
    return figure


def projection(setting: Setting) -> Figure:
    """Percolation times, in years, of HOAD models with the activities of two co-authorship records, and of their
    first-order projections. Lines hold for large N; points are 20 runs (full: 200) at the record's own N.

    The projection and the rule for activities (`rule="share"`) are reconstructed from the paper's prose. On a subset
    of the data the effect shows but the paper's numbers do not, and simulated times lie well above the lines.
    """
    figure, panels = page(1, 2, 2.9, SUBJECTS)
    for ax, subject in zip(panels, SUBJECTS, strict=True):
        record = readwrite.read(coauthorship(subject))
        runs = setting.size(20, 200)
        found = percolation_table(record, orders=range(1, 6), rule="share", runs=runs, **setting.how)
        orders = [row["order"] for row in found.rows]
        for prefix, label in (("", "order $m$"), ("first_order_", "first order")):
            predicted = [row[f"{prefix}predicted"] for row in found.rows]
            simulated = [row[f"{prefix}simulated"] for row in found.rows]
            plot.compare(orders, theory=predicted, simulation=simulated, label=label, ax=ax)
        ax.set(xlabel="order $m$", xticks=orders, ylabel="percolation time", yscale="log")
        plot.legend(ax)
    return figure


def _rescaled(estimate: Estimate, shift: float, scale: float) -> Estimate:
    return Estimate((estimate.value - shift) * scale, estimate.error * scale, estimate.method)
