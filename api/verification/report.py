"""Rows that set a prediction beside a measurement, and the rule that decides them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import sympy as sp
from scipy.special import stdtrit

from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.tables import Cells, Table
from hypertempo.sim.repeated_runs import FALSE_ALARM_RATE, detectable, standard_error

TOLERANCE = 0.05
RATE_SLACK = 0.25  # higher terms shift the observed rate of convergence
ROUNDING = 1e-12
FORMULA = "closed form"  # the method of a number that only evaluates a formula

Kind = Literal["exact", "asymptotic", "approximate"]
Verdict = Literal["pass", "fail", "undecided", "reported"]


class Convergence(NamedTuple):
    """An expansion's gap where its small parameter is `step` times larger, and the power with which it should fall."""

    far_gap: float
    step: float
    rate: float


@dataclass(frozen=True)
class Row:
    """One quantity, predicted and measured.

    Attributes
    ----------
    quantity : str
        What is compared, in words.
    functions : tuple of str
        The public functions that made the prediction, such as ``"theory.activity"``.
    kind : {"exact", "asymptotic", "approximate"}
        An exact formula is tested against simulation, and an asymptotic one against exact numbers. Of an
        approximate one, the gap is reported.
    predicted, measured : Estimate
    formula : SymPy expression, optional
    formula_value : float, optional
        The value of `formula`. Where `predicted` comes by another route, both must hold.
    convergence : Convergence, optional
        Of an asymptotic formula.
    bias : float
        An allowance for the measurement's systematic error, such as that of a finite number of nodes.
    remedy : str
        What would make the measurement precise enough, if it is not.
    """

    quantity: str
    functions: tuple[str, ...]
    kind: Kind
    predicted: Estimate
    measured: Estimate
    formula: Any = None
    formula_value: float | None = None
    convergence: Convergence | None = None
    bias: float = 0.0
    remedy: str = ""

    @property
    def gap(self) -> float:
        """Measurement minus prediction, as a share of the prediction."""
        return _quotient(self._difference, abs(float(self.predicted)))

    @property
    def z(self) -> float:
        """Measurement minus prediction in standard errors, beyond the allowance for systematic errors."""
        excess = max(abs(self._difference) - self._allowance, 0)
        return _quotient(math.copysign(excess, self._difference), self._noise[0])

    def resolves(self, false_alarm_rate: float) -> float:
        """The least relative error of the prediction that this row is all but sure to catch."""
        least = detectable(*self._noise, false_alarm_rate) + 2 * self._allowance
        if not (math.isfinite(least) and math.isfinite(self._difference)) or not self.measured.value:
            return math.inf
        return least / abs(float(self.measured))

    def verdict(self, false_alarm_rate: float, tolerance: float = TOLERANCE) -> Verdict:
        """Decide this row, failing a right formula with at most the given probability."""
        if self.kind == "approximate":
            return "reported"
        if abs(self.z) > -stdtrit(self._noise[1], false_alarm_rate / 2):
            return "fail"
        return "pass" if self.resolves(false_alarm_rate) <= tolerance else "undecided"

    @property
    def _difference(self) -> float:
        values = [float(value) for value in (self.predicted, self.formula_value) if value is not None]
        differences = [float(self.measured) - value for value in values]
        return math.nan if any(map(math.isnan, differences)) else max(differences, key=abs)

    @property
    def _noise(self) -> tuple[float, float]:
        """The standard error of the difference, and its degrees of freedom by Welch and Satterthwaite."""
        own = standard_error(self.measured)
        if math.isinf(self.predicted.dof) or not 0 < own < math.inf:
            return own, self.measured.dof
        error = math.hypot(own, self.predicted.error)
        inverse = (own / error) ** 4 / self.measured.dof + (self.predicted.error / error) ** 4 / self.predicted.dof
        return error, _quotient(1, inverse)

    @property
    def _allowance(self) -> float:
        """How far apart a right prediction and a measurement without noise may lie."""
        share = ROUNDING
        if self.convergence is not None:
            far_gap, step, rate = self.convergence
            share += abs(far_gap) / step ** (rate - RATE_SLACK)
        bound = float(self.predicted.error) if math.isinf(self.predicted.dof) else 0.0
        return share * abs(float(self.predicted)) + bound + float(self.bias)


def _quotient(top: float, bottom: float) -> float:
    if bottom:
        return top / bottom
    return top * math.inf if top else 0.0


@dataclass(frozen=True, repr=False)
class Report(Table):
    """Predictions beside measurements. `passed` is true when no row fails and none is undecided.

    Attributes
    ----------
    title : str
    rows : tuple of Row
    false_alarm_rate : float
        For the whole report: each tested row gets an equal share (Bonferroni).
    tolerance : float
        A row passes only if it would have caught a relative error of this size.
    """

    title: str
    rows: tuple[Row, ...]
    false_alarm_rate: float = FALSE_ALARM_RATE
    tolerance: float = TOLERANCE

    formats: ClassVar = {"formula": ".6g", "number": ".6g", "gap": "+z.2%", "z": "+z.1f", "resolves": ".2%"}

    @property
    def verdicts(self) -> list[Verdict]:
        level = self._level
        return [row.verdict(level, self.tolerance) for row in self.rows]

    @property
    def resolutions(self) -> list[float]:
        """For each row, the least relative error that it is all but sure to catch."""
        level = self._level
        return [row.resolves(level) for row in self.rows]

    @property
    def passed(self) -> bool:
        return set(self.verdicts) - {"reported"} == {"pass"}

    @property
    def summary(self) -> str:
        verdicts = self.verdicts
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts))
        outcome = "Passed" if self.passed else "Not passed"
        return (
            f"{outcome}: {counts}. A row passes only if it would catch an error of {100 * self.tolerance:g}%. "
            f"False-alarm rate {self.false_alarm_rate:g} over all rows."
        )

    @property
    def _level(self) -> float:
        return self.false_alarm_rate / max(sum(row.kind != "approximate" for row in self.rows), 1)

    def caption(self) -> str:
        return self.title

    def footnotes(self) -> list[str]:
        notes = [f"{row.quantity}: {note}" for row, note in zip(self.rows, self._notes(), strict=True) if note]
        return [*notes, self.summary]

    def _notes(self) -> list[str]:
        return list(map(_note, self.rows, self.verdicts, self.resolutions))

    def columns(self) -> dict[str, list[Any]]:
        rows = list(map(_shown, self.rows, self.resolutions, self.verdicts))
        return {name: [row.get(name) for row in rows] for name in COLUMNS}

    def cells(self) -> Cells:
        """The header and the rows as text, without the empty columns."""
        filled = [column for column in zip(*super().cells(), strict=True) if any(column[1:]) or not self.rows]
        return list(zip(*filled, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        return {
            "title": self.title,
            "passed": self.passed,
            "false_alarm_rate": self.false_alarm_rate,
            "tolerance": self.tolerance,
            "rows": list(map(_plain, self.rows, self.resolutions, self.verdicts, self._notes())),
        }

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return self.passed


COLUMNS = ("quantity", "kind", "formula", "number", "simulation", "gap", "z", "resolves", "verdict")


def _shown(row: Row, resolves: float, verdict: Verdict) -> dict[str, Any]:
    """A row's cells. A number has a cell of its own only if it comes by another route than the formula."""
    cells: dict[str, Any] = {"quantity": row.quantity, "kind": row.kind, "formula": row.formula_value}
    value = float(row.predicted)
    if row.predicted.method == FORMULA and row.formula_value is None:
        cells["formula"] = value
    elif row.predicted.method != FORMULA or not math.isclose(value, cells["formula"]):
        cells["number"] = _number(row.predicted)
    if row.kind == "asymptotic":
        cells["number"] = _number(row.measured)
    else:
        cells["simulation"] = row.measured
    figures = {"gap": row.gap}
    if row.kind != "approximate":
        figures["resolves"] = resolves
    if row.kind == "exact" and math.isfinite(resolves):
        figures["z"] = row.z
    return cells | {name: x for name, x in figures.items() if math.isfinite(x)} | {"verdict": verdict}


def _number(estimate: Estimate) -> Estimate | float:
    """Without its error where that lies beyond the digits shown."""
    return estimate if estimate.error > 1e-7 * abs(estimate.value) else float(estimate)


def _note(row: Row, verdict: Verdict, resolves: float) -> str:
    if row.convergence is not None and math.isfinite(resolves):
        far_gap, step, rate = row.convergence
        power = math.log(max(abs(far_gap), ROUNDING) / max(abs(row.gap), ROUNDING), step)
        return f"the gap goes from {far_gap:.2g} to {row.gap:.2g}, as the power {power:.2f} (stated: {rate:g})."
    if verdict != "undecided":
        return ""
    if math.isnan(row.predicted.value):
        return f"no prediction. {row.predicted.method}"
    if not 0 < abs(row.predicted.value) < math.inf:
        return f"a prediction of {float(row.predicted):g} has no relative error to resolve."
    causes = {
        f"the simulation is too short ({row.measured.method})": 4 * standard_error(row.measured) if row.remedy else 0,
        f"the prediction's own error is too large ({row.predicted.method})": row.predicted.error,
        "the simulation is too far from the limit of many nodes and steps": row.bias,
    }
    remedies = [row.remedy] if row.remedy else []
    if resolves < 0.9:
        remedies.append(f"tolerance={1.05 * resolves:.2g}")
    cause = max(causes, key=causes.__getitem__)
    return f"{cause}. Try {' or '.join(remedies)}." if remedies else f"{cause}."


def _written(formula: Any) -> str:
    """With its long fractions as floats, since Python refuses to print an integer of thousands of digits."""
    formula = sp.sympify(formula, strict=True)
    long = [x for x in formula.atoms(sp.Rational) if max(abs(x.p), x.q) > 10**100]
    return str(formula.xreplace({x: x.evalf() for x in long}))


def _plain(row: Row, resolves: float, verdict: Verdict, note: str) -> dict[str, Any]:
    return {
        "quantity": row.quantity,
        "functions": list(row.functions),
        "kind": row.kind,
        "formula": None if row.formula is None else _written(row.formula),
        "formula_value": None if row.formula_value is None else json_number(row.formula_value),
        "number": row.predicted.to_dict(),
        "simulation": row.measured.to_dict(),
        "gap": json_number(row.gap),
        "z": json_number(row.z),
        "resolves": json_number(resolves),
        "verdict": verdict,
        "note": note,
    }
