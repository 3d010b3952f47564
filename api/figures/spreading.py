"""The course of outbreaks."""

import numpy as np
from matplotlib.axes import Axes

from hypertempo import numerics
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.figures.marks import axes, compare, legend
from hypertempo.sim.outbreaks import Outbreaks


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
    ax, label = axes(ax), label or str(outbreaks.process)
    if model is not None:
        fine = np.linspace(0, outbreaks.t[-1], 300)
        line = numerics.prevalence(model, outbreaks.process, t=fine, infected=outbreaks.infected)
        compare(fine, theory=line, label=label, ax=ax)
    compare(outbreaks.t, simulation=outbreaks.prevalence, label=label, ax=ax)
    ax.set(xlabel="time since the start", ylabel="infectious share")
    return legend(ax)
