"""The model that made a record, as JSON data. Only the package's models and SymPy's operations are rebuilt."""

from typing import Any

import sympy as sp
from sympy.core.function import Application
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair

from hypertempo.core import laws
from hypertempo.core.errors import HypertempoError
from hypertempo.core.graphs import CompleteGraph
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.link_rules import LinkModel
from hypertempo.core.network import Network, Simplex
from hypertempo.core.pithon import Pithon
from hypertempo.readwrite.encoding import decode, encode

_BY_PARAMETERS: dict[str, Any] = {"Hoad": Hoad, "HiddenVariables": HiddenVariables} | {
    name: getattr(laws, name) for name in laws.__all__ if name != "Law"
}
_CONSTANTS = {str(x): x for x in (sp.pi, sp.E, sp.oo, -sp.oo, sp.EulerGamma, sp.true, sp.false)}
_OPERATIONS = {
    operation.__name__: operation
    for operation in vars(sp).values()
    if isinstance(operation, type)
    and issubclass(operation, Application | Relational | sp.Add | sp.Mul | sp.Pow)
    and operation not in (sp.Function, sp.WildFunction)
}


def encode_model(model: Any, network: Network | None) -> Any:
    """`model` as JSON data, or its description if it holds something that has no such form.

    The record's own `network` is not stored a second time.
    """

    def part(value: Any) -> Any:
        name = type(value).__name__
        if isinstance(value, Network):
            return {"network": None if value == network else encode((value.nodes, value.ends))}
        if isinstance(value, sp.Basic):
            return _encode_expression(value)
        if isinstance(value, Pithon):
            graph = (
                {"size": value.network.size} if isinstance(value.network, CompleteGraph) else {"graph": value.network}
            )
            name, parameters = "Pithon", graph | value.parameters
        elif isinstance(value, LinkModel):
            name, parameters = (
                "LinkModel",
                {"network": value.network, "offsets": value.rate_table.offsets, "rates": value.rate_table.rates},
            )
        elif name in _BY_PARAMETERS:
            parameters = value.parameters
        else:
            raise HypertempoError(f"A {name} cannot be stored.")
        return {"class": name, "parameters": {key: encode(x, part) for key, x in parameters.items()}}

    try:
        return encode(model, part)
    except HypertempoError:  # the record is worth more than its model
        return repr(model)


def decode_model(entry: Any, network: Network | None) -> Any:
    """The model that `encode_model` stored."""

    def part(entry: dict[str, Any]) -> Any:
        if "network" in entry:
            return network if entry["network"] is None else Network(*decode(entry["network"]))
        if "class" not in entry:
            return _decode_expression(entry)
        parameters = {key: decode(x, part) for key, x in entry["parameters"].items()}
        if entry["class"] == "Pithon":
            return (Pithon.complete if "size" in parameters else Pithon)(**parameters)
        return (_BY_PARAMETERS | {"LinkModel": _link_model})[entry["class"]](**parameters)

    return decode(entry, part)


def _link_model(network: Network, offsets: Any, rates: Any) -> LinkModel:
    offset, table = dict(zip(network.links, offsets.tolist(), strict=True)), rates.tolist()

    def stored_rates(link: Simplex, state: int, active: int, neighbours: int) -> float:
        return table[offset[link] + active][state]

    return LinkModel(network, stored_rates)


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
    return _OPERATIONS[entry["operation"]](*arguments, evaluate=False)
