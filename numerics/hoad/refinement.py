"""Errors: of a result that is refined until it settles, and of a probability that is kept as a logarithm."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.panels import ROUNDING

LEVELS = range(8)  # of a rule; each halves the panels of the one before
TOLERANCE = 1e-9
UNRESOLVED = 0.2  # a relative error that is no longer a bound, as a mean that diverges slowly may have it
CHUNK = 2**17  # terms that are held in memory at a time

Bounded = tuple[FloatArray, FloatArray]  # values and their errors


def converged(
    results: Iterable[FloatArray], rtol: float = TOLERANCE, atol: Any = 0.0, compared: int = 1, limit: float = 1e-4
) -> Bounded:
    """The first of ever finer `results` that agrees with the `compared` ones before it, and their range.

    If none does, it is the last. A range above `limit` then says nothing of the error, and is refused.
    """
    seen = []
    for value in results:
        seen.append(value)
        size = np.abs(np.where(np.isfinite(value), value, 0))
        spread, rounding = _range(seen[-1 - compared :]), 16 * ROUNDING * size
        if len(seen) > compared and (spread <= rtol * size + atol + rounding).all():
            return value, spread + rounding
    if len(seen) > compared:
        spread = np.maximum(spread, _range(seen[-3:-1]))  # a single change can be small by chance
        if (spread < limit + atol + rounding).all():
            return value, spread + rounding
    raise unbounded("it does not settle as the rule is refined")


def _range(results: list[FloatArray]) -> FloatArray:
    """The greatest less the least. It is 0 where all are the same infinity, or NaN."""
    values = np.array(results)
    same = (values == values[-1]).all(axis=0) | np.isnan(values).all(axis=0)
    with np.errstate(invalid="ignore"):
        return np.where(same, 0.0, np.ptp(values, axis=0))


def unbounded(reason: str) -> HypertempoError:
    return HypertempoError(
        f"This result cannot be bounded: {reason}. A kernel may be too narrow or too steep for its order, a tail "
        "too heavy or too far out, or a mean infinite. Measure sim.simulate(model), which takes any model."
    )


def require_resolved(value: Any, error: Any, limit: float = UNRESOLVED) -> None:
    size = np.max(np.abs(value))
    if not np.max(error) <= limit * size:
        raise unbounded(f"a mean of {size:.3g} has an error of {np.max(error):.2g}")


def exponentiated(logs: FloatArray, errors: FloatArray) -> Bounded:
    """Probabilities from their logarithms, whose `errors` are the logarithms of ``1 + relative error``."""
    with np.errstate(divide="ignore"):
        return np.exp(logs), np.exp(np.minimum(logs + errors + np.log(-np.expm1(-errors)), 0))


def two_sided(errors: FloatArray) -> FloatArray:
    """From the logarithm of ``1 + relative error``, how far the logarithm of a value may be off either way."""
    with np.errstate(divide="ignore"):
        return -np.log1p(-np.expm1(np.minimum(errors, 1)).clip(max=1))


def ratio_of(above: Bounded, below: Bounded) -> Bounded:
    """From two such logarithms with their errors."""
    with np.errstate(invalid="ignore", over="ignore"):
        ratio = np.exp(above[0] - below[0])
        return ratio, ratio * np.expm1(above[1] + two_sided(below[1]))


def chunks(rows: int, terms_per_row: int) -> Iterator[slice]:
    step = max(1, CHUNK // terms_per_row)
    return (slice(start, start + step) for start in range(0, rows, step))
