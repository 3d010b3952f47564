"""Formulas as NumPy functions.

A long closed form cancels in floats, and its coefficients may overflow. So the float evaluation carries a bound on
its rounding error, and the points where that is too large are done again in FLINT's ball arithmetic.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from operator import add, and_, eq, ge, gt, le, lt, mul, ne, or_
from typing import Any

import flint
import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.parameters import check_substitutions, symbol_names
from hypertempo.core.vectorise import vectorised
from hypertempo.export.quadrature import integral_value
from hypertempo.export.substitution import allowed_names
from hypertempo.theory.pithon.exponentials import complex_roots

TOLERANCE = 1e-11
PRECISIONS = (128, 512, 2048, 8192)
EPSILON = np.finfo(float).eps / 2
COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}

Points = Mapping[Any, Any]  # by name; the variable of a RootSum by its symbol


def to_numpy(formula: Any, *arguments: str | sp.Symbol) -> Callable[..., FloatArray]:
    """A formula as a function of NumPy arrays, whose result has the shape that they broadcast to.

    The shape is kept also when the formula does not depend on an argument. A rational formula is right to a
    relative 1e-11 however much it cancels. A pole gives infinity or NaN.

    Parameters
    ----------
    formula
        An expression. A tuple, matrix or stationary law adds its own axes last.
    *arguments : str or Symbol
        The order of the positional arguments; by default the formula's symbols, alphabetically.
        All can be passed by name too.

    Returns
    -------
    function

    Examples
    --------
    >>> activity = ht.to_numpy(theory.activity(ht.Pithon(nx.complete_graph(3)), order=2))
    >>> activity(alpha=0.3, sigma=[0, 0.5])
    array([0.027, 0.104])
    >>> ht.to_numpy(ht.symbols.alpha, "sigma", "alpha")(np.zeros(3), 0.3)
    array([0.3, 0.3, 0.3])
    """
    parts = np.array(list(formula.values()) if isinstance(formula, Mapping) else formula, dtype=object)
    if not all(isinstance(part, sp.Expr | int | float) for part in parts.flat):
        raise HypertempoError(f"Expected a formula, or a tuple, matrix or law of them, not {type(formula).__name__}.")
    formulas = [sp.sympify(part, strict=True) for part in parts.flat]
    if undefined := sp.Tuple(*formulas).atoms(AppliedUndef):
        raise HypertempoError(f"The formula holds the undefined function {undefined.pop().func}. Use numerics instead.")
    held = symbol_names(*formulas)
    order = [str(name) for name in sp.flatten(arguments)] or sorted(held)

    def function(*positional: Any, **named: Any) -> FloatArray:
        given = dict(zip(order, positional, strict=False)) | named
        if len(given) != len(positional) + len(named):
            raise HypertempoError(f"This function takes {', '.join(order) or 'no arguments'}, each of them once.")
        check_substitutions(dict.fromkeys(given, 0), allowed_names(held, given) | set(order))
        if missing := sorted(held - set(given)):
            raise HypertempoError(f"The formula needs a value for {', '.join(missing)}.")
        try:
            arrays = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in given.values()), 0.0)
        except (TypeError, ValueError) as error:
            raise HypertempoError(f"The arguments must be numbers, or arrays that broadcast: {error}") from error
        points = {name: array.ravel() for name, array in zip(given, arrays, strict=False)}
        found = {part: _evaluate(part, points, arrays[0].size) for part in set(formulas)}
        return np.stack([found[part] for part in formulas], axis=-1).reshape(arrays[0].shape + parts.shape)[()]

    function.__doc__ = f"The formula as a function of {', '.join(order)}."
    return function


def _evaluate(formula: sp.Expr, points: Points, size: int) -> FloatArray:
    with np.errstate(all="ignore"):
        value, error = (np.array(np.broadcast_to(x, size), float) for x in _in_floats(formula, points))
        inexact = ~(np.isfinite(value) & (error <= TOLERANCE * abs(value)))
        left = np.flatnonzero(inexact & np.isfinite(sum(points.values())))
        for bits in PRECISIONS:
            if not len(left):
                break
            with flint.ctx.workprec(bits):
                chosen = {name: _balls(x[left]) for name, x in points.items()}
                balls = np.broadcast_to(np.array(_in_balls(formula, chosen), object), len(left))
            finite = np.array([ball.is_finite() for ball in balls])
            real = [float(ball.real) if ball.imag.contains(0) else math.nan for ball in balls[finite]]
            value[left[finite]] = real
            left = left[[not (ball.is_finite() and ball.rel_accuracy_bits() >= 53) for ball in balls]]
    return value


def _in_floats(formula: sp.Expr, points: Points) -> tuple[Any, Any]:
    """The value, and a first-order bound on its rounding error."""
    if formula.is_Symbol:
        return points[formula.name], 0.0
    if formula.is_Atom:
        value: Any = np.float64(float(formula) if formula.is_extended_real else math.nan)
        return value, 0.0 if formula.is_Integer and abs(value) < 2**53 else EPSILON * abs(value)
    if formula.is_Add or formula.is_Mul:
        parts = (_in_floats(part, points) for part in formula.args)
        value, error = next(parts)
        for other, more in parts:
            error = error + more if formula.is_Add else error * abs(other) + more * (abs(value) + error)
            value = value + other if formula.is_Add else value * other
            error = error + EPSILON * abs(value)
        return value, error
    if formula.is_Pow or isinstance(formula, sp.exp):
        (base, below), (power, above) = (_in_floats(part, points) for part in formula.as_base_exp())
        value = base**power if formula.is_Pow else np.exp(power)
        relative = np.where(below, abs(power * below / base), 0) + np.where(above, abs(above * np.log(abs(base))), 0)
        return value, abs(value) * (relative + 2 * EPSILON)
    if isinstance(formula, sp.Piecewise):
        cases = [_holds(piece.cond, points) for piece in formula.args]
        values, errors = zip(*(_in_floats(piece.expr, points) for piece in formula.args), strict=True)
        return np.select(cases, values, math.nan), np.select(cases, errors)
    if formula.has(sp.RootSum, sp.Integral, sp.Sum, sp.hyper, sp.meijerg, sp.expint, sp.ff):  # SciPy has no ufunc
        return math.nan, math.nan
    if any(part.args[0].is_number for part in formula.atoms(sp.binomial)):  # SymPy would print n! in full
        return math.nan, math.nan
    # Neutral names, as a parameter named gamma would hide the function of that name.
    variables = {x: sp.Symbol(f"x{i}", **x.assumptions0) for i, x in enumerate(sorted(formula.free_symbols, key=str))}
    try:
        value = vectorised(formula.xreplace(variables), *variables.values())(*(points[x.name] for x in variables))
    except HypertempoError:  # nor for this function, so it too is left to the balls
        return math.nan, math.nan
    value = np.where(np.imag(value) == 0, np.real(value), math.nan)
    return value, 8 * EPSILON * abs(value)


def _holds(condition: sp.Basic, points: Points) -> Any:
    """Where the condition of a case is true. SymPy would also compare the sides of cases that do not apply."""
    if condition.is_Relational:
        left, right = (_evaluate(side, points, max(map(len, points.values()), default=1)) for side in condition.args)
        return COMPARISONS[condition.rel_op](left, right)
    parts = [_holds(part, points) for part in condition.args]
    if isinstance(condition, sp.And | sp.Or):
        return reduce(and_ if isinstance(condition, sp.And) else or_, parts)
    if isinstance(condition, sp.ITE):
        return np.where(*parts)
    if isinstance(condition, sp.Not):
        return ~parts[0]
    return np.bool_(condition)


def _balls(values: Any) -> Any:
    return np.frompyfunc(flint.acb, 1, 1)(values)


def _in_balls(formula: sp.Expr, points: Points) -> Any:
    if formula.is_Symbol:
        return points[formula] if formula in points else points[formula.name]
    if formula.is_Rational:
        return flint.acb(formula.p) / formula.q
    if formula.is_Add or formula.is_Mul:
        return reduce(add if formula.is_Add else mul, (_in_balls(part, points) for part in formula.args))
    if formula.is_Pow:
        return _in_balls(formula.base, points) ** _in_balls(formula.exp, points)
    if isinstance(formula, sp.exp):
        return np.exp(_in_balls(formula.exp, points))
    if isinstance(formula, sp.Piecewise):
        floats = {x.name: np.array([float(ball.real) for ball in points[x.name]]) for x in formula.free_symbols}
        cases = [_holds(piece.cond, floats) for piece in formula.args]
        values = [np.array(_in_balls(piece.expr, points), object) for piece in formula.args]
        return np.select(cases, values, flint.acb("nan"))
    if isinstance(formula, sp.RootSum):
        coefficients = sp.Tuple(*formula.poly.all_coeffs())
        roots = np.array(_at_each(coefficients, points, complex_roots), object).T
        return np.sum(_in_balls(formula.fun.expr, {**points, formula.fun.variables[0]: roots}), axis=0)
    return np.array(_at_each(formula, points, _ball), object)


def _at_each(formula: sp.Basic, points: Points, function: Callable[[Any], Any]) -> list[Any]:
    """`function` of `formula` at each point, computed once for points that are the same to it."""
    variables = list(formula.free_symbols)
    rows = list(zip(*([float(x.real) for x in points[v.name]] for v in variables), strict=True)) or [()]
    found = {row: function(formula.subs(zip(variables, map(sp.Rational, row), strict=True))) for row in set(rows)}
    return [found[row] for row in rows]


def _ball(number: sp.Expr) -> flint.acb:
    integrals = {x: integral_value(x) for x in number.atoms(sp.Integral) if not x.free_symbols}
    parts = number.xreplace(integrals).evalf(min(flint.ctx.dps, 50)).as_real_imag()
    return flint.acb(*map(str, parts)) if all(part.is_Number and part.is_finite for part in parts) else flint.acb("nan")
