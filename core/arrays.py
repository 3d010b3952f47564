"""Names for the array types in signatures, and ways to build arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def ranges(first: IntArray, length: IntArray) -> IntArray:
    """``arange(first[i], first[i] + length[i])`` for every i, joined."""
    return np.repeat(first - np.cumsum(length) + length, length) + np.arange(length.sum())


def unique_inverse(keys: IntArray, bound: int) -> tuple[IntArray, IntArray]:
    """`numpy.unique_inverse` for keys from 0 up to `bound`. Where they are dense, a table spares the sort."""
    if bound > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(bound, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[keys]


def summed_by(index: IntArray, values: FloatArray, size: int = 0) -> FloatArray:
    """The sum of the `values` at each index, for at least `size` of them."""
    return np.bincount(index, values, size).astype(float, copy=False)


def interleaved(*tables: np.ndarray) -> list[np.ndarray]:
    """Copies of `tables` whose rows of one number lie side by side, so that one cache miss fetches them all."""
    record = np.empty(len(tables[0]), np.dtype([("", x.dtype, x.shape[1:]) for x in tables], align=True))
    views = [record[name] for name in record.dtype.names or ()]
    for view, table in zip(views, tables, strict=True):
        view[:] = table
    return views
