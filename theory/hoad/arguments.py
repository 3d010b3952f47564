"""Checks of the arguments that the hidden-variable and HOAD functions share."""

from typing import Any

import sympy as sp

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.limits import check_size
from hypertempo.core.models import require_model
from hypertempo.core.parameters import Parameter, symbol_names

LARGEST_DEGREE = 10**4  # its factorial is written out

Model = Hoad | HiddenVariables


def static(model: Any, t: Parameter, order: Parameter) -> HiddenVariables:
    """A hidden-variable model, for a function that also takes a HOAD model."""
    require_model(model, "firing", "static")
    return model.hidden_variables(t, order=order)


def time(model: Hoad, t: Parameter) -> sp.Expr:
    """The integration time: the symbol T by default, and a whole number of steps on the discrete clock."""
    return model.integration_time(t)


def degree(k: Parameter, minimum: int = 0) -> sp.Expr:
    """A degree: a whole number or a symbolic expression."""
    if symbol_names(k):
        return k
    check_size(whole_number("k", k, minimum), LARGEST_DEGREE, "A numeric k", "Leave k symbolic, or use numerics.")
    return sp.Integer(int(k))


def require_finite_means(model: HypergraphModel) -> None:
    for order, law in model.laws.items():
        if law.moment(1) == sp.oo:
            raise HypertempoError(
                f"The activities of order {order} have an infinite mean, so every degree is infinite. "
                "Give the law an upper bound."
            )
