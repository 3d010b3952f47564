"""What the papers' figures share: the size of the runs, the data, and the page."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_lowercase
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from hypertempo import readwrite, sim
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.seeds import child_seed
from hypertempo.fitting.pithon import fit_pithon
from hypertempo.fitting.pithon_result import PithonFit

PAGE_INCHES = 7.2
CONTACT_DATA = ("workplace", "malawi", "baboons")

Size = TypeVar("Size")


@dataclass(frozen=True)
class Setting:
    full: bool
    seed: int
    executor: Executor | None
    _fits: dict[str, PithonFit] = field(default_factory=dict)

    @property
    def how(self) -> dict[str, Any]:
        """The options of any function that runs an ensemble."""
        return {"seed": self.seed, "executor": self.executor}

    def size(self, quick: Size, full: Size) -> Size:
        return full if self.full else quick

    def ensemble(self, model: Any, statistic: Callable[[Any], Any], part: int, **options: Any) -> sim.Ensemble:
        """Runs that are independent of those of any other `part` of the same figure."""
        return sim.ensemble(model, statistic, seed=child_seed(self.seed, part), executor=self.executor, **options)

    def fits(self) -> dict[str, PithonFit]:
        """PITHON fitted to the paper's three data sets."""
        for name in CONTACT_DATA:
            if name not in self._fits:
                self._fits[name] = fit_pithon(readwrite.dataset(name), seed=self.seed)
        return self._fits


def coauthorship(subject: str) -> Path:
    """The folder or archive of a co-authorship data set, which the user provides."""
    name = f"coauth-MAG-{subject}"
    if found := sorted(Path(os.environ.get("HYPERTEMPO_DATA") or ".").expanduser().glob(f"{name}*")):
        return found[0]
    raise HypertempoError(
        f"Put the data set {name} (Benson et al., PNAS 115, 2018), as its folder or archive, "
        "in the current folder or in the one that HYPERTEMPO_DATA names."
    )


def page(rows: int, columns: int, height: float, titles: Any = (), **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as a journal's page, with lettered panels."""
    figure = Figure(figsize=(PAGE_INCHES, height), layout="constrained")
    panels = figure.subplots(rows, columns, **options)
    for index, ax in enumerate(figure.axes):
        ax.set_title(f"({ascii_lowercase[index]}) {titles[index] if titles else ''}".strip(), loc="left")
    return figure, panels


def mean_where_defined(values: np.ndarray, axis: int = 0) -> Estimate:
    """The mean over the runs in which a statistic exists. With fewer than two, it is NaN."""
    masked = np.ma.masked_invalid(values)
    count = masked.count(axis)
    error = (masked.std(axis, ddof=1) / np.sqrt(count)).filled(np.nan)
    return Estimate(np.where(count > 1, masked.mean(axis).filled(np.nan), np.nan), error, "mean over runs")
