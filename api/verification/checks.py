"""What a row is made from: calls of `theory` and `numerics`, and a measurement that knows nothing of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

from hypertempo import numerics, theory
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_time
from hypertempo.sim.repeated_runs import FIRST_RUNS, Measured, Plan, Statistic, repeat
from hypertempo.verification.report import FORMULA, Convergence, Kind, Row

LAYERS = {"theory": theory, "numerics": numerics}
SECONDS_PER_GROUP = 1e-6

PendingRow = Callable[[], Row]  # it holds its measurement, and makes its predictions when called
Group = tuple[str, Callable[[Plan], Iterable[PendingRow]]]  # the name of a model, and what measures its rows


class Call(NamedTuple):
    """A public function with its arguments. `then` takes the predicted number from its result."""

    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    then: Callable[[Any], Any] | None

    def __call__(self) -> Any:
        layer, name = self.function.split(".")
        result = getattr(LAYERS[layer], name)(*self.arguments, **self.options)
        return result if self.then is None else self.then(result)


def calls(name: str, *arguments: Any, then: Callable[[Any], Any] | None = None, **options: Any) -> list[Call]:
    """The call of "theory.activity", say, or for "activity" that of each layer which has such a function."""
    functions = [f"{prefix}.{name}" for prefix, layer in LAYERS.items() if name in layer.__all__]
    return [Call(function, arguments, options, then) for function in functions or [name]]


class Check(NamedTuple):
    """One row, to be measured on independent runs. A function of a run stands for its plain `Statistic`."""

    quantity: str
    routes: Sequence[Call]
    statistic: Statistic | Callable[[Any], Any]
    kind: Kind = "exact"


def run_checks(
    simulate: Callable[..., Any], checks: Sequence[Check], plan: Plan, work: float, bias: float = 0
) -> list[PendingRow]:
    """Measure each check on runs of ``simulate(seed=...)``, each of which makes about `work` flips or groups.

    `bias` is the relative systematic error to allow in those that give a plain function of a run.
    """
    check_time(FIRST_RUNS * work * SECONDS_PER_GROUP, "Checking this model", "Choose a shorter time or fewer nodes.")
    given = [check.statistic for check in checks]
    statistics = [Statistic(each, bias=bias) if callable(each) else each for each in given]
    measured = repeat(simulate, statistics, plan, lambda run: work)
    return [
        partial(compared, check.quantity, check.routes, measured[statistic], check.kind)
        for check, statistic in zip(checks, statistics, strict=True)
    ]


def compared(quantity: str, routes: Sequence[Call], measured: Measured, kind: Kind = "exact") -> Row:
    """The row of at most one formula and one number. A route that refuses, or gives no number, is left out."""
    predicted = Estimate(math.nan, math.nan, "The formula gives no number.")
    row = Row(quantity, (), kind, predicted, measured.estimate, bias=measured.bias, remedy=measured.remedy)
    for call in routes:
        try:
            result = call()
        except HypertempoError as refusal:
            if not row.functions:
                row = replace(row, predicted=replace(predicted, method=str(refusal)))
            continue
        functions = (*row.functions, call.function)
        if call.function.startswith("numerics"):
            number = result if isinstance(result, Estimate) else Estimate(float(result), 0.0, call.function)
            row = replace(row, functions=functions, predicted=number)
        elif not (formula := sp.sympify(result, strict=True)).free_symbols and not formula.has(sp.Integral):
            value = complex(formula.evalf(20)).real
            predicted = Estimate(value, 0.0, FORMULA)
            row = replace(row, functions=functions, predicted=predicted, formula=formula, formula_value=value)
    return row


def converging(
    quantity: str, expansion: Callable[[Any], Sequence[Call]], exact: Callable[[Any], Estimate], path: Any, rate: float
) -> PendingRow:
    """An expansion beside exact numbers, which other rows check against simulation.

    Both are functions of a parameter that `path` takes toward the limit, be that 0 or infinity. The relative gap
    must fall as the power `rate` of the small parameter.
    """
    numbers, step = [Measured(exact(x)) for x in path], float(max(path) / min(path))

    def row() -> Row:
        far, near = (compared(quantity, expansion(x), y, "asymptotic") for x, y in zip(path, numbers, strict=True))
        return replace(near, convergence=Convergence(far.gap, step, rate))

    return row
