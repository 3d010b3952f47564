"""Model parameters: each is a float, an exact number or a SymPy expression."""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any

import sympy as sp

from hypertempo.core.checks import is_finite
from hypertempo.core.errors import HypertempoError

Parameter = Any  # int | float | Fraction | sympy.Expr


def parameter(name: str, value: Any) -> Parameter:
    """Check that `value` is a finite real number or an expression. Text is never parsed."""
    if isinstance(value, Decimal) and value.is_finite():
        value = Fraction(value)
    if isinstance(value, sp.Expr):
        if value.is_real or (value.free_symbols and not value.has(sp.nan, sp.zoo)):
            return value
    elif is_finite(value):
        if isinstance(value, Fraction):
            return sp.Rational(value)
        return int(value) if isinstance(value, Integral) else float(str(value))  # float32 0.3 stays 0.3
    raise HypertempoError(f"{name} must be a finite real number or a SymPy expression, not {value!r}.")


def require_constant(name: str, value: Parameter) -> None:
    """Refuse a parameter that holds the time t or T. `value` may also be a law."""
    names = getattr(value, "unset", None) or symbol_names(value)
    if times := sorted(names & {"t", "T"}):
        raise HypertempoError(
            f"{name} must be constant, but {value} holds the time {times[0]}. Give time dependence as rhythm=. "
            f"If {times[0]} is not the time, give that symbol another name."
        )


def exact(value: Parameter) -> sp.Expr:
    """`value` with each float replaced by the fraction that it stands for.

    Examples
    --------
    >>> exact(0.3), exact(1 / 3), exact(1 - 1e-9)
    (3/10, 1/3, 999999999/1000000000)
    >>> exact(20408163265.30612)
    510204081632653/25000
    """
    if isinstance(value, float):
        simple = Fraction(value).limit_denominator(10**4)
        # Any large float is near some fraction with a long numerator, by chance.
        meant = float(simple) == value and abs(simple.numerator) * simple.denominator < 10**11
        return sp.Rational(simple if meant else Fraction(str(value)))
    expression = sp.sympify(value, strict=True)
    return expression.xreplace({x: exact(float(x)) for x in expression.atoms(sp.Float)})


def exact_rate(rate: Parameter) -> sp.Expr:
    """`exact` for a rate that was computed in floats: what is within rounding of a short fraction is that fraction.

    Examples
    --------
    >>> exact_rate(0.1 + 0.2), exact_rate(1e-9)
    (3/10, 1/1000000000)
    """
    if isinstance(rate, sp.Expr):
        return rate.xreplace({x: exact_rate(float(x)) for x in rate.atoms(sp.Float)})
    short = Fraction(rate).limit_denominator(10**6)
    return sp.Rational(short) if isinstance(rate, float) and math.isclose(short, rate, rel_tol=1e-15) else exact(rate)


def symbol_names(*values: Parameter) -> set[str]:
    """The names of the free symbols in `values`."""
    return {symbol.name for value in values for symbol in getattr(value, "free_symbols", ())}


def substitute(value: Parameter, values: Mapping[str, Parameter]) -> Parameter:
    """Replace symbols by name, whatever their assumptions. A lone symbol keeps the type it is given."""
    if isinstance(value, sp.Symbol):
        return values.get(value.name, value)
    found = {s: exact(values[s.name]) for s in getattr(value, "free_symbols", ()) if s.name in values}
    return value.subs(found, simultaneous=True) if found else value


def check_substitutions(values: Mapping[str, Any], known: Collection[str]) -> dict[str, Parameter]:
    """Check the arguments of an ``at`` call, so that a misspelt name cannot be skipped in silence."""
    if unknown := sorted(set(values) - set(known)):
        choices = f"Use {', '.join(sorted(known))}." if known else "No symbol is left to set."
        raise HypertempoError(f"There is nothing named {', '.join(unknown)} to set. {choices}")
    return {name: parameter(name, value) for name, value in values.items()}


def require_numbers(names: Collection[str]) -> None:
    """Refuse a model in which the symbols `names` still have no value."""
    if names:
        example = ", ".join(f"{name}=..." for name in sorted(names))
        raise HypertempoError(
            f"This needs numbers, but the model is symbolic in {', '.join(sorted(names))}. "
            f"Give values with model.at({example})."
        )
