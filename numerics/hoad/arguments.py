"""Checks that a model and its arguments are numbers."""

from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.law import Law, frozen_array
from hypertempo.core.models import require_model
from hypertempo.core.parameters import require_numbers, symbol_names


def numeric_hoad(model: Any, order: int | None) -> Hoad:
    model = checked_hoad(model, order)
    require_numbers(model.unset)
    return model


def require_time(model: Any, t: Any) -> None:
    if symbol_names(model.integration_time(t)):
        raise HypertempoError("A HOAD model needs an integration time. Give a number, as in t=100.")


def numeric_model(model: Any, t: Any, order: int | None, *, one_order: bool = True) -> Any:
    """The part of a hypergraph model that `order` picks, once `t` is checked."""
    require_model(model, "firing", "static")
    require_time(model, t)
    model = model.of_order(model.only_order(order) if one_order else order)
    require_numbers(model.unset)
    return model


def numbers(name: str, values: Any) -> FloatArray:
    """One finite number or a list of them, as an array."""
    return frozen_array(name, [values] if np.ndim(values) == 0 else values)


def node_values(law: Law, value: Any) -> tuple[FloatArray, Any]:
    """One node's value or a list of them, as an array, and something that is a list only if `value` is."""
    if not law.names:
        return numbers("value", value), value
    is_one = np.ndim(np.array(value, object)) < 2
    values = frozen_array(f"Values of ({', '.join(law.names)})", [value] if is_one else value, len(law.names))
    return values, 0 if is_one else values


def shaped(like: Any, value: Any, error: Any, method: str) -> Estimate:
    """An estimate that holds one number if `like` is one, and an array otherwise."""
    if np.ndim(like) == 0 and like is not None:
        return Estimate(np.asarray(value).item(), np.asarray(error).item(), method)
    return Estimate(value, error, method)
