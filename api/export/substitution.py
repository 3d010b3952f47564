"""Values for the symbols of a result, by name."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.parameters import Parameter, check_substitutions, exact, substitute, symbol_names
from hypertempo.export.printers import undistributed
from hypertempo.theory.pithon.law import StationaryLaw

LARGEST_EXACT_EXPONENT = 100_000
STANDARD_NAMES = symbol_names(*(x for x in vars(symbols).values() if isinstance(x, sp.Symbol)))


def at(result: Any, /, **values: Parameter) -> Any:
    """A result with symbols replaced by name, whatever their assumptions. Floats count as exact fractions.

    A name that the result does not hold is an error, so a misspelling cannot pass. The one exception cannot
    hide anything: when every symbol gets a value, other names from `hypertempo.symbols` are ignored.
    A number to a power above 100,000 becomes a float.

    Parameters
    ----------
    result
        An expression, matrix or stationary law; a list, tuple or dict of them; or a model.
    **values : number or SymPy expression

    Returns
    -------
    The same kind of object as `result`.

    Examples
    --------
    >>> activity = theory.activity(ht.Pithon(nx.complete_graph(3)), order=2)
    >>> ht.at(activity, alpha=0.3, tau=60, sigma=0.5)
    13/125
    >>> ht.at(activity, sigma=0)
    alpha**3
    """
    if hasattr(result, "at"):
        return result.at(**values)
    held: set[str] = set()
    _apply(lambda formula: held.update(symbol_names(formula)), result)
    values = check_substitutions(values, allowed_names(held, values))

    def replaced(formula: sp.Basic) -> sp.Basic:
        formula = formula.xreplace(dict(_huge_powers(formula, values)))
        if formula.has(sp.Integral, sp.Sum, sp.Derivative, sp.Order):  # only subs respects their variables
            found = substitute(formula, values)
        else:
            given = {x: exact(values[x.name]) for x in formula.free_symbols if x.name in values}
            found = formula.xreplace(given) if held <= set(values) else _still_factored(formula, given)
        if found.has(sp.nan, sp.zoo):
            where = ", ".join(f"{name}={value}" for name, value in values.items())
            raise HypertempoError(f"The formula divides by 0 at {where}. Choose other values, or take sympy.limit.")
        return found

    return _apply(replaced, result)


def _still_factored(formula: Any, values: Mapping[sp.Symbol, sp.Expr]) -> Any:
    """As ``xreplace``, which would turn 2 (1 - alpha) into 2 - 2 alpha."""
    if isinstance(formula, sp.MatrixBase):
        return formula.applyfunc(lambda entry: _still_factored(entry, values))
    parts = tuple(_still_factored(part, values) for part in formula.args)
    if parts == formula.args:
        return values.get(formula, formula)
    return undistributed(parts) if formula.is_Mul else formula.func(*parts)


def _huge_powers(formula: sp.Basic, values: Mapping[str, Parameter]) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Powers whose exact value would have millions of digits, and their value in floats."""
    for power in formula.atoms(sp.Pow):
        exponent = exact(substitute(power.exp, values))
        if exponent.is_Rational and abs(exponent) > LARGEST_EXACT_EXPONENT:
            base = exact(substitute(power.base, values))
            if base.is_number and base not in (-1, 0, 1):
                yield power, (base.evalf(20 + len(str(int(exponent)))) ** exponent).evalf(17)


def allowed_names(held: set[str], given: Collection[str]) -> set[str]:
    """The names that may be given for a result that holds the symbols `held`."""
    return held | (STANDARD_NAMES & set(given) if held <= set(given) else set())


def _apply(function: Callable[[Any], Any], result: Any) -> Any:
    if isinstance(result, StationaryLaw):
        return result.apply(function)
    if isinstance(result, sp.Basic | sp.MatrixBase):
        return function(result)
    if isinstance(result, Mapping):
        return {key: _apply(function, value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        parts = [_apply(function, part) for part in result]
        return getattr(result, "_make", type(result))(parts)
    if isinstance(result, int | float):
        return result
    raise HypertempoError(f"A {type(result).__name__} has no symbols to set. Pass a formula, matrix or stationary law.")
