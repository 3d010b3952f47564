"""How numbers are drawn: theory as lines, simulation as filled points, data as open ones.

Series differ in marker and dash as well as in colour, so they stay apart in print and for colour-blind readers.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS = "os^Dv<>"
DASHES: Any = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)))
POINTS: dict[str, dict[str, Any]] = {
    "simulation": {"markersize": 3.5, "zorder": 3},
    "data": {"markersize": 6, "fillstyle": "none", "zorder": 3},
}
UNKNOWN_ERROR = "error unknown"

Values = Estimate | ArrayLike

_drawn: WeakKeyDictionary[Axes, list[pl.DataFrame]] = WeakKeyDictionary()


def compare(
    x: ArrayLike,
    *,
    theory: Values | None = None,
    simulation: Values | None = None,
    data: Values | None = None,
    label: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw one series: `theory` as a line, `simulation` as filled points and `data` as open ones.

    Errors become bars or a band. A point whose error is infinite or undefined is a cross.

    Parameters
    ----------
    x : array
    theory, simulation, data : array, Estimate or list of Estimate, optional
        One value for each `x`.
    label : str
        Calls with one label on the same axes share a style, so a line and its points may have different `x`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = ht.plot.compare([1, 2], theory=[1, 4], simulation=ht.Estimate([1.1, 3.9], 0.1, "runs"), label="y")
    >>> ht.plot.numbers(ax)["source"].to_list()
    ['theory', 'theory', 'simulation', 'simulation']
    """
    ax = axes(ax)
    x = np.asarray(x, dtype=float)
    earlier = [frame["series"][0] for frame in _drawn.get(ax, [])]
    style = list(dict.fromkeys([*earlier, label])).index(label) % len(COLOURS)
    colour = COLOURS[style]
    for source, values in {"theory": theory, "simulation": simulation, "data": data}.items():
        if values is None or not x.size:
            continue
        y, error = _with_errors(values, x)
        keep(ax, label, source, x=x, y=y, error=error)
        if source == "theory":
            ax.plot(x, y, color=colour, linestyle=DASHES[style], linewidth=1.3, label=label)
            ax.fill_between(x, y - error, y + error, color=colour, alpha=0.2, linewidth=0)
            continue
        known = np.isfinite(error)
        shown = np.where(known, y, np.nan)
        ax.errorbar(x, shown, error, fmt=MARKERS[style], color=colour, elinewidth=0.8, label=label, **POINTS[source])
        unknown = ~known & np.isfinite(y)
        if unknown.any():  # with no bar, the point would look exact
            ax.plot(x[unknown], y[unknown], "x", color=colour, markersize=6, label=UNKNOWN_ERROR, zorder=3)
    return ax


def legend(ax: Axes, where: Any = "best") -> Axes:
    """Add a legend with one entry for each label, which shows its line and its points together.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
    where : str
        Matplotlib's ``loc``, such as "upper left".

    Returns
    -------
    matplotlib.axes.Axes
    """
    marks: dict[str, list[Any]] = {}
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        if isinstance(handle, ErrorbarContainer):
            handle = handle.lines[0]  # the points without their bars
        marks.setdefault(label, []).append(handle)
    labels = sorted(marks, key=lambda label: label == UNKNOWN_ERROR)
    if labels:
        ax.legend([tuple(marks[label]) for label in labels], labels, frameon=False, loc=where)
    return ax


def numbers(drawing: Axes | Figure) -> pl.DataFrame:
    """Every number that `ht.plot` drew on the axes or the figure.

    Parameters
    ----------
    drawing : matplotlib.axes.Axes or matplotlib.figure.Figure

    Returns
    -------
    polars.DataFrame
        A row for each point: `panel`, `series`, `source`, `x`, `y` and the `error` of `y`. An error surface adds
        `z`, to which `error` then belongs, and a timeline has `x` and `x_end`.
    """
    panels = drawing.axes if isinstance(drawing, Figure) else [drawing]
    frames = []
    for ax in panels:
        title = pl.lit(ax.get_title("left")).alias("panel")
        frames += [frame.select(title, pl.all()) for frame in _drawn.get(ax, [])]
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def keep(ax: Axes, series: str, source: str, **columns: Any) -> None:
    """Remember drawn numbers for `numbers`."""
    frame = pl.DataFrame({name: np.ravel(values).astype(float) for name, values in columns.items()})
    if len(frame):
        _drawn.setdefault(ax, []).append(
            frame.select(pl.lit(series).alias("series"), pl.lit(source).alias("source"), pl.all())
        )


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(5, 3.5), layout="constrained")[1]
    return ax


def plain(text: object) -> str:
    """A user's label, kept from being read as math."""
    return str(text).replace("$", r"\$")


def _with_errors(values: Any, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(values, list | tuple) and all(isinstance(each, Estimate) for each in values):
        values = Estimate([each.value for each in values], [each.error for each in values], "")
    y = np.asarray(getattr(values, "value", values), dtype=float)
    error = np.asarray(getattr(values, "error", 0), dtype=float)
    if y.shape != x.shape or x.ndim != 1:
        raise HypertempoError(f"x has the shape {x.shape} and the values {y.shape}. Give one value for each x.")
    return y, np.broadcast_to(error, y.shape)
