"""The formulas of `theory` as numbers."""

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.panels import ROUNDING
from hypertempo.core.parameters import symbol_names
from hypertempo.core.time_change import RELATIVE_ERROR
from hypertempo.core.vectorise import vectorised

FACTORS = 24  # moments in one term of a formula, for each member of a hyperlink


def relative_error(model: HypergraphModel | None) -> float:
    """What a formula inherits from moments that come from quadrature."""
    if model is None:
        return 0.0
    errors = [order * law.moment_error for order, law in model.laws.items()]
    if model.dynamics == "firing":
        firing = checked_hoad(model)
        errors += [firing.attractiveness.moment_error, RELATIVE_ERROR if firing.rhythm else 0]
    return FACTORS * max(errors)


def closed_form(formula: sp.Expr, model: HypergraphModel | None = None) -> Estimate:
    """The value of a formula in the moments of `model`."""
    if names := symbol_names(formula):
        raise HypertempoError(f"This needs the values of {', '.join(sorted(names))}. Give the law more moments.")
    if formula.has(sp.Integral):  # SymPy's own quadrature may never end
        raise LimitError("This polynomial is too long to average in time. Lower its degree, or the power asked for.")
    value = float(formula)
    error = (ROUNDING + relative_error(model)) * abs(value)
    return Estimate(value, error if np.isfinite(value) else 0.0, _method(model))


def closed_form_at(formula: sp.Expr, model: HypergraphModel, values: FloatArray) -> Estimate:
    """The same for a formula in a node's own variable, at each of `values`."""
    found = vectorised(formula, model.variable)(values).astype(float)
    errors = (4 * ROUNDING + relative_error(model)) * np.abs(found)
    return Estimate(found, np.where(np.isfinite(found), errors, 0), _method(model))


def _method(model: HypergraphModel | None) -> str:
    return "quadrature of the moments" if relative_error(model) else "closed form"
