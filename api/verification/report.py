"""Rows that set a prediction beside a measurement, and the rule that decides them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from scipy.special import ndtri, stdtrit

from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.tables import Table

FALSE_ALARM_RATE = 1e-3
MIN_EVENTS = 100

Kind = Literal["exact", "asymptotic", "approximate"]
Verdict = Literal["pass", "fail", "too few events", "reported"]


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
        An exact formula must pass a z-test. An asymptotic one must come nearer to the measurement than
        it is in `far`. Of an approximate one, the gap is reported.
    predicted, measured : Estimate
    formula : SymPy expression, optional
    formula_value : float, optional
        The value of `formula`, where `predicted` was computed by another route. Both must hold.
    far : Row, optional
        For an asymptotic formula, the same comparison further from its limit.
    """

    quantity: str
    functions: tuple[str, ...]
    kind: Kind
    predicted: Estimate
    measured: Estimate
    formula: Any = None
    formula_value: float | None = None
    far: Row | None = None

    @property
    def _difference(self) -> float:
        values = [self.predicted.value] + ([] if self.formula_value is None else [self.formula_value])
        return max((float(self.measured.value) - float(value) for value in values), key=abs)

    @property
    def _error(self) -> float:
        rounding = 1e-12 * abs(float(self.predicted.value))
        return math.hypot(float(self.measured.error), float(self.predicted.error), rounding)

    @property
    def _scale(self) -> float:
        return abs(float(self.predicted.value)) or 1.0

    @property
    def gap(self) -> float:
        """Measurement minus prediction, as a share of the prediction."""
        return self._difference / self._scale

    @property
    def z(self) -> float:
        """Measurement minus prediction, in standard errors."""
        if not self._error:
            return math.copysign(math.inf, self._difference) if self._difference else 0.0
        return self._difference / self._error

    def verdict(self, false_alarm_rate: float) -> Verdict:
        """Decide this row, failing a right formula with at most the given probability."""
        events = self.measured.events
        if (events is not None and events < MIN_EVENTS) or not math.isfinite(self.measured.value + self.measured.error):
            return "too few events"
        if self.kind == "approximate":
            return "reported"
        critical = -stdtrit(min(self.measured.dof, self.predicted.dof), false_alarm_rate / 2)
        if abs(self.z) <= critical:  # but a test that even twice the prediction would pass decides nothing
            return "pass" if critical * self._error < self._scale else "too few events"
        if self.kind == "asymptotic" and self.far is not None:
            noise = math.hypot(self._error / self._scale, self.far._error / self.far._scale)
            if abs(self.far.gap) - abs(self.gap) > -ndtri(false_alarm_rate) * noise:
                return "pass"
        return "fail"


@dataclass(frozen=True, repr=False)
class Report(Table):
    """Predictions beside measurements. `passed` is true when no row fails and none is undecided.

    The false-alarm rate holds for the whole report: each tested row gets an equal share (Bonferroni).
    """

    title: str
    rows: tuple[Row, ...]
    false_alarm_rate: float = FALSE_ALARM_RATE
    tolerance: float = 0.05

    @property
    def verdicts(self) -> list[Verdict]:
        tested = sum(row.kind != "approximate" for row in self.rows)
        return [row.verdict(self.false_alarm_rate / max(tested, 1)) for row in self.rows]

    @property
    def passed(self) -> bool:
        return bool(self.rows) and set(self.verdicts) <= {"pass", "reported"}

    @property
    def summary(self) -> str:
        verdicts = self.verdicts
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts))
        outcome = "Passed" if self.passed else "Not passed"
        return f"{outcome}: {counts}. False-alarm rate {self.false_alarm_rate:g} over all rows."

    formats: ClassVar = {"formula": ".6g", "number": ".6g", "gap": "+.2%", "z": "+.1f"}

    def caption(self) -> str:
        return self.title

    def footnotes(self) -> list[str]:
        return [self.summary]

    def columns(self) -> dict[str, list[Any]]:
        return {
            "quantity": [row.quantity for row in self.rows],
            "kind": [row.kind for row in self.rows],
            "formula": [row.formula_value for row in self.rows],
            "number": [row.predicted for row in self.rows],
            "simulation": [row.measured for row in self.rows],
            "gap": [row.gap for row in self.rows],
            "z": [row.z for row in self.rows],
            "verdict": self.verdicts,
        }

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        rows = [
            {
                "quantity": row.quantity,
                "functions": list(row.functions),
                "kind": row.kind,
                "formula": None if row.formula is None else str(row.formula),
                "formula_value": row.formula_value,
                "number": row.predicted.to_dict(),
                "simulation": row.measured.to_dict(),
                "gap": json_number(row.gap),
                "z": json_number(row.z),
                "verdict": verdict,
            }
            for row, verdict in zip(self.rows, self.verdicts, strict=True)
        ]
        return {
            "title": self.title,
            "passed": self.passed,
            "false_alarm_rate": self.false_alarm_rate,
            "rows": rows,
        }

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return self.passed
