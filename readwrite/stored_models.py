"""The model that made a record, as JSON data. Only the package's models and SymPy's operations are rebuilt."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import Application
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair

from hypertempo.core import laws
from hypertempo.core.attention import Attention
from hypertempo.core.clocks import Renewal
from hypertempo.core.configuration import Configuration
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.limits import check_size
from hypertempo.core.link_rules import LinkModel
from hypertempo.core.network import Network, Simplex
from hypertempo.core.pithon import Pithon
from hypertempo.core.rhythms import FormulaRhythm, Rhythm
from hypertempo.readwrite.stored import decode, encode, stored_network

MAX_DIGITS = 10_000  # of a power in a stored expression; 9^9^9 alone has 370 million
MAX_ARGUMENT = 1000  # of a function such as factorial or exp, whose cost grows with its argument

_CONSTANTS = {str(x): x for x in (sp.pi, sp.E, sp.oo, -sp.oo, sp.EulerGamma, sp.true, sp.false)}
_OPERATIONS = {
    operation.__name__: operation
    for operation in vars(sp).values()
    if isinstance(operation, type)
    and issubclass(operation, Application | Relational | sp.Add | sp.Mul | sp.Pow)
    and operation not in (sp.Function, sp.WildFunction)
}
_CHEAP = (sp.Add, sp.Mul, sp.Min, sp.Max, sp.Abs, sp.log, sp.Heaviside, sp.KroneckerDelta, Relational, ExprCondPair)


def encode_model(model: Any, network: Network | None) -> Any:
    """`model` as JSON data, or its description if it holds something that has no such form.

    The record's own `network` is not stored a second time.
    """

    def part(value: Any) -> Any:
        if isinstance(value, Network):
            return {"network": None if value == network else encode((value.nodes, value.ends))}
        if isinstance(value, sp.Basic):
            return _encode_expression(value)
        name = type(value).__name__
        if name not in _CLASSES:
            raise HypertempoError(f"A {name} cannot be stored.")
        arguments = _CLASSES[name][1](value)
        return {"class": name, "parameters": {key: encode(x, part) for key, x in arguments.items()}}

    try:
        return encode(model, part)
    except HypertempoError:  # the record is worth more than its model
        return repr(model)


def decode_model(entry: Any, network: Network | None) -> Any:
    """The model that `encode_model` stored."""

    def part(entry: dict[str, Any]) -> Any:
        if "network" in entry:
            return network if entry["network"] is None else stored_network(*decode(entry["network"]))
        if "class" not in entry:
            return _decode_expression(entry)
        return _CLASSES[entry["class"]][0](**{key: decode(x, part) for key, x in entry["parameters"].items()})

    return decode(entry, part)


def _pithon(size: Any = None, **arguments: Any) -> Pithon:
    return Pithon(**arguments) if size is None else Pithon.complete(size, **arguments)


def _pithon_arguments(model: Pithon) -> dict[str, Any]:
    """The complete graph on 0, 1, ... is stored by its size, which may be a symbol or very large."""
    graph = model.network
    if graph.unset or (graph.is_complete and graph.nodes == range(graph.n_linked_nodes)):
        return {"size": graph.n_nodes} | model.parameters
    return {"graph": graph} | model.parameters


def _link_model(network: Network, offsets: Any, rates: Any, strides: Any = None) -> LinkModel:
    number = {link: i for i, link in enumerate(network.links)}

    def stored_rates(link: Simplex, state: int, active: int, neighbours: int) -> float:
        return rates[offsets[number[link]] + active, state]

    def stored_wedge_rates(link: Simplex, state: int, active: int, neighbours: int, wedges: int, degrees: Any) -> float:
        place = strides[number[link]] @ (degrees[0] - state, degrees[1] - state, wedges)
        return stored_rates(link, state, place, neighbours)

    return LinkModel(network, stored_rates if strides is None else stored_wedge_rates)


def _link_model_arguments(model: LinkModel) -> dict[str, Any]:
    return {"network": model.network} | {name: x for name, x in model.rate_table._asdict().items() if len(x)}


def _fields(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda value: {name: getattr(value, name) for name in names}


# For each name, the constructor and the function that gives its arguments.
_CLASSES: dict[str, tuple[Callable[..., Any], Callable[[Any], dict[str, Any]]]] = {
    "Pithon": (_pithon, _pithon_arguments),
    "LinkModel": (_link_model, _link_model_arguments),
    "Attention": (lambda network, weights: Attention(network, np.array(weights)), _fields("network", "weights")),
    "Rhythm": (Rhythm, _fields("times", "values")),
    "FormulaRhythm": (FormulaRhythm, _fields("formula")),
    "Presence": (lambda stays: stays, _fields("stays")),
    "Renewal": (Renewal, _fields("waits", "start")),
    "Configuration": (Configuration, attrgetter("parameters")),
    "Hoad": (Hoad, attrgetter("parameters")),
    "HiddenVariables": (HiddenVariables, attrgetter("parameters")),
    **{name: (getattr(laws, name), attrgetter("parameters")) for name in laws.__all__ if name != "Law"},
}


def _encode_expression(expression: sp.Basic) -> dict[str, Any]:
    if expression.is_Rational:
        return {"rational": [str(expression.p), str(expression.q)]}
    if expression.is_Float:
        return {"real": float(expression)}
    if expression.is_Symbol:
        return {"symbol": expression.name, "assumptions": dict(sorted(expression.assumptions0.items()))}
    if expression.is_Atom and str(expression) in _CONSTANTS:
        return {"constant": str(expression)}
    name = type(expression).__name__
    if type(expression) not in (_OPERATIONS.get(name), ExprCondPair):
        raise HypertempoError(f"{name} cannot be stored.")
    _check_cost(expression)
    return {"operation": name, "arguments": list(map(_encode_expression, expression.args))}


def _decode_expression(entry: dict[str, Any]) -> sp.Basic:
    """SymPy would evaluate text, so it is handed only numbers and expressions."""
    if "rational" in entry:
        return sp.Rational(*map(int, entry["rational"]))
    if "real" in entry:
        return sp.Float(float(entry["real"]))
    if "symbol" in entry:
        return sp.Symbol(entry["symbol"], **entry["assumptions"])
    if "constant" in entry:
        return _CONSTANTS[entry["constant"]]
    arguments = list(map(_decode_expression, entry["arguments"]))
    if entry["operation"] == "ExprCondPair":
        return ExprCondPair(*arguments)
    expression = _OPERATIONS[entry["operation"]](*arguments, evaluate=False)
    _check_cost(expression)
    return expression


def _check_cost(expression: sp.Basic) -> None:
    """Refuse an operation that would take very long to evaluate. Its arguments have passed this check."""
    remedy = "Such a model is not rebuilt. Remove the origin from the file."
    if expression.is_Pow:
        check_size(_digits(expression), MAX_DIGITS, "The number of digits of a power in the stored model", remedy)
    elif not isinstance(expression, _CHEAP):
        for size in (_size(argument) for argument in expression.args):
            check_size(size, MAX_ARGUMENT, f"An argument of {type(expression).__name__} in the stored model", remedy)


def _size(expression: sp.Basic) -> float:
    """The absolute value of a number, and 1 for anything else."""
    return float(abs(expression.evalf())) if isinstance(expression, sp.Expr) and expression.is_number else 1


def _digits(expression: sp.Basic) -> float:
    """About how many digits the numbers in `expression` have once it is multiplied out."""
    if expression.is_Rational:
        return math.log10(max(abs(expression.p), expression.q))
    if expression.is_Pow:
        base = _digits(expression.base)
        return base and base * max(_size(expression.exp), 1)
    return sum(map(_digits, expression.args)) + bool(expression.is_number)
