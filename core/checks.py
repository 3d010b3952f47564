"""Checks of the plain arguments that many functions share."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from hypertempo.core.errors import HypertempoError


def whole_number(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, also when it is typed as ``1e6``."""
    if not (is_finite(value) and value == int(value) and value >= minimum):
        raise HypertempoError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def positive_number(name: str, value: Any) -> float:
    """Return `value` as a float if it is finite and above zero."""
    if not (is_finite(value) and value > 0):
        raise HypertempoError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if value not in tuple(choices):
        raise HypertempoError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def is_finite(value: Any) -> bool:
    """Whether `value` is a finite real number. True and False are not."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
