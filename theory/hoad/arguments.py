"""Checks of the arguments that the hidden-variable and HOAD functions share."""

from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import checked
from hypertempo.core.parameters import Parameter, exact, symbol_names

MAX_EXACT_DEGREE = 10**4

Model = Hoad | HiddenVariables


def static(model: Any, t: Parameter, order: Parameter) -> HiddenVariables:
    """A hidden-variable model, for a function that also takes a HOAD model."""
    if not isinstance(model, HiddenVariables):
        raise HypertempoError(f"This needs an ht.Hoad or ht.HiddenVariables model, not {type(model).__name__}.")
    if t is not None:
        raise HypertempoError("A hidden-variable model is static. Leave t out.")
    if order is not None and order != model.order:
        raise HypertempoError(f"This model has only order {model.order}, not {order}.")
    return model


def time(model: Hoad, t: Parameter) -> sp.Expr:
    """The integration time: the symbol T by default, and a whole number of steps on the discrete clock."""
    value = symbols.T if t is None else exact(checked("t", t, least=0))
    if model.clock == "discrete" and value.is_number and not value.is_integer:
        raise HypertempoError(f"On the discrete clock t counts steps, so it must be a whole number, not {t}.")
    return value


def degree(k: Parameter, minimum: int = 0) -> sp.Expr:
    """A degree: a whole number or a symbolic expression."""
    if symbol_names(k):
        return k
    if whole_number("k", k, minimum) > MAX_EXACT_DEGREE:
        raise LimitError(f"Formulas take a numeric k up to {MAX_EXACT_DEGREE:,}. Leave k symbolic, or use numerics.")
    return sp.Integer(int(k))


def require_finite_means(model: Hoad) -> None:
    for order, law in model.laws.items():
        if law.moment(1) == sp.oo:
            raise HypertempoError(
                f"The activities of order {order} have an infinite mean, so every degree is infinite. "
                "Give the law an upper bound."
            )
