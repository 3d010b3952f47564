"""The result of `sim.spread`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import is_finite
from hypertempo.core.contagion import Contagion
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.tables import Table

LARGE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Outbreaks(Table):
    """Independent runs of a contagion. Errors are over the runs.

    Attributes
    ----------
    process : Contagion
    n : int
        The number of nodes, silent ones too. Every share is of these.
    infected : float
        The share that was infectious at the start.
    sizes : array
        For each run, the share that was ever infected, the first nodes included.
    reached : array
        For each of the record's nodes, in how many runs it was infected.
    t : array
        Times since the start of a run.
    infectious : array of shape (runs, times)
        The share that is infectious just before each of `t`. NaN where the record had ended.
    seed : int
    notes : tuple of str
    """

    process: Contagion
    n: int
    infected: float
    sizes: FloatArray
    reached: IntArray
    t: FloatArray
    infectious: FloatArray
    seed: int
    notes: tuple[str, ...] = ()

    @property
    def final_size(self) -> Estimate:
        """The mean of `sizes`, over small and large outbreaks alike."""
        return _mean_share(self.sizes[:, None], 1 / self.n).entry(0)

    @cached_property
    def prevalence(self) -> Estimate:
        """The mean share that is infectious at each of `t`, over the runs that the record covers until then."""
        return _mean_share(self.infectious, 1 / self.n)

    def large_outbreak(self, share: float = LARGE) -> Estimate:
        """The chance that an outbreak reaches at least this `share` of the nodes."""
        if not (is_finite(share) and 0 <= share <= 1):
            raise HypertempoError(f"share must lie between 0 and 1, not {share!r}.")
        return _mean_share((self.sizes[:, None] >= share).astype(float), 1).entry(0)

    def columns(self) -> dict[str, list[Any]]:
        rows = {"final size": self.final_size, f"chance of reaching {LARGE:.0%}": self.large_outbreak()}
        for i in np.unique(np.linspace(0, len(self.t) - 1, 6).astype(int)):
            rows[f"prevalence at {self.t[i]:.6g}"] = self.prevalence.entry(i)
        return {"quantity": list(rows), "simulated": list(rows.values())}

    def caption(self) -> str:
        first = round(self.infected * self.n)
        return f"{self.process}: {len(self.sizes):,} runs from {first:,} of {self.n:,} nodes, seed {self.seed}"

    def footnotes(self) -> tuple[str, ...]:
        return self.notes

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON, with the prevalence at every time."""
        return super().to_dict() | {"t": self.t.tolist(), "prevalence": self.prevalence.to_dict()}


def _mean_share(shares: FloatArray, step: float) -> Estimate:
    """The mean of each column. Its error is at least what one more `step` in one run would change."""
    runs = np.isfinite(shares).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.nansum(shares, axis=0) / runs
        deviations = np.nan_to_num(shares - mean)
        squares = (deviations**2).sum(axis=0)
        error = np.maximum(np.sqrt(squares / (runs - 1) / runs), step / runs)
        skew = (deviations**2 * deviations).sum(axis=0) / np.maximum(squares, step**2) ** 1.5
    error[runs < 2] = np.inf
    return Estimate(mean, error, f"{len(shares):,} runs", dof=np.maximum(runs - 1, 1), bounds=(0, 1), skew=skew)
