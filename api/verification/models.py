"""Checking a model, or a formula of your own, against simulation."""

from collections.abc import Callable, Sized
from functools import partial
from typing import Any

import numpy as np

from hypertempo import sim
from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.models import Model, require_model
from hypertempo.core.parameters import Parameter, exact, parameter, require_numbers, substitute, symbol_names
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.core.selection import Labels, Selection
from hypertempo.sim.growing_runs import measure_links
from hypertempo.sim.repeated_runs import Plan, Statistic, repeat
from hypertempo.theory.pithon.simplices import QUANTITIES
from hypertempo.verification.components import configuration_rows
from hypertempo.verification.hidden import hidden_rows
from hypertempo.verification.hoad import hoad_rows
from hypertempo.verification.links import describe, verify_links
from hypertempo.verification.report import FORMULA, TOLERANCE, Report, Row

HYPERGRAPH_ROWS: dict[str, Callable[..., Any]] = {
    "firing": hoad_rows,
    "static": hidden_rows,
    "matching": configuration_rows,
}


def verify(
    model: Any,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    t_max: float | None = None,
    seed: Seed = 0,
    effort: float = 1,
    tolerance: float = TOLERANCE,
) -> Report:
    """Set a model's formulas and numbers beside a simulation, which grows until it can decide each row.

    Parameters
    ----------
    model : Pithon, LinkModel, Hoad, HiddenVariables or Configuration
        With a number for every parameter.
    simplex, order : optional
        For a link model, what to check. By default the links, and each order up to 4 that the budget can decide.
        On a network too large for a formula, the number is checked alone.
    t_max : float, optional
        The length of a link model's run, which then does not grow, or HOAD's integration time.
    seed : int
    effort : float
        Scales the budget, which is 4e7 flips or groups for each simulation.
    tolerance : float
        A row passes only if it would have caught a relative error of this size. If the budget is too small for
        that, the row is undecided.

    Returns
    -------
    Report

    Examples
    --------
    >>> ht.verify(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)).passed
    True
    """
    plan = checked_plan(seed, effort, tolerance)
    t_max = None if t_max is None else positive_number("t_max", t_max)
    require_model(model)
    require_numbers(model.unset)
    selection = None if simplex is None and order is None else Selection.of(simplex, order)
    if model.dynamics == "flips":
        return verify_links(model, selection, t_max, plan)
    if selection is not None:
        raise HypertempoError("simplex and order apply to link models. Leave them out to check the whole model.")
    model.integration_time(t_max)
    population, pending = HYPERGRAPH_ROWS[model.dynamics](model, t_max, plan)
    rows = tuple(row() for row in pending)
    return Report(f"{model}, {population}, seed {plan.seed}", rows, tolerance=plan.tolerance)


def verify_formula(
    formula: Parameter,
    model: Any,
    quantity: str | Callable[[Any], Any] = "activity",
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    t_max: float | None = None,
    seed: Seed = 0,
    effort: float = 1,
    tolerance: float = TOLERANCE,
    simulate: Callable[..., Any] | None = None,
) -> Report:
    """Check an expression of your own against a simulation of `model`.

    Parameters
    ----------
    formula : SymPy expression or number
        Symbols take their values by name from ``model.symbol_values``, and T from `t_max`.
    model : model, or with `simulate` any object
    quantity : str or function
        For a link model: "activity", "duration", "deactivation_rate", "formation_rate" or "dissolution_rate",
        of `simplex` or `order`. For anything: a function from a run to a number, which is averaged over as many
        runs of length `t_max` as it takes.
    simplex, order, t_max, seed, effort, tolerance
        As for `verify`.
    simulate : function, optional
        Called as ``simulate(model, t_max, seed=...)`` in place of `sim.simulate`, with a function as `quantity`.

    Returns
    -------
    Report

    Examples
    --------
    >>> from hypertempo.core.symbols import alpha, sigma, tau
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> ht.verify_formula(tau / (3 * (1 - sigma)), model, "duration", order=2).passed
    True
    >>> ht.verify_formula(alpha**3, model, "activity", order=2).passed
    False
    """
    plan = checked_plan(seed, effort, tolerance)
    t_max = None if t_max is None else positive_number("t_max", t_max)
    if simulate is None:
        require_model(model, remedy="For a process of your own, give simulate=.")
    elif not callable(simulate):
        raise HypertempoError(f"simulate must be a function simulate(model, t_max, seed=...), not {simulate!r:.60}.")
    value = _value(formula, model, t_max)
    if callable(quantity):
        if simplex is not None or order is not None:
            raise HypertempoError("With a function as the quantity, name the simplex or order inside that function.")
        name = getattr(quantity, "__name__", "").strip("<>").replace("lambda", "") or "your statistic"
        statistic = Statistic(partial(_one_number, quantity))
        one_run = partial(simulate or sim.simulate, model, t_max)
        measured = repeat(one_run, [statistic], plan, _size, workers=None)[statistic]
    elif simulate is None and model.dynamics == "flips":
        quantity, selection = one_of("quantity", quantity, QUANTITIES), Selection.of(simplex, order)
        found, t_max = measure_links(model, [quantity], [selection], t_max, plan)
        name, measured = describe(quantity, selection), found[quantity, selection]
    else:
        raise HypertempoError("For this simulation, give the quantity as a function, such as measure.giant_component.")
    row = Row(
        name, (), "exact", Estimate(value, 0.0, FORMULA), measured.estimate, formula, value, remedy=measured.remedy
    )
    length = "" if t_max is None else f", time {t_max:.3g}"
    return Report(f"{model!s:.200}{length}, seed {plan.seed}", (row,), tolerance=plan.tolerance)


def checked_plan(seed: Seed, effort: float, tolerance: float) -> Plan:
    if positive_number("tolerance", tolerance) >= 1:
        raise HypertempoError(f"tolerance is a share below 1, such as 0.05 for 5%, not {tolerance!r}.")
    return Plan(fix_seed(seed), positive_number("effort", effort), float(tolerance))


def _value(formula: Parameter, model: Any, t_max: float | None) -> float:
    values: dict[str, Parameter] = {} if t_max is None else {"T": t_max}
    if isinstance(model, Model):
        require_numbers(model.unset)
        values |= model.symbol_values
    value = substitute(parameter("formula", formula), values)
    if missing := sorted(symbol_names(value)):
        raise HypertempoError(
            f"The model gives no value for {', '.join(missing)}. Set it first: ht.at(formula, {missing[0]}=...)."
        )
    return float(parameter("The formula's value", exact(value).evalf(20, chop=True)))


def _one_number(quantity: Callable[[Any], Any], run: Any) -> Any:
    if np.ndim(result := quantity(run)):
        raise HypertempoError("The quantity's function must return one number for each run.")
    return result


def _size(run: Any) -> int:
    """The work that a run took, as far as it shows: its intervals, groups or other items."""
    return len(run) if isinstance(run, Sized) and np.iterable(run) else 0
