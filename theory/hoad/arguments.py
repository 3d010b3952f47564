"""Checks of the arguments that the hidden-variable and HOAD functions share."""

from typing import Any

import sympy as sp

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.limits import check_size
from hypertempo.core.models import Dynamics, require_model
from hypertempo.core.parameters import Parameter, symbol_names

LARGEST_DEGREE = 10**4  # its factorial is written out


def checked_part(model: Any, t: Parameter, order: Parameter, *dynamics: Dynamics) -> Any:
    """The part that `order` picks of a HOAD or hidden-variable model, or of one with the further `dynamics`."""
    require_model(model, "firing", "static", *dynamics)
    model.integration_time(t)
    return model.of_order(order)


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
