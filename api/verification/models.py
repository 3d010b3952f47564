"""Checking a model, or a formula of your own, against simulation."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hypertempo import sim
from hypertempo.core.checks import one_of, positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.models import require_model
from hypertempo.core.parameters import Parameter, exact, parameter, require_numbers, substitute, symbol_names
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.theory.pithon.simplices import QUANTITIES
from hypertempo.verification import links
from hypertempo.verification.hidden import verify_hidden
from hypertempo.verification.hoad import verify_hoad
from hypertempo.verification.report import Report, Row

RUNS = 32

Model = Any


def verify(
    model: Model,
    simplex: Iterable[Hashable] | None = None,
    *,
    order: int | None = None,
    t_max: float | None = None,
    seed: Seed = 0,
    effort: float = 1,
    tolerance: float = 0.05,
) -> Report:
    """Set a model's formulas and numbers beside a simulation, with a z-score for each quantity.

    Parameters
    ----------
    model : Pithon, LinkModel, Hoad or HiddenVariables
        With a number for every parameter.
    simplex, order : optional
        For a link model, what to check. By default, each order up to 4 that a few seconds of simulation show.
        On a network too large for a formula, the number is checked alone.
    t_max : float, optional
        The length of the run, or HOAD's integration time. By default it is chosen from the model.
    seed : int
    effort : float
        Scales the amount of simulation. Four times the effort halves the errors.

    Examples
    --------
    >>> ht.verify(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)).passed
    True
    """
    seed, effort = fix_seed(seed), positive_number("effort", effort)
    t_max = None if t_max is None else positive_number("t_max", t_max)
    model = _checked(model)
    if isinstance(model, LinkProcess):
        return replace(links.verify_links(model, simplex, order, t_max, seed, effort), tolerance=tolerance)
    if simplex is not None or order is not None:
        raise HypertempoError("simplex and order apply to link models. Leave them out to check the whole model.")
    if isinstance(model, Hoad):
        return replace(verify_hoad(model, t=t_max, seed=seed, effort=effort), tolerance=tolerance)
    return replace(verify_hidden(model, seed=seed, effort=effort), tolerance=tolerance)


def verify_formula(
    formula: Parameter,
    model: Model,
    quantity: str | Callable[[Any], Any] = "activity",
    simplex: Iterable[Hashable] | None = None,
    *,
    order: int | None = None,
    t_max: float | None = None,
    seed: Seed = 0,
    effort: float = 1,
    tolerance: float = 0.05,
) -> Report:
    """Check an expression of your own against a simulation of `model`.

    Parameters
    ----------
    formula : SymPy expression or number
        Symbols named alpha, tau, sigma, tau0, tau1, N and T take their values from the model and `t_max`.
    model
    quantity : str or function
        For a link model: "activity", "duration", "deactivation_rate", "formation_rate" or "dissolution_rate",
        of `simplex` or `order`. For any model: a function from a record to a number, which is averaged over
        ``32 * effort`` runs of length `t_max`.

    The other parameters are those of `verify`.

    Examples
    --------
    >>> from hypertempo.core.symbols import alpha, sigma, tau
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> ht.verify_formula(tau / (3 * (1 - sigma)), model, "duration", order=2).passed
    True
    >>> ht.verify_formula(alpha**3, model, "activity", order=2).passed
    False
    """
    seed, effort = fix_seed(seed), positive_number("effort", effort)
    predicted = Estimate(_value(formula, _checked(model), t_max), 0.0, "formula")
    if callable(quantity):
        if simplex is not None or order is not None:
            raise HypertempoError("With a function as the quantity, name the simplex or order inside that function.")
        name = getattr(quantity, "__name__", "").strip("<>").replace("lambda", "") or "your statistic"
        measured = sim.ensemble(model, quantity, runs=max(round(RUNS * effort), 8), t_max=t_max, seed=seed).mean()
        if np.ndim(measured.value):
            raise HypertempoError("The quantity's function must return one number for each run.")
    elif isinstance(model, LinkProcess):
        target = links.target_of(simplex, order)
        name = links.describe(one_of("quantity", quantity, QUANTITIES), target)
        t_max = links.run_length(model, target, effort) if t_max is None else positive_number("t_max", t_max)
        measured = getattr(links.run_of(model, [target], t_max, seed), quantity)(**target)
    else:
        raise HypertempoError("For this model, give the quantity as a function, such as measure.giant_component.")
    length = "" if t_max is None else f", time {t_max:.3g}"
    row = Row(name, (), "exact", predicted, measured, formula, predicted.value)
    return Report(f"{model}{length}, seed {seed}", (row,), tolerance=tolerance)


def _checked(model: Model) -> Model:
    require_model(model)
    require_numbers(model.unset)
    return model


def _value(formula: Parameter, model: Model, t_max: float | None) -> float:
    values: dict[str, Parameter] = {"N": model.network.n_nodes if isinstance(model, LinkProcess) else model.n}
    if isinstance(model, Pithon):
        values |= {name: getattr(model, name) for name in ("alpha", "tau", "sigma", "tau0", "tau1")}
    if t_max is not None:
        values["T"] = t_max
    value = substitute(parameter("formula", formula), values)
    if missing := sorted(symbol_names(value)):
        raise HypertempoError(
            f"The model gives no value for {', '.join(missing)}. Set it first: ht.at(formula, {missing[0]}=...)."
        )
    return float(parameter("The formula's value", exact(value).evalf(20, chop=True)))
