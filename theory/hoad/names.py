"""Keeps the symbols of a model and of a call apart from the variables that formulas bring in.

A given symbol that has one of our names is replaced by a Dummy while the formula is derived, so nothing can
capture it. It then comes back, and our variable takes a prime: ``k`` becomes ``kprime``, typeset as k'.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import RandomHypergraph
from hypertempo.core.law import free_symbols

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PARAMETERS = ("t", "order", "keep_nodes", "keep_groups")  # arguments that count as part of the model
VARIABLES = re.compile(r"[abijkuvxz]|h\d*(_[a-zA-Z]+)?|[ajv]_.+")
LOOKALIKES = re.compile(r"[ahv]_?\{?\d+\}?|rho")  # these are other symbols to SymPy, but not in print
QUANTITIES = re.compile(r"[NTm]|mean_.+")  # these have one meaning wherever they stand, so they cannot take a prime


def distinct_symbols(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function of a model and of expressions that returns a formula, a matrix or a list of formulas."""

    @wraps(function)
    def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        arguments: list[Any] = [*positional, *named.values()]
        parameters = {s for x in arguments if isinstance(x, RandomHypergraph) for s in x.symbols}
        parameters |= free_symbols(tuple(named.get(name) for name in PARAMETERS))
        entries = [x for argument in arguments for x in (argument if _is_vector(argument) else [argument])]
        given = parameters.union(*(x.free_symbols for x in entries if isinstance(x, sp.Expr)))
        if not given:
            return function(*positional, **named)
        _require_one_each(given)
        dummies = {s: sp.Dummy(s.name, **s.assumptions0) for s in given if _is_named(s, VARIABLES)}
        result = function(
            *(_with_dummies(x, dummies) for x in positional),
            **{name: _with_dummies(x, dummies) for name, x in named.items()},
        )
        formulas: Any = sp.Tuple(*result) if isinstance(result, list) else result
        _require_one_each(given | {s for s in formulas.free_symbols if _is_named(s, QUANTITIES)})
        if not dummies and not any(_is_named(s, LOOKALIKES) for s in given):
            return result
        restored = _restored(formulas, dummies, parameters, given)
        return type(result)(restored) if isinstance(result, list) else restored

    return call


def _is_vector(argument: Any) -> bool:
    return isinstance(argument, tuple | list | sp.Tuple)


def _is_named(symbol: sp.Symbol, names: re.Pattern[str]) -> bool:
    return not symbol.is_Dummy and bool(names.fullmatch(symbol.name))


def _require_one_each(symbols: set[sp.Symbol]) -> None:
    names = sorted(s.name for s in symbols if _is_named(s, VARIABLES) or _is_named(s, QUANTITIES))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HypertempoError(
            f"Two different symbols are named {repeated[0]}, and the formula would print them alike. "
            "Use the same one throughout (ours are in ht.symbols and law.moment), or rename yours."
        )


def _with_dummies(argument: Any, dummies: dict[sp.Symbol, sp.Dummy]) -> Any:
    if isinstance(argument, sp.Expr):
        return argument.xreplace(dummies)
    if _is_vector(argument):
        return [_with_dummies(x, dummies) for x in argument]
    if isinstance(argument, RandomHypergraph) and (held := argument.symbols & set(dummies)):
        return argument.at(**{s.name: dummies[s] for s in held})
    return argument


def _restored(
    formulas: Any, dummies: dict[sp.Symbol, sp.Dummy], parameters: set[sp.Symbol], given: set[sp.Symbol]
) -> Any:
    shown = {_typeset(s.name) for s in given if s in parameters or formulas.has(dummies.get(s, s))}
    taken = {_typeset(s.name) for s in given}
    # A value, k or z may refer to a variable of the result on purpose, as in propagator(model, k / T).
    meant = (given - parameters) & formulas.free_symbols
    ours = {s for s in formulas.atoms(sp.Symbol) - meant if _is_named(s, VARIABLES) and _typeset(s.name) in shown}
    primed = {s: sp.Symbol(_primed(s.name, taken), **s.assumptions0) for s in ours}
    if _typeset("rho") in shown:  # a prime on a function would read as its derivative
        formulas = formulas.replace(sp.Function("rho"), sp.Function("varrho"))
    return formulas.xreplace(primed | {dummy: s for s, dummy in dummies.items()})


def _typeset(name: str) -> str:
    """The names h1 and h_1 differ, but not in print."""
    return sp.latex(sp.Symbol(name))


def _primed(name: str, taken: set[str]) -> str:
    while _typeset(name) in taken:
        name = f"{name[0]}prime{name[1:]}"
    return name
