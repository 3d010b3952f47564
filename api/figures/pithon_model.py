"""The PITHON paper's Figs. 1 to 4, on the model alone. Each docstring is the figure's caption."""

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from hypertempo import measure, numerics, sim
from hypertempo.core.contacts import Contacts
from hypertempo.core.pithon import Pithon
from hypertempo.figures import plot
from hypertempo.figures.marks import COLOURS
from hypertempo.figures.setting import Setting, mean_where_defined, page

MU_AXES = {"xlabel": r"threshold $\Delta t$", "xscale": "log"}


def states(setting: Setting) -> Figure:
    """A triangle is active while its three links are (b), and each link's flip rates follow the other two (c).

    The paper gives no parameters. Ours are α = 0.4, τ = 60, σ = 0.5.
    """
    model = Pithon(nx.complete_graph("uvw"), alpha=0.4, tau=60, sigma=0.5)
    run = sim.simulate(model, 1000, seed=setting.seed)
    figure, (sketch, lines, rates) = page(1, 3, 2.2, width_ratios=[1, 2.4, 2.4])
    corners = {"u": (0, 0), "v": (1, 0), "w": (0.5, 0.87)}
    sketch.fill(*zip(*corners.values(), strict=True), color=COLOURS[1], alpha=0.6)
    nx.draw(
        model.graph,
        corners,
        sketch,
        with_labels=True,
        node_color="white",
        edgecolors="black",
        edge_color=COLOURS[0],
        width=3,
    )
    sketch.set(aspect="equal", xlim=(-0.25, 1.25), ylim=(-0.25, 1.1), anchor="N")
    plot.timeline(run, ("u", "v", "w"), ax=lines)
    changes = np.unique([*run.window, *run.start, *run.end])
    since = changes[:-1, None]
    adjacent = run.link > 0  # link 0 is (u, v)
    active = (adjacent & (run.start <= since) & (since < run.end)).sum(axis=1)
    for state, name in enumerate(("on, $q_0$", "off, $q_1$")):
        rate = [float(model.flip_rate(0, state, int(count))) for count in active]
        plot.compare(np.repeat(changes, 2)[1:-1], theory=np.repeat(rate, 2), label=name, ax=rates)
    rates.set(xlim=run.window, ylim=(0, 0.033), xlabel="time", ylabel="flip rate of u, v")
    plot.legend(rates, "upper right")
    return figure


def collaboration(setting: Setting) -> Figure:
    """Activity and duration on K5 at α = 0.3, τ = 60. Lines are exact; points are runs of length 10^8.

    The lines solve the paper's Eq. 1, which its Eq. 16 does not. Order 4 has about a hundred events at σ = 0.
    """
    figure, panels = page(1, 2, 2.9)
    model = Pithon.complete(5, alpha=0.3, tau=60)
    sigma = [*np.arange(10) / 10, 0.95, 0.98]
    for ax, quantity in zip(panels, plot.QUANTITIES, strict=True):
        plot.sigma_sweep(model, quantity, sigma=sigma, orders=[1, 2, 3, 4], t_max=1e8, ax=ax, **setting.how)
    return figure


def density(setting: Setting) -> Figure:
    """Denser networks suppress groups. Watts–Strogatz, 100 nodes, rewiring 0.2, α = 0.1; 300 runs of length 10^4
    (full: 10^4 runs). Lines are exact or from backward walks.

    The paper's text gives neither σ nor τ. Ours are 0.8 and 60, with one network for each degree. Bars are standard
    errors of the mean, where the paper's are standard deviations.
    """
    degrees = np.arange(6, 21, 2)
    orders = (1, 2, 3)
    graphs = [nx.watts_strogatz_graph(100, int(degree), 0.2, seed=setting.seed) for degree in degrees]
    models = [Pithon(graph, alpha=0.1, tau=60, sigma=0.8) for graph in graphs]

    def activities(run: Contacts) -> list[float]:
        return [measure.activity(run, order=order).value for order in orders]

    found = setting.ensemble(models, activities, 0, runs=setting.size(300, 10_000), t_max=1e4).mean()
    figure, ax = page(1, 1, 3)
    for column, order in enumerate(orders):
        numbers = [numerics.activity(model, order=order, seed=setting.seed) for model in models]
        plot.compare(degrees, theory=numbers, simulation=found.entry(np.s_[:, column]), label=f"order {order}", ax=ax)
    ax.set(xlabel="mean degree", ylabel="activity", yscale="log")
    ax.set_title("", loc="left")
    figure.set_figwidth(4)
    plot.legend(ax)
    return figure


def correlation(setting: Setting) -> Figure:
    """Interactions close in time are close in the network. Watts–Strogatz, 50 nodes, degree 4, rewiring 0.2,
    α = 0.2, τ = 60; 100 runs of length 10^4 (full: 1,000 runs).

    The paper's text does not list its values of σ. At σ = 0, μ of links lies a little above 1, because a link cannot
    have two interactions at once, and μ of triangles lies below 1, because triangles share links.
    """
    model = Pithon(nx.watts_strogatz_graph(50, 4, 0.2, seed=setting.seed), alpha=0.2, tau=60)
    sigmas = (0, 0.5, 0.8, 0.95)
    thresholds = np.geomspace(1, 1e4, 17)

    def mu(run: Contacts) -> np.ndarray:
        return measure.topological_correlation(run, thresholds=thresholds)["mu"].to_numpy().reshape(2, -1)

    runs = setting.ensemble(model, mu, 0, runs=setting.size(100, 1000), t_max=1e4, sweep={"sigma": sigmas})
    found = mean_where_defined(runs.values(), axis=1)
    figure, panels = page(1, 2, 2.9, ["order 1", "order 2"])
    for column, ax in enumerate(panels):
        for row, sigma in enumerate(sigmas):
            plot.compare(thresholds, simulation=found.entry((row, column)), label=rf"$\sigma = {sigma}$", ax=ax)
        ax.set(**MU_AXES, ylabel=rf"$\mu^{{({column + 1})}}$")
    plot.legend(panels[1])
    return figure
