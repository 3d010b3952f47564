"""The PITHON paper's Figs. 5 to 8, on its three data sets. Each docstring is the figure's caption."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from hypertempo import measure, sim
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.figures import plot
from hypertempo.figures.pithon_model import MU_AXES
from hypertempo.figures.setting import CONTACT_DATA, Setting, mean_where_defined, page
from hypertempo.fitting.pithon_result import PithonFit


def search(setting: Setting) -> Figure:
    """Relative errors of the triangle activity (top) and the link duration (bottom), with α from the paper's
    estimator. Dashes mark no error, and the dot marks where both vanish.

    The surfaces come from backward walks, not from simulation. The dot lies a little off `fit_pithon`'s result,
    because the paper's estimator of α holds only at σ = 0.
    """
    figure, panels = page(2, 3, 4, CONTACT_DATA * 2)
    for column, fit in zip(panels.T, setting.fits().values(), strict=True):
        surfaces = fit.surfaces(points=setting.size(9, 21), rtol=setting.size(0.01, 0.005))
        for ax, quantity in zip(column, plot.QUANTITIES, strict=True):
            plot.error_surface(surfaces, quantity, ax=ax)
    return figure


def orders(setting: Setting) -> Figure:
    """Activity and duration (s) by order, in the data and the fitted model. The filled points pool 100 runs as long
    as the data (full: 1,000 runs). Only the activities of orders 1 and 2 and the duration of order 1 were fitted.

    Bars are standard errors, where the paper's are standard deviations. The parameters are our own fits.
    """
    figure, panels = page(2, 3, 4, CONTACT_DATA * 2)
    for column, fit in zip(panels.T, setting.fits().values(), strict=True):
        length = setting.size(100, 1000) * fit.record.span
        kept = sim.statistics(fit.model, length, seed=setting.seed, resolution=fit.record.resolution)
        for ax, quantity in zip(column, plot.QUANTITIES, strict=True):
            plot.fit(fit, quantity, ax=ax)
            found = [getattr(kept, quantity)(order=order) for order in kept.orders]
            plot.legend(plot.compare(kept.orders, simulation=found, label="model", ax=ax))
    return figure


def cross_order(setting: Setting) -> Figure:
    """The highest order among a group's members in the window before it forms and after it dissolves. The model
    pools 200 runs as long as the data (full: 1,000 runs).

    The data hold only 2 to 11 interactions of order 3. Bars are binomial standard errors.
    """

    def counts(record: Contacts) -> np.ndarray:
        return measure.transitions(record)["count"].to_numpy()

    cases = list(product((2, 3), ("before", "after")))
    titles = [f"order {order}, {side}" for _ in CONTACT_DATA for order, side in cases]
    figure, panels = page(3, 4, 5, titles, sharey=True)
    for part, (row, (name, fit)) in enumerate(zip(panels, setting.fits().items(), strict=True)):
        table = measure.transitions(fit.record)
        simulated = _like_data(setting, fit, counts, part, setting.size(200, 1000)).sum(axis=0)
        for ax, (order, side) in zip(row, cases, strict=True):
            rows = ((table["order"] == order) & (table["side"] == side)).to_numpy()
            plot.compare(np.arange(order) - 0.1, simulation=_shares(simulated[rows]), label="model", ax=ax)
            plot.compare(np.arange(order) + 0.1, data=_shares(table["count"].to_numpy()[rows]), label="data", ax=ax)
            ax.set(xticks=range(order), xlim=(-0.5, order - 0.5), ylim=(-0.05, 1.05))
        row[0].set_ylabel(f"share in {name}")
    figure.supxlabel("highest order among the members", fontsize="medium")
    plot.legend(panels[0, 0])
    return figure


def correlation(setting: Setting) -> Figure:
    """Temporal-topological correlation, with thresholds in seconds, averaged over 5 segments and without pairs that
    share a link. The model is the mean of 20 runs (full: 100 runs).

    Bars are the standard deviation across segments for the data, and the standard error for the model. The baboons'
    network is complete, so only a shared node brings two interactions closer there. Unlike the paper, we find the
    model more strongly correlated than the data, whose triangles show no correlation beyond their scatter.
    """
    figure, panels = page(2, 3, 4, CONTACT_DATA * 2)
    for part, (column, fit) in enumerate(zip(panels.T, setting.fits().values(), strict=True)):
        thresholds = np.geomspace(30, fit.record.span / 5, 14)
        runs = _like_data(setting, fit, partial(_mu, thresholds=thresholds), part, setting.size(20, 100))
        model, data = mean_where_defined(runs), _correlation(fit.record, thresholds)
        observed = Estimate(data["mu"].to_numpy(), data["mu_sd"].to_numpy(), "segments")
        for order, ax in enumerate(column, 1):
            rows = (data["order"] == order).to_numpy()
            plot.compare(thresholds, simulation=model.entry(rows), label="model", ax=ax)
            plot.compare(thresholds, data=observed.entry(rows), label="data", ax=ax)
            ax.set(**MU_AXES, ylabel=rf"$\mu^{{({order})}}$")
    plot.legend(panels[0, 0])
    return figure


def _correlation(record: Contacts, thresholds: np.ndarray) -> pl.DataFrame:
    return measure.topological_correlation(record, thresholds=thresholds, exclude_shared_links=True, segments=5)


def _mu(record: Contacts, thresholds: np.ndarray) -> np.ndarray:
    return _correlation(record, thresholds)["mu"].to_numpy()


def _like_data(
    setting: Setting, fit: PithonFit, statistic: Callable[[Contacts], Any], part: int, runs: int
) -> np.ndarray:
    simulate = partial(sim.simulate, resolution=fit.record.resolution)
    return setting.ensemble(fit.model, statistic, part, runs=runs, t_max=fit.record.span, simulate=simulate).values()


def _shares(counts: np.ndarray) -> Estimate:
    total = counts.sum() or np.nan
    smoothed = (counts + 1) / (total + 2)  # so that a share of 0 or 1 among few has an error too
    return Estimate(counts / total, np.sqrt(smoothed * (1 - smoothed) / total), "binomial")
