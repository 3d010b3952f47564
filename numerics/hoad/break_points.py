"""Where a kernel has a step, a kink or a peak, read from its expression.

A kernel changes abruptly only where the argument of one of its functions passes 0 or turns round, two arguments of
a Min, a Max or a comparison cross, or the argument of a periodic function or of a floor passes a whole period.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import sympy as sp

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components
from hypertempo.core.vectorise import vectorised

PRECISION = 4 * np.finfo(float).eps
DENSE_STEPS = 64  # more steps between two probes cannot hide from a panel's nodes, and are left to its error
STEEP_POWER = 8


class Switch(NamedTuple):
    """A break lies where `argument` passes 0 or, if it is `periodic`, any whole number."""

    argument: sp.Expr
    periodic: bool = False


def _switches_of(part: sp.Basic) -> Iterator[Switch]:
    if isinstance(part, sp.Rel | sp.Min | sp.Max | sp.KroneckerDelta):
        yield from (Switch(one - other) for one, other in combinations(part.args, 2))
    elif isinstance(part, sp.floor | sp.ceiling | sp.frac):
        yield Switch(part.args[0], periodic=True)
    elif isinstance(part, sp.Mod):
        yield Switch(part.args[0] / part.args[1], periodic=True)
    elif isinstance(part, sp.sin | sp.cos | sp.tan):
        yield Switch(2 * part.args[0] / sp.pi, periodic=True)
    elif isinstance(part, sp.Pow | sp.Function) and not isinstance(part, sp.Piecewise):
        yield from (Switch(argument) for argument in part.args if isinstance(argument, sp.Expr))
        if isinstance(part, sp.Pow) and not (part.exp.is_number and abs(part.exp) < STEEP_POWER):
            yield Switch(part.base - 1)


def _slope(argument: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The derivative between steps."""
    slope = argument.diff(x)
    return slope.replace(lambda part: isinstance(part, sp.DiracDelta | sp.Subs | sp.Derivative), lambda _: sp.S.Zero)


@lru_cache(maxsize=256)
def switches(
    kernel: sp.Expr, variables: tuple[sp.Symbol, ...], position: int, ends: tuple[float, ...] | None
) -> list[Switch]:
    """The switches in ``variables[position]``, each after those that make it monotone.

    Later variables have been averaged over. The average can break where they meet an earlier one, or one of the
    law's `ends`. Without `ends`, switches that hold a later variable are left out.
    """
    x, later = variables[position], variables[position + 1 :]
    places = [*variables[: position + 1], *map(sp.Float, ends or ())]
    candidates = []
    for part in dict.fromkeys(sp.postorder_traversal(kernel)):
        for argument, periodic in _switches_of(part) if part.has(x) else ():
            if not argument.has(x) or (ends is None and argument.has(*later)):
                continue
            for place in places:
                with suppress(TypeError, ValueError):  # the kernel is undefined there
                    candidates.append(Switch(argument.xreplace(dict.fromkeys(later, place)), periodic))
    found = []
    for switch in dict.fromkeys(candidates):
        if switch.argument.has(x) and not switch.argument.has(sp.zoo, sp.nan):
            found += [Switch(_slope(switch.argument, x)), switch]
    return [switch for switch in dict.fromkeys(found) if switch.argument.has(x) and not _keeps_sign(switch)]


def _keeps_sign(switch: Switch) -> bool:
    return not switch.periodic and bool(switch.argument.is_nonnegative or switch.argument.is_nonpositive)


def break_points(
    found: list[Switch], variables: tuple[sp.Symbol, ...], given: list[FloatArray], probes: FloatArray
) -> FloatArray:
    """For each row of the `given` values of the first variables, the breaks in the next one.

    They are sought between `probes`, and short rows are filled up with the first of those.
    """
    rows = len(given[0]) if given else 1
    breaks, points = np.empty((rows, 0)), np.broadcast_to(probes, (rows, len(probes)))
    for switch in found:
        row, roots = _crossings(switch, variables[: len(given) + 1], given, points)
        if len(row):
            order = np.argsort(row, kind="stable")
            row, roots = row[order], roots[order]
            column = np.arange(len(row)) - np.searchsorted(row, row)
            table = np.full((rows, column.max() + 1), probes[0])
            table[row, column] = roots
            breaks, points = np.hstack((breaks, table)), np.sort(np.hstack((points, table)))
    return breaks


def own_breaks(model: HiddenVariables, x: sp.Symbol, probes: FloatArray) -> FloatArray:
    """The breaks in a member's component x that do not depend on the other members."""
    found = []
    for part in model.parts:
        variables = (x, *(other for other in components(*part.variables) if other != x))
        found += break_points(switches(part.kernel, variables, 0, None), variables, [], probes).ravel().tolist()
    return np.unique(found)


def _crossings(
    switch: Switch, variables: tuple[sp.Symbol, ...], given: list[FloatArray], points: FloatArray
) -> tuple[IntArray, FloatArray]:
    """The rows and places of the crossings between `points`, by bisection together with the secant rule."""
    function = vectorised(switch.argument, *variables)
    row = np.arange(len(points))
    rows, roots = [], []
    with np.errstate(all="ignore"):
        for _ in range(200):
            values = np.real(function(*(x[row, None] for x in given), points))
            line, column = np.nonzero(_crosses(values, switch.periodic))
            row, low, high = row[line], points[line, column], points[line, column + 1]
            before, after = values[line, column], values[line, column + 1]
            done = high - low <= 3 * PRECISION * np.maximum(np.abs(low), 1e-40)
            rows.append(row[done])
            roots.append((low[done] + high[done]) / 2)
            if done.all():
                break
            row = row[~done]
            low, high, before, after = (x[~done] for x in (low, high, before, after))
            target = np.floor(np.maximum(before, after)) if switch.periodic else 0
            guess = low + (high - low) * np.nan_to_num((target - before) / (after - before)).clip(0, 1)
            step = PRECISION * np.maximum(np.abs(guess), 1e-40)
            inner = np.maximum(guess - step, low), np.minimum(guess + step, high), (low + high) / 2
            points = np.sort(np.column_stack((low, *inner, high)))
    return np.concatenate(rows), np.concatenate(roots)


def _crosses(values: FloatArray, periodic: bool) -> BoolArray:
    if periodic:
        steps = np.abs(np.diff(np.floor(values)))
        return (steps > 0) & (steps <= DENSE_STEPS)
    return np.diff(values > 0)
