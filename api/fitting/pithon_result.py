"""A fitted PITHON model, and how it compares with its data."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import whole_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.pithon import Pithon
from hypertempo.core.tables import Table
from hypertempo.fitting.pithon_surfaces import ErrorSurfaces, error_surfaces
from hypertempo.fitting.surrogates import Surrogates, describe
from hypertempo.measure.excess_groups import Excess


class Comparison(NamedTuple):
    """One statistic in the data and in the model. `quantity` is a column name of `measure.summary`."""

    quantity: str
    order: int
    fitted: bool
    data: Estimate
    model: Estimate

    @property
    def residual(self) -> float:
        """Model minus data, as a share of the data. NaN where the data's value is 0 or undefined."""
        return (self.model.value - self.data.value) / abs(self.data.value) if self.data.value else math.nan

    @property
    def z(self) -> float:
        """Model minus data, in their combined standard errors. NaN where an error is unbounded."""
        error = math.hypot(self.data.error, self.model.error)
        return (self.model.value - self.data.value) / error if 0 < error < math.inf else math.nan


@dataclass(frozen=True, eq=False, repr=False)
class PithonFit(Table, Surrogates):
    """The result of `fit_pithon`.

    Attributes
    ----------
    model : Pithon
    alpha, tau, sigma : Estimate
        Each error holds the record's sampling noise and the noise of the search. They are infinite where
        the record holds too few bursts to bound the error of a fitted statistic.
    covariance : array
        Of alpha, tau and sigma, in that order.
    comparisons : tuple of Comparison
        The three fitted statistics, then those that the fit did not use.
    record : Contacts
    seed : int
    null_sigma : Estimate
        The sigma that the same fit gives to independent links with the record's activities in each block of time.
        Only what lies above it is coupling.
    excess : Excess
        The record's triangles against that null.
    """

    model: Pithon
    alpha: Estimate
    tau: Estimate
    sigma: Estimate
    covariance: FloatArray
    comparisons: tuple[Comparison, ...]
    record: Contacts
    seed: int
    null_sigma: Estimate
    excess: Excess

    def surfaces(self, *, points: int = 9, rtol: float = 0.02) -> ErrorSurfaces:
        """`error_surfaces` on a square grid around this fit."""
        offsets, odds = np.linspace(-1, 1, whole_number("points", points, 2)), self.model.sigma / (1 - self.model.sigma)
        sigma, tau = 1 - 1 / (1 + odds * 2**offsets), self.model.tau * 2**offsets
        return error_surfaces(self.record, sigma=sigma, tau=tau, rtol=rtol, seed=self.seed)

    @property
    def parameters(self) -> dict[str, Estimate]:
        """The estimates by name."""
        return {"alpha": self.alpha, "tau": self.tau, "sigma": self.sigma}

    formats: ClassVar = {"residual": "+.1%", "z": "+.1f"}

    def columns(self) -> dict[str, list[Any]]:
        rows: list[tuple[Any, ...]] = []
        for name, value in self.parameters.items():
            rows.append((name, None, "parameter", None, value, None, None))
        rows.append(("sigma", None, "of the null", None, self.null_sigma, None, None))
        for row in self.comparisons:
            role = "fitted" if row.fitted else "not fitted"
            rows.append((row.quantity, row.order, role, row.data, row.model, row.residual, row.z))
        names = ("quantity", "order", "role", "data", "model", "residual", "z")
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        statistics = [
            row._asdict()
            | {"data": row.data.to_dict(), "model": row.model.to_dict()}
            | {"residual": json_number(row.residual), "z": json_number(row.z)}
            for row in self.comparisons
        ]
        return self._described() | {
            "null_sigma": self.null_sigma.to_dict(),
            "excess": self.excess.to_dict()["rows"][0],
            "covariance": json_number(self.covariance),
            "statistics": statistics,
        }

    def caption(self) -> str:
        return f"PITHON fitted to {describe(self.record)}"

    def footnotes(self) -> list[str]:
        notes = ["Errors are standard errors. The residual and z are model minus data."]
        notes.append(
            f"The record has {self.excess.ratio:.3g} times the triangles of the null (p = {self.excess.p_value:.2g}), "
            f"in which independent links keep their activity in blocks of {self.excess.block:g}."
        )
        if self.sigma.error == math.inf:
            notes.append(f"The parameters are {self.sigma.method}.")
        return notes
