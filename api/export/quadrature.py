"""The value of an integral that a formula holds. SymPy's `evalf` steps over a narrow peak, and does not say so."""

import math
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.kernels import written_out

DIGITS = 20
TOLERANCE = 1e-12
SCAN = np.linspace(-100, 100, 801)  # the logarithm of the distance from an end
PANELS = 250  # a step needs about 40
REMEDY = "The function of the same name in numerics evaluates it."


def integral_value(integral: sp.Integral) -> sp.Expr:
    """An integral over one variable, by quadrature on panels that close in on the peak of its integrand."""
    if len(integral.limits) > 1 or integral.function.has(sp.Integral):
        raise HypertempoError(f"The formula holds a multiple integral. {REMEDY}")
    x, *ends = integral.limits[0]
    variable = sp.Dummy()
    body = written_out(integral.function, math.inf).xreplace({x: variable})
    with mpmath.workdps(DIGITS):
        # As floats, because Python cannot print an exact factorial of thousands of digits.
        long = {
            number: sp.Float(number, 2 * DIGITS)
            for number in body.atoms(sp.Rational)
            if abs(number.p) + number.q > 1e15
        }
        function = sp.lambdify(variable, body.xreplace(long), "mpmath")
        low, high = (mpmath.mpf(end.evalf(DIGITS) if end.is_finite else float(end)) for end in ends)
        sign = 1 if low < high else -1
        return sign * sp.sympify(_quadrature(function, min(low, high), max(low, high)))


def _quadrature(function: Callable[[Any], Any], low: Any, high: Any) -> Any:
    from scipy.integrate import quad_vec

    def point(y: float) -> tuple[Any, Any]:
        """The point of the range that `y` on the real line stands for, and the derivative of that map."""
        if mpmath.isinf(low) and mpmath.isinf(high):
            return mpmath.sinh(y), mpmath.cosh(y)
        distance = mpmath.exp(y)
        if mpmath.isinf(low) or mpmath.isinf(high):
            return (high - distance if mpmath.isinf(low) else low + distance), distance
        return low + (high - low) * distance / (1 + distance), (high - low) * distance / (1 + distance) ** 2

    def mapped(y: float) -> Any:
        depth = abs(y) if mpmath.isfinite(high - low) else max(-y, 0)
        with mpmath.extraprec(min(int(2 * depth), 1000)):  # to tell x from an end at which the integrand is infinite
            x, stretch = point(y)
            return function(x) * stretch if low < x < high else mpmath.mpf(0)

    grid = SCAN
    while grid[1] - grid[0] > 1e-8:  # zoom in on the peak
        heights = [abs(mapped(y)) for y in grid]
        peak, step = grid[np.argmax(heights)], grid[1] - grid[0]
        if sorted(heights)[-3] >= max(heights) / 2:
            break
        grid = np.linspace(peak - step, peak + step, 21)
    height = max(heights) or 1  # the integrand itself may be beyond the range of floats

    def scaled(y: float) -> complex:
        return complex(mapped(y) / height)

    reach = step * 4.0 ** np.arange(np.log(3000 / step) / np.log(4))
    first, *inner, last = np.concatenate((peak - reach[::-1], peak + reach))
    value, error = quad_vec(scaled, first, last, TOLERANCE * step, TOLERANCE, limit=PANELS, points=inner)
    beyond = (abs(scaled(first)) + abs(scaled(last))) * reach[-1]
    if not error + beyond <= 10 * TOLERANCE * max(abs(value), step):
        raise HypertempoError(f"An integral in the formula does not converge at these values. {REMEDY}")
    return height * value
