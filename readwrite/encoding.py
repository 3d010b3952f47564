"""Labels and arrays as strict JSON, and back. Nothing is pickled or evaluated."""

import base64
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hypertempo.core.errors import HypertempoError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "frozenset": frozenset}
_ARRAY_TYPES = {"f": "<f8", "i": "<i4"}


def _refuse_label(value: Any) -> Any:
    raise HypertempoError(
        f"A label of type {type(value).__name__} cannot be stored. Use numbers, text, or tuples of them."
    )


def _refuse_entry(entry: dict[str, Any]) -> Any:
    raise ValueError(f"unknown entry {list(entry)}")


def encode(value: Any, other: Callable[[Any], Any] = _refuse_label) -> Any:
    """`value` as JSON data. What JSON lacks becomes an object whose first key names its type.

    Examples
    --------
    >>> encode((2, "2", np.int64(3), float("inf")))
    {'tuple': [2, '2', 3, {'float': 'inf'}]}
    """
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, tuple | list):
        return {"tuple": [x if type(x) in (int, str) else encode(x, other) for x in value]}
    if isinstance(value, frozenset):
        return {"frozenset": sorted((encode(x, other) for x in value), key=repr)}
    if isinstance(value, dict):
        return {"dict": [[encode(key, other), encode(x, other)] for key, x in value.items()]}
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype(_ARRAY_TYPES[value.dtype.kind]).tobytes()).decode()
        return {"array": data, "kind": value.dtype.kind, "shape": list(value.shape)}
    return other(value)


def decode(entry: Any, other: Callable[[dict[str, Any]], Any] = _refuse_entry) -> Any:
    """The value that `encode` turned into `entry`."""
    if not isinstance(entry, dict):
        return entry
    if "float" in entry:
        return float(entry["float"])
    if "range" in entry:
        return range(*entry["range"])
    if "dict" in entry:
        return {decode(key, other): decode(x, other) for key, x in entry["dict"]}
    if "array" in entry:
        return (
            np.frombuffer(base64.b64decode(entry["array"]), _ARRAY_TYPES[entry["kind"]]).reshape(entry["shape"]).copy()
        )
    for name, collection in _COLLECTIONS.items():
        if name in entry:
            return collection(decode(x, other) for x in entry[name])
    return other(entry)
