"""Bounds of a SymPy expression over many boxes at once, by interval arithmetic in NumPy.

A bound may be loose, but it always holds. A truth value is the interval from "surely" to "possibly", as 0 or 1.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.vectorise import vectorised

Interval = tuple[Any, Any]

MONOTONE = (
    *(sp.exp, sp.log, sp.sinh, sp.tanh, sp.asin, sp.acos, sp.atan, sp.asinh, sp.acosh, sp.atanh),
    *(sp.erf, sp.erfc, sp.floor, sp.ceiling, sp.sign, sp.Heaviside),
)
# These rise or fall with each argument, whatever the others are.
COMBINED: dict[type, Callable[[Any, Any], Any]] = {
    sp.Add: np.add,
    sp.Min: np.minimum,
    sp.Max: np.maximum,
    sp.And: np.minimum,
    sp.Or: np.maximum,
}


def bounds(expression: sp.Basic, ranges: Mapping[sp.Symbol, Interval]) -> Interval:
    """The least and greatest value that `expression` can have while each symbol stays in its range."""
    if expression in ranges:
        return ranges[expression]
    if not expression.free_symbols:
        value = np.float64(bool(expression) if expression in (sp.true, sp.false) else expression)
        return value, value
    if isinstance(expression, sp.Piecewise):
        return _either([(bounds(value, ranges), bounds(condition, ranges)) for value, condition in expression.args])
    if not isinstance(expression, sp.Add | sp.Mul | sp.Pow | sp.core.function.Application | sp.Rel):
        return -np.inf, np.inf
    low, high = _apply(expression, [bounds(part, ranges) for part in expression.args])
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _apply(expression: sp.Basic, parts: list[Interval]) -> Interval:
    kind, (low, high) = expression.func, parts[0]
    if kind in COMBINED:
        lows, highs = zip(*parts, strict=True)
        return reduce(COMBINED[kind], lows), reduce(COMBINED[kind], highs)
    if kind is sp.Mul:
        return reduce(lambda one, other: _hull(*(x * y for x in one for y in other)), parts)
    if kind is sp.Pow:
        return _power(parts[0], parts[1], expression.args[1])
    if isinstance(expression, sp.Rel | sp.KroneckerDelta):
        return _compare(getattr(expression, "rel_op", "=="), low - parts[1][1], high - parts[1][0])
    if kind is sp.Not:
        return 1 - high, 1 - low
    if kind in (sp.Abs, sp.cosh):
        low, high = _magnitude(low, high)
        return (low, high) if kind is sp.Abs else (np.cosh(low), np.cosh(high))
    if kind in (sp.sin, sp.cos):
        shift = np.pi / 2 * (kind is sp.sin)
        return _cosine(low - shift, high - shift)
    if kind in (sp.Mod, sp.frac) and not any(part.free_symbols for part in expression.args[1:]):
        period = parts[-1][0] if kind is sp.Mod else 1.0
        wraps = np.floor(low / period) != np.floor(high / period)
        return _hull(np.where(wraps, 0, low % period), np.where(wraps, period, high % period))

    arguments = tuple(sp.Symbol(f"x{i}") for i in range(len(parts)))
    call = kind(
        *(x if part.free_symbols else part for x, part in zip(arguments, expression.args, strict=True)), evaluate=False
    )
    at_low, at_high = (1.0 * vectorised(call, *arguments)(*ends) for ends in zip(*parts, strict=True))
    if kind in MONOTONE:
        return _hull(at_low, at_high)
    is_point = reduce(np.logical_and, (one == other for one, other in parts))
    least, most = (-np.inf, np.inf) if isinstance(expression, sp.Expr) else (0.0, 1.0)
    return np.where(is_point, at_low, least), np.where(is_point, at_low, most)


def _hull(*values: Any) -> Interval:
    return reduce(np.minimum, values), reduce(np.maximum, values)


def _magnitude(low: Any, high: Any) -> Interval:
    return np.maximum(0.0, np.maximum(low, -high)), np.maximum(-low, high)


def _power(base: Interval, power: Interval, exponent: sp.Expr) -> Interval:
    if exponent.is_Integer and exponent.is_odd:
        low, high = _hull(base[0] ** power[0], base[1] ** power[0])
        pole = (power[0] < 0) & (base[0] <= 0) & (base[1] >= 0)
        return np.where(pole & ((base[0] < 0) | (base[1] == 0)), -np.inf, low), np.where(pole, np.inf, high)
    if exponent.is_Integer:
        base = _magnitude(*base)
    elif exponent.is_number:  # a root is real only from 0 on
        base = np.maximum(base[0], 0.0), base[1]
    return _hull(*(np.where(base[0] < 0, np.nan, x**y) for x in base for y in power))


def _compare(relation: str, low: Any, high: Any) -> Interval:
    """The truth of ``difference <relation> 0`` for a difference from `low` to `high`."""
    surely, possibly = {
        "<": (high < 0, ~(low >= 0)),
        "<=": (high <= 0, ~(low > 0)),
        ">": (low > 0, ~(high <= 0)),
        ">=": (low >= 0, ~(high < 0)),
        "==": ((low == 0) & (high == 0), ~((low > 0) | (high < 0))),
        "!=": ((low > 0) | (high < 0), (low != 0) | (high != 0)),
    }[relation]
    return 1.0 * surely, 1.0 * possibly


def _cosine(low: Any, high: Any) -> Interval:
    least, most = _hull(np.cos(low), np.cos(high))
    crest, trough = (np.floor((high - at) / (2 * np.pi)) >= (low - at) / (2 * np.pi) for at in (0, np.pi))
    return np.where(trough, -1.0, least), np.where(crest, 1.0, most)


def _either(branches: list[tuple[Interval, Interval]]) -> Interval:
    least: Any = np.inf
    most: Any = -np.inf
    reached: Any = np.True_
    for (low, high), (surely, possibly) in branches:
        taken = reached & (possibly > 0)
        least, most = np.where(taken, np.minimum(least, low), least), np.where(taken, np.maximum(most, high), most)
        reached = reached & (surely < 1)
    return np.where(reached, -np.inf, least), np.where(reached, np.inf, most)
